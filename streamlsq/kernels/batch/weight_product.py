"""Σ log w with no logarithm per row: each lane keeps the product as fraction·2^exponent."""

import math

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Real, exponent_of, lane_sum, log, power_of_two, where

_WEIGHT_SHIFT = 100  # so that even the least weight has an exponent
_LOG_TWO = math.log(2)


@part()
def multiply_weights(fraction: Real, exponent: Real, weight: Real) -> tuple[Real, Real]:
    """A weight of 0 is left out."""
    product = fraction * (where(weight > 0.0, weight, 1.0) * 2.0**_WEIGHT_SHIFT)
    more = exponent_of(product)
    return product * power_of_two(-more), exponent + (more - _WEIGHT_SHIFT)


@part(inline=False)
def log_of_product(fraction: Real, exponent: Real) -> float:
    return float(lane_sum(log(fraction) + _LOG_TWO * exponent))
