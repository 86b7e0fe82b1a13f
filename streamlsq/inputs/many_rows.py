"""Many rows: check the arguments against each other and against the fit."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from streamlsq.inputs.arrays import Columns
from streamlsq.inputs.cells import Kind
from streamlsq.inputs.frames import named_columns, pandas_index, read_columns
from streamlsq.inputs.schema import (
    Schema,
    agree,
    check_time_unit,
    check_width,
    select,
    time_feature,
)
from streamlsq.options import Options
from streamlsq.refusals import Cause, Place, RefusedType, RefusedValue, Where

_FLOAT64 = np.dtype(np.float64)


class Batch(NamedTuple):
    schema: Schema  # the fit's, once it has taken these rows
    rows: int
    features: list[Columns]
    y: Columns | None = None
    weights: Columns | None = None
    times: Columns | None = None
    labels: Any = None  # the pandas index, if there is one


def shared_index(arguments: Mapping[Any, Any]) -> Any:
    """Rows match by position, so pandas arguments must agree on what the positions are."""
    first_name, first = "", None
    for name, data in arguments.items():
        if (index := pandas_index(data)) is None:
            continue
        if first is None:
            first_name, first = name, index
        elif len(index) == len(first) and not index.equals(first):
            problem = "have different indexes; align them, or pass arrays"
            raise RefusedValue(Cause.NAMES, name, problem, f"{first_name} and ")
    return first


def check_length(name: Where, length: int, rows: int) -> None:
    if length != rows:
        raise RefusedValue(Cause.SHAPE, name, f"has {length:,} rows, but X has {rows:,}")


def _one_column(data: Any, name: Where, rows: int | None, *, times: bool = False) -> Columns:
    if (named := named_columns(data, name)) is not None and len(named) == 1:
        (data,) = named.values()
    elif named is not None:
        raise RefusedValue(Cause.SHAPE, name, f"must be one column, got {len(named)}")
    pieces = read_columns(data, name)
    if (width := sum(piece.width for piece in pieces)) != 1:
        raise RefusedValue(Cause.SHAPE, name, f"must be one column, got {width}")
    if rows is not None:
        check_length(name, len(pieces[0].values), rows)
    if pieces[0].tick and not times:
        raise RefusedType(Cause.TYPE, name, f"must hold real numbers, got {pieces[0].values.dtype}")
    return pieces[0]


def read_column(data: Any, name: Where, rows: int | None, *, times: bool = False) -> Columns:
    """One column with no mask, so that whoever reads its values meets a null as NaN or NaT."""
    column = _one_column(data, name, rows, times=times)
    return column if column.mask is None else Columns(column.filled())


def read_features(options: Options, known: Schema | None, data: Any, name: str = "X") -> Batch:
    names = None
    if (named := named_columns(data, name)) is None:
        pieces = read_columns(data, name)
    else:
        names, columns = select(known, named, name)
        labelled = {Place(name, key): column for key, column in zip(names, columns, strict=True)}
        if isinstance(data, dict):
            shared_index(labelled)
        rows = len(columns[0]) if hasattr(columns[0], "__len__") else 1
        pieces = [_one_column(column, key, rows, times=True) for key, column in labelled.items()]
    check_width(sum(piece.width for piece in pieces), name)
    rows = len(pieces[0].values)
    if known and not rows and pieces[0].values.ndim == 1 and names is None:
        return Batch(known, 0, [])  # [] has whatever width is needed
    kinds = tuple(kind for piece in pieces for kind in piece.kinds())
    return Batch(agree(known, Schema(kinds, names), options, name), rows, pieces)


def _feature(pieces: list[Columns], position: int) -> Columns:
    for piece in pieces:
        if position < piece.width:
            break
        position -= piece.width
    if piece.values.ndim == 1:
        return piece
    mask = None if piece.mask is None else piece.mask[:, position]
    return Columns(piece.values[:, position], mask)


def _plain_schema(options: Options, known: Schema | None, X: Any, y: Any) -> Schema | None:
    """The schema, where every check is sure to pass. They would outlast a short batch's rows."""
    if not (type(X) is type(y) is np.ndarray and X.dtype == y.dtype == _FLOAT64 and y.ndim == 1):
        return None
    width = X.shape[1] if X.ndim == 2 else 1
    if (
        options.timed
        or (known is None and options.needs_timestamps)
        or X.shape not in ((len(y), width), y.shape)
        or not X.size
        or math.isnan(X.item(0))
    ):
        return None
    check_width(width, "X")
    kinds: list[Kind] = ["number"]
    found = Schema(tuple(kinds * width))
    if known is None:
        return found.checked(options, "X")
    return known if known.kinds == found.kinds else None


def read_batch(
    options: Options, known: Schema | None, X: Any, y: Any, weights: Any, times: Any
) -> Batch:
    if weights is None and times is None and (plain := _plain_schema(options, known, X, y)):
        return Batch(plain, len(y), [Columns(X)], Columns(y))
    schema, rows, features, *_ = read_features(options, known, X)
    if rows:
        check_time_unit(options, known, schema, any(piece.tick for piece in features), "X")
    first = next(iter(X.values())) if isinstance(X, dict) else X
    labels = shared_index({"X": first, "y": y, "weights": weights, "times": times})
    target = _one_column(y, "y", rows)
    weights = None if weights is None else _one_column(weights, "weights", rows)
    clock = None if times is None else _one_column(times, "times", rows, times=True)
    if clock is None and options.timed and rows:
        clock = _feature(features, time_feature(schema.kinds, "times"))
    if clock is not None and schema.clock is None and (kind := clock.kinds()[0]):
        schema = schema._replace(clock="timestamp" if kind == "timestamp" else "number")
    return Batch(schema, rows, features, target, weights, clock if options.timed else None, labels)
