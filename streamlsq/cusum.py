"""An alarm for a change in the relation that a fit follows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlsq.checking import checked_number
from streamlsq.engine.plan import Floats
from streamlsq.inputs.cells import read_cell
from streamlsq.inputs.many_rows import read_column
from streamlsq.jit.layout import Shape
from streamlsq.jit.spec import Spec
from streamlsq.kernels.alarm import ALARM, PRIOR, watch
from streamlsq.locks import ProcessLocks
from streamlsq.storage.envelope import Saveable, Saved

_ANY_SPEC = Spec()
_SHAPE = Shape(_ANY_SPEC, 0)
_AT = ALARM.places(_SHAPE)
_FORMAT_1 = ("upper", "lower", "direction")
_SAVED = (*_FORMAT_1, "active", "seen", "rows", "squares", "products", "steps", "step_squares")


class Cusum(Saveable):
    """Page's two-sided alarm on z-scores. It fires once for each episode, and ignores NaN.

    It learns the scores' autocorrelation and spread, and takes a lone outlier for no change.

    Parameters
    ----------
    threshold : float, default 8
        How far a sum may climb before the alarm fires. The episode ends when both are at 0.
    slack : float, default 0.5
        Taken off each score; half the shift that is caught soonest.

    Examples
    --------
    >>> alarm = Cusum()
    >>> alarm.update_many([0.3, -4.0, -3.5, -2.5])
    array([False, False, False,  True])
    >>> alarm.direction, alarm.active
    (-1, True)
    """

    __slots__ = ("__weakref__", "_locks", "_state")

    def __init__(self, *, threshold: float = 8.0, slack: float = 0.5) -> None:
        self._locks, self._state = ProcessLocks(), np.zeros(ALARM.size(_SHAPE))
        for name, value in PRIOR.items():
            self._state[_AT[name]] = value
        self._state[_AT["threshold"]] = checked_number("threshold", threshold, 1e-100)
        self._state[_AT["slack"]] = checked_number("slack", slack, 0.0)

    def __repr__(self) -> str:
        return "<Cusum(threshold={threshold}, slack={slack})>".format_map(self._options())

    def _options(self) -> dict[str, float]:
        return {name: float(self._state[_AT[name]]) for name in ("threshold", "slack")}

    def _watch(self, scores: Floats) -> Floats:
        fired = np.empty(len(scores))
        with self._locks.for_changing():
            state = self._state.copy()
            watch[_ANY_SPEC]((state,), scores, fired)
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
        return int(self._state[_AT["direction"]])

    @property
    def active(self) -> bool:
        """Whether an episode is on."""
        return bool(self._state[_AT["active"]])

    def _saved(self) -> Saved:
        state = self._state
        arrays = {name: state[[_AT[name]]] for name in _SAVED} | {"recent": state[_AT["recent"]]}
        return Saved({"kind": "Cusum", "options": self._options()}, arrays)

    def _restore(self, saved: Saved) -> None:
        Cusum.__init__(self, **saved.header["options"])
        for name in _FORMAT_1 if saved.version == 1 else _SAVED:
            least = -1e100 if name in ("direction", "products") else 0.0
            most = 2.0**53 if name == "seen" else 1e100
            self._state[_AT[name]] = checked_number(name, saved.take(name, 1)[0], least, most)
        if saved.version > 1:
            recent = self._state[_AT["recent"]]
            recent[:] = saved.take("recent", len(recent))
