"""What the options for real sensors cost, against a plain fit and against statsmodels."""

from functools import partial

import numpy as np
import statsmodels.api as sm

from bench.peers import HALFLIFE, WINDOW
from bench.timing import counted, figure, print_header, print_row, race, sample
from streamlsq import GroupedLeastSquares, LeastSquares

MEMORIES = {"growing": {}, "decayed": {"halflife": HALFLIFE}, "window": {"window": WINDOW}}


def _feed(X, y, options, **more):
    LeastSquares(**options).update_many(X, y, **more)


def _update_and_read(fit, rows):
    for x, y in rows:
        fit.update(x, y)
        fit.slope if type(x) is float else fit.coef


def _over_plain(run, options, **more):
    times = race(
        {noise: run(options | {"noise": noise}) for noise in ("ar1", "independent")}, **more
    )
    return f"{figure(times['ar1'] / times['independent'])}×"


def _against_plain():
    print_header(
        '`noise="ar1"` over plain', "`update_many`", "timestamps, 5% missing", "`update`, then read"
    )
    for features in (1, 4, 12):
        X, y = sample(12_000_000 // (features + 1), features)
        x, gappy = X[:, 0] if features == 1 else X, np.where(np.arange(len(y)) % 20, y, np.nan)
        stamps = np.arange(len(y)).astype("datetime64[s]")
        rows = list(zip(x[:2000].tolist(), y[:2000].tolist(), strict=True))
        for name, memory in MEMORIES.items():
            timed = {option: f"{span}s" for option, span in memory.items()} or {"max_gap": "1d"}
            print_row(
                f"{counted(features)}, {name}",
                _over_plain(partial(partial, _feed, x, y), memory),
                _over_plain(
                    lambda o, x=x, y=gappy, t=stamps: partial(_feed, x, y, o, times=t), timed
                ),
                _over_plain(
                    lambda o, rows=rows: partial(_update_and_read, LeastSquares(**o), rows),
                    memory,
                    rounds=30,
                    pause=0,
                ),
            )


def _against_glsar(rows=20_000, window=300, refits=50):
    X, y = sample(rows, 1)
    design = sm.add_constant(X)

    def refit():
        for stop in range(window, window + refits):
            sm.GLSAR(y[stop - window : stop], design[stop - window : stop], 1).iterative_fit(10)

    def track():
        LeastSquares(noise="ar1", window=window).track(X, y, fields=("params", "stderr"))

    ours, theirs = race({"ours": track, "GLSAR": refit}).values()
    label = f"`track` with errors, window of {window}"
    print_row(
        label, f"{figure(ours / rows * 1e9)} ns a row", f"{figure(theirs / refits / ours * rows)}×"
    )


def _times_to_a_limit(keys=100_000, hours=72):
    rng, hour = np.random.default_rng(0), np.repeat(np.arange(hours), keys)
    y = 50 + np.tile(rng.uniform(-0.02, 0.1, keys), hours) * hour + np.sin(hour * np.pi / 12)
    y += rng.normal(0, 0.3, len(y))
    disk = {"halflife": "2d", "period": "1d", "jump": 10}
    for label, options in {
        "a line": {},
        "a cycle and jumps": disk,
        "those and AR(1) noise": disk | {"noise": "ar1"},
    }.items():
        fleet = GroupedLeastSquares(**options)
        fleet.update_many(np.tile(np.arange(keys), hours), hour.astype("datetime64[h]"), y)
        (seconds,) = race({label: partial(fleet.table, limit=100)}, rounds=3).values()
        print_row(f"`table(limit=100)`, {keys:,} keys: {label}", f"{figure(seconds)} s", "")


def main():
    _against_plain()
    print_header("job", "time", "refitting `GLSAR` over ours")
    _against_glsar()
    _times_to_a_limit()
