"""Each dtype of pandas, Polars and Arrow is taken rightly, or refused in our own words."""

import datetime as dt
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from streamlsq import RLS, Cusum, GroupedLeastSquares, LeastSquares
from streamlsq.inputs.keys import read_keys
from streamlsq.inputs.many_rows import read_column

pytestmark = pytest.mark.filterwarnings("ignore:.*converting a masked element to nan")

SMALL = [None, 1, 3, 3, None, 4, 9, None]
LARGE = [None if j is None else 1_800_000_000_000_000_001 + 100 * j for j in SMALL]
STEPS = np.arange(8.0)
NOISE = np.array([2.0, 7, 1, 8, 2, 8, 1, 8])


def _in_chunks(make):
    return lambda values: pa.chunked_array([make(values[:3]), make([]), make(values[3:])])


def _arrow(kind):
    return lambda values: pa.array(values, kind)


def _dictionary(kind, nulls="mask"):
    return lambda values: pa.array(values, kind).dictionary_encode(null_encoding=nulls)


def _repeating_dictionary(kind):
    return lambda values: pa.DictionaryArray.from_arrays(
        pa.array(range(len(values)), pa.uint8()), pa.array(values, kind)
    )


def _runs(kind):
    return lambda values: pc.run_end_encode(pa.array([*values[-2:], *values], kind))[
        len(values[-2:]) :
    ]


def _runs_of_dictionary(kind):
    return lambda values: pa.RunEndEncodedArray.from_arrays(
        list(range(1, len(values) + 1)), _dictionary(kind, "encode")(values)
    )


def _backed(make):
    return lambda values: pd.Series(pd.arrays.ArrowExtensionArray(make(values)))


def _encodings(kind):
    makers = {
        "plain": _arrow(kind),
        "dictionary": _dictionary(kind),
        "nulls in dictionary": _dictionary(kind, "encode"),
        "repeats in dictionary": _repeating_dictionary(kind),
        "runs": _runs(kind),
    }
    makers |= {f"chunked {name}": _in_chunks(make) for name, make in makers.items()}
    makers["runs of dictionary"] = _runs_of_dictionary(kind)
    makers |= {f"{name} in pandas": _backed(makers[name]) for name in ("plain", "dictionary")}
    return {f"Arrow {kind} {name}": make for name, make in makers.items()}


def _masked(dtype):
    return lambda values: np.ma.array(
        np.array([value or 0 for value in values], dtype), mask=[value is None for value in values]
    )


def _sparse(values):
    objects = pd.arrays.SparseArray(np.array(values, object))
    return pd.Series(objects.astype(pd.SparseDtype("int64", np.nan)))


def _each(kind):
    return lambda values: [None if value is None else kind(value) for value in values]


def _polars(kind):
    return lambda values: pl.Series(values, dtype=pl.Int128).cast(kind)


def _pandas(kind):
    return lambda values: pd.Series(pd.array(values, kind))


