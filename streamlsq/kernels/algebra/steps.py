"""Add the difference of two neighbouring rows to a tally's steps."""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import sqrt
from streamlsq.jit.memory import Record
from streamlsq.kernels.algebra.arithmetic import copy, elapsed, halve
from streamlsq.kernels.algebra.factor import add_point, rotate
from streamlsq.kernels.algebra.polynomial import terms_of
from streamlsq.kernels.stages.clock import time_of
from streamlsq.kernels.state import CUT, PAIRED


@part(inline=False)
def _add_step(factor: Record, lead: float, weight: float, work: Record) -> None:
    """A step whose constant is `lead` is a row of weight lead², like any other."""
    if lead:
        add_point(factor, work.base, work.base_low, weight * lead * lead, work.z)
    else:
        copy(work.z, work.step)
        rotate(factor, work.z, weight, 0)


@part(when=lambda spec: spec.ar1)
def add_link(rules: Record, tally: Record, row: Record, decay: float, work: Record) -> None:
    """Add √w·row less the same of the row before or, with the decay negated, take it out."""
    steps, base, base_low, step = tally.steps, work.base, work.base_low, work.step
    if row.link >= CUT:
        steps.cuts += decay
    if row.link != PAIRED or decay == 0.0:
        return
    if rules.decays:  # as the older row, or Q would not stay positive for a negative ρ
        apart = row.position - row.before.position
        if rules.rate_is_time:
            apart = max(elapsed(time_of(row.before), time_of(row)), 0.0)
        decay *= rules.unit_decay if apart == 1.0 else halve(apart * rules.rate)
    high, low = terms_of(rules, tally, row.before, work)
    copy(base, high)
    copy(base_low, low)
    high, low = terms_of(rules, tally, row, work)
    root = sqrt(row.weight)
    lead = root - sqrt(row.before.weight)
    for j in range(tally.m):
        step[j] = root * ((high[j] - base[j]) + (low[j] - base_low[j]))
        if lead:
            base_low[j] += step[j] / lead
    _add_step(steps.factor, lead, decay, work)
    if rules.decays:
        _add_step(steps.second, lead, decay * abs(decay), work)
