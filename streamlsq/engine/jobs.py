"""Describe a batch to the kernels: where each column lies, and where results go."""

import copy
import functools
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlsq.engine import sizes
from streamlsq.engine.plan import Floats, Plan, Slots
from streamlsq.engine.table import NO_SLOTS
from streamlsq.inputs.arrays import Columns
from streamlsq.inputs.cells import exact_ratio
from streamlsq.inputs.many_rows import Batch
from streamlsq.jit.offsets import data_address
from streamlsq.kernels.fields import FIELDS, OUTPUTS
from streamlsq.kernels.rules import JOB
from streamlsq.threads import Result, run_all
from streamlsq.times import UNITS

_INFERRED = frozenset(name for name, output in OUTPUTS.items() if output.needs_inference)
_ABSENT = (0, 0, 0, 0, 0)


@functools.cache
def _scale(tick: int | Fraction | None, unit: int) -> tuple[int, ...]:
    """The bits of two doubles, to stand among a job's integers."""
    pair = (1.0, 0.0) if tick is None else exact_ratio(*Fraction(tick, unit).as_integer_ratio())
    return struct.unpack("2q", struct.pack("2d", *pair))


class _Description(np.ndarray[Any, np.dtype[np.float64]]):
    """A `JOB` record. Whoever holds it keeps alive every array that it points to."""

    arrays: list[NDArray[Any]]


def aligned(size: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    padded = np.zeros(size + 8)
    return padded[-data_address(padded) % 64 // 8 :][:size]


def output_widths(plan: Plan, fields: Iterable[str]) -> dict[str, tuple[int, ...]]:
    """The outputs that these fields need, and the shape of each one's rows."""
    widths = {name: plan.widths[OUTPUTS[name].per] for field in fields for name in FIELDS[field]}
    if "slope" in widths:
        plan.check_has_slope()
    if "derivative" in widths:
        plan.check_has_one_feature("derivative")
    return widths


def outputs_for(plan: Plan, fields: Iterable[str], rows: int) -> dict[str, Floats]:
    return {name: np.empty((rows, *width)) for name, width in output_widths(plan, fields).items()}


class Job:
    """Rows `start` up to `stop` of a batch, each for its entry in `slots` or all for slot 0."""

    def __init__(
        self,
        plan: Plan,
        batch: Batch,
        outputs: Mapping[str, Floats],
        slots: Slots,
        start: int,
        stop: int,
    ) -> None:
        self.start, self.rows, self.outputs = start, stop - start, outputs
        self.slots, self.is_weighted = slots[start:stop], batch.weights is not None
        needs_inference = not _INFERRED.isdisjoint(outputs)
        self.spec = plan.inference_spec if needs_inference else plan.spec
        self.cost = plan.row_cost * (plan.m if needs_inference else 1)
        if plan.spec.ar1 and outputs:
            self.cost *= 2 + plan.m
        self._at = at = JOB.places(plan.shape)
        self._arrays: list[NDArray[Any]] = [*outputs.values()]
        unit = UNITS[plan.options.time_unit]
        columns = self._describe(batch.weights, unit) + self._describe(batch.times, 1)
        for piece in (*batch.features, batch.y):
            columns += self._describe(piece, unit)
        columns += [0] * (at["columns"].stop - at["columns"].start - len(columns))
        header = [0] * at["columns"].start
        header[at["rows"]] = self.rows
        header[at["in_seconds"]] = batch.times is not None and batch.times.tick is None
        header[at["row_major"]] = len(batch.features) == 1 and batch.features[0].is_row_major
        for name, output in outputs.items():
            header[at[name]] = data_address(output) + start * output.strides[0]
            header[at["after" if OUTPUTS[name].is_after_row else "before"]] = 1
        self._adopt_numbers(np.array(header + columns, np.int64))

    def _adopt_numbers(self, numbers: NDArray[np.int64]) -> None:
        self.numbers, self.values = numbers, numbers.view(np.float64, _Description)
        self.values.arrays = self._arrays

    def _describe(self, piece: Columns | None, unit: int) -> list[Any]:
        if piece is None:
            return [*_ABSENT]
        block, form = piece.block(self.start, self.start + self.rows)
        self._arrays.append(block)
        address, stride, scale = data_address(block), block.strides[0], _scale(piece.tick, unit)
        if block.ndim == 1:
            return [address, stride, form, *scale]
        described = [0, stride, form, *scale] * block.shape[1]
        described[:: len(_ABSENT)] = [address + j * block.strides[1] for j in range(block.shape[1])]
        return described

    def part(self, first: int, stop: int, *, silent: bool = False) -> "Job":
        """Some of the rows, as a job of their own; if `silent`, with no outputs."""
        if (first, stop, silent) == (0, self.rows, False):
            return self
        part, numbers, at = copy.copy(self), self.numbers.copy(), self._at
        part.start, part.rows, part.slots = self.start + first, stop - first, self.slots[first:stop]
        numbers[at["rows"]] = part.rows
        columns = numbers[at["columns"]].reshape(-1, len(_ABSENT))
        columns[:, 0] += first * columns[:, 1]
        for name, output in self.outputs.items():
            numbers[at[name]] = 0 if silent else numbers[at[name]] + first * output.strides[0]
        if silent:
            part.outputs, numbers[at["before"]], numbers[at["after"]] = {}, 0, 0
        part._adopt_numbers(numbers)
        return part

    def cancel(self) -> None:
        """Ask kernels that are still running on other threads to stop."""
        self.values[self._at["cancelled"]] = 1

    @property
    def is_cancelled(self) -> bool:
        return bool(self.numbers[self._at["cancelled"].start])

    @property
    def is_done(self) -> bool:
        return bool(self.numbers[self._at["done"].start])

    def run_all(self, calls: Sequence[Callable[[], Result]], cost: float) -> list[Result]:
        """Make calls that work on these rows. All have stopped before an exception leaves."""
        return run_all(calls, cost, self.cancel)


def jobs_of(
    plan: Plan, batch: Batch, outputs: Mapping[str, Floats], slots: Slots = NO_SLOTS
) -> Iterator[Job]:
    """The whole batch as one job or, where columns need converting, a block at a time."""
    window = plan.options.window if isinstance(plan.options.window, int) else 0
    length = max(sizes.CONVERTED_VALUES // plan.m, 16 * plan.m, 8 * window)
    pieces = (*batch.features, batch.y, batch.weights, batch.times)
    if batch.rows > length and all(piece is None or piece.is_direct for piece in pieces):
        length = batch.rows
    for start in range(0, batch.rows, length):
        yield Job(plan, batch, outputs, slots, start, min(start + length, batch.rows))


def cancel_each(jobs: list[Job]) -> None:
    for job in jobs:
        job.cancel()
