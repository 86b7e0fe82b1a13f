"""The Python objects that kernels know by their addresses."""

import datetime as dt
import functools
import sys
from typing import Any

import numpy as np

from streamlsq.jit.assumptions import FINDINGS, stamp_offsets
from streamlsq.threads import HAS_GIL

_NO_TYPE = object()


def _if_readable(kind: type) -> object:
    """Kernels know a type by its address, so they decline one for which they have another."""
    return _NO_TYPE if kind in FINDINGS.unreadable else kind


# The address of pandas' `Timestamp` and its `stamp_offsets`, once `learn_stamp_type` has run.
_STAMP_FACTS = np.zeros(3)


def learn_stamp_type() -> None:
    """Let kernels read pandas' timestamps from now on, if the program has imported it."""
    kind: Any = getattr(sys.modules.get("pandas"), "Timestamp", None)
    if dt.datetime in getattr(kind, "__mro__", ()):
        _examine_stamps(kind)


@functools.cache
def _examine_stamps(kind: type) -> None:
    if HAS_GIL and (places := stamp_offsets(kind)):
        _STAMP_FACTS[:] = id(kind), *places


# For each level of confidence that has been used, the series of its quantile.
QUANTILE_SERIES: dict[float, Any] = {}


# Addresses differ in every process, so kernels get them as data.
KNOWN_OBJECTS = {
    "none": None,
    "one": 1.0,
    "usual_level": 0.95,
    **{
        f"{word}_name": sys.intern(word)
        for word in ("weight", "time", "level", "kind", "prediction", "confidence")
    },
    "quantile_series": QUANTILE_SERIES,
    "recent_arrays": [None] * 8,
    "reusable_type": _if_readable(np.ndarray),
    "stamp_facts": _STAMP_FACTS,
    "float_type": _if_readable(float),
    "float64_type": _if_readable(np.float64),
    "int_type": int,
    "str_type": str,
    "list_type": _if_readable(list),
    "tuple_type": tuple,
    "dict_type": _if_readable(dict),
    "datetime_type": _if_readable(dt.datetime),
    "datetime64_type": _if_readable(np.datetime64),
    "utc": dt.UTC,
    "array_type": np.ndarray,
    "float64_dtype": np.dtype(np.float64),
}
