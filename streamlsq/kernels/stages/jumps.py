"""A forecast error over `jump` starts a new level: a new intercept, with the same slopes.

The co-moments are about the means already, so it takes only forgetting the means.
"""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import magnitude
from streamlsq.jit.memory import Record, Span
from streamlsq.kernels.algebra.factor import rotate
from streamlsq.kernels.algebra.forecast import forecast
from streamlsq.kernels.algebra.tally import effective_count
from streamlsq.kernels.stages.clock import time_of
from streamlsq.kernels.state import UNLINKED

# Many jumps running in one direction say that it is the slopes that are wrong. The more rows those
# rest on, the more it takes.
_FEWEST_RUNNING, _MOST_RUNNING, _ROWS_FOR_EACH = 2.0, 32.0, 16.0


@part(inline=False)
def _settle_about(factor: Record, centre: Record, z: Span) -> None:
    """Leave a factor with its co-moments about another's means, and no weight of its own."""
    for j in range(factor.m):
        z[j] = (factor.high[j] - centre.high[j]) + (factor.low[j] - centre.low[j])
    rotate(factor, z, factor.weight, 0)
    factor.weight = 0.0


@part(when=lambda spec: spec.jumps)
def start_level(rules: Record, state: Record, row: Record, error: float, work: Record) -> None:
    """If this row has jumped."""
    tally, factor = state.tally, state.tally.factor
    if row.weight == 0.0 or not tally.count:
        return
    if rules.ar1 and not magnitude(error) > rules.jump:  # a slow clean-up would pass for noise
        error = forecast(rules, tally, work.coef, row, work)[1]
    if not magnitude(error) > rules.jump:
        state.jumps_running = 0.0
        return
    if rules.timed and time_of(row)[0] < state.guard.last_time:  # it is of a level that has ended
        row.weight, state.skipped = 0.0, state.skipped + 1.0
        return
    sign = 1.0 if error > 0.0 else -1.0
    running = max(sign * state.jumps_running, 0.0)
    if running + 1.0 > min(
        _FEWEST_RUNNING + effective_count(tally) / _ROWS_FOR_EACH, _MOST_RUNNING
    ):
        return
    state.jumps_seen, state.jumps_running = state.jumps_seen + 1.0, sign * (running + 1.0)
    tally.levels.spent += tally.second.weight / factor.weight if rules.decays else 1.0
    tally.levels.weight += factor.weight
    state.latest_x = row.high[0]
    if rules.decays:
        _settle_about(tally.second, factor, work.z)
    if rules.ar1:
        _settle_about(tally.steps.factor, factor, work.z)
        row.link = UNLINKED
    if rules.ar1 and rules.decays:
        _settle_about(tally.steps.second, factor, work.z)
    factor.weight = 0.0
