"""Student's t: its map to the normal scale, and its quantile from a series."""

import numpy as np

from streamlsq.jit.compiler import driver, part
from streamlsq.jit.lanes import Real
from streamlsq.jit.memory import Span
from streamlsq.kernels.algebra.arithmetic import NAN

# A quantile's series has a polynomial for each of so many equal pieces of 0 <= 1/dof <= 1.
PIECES, PIECE_SIZE = 64, 12


@part()
def normal_score(t: Real, dof: Real) -> Real:
    """By Wallace's (1959) formula. It runs in Python too, on arrays."""
    return np.copysign((8 * dof + 1) / (8 * dof + 3) * np.sqrt(dof * np.log1p(t * t / dof)), t)


@part(inline=False)
def series_quantile(series: Span, dof: float) -> float:
    """NaN below one degree of freedom, and in a piece that is not filled in."""
    if not dof >= 1.0:
        return NAN
    place = PIECES / dof
    piece = min(int(place), PIECES - 1)
    t, terms = 2.0 * (place - piece) - 1.0, series + piece * PIECE_SIZE
    even = odd = 0.0
    for power in range(PIECE_SIZE - 2, -1, -2):
        even, odd = even * (t * t) + terms[power], odd * (t * t) + terms[power + 1]
    return even + odd * t


@driver()
def evaluate_quantiles(series: Span, dof: Span, quantiles: Span) -> None:
    for index in range(len(dof)):
        quantiles[index] = series_quantile(series, dof[index])
