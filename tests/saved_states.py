"""The states behind the files in tests/saved. Those files are never written again."""

import numpy as np

from streamlsq import RLS, Cusum, GroupedLeastSquares, LeastSquares

MAKERS = {
    "line": LeastSquares,
    "timed_window": lambda: LeastSquares(window="40s", halflife="25s"),
    "cubic": lambda: LeastSquares(degree=3, window=200, halflife=90),
    "huber": lambda: LeastSquares(huber=1.345),
    "diagnostics": lambda: LeastSquares(diagnostics=True, hac_lags=2),
    "group": lambda: GroupedLeastSquares(window=30),
    "filter": lambda: RLS(1, forgetting=0.98),
    "alarm": lambda: Cusum(threshold=3),
}
SINCE_FORMAT_2 = {
    "correlated": lambda: LeastSquares(noise="ar1", window="40s", halflife="25s"),
    "disk": lambda: LeastSquares(noise="ar1", period=3.0, jump=4, halflife="25s", min_samples=9),
}
SAVED_ROWS = 200


def feed(state, start, stop):
    """Feed some rows of a fixed stream, and return everything that the state then says."""
    i = np.arange(start, stop)
    x, noise = (i * 37 % 101) / 8, (i * i % 23 - 11) / 4
    y = np.where(i % 50 == 7, np.nan, 2 * x + noise)
    more = {"weights": 1 + i % 3, "times": np.datetime64("2027-01-01T00:00:00") + i}
    if isinstance(state, Cusum):
        return [*state.update_many(noise), state.direction]
    if isinstance(state, RLS):
        return state.track(x, y, **more).params.ravel()
    if isinstance(state, GroupedLeastSquares):
        state.update_many([("é", 5)[row % 2] for row in i], {"load": x}, y, **more)
        state = state["é"]
    else:
        state.update_many({"load": x}, y, **more)
    summary = state.summary(errors="hac" if "diagnostics" in state.options else "plain")
    return [*summary.params, *summary.stderr, summary.n, summary.n_skipped, summary.aic]
