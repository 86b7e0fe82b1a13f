"""When will each disk be full? They fill by day and by night, and some have been cleaned."""

import numpy as np
import pandas as pd

from streamlsq import GroupedLeastSquares

rng = np.random.default_rng(6)
used = {"db": 60.0, "logs": 65.0, "web": 40.0, "cache": 93.0}
growth = {"db": 1.0, "logs": 3.0, "web": -0.2, "cache": 0.7}  # points a day

fleet = GroupedLeastSquares(halflife="2d", period="1d", jump=5, noise="ar1", time_unit="d")
for now in pd.date_range("2027-01-01", periods=14 * 24, freq="h"):
    for disk, daily in growth.items():
        used[disk] += daily / 24
        if disk == "logs" and used[disk] > 95:
            used[disk] -= 40
        by_day = np.sin(2 * np.pi * now.hour / 24)
        fleet.update(disk, now, used[disk] + by_day + rng.normal(0, 0.1))

table = pd.DataFrame(fleet.table(limit=100)).sort_values("when").rename(columns={"x": "a day"})
for column in ("when", "earliest", "latest"):
    table[column] = table[column].dt.round("h")
print(table[["key", "a day", "state", "when", "earliest", "latest"]].to_string(index=False))
