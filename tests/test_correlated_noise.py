"""noise="ar1"."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from oracle import CorrelatedFit, correlated, data_file, terms_of
from pytest import approx
from routes import ROUTES, Rows, by_array, by_resuming, by_rows
from scipy import stats

from streamlsq import GroupedLeastSquares, LeastSquares


def _stream(rng, rows, features=1, rho=0.7):
    X, weights = correlated(rng, 0.9, features, rows).T, rng.uniform(0.5, 3, rows)
    y = 1 + X.sum(axis=1) + correlated(rng, rho, rows) / np.sqrt(weights)
    return Rows(X, y, weights, np.arange(rows))


@pytest.mark.parametrize("rho", [-0.5, 0.7])
@pytest.mark.parametrize(
    ("features", "options"),
    [
        (1, {}),
        (3, {"fit_intercept": False}),
        (1, {"window": 300}),
        (1, {"window": "300s"}),
        (1, {"degree": 2, "period": 3.0, "harmonics": 2}),
    ],
    ids=str,
)
def test_every_route_agrees_with_whitening_the_rows(features, options, rho, rng):
    rows = _stream(rng, 2500, features, rho)
    rows.y[rng.integers(2450, size=50)] = np.nan
    inside = np.flatnonzero(np.isfinite(rows.y) & (rows.times >= 2200 * ("window" in options)))
    design = terms_of(rows.X, options)
    design = sm.add_constant(design) if options.get("fit_intercept", True) else design
    expected = CorrelatedFit(design[inside], rows.y[inside], rows.weights[inside])
    mean, deviation = expected.forecast(design[7], 2.0, 3)
    for route in ROUTES:
        fit = route(rows, noise="ar1", **options)
        assert_allclose([fit.rho, *fit.params], [expected.rho, *expected.params], atol=1e-5)
        assert_allclose([fit.stderr, fit.summary().stderr], [expected.stderr] * 2, 1e-4)
        assert_allclose(np.diag(fit.summary().cov_params), expected.stderr**2, 2e-4)
        margin = deviation * stats.t.ppf(0.975, len(inside) - design.shape[1])
        edges = np.ravel(fit.interval(rows.X[7:8], weight=2.0, ahead=3))
        assert_allclose(edges, [mean - margin, mean + margin], atol=1e-4)
        residuals = rows.y[inside] - fit.predict(rows.X[inside])
        assert fit.rss == approx(rows.weights[inside] @ residuals**2, rel=1e-9)


@pytest.mark.parametrize(
    "options",
    [{}, {"halflife": "200s"}, {"window": "400s"}, {"window": 300, "halflife": 90}],
    ids=str,
)
def test_gaps_late_rows_and_spikes_give_one_answer_by_any_route(options, rng):
    rows = _stream(rng, 9000)
    rows.times[:] += 300 * (np.arange(9000) // 1111)
    rows.times[rng.integers(9000, size=20)] -= 7
    rows.y[rng.integers(8000, size=3)] = 1e5
    rows.y[4000:4100] = np.nan
    expected = by_rows(rows, noise="ar1", **options)
    for route in ROUTES[1:]:
        fit = route(rows, noise="ar1", **options)
        assert_allclose([*fit.params, *fit.stderr], [*expected.params, *expected.stderr], 1e-8)
    if "window" in options:
        assert by_resuming(rows, noise="ar1", **options).zscore == approx(expected.zscore, rel=1e-8)


def test_a_spike_leaves_a_window_without_trace(rng):
    rows = _stream(rng, 400)._replace(weights=None)
    rows.y[200] = 1e14
    tracked = rows.track(LeastSquares(noise="ar1", window=50), ("params", "rho"))
    for stop in (251, 252, 300):
        fresh = by_array(rows.part(stop - 50, stop), noise="ar1", window=50)
        assert_allclose(
            [*tracked.params[stop - 1], tracked.rho[stop - 1]], [*fresh.params, fresh.rho], 1e-9
        )


def test_a_long_series_agrees_with_glsar(rng):
    X, y, *_ = _stream(rng, 50_000, 3)
    fit, model = by_array(Rows(X, y), noise="ar1"), sm.GLSAR(y, sm.add_constant(X), 1)
    expected = model.iterative_fit(20)
    assert fit.rho == approx(model.rho[0], abs=1e-3)
    assert np.abs((fit.params - expected.params) / expected.bse).max() < 0.02
    assert_allclose(fit.stderr, expected.bse, 3e-3)


def _slopes_and_margins(rng, rho, is_trend, times, runs=3000, **options):
    x = np.tile(times, (runs, 1)) if is_trend else correlated(rng, 0.95, runs, len(times))
    y = 2 * x + correlated(rng, rho, runs, times[-1] + 1)[:, times]
    fleet, plain = (GroupedLeastSquares(noise=noise, **options) for noise in ("ar1", "independent"))
    for group in (fleet, plain):
        group.update_many(np.repeat(np.arange(runs), len(times)), x.ravel(), y.ravel())
    table, quantile = fleet.table(), stats.t.ppf(0.975, fleet[0].summary().dof)
    return table["x"] - 2, quantile * table["x_stderr"], plain.table()["x"] - 2


@pytest.mark.parametrize("is_trend", [True, False])
@pytest.mark.parametrize("options", [{}, {"halflife": 100}], ids=str)
def test_intervals_hold_the_slope(options, is_trend, rng):
    for rho in (0, 0.5, 0.9, 0.95):
        errors, margins, plain = _slopes_and_margins(rng, rho, is_trend, np.arange(300), **options)
        assert 0.9 < np.mean(np.abs(errors) < margins) < 0.98
        assert rho or errors.std() < 1.05 * plain.std()


def test_no_step_is_taken_across_an_outage(rng):
    times = np.append(np.arange(150), np.arange(2150, 2300))
    errors, margins, _ = _slopes_and_margins(rng, 0.9, True, times)
    assert 0.9 < np.mean(np.abs(errors) < margins) < 0.98


def test_intervals_on_a_real_machine_hold_a_row_and_an_hour_ahead():
    log = pd.read_csv(data_file("real/machine_temperature_system_failure.csv"), parse_dates=[0])
    times, y = log.timestamp.to_numpy(), log.value.to_numpy()
    track = LeastSquares(noise="ar1", window="6h").track(times, y, fields=("low", "high"))
    assert np.mean((track.low < y) & (y < track.high)) >= 0.93
    fit, held = LeastSquares(noise="ar1", window="6h"), []
    for start in range(0, len(y) - 24, 12):
        fit.update_many(times[start : start + 12], y[start : start + 12])
        low, high = fit.interval(times[start + 23], ahead=12)
        held.append(low < y[start + 23] < high)
    assert np.mean(held) >= 0.8


@pytest.mark.parametrize("options", [{}, {"halflife": "200s"}], ids=str)
def test_update_track_and_zscore_look_one_row_ahead(options, rng):
    X, times = rng.normal(size=(1500, 1)), np.arange(1500)
    y = X[:, 0] + correlated(rng, 0.9, 1500)
    y[[700, 701, 1200]] = np.nan
    fit, fleet = LeastSquares(noise="ar1", **options), GroupedLeastSquares(noise="ar1", **options)
    track = fleet.track([0] * 1500, X, y, times=times, fields=("forecast", "high", "zscore"))
    for row, x in enumerate(X[:, 0]):
        expected, high = fit.predict(x, ahead=1), fit.interval(x, ahead=1)[1]
        found = expected, high, y[row] - fit.update(x, y[row], time=row), fit.zscore
        wanted = track.forecast[row], track.high[row], expected + 0 * y[row], track.zscore[row]
        assert_allclose(found, wanted, 1e-9, 1e-12)
    scores = pd.Series(track.zscore[100:])
    assert abs(scores.autocorr()) < 0.08 and scores.std() == approx(1, abs=0.06)
    carried = fleet.predict([0] * 3, [0.0] * 3, ahead=[1, 2, 10**9]) - fit.predict(0.0)
    assert carried[1] / carried[0] == approx(fit.rho, abs=0.01) and carried[2] == approx(
        0, abs=1e-9
    )


@pytest.mark.parametrize("ahead", [0, -1, 1.5, [1, 0], [1, np.nan]])
def test_ahead_counts_whole_rows(ahead):
    with pytest.raises((ValueError, TypeError), match="ahead must be"):
        LeastSquares(noise="ar1").predict([1, 2], ahead=ahead)


def test_exact_stuck_and_distant_rows(rng):
    x = np.arange(50.0)
    exact = by_array(Rows(x, 2 * x + 1), noise="ar1")
    assert exact.params == approx([1, 2]) and np.isnan(exact.rho) and exact.sigma < 1e-12
    X, y, *_ = _stream(rng, 5000, 2)
    X, y = np.rint(X * 1024) / 1024, np.rint(y * 1024) / 1024
    near = by_array(Rows(X, y), noise="ar1")
    far = by_array(Rows(np.insert(X, 1, 7.0, axis=1) + 2.0**30, y + 2.0**30), noise="ar1")
    assert_allclose([far.rho, *far.coef[[0, 2]]], [near.rho, *near.coef], 1e-11)
    assert_array_equal(np.isnan(far.stderr), [False, False, True, False])


@pytest.mark.parametrize(("rho", "halflife"), [(0, "10s"), (-0.8, 10)])
def test_error_bars_never_collapse_under_a_short_memory(rho, halflife, rng):
    x, rows = rng.normal(size=20_000), np.arange(20_000)
    y, times = 2 * x + correlated(rng, rho, 20_000), rows + 24 * (rows // 100)
    track = LeastSquares(noise="ar1", halflife=halflife).track(x, y, times=times, fields="sigma")
    assert track.sigma[100:].min() > 0.15


@pytest.mark.parametrize("memory", [{"window": "100s"}, {"halflife": "4s"}], ids=str)
@pytest.mark.parametrize("place", [120, 129])
def test_a_late_outlier_that_has_gone_leaves_no_trace(memory, place, rng):
    x, times = rng.normal(size=130), np.arange(130.0)
    y, times[place] = 2 * x + rng.normal(size=130), place - 95
    fits = []
    for size in (0, 100):
        y[place] += size
        fits.append(by_array(Rows(x, y, times=times), noise="ar1", **memory))
        fits[-1].advance(140)
    assert fits[1].sigma == approx(fits[0].sigma, rel=0.01)


def test_a_window_with_late_rows_is_that_of_its_rows_in_order_with_the_rest_apart(rng):
    rows = _stream(rng, 3000)
    rows.times[rng.integers(3000, size=300)] -= rng.integers(1, 150, 300)
    options = {"noise": "ar1", "window": "200s", "late": "skip"}
    for stop in (50, 700, 3000):
        part = rows.part(0, stop)
        fit = by_rows(part, **options)
        inside = part.times > part.times.max() - 200
        fresh = by_array(Rows(*(column[inside] for column in part)), **options)
        for other in (fresh, fit + LeastSquares(**options)):
            assert_allclose([*other.params, other.rho], [*fit.params, fit.rho], 1e-9)


def test_a_gap_is_found_just_after_rows_out_of_order(rng):
    times = np.r_[0:300, 5000:5020]
    times[[295, 296]] = 296, 295
    fit = by_array(Rows(times, correlated(rng, 0.9, 320), times=times), noise="ar1", max_gap="1d")
    assert fit._saved().arrays["steps.cuts"] == 1
