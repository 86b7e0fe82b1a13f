"""Check, count and weigh a tile's rows, a strip at a time.

Where the width is a constant a strip stays in registers, and its co-moments are added at once.
Otherwise it is left in the tile.
"""

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import (
    Mask,
    Real,
    anywhere,
    is_nan,
    lane_numbers,
    larger,
    magnitude,
    rarely,
    sqrt,
    where,
)
from streamlsq.jit.layout import REAL, Layout, Shape, When
from streamlsq.jit.memory import Record, Span, private
from streamlsq.jit.strided import prefetch_address, spaced
from streamlsq.kernels.algebra.arithmetic import NAN, copy
from streamlsq.kernels.batch.gram import COLUMN_STRIPS, STRIP, TILE_STRIPS, whiten_columns
from streamlsq.kernels.batch.loads import load_row
from streamlsq.kernels.batch.staging import (
    Rows,
    Strips,
    deviation_from,
    load_in_place,
    next_tile,
    reads_in_place,
    stage_tile,
    strip_start,
)
from streamlsq.kernels.batch.weight_product import multiply_weights
from streamlsq.kernels.rules import FIRST_FEATURE_COLUMN, WEIGHT_COLUMN, column_at
from streamlsq.kernels.stages.admission import WEIGHT_LIMIT, inspect


def _triangle(shape: Shape) -> int:
    return (width := shape.spec.width) and (width + 1) * (width + 2) // 2


# What a sweep adds up in each lane.
TOTALS = Layout(
    "totals",
    count=REAL,
    skipped=REAL,
    unevenness=REAL,  # how far any weight is from 1
    fraction=REAL,  # the product of the weights is fraction·2^exponent
    exponent=REAL,
    mass=When("decays", REAL),
    square_mass=When("decays", REAL),
    products=_triangle,  # row by row
    second_products=When("decays", _triangle),
)

# A strip's columns, where they fit in registers.
PASSING = Layout("passing", columns=lambda shape: shape.spec.width + 1)


@part(when=lambda spec: spec.width > 0)
def _fetch_strip(
    job: Record, in_place: bool, at: int, factor: Record, staged: Span, columns: Span
) -> None:
    if in_place:
        for j in range(job.m):
            value = load_in_place(job, FIRST_FEATURE_COLUMN + j, at, columns)
            columns[j + 1] = deviation_from(factor, j, value)
    else:
        for j in range(1, job.m + 1):
            columns[j] = staged[j * COLUMN_STRIPS]


@part()
def _squared_reach(rules: Record, factor: Record) -> float:
    """Rows whose squared deviations add up to no more are not too large, nor silent to RLS."""
    reach, squares = 0.25 * rules.x_limit * rules.x_limit, 0.0
    for j in range(0 if rules.polynomial else rules.m):
        squares += factor.high[j] * factor.high[j]
    return float(reach if squares <= reach and not rules.least_decay else -1.0)


@part(inline=False)
def _inspect_strip(rules: Record, job: Record, rows: Rows, strip: int, row: Record) -> bool:
    """Leave in `row.weight` what counts of each row, or NaN. False if any is refused."""
    load_row(rules, job, spaced(strip_start(rows, strip), rows[2], row.zero), row)
    missing, fault = inspect(rules, row)
    repeated = lane_numbers(row.zero) < (strip + 1) * STRIP - rows[1]
    row.weight = where(repeated, 0.0, where(missing, NAN, row.weight))
    return not anywhere(fault != 0.0)


def _place_in_tile(own: Record, tile: Span, strip: int) -> tuple[Span, int]:
    return tile + strip, COLUMN_STRIPS


@part(when=lambda spec: spec.width > 0, otherwise=_place_in_tile)
def _place_of(own: Record, tile: Span, strip: int) -> tuple[Span, int]:
    """Where a strip's columns go, and how far apart."""
    return own.columns, 1


@part()
def _scale_strip(place: tuple[Span, int], m: int, root: Real, present: Mask) -> None:
    columns, apart = place
    for j in range(1, m + 1):
        columns[j * apart] = where(present, columns[j * apart] * root, 0.0)


