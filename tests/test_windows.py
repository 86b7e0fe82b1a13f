"""A window's result depends only on the rows in it."""

import itertools
import pickle
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import batch_fit, digits, exact_fit, sensitivity
from routes import Rows, by_array

from streamlsq import GroupedLeastSquares, LeastSquares
from streamlsq.engine import moving

WINDOW = 40


def _spiky(rng, rows, features):
    X, noise = rng.normal(size=(rows, features)), rng.normal(size=rows)
    X[100::457, 0] = noise[300::457] = 1e12
    return X, noise


def _shrinking(rng, rows, features):
    size = 0.9 ** (np.arange(rows) % 1000)
    return rng.normal(size=(rows, features)) * size[:, None], rng.normal(size=rows) * size


STREAMS = {
    "spiky": _spiky,
    "Cauchy": lambda rng, rows, k: (rng.standard_cauchy((rows, k)), rng.standard_cauchy(rows)),
    "noiseless": lambda rng, rows, k: (rng.normal(size=(rows, k)), np.zeros(rows)),
    "shrinking": _shrinking,
    "drifting": lambda rng, rows, k: (rng.normal(9, 1, (rows, k)).cumsum(0), rng.normal(size=rows)),
}


@pytest.mark.parametrize("features", [1, 3])
@pytest.mark.parametrize("kind", STREAMS)
def test_every_row_is_about_as_right_as_a_fresh_fit(kind, features, rng):
    X, noise = STREAMS[kind](rng, 3000, features)
    y = X.sum(axis=1) + noise
    in_lanes = LeastSquares(window=WINDOW).track(X, y).coef
    in_ring = GroupedLeastSquares(window=WINDOW).track(np.zeros(len(y), int), X, y).coef
    for row in range(WINDOW - 1, len(y)):
        inside = Rows(X, y).part(row + 1 - WINDOW, row + 1)
        exact = np.array(exact_fit(inside.X, inside.y)[0][1:], float)
        condition, shifts = sensitivity(inside.X, inside.y, exact)
        for coef in (in_lanes[row], in_ring[row]):
            is_singular = condition > 1e13 and np.isnan(coef).any()
            assert is_singular or (np.abs(coef - exact) <= 64 * shifts).all(), row


def test_nothing_builds_up_over_a_long_stream(rng):
    fleet, keys = GroupedLeastSquares(window=WINDOW), np.zeros(10**6, int)  # row by row
    for _ in range(3):
        x = 1e6 + rng.normal(size=len(keys))
        y = 2 * x + rng.normal(size=len(keys))
        fleet.update_many(keys, x, y)
    assert digits(fleet[0].slope, exact_fit(x[-WINDOW:], y[-WINDOW:])[0][1]) >= 14
    assert len(fleet.to_bytes()) < 100 * WINDOW + 2000


def test_a_huge_window_costs_only_the_rows_that_it_holds():
    fit = by_array(Rows([1, 2, 3], [2, 4, 6]), window=10**12, min_samples=2)
    assert fit.slope == 2 and fit._lsq_store._table.rows.nbytes < 10_000


def test_a_window_of_missing_rows_empties_and_fills_again():
    track = Rows(range(9), [0, 1, 2, *[np.nan] * 3, 0, 5, 10]).track(
        LeastSquares(window=3), ("params", "n")
    )
    assert track.n.tolist() == [1, 2, 3, 2, 1, 0, 1, 2, 3]
    assert_allclose(track.slope[3:], [1, np.nan, np.nan, np.nan, 5, 5])


def test_a_heavy_row_leaves_no_trace(rng):
    x, y, weights = rng.normal(size=50), rng.normal(size=50), np.ones(50)
    weights[39] = 1e30
    fit = by_array(Rows(x, y, weights), window=10)
    assert digits(fit.params, exact_fit(x[40:], y[40:])[0]) >= 13


ORDERS = {
    "newest first": lambda times, rng: times[::-1],
    "shuffled": lambda times, rng: rng.permutation(times),
    "in blocks, each newest first": lambda times, rng: times.reshape(-1, 300)[:, ::-1].ravel(),
    "with ties and stragglers": lambda times, rng: (
        (times - rng.integers(0, 390, len(times))) // 3 * 3
    ),
}


