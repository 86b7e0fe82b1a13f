"""Check what the compiler presumes of this machine, CPython, NumPy and numba.

Objects whose contents are known are read as a kernel would read them. A type that reads wrong
is left to Python; where kernels cannot do without it, their first use raises an error.
"""

import ctypes
import datetime as dt
import functools
import operator
import struct
import sys
import weakref
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import config

from streamlsq.jit import offsets
from streamlsq.threads import HAS_GIL

# What this package's modules override, set or call. A renamed override would be ignored silently.
_HOOKS = {
    "numba.core.codegen": (
        "JITCodeLibrary.add_ir_module",
        "JITCodeLibrary._optimize_functions",
        "JITCodeLibrary._optimize_final_module",
        "JITCodeLibrary.finalize",
        "JITCodeLibrary.get_pointer_to_function",
        "JITCodeLibrary.has_dynamic_globals",
        "JITCPUCodegen.magic_tuple",
    ),
    "numba.core.compiler": (
        "CompilerBase.compile_extra",
        "CompileResult._reduce",
        "CompileResult._rebuild",
        "Flags.error_model",
        "Flags.fastmath",
        "Flags.forceinline",
        "Flags.no_cfunc_wrapper",
        "Flags.no_compile",
        "Flags.no_cpython_wrapper",
        "Flags.no_rewrites",
        "Flags.nrt",
        "Flags.release_gil",
    ),
    "numba.core.compiler_lock": ("global_compiler_lock.is_locked",),
    "numba.core.cpu": ("CPUContext.call_internal", "CPUTargetOptions._nrt"),
    "numba.core.lowering": ("Lower.lower_call", "Lower.lower_expr", "Lower._cast_var"),
    "numba.core.typed_passes": ("NativeLowering.lowering_class",),
    "numba.core.targetconfig": ("ConfigStack.top",),
    "llvmlite.binding.ffi": ("lib._lock",),
}


_UNIT_CODES = {"s": 7, "ms": 8, "us": 9, "ns": 10}


class Findings(NamedTuple):
    obstacle: str = ""  # why no kernel can run here
    unreadable: frozenset[type] = frozenset()
    finds_slot: bool = False


def _field_is(owner: object, offset: int, form: str, *expected: object) -> bool:
    """Whether the bytes at `offset`, in `struct`'s `form`, are these. It reads only `owner`."""
    wanted = struct.pack(form, *expected)
    is_inside = 0 <= offset <= object.__sizeof__(owner) - len(wanted)
    return is_inside and ctypes.string_at(id(owner) + offset, len(wanted)) == wanted


def _reads_tuples() -> bool:
    items = (None, 1.5, "three")
    return (
        _field_is(items, offsets.TYPE, "P", id(tuple))
        and _field_is(items, offsets.SEQUENCE_LENGTH, "q", len(items))
        and _field_is(items, offsets.TUPLE_ITEMS, "3P", *map(id, items))
    )


def _reads_lists() -> bool:
    items = [None, 1.5, "three"]
    # The pointer lies between the length and the capacity, which shows it safe to follow.
    if not (
        _field_is(items, offsets.SEQUENCE_LENGTH, "q", len(items))
        and offsets.LIST_ITEMS == offsets.SEQUENCE_LENGTH + 8 == list.__basicsize__ - 16
    ):
        return False
    start = ctypes.c_size_t.from_address(id(items) + offsets.LIST_ITEMS).value
    return ctypes.string_at(start, 24) == struct.pack("3P", *map(id, items))


def _reads_array(array: np.ndarray) -> bool:
    dtype, start = array.dtype, id(array)
    if not (
        _field_is(array, offsets.ARRAY_DATA, "P", array.ctypes.data)
        and _field_is(array, offsets.ARRAY_NDIM, "i", array.ndim)
        and _field_is(array, offsets.ARRAY_DTYPE, "P", id(dtype))
        and _field_is(array, offsets.ARRAY_FLAGS, "i", array.flags.num)
        and bool(array.flags.num & offsets.CONTIGUOUS_FLAG) == array.flags.c_contiguous
        and _field_is(dtype, offsets.DTYPE_CODE, "c", dtype.char.encode())
        and _field_is(dtype, offsets.DTYPE_BYTE_ORDER, "c", dtype.byteorder.encode())
    ):
        return False
    # The strides follow the shape in one allocation, which shows both to be safe to follow.
    shape = ctypes.c_size_t.from_address(start + offsets.ARRAY_SHAPE).value
    if not _field_is(array, offsets.ARRAY_STRIDES, "P", shape + 8 * array.ndim):
        return False
    sizes = (ctypes.c_int64 * (2 * array.ndim)).from_address(shape)
    return tuple(sizes) == (*array.shape, *array.strides)


def _reads_datetimes() -> bool:
    naive = dt.datetime(2027, 1, 4, 15, 27, 45, 0x0A0B0C)
    aware, fields = naive.replace(tzinfo=dt.UTC), (2027, 1, 4, 15, 27, 45, 0x0A, 0x0B, 0x0C)
    return (
        _field_is(naive, offsets.DATETIME_FIELDS - 1, ">?H8B", False, *fields)
        and _field_is(aware, offsets.DATETIME_FIELDS - 1, ">?H8B", True, *fields)
        and _field_is(aware, offsets.DATETIME_ZONE, "P", id(dt.UTC))
    )