WIDE = {
    **_encodings(pa.int64()),
    **_encodings(pa.uint64()),
    **_encodings(pa.decimal128(25, 2)),
    "Arrow decimal256": _arrow(pa.decimal256(50, 0)),
    "Arrow scalars": lambda values: list(pa.array(values)),
    **{
        f"Polars {kind}": _polars(kind)
        for kind in (pl.Int64, pl.UInt64, pl.Int128, pl.Decimal(38, 0), pl.Decimal(30, 3))
    },
    "Polars Object": lambda values: pl.Series(values, dtype=pl.Object),
    **{f"pandas {kind}": _pandas(kind) for kind in ("Int64", "UInt64", "object")},
    "pandas array": lambda values: pd.array(values, "UInt64"),
    "pandas Index": lambda values: pd.Index(pd.array(values, "UInt64")),
    "pandas categorical": lambda values: _pandas("Int64")(values).astype("category"),
    "pandas Categorical": lambda values: pd.Categorical(values, sorted({*values} - {None})),
    "pandas sparse": _sparse,
    **{f"masked {kind}": _masked(kind) for kind in ("i8", "u8", ">u8")},
    "list of masked": lambda values: list(_masked("i8")(values)),
    **{f"list of {kind.__name__}": _each(kind) for kind in (int, np.uint64, Decimal)},
}
INTEGERS = {
    **WIDE,
    **_encodings(pa.int8()),
    "Arrow decimal32": _arrow(pa.decimal32(5, 1)),
    "Polars UInt8": _polars(pl.UInt8),
    "pandas Int16": _pandas("Int16"),
}
NUMBERS = {
    **INTEGERS,
    **_encodings(pa.float64()),
    "Arrow float16": lambda values: pa.array(values, pa.float32()).cast(pa.float16()),
    "Polars Float32": _polars(pl.Float32),
    "pandas Float32": _pandas("Float32"),
    "pandas sparse floats": lambda values: pd.Series(values, dtype=pd.SparseDtype(float, 3.0)),
}
TEXT = {
    **_encodings(pa.string()),
    "Arrow large_string": _arrow(pa.large_string()),
    "Arrow string_view": _in_chunks(_arrow(pa.string_view())),
    "Arrow string_view in a dictionary": _repeating_dictionary(pa.string_view()),
    "Arrow string_view in pandas": _backed(_arrow(pa.string_view())),
    **{
        f"Polars {kind}": lambda values, kind=kind: pl.Series(values, dtype=kind)
        for kind in (pl.String, pl.Categorical, pl.Enum(list("9431")))
    },
    **{f"pandas {kind}": _pandas(kind) for kind in ("string", "category", "object")},
}
TIMESTAMPS = {
    **_encodings(pa.timestamp("ns", "Asia/Tokyo")),
    "Arrow scalars": lambda values: list(pa.array(values, pa.timestamp("ns"))),
    "Polars": lambda values: pl.Series(values).cast(pl.Datetime("ns", "Asia/Tokyo")),
    "pandas": lambda values: pa.array(values, pa.timestamp("ns", "Asia/Tokyo")).to_pandas(),
    "pandas categorical": lambda values: TIMESTAMPS["pandas"](values).astype("category"),
}
NEITHER = {
    **{
        f"Arrow {column.type}": column
        for column in (
            pa.array([b"a"] * 8),
            pa.array([b"a"] * 8, pa.binary_view()),
            pa.array([b"a" * 16] * 8, pa.uuid()),
            pa.array([1] * 8, pa.time64("ns")),
            pa.array([[1]] * 8),
            pa.array([[1]] * 8, pa.list_view(pa.int8())),
            pa.array([{"a": 1}] * 8),
            pa.array([[("a", 1)]] * 8, pa.map_(pa.string(), pa.int8())),
            pa.array([(1, 1, 1)] * 8, pa.month_day_nano_interval()),
        )
    },
    **{
        f"Polars {column.dtype}": column
        for column in map(pl.Series, ([b"a"] * 8, [dt.time(1)] * 8, [[1]] * 8, [{"a": b"a"}] * 8))
    },
    "Polars expression": pl.col("a"),
    "Polars empty structs": pl.Series([{}] * 8),
    "pandas groups": pd.Series(range(8)).groupby(np.arange(8)),
    "pandas periods": pd.Series(pd.period_range("2027", periods=8)),
    "pandas intervals": pd.interval_range(0, 8),
    "pandas MultiIndex": pd.MultiIndex.from_arrays([range(8), range(8)]),
    "pandas lists": pd.Series([[1]] * 8),
    "pandas complex": pd.Series([1j] * 8),
}


def _floats(values):
    return np.array(values, float)


def _cell(column, row):
    return column.iloc[row] if isinstance(column, pd.Series) else column[row]


def _as_frame(column):
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return pa.table({"x": column})
    return column.to_frame("x") if isinstance(column, pd.Series | pl.Series) else None


def _refused(call, argument):
    with pytest.raises((TypeError, ValueError)) as caught:
        call()
    assert getattr(caught.value, "argument", None) == argument, repr(caught.value)
    return caught.value


@pytest.mark.parametrize("form", NUMBERS)
def test_a_null_is_missing_in_every_role(form):
    column = NUMBERS[form](SMALL)
    for role in ("x", "y", "weights", "times"):
        fits = []
        for given in (_floats(SMALL), column):
            rows = {"x": STEPS, "y": NOISE, "weights": STEPS + 1, "times": STEPS, role: given}
            fits.append(fit := LeastSquares(halflife="5s"))
            fit.update_many(rows["x"], rows["y"], weights=rows["weights"], times=rows["times"])
        fits.append(fit := LeastSquares(halflife="5s"))
        for row in range(8):
            x, y, weight, time = (_cell(values, row) for values in rows.values())
            fit.update(x, y, weight=weight, time=np.nan if time is None else time)
        for fit in fits:
            assert (fit.n, fit.n_skipped) == (5, 3)
            assert_allclose(fit.params, fits[0].params, 1e-12)
    assert_allclose(fit.predict(column), fit.intercept + fit.slope * _floats(SMALL))
    assert_allclose(fit.interval(STEPS, weight=column), fit.interval(STEPS, weight=_floats(SMALL)))
    assert_array_equal(*(Cusum(threshold=3).update_many(z) for z in (column, _floats(SMALL))))
    error = _refused(lambda: LeastSquares(missing="raise").update_many(STEPS, column), "y")
    assert error.row == 0


