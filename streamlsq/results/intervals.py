"""Confidence and prediction intervals at given x."""

import math
from typing import Any

import numpy as np

from streamlsq.engine.solutions import expectations
from streamlsq.engine.table import Table
from streamlsq.inputs.arrays import Columns
from streamlsq.inputs.cells import read_cell
from streamlsq.inputs.many_rows import Batch, read_column
from streamlsq.inputs.query import read_query
from streamlsq.inputs.schema import shaped
from streamlsq.inputs.single_row import is_sequence
from streamlsq.options import checked_choice
from streamlsq.results.student import checked_level, quantile


def query(table: Table, x: Any) -> tuple[Table, Batch, bool]:
    """The table to read, the rows of x, and whether x was a single one."""
    known = shaped(table.plan.schema)
    batch, is_one = read_query(table.plan.options, known, x)
    return table if known else table.conformed(batch.schema), batch, is_one


def _weights(table: Table, kind: str, weight: Any, rows: int) -> Columns:
    if checked_choice("kind", kind, ("prediction", "confidence")) == "confidence":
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


def interval_of(table: Table, x: Any, level: float, kind: str, weight: Any) -> tuple[Any, Any]:
    level = checked_level(level)
    table, batch, is_one = query(table, x)
    expected = expectations(
        table, batch._replace(weights=_weights(table, kind, weight, batch.rows))
    )
    margin = expected["deviation"] * quantile(level, expected["dof"][:1])
    low, high = expected["forecast"] - margin, expected["forecast"] + margin
    return (float(low[0]), float(high[0])) if is_one else (low, high)
