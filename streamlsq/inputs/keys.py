"""Keys, as the distinct ones and a code for each row."""

import itertools
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streamlsq.inputs.cells import plain_value, whole_number
from streamlsq.inputs.codes import Codes, coded
from streamlsq.inputs.frames import distinct_and_codes, library_of, listed_cells
from streamlsq.inputs.single_row import is_sequence
from streamlsq.refusals import Cause, RefusedType, RefusedValue, Where, at_row

Key: TypeAlias = int | str


class Keys(NamedTuple):
    distinct: list[Key]  # in order of first appearance
    codes: Codes


def read_key(key: Any, name: Where = "key") -> Key:
    key = plain_value(key)
    if isinstance(key, str):
        return str.__str__(key) if type(key) is not np.str_ else str(key)
    if not isinstance(key, bool) and (whole := whole_number(key)) is not None:
        return whole
    problem = f"must be an int or a string, got {type(key).__name__} {key!r:.60}"
    raise RefusedType(Cause.TYPE, name, problem)


def _checked(distinct: list[Any], codes: Codes) -> Keys:
    if not set(map(type, distinct)) <= {int, str}:
        for code, key in enumerate(distinct):
            try:
                distinct[code] = read_key(key)
            except TypeError:
                read_key(key, at_row("keys", int(np.argmax(codes == code))))
    return Keys(distinct, codes)


def read_keys(keys: Any) -> Keys:
    if not is_sequence(keys) or len(getattr(keys, "shape", ())) > 1:
        problem = f"must be one column with a key for each row, got {keys!r:.60}"
        raise RefusedValue(Cause.SHAPE, "keys", problem)
    if type(keys) is np.ndarray and keys.dtype.kind in "iu":
        codes, firsts = coded(keys)
        return Keys(keys[firsts].tolist(), codes)
    if found := distinct_and_codes(keys, "keys"):
        return _checked(*found)
    keys = listed_cells(keys, "keys") if library_of(keys) else keys
    values = keys.tolist() if isinstance(keys, np.ndarray) and keys.dtype.kind not in "mM" else keys
    if not set(map(type, values)) <= {int, str}:  # 1.0 and True would pass for 1
        values = [read_key(key, at_row("keys", row)) for row, key in enumerate(values)]
    numbers = dict(zip(dict.fromkeys(values), itertools.count()))
    codes = np.fromiter(map(numbers.__getitem__, values), np.int64, len(values))
    return Keys(list(numbers), codes)
