"""Timestamps, durations and the clock."""

import datetime as dt
import pickle
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import batch_fit, data_file
from pytest import approx
from routes import ROUTES, Rows, by_array, by_rows, by_track

from streamlsq import LeastSquares

# Hourly, over the night on which Berlin's clocks go forward.
HOURS = np.datetime64("2027-03-27T22", "ns") + np.arange(6) * np.timedelta64(1, "h")
ZONED = pd.Series(HOURS).dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")
NAIVE = HOURS.astype("datetime64[us]").tolist()
SPELLINGS = {
    "datetime64[ns]": HOURS,
    "datetime64[h]": HOURS.astype("datetime64[h]"),
    "datetime": NAIVE,
    "zoned datetime": [
        t.replace(tzinfo=dt.UTC).astimezone(ZoneInfo("Europe/Berlin")) for t in NAIVE
    ],
    "pandas": ZONED,
    "pandas index": pd.DatetimeIndex(ZONED),
    "pandas scalars": list(ZONED),
    "Polars": pl.from_pandas(ZONED),
    "Arrow": pa.array(ZONED),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_kind_of_timestamp_is_both_x_and_the_clock(spelling):
    for route in ROUTES[:2]:
        fit = route(Rows(SPELLINGS[spelling], [9, 9, 9, 3, 5, 7]), window="3h", time_unit="h")
        assert (fit.n, fit.slope, fit.time) == (3, approx(2, rel=1e-15), HOURS[-1])
        assert fit.predict(SPELLINGS[spelling][5]) == approx(7, rel=1e-15)
        assert fit.crossing(11) == HOURS[-1] + np.timedelta64(2, "h")


def test_dates_and_the_intercept_at_1970():
    days = [dt.date(1970, 1, 11), dt.date(1970, 1, 21)]
    assert by_array(Rows(days, [25, 45]), time_unit="d").params == approx([5, 2])


@pytest.mark.parametrize("route", ROUTES)
def test_single_nanoseconds_count(route):
    stamps = HOURS[0] + np.arange(9000).astype("timedelta64[ns]")
    fit = route(Rows(stamps, np.arange(9000)), window="100ns")
    assert (fit.n, fit.slope) == (100, approx(1e9, rel=1e-12))


def test_a_row_exactly_a_window_old_is_out_despite_float_rounding():
    assert by_array(Rows([1, 2, 3], [1, 2, 3], times=[0.1, 0.2, 0.3]), window="200ms").n == 2


@pytest.mark.parametrize(
    "span", ["1.5min", dt.timedelta(seconds=90), np.timedelta64(90, "s"), pd.Timedelta("90s")]
)
def test_durations(span):
    assert LeastSquares(window=span).options == {"window": "90s"}


@pytest.mark.parametrize("options", [{"window": "60s"}, {"halflife": "30s"}], ids=str)
def test_rows_out_of_order_get_the_weight_that_their_age_earns(options, rng):
    times = np.arange(9000) + rng.integers(-20, 20, 9000)
    rows = Rows(rng.normal(size=9000), rng.normal(size=9000), np.ones(9000), times)
    for route in ROUTES:
        assert_allclose(route(rows, **options).params, batch_fit(*rows, options)["params"], 1e-10)
    middle = batch_fit(*rows.part(0, 5000), options)["params"]
    assert_allclose(rows.track(LeastSquares(**options)).params[4999], middle, 1e-10)


@pytest.mark.parametrize("trouble", [-700, 10**6], ids=["late", "far ahead"])
def test_one_wild_time_among_many_unordered_ones_is_skipped(trouble, rng):
    times = np.arange(30_000) + rng.integers(-20, 20, 30_000)
    times[[8190, 15_001, -9]] += trouble
    rows = Rows(*rng.normal(size=(2, 30_000)), times=times)
    options = {"halflife": "10s", "late": "skip", "max_gap": "1h"}
    expected = by_rows(rows, **options)
    assert expected.n_skipped == 3
    for route in (by_array, by_track):
        fit = route(rows, **options)
        assert (fit.n_skipped, fit.time) == (3, expected.time)
        assert_allclose([*fit.params, fit.rss], [*expected.params, expected.rss], 1e-11)


@pytest.mark.parametrize("options", [{"window": "10s"}, {"halflife": "1s"}], ids=str)
def test_a_row_that_is_too_late(options):
    rows = Rows([0, 1, 2], [0, 1, 9], times=[100, 101, 30])
    with pytest.raises(ValueError, match=r"row 2 is 30\.0, but the clock stands at 101\.0"):
        by_array(rows, **options)
    fit = by_array(rows, late="skip", **options)
    assert (fit.slope, fit.n_skipped, fit.time) == (1, 1, 101)


def test_max_gap_keeps_a_wild_time_from_emptying_the_window():
    rows = Rows([0, 1, 2, 3], [0, 1, 9, 3], times=[0, 1, 4e9, 2])
    fit = by_array(rows, window="10s", max_gap="1h")
    assert (fit.n, fit.n_skipped, fit.slope, fit.time) == (3, 1, approx(1), 2)


def test_a_missing_row_moves_the_clock_and_a_missing_time_skips_the_row():
    stamps = np.array([HOURS[0], HOURS[1], "NaT", HOURS[4]], "datetime64[ns]")
    fit = by_array(Rows([0, 1, 2, 3], [0, 1, 2, np.nan], times=stamps), window="4h")
    assert (fit.n, fit.n_skipped, fit.time) == (1, 2, HOURS[4])


def test_advance_never_turns_the_clock_back():
    fit = by_array(Rows([0, 1], [0, 1], times=[10, 11]), window="5s")
    fit.advance(3)
    assert (fit.time, fit.n) == (11, 2)
    fit.advance(16)
    assert fit.n == 0 and np.isnan(fit.slope)


def test_mistakes_with_time():
    with pytest.raises(ValueError, match="time is required"):
        LeastSquares(window="5s").update(1, 1)
    with pytest.raises(ValueError, match="probably milliseconds"):
        LeastSquares(window="5s").update(1, 1, time=1.8e12)
    with pytest.raises(ValueError, match=r"more than 3,000 years from 1970$"):
        LeastSquares(window="5s").update(1, 1, time=np.datetime64("9999-12-31"))
    with pytest.raises(ValueError, match="needs an intercept"):
        LeastSquares(fit_intercept=False).update(HOURS[0], 1)
    with pytest.raises(TypeError, match="holds timestamps"):
        by_array(Rows(HOURS, range(6))).update(1.0, 1.0)


def test_the_six_hour_trend_of_a_real_machine_whose_clock_steps_back():
    log = pd.read_csv(data_file("real/machine_temperature_system_failure.csv"), parse_dates=[0])
    slopes = LeastSquares(window="6h", time_unit="h").track(log.timestamp, log.value).slope
    hours = ((log.timestamp - log.timestamp[0]) / pd.Timedelta("1min")).to_numpy() / 60
    step = int(np.flatnonzero(np.diff(hours) < 0)[0])
    for stop in (500, step + 2, step + 30, len(log)):
        inside = np.flatnonzero(hours[:stop] > hours[:stop].max() - 5.999)
        expected = np.polyfit(hours[inside] - hours[stop - 1], log.value[inside], 1)[0]
        assert slopes[stop - 1] == approx(expected, rel=1e-9)


@given(
    st.datetimes(timezones=st.sampled_from([None, dt.UTC, ZoneInfo("Asia/Kolkata")])).filter(
        lambda stamp: 2 < stamp.year < 5000
    )
    | st.datetimes(dt.datetime(1899, 1, 1), dt.datetime(2101, 1, 1))
    | st.sampled_from([dt.datetime(year, 3, 1) for year in (1900, 2000, 2024, 2100)])
    | st.just(dt.datetime(2024, 2, 29, 23, 59, 59, 999_999))
)
def test_a_later_row_reads_a_datetime_as_numpy_does(stamp):
    naive = stamp.astimezone(dt.UTC).replace(tzinfo=None) if stamp.tzinfo else stamp
    expected = np.datetime64(naive, "us")
    cases = [(stamp, expected), ({"t": stamp}, expected)]
    cases += [
        (coarse := expected.astype(f"M8[{unit}]"), coarse) for unit in ("ms", "s", "10s", "D")
    ]
    for x, clock in cases:
        fit = LeastSquares(halflife="1h")
        fit.update({"t": dt.datetime(1, 1, 1)}, 0.0)
        fit.update(x, 1.0)
        assert fit.time == fit.latest[0][0] == clock


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_timestamped_rows_resume_bit_for_bit(spelling):
    rows, options = Rows(SPELLINGS[spelling], [0.3, 1, 4, 1, 5, 9]), {"time_unit": "w"}
    fit = LeastSquares(window="4h", **options)
    for row in range(6):
        rows.update(fit := pickle.loads(pickle.dumps(fit)), row)
    assert fit.to_bytes() == by_rows(rows, window="4h", **options).to_bytes()


def test_remove_takes_a_timestamped_row_back():
    fit = by_rows(Rows(NAIVE, [0, 2, 5, 6, 8, 50]), time_unit="h")
    fit.remove(NAIVE[5], 50)
    assert fit.slope == approx(2)
