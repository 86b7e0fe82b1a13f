"""Pictures of fits and tracks. Each function returns the axes that it was given, or made."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlsq import LeastSquares, Track
from streamlsq.extras import require
from streamlsq.inputs.many_rows import read_column
from streamlsq.inputs.single_row import is_sequence

_BUCKETS = 2000  # more than a figure has pixel columns
_CURVE_POINTS = 200
_WEIGHT_STRETCHES = 40
_BAND = 1.96
_OUTLIER = 3.0
_POINTS, _LINE, _ALARM = "#64748b", "#2563eb", "#dc2626"


def _axes(ax: Any) -> Any:
    if ax is not None:
        return ax
    return require("matplotlib.pyplot", "plot").subplots(figsize=(8, 4.5), layout="constrained")[1]


def _literal(name: str) -> str:
    """A user's name, which matplotlib must neither typeset nor hide from the legend."""
    return ("\u200b" if name.startswith("_") else "") + name.replace("$", r"\$")


def _array(values: Any, name: str) -> NDArray[Any]:
    return read_column(values, name, None, times=name == "x").filled().ravel()


def _extremes(values: NDArray[Any]) -> NDArray[np.intp]:
    """The rows worth drawing: each bucket's least and greatest, so that spikes stay visible."""
    if len(values) <= 4 * _BUCKETS:
        return np.arange(len(values))
    size = -(-len(values) // _BUCKETS)
    buckets = np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)
    gaps = np.isnan(buckets)
    picks = np.where(gaps, np.inf, buckets).argmin(1), np.where(gaps, -np.inf, buckets).argmax(1)
    rows = np.arange(len(buckets)) * size + np.array(picks)
    return np.unique(np.append(rows, (0, len(values) - 1)).clip(max=len(values) - 1))


