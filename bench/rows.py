"""One row at a time: `update`, the readings after it, and both inside numba."""

import datetime as dt
from functools import partial

import numpy as np
import pandas as pd

from bench.timing import print_header, print_row, race, sample
from streamlsq import GroupedLeastSquares, LeastSquares


def by_row(rows=20_000):
    print_header("one `update` call", "ns")
    X, y = sample(rows, 4)
    numbers, start = X[:, 0].tolist(), dt.datetime(2027, 1, 1)
    naive = [start + dt.timedelta(seconds=row) for row in range(rows)]
    clocked = {"window": "100s"}
    kinds = {
        "float": ({}, numbers),
        "float, window": ({"window": 100}, numbers),
        "`datetime`, time window": (clocked, naive),
        "`datetime` in UTC": (clocked, [stamp.replace(tzinfo=dt.UTC) for stamp in naive]),
        "`datetime64`": (clocked, list(np.array(naive, "datetime64[ns]"))),
        "pandas `Timestamp`": (clocked, list(pd.to_datetime(naive))),
        "list of 4": ({}, X.tolist()),
        "array of 4": ({}, list(X)),
        "dict of 4": ({}, [dict(zip("abcd", row, strict=True)) for row in X.tolist()]),
    }

    def feed(update, xs):
        for x, value in zip(xs, y.tolist(), strict=True):
            update(x, value)

    calls = {
        name: lambda options=options, xs=xs: feed(LeastSquares(**options).update, xs)
        for name, (options, xs) in kinds.items()
    }
    calls["float, in a group"] = lambda: feed(partial(GroupedLeastSquares().update, "a"), numbers)
    for name, time in race(calls, rounds=3).items():
        print_row(name, time / rows * 1e9)


def main():
    by_row()
