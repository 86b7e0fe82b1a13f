"""One pass over a block's rows: check and count them, and add up their whitened co-moments."""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import REGISTER_LANES, anywhere, lane_numbers, lane_sum, larger
from streamlsq.jit.layout import Layout, When
from streamlsq.jit.memory import Record, Span, in_lanes, viewer
from streamlsq.jit.objects import Buffers, buffer_at
from streamlsq.jit.strided import spaced
from streamlsq.kernels.algebra.arithmetic import elapsed, fill, halve
from streamlsq.kernels.batch.gram import (
    COLUMN_STRIPS,
    STRIP,
    TILE_STRIPS,
    add_products,
    gram_side,
    whiten_columns,
)
from streamlsq.kernels.batch.loads import load_time
from streamlsq.kernels.batch.staging import Rows, Strips, next_tile, strip_start
from streamlsq.kernels.batch.strips import PASSING, TOTALS, take_strips
from streamlsq.kernels.batch.ticks import LONGEST_EXACT, has_ticks, nanoseconds_between
from streamlsq.kernels.batch.weight_product import log_of_product
from streamlsq.kernels.state import ROW

# Scratch that is one strip wide.
WIDE = Layout(
    "wide",
    row=ROW,
    high=lambda shape: shape.m,
    low=lambda shape: shape.m,
    functional=lambda shape: shape.m,
    totals=TOTALS,
    passing=PASSING,
    # The square root of each row's decay: against the reference, and against the tile's last row.
    root_decay=When("decays", lambda shape: TILE_STRIPS),
    ramp=When("decays", lambda shape: TILE_STRIPS),
    # For steps. The first three have two strips more, for the rows before the tile.
    spacing_times=When("ar1", lambda shape: TILE_STRIPS + 2),
    roots=When("ar1", lambda shape: TILE_STRIPS + 2),
    fades=When("ar1", lambda shape: TILE_STRIPS + 2),  # as `root_decay`
    links=When("ar1", lambda shape: TILE_STRIPS),
)
wide_at = viewer(WIDE)
WIDE_BUFFER, TILE_BUFFER, GRAM_BUFFER, SECOND_GRAM_BUFFER = range(4)

_TILE_ROWS = TILE_STRIPS * STRIP
_WHITENED_TOGETHER = 8 * REGISTER_LANES  # rows: enough chains of sums to hide their latency


@part(when=lambda spec: spec.decays and not spec.windowed)
def set_root_decays(
    rules: Record,
    job: Record,
    rows: Rows,
    strips: Strips,
    reference: Record,
    wide: Record,
) -> None:
    """Under decay rows are adjacent, so by count one tile's decays are a multiple of another's."""
    first, count, zero = rows[0], rows[1], wide.zero
    start, rate = strips[0] * STRIP, 0.5 * rules.rate
    youngest = reference.stamp - (first + start + _TILE_ROWS - 1)
    repeats = not rules.rate_is_time and start + _TILE_ROWS <= count and youngest >= 0.0
    if repeats and start:
        scale = halve(zero + youngest * rate)
        for strip in range(TILE_STRIPS):
            wide.root_decay[strip] = scale * wide.ramp[strip]
        return
    last, now = first + count - 1, (reference.stamp, reference.stamp_low)
    by_ticks = rules.rate_is_time > 0 and has_ticks(job)
    by_ticks = by_ticks and elapsed(load_time(job, last, 0.0), now) == 0.0
    for strip in range(strips[1]):
        index = strip_start(rows, strips[0] + strip)
        age = (reference.stamp - index) - lane_numbers(zero)
        if by_ticks:
            age = nanoseconds_between(job, spaced(index, 1, zero), spaced(last, 0, zero))
        if rules.rate_is_time and (not by_ticks or anywhere(age > LONGEST_EXACT)):
            age = elapsed(load_time(job, spaced(index, 1, zero), zero), now)
        wide.root_decay[strip] = halve(larger(age, 0.0) * rate)
        if repeats:
            wide.ramp[strip] = halve((age - youngest) * rate)


@part(when=lambda spec: not spec.windowed and (spec.ar1 or not spec.width))
def add_tile(
    rules: Record,
    factor: Record,
    dense: bool,
    scratch: Buffers,
    wide: Record,
    strips: int,
    later: tuple[int, int],
) -> None:
    tile, side = buffer_at(scratch, TILE_BUFFER), gram_side(rules.m)
    apart, first = COLUMN_STRIPS * STRIP, 1 if dense else factor.terms
    for row in range(0, strips * STRIP, _WHITENED_TOGETHER):
        whiten_columns(factor, first, in_lanes(tile + (apart + row), _WHITENED_TOGETHER), apart)
    add_products(buffer_at(scratch, GRAM_BUFFER), tile, side, strips, later)
    if rules.decays:
        columns = in_lanes(tile, STRIP)
        for j in range(rules.m + 1):
            for strip in range(strips):
                columns[j * COLUMN_STRIPS + strip] *= wide.root_decay[strip]
        add_products(buffer_at(scratch, SECOND_GRAM_BUFFER), tile, side, strips, (later[0], 0))


@part(when=lambda spec: spec.width > 0)
def _move_triangle(totals: Record, products: Span, gram: Span) -> None:
    """Add each sum's lanes to `gram`, if there is one, and clear them."""
    side, place = gram_side(totals.m), 0
    for j in range(totals.m + 1 if len(gram) else 0):
        for i in range(j, totals.m + 1):
            gram[j * side + i] += lane_sum(products[place])
            products[place] = 0.0
            place += 1


@part(inline=False)
def sweep(
    rules: Record,
    job: Record,
    rows: Rows,
    reference: Record,
    dense: bool,
    state: Record,
    scratch: Buffers,
) -> bool:
    """Count `rows` (first, how many, step) and add up their co-moments. False if any is refused."""
    wide = wide_at(rules, in_lanes(buffer_at(scratch, WIDE_BUFFER), STRIP), 0)
    tile, totals = in_lanes(buffer_at(scratch, TILE_BUFFER), STRIP), wide.totals
    gram, second_gram = buffer_at(scratch, GRAM_BUFFER), buffer_at(scratch, SECOND_GRAM_BUFFER)
    fill(gram, 0.0)
    fill(second_gram, 0.0)
    fill(totals.values, 0.0)
    totals.fraction = 1.0
    total = (rows[1] + STRIP - 1) // STRIP
    for done in range(0, total, TILE_STRIPS):
        strips = (done, min(total - done, TILE_STRIPS))
        set_root_decays(rules, job, rows, strips, reference, wide)
        if not take_strips(rules, job, rows, strips, reference, tile, wide):
            return False
        if not len(totals.products):  # else they were added in registers
            later = next_tile(job, rows, strips)
            add_tile(rules, reference.factor, dense, scratch, wide, strips[1], later)
        # Short sums round less.
        _move_triangle(totals, totals.products, gram)
        if rules.decays:
            _move_triangle(totals, totals.second_products, second_gram)
    state.skipped, state.tally.count = lane_sum(totals.skipped), lane_sum(totals.count)
    state.weighted = state.log_weight = 0.0
    if anywhere(totals.unevenness > 0.0):
        state.weighted = 1.0
        state.log_weight = log_of_product(totals.fraction, totals.exponent)
    if rules.decays:
        state.tally.mass = lane_sum(totals.mass)
        state.tally.square_mass = lane_sum(totals.square_mass)
    return not (rules.refuses_missing and state.skipped > 0.0)
