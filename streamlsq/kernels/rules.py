"""The layout of what no row changes: a fit's settings, and where a batch lies."""

from streamlsq.jit.known_objects import KNOWN_OBJECTS
from streamlsq.jit.layout import INTEGER, REAL, ConstantLayout, When
from streamlsq.jit.memory import viewer
from streamlsq.jit.objects import first_record
from streamlsq.jit.spec import Spec
from streamlsq.kernels.fields import OUTPUTS
from streamlsq.kernels.state import per_column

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
    lag_span=REAL,  # a row so far behind the clock has little weight, or is late
    leap=REAL,  # the lesser of that and `max_gap`
    long_leap=REAL,  # one that is remembered after it is believed
    wild_leap=REAL,
    forgets_by_time=INTEGER,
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
    memory=REAL,  # the fewest rows that Huber takes the fit to remember
    lags=INTEGER,
    jump=REAL,
    time_column=INTEGER,  # the feature that spaces the rows of a fit with no clock, or -1
    harmonics=INTEGER,
    frequencies=When("cyclic", per_column),  # by term: a sine's, and then that one's low part
    rounding=per_column,  # how much of float64's rounding each term's input has had, squared
    knows_kinds=INTEGER,  # whether each feature has shown itself a number or a timestamp
    knows_clock=INTEGER,  # whether the time has
    names=INTEGER,  # the address of the features' names, or 0
    timestamps=INTEGER,  # how many features are
    is_timestamp=lambda shape: shape.features,
    per_unit=lambda shape: 2,  # a nanosecond in the time unit, as two doubles
    single_row=JOB,
)


rules_of, common_of = first_record(RULES), first_record(COMMON)
column_at, job_at, job_head_at = viewer(COLUMN), viewer(JOB), viewer(JOB_HEAD)
