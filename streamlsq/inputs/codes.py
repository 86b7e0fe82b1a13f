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
_LONGEST_IN_VIEW = 12
_SAMPLED_STRINGS = 2000


def coded(tags: NDArray[Any]) -> tuple[Codes, Codes]:
    """Codes for equal integers, or equal rows of two, and the row where each first appears."""
    codes, enough = np.empty(len(tags), np.int64), (2 * len(tags)).bit_length() + 1
    bits = min(_FIRST_BITS, enough)
    while (firsts := _try_numbering(tags, codes, bits)) is None:
        bits = min(bits + 3, enough)
    return codes, firsts


def coded_short_strings(strings: Any) -> tuple[Codes, Codes] | None:
    """`coded` for an Arrow array of string views with no nulls, if all are short.

    A view of up to 12 bytes holds its length and then the string itself, padded with zeros.
    """
    words = np.frombuffer(strings.buffers()[1], np.int64, 2 * len(strings), 16 * strings.offset)
    lengths = words.view(np.int32)[::4]
    if lengths[:: len(lengths) // _SAMPLED_STRINGS + 1].max() > _LONGEST_IN_VIEW:
        return None
    codes, firsts = coded(words.reshape(-1, 2))
    return (codes, firsts) if lengths[firsts].max() <= _LONGEST_IN_VIEW else None


def _try_numbering(tags: NDArray[Any], codes: Codes, bits: int) -> Codes | None:
    firsts = np.empty(2 ** (bits - 1), np.int64)
    buckets = np.zeros((tags.ndim + 1) * 2**bits, np.int64)

    def number(start: int, distinct: int, room: Codes = firsts) -> int:
        rows = slice(start, start + _BLOCK_ROWS)
        block = np.ascontiguousarray(tags[rows], np.int64).ravel()
        return int(number_keys[Spec()](block, codes[rows], buckets, bits, room, distinct))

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
