"""Small operations on spans and two-double numbers."""

import math

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Real, exponent_of, larger, power_of_two, rint
from streamlsq.jit.memory import Span

NAN, INFINITY = math.nan, math.inf

_SERIES = tuple(math.log(2) ** n / math.factorial(n) for n in range(14))  # of 2^f
_LOG_SERIES = tuple(2 / math.log(2) / (2 * n + 1) for n in range(10))  # of 2·artanh(s)/ln 2
_COSINE_SERIES, _SINE_SERIES = (
    tuple((-1) ** n * math.pi ** (2 * n + odd) / math.factorial(2 * n + odd) for n in range(11))
    for odd in (0, 1)
)
_ROOT_TWO = math.sqrt(2)
_SHORT = 10  # such sums go in order, so that they round alike at any width of vector


@part()
def fill(span: Span, value: float) -> None:
    for i in range(len(span)):
        span[i] = value


@part(loops="vectorised")
def copy(target: Span, source: Span) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@part(loops="reordered")
def _long_inner(a: Span, b: Span, length: int, zero: Real) -> Real:
    total = zero
    for i in range(length - 1, -1, -1):
        total += a[i] * b[i]
    return total


@part()
def inner(a: Span, b: Span, length: int, zero: Real) -> Real:
    """Σ aᵢbᵢ, from the end: in back-substitution the newest entry is the first."""
    if length > _SHORT:
        return _long_inner(a, b, length, zero)
    total = zero
    for i in range(length - 1, -1, -1):
        total += a[i] * b[i]
    return total


@part()
def split_sum(large: Real, small: Real) -> tuple[Real, Real]:
    """The rounded sum, and what the rounding lost."""
    high = large + small
    return high, small - (high - large)


@part()
def elapsed(since: tuple[Real, Real], until: tuple[Real, Real]) -> Real:
    """The difference of two-double numbers, such as times."""
    return (until[0] - since[0]) + (until[1] - since[1])


@part()
def halve(times: Real) -> Real:
    """2^-times for times >= 0, to an ulp or so. Unlike libm's it runs in lanes."""
    exponent = larger(-times, -1023.0)
    whole = rint(exponent)
    f, c = exponent - whole, _SERIES
    square = f * f
    # Estrin's scheme, whose steps overlap where Horner's would wait for each other.
    first = (c[2] + c[3] * f) + (c[4] + c[5] * f) * square
    second = (c[6] + c[7] * f) + (c[8] + c[9] * f) * square
    third = (c[10] + c[11] * f) + (c[12] + c[13] * f) * square
    tail = first + (second + third * (square * square)) * (square * square)
    return (1.0 + (c[1] * f + tail * square)) * power_of_two(whole)


@part()
def log_two(value: Real) -> Real:
    """log₂ of a positive, normal value. Unlike libm's it runs in lanes."""
    exponent = exponent_of(value * _ROOT_TWO)
    fraction = value * power_of_two(-exponent)
    s, c = (fraction - 1.0) / (fraction + 1.0), _LOG_SERIES
    t = s * s
    square = t * t
    early = (c[0] + c[1] * t) + (c[2] + c[3] * t) * square
    late = (c[4] + c[5] * t) + ((c[6] + c[7] * t) + (c[8] + c[9] * t) * square) * square
    return exponent + s * (early + late * (square * square))


@part()
def sine_and_cosine(turns: Real) -> tuple[Real, Real]:
    """Of 2π·turns, for up to half a turn either way, from the series of half the angle."""
    square = turns * turns
    sine = cosine = square * 0.0
    for power in range(len(_SINE_SERIES) - 1, -1, -1):
        sine, cosine = sine * square + _SINE_SERIES[power], cosine * square + _COSINE_SERIES[power]
    sine *= turns
    return 2.0 * sine * cosine, (cosine - sine) * (cosine + sine)
