"""Results after every row, for several stretches of the input at once.

States merge, so block summaries give each stretch its starting state. The stretches then go
through the row pipeline side by side, one in each vector lane.
"""

from streamlsq.jit.compiler import driver, part
from streamlsq.jit.memory import Record, Span, in_lanes, private
from streamlsq.jit.objects import Buffers, buffer_at
from streamlsq.jit.strided import prefetch_address, spaced
from streamlsq.kernels.batch.loads import load_row
from streamlsq.kernels.rules import FIRST_FEATURE_COLUMN, column_at, job_at, rules_of
from streamlsq.kernels.scratch import work_at
from streamlsq.kernels.stages.window_in_lanes import retrace
from streamlsq.kernels.state import STATES_BUFFER, WORK_BUFFER, state_at
from streamlsq.kernels.step import step

LANES = 8

# Rebuilding windows this often costs more than the row pipeline's checkpoints would.
_RETRACE_BUDGET = 3 * LANES


@part()
def _prefetch_lanes(job: Record, index: int, length: int) -> None:
    """The processor cannot follow so many streams. Lanes take turns, a cache line each."""
    for j in range(job.features + 1):
        column = column_at(job, job.columns, FIRST_FEATURE_COLUMN + j)
        lane = (index * (column.stride >> 3) + j) & (LANES - 1)
        prefetch_address(column.address + (index + 2 + lane * length) * column.stride + 256)


@driver()
def scan_stretches(table: Buffers, batch: Span, seeds: Span, first: int, length: int) -> int:
    """Emit results for one stretch of `length` rows per seed, from row `first`.

    Returns how many groups of lanes it did before it gave up, or was cancelled.
    """
    rules, states = rules_of(table), buffer_at(table, STATES_BUFFER)
    job = job_at(rules, batch, 0)
    seeded = state_at(rules, in_lanes(states, LANES), 0)
    work = private(work_at(rules, in_lanes(buffer_at(table, WORK_BUFFER), LANES), 0))
    work.spacing = length
    size = len(seeded.values)
    groups = len(seeds) // (size * LANES)
    for group in range(groups):
        for lane in range(LANES):
            for i in range(size):
                states[i * LANES + lane] = seeds[(group * LANES + lane) * size + i]
        state = private(seeded)
        retrace(rules, job, state, work)
        work.solved = work.retraced = work.doubts = work.remembers = 0
        start = first + group * LANES * length
        for index in range(start, start + length):
            rows = spaced(index, length, state.zero)
            load_row(rules, job, rows, work.row)
            _prefetch_lanes(job, index, length)
            step(rules, table, job, rows, state, 0, work)
            is_slow = rules.windowed and work.retraced > _RETRACE_BUDGET * length
            if job.cancelled[0] or work.doubts or is_slow:
                return group
    return groups
