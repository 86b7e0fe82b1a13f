"""Inputs that nothing was tuned to, each against its clean neighbour; and growth with size."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from bench.speed import off_the_headline
from bench.timing import counted, figure, print_header, print_row, race, sample
from streamlsq import GroupedLeastSquares, LeastSquares

# Method, and options.
JOBS = {
    "`update_many`": ("update_many", {}),
    "`track`": ("track", {}),
    "decayed": ("track", {"halflife": 300}),
    "window": ("track", {"window": 700}),
}


def _feed(method, options, X, y, **more):
    more |= {"fields": "params"} if method == "track" else {}
    getattr(LeastSquares(**options), method)(X, y, **more)


def _with_column(X, column):
    return np.column_stack((X[:, 1:], column))


def _variants(X, y):
    """Each one's arguments, and the options that it changes."""
    rng, rows = np.random.default_rng(1), len(y)
    columns = {f"x{j}": column.copy() for j, column in enumerate(X.T)}
    even = np.datetime64("2027", "ns") + np.arange(rows) * 10**9
    uneven = rng.exponential(size=rows).cumsum()
    return {
        "Fortran order": {"X": np.asfortranarray(X)},
        "float32": {"X": X.astype(np.float32), "y": y.astype(np.float32)},
        "int64": {"X": (X * 1000).astype(np.int64)},
        "pandas": {"X": pd.DataFrame(columns), "y": pd.Series(y)},
        "Polars": {"X": pl.DataFrame(columns), "y": pl.Series(y)},
        "Arrow": {"X": pa.table(columns), "y": pa.array(y)},
        "weights": {"weights": rng.uniform(1, 2, rows)},
        "5% missing": {"y": np.where(rng.random(rows) < 0.05, np.nan, y)},
        "a stuck column": {"X": _with_column(X, np.full(rows, 0.1))},
        "correlated": {"X": 1e-3 * X + rng.normal(size=(rows, 1))},
        "epoch seconds as x": {"X": _with_column(X, 1.8e9 + np.arange(rows))},
        "noiseless": {"y": X.sum(axis=1)},
        "Cauchy noise": {"y": rng.standard_cauchy(rows)},
        "no intercept": {"options": {"fit_intercept": False}},
        "timestamps as the clock": {"times": even},
        "uneven times": {"times": uneven},
        "times out of order": {"times": uneven + rng.normal(0, 3, rows)},
    }


def _variant_call(method, options, X, y, changes):
    if "times" in changes:
        options = {name: f"{span}s" for name, span in options.items()}
    arguments = {"X": X, "y": y} | changes
    return partial(_feed, method, options | arguments.pop("options", {}), **arguments)


def against_clean(widths=(1, 7)):
    print_header("input, over clean at 1 / 7 features", *JOBS)
    samples = [sample(6_000_000 // (features + 2), features) for features in widths]
    variants = [_variants(X, y) for X, y in samples]
    for name in variants[0]:
        cells = []
        for method, options in JOBS.values():
            ratios = []
            for (X, y), changes in zip(samples, variants, strict=True):
                call = partial(_variant_call, method, options, X, y)
                times = race({"clean": call({}), "changed": call(changes[name])}, rounds=3, pause=0)
                ratios.append(figure(times["changed"] / times["clean"]))
            cells.append(" / ".join(ratios))
        print_row(name, *cells)


def by_size():
    print_header("ns a row: features, rows", *JOBS, "`update_many` on lists")
    sizes = [(features, rows) for features in (1, 7) for rows in (10, 1000, 10**5, 10**6, 10**7)]
    for features, rows in (*sizes, (27, 10**5), (100, 10**5), (200, 50_000), (500, 10_000)):
        X, y = sample(rows, features)
        calls = {name: partial(_feed, *job, X, y) for name, job in JOBS.items()}
        if rows * features <= 10**6:
            lists = (X[:, 0] if features == 1 else X).tolist(), y.tolist()
            calls["lists"] = partial(_feed, "update_many", {}, *lists)
        times = race(calls, rounds=3 if rows > 1000 else 50, pause=0)
        print_row(f"{features}, {rows:,}", *(time / rows * 1e9 for time in times.values()))


def by_window():
    windows = (20, 1000, 30_000, 10**6)
    print_header("ns a row by window", *(f"{window:,}" for window in windows))
    for features in (1, 4):
        X, y = sample(10**7, features)
        calls = {window: partial(_feed, "track", {"window": window}, X, y) for window in windows}
        times = race(calls, rounds=2, pause=0).values()
        print_row(f"`track`, {counted(features)}", *(time / len(y) * 1e9 for time in times))


def by_keys(rows=1_000_000):
    print_header("ns a row by keys, 1 feature", *JOBS)
    X, y = sample(rows, 1)
    for count in (10, 1000, 100_000):
        keys = np.random.default_rng(2).integers(0, count, rows)

        def feed(method, options, keys=keys):
            getattr(GroupedLeastSquares(**options), method)(keys, X, y)

        times = race({name: partial(feed, *job) for name, job in JOBS.items()}, rounds=3, pause=0)
        print_row(f"{count:,}", *(time / rows * 1e9 for time in times.values()))


def main():
    against_clean()
    by_size()
    off_the_headline()
    by_window()
    by_keys()
