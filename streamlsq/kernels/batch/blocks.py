"""Summarise a block of rows at once, as the state of a fit that has seen only those rows.

Co-moments are fast but square the condition number. So rows are first whitened by a rough
factor from a sample, and the result counts only where its own pivots show that little was
lost. A block that stays doubtful, or that holds a refused or late row, is left to the
row pipeline.
"""

from streamlsq.jit.compiler import driver, part
from streamlsq.jit.lanes import is_nan
from streamlsq.jit.layout import COUNT, REAL, Layout, When
from streamlsq.jit.memory import Record, Span, in_lanes, viewer
from streamlsq.jit.objects import Buffers, buffer_at
from streamlsq.kernels.algebra.arithmetic import NAN, copy, elapsed, fill, halve
from streamlsq.kernels.algebra.factor import back_substitute, upper_row
from streamlsq.kernels.algebra.polynomial import degree_of, move_origin, terms_of
from streamlsq.kernels.algebra.solve import excites_every_term
from streamlsq.kernels.algebra.tally import stamp_of
from streamlsq.kernels.batch.block_steps import foresaw_spacing, sum_steps
from streamlsq.kernels.batch.gram import STRIP, TOLERATED_LOSS, factorise
from streamlsq.kernels.batch.loads import load_row, load_time
from streamlsq.kernels.batch.observations import find_silence, greatest_x
from streamlsq.kernels.batch.order import first_unpunctual, follow_clock, pass_punctual
from streamlsq.kernels.batch.tiles import (
    GRAM_BUFFER,
    SECOND_GRAM_BUFFER,
    WIDE_BUFFER,
    sweep,
    wide_at,
)
from streamlsq.kernels.rules import job_at
from streamlsq.kernels.stages.admission import inspect
from streamlsq.kernels.stages.clock import clock_of
from streamlsq.kernels.stages.leaps import clear_guard
from streamlsq.kernels.stages.silence import watches_silence
from streamlsq.kernels.state import SPACING, STATE, state_at
from streamlsq.kernels.step import open_table
from streamlsq.kernels.whole_states import add_state

SUMMARY = Layout(
    "summary",
    usable=COUNT,
    entry=REAL,  # the time of the row before the block, which the clock must have reached
    entry_low=REAL,
    leeway=REAL,  # how far beyond that it may be
    spacing=When("ar1", SPACING),  # what the block took it to be at its start
    state=STATE,
)

summary_at = viewer(SUMMARY)

_TOLERATED_SECOND_LOSS = 1e4  # the second factor decides no coefficient
_CORRELATED = 8.0  # features are whitened only where a pivot is this far below its column
_ATTEMPTS = 4
_LONGEST_SILENCE = 64.0  # half-lives from the last observation to the clock, far from underflow


@part()
def _adopt(reference: Record, tally: Record, work: Record) -> bool:
    """Make `tally` the reference. Returns whether its features need whitening."""
    copy(reference.factor.values, tally.factor.values)
    factor, spread, dense = reference.factor, work.carried, False
    fill(spread, 0.0)
    for j in range(factor.terms):
        dense |= spread[j] > _CORRELATED * factor.pivots[j]
        row = upper_row(factor, j)
        for i in range(factor.terms - j):
            spread[j + 1 + i] += factor.pivots[j] * row[i] * row[i]
    if not dense:  # then only y is whitened, by the coefficients themselves
        back_substitute(factor, work.coef)
        fill(factor.upper, 0.0)
        for j in range(factor.terms):
            upper_row(factor, j)[factor.terms - 1 - j] = work.coef[j]
    return dense


@part(when=lambda spec: spec.polynomial)
def _centre_origin(rules: Record, reference: Record, tally: Record, work: Record) -> None:
    if rules.intercept and degree_of(rules):
        move_origin(rules, tally, tally.origin[0] + tally.factor.high[0], work.z)
        reference.origin[0] = tally.origin[0]


def _only_count(
    rules: Record, job: Record, first: int, stop: int, state: Record, scratch: Buffers, work: Record
) -> bool:
    usable = sweep(rules, job, (first, stop - first, 1), work.spare, False, state, scratch)
    state.tally.count = 0.0  # a window's tally comes from its own rows
    return usable


