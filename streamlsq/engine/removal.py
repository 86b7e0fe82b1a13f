"""Take a row back from a growing fit, unless that would cancel too many digits."""

import math
from typing import Any

import numpy as np

from streamlsq.engine.plan import Floats
from streamlsq.engine.store import Store
from streamlsq.engine.table import Table
from streamlsq.inputs.schema import shaped
from streamlsq.inputs.single_row import Row, read_row
from streamlsq.kernels.algebra.rank import ROUNDING
from streamlsq.kernels.stages.abilities import Can, stages_without
from streamlsq.kernels.whole_states import take_back

_LEAST_LEFT = 1e-8  # of a sum's greatest value: half of float64's digits


def _sums(table: Table) -> Floats:
    return np.append(table.value("tally.factor.pivots"), table.value("tally.factor.weight"))


def _take_out(table: Table, row: Row, peaks: Floats | None) -> Floats | None:
    """`peaks` are the pivots' and the weight's greatest values at earlier removals, so that
    small losses cannot add up unseen. Returns their new values. An error spoils the table."""
    plan, m = table.plan, table.plan.m
    if row.weight < 0:
        raise ValueError(f"weight must not be negative, got {row.weight:g}")
    if not row.weight or not all(map(math.isfinite, [row.weight, *(c.high for c in row.cells)])):
        return peaks  # such a row was never learnt
    left = table.value("tally.count") - 1
    if left < 0:
        raise ValueError("cannot remove a row from a fit that has none")
    peaks = _sums(table) if peaks is None else np.maximum(peaks, _sums(table))
    packed = table.value("tally.factor.upper")
    spread = table.value("tally.factor.pivots") @ table.upper() ** 2
    noise = ROUNDING * (left + 1) * spread
    table.stage(row)
    take_back[plan.spec](table.buffers)
    table.field("log_weight")[:] -= math.log(row.weight)

    # So few rows leave the later pivots at 0, whatever the rounding says.
    real = peaks[:-1] > noise
    must_vanish = np.append(np.cumsum(real) - real >= left - 1, left == 0)
    sums, floor = _sums(table), peaks * _LEAST_LEFT + np.append(noise, 0)
    vanishes = np.abs(sums) <= floor + must_vanish * np.append(spread, 0) * _LEAST_LEFT
    good = np.where(must_vanish | ~np.append(real, True), vanishes, sums >= floor)
    if not good.all() or not np.isfinite(table.value("tally")).all():
        raise ValueError(
            "cannot remove this row: too few digits would be left, or the fit never had it. "
            "Fit the other rows afresh, or use a window"
        )
    if left == 0:
        table.field("tally")[:] = table.field("log_weight")[:] = 0
        return None
    vanished = must_vanish[:-1] | (sums[:-1] < 0)
    table.value("tally.factor.pivots")[vanished] = 0
    packed[vanished[np.triu_indices(m, 1)[0]]] = 0
    return np.where(must_vanish, 0, peaks)


def remove_row(store: Store, x: Any, y: Any, weight: Any) -> None:
    def edit(table: Table) -> None:
        plan = table.plan
        if Can.TAKE_OUT not in plan.abilities:
            raise ValueError(f"remove needs a fit with no {stages_without(Can.TAKE_OUT)}")
        row = read_row(plan.options, shaped(plan.schema), x, y, weight, math.nan)
        draft = table.conformed(shaped(plan.schema) or row.schema).copy()
        draft.removal_peaks = _take_out(draft, row, draft.removal_peaks)
        draft.forget_latest()
        store.commit(draft)

    store.change(edit)
