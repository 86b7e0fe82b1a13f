"""Where everything lives: a fit's state, its settings, and the kernels' scratch space."""

from typing import Any

from streamlsq.jit.known_objects import KNOWN_OBJECTS
from streamlsq.jit.layout import (
    COUNT,
    INTEGER,
    REAL,
    ConstantLayout,
    Layout,
    Shape,
    When,
)
from streamlsq.jit.memory import viewer
from streamlsq.jit.objects import first_record
from streamlsq.jit.spec import Spec
from streamlsq.kernels.fields import OUTPUTS

RECENT_ERRORS = 64
SPACED_ROWS = 9  # the latest observations, by whose spacing a gap is known
SPACED_PLACES = 16  # a power of two, for a quick remainder
NODES = 16  # values of ρ that are weighed at once

# A table's buffers, in order. A group's open buffers end with its dict of slots by key.
RULES_BUFFER, STATES_BUFFER, WORK_BUFFER, ROWS_BUFFER, CHECKPOINTS_BUFFER, SLOTS_BY_KEY = range(6)


def _per_column(shape: Shape) -> Any:
    return shape.m


def _tensor(rank: int) -> Any:
    """Entries over (1, terms, residual) along each of `rank` axes."""
    return lambda shape: (shape.m + 1) * (_tensor(rank - 1)(shape) if rank > 1 else 1)


# Weighted means of (terms, y), and their centred co-moments as UᵀDU.
FACTOR = Layout(
    "factor",
    weight=REAL,
    high=_per_column,  # each mean is high + low
    low=_per_column,
    pivots=_per_column,
    upper=lambda shape: shape.m * shape.terms // 2,  # U above its diagonal, row by row
)

# Differences of neighbouring rows, each times the root of its weight.
STEPS = Layout(
    "steps",
    factor=FACTOR,  # about 0: its weight and means are those of the constant's differences
    second=When("decays", FACTOR),
    cuts=REAL,  # neighbours that a gap parts, and so have no step
)

# The levels that a jump has ended. Their co-moments stay in the factors.
LEVELS = Layout(
    "levels",
    weight=REAL,
    spent=REAL,  # the rows' worth that their intercepts have taken from rss
)

# Everything about a set of rows that adds up.
TALLY = Layout(
    "tally",
    count=REAL,
    origin=lambda shape: int(shape.spec.polynomial),  # terms are powers of x - origin
    factor=FACTOR,
    stamp=When("decays", REAL),  # the position or time at which a row has its full weight
    stamp_low=When("decays", REAL),
    mass=When("decays", REAL),  # Σd
    square_mass=When("decays", REAL),  # Σd²
    second=When("decays", FACTOR),  # weighted by d²w
    steps=When("ar1", STEPS),
    levels=When("jumps", LEVELS),
)

POINT = Layout(
    "point",
    weight=REAL,  # 0 unless the row is an observation
    position=REAL,
    time=REAL,  # whole nanoseconds, as two doubles
    time_low=REAL,
    high=lambda shape: shape.features + 1,  # the features, then y
    low=lambda shape: shape.features + 1,
)

UNLINKED, PAIRED, CUT = range(3)

ROW = Layout(
    "row",
    **POINT.kinds,
    given_weight=When("huber", REAL),
    folded=When("diagnostics", REAL),
    coordinates=When("diagnostics", _tensor(1)),
    link=When("ar1", COUNT),  # to the observation before it
    before=When("ar1", POINT),
)

# The latest observations' positions and times, cyclic by `count`.
SPACING = Layout(
    "spacing", count=COUNT, positions=lambda shape: SPACED_PLACES, times=lambda shape: SPACED_PLACES
)

# A stretch of the table's rows buffer, oldest row first from `head`, wrapping around.
RING = Layout("ring", base=COUNT, capacity=COUNT, head=COUNT, held=COUNT)

