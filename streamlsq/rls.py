"""The recursive least-squares filter, as a starting state of the same engine."""

from typing import Any

import numpy as np

from streamlsq.checking import checked_count, checked_number
from streamlsq.engine.plan import plan_for
from streamlsq.engine.store import Store
from streamlsq.engine.table import Table
from streamlsq.inputs.cells import Kind
from streamlsq.inputs.many_rows import read_column
from streamlsq.inputs.schema import Schema
from streamlsq.options import MAX_FEATURES, Options
from streamlsq.single_fit import SINGLE_FIT_CALLS, SingleFit
from streamlsq.storage.envelope import Saved
from streamlsq.storage.named_arrays import table_as_saved, table_from_saved


@SINGLE_FIT_CALLS
class RLS(SingleFit):
    """The textbook filter. It minimises Σ λⁿ⁻ⁱwᵢeᵢ² + λⁿ·delta·‖b - initial‖².

    It has no intercept and answers from the start. It keeps no inverse, so it cannot wind up:
    through any length of all-zero input the coefficients stay as they were.

    Parameters
    ----------
    n_features : int
    forgetting : float, default 1
        λ in (0, 1].
    delta : float, default 1e-3
        The weight of the prior.
    initial : array (n_features,), optional
        The prior's coefficients; zeros by default.

    Examples
    --------
    >>> taps = RLS(2, forgetting=0.99, delta=1e-9)
    >>> taps.update_many([[1, 0], [0, 1], [1, 1]], [2, -1, 1])
    >>> taps.coef.round(6)
    array([ 2., -1.])
    """

    __slots__ = ()

    def __init__(
        self, n_features: int, *, forgetting: float = 1.0, delta: float = 1e-3, initial: Any = None
    ) -> None:
        count = checked_count("n_features", n_features, 1, MAX_FEATURES)
        delta = checked_number("delta", delta, 1e-100)
        options = Options.checked({"fit_intercept": False, "forgetting": forgetting})
        kinds: list[Kind] = ["number"]
        table = Table.empty(plan_for(options, Schema(tuple(kinds * count)), is_filter=True))
        upper = np.zeros((count + 1, count + 1))
        if initial is not None:
            if np.shape(initial) != (count,):
                raise ValueError(f"initial must have shape ({count},), got {np.shape(initial)}")
            upper[:-1, -1] = read_column(initial, "initial", count).values
            if not (np.abs(upper) <= table.plan.y_limit).all():
                raise ValueError(f"initial must be finite and at most 1e100, got {initial!r:.60}")
        for factor in ("factor", "second") if options.decays else ("factor",):
            table.value(f"tally.{factor}.pivots")[:-1] = delta
            table.value(f"tally.{factor}.upper")[:] = upper[np.triu_indices(count + 1, 1)]
        if options.decays:
            table.field("tally.mass")[:] = table.field("tally.square_mass")[:] = 1
        self._lsq_store = Store(table)

    def __repr__(self) -> str:
        return (
            f"<RLS({len(self.names)}, forgetting={self._lsq_store.plan.options.forgetting or 1.0})>"
        )

    def _saved(self) -> Saved:
        return table_as_saved("RLS", self._snapshot())

    def _restore(self, saved: Saved) -> None:
        table = table_from_saved(saved, 1, is_filter=True)
        if table.plan.options.given().keys() - {"forgetting"} != {"fit_intercept"}:
            raise ValueError("these are not the options of an RLS filter")
        self._lsq_store = Store(table)
