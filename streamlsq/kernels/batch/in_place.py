"""Feed a whole job where the table lies, by other kernels' addresses. It serves every spec.

What it works with is a *kit*: a tuple of the buffers below, which only one call uses at a time.
"""

from streamlsq.jit.compiler import driver, part
from streamlsq.jit.layout import INTEGER, ConstantLayout
from streamlsq.jit.memory import Record, Span, viewer
from streamlsq.jit.objects import Buffers, Indexes, buffer_at, tuple_item
from streamlsq.jit.pointers import call_at
from streamlsq.kernels.algebra.arithmetic import copy, fill
from streamlsq.kernels.line.advance import REHEARSAL
from streamlsq.kernels.line.sheet import LINE_LANES
from streamlsq.kernels.rules import common_of, job_head_at
from streamlsq.kernels.scratch import heading_at
from streamlsq.kernels.state import STATES_BUFFER, WORK_BUFFER

KIT = ConstantLayout(
    "kit",
    # Kernels' addresses, 0 for those that are not to be used.
    feed_rows=INTEGER,
    rehearse=INTEGER,
    advance_line=INTEGER,
    summarise_blocks=INTEGER,
    add_summaries=INTEGER,
    least_line_rows=INTEGER,
    least_block_rows=INTEGER,
    longest_block=INTEGER,
    leading_rows=INTEGER,
)
kit_at = viewer(KIT)
KIT_BUFFER, UNDO_BUFFER, SUMMARY_BUFFER, BLOCK_SCRATCH = range(4)

_SHORTEST_PAUSE, _LONGEST_PAUSE = 2, 512


@part(inline=False)
def _by_line(
    table: Buffers, batch: Span, slots: Indexes, kit: Record, first: int, stop: int, budget: int
) -> int:
    """Alternate between blocks and the pipeline. Returns the row that was refused, or where the
    pipeline had had over `budget` rows, or `stop`."""
    job = job_head_at(kit, batch, 0)
    last, pause = min(stop, job.rows - 1), _SHORTEST_PAUSE
    while first < stop and budget >= 0 and not job.cancelled[0]:
        reached = call_at(kit.advance_line, table, batch, first, last)
        pause = _SHORTEST_PAUSE if reached > first else min(2 * pause, _LONGEST_PAUSE)
        end = stop if stop - reached - pause <= LINE_LANES else reached + pause
        first, budget = (
            call_at(kit.feed_rows, table, batch, slots, reached, end),
            budget - (end - reached),
        )
        if first < end:
            break
    return first


@driver()
def feed_by_line(
    table: Buffers, batch: Span, slots: Indexes, kit: Span, first: int, stop: int, budget: int
) -> int:
    return _by_line(table, batch, slots, kit_at(common_of(table), kit, 0), first, stop, budget)


@part()
def _by_blocks(
    table: Buffers, batch: Span, slots: Indexes, buffers: Buffers, kit: Record, rows: int
) -> int:
    """As `ByBlocks` does it."""
    summary, scratch = buffer_at(buffers, SUMMARY_BUFFER), tuple_item(buffers, BLOCK_SCRATCH)
    between = rows - kit.leading_rows - 1
    length = between // -(-between // kit.longest_block)
    first = call_at(kit.feed_rows, table, batch, slots, 0, kit.leading_rows)
    first = first if first == kit.leading_rows else 0
    while first and first + length < rows:
        fill(summary, 0.0)
        call_at(kit.summarise_blocks, table, batch, scratch, summary, first, length)
        is_added = call_at(kit.add_summaries, table, summary, summary + len(summary), 0, 1)
        stop = first + length
        if not is_added and call_at(kit.feed_rows, table, batch, slots, first, stop) < stop:
            return 0
        first = stop
    return call_at(kit.feed_rows, table, batch, slots, first, rows) if first else 0


@driver(holds_gil=True)
def feed_in_place(table: Buffers, batch: Span, slots: Indexes, buffers: Buffers) -> int:
    """All of a job's rows or none, as one step to other threads. Returns which, as `job.done` does.

    Rings and groups are rehearsed. A lone state is saved instead, and put back.
    """
    common, undo = common_of(table), buffer_at(buffers, UNDO_BUFFER)
    job, kit = job_head_at(common, batch, 0), kit_at(common, buffer_at(buffers, KIT_BUFFER), 0)
    rows, states = job.rows, buffer_at(table, STATES_BUFFER)
    as_line = kit.advance_line != 0 and rows >= kit.least_line_rows
    if not kit.rehearse:
        copy(undo, states)
    elif not (
        (as_line and call_at(kit.advance_line, table, batch, REHEARSAL, rows))
        or call_at(kit.rehearse, table, batch, slots, undo)
    ):
        return 0
    if as_line:
        reached = _by_line(table, batch, slots, kit, 0, rows, rows)
    elif kit.summarise_blocks and rows >= kit.least_block_rows:
        reached = _by_blocks(table, batch, slots, buffers, kit, rows)
    else:
        reached = call_at(kit.feed_rows, table, batch, slots, 0, rows)
    if reached < rows and not kit.rehearse:
        copy(states, undo)
        heading_at(common, buffer_at(table, WORK_BUFFER), 0).solved = 0
    job.done[0] = reached == rows
    return int(reached == rows)
