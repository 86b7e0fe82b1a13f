"""The clock follows the stream, through wild times, gaps and backfills."""

import numpy as np
import pytest
from pytest import approx
from routes import Rows, by_array, by_resuming, by_rows, by_track

from streamlsq import GroupedLeastSquares, LeastSquares

START = np.datetime64("2027-01-01T00:00", "s")
MINUTE, DAY = np.timedelta64(1, "m"), np.timedelta64(1, "D")
FUTURE, EPOCH = np.datetime64("2099-01-01", "s"), np.datetime64("1970-01-01", "s")
MEMORIES = [{"halflife": "1h"}, {"window": "3h"}]


def by_key(rows, **options):
    fleet = GroupedLeastSquares(**options)
    for part in rows.parts(range(7, len(rows.y), 7)):
        fleet.update_many([5] * len(part.y), part.X, part.y)
    return fleet[5].copy()


@pytest.fixture(params=[by_rows, by_array, by_track, by_resuming, by_key])
def fit_of(request):
    def fit_of(*stretches, **options):
        """Each stretch is (first time, rows a minute apart, slope per minute)."""
        times = np.concatenate([at + np.arange(rows) * MINUTE for at, rows, _ in stretches])
        y = np.concatenate([slope * np.arange(rows) for _, rows, slope in stretches])
        return request.param(Rows(times, y), time_unit="min", **options)

    return fit_of


@pytest.mark.parametrize("memory", MEMORIES, ids=str)
def test_max_gap_follows_a_real_gap(memory, fit_of):
    fit = fit_of((START, 100, 1), (START + 2 * DAY, 500, -1), max_gap="1d", **memory)
    assert (fit.slope, fit.n_skipped) == (approx(-1), 3)


def test_max_gap_follows_a_stream_that_has_become_sparse(fit_of):
    sparse = [(START + days * DAY, 1, 0) for days in range(2, 20, 2)]
    assert fit_of((START, 100, 1), *sparse, max_gap="1d").n_skipped == 3


@pytest.mark.parametrize("late", ["raise", "skip"])
@pytest.mark.parametrize("memory", MEMORIES, ids=str)
@pytest.mark.parametrize(
    "before",
    [
        [(FUTURE, 1, 0)],
        [(START, 100, 1), (FUTURE, 1, 0)],
        [(START - 300 * MINUTE, 100, 1), (FUTURE, 300, 1)],
        [(START, 100, 1), (START + 5 * DAY, 1, 0)],
    ],
    ids=["first", "among good ones", "for hours", "days ahead"],
)
def test_a_wild_time_freezes_nothing(before, memory, late, fit_of):
    fit = fit_of(*before, (START + 100 * MINUTE, 10, -1), late=late, **memory)
    assert (fit.slope, fit.time) == (approx(-1), START + 109 * MINUTE)


@pytest.mark.parametrize("memory", [{}, *MEMORIES], ids=str)
@pytest.mark.parametrize("first", [EPOCH, FUTURE])
def test_a_wild_first_row_leaves_no_trace_under_max_gap(first, memory, fit_of):
    fit = fit_of((first, 1, 0), (START, 10, -1), max_gap="1d", **memory)
    assert (fit.slope, fit.time) == (approx(-1), START + 9 * MINUTE)
    assert fit.n + fit.n_skipped == 11


@pytest.mark.parametrize("memory", MEMORIES, ids=str)
@pytest.mark.parametrize("age", [10, 25, 4000], ids=["of a gap", "from before", "years old"])
def test_a_backfill_does_not_turn_the_clock_back(age, memory, fit_of):
    live = [(START - 20 * DAY, 100, 0), (START, 100, 1)]
    fit = fit_of(*live, (START - age * DAY, 900, -1), late="skip", **memory)
    assert (fit.slope, fit.time, fit.n_skipped) == (approx(1), START + 99 * MINUTE, 900)


@pytest.mark.parametrize("memory", MEMORIES, ids=str)
def test_a_clock_that_was_reset_for_good_ends_the_old_slope(memory, fit_of):
    fit = fit_of((START, 100, 1), (EPOCH, 5000, -1), late="skip", **memory)
    assert np.isnan(fit.slope)
    fit.update(START + 100 * MINUTE, 100)
    assert fit.slope == approx(1)


def test_a_late_row_of_a_settled_stream_is_still_refused(fit_of):
    with pytest.raises(ValueError, match="the clock stands at"):
        fit_of((START, 9, 1), (START + DAY, 4, 1), (START + 9 * MINUTE, 1, 0), window="3h")


