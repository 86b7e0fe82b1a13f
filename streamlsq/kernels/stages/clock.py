"""The clock: the latest time seen, in whole nanoseconds as two doubles. It is NaN at first."""

from typing import TypeAlias

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Mask, Real, magnitude, where
from streamlsq.jit.memory import Record
from streamlsq.kernels.algebra.arithmetic import elapsed

Instant: TypeAlias = tuple[Real, Real]

TIME_LIMIT = 1e20


@part()
def clock_of(state: Record) -> Instant:
    return state.clock, state.clock_low


@part()
def time_of(row: Record) -> Instant:
    return row.time, row.time_low


@part()
def is_plausible(time: Instant) -> Mask:
    return magnitude(time[0]) <= TIME_LIMIT


@part()
def judge_time(rules: Record, clock: Instant, time: Instant) -> tuple[Mask, Mask]:
    """Whether a time is too far ahead of the clock, and whether it is too far behind."""
    ahead = elapsed(clock, time)
    return ahead > rules.max_gap, -ahead >= rules.late_span


@part()
def is_doubtful(rules: Record, clock: Instant, time: Instant) -> Mask:
    ahead = elapsed(clock, time)
    return (ahead > longest_step(rules)) | (-ahead >= longest_lag(rules)) | ~is_plausible(time)


@part()
def longest_lag(rules: Record) -> float:
    return float(min(rules.lag_span, rules.wild_leap))


@part()
def longest_step(rules: Record) -> float:
    return float(min(rules.max_gap, rules.long_leap))


@part()
def is_punctual(rules: Record, clock: Instant, time: Instant) -> Mask:
    """Whether a time is admitted with no doubt, and the clock then stands at it."""
    ahead = elapsed(clock, time)
    return is_plausible(time) & ~((ahead < 0.0) | (ahead > longest_step(rules)))


@part()
def move_clock(state: Record, time: Instant, admitted: Mask) -> None:
    """Move the clock forward to an admitted time, unless that is missing."""
    moves = admitted & (time[0] * 0.0 == 0.0) & ~(elapsed(clock_of(state), time) <= 0.0)
    state.clock = where(moves, time[0], state.clock)
    state.clock_low = where(moves, time[1], state.clock_low)
