"""A sensor that glitches, and whose gain changes once: plain against huber, in glitches.png."""

import matplotlib.pyplot as plt
import numpy as np

from streamlsq import Cusum, LeastSquares, plot

rng = np.random.default_rng(8)
rows = 3000
x = rng.uniform(0, 10, rows)
y = np.where(np.arange(rows) < 1800, 2.0, 2.6) * x + rng.normal(size=rows)
y += (rng.random(rows) < 0.01) * rng.normal(0, 40, rows)

figure, (top, bottom) = plt.subplots(2, figsize=(9, 6), sharex=True, layout="constrained")
for name, huber in {"plain": None, "huber": 1.345}.items():
    fit = LeastSquares(halflife=100, huber=huber, min_samples=30)
    track = fit.track({name: x}, y, fields=("params", "stderr", "zscore"))
    plot.paths(track, ax=top)
    print(f"{name}: the gain is {np.std(track.slope[300:1800]):.3f} off, typically")

# One glitch cannot fire the alarm, but a lasting change does.
alarms = Cusum().update_many(track.zscore)
print("alarms at rows", np.flatnonzero(alarms))
plot.errors(track, ax=bottom, alarms=alarms)
top.set(xlabel="", ylim=(1.2, 3.4))
figure.savefig("glitches.png", dpi=110)