def test_a_refused_batch_leaves_no_doubt_behind():
    fit = by_array(Rows(np.arange(9), np.arange(9), times=np.arange(9)), window="9s", max_gap="1h")
    before = fit.to_bytes()
    for _ in range(3):
        with pytest.raises(ValueError, match="weights"):
            fit.update_many([1] * 6, [1] * 6, times=[1e6] * 6, weights=[1] * 5 + [-1])
    assert fit.to_bytes() == before


def test_advance_is_believed_at_once():
    fit = LeastSquares(window="9s")
    fit.update_many(range(9), range(9), times=range(9))
    fit.advance(100)
    with pytest.raises(ValueError, match="outside the 9s window"):
        fit.update(9, 9, time=9)


def test_a_device_that_boots_in_1970_keeps_its_fit_through_a_reboot(fit_of):
    boots = [(EPOCH, 9, 0), (START, 900, 1), (EPOCH, 20, 0)]
    fit = fit_of(*boots, window="3h", late="skip")
    assert (fit.slope, fit.n) == (approx(1), 180)


@pytest.mark.parametrize("more", [{}, {"late": "skip"}, {"late": "skip", "max_gap": "1d"}], ids=str)
@pytest.mark.parametrize("memory", MEMORIES, ids=str)
def test_a_clock_that_was_a_month_ahead_for_a_while_comes_back(memory, more, fit_of):
    glitch = (START + 30 * DAY + 100 * MINUTE, 50, 1)
    fit = fit_of((START, 100, 1), glitch, (START + 150 * MINUTE, 10, -1), **memory, **more)
    assert (fit.slope, fit.time) == (approx(-1), START + 159 * MINUTE)


def test_one_time_that_is_some_half_lives_ahead_does_not_outweigh_the_stream(fit_of):
    stream = (START, 100, 1), (START + DAY, 1, 0), (START + 100 * MINUTE, 10, -1)
    assert fit_of(*stream, halflife="1h").slope == approx(-1)


def test_rows_from_1970_soon_end_the_old_slope(fit_of):
    assert np.isnan(fit_of((START, 100, 1), (EPOCH, 30, -1), halflife="1h", late="skip").slope)


def test_max_gap_keeps_1970_out_of_a_growing_fit(fit_of):
    stream = (START, 100, 1), (EPOCH, 1, 0)
    assert fit_of(*stream, max_gap="1d", late="skip").slope == approx(1)
    with pytest.raises(ValueError, match="over 20 years old"):
        fit_of(*stream, max_gap="1d")


@pytest.mark.parametrize("late", ["raise", "skip"])
@pytest.mark.parametrize("years", [(50, 80), (80, 50)], ids=str)
def test_two_different_wild_times_running(years, late, fit_of):
    wild = [(START + 365 * count * DAY, 1, 0) for count in years]
    fit = fit_of((START, 100, 1), *wild, (START + 102 * MINUTE, 10, -1), window="3h", late=late)
    assert fit.slope == approx(-1)


def test_a_row_from_inside_a_gap_of_years_is_merely_late(fit_of):
    stream = (START, 100, 0), (START + 730 * DAY, 100, 1), (START + 180 * DAY, 20, 0)
    assert fit_of(*stream, halflife="1h", late="skip").slope == approx(1)


def test_an_outdated_fit_forecasts_by_no_route(rng):
    rows = Rows(*rng.normal(size=(2, 1200)), times=np.r_[5000:5100, 0:1099, 5100])
    fit = LeastSquares(window="50s", late="skip")
    errors = [rows.update(fit, row) for row in range(1200)]
    assert np.isnan(errors[1099:]).all() and np.isfinite(fit.slope)
    for fields in ("error", ("error", "params")):
        tracked = rows.track(LeastSquares(window="50s", late="skip"), fields).error
        assert tracked == approx(errors, nan_ok=True)


@pytest.mark.parametrize("route", [by_rows, by_resuming])
def test_huber_warms_up_again_when_the_clock_restarts_it(route, rng):
    x, times = rng.normal(size=1100), np.arange(1100.0)
    y = 2 * x + rng.normal(size=1100)
    times[1000], y[1001] = 4e9, 1000
    assert route(Rows(x, y, times=times), huber=1.345, halflife="200s").slope == approx(2, abs=0.4)
