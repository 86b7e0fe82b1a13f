"""The six-hour trend of a machine's temperature, its alarms, and the next hour.

Give a CSV with the columns timestamp and value, or nothing for a simulated machine.
"""

import sys

import numpy as np
import pandas as pd

from streamlsq import Cusum, LeastSquares

if len(sys.argv) > 1:
    log = pd.read_csv(sys.argv[1], parse_dates=["timestamp"])
else:
    log = pd.DataFrame({"timestamp": pd.date_range("2027-01-01", periods=2000, freq="5min")})
    log["value"] = 80 + np.random.default_rng(3).normal(0, 0.4, len(log)).cumsum()

# The timestamp is both x and the clock. If it steps back, the rows still count by their age.
fit = LeastSquares(window="6h", time_unit="h", min_samples=36, noise="ar1")
log["trend"] = fit.track(log.timestamp, log.value).slope

# Alarms go by a plain fit's scores, in which a step lasts. Cusum allows for their correlation.
scores = LeastSquares(window="6h").track(log.timestamp, log.value, fields="zscore").zscore
alarms = log.timestamp[Cusum().update_many(scores)]

for label, row in {"rise": log.trend.idxmax(), "fall": log.trend.idxmin()}.items():
    print(f"fastest {label}: {log.trend[row]:+.2f} degrees an hour, up to {log.timestamp[row]}")
print(f"alarms: {len(alarms)}", *alarms, sep="\n  ")
print(f"now: {fit.slope:+.2f} ± {fit.stderr[1]:.2f} degrees an hour; rho is {fit.rho:.2f}")
low, high = fit.interval(fit.time + np.timedelta64(1, "h"), ahead=12)
print(f"in an hour: {low:.1f} to {high:.1f} degrees")
