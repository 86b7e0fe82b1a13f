"""One fit of humidity on temperature for each sensor.

Give a CSV with the columns mote_id, temperature and humidity, or nothing for simulated sensors.
"""

import sys

import numpy as np
import pandas as pd

from streamlsq import GroupedLeastSquares

if len(sys.argv) > 1:
    log = pd.read_csv(sys.argv[1])
else:
    rng = np.random.default_rng(9)
    log = pd.DataFrame(
        {"mote_id": rng.integers(1, 5, 4000), "temperature": rng.normal(27, 2, 4000)}
    )
    log["humidity"] = 50 - log.mote_id * (log.temperature - 27) + rng.normal(size=len(log))

fleet = GroupedLeastSquares()
fleet.update_many(log.mote_id, log[["temperature"]], log.humidity)
print(pd.DataFrame(fleet.table()).to_string(index=False))
