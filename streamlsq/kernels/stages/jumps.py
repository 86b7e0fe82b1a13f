"""A forecast error over `jump` starts a new level: a new intercept, with the same slopes.

The co-moments are about the means already, so it takes only forgetting the means.
"""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import magnitude
from streamlsq.jit.memory import Record, Span
from streamlsq.kernels.algebra.factor import rotate
from streamlsq.kernels.state import UNLINKED

_MOST_RUNNING = 2.0  # a spike and the return from it; after that it is the slopes that are wrong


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
    if not magnitude(error) > rules.jump or state.jumps_running >= _MOST_RUNNING:
        state.jumps_running = 0.0
        return
    state.jumps_seen, state.jumps_running = state.jumps_seen + 1.0, state.jumps_running + 1.0
    tally.levels.spent += tally.second.weight / factor.weight if rules.decays else 1.0
    tally.levels.weight += factor.weight
    if rules.decays:
        _settle_about(tally.second, factor, work.z)
    if rules.ar1:
        _settle_about(tally.steps.factor, factor, work.z)
        row.link = UNLINKED
    if rules.ar1 and rules.decays:
        _settle_about(tally.steps.second, factor, work.z)
    factor.weight = 0.0
