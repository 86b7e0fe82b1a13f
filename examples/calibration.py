"""Calibrate a gauge on known pressures, and read pressures back. It draws calibration.png."""

import numpy as np

from streamlsq import LeastSquares, plot

rng = np.random.default_rng(5)
pressure = np.repeat(np.linspace(20, 260, 12), 4)  # the standards are exact, so they are x
volts = 0.1 + 0.022 * pressure - 2e-5 * pressure**2 + rng.normal(0, 0.04, len(pressure))

fit = LeastSquares(degree=2)
fit.update_many({"kPa": pressure}, volts)
print(fit.summary())
print("3.3 V is {:.1f} kPa, between {:.1f} and {:.1f}".format(*fit.inverse(3.3)))

ax = plot.fit(fit, pressure, volts)
ax.set_ylabel("volts")
ax.figure.savefig("calibration.png", dpi=130)
