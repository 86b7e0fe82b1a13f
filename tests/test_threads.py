"""Threads that share a fit, Ctrl-C, signal handlers and forks."""

import contextlib
import itertools
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import streamlsq
from streamlsq import GroupedLeastSquares, LeastSquares, threads


@pytest.fixture(autouse=True)
def _frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


@pytest.mark.parametrize("options", [{}, {"window": 10**6}], ids=str)
def test_feeders_lose_no_row(options):
    fit, fleet, x = LeastSquares(**options), GroupedLeastSquares(**options), np.arange(3000.0)

    def by_rows():
        for value in x.tolist():
            fit.update(value, 2 * value)
            fleet.update("a", value, 2 * value)

    def by_arrays():
        for _ in range(20):
            fit.update_many(x, 2 * x)
            fleet.update_many(["a"] * len(x), x, 2 * x)

    with ThreadPoolExecutor(4) as pool:
        for future in [pool.submit(feed) for feed in (by_rows, by_arrays) * 2]:
            future.result()
    assert fit.n == fleet["a"].n == 42 * len(x)
    assert fit.moments().mean_x == pytest.approx(x.mean(), rel=1e-12)


def test_a_reader_never_sees_half_a_batch():
    # Each half of the batch has a slope of ±1, and the whole has none.
    x = np.tile(np.arange(5000.0), 2)
    y = np.concatenate((x[:5000], -x[:5000]))
    fit, done = LeastSquares(), threading.Event()
    fit.update_many(x, y)
    fit.summary(), fit.predict(1.0)

    def feed():
        while not done.is_set():
            fit.update_many(x, y)

    with ThreadPoolExecutor(1) as pool:
        feeding = pool.submit(feed)
        try:
            while fit.n < 300 * len(x) and not feeding.done():
                assert fit.n % len(x) == fit.summary().n % len(x) == fit.copy().n % len(x) == 0
                assert np.abs([fit.slope, *fit.coef, fit.predict(1.0)]).max() < 1e-9
        finally:
            done.set()
        feeding.result()


@pytest.mark.parametrize("options", [{}, {"window": 50}, {"huber": 1.345}], ids=str)
def test_ctrl_c_stops_an_endless_batch_and_leaves_the_fit_as_it_was(options, rng):
    fit = LeastSquares(**options)
    fit.update_many(rng.normal(size=20_000), rng.normal(size=20_000))
    before, endless = fit.to_bytes(), np.broadcast_to(1.0, 10**11)
    usual = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        with pytest.raises(KeyboardInterrupt):
            fit.update_many(endless, endless)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)
    assert fit.to_bytes() == before


@pytest.mark.parametrize("options", [{}, {"window": 500}], ids=str)
def test_rows_and_tiny_batches_from_three_threads(options):
    fit, x = LeastSquares(**options), np.arange(5.0)

    def by_rows():
        for row in range(20_000):
            fit.update(float(row % 5), 2.0 * (row % 5))
            assert not abs(fit.slope - 2) > 1e-9

    def by_arrays():
        for _ in range(2000):
            fit.update_many(x, 2 * x)
            assert not abs(fit.predict(3.0) - 6) > 1e-9

    with ThreadPoolExecutor(3) as pool:
        for future in [pool.submit(feed) for feed in (by_rows, by_rows, by_arrays)]:
            future.result()
    assert fit.n_seen == 50_000


@contextlib.contextmanager
def _alarm(handler, seconds, interval=0.0):
    usual = signal.signal(signal.SIGALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds, interval)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)


@pytest.mark.parametrize(
    ("features", "window", "rows", "method"),
    [(1, 3_000_000, 8_000_000, "track"), (64, 50_000, 150_000, "update_many")],
)
def test_ctrl_c_in_a_large_window_frees_no_array_that_is_in_use(
    features, window, rows, method, rng
):
    X, y = rng.normal(size=(rows, features)), rng.normal(size=rows)
    fit = LeastSquares(window=window)
    getattr(LeastSquares(window=50), method)(X[:20_000], y[:20_000])
    fit.update_many(X[:99], y[:99])
    before, stopped = fit.to_bytes(), 0
    for delay in (0.002, 0.02, 0.05):
        twin, arguments = fit.copy(), [X * 2, y + 1]
        try:
            with _alarm(signal.default_int_handler, delay):
                getattr(twin, method)(arguments.pop(0), arguments.pop(0))
        except KeyboardInterrupt:
            stopped += twin.n_seen == 99
        assert twin.to_bytes() == before or twin.n_seen == 99 + rows
    assert stopped


def test_no_exception_leaves_before_every_worker_has_stopped():
    cancelled, began, ended = threading.Event(), threading.Event(), []

    def slow():
        began.set()
        cancelled.wait()
        time.sleep(0.1)
        ended.append(True)

    def failing():
        began.wait()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        threads.run_all([failing, slow], 0, cancelled.set)
    assert ended


def _at_line(number, action, call):
    """Make `call`, with `action` before the package's so-manyth line. Returns whether it came."""
    lines = itertools.count()

    def trace(frame, event, argument):
        if not frame.f_globals["__name__"].startswith("streamlsq"):
            return None
        if event == "line" and next(lines) == number:
            action()
        return trace

    sys.settrace(trace)
    try:
        call()
    finally:
        sys.settrace(None)
    return next(lines) > number


