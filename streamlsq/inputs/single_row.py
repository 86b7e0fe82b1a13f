"""One row that is more than plain floats: named, timestamped, missing, or wrong."""

import datetime as dt
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamlsq.inputs.cells import MISSING, Cell, plain_value, read_cell, read_time, time_too_large
from streamlsq.inputs.frames import is_frame, library_of, listed_cells, named_columns, pandas_index
from streamlsq.inputs.schema import (
    Schema,
    agree,
    check_time_unit,
    check_width,
    select,
    time_feature,
)
from streamlsq.kernels.stages.clock import TIME_LIMIT
from streamlsq.options import Options
from streamlsq.refusals import Cause, RefusedValue
from streamlsq.times import UNITS


class Row(NamedTuple):
    schema: Schema  # the fit's, once it has taken this row
    cells: list[Cell]  # the features, with timestamps in nanoseconds, then y
    weight: float
    time: Cell


def labelled(x: Any) -> Mapping[Any, Any] | None:
    """A mapping, or a pandas Series whose index holds names."""
    if isinstance(x, Mapping):
        return x
    index = pandas_index(x)
    if index is None or is_frame(x) or not all(isinstance(label, str) for label in index):
        return None
    if not index.is_unique:
        raise RefusedValue(Cause.NAMES, "x", f"must differ, got {list(index)}", "the names in ")
    return dict(zip(index, listed_cells(x, "x"), strict=True))


def is_sequence(x: Any) -> bool:
    if isinstance(x, np.ndarray):
        return x.ndim > 0
    if isinstance(x, str | bytes | bytearray):
        return False
    return isinstance(x, Sequence) or (library_of(x) is not None and hasattr(x, "__len__"))


def _features(known: Schema | None, x: Any) -> tuple[tuple[str, ...] | None, list[Any]]:
    if (named := labelled(x)) is not None:
        return select(known, named, "x")
    if not is_sequence(x):
        return None, [x]
    if (frame := named_columns(x, "x")) is not None and len(x) == 1:
        names, columns = select(known, frame, "x")
        return names, [listed_cells(column, "x")[0] for column in columns]
    if len(shape := getattr(x, "shape", ())) > 1:
        raise RefusedValue(
            Cause.SHAPE, "x", f"must be one row, got shape {shape}; update_many takes many"
        )
    check_width(len(x), "x")
    return None, listed_cells(x, "x")


def _is_timestamp(value: Any) -> bool:
    return isinstance(plain_value(value), dt.date | np.datetime64)


def read_row(options: Options, known: Schema | None, x: Any, y: Any, weight: Any, time: Any) -> Row:
    names, values = _features(known, x)
    unit = UNITS[options.time_unit]
    cells = [read_cell(value, "x", 1 if _is_timestamp(value) else unit) for value in values]
    when = MISSING if time is None else read_time(time, "time")
    schema = agree(
        known, Schema(tuple(cell.kind for cell in cells), names, when.kind), options, "x"
    )
    has_times = any(isinstance(plain_value(v), dt.timedelta | np.timedelta64) for v in values)
    check_time_unit(options, known, schema, has_times, "x")
    if time is None and options.timed:
        when = read_time(values[time_feature(schema.kinds, "time")], "x")
        schema = schema._replace(clock=schema.clock or when.kind)
    return Row(schema, [*cells, read_cell(y, "y")], read_cell(weight, "weight").high, when)


def read_advance(options: Options, time: Any) -> Cell:
    if not options.timed:
        raise ValueError("advance needs a clock: a duration as window, halflife or max_gap")
    cell = read_time(time, "time")
    if not math.isfinite(cell.high):
        raise RefusedValue(
            Cause.TYPE, "time", f"must be a timestamp or a number of seconds, got {time!r}"
        )
    if abs(cell.high) > TIME_LIMIT:
        raise time_too_large("time", cell.high, cell.kind)
    return cell
