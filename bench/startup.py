"""Seconds from starting Python to a first result, with an empty and with a full compile cache."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import streamlsq
from bench.timing import figure, print_header, print_row

_START = "import numpy, streamlsq; fit = streamlsq.LeastSquares(); x = numpy.arange(1e6); "


def _fitted(options):
    features = "X = numpy.random.default_rng(0).normal(size=(len(x), 4)); "
    return f"{_START}{features}fit = streamlsq.LeastSquares({options}); "


SCRIPTS = {
    "`update`": _START + "fit.update(0, 1); fit.update(1, 3); fit.slope",
    "`update_many`, 100 rows": _START + "fit.update_many(x[:100], x[:100]); fit.slope",
    "`update_many`, a million rows": _START + "fit.update_many(x, x); fit.slope",
    "`track`, a million rows": _START + "fit.track(x, x).slope",
    "`track`, 4 features, decayed": _fitted("halflife=500") + "fit.track(X, x).coef",
    "`track`, 4 features, window": _fitted("window=1000") + "fit.track(X, x).coef",
    "the same, with error bars": _fitted("window=1000") + "fit.track(X, x, fields=['stderr'])",
}


def _seconds(script, cache):
    start = time.perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    return time.perf_counter() - start


def main():
    compileall.compile_dir(Path(streamlsq.__file__).parent, quiet=1)  # as installing does
    print_header("first result", "cold, s", "warm, s", "warm over `import numba`")
    for label, script in SCRIPTS.items():
        with tempfile.TemporaryDirectory() as cache:
            cold = _seconds(script, cache)
            turns = [(_seconds(script, cache), _seconds("import numba", cache)) for _ in range(7)]
        warm, numba = map(min, zip(*turns, strict=True))
        print_row(label, cold, warm, f"{figure(warm / numba)}×")
