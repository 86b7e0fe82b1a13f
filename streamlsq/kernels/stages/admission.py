"""Decide whether a row is an observation, is skipped, or is refused."""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import (
    Mask,
    Real,
    anywhere,
    larger,
    magnitude,
    where,
)
from streamlsq.jit.memory import Record
from streamlsq.kernels.stages.clock import (
    TIME_LIMIT,
    clock_of,
    is_doubtful,
    is_plausible,
    is_punctual,
    judge_time,
    time_of,
)
from streamlsq.kernels.stages.leaps import follow_time, note_doubt, overrules_clock

WEIGHT_LIMIT = 1e100

# Why a row was refused. NO_ROOM only asks Python for a larger ring.
BAD_WEIGHT, TOO_LARGE, TIME_TOO_LARGE, MISSING, BEYOND_GAP, LATE, NO_ROOM = range(1, 8)


@part(inline=False)
def inspect(rules: Record, row: Record) -> tuple[Mask, Real]:
    """Whether a row is missing, and the fault for which it is refused, or 0."""
    weight, y = row.weight, row.high[row.features]
    gaps = weight * 0.0 + y * 0.0  # NaN where anything is NaN or infinite
    largest = fault = row.zero
    for j in range(row.features):
        gaps += row.high[j] * 0.0
        largest = larger(magnitude(row.high[j]), largest)
    if rules.timed:
        gaps += row.time * 0.0
        fault = where(magnitude(row.time) + row.time * 0.0 > TIME_LIMIT, TIME_TOO_LARGE, fault)
    too_large = (largest + gaps > rules.x_limit) | (magnitude(y) + gaps > rules.y_limit)
    fault = where(too_large, TOO_LARGE, fault)
    finite_weight = weight + weight * 0.0
    fault = where((finite_weight < 0.0) | (finite_weight > WEIGHT_LIMIT), BAD_WEIGHT, fault)
    fault = where((gaps != 0.0) & (rules.refuses_missing > 0), MISSING, fault)
    # RLS learns nothing from a silent input, so its decay stays pending.
    row.weight = where((largest == 0.0) & (rules.least_decay > 0.0), 0.0, weight)
    return gaps != 0.0, fault


@part()
def is_ordinary(squares: Real, weight: Real, limit: float) -> bool:
    """A quick way to be sure that `inspect` would find nothing in these values."""
    fine = (squares <= limit * limit) & (weight >= 0.0) & (weight <= WEIGHT_LIMIT)
    return not anywhere(~fine)


@part()
def needs_inspection(rules: Record, row: Record) -> bool:
    squares = row.zero
    for j in range(row.features):
        squares += row.high[j] * row.high[j]
    if rules.least_decay and anywhere(squares == 0.0):
        return True
    if rules.timed and anywhere(~is_plausible(time_of(row))):
        return True
    y = row.high[row.features]
    return not is_ordinary(squares + y * y, row.weight, rules.x_limit)


def _timeless(
    rules: Record, state: Record, row: Record, missing: Mask, fault: Real, work: Record
) -> tuple[Mask, Real]:
    return missing, fault


@part(inline=False)
def _admit_in_doubt(
    rules: Record, state: Record, row: Record, missing: Mask, fault: Real, work: Record
) -> tuple[Mask, Real]:
    time = time_of(row)
    beyond, late = judge_time(rules, clock_of(state), time)
    beyond, late = beyond & is_plausible(time), late & is_plausible(time)
    overrules = overrules_clock(rules, state, time[0], beyond, late) & is_plausible(time)
    is_lost = late & ~overrules & (row.weight > 0.0) & ~missing
    is_wild = beyond & ~overrules
    fault = where(is_wild & (rules.refuses_missing > 0), BEYOND_GAP, fault)
    fault = where(is_lost & (rules.refuses_late > 0), LATE, fault)
    if not anywhere(fault != 0.0):
        note_doubt(rules, state, time, (beyond, late, overrules), work)
        follow_time(rules, state, time, state.position, ~is_wild)
    return missing | is_wild | is_lost, fault


@part(when=lambda spec: spec.may_have_clock, otherwise=_timeless, inline=False)
def _admit_in_time(
    rules: Record, state: Record, row: Record, missing: Mask, fault: Real, work: Record
) -> tuple[Mask, Real]:
    if anywhere(is_doubtful(rules, clock_of(state), time_of(row))):
        return _admit_in_doubt(rules, state, row, missing, fault, work)
    follow_time(rules, state, time_of(row), state.position, fault == 0.0)
    return missing, fault


def _presume_punctual(rules: Record, state: Record, row: Record, work: Record) -> bool:
    if rules.timed:
        if anywhere(~is_punctual(rules, clock_of(state), time_of(row))):
            work.doubts = 1
        state.clock, state.clock_low = time_of(row)
    return True


@part(when=lambda spec: not spec.lean, otherwise=_presume_punctual)
def admit(rules: Record, state: Record, row: Record, work: Record) -> bool:
    """Zero a skipped row's weight and move the clock; or set `work.fault`, and return False."""
    unusual = needs_inspection(rules, row)
    if not (unusual or rules.timed):
        return True
    skipped, fault = inspect(rules, row) if unusual else (row.zero != 0.0, row.zero)
    if rules.timed:
        skipped, fault = _admit_in_time(rules, state, row, skipped, fault, work)
    if anywhere(fault != 0.0):
        work.fault = fault
        return False
    state.skipped += where(skipped, 1.0, 0.0)
    row.weight = where(skipped, 0.0, row.weight)
    return True
