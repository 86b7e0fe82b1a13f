"""Identify an echo path's taps with RLS, through a long silence in the input."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamlsq import RLS

rng = np.random.default_rng(4)
true_taps = np.array([0.9, -0.4, 0.2, 0.05])
sent = rng.normal(size=50_000)
sent[5000:45_000] = 0
recent = sliding_window_view(sent, len(true_taps))[:, ::-1]  # a view, read where it lies
heard = recent @ true_taps + rng.normal(0, 0.01, len(recent))

track = RLS(len(true_taps), forgetting=0.99).track(recent, heard)
print("true taps  ", true_taps)
for row in (10, 4000, 44_000, 49_000):
    print(f"row {row:<7}", track.coef[row].round(3))
