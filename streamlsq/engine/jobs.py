"""Describe a batch to the kernels: where each column lies, and where results go."""

import copy
import functools
import struct
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlsq.engine.plan import Floats, Plan
from streamlsq.inputs.arrays import Columns
from streamlsq.inputs.batch import Batch
from streamlsq.inputs.cells import exact_ratio
from streamlsq.kernels.state import AFTER_ROW, BEFORE_ROW, JOB
from streamlsq.times import UNITS

_CONVERTED_VALUES = 2**20
_ABSENT = (0, 0, 0, 0, 0)
_NEEDS_INFERENCE = frozenset(("deviation", "stderr", "sigma", "r2"))


@functools.cache
def _scale(tick: int | Fraction | None, unit: int) -> tuple[int, ...]:
    """The bits of two doubles, to stand among a job's integers."""
    pair = (1.0, 0.0) if tick is None else exact_ratio(*Fraction(tick, unit).as_integer_ratio())
    return struct.unpack("2q", struct.pack("2d", *pair))


def _address(values: NDArray[Any]) -> int:
    return int(values.ctypes.data)


class Job:
    """Rows `start` up to `stop` of a batch. It keeps alive all that `values` points to."""

    def __init__(
        self, plan: Plan, batch: Batch, outputs: Mapping[str, Floats], start: int, stop: int
    ) -> None:
        self.start, self.rows, self.outputs = start, stop - start, outputs
        self.spec = plan.spec if _NEEDS_INFERENCE.isdisjoint(outputs) else plan.inference_spec
        self.cost = plan.row_cost * (plan.m if self.spec.inference else 1)
        self.is_cancelled, self.is_weighted = False, batch.weights is not None
        self._at = at = JOB.places(plan.shape)
        self._blocks: list[NDArray[Any]] = []
        unit = UNITS[plan.options.time_unit]
        columns = self._describe(batch.weights, unit) + self._describe(batch.times, 1)
        self._times = batch.times and self._blocks[-1]
        self._tick = float(batch.times.tick or UNITS["s"]) if batch.times else 1.0
        for piece in (*batch.features, batch.y):
            columns += self._describe(piece, unit)
        columns += [0] * (at["columns"].stop - at["columns"].start - len(columns))
        header = [0] * at["columns"].start
        header[at["rows"]] = self.rows
        header[at["in_seconds"]] = batch.times is not None and batch.times.tick is None
        header[at["row_major"]] = len(batch.features) == 1 and batch.features[0].is_row_major
        for name, output in outputs.items():
            header[at[name]] = _address(output) + start * output.strides[0]
            header[at["before"]] |= name in BEFORE_ROW
            header[at["after"]] |= name in AFTER_ROW
        self.values = np.array(header + columns, np.int64).view(np.float64)

    def _describe(self, piece: Columns | None, unit: int) -> list[Any]:
        if piece is None:
            return [*_ABSENT]
        block, form = piece.block(self.start, self.start + self.rows)
        self._blocks.append(block)
        address, stride, scale = _address(block), block.strides[0], _scale(piece.tick, unit)
        if block.ndim == 1:
            return [address, stride, form, *scale]
        described = [0, stride, form, *scale] * block.shape[1]
        described[:: len(_ABSENT)] = [address + j * block.strides[1] for j in range(block.shape[1])]
        return described

    def without_outputs(self) -> "Job":
        silent = copy.copy(self)
        silent.values = self.values.copy()
        silent.values[self._at["before"] : self._at["columns"].start] = 0
        return silent

    def cancel(self) -> None:
        """Ask kernels that are still running on other threads to stop."""
        self.values[self._at["cancelled"]] = self.is_cancelled = True

    def rough_time(self, row: int) -> float:
        """A row's time in nanoseconds, to float64's precision."""
        assert self._times is not None
        return float(self._times[row : row + 1].astype(np.float64).item()) * self._tick


def jobs_of(plan: Plan, batch: Batch, outputs: Mapping[str, Floats]) -> Iterator[Job]:
    """The whole batch as one job or, where columns need converting, a block at a time."""
    length = batch.rows
    pieces = (*batch.features, batch.y, batch.weights, batch.times)
    if not all(piece is None or piece.is_direct for piece in pieces):
        window = plan.options.window if isinstance(plan.options.window, int) else 0
        length = max(_CONVERTED_VALUES // plan.m, 16 * plan.m, 8 * window)
    for start in range(0, batch.rows, length or 1):
        yield Job(plan, batch, outputs, start, min(start + length, batch.rows))
