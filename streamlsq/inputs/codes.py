"""Number the distinct integers of a column, in order of first appearance."""

import itertools
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamlsq.jit.spec import Spec
from streamlsq.kernels.batch.numbering import number_keys
from streamlsq.threads import run_all, shares

Codes: TypeAlias = NDArray[np.int64]

_FIRST_BITS = 16
_BLOCK_ROWS = 2**17


def coded(tags: NDArray[Any]) -> tuple[Codes, Codes]:
    """Codes for equal integers, and the row where each first appears."""
    codes, enough = np.empty(len(tags), np.int64), (2 * len(tags)).bit_length() + 1
    bits = min(_FIRST_BITS, enough)
    while (firsts := _try_numbering(tags, codes, bits)) is None:
        bits = min(bits + 3, enough)
    return codes, firsts


def _try_numbering(tags: NDArray[Any], codes: Codes, bits: int) -> Codes | None:
    firsts, buckets = np.empty(2 ** (bits - 1), np.int64), np.zeros(2 ** (bits + 1), np.int64)

    def number(start: int, distinct: int, room: Codes = firsts) -> int:
        block = np.ascontiguousarray(tags[start : start + _BLOCK_ROWS], np.int64)
        return int(number_keys[Spec()](block, codes[start:], buckets, bits, room, distinct))

    def with_new_keys(starts: range) -> list[int]:
        """With no room for a new key the table is only read, so threads can share it."""
        return [start for start in starts if number(start, 0, firsts[:0]) < 0]

    if (distinct := number(0, 0)) < 0:
        return None
    later = range(_BLOCK_ROWS, len(tags), _BLOCK_ROWS)
    parts = (later[part.start : part.stop] for part in shares(len(later), 2 * len(tags)))
    for start in itertools.chain(*run_all([partial(with_new_keys, part) for part in parts], 0)):
        known, distinct = distinct, number(start, distinct)
        if distinct < 0:
            return None
        firsts[known:distinct] += start
    return firsts[:distinct]
