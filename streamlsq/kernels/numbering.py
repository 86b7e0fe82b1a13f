"""Number distinct integers in order of first appearance, with an open-addressing hash table."""

from streamlsq.kernels.machine.compiler import driver
from streamlsq.kernels.machine.objects import Object, array_length, index_at, set_index

_GOLDEN = 0x9E3779B97F4A7C15 - 2**64  # spreads consecutive keys evenly over the table


@driver()
def number_keys(keys: Object, codes: Object, firsts: Object, buckets: Object, bits: int) -> int:
    """Set each key's code, and for each code the row where it first appears.

    `buckets` is 2^bits pairs of (key, code + 1), zeroed. Returns how many codes there are, or
    -1 if `firsts` is too short for them.
    """
    mask, distinct = (1 << bits) - 1, 0
    for row in range(array_length(keys)):
        key = index_at(keys, row)
        bucket = ((key * _GOLDEN) >> (64 - bits)) & mask
        entry = index_at(buckets, 2 * bucket + 1)
        while entry and index_at(buckets, 2 * bucket) != key:
            bucket = (bucket + 1) & mask
            entry = index_at(buckets, 2 * bucket + 1)
        if not entry:
            if distinct == array_length(firsts):
                return -1
            set_index(firsts, distinct, row)
            set_index(buckets, 2 * bucket, key)
            distinct += 1
            entry = set_index(buckets, 2 * bucket + 1, distinct)
        set_index(codes, row, entry - 1)
    return distinct
