import itertools
import pickle

import numpy as np
import padasip
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import digits, exact_fit
from routes import Rows

from streamlsq import RLS


@pytest.mark.parametrize("forgetting", [1.0, 0.999])
@pytest.mark.parametrize("rows", [2, 30, 9000])
def test_it_minimises_its_loss(rows, forgetting, rng):
    X, y, weights = rng.normal(1, 1, (rows, 4)), rng.normal(size=rows), rng.uniform(1, 2, rows)
    initial, prior = np.array([1.0, -2, 0, 3]), 5.0 * forgetting**rows
    w = weights * forgetting ** np.arange(rows)[::-1]
    expected = np.linalg.solve((X.T * w) @ X + prior * np.eye(4), X.T @ (w * y) + prior * initial)
    data = Rows(X, y, weights)
    taps = [RLS(4, forgetting=forgetting, delta=5.0, initial=initial) for _ in range(3)]
    assert_array_equal(taps[0].coef, initial)
    for row in range(rows):
        data.update(taps[0], row)
    for coef in (taps[0].coef, data.feed(taps[1]).coef, data.track(taps[2]).coef[-1]):
        assert_allclose(coef, expected, rtol=1e-10)


def test_it_agrees_with_padasip(rng):
    X = rng.normal(size=(500, 4))
    y = X @ [1, -1, 0.5, 0] + rng.normal(0, 0.1, 500)
    forecasts, _, _ = padasip.filters.FilterRLS(4, mu=0.98, eps=1e-3, w="zeros").run(y, X)
    assert_allclose(RLS(4, forgetting=0.98).track(X, y).forecast, forecasts, atol=1e-9)


def test_it_does_not_wind_up_when_the_input_goes_quiet(rng):
    X = rng.normal(size=(30_000, 4))
    X[200:-200] = 0
    coef = RLS(4, forgetting=0.9).track(X, X @ [1, 2, 3, 4]).coef[199:]
    assert_allclose(coef, np.tile([1, 2, 3, 4], (len(coef), 1)), rtol=1e-6)


IDLE = {
    "at 0": lambda X: X * [1, 0],
    "first at 0": lambda X: X * [0, 1],
    "stuck": lambda X: X * [1, 0] + [0, 0.3],
    "both stuck": lambda X: X * 0 + [7, 0.3],
    "a copy": lambda X: X[:, [0, 0]],
    "a rounded multiple": lambda X: X[:, [0, 0]] * [1, 0.3],
    "a multiple far from 0": lambda X: (100 + X[:, [0, 0]]) * [1, 0.3],
}


def _histories(rows, forgetting):
    """The coefficients after every 1,000th row, by each route."""
    taps = [RLS(rows.X.shape[1], forgetting=forgetting) for _ in range(2)]
    one_by_one = []
    for row in range(len(rows.y)):
        rows.update(taps[0], row)
        if row % 1000 == 999:
            one_by_one.append(taps[0].coef)
    stops = range(1000, len(rows.y) + 1, 1000)
    whole = [
        rows.part(0, stop).feed(RLS(len(taps[0].coef), forgetting=forgetting)) for stop in stops
    ]
    return np.array([one_by_one, rows.track(taps[1]).coef[999::1000], [fit.coef for fit in whole]])


@pytest.mark.parametrize("silence", [0, 3000])
@pytest.mark.parametrize("idle", IDLE)
def test_an_idle_input_keeps_its_coefficient_and_learns_again(idle, silence, rng):
    X = rng.normal(size=(30_000, 2))
    X[500:29_500] = IDLE[idle](X[500:29_500])
    X[500 : 500 + silence] = 0
    y = X @ [2, -1] + rng.normal(0, 0.01, len(X))
    y[29_500:] += 3 * X[29_500:, 1]
    histories = _histories(Rows(X, y), 0.9)
    assert np.abs(histories[:, :-1] - [2, -1]).max() < 0.03  # false of NaN
    assert np.abs(histories[:, -1] - [2, 2]).max() < 0.01
    assert_allclose(histories[1:], histories[[0, 0]], atol=1e-5, equal_nan=False)


def test_idle_inputs_leave_the_loss_at_its_minimum(rng):
    X = rng.normal(size=(9000, 5))
    X[300:, 1], X[700:, 2], X[400:, 3] = 0, 0.3 * X[700:, 0], 1
    y = X.sum(axis=1) + rng.normal(0, 0.01, len(X))
    histories, root = _histories(Rows(X, y), 0.9), np.sqrt(0.9 ** np.arange(500))[::-1]
    assert np.abs(histories - 1).max() < 0.03
    live = X[-500:, [0, 3, 4]]
    best = live @ np.linalg.lstsq(live * root[:, None], y[-500:] * root, rcond=None)[0]
    assert_allclose(histories[:, -1] @ X[-500:].T, [best] * 3, atol=1e-9)