WINDOW = Layout(
    "window",
    peaks=_per_column,  # each pivot's greatest value since the tally was last built
    peak_weight=REAL,
    step_peaks=When("ar1", _tensor(1)),  # likewise for the steps' pivots, and then their weight
    anchors=_per_column,  # the means at that time
    terms_served=REAL,  # how often it has been found fit to go on since then
    withdrawn=REAL,  # rows taken out in the present term
    front=COUNT,  # how many of the oldest rows the checkpoints are for
    cached=COUNT,  # whether the checkpoints exist
    segments=COUNT,  # how many whole segments after the front have their tallies at hand
    back=COUNT,  # how many of the later rows the add-only tally has caught up with
    heaped=COUNT,  # whether the ring is a heap by time, and not sorted
    paid_until=REAL,  # the position by which the sorting of late rows is paid for
    tail=REAL,  # in lanes, the input row that is next to leave
)

HUBER = Layout(
    "huber",
    seen=COUNT,
    next_refit=COUNT,
    errors=COUNT,
    recent=lambda shape: RECENT_ERRORS,  # cyclic; infinite where unused
    ranked=lambda shape: RECENT_ERRORS + 1,  # the same, sorted
)

# Moments of u = (1, U⁻ᵀ(row - means)), whose last entry is the residual; p = w·u⊗u.
SUMS = Layout(
    "sums",
    basis=TALLY,
    fourth=_tensor(4),  # Σ p⊗p
    lagged=_tensor(4),  # Σ p ⊗ (Bartlett-weighted sum of earlier p)
    third=_tensor(3),  # Σ p⊗u
    plain=_tensor(2),  # Σ u⊗u
    steps=_tensor(2),  # Σ Δ(√w·u) ⊗ Δ(√w·u)
)

# What the clock remembers in order to tell a wild time from a gap. Times are NaN until set.
GUARD = Layout(
    "guard",
    last_time=REAL,  # of the newest row, whatever `advance` has done since
    last_time_low=REAL,
    confirmed_at=REAL,  # the position from which the latest leap is believed
    left=REAL,  # the clock before that leap
    left_confirmed=REAL,  # 1 if that clock was believed
    wild_offset=REAL,  # the latest leap of over a year from a clock that was believed
    rivals=REAL,  # rows in a run that are too far ahead or, if negative, late
    rivals_since=REAL,  # the time of the first
    rivals_latest=REAL,  # of the last
    rivals_in_order=REAL,  # how many of the last came in order of time
    rivals_until=REAL,  # the position after the last
    outdated_at=REAL,  # a position at which only late rows have come for too long
)

STATE = Layout(
    "state",
    position=REAL,  # rows that have passed, observed or not
    skipped=REAL,
    clock=REAL,  # NaN until a time is seen
    clock_low=REAL,
    latest_x=REAL,
    weighted=REAL,  # 1 once a weight has differed from 1
    log_weight=REAL,  # Σ log w, for the likelihood
    tally=TALLY,
    window=When("windowed", WINDOW),
    ring=When("windowed huber diagnostics", RING),
    robust=When("huber", HUBER),
    sums=When("diagnostics", SUMS),
    first=When("ar1", POINT),  # the ends of the observations that are paired
    last=When("ar1", POINT),
    spacing=When("ar1", SPACING),
    jumps_seen=When("jumps", REAL),
    jumps_running=When("jumps", REAL),  # on the latest observations, one after another
    stale=When("decays", REAL),  # observations from before a long silence
    first_stamp=When("decays", REAL),  # the first observation's
    guard=When("decays windowed gapped", GUARD),
)

# One input column. Its values are multiplied by scale + scale_low.
COLUMN = ConstantLayout(
    "column", address=INTEGER, stride=INTEGER, kind=INTEGER, scale=REAL, scale_low=REAL
)
# TICKS is int64 whose least value is NaT.
ABSENT, FLOAT64, FLOAT32, INT64, UINT64, TICKS, TWO_DOUBLES = range(7)
WEIGHT_COLUMN, TIME_COLUMN, FIRST_FEATURE_COLUMN = range(3)


