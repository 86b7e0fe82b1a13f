"""A time comes back as it was given, whichever way it is read."""

import datetime as dt
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from streamlsq import GroupedLeastSquares
from streamlsq.inputs.cells import exact_ratio
from streamlsq.times import UNITS, shown_time


def test_seconds_come_back_exactly_from_a_table_and_from_a_fit(rng):
    times = np.concatenate([np.round(rng.uniform(-1, 1, 200) * size, 3) for size in (9, 2e9)])
    fleet = GroupedLeastSquares(window="1s")
    fleet.update_many(np.arange(400), times, times, times=times)
    assert_array_equal(fleet.table()["time"], times)
    assert [fit.time for fit in fleet.values()] == times.tolist()


@pytest.mark.parametrize("unit", ["ns", "s", "d"])
@pytest.mark.parametrize(
    "text",
    [
        "2027-01-04T09:30:00.123456789",
        "1969-12-31T23:59:59.999999999",
        "9999-12-31T01:02:03.000004",
    ],
)
def test_two_doubles_show_as_the_timestamp_that_they_came_from(text, unit):
    stamp = np.datetime64(text)
    nanoseconds = int(stamp.view(np.int64)) * UNITS[np.datetime_data(stamp.dtype)[0]]
    high, low = exact_ratio(*Fraction(nanoseconds, UNITS[unit]).as_integer_ratio())
    assert str(shown_time(high, low, "timestamp", UNITS[unit])) == text
    both = shown_time(np.array([np.nan, high]), np.array([0, low]), "timestamp", UNITS[unit])
    assert both.astype(str).tolist() == ["NaT", text]


def test_a_list_may_mix_kinds_of_timestamp():
    zoned = dt.datetime(2027, 1, 1, 9, tzinfo=dt.timezone(dt.timedelta(hours=9)))
    fleet = GroupedLeastSquares(window="1s")
    fleet.update_many(range(4), [zoned, dt.date(2027, 1, 1), np.datetime64("2027"), None], range(4))
    assert_array_equal(fleet.table()["time"], np.array(["2027"] * 3 + ["NaT"], "datetime64[ns]"))
