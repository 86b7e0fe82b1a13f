"""Student's t for arrays of any length. scipy is imported only once it is needed."""

import functools
from typing import Any

import numpy as np

from streamlsq.checking import checked_number
from streamlsq.engine.plan import Floats
from streamlsq.jit.known_objects import QUANTILE_SERIES
from streamlsq.jit.spec import Spec
from streamlsq.kernels.algebra.student_t import PIECE_SIZE, PIECES, evaluate_quantiles, normal_score

_LEVELS_KEPT = 256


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
def _interpolation() -> tuple[Floats, Any, Floats]:
    """Chebyshev's nodes, the map from values there to his series, and that from it to powers."""
    chebyshev = np.polynomial.chebyshev
    nodes, to_powers = chebyshev.chebpts1(PIECE_SIZE), np.zeros((PIECE_SIZE, PIECE_SIZE))
    for degree, unit in enumerate(np.eye(PIECE_SIZE)):
        to_powers[degree, : degree + 1] = chebyshev.cheb2poly(unit)
    return nodes, np.linalg.inv(chebyshev.chebvander(nodes, PIECE_SIZE - 1)).T, to_powers


def _fill_piece(series: Floats, level: float, piece: int) -> None:
    nodes, to_series, to_powers = _interpolation()
    values = quantile(level, PIECES / (piece + (nodes + 1) / 2))
    terms = (values - values[0]) @ to_series @ to_powers
    terms[0] += values[0]
    series[piece * PIECE_SIZE : (piece + 1) * PIECE_SIZE] = terms


def quantiles(level: float, dof: Floats) -> Floats:
    """As `quantile`, at a few nanoseconds an entry. Compiled calls then find the series too."""
    if (series := QUANTILE_SERIES.get(level)) is None:
        if len(QUANTILE_SERIES) >= _LEVELS_KEPT:
            QUANTILE_SERIES.clear()
        series = QUANTILE_SERIES[level] = np.full(PIECES * PIECE_SIZE, np.nan)
    dof, result = np.ascontiguousarray(dof), np.empty(len(dof))
    evaluate_quantiles[Spec()](series, dof, result)
    if (lacking := np.isnan(result) & (dof > 0)).any():
        distinct, places = np.unique(dof[lacking], return_inverse=True)
        values, is_few = np.empty(len(distinct)), distinct < 1
        for piece in set(np.minimum(PIECES / distinct[~is_few], PIECES - 1).astype(int).tolist()):
            _fill_piece(series, level, piece)
        evaluate_quantiles[Spec()](series, distinct, values)
        values[is_few] = quantile(level, distinct[is_few])
        result[lacking] = values[places]
    return result


def zscores(t: Floats, dof: Floats) -> Floats:
    """Map Student's t to the normal scale."""
    with np.errstate(all="ignore"):
        return np.asarray(normal_score(np.where(dof > 0, t, np.nan), dof))
