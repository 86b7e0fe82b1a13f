"""Page's two-sided cumulative sum, on scores that it first rids of their autocorrelation."""

from streamlsq.jit.compiler import driver, part
from streamlsq.jit.lanes import is_nan, sqrt
from streamlsq.jit.layout import COUNT, REAL, Layout
from streamlsq.jit.memory import Record, Span
from streamlsq.jit.objects import Buffers, first_record

_WAITING = 20  # scores teach only once they are so old, or a shift would pass for correlation
_CLIP = 4.0
_MEMORY = 1000.0  # rows
_GREATEST_CORRELATION = 0.995
_YOUTH = 200  # rows

ALARM = Layout(
    "alarm",
    threshold=REAL,
    slack=REAL,
    upper=REAL,
    lower=REAL,
    direction=REAL,
    active=COUNT,
    seen=COUNT,
    # Fading sums over the scores that have waited: of 1, of squares, and of neighbours' products.
    rows=REAL,
    squares=REAL,
    products=REAL,
    # Over its youth: the steps from one score to the next, and their squares.
    steps=REAL,
    step_squares=REAL,
    recent=lambda shape: _WAITING + 1,  # cyclic, by `seen`
)
_alarm_in = first_record(ALARM)

# It starts as if it had seen a few independent scores of variance 1.
PRIOR = {"rows": 10.0, "squares": 10.0, "steps": 1.5, "step_squares": 3.0}


@part()
def _clipped(score: float, bound: float) -> float:
    return max(min(score, bound), -bound)


@part()
def _learn(alarm: Record, score: float, previous: float) -> None:
    if alarm.seen >= _WAITING:
        size, keep = len(alarm.recent), 1.0 - 1.0 / _MEMORY
        old = _clipped(alarm.recent[(alarm.seen + 1) % size], _CLIP)
        older = _clipped(alarm.recent[alarm.seen % size], _CLIP)
        alarm.rows, alarm.squares = keep * alarm.rows + 1.0, keep * alarm.squares + old * old
        alarm.products = keep * alarm.products + old * older
    if 0 < alarm.seen < _YOUTH and score != previous:
        step = _clipped(score, _CLIP) - _clipped(previous, _CLIP)
        alarm.steps, alarm.step_squares = alarm.steps + 1.0, alarm.step_squares + step * step


@part()
def _fresh_part(alarm: Record, score: float, previous: float) -> float:
    """What the last score does not explain of this one, in its own standard deviations."""
    rho = max(min(alarm.products / alarm.squares, _GREATEST_CORRELATION), 0.0)
    if alarm.seen < _YOUTH:
        # Steps show correlation at once, and no shift. Theirs is 1 - mean square/2; this is less.
        rho = max(rho, min(1.0 - alarm.step_squares / alarm.steps, _GREATEST_CORRELATION))
    variance = max(alarm.squares / alarm.rows - 2.0 / sqrt(alarm.rows), 1.0)  # less its own error
    # A score far out of the usual range does not excuse the next, or a large step would be a spike.
    expected = rho * _clipped(previous, _CLIP * sqrt(variance))
    return _clipped((score - expected) / sqrt(variance * (1.0 - rho * rho)), _CLIP)


@driver()
def watch(buffers: Buffers, scores: Span, fired: Span) -> None:
    """Set `fired` to 1 at each score that starts an episode, else to 0."""
    alarm = _alarm_in(buffers)
    threshold, size = alarm.threshold, len(alarm.recent)
    for i in range(len(scores)):
        fired[i] = 0.0
        if is_nan(scores[i]):
            continue
        score = _clipped(scores[i], 2.0 * _CLIP)
        previous = alarm.recent[(alarm.seen + _WAITING) % size]
        _learn(alarm, score, previous)
        fresh = _fresh_part(alarm, score, previous)
        alarm.recent[alarm.seen % size] = score
        alarm.seen += 1
        alarm.upper = min(max(alarm.upper + fresh - alarm.slack, 0.0), threshold)
        alarm.lower = min(max(alarm.lower - fresh - alarm.slack, 0.0), threshold)
        direction = 1.0 if alarm.upper == threshold else -1.0 if alarm.lower == threshold else 0.0
        if direction and not (alarm.active and direction == alarm.direction):
            fired[i], alarm.active, alarm.direction = 1.0, 1, direction
        if alarm.upper + alarm.lower == 0.0:
            alarm.active = 0
