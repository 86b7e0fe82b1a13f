"""`period` and `jump`."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from oracle import correlated, data_file, terms_of
from pytest import approx
from routes import ROUTES, Rows, by_array, by_resuming, by_rows, by_track

from streamlsq import LeastSquares

HOURS = np.datetime64("2027-01-01", "ns") + np.arange(9000) * np.timedelta64(1, "h")


def test_the_co2_record_agrees_with_a_batch_fit_of_the_same_terms():
    log = pd.read_csv(data_file("real/co2_weekly_mlo.csv"), comment="#", na_values=-999.99)
    dates = pd.to_datetime(log[["year", "month", "day"]]).to_numpy()
    years = (dates - np.datetime64("1970-01-01")) / np.timedelta64(31_557_600, "s")
    design = sm.add_constant(terms_of(years[:, None], {"degree": 2, "period": 1, "harmonics": 2}))
    expected = sm.OLS(log.average.to_numpy(), design, missing="drop").fit()
    for route in ROUTES:
        fit = route(
            Rows(dates, log.average.to_numpy()), degree=2, period="1y", harmonics=2, time_unit="y"
        )
        assert_allclose([fit.params, fit.stderr], [expected.params, expected.bse], 1e-9)
    assert fit.names[3:] == ("sin_1y", "cos_1y", "sin2_1y", "cos2_1y")


def test_slope_is_the_trends_and_derivative_the_whole_curves():
    days = np.arange(9000) / 24
    y = 0.5 * days + 3 * np.sin(2 * np.pi * days)
    track = (fit := LeastSquares(period="1D", time_unit="d")).track(
        HOURS, y, fields=("slope", "derivative")
    )
    assert_allclose([fit.slope, *track.slope[30:]], 0.5, 1e-11)
    assert list(track.to_dict()) == ["x", "derivative"]
    expected = 0.5 + 6 * np.pi * np.cos(2 * np.pi * days)
    assert_allclose(
        [track.derivative[30:], fit.derivative(HOURS[30:])], [expected[30:]] * 2, atol=1e-9
    )


@pytest.mark.parametrize(
    "x", [HOURS[::12], 1.7e9 + 0.1 + 43_200.0 * np.arange(750)], ids=["stamps", "floats"]
)
def test_a_cycle_that_the_rows_cannot_see_is_unidentified(x, rng):
    fit = by_array(Rows(x, rng.normal(size=750)), period=86_400, harmonics=2)
    assert fit.rank == 3 and np.nanmax(np.abs(fit.coef)) < 1


def test_crossings_of_a_cycle_follow_one_another():
    x = np.arange(100) / 7
    fit, found = by_array(Rows(x, np.sin(2 * np.pi * x)), period=1, degree=0), [20.0]
    for _ in range(4):
        found.append(fit.crossing(0.5, after=found[-1]))
    assert found[1:] == approx(20 + np.array([1, 5, 13, 17]) / 12, abs=1e-9)
    assert fit.crossing(0.9999, after=20.3) == approx(21 + np.arcsin(0.9999) / 2 / np.pi, abs=1e-8)
    assert np.isnan(fit.crossing(1.0001))


def test_a_period_suits_its_x():
    with pytest.raises(ValueError, match="is a duration, but X holds plain numbers"):
        by_array(Rows(np.arange(9.0), np.arange(9.0)), period="1d")
    with pytest.raises(ValueError, match="period needs one feature"):
        LeastSquares(period=3).update([1, 2], 3)


def test_diagnostics_of_a_cycle(rng):
    x = np.arange(2000) / 10
    y = x + np.sin(x) + correlated(rng, 0.5, 2000)
    options = {"period": 7.0, "degree": 2}
    expected = sm.OLS(y, sm.add_constant(terms_of(x[:, None], options))).fit(cov_type="HC1")
    summary = by_rows(Rows(x, y), diagnostics=True, **options).summary(errors="hc1")
    assert_allclose(summary.stderr, expected.bse, 1e-8)


def _sawtooth(rng, noise=None):
    x, weights = np.arange(900.0), rng.uniform(0.5, 2, 900)
    levels = np.eye(3)[np.searchsorted([400, 800], x, "right")]
    noise = rng.normal(size=900) if noise is None else noise
    return Rows(x, 0.1 * x + levels @ [0, -50, -90] + noise / np.sqrt(weights), weights), levels


@pytest.mark.parametrize("options", [{}, {"halflife": 200}, {"degree": 2, "period": 50.0}], ids=str)
def test_jumps_are_a_fit_with_an_intercept_for_each_level(options, rng):
    rows, levels = _sawtooth(rng)
    rows.y[:12] = 0.1 * rows.X[:12]  # so that the first forecasts are not wild
    design = np.column_stack([levels, terms_of(rows.X[:, None], options)])
    decay = 0.5 ** (rows.X[::-1] / options.get("halflife", np.inf))
    root = np.linalg.pinv(design * np.sqrt(decay * rows.weights)[:, None])
    params = root @ (np.sqrt(decay * rows.weights) * rows.y)
    leverages = np.diag((design * np.sqrt(decay * rows.weights)[:, None]) @ root)
    variance = (decay * rows.weights) @ (rows.y - design @ params) ** 2 / (decay @ (1 - leverages))
    for route in (by_rows, by_array, by_track, by_resuming):
        fit = route(rows, jump=25, **options)
        assert (fit.n_jumps, fit.n) == (2, 900)
        assert_allclose(fit.params, params[2:], 1e-7)
        assert_allclose(fit.stderr, np.sqrt(variance * (root**2 @ decay))[2:], 1e-7)


def test_jumps_under_correlated_noise(rng):
    fits = [
        by_array(_sawtooth(rng, correlated(rng, 0.8, 900))[0], jump=25, noise="ar1")
        for _ in range(600)
    ]
    t = np.array([(fit.slope - 0.1) / fit.stderr[1] for fit in fits])
    assert t.std() == approx(1, abs=0.1)
    assert np.mean([fit.rho for fit in fits]) == approx(0.8, abs=0.01)


def test_a_spike_leaves_the_slope_alone():
    y = np.arange(100.0)
    y[[1, 50]] = 1000
    assert_array_equal(LeastSquares(jump=10).track(np.arange(100), y).slope[5:], 1)


def test_a_steep_trend_is_not_a_jump_at_every_row():
    fit = by_array(Rows(np.arange(100), 100 * np.arange(100)), jump=10)
    assert (fit.slope, fit.n_jumps) == (100, 2)
    with pytest.raises(ValueError, match="cannot merge fits that use jump"):
        fit + fit


DISK = {"halflife": "2d", "period": "1d", "jump": 5, "noise": "ar1", "time_unit": "d"}


def _disk(rng):
    hours = np.arange(336)
    return 60 + hours / 12 + np.sin(hours * np.pi / 12) + rng.normal(0, 0.1, 336)


@pytest.mark.parametrize("memory", [{}, {"halflife": None, "max_gap": "1d"}], ids=str)
def test_a_late_row_from_an_earlier_level_is_skipped(memory, rng):
    y = _disk(rng) - 30 * (np.arange(336) >= 300)
    fit = by_array(Rows(HOURS[:336], y), **DISK | memory)
    before = fit.params
    fit.update(HOURS[299], y[299])
    assert (fit.n_skipped, fit.n_jumps) == (1, 1)
    assert_allclose(fit.params, before, 1e-12)


@pytest.mark.parametrize("trouble", ["flapping", "slow clean-up", "steep clean-up"])
def test_the_slope_survives(trouble, rng):
    y, falling = _disk(rng), np.clip(np.arange(336) - 300, 0, 4)
    if trouble == "flapping":
        y[[320, 322, 324]] = -999
    else:
        y -= falling * (4 if trouble == "slow clean-up" else 9)
    fit = by_array(Rows(HOURS[:336], y), **DISK)
    assert fit.slope == approx(2, abs=0.1) and fit.stderr[1] < 0.1


def test_f_under_correlated_noise_is_the_wald_test(rng):
    summary = by_array(Rows(HOURS[:336], _disk(rng)), **DISK).summary()
    coef, covariance = summary.params[1:], summary.cov_params[1:, 1:]
    assert summary.fvalue == approx(coef @ np.linalg.solve(covariance, coef) / 3, rel=1e-6)


def test_a_cycle_that_the_rows_hardly_see_brings_no_limit_nearer(rng):
    for _ in range(20):
        days = np.arange(60) + rng.uniform(0, 60 / 86_400, 60)
        fit = by_array(Rows(days, 50 + days / 2 + rng.normal(0, 0.1, 60)), period=1)
        assert fit.time_to(limit=100).when == approx(100, abs=1)


def test_a_wild_time_does_not_freeze_a_fit_with_no_clock():
    stamps, y = HOURS[:100].copy(), np.arange(100.0) - 30 * (np.arange(100) >= 80)
    stamps[50] = np.datetime64("2099-01-01")
    fit = by_array(Rows(stamps, y), jump=5)
    assert fit.predict(HOURS[99]) == approx(69) and fit.n_skipped == 0
    assert abs(fit.time_to(limit=70).when - HOURS[100]) < np.timedelta64(1, "s")