@part()
def _add_triangle(products: Span, columns: Span) -> None:
    side = len(columns)
    for j in range(side):
        for i in range(side):  # constant bounds, so that it unrolls
            if i >= j:
                products[(j * (2 * side - j - 1) >> 1) + i] += columns[j] * columns[i]


@part(when=lambda spec: spec.width > 0 and not spec.windowed)
def _add_strip(rules: Record, factor: Record, columns: Span, decay: Real, totals: Record) -> None:
    whiten_columns(factor, 1, columns + 1, STRIP)
    _add_triangle(totals.products, columns)
    if rules.decays:
        for j in range(len(columns)):
            columns[j] *= decay
        _add_triangle(totals.second_products, columns)


@part()
def take_strips(
    rules: Record,
    job: Record,
    rows: Rows,
    strips: Strips,
    reference: Record,
    tile: Span,
    wide: Record,
) -> bool:
    """Returns False if any row is refused."""
    own, totals, zero = private(wide.passing), private(wide.totals), wide.zero
    weighted = column_at(job, job.columns, WEIGHT_COLUMN).kind > 0
    factor, in_place = reference.factor, reads_in_place(job, rows)
    reach = _squared_reach(rules, factor)
    if not (in_place or stage_tile(rules, job, rows, strips, reference, tile, wide)):
        reach = -1.0
    whole = rows[1] // STRIP - strips[0] if reach > 0.0 else 0  # strips that may pass uninspected
    count = skipped = zero
    # Where products are added in registers, memory would be idle meanwhile.
    later = next_tile(job, rows, strips) if len(totals.products) and not in_place else (0, 0)
    for strip in range(strips[1]):
        place = columns, apart = _place_of(own, tile, strip)
        at = rows[0] + min((strips[0] + strip) * STRIP, rows[1] - STRIP)
        _fetch_strip(job, in_place, at, factor, tile + strip, columns)
        for line in range(0, later[1] // TILE_STRIPS, 64):
            prefetch_address(later[0] + strip * (later[1] // TILE_STRIPS) + line)
        squares, weight = zero, zero + 1.0  # the squares are NaN where a row is missing
        for j in range(1, 1 if rules.polynomial else rules.m + 1):
            squares += columns[j * apart] * columns[j * apart]
        odd = squares > reach
        if weighted:
            weight = load_in_place(job, WEIGHT_COLUMN, at, zero) if in_place else tile[strip]
            odd |= (weight < 0.0) | (weight > WEIGHT_LIMIT)
            squares += weight * 0.0
        missing = is_nan(squares)
        present = ~missing
        if rarely(anywhere(odd) | (strip >= whole)):
            if not _inspect_strip(rules, job, rows, strips[0] + strip, wide.row):
                return False
            weight = wide.row.weight
            missing, present = is_nan(weight), weight > 0.0
        root = zero + 1.0
        if weighted:
            present &= weight > 0.0
            weight = where(present, weight, 1.0)
            totals.unevenness = larger(magnitude(weight - 1.0), totals.unevenness)
            product = multiply_weights(totals.fraction, totals.exponent, weight)
            totals.fraction, totals.exponent = product
            root = sqrt(weight)
        skipped = where(missing, skipped + 1.0, skipped)
        count = where(present, count + 1.0, count)
        if rules.windowed:
            continue
        root_decay = zero
        if rules.decays:
            root_decay = where(present, wide.root_decay[strip], 0.0)
            decay = root_decay * root_decay
            totals.mass += decay
            totals.square_mass += decay * decay
            root *= root_decay
        columns[0] = where(present, root, 0.0)
        # In registers, scaling costs less than a branch that missing rows would confound.
        if apart == 1 or rules.decays or weighted or anywhere(~present):
            _scale_strip(place, rules.m, root, present)
        _add_strip(rules, factor, own.columns, root_decay, totals)
    totals.count += count
    totals.skipped += skipped
    copy(wide.totals.values, totals.values)
    return True
