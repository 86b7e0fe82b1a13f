"""Arrays and lists, as columns that kernels read where they lie."""

import datetime as dt
import math
from collections.abc import Collection
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlsq.inputs.cells import Kind, is_missing, plain_value, read_cell, whole_number
from streamlsq.jit.lanes import REGISTER_LANES
from streamlsq.kernels import rules
from streamlsq.kernels.calls.python_values import SMALL_INTEGER
from streamlsq.refusals import Cause, RefusedType, RefusedValue, Where, at_row
from streamlsq.times import (
    NO_TICK,
    duration_nanoseconds,
    in_even_ticks,
    tick_length,
    time_array,
    timestamp_nanoseconds,
)

_LARGEST_TERM = 1e100  # the kernels refuse more, and name the limit
_STORAGE = {
    np.dtype(np.float64): rules.FLOAT64,
    np.dtype(np.float32): rules.FLOAT32,
    np.dtype(np.int64): rules.INT64,
    np.dtype(np.uint64): rules.UINT64,
    np.dtype(np.complex128): rules.TWO_DOUBLES,  # only ever made here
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
        if letter in "Mc":
            return ["timestamp" if letter == "M" else "integer"] * self.width
        if self.mask is not None and values.ndim == 1 and self.mask[0] and self.mask.all():
            return [None]
        if letter in "iu" and values.itemsize == 8:
            # Only a narrow range far from 0 needs the distinction, so the ends decide it.
            ends = np.abs(self._ends().astype(float)).max(axis=0) > SMALL_INTEGER
            return ["integer" if large else "number" for large in np.atleast_1d(ends)]
        if letter == "f" and values.ndim == 1 and np.isnan(values[0]) and np.isnan(values).all():
            return [None]
        return ["number"] * self.width

    def _ends(self) -> NDArray[Any]:
        """Each column's first and last values that are not masked."""
        if self.mask is None:
            return self.values[[0, -1]]
        rows = np.array([self.mask.argmin(axis=0), -1 - self.mask[::-1].argmin(axis=0)])
        return np.take_along_axis(self.values, rows, 0)

    def filled(self) -> NDArray[Any]:
        """As float64 with NaN where masked or, for times, with NaT."""
        values = self.values if self.tick else self.values.real.astype(np.float64, copy=False)
        gap = np.array("NaT", values.dtype) if self.tick else np.nan
        return values if self.mask is None else np.where(self.mask, gap, values)

    def block(self, start: int, stop: int) -> tuple[NDArray[Any], int]:
        """Some rows in a form that kernels read, and which form that is."""
        values, letter = self.values[start:stop], self.values.dtype.kind
        if self.is_direct:
            return values, _STORAGE.get(values.dtype, rules.TICKS)
        if letter == "u" and values.itemsize == 8 and self.mask is None:
            return values.astype(np.uint64), rules.UINT64
        whole = letter in "mM" or (letter == "i" and values.itemsize == 8)
        converted = values.astype(np.int64 if whole else np.float64)
        if self.mask is not None:
            converted[self.mask[start:stop]] = NO_TICK if whole else np.nan
        return converted, rules.TICKS if whole else rules.FLOAT64


def as_objects(values: Collection[Any]) -> NDArray[Any]:
    """1-D, with each value as it is; `np.array` would look inside those that have a length."""
    return np.fromiter(values, object, len(values))


def is_large(floats: NDArray[Any]) -> bool:
    """Whether these floats may stand for integers that must be kept as such."""
    return bool(((np.abs(floats) > SMALL_INTEGER) & (floats == np.rint(floats))).any())


def masked_where(nulls: NDArray[np.bool_], values: NDArray[Any]) -> NDArray[Any]:
    """Values with nulls marked: by NaN where that costs no digit, else by a mask."""
    if not nulls.any():
        return values
    if values.dtype.kind in "biuf" and not np.ma.isMaskedArray(values):
        floats = np.where(nulls, np.nan, values.astype(np.float64, copy=False))
        if values.dtype.kind == "f" or not is_large(floats):
            return floats
    return np.ma.MaskedArray(values, nulls)  # it adds to a mask that the values have


def decoded(entries: NDArray[Any], codes: NDArray[Any]) -> NDArray[Any]:
    """The entry that each code stands for. A code of -1 is a null."""
    return masked_where(codes < 0, entries[codes]) if len(entries) else np.full(len(codes), np.nan)


def _as_array(data: Any, name: Where) -> NDArray[Any]:
    if isinstance(data, np.ndarray):
        return data
    is_list = isinstance(data, list | tuple)
    if is_list and data and hasattr(data[0], "as_py"):  # NumPy would read their buffers
        return as_objects(data)
    try:
        values = np.asarray(data)
    except ValueError as error:
        raise RefusedValue(Cause.SHAPE, name, "has rows of different lengths") from error
    if not is_list:
        return values
    # Beside a float, NumPy rounds a large int; beside text, it quotes a number. It drops the
    # mask of a row, and misreads some libraries' nulls.
    is_altered = (
        values.dtype.kind in "US"
        or (values.dtype.kind == "f" and (np.abs(values) >= 2.0**53).any())
        or (values.ndim == 2 and not set(map(type, data)) <= {list, tuple, np.ndarray})
    )
    if not is_altered or values.ndim > 2:
        return values
    cells = data if values.ndim == 1 else [value for row in data for value in row]
    return as_objects(cells).reshape(values.shape)


def _from_numbers(values: list[Any], name: Where) -> Columns:
    """Floats, unless that would round an integer. None is a null."""
    floats = np.array([_as_float(value, name, row) for row, value in enumerate(values)], np.float64)
    if not is_large(floats):
        return Columns(floats)
    absent, wholes = ~np.isfinite(floats), [whole_number(value) for value in values]
    if any(whole is not None for whole in wholes) and (absent | (floats == np.rint(floats))).all():
        rounded = np.where(absent, 1, floats).tolist()
        exact = [
            int(near) if whole is None else whole
            for whole, near in zip(wholes, rounded, strict=True)
        ]
        if np.abs(floats[~absent]).max() <= 2.0**64:
            if min(exact) > NO_TICK and max(exact) < 2**63:
                return Columns(np.array(exact, np.int64), absent if absent.any() else None)
            if min(exact) >= 0 and max(exact) < 2**64 and not absent.any():
                return Columns(np.array(exact, np.uint64))
    lost = [
        float(whole - int(near)) if whole is not None and abs(near) <= _LARGEST_TERM else 0.0
        for whole, near in zip(wholes, floats.tolist(), strict=True)
    ]
    return Columns(
        np.column_stack((floats, lost)).view(np.complex128).ravel() if any(lost) else floats
    )


def _as_float(value: Any, name: Where, row: int) -> float:
    if value is None:
        return math.nan
    if type(value) is float or (type(value) is int and value.bit_length() <= 64):
        return float(value)
    return read_cell(value, at_row(name, row)).high


def _from_objects(objects: NDArray[Any], name: Where) -> Columns:
    types = set(map(type, objects))
    if types <= {float, type(None)}:
        return Columns(objects.astype(np.float64))
    if types <= {int, float, type(None)}:
        return _from_numbers(objects.tolist(), name)
    values = [None if is_missing(value) else value for value in map(plain_value, objects)]
    present = [value for value in values if value is not None]
    if present and all(isinstance(value, dt.date | np.datetime64) for value in present):
        return Columns(
            time_array([None if v is None else timestamp_nanoseconds(v) for v in values])
        )
    if present and all(isinstance(value, dt.timedelta | np.timedelta64) for value in present):
        spans = [None if v is None else duration_nanoseconds(v, name) for v in values]
        return Columns(time_array(spans, "timedelta64"))
    return _from_numbers(values, name)


def read_array(data: Any, name: Where) -> list[Columns]:
    """Check a 1-D or 2-D array or list. No array of numbers is copied."""
    values = _as_array(data, name)
    if values.ndim not in (1, 2):
        got = f"shape {values.shape}" if values.ndim else f"{type(data).__name__} {data!r:.40}"
        problem = f"must be a 1-D or 2-D array with an entry per row, got {got}"
        raise RefusedValue(Cause.SHAPE, name, problem)
    mask, letter = None, values.dtype.kind
    if type(values) is not np.ndarray:
        if isinstance(values, np.ma.MaskedArray) and letter != "V" and values.mask.any():
            mask = np.asarray(values.mask)
        values = np.asarray(values)
    if mask is not None and letter == "u" and values.itemsize == 8:
        # The kernels have a mark for a null among signed integers only.
        if values.max(initial=0, where=~mask) < 2**63:
            return [Columns(values.view(f"{values.dtype.byteorder}i8"), mask)]
        values, letter = values.astype(object), "O"
    if letter == "O":
        values = values if mask is None else np.where(mask, np.array(None), values)
        return [_from_objects(column, name) for column in np.atleast_2d(values.T)]
    if letter == "M":
        values = in_even_ticks(values)
    elif letter not in "biufm" or (letter == "m" and tick_length(values.dtype) is None):
        what = {"c": "complex numbers", "U": "text", "S": "text", "T": "text"}
        problem = f"must hold real numbers, got {what.get(letter, values.dtype)}"
        raise RefusedType(Cause.TYPE, name, problem)
    return [Columns(values, mask)]


def is_read_as_it_is(array: NDArray[Any]) -> bool:
    has_even_ticks = array.dtype.kind not in "mM" or tick_length(array.dtype) is not None
    return has_even_ticks and Columns(array).is_direct
