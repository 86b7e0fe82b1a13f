"""When will the disk be full, going by the last few days?"""

import datetime as dt
import random

from streamlsq import LeastSquares

random.seed(6)
fit, used = LeastSquares(halflife="2d", time_unit="d"), 40.0
for hour in range(24 * 21):
    now = dt.datetime(2027, 1, 1) + dt.timedelta(hours=hour)
    used += 0.02 if hour < 24 * 10 else 0.1  # someone turns on debug logging
    fit.update(now, used + random.gauss(0, 0.5))
    if hour % 96 == 95:
        full = fit.crossing(100).astype("datetime64[D]")
        print(f"{now:%b %d}: {fit.predict(now):.0f}% used, {fit.slope:.1f} a day, full on {full}")
