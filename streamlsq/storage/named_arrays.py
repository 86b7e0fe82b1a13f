"""A table as logical values. The saved names stay fixed, however the kernels' layout changes."""

import numpy as np

from streamlsq.engine.plan import Floats, Plan, plan_for
from streamlsq.engine.table import Table
from streamlsq.inputs.schema import Schema, shaped
from streamlsq.options import Options
from streamlsq.storage.envelope import VERSION, Saved


def _factor(saved: str, kept: str, *parts: str) -> dict[str, str]:
    names = {
        "weight": "weight",
        "mean": "high",
        "mean_low": "low",
        "pivots": "pivots",
        "upper": "upper",
    }
    return {saved + name: f"{kept}.{names[name]}" for name in parts or names}


# Saved name: field. Whatever is left out is a cache, or says where in memory something lies.
_STATE_FIELDS = {
    **{name: name for name in ("position", "skipped", "clock", "clock_low", "latest_x")},
    **{name: name for name in ("weighted", "log_weight")},
    **{
        name: f"tally.{name}"
        for name in ("count", "origin", "stamp", "stamp_low", "mass", "square_mass")
    },
    **_factor("", "tally.factor"),
    **_factor("second.", "tally.second"),
    **{
        f"window.{name}": f"window.{name}"
        for name in ("peaks", "peak_weight", "anchors", "terms_served", "withdrawn", "front")
    },
    "held": "ring.held",
    **{f"huber.{name}": f"robust.{name}" for name in ("seen", "next_refit", "errors", "recent")},
    "sums.origin": "sums.basis.origin",
    **_factor("sums.", "sums.basis.factor", "mean", "mean_low", "upper"),
    **{f"sums.{name}": f"sums.{name}" for name in ("fourth", "lagged", "third", "plain", "steps")},
}
_GUARD_FIELDS = {
    f"guard.{name}": f"guard.{name}"
    for name in (
        *("last_time", "last_time_low", "confirmed_at", "left", "left_confirmed", "wild_offset"),
        *("rivals", "rivals_since", "rivals_latest", "rivals_in_order"),
        *("rivals_until", "outdated_at", "wild_until"),
    )
}
_POINT = {
    **{name: name for name in ("weight", "position", "time", "time_low")},
    "values": "high",
    "values_low": "low",
}
_FIELDS_SINCE_2 = {
    **_factor("steps.", "tally.steps.factor"),
    **_factor("steps.second.", "tally.steps.second"),
    "steps.cuts": "tally.steps.cuts",
    **{
        f"{end}.{name}": f"{end}.{kept}"
        for end in ("first", "last")
        for name, kept in _POINT.items()
    },
    **{f"spacing.{name}": f"spacing.{name}" for name in ("count", "positions", "times")},
    **{name: name for name in ("window.step_peaks", "jumps_seen", "jumps_running")},
    **{f"levels.{name}": f"tally.levels.{name}" for name in ("weight", "spent")},
}
_ORDER_FIELDS = {f"window.{name}": f"window.{name}" for name in ("heaped", "paid_until")}
_SILENCE_FIELDS = {name: name for name in ("stale", "first_stamp")}
_ROW_FIELDS = {
    **{f"rows.{name}": kept for name, kept in _POINT.items()},
    **{f"rows.{name}": name for name in ("given_weight", "folded", "link")},
    **{f"rows.before.{name}": f"before.{kept}" for name, kept in _POINT.items()},
}
_COUNTS = (
    "position",
    "skipped",
    "count",
    "held",
    "window.front",
    "huber.seen",
    "huber.next_refit",
    "huber.errors",
    "spacing.count",
)


def _present(fields: dict[str, str], places: dict[str, int | slice]) -> dict[str, int | slice]:
    found = {name: places[field] for name, field in fields.items() if field in places}
    return {name: at for name, at in found.items() if isinstance(at, int) or at.stop > at.start}


def _state_places(plan: Plan, version: int = VERSION) -> dict[str, int | slice]:
    fields = dict(_STATE_FIELDS)
    if version > 1:
        fields |= _FIELDS_SINCE_2
        fields |= _GUARD_FIELDS if plan.options.timed else {}
        fields |= _ORDER_FIELDS if isinstance(plan.options.window, str) else {}
        fields |= _SILENCE_FIELDS if plan.options.counts_afresh else {}
    return _present(fields, plan.state)


