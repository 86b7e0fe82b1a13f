"""pandas, Polars and Arrow data, each read by its adapter. None is imported until it is met."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray

from streamlsq.inputs.arrays import Columns, read_array
from streamlsq.inputs.codes import Codes
from streamlsq.refusals import Cause, RefusedType, RefusedValue, Where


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


def named_columns(data: Any, name: Where = "X") -> Mapping[Any, Any] | None:
    """The columns of a frame or a mapping by label, else None."""
    if isinstance(data, Mapping):
        return data
    if not is_frame(data):
        return None
    if not hasattr(data, "shape"):
        raise RefusedType(
            Cause.TYPE, name, f"is a {type(data).__name__}, which has no rows yet; collect it first"
        )
    labels = list(data.column_names if hasattr(type(data), "column_names") else data.columns)
    if len(set(labels)) < len(labels):
        raise RefusedValue(Cause.NAMES, name, f"must be unique, got {labels}", "column names in ")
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


class _Adapter(NamedTuple):
    arrays: Callable[[Any], list[NDArray[Any]]]
    keys: Callable[[Any], tuple[list[Any], Codes] | None]


@functools.cache
def _adapter(library: str) -> _Adapter:
    if library == "pandas":
        from streamlsq.inputs.from_pandas import pandas_array, pandas_keys  # noqa: PLC0415

        return _Adapter(lambda column: [pandas_array(column)], pandas_keys)
    if library == "polars":
        from streamlsq.inputs.from_polars import polars_arrays, polars_keys  # noqa: PLC0415

        return _Adapter(polars_arrays, polars_keys)
    from streamlsq.inputs.from_arrow import arrow_array, arrow_keys  # noqa: PLC0415

    return _Adapter(lambda column: [arrow_array(column)], arrow_keys)


def _library_and_column(data: Any, name: Where) -> tuple[str | None, Any]:
    """A pandas column that Arrow holds is Arrow's to read."""
    library = library_of(data)
    if library is None:
        return None, data
    kind = getattr(data, "type" if library == "pyarrow" else "dtype", None)
    if kind is None or not hasattr(type(data), "to_numpy") or not hasattr(data, "__len__"):
        problem = f"must be a column with an entry per row, got {type(data).__name__}"
        raise RefusedType(Cause.TYPE, name, problem)
    if hasattr(kind, "pyarrow_dtype"):
        return "pyarrow", getattr(data, "array", data).__arrow_array__()
    return library, data


def _arrays(data: Any, name: Where) -> list[NDArray[Any]]:
    library, column = _library_and_column(data, name)
    return [column] if library is None else _adapter(library).arrays(column)


def read_columns(data: Any, name: Where) -> list[Columns]:
    """Check a series of any library, or an array or list."""
    return [piece for array in _arrays(data, name) for piece in read_array(array, name)]


def listed_cells(column: Any, name: Where) -> list[Any]:
    """A sequence's values. A library's own iteration may round them, or drop nanoseconds."""
    first, *others = _arrays(column, name)
    return list(zip(first, *others, strict=True) if others else first)


def distinct_and_codes(column: Any, name: Where) -> tuple[list[Any], Codes] | None:
    """By the hashing of the column's library, if it has one and the dtype suits that."""
    library, column = _library_and_column(column, name)
    return _adapter(library).keys(column) if library and len(column) else None