def _reads_datetime64s() -> bool:
    ticks, units = 1_799_076_465, {"s": (7, 1), "ms": (8, 1), "us": (9, 1), "25ns": (10, 25)}
    return all(
        _field_is(stamp := np.array(ticks, f"M8[{unit}]")[()], offsets.DATETIME64_TICKS, "q", ticks)
        and _field_is(stamp, offsets.DATETIME64_UNIT, "i", code)
        and _field_is(stamp, offsets.DATETIME64_MULTIPLE, "i", multiple)
        for unit, (code, multiple) in units.items()
    )


def _finds_lone_slot() -> bool:
    root = type("Root", (), {"__slots__": ("lone",)})
    heir = type("Heir", (root,), {"__slots__": ("__dict__", "__weakref__", "another")})()
    is_null_when_unset = _field_is(heir, offsets.FIRST_SLOT, "P", 0)
    heir.lone = root
    return is_null_when_unset and _field_is(heir, offsets.FIRST_SLOT, "P", id(root))


def _reads_reference_counts() -> bool:
    owners = [np.zeros(1)]
    address, counts = id(owners[0]) + offsets.REFERENCE_COUNT, []
    for _ in range(2):
        counts.append(ctypes.c_int32.from_address(address).value)
        owners.append(owners[0])
    return counts == [1, 2]


def _reads_weak_references() -> bool:
    target: set[None] = set()
    reference = weakref.ref(target)
    leads_there = _field_is(reference, offsets.WEAK_TARGET, "P", id(target))
    del target
    return leads_there and _field_is(reference, offsets.WEAK_TARGET, "P", id(None))


def stamp_offsets(kind: Any) -> tuple[int, int] | None:
    """Where pandas' `Timestamp` keeps its ticks since 1970 UTC, and NumPy's code for their unit."""
    ticks, zone = 1_799_076_465, dt.timezone(dt.timedelta(hours=3))
    naive = {code: kind(np.array(ticks, f"M8[{unit}]")[()]) for unit, code in _UNIT_CODES.items()}
    zoned = {code: stamp.tz_localize(dt.UTC).tz_convert(zone) for code, stamp in naive.items()}
    probes = [*naive.items(), *zoned.items()]
    places = range(dt.datetime.__basicsize__, kind.__basicsize__, 4)
    of_ticks = [at for at in places if all(_field_is(p, at, "q", ticks) for _, p in probes)]
    of_unit = [at for at in places if all(_field_is(p, at, "i", code) for code, p in probes)]
    return (of_ticks[0], of_unit[0]) if len(of_ticks) == len(of_unit) == 1 else None


def _obstacle_in_memory() -> str:
    if sys.implementation.name != "cpython":
        return f"they need CPython, and this is {sys.implementation.name}"
    if (bits := 8 * struct.calcsize("P")) != 64:
        return f"they need a 64-bit Python, and this one is {bits}-bit"
    if sys.byteorder != "little":
        return "they need a little-endian processor"
    if not _reads_tuples():
        return f"Python {sys.version.split()[0]} lays out its tuples in an unknown way"
    if not all(map(_reads_array, (np.zeros((2, 3)), np.zeros((5, 7), ">i4")[1:, ::2]))):
        return f"NumPy {np.__version__} lays out its arrays in an unknown way"
    return ""


def _examine_objects() -> Findings:
    if obstacle := _obstacle_in_memory():
        return Findings(obstacle)
    # Without the GIL, another thread may free an item of a list or a dict as a kernel reads it.
    readable = {
        float: _field_is(0.1, offsets.FLOAT_VALUE, "d", 0.1),
        np.float64: _field_is(np.float64(0.1), offsets.FLOAT_VALUE, "d", 0.1),
        list: HAS_GIL and _reads_lists(),
        dict: HAS_GIL,
        np.ndarray: HAS_GIL and _reads_reference_counts(),  # or none is ever reused
        weakref.ref: HAS_GIL and _reads_weak_references(),
        dt.datetime: _reads_datetimes(),
        np.datetime64: _reads_datetime64s(),
    }
    unreadable = frozenset(kind for kind, is_read in readable.items() if not is_read)
    return Findings("", unreadable, _finds_lone_slot())


FINDINGS = _examine_objects()


def _obstacle_in_numba() -> str:
    if config.DISABLE_JIT:
        return "NUMBA_DISABLE_JIT is set, but they are partly LLVM code, with no form in Python"
    for module, names in _HOOKS.items():
        for name in names:
            try:
                operator.attrgetter(name)(sys.modules.get(module))
            except AttributeError:
                return f"they need {module}.{name}, which numba {numba.__version__} does not have"
    return ""


@functools.cache
def require_assumptions() -> None:
    if obstacle := FINDINGS.obstacle or _obstacle_in_numba():
        raise RuntimeError(f"streamlsq cannot run its kernels: {obstacle}")
