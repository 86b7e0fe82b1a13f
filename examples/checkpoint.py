"""Checkpoint and resume. Each run feeds the next 1,000 rows, as if it had never stopped."""

import math
from pathlib import Path

import streamlsq

path = Path("trend.lsq")
fit = streamlsq.load(path) if path.exists() else streamlsq.LeastSquares(window=500)

for row in range(fit.n_seen, fit.n_seen + 1000):
    fit.update(row, math.sin(row / 900))
    if fit.n_seen % 250 == 0:
        fit.save(path)  # atomic: a crash leaves the last checkpoint whole

print(f"{fit.n_seen:,} rows so far; the slope is {fit.slope:+.6f}")
