"""Add rows and other tallies to a tally, each with the weight that its age earns.

A tally's weights are relative to its newest observation, not to the clock. The decay since
then stays pending, so no length of silence can underflow it.
"""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Mask, Real, anywhere, larger, magnitude, where
from streamlsq.jit.memory import Record
from streamlsq.kernels.algebra.arithmetic import elapsed, halve
from streamlsq.kernels.algebra.factor import add_factor, add_point, scale_weights
from streamlsq.kernels.algebra.filtering import add_filtered
from streamlsq.kernels.algebra.polynomial import about_one_origin, make_room_for, terms_of
from streamlsq.kernels.algebra.steps import add_link


@part()
def is_forgetting_filter(rules: Record) -> bool:
    return bool(rules.decays and not (rules.lean or rules.windowed) and rules.least_decay > 0.0)


@part()
def stamp_of(rules: Record, row: Record) -> tuple[Real, Real]:
    """What a row's age is measured by."""
    if rules.rate_is_time:
        return row.time, row.time_low
    return row.position, row.zero


@part(when=lambda spec: spec.ar1)
def _fade_steps(rules: Record, tally: Record, decay: float) -> None:
    scale_weights(tally.steps.factor, decay)
    scale_weights(tally.steps.second, decay * decay)
    tally.steps.cuts *= decay


@part()
def fade(rules: Record, tally: Record, decay: Real) -> None:
    square = decay * decay
    tally.mass *= decay
    tally.square_mass *= square
    scale_weights(tally.factor, decay)
    if not rules.lean:
        scale_weights(tally.second, square)
    _fade_steps(rules, tally, decay)
    if rules.jumps:
        levels = tally.levels
        levels.weight, levels.spent = levels.weight * decay, levels.spent * decay


def _no_decay(
    rules: Record, tally: Record, stamp: tuple[Real, Real], present: Mask, least: float
) -> tuple[float, float]:
    return 1.0, 1.0


@part()
def _meet_unevenly(
    rules: Record, tally: Record, stamp: tuple[Real, Real], age: Real, present: Mask
) -> tuple[Real, Real]:
    age = where(present & (tally.mass > 0.0), age, 0.0)
    distance = magnitude(age)
    decay = where(distance == 1.0, rules.unit_decay, 1.0)
    if anywhere((distance != 1.0) & (distance != 0.0)):
        decay = where(distance == 1.0, decay, halve(distance * rules.rate))
    advances = present & (age >= 0.0)
    tally.stamp = where(advances, stamp[0], tally.stamp)
    tally.stamp_low = where(advances, stamp[1], tally.stamp_low)
    return where(age > 0.0, decay, 1.0), where(age < 0.0, decay, 1.0)


@part(when=lambda spec: spec.decays, otherwise=_no_decay)
def _meet(
    rules: Record, tally: Record, stamp: tuple[Real, Real], present: Mask, least: float
) -> tuple[Real, Real]:
    """Age whichever is older, the tally or what arrives. Returns the decay of each."""
    age = elapsed((tally.stamp, tally.stamp_low), stamp)
    if anywhere(~(present & (age == 1.0))):
        own, arriving = _meet_unevenly(rules, tally, stamp, age, present)
    else:
        tally.stamp, tally.stamp_low = stamp
        own, arriving = tally.zero + rules.unit_decay, tally.zero + 1.0
    own = larger(own, least)
    fade(rules, tally, own)
    return own, arriving


@part(when=lambda spec: spec.decays)
def _add_second(
    rules: Record, tally: Record, point: tuple[Real, Real], weight: Real, d: Real, z: Real
) -> None:
    if not rules.lean:
        add_point(tally.second, point[0], point[1], weight * d * d, z)
    signed = where(weight > 0.0, d, where(weight < 0.0, -d, 0.0))
    tally.mass += signed
    tally.square_mass += signed * d


@part()
def observe(rules: Record, tally: Record, row: Record, weight: Real, work: Record) -> Real:
    """Add a row, or with its weight negated take it out. Returns how the tally decayed."""
    own, decay = _meet(rules, tally, stamp_of(rules, row), weight != 0.0, rules.least_decay)
    make_room_for(rules, tally, row.high[0], weight * decay, row.zero, work.z)
    point = terms_of(rules, tally, row, work)
    centred = weight * decay
    if is_forgetting_filter(rules) and anywhere(work.faded > 0.0):
        add_filtered(rules, tally, row, centred, work)
        centred = where(work.faded > 0.0, 0.0, centred)
    add_point(tally.factor, point[0], point[1], centred, work.z)
    _add_second(rules, tally, point, weight, decay, work.z)
    sign = where(weight > 0.0, 1.0, where(weight < 0.0, -1.0, 0.0))
    add_link(rules, tally, row, sign * decay, work)
    tally.count += sign
    return own


@part(inline=False)
def observe_again(rules: Record, tally: Record, row: Record, work: Record) -> None:
    """`observe` for the rebuilds, which share one copy of its code."""
    observe(rules, tally, row, row.weight, work)


@part(when=lambda spec: spec.ar1)
def _add_steps(rules: Record, steps: Record, other: Record, decay: float, work: Record) -> None:
    add_factor(steps.factor, other.factor, decay, work.z)
    if rules.decays:
        add_factor(steps.second, other.second, decay * decay, work.z)
    steps.cuts += other.cuts * decay


@part(inline=False)
def add_tally(rules: Record, tally: Record, other: Record, shift: float, work: Record) -> None:
    """Add `other`, whose row positions count from `shift`. O(m³)."""
    if other.count == 0.0:
        return
    stamp = other.stamp + (0.0 if rules.rate_is_time else shift) if tally.decays else 0.0
    stamp_low = other.stamp_low if tally.decays else 0.0
    decay = _meet(rules, tally, (stamp, stamp_low), True, 0.0)[1]
    aligned = about_one_origin(rules, tally, other, decay, work)
    add_factor(tally.factor, aligned.factor, decay, work.z)
    tally.count += other.count
    _add_steps(rules, tally.steps, aligned.steps, decay, work)
    if tally.decays:
        add_factor(tally.second, aligned.second, decay * decay, work.z)
        tally.mass += other.mass * decay
        tally.square_mass += other.square_mass * decay * decay


def _nothing_pending(rules: Record, state: Record) -> float:
    return 1.0


@part(when=lambda spec: spec.decays, otherwise=_nothing_pending)
def pending_decay(rules: Record, state: Record) -> Real:
    """How far the newest observation has decayed by now."""
    tally = state.tally
    age = state.position - tally.stamp
    if rules.rate_is_time:
        age = elapsed((tally.stamp, tally.stamp_low), (state.clock, state.clock_low))
    return halve(larger(age, 0.0) * rules.rate)


def _plain_count(tally: Record) -> Real:
    return tally.count


@part(when=lambda spec: spec.decays, otherwise=_plain_count)
def effective_count(tally: Record) -> Real:
    """(Σd)²/Σd²."""
    return where(tally.count > 0.0, tally.mass * tally.mass / tally.square_mass, 0.0)


def _undecayed(rules: Record, tally: Record, row: Record) -> float:
    return 1.0


@part(when=lambda spec: spec.decays, otherwise=_undecayed)
def decay_of(rules: Record, tally: Record, row: Record) -> Real:
    """Of a row that is in the tally."""
    age = elapsed(stamp_of(rules, row), (tally.stamp, tally.stamp_low))
    return halve(larger(age, 0.0) * rules.rate) if age else 1.0
