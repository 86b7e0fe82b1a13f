"""What a fit has learnt about its columns, and whether new input agrees with that."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

from streamlsq.inputs.cells import Kind
from streamlsq.options import MAX_CORRELATED_TERMS, MAX_DIAGNOSED_TERMS, MAX_FEATURES, Options
from streamlsq.refusals import Cause, RefusedType, RefusedValue


class Schema(NamedTuple):
    kinds: tuple[Kind, ...]  # of each feature
    names: tuple[str, ...] | None = None
    clock: Kind = None  # whether times are shown as timestamps or as numbers

    def feature_names(self) -> tuple[str, ...]:
        count = len(self.kinds)
        return self.names or (("x",) if count == 1 else tuple(f"x{j + 1}" for j in range(count)))

    def terms(self, options: Options) -> int:
        if not options.expands_x:
            return len(self.kinds)
        return int(options.degree + 2 * options.harmonics * len(options.periods))

    def parameter_names(self, options: Options) -> tuple[str, ...]:
        names = self.feature_names()
        if options.degree != 1:
            powers = range(1, options.degree + 1)
            names = tuple(f"{names[0]}^{power}" if power > 1 else names[0] for power in powers)
        for period, harmonic in itertools.product(options.periods, range(1, options.harmonics + 1)):
            ending = f"{harmonic if harmonic > 1 else ''}_{str(period).removesuffix('.0')}"
            names += (f"sin{ending}", f"cos{ending}")
        return ("intercept", *names) if options.fit_intercept else names

    def checked(self, options: Options, argument: str = "x") -> "Schema":
        count = len(self.kinds)
        check_width(count, argument)
        if options.expands_x and count > 1:
            option = "period" if options.period else f"degree={options.degree}"
            lead = f"{option} needs one feature, but "
            raise RefusedValue(Cause.OPTIONS, argument, f"has {count}", lead)
        terms = self.terms(options)
        if options.diagnostics and terms > MAX_DIAGNOSED_TERMS:
            lead = f"diagnostics take at most {MAX_DIAGNOSED_TERMS} terms, but "
            raise RefusedValue(Cause.OPTIONS, argument, f"has {terms}", lead)
        if options.noise == "ar1" and terms > MAX_CORRELATED_TERMS:
            lead = f"noise='ar1' takes at most {MAX_CORRELATED_TERMS} terms, but "
            raise RefusedValue(Cause.OPTIONS, argument, f"has {terms}", lead)
        if "timestamp" in self.kinds and not options.fit_intercept:
            problem = "needs an intercept, or the fit would be 0 at 1970-01-01"
            raise RefusedValue(Cause.OPTIONS, argument, problem, "a timestamp in ")
        names = self.parameter_names(options) if self.names else ()
        if len(set(names)) < len(names):
            lead = "the parameters' names must differ, but "
            raise RefusedValue(Cause.NAMES, argument, f"gives {names}", lead)
        return self

    def joined(self, other: "Schema", argument: str) -> "Schema":
        """This schema after input described by `other`, whose columns are in the same order."""
        if len(other.kinds) != len(self.kinds):
            problem = f"has {len(other.kinds)} features, but the fit has {len(self.kinds)}"
            raise RefusedValue(Cause.SHAPE, argument, problem)
        kinds: list[Kind] = []
        for name, old, new in zip(self.feature_names(), self.kinds, other.kinds, strict=True):
            if old and new and (old == "timestamp") != (new == "timestamp"):
                had, got = ("timestamps", "numbers")[:: 1 if old == "timestamp" else -1]
                lead = f"feature {name!r} holds {had}, but "
                raise RefusedType(Cause.TYPE, argument, f"has {got} there", lead)
            kinds.append("integer" if new == "integer" else old or new)
        return Schema(tuple(kinds), self.names or other.names, self.clock or other.clock)


# A fit that has had no row reads as one of a single feature.
UNSHAPED = Schema((None,), ())


def shaped(schema: Schema) -> Schema | None:
    """The schema, once a first row has fixed it."""
    return None if schema.names == () else schema


def merged(first: Schema, second: Schema) -> Schema:
    """The schema of the sum of two fits."""
    clock = first.clock or second.clock
    if not shaped(first) or not shaped(second):
        return (shaped(first) or second)._replace(clock=clock)
    if first.feature_names() != second.feature_names():
        raise ValueError(
            "cannot merge fits whose features differ: "
            f"{first.feature_names()!r:.200} and {second.feature_names()!r:.200}"
        )
    return first.joined(second, "the other fit")


def check_width(count: int, argument: str) -> None:
    if not 1 <= count <= MAX_FEATURES:
        raise RefusedValue(
            Cause.SHAPE, argument, f"must have 1 to {MAX_FEATURES:,} features, got {count:,}"
        )


def agree(known: Schema | None, found: Schema, options: Options, argument: str) -> Schema:
    """The fit's schema once it has taken input described by `found`."""
    if known == found:
        return found
    schema = found if known is None else known.joined(found, argument)
    return schema if schema == known else schema.checked(options, argument)


def select(
    known: Schema | None, columns: Mapping[Any, Any], argument: str
) -> tuple[tuple[str, ...], list[Any]]:
    """The names and values of the features: the fit's own if it has names, else all."""
    labels = {str(label): label for label in columns}
    if len(labels) < len(columns):
        raise RefusedValue(
            Cause.NAMES, argument, f"must differ, got {list(columns)}", "the names in "
        )
    names = known.names if known and known.names else tuple(labels)
    check_width(len(names), argument)
    if absent := [name for name in names if name not in labels]:
        raise RefusedValue(
            Cause.NAMES, argument, f"lacks the features {absent}; it has {list(labels)}"
        )
    return names, [columns[labels[name]] for name in names]


def time_feature(kinds: tuple[Kind, ...], argument: str) -> int:
    """The feature that serves as time where none is given."""
    candidates = [j for j, kind in enumerate(kinds) if kind == "timestamp"]
    candidates = candidates or [j for j, kind in enumerate(kinds) if kind is None][:1]
    if len(candidates) != 1:
        raise RefusedValue(
            Cause.NO_TIME,
            argument,
            "is required where window, halflife or max_gap is a duration, "
            "unless exactly one feature is a timestamp",
        )
    return candidates[0]


def check_time_unit(
    options: Options, known: Schema | None, schema: Schema, has_times: bool, argument: str
) -> None:
    """Once, when every feature has shown what it holds. `has_times` counts timedeltas too."""
    is_settled = known is not None and None not in known.kinds
    if is_settled or has_times or None in schema.kinds or "timestamp" in schema.kinds:
        return
    if str in map(type, options.periods):
        lead = f"period={options.period!r} is a duration, but "
        problem = "holds plain numbers; give timestamps, or the period as a number in x's units"
        raise RefusedValue(Cause.OPTIONS, argument, problem, lead)
    if options.time_unit != "s":
        lead = f"time_unit={options.time_unit!r} would be ignored, as "
        problem = "holds plain numbers; give timestamps, or leave time_unit out"
        raise RefusedValue(Cause.OPTIONS, argument, problem, lead)
