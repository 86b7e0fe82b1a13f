"""The numbers on the page at one moment. This module knows nothing of Bokeh."""

import math
from typing import Any, NamedTuple

import numpy as np

from streamlsq import LeastSquares
from streamlsq.dashboard.history import Past
from streamlsq.plot import typical_weight

OUTLIER = 3.5
_BAND = 1.96
_CURVE_POINTS = 80
_SPANS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


class Scene(NamedTuple):
    """What the page's layout depends on."""

    names: tuple[str, ...]
    x_name: str | None  # None for several features, which are drawn as y against fitted
    is_time: bool


def scene_of(fit: LeastSquares, past: Past | None) -> Scene:
    features = fit._lsq_store.plan.schema.feature_names()
    if len(features) > 1:
        return Scene(fit.names, None, False)
    is_time = past is not None and past.features[0].dtype.kind == "M"
    return Scene(fit.names, features[0] if len(fit.coef) else "x", is_time)


def _drawn(x: Any) -> Any:
    """Bokeh's datetime axes take milliseconds."""
    return (x - np.datetime64(0, "ms")) / np.timedelta64(1, "ms") if x.dtype.kind == "M" else x


def _columns(fit: LeastSquares, past: Past) -> dict[str, Any]:
    return dict(zip(fit.names[-len(past.features) :], past.features, strict=True))


def points_and_curve(fit: LeastSquares, scene: Scene, past: Past) -> tuple[dict[str, Any], ...]:
    x = past.features[0] if scene.x_name else fit.predict(_columns(fit, past))
    far, known = np.abs(past.zscore) > OUTLIER, x[np.isfinite(x)]
    curve: dict[str, Any] = {name: [] for name in ("x", "y", "low", "high")}
    if len(known):
        in_fit = known[-max(fit.n, 2) :]
        start, stop = in_fit.min(), in_fit.max()
        if scene.is_time:
            start, stop = start.astype("datetime64[us]"), stop.astype("datetime64[us]")
        grid = start + (stop - start) * np.linspace(0, 1.1, _CURVE_POINTS)
        weight = typical_weight(fit, x if scene.x_name else _columns(fit, past), past.y)
        if scene.x_name:
            y, (low, high) = (
                fit.predict(grid),
                fit.interval(grid, weight=weight),
            )
        else:
            margin = _BAND * fit.sigma / math.sqrt(weight)
            y, low, high = grid, grid - margin, grid + margin
        curve = {"x": _drawn(grid), "y": y, "low": low, "high": high}
    return {"x": _drawn(x), "y": past.y}, {"x": _drawn(x[far]), "y": past.y[far]}, curve


def path(past: Past, index: int) -> dict[str, Any]:
    margin = _BAND * past.stderr[:, index]
    shown = np.isfinite(past.params[:, index])
    if np.isfinite(margin).any():  # the first rows' vast bands would flatten the rest
        shown &= ~(margin > 20 * np.nanmedian(margin)) | (
            np.arange(len(margin)) > len(margin) // 10
        )
    y, margin = past.params[shown, index], np.nan_to_num(margin[shown])
    return {"x": past.row[shown], "y": y, "low": y - margin, "high": y + margin}


def error_marks(past: Past) -> tuple[dict[str, Any], ...]:
    rows, z = np.tile(past.row, 2), np.concatenate((past.lowest, past.highest))
    # A long bucket's extreme passes any fixed bound by chance.
    bound = max(OUTLIER, math.sqrt(2 * math.log(past.bucket[-1] + 1)))
    spans = {"x": past.row, "low": np.minimum(past.lowest, 0), "high": np.maximum(past.highest, 0)}
    return (
        spans,
        {"x": rows[np.abs(z) > bound], "y": z[np.abs(z) > bound]},
        {"x": past.row[past.alarms]},
    )


def _tile_number(value: float, digits: int = 4) -> str:
    return f"{value:,.{digits}g}" if math.isfinite(value) else "–"


def _time_to(fit: LeastSquares, limit: float, latest: Any) -> str:
    found = fit.time_to(limit=limit)
    if found.state != "approaching":
        return {"reached": "reached", "never": "not on this trend", "unknown": "–"}[found.state]
    if not isinstance(found.when, np.datetime64):
        return _tile_number(found.when - latest)
    seconds = float(_drawn(found.when) - _drawn(latest)) / 1000
    unit, length = next((span for span in _SPANS if seconds >= 2 * span[1]), _SPANS[-1])
    return f"{seconds / length:,.1f} {unit}"


def tiles(
    fit: LeastSquares, scene: Scene, past: Past | None, rate: float, limit: float | None
) -> list[tuple[str, str, str]]:
    """Each tile's label, figure and small print."""
    level, slope, error, wait = math.nan, math.nan, math.nan, "–"
    if len(fit.coef) and (scene.x_name is None or len(fit.coef) == 1):
        slope, error = fit.coef[0], fit.stderr[-len(fit.coef)]
    known: Any = np.flatnonzero(np.all([np.isfinite(c) for c in past.features], 0)) if past else []
    if past and len(known):
        latest = [column[known[-1]] for column in past.features]
        level = fit.predict(latest[0] if scene.x_name else latest)
        if scene.x_name and len(fit.coef) > 1:
            slope = fit.derivative(latest[0])
        if scene.x_name and limit is not None:
            wait = _time_to(fit, limit, latest[0])
    per = (
        fit.options.get("time_unit", "s")
        if scene.is_time
        else scene.x_name or fit.names[-len(fit.coef)]
    )
    shown = [
        ("Level", _tile_number(level, 5), f"noise σ {_tile_number(fit.sigma, 3)}"),
        ("Slope", _tile_number(slope) + f" ± {error:.2g}" * math.isfinite(error), f"per {per}"),
        ("R²", _tile_number(fit.r2), f"{fit.n:,} rows in the fit"),
        ("Rows a second", f"{rate:,.0f}", f"{fit.n_seen:,} seen, {fit.n_skipped:,} skipped"),
    ]
    if limit is not None:
        shown.append((f"Time to {limit:g}", wait, "if the trend holds"))
    return shown
