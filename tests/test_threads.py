"""Readers beside feeders, and Ctrl-C."""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from streamlsq import GroupedLeastSquares, LeastSquares
from streamlsq.engine.accelerators import summarise
from streamlsq.engine.jobs import Job
from streamlsq.engine.plan import plan_for
from streamlsq.inputs.batch import read_batch
from streamlsq.options import Options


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


def test_a_cancelled_batch_leaves_the_pool_no_work():
    x, options = np.arange(1000.0), Options(window=50)
    batch = read_batch(options, None, x, x, None, None)
    job = Job(plan := plan_for(options, batch.schema), batch, {}, 0, len(x))
    assert summarise(plan, job, 1, 100, 9).any()
    job.cancel()
    assert not summarise(plan, job, 1, 100, 9).any()
