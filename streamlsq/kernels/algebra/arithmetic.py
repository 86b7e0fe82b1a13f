"""Small operations on spans and two-double numbers."""

import math

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Real, larger, power_of_two, rint
from streamlsq.jit.memory import Span

NAN, INFINITY = math.nan, math.inf

_SERIES = tuple(math.log(2) ** n / math.factorial(n) for n in range(14))  # of 2^f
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
