"""Arrow columns, as NumPy arrays and as keys."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamlsq.inputs.arrays import as_objects, decoded, is_large, masked_where
from streamlsq.inputs.codes import Codes, coded


def _chunked(column: Any) -> Any:
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def _is_encoded(column: Any) -> bool:
    return bool(pa.types.is_dictionary(column.type) or pa.types.is_run_end_encoded(column.type))


def _entries_and_codes(column: Any) -> tuple[Any, Codes]:
    """All chunks' dictionaries or runs end to end, and each row's place there, or -1.

    Arrow's own decoding lacks several types, and its `to_numpy` turns null codes into values.
    """
    entries, codes, start = [], [np.empty(0, np.int64)], 0
    for chunk in _chunked(column).chunks:
        if pa.types.is_dictionary(chunk.type):
            entries.append(chunk.dictionary)
            own = chunk.indices.cast(pa.int64()).fill_null(-1 - start).to_numpy()
        else:
            entries.append(chunk.values)
            rows = np.arange(chunk.offset, chunk.offset + len(chunk))
            own = np.searchsorted(chunk.run_ends.to_numpy(), rows, "right")
        codes.append(own + start)
        start += len(entries[-1])
    return pa.chunked_array(entries, column.type.value_type), np.concatenate(codes, dtype=np.int64)


def _numpy(column: Any) -> NDArray[Any]:
    return np.asarray(column.to_numpy(zero_copy_only=False))


def arrow_array(column: Any) -> NDArray[Any]:
    kind, types = column.type, pa.types
    is_time = types.is_timestamp(kind) or types.is_date(kind) or types.is_duration(kind)
    if is_time or types.is_floating(kind):  # nulls become NaT or NaN
        return _numpy(column)
    if _is_encoded(column):
        entries, codes = _entries_and_codes(column)
        return decoded(arrow_array(entries), codes)
    if types.is_integer(kind) or types.is_boolean(kind):
        if not column.null_count:
            return _numpy(column)
        filled = column.fill_null(pa.scalar(0).cast(kind))
        return masked_where(_numpy(column.is_null()), _numpy(filled))
    if types.is_decimal(kind) or types.is_null(kind):
        floats = _numpy(column.cast(pa.float64()))
        return as_objects(column.to_pylist()) if is_large(floats) else floats
    return as_objects(column)


def _tags_and_keys(column: Any) -> tuple[Codes, Any] | None:
    """Each row's place among the distinct values, or -1; and those values."""
    kind, types = column.type, pa.types
    if _is_encoded(column):
        entries, codes = _entries_and_codes(column)
        inner = _tags_and_keys(entries)  # entries may repeat, or be null
        return inner and (np.append(inner[0], -1)[codes], inner[1])
    if types.is_decimal(kind):
        column = column.cast(pa.decimal256(kind.precision, kind.scale))
    elif str(kind) == "string_view":
        column = column.cast(pa.large_string())
    elif not (types.is_integer(kind) or types.is_string(kind) or types.is_large_string(kind)):
        return None
    encoded = _chunked(column).dictionary_encode().combine_chunks()
    return _numpy(encoded.indices.cast(pa.int64()).fill_null(-1)), encoded.dictionary


def arrow_keys(column: Any) -> tuple[list[Any], Codes] | None:
    if pa.types.is_integer(column.type) and not column.null_count:
        codes, firsts = coded(integers := _numpy(column))
        return integers[firsts].tolist(), codes
    if (found := _tags_and_keys(column)) is None:
        return None
    tags, values = found
    codes, firsts = coded(tags)
    return values.take(pa.array(tags[firsts], mask=tags[firsts] < 0)).to_pylist(), codes
