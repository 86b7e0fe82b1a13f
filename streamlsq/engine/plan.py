"""Turn options and a schema into what kernels take: a spec, rules, and an empty state."""

import functools
import math
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamlsq.engine import sizes
from streamlsq.inputs.cells import exact_ratio
from streamlsq.inputs.schema import Schema
from streamlsq.jit.compiler import Driver
from streamlsq.jit.known_objects import KNOWN_OBJECTS
from streamlsq.jit.layout import INTEGER, Shape
from streamlsq.jit.spec import WIDEST_CONSTANT, Spec
from streamlsq.kernels.calls.getters import spare_size
from streamlsq.kernels.rules import RULES
from streamlsq.kernels.scratch import WORK
from streamlsq.kernels.stages.abilities import Can, abilities_of
from streamlsq.kernels.stages.diagnostics import WAITING_ROWS
from streamlsq.kernels.stages.huber import first_refit
from streamlsq.kernels.stages.leaps import DECADES
from streamlsq.kernels.state import ROW, STATE, TALLY
from streamlsq.options import Options
from streamlsq.times import UNITS, duration_nanoseconds

Floats: TypeAlias = NDArray[np.float64]
Slots: TypeAlias = NDArray[np.int64]

LATE_HALF_LIVES = 64
_LONG_SILENCE = 4.0  # half-lives
_LONG_WEEKEND = 4 * UNITS["d"]
_GROWING_MEMORY = 2000  # rows
_UNSET_TIMES = ("last_time", "left", "wild_offset", "outdated_at")

# After a silence RLS keeps this much of what it knew, so it has an answer in every direction.
_FILTER_LEAST_DECAY = 2.0**-60


def _span(value: float | str | None) -> float:
    """In rows or nanoseconds."""
    if isinstance(value, str):
        return duration_nanoseconds(value, "duration")
    return math.inf if value is None else value


