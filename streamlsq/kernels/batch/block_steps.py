"""A second pass over a block that has been summarised, for its steps under AR(1) noise.

A row that is no observation takes the values of the one before, so that its step is 0 and the
next one spans it.
"""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import anywhere, sqrt, where
from streamlsq.jit.memory import Record, Span, in_lanes, private
from streamlsq.jit.objects import Buffers, buffer_at
from streamlsq.jit.strided import spaced
from streamlsq.kernels.algebra.arithmetic import copy, fill
from streamlsq.kernels.batch.gram import COLUMN_STRIPS, STRIP, TILE_STRIPS, factorise
from streamlsq.kernels.batch.loads import load_cell, load_time
from streamlsq.kernels.batch.observations import load_if_present
from streamlsq.kernels.batch.staging import Rows, Strips, stage_tile, strip_start
from streamlsq.kernels.batch.tiles import (
    GRAM_BUFFER,
    SECOND_GRAM_BUFFER,
    TILE_BUFFER,
    WIDE_BUFFER,
    add_tile,
    set_root_decays,
    wide_at,
)
from streamlsq.kernels.rules import FIRST_FEATURE_COLUMN, WEIGHT_COLUMN, column_at
from streamlsq.kernels.stages.pairing import GAP, follows_gap, note_spacing, spaced_at, spacing_time
from streamlsq.kernels.state import SPACED_ROWS

_LOOKED_BACK = 64  # rows, for the spacing before the block
_PITCH = COLUMN_STRIPS * STRIP
_BEFORE = 2 * STRIP


@part()
def _look_back(rules: Record, job: Record, first: int, spacing: Record, row: Record) -> bool:
    """Set the spacing as it should be before the block, with positions counted from there."""
    lacking, spacing.count = SPACED_ROWS, SPACED_ROWS
    for index in range(first - 1, max(first - _LOOKED_BACK, 0) - 1, -1):
        if lacking and load_if_present(rules, job, index, row):
            lacking -= 1
            spacing.positions[lacking] = index + 1.0 - first
            spacing.times[lacking] = spacing_time(rules, row)
    return not lacking


@part()
def _set_ends_of_block(
    rules: Record, job: Record, first: int, stop: int, state: Record, row: Record
) -> None:
    for index in range(stop - 1, first - 1, -1):
        if load_if_present(rules, job, index, row):
            row.position = index + 1.0 - first
            copy(state.last.values, row.values)
            break
    for index in range(first, stop):
        if load_if_present(rules, job, index, row):
            row.position = index + 1.0 - first
            copy(state.first.values, row.values)
            break


@part()
def _shifted(span: Span, rows: int) -> Span:
    """Strips that start so many rows on."""
    strips: Span = in_lanes(in_lanes(span, 1) + rows, STRIP)
    return strips


@part()
def _stage_spacing(rules: Record, job: Record, rows: Rows, strips: Strips, wide: Record) -> bool:
    """Returns whether any row follows a gap in time, if all are observations."""
    times, zero = wide.spacing_times, wide.zero
    for strip in range(strips[1]):
        at = spaced(strip_start(rows, strips[0] + strip), 1, zero)
        time = load_time(job, at, zero)[0] if rules.timed else zero
        if not rules.timed and rules.time_column >= 0:
            time = load_cell(job, FIRST_FEATURE_COLUMN + rules.time_column, at, zero)[0]
        times[strip + 2] = time
    leaps = zero != 0.0
    for strip in range(strips[1] if rules.timed or rules.time_column >= 0 else 0):
        latest = _shifted(times, _BEFORE - 1)[strip]
        span = latest - _shifted(times, _BEFORE - SPACED_ROWS)[strip]
        is_gap = (times[strip + 2] - latest > GAP * span) & (span > 0.0)
        for age in range(2, 0 if rules.timed or rules.timestamps else SPACED_ROWS + 1):
            earlier = _shifted(times, _BEFORE - age)[strip]
            is_gap, latest = is_gap & (latest >= earlier), earlier
        leaps |= is_gap
    return bool(anywhere(leaps))


@part(inline=False)
def _close_up(
    rules: Record, rows: Rows, strips: Strips, state: Record, tile: Span, wide: Record
) -> None:
    """Row by row: fill in for those that are no observations, and find the gaps."""
    cells, links = in_lanes(tile, 1) + (_PITCH - 1), in_lanes(wide.links, 1)
    roots, times = in_lanes(wide.roots, 1) + (_BEFORE - 1), in_lanes(wide.spacing_times, 1)
    fades = in_lanes(wide.fades, 1) + (_BEFORE - 1)
    spacing, first_position = private(state.spacing), state.first.position
    for place in range(strips[1] * STRIP):
        index = min(strips[0] * STRIP + (place & ~7), rows[1] - STRIP) + (place & 7)
        is_repeated = index < strips[0] * STRIP + (place & ~7)
        doubt = 0.0 * roots[place + 1] + (0.0 * times[_BEFORE + place] if rules.polynomial else 0.0)
        for j in range(rules.m):
            doubt += 0.0 * cells[j * _PITCH + place + 1]
        if doubt != 0.0 or roots[place + 1] == 0.0 or is_repeated:
            roots[place + 1], fades[place + 1], links[place] = roots[place], fades[place], 0.0
            for j in range(rules.m):
                cells[j * _PITCH + place + 1] = cells[j * _PITCH + place]
            continue
        if index + 1.0 == first_position:
            links[place] = 0.0
        elif follows_gap(rules, spacing, index + 1.0, times[_BEFORE + place]):
            decay = fades[place + 1]
            links[place], state.tally.steps.cuts = 0.0, state.tally.steps.cuts + decay * decay
        note_spacing(spacing, index + 1.0, times[_BEFORE + place])
    copy(state.spacing.values, spacing.values)


