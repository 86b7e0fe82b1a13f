"""Keys, as the distinct ones and a code for each row."""

import itertools
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamlsq.inputs.cells import plain_value
from streamlsq.inputs.frames import as_series, library_of
from streamlsq.inputs.row import is_sequence
from streamlsq.jit.spec import Spec
from streamlsq.kernels.batch.numbering import number_keys
from streamlsq.threads import run_all, shares

Key: TypeAlias = int | str
Codes: TypeAlias = NDArray[np.int64]

_FIRST_BITS = 16
_BLOCK_ROWS = 2**17


class Keys(NamedTuple):
    distinct: list[Key]  # in order of first appearance
    codes: Codes


def read_key(key: Any, name: str = "key") -> Key:
    key = plain_value(key)
    if isinstance(key, str):
        return str.__str__(key) if type(key) is not np.str_ else str(key)
    if isinstance(key, int | np.integer) and not isinstance(key, bool | np.timedelta64):
        return int(key)
    raise TypeError(f"{name} must be an int or a string, got {type(key).__name__} {key!r:.60}")


def _number(tags: NDArray[Any]) -> tuple[Codes, Codes]:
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


def _tags(series: Any) -> NDArray[Any]:
    """Integers that are equal where the values are, by the library's own hashing."""
    native = series.to_native()
    if series.dtype.is_integer() and not series.null_count():
        return np.asarray(series.to_numpy())
    library = library_of(native)
    if library == "pandas":
        return np.asarray(native.cat.codes if hasattr(native, "cat") else native.factorize()[0])
    if library == "polars":
        import polars  # noqa: PLC0415

        if native.dtype not in (polars.Categorical, polars.Enum):
            native = native.cast(polars.String).cast(polars.Categorical)
        physical = native.to_physical()
        return np.asarray(
            physical.cast(polars.Int64).fill_null(-1) if native.has_nulls() else physical
        )
    encoded = native.dictionary_encode().unify_dictionaries().combine_chunks()
    return np.asarray(encoded.indices.cast("int64").fill_null(-1))


def _number_series(series: Any) -> tuple[Codes, Codes]:
    native = series.to_native()
    if library_of(native) == "polars" and str(series.dtype) == "String":
        # Hashing and checking the outcome is several times quicker than Polars' own encoding.
        codes, firsts = _number(native.hash().to_numpy().view(np.int64))
        if native.gather(firsts).gather(codes).equals(native):
            return codes, firsts
    return _number(_tags(series))


def _checked(distinct: list[Any], codes: Codes) -> Keys:
    if not set(map(type, distinct)) <= {int, str}:
        for code, key in enumerate(distinct):
            try:
                distinct[code] = read_key(key)
            except TypeError:
                read_key(key, f"keys at row {np.argmax(codes == code)}")
    return Keys(distinct, codes)


def read_keys(keys: Any) -> Keys:
    if not is_sequence(keys) or len(getattr(keys, "shape", ())) > 1:
        raise ValueError(f"keys must be one column with a key for each row, got {keys!r:.60}")
    if library_of(keys) and len(keys):
        series = as_series(keys)
        codes, firsts = _number_series(series)
        return _checked(series[firsts].to_list(), codes)
    if type(keys) is np.ndarray and keys.dtype.kind in "iu":
        codes, firsts = _number(keys)
        return Keys(keys[firsts].tolist(), codes)
    values = keys.tolist() if isinstance(keys, np.ndarray) and keys.dtype.kind not in "mM" else keys
    if not set(map(type, values)) <= {int, str}:  # 1.0 and True would pass for 1
        values = [read_key(key, f"keys at row {row}") for row, key in enumerate(values)]
    numbers = dict(zip(dict.fromkeys(values), itertools.count()))
    codes = np.fromiter(map(numbers.__getitem__, values), np.int64, len(values))
    return Keys(list(numbers), codes)
