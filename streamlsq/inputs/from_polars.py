"""Polars series, as NumPy arrays and as keys."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from streamlsq.inputs.arrays import as_objects, is_large, masked_where
from streamlsq.inputs.codes import Codes, coded, coded_short_strings

_NUMPY_INTEGERS = (pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64)
_WORTH_ARROW = 2**17  # rows


def polars_array(series: pl.Series) -> NDArray[Any]:
    kind = series.dtype
    if kind.is_float() or kind in (pl.Datetime, pl.Date, pl.Duration):
        return series.to_numpy()
    if kind in _NUMPY_INTEGERS or kind == pl.Boolean:
        if not series.has_nulls():
            return series.to_numpy()
        filled = series.fill_null(strategy="zero")
        return masked_where(series.is_null().to_numpy(), filled.to_numpy())
    if kind.is_numeric() or kind == pl.Null:  # decimals, and integers of 128 bits
        floats = series.cast(pl.Float64).to_numpy()
        return as_objects(series.to_list()) if is_large(floats) else floats
    return as_objects(series.to_list())


def polars_arrays(series: pl.Series) -> list[NDArray[Any]]:
    """A series of arrays or structs is several columns."""
    if isinstance(series.dtype, pl.Array):
        if series.dtype.inner.is_float() and not series.has_nulls():
            return [series.to_numpy()]
        series = series.arr.to_struct()
    has_fields = isinstance(series.dtype, pl.Struct) and series.dtype.fields
    columns = series.struct.unnest() if has_fields else [series]
    return [polars_array(column) for column in columns]


def _coded_through_arrow(series: pl.Series) -> tuple[Codes, Codes] | None:
    if len(series) < _WORTH_ARROW or series.has_nulls() or not hasattr(pl, "CompatLevel"):
        return None
    try:
        strings = series.to_arrow(compat_level=pl.CompatLevel.newest())
    except ImportError:
        return None
    return coded_short_strings(strings) if str(strings.type) == "string_view" else None


def polars_keys(series: pl.Series) -> tuple[list[Any], Codes] | None:
    kind = series.dtype
    if kind in (*_NUMPY_INTEGERS, pl.Categorical, pl.Enum) and not series.has_nulls():
        codes, firsts = coded(series.to_physical().to_numpy())
        return series.gather(firsts).to_list(), codes
    if kind != pl.String and not kind.is_numeric():
        return None
    if kind == pl.String and (found := _coded_through_arrow(series)):
        return series.gather(found[1]).to_list(), found[0]
    # Hashing and checking the outcome is several times quicker than Polars' own encoding.
    codes, firsts = coded(series.hash().to_numpy().view(np.int64))
    distinct = series.gather(firsts)
    return (distinct.to_list(), codes) if distinct.gather(codes).equals(series) else None
