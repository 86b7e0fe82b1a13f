"""How many rows' worth of noise the residuals hold, and the degrees of freedom of Student's t."""

from streamlsq.jit.choice import at_any_width
from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Real, larger, magnitude, where
from streamlsq.jit.memory import Record
from streamlsq.kernels.algebra.arithmetic import fill, inner
from streamlsq.kernels.algebra.factor import fours, load_upper_row, upper_row
from streamlsq.kernels.algebra.sandwich import leverage, mean_gap, variance_along
from streamlsq.kernels.algebra.tally import effective_count


@part()
def _trace_in_lanes(tally: Record, work: Record) -> float:
    """Four rows of B's factor at a time, one in each lane."""
    second, terms, z, total = tally.second, tally.terms, fours(work.spare.values, 0), 0.0
    z[0] = 0.0
    zero, entries = z[0], work.spare.values
    for first in range(0, terms, 4):
        for j in range(first, terms):
            z[j] = zero
        for lane in range(min(4, terms - first)):
            i, row = first + lane, upper_row(second, first + lane)
            entries[4 * i + lane] = 1.0
            for j in range(i + 1, terms):
                entries[4 * j + lane] = row[j - i - 1]
        z[0] = leverage(work, z, first, zero)
        for lane in range(min(4, terms - first)):
            total += second.pivots[first + lane] * entries[lane]
    return total


@at_any_width(_trace_in_lanes)
@part()
def _centred_trace(tally: Record, work: Record) -> Real:
    """tr A⁻¹B, without the means."""
    total = work.zero
    for i in range(tally.terms):
        load_upper_row(tally.second, i, work.z)
        total += tally.second.pivots[i] * leverage(work, work.z, i, work.zero)
    return total


@part()
def _spent(tally: Record) -> Real:
    return tally.levels.spent if tally.jumps else 0.0


def _rows_less_rank(tally: Record, work: Record) -> tuple[Real, Real]:
    room = tally.count - work.rank - _spent(tally)
    return room, room


@part()
def _room_under_decay(tally: Record, work: Record) -> Real:
    second, z = tally.second, work.z
    for j in range(tally.terms):
        z[j] = mean_gap(tally, work, j)
    trace = second.weight * (work.inverse[tally.terms] + leverage(work, z, 0, work.zero))
    return tally.mass - (trace + _centred_trace(tally, work) + _spent(tally))


@part(when=lambda spec: spec.decays, otherwise=_rows_less_rank)
def degrees_of_freedom(tally: Record, work: Record) -> tuple[Real, Real]:
    """What rss is divided by, and the degrees of freedom of Student's t."""
    room = _room_under_decay(tally, work)
    # Where the newest few rows carry all the weight, the difference is mere rounding.
    room = where((tally.count > work.rank) & (room > 1e-9 * tally.mass), room, 0.0)
    return room, effective_count(tally) - work.rank - _spent(tally)


@part(inline=False)
def _inverse_squares(tally: Record, rows: Record, work: Record) -> Real:
    """tr A⁻²C, for the centred co-moments C in `rows`."""
    total = work.zero
    for i in range(tally.terms):
        load_upper_row(rows, i, work.root)
        variance_along(tally, 0.0, (work.root, work.v), i, work.zero, work)
        total += rows.pivots[i] * inner(work.v, work.v, tally.terms, work.zero)
    return total


def _room_without_decay(rules: Record, tally: Record, work: Record) -> tuple[Real, Real]:
    kept_back = work.zero
    for j in range(tally.terms):
        fill(work.z, 0.0)
        work.z[j] = 1.0
        kept_back += rules.ridge * leverage(work, work.z, j, work.zero)
    return tally.count - work.rank - _spent(tally) + kept_back, tally.count


@part(when=lambda spec: spec.decays, otherwise=_room_without_decay)
def _room_and_rows(rules: Record, tally: Record, work: Record) -> tuple[Real, Real]:
    shrunk = _inverse_squares(tally, tally.factor, work) - _inverse_squares(
        tally, tally.second, work
    )
    return _room_under_decay(tally, work) + work.penalty * shrunk, effective_count(tally)


@part(inline=False)
def penalised_freedom(rules: Record, tally: Record, work: Record) -> tuple[Real, Real]:
    """As `degrees_of_freedom`. A penalised term takes less than a whole row's worth, and with
    far more terms than rows every row tells of the error again."""
    room, rows = _room_and_rows(rules, tally, work)
    spare, most = magnitude(rows - work.rank), rows - rules.intercept
    dof = larger(where(spare < most, spare, most), room)
    return where(room > 1e-9 * rows, room, 0.0), dof
