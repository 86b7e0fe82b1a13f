"""Copy rings to larger ones a few rows at a time, while rows go on entering and leaving them."""

from streamlsq.jit.array_objects import array_length, index_at
from streamlsq.jit.compiler import driver, part
from streamlsq.jit.memory import Record
from streamlsq.jit.objects import Buffers, Indexes, buffer_at
from streamlsq.kernels.algebra.arithmetic import copy
from streamlsq.kernels.stages.rebuilding import segment_tally
from streamlsq.kernels.stages.ring import held_row
from streamlsq.kernels.state import STATES_BUFFER, state_at
from streamlsq.kernels.step import open_table


@part(inline=False)
def _position_at(rules: Record, table: Buffers, ring: Record, index: int) -> float:
    return float(held_row(rules, table, ring, index).position)


@part()
def _keep_what_holds(
    rules: Record, table: Buffers, state: Record, new: Buffers, twin: Record
) -> None:
    """Cut the twin's ring down to a copy of the ring's first rows.

    Since it was made, rows have left from the front, and a late one shifts all that follow it.
    """
    ring, copied = state.ring, twin.ring
    if not ring.held:
        copied.held = 0
        return
    oldest = _position_at(rules, table, ring, 0)
    while copied.held and _position_at(rules, new, copied, 0) != oldest:
        copied.head, copied.held = (copied.head + 1) % copied.capacity, copied.held - 1
    while copied.held and (
        _position_at(rules, new, copied, copied.held - 1)
        != _position_at(rules, table, ring, copied.held - 1)
    ):
        copied.held -= 1


@driver(holds_gil=True)
def carry_rows(table: Buffers, slots: Indexes, new: Buffers, rows: int) -> bool:
    """Copy up to so many rows from these slots' rings to those of `new`'s states, in turn.

    Once they have caught up it copies the rest of each state, and returns True.
    """
    rules, states, _ = open_table(table)
    twins = buffer_at(new, STATES_BUFFER)
    for turn in range(array_length(slots)):
        state, copied = (
            state_at(rules, states, index_at(slots, turn)),
            state_at(rules, twins, turn).ring,
        )
        _keep_what_holds(rules, table, state, new, state_at(rules, twins, turn))
        while copied.held < state.ring.held:
            if not rows:
                return False
            source = held_row(rules, table, state.ring, copied.held)
            copy(held_row(rules, new, copied, copied.held).values, source.values)
            copied.held, rows = copied.held + 1, rows - 1
    for turn in range(array_length(slots)):
        state, twin = state_at(rules, states, index_at(slots, turn)), state_at(rules, twins, turn)
        base, capacity, head = twin.ring.base, twin.ring.capacity, twin.ring.head
        copy(twin.values, state.values)
        twin.ring.base, twin.ring.capacity, twin.ring.head = base, capacity, head
        for index in range(state.ring.held if rules.ar1 else 0):  # some were unlinked meanwhile
            held_row(rules, new, twin.ring, index).link = held_row(
                rules, table, state.ring, index
            ).link
        twin.window.cached = twin.window.back = 0
        for index in range(state.window.segments):
            source = segment_tally(rules, table, state, index)
            copy(segment_tally(rules, new, twin, index).values, source.values)
    return True
