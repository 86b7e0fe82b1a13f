"""The one law, over every option. A new option adds a line to CASES."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import batch_fit
from routes import ROUTES, Rows, by_array, by_merging

import streamlsq
from streamlsq import GroupedLeastSquares, LeastSquares

# Features, and options. Cases that compile the same kernels are next to each other.
CASES = [
    (1, {}),
    (1, {"fit_intercept": False}),
    (1, {"max_gap": "1000s"}),
    (4, {}),
    (4, {"ridge": 30.0}),
    (11, {"fit_intercept": False}),
    (4, {"halflife": 300}),
    (4, {"halflife": "200s", "fit_intercept": False}),
    (4, {"halflife": "200s", "ridge": 3.0}),
    (1, {"window": 70}),
    (1, {"window": "90s"}),
    (4, {"window": 150, "halflife": 40}),
    (4, {"window": "120s", "halflife": "50s"}),
    (4, {"window": 100, "halflife": "50s"}),
    (4, {"window": "120s", "halflife": 60}),
    (1, {"degree": 3}),
    (1, {"degree": 3, "fit_intercept": False}),
    (1, {"degree": 3, "window": 200, "halflife": 90}),
    (1, {"degree": 0}),
    (1, {"degree": 2, "period": (3.0, 1.1), "harmonics": 2}),
    (1, {"degree": 0, "period": 2.5, "harmonics": 3, "fit_intercept": False}),
    (1, {"period": 2.5, "harmonics": 2, "window": 200, "halflife": 90}),
    (4, {"diagnostics": True, "hac_lags": 3}),
]
FIELDS = (
    "params",
    "stderr",
    "sigma",
    "r2",
    "n",
    "fitted",
    "forecast",
    "error",
    "low",
    "high",
    "zscore",
    "residual",
    "tvalues",
    "n_effective",
)
ROWS = 6000


@pytest.fixture(params=CASES, ids=str)
def case(request, rng):
    features, options = request.param
    X = rng.normal(2, 1, (ROWS, features)) + np.sin(np.arange(ROWS) / 300)[:, None]
    y = 3 + X @ np.arange(1, features + 1) + np.sin(X[:, 0]) + rng.normal(size=ROWS)
    weights = rng.choice([0, 0.5, 1, 4], ROWS, p=[0.02, 0.28, 0.4, 0.3])
    X[rng.random(ROWS) < 0.02, 0], y[rng.random(ROWS) < 0.02] = np.inf, np.nan
    y[-2:] = np.nan
    return Rows(X, y, weights, rng.integers(0, 9, ROWS).cumsum() / 4), options


def assert_matches(fit, rows, options):
    for name, expected in batch_fit(*rows, options).items():
        assert_allclose(getattr(fit, name), expected, rtol=1e-8, atol=1e-13, err_msg=name)
    assert fit.n_skipped == (~np.isfinite(rows.y + rows.X.sum(axis=1))).sum()


def test_every_route_gives_the_batch_answer(case):
    rows, options = case
    for route in ROUTES:
        assert_matches(route(rows, **options), rows, options)


def test_a_merged_fit_goes_on_correctly(case):
    rows, options = case
    first, rest = rows.parts([ROWS - 30])
    assert_matches(rest.feed(by_merging(first, **options)), rows, options)


def test_track_reports_what_the_fit_read_at_each_row(case):
    rows, options = case
    fit, tracked = LeastSquares(**options), LeastSquares(**options)
    histories = [part.track(tracked, FIELDS) for part in rows.parts([500])]
    history = {name: np.concatenate([getattr(part, name) for part in histories]) for name in FIELDS}
    for row in range(ROWS):
        if row < 250 or (row % 37 and row < ROWS - 40):
            rows.update(fit, row)
            continue
        if fit.time is not None:
            fit.advance(rows.times[row])
        x, weight = rows.X[row : row + 1], rows.weights[row]
        read = {"forecast": fit.predict(x)}
        read["low"], read["high"] = fit.interval(x, weight=weight or np.nan)
        read["error"] = rows.update(fit, row)
        read |= {
            name: getattr(fit, name)
            for name in ("params", "stderr", "sigma", "r2", "n", "zscore", "n_effective")
        }
        read["fitted"] = fit.predict(x)
        read["residual"], read["tvalues"] = rows.y[row] - read["fitted"], fit.params / fit.stderr
        for name, value in read.items():
            assert_allclose(
                history[name][row], value, rtol=1e-8, atol=1e-10, err_msg=f"{name} {row}"
            )


def test_a_copy_or_a_saved_fit_goes_on_bit_for_bit(case):
    rows, options = case
    first, rest = rows.part(0, 900).parts([437])
    fit = by_array(first, **options)
    twins = [fit.copy(), copy.deepcopy(fit), pickle.loads(pickle.dumps(fit))]
    twins.append(streamlsq.from_bytes(fit.to_bytes()))
    assert_array_equal([twin.zscore for twin in twins], fit.zscore)
    expected = rest.track(fit).params
    for twin in twins:
        assert_array_equal(rest.track(twin).params, expected)
        assert twin.to_bytes() == fit.to_bytes()


def test_a_refused_batch_changes_nothing(case):
    rows, options = case
    first, rest = rows.parts([400])
    fit = by_array(first, **options)
    before = fit.to_bytes()
    rest.weights[4321] = -1
    for call in (rest.feed, rest.track):
        with pytest.raises(ValueError, match="weights at row 4321"):
            call(fit)
    with pytest.raises(ValueError, match="weight must be"):
        rest.update(fit, 4321)
    assert fit.to_bytes() == before


def test_the_thread_count_changes_no_bit(case):
    rows, options = case
    rows = Rows(*(np.concatenate([column] * 10) for column in rows[:3]), np.arange(10.0 * ROWS))
    results = []
    for threads in (1, 3):
        streamlsq.set_threads(threads)
        history = rows.track(LeastSquares(**options), ("params", "sigma"))
        results.append((history.params.tobytes(), by_array(rows, **options).to_bytes()))
    streamlsq.set_threads(None)
    assert results[0] == results[1]


def test_each_key_of_a_group_is_such_a_fit(case, rng):
    rows, options = case
    keys = rng.integers(0, 3, ROWS)
    fleets = [GroupedLeastSquares(**options) for _ in range(2)]
    for fleet, part in zip(fleets, (slice(0, 4000), slice(4000, -50)), strict=True):
        fleet.update_many(
            keys[part],
            rows.X[part],
            rows.y[part],
            weights=rows.weights[part],
            times=rows.times[part],
        )
    fleet = pickle.loads(pickle.dumps(fleets[0] + fleets[1]))
    for row in range(ROWS - 50, ROWS):
        fleet.update(
            keys[row], rows.X[row], rows.y[row], weight=rows.weights[row], time=rows.times[row]
        )
    for key in range(3):
        assert_matches(fleet[key], Rows(*(column[keys == key] for column in rows)), options)
