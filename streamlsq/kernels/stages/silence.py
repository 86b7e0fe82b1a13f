"""Under decay, rows from before a long silence stop counting towards `min_samples`.

A silence is long where it is far over the rows' usual spacing, and leaves them so little weight
that the fit would come to rest on fewer rows than were asked for.
"""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Mask, Real, anywhere, larger, where
from streamlsq.jit.memory import Record
from streamlsq.kernels.algebra.arithmetic import halve
from streamlsq.kernels.algebra.tally import stamp_of

_UNUSUAL = 43.0  # half-lives times Σd, which is 30 times the mean spacing


@part()
def watches_silence(rules: Record) -> bool:
    return bool(rules.decays and rules.long_silence < 1e300)


@part()
def _ends_long_silence(rules: Record, tally: Record, stamp: Real) -> Mask:
    age = (stamp - tally.stamp) * rules.rate
    is_long = (age >= rules.long_silence) & (age * tally.mass > _UNUSUAL)
    if not anywhere(is_long):
        return is_long
    # As new rows come, (Σd)²/Σd² falls to about four times what is left of the old Σd.
    return is_long & (4.0 * tally.mass * halve(larger(age, 0.0)) < rules.min_samples)


@part(when=lambda spec: spec.decays)
def note_silence(rules: Record, state: Record, row: Record) -> None:
    """Just before a row is observed."""
    if watches_silence(rules):
        tally, stamp, present = state.tally, stamp_of(rules, row)[0], row.weight > 0.0
        state.stale = where(
            present & _ends_long_silence(rules, tally, stamp), tally.count, state.stale
        )
        state.first_stamp = where(present & (tally.count == 0.0), stamp, state.first_stamp)


@part(when=lambda spec: spec.decays)
def join_silences(rules: Record, state: Record, other: Record) -> None:
    """For a merge, before the tallies and positions are added."""
    if watches_silence(rules) and other.tally.count:
        stamp = other.first_stamp + (0.0 if rules.rate_is_time else state.position)
        if other.stale or _ends_long_silence(rules, state.tally, stamp):
            state.stale = state.tally.count + other.stale
        if not state.tally.count:
            state.first_stamp = stamp


def _all_count(state: Record) -> Real:
    return state.tally.count


@part(when=lambda spec: spec.decays, otherwise=_all_count)
def counted_rows(state: Record) -> Real:
    return state.tally.count - state.stale
