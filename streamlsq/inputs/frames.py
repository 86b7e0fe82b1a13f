"""pandas, Polars and Arrow data, read through narwhals. Nothing is imported until it is met."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamlsq.extras import require
from streamlsq.inputs.arrays import Columns, read_array


def library_of(value: object) -> str | None:
    kind: Any = type(value)
    return _library_of_type(kind)


@functools.cache
def _library_of_type(kind: type) -> str | None:
    roots = {base.__module__.partition(".")[0] for base in kind.__mro__}
    return next((name for name in ("pandas", "polars", "pyarrow") if name in roots), None)


def is_frame(data: Any) -> bool:
    return library_of(data) is not None and hasattr(type(data), "columns")


def pandas_index(data: Any) -> Any:
    return getattr(data, "index", None) if library_of(data) == "pandas" else None


def named_columns(data: Any) -> Mapping[Any, Any] | None:
    """The columns of a frame or a mapping by label, else None."""
    if isinstance(data, Mapping):
        return data
    if not is_frame(data):
        return None
    if not hasattr(data, "shape"):
        raise TypeError(f"a {type(data).__name__} has no rows yet; collect it first")
    labels = list(data.column_names if hasattr(type(data), "column_names") else data.columns)
    if len(set(labels)) < len(labels):
        raise ValueError(f"column names must be unique, got {labels}")
    return _LazyColumns(data, labels)


class _LazyColumns(Mapping[Any, Any]):
    """Takes a column out of a frame only when it is asked for."""

    def __init__(self, frame: Any, labels: list[Any]) -> None:
        self._frame, self._labels = frame, labels

    def __getitem__(self, label: Any) -> Any:
        return self._frame[label]

    def __iter__(self) -> Any:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)


def as_series(data: Any) -> Any:
    library = library_of(data)
    if library == "pyarrow" and not hasattr(data, "chunks"):
        data = require("pyarrow", "frames").chunked_array([data])
    elif library == "pandas" and pandas_index(data) is None:
        data = require("pandas", "frames").Series(data)
    return require("narwhals", "frames").from_native(data, series_only=True)


def read_columns(data: Any, name: str) -> list[Columns]:
    """Check a series of any library, or an array or list."""
    if library_of(data) is None or isinstance(getattr(data, "dtype", None), np.dtype):
        return read_array(data, name)
    series, narwhals = as_series(data), require("narwhals", "frames")
    dtype = series.dtype
    if dtype.is_integer() and series.null_count():
        # Through floats, nulls would cost large integers their last digits.
        filled = series.fill_null(strategy="forward").fill_null(strategy="backward").fill_null(0)
        return [Columns(filled.to_numpy(), series.is_null().to_numpy())]
    if dtype in (narwhals.Boolean, narwhals.Decimal):
        series = series.cast(narwhals.Float64)
    return read_array(series.to_numpy(), name)
