"""Write results as they come: CSV, JSON Lines or Parquet."""

import json
import re
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

FORMATS = ("csv", "jsonl", "parquet")

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
_ROW_GROUP = 2**16


def _csv_text(text: str) -> str:
    """Quoted as needed, and with a leading ' where a spreadsheet would run it."""
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text


def _arrow(values: Any) -> Any:
    if isinstance(values, np.ndarray):
        return pa.array(values, mask=~np.isfinite(values))
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def _spelt(values: Any, quote: Any, absent: str) -> Any:
    if pa.types.is_string(values.type):
        encoded = values.dictionary_encode()
        return pa.array(map(quote, encoded.dictionary.to_pylist()), pa.string()).take(
            encoded.indices
        )
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_finite(values), values, None)
    if not pa.types.is_temporal(values.type):
        return values.cast(pa.string()).fill_null(absent)
    if pa.types.is_timestamp(values.type):
        values = values.cast(pa.timestamp(values.type.unit))  # UTC
    text = pc.replace_substring_regex(values.cast(pa.string()), r"\.0+$", "")
    edge = quote("")[:1]
    return pc.binary_join_element_wise(
        edge, pc.replace_substring(text, " ", "T"), edge, ""
    ).fill_null(absent)


class Writer:
    def __init__(self, file: BinaryIO, kind: str) -> None:
        self._file, self._kind, self._started = file, kind, False
        self._parquet: Any = None
        self._held: list[Any] = []

    def write(self, columns: dict[str, Any]) -> None:
        columns = {name: _arrow(values) for name, values in columns.items()}
        if self._kind == "parquet":
            self._held.append(pa.table(columns))
            if len(self._held) > 1000 or sum(map(len, self._held)) >= _ROW_GROUP:
                self._write_row_group()
            return
        pieces: list[Any] = []
        for name, values in columns.items():
            if self._kind == "csv":  # a lone empty cell would read as a blank line
                pieces += [
                    "," * bool(pieces),
                    _spelt(values, _csv_text, '""' * (len(columns) == 1)),
                ]
            else:
                pieces += [
                    f"{',' if pieces else '{'}{json.dumps(name)}:",
                    _spelt(values, json.dumps, "null"),
                ]
        if self._kind == "csv" and not self._started:
            self._file.write(",".join(map(_csv_text, columns)).encode() + b"\n")
        self._started = True
        lines = pc.binary_join_element_wise(*pieces, "\n" if self._kind == "csv" else "}\n", "")
        self._file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])
        self._file.flush()

    def _write_row_group(self) -> None:
        import pyarrow.parquet  # noqa: PLC0415

        table, self._held = pa.concat_tables(self._held, promote_options="permissive"), []
        self._parquet = self._parquet or pyarrow.parquet.ParquetWriter(self._file, table.schema)
        self._parquet.write_table(table.cast(self._parquet.schema))

    def close(self) -> None:
        if self._held:
            self._write_row_group()
        if self._parquet:
            self._parquet.close()
        self._file.flush()
