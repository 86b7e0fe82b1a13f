"""Let the clock follow the stream, and not one wild time.

A *leap* is a step so long that it passes `max_gap`, or leaves the stream before it little
weight. It is
believed once a few rows have kept to it; until then, rows that go on from before it take the
clock back. Rows are counted by position, so routes that take only punctual rows count nothing.
"""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Mask, Real, anywhere, is_nan, magnitude, where
from streamlsq.jit.memory import Record
from streamlsq.kernels.algebra.arithmetic import NAN, elapsed
from streamlsq.kernels.stages.clock import Instant, clock_of, move_clock

CONFIRMING = 4.0  # rows, with the one that leapt

_RETURNING = 7.0  # late rows in order, to outvote a leap; shuffled rows seldom come so
_OUTDATING = 1000.0  # late rows in a run; fewer are taken for a backfill
_RESET = 24.0  # the same, where they are decades old
DECADES = 20 * 31_557_600e9
_LONGEST_GLITCH = 0.1  # of the leap that began it
_SLACK = 0.01  # of a leap, within which a time undoes it


@part()
def _note_leap(rules: Record, state: Record, ahead: Real, position: Real, leaps: Mask) -> None:
    guard = state.guard
    confirmed = leaps & (position >= guard.confirmed_at) & ~is_nan(state.clock)
    # From one wild time to another, the way back stays open.
    strays = (state.clock - guard.left > rules.long_leap) | (ahead > rules.wild_leap)
    leaves, is_long = confirmed | (leaps & ~strays), confirmed & (ahead > rules.long_leap)
    guard.left = where(leaves, state.clock, guard.left)
    guard.left_confirmed = where(confirmed, 1.0, where(leaves, 0.0, guard.left_confirmed))
    guard.wild_until = where(
        is_long, state.clock + (1.0 + _LONGEST_GLITCH) * ahead, guard.wild_until
    )
    guard.wild_offset = where(is_long, ahead, guard.wild_offset)
    guard.confirmed_at = where(leaps, position + CONFIRMING, guard.confirmed_at)


@part()
def _note_newest(guard: Record, time: Instant, admitted: Mask) -> None:
    newer = admitted & ~(elapsed((guard.last_time, guard.last_time_low), time) <= 0.0)
    guard.last_time = where(newer, time[0], guard.last_time)
    guard.last_time_low = where(newer, time[1], guard.last_time_low)


@part(when=lambda spec: spec.may_have_clock)
def follow_time(
    rules: Record, state: Record, time: Instant, position: Real, admitted: Mask
) -> None:
    """Take the time of the row that comes after so many."""
    admitted &= time[0] * 0.0 == 0.0
    ahead = elapsed(clock_of(state), time)
    leaps = admitted & ~(ahead < rules.leap)
    if anywhere(leaps):
        _note_leap(rules, state, ahead, position, leaps)
    _note_newest(state.guard, time, admitted)
    move_clock(state, time, admitted)


@part()
def _run_with(rules: Record, state: Record, time: Real, beyond: Mask) -> tuple[Real, Real, Real]:
    """The run of rivals once this row has joined it: how long, since when, and how orderly."""
    guard = state.guard
    length = where(beyond, guard.rivals, -guard.rivals)
    goes_on = (guard.rivals_until == state.position) & (length > 0.0)
    goes_on &= time >= guard.rivals_since - where(beyond, rules.max_gap, 0.0)
    in_order = where(goes_on & (time >= guard.rivals_latest), guard.rivals_in_order + 1.0, 1.0)
    return where(goes_on, length + 1.0, 1.0), where(goes_on, guard.rivals_since, time), in_order


@part()
def _support(state: Record) -> Real:
    """How many rows have kept to the latest leap."""
    return CONFIRMING - (state.guard.confirmed_at - state.position)


@part()
def overrules_clock(rules: Record, state: Record, time: Real, beyond: Mask, late: Mask) -> Mask:
    """Whether a doubtful time is right after all, and it is the clock that must go to it."""
    guard, support, behind = state.guard, _support(state), state.clock - time
    run, since, in_order = _run_with(rules, state, time, beyond)
    goes_on, is_far = ~(guard.left - time >= rules.leap), behind > rules.wild_leap
    resumes = (guard.left_confirmed > 0.0) & (time >= guard.left) & (time - guard.left < rules.leap)
    is_refused = late & (rules.refuses_late > 0)  # then one row must do, as it leaves no count
    returns = goes_on & (support == 1.0) & (is_far | (is_refused & resumes))
    outvotes = (behind >= rules.lag_span) & (in_order >= _RETURNING) & (time > since)
    returns |= (goes_on | is_far) & outvotes & (support < CONFIRMING)
    # How far past the time that it would be, but for that leap. A backfill starts before it.
    at_start = since - (state.clock - guard.wild_offset)
    undoes = (at_start >= 0.0) & (at_start < _SLACK * guard.wild_offset)
    returns |= undoes & (state.clock < guard.wild_until) & (outvotes | is_refused)
    return returns | (beyond & (run >= CONFIRMING))


