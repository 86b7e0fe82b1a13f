"""A fit as an argument of a user's numba function."""

import gc
import os
import shutil
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from fresh_python import ROOT, run_python
from numpy.testing import assert_allclose, assert_array_equal

from streamlsq import RLS, GroupedLeastSquares, LeastSquares
from streamlsq.refusals import Refusal


@numba.njit
def feed(fit, X, y, weights, times):
    errors = np.empty(len(y))
    for row in range(len(y)):
        errors[row] = fit.update(X[row], y[row], weight=weights[row], time=times[row])
    return errors


def _feed_plainly(fit, X, y):
    for row in range(len(y)):
        fit.update(X[row], y[row])
    return fit


feed_plainly, feed_released = numba.njit(_feed_plainly), numba.njit(nogil=True)(_feed_plainly)


@numba.njit
def read(fit, x):
    return fit.predict(x), fit.intercept, fit.sigma, fit.n, fit.zscore, fit.coef, fit.stderr


@numba.njit
def slope_of(fit):
    return fit.slope


CASES = [
    (1, {}),
    (1, {"halflife": 20}),
    (1, {"window": 30, "min_samples": 5}),
    (1, {"window": "25s"}),
    (1, {"huber": 1.345}),
    (1, {"diagnostics": True}),
    (1, {"degree": 3}),
    (5, {"fit_intercept": False}),
    (5, {"halflife": "20s", "ridge": 0.1}),
]


@pytest.mark.parametrize(("features", "options"), CASES, ids=str)
def test_it_is_the_fit_that_python_would_make(features, options, rng):
    X, weights = rng.normal(size=(features, 300)).T, rng.uniform(1, 2, 300)  # rows are strided
    y, times = X.sum(axis=1) + rng.normal(size=300), rng.exponential(size=300).cumsum()
    X[0, 0] = y[50] = times[70] = np.nan
    ours, theirs = LeastSquares(**options), LeastSquares(**options)
    for part in np.split(np.arange(300), [0, 1, 9, 200]):
        rows = slice(*part[[0, -1]] + [0, 1]) if len(part) else slice(0)
        errors = feed(ours, X[rows], y[rows], weights[rows], times[rows])
        expected = [theirs.update(X[i], y[i], weight=weights[i], time=times[i]) for i in part]
        assert_array_equal(errors, expected)
        assert ours.to_bytes() == theirs.to_bytes()
        if len(part):
            numbers = (theirs.predict(X[1:2])[0], theirs.intercept, theirs.sigma, theirs.n)
            wanted = np.hstack((*numbers, theirs.zscore, theirs.coef, theirs.stderr))
            for _ in range(2):  # the first may be left to Python
                assert_allclose(np.hstack(read(ours, X[1])), wanted, rtol=1e-12)
    assert ours.n > 10


def test_a_fit_with_no_row_can_be_read():
    fit = LeastSquares()
    *numbers, n, zscore, coef, stderr = read(fit, 1.0)
    assert np.isnan([*numbers, zscore, *coef, *stderr, slope_of(fit)]).all()
    assert (n, len(coef), len(stderr)) == (0, 1, 2)


def test_a_filter_learns_and_lacks_what_it_lacks_in_python(rng):
    X = rng.integers(-9, 9, (50, 2)).astype(np.int32)
    taps, twin = RLS(2, forgetting=0.9), RLS(2, forgetting=0.9)
    assert feed_plainly(taps, X, X @ [2.0, -1.0]) is taps
    assert taps.to_bytes() == _feed_plainly(twin, X, X @ [2.0, -1.0]).to_bytes()
    assert_allclose(numba.njit(lambda fit: fit.coef)(taps), [2, -1], rtol=1e-6)
    with pytest.raises(AttributeError, match="slope"):
        slope_of(taps)


@pytest.mark.parametrize("loop", [feed_plainly, feed_released], ids=["gil", "nogil"])
@pytest.mark.parametrize(
    ("options", "x"),
    [({}, [1e200]), ({"missing": "raise"}, [np.nan]), ({}, [1.0, 2.0]), ({"max_gap": "9s"}, [1.0])],
    ids=str,
)
def test_a_refused_row_raises_as_in_python_and_leaks_no_reference(loop, options, x):
    fit, X, y = LeastSquares(**options), np.array([x]), np.ones(1)
    fit.update(0.0, 1.0, time=0.0)
    with pytest.raises(Refusal) as expected:
        fit.update(X[0], 1.0)
    wanted, before = (expected.type, str(expected.value)), fit.to_bytes()
    del expected
    gc.collect()
    references = sys.getrefcount(fit)
    for _ in range(3):
        with pytest.raises(Refusal) as raised:
            loop(fit, X, y)
        assert (raised.type, str(raised.value)) == wanted
    del raised
    gc.collect()
    assert sys.getrefcount(fit) == references and fit.to_bytes() == before


