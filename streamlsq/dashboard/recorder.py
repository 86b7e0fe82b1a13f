"""Keep the histories of a fit or a group. Nothing here waits for a browser."""

import collections
import threading
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlsq import GroupedLeastSquares, LeastSquares
from streamlsq.dashboard.history import History, Past
from streamlsq.inputs.arrays import Columns
from streamlsq.inputs.keys import read_keys
from streamlsq.inputs.many_rows import read_column, read_features
from streamlsq.options import Options

_FIELDS = ("params", "stderr", "zscore")
_CHARTED_KEYS = 64
_RATE_SECONDS = 2.0


def _as_plotted(columns: Columns) -> NDArray[Any]:
    values = columns.filled()
    if values.dtype.kind == "m":
        return np.where(np.isnat(values), np.nan, values.astype(float))
    return values.copy()


class Recorder:
    """A history is kept for the first keys, and for any other from when it is first viewed."""

    def __init__(self, fit: LeastSquares | GroupedLeastSquares) -> None:
        self.fit, self.grouped = fit, isinstance(fit, GroupedLeastSquares)
        self._histories: dict[Any, History] = {}
        self._feeding = threading.Lock()
        self._recorded: dict[Any, int] = {}
        self._counts = collections.deque([(time.monotonic(), fit.n_seen)])

    def snapshot(self, key: Any) -> Any:
        return self.fit.get(key) if isinstance(self.fit, GroupedLeastSquares) else self.fit

    def past(self, key: Any) -> Past | None:
        if key not in self._histories and len(self._histories) >= 2 * _CHARTED_KEYS:
            self._recorded.pop(dropped := list(self._histories)[_CHARTED_KEYS], None)
            del self._histories[dropped]
        return self._histories.setdefault(key, History()).past

    def update_many(self, *arguments: Any, weights: Any, times: Any) -> None:
        fit: Any = self.fit
        with self._feeding:
            track = fit.track(*arguments, weights=weights, times=times, fields=_FIELDS)
            *keys, X, y = arguments
            if not len(track):
                return
            features = self._features(X)
            y = _as_plotted(read_column(y, "y", None)).ravel()
            distinct, codes = read_keys(keys[0]) if keys else ([None], None)
            for code, key in enumerate(distinct):
                if key not in self._histories and len(self._histories) >= _CHARTED_KEYS:
                    continue
                own: Any = slice(None) if codes is None else np.flatnonzero(codes == code)
                results = {field: getattr(track, field)[own] for field in _FIELDS}
                seen = self._recorded[key] = self.snapshot(key).n_seen
                rows = np.arange(seen - len(y[own]), seen)
                history = self._histories.setdefault(key, History())
                history.add(rows, [column[own] for column in features], y[own], results)

    def _features(self, X: Any) -> list[NDArray[Any]]:
        known = self.fit._lsq_store.plan.schema
        pieces = read_features(Options(), known, X).features
        return [column for piece in pieces for column in np.atleast_2d(_as_plotted(piece).T)]

    def poll(self) -> None:
        """Sample fits that their owner feeds directly, and count rows for the rate."""
        now = time.monotonic()
        self._counts.append((now, self.fit.n_seen))
        while len(self._counts) > 2 and self._counts[1][0] < now - _RATE_SECONDS:
            self._counts.popleft()
        if not self._feeding.acquire(blocking=False):
            return
        try:
            for key in list(self._histories) if self.grouped else [None]:
                if (fit := self.snapshot(key)) is not None and fit.n_seen != self._recorded.get(
                    key, 0
                ):
                    self._sample(key, fit)
        finally:
            self._feeding.release()

    def _sample(self, key: Any, fit: LeastSquares) -> None:
        self._recorded[key] = seen = fit.n_seen
        features, y = fit.latest or ((np.nan,) * max(len(fit.coef), 1), np.nan)
        results = {
            "params": fit.params[None],
            "stderr": fit.stderr[None],
            "zscore": np.array([fit.zscore]),
        }
        history = self._histories.setdefault(key, History())
        history.add(
            np.array([seen - 1]), [np.array([value]) for value in features], np.array([y]), results
        )

    @property
    def rate(self) -> float:
        """Rows a second, lately."""
        (start, before), (stop, after) = self._counts[0], self._counts[-1]
        return max(after - before, 0) / (stop - start) if stop > start else 0.0