@pytest.mark.parametrize("form", WIDE)
def test_large_integers_beside_nulls_keep_every_digit(form):
    column, steps = WIDE[form](LARGE), _floats(SMALL)
    by_x, by_y, by_row = LeastSquares(), LeastSquares(), LeastSquares()
    by_x.update_many(column, 300 * np.nan_to_num(steps))
    by_y.update_many(np.nan_to_num(steps), column)
    frame = _as_frame(column)
    for row in range(8):
        x = _cell(column, row) if frame is None else frame[row : row + 1]
        by_row.update(x, 300 * np.nan_to_num(steps[row]))
    assert (by_x.n, by_y.n, by_row.n) == (5, 5, 5)
    assert_allclose([by_x.slope, by_y.slope, by_row.slope], [3, 100, 3], 1e-12)
    assert_allclose(by_x.predict(column), 300 * steps, 1e-12)


@pytest.mark.parametrize("form", WIDE)
def test_a_column_that_is_one_row_keeps_its_nulls_and_digits(form):
    fit, make = LeastSquares(), WIDE[form]
    first, second = LARGE[1], LARGE[2]
    fit.update_many([[first, first], [second, first], [first, second]], [0, 200, 400])
    assert fit.predict(make([first + 1, first + 2])) == pytest.approx(5)
    assert np.isnan(fit.predict(make([first, None])))
    fit.update(make([None, first]), 1)
    assert fit.n_skipped == 1


@pytest.mark.parametrize("form", [name for name in WIDE if "int64" in name.lower()] + ["masked u8"])
def test_only_nulls_are_skipped_whatever_the_feature_holds(form):
    fit = LeastSquares()
    fit.update_many(WIDE[form]([None, None]), [1, 2])
    fit.update_many(np.array([0, 1], "datetime64[s]"), [1, 2])
    assert (fit.n, fit.n_skipped, fit.slope) == (2, 2, 1)


@pytest.mark.parametrize("form", ["Polars UInt64", "masked >u8", "list of int", "list of Decimal"])
def test_integers_that_no_dtype_holds_beside_a_null_keep_their_digits(form):
    top, fit = [2**64 - 1000 + 100 * j for j in range(4)], LeastSquares()
    fit.update_many(WIDE[form](top), [0, 300, 600, 900])
    assert fit.slope == pytest.approx(3, rel=1e-12)
    fit.update_many(WIDE[form]([None, *top]), [7, 0, 300, 600, 900])
    assert (fit.n, fit.n_skipped, fit.slope) == (8, 1, pytest.approx(3, rel=1e-12))
    assert fit.predict(10**30) == pytest.approx(3e30, rel=1e-9)


def test_rows_in_a_list_keep_their_nulls():
    rows = np.ma.array([[0, 0], [1, 0], [9, 9], [0, 1]], mask=[[0, 0], [0, 0], [0, 1], [0, 0]])
    as_arrow = [pa.array(row.tolist()).dictionary_encode() for row in rows]
    as_polars = pl.Series(rows.tolist(), dtype=pl.Array(pl.Int64, 2))
    whole_row = pl.Series([[0, 0], [1, 0], None, [0, 1]], dtype=pl.Array(pl.Float64, 2))
    for X in (list(rows), as_arrow, as_polars, as_polars.arr.to_struct(), whole_row):
        fit = LeastSquares()
        fit.update_many(X, [1, 3, 0, 4])
        assert fit.n_skipped == 1 and fit.params == pytest.approx([1, 2, 3])


def test_masked_entries_in_rows_of_large_integers_are_missing():
    fit, large = LeastSquares(), LARGE[1]
    fit.update_many([[large], [np.ma.masked], [large + 1]], [0, 9, 2])
    assert (fit.n_skipped, fit.slope) == (1, pytest.approx(2))


def test_scalars_beyond_pythons_own_range():
    fit = LeastSquares(time_unit="d")
    for day in pa.array([2**30, 2**30 + 1], pa.date32()):
        fit.update(day, day.value)
    assert fit.slope == pytest.approx(1)
    assert "at most" in str(_refused(lambda: LeastSquares().update(1, Fraction(10**400, 3)), "y"))


def test_a_null_is_no_starting_coefficient():
    for initial in ([1, None], pl.Series([1, None]), np.ma.array([1, 2], mask=[0, 1])):
        with pytest.raises(ValueError, match="initial must be finite"):
            RLS(2, initial=initial)