@part(when=lambda spec: not spec.windowed, otherwise=_only_count)
def _summarise_block(
    rules: Record, job: Record, first: int, stop: int, state: Record, scratch: Buffers, work: Record
) -> bool:
    reference, tally, row = work.spare, state.tally, work.row
    newest = stop
    while newest > first:
        newest -= 1
        load_row(rules, job, newest, row)
        if not inspect(rules, row)[0] and row.weight > 0.0:
            break

    # Deviations from a real row are exactly 0 in a column that never moves.
    fill(reference.values, 0.0)
    if rules.polynomial and rules.intercept:
        reference.origin[0] = tally.origin[0] = row.high[0]
    high, low = terms_of(rules, reference, row, work)
    copy(reference.factor.high, high)
    copy(reference.factor.low, low)
    state.latest_x = row.high[0]
    if rules.decays:
        row.position = newest
        reference.stamp, reference.stamp_low = stamp_of(rules, row)
        row.position = newest + 1 - first
        tally.stamp, tally.stamp_low = stamp_of(rules, row)
        if rules.rate_is_time:  # the last row need not be the latest
            if (state.clock - row.time) * rules.rate > _LONGEST_SILENCE:
                return False
            reference.stamp = tally.stamp = state.clock
            reference.stamp_low = tally.stamp_low = state.clock_low

    sample = min(min(max((stop - first) >> 3, 16), 64) + 2 * rules.m, stop - first)
    sample -= sample % STRIP
    rows = (first, sample, (stop - first) // sample)
    if rules.decays:  # the newest rows carry the weight
        rows = (max(newest + 1 - sample, first), sample, 1)
    dense = False
    for attempt in range(_ATTEMPTS):
        if not sweep(rules, job, rows, reference, dense, state, scratch):
            return False
        rows = (first, stop - first, 1)
        if tally.count == 0.0:
            if attempt:
                return True
            continue
        loss = factorise(buffer_at(scratch, GRAM_BUFFER), reference.factor, tally.factor, work)
        factor = tally.factor
        centred = not (rules.polynomial and rules.intercept and degree_of(rules)) or (
            factor.weight * factor.high[0] * factor.high[0] <= factor.pivots[0]
        )
        if attempt and loss <= TOLERATED_LOSS and centred:
            second = buffer_at(scratch, SECOND_GRAM_BUFFER)
            return not rules.decays or (
                factorise(second, reference.factor, tally.second, work) <= _TOLERATED_SECOND_LOSS
                # Only the row pipeline holds on to what RLS knew of a term that is now idle.
                and (not rules.least_decay or excites_every_term(rules, state, work))
            )
        _centre_origin(rules, reference, tally, work)
        dense = _adopt(reference, tally, work)
    return False


@driver()
def summarise_blocks(
    table: Buffers, batch: Span, scratch: Buffers, summaries: Span, first: int, length: int
) -> None:
    """Fill `summaries`, which start as zeros, for blocks of `length` rows from row `first` >= 1."""
    rules, _, work = open_table(table)
    job = job_at(rules, batch, 0)
    zero = wide_at(rules, in_lanes(buffer_at(scratch, WIDE_BUFFER), STRIP), 0).zero
    for block in range(len(summaries) // len(summary_at(rules, summaries, 0).values)):
        if job.cancelled[0]:
            return
        summary = summary_at(rules, summaries, block)
        state, start = summary.state, first + block * length
        stop, state.position, state.clock = start + length, length, NAN
        clear_guard(state)
        if rules.timed:
            summary.entry, summary.entry_low = load_time(job, start - 1, 0.0)
            state.clock, state.clock_low = summary.entry, summary.entry_low
            # A window's route has seen to it that the rows are punctual.
            if rules.windowed or first_unpunctual(rules, job, start, stop, zero) == stop:
                pass_punctual(rules, job, start, stop, state)
            else:
                summary.leeway = follow_clock(rules, job, start, stop, state)
        if summary.leeway >= 0.0:
            summary.usable = _summarise_block(rules, job, start, stop, state, scratch, work)
        if summary.usable:
            summary.usable = sum_steps(rules, job, (start, length, 1), summary, scratch, work)
        # These two go by the decays against the newest observation, not against the clock.
        may_end_idle = state.last.time < state.clock if rules.ar1 else rules.ridge > 0.0
        may_end_idle &= rules.rate_is_time > 0 and state.tally.count < length
        if summary.usable and (watches_silence(rules) or may_end_idle):
            find_silence(rules, job, start, stop, state, work.row)
            summary.usable = not is_nan(state.first_stamp)
        if summary.usable and rules.keeps_greatest_x:
            state.latest_x = greatest_x(rules, job, start, stop, work.row)


@driver()
def add_summaries(table: Buffers, summaries: Span, seeds: Span, first: int, stop: int) -> int:
    """Add blocks in order to slot 0, until one that is unusable, which is returned.

    Unless `seeds` is empty it receives the state before each block, that one included.
    """
    rules, states, work = open_table(table)
    state = state_at(rules, states, 0)
    work.solved = 0
    for block in range(first, stop):
        summary = summary_at(rules, summaries, block)
        if len(seeds):
            copy(state_at(rules, seeds, block).values, state.values)
        beyond = elapsed((summary.entry, summary.entry_low), clock_of(state))
        if not summary.usable or (rules.timed and not 0.0 <= beyond <= summary.leeway):
            return block
        if rules.ar1 and summary.state.tally.count and not foresaw_spacing(state, summary):
            return block
        if rules.decays and rules.least_decay and summary.state.tally.count:
            # Summaries know nothing of the floor that RLS puts under a long silence's decay.
            silent = summary.state.position - summary.state.tally.count
            if (
                halve(2.0 * (state.position - state.tally.stamp + silent) * rules.rate)
                < rules.least_decay
            ):
                return block
        add_state(rules, state, summary.state, work)
    return stop
