"""What the page shows of one fit's past, in bounded memory."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlsq import Cusum

RECENT_ROWS = 1500
BUCKETS = 600


class Past(NamedTuple):
    """Never changed once it is made, so the page reads it with no lock."""

    features: tuple[NDArray[Any], ...]  # of the recent rows
    y: NDArray[Any]
    zscore: NDArray[Any]
    bucket: NDArray[Any]  # the rest has an entry per bucket of rows, over the whole stream
    row: NDArray[Any]
    params: NDArray[Any]
    stderr: NDArray[Any]
    lowest: NDArray[Any]
    highest: NDArray[Any]
    alarms: NDArray[Any]


class History:
    """Buckets double in length as the stream grows, and each keeps its extreme errors."""

    def __init__(self) -> None:
        self.past: Past | None = None
        self._alarm, self._entries, self._length = Cusum(), 0, 1

    def add(
        self,
        rows: NDArray[Any],
        features: list[NDArray[Any]],
        y: NDArray[Any],
        results: dict[str, Any],
    ) -> None:
        z = results["zscore"]
        entries = np.arange(self._entries, self._entries + len(y))
        self._entries += len(y)
        while self._entries > BUCKETS * self._length:
            self._length *= 2
        recent = [column[-RECENT_ROWS:] for column in (*features, y, z)]
        long = [
            entries,
            rows,
            results["params"],
            results["stderr"],
            z,
            z,
            self._alarm.update_many(z),
        ]
        if (past := self.past) and past.params.shape[1] == long[2].shape[1]:
            old = (*past.features, past.y, past.zscore)
            if [column.dtype.kind == "M" for column in old] == [
                c.dtype.kind == "M" for c in recent
            ]:
                recent = [
                    np.concatenate(pair)[-RECENT_ROWS:] for pair in zip(old, recent, strict=True)
                ]
            long = [np.concatenate(pair) for pair in zip(past[3:], long, strict=True)]
        starts = np.flatnonzero(np.diff(long[0] // self._length, prepend=-1))
        ends = np.append(starts[1:], len(long[0])) - 1
        *features, y, z = (column.copy() for column in recent)
        extremes = (
            f.reduceat(c, starts)
            for f, c in zip((np.fmin, np.fmax, np.logical_or), long[4:], strict=True)
        )
        self.past = Past(tuple(features), y, z, *(column[ends] for column in long[:4]), *extremes)
