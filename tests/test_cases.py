"""Small inputs that break other libraries. The answers are exact."""

import pickle

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from routes import HISTORIES, ROUTES, Rows, by_array

from streamlsq import GroupedLeastSquares, LeastSquares

every_route = pytest.mark.parametrize("route", ROUTES)
every_history = pytest.mark.parametrize("history", HISTORIES)


@every_route
@pytest.mark.parametrize("repeats", [1, 3000])
def test_a_flat_series_has_no_slope_at_all(route, repeats):
    x = np.tile([0, 15.001, 29.998, 45.003, 60], repeats)
    fit = route(Rows(x, np.full(len(x), 8123456.7)))
    assert (fit.slope, fit.rss, fit.intercept) == (0, 0, 8123456.7)
    assert np.isnan(fit.r2)


@every_route
def test_epoch_seconds_as_x(route):
    fit = route(Rows(1.8e9 + np.arange(5), [20, 20.5, 21, 21.5, 22]))
    assert (fit.slope, fit.predict(1.8e9 + 4)) == approx((0.5, 22), rel=1e-15)


@every_history
def test_a_singular_start_with_small_x(history):
    x = 0.001 * np.array([1, 1, 1, 2, 3, 4])
    assert_allclose(history(Rows(x, 2 + 500 * x))[:, 1], [nan] * 3 + [500] * 3, rtol=1e-14)


@every_route
def test_a_row_of_no_weight_is_no_observation(route):
    fit = route(Rows([0, 1, 2, 3, 9], [1, 2, 2, 5, 99], [1, 3, 2, 2, 0]))
    assert fit.slope == approx(79 / 63, rel=1e-15)
    assert fit.stderr[1] == approx(0.470870, abs=5e-7)
    assert (fit.n, fit.n_skipped) == (4, 0)


def test_merging_with_nothing():
    full, empty = by_array(Rows([1, 2, 3], [1e90] * 3)), LeastSquares()
    for fit in (empty + full, full + empty, (empty + empty) + full):
        assert (fit.slope, fit.intercept) == (0, 1e90)


@every_route
@pytest.mark.parametrize("container", [np.array, list])
def test_int64_nanoseconds(route, container):
    x = container([1_800_000_000_000_000_000 + 10 * step for step in range(5)])
    assert route(Rows(x, range(5))).slope == approx(0.1, rel=1e-15)


@every_history
def test_a_spike_that_has_left_the_window(history):
    rows = Rows([1, 3e11, 2, 3, 5, 8, 9, 11, 12], [2, 1, 5, 8, 10, 17, 20, 22, 27])
    assert history(rows, window=4)[7] == approx([0.2, 31 / 15], rel=1e-12)


@every_history
def test_x_constant_in_one_window(history):
    slopes = history(Rows([0.3, 0.9, 0.7, 0.7, 0.7, 0.2], [1, 2, 4, 3, 5, 1]), window=3)[:, 1]
    assert_allclose(slopes, [nan, nan, 2.5, -7.5, nan, 6], rtol=1e-14)


@every_history
def test_a_quiet_stretch_under_forgetting(history):
    x = np.array([0, 1, 2, 3] + [3] * 1200 + [5, 1], float)
    params = history(Rows(x, 1 + 2 * x), forgetting=0.5)
    assert params[-1] == approx([1, 2], rel=1e-13)
    assert_allclose(params[~np.isnan(params[:, 1]), 1], 2, rtol=1e-9)


@every_history
def test_a_gap_in_a_window(history):
    slopes = history(Rows(range(1, 9), [1, 3, 2, nan, 7, 6, 10, 15]), window=3)[2:, 1]
    assert slopes == approx([0.5, -1, 2.5, -1, 1.5, 4.5], rel=1e-14)


def test_no_look_ahead():
    rows = Rows([1, 2, 3, 4], [2, 4, 6, 20])
    track = rows.track(LeastSquares(window=3), ("forecast", "error", "fitted"))
    assert (track.forecast[3], track.error[3], track.fitted[3]) == approx((8, 12, 18), rel=1e-14)
    assert by_array(rows.part(0, 3), window=3).update(4, 20) == approx(12, rel=1e-14)


@every_route
def test_uneven_times(route):
    plain = Rows([0, 1, 2], [0, 1, 4], times=[0, 10, 40])
    with_gap = Rows([0, 1, 5, 2], [0, 1, nan, 4], times=[0, 10, 25, 40])
    for rows in (plain, with_gap):
        assert route(rows, halflife="10s").slope == approx(113 / 49, rel=1e-14)


@every_history
def test_ties_and_gaps(history):
    times = [0, 4, 4, 9, 10, 40, 43]
    rows = Rows(times, [1, 2, 4, 6, 9, 0, 6], times=times)
    expected = [nan, 1 / 4, 1 / 2, 91 / 163, 35 / 41, nan, 2]
    assert_allclose(history(rows, window="10s")[:, 1], expected, rtol=1e-14)
    assert rows.track(LeastSquares(window="10s"), "n").n.tolist() == [1, 2, 3, 4, 4, 1, 2]


@every_route
def test_time_to_a_limit(route):
    fit = route(Rows([0, 60, 120, 180], [100, 93, 89, 82]))
    assert (fit.slope, fit.predict(780)) == approx((-29 / 300, 24.3), rel=1e-14)
    assert fit.crossing(0) == approx(1031.379, abs=5e-4)
    assert np.isnan(fit.crossing(120))


@every_route
def test_robust_errors(route):
    fit = route(Rows(range(8), [0, 2, 4, 4, 3, 4, 7, 9]), diagnostics=True, hac_lags=1)
    assert fit.slope == approx(29 / 28, rel=1e-15)
    errors = [fit.summary(errors=kind).stderr[1] for kind in ("plain", "hc0", "hac")]
    assert errors == approx([0.197418, 0.142271, 0.150845], abs=5e-7)
    assert fit.summary().durbin_watson == approx(1.208182, abs=5e-7)


def test_many_keys_at_one_timestamp():
    x = np.arange(200_000)
    fleet = GroupedLeastSquares(window="1h")
    fleet.update_many(x % 50, x, x % 50 + 2 * x, times=np.full(len(x), 5.0))
    table = fleet.table()
    assert_allclose(table["x"], 2, rtol=1e-13)
    assert_allclose(table["intercept"], table["key"], atol=1e-8)
    assert (
        fleet._lsq_store._table.rows.nbytes + fleet._lsq_store._table.checkpoints.nbytes
        < 1000 * len(x)
    )


def test_a_restart_goes_on_bit_for_bit():
    first, rest = Rows([1, 2, 4, 7, 8, 10], [1, 4, 5, 6, 12, 11]).parts([4])
    unbroken = by_array(first, window=4)
    slopes = rest.track(pickle.loads(pickle.dumps(unbroken))).slope
    assert slopes == approx([97 / 91, 86 / 75], rel=1e-14)
    assert_array_equal(slopes, rest.track(unbroken).slope)
