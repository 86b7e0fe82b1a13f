"""One browser tab. It only draws what the recorder holds, so reloading loses nothing."""

import html
import itertools
from typing import Any

from bokeh.layouts import column, row
from bokeh.models import ColumnDataSource, Div, NumeralTickFormatter, PlainText, Select, Toggle
from bokeh.plotting import figure

from streamlsq.dashboard import view
from streamlsq.dashboard.recorder import Recorder

_REFRESH_MILLISECONDS = 200
_LISTED_KEYS = 2000
_DRAWN_TERMS = 8
_INK, _MUTED, _RULE = "#0f172a", "#64748b", "#e2e8f0"
_LINE, _OUTLIER, _ALARM = "#2563eb", "#f59e0b", "#dc2626"
_CARD = {"background": "white", "border": f"1px solid {_RULE}", "border-radius": "10px"}
_TEMPLATE = """{% block postamble %}<link rel="icon" href="data:,"><style>
body { background: #f1f5f9; padding: 14px 22px; font-family: system-ui, sans-serif; }
</style>{% endblock %}"""


def _source(*names: str) -> Any:
    return ColumnDataSource({name: [] for name in names})


def _text(content: str, **more: Any) -> Any:
    return Div(text=content, disable_math=True, **more)


def _tile(label: str, value: str, note: str) -> str:
    label, value, note = map(html.escape, (label, value, note))
    return (
        f'<div style="color:{_MUTED};font-size:13px">{label}</div>'
        f'<div style="color:{_INK};font-size:25px;font-weight:600;white-space:nowrap">{value}</div>'
        f'<div style="color:{_MUTED};font-size:12px">{note}</div>'
    )


def _chart(title: str, height: int, x_name: str, **more: Any) -> tuple[Any, Any]:
    """A figure, and the card that holds it. Users' names go where nothing is typeset."""
    chart = figure(
        height=height, sizing_mode="stretch_width", tools="", toolbar_location=None, **more
    )
    chart.xaxis.axis_label = PlainText(text=x_name)
    chart.outline_line_color = chart.axis.minor_tick_line_color = chart.xgrid.grid_line_color = None
    chart.axis.axis_line_color = chart.axis.major_tick_line_color = chart.ygrid.grid_line_color = (
        _RULE
    )
    chart.axis.major_label_text_color = chart.axis.axis_label_text_color = _MUTED
    chart.axis.axis_label_text_font_style = "normal"
    chart.x_range.range_padding = 0.02
    if x_name == "row":
        chart.xaxis.formatter = NumeralTickFormatter(format="0,0")
    heading = _text(f'<b style="color:{_INK};font-size:14px">{html.escape(title)}</b>')
    return chart, column(
        heading,
        chart,
        sizing_mode="stretch_width",
        margin=5,
        styles=_CARD | {"padding": "6px 12px"},
    )


