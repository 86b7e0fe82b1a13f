"""Data on which careless least squares loses its digits. The benchmarks use it too."""

import numpy as np


def epoch_seconds(rng, rows):
    x = 1.8e9 + np.arange(rows) + rng.random(rows)
    return x[:, None], 20 + 0.01 * (x - 1.8e9) + rng.normal(0, 0.1, rows)


def mixed_scales(rng, rows):
    X = rng.normal(size=(rows, 3)) * [1e-9, 1, 1e9]
    return X, 1 + X @ [2e9, 3, 4e-9] + rng.normal(0, 0.1, rows)


def price_levels(rng, rows):
    X = 50_000 + rng.normal(size=(rows, 1)).cumsum(0) + rng.normal(size=(rows, 3)).cumsum(0)
    return X, 9000 + X @ [0.5, 0.3, 0.2] + rng.normal(0, 0.1, rows)


def collinear(rng, rows):
    X = rng.normal(size=(rows, 1)) + 1e-7 * rng.normal(size=(rows, 3))
    return X, 1 + X @ [1, 2, 3] + rng.normal(0, 1e-7, rows)


def nearly_exact(rng, rows):
    X = rng.normal(size=(rows, 3))
    return X, 1 + X @ [1, 2, 3] + rng.normal(0, 1e-9, rows)


# The correct digits that a growing fit must reach in its worst coefficient.
LEAST_DIGITS = {epoch_seconds: 13, mixed_scales: 13, price_levels: 12, collinear: 7}