def _scatter(ax: Any, x: NDArray[Any], y: NDArray[Any]) -> None:
    rows = np.union1d(_extremes(y), np.arange(0, len(y), len(y) // (10 * _BUCKETS) + 1))
    size, alpha = (4, 0.8) if len(rows) < 500 else (2, 0.35)
    ax.plot(x[rows], y[rows], "o", ms=size, mew=0, alpha=alpha, color=_POINTS, label="data")


def _finish(ax: Any, x: NDArray[Any]) -> Any:
    if x.dtype.kind == "M":
        formatter = require("matplotlib.dates", "plot").ConciseDateFormatter
        ax.xaxis.set_major_formatter(formatter(ax.xaxis.get_major_locator()))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=5, frameon=False, borderaxespad=0.2)
    return ax


def typical_weight(model: LeastSquares, x: Any, y: NDArray[Any]) -> float:
    """The weight whose noise is that of the newest points about the curve; 1 if all weights are."""
    if not model._snapshot().value("weighted"):
        return 1.0
    residuals = y - model.predict(x)
    squares = residuals[np.isfinite(residuals)][-max(round(model.n_effective), 1) :] ** 2
    return float(model.sigma**2 / squares.mean()) if squares.any() and model.sigma else 1.0


def _band_weights(weight: Any, x: NDArray[Any], grid: NDArray[Any]) -> Any:
    """Along the range of x: the weight whose variance is the mean of the nearby points'."""
    if not is_sequence(weight):
        return weight
    weights = read_column(weight, "weight", len(x)).filled().ravel()
    used = np.flatnonzero(np.isfinite(x) & (weights > 0) & np.isfinite(weights))
    if not len(used):
        return np.nan
    rows, width = used[np.argsort(x[used])], grid[-1] - grid[0]
    places = (x[rows] - grid[0]) / width if width else np.zeros(len(rows))
    parts = np.array_split(np.arange(len(rows)), min(_WEIGHT_STRETCHES, len(rows)))
    centres, variances = zip(
        *((places[p].mean(), np.mean(1 / weights[rows[p]])) for p in parts), strict=True
    )
    return 1 / np.interp(np.linspace(0, 1, len(grid)), centres, variances)


def fit(
    model: LeastSquares,
    x: Any,
    y: Any,
    *,
    ax: Any = None,
    level: float = 0.95,
    kind: Any = "prediction",
    weight: Any = None,
) -> Any:
    """The data, with the fitted curve and its band; `level` and `kind` are as for `interval`.
    With several features it draws y against the fitted values.

    `weight` is one for the band, or one for each point. For a weighted fit it is by default
    the one that suits the scatter of the points.

    Examples
    --------
    >>> model = LeastSquares()
    >>> model.update_many(x := [0, 1, 2, 3], y := [1, 2, 2, 5])
    >>> fit(model, x, y).get_xlabel()
    'x'
    """
    ax, y, plan = _axes(ax), _array(y, "y"), model._lsq_store.plan
    if len(plan.schema.kinds) > 1:
        fitted = model.predict(x)
        _scatter(ax, fitted, y)
        centre = float(np.nanmean(fitted)) if np.isfinite(fitted).any() else 0.0
        ax.axline((centre, centre), slope=1, color=_LINE, label="a perfect fit")
        ax.set(xlabel="fitted", ylabel="observed")
        return _finish(ax, fitted)
    x = _array(next(iter(x.values())) if isinstance(x, dict) else x, "x")
    _scatter(ax, x, y)
    if len(known := x[np.isfinite(x)]):
        if plan.options.jump:  # the curve is the present level's
            away = np.flatnonzero(np.abs(y - model.predict(x)) > plan.options.jump)
            later = x[away[-1] + 1 :] if len(away) else known
            known = later[np.isfinite(later)] if np.isfinite(later).any() else known
        start, stop = known.min(), known.max()
        if x.dtype.kind == "M" and stop - start > np.timedelta64(1, "ms"):
            start, stop = start.astype("datetime64[us]"), stop.astype("datetime64[us]")
        steps = np.linspace(0, 1, 10 * _CURVE_POINTS if plan.spec.cyclic else _CURVE_POINTS)
        grid = start + (stop - start) * steps
        ax.plot(grid, model.predict(grid), color=_LINE, lw=2, label="fit")
        weights = typical_weight(model, x, y) if weight is None else _band_weights(weight, x, grid)
        low, high = model.interval(grid, level=level, kind=kind, weight=weights)
        label = f"{100 * level:g}% {kind} band"
        ax.fill_between(grid, low, high, color=_LINE, alpha=0.15, lw=0, label=label)
    if len(model.coef):
        ax.set_xlabel(_literal(plan.schema.feature_names()[0]))
    return _finish(ax, x)


def _positions(track: Track, x: Any, ax: Any) -> NDArray[Any]:
    if x is None:
        ax.set_xlabel("row")
        return np.arange(len(track))
    if len(x) != len(track):
        raise ValueError(f"x has {len(x):,} entries, but the track has {len(track):,} rows")
    return _array(x, "x")


def paths(
    track: Track, x: Any = None, *, ax: Any = None, terms: Sequence[str] | None = None
) -> Any:
    """Coefficients over the rows, or over `x`, with ±1.96 standard errors if `stderr` was tracked.

    `terms` names the parameters to draw: by default all but the intercept.

    Examples
    --------
    >>> track = LeastSquares().track([0, 1, 2, 3], [1, 2, 2, 5], fields=("params", "stderr"))
    >>> len(paths(track).lines)
    1
    """
    ax = _axes(ax)
    x = _positions(track, x, ax)
    default = track.names[len(track.names) - track.coef.shape[1] :] or track.names
    settled = []
    for name in default if terms is None else [terms] if isinstance(terms, str) else terms:
        if name not in track.names:
            raise ValueError(f"terms has {name!r}, but the parameters are {track.names}")
        values = track.params[:, track.names.index(name)]
        rows = _extremes(values)
        (line,) = ax.plot(x[rows], values[rows], lw=1.3, label=_literal(name))
        if "stderr" in track.fields:
            margin = _BAND * track.stderr[rows, track.names.index(name)]
            band = values[rows] - margin, values[rows] + margin
            ax.fill_between(x[rows], *band, color=line.get_color(), alpha=0.2, lw=0)
            # The first few rows' bands are so wide that they would flatten the rest.
            usual = np.nanquantile(margin, 0.9) if np.isfinite(margin).any() else 0
            settled += [values[rows] - usual, values[rows] + usual]
    if settled and np.isfinite(edges := np.concatenate(settled)).any():
        low, high = np.nanmin(edges), np.nanmax(edges)
        if high > low:
            ax.set_ylim(low - (high - low) / 20, high + (high - low) / 20)
    ax.set_ylabel("coefficient")
    return _finish(ax, x)


def errors(track: Track, x: Any = None, *, ax: Any = None, alarms: Any = None) -> Any:
    """Forecast errors: `zscore` with its outliers marked, or else `error`.

    `alarms` is a bool per row, as `Cusum.update_many` returns.

    Examples
    --------
    >>> track = LeastSquares().track([0, 1, 2, 3], [1, 2, 2, 5], fields="error")
    >>> errors(track).get_ylabel()
    'forecast error'
    """
    ax = _axes(ax)
    x, scored = _positions(track, x, ax), "zscore" in track.fields
    values = track.zscore if scored else track.error
    rows = _extremes(values)
    ax.plot(x[rows], values[rows], color=_POINTS, lw=0.7, label="z-score" if scored else "error")
    if scored:
        # Among many rows, some pass any fixed bound by chance.
        bound = max(_OUTLIER, float(np.sqrt(2 * np.log(max(len(values), 1)))))
        far = rows[np.abs(values[rows]) > bound]
        ax.plot(x[far], values[far], "o", ms=4, color="#f59e0b", label=f"beyond ±{bound:.1f}")
    if alarms is not None:
        if len(alarms) != len(track):
            raise ValueError(
                f"alarms has {len(alarms):,} entries, but the track has {len(track):,}"
            )
        fired = np.flatnonzero(alarms)
        fired = fired[np.unique(fired * _BUCKETS // max(len(track), 1), return_index=True)[1]]
        ax.vlines(
            x[fired],
            0,
            1,
            transform=ax.get_xaxis_transform(),
            color=_ALARM,
            lw=1,
            alpha=0.6,
            label="alarm",
            zorder=1,
        )
    ax.set_ylabel("forecast error, in standard deviations" if scored else "forecast error")
    return _finish(ax, x)
