"""Many keyed fits, as the columns of one table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlsq.engine.solutions import Reading
from streamlsq.engine.table import Table
from streamlsq.inputs.keys import Key
from streamlsq.results.limits import goal_of, limit_columns
from streamlsq.results.track import flat_columns
from streamlsq.times import shown_time


def _key_column(keys: list[Any]) -> NDArray[Any]:
    fits_int64 = not keys or (set(map(type, keys)) == {int} and max(map(abs, keys)) < 2**63)
    return np.array(keys, np.int64 if fits_int64 else object)


def _time_columns(table: Table) -> list[tuple[str, NDArray[Any]]]:
    fields = {"time": "clock", "last_time": "guard.last_time"} if table.plan.options.timed else {}
    return [
        (name, shown_time(table.field(field), table.field(f"{field}_low"), table.plan.schema.clock))
        for name, field in fields.items()
    ]


def overview_of(
    keys: list[Key], table: Table, limit: Any, floor: Any, level: float
) -> dict[str, NDArray[Any]]:
    goal = None if limit is None and floor is None else goal_of(limit, floor)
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
            *([("rho", reading.field("rho").copy())] if table.plan.spec.ar1 else []),
            *(
                [("n_jumps", table.field("jumps_seen").astype(np.int64))]
                if table.plan.spec.jumps
                else []
            ),
            ("n_skipped", table.field("skipped").astype(np.int64)),
            *_time_columns(table),
            *(limit_columns(reading, goal, level).items() if goal else ()),
        ]
    )