@pytest.mark.parametrize("order", ORDERS)
def test_rows_in_any_order_of_time_leave_in_order_and_resume_bit_for_bit(order, rng):
    times = ORDERS[order](np.arange(3000), rng)
    rows = Rows(rng.normal(size=3000), rng.standard_cauchy(3000), np.ones(3000), times)
    options = {"window": "400s", "late": "skip"}
    params = rows.track(LeastSquares(**options)).params
    for stop in range(100, 3001, 100):
        assert_allclose(params[stop - 1], batch_fit(*rows.part(0, stop), options)["params"], 1e-9)
    fit, resumed = LeastSquares(**options), LeastSquares(**options)
    for part in rows.parts(range(150, 3000, 150)):
        resumed = pickle.loads(pickle.dumps(resumed))
        assert_array_equal(part.track(resumed).params, part.track(fit).params)
    assert resumed.to_bytes() == fit.to_bytes()


@pytest.mark.parametrize("order", list(ORDERS)[:2])
def test_a_million_rows_out_of_order_do_not_take_for_ever(order, rng):
    times = ORDERS[order](np.arange(10**6), rng)  # sorted in one by one, they would take an hour
    fit = by_array(Rows(times, 2 * times, times=times), window="30d")
    fit.advance(30 * 86_400 + 499_999)
    assert (fit.n, fit.moments().mean_x[0]) == (500_000, pytest.approx(749_999.5, rel=1e-13))


def test_a_spike_whose_square_underflows_leaves_no_trace(rng):
    x = rng.normal(size=9000)
    y = 2e-200 * x
    y[100::500] = 1e-170
    clear = np.arange(9000) % 500 > 100 + WINDOW
    in_lanes = LeastSquares(window=WINDOW).track(x, y).slope
    in_ring = GroupedLeastSquares(window=WINDOW).track(np.zeros(len(y), int), x, y).slope
    assert_allclose([in_lanes[clear], in_ring[clear]], 2e-200, rtol=1e-13)


@pytest.mark.parametrize("features", [1, 3])
@pytest.mark.parametrize("window", [7000, "7000s"])
def test_a_window_of_many_segments_is_rebuilt_alike_after_saving(window, features, rng):
    X, y = rng.normal(size=(30_000, features)), rng.normal(size=30_000)
    y[500::2111] = 1e9 * 0.01 ** (np.arange(14) % 5)
    times = np.arange(30_000) - (rng.random(30_000) < 0.001) * rng.integers(0, 6000, 30_000)
    rows, options = Rows(X, y, np.ones(30_000), times), {"window": window}
    fit, resumed = LeastSquares(**options), LeastSquares(**options)
    for stop, part in zip(
        range(600, 30_001, 600), rows.parts(range(600, 30_000, 600)), strict=True
    ):
        resumed = pickle.loads(pickle.dumps(resumed))
        assert_array_equal(part.track(resumed).params, part.track(fit).params)
        if stop > 7000:
            assert_allclose(fit.params, batch_fit(*rows.part(0, stop), options)["params"], 1e-10)


@pytest.mark.parametrize("late", [0, 0.01, 1])
@pytest.mark.parametrize("keys", [1, 3])
def test_a_ring_that_moves_while_rows_come_and_go_keeps_every_row(keys, late, rng, monkeypatch):
    monkeypatch.setattr(moving, "_CARRIED_VALUES", 0)
    steps, catch_up = [], moving.Move.catch_up
    monkeypatch.setattr(
        moving.Move, "catch_up", lambda *given: steps.append(catch_up(*given)) or steps[-1]
    )
    count = 60_000
    x, y, owners = (
        rng.normal(size=count),
        rng.standard_cauchy(count),
        rng.integers(keys, size=count),
    )
    times = 40 * np.sqrt(np.arange(count)) - (rng.random(count) < late) * rng.integers(
        0, 900, count
    )
    options = {"window": "2000s", "late": "skip"}
    fleet, errors = GroupedLeastSquares(**options), np.empty(count)
    for row in range(count):
        errors[row] = fleet.update(int(owners[row]), x[row], y[row], time=times[row])
        if keys > 1 and row % 997 == 0:
            fleet.update(f"passing {row}", 0.0, 0.0, time=0.0)
    whole = GroupedLeastSquares(**options)
    assert_array_equal(errors, whole.track(owners, x, y, times=times, fields="error").error)
    for key in range(keys):
        assert fleet[key].to_bytes() == whole[key].to_bytes()
    is_heap = late == 1  # which moves at once
    assert is_heap or (steps.count(True) > 0 and steps.count(False) > 50)


