"""Forget every observation, once the clock has shown them all to be wrongly timed."""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Mask, where
from streamlsq.jit.memory import Record, Span
from streamlsq.kernels.algebra.arithmetic import INFINITY, fill
from streamlsq.kernels.stages.huber import first_refit
from streamlsq.kernels.stages.ring import holds_rows


@part()
def _clear(values: Span, where_to: Mask) -> None:
    for i in range(len(values)):
        values[i] = where(where_to, 0.0, values[i])


@part(when=lambda spec: spec.may_have_clock and not spec.lean, inline=False)
def start_afresh(rules: Record, state: Record, work: Record) -> None:
    restarts = work.restarts > 0.0
    _clear(state.tally.values, restarts)
    state.log_weight = where(restarts, 0.0, state.log_weight)
    if rules.decays:
        state.stale = where(restarts, 0.0, state.stale)
    if rules.windowed:
        _clear(state.window.values, restarts)
    if rules.ar1:
        _clear(state.spacing.values, restarts)
    if rules.diagnostics:
        _clear(state.sums.values, restarts)
    if rules.huber:
        robust = state.robust
        robust.seen, robust.errors, robust.next_refit = 0, 0, first_refit(rules.m)
        fill(robust.recent, INFINITY)
        fill(robust.ranked, INFINITY)
    if holds_rows(rules, state):
        state.ring.held = 0
    work.restarts = work.solved = 0
