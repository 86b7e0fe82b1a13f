"""A sensor fed tick by tick: the fit is current after every reading, and keeps none of them."""

import numpy as np

from streamlsq import LeastSquares

rng = np.random.default_rng(1)
fit = LeastSquares()
for tick in range(1, 10_001):
    load = rng.uniform(0, 100)
    temperature = 21 + 0.4 * load + rng.normal(0, 2)
    fit.update(load, temperature)
    if tick in (3, 10, 100, 1000, 10_000):
        print(f"{tick:>6} readings: {fit.intercept:5.2f} + {fit.slope:.4f} × load")

print(fit.summary())