# A batch: where its rows are, and where each wanted result goes (0 if it is not wanted).
JOB_HEAD = ConstantLayout(
    "job_head",
    rows=INTEGER,
    cancelled=lambda shape: 1,  # another thread sets it
    done=lambda shape: 1,  # `feed_in_place` does
    in_seconds=INTEGER,  # whether times are numbers of seconds, not ticks
    is_shortcut=INTEGER,  # whether Python has yet to see it, and can move a crowded ring
    row_major=INTEGER,  # whether each row's features are a vector or more of adjacent doubles
    before=INTEGER,  # whether any output from before the row is wanted
    after=INTEGER,
    **dict.fromkeys(OUTPUTS, INTEGER),
)
JOB = ConstantLayout(
    "job", **JOB_HEAD.kinds, columns=lambda shape: COLUMN.size(shape) * (shape.features + 3)
)

# What opens the rules. It lies alike for every spec, so one kernel can read any fit's.
COMMON = ConstantLayout(
    "common",
    width=INTEGER,  # m; it must come first
    **dict.fromkeys(KNOWN_OBJECTS, INTEGER),
    has_slope=INTEGER,
    intercept=INTEGER,
    # The addresses of this spec's kernels, each 0 until it is compiled.
    feed_one=INTEGER,
    predict_one=INTEGER,
    read_one=INTEGER,
    spare_work=INTEGER,  # the address of the array in which compiled calls let `read_one` work
)

RULES = ConstantLayout(
    "rules",
    Spec._fields[2:],
    **COMMON.kinds,
    degree=INTEGER,
    keeps_greatest_x=INTEGER,  # whether `latest_x` is the latest in time, not the last to come
    ridge=REAL,
    adjusted=INTEGER,  # whether the factor to solve differs from the one that is kept
    min_samples=REAL,
    min_position=REAL,
    refuses_missing=INTEGER,
    refuses_late=INTEGER,
    x_limit=REAL,
    y_limit=REAL,
    timed=INTEGER,
    late_span=REAL,
    max_gap=REAL,
    leap=REAL,  # the lesser of those two
    wild_leap=REAL,
    long_silence=REAL,  # in half-lives; infinite unless `min_samples` was given
    span=REAL,  # the window, in rows or nanoseconds
    span_is_time=INTEGER,
    reuse=REAL,  # a tally's term lasts until so many windows' worth of rows have left it
    most_rows=REAL,  # that a ring comes to hold
    segment=INTEGER,  # rows in a segment of a window
    stride=INTEGER,  # rows between checkpoints
    rate=REAL,  # half-lives per row or nanosecond
    rate_is_time=INTEGER,
    unit_decay=REAL,  # 2^-rate
    least_decay=REAL,  # no single step decays further
    threshold=REAL,  # Huber's
    warm_up=INTEGER,
    lags=INTEGER,
    jump=REAL,
    time_column=INTEGER,  # the feature that spaces the rows of a fit with no clock, or -1
    harmonics=INTEGER,
    frequencies=When("cyclic", _per_column),  # by term: a sine's, and then that one's low part
    rounding=_per_column,  # how much of float64's rounding each term's input has had, squared
    knows_kinds=INTEGER,  # whether each feature has shown itself a number or a timestamp
    knows_clock=INTEGER,  # whether the time has
    names=INTEGER,  # the address of the features' names, or 0
    timestamps=INTEGER,  # how many features are
    is_timestamp=lambda shape: shape.features,
    per_unit=lambda shape: 2,  # a nanosecond in the time unit, as two doubles
    single_row=JOB,
)

# What opens the scratch space, likewise alike for every spec.
HEADING = Layout(
    "heading",
    solved=COUNT,  # 1 + the slot whose solution is here, or 0
    error=REAL,
    value=REAL,  # what `predict_one` found
    params=_per_column,  # intercept first, even where it is fixed at 0
)


