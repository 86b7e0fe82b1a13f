"""The objects that kernels read in place, and the arrays that drivers refuse."""

import datetime as dt
import pickle
import sysconfig
import weakref

import numpy as np
import pytest

from streamlsq import LeastSquares
from streamlsq.engine import changes
from streamlsq.inputs.single_row import read_row
from streamlsq.jit import assumptions, offsets
from streamlsq.jit.compiler import driver
from streamlsq.jit.memory import Span
from streamlsq.jit.objects import Buffers, buffer_at
from streamlsq.jit.spec import Spec
from streamlsq.kernels.batch.numbering import number_keys

IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
# Without the GIL, another thread could change these as a kernel reads them.
LEFT_TO_PYTHON = {list, dict, np.ndarray, weakref.ref} if IS_FREE_THREADED else set()
UNUSED_OFFSETS = {"LIST_ITEMS", "REFERENCE_COUNT", "WEAK_TARGET"} if IS_FREE_THREADED else set()


def test_every_type_is_read_here_but_those_that_need_the_gil():
    assert assumptions.FINDINGS == ("", LEFT_TO_PYTHON, True)


@pytest.mark.parametrize(
    "name",
    [n for n in vars(offsets) if n.isupper() and n[0] != "_" and n not in UNUSED_OFFSETS],
)
def test_every_offset_is_checked(name, monkeypatch):
    monkeypatch.setattr(offsets, name, getattr(offsets, name) + 1)
    assert assumptions._examine_objects() != assumptions.FINDINGS


@pytest.mark.parametrize(
    ("x", "is_read"),
    [
        ((1.0, dt.datetime(2027, 1, 4)), True),
        ([1.0, dt.datetime(2027, 1, 4)], not IS_FREE_THREADED),
        ({"a": 1.0, "t": dt.datetime(2027, 1, 4)}, not IS_FREE_THREADED),
    ],
    ids=["tuple", "list", "dict"],
)
def test_kernels_read_what_another_thread_could_change_only_under_the_gil(x, is_read, monkeypatch):
    fit, left_to_python = LeastSquares(), []
    fit.update(x, 1.0)
    monkeypatch.setattr(
        changes, "read_row", lambda *row: left_to_python.append(row) or read_row(*row)
    )
    fit.update(x, 1.0)
    assert (fit.n, len(left_to_python)) == (2, 0 if is_read else 1)


@driver()
def add_firsts(buffers: Buffers, span: Span) -> float:
    return buffer_at(buffers, 1)[0] + span[0]


def _unfit_for(dtype):
    good = np.ones(4, dtype)
    others = [
        other for other in ("f4", "i4", "f8", "i8", "u8", "M8[s]", "O") if other != good.dtype
    ]
    return {
        **{other: good.astype(other) for other in others},
        "swapped": good.astype(good.dtype.newbyteorder()),
        "strided": good[::2],
        "reversed": good[::-1],
        "2-D": good.reshape(2, 2),
        "0-D": good[:1].reshape(()),
        "list": good.tolist(),
        "None": None,
    }


@pytest.mark.parametrize("kind", _unfit_for(np.float64))
def test_drivers_refuse_all_but_flat_contiguous_floats(kind):
    kernel, good, bad = add_firsts[Spec()], np.ones(4), _unfit_for(np.float64)[kind]
    with pytest.raises(TypeError, match="must be a flat, contiguous float64 array, got"):
        kernel((good, good), bad)
    for buffers in ((bad, good), (good, good, bad), bad, [good, good], ()):
        with pytest.raises(TypeError, match="must be a tuple of flat, contiguous float64 arrays"):
            kernel(buffers, good)


def test_drivers_take_float64_arrays_however_they_were_made():
    unpickled = pickle.loads(pickle.dumps(np.full(2, 3.0)))  # its dtype is another object
    subclass = np.full(2, 4.0).view(np.recarray)
    assert add_firsts[Spec()]((np.zeros(0), unpickled), subclass) == 7


def _number(keys):
    codes, buckets, firsts = (np.zeros(size, np.int64) for size in (4, 16, 4))
    number_keys[Spec()](keys, codes, buckets, 3, firsts, 0)
    return codes.tolist()


@pytest.mark.parametrize("kind", _unfit_for(np.int64))
def test_drivers_refuse_all_but_flat_contiguous_indexes(kind):
    with pytest.raises(TypeError, match="must be a flat, contiguous int64 array, got"):
        _number(_unfit_for(np.int64)[kind])


@pytest.mark.parametrize("dtype", [np.int64, np.longlong])
def test_drivers_take_int64_by_any_name(dtype):
    assert _number(np.array([7, -3, 7, 2**40], dtype)) == [0, 1, 0, 2]
