"""One row at a time: `update`, the readings after it, and both inside numba."""

import datetime as dt
from functools import partial

import numba
import numpy as np
import pandas as pd
import screamer

from bench.peers import HALFLIFE, WINDOW
from bench.timing import print_header, print_row, race, sample
from streamlsq import GroupedLeastSquares, LeastSquares

ROWS = 500  # runs are short and many, so that the best of them was left alone
ROUNDS = 30
MEMORIES = {"growing": {}, "decayed": {"halflife": HALFLIFE}, "window": {"window": WINDOW}}
READINGS = ("zscore", "stderr", "sigma", "r2", "params", "intercept", "n", "interval(x)")


def _listed(features):
    X, y = sample(ROWS, features)
    return list(zip((X[:, 0] if features == 1 else X).tolist(), y.tolist(), strict=True))


def _loop(body, rows, fit, names="x, y"):
    """A plain loop over the rows, as a user would write it: a wrapper would be timed too."""
    scope = {}
    exec(f"def run(fit, rows):\n    for {names} in rows:\n        {body}", scope)
    return partial(scope["run"], fit, rows)


def _nanoseconds(contenders, rows=ROWS):
    return {
        name: time / rows * 1e9 for name, time in race(contenders, rounds=ROUNDS, pause=0).items()
    }


def by_reading():
    print_header("with a reading, over `update` alone", "ns alone", *(f"`{r}`" for r in READINGS))
    for memory, options in MEMORIES.items():
        for features in (1, 4, 8, 16):
            rows, fit = _listed(features), LeastSquares(**options)
            bodies = ["fit.update(x, y)", *(f"fit.update(x, y); last = fit.{r}" for r in READINGS)]
            alone, *times = _nanoseconds({body: _loop(body, rows, fit) for body in bodies}).values()
            print_row(f"{memory}, {features}", alone, *(time / alone for time in times))


def by_row():
    print_header("one `update` call", "ns", "over a float's")
    X, y = sample(ROWS, 4)
    numbers, start = X[:, 0].tolist(), dt.datetime(2027, 1, 1)
    naive = [start + dt.timedelta(seconds=row) for row in range(ROWS)]
    stamps = pd.to_datetime(naive)
    zoned = list(stamps.tz_localize("Europe/Paris"))
    plain, timed, clock = "fit.update(x, y)", "fit.update(y, y, time=x)", {"max_gap": "1d"}
    kinds = {
        "float": (plain, LeastSquares(), numbers),
        "in a group": ("fit.update('a', x, y)", GroupedLeastSquares(), numbers),
        "weights": ("fit.update(x, y, weight=1.5)", LeastSquares(), numbers),
        "5% missing": (plain, LeastSquares(), np.where(X[:, 1] > 1.645, np.nan, numbers).tolist()),
        "`datetime` as x": (plain, LeastSquares(), naive),
        "`datetime` in UTC": (plain, LeastSquares(), [t.replace(tzinfo=dt.UTC) for t in naive]),
        "`datetime64`": (plain, LeastSquares(), list(np.array(naive, "datetime64[ns]"))),
        "pandas `Timestamp`": (plain, LeastSquares(), list(stamps)),
        "zoned `Timestamp`": (plain, LeastSquares(), zoned),
        "seconds as time": (timed, LeastSquares(**clock), np.arange(float(ROWS)).tolist()),
        "zoned `Timestamp` as time": (timed, LeastSquares(**clock), zoned),
        "float, window": (plain, LeastSquares(window=100), numbers),
        "list of 4": (plain, LeastSquares(), X.tolist()),
        "array of 4": (plain, LeastSquares(), list(X)),
        "dict of 4": (
            plain,
            LeastSquares(),
            [dict(zip("abcd", row, strict=True)) for row in X.tolist()],
        ),
    }
    times = _nanoseconds(
        {
            name: _loop(body, list(zip(xs, y.tolist(), strict=True)), fit)
            for name, (body, fit, xs) in kinds.items()
        }
    )
    for name, time in times.items():
        print_row(name, time, time / times["float"])


def _slopes(fit, x, y, slopes):
    for row in range(len(y)):
        fit.update(x[row], y[row])
        slopes[row] = fit.slope


def in_numba(rows=10_000):
    print_header("`update` and `slope` in numba", "ns a row", "over screamer's on the array")
    X, y = sample(rows, 1)
    arrays = X[:, 0].copy(), y, np.empty(rows)
    loop, released = numba.njit(_slopes), numba.njit(nogil=True)(_slopes)
    calls = {name: partial(loop, LeastSquares(**o), *arrays) for name, o in MEMORIES.items()}
    calls["decayed, `nogil`"] = partial(released, LeastSquares(halflife=HALFLIFE), *arrays)
    calls["screamer EwBeta"] = partial(screamer.EwBeta(halflife=HALFLIFE), y, arrays[0])
    times = _nanoseconds(calls, rows)
    for name, time in times.items():
        print_row(name, time, time / times["screamer EwBeta"])


def main():
    by_reading()
    by_row()
    in_numba()
