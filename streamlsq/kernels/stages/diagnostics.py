"""The sums behind Durbin-Watson, Breusch-Pagan and robust errors.

Plain fourth moments would lose most digits on a good fit. These are taken in the basis of the
current fit, where the last coordinate is the residual, and follow that basis as it moves.

Rows wait in the ring and are folded in together. The ring keeps its last rows, for the lags,
and never folds its first ones, which a merge may yet give predecessors.
"""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import REGISTER_LANES, sqrt
from streamlsq.jit.memory import Record, Span, in_lanes
from streamlsq.jit.objects import Buffers
from streamlsq.kernels.algebra.arithmetic import copy, fill
from streamlsq.kernels.algebra.factor import unwhiten, whiten
from streamlsq.kernels.algebra.polynomial import degree_of, shift_powers, terms_of
from streamlsq.kernels.algebra.solve import solve
from streamlsq.kernels.stages.ring import held_row

WAITING_ROWS = 128


@part()
def _change_of_basis(rules: Record, old: Record, new: Record, work: Record) -> None:
    """Set `work.change` to the matrix that takes coordinates from `old` to `new`."""
    size, z = old.m + 1, work.z
    shift = old.origin[0] - new.origin[0] if old.polynomial else 0.0
    for column in range(size):
        fill(z, 0.0)
        if column:
            z[column - 1] = 1.0
            unwhiten(old.factor, z, column - 1)
        else:
            copy(z, old.factor.high)
        if old.polynomial:
            shift_powers(z, degree_of(rules), 0.0 if column else 1.0, shift)
        if column == 0:
            for j in range(old.m):
                z[j] = (z[j] - new.factor.high[j]) + (old.factor.low[j] - new.factor.low[j])
        whiten(new.factor, z, old.m)
        work.change[column] = 0.0 if column else 1.0
        for j in range(old.m):
            work.change[(j + 1) * size + column] = z[j]


@part(inline=False, loops="vectorised")
def _transform(tensor: Span, work: Record) -> None:
    """Apply `work.change`, which is lower triangular, along every axis."""
    size, step = work.m + 1, 1
    while step < len(tensor):
        for start in range(0, len(tensor), step * size):
            for i in range(size - 1, 0, -1):
                target = tensor + (start + i * step)
                for j in range(i):
                    source, entry = tensor + (start + j * step), work.change[i * size + j]
                    for k in range(step):
                        target[k] += entry * source[k]
        step *= size


@part(inline=False)
def rebase(rules: Record, sums: Record, tally: Record, work: Record) -> None:
    """Move the sums to the basis of `tally`, which has just been solved. O(m⁵)."""
    basis = work.spare
    copy(basis.origin, tally.origin)
    copy(basis.factor.values, work.factor.values)
    _change_of_basis(rules, sums.basis, basis, work)
    copy(sums.basis.values, basis.values)
    _transform(sums.fourth, work)
    if rules.lags:
        _transform(sums.lagged, work)
    _transform(sums.third, work)
    _transform(sums.plain, work)
    _transform(sums.steps, work)


@part()
def _add_outer(total: Span, scale: float, left: Span, right: Span) -> None:
    for i in range(len(left)):
        target, entry = total + i * len(right), scale * left[i]
        targets, rights = in_lanes(target, REGISTER_LANES), in_lanes(right, REGISTER_LANES)
        for j in range(len(rights)):
            targets[j] += entry * rights[j]
        for j in range(len(rights) * REGISTER_LANES, len(right)):
            target[j] += entry * right[j]


@part()
def _fold_row(rules: Record, table: Buffers, state: Record, index: int, work: Record) -> None:
    ring, sums, pair = state.ring, state.sums, work.pair
    row = held_row(rules, table, ring, index)
    u = row.coordinates
    fill(pair, 0.0)
    _add_outer(pair, row.weight, u, u)
    _add_outer(sums.fourth, 1.0, pair, pair)
    _add_outer(sums.third, 1.0, u, pair)
    _add_outer(sums.plain, 1.0, u, u)
    if index:
        previous = held_row(rules, table, ring, index - 1)
        root, previous_root = sqrt(row.weight), sqrt(previous.weight)
        for j in range(len(u)):
            work.line[j] = root * u[j] - previous_root * previous.coordinates[j]
        _add_outer(sums.steps, 1.0, work.line, work.line)
    if rules.lags:
        fill(work.earlier, 0.0)
        for lag in range(1, min(rules.lags, index) + 1):
            earlier = held_row(rules, table, ring, index - lag)
            bartlett = 1.0 - lag / (rules.lags + 1)
            _add_outer(
                work.earlier, bartlett * earlier.weight, earlier.coordinates, earlier.coordinates
            )
        _add_outer(sums.lagged, 1.0, pair, work.earlier)
    row.folded = 1.0


@part(when=lambda spec: spec.diagnostics, inline=False)
def fold(rules: Record, table: Buffers, state: Record, final: bool, work: Record) -> None:
    """Fold in the waiting rows; with `final`, the first ones too. O(m⁴) a row."""
    ring, basis, edge = state.ring, state.sums.basis, max(rules.lags, 1)
    solve(rules, state, work)
    rebase(rules, state.sums, state.tally, work)
    for index in range(ring.held):
        row = held_row(rules, table, ring, index)
        high, low = terms_of(rules, basis, row, work)
        row.coordinates[0] = 1.0
        z = row.coordinates + 1
        for j in range(state.m):
            z[j] = (high[j] - basis.factor.high[j]) + (low[j] - basis.factor.low[j])
        whiten(basis.factor, z, state.m)
        if not row.folded and (final or index >= edge):
            _fold_row(rules, table, state, index, work)
    if ring.held > 2 * edge:
        for index in range(edge):
            source = held_row(rules, table, ring, ring.held - edge + index)
            copy(held_row(rules, table, ring, edge + index).values, source.values)
        ring.held = 2 * edge
