"""Simulations of intervals, outliers, correlated noise, filling disks and alarms."""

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


def _correlated(rng, rho, *shape):
    fresh = rng.normal(size=shape)
    fresh[..., 1:] *= (1 - rho**2) ** 0.5
    return signal.lfilter([1], [1, -rho], fresh)


def _correlated_slopes(rng, options, rows, is_trend, rho, runs=10_000):
    """The share covered with and without allowing for the noise, and the ratio of the errors."""
    x = np.tile(np.arange(rows), (runs, 1)) if is_trend else _correlated(rng, 0.95, runs, rows)
    y, shares, errors = _correlated(rng, rho, runs, rows), [], []
    for noise in ("ar1", "independent"):
        fleet = GroupedLeastSquares(noise=noise, **options)
        fleet.update_many(np.repeat(np.arange(runs), rows), x.ravel(), y.ravel())
        table, quantile = fleet.table(), stats.t.ppf(0.975, fleet[0].summary().dof)
        shares.append(100 * np.mean(np.abs(table["x"]) < quantile * table["x_stderr"]))
        errors.append(table["x"].std())
    return f"{shares[0]:.1f} ({shares[1]:.0f}); {errors[0] / errors[1]:.2f}"


def _disks(rng, noise, rho, disks=4000):
    start, hour = np.datetime64("2027-01-01", "h"), np.timedelta64(1, "h")
    hours, later = np.arange(336), np.arange(335, 1400, 0.1)
    rate, phase = rng.uniform(1.5, 2.5, (disks, 1)) / 24, rng.uniform(0, 24, (disks, 1))
    cleaned = np.where(rng.random((disks, 1)) < 1 / 3, rng.integers(240, 335, (disks, 1)), 0)

    def used(at):
        return 50 + rate * (at - 335) + np.sin((at - phase) * np.pi / 12) + 20 * (at < cleaned)

    fleet = GroupedLeastSquares(halflife="2d", period="1d", jump=5, noise=noise)
    y = used(hours) + 0.2 * _correlated(rng, rho, disks, 336)
    fleet.update_many(np.repeat(np.arange(disks), 336), np.tile(start + hours, disks), y.ravel())
    table, truth = fleet.table(limit=100), later[np.argmax(used(later) >= 100, axis=1)]
    when, first, last = ((table[name] - start) / hour for name in ("when", "earliest", "latest"))
    held = np.mean((first <= truth) & (truth <= last))
    return f"{np.median(np.abs(when - truth)):.1f}", f"{held:.1%}"


def _alarms(rng):
    print_header("autocorrelation", "rows between false alarms", "new alarms that fire in 500 rows")
    for rho in (0, 0.5, 0.9, 0.98):
        spacing = 4e7 / Cusum().update_many(_correlated(rng, rho, 40_000_000)).sum()
        early = np.mean(
            [Cusum().update_many(run).any() for run in _correlated(rng, rho, 5000, 500)]
        )
        print_row(str(rho), spacing, f"{early:.0%}")
    print_header("shift", "rows until the alarm")
    for shift in (1, 2):
        scores = rng.normal(size=(10_000, 2200)) + shift * (np.arange(2200) >= 2000)
        fired = np.array([Cusum().update_many(run)[2000:] for run in scores])
        print_row(f"{shift}σ", np.where(fired.any(axis=1), fired.argmax(axis=1) + 1, 200).mean())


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

    rhos = (0, 0.5, 0.9, 0.95, 0.98)
    print_header("fit, x", *(f"ρ = {rho}" for rho in rhos))
    fits = {"300 rows": ({}, 300), "72 rows": ({}, 72), "`halflife=100`": ({"halflife": 100}, 800)}
    for label, fit in fits.items():
        for design in ("time", "moving"):
            cells = (_correlated_slopes(rng, *fit, design == "time", rho) for rho in rhos)
            print_row(f"{label}, {design}", *cells)

    print_header("noise's ρ", "`noise`", "median error, hours", "range holds the truth")
    for rho, noise in ((0, "independent"), (0, "ar1"), (0.8, "independent"), (0.8, "ar1")):
        print_row(str(rho), noise, *_disks(rng, noise, rho))
    _alarms(rng)
