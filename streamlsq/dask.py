"""Fit a Dask frame: each partition where it lies, and then a tree of merges."""

import functools
from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np

from streamlsq import GroupedLeastSquares, LeastSquares
from streamlsq.extras import require
from streamlsq.inputs.cells import plain_value
from streamlsq.kernels.stages.abilities import Can, check_ability
from streamlsq.options import Keywords, Options

_FAN_IN = 8


def _fit_partition(partition: Any, columns: dict[str, Any], options: Keywords) -> Any:
    x, y, weights, times, keys = (
        None if name is None else partition[name] for name in columns.values()
    )
    result: Any = LeastSquares(**options) if keys is None else GroupedLeastSquares(**options)
    if len(partition):  # an empty partition's dtypes are often not the real ones
        result.update_many(*(() if keys is None else (keys,)), x, y, weights=weights, times=times)
    return result


def _merge(first: Any, *later: Any) -> Any:
    total = first.copy()  # a task may be run again, so it leaves its inputs alone
    for part in later:
        total += part
    return total


def fit(
    frame: Any,
    *,
    x: str | Iterable[str],
    y: str,
    weight: str | None = None,
    time: str | None = None,
    by: str | None = None,
    **options: Unpack[Keywords],
) -> Any:
    """The fit of all rows, in the frame's order. Only states cross the network.

    Parameters
    ----------
    frame : dask.dataframe.DataFrame
    x, y, weight, time, by : str
        Names of columns, or of the index. `x` may be several.
    **options
        As for `LeastSquares`, but for `huber`, `jump` and `max_gap`.

    Returns
    -------
    LeastSquares, or with `by` a GroupedLeastSquares

    Examples
    --------
    >>> import dask.dataframe as dd
    >>> frame = dd.from_dict({"t": [0, 1, 2, 3], "level": [1, 3, 5, 7]}, npartitions=2)
    >>> fit(frame, x="t", y="level").slope
    2.0
    """
    dask = require("dask", "dask")
    check_ability(Options.checked(options), Can.SPLIT | Can.MERGE, "fit partitions")
    features = [x] if isinstance(x, str) or not np.iterable(x) else list(map(plain_value, x))
    wanted = [name for name in dict.fromkeys((*features, y, weight, time, by)) if name is not None]
    if frame.index.name in wanted and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    if absent := [name for name in wanted if name not in frame.columns]:
        raise ValueError(f"the frame lacks the columns {absent}; it has {list(frame.columns)}")
    columns = {"x": features, "y": y, "weight": weight, "time": time, "by": by}
    # A string among a task's arguments could be taken for the key of another task.
    fit_partition = dask.delayed(
        functools.partial(_fit_partition, columns=columns, options=options)
    )
    parts = [fit_partition(partition) for partition in frame[wanted].to_delayed()]
    while len(parts) > 1:
        starts = range(0, len(parts), _FAN_IN)
        parts = [dask.delayed(_merge)(*parts[start : start + _FAN_IN]) for start in starts]
    return parts[0].compute()
