"""The layout of a fit's state, and of the rows that it holds."""

from typing import Any

from streamlsq.jit.layout import (
    COUNT,
    REAL,
    Layout,
    Shape,
    When,
)
from streamlsq.jit.memory import viewer

RECENT_ERRORS = 64
SPACED_ROWS = 9  # the latest observations, by whose spacing a gap is known
SPACED_PLACES = 16  # a power of two, for a quick remainder

# A table's buffers, in order. A group's open buffers end with its dict of slots by key.
RULES_BUFFER, STATES_BUFFER, WORK_BUFFER, ROWS_BUFFER, CHECKPOINTS_BUFFER, SLOTS_BY_KEY = range(6)


def per_column(shape: Shape) -> Any:
    return shape.m


def tensor_of(rank: int) -> Any:
    """Entries over (1, terms, residual) along each of `rank` axes."""
    return lambda shape: (shape.m + 1) * (tensor_of(rank - 1)(shape) if rank > 1 else 1)


# Weighted means of (terms, y), and their centred co-moments as UᵀDU.
FACTOR = Layout(
    "factor",
    weight=REAL,
    high=per_column,  # each mean is high + low
    low=per_column,
    pivots=per_column,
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

UNLINKED, PAIRED, CUT, APART = range(4)

ROW = Layout(
    "row",
    **POINT.kinds,
    given_weight=When("huber", REAL),
    folded=When("diagnostics", REAL),
    coordinates=When("diagnostics", tensor_of(1)),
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
    peaks=per_column,  # each pivot's greatest value since the tally was last built
    peak_weight=REAL,
    step_peaks=When("ar1", tensor_of(1)),  # likewise for the steps' pivots, and then their weight
    anchors=per_column,  # the means at that time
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
    fourth=tensor_of(4),  # Σ p⊗p
    lagged=tensor_of(4),  # Σ p ⊗ (Bartlett-weighted sum of earlier p)
    third=tensor_of(3),  # Σ p⊗u
    plain=tensor_of(2),  # Σ u⊗u
    steps=tensor_of(2),  # Σ Δ(√w·u) ⊗ Δ(√w·u)
)

# What the clock remembers in order to tell a wild time from a gap. Times are NaN until set.
GUARD = Layout(
    "guard",
    last_time=REAL,  # of the newest row, whatever `advance` has done since
    last_time_low=REAL,
    confirmed_at=REAL,  # the position from which the latest leap is believed
    left=REAL,  # the clock before that leap
    left_confirmed=REAL,  # 1 if that clock was believed
    wild_offset=REAL,  # the latest long leap from a clock that was believed
    wild_until=REAL,  # the clock up to which it can be undone
    rivals=REAL,  # rows in a run that are too far ahead or, if negative, behind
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
    jumps_running=When("jumps", REAL),  # on the latest observations, all up or, if negative, down
    stale=When("decays", REAL),  # observations from before a long silence
    first_stamp=When("decays", REAL),  # the first observation's
    guard=When("decays windowed gapped", GUARD),
)


row_at, state_at, tally_at = viewer(ROW), viewer(STATE), viewer(TALLY)