def _per_node(size: Any) -> Any:
    return lambda shape: NODES * size(shape)


def _per_root(shape: Shape) -> Any:
    return NODES * (shape.m + 1) if shape.spec.ar1 else shape.m


# A solution under AR(1) noise. Its coordinates are (1, terms, y), whitened and scaled so that
# the rows' own sums of squares are the identity. Matrices have just their upper triangles.
POSTERIOR = Layout(
    "posterior",
    rho=REAL,
    spread=REAL,  # the marginal variance of the noise, over that of the plain residuals
    room=REAL,  # what rss is divided by
    residual_size=REAL,  # y's scale
    scales=_tensor(1),
    newest=_tensor(1),
    point=_tensor(1),
    mean=_tensor(1),  # the shift from the plain solution
    levels=_tensor(2),
    steps=_tensor(2),
    ends=_tensor(2),
    rhos=lambda shape: NODES,
    slacks=lambda shape: NODES,  # 1 - ρ
    shares=lambda shape: NODES,
    carries=lambda shape: NODES,  # how much of the newest residual the last forecast carried
    fresh=lambda shape: NODES,  # and the noise that it could not know, in innovations
    shifts=_per_node(_tensor(1)),
    along=_per_node(_tensor(1)),
    factors=_per_node(_tensor(2)),
    seconds=When("decays", _per_node(_tensor(2))),
)

WORK = Layout(
    "work",
    ("windowed",),
    **HEADING.kinds,
    fault=REAL,
    restarts=REAL,  # 1 where the row has shown all that the fit holds to be wrongly timed
    faded=REAL,  # how many terms RLS had, when last solved, that any other fit would drop
    abandoned=COUNT,  # another thread sets it, to end a long rebuild of a draft
    doubts=COUNT,  # whether a lean kernel has met something that it presumes away
    spacing=COUNT,  # rows from one lane to the next
    retraced=COUNT,  # steps that lanes have spent on rebuilding windows
    remembers=COUNT,  # whether to keep `row`, and the state that it found, as the memo
    coef=_per_column,  # of the terms as kept, 0 where unidentified; then, under AR(1), the
    # fit's rise over the mean of y at the means of the terms
    kept=_per_column,
    unready=REAL,  # 0, or NaN to add to every estimate
    reach=REAL,  # the squared distance from the mean of a single x up to which the fit is known
    row=ROW,
    other_row=ROW,
    high=_per_column,
    low=_per_column,
    z=_per_column,
    v=_per_column,
    noise=_per_column,
    carried=_per_column,
    penalty=REAL,
    rss=REAL,
    total_ss=REAL,
    variance=REAL,
    rank=REAL,
    dof=REAL,
    functional=_per_column,
    inverse=_per_column,
    root=_per_root,
    scales=_per_root,
    base=When("ar1", _per_column),
    base_low=When("ar1", _per_column),
    step=When("ar1", _per_column),
    posterior=When("ar1", POSTERIOR),
    factor=FACTOR,
    second=When("decays", FACTOR),
    sizes=When("huber", lambda shape: 10 * shape.m + RECENT_ERRORS + 2),
    change=When("diagnostics", _tensor(2)),
    pair=When("diagnostics", _tensor(2)),
    earlier=When("diagnostics", _tensor(2)),
    line=When("diagnostics", _tensor(1)),
    spare=TALLY,
    memo_row=ROW,
    memo=STATE,
)

rules_of, common_of = first_record(RULES), first_record(COMMON)
column_at, job_at, row_at = viewer(COLUMN), viewer(JOB), viewer(ROW)
state_at, tally_at, work_at = viewer(STATE), viewer(TALLY), viewer(WORK)
heading_at, job_head_at = viewer(HEADING), viewer(JOB_HEAD)
