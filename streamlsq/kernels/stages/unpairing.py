"""Under AR(1) noise, take the step that leads from a departed row out of its window."""

from streamlsq.jit.compiler import part
from streamlsq.jit.memory import Record
from streamlsq.jit.objects import Buffers
from streamlsq.kernels.algebra.arithmetic import copy
from streamlsq.kernels.algebra.steps import add_link
from streamlsq.kernels.algebra.tally import decay_of
from streamlsq.kernels.stages.ring import held_row
from streamlsq.kernels.state import CUT, PAIRED, UNLINKED


@part(when=lambda spec: spec.ar1 and spec.windowed, inline=False)
def unlink_successor(
    rules: Record, table: Buffers, state: Record, position: float, is_kept: bool, work: Record
) -> None:
    """Of the row at this position, which has just left; in the tally too, if that `is_kept`."""
    ring, tally, window = state.ring, state.tally, state.window
    was_first = position == state.first.position
    if was_first:
        state.first.weight = 0.0
    if position == state.last.position:
        state.last.weight = 0.0
        return
    for index in range(ring.held):  # only late rows come before it
        row = held_row(rules, table, ring, index)
        if row.before.position == position and PAIRED <= row.link <= CUT:
            add_link(rules, tally, row, -decay_of(rules, tally, row) if is_kept else 0.0, work)
            row.link = UNLINKED
            if was_first:
                copy(state.first.values, row.values)
            if index:  # tallies that are kept for rebuilds may hold it
                window.cached = 0
            if index >= max(window.front, 1):
                window.segments = window.back = 0
            return
