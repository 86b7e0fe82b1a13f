"""An alarm for a change in the relation that a fit follows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlsq.engine.plan import Floats
from streamlsq.inputs.cells import read_cell
from streamlsq.inputs.many_rows import read_column
from streamlsq.jit.spec import Spec
from streamlsq.kernels.alarm import DIRECTION, LOWER, SLACK, THRESHOLD, UPPER, watch
from streamlsq.locks import ProcessLocks
from streamlsq.options import checked_number
from streamlsq.storage.envelope import Saveable, Saved

_SUMS = {"upper": UPPER, "lower": LOWER, "direction": DIRECTION}
_ANY_SPEC = Spec()


class Cusum(Saveable):
    """Page's two-sided alarm on z-scores, which it takes to be independent. It ignores NaN.

    Parameters
    ----------
    threshold : float, default 8
        How far a sum may climb before the alarm fires, and both sums start again.
    slack : float, default 0.5
        Taken off each score; half the shift that is caught soonest.

    Examples
    --------
    >>> alarm = Cusum()
    >>> alarm.update_many([0.3, -4.0, -3.5, -2.5])
    array([False, False, False,  True])
    >>> alarm.direction
    -1
    """

    __slots__ = ("__weakref__", "_locks", "_state")

    def __init__(self, *, threshold: float = 8.0, slack: float = 0.5) -> None:
        self._locks, self._state = ProcessLocks(), np.zeros(DIRECTION + 1)
        self._state[THRESHOLD] = checked_number("threshold", threshold, 1e-100)
        self._state[SLACK] = checked_number("slack", slack, 0.0)

    def __repr__(self) -> str:
        return f"<Cusum(threshold={self._state[THRESHOLD]}, slack={self._state[SLACK]})>"

    def _watch(self, scores: Floats) -> Floats:
        fired = np.empty(len(scores))
        with self._locks.for_changing():
            state = self._state.copy()
            watch[_ANY_SPEC](state, scores, fired)
            self._state = state
        return fired

    def update(self, z: float) -> bool:
        """Take one score, and return whether the alarm fired."""
        return bool(self._watch(np.array([read_cell(z, "z").high]))[0])

    def update_many(self, z: Any) -> NDArray[np.bool_]:
        """Take many scores, and return whether the alarm fired at each."""
        scores = read_column(z, "z", None).filled()
        return np.greater(self._watch(scores.ravel()), 0)

    @property
    def direction(self) -> int:
        """The sign of the last alarm: 1 for scores too high, -1 for too low, 0 before any."""
        return int(self._state[DIRECTION])

    def _saved(self) -> Saved:
        state = self._state
        options = {"threshold": float(state[THRESHOLD]), "slack": float(state[SLACK])}
        sums = {name: state[[at]] for name, at in _SUMS.items()}
        return Saved({"kind": "Cusum", "options": options}, sums)

    def _restore(self, saved: Saved) -> None:
        Cusum.__init__(self, **saved.header["options"])
        for name, at in _SUMS.items():
            self._state[at] = checked_number(name, saved.take(name, 1)[0], -1.0)
