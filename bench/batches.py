"""Batches of every length on a fit that is under way, against the fastest peer."""

from functools import partial

import numpy as np
import screamer

from bench.peers import HALFLIFE, PEERS, WINDOW, Data
from bench.timing import figure, one_thread, print_header, print_row, race, sample
from streamlsq import GroupedLeastSquares, LeastSquares

LENGTHS = (1, 7, 30, 130, 700, 6000, 50_000)
WIDTHS = (1, 2, 3, 4, 9, 16)
KINDS = {"growing": {}, "decayed": {"halflife": HALFLIFE}, "window": {"window": WINDOW}}


def _operator(kind, features):
    """screamer's go on from their state by `resume`, as a fit does. A plain call starts afresh."""
    if kind == "window":
        line, wide = screamer.RollingBeta, screamer.RollingMultiRegression
        return line(WINDOW) if features == 1 else wide(WINDOW, features)
    if features == 1:
        return screamer.EwBeta(halflife=HALFLIFE if kind == "decayed" else 1e12)
    if kind == "decayed":
        return screamer.EwMultiRegression(features, halflife=HALFLIFE)
    return screamer.ExpandingMultiRegression(features)


def _each(call, batches):
    for batch in batches:
        call(*batch)


def _track_each(fit, field, batches):
    for X, y in batches:
        fit.track(X, y, fields=field)


def _ratios(kind, features, length):
    """The fastest peer's time over that of `track`, and of `update_many`."""
    count = max(min(30_000 // (length * features), 300), 4)
    X, y = sample(count * length + 2 * WINDOW, features)
    x, columns = X[:, 0] if features == 1 else X, np.ascontiguousarray(X.T)
    parts = [slice(start, start + length) for start in range(2 * WINDOW, len(y), length)]
    ours, theirs = [(x[at], y[at]) for at in parts], [(y[at], *columns[:, at]) for at in parts]
    fits, operator = [LeastSquares(**KINDS[kind]) for _ in range(2)], _operator(kind, features)
    operator.resume(y, *columns)
    for fit in fits:
        fit.update_many(x, y)
    contenders = {
        "track": partial(_track_each, fits[0], "slope" if features == 1 else "coef", ours),
        "update_many": partial(_each, fits[1].update_many, ours),
        "screamer": partial(_each, operator.resume, theirs),
    }
    if kind == "growing" and length > 4 * features:  # these fit a batch alone, and keep nothing
        data = Data(X[:length], y[:length])
        for name, widest, run in PEERS["array"][:2]:
            if features <= widest:
                contenders[name] = partial(_each, run, [(data,)] * count)
    times = race(contenders, rounds=6, budget=0.5, pause=0.2 * ("NumPy" in contenders))
    fastest = min(time for name, time in times.items() if name not in ("track", "update_many"))
    return times["screamer"] / times["track"], fastest / times["update_many"]


def by_length():
    cases = [(kind, features) for features in WIDTHS for kind in KINDS]
    ratios = {case: [_ratios(*case, length) for length in LENGTHS] for case in cases}
    for column, method in enumerate(("`track`", "`update_many`")):
        print_header(f"{method}: features, fit; by rows a call", *(f"{n:,}" for n in LENGTHS))
        for (kind, features), row in ratios.items():
            print_row(f"{features}, {kind}", *(f"{figure(pair[column])}×" for pair in row))


def long_slopes(rows=3_000_000):
    print_header('`track(fields="slope")`, one thread', "ns a row", "fastest peer", "ratio")
    data = Data(*sample(rows, 1))
    for kind, options in KINDS.items():
        peers = {name: partial(run, data) for name, widest, run in PEERS[kind] if widest == 1}

        @one_thread()
        def ours(options=options):
            return LeastSquares(**options).track(data.X, data.y, fields="slope").slope[-1]

        times = {
            name: time / rows * 1e9
            for name, time in race({"ours": ours, **peers}, check=1e-6).items()
        }
        peer = min(peers, key=times.get)
        print_row(
            kind,
            times["ours"],
            f"{figure(times[peer])} ({peer})",
            f"{figure(times[peer] / times['ours'])}×",
        )


def over_keys(keys=5000, length=10, count=2000):
    print_header(
        f"{length} rows over {keys:,} string keys", "µs a batch", "over the same rows by `update`"
    )
    (X, y), names = sample(count * length, 1), [f"sensor-{key}" for key in range(keys)]
    x, chosen = X[:, 0], [names[key] for key in np.random.default_rng(1).integers(0, keys, len(y))]
    parts = [slice(start, start + length) for start in range(0, len(y), length)]
    batches, rows = (
        [(chosen[at], x[at], y[at]) for at in parts],
        list(zip(chosen, x.tolist(), y.tolist(), strict=True)),
    )
    for kind, options in {"growing": {}, "window of 50": {"window": 50}}.items():
        fleet = GroupedLeastSquares(**options)
        fleet.update_many(names * 60, *sample(60 * keys, 1))
        times = race(
            {
                "batches": partial(_each, fleet.update_many, batches),
                "rows": partial(_each, fleet.update, rows),
            }
        )
        print_row(
            kind, times["batches"] / count * 1e6, f"{figure(times['batches'] / times['rows'])}×"
        )


def main():
    by_length()
    long_slopes()
    over_keys()