def _switched(rng, layout, rows=900):
    """A live input, and two that are on in the phases whose bits are set."""
    phase = np.arange(3 * rows) // rows
    return np.column_stack([rng.normal(size=3 * rows), *((bits >> phase) & 1 for bits in layout)])


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0]], ids=str)
@pytest.mark.parametrize("gain", [1, 3.3])
def test_switches_in_any_phases_never_wind_it_up(gain, order, rng):
    for layout in itertools.product(range(8), repeat=2):
        X = (_switched(rng, layout) * [1, 1, gain])[:, order]
        y = X.sum(axis=1) + rng.normal(0, 0.01, len(X))
        taps = RLS(3, forgetting=0.9, initial=[1, 1, 1])
        track = taps.track(X, y, fields=("params", "error"))
        assert np.abs(track.params - 1).max() < 0.5, layout  # false of NaN
        assert np.abs(track.error[9:]).max() < 0.5, layout


@pytest.mark.parametrize(("forgetting", "batch"), [(0.9, 3000), (0.99, 10_000)])
def test_inputs_that_exclude_each_other_give_the_same_in_any_batches(forgetting, batch, rng):
    on = rng.integers(0, 2, batch + 2000)
    X = np.column_stack((on, 1 - on, rng.normal(size=len(on))))
    rows = Rows(X, X @ [1, 2, 3] + rng.normal(0, 0.1, len(on)))
    by_row, by_batch = (RLS(3, forgetting=forgetting) for _ in range(2))
    expected = np.array([[rows.update(by_row, row), *by_row.coef] for row in range(len(on))])[:, 1:]
    first, rest = rows.parts([batch])
    assert_allclose(rest.track(first.feed(by_batch)).coef, expected[batch:], rtol=1e-10)
    assert_allclose(rows.track(RLS(3, forgetting=forgetting)).coef[9:], expected[9:], rtol=1e-9)


def test_a_column_of_ones_beside_epoch_seconds_keeps_its_digits(rng):
    X = np.column_stack((np.ones(3000), 1.7e9 + np.arange(3000)))
    rows = Rows(X, 1.0001 * X[:, 1] + rng.normal(0, 0.001, 3000))
    exact = exact_fit(X, rows.y, 0.5 ** (np.arange(3000)[::-1] / 32), fit_intercept=False)[0]
    one_by_one, by_array = (RLS(2, forgetting=0.5 ** (1 / 32), delta=1e-100) for _ in range(2))
    for row in range(3000):
        rows.update(one_by_one, row)
    assert min(digits(taps.coef, exact) for taps in (one_by_one, rows.feed(by_array))) >= 8


@pytest.mark.parametrize("ramp", [1.0, 30.0])
def test_idle_inputs_that_wake_in_proportion(ramp, rng):
    flow = np.concatenate((np.zeros(9000), ramp ** np.minimum(np.arange(900) - 6.0, 0)))
    X = np.column_stack((flow, 3 * flow, rng.normal(size=len(flow))))
    X[:50] = rng.normal(size=(50, 3))
    coef = RLS(3, forgetting=0.9).track(X, X @ [1, 2, 3] + rng.normal(0, 1e-12, len(X))).coef
    assert np.abs(coef[200:] - [1, 2, 3]).max() < 0.01


@pytest.mark.parametrize("scale", [1e-12, 1e-100])
def test_a_faint_input_is_not_taken_for_an_idle_one(scale, rng):
    X = rng.normal(size=(9000, 2)) * [1, scale]
    assert_allclose(
        _histories(Rows(X * scale**0.1, X[:, 1]), 0.9)[:, -1, 1], scale**-0.1, rtol=1e-9
    )


def test_it_resumes_bit_for_bit(rng):
    first, rest = Rows(rng.normal(size=(60, 4)), rng.normal(size=60)).parts([30])
    taps = first.feed(RLS(4, forgetting=0.9))
    twin = pickle.loads(pickle.dumps(taps))
    assert_array_equal(rest.track(twin).params, rest.track(taps).params)


def test_mistakes():
    with pytest.raises(ValueError, match=r"initial must have shape \(4,\)"):
        RLS(4, initial=[1])
    with pytest.raises(ValueError, match="RLS offers only"):
        RLS(4).track(np.ones((1, 4)), [1], fields="stderr")