def test_rss_of_a_nearly_exact_line_is_as_accurate_as_its_rows_allow(rng):
    for noise, length in itertools.product(10.0 ** -np.arange(3, 13), (13, 40, 300)):
        x = rng.normal(size=600)
        y, fit = 2 * x + 1 + noise * rng.normal(size=600), LeastSquares(window=100)
        for part in Rows(x, y).parts(range(length, 600, length)):
            part.track(fit)
        xs, ys = (np.array([*map(Fraction, column[-100:])]) for column in (x, y))
        xs, ys = xs - xs.mean(), ys - ys.mean()
        rss = float(ys @ ys - (xs @ ys) ** 2 / (xs @ xs))
        assert abs(fit.rss - rss) < 8 * 2.0**-52 * np.sqrt(rss * float(ys @ ys))


@pytest.mark.parametrize("window", [7000, "7000s"])
def test_windows_of_many_segments_merge(window, rng):
    rows = Rows(*rng.normal(size=(2, 7110)), np.ones(7110), np.arange(7110))
    first, second = (by_array(part, window=window) for part in rows.parts([7100]))
    expected = batch_fit(*rows, {"window": window})["params"]
    assert_allclose((first + second).params, expected, 1e-10)


def test_summing_a_segment_spoils_no_error_bar(rng):
    rows = Rows(*rng.normal(size=(2, 7000)), times=np.arange(7000))
    alone, together = (
        np.concatenate(
            [part.track(fit, fields).zscore for part in rows.parts(range(100, 7000, 100))]
        )
        for fit, fields in ((LeastSquares(window="1d"), f) for f in ("zscore", ("zscore", "n")))
    )
    assert_allclose(together, alone, 1e-12)


def test_a_move_leaves_the_first_rows_of_another_huber_fit_alone():
    rng, options = np.random.default_rng(0), {"window": "100s", "huber": 1.345}
    x = rng.normal(size=11)
    young = Rows(x, 2 * x + rng.standard_cauchy(11), times=np.arange(11.0))
    fleet = GroupedLeastSquares(**options)
    for part, others in zip(young.parts([9]), (2684, 50), strict=True):
        for x, y, time in zip(part.X, part.y, part.times, strict=True):
            fleet.update("young", x, y, time=time)
        for _ in range(others):
            fleet.update("big", rng.normal(), rng.normal(), time=0)
    alone = by_array(young, **options)
    fleet.advance(104)
    alone.advance(104)
    assert_allclose(fleet["young"].params, alone.params, 1e-12)


@pytest.mark.parametrize("length", [1, 10])
def test_a_move_ends_whatever_other_keys_do(length, rng, monkeypatch):
    fleet, moves = GroupedLeastSquares(window="1d"), []
    fleet.update_many([0] * 5000, *rng.normal(size=(2, 5000)), times=np.arange(5000.0)[::-1])
    fleet.update_many([1] * 5000, *rng.normal(size=(2, 5000)), times=np.zeros(5000))
    start = moving.Move.__init__
    monkeypatch.setattr(moving, "_CARRIED_VALUES", 2**10)
    monkeypatch.setattr(moving.Move, "__init__", lambda *given: moves.append(start(*given)))
    for row in range(0, 40_000, length):
        fleet.update_many([1] * length, *rng.normal(size=(2, length)), times=np.zeros(length))
        if row % 100 == 0:
            fleet.update(f"new {row}", 0.0, 0.0, time=0.0)
    assert fleet[1].n == 45_000 and 2 <= len(moves) <= 6


def test_most_of_a_large_window_leaves_at_once(rng):
    rows = Rows(
        *rng.normal(size=(2, 20_001)), np.ones(20_001), np.append(np.arange(20_000), 34_567)
    )
    fit = by_array(rows.part(0, 20_000), window="20000s")
    rows.update(fit, 20_000)
    assert_allclose(fit.params, batch_fit(*rows, {"window": "20000s"})["params"], 1e-10)


def test_a_line_with_late_rows_resumes_bit_for_bit(rng):
    times = 1.7e9 + np.arange(13_000) / 1000
    times[57::50] -= 1
    fit, resumed = LeastSquares(window="10s"), LeastSquares(window="10s")
    for part in Rows(*rng.normal(size=(2, 13_000)), times=times).parts(range(1000, 13_000, 1000)):
        resumed = pickle.loads(pickle.dumps(resumed))
        assert part.feed(resumed).to_bytes() == part.feed(fit).to_bytes()
