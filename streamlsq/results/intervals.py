"""Confidence and prediction intervals at given x."""

import math
from typing import Any

import numpy as np

from streamlsq.checking import checked_choice, checked_count
from streamlsq.engine.plan import Floats, Slots
from streamlsq.engine.solutions import Reading, expectations, read_single
from streamlsq.engine.table import NO_SLOTS, Table
from streamlsq.inputs.arrays import Columns
from streamlsq.inputs.cells import read_cell
from streamlsq.inputs.frames import is_frame
from streamlsq.inputs.many_rows import Batch, read_column
from streamlsq.inputs.query import read_query
from streamlsq.inputs.schema import shaped
from streamlsq.inputs.single_row import is_sequence
from streamlsq.jit.known_objects import learn_stamp_type
from streamlsq.kernels.calls.getters import CONFIDENCE, PREDICTION
from streamlsq.results.student import checked_level, quantiles

_KINDS = {"prediction": PREDICTION, "confidence": CONFIDENCE}


def query(table: Table, x: Any) -> tuple[Table, Batch, bool]:
    """The table to read, the rows of x, and whether x was a single one."""
    known = shaped(table.plan.schema)
    batch, is_one = read_query(table.plan.options, known, x)
    return table if known else table.conformed(batch.schema), batch, is_one


def weights_of_new_rows(table: Table, kind: str, weight: Any, rows: int) -> Columns:
    if kind == "confidence":
        return Columns(np.broadcast_to(math.inf, rows))  # a mean has no noise of its own
    if weight is None and table.value("weighted"):
        raise ValueError(
            "a prediction interval needs the new row's weight, since earlier weights were not "
            "all 1; give weight"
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


def _rows_ahead(ahead: Any, rows: int) -> Columns | None:
    if ahead is None:
        return None
    if not is_sequence(ahead):
        return Columns(np.broadcast_to(float(checked_count("ahead", ahead, 1)), rows))
    counts = read_column(ahead, "ahead", rows).filled().ravel().astype(np.float64)
    if (wrong := ~((counts >= 1) & (counts == np.floor(counts)))).any():
        raise ValueError(f"ahead must be whole numbers of rows from 1, got {counts[wrong][0]:g}")
    return Columns(counts)


def predictions(table: Table, batch: Batch, ahead: Any, slots: Slots = NO_SLOTS) -> Floats:
    """With `ahead`, each is for a row of the same weight as the newest."""
    if (counts := _rows_ahead(ahead, batch.rows)) is None or not table.plan.spec.ar1:
        return Reading(table).predict(batch, slots)
    unweighted = Columns(np.broadcast_to(math.inf, batch.rows))
    return expectations(table, batch._replace(weights=unweighted, times=counts), slots)["forecast"]


def _may_be_one_row(table: Table, x: Any) -> bool:
    """A quick guess, so that a first call on many rows does not compile two kernels."""
    if None in table.plan.schema.kinds or is_frame(x):
        return False
    is_flat = getattr(x, "ndim", 1) == 1 and len(table.plan.schema.kinds) > 1
    return is_flat or not is_sequence(x)


def interval_of(
    table: Table, x: Any, level: float, kind: str, weight: Any, ahead: Any
) -> tuple[Any, Any]:
    level, reading = checked_level(level), _KINDS[checked_choice("kind", kind, tuple(_KINDS))]
    learn_stamp_type()
    if (
        ahead is None
        and _may_be_one_row(table, x)
        and (found := read_single(table, reading, x, weight))
    ):
        half = found.error * float(quantiles(level, found.params[:1])[0])
        return found.value - half, found.value + half
    table, batch, is_one = query(table, x)
    weights = weights_of_new_rows(table, kind, weight, batch.rows)
    batch = batch._replace(weights=weights, times=_rows_ahead(ahead, batch.rows))
    expected = expectations(table, batch)
    margin = expected["deviation"] * quantiles(level, expected["dof"][:1])
    low, high = expected["forecast"] - margin, expected["forecast"] + margin
    return (float(low[0]), float(high[0])) if is_one else (low, high)
