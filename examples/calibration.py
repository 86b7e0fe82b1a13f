"""A quadratic calibration curve with its prediction band, drawn to calibration.png."""

import numpy as np

from streamlsq import LeastSquares, plot

rng = np.random.default_rng(5)
volts = np.repeat(np.linspace(0.5, 4.5, 12), 4)
pressure = 3 + 38 * volts + 4 * volts**2 + rng.normal(0, 5, len(volts))

fit = LeastSquares(degree=2)
fit.update_many({"volts": volts}, pressure)
print(fit.summary())
print("3.3 V is {:.1f} kPa, between {:.1f} and {:.1f}".format(fit.predict(3.3), *fit.interval(3.3)))

ax = plot.fit(fit, volts, pressure)
ax.set_ylabel("pressure, kPa")
ax.figure.savefig("calibration.png", dpi=130)
