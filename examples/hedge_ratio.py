"""A five-minute hedge ratio on uneven ticks. Halfway, the true ratio goes from 1.2 to 0.8."""

import numpy as np

from streamlsq import LeastSquares

rng = np.random.default_rng(2)
ticks = 20_000
waits = rng.exponential(180e6, ticks).astype("timedelta64[ns]")
times = np.datetime64("2027-01-04T09:30") + waits.cumsum()
future = rng.normal(0, 1e-4, ticks)
stock = np.where(np.arange(ticks) < ticks / 2, 1.2, 0.8) * future + rng.normal(0, 5e-5, ticks)

track = LeastSquares(window="5min").track(future, stock, times=times, fields=("params", "stderr"))
for row in range(1000, ticks, 2000):
    time = times[row].astype("datetime64[s]")
    print(f"{time}  ratio {track.slope[row]:.3f} ± {track.stderr[row, 1]:.3f}")
