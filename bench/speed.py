"""The headline table: the fastest peer's time over ours, in one run."""

import itertools
from functools import partial

import numpy as np
import polars as pl

from bench.peers import HALFLIFE, PEERS, WINDOW, Data
from bench.timing import figure, one_thread, print_header, print_row, race, sample
from streamlsq import GroupedLeastSquares, LeastSquares

WIDTHS = (1, 2, 4, 8, 16, 64)
KEYS = 10_000


def _array(data):
    fit = LeastSquares()
    fit.update_many(data.X, data.y)
    return fit.coef[0]


def _track(**options):
    return lambda data: (
        LeastSquares(**options).track(data.X, data.y, fields=("params",)).coef[-1, 0]
    )


def _rows(data):
    fit = LeastSquares()
    for x, y in data.rows:
        fit.update(x, y)
    return fit.coef[0]


def _rows_and_read(data):
    fit = LeastSquares()
    if len(data.names) == 1:
        for x, y in data.rows:
            fit.update(x, y)
            slope = fit.slope
        return slope
    for x, y in data.rows:
        fit.update(x, y)
        coef = fit.coef
    return coef[0]


def _keyed_array(data):
    fleet = GroupedLeastSquares()
    fleet.update_many(data.frame["key"], data.X, data.y)
    return fleet.table()["x"].mean()


def _keyed_track(data):
    return (
        GroupedLeastSquares().track(data.frame["key"], data.X, data.y, fields=("params",)).slope[-1]
    )


JOBS = {
    "`update_many`": ("array", _array),
    "`track`, growing": ("growing", _track()),
    "`track`, decayed": ("decayed", _track(halflife=HALFLIFE)),
    "`track`, window": ("window", _track(window=WINDOW)),
    "one `update` call": ("rows", _rows),
    "`update`, then `slope` or `coef`": ("rows", _rows_and_read),
}


def _data(job, features):
    if job != "rows":
        values = 8e6 / (1 + features / 8)
        return Data(*sample(max(int(values / (features + 1)), 60_000), features))
    data = Data(*sample(50_000, features))
    x = data.X[:, 0] if features == 1 else data.X
    data.rows = list(zip(x.tolist(), data.y.tolist(), strict=True))
    data.peer_rows = np.column_stack((data.y, data.X)).tolist()
    return data


def _compare(label, job, ours, data):
    features, rows = len(data.names), len(data.y)
    peers = {name: partial(run, data) for name, widest, run in PEERS[job] if features <= widest}
    if not peers:
        return
    contenders = {"ours": partial(ours, data), "alone": partial(one_thread()(ours), data), **peers}
    times = {name: time / rows * 1e9 for name, time in race(contenders, check=1e-6).items()}
    peer = min(peers, key=times.get)
    ratios = (f"{figure(times[peer] / times[name])}×" for name in ("ours", "alone"))
    print_row(label, str(features), times["ours"], f"{figure(times[peer])} ({peer})", *ratios)


def off_the_headline():
    """Where fixed costs, or the cache's size, decide."""
    labels = list(JOBS)[:2]
    print_header("fastest peer's time over ours: features, rows", *labels)
    for features, rows in ((1, 1000), (1, 10**4), (1, 10**5), (7, 1000), (7, 10**5), (200, 20_000)):
        data, ratios = Data(*sample(rows, features)), []
        for job, ours in map(JOBS.get, labels):
            peers = {name: partial(run, data) for name, most, run in PEERS[job] if features <= most}
            times = race({"ours": partial(ours, data), **peers}, rounds=20 if features < 99 else 2)
            ratios.append(f"{figure(min(map(times.get, peers)) / times['ours'])}×")
        print_row(f"{features}, {rows:,}", *ratios)


def _each_width(jobs):
    for (label, (job, ours)), features in itertools.product(jobs, WIDTHS):
        _compare(label, job, ours, _data(job, features))


def main():
    print_header("job", "features", "ns a row", "fastest peer", "ratio", "on one thread")
    (label, (job, ours)), *others = JOBS.items()
    tracks, by_rows = others[:3], others[3:]
    _each_width(by_rows)  # first, as large jobs leave the heap scattered
    for millions, features in itertools.product((20, 2), (*WIDTHS, 200)):
        data = Data(*sample(millions * 10**6 // (features + 1), features))
        _compare(f"{label}, {millions} million values", job, ours, data)
    _each_width(tracks)
    X, y = sample(4_000_000, 1)
    numbers = pl.Series(np.random.default_rng(1).integers(0, KEYS, len(y)))
    strings = "sensor-" + numbers.cast(pl.String)
    for kind, keys in {
        "int": numbers,
        "string": strings,
        "categorical": strings.cast(pl.Categorical),
    }.items():
        _compare(
            f"10,000 {kind} keys, `update_many`", "keyed array", _keyed_array, Data(X, y, keys)
        )
    _compare("10,000 int keys, `track`", "keyed track", _keyed_track, Data(X, y, numbers))