class Page:
    def __init__(self, document: Any, recorder: Recorder, name: str, limit: float | None) -> None:
        self._recorder, self._name, self._limit = recorder, name, limit
        self._scene: view.Scene | None = None
        self._drawn: Any = None
        self._keys: dict[str, Any] = {}
        self._selector = Select(options=[], visible=recorder.grouped, width=180, align="center")
        self._selector.on_change("value", lambda attr, old, new: self._draw())
        self._pause = Toggle(label="Pause", width=90, align="center")
        self._pause.on_change(
            "active", lambda attr, old, new: self._pause.update(label="Resume" if new else "Pause")
        )
        card = _CARD | {"padding": "10px 16px"}
        self._tiles = [
            _text("", sizing_mode="stretch_width", styles=card)
            for _ in range(4 + (limit is not None))
        ]
        self._charts = column(sizing_mode="stretch_width")
        options = ", ".join(f"{key} {value}" for key, value in recorder.fit.options.items())
        heading = _text(
            f'<span style="color:{_INK};font-size:22px;font-weight:700">{html.escape(name)}</span>'
            f'<span style="color:{_MUTED}"> &ensp;streamlsq &ensp;{html.escape(options)}</span>',
            sizing_mode="stretch_width",
        )
        rows = (
            row(*items, sizing_mode="stretch_width")
            for items in ((heading, self._selector, self._pause), self._tiles)
        )
        document.title, document.template = "streamlsq", _TEMPLATE
        document.add_root(column(*rows, self._charts, sizing_mode="stretch_width"))
        document.add_periodic_callback(self._refresh, _REFRESH_MILLISECONDS)
        self._refresh()

    def _lay_out(self, scene: view.Scene) -> None:
        self._scene = scene
        self._data = [_source("x", "y"), _source("x", "y"), _source("x", "y", "low", "high")]
        points, outliers, curve = self._data
        axis = "datetime" if scene.is_time else "linear"
        chart, main = _chart(
            "Recent rows, the fit and its 95% band", 290, scene.x_name or "fitted", x_axis_type=axis
        )
        chart.varea("x", "low", "high", source=curve, color=_LINE, alpha=0.13)
        chart.scatter("x", "y", source=points, size=3, color=_MUTED, alpha=0.55, line_color=None)
        chart.scatter("x", "y", source=outliers, size=7, color=_OUTLIER)
        chart.line("x", "y", source=curve, color=_LINE, line_width=2.5)

        self._errors = [_source("x", "low", "high"), _source("x", "y"), _source("x")]
        spans, outliers, alarms = self._errors
        chart, errors = _chart("Forecast errors in σ: outliers amber, alarms red", 200, "row")
        chart.vspan("x", source=alarms, color=_ALARM, alpha=0.45)
        chart.segment("x", "low", "x", "high", source=spans, color=_MUTED, alpha=0.8)
        chart.scatter("x", "y", source=outliers, size=6, color=_OUTLIER)

        self._paths, cards = {}, [errors]
        # At a timestamp of 1970 the intercept only mirrors the slope.
        first = int(scene.is_time and len(scene.names) > 1)
        for index in range(first, min(len(scene.names), _DRAWN_TERMS)):
            self._paths[index] = source = _source("x", "y", "low", "high")
            chart, card = _chart(f"Coefficient: {scene.names[index]}", 200, "row")
            chart.varea("x", "low", "high", source=source, color=_LINE, alpha=0.18)
            chart.line("x", "y", source=source, color=_LINE, line_width=1.6)
            cards.insert(-1, card)
        lines = (
            row(*cards[start : start + 3], sizing_mode="stretch_width")
            for start in range(0, len(cards), 3)
        )
        self._charts.children = [main, *lines]

    def _list_keys(self) -> None:
        fleet: Any = self._recorder.fit
        if (
            min(len(fleet), _LISTED_KEYS) != len(self._keys)
            or self._keys.get(self._selector.value) not in fleet
        ):
            self._keys = {repr(key): key for key in itertools.islice(fleet, _LISTED_KEYS)}
            self._selector.options = [(label, str(key)) for label, key in self._keys.items()]
            if self._selector.value not in self._keys:
                self._selector.value = next(iter(self._keys), "")

    def _refresh(self) -> None:
        if not self._pause.active:
            if self._recorder.grouped:
                self._list_keys()
            self._draw()

    def _draw(self) -> None:
        key = self._keys.get(self._selector.value)
        if (fit := self._recorder.snapshot(key)) is None:
            return
        past = self._recorder.past(key)
        scene = view.scene_of(fit, past)
        if scene != self._scene:
            self._lay_out(scene)
        for tile, parts in zip(
            self._tiles, view.tiles(fit, scene, past, self._recorder.rate, self._limit), strict=True
        ):
            tile.text = _tile(*parts)
        if past is None or past is self._drawn:
            return
        self._drawn = past
        sources = (*self._data, *self._errors, *self._paths.values())
        columns = (
            *view.points_and_curve(fit, scene, past),
            *view.error_marks(past),
            *(view.path(past, i) for i in self._paths),
        )
        for source, data in zip(sources, columns, strict=True):
            source.data = data