@part()
def note_doubt(
    rules: Record, state: Record, time: Instant, verdict: tuple[Mask, Mask, Mask], work: Record
) -> None:
    """Record a row that is not refused, and is (beyond, late, overrules), or has no time."""
    guard, (beyond, late, overrules), position = state.guard, verdict, state.position
    ahead, support = elapsed(clock_of(state), time), _support(state)
    lags = -ahead >= rules.lag_span
    is_rival = beyond | lags
    is_timeless = time[0] * 0.0 != 0.0
    run, since, in_order = _run_with(rules, state, time[0], beyond)
    extends = is_rival | (is_timeless & (guard.rivals_until == position))
    guard.rivals_until = where(extends, position + 1.0, guard.rivals_until)
    guard.rivals = where(is_rival, where(beyond, run, -run), guard.rivals)
    guard.rivals_since = where(is_rival, since, guard.rivals_since)
    guard.rivals_latest = where(is_rival, time[0], guard.rivals_latest)
    guard.rivals_in_order = where(is_rival, in_order, guard.rivals_in_order)
    is_skipped = (is_rival | is_timeless) & ~overrules
    guard.confirmed_at += where(is_skipped & (support < CONFIRMING), 1.0, 0.0)
    # Were these rows live, all that the fit holds would have left or faded by now.
    outdates = late & (run >= _OUTDATING) & (time[0] - since >= rules.late_span)
    outdates |= late & (run >= _RESET) & (-ahead >= DECADES)
    outdates |= (guard.outdated_at == position) & (late | ~lags)
    guard.outdated_at = where(outdates & is_skipped, position + 1.0, guard.outdated_at)
    if anywhere(outdates):
        work.solved = 0

    was_wild = (support == 1.0) & is_nan(guard.left) & (magnitude(ahead) > rules.wild_leap)
    restarts, returns = (
        overrules & ((lags & (rules.forgets_by_time > 0)) | was_wild),
        overrules & ~beyond,
    )
    work.restarts = where(restarts, 1.0, 0.0)
    lost = where(support < state.tally.count, support, state.tally.count)
    state.skipped += where(restarts & (support < CONFIRMING), lost, 0.0)
    state.clock, state.clock_low = (
        where(returns, time[0], state.clock),
        where(returns, time[1], state.clock_low),
    )
    guard.left = where(returns & ~(guard.left < time[0]), time[0], guard.left)
    guard.confirmed_at = where(returns, position + CONFIRMING, guard.confirmed_at)
    guard.wild_offset = where(returns, NAN, guard.wild_offset)
    guard.last_time = where(returns, NAN, guard.last_time)
    guard.rivals = where(returns, 0.0, guard.rivals)


def _never_outdated(state: Record) -> Mask:
    return state.zero != 0.0


@part(when=lambda spec: spec.may_have_clock, otherwise=_never_outdated)
def is_outdated(state: Record) -> Mask:
    return state.position <= state.guard.outdated_at


@part(when=lambda spec: spec.may_have_clock)
def clear_guard(state: Record) -> None:
    """Of a state that is all zeros."""
    guard = state.guard
    guard.last_time = guard.left = guard.wild_offset = guard.outdated_at = NAN


@part(when=lambda spec: spec.may_have_clock)
def join_clocks(rules: Record, state: Record, other: Record) -> None:
    """For a merge, before the positions are added. It never takes the clock back."""
    guard, later, shift = state.guard, other.guard, state.position
    ahead = elapsed(clock_of(state), clock_of(other))
    if is_nan(other.clock) or -ahead >= rules.lag_span:
        guard.confirmed_at += other.position if shift < guard.confirmed_at else 0.0
    elif is_nan(state.clock) or (ahead > 0.0 and not is_nan(later.left)):
        guard.left, guard.left_confirmed = later.left, later.left_confirmed
        guard.confirmed_at = later.confirmed_at + shift
    elif ahead >= rules.leap and other.position < later.confirmed_at:
        _note_leap(rules, state, ahead, shift + later.confirmed_at - CONFIRMING, True)
    if not is_nan(later.wild_offset):
        guard.wild_offset, guard.wild_until = later.wild_offset, later.wild_until
    _note_newest(guard, (later.last_time, later.last_time_low), not is_nan(later.last_time))
    move_clock(state, clock_of(other), True)


@part(when=lambda spec: spec.may_have_clock)
def set_clock(state: Record, time: Instant) -> None:
    """For `advance`, whose time is believed at once."""
    if not elapsed(clock_of(state), time) <= 0.0:
        state.guard.confirmed_at = 0.0
    move_clock(state, time, True)
