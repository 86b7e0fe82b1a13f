"""Student's t for arrays of any length. scipy is imported only once it is needed."""

import functools
from typing import Any

import numpy as np

from streamlsq.engine.plan import Floats
from streamlsq.options import checked_number

_LEAST_INTERPOLATED_DOF = 8.0
_FEW = 64


def checked_level(level: object) -> float:
    value = checked_number("level", level, -np.inf, np.inf)
    if not 0 < value < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, got {value:g}")
    return value


@functools.cache
def special() -> Any:
    import scipy.special  # noqa: PLC0415

    return scipy.special


def quantile(level: float, dof: Any) -> Any:
    """Half the width of the central interval that holds `level`; NaN unless dof > 0."""
    return -special().stdtrit(dof, (1 - level) / 2)


@functools.cache
def _series(level: float) -> Floats:
    """The quantile as a polynomial in 1/dof, to 1e-12 at the 95% level."""
    domain = (0, 1 / _LEAST_INTERPOLATED_DOF)
    curve = np.polynomial.Chebyshev.interpolate(lambda u: quantile(level, 1 / u), 8, domain)
    return np.array(curve.convert(kind=np.polynomial.Polynomial).coef[::-1])


def quantiles(level: float, dof: Floats) -> Floats:
    """As `quantile`, at a few nanoseconds an entry in place of a microsecond."""
    if len(dof) <= _FEW:
        return np.asarray(quantile(level, dof))
    inverse = 1 / np.maximum(dof, _LEAST_INTERPOLATED_DOF)
    result = np.zeros_like(dof)
    for coefficient in _series(level):
        result *= inverse
        result += coefficient
    small = dof < _LEAST_INTERPOLATED_DOF
    distinct, places = np.unique(dof[small], return_inverse=True)
    result[small] = quantile(level, distinct)[places]
    return result


def zscores(error: Floats, deviation: Floats, dof: Floats) -> Floats:
    """Map error/deviation from Student's t to the normal scale, by Wallace's (1959) formula."""
    with np.errstate(all="ignore"):
        t = np.where((deviation > 0) & (dof > 0), error / deviation, np.nan)
        size = (8 * dof + 1) / (8 * dof + 3) * np.sqrt(dof * np.log1p(t * t / dof))
    return np.asarray(np.copysign(size, t))
