"""Page's two-sided cumulative sum."""

from streamlsq.jit.compiler import driver
from streamlsq.jit.memory import Span

THRESHOLD, SLACK, UPPER, LOWER, DIRECTION = range(5)


@driver()
def watch(state: Span, scores: Span, fired: Span) -> None:
    """Set `fired` to 1 at each score that takes a sum past the threshold, else to 0."""
    threshold, slack, upper, lower = state[THRESHOLD], state[SLACK], state[UPPER], state[LOWER]
    for i in range(len(scores)):
        score = scores[i]
        fired[i] = 0.0
        if score == score:  # noqa: PLR0124
            upper, lower = max(upper + score - slack, 0.0), max(lower - score - slack, 0.0)
            if upper > threshold or lower > threshold:
                fired[i], state[DIRECTION] = 1.0, 1.0 if upper > threshold else -1.0
                upper = lower = 0.0
    state[UPPER], state[LOWER] = upper, lower
