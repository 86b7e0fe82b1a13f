"""Means, sums of squares, covariances and correlations."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamlsq.engine.plan import Floats
from streamlsq.engine.solutions import Reading
from streamlsq.engine.table import Table
from streamlsq.kernels.algebra.rank import LEAST_SQUARES, underflows


def frozen(values: Floats) -> Floats:
    values.flags.writeable = False
    return values


def effective_rows(table: Table) -> float:
    if not table.plan.spec.decays or not table.value("tally.count"):
        return float(table.value("tally.count"))
    return float(table.value("tally.mass") ** 2 / table.value("tally.square_mass"))


def too_small(table: Table, squares: Floats, means: Floats, least: float) -> NDArray[np.bool_]:
    """Which columns have `squares` under `least` for another reason than being constant."""
    raw_squares = squares + table.value("tally.factor.weight") * means * means
    return np.asarray(underflows(squares, raw_squares, np.abs(means) + squares, least))


@dataclass(frozen=True, eq=False)
class Moments:
    """Weighted moments of the rows in a fit. For a polynomial they are those of x itself.

    Under `jump` the means are the present level's, and each row is centred on its own level's.

    Attributes
    ----------
    weight : float
        Σw.
    mean_x, mean_y : ndarray (features,), float
    sxx, sxy, syy : ndarray (features, features), ndarray (features,), float
        Σw(x - x̄)(x - x̄)ᵀ, Σw(x - x̄)(y - ȳ) and Σw(y - ȳ)².
    cov, corr : ndarray (features + 1, features + 1)
        With y last. `cov` is the sums over Σw, times n/(n - 1) as in ``numpy.cov``.
    """

    weight: float
    mean_x: Floats
    mean_y: float
    sxx: Floats
    sxy: Floats
    syy: float
    cov: Floats
    corr: Floats


def moments_of(reading: Reading) -> Moments:
    table = reading.table
    upper = table.upper()
    sums = upper.T @ (table.value("tally.factor.pivots")[:, None] * upper)
    means = table.value("tally.factor.high") + table.value("tally.factor.low")
    if reading.plan.options.period and not reading.plan.options.degree:
        raise ValueError("moments needs x itself among the terms, but degree is 0")
    if reading.plan.spec.polynomial and reading.plan.options.degree:
        sums, means = sums[np.ix_([0, -1], [0, -1])], means[[0, -1]]
        means[0] += table.value("tally.origin")[0]
    weight, rows = table.value("tally.factor.weight"), effective_rows(table)
    if reading.plan.spec.jumps:
        weight += table.value("tally.levels.weight")
    if not rows:
        means[:] = np.nan
    with np.errstate(all="ignore"):
        cov = sums / weight * (rows / (rows - 1) if rows > 1 else np.nan)
        spread = np.sqrt(np.diag(sums))
        corr = np.clip(sums / spread / spread[:, None], -1, 1)
        lost = too_small(table, np.diag(sums), means, LEAST_SQUARES)
    cov[lost] = cov[:, lost] = corr[lost] = corr[:, lost] = np.nan
    pending = reading.value("pending")
    sums = frozen(sums * pending)
    return Moments(
        float(weight * pending),
        frozen(means)[:-1],
        float(means[-1]),
        sums[:-1, :-1],
        sums[:-1, -1],
        float(sums[-1, -1]),
        frozen(cov),
        frozen(corr),
    )
