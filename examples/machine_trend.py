"""The six-hour trend of a machine's temperature.

Give a CSV with the columns timestamp and value, or nothing for a simulated machine.
"""

import sys

import numpy as np
import pandas as pd

from streamlsq import LeastSquares

if len(sys.argv) > 1:
    log = pd.read_csv(sys.argv[1], parse_dates=["timestamp"])
else:
    log = pd.DataFrame({"timestamp": pd.date_range("2027-01-01", periods=2000, freq="5min")})
    log["value"] = 80 + np.random.default_rng(3).normal(0, 0.4, len(log)).cumsum()

# The timestamp is both x and the clock. If it steps back, the rows still count by their age.
fit = LeastSquares(window="6h", time_unit="h", min_samples=36)
log["trend"] = fit.track(log.timestamp, log.value).slope

for label, row in {"rise": log.trend.idxmax(), "fall": log.trend.idxmin()}.items():
    print(f"fastest {label}: {log.trend[row]:+.2f} degrees an hour, up to {log.timestamp[row]}")
print(f"now: {fit.slope:+.2f} degrees an hour")
