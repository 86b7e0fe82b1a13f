"""Inference, robustness and plots, each against the usual way to get the same thing."""

import time
from functools import partial

import matplotlib.figure
import numpy as np
import screamer
import statsmodels.api as sm
from statsmodels.regression.rolling import RollingOLS
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.stats.stattools import durbin_watson

from bench.timing import counted, figure, one_thread, print_header, print_row, race, sample
from streamlsq import GroupedLeastSquares, LeastSquares, plot, precompile


def _fit(X, y, **options):
    fit = LeastSquares(**options)
    fit.update_many(X, y)
    return fit


def _compare(label, rows, ours, rival, theirs, check=1e-6):
    times = race({"ours": ours, "theirs": theirs}, check=check)
    ours, theirs = (time / rows * 1e9 for time in times.values())
    print_row(label, ours, f"{figure(theirs)} ({rival})", f"{figure(theirs / ours)}×")


def _rolling_errors(features):
    X, y = sample(100_000, features)
    _compare(
        f"window with `stderr`, {counted(features)}",
        len(y),
        lambda: LeastSquares(window=200).track(X, y, fields=("params", "stderr")).stderr[-1],
        "`RollingOLS`",
        lambda: RollingOLS(y, sm.add_constant(X), 200).fit().bse[-1],
    )


def _rolling_quadratic():
    y = sample(2_000_000, 1)[1]
    x = np.arange(len(y), dtype=float)
    _compare(
        "rolling quadratic",
        len(y),
        lambda: LeastSquares(window=200, degree=2).track(x, y, fields="fitted").fitted[-1],
        "screamer `RollingPoly2`",
        lambda: screamer.RollingPoly2(200)(y)[-1],
        check=1e-3,
    )


def _diagnostics():
    X, y = sample(1_000_000, 1)

    def ours():
        fit = _fit(X, y, diagnostics=True, hac_lags=5)
        hc, hac = (fit.summary(errors=kind) for kind in ("hc0", "hac"))
        return [hc.durbin_watson, hc.breusch_pagan[0], hc.stderr[1], hac.stderr[1]]

    def theirs():
        fit = sm.OLS(y, design := sm.add_constant(X)).fit()
        hac = fit.get_robustcov_results("HAC", maxlags=5).bse[1]
        pagan = het_breuschpagan(fit.resid, design)[0]
        return [durbin_watson(fit.resid), pagan, fit.HC0_se[1], hac]

    _compare("four diagnostics, 1 feature", len(y), ours, "statsmodels", theirs)


def _predict(features):
    X, y = sample(8_000_000 // (features + 1), features)
    fit = _fit(X, y)
    coef, intercept = fit.coef, fit.intercept
    ours, theirs = (lambda: fit.predict(X)[-1]), (lambda: (X @ coef + intercept)[-1])
    _compare(f"`predict`, {counted(features)}", len(y), ours, "`X @ coef + intercept`", theirs)


def _huber(features):
    X, y = sample(500_000, features)
    rows = list(zip(X[:50_000].tolist(), y.tolist(), strict=False))

    def by_rows(**options):
        fit = LeastSquares(**options)
        for x, value in rows:
            fit.update(x, value)

    ways = {
        "`update`": (by_rows, len(rows)),
        "`track`": (lambda **options: LeastSquares(**options).track(X, y), len(y)),
        "`update_many`": (partial(_fit, X, y), len(y)),
    }
    for name, (feed, count) in ways.items():
        label = f"`huber` by {name}, {counted(features)}"
        _compare(label, count, partial(feed, huber=1.345), "our plain fit", feed, check=None)


def _slowest_update(rows, *, timed=False, grouped=False):
    X, y = sample(4 * rows, 1)
    window, spent = f"{rows}s" if timed else rows, np.empty(len(y))
    fit = (GroupedLeastSquares if grouped else LeastSquares)(window=window)
    update = partial(fit.update, "key") if grouped else fit.update
    precompile(window=window)
    for row, (x, value) in enumerate(zip(X[:, 0].tolist(), y.tolist(), strict=True)):
        start = time.perf_counter()
        update(x, value, time=row)
        spent[row] = time.perf_counter() - start
    median, worst = np.median(spent) * 1e6, max(spent[3:]) * 1e6
    label = f"`update`{' in a group' * grouped}, {'time ' * timed}window of {rows:,} rows"
    print_row(f"{label}: median / slowest", f"{median:.2f} / {worst:,.0f} µs")


def _draw(track):
    canvas = matplotlib.figure.Figure()
    plot.paths(track, ax=canvas.add_subplot(211))
    plot.errors(track, ax=canvas.add_subplot(212))
    canvas.draw_without_rendering()


def main():
    print_header("job", "ns a row", "against", "ratio")
    for features in (1, 4):
        _rolling_errors(features)
    _rolling_quadratic()
    _diagnostics()
    for features in (1, 4, 16):
        _predict(features)
    for features in (1, 4):
        _huber(features)

    print_header("job", "time")
    X, y = sample(1_000_000, 4)
    track = LeastSquares(window=500).track(X, y, fields=("params", "stderr", "zscore"))
    summary = race({"ours": _fit(X, y).summary}, rounds=500)["ours"]
    print_row("`summary()`, 4 features", f"{summary * 1e6:.0f} µs")
    drawing = race({"ours": partial(_draw, track)}, rounds=2)["ours"]
    print_row("drawing a million rows' paths and errors", f"{drawing:.2f} s")
    for window in (20, 1000, 10**6):
        _slowest_update(window)
    _slowest_update(10**6, timed=True)
    _slowest_update(10**6, timed=True, grouped=True)

    print_header("features", "`update_many` over merely reading the arrays, on one thread")
    for features in (1, 4, 16):
        X, y = sample(20_000_000 // (features + 1), features)
        calls = [one_thread()(partial(_fit, X, y)), lambda X=X, y=y: (X.max(), y.max())]
        fitting, reading = race(dict(enumerate(calls))).values()
        print_row(str(features), f"{figure(fitting / reading)}×")
