"""Number distinct keys in order of first appearance, with an open-addressing hash table.

A key is one or two int64 `words`. `buckets` is 2^bits times (code + 1, key), and starts as zeros.
"""

from streamlsq.jit.array_objects import values_of
from streamlsq.jit.compiler import driver, part
from streamlsq.jit.lanes import rarely
from streamlsq.jit.memory import Span, integer_at, set_integer
from streamlsq.jit.objects import Indexes

_GOLDEN = 0x9E3779B97F4A7C15 - 2**64  # spreads consecutive keys evenly over the table


@part()
def _bucket_of(buckets: Span, bits: int, first: int, last: int, words: int) -> int:
    """Where the key with these words is, or else where it would go."""
    mask, mixed = (1 << bits) - 1, first
    if words > 1:
        mixed = first * _GOLDEN + last
        mixed ^= mixed >> 32
    bucket = ((mixed * _GOLDEN) >> (64 - bits)) & mask
    while True:
        at = (words + 1) * bucket
        differs = (integer_at(buckets, at + 1) != first) | (integer_at(buckets, at + words) != last)
        if not (rarely(differs) and integer_at(buckets, at)):
            return at
        bucket = (bucket + 1) & mask


@part()
def _number_rows(spans: tuple[Span, Span, Span, Span], bits: int, distinct: int, words: int) -> int:
    keys, codes, buckets, firsts = spans
    for row in range(len(codes)):
        first, last = integer_at(keys, words * row), integer_at(keys, words * row + words - 1)
        at = _bucket_of(buckets, bits, first, last, words)
        if rarely(integer_at(buckets, at) == 0):
            if distinct == len(firsts):
                return -1
            set_integer(firsts, distinct, row)
            distinct += 1
            set_integer(buckets, at, distinct)
            set_integer(buckets, at + 1, first)
            set_integer(buckets, at + words, last)
        set_integer(codes, row, integer_at(buckets, at) - 1)
    return distinct


@driver()
def number_keys(
    keys: Indexes, codes: Indexes, buckets: Indexes, bits: int, firsts: Indexes, distinct: int
) -> int:
    """Set each key's code, giving new keys the codes from `distinct` on and their rows in `firsts`.

    Returns how many codes there are then, or -1 if `firsts` is too short for them.
    """
    spans = values_of(keys), values_of(codes), values_of(buckets), values_of(firsts)
    if len(spans[0]) == len(spans[1]):
        return _number_rows(spans, bits, distinct, 1)
    return _number_rows(spans, bits, distinct, 2)
