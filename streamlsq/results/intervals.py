"""Confidence and prediction intervals at given x."""

import math
from typing import Any

import numpy as np

from streamlsq.engine.solutions import expectations, read_single
from streamlsq.engine.table import Table
from streamlsq.inputs.arrays import Columns
from streamlsq.inputs.cells import read_cell
from streamlsq.inputs.frames import is_frame
from streamlsq.inputs.many_rows import Batch, read_column
from streamlsq.inputs.query import read_query
from streamlsq.inputs.schema import shaped
from streamlsq.inputs.single_row import is_sequence
from streamlsq.jit.known_objects import learn_stamp_type
from streamlsq.kernels.calls.getters import CONFIDENCE, PREDICTION
from streamlsq.options import checked_choice
from streamlsq.results.student import checked_level, quantiles

_KINDS = {"prediction": PREDICTION, "confidence": CONFIDENCE}


def query(table: Table, x: Any) -> tuple[Table, Batch, bool]:
    """The table to read, the rows of x, and whether x was a single one."""
    known = shaped(table.plan.schema)
    batch, is_one = read_query(table.plan.options, known, x)
    return table if known else table.conformed(batch.schema), batch, is_one


def _weights(table: Table, kind: str, weight: Any, rows: int) -> Columns:
    if kind == "confidence":
        return Columns(np.broadcast_to(math.inf, rows))  # a mean has no noise of its own
    if weight is None and table.value("weighted"):
        raise ValueError(
            "a prediction interval needs the new row's weight, since earlier weights were not "
            "all 1; give weight, or use kind='confidence'"
        )
    if is_sequence(weight):
        weights = read_column(weight, "weight", rows)
    else:
        weights = Columns(
            np.broadcast_to(1.0 if weight is None else read_cell(weight, "weight").high, rows)
        )
    if (weights.values <= 0).any():
        raise ValueError(f"weight must be positive, got {weights.values[weights.values <= 0][0]:g}")
    return weights


def _may_be_one_row(table: Table, x: Any) -> bool:
    """A quick guess, so that a first call on many rows does not compile two kernels."""
    if None in table.plan.schema.kinds or is_frame(x):
        return False
    is_flat = getattr(x, "ndim", 1) == 1 and len(table.plan.schema.kinds) > 1
    return is_flat or not is_sequence(x)


def interval_of(table: Table, x: Any, level: float, kind: str, weight: Any) -> tuple[Any, Any]:
    level, reading = checked_level(level), _KINDS[checked_choice("kind", kind, tuple(_KINDS))]
    learn_stamp_type()
    if _may_be_one_row(table, x) and (found := read_single(table, reading, x, weight)):
        half = found.error * float(quantiles(level, found.params[:1])[0])
        return found.value - half, found.value + half
    table, batch, is_one = query(table, x)
    expected = expectations(
        table, batch._replace(weights=_weights(table, kind, weight, batch.rows))
    )
    margin = expected["deviation"] * quantiles(level, expected["dof"][:1])
    low, high = expected["forecast"] - margin, expected["forecast"] + margin
    return (float(low[0]), float(high[0])) if is_one else (low, high)