def test_a_refusal_can_be_caught_there():
    @numba.njit
    def refused(fit, x):
        count = 0
        for value in x:
            try:
                fit.update(value, value)
            except Exception:
                count += 1
        return count

    fit = LeastSquares()
    assert refused(fit, np.array([1, 1e200, 2, 1e200, 3])) == 2
    assert fit.n == 3
    reference = weakref.ref(fit)
    del fit
    assert reference() is None


def test_a_subclass_keeps_its_overrides_and_a_snapshot_is_not_fed():
    class Doubled(LeastSquares):
        def update(self, x, y):
            return super().update(x, 2 * y)

    x = np.arange(5.0)
    assert slope_of(feed_plainly(Doubled(), x, x)) == pytest.approx(2)
    fleet = GroupedLeastSquares()
    for value in x.tolist():
        fleet.update("a", value, 3 * value)
    snapshot = fleet["a"]
    with pytest.raises(TypeError, match="snapshot"):
        feed_plainly(snapshot, x, x)
    assert (slope_of(snapshot), snapshot.n) == (pytest.approx(3), 5)


def test_a_fit_that_outlives_its_object_says_so():
    x = np.arange(5.0)
    fit, kept = feed_plainly(LeastSquares(), x, x), numba.typed.List()
    kept.append(fit)
    first_slope = numba.njit(lambda fits: fits[0].slope)
    assert first_slope(kept) == pytest.approx(1)
    del fit
    successors = []
    for _ in range(2):  # before and after its cell has gone to another fit
        with pytest.raises(ReferenceError, match="no longer exists"):
            first_slope(kept)
        successors += [feed_plainly(LeastSquares(), x, x) for _ in range(3)]


def test_what_cannot_work_is_refused_when_compiling():
    fit = LeastSquares()
    with pytest.raises(numba.TypingError, match="float or a 1-D array"):
        feed_plainly(fit, np.ones((2, 2, 2)), np.ones(2))
    with pytest.raises(numba.TypingError, match="pass the fit as an argument"):
        numba.njit(lambda: fit.n)()


@pytest.mark.parametrize("options", [{}, {"window": 10**6}], ids=str)
def test_threads_with_and_without_the_gil_lose_no_row(options):
    fit, x = LeastSquares(**options), np.arange(2000.0)

    def repeat(feeder):
        for _ in range(5):
            feeder(fit, x, 2 * x)

    feeders = [feed_released, feed_released, feed_plainly, _feed_plainly, LeastSquares.update_many]
    with ThreadPoolExecutor(len(feeders)) as pool:
        list(pool.map(repeat, feeders))
    assert fit.n == 25 * len(x)
    assert fit.moments().mean_x == pytest.approx(x.mean(), rel=1e-12)


def test_cached_code_survives_a_change_of_layout_but_not_of_convention(tmp_path):
    (script := tmp_path / "user.py").write_text(
        """
import numba, numpy as np, streamlsq

@numba.njit(cache=True)
def loop(fit, x):
    for value in x:
        fit.update(value, 3 * value)
    return fit.slope, fit.coef, fit

fit = streamlsq.LeastSquares()
slope, coef, same = loop(fit, np.arange(9.0))
assert same is fit and fit.n == 9 and abs(slope - 3) < 1e-12 and coef[0] == slope
try:
    loop(fit, np.array([1e200]))
except ValueError as error:
    print(error, "hits:", len(loop.stats.cache_hits))
"""
    )
    site = tmp_path / "site"
    shutil.copytree(ROOT / "streamlsq", site / "streamlsq", ignore=shutil.ignore_patterns("__py*"))

    def run(module="", old="", new=""):
        if module:
            source = (path := site / "streamlsq" / module).read_text()
            assert old in source
            path.write_text(source.replace(old, new))
        return run_python("import user", site=os.pathsep.join(map(str, (site, script.parent))))

    assert "got 1e+200 hits: 0" in run()
    moved = ("    solved=COUNT,", "    unused=REAL,\n    solved=COUNT,")
    assert "got 1e+200 hits: 1" in run("kernels/scratch.py", *moved)
    assert "got 1e+200 hits: 0" in run("jit/convention.py", "VERSION = ", "VERSION = 1 + ")


def test_keywords_in_a_try_block_are_never_taken_for_other_arguments():
    @numba.njit
    def in_order(fit):
        try:
            fit.update(1.0, 2.0, weight=3.0, time=5.0)
        except Exception:
            return False
        return True

    @numba.njit
    def skipping_one(fit):
        try:
            fit.update(1.0, 2.0, time=5.0)
        except Exception:
            return False
        return True

    fit = LeastSquares(max_gap="1d")
    assert in_order(fit) and (fit.time, fit.moments().weight) == (5, 3)
    if sys.version_info < (3, 13):
        with pytest.raises(numba.TypingError, match=r"update\(x, y, weight, time\)"):
            skipping_one(fit)
    else:
        assert skipping_one(fit) and fit.moments().weight == 4
