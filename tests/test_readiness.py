"""A fit gives no number that its rows cannot support, and withholds none that they can."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from routes import HISTORIES, ROUTES, Rows, by_array, by_rows
from sklearn.linear_model import Ridge

from streamlsq import GroupedLeastSquares, LeastSquares


@pytest.mark.parametrize("features", [1, 3])
@pytest.mark.parametrize("window", [{}, {"window": "2d"}], ids=str)
def test_min_samples_counts_afresh_after_a_long_gap(window, features, rng):
    times = np.arange(12_000) + 63_000 * (np.arange(12_000) >= 9000)
    rows = Rows(rng.normal(size=(12_000, features)), rng.normal(size=12_000), times=times)
    options = {"halflife": "30min", "min_samples": 500, **window}
    for history in HISTORIES[::2]:
        unknown = np.flatnonzero(np.isnan(history(rows, **options)[:, 0]))
        assert unknown.tolist() == [*range(499), *range(9000, 9499)]
    for route in ROUTES:
        assert np.isnan(route(rows.part(0, 9499), **options).intercept)
        assert np.isfinite(route(rows.part(0, 9500), **options).intercept)
    before, after = (by_array(part, **options) for part in rows.part(0, 9100).parts([9000]))
    assert np.isnan((before + after).intercept)


def test_min_samples_may_exceed_what_a_half_life_holds(rng):
    slopes = LeastSquares(halflife=10, min_samples=100).track(*rng.normal(size=(2, 9000))).slope
    assert_array_equal(np.isnan(slopes), np.arange(9000) < 99)


@pytest.mark.parametrize("features", [1, 3])
def test_a_row_window_answers_while_half_of_it_is_observations(features, rng):
    y = rng.normal(size=9000)
    y[:300] = y[-300:] = np.nan
    for history in HISTORIES:
        params = history(Rows(rng.normal(size=(9000, features)), y), window=60)
        assert_array_equal(np.flatnonzero(np.isfinite(params[:, 0])), np.arange(329, 8730))


def test_ridge_answers_with_more_features_than_rows(rng):
    X, y = rng.normal(size=(200, 100)), rng.normal(size=200)
    expected = Ridge(alpha=1).fit(X[-60:], y[-60:])
    fit = by_array(Rows(X, y), window=60, ridge=1)
    assert_allclose(fit.params, [expected.intercept_, *expected.coef_], 1e-9)


@pytest.mark.parametrize("features", [5, 100])
@pytest.mark.parametrize("memory", [{"window": 60}, {"halflife": 30}], ids=str)
def test_ridge_has_zscores(memory, features, rng):
    X = rng.normal(size=(1500, features))
    y = X @ rng.normal(0, 0.3, features) + rng.normal(size=1500)
    scores = LeastSquares(ridge=10, **memory).track(X, y, fields="zscore").zscore[100:]
    assert 0.85 < scores.std() < 1.1


@pytest.mark.parametrize("degree", [1, 2])
def test_rows_at_one_instant_forecast_no_other(degree):
    now = dt.datetime(2027, 1, 1)
    later, rows = now + dt.timedelta(hours=4), Rows([now] * 4, [1.0, 2, 3, 2])
    fit = by_rows(rows, degree=degree)
    for _ in range(2):  # the second time, by compiled calls
        assert np.isnan([fit.predict(later), *fit.interval(later)]).all()
        assert fit.predict(now) == 2 and np.isfinite(fit.interval(now)).all()
    assert_array_equal(fit.predict([now, later] * 9), [2, np.nan] * 9)
    assert np.isnan(fit.copy().track([later], [5]).forecast[0]) and np.isnan(fit.update(later, 5))


@pytest.mark.parametrize("options", [{}, {"degree": 0}, {"window": 50}, {"halflife": 9}], ids=str)
def test_a_stuck_sensor_that_moves_scores_infinity(options):
    rows = Rows(np.arange(201), np.array([20.0] * 200 + [500]))
    scores = rows.track(LeastSquares(**options), "zscore").zscore
    assert np.isnan(scores[:-1]).all() and scores[-1] == by_rows(rows, **options).zscore == np.inf


def test_the_rounding_of_an_exact_line_is_not_infinite():
    x = np.arange(3000) / 10
    assert not np.isinf(LeastSquares(window=4).track(x, 3 * x - 99, fields="zscore").zscore).any()


def test_a_time_unit_that_would_be_ignored_is_refused():
    x, y = 1.7e9 + np.array([0.0, 3600, 7200]), np.array([20.0, 21, 22])
    for route in ROUTES[:3]:
        with pytest.raises(ValueError, match="give timestamps"):
            route(Rows(x, y), time_unit="h")
        assert route(Rows(x.astype("m8[s]"), y), time_unit="h").slope == pytest.approx(1)
    fleet = GroupedLeastSquares(time_unit="h")
    fleet.update("a", None, 1.0)
    with pytest.raises(ValueError, match="give timestamps"):
        fleet.update("a", 5.0, 1.0)


def test_years_days_and_calendar_offsets():
    for span, shown in (("365.25d", "1y"), ("2D", "2d"), (pd.offsets.Hour(3), "3h")):
        assert LeastSquares(window=span).options == {"window": shown}
    for offset in (
        "1mo",
        "3ME",
        "QS",
        "5B",
        "W-MON",
        pd.offsets.MonthEnd(),
        pd.DateOffset(years=1),
    ):
        with pytest.raises(ValueError, match="calendar offset"):
            LeastSquares(window=offset)


def test_ridges_sigma_is_the_same_by_any_route_after_missing_rows(rng):
    rows = Rows(*rng.normal(size=(2, 5000)), times=np.arange(5000))
    rows.y[-200:] = np.nan
    assert_allclose(*(route(rows, ridge=1, halflife="30s").sigma for route in ROUTES[:2]), 1e-9)
