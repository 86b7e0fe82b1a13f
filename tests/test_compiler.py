"""The compiler where its assumptions fail, and under forks and signals."""

import os
import signal

import pytest
from fresh_python import ALARM, run_python

# The package's own import examines the objects, so the offsets are changed ahead of it.
MISPLACE = """
import importlib.util, sys
package = importlib.util.find_spec("streamlsq").submodule_search_locations[0]
spec = importlib.util.spec_from_file_location("streamlsq.jit.offsets", package + "/jit/offsets.py")
sys.modules[spec.name] = offsets = importlib.util.module_from_spec(spec)
spec.loader.exec_module(offsets)
for name in sys.argv[1:]:
    setattr(offsets, name, getattr(offsets, name) + 8)
"""


@pytest.mark.parametrize(
    "misplaced",
    [["FLOAT_VALUE"], ["DATETIME_FIELDS", "DATETIME64_TICKS"], ["FIRST_SLOT"]],
    ids=str,
)
def test_objects_laid_out_otherwise_are_left_to_python(misplaced, tmp_path):
    program = """
import datetime as dt, numpy as np, streamlsq
for stamp in (dt.datetime, lambda *fields: np.datetime64(dt.datetime(*fields))):
    fit = streamlsq.LeastSquares()
    for second in range(9):
        fit.update(stamp(2027, 1, 4, 0, 0, second), 2.5 * second)
    assert fit.n == 9 and abs(fit.slope - 2.5) < 1e-9
"""
    run_python(MISPLACE + program, *misplaced, NUMBA_CACHE_DIR=tmp_path)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (MISPLACE, "lays out its arrays in an unknown way"),
        ("import numba, sys; sys.byteorder = 'big'", "little-endian"),
        (
            "import numba; del numba.core.codegen.CPUCodeLibrary._optimize_functions",
            "JITCodeLibrary._optimize_functions, which numba",
        ),
        ("import os; os.environ['NUMBA_DISABLE_JIT'] = '1'", "NUMBA_DISABLE_JIT is set"),
    ],
    ids=["arrays", "byte order", "a hook", "no JIT"],
)
def test_where_kernels_cannot_run_their_first_use_says_why(change, reason):
    program = f"{change}\nimport streamlsq; print('imported', flush=True){ALARM}"
    output = run_python(program, "ARRAY_STRIDES", fails=True)
    assert output.startswith("imported")
    assert "RuntimeError: streamlsq cannot run its kernels" in output and reason in output


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("work", ["load_a_kernel", "use_llvm"])
def test_a_child_forked_while_another_thread_is_in_the_compiler_can_use_it(work):
    program = f"""
import os, signal, sys, threading, time, streamlsq
from llvmlite.binding import ffi
from numba.core.compiler_lock import global_compiler_lock

inside = threading.Event()

def dawdle():
    if not inside.is_set():
        inside.set()
        time.sleep(0.5)

def load_a_kernel():
    sys.setprofile(lambda *event: global_compiler_lock.is_locked() and dawdle())
    streamlsq.Cusum().update(0.0)

def use_llvm():
    with ffi.lib._lock:
        dawdle()

threading.Thread(target={work}).start()
inside.wait()
if not os.fork():
    signal.alarm(30)
    for _ in range(8):  # or the next thread may get the lost one's identity, and so its locks
        threading.Thread(target=time.sleep, args=[30]).start()
    exec({ALARM!r})
    os._exit(0)
assert os.wait()[1] == 0
"""
    run_python(program)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs signals between threads")
@pytest.mark.parametrize("function", ["streamlsq.Cusum().update", "numba.njit(lambda x: x)"])
def test_a_signal_handler_can_compile_while_the_main_thread_waits_for_the_compiler(
    function, tmp_path
):
    program = f"""
import faulthandler, signal, threading, numba, numpy as np, streamlsq
from numba.core import event
from streamlsq.inputs.codes import coded

faulthandler.dump_traceback_later(40, exit=True)
signals, codes = [signal.SIGUSR1], []

class Interrupt(event.Listener):
    def on_start(self, _):
        if signals:
            signal.pthread_kill(threading.main_thread().ident, signals.pop())
    def on_end(self, _): ...

def handle(*_):
    codes.extend(coded(np.array([7, 3, 7]))[0])

signal.signal(signal.SIGUSR1, handle)
event.register("numba:compile", Interrupt())
{function}(0.0)
assert codes == [0, 1, 0]
"""
    run_python(program, NUMBA_CACHE_DIR=tmp_path)
