"""`time_to`, and `inverse`."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import correlated
from pytest import approx
from routes import ROUTES, Rows, by_array
from scipy import stats

from streamlsq import GroupedLeastSquares, LeastSquares

START, HOUR = np.datetime64("2027-01-01", "us"), np.timedelta64(1, "h")


@pytest.mark.parametrize(
    ("y", "goal", "state", "when"),
    [
        ([70, 80, 90], {"limit": 100}, "approaching", 3),
        ([30, 20, 10], {"floor": 5}, "approaching", 2.5),
        ([102, 103, 104], {"limit": 100}, "reached", 2),
        ([105, 104, 103], {"limit": 100}, "reached", 2),
        ([1, 2, 3], {"floor": 5}, "reached", 2),
        ([90, 80, 70], {"limit": 100}, "never", np.nan),
        ([0.1, 0.1, 0.1], {"limit": 100}, "never", np.nan),
        ([50], {"limit": 100}, "unknown", np.nan),
        ([], {"limit": 100}, "unknown", np.nan),
    ],
)
def test_each_state(y, goal, state, when):
    found = by_array(Rows(np.arange(len(y)), y)).time_to(**goal)
    assert (found.state, found.when) == (state, approx(when, nan_ok=True))
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.when = 0


@pytest.mark.parametrize(
    "goal", [{}, {"limit": 1, "floor": 0}, {"limit": np.nan}, {"floor": "low"}]
)
def test_one_finite_goal_is_needed(goal):
    with pytest.raises((TypeError, ValueError), match=r"limit|floor"):
        LeastSquares().time_to(**goal)


@pytest.mark.parametrize(
    "options",
    [{}, {"degree": 2}, {"period": 24.0, "harmonics": 3}, {"period": (24.0, 70.0)}],
    ids=str,
)
def test_the_curve_and_its_band_first_reach_the_limit_there(options, rng):
    for _ in range(40):
        x, later = np.arange(300.0), np.arange(299, 9000, 0.02)
        y = rng.uniform(-0.01, 0.05) * x + 3 * np.sin(x * np.pi / 12) ** 3 + rng.normal(size=300)
        fit = by_array(Rows(x, y), **options)
        curves = fit.predict(later), *fit.interval(later, level=0.9, kind="confidence")[::-1]
        found = dataclasses.astuple(fit.time_to(limit=22, level=0.9))[1:]
        for curve, when in zip(curves, found, strict=True):
            if (curve >= 22).any():
                assert when == approx(later[np.argmax(curve >= 22)], abs=0.021)
            else:
                assert not when < later[-1]


def test_a_parabola_that_only_just_reaches_the_limit():
    x = np.arange(10.0)
    fit = by_array(Rows(x, 100 - (x - 500) ** 2 / 1000), degree=2)
    assert fit.time_to(limit=99.999).when == approx(499, abs=1e-3)
    assert fit.time_to(limit=100.001).state == "never"


def test_the_present_is_the_newest_time_whichever_row_came_last():
    hours = np.arange(20_000)[::-1]
    for route in ROUTES:
        fit = route(Rows(START + hours * HOUR, hours))
        assert dataclasses.astuple(fit.time_to(limit=5))[:2] == ("reached", START + 19_999 * HOUR)
    fleet = GroupedLeastSquares()
    fleet.update_many([0] * 140_000, np.tile(START + hours * HOUR, 7), np.tile(hours, 7))
    assert fleet.table(limit=5)["state"][0] == "reached"
    fit = by_array(Rows(START + np.arange(9) * HOUR, np.arange(9)), halflife="1d")
    assert fit.time_to(limit=20).when == START + 20 * HOUR
    fit.advance(START + 30 * HOUR)
    assert fit.time_to(limit=20).state == "reached"


def test_under_correlated_noise_the_present_level_is_the_rows_own(rng):
    y = correlated(rng, 0.98, 2000)
    fit = by_array(
        Rows(np.arange(2000), np.append(y[:-30], np.linspace(y[-30], 6, 30))), noise="ar1"
    )
    assert fit.predict(1999) < 4 and fit.time_to(limit=5).state == "reached"


@pytest.mark.parametrize("noise", ["independent", "ar1"])
def test_disks_with_a_daily_cycle_and_clean_ups(noise, rng):
    disks, hours, later = 400, np.arange(336), np.arange(335, 2000, 0.05)
    rate, phase = rng.uniform(1.5, 2.5, (disks, 1)) / 24, rng.uniform(0, 24, (disks, 1))
    cleaned = np.where(rng.random((disks, 1)) < 1 / 3, rng.integers(240, 325, (disks, 1)), 0)

    def used(hour):
        return (
            50 + rate * (hour - 335) + np.sin((hour - phase) * np.pi / 12) + 20 * (hour < cleaned)
        )

    fleet = GroupedLeastSquares(halflife="2d", period="1d", jump=5, noise=noise)
    y = used(hours) + 0.1 * correlated(rng, 0.7 * (noise == "ar1"), disks, 336)
    fleet.update_many(
        np.repeat(np.arange(disks), 336), np.tile(START + hours * HOUR, disks), y.ravel()
    )
    table, truth = fleet.table(limit=100), later[np.argmax(used(later) >= 100, axis=1)]
    when, earliest, latest = (
        (table[name] - START) / HOUR for name in ("when", "earliest", "latest")
    )
    assert np.median(np.abs(when - truth)) < 6
    assert np.mean((earliest <= truth) & (truth <= latest)) >= 0.9
    assert dataclasses.astuple(fleet[7].time_to(limit=100)) == tuple(
        table[name][7] for name in ("state", "when", "earliest", "latest")
    )


def test_a_table_has_each_keys_skips_and_newest_row():
    fleet = GroupedLeastSquares(window="1h")
    fleet.update_many(list("aaab"), [1, 2, 3, 1], [1, np.nan, 3, 1], times=[5, 20, 10, 7])
    fleet.advance(99)
    table = fleet.table(floor=0)
    assert_array_equal(
        [table[name] for name in ("n_skipped", "time", "last_time")], [[1, 0], [99, 99], [20, 7]]
    )
    assert table["state"].tolist() == ["never", "unknown"]
    assert len(GroupedLeastSquares().table(limit=1)["when"]) == 0


def test_inverse_is_the_textbook_interval(rng):
    x = np.repeat(np.arange(6.0), 2)
    fit, readings = (
        by_array(Rows(x, 2 - 3 * x + rng.normal(size=12))),
        np.array([-20, -5, 0.5, np.nan]),
    )
    # Fieller's, as in Draper and Smith.
    spread, offset = np.sum((x - x.mean()) ** 2), (readings - fit.intercept) / fit.slope - x.mean()
    margin = stats.t.ppf(0.995, 10) * fit.sigma / abs(fit.slope)
    g = margin**2 / spread
    half = margin * np.sqrt(offset**2 / spread + (1 - g) * (1 + 1 / 12))
    expected = x.mean() + np.array([offset, (offset - half) / (1 - g), (offset + half) / (1 - g)])
    assert_allclose(fit.inverse(readings, level=0.99), expected, 1e-11)
    assert fit.inverse(-5, level=0.99) == approx(tuple(expected[:, 1]))


def test_inverse_stays_on_the_branch_of_the_data(rng):
    x = np.array([0, 1, 2, 5, 10, 20, 50])
    fit = by_array(Rows(x, 0.1 + 0.8 * x - 0.002 * x**2), degree=2)
    assert fit.inverse(7.9) == approx((10, 10, 10))
    assert np.isnan(fit.inverse(90)).all()
    flat = by_array(Rows([0, 1, 2, 3], [1, 5, 0, 4]))
    assert flat.inverse(2)[1:] == (-np.inf, np.inf)
    assert np.isnan(LeastSquares().inverse(2)).all()


def test_inverse_of_a_weighted_fit_needs_the_readings_weight():
    fit = by_array(Rows([0, 1, 2, 3], [0, 1.1, 1.9, 3], [1, 2, 3, 4]))
    with pytest.raises(ValueError, match="weight"):
        fit.inverse(1)
    _, low, high = fit.inverse(1, weight=9)
    assert [fit.interval(low, weight=9)[1], fit.interval(high, weight=9)[0]] == approx([1, 1])


def test_fits_whose_x_has_no_spread_of_its_own():
    wave = Rows(START + np.arange(49) * HOUR, np.sin(np.arange(49) * np.pi / 12))
    cycle = by_array(wave, degree=0, period="1d", time_unit="ns")
    assert abs(cycle.time_to(limit=0.5).when - (START + 50 * HOUR)) < np.timedelta64(1, "ms")
    through_origin = by_array(Rows([2, 2, 2], [3.9, 4, 4.1]), fit_intercept=False)
    assert [through_origin.time_to(limit=10).when, through_origin.inverse(10)[0]] == approx([5, 5])
    assert by_array(Rows([2], [4]), ridge=1).time_to(limit=10).state == "unknown"