def _group(options, rows):
    fleet, keys = GroupedLeastSquares(**options), np.arange(rows) % 4
    fleet.update_many(keys, np.arange(rows), keys * np.arange(rows))
    del fleet[1]
    return fleet


def _single(options, rows):
    fit = LeastSquares(**options)
    fit.update_many(np.arange(rows), np.arange(rows) % 7)
    return fit


_X, _WINDOW = np.arange(6.0), {"window": 3000}
CHANGES = {
    "a row": (_single, {}, 9, lambda fit: fit.update({"load": np.float32(1)}, 2)),
    "a batch": (_single, _WINDOW, 9, lambda fit: fit.update_many(_X, _X)),
    "a batch in place": (_single, _WINDOW, 1999, lambda fit: fit.update_many(_X, _X)),
    "a merge": (_single, _WINDOW, 9, lambda fit: fit.__iadd__(fit)),
    "a removal": (_single, {}, 9, lambda fit: fit.remove(3, 3)),
    "a new key's row": (_group, _WINDOW, 9, lambda fleet: fleet.update("new", 1, 2)),
    "new keys": (_group, _WINDOW, 9, lambda fleet: fleet.update_many([7, 0, 8] * 2, _X, _X)),
    "new keys in place": (
        _group,
        _WINDOW,
        4999,
        lambda fleet: fleet.update_many([7, 0, 8] * 2, _X, _X),
    ),
    "a deletion": (_group, _WINDOW, 9, lambda fleet: fleet.__delitem__(2)),
}


def _goes_on(fit):
    """Its state after more rows, in which two keys that shared a slot would show."""
    for key in ([5], [6], [0]) if isinstance(fit, GroupedLeastSquares) else [[]]:
        fit.update(*key, 1.0, 4.0)
    return fit.n_seen, fit.to_bytes()


def _before_and_after(change):
    make, options, rows, edit = CHANGES[change]
    before, after = make(options, rows), make(options, rows)
    edit(after)
    return (lambda: make(options, rows)), edit, [before, after]


@pytest.mark.parametrize("change", CHANGES)
def test_ctrl_c_at_any_line_leaves_a_change_wholly_in_or_out(change):
    make, edit, both = _before_and_after(change)
    allowed, found = {fit.n_seen: _goes_on(fit) for fit in both}, set()
    if len(allowed) == 1:  # a removal leaves `n_seen` as it was
        allowed = None

    def interrupt():
        raise KeyboardInterrupt

    for number in itertools.count():
        fit = make()
        with contextlib.suppress(KeyboardInterrupt):
            _at_line(number, interrupt, lambda fit=fit: edit(fit))
            break
        _release_locks(fit)
        seen = fit.n_seen
        found.add(later := _goes_on(fit))
        assert allowed is None or later == allowed[seen]
    assert found == {(fit.n_seen, fit.to_bytes()) for fit in both}


def _release_locks(fit):
    """A tracer, unlike a signal, can raise between a `with` block and the release of its lock."""
    fit._lsq_store._locks.clear()


@pytest.mark.parametrize("change", CHANGES)
def test_a_handler_at_any_line_saves_the_state_before_or_after(change):
    make, edit, both = _before_and_after(change)
    before, after = (fit.to_bytes() for fit in both)
    saved = []
    for number in itertools.count():
        fit = make()
        if not _at_line(
            number, lambda fit=fit: saved.append(fit.to_bytes()), lambda fit=fit: edit(fit)
        ):
            break
        assert fit.to_bytes() == after
    assert [state for state, _ in itertools.groupby(saved)] == [before, after]


@pytest.mark.parametrize("options", [{}, {"window": 50}], ids=str)
def test_a_signal_handler_saves_during_an_endless_batch_but_cannot_feed(options):
    fit, endless, saved = _single(options, 20_000), np.broadcast_to(1.0, 10**11), []
    before = fit.to_bytes()

    def handler(*_):
        saved.append(fit.to_bytes())
        fit.update(1.0, 1.0)

    with pytest.raises(RuntimeError, match="signal handler"), _alarm(handler, 0.2):
        fit.update_many(endless, endless)
    assert saved == [before] == [fit.to_bytes()]


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("grouped", [False, True])
def test_a_child_forked_while_a_thread_feeds_saves_and_goes_on(grouped):
    x, done = np.arange(200_000.0), threading.Event()
    keys = [x.astype(int) % 9] * grouped
    fit = (GroupedLeastSquares if grouped else LeastSquares)(window=5000)
    fit.update_many(*keys, x, x)
    fit.to_bytes()

    def feed():
        while not done.is_set():
            fit.update_many(*keys, x, x)

    def in_the_child():
        signal.alarm(60)
        seen = streamlsq.from_bytes(fit.to_bytes()).n_seen
        fit.update_many(*keys, x, x)
        return seen % len(x) == 0 and fit.n_seen == seen + len(x)

    with ThreadPoolExecutor(1) as pool:
        feeding = pool.submit(feed)
        try:
            for _ in range(8):
                time.sleep(0.003)
                if not (child := os.fork()):
                    try:
                        os._exit(0 if in_the_child() else 1)
                    finally:
                        os._exit(2)
                assert os.waitpid(child, 0)[1] == 0
        finally:
            done.set()
        feeding.result()