def _complete_format_1(table: Table) -> None:
    """Its clock is believed, and taken to be the time of its newest row."""
    if table.plan.options.timed:
        table.field("guard.last_time")[:] = table.field("clock")
        table.field("guard.last_time_low")[:] = table.field("clock_low")
    if table.plan.options.counts_afresh:
        table.field("first_stamp")[:] = np.nan


def table_as_saved(kind: str, table: Table) -> Saved:
    plan, schema = table.plan, table.plan.schema
    arrays = {name: table.states[:, at] for name, at in _state_places(plan).items()}
    if plan.spec.has_ring:
        rows = table.held_rows(np.arange(len(table.states)))[0]
        arrays |= {name: rows[:, at] for name, at in _present(_ROW_FIELDS, plan.row).items()}
    header = {
        "kind": kind,
        "options": dict(vars(plan.options)),
        "features": list(schema.kinds) if shaped(schema) else None,
        "names": schema.names or None,
        "clock": schema.clock,
    }
    return Saved(header, arrays)


def _plan(saved: Saved, is_filter: bool) -> Plan:
    header, options = saved.header, Options.checked(saved.header["options"])
    kinds, names, clock = header["features"], header["names"], header["clock"]
    if not {*(kinds or ()), clock} <= {"number", "integer", "timestamp", None}:
        raise ValueError(f"unknown kinds of column, {kinds} and {clock}")
    if kinds is None:
        return plan_for(options, Schema((None,), (), clock), is_filter)
    if names is not None and [type(name) for name in names] != [str] * len(kinds):
        raise ValueError("the names do not match the features")
    schema = Schema(tuple(kinds), names and tuple(names), clock).checked(options, "the header")
    return plan_for(options, schema, is_filter)


def _taken(
    saved: Saved, places: dict[str, int | slice], length: int
) -> list[tuple[int | slice, Floats]]:
    return [
        (at, saved.take(name, length, *(() if isinstance(at, int) else (at.stop - at.start,))))
        for name, at in places.items()
    ]


def _check_counts(saved: Saved, plan: Plan) -> None:
    """Kernels index by these, so they are checked whatever the checksum says."""
    arrays = saved.arrays
    for name in _COUNTS:
        counts = arrays.get(name, np.zeros(0))
        if not ((counts >= 0) & (counts <= 2**53) & (counts == np.floor(counts))).all():
            raise ValueError(f"{name} must be whole numbers")
    if not plan.spec.has_ring:
        return
    held = arrays["held"]
    valid = held <= plan.most_rows
    if plan.spec.windowed:
        valid &= (arrays["window.front"] <= held) & (arrays["count"] == held)
    if "window.heaped" in arrays:
        valid &= np.isin(arrays["window.heaped"], (0, 1))
    if plan.spec.huber:
        seen = arrays["huber.seen"]
        valid &= (seen == plan.warm_up) | ((held <= seen) & (seen < plan.warm_up))
    if not valid.all():
        raise ValueError("the number of rows held does not fit the options")


def table_from_saved(saved: Saved, slots: int, *, is_filter: bool = False) -> Table:
    plan = _plan(saved, is_filter)
    fields = _taken(saved, _state_places(plan, saved.version), slots)
    _check_counts(saved, plan)
    table = Table.empty(plan, slots)
    for at, values in fields:
        table.states[:, at] = values
    if saved.version == 1:
        _complete_format_1(table)
    if plan.spec.windowed:  # any front gives the same fit, and there is room for one so long
        table.field("window.front").clip(max=plan.segment, out=table.field("window.front"))
    if plan.spec.huber:
        table.field("robust.ranked")[:, :-1] = np.sort(table.field("robust.recent"))
    if plan.spec.has_ring:
        held, total = saved.arrays["held"].astype(np.int64), int(saved.arrays["held"].sum())
        fields = _taken(saved, _present(_ROW_FIELDS, plan.row), total)
        rows = np.zeros((total, plan.row_size))
        for at, values in fields:
            rows[:, at] = values
        table.house(np.arange(slots), rows, held)
    return table
