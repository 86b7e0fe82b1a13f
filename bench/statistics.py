"""Simulations: how often intervals cover, what huber saves, and how the alarm behaves."""

import numpy as np
import statsmodels.api as sm
from scipy import signal, stats

from bench.timing import print_header, print_row
from streamlsq import Cusum, GroupedLeastSquares, LeastSquares


def _coverage(rng, options, is_trend, runs=20_000, rows=150):
    times = np.tile(rng.exponential(1, rows).cumsum(), runs)
    x, weights = times if is_trend else rng.normal(size=len(times)), rng.uniform(0.2, 5, len(times))
    y = 1 + 2 * x + rng.normal(size=len(x)) / np.sqrt(weights)
    fleet, last = GroupedLeastSquares(**options), slice(rows - 1, None, rows)
    keys, fields = np.repeat(np.arange(runs), rows), ("params", "stderr", "low", "high")
    track = fleet.track(keys, x, y, weights=weights, times=times, fields=fields)
    margin = stats.t.ppf(0.975, fleet[0].summary().dof) * track.stderr[last, 1]
    inside = (track.low < y) & (y < track.high)
    return (np.abs(track.slope[last] - 2) < margin).mean(), inside[last].mean()


def _outlier_errors(rng, features, runs=200, rows=1000):
    errors = []
    for _ in range(runs):
        X, outliers = rng.normal(size=(rows, features)), rng.random(rows) < 0.1
        outliers[[0, 3]] = True
        y = rng.normal(size=rows) + outliers * rng.normal(30, 30, rows)  # every parameter is 0
        fits = LeastSquares(), LeastSquares(huber=1.345)
        for fit in fits:
            fit.update_many(X, y)
        errors.append([*(fit.params for fit in fits), sm.RLM(y, sm.add_constant(X)).fit().params])
    return np.sqrt(np.mean(np.square(errors), axis=(0, 2)))


def main():
    rng = np.random.default_rng(0)
    print_header("fit", "x", "slope covered", "next y covered")
    for options in ({}, {"window": 30}, {"halflife": 15}, {"halflife": "20s"}):
        for design in ("random", "time"):
            shares = _coverage(rng, options, design == "time")
            label = ", ".join(f"`{name}={value!r}`" for name, value in options.items())
            print_row(label or "growing", design, *(f"{share:.1%}" for share in shares))

    print_header("features", "plain", "`huber=1.345`", "statsmodels `RLM`")
    for features in (1, 4):
        print_row(str(features), *(f"{error:.3f}" for error in _outlier_errors(rng, features)))

    print_header("scores", "rows between alarms")
    scores = rng.normal(size=40_000_000)
    streams = {
        "no change": scores,
        "no change, autocorrelation 0.5": signal.lfilter([0.75**0.5], [1, -0.5], scores),
        **{f"shifted by {shift}σ": scores + shift for shift in (0.5, 1, 2)},
    }
    for label, stream in streams.items():
        print_row(label, len(stream) / Cusum().update_many(stream).sum())
