"""From a tally to its coefficients. The tally itself is never changed."""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Mask, Real, anywhere, fma, larger, where
from streamlsq.jit.memory import Record
from streamlsq.kernels.algebra.arithmetic import INFINITY, NAN, copy, fill
from streamlsq.kernels.algebra.autoregression import generalise
from streamlsq.kernels.algebra.factor import back_substitute, fold_means, rotate
from streamlsq.kernels.algebra.polynomial import to_powers_of_x
from streamlsq.kernels.algebra.rank import (
    NOISE_LIFT,
    has_faint_term,
    has_stale_term,
    level_noise,
    might_fail,
    noise_per_square,
    screen,
    sift,
)
from streamlsq.kernels.algebra.tally import is_forgetting_filter, pending_decay
from streamlsq.kernels.stages.leaps import is_outdated
from streamlsq.kernels.stages.silence import counted_rows

_BLURS = 64.0


@part()
def penalty_of(rules: Record, state: Record) -> Real:
    """The penalty does not decay, so it grows relative to weights whose decay is pending."""
    return rules.ridge / larger(pending_decay(rules, state), 1e-100)


@part(inline=False)
def _adjust(rules: Record, state: Record, source: Record, factor: Record, z: Real) -> None:
    """Copy `source`, and add what the model has beyond centred rows."""
    copy(factor.values, source.values)
    if not rules.intercept:
        fold_means(factor, factor.zero == 0.0, z)
    if rules.ridge:
        penalty = factor.zero + penalty_of(rules, state)
        for j in range(factor.terms):
            fill(z, 0.0)
            z[j] = 1.0
            rotate(factor, z, penalty, j)


def _nothing_fails(rules: Record, state: Record, first: Record, fades: Mask, work: Record) -> bool:
    return False


@part(when=lambda spec: spec.decays, otherwise=_nothing_fails, inline=False)
def _sift_second(rules: Record, state: Record, first: Record, fades: Mask, work: Record) -> bool:
    """Drop the terms whose last variation is so old that rounding would outweigh it.

    Returns whether there may be any, in which case `work.factor` is `first` without them.
    """
    tally, second = state.tally, work.second
    _adjust(rules, state, tally.second, second, work.z)
    for i in range(len(second.values) if anywhere(~fades) else 0):  # no lane's verdict is another's
        second.values[i] = where(fades, second.values[i], first.values[i])
    if not (has_stale_term(first, second) or might_fail(rules, tally, second, work)):
        return False
    copy(work.factor.values, first.values)
    sift(rules, tally, second, work.factor, work)
    return True


def _always_excited(rules: Record, state: Record, work: Record) -> bool:
    return True


@part(when=lambda spec: spec.decays, otherwise=_always_excited)
def excites_every_term(rules: Record, state: Record, work: Record) -> bool:
    """Whether the recent rows of `state` decide every coefficient, with no help from older ones."""
    tally, first, second = state.tally, work.factor, work.second
    _adjust(rules, state, tally.factor, first, work.z)
    _adjust(rules, state, tally.second, second, work.z)
    return not (has_stale_term(first, second) or might_fail(rules, tally, first, work))


@part()
def is_ready(rules: Record, state: Record) -> Mask:
    has_enough = (counted_rows(state) >= rules.min_samples) & (state.position >= rules.min_position)
    return has_enough & ~is_outdated(state)


@part()
def _reach(rules: Record, tally: Record, work: Record) -> Real:
    """Where a single x has not varied, the fit is known there and nowhere else."""
    if rules.features > 1 or not rules.degree or not anywhere(work.kept[0] == 0.0):
        return work.zero + INFINITY
    factor = tally.factor
    blur = (factor.pivots[0] + level_noise(rules, tally, factor, 0) / NOISE_LIFT) / factor.weight
    return where(work.kept[0] > 0.0, INFINITY, _BLURS * blur)


@part()
def _suspect(rules: Record, tally: Record, factor: Record, work: Record) -> tuple[bool, Mask]:
    """Whether a term might fail in this first factor, and whether one might in the second."""
    fails, near = screen(rules, tally, factor, noise_per_square(tally), work)
    if not tally.decays:
        return anywhere(fails), near & ~near
    return anywhere(fails), near | has_faint_term(rules, factor)


def _presume_full_rank(rules: Record, state: Record, work: Record) -> Record:
    factor: Record = state.tally.factor
    fails, fades = _suspect(rules, state.tally, factor, work)
    # A missing value in any column has turned this into NaN.
    spoilt = factor.pivots[factor.terms] * 0.0 != 0.0
    if anywhere(spoilt) | (anywhere(fades) if rules.decays else fails):
        work.doubts = 1
    return factor


@part(when=lambda spec: not spec.lean, otherwise=_presume_full_rank)
def _identify(rules: Record, state: Record, work: Record) -> Record:
    """The factor to solve, with no unidentified term."""
    tally = state.tally
    factor: Record = tally.factor
    if rules.adjusted or rules.inference or rules.diagnostics or rules.ar1:
        _adjust(rules, state, factor, work.factor, work.z)
        factor = work.factor
    fails, fades = _suspect(rules, tally, factor, work)
    if anywhere(fades) and _sift_second(rules, state, factor, fades, work):
        factor, fails = work.factor, True
    if fails:
        copy(work.factor.values, factor.values)
        factor = work.factor
        sift(rules, tally, factor, factor, work)
    if is_forgetting_filter(rules):  # it keeps every term, and has the next row allow for that
        work.faded = 0.0
        for j in range(tally.terms if fails else 0):
            work.faded += 1.0 - work.kept[j]
            work.kept[j] = 1.0
        if fails:
            _adjust(rules, state, tally.factor, factor, work.z)
    return factor


@part()
def solve(rules: Record, state: Record, work: Record) -> None:
    """Set `coef`, `kept`, `unready` and `reach` in `work`. O(m²) at full rank.

    For inference and diagnostics the factor that was solved is left in `work.factor`.
    """
    fill(work.kept, 1.0)
    back_substitute(_identify(rules, state, work), work.coef)
    generalise(rules, state, work)
    work.unready = where(is_ready(rules, state), 0.0, NAN)
    if rules.inference and rules.ridge:
        work.penalty = penalty_of(rules, state)
    work.reach = _reach(rules, state.tally, work)


@part()
def _as_shown(coefficient: Real, kept: Real, unready: Real) -> Real:
    return where(kept > 0.0, coefficient + unready, NAN)


@part()
def publish(rules: Record, tally: Record, work: Record) -> None:
    """Set `work.params`: the solution as users see it, NaN where it is unidentified."""
    factor, coef, params, unready = tally.factor, work.coef, work.params, work.unready
    high, low = factor.high[tally.terms], factor.low[tally.terms]
    if rules.ar1:
        low += coef[tally.terms]
    for j in range(tally.terms):
        if tally.polynomial:  # the large cancellation comes with the change of origin
            low -= coef[j] * factor.high[j]
        else:
            high = fma(-coef[j], factor.high[j], high)
        low -= coef[j] * factor.low[j]
        params[j + 1] = coef[j] if tally.polynomial else _as_shown(coef[j], work.kept[j], unready)
    params[0] = high
    to_powers_of_x(rules, tally, params)
    params[0] = unready + (params[0] + low if rules.intercept else work.zero)
    for j in range(tally.terms if tally.polynomial else 0):
        params[j + 1] = _as_shown(params[j + 1], work.kept[j], unready)
