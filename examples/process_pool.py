"""Each process fits its own shard. Their sum is the fit of all the rows."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

from streamlsq import LeastSquares


def fit_shard(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(250_000, 3))
    fit = LeastSquares()
    fit.update_many(X, 5 + X @ [1, -2, 3] + rng.normal(size=len(X)))
    return fit


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        total = sum(pool.map(fit_shard, range(8)))
    print(total.summary())