@part()
def _take_differences(rules: Record, strips: int, tile: Span, wide: Record, newest: Span) -> None:
    """In place, from the end. Each column's last row goes to `newest`."""
    roots, earlier_roots = wide.roots + 2, _shifted(wide.roots, _BEFORE - 1)
    for strip in range(strips):
        if rules.decays:
            own, before = wide.fades[strip + 2], _shifted(wide.fades, _BEFORE - 1)[strip]
            wide.root_decay[strip] = where(own < before, own, before)
            wide.links[strip] *= wide.root_decay[strip]
        tile[strip] = (roots[strip] - earlier_roots[strip]) * wide.links[strip]
    for j in range(rules.m):
        column, earlier = tile + (j + 1) * COLUMN_STRIPS, _shifted(tile, (j + 1) * _PITCH - 1)
        newest[j] = in_lanes(column, 1)[strips * STRIP - 1]
        for strip in range(strips - 1, -1, -1):
            # As w·(row - earlier) + (w - w')·earlier, which is exact where the weights are equal.
            step = roots[strip] * (column[strip] - earlier[strip]) * wide.links[strip]
            column[strip] = step + tile[strip] * earlier[strip]


def _no_steps(
    rules: Record, job: Record, rows: Rows, summary: Record, scratch: Buffers, work: Record
) -> bool:
    return True


@part(when=lambda spec: spec.ar1 and not spec.windowed, otherwise=_no_steps, inline=False)
def sum_steps(
    rules: Record, job: Record, rows: Rows, summary: Record, scratch: Buffers, work: Record
) -> bool:
    """About the reference in `work.spare`. Returns whether the summary is still usable."""
    state, reference, (first, count, _) = summary.state, work.spare, rows
    if not state.tally.count:
        return True
    if state.tally.count < SPACED_ROWS or not _look_back(
        rules, job, first, summary.spacing, work.row
    ):
        return False
    spacing = state.spacing
    copy(spacing.values, summary.spacing.values)
    _set_ends_of_block(rules, job, first, first + count, state, work.row)
    wide = wide_at(rules, in_lanes(buffer_at(scratch, WIDE_BUFFER), STRIP), 0)
    tile = in_lanes(buffer_at(scratch, TILE_BUFFER), STRIP)
    gram, second_gram = buffer_at(scratch, GRAM_BUFFER), buffer_at(scratch, SECOND_GRAM_BUFFER)
    fill(gram, 0.0)
    fill(second_gram, 0.0)
    fill(work.step, 0.0)
    times, roots = in_lanes(wide.spacing_times, 1), in_lanes(wide.roots, 1)
    total, fades = (count + STRIP - 1) // STRIP, in_lanes(wide.fades, 1)
    roots[_BEFORE - 1] = fades[_BEFORE - 1] = 1.0
    for done in range(0, total, TILE_STRIPS):
        strips = (done, min(total - done, TILE_STRIPS))
        length, is_weighted = strips[1] * STRIP, column_at(job, job.columns, WEIGHT_COLUMN).kind > 0
        set_root_decays(rules, job, rows, strips, reference, wide)
        stage_tile(rules, job, rows, strips, reference, tile, wide)
        for strip in range(strips[1]):
            wide.roots[strip + 2], wide.links[strip] = (
                sqrt(tile[strip]) if is_weighted else 1.0,
                1.0,
            )
        for strip in range(strips[1]):
            wide.fades[strip + 2] = wide.root_decay[strip] if rules.decays else 1.0
        for j in range(rules.m):
            in_lanes(tile, 1)[(j + 1) * _PITCH - 1] = work.step[j]
        for age in range(SPACED_ROWS):
            times[_BEFORE - 1 - age] = spaced_at(spacing, spacing.times, age)
        has_gap = _stage_spacing(rules, job, rows, strips, wide)
        if has_gap or state.tally.count < count or done * STRIP + length > count or length == STRIP:
            _close_up(rules, rows, strips, state, tile, wide)
        else:
            if not done:
                in_lanes(wide.links, 1)[0] = 0.0
            for place in range(length - SPACED_ROWS, length):
                note_spacing(spacing, done * STRIP + place + 1.0, times[_BEFORE + place])
        _take_differences(rules, strips[1], tile, wide, work.step)
        roots[_BEFORE - 1], fades[_BEFORE - 1] = (
            roots[_BEFORE + length - 1],
            fades[_BEFORE + length - 1],
        )
        add_tile(rules, reference.factor, True, scratch, wide, strips[1], (0, 0))
    # Q is formed from such sums in any case, so that their loss of digits costs nothing more.
    factorise(gram, reference.factor, state.tally.steps.factor, work)
    if rules.decays:
        factorise(second_gram, reference.factor, state.tally.steps.second, work)
    return bool(state.tally.steps.factor.pivots[rules.terms] * 0.0 == 0.0)


@part()
def foresaw_spacing(state: Record, summary: Record) -> bool:
    """Whether the observations before the block were those that it looked back on."""
    spacing, expected, is_same = state.spacing, summary.spacing, state.spacing.count >= SPACED_ROWS
    for age in range(SPACED_ROWS if is_same else 0):
        position = spaced_at(expected, expected.positions, age) + state.position
        is_same &= spaced_at(spacing, spacing.positions, age) == position
    return bool(is_same)