class Plan:
    """Everything about a fit that no row changes. Get one from `plan_for`."""

    def __init__(self, options: Options, schema: Schema, is_filter: bool) -> None:
        self.options, self.schema, self.is_filter = options, schema, is_filter
        self.m = schema.terms(options) + 1
        self.spec = Spec(
            width=self.m if self.m <= WIDEST_CONSTANT else 0,
            polynomial=options.expands_x,
            decays=options.decays,
            windowed=options.window is not None,
            huber=options.huber is not None,
            # A window has its rows, so it works its diagnostics out when they are read.
            diagnostics=options.diagnostics and options.window is None,
            cyclic=options.period is not None,
            ar1=options.noise == "ar1",
            jumps=options.jump is not None,
            gapped=options.timed and not (options.decays or options.window),
        )
        self.inference_spec = self.spec._replace(inference=True)
        self.shape = shape = Shape(self.spec, self.m)
        self.names = schema.parameter_names(options)
        self.widths = {"row": (), "parameter": (len(self.names),), "term": (self.m - 1,)}
        self.state, self.work, self.row = STATE.places(shape), WORK.places(shape), ROW.places(shape)
        self.work_size, self.row_size = WORK.size(shape), ROW.size(shape)
        self.state_size, self.tally_size = STATE.size(shape), TALLY.size(shape)
        self.span = _span(options.window)
        must_fill = options.min_samples is None and isinstance(options.window, int)
        self.min_position = self.span if must_fill else 0
        self.has_slope = len(schema.kinds) == options.degree == 1
        self.is_adjusted = options.ridge > 0 or not options.fit_intercept
        self.abilities = abilities_of(options)
        self.runs_as_line = (
            self.has_slope
            and Can.RUN_AS_LINE in self.abilities
            and not (self.spec.windowed and self.spec.decays)
        )
        self.stride = self.m + 4
        self.segment = max(sizes.SEGMENT_ROWS, 16 * self.stride)
        self.warm_up = max(64, 10 * len(self.names))
        self.x_limit = self.y_limit = 1e50 if options.diagnostics else 1e100
        if options.degree > 1:
            self.x_limit **= 1 / options.degree
        self.rules = np.zeros(RULES.size(shape))
        self.shortcuts: dict[Any, Any] = {}  # what `engine.brief` has prepared for batches
        self._successor: Plan | None = None
        self._linked: set[str] = set()
        self.spare_work = np.empty(spare_size(shape))
        for name, value in self._rules().items():
            self.set_rule(self.rules, name, value)

    def set_rule(self, rules: Floats, name: str, value: Any) -> None:
        is_integer = RULES.kinds.get(name, INTEGER) == INTEGER
        (rules.view(np.int64) if is_integer else rules)[RULES.places(self.shape)[name]] = value

    def knowing(self, schema: Schema) -> "Plan":
        """The plan for what more has been learnt about the columns."""
        if schema == self.schema:
            return self
        latest = self._successor
        if latest is None or schema != latest.schema:  # which is quicker than hashing the options
            latest = self._successor = plan_for(self.options, schema, self.is_filter)
        return latest

    def check_has_slope(self) -> None:
        if not self.has_slope:
            raise ValueError(f"slope needs one feature and degree 1; use coef for {self.names}")

    def link(self, name: str, kernel: Driver, spec: Spec | None = None) -> None:
        """Let compiled calls reach a kernel for this spec, by its name in `COMMON`."""
        if not self.is_linked(name):
            self.set_rule(self.rules, name, kernel.address(spec or self.spec))
            self._linked.add(name)

    def is_linked(self, name: str) -> bool:
        return name in self._linked

    def check_has_one_feature(self, reading: str) -> None:
        if (count := len(self.schema.kinds)) != 1:
            raise ValueError(f"{reading} needs one feature, but the fit has {count}")

    @property
    def frequencies(self) -> Floats:
        """Of each sine in its own place, with the low part in its cosine's."""
        options, by_term = self.options, [0.0] * self.options.degree
        for period in options.periods:
            length = Fraction(_span(period)) / (
                UNITS[options.time_unit] if isinstance(period, str) else 1
            )
            for harmonic in range(1, options.harmonics + 1):
                by_term += exact_ratio(*(harmonic / length).as_integer_ratio())
        return np.array([*by_term, 0.0])

    def _least_memory(self, rate: float) -> float:
        """In rows; 0 where that depends on how fast they come."""
        if self.options.forgets_by_time:
            return 0.0
        rows = min(self.span, 2 / (rate * math.log(2)) if rate else math.inf)
        return rows if math.isfinite(rows) else _GROWING_MEMORY

    def _least_rows(self) -> int:
        options = self.options
        if options.min_samples is not None:
            return int(max(options.min_samples, 1))
        half_window = -(-options.window // 2) if isinstance(options.window, int) else 0
        return max(1 if options.ridge else len(self.names), half_window)

    def _rules(self) -> dict[str, Any]:
        options, kinds = self.options, self.schema.kinds
        rate = -math.log2(options.forgetting) if options.forgetting else 1 / _span(options.halflife)
        late_spans = [self.span if isinstance(options.window, str) else math.inf]
        if by_time := isinstance(options.halflife, str):
            late_spans.append(math.nextafter(LATE_HALF_LIVES * _span(options.halflife), math.inf))
        # Two doubles hold a timestamp to about the square of float64's rounding.
        rounding = [2.0**-104 if kind in ("integer", "timestamp") else 1.0 for kind in kinds]
        lag_span = min(
            late_spans[0], _LONG_SILENCE * _span(options.halflife) if by_time else math.inf
        )
        if options.max_gap and not options.forgets_by_time:
            late_spans, lag_span = [DECADES], DECADES
        leap = min(lag_span, _span(options.max_gap))
        forgets = options.decays or options.window
        return {
            "width": self.m,
            "intercept": options.fit_intercept,
            "degree": options.degree,
            "keeps_greatest_x": kinds == ("timestamp",) and not (forgets or options.timed),
            "ridge": options.ridge,
            "adjusted": self.is_adjusted,
            "min_samples": 0 if self.is_filter else self._least_rows(),
            "min_position": self.min_position,
            "refuses_missing": options.missing == "raise",
            "refuses_late": options.late == "raise",
            "x_limit": self.x_limit,
            "y_limit": self.y_limit,
            "timed": options.timed,
            "late_span": min(late_spans),
            "max_gap": _span(options.max_gap),
            "lag_span": lag_span,
            "leap": leap,
            "long_leap": max(leap, _LONG_WEEKEND),
            "forgets_by_time": options.forgets_by_time,
            "wild_leap": max(leap, UNITS["y"]),
            "long_silence": _LONG_SILENCE if options.counts_afresh else math.inf,
            "span": self.span,
            "span_is_time": isinstance(options.window, str),
            # Rounding left by a departed row grows with its distance to the power 2·degree,
            # and features that drift together magnify it.
            "reuse": 0.5 if len(kinds) > 1 else 4 / max(options.degree, 2) ** 2,
            "most_rows": self.most_rows,
            "stride": self.stride,
            "segment": self.segment,
            "rate": rate,
            "rate_is_time": by_time,
            "unit_decay": options.forgetting or 2.0**-rate,
            "least_decay": _FILTER_LEAST_DECAY if self.is_filter else 0.0,
            "threshold": options.huber or 0.0,
            "warm_up": self.warm_up,
            "memory": self._least_memory(rate),
            "lags": options.hac_lags,
            "jump": options.jump or 0.0,
            "time_column": kinds.index("timestamp") if "timestamp" in kinds else -(len(kinds) > 1),
            "harmonics": options.harmonics,
            **({"frequencies": self.frequencies} if self.spec.cyclic else {}),
            "rounding": (rounding + [1.0] * self.m)[: self.m],
            "knows_kinds": None not in kinds,
            "knows_clock": self.schema.clock is not None,
            "names": id(self.schema.names) if self.schema.names else 0,
            "timestamps": kinds.count("timestamp"),
            "is_timestamp": [kind == "timestamp" for kind in kinds],
            "per_unit": exact_ratio(1, UNITS[options.time_unit]),
            "has_slope": self.has_slope,
            "spare_work": id(self.spare_work),
            "single_row.before": 1,
            **{name: id(known) for name, known in KNOWN_OBJECTS.items()},
        }

    def empty_states(self, count: int) -> Floats:
        states = np.zeros((count, self.state_size))
        states[:, self.state["clock"]] = math.nan
        for name in _UNSET_TIMES if self.spec.may_have_clock else ():
            states[:, self.state[f"guard.{name}"]] = math.nan
        if self.spec.huber:
            states[:, self.state["robust.next_refit"]] = first_refit(self.m)
            states[:, self.state["robust.recent"]] = math.inf
            states[:, self.state["robust.ranked"]] = math.inf
        return states

    @property
    def most_rows(self) -> float:
        """The most that a ring comes to hold."""
        if self.spec.windowed:
            return math.inf if isinstance(self.options.window, str) else self.span
        if self.spec.huber:
            return self.warm_up
        return 2 * max(self.options.hac_lags, 1) + WAITING_ROWS

    @property
    def longest_step(self) -> float:
        """Roughly the nanoseconds of a row that rebuilds a row window, or refits for Huber."""
        rows = 20 * self.warm_up if self.spec.huber else self.most_rows
        return rows * self.row_cost if math.isfinite(rows) else 0.0

    @functools.cached_property
    def row_cost(self) -> float:
        """Roughly the nanoseconds that a row takes in the row pipeline, to size jobs by."""
        cost = (15 + 6 * self.m + 0.4 * self.m**2) * (1 + self.spec.decays)
        cost *= 1 + 2 * self.spec.windowed + self.spec.huber
        if self.options.ridge:
            cost *= self.m
        if self.spec.ar1 or self.spec.jumps:
            cost *= 2 + self.m * (self.spec.ar1 and self.spec.jumps)
        if self.spec.diagnostics:
            cost += (self.m + 1) ** 4 + self.options.hac_lags * (self.m + 1) ** 2
        return cost


@functools.lru_cache(maxsize=256)
def plan_for(options: Options, schema: Schema, is_filter: bool = False) -> Plan:
    return Plan(options, schema, is_filter)
