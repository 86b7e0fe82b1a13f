"""Number distinct integers in order of first appearance, with an open-addressing hash table.

`buckets` is 2^bits pairs of (key, code + 1), and starts as zeros.
"""

from streamlsq.jit.compiler import driver, part
from streamlsq.jit.objects import Indexes, array_length, index_at, set_index

_GOLDEN = 0x9E3779B97F4A7C15 - 2**64  # spreads consecutive keys evenly over the table


@part()
def _bucket_of(buckets: Indexes, bits: int, key: int) -> int:
    """Where the key's pair is, or else where it would go."""
    mask = (1 << bits) - 1
    bucket = ((key * _GOLDEN) >> (64 - bits)) & mask
    while index_at(buckets, 2 * bucket) != key and index_at(buckets, 2 * bucket + 1):
        bucket = (bucket + 1) & mask
    return 2 * bucket


@driver()
def number_keys(
    keys: Indexes, codes: Indexes, buckets: Indexes, bits: int, firsts: Indexes, distinct: int
) -> int:
    """Set each key's code, giving new keys the codes from `distinct` on and their rows in `firsts`.

    Returns how many codes there are then, or -1 if `firsts` is too short for them.
    """
    for row in range(array_length(keys)):
        key = index_at(keys, row)
        at = _bucket_of(buckets, bits, key)
        if not index_at(buckets, at + 1):
            if distinct == array_length(firsts):
                return -1
            set_index(firsts, distinct, row)
            set_index(buckets, at, key)
            distinct = set_index(buckets, at + 1, distinct + 1)
        set_index(codes, row, index_at(buckets, at + 1) - 1)
    return distinct
