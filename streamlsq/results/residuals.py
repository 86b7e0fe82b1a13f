"""Residual tests and robust covariances, from the sums that `diagnostics` keeps."""

import math

import numpy as np

from streamlsq.engine.plan import Floats, Plan
from streamlsq.engine.table import FIRST_SLOT, Table
from streamlsq.kernels.batch.readings import finish_diagnostics
from streamlsq.results.moments import too_small
from streamlsq.results.student import special

_LEAST_SQUARES_TO_SQUARE = 1e-140


def _window_as_growing(table: Table) -> Table:
    """The growing fit that has seen just the window's rows, with all of them still to fold."""
    old = table.plan
    plan = Plan(old.options.without_window(), old.schema, is_filter=False)
    growing = Table.empty(plan)
    growing.field("tally")[:] = table.field("tally")
    held, count = table.held_rows(FIRST_SLOT)
    rows = np.zeros((len(held), plan.row_size))
    rows[:, : old.row_size] = held
    growing.house(FIRST_SLOT, rows, count)
    return growing


class Residuals:
    """Works on a table of its own. Coordinates are (1, whitened terms, residual)."""

    def __init__(self, table: Table) -> None:
        if table.plan.spec.windowed:
            table = _window_as_growing(table)
        finish_diagnostics[table.plan.spec](table.buffers)
        size = table.plan.m + 1
        self._fourth = table.value("sums.fourth").reshape((size,) * 4)[-1, :, -1]  # Σw²e²·uuᵀ
        self._lagged = table.value("sums.lagged").reshape((size,) * 4)[-1, :, -1]
        self._squares = table.value("sums.third").reshape((size,) * 3)[:, -1, -1]  # Σwe²·u
        self._plain = table.value("sums.plain").reshape(size, size)
        self._steps = table.value("sums.steps")[-1]
        self._kept = np.append(True, table.work[table.plan.work["kept"]][:-1] > 0).nonzero()[0]
        if self._have_fourth_powers_underflowed(table):
            self._fourth = np.full_like(self._fourth, np.nan)

    def _have_fourth_powers_underflowed(self, table: Table) -> bool:
        weight, pivots, means = (
            table.value(f"tally.factor.{name}") for name in ("weight", "pivots", "high")
        )
        lost = too_small(table, pivots, means, _LEAST_SQUARES_TO_SQUARE)
        return bool(weight < _LEAST_SQUARES_TO_SQUARE or lost[-1] or lost[self._kept[1:] - 1].any())

    def durbin_watson(self) -> float:
        return float(self._steps / self._squares[0]) if self._squares[0] > 0 else math.nan

    def breusch_pagan(self) -> tuple[float, float]:
        """Koenker's n·R² of the squared weighted residuals on the terms and a constant."""
        rows, terms = self._plain[0, 0], self._kept[1:]
        if not len(terms) or not self._squares[0] > 0:
            return math.nan, math.nan
        means, level = self._plain[0, terms] / rows, self._squares[0] / rows
        design = self._plain[np.ix_(terms, terms)] - rows * np.outer(means, means)
        cross = self._squares[terms] - rows * level * means
        total = self._fourth[-1, -1] - rows * level * level
        scale = np.sqrt(np.abs(np.diag(design)))
        # Without an intercept, a column of ones is a term but explains nothing here.
        varies = scale > 1e-7 * np.sqrt(np.diag(self._plain)[terms])
        if not varies.any() or not total > 0:
            return math.nan, math.nan
        scale, design = scale[varies], design[np.ix_(varies, varies)]
        cross = cross[varies] / scale
        solution, _, rank, _ = np.linalg.lstsq(design / scale / scale[:, None], cross, rcond=1e-12)
        statistic = float(rows * (solution @ cross) / total)
        return statistic, float(special().chdtrc(rank, statistic))

    def meat(self, *, with_lags: bool) -> Floats:
        """The scores' covariance, in the order of a reading's roots: terms, then the level."""
        meat = self._fourth + self._lagged + self._lagged.T if with_lags else self._fourth
        order = np.roll(np.arange(len(meat) - 1), -1)
        return np.array(meat[np.ix_(order, order)])
