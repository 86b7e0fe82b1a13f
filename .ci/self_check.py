"""Check each way of feeding a fit against NumPy. It needs only the package's own dependencies."""

import datetime as dt
import platform
import sys
import tempfile
from pathlib import Path

import numba
import numpy as np
from numpy.testing import assert_allclose

import streamlsq
from streamlsq import GroupedLeastSquares, LeastSquares

ROWS = 300_000  # enough for block summaries, lanes, keyed sums and the thread pool
WINDOW = 500

rng = np.random.default_rng(0)
X = rng.normal(size=(ROWS, 2))
y = 1 + X @ [2.0, -3.0] + rng.normal(size=ROWS)


def expect(params: np.ndarray, rows: slice | np.ndarray) -> None:
    design = np.column_stack((np.ones(ROWS), X))[rows]
    assert_allclose(params, np.linalg.lstsq(design, y[rows], rcond=None)[0], rtol=1e-9)


def single_rows() -> None:
    fit, kinds = LeastSquares(), (np.array, np.ndarray.tolist, tuple)
    for row in range(60):
        fit.update(kinds[row % 3](X[row]), float(y[row]))
    expect(fit.params, slice(60))
    assert_allclose(fit.predict((1.0, 1.0)), fit.params.sum(), rtol=1e-12)


def timestamps() -> None:
    fit, start = LeastSquares(time_unit="h"), dt.datetime(2024, 2, 28, 23, 59, 58, 123_456)
    for hour in range(60):
        stamp = start + dt.timedelta(hours=hour)
        fit.update((np.datetime64(stamp) if hour % 2 else stamp, X[hour, 0]), y[hour])
    design = np.column_stack((np.ones(60), np.arange(60), X[:60, 0]))
    assert_allclose(fit.coef, np.linalg.lstsq(design, y[:60], rcond=None)[0][1:], rtol=1e-9)


def long_arrays() -> None:
    fit = LeastSquares()
    fit.update_many(X, y)
    expect(fit.params, slice(None))


def tracks() -> None:
    params = LeastSquares().track(X, y).params
    for row in (10, 12_345, ROWS // 2, ROWS - 1):
        expect(params[row], slice(row + 1))


def windows() -> None:
    fit = LeastSquares(window=WINDOW)
    params = fit.track(X, y).params
    for row in (WINDOW - 1, 12_345, ROWS // 2, ROWS - 1):
        expect(params[row], slice(row + 1 - WINDOW, row + 1))
    expect(fit.params, slice(-WINDOW, None))


def lines() -> None:
    x = X[:, 0].copy()
    for options in ({}, {"window": WINDOW}):
        whole, fit = LeastSquares(**options), LeastSquares(**options)
        slopes = whole.track(x, y, fields="slope").slope
        for start in range(0, 3000, 50):
            short = fit.track(x[start : start + 50], y[start : start + 50], fields="slope").slope
        for stop, slope in ((3000, short[-1]), (3000, slopes[2999]), (ROWS, whole.slope)):
            rows = slice(stop - options.get("window", stop), stop)
            assert_allclose(slope, np.polyfit(x[rows], y[rows], 1)[0], rtol=1e-9)


def inside_numba() -> None:
    @numba.njit
    def feed(fit, X, y):
        for row in range(len(y)):
            fit.update(X[row], y[row])
        return fit.coef

    fit = LeastSquares(window=10**6, min_samples=3)
    assert_allclose(feed(fit, X[:2000], y[:2000]), fit.coef)
    expect(fit.params, slice(2000))


def groups() -> None:
    keys = rng.integers(5, size=ROWS, dtype=np.int32)
    fleet = GroupedLeastSquares()
    fleet.update_many(keys, X, y)
    for key in range(5):
        expect(fleet[key].params, keys == key)


def saving() -> None:
    fit = LeastSquares()
    with tempfile.TemporaryDirectory() as folder:
        for half in (slice(100), slice(100, 200)):  # the second replaces the file
            fit.update_many(X[half], y[half])
            fit.save(Path(folder, "fit.lsq"))
            fit = streamlsq.load(Path(folder, "fit.lsq"))
    expect(fit.params, slice(200))


if __name__ == "__main__":
    print(
        f"{sys.platform} {platform.machine()}, Python {platform.python_version()},",
        f"numba {numba.__version__}, NumPy {np.__version__}",
        flush=True,
    )
    checks = (single_rows, timestamps, long_arrays, tracks, windows, lines, inside_numba, groups)
    for check in (*checks, saving):
        check()
        print(f"  {check.__name__}: right", flush=True)
