"""Arrays and lists, as columns that kernels read where they lie."""

import datetime as dt
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlsq.inputs.cells import Kind, is_missing, plain_value, read_cell
from streamlsq.jit.lanes import REGISTER_LANES
from streamlsq.kernels import state
from streamlsq.kernels.calls.python_values import SMALL_INTEGER
from streamlsq.times import tick_length, timestamp_nanoseconds

NO_TICK = -(2**63)
_STORAGE = {
    np.dtype(np.float64): state.FLOAT64,
    np.dtype(np.float32): state.FLOAT32,
    np.dtype(np.int64): state.INT64,
    np.dtype(np.uint64): state.UINT64,
}


class Columns(NamedTuple):
    """One column (1-D) or several of one dtype (2-D)."""

    values: NDArray[Any]
    mask: NDArray[np.bool_] | None = None

    @property
    def width(self) -> int:
        return 1 if self.values.ndim == 1 else int(self.values.shape[1])

    @property
    def is_direct(self) -> bool:
        """Whether kernels can read it with no conversion."""
        dtype = self.values.dtype
        return self.mask is None and (dtype in _STORAGE or (dtype.kind in "mM" and dtype.isnative))

    @property
    def is_row_major(self) -> bool:
        is_wide = self.width >= REGISTER_LANES and self.values.strides[1] == 8
        return is_wide and self.mask is None and self.values.dtype == np.float64

    @property
    def tick(self) -> int | Fraction | None:
        """Nanoseconds per step, for timestamps and timedeltas."""
        return tick_length(self.values.dtype) if self.values.dtype.kind in "mM" else None

    def kinds(self) -> list[Kind]:
        values, letter = self.values, self.values.dtype.kind
        if not len(values):
            return [None] * self.width
        if letter == "M":
            return ["timestamp"] * self.width
        if letter in "iu" and values.itemsize == 8:
            # Only a narrow range far from 0 needs the distinction, so the ends decide it.
            ends = np.abs(values[[0, -1]].astype(float)).max(axis=0) > SMALL_INTEGER
            return ["integer" if large else "number" for large in np.atleast_1d(ends)]
        if letter == "f" and values.ndim == 1 and np.isnan(values[0]) and np.isnan(values).all():
            return [None]
        return ["number"] * self.width

    def block(self, start: int, stop: int) -> tuple[NDArray[Any], int]:
        """Some rows in a form that kernels read, and which form that is."""
        values, letter = self.values[start:stop], self.values.dtype.kind
        if self.is_direct:
            return values, _STORAGE.get(values.dtype, state.TICKS)
        whole = letter in "mM" or (letter == "i" and values.itemsize == 8)
        converted = values.astype(np.int64 if whole else np.float64)
        if self.mask is not None:
            converted[self.mask[start:stop]] = NO_TICK if whole else np.nan
        return converted, state.TICKS if whole else state.FLOAT64


def _as_array(data: Any, name: str) -> NDArray[Any]:
    if isinstance(data, np.ndarray):
        return data
    try:
        values = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths") from error
    if not isinstance(data, list | tuple):
        return values
    coerced = values.dtype.kind in "US" or (
        values.dtype.kind == "f" and (np.abs(values) > 2.0**53).any()
    )
    # Beside a float, numpy would round a large int; beside text, it would quote a number.
    return np.asarray(data, object) if coerced else values


def _from_objects(objects: NDArray[Any], name: str) -> Columns:
    if set(map(type, objects)) <= {float, type(None)}:
        return Columns(objects.astype(np.float64))
    values = [plain_value(value) for value in objects]
    mask = np.array([is_missing(value) for value in values], bool)
    present = [value for value, absent in zip(values, mask, strict=True) if not absent]
    if present and all(isinstance(value, dt.date | np.datetime64) for value in present):
        ticks = [timestamp_nanoseconds(value) for value in present]
        unit, length = ("ns", 1) if max(map(abs, ticks)) < 2**63 else ("us", 1000)
        column = np.full(len(values), NO_TICK)
        column[~mask] = [tick // length for tick in ticks]
        return Columns(column.view(f"datetime64[{unit}]"))
    if present and all(isinstance(value, dt.timedelta | np.timedelta64) for value in present):
        column = np.full(len(values), NO_TICK)
        column[~mask] = [round(read_cell(value, name, 1).high) for value in present]
        return Columns(column.view("timedelta64[ns]"))
    if present and all(type(value) in (int, np.int64) and abs(value) < 2**63 for value in present):
        column = np.full(len(values), present[0], np.int64)
        column[~mask] = present
        return Columns(column, mask if mask.any() else None)
    cells = [read_cell(value, f"{name} at row {row}") for row, value in enumerate(values)]
    return Columns(np.array([cell.high for cell in cells], np.float64))


def read_array(data: Any, name: str) -> list[Columns]:
    """Check a 1-D or 2-D array or list. No array of numbers is copied."""
    values = _as_array(data, name)
    if values.ndim not in (1, 2):
        got = f"shape {values.shape}" if values.ndim else f"{type(data).__name__} {data!r:.40}"
        raise ValueError(f"{name} must be a 1-D or 2-D array with an entry per row, got {got}")
    mask = None
    if type(values) is not np.ndarray:
        if isinstance(values, np.ma.MaskedArray) and values.mask is not np.ma.nomask:
            mask = np.asarray(values.mask)
        values = np.asarray(values)
    letter = values.dtype.kind
    if letter == "O":
        values = values if mask is None else np.where(mask, np.array(None), values)
        return [_from_objects(column, name) for column in np.atleast_2d(values.T)]
    if letter == "M" and tick_length(values.dtype) is None:
        values = values.astype("datetime64[D]")
    elif letter not in "biufMm" or (letter == "m" and tick_length(values.dtype) is None):
        what = {"c": "complex numbers", "U": "text", "S": "text", "T": "text"}
        raise TypeError(f"{name} must hold real numbers, got {what.get(letter, values.dtype)}")
    return [Columns(values, mask)]
