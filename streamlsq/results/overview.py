"""Many keyed fits, as the columns of one table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlsq.engine.solutions import Reading
from streamlsq.engine.table import Table
from streamlsq.inputs.keys import Key
from streamlsq.results.track import flat_columns
from streamlsq.times import shown_time


def _key_column(keys: list[Any]) -> NDArray[Any]:
    fits_int64 = not keys or (set(map(type, keys)) == {int} and max(map(abs, keys)) < 2**63)
    return np.array(keys, np.int64 if fits_int64 else object)


def _time_column(table: Table) -> NDArray[Any]:
    return shown_time(table.field("clock"), table.field("clock_low"), table.plan.schema.clock)


def overview_of(keys: list[Key], table: Table) -> dict[str, NDArray[Any]]:
    reading, names = Reading(table, errors=True), table.plan.names
    params, stderr = (
        reading.field(name)[:, reading.first :].T.copy() for name in ("params", "stderr")
    )
    return flat_columns(
        [
            ("key", _key_column(keys)),
            ("n", table.field("tally.count").astype(np.int64)),
            *zip(names, params, strict=True),
            *zip((f"{name}_stderr" for name in names), stderr, strict=True),
            ("sigma", np.sqrt(reading.field("variance"))),
            ("r2", reading.field("r2").copy()),
            *([("time", _time_column(table))] if table.plan.options.timed else []),
        ]
    )