@pytest.mark.parametrize("form", TIMESTAMPS)
def test_timestamps_keep_their_nulls_and_nanoseconds(form):
    column, y = TIMESTAMPS[form](LARGE), 300 * np.nan_to_num(_floats(SMALL))
    many, single = (LeastSquares(window="1d", time_unit="ns") for _ in range(2))
    many.update_many(column, y, times=column)
    frame = _as_frame(column)
    for row in range(8):
        single.update(_cell(column, row) if frame is None else frame[row : row + 1], y[row])
    for fit in (many, single):
        assert (fit.n, fit.time) == (5, np.datetime64(LARGE[6], "ns"))
        assert_allclose(fit.predict(column), 300 * _floats(SMALL), 1e-12)
    _refused(lambda: many.update_many(column, column), "y")
    _refused(lambda: read_keys(column), "keys")


def test_dates_durations_and_flags():
    days = [None if j is None else dt.date(2027, 1, 1 + j) for j in SMALL]
    spans = [None if j is None else dt.timedelta(days=j) for j in SMALL]
    ages = [None if j is None else dt.timedelta(days=200_000 + j) for j in SMALL]
    flags = [None if j is None else j > 3 for j in SMALL]
    for values, y in ((days, SMALL), (spans, SMALL), (ages, SMALL), (flags, flags)):
        arrow = pa.array(values)
        encoded = arrow.dictionary_encode()
        for column in (values, arrow, encoded, pl.Series(values), _backed(pa.array)(values)):
            fit = LeastSquares(time_unit="s" if values is flags else "d")
            fit.update_many(column, np.nan_to_num(_floats(y)))
            assert fit.n == 5 and fit.slope == pytest.approx(1, rel=1e-12)


@pytest.mark.parametrize(
    ("make", "keys"),
    [
        *(pytest.param(make, SMALL, id=name) for name, make in INTEGERS.items()),
        *(pytest.param(make, LARGE, id=f"large {name}") for name, make in WIDE.items()),
        *(pytest.param(make, _each(str)(SMALL), id=f"text {name}") for name, make in TEXT.items()),
        pytest.param(_polars(pl.Int128), _each(lambda j: 2**100 + j)(SMALL), id="over 64 bits"),
    ],
)
def test_keys(make, keys):
    present = [key for key in keys if key is not None] * 2
    fleet, expected, column = GroupedLeastSquares(), GroupedLeastSquares(), make(present)
    x, y = np.arange(10.0), np.arange(10.0) ** 2
    expected.update_many(present, x, y)
    fleet.update_many(column, x, y)
    assert fleet.to_bytes() == expected.to_bytes()
    assert_array_equal(fleet.predict(column, x), expected.predict(present, x))
    assert read_keys(column).codes.dtype == np.int64
    fleet.update(_cell(column, 1), 1.0, 1.0)
    assert fleet[present[1]].n == 5
    error = _refused(lambda: fleet.update_many(make(keys[1:]), x[:7], y[:7]), "keys")
    assert error.row == 3


def test_a_fraction_or_a_flag_is_no_key():
    for keys in ([1, Decimal("1.5")], pd.Series([1, True]), pd.Series([1, 1.0], dtype=object)):
        assert _refused(lambda keys=keys: read_keys(keys), "keys").row == 1
    for make in (pa.array, pl.Series):
        assert _refused(lambda m=make: read_keys(m([Decimal("1.0"), Decimal("1.5")])), "keys").row


@pytest.mark.parametrize("form", [*TEXT, *NEITHER])
def test_what_is_no_number_is_refused_by_name(form):
    column = TEXT[form](_each(str)(SMALL)) if form in TEXT else NEITHER[form]
    fit = LeastSquares(window="9s")
    rows = {"X": STEPS, "y": NOISE, "weights": STEPS, "times": STEPS}
    for role in rows:
        _refused(lambda role=role: fit.update_many(**rows | {role: column}), role)
    _refused(lambda: fit.predict(column), "x")
    _refused(lambda: fit.update(column, 1, time=0), "x")
    if form in NEITHER:
        _refused(lambda: read_keys(column), "keys")
    assert fit.n_seen == 0


def test_clean_floats_are_read_where_they_lie():
    arrow = pa.array(STEPS)
    for column in (arrow, pa.chunked_array([arrow]), pl.Series(STEPS), _backed(pa.array)(STEPS)):
        read = read_column(column, "y", None)
        assert read.is_direct and np.shares_memory(read.values, STEPS)
