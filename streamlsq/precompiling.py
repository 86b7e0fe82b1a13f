"""Compile ahead of use."""

from collections.abc import Iterator
from typing import Unpack

from streamlsq.checking import checked_count
from streamlsq.engine import sizes
from streamlsq.engine.plan import Plan, plan_for
from streamlsq.engine.routes.by_lanes import lane_specs
from streamlsq.inputs.cells import Kind
from streamlsq.inputs.schema import UNSHAPED, Schema
from streamlsq.jit.compiler import Driver
from streamlsq.jit.spec import Spec
from streamlsq.kernels.alarm import watch
from streamlsq.kernels.algebra.student_t import evaluate_quantiles
from streamlsq.kernels.batch.blocks import add_summaries, summarise_blocks
from streamlsq.kernels.batch.in_place import feed_by_line, feed_in_place
from streamlsq.kernels.batch.key_sums import summarise_keys
from streamlsq.kernels.batch.numbering import number_keys
from streamlsq.kernels.batch.order import count_punctual, count_within_span
from streamlsq.kernels.batch.predict import predict_rows
from streamlsq.kernels.batch.readings import finish_diagnostics, forecast_rows, read_fits
from streamlsq.kernels.batch.row_by_row import feed_rows, rehearse
from streamlsq.kernels.batch.scan import scan_stretches
from streamlsq.kernels.calls.from_numba import answer_request
from streamlsq.kernels.calls.getters import get_reading, interval_method, read_one
from streamlsq.kernels.calls.one_row import feed_one, predict_method, predict_one, update_method
from streamlsq.kernels.calls.plain_batch import feed_plain_batch
from streamlsq.kernels.carrying import carry_rows
from streamlsq.kernels.line.advance import advance_line
from streamlsq.kernels.searching import invert_readings, reach_limit
from streamlsq.kernels.stages.abilities import Can
from streamlsq.kernels.whole_states import add_states, advance_clocks, take_back
from streamlsq.options import MAX_FEATURES, Keywords, Options
from streamlsq.threads import HAS_GIL


def _drivers_for(plan: Plan) -> Iterator[tuple[Driver, Spec]]:
    """Every kernel that a plan's fits and groups can call, with its spec."""
    spec, inferring, options, can = plan.spec, plan.inference_spec, plan.options, plan.abilities
    for_any_spec = (
        *(update_method, predict_method, interval_method, get_reading, feed_plain_batch) * HAS_GIL,
        *(answer_request, evaluate_quantiles, feed_in_place, feed_by_line, watch),
    )
    yield from ((kernel, Spec()) for kernel in (*for_any_spec, number_keys))
    yield from ((kernel, inferring) for kernel in (feed_rows, read_one, read_fits, forecast_rows))
    if len(plan.schema.kinds) == 1:
        yield from ((kernel, inferring) for kernel in (reach_limit, invert_readings))
    wanted = {
        feed_one: True,
        feed_rows: True,
        rehearse: True,
        predict_one: HAS_GIL,
        predict_rows: True,
        advance_line: plan.runs_as_line,
        summarise_blocks: Can.SUMMARISE in can,
        add_summaries: Can.SUMMARISE in can,
        summarise_keys: Can.SUM_BY_KEY in can,
        add_states: Can.MERGE in can,
        carry_rows: spec.windowed,
        take_back: Can.TAKE_OUT in can,
        advance_clocks: options.timed,
        count_punctual: options.timed and spec.windowed,
        count_within_span: isinstance(options.window, str),
    }
    yield from ((kernel, spec) for kernel, is_wanted in wanted.items() if is_wanted)
    if options.diagnostics:
        yield finish_diagnostics, spec._replace(windowed=False, diagnostics=True)
    if Can.RUN_IN_LANES in can and plan.m <= sizes.WIDEST_IN_LANES:
        for lanes in (*lane_specs(plan, spec, is_weighted=False), inferring._replace(lanes=True)):
            yield scan_stretches, lanes


def precompile(features: int = 1, **options: Unpack[Keywords]) -> None:
    """Compile all that fits and groups of so many features, with these options, can need.

    The kernels go to the cache on disk, so that later processes wait for no compiler. Call it in
    an image's build step, on the kind of processor that will run it. It takes up to a minute.

    Examples
    --------
    >>> precompile(1, window="6h")  # doctest: +SKIP
    """
    checked = Options.checked(options)
    kinds: list[Kind] = ["number"]
    schema = Schema(tuple(kinds * checked_count("features", features, 1, MAX_FEATURES)))
    # A fit reads as one of a single feature until its first row.
    unfed = plan_for(checked, UNSHAPED)
    for kernel in (read_fits, forecast_rows):
        kernel.address(unfed.inference_spec)
    for kernel in (predict_rows, predict_one, add_states, advance_clocks):
        kernel.address(unfed.spec)
    for kernel, spec in _drivers_for(plan_for(checked, schema.checked(checked, "features"))):
        kernel.address(spec)
