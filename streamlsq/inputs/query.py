"""The x at which a fit is read, which may be one row or many."""

from typing import Any

import numpy as np

from streamlsq.inputs.arrays import as_objects
from streamlsq.inputs.frames import is_frame, library_of, listed_cells
from streamlsq.inputs.many_rows import Batch, read_features
from streamlsq.inputs.schema import Schema
from streamlsq.inputs.single_row import is_sequence, labelled
from streamlsq.options import Options


def _one_row(values: list[Any]) -> Any:
    return as_objects(values)[None]


def read_query(options: Options, known: Schema | None, x: Any) -> tuple[Batch, bool]:
    """The rows, and whether x was a single one."""
    is_one, single_feature = False, known is None or len(known.kinds) == 1
    named = labelled(x)
    if named is not None and (named is x or not single_feature or _names_a_feature(known, named)):
        wanted = [
            value
            for key, value in named.items()
            if not known or not known.names or str(key) in known.names
        ]
        if is_one := not any(map(is_sequence, wanted)):
            x = {
                key: _one_row([value])[0] if not is_sequence(value) else value
                for key, value in named.items()
            }
    elif not is_sequence(x):
        x, is_one = _one_row([x]), True
    elif not single_feature and not is_frame(x) and len(x) and not _is_nested(x):
        x, is_one = x[None] if isinstance(x, np.ndarray) else _one_row(listed_cells(x, "x")), True
    return read_features(options, known, x, "x"), is_one


def _is_nested(x: Any) -> bool:
    if (library := library_of(x)) is None:
        return is_sequence(x[0])
    return library == "polars" and bool(x.dtype.is_nested())


def _names_a_feature(known: Schema | None, labels: Any) -> bool:
    return bool(known and known.names and known.names[0] in labels)
