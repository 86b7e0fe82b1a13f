"""Solve the states of a table that no other thread is feeding, and evaluate the solutions."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamlsq.engine.jobs import Job, aligned, jobs_of, outputs_for
from streamlsq.engine.plan import Floats, Plan, Slots
from streamlsq.engine.rings import NOTHING
from streamlsq.engine.table import NO_SLOTS, Table
from streamlsq.inputs.many_rows import Batch
from streamlsq.kernels.batch.gram import STRIP
from streamlsq.kernels.batch.predict import predict_rows
from streamlsq.kernels.batch.readings import READING, forecast_rows, read_fits
from streamlsq.kernels.batch.tiles import WIDE
from streamlsq.kernels.calls.getters import STDERR, ZSCORE, read_one
from streamlsq.kernels.searching import reach_limit
from streamlsq.threads import run_all, shares
from streamlsq.times import UNITS, shown_time

_SEARCH_COST = 2000  # nanoseconds
_SEARCHED_AT_ONCE = 4096


class Reading:
    """The fields of `READING` for each slot. `errors` adds `stderr`, and `roots` needs it."""

    def __init__(self, table: Table, *, errors: int = False, roots: bool = False) -> None:
        self.table, self.plan = table, table.plan
        plan = table.plan
        self._at = READING.places(plan.shape)
        self.values = np.empty((len(table.states), self._at["pending"] + 1))
        self.roots = np.empty((plan.m, len(table.work[plan.work["root"]]))) if roots else NOTHING
        self.first = int(not plan.options.fit_intercept)  # of the parameters that users see
        if len(table.states):
            kernel = read_fits[plan.inference_spec]
            kernel(table.buffers, self.values.ravel(), int(errors), self.roots.ravel())

    def field(self, name: str) -> Floats:
        return self.values[:, self._at[name]]

    def value(self, name: str) -> Any:
        return self.values[0, self._at[name]]

    def predict(self, batch: Batch, slots: Slots = NO_SLOTS, output: str = "forecast") -> Floats:
        plan, out = self.plan, np.empty(batch.rows)
        kernel, readings = predict_rows[plan.spec], self.values.ravel()

        def run(job: Job, rows: range) -> None:
            buffers = (plan.rules, self.table.states.ravel(), np.empty(plan.work_size))
            scratch = aligned(WIDE.size(plan.shape) * STRIP)
            first, stop = rows.start * STRIP, min(rows.stop * STRIP, job.rows)
            kernel(buffers, job.values, readings, job.slots, first, stop, scratch)

        for job in jobs_of(plan, batch, {output: out}, slots):
            cost = job.rows * plan.m
            parts = shares(-(-job.rows // STRIP), cost)
            job.run_all([partial(run, job, rows) for rows in parts], cost)
        return out


def expectations(table: Table, batch: Batch, slots: Slots = NO_SLOTS) -> dict[str, Floats]:
    """Each row's forecast, with its error's deviation and dof. The batch's times are rows ahead."""
    outputs = outputs_for(table.plan, ("low",), batch.rows)
    for job in jobs_of(table.plan, batch, outputs, slots):
        forecast_rows[job.spec](table.buffers, job.values, job.slots)
    return outputs


class Found(NamedTuple):
    """What `read_one` leaves."""

    value: float
    error: float
    params: Floats


def read_single(table: Table, reading: int, x: Any = None, weight: Any = None) -> Found | None:
    """One reading of slot 0, in one step. Compiled calls can then have it without Python."""
    plan, at = table.plan, table.plan.work
    plan.link("read_one", read_one, plan.inference_spec)
    spare = np.empty_like(plan.spare_work)
    if not read_one[plan.inference_spec](table.buffers, spare, reading, x, weight):
        return None
    shown = spare[at["params"]][int(reading == STDERR and not plan.options.fit_intercept) :]
    return Found(float(spare[at["value"]]), float(spare[at["error"]]), shown.copy())


def latest_zscore(table: Table) -> float:
    """No update pays for it until it is wanted."""
    found = read_single(table, ZSCORE) if table.work[table.plan.work["remembers"]] else None
    return table.zscore if found is None else found.value


def memo_of(table: Table) -> Table | None:
    """The state that a live table's latest row found, with that row staged."""
    plan, at = table.plan, table.plan.work
    if not table.work[at["remembers"]]:
        return None
    # One copy under the GIL, so that the row and the state belong together.
    memo = np.frombuffer(bytearray(table.work.data[at["memo_row"].start : at["memo"].stop]))
    before = Table(plan, memo[plan.row_size :].reshape(1, -1))
    before.work[at["row"]] = memo[: plan.row_size]
    return before


def latest_row(memo: Table) -> tuple[tuple[Any, ...], float]:
    plan, unit = memo.plan, UNITS[memo.plan.options.time_unit]
    highs, lows = (memo.work[plan.work[f"row.{part}"]].tolist() for part in ("high", "low"))
    features = (
        shown_time(high, low, kind, unit) if kind == "timestamp" else high
        for kind, high, low in zip(plan.schema.kinds, highs, lows, strict=False)
    )
    return tuple(features), highs[-1]


def published_params(table: Table) -> tuple[Plan, Floats] | None:
    """A single fit's solution, if the kernels have left it in the scratch space."""
    at = table.plan.work
    heading = np.frombuffer(bytearray(table.work.data[: at["params"].stop]))  # in one step
    return (table.plan, heading[at["params"]]) if heading[at["solved"]] == 1 else None


def search_limit(
    table: Table, starts: Floats, quantiles: Floats, goal: tuple[float, float, bool]
) -> Floats:
    """A row for each slot, as `reach_limit` gives it."""
    plan, found, aim = table.plan, np.empty((len(starts), 4)), np.array(goal, np.float64)
    kernel, cost = reach_limit[plan.inference_spec], len(starts) * _SEARCH_COST

    def run(slots: range) -> None:
        for first in slots[::_SEARCHED_AT_ONCE]:
            own = slice(first, min(first + _SEARCHED_AT_ONCE, slots.stop))
            buffers = Table(plan, table.states[own]).buffers
            kernel(buffers, starts[own], quantiles[own], aim, found[own].ravel())

    run_all([partial(run, slots) for slots in shares(len(starts), cost)], cost)
    return found
