"""Time contenders in turns, so that a slow spell of the machine hits them all."""

import contextlib
import time

import numpy as np

import streamlsq


def race(contenders, *, rounds=8, budget=4.0, check=None, pause=0.2):
    """Each contender's best time in seconds. With `check`, results must agree that closely."""
    results = {name: run() for name, run in contenders.items()}  # this also compiles
    if check:
        expected = next(iter(results.values()))
        for name, result in results.items():
            np.testing.assert_allclose(result, expected, rtol=check, err_msg=name)
    best = dict.fromkeys(contenders, np.inf)
    deadline = time.perf_counter() + budget
    for turn in range(rounds):
        # Whoever goes first may pay for fresh memory, so the order alternates.
        for name, run in list(contenders.items())[:: -1 if turn % 2 else 1]:
            if turn >= 2 and time.perf_counter() > deadline and best[name] > 0.2:
                continue
            time.sleep(pause if best[name] > 1e-3 else 0)  # BLAS threads spin on for a while
            start = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


@contextlib.contextmanager
def one_thread():
    streamlsq.set_threads(1)
    yield
    streamlsq.set_threads(None)


def sample(rows, features, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features))
    return X, 1 + X @ np.linspace(2, 1, features) + rng.normal(size=rows)


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 10 else f"{value:.2g}"


def print_header(*columns):
    print()
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells):
    print("|", " | ".join(c if isinstance(c, str) else figure(c) for c in cells), "|", flush=True)


def counted(features):
    return f"{features} feature{'s' * (features != 1)}"
