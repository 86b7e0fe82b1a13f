import pytest
from fresh_python import run_python

import streamlsq

EVERYTHING = """
import numpy as np, streamlsq
from streamlsq.jit.compiler import Driver

options = {options}
streamlsq.precompile({features}, **options)

def refuse(self, spec):
    raise AssertionError(f"{{self._function.__name__}} for {{spec}} was left out")
Driver._load = refuse

rng = np.random.default_rng(0)
fit, fleet = streamlsq.LeastSquares(**options), streamlsq.GroupedLeastSquares(**options)
fit.slope, fit.summary(), fit.predict(1.0), fit.interval(1.0), fit + fit, fleet + fleet
for rows in (1, 5, 5, 50, 900, 300_000):
    for is_odd in (False, True):
        X, y = rng.normal(size=(rows, {features})), rng.normal(size=rows)
        if is_odd:
            X[:, 0], y[::7] = 1, np.nan
        more = dict(times=fit.n_seen + np.arange(rows), weights=1 + y * y if rows == 900 else None)
        for target, keys in ((fit, []), (fleet, [rng.integers(0, 3, rows)])):
            target.update_many(*keys, X, y, **more)
            for fields in ("params", "zscore"):
                more["times"] = more["times"] + rows
                target.track(*keys, X, y, fields=fields, **more)
            more["times"] = more["times"] - 2 * rows
        row = X[0].tolist() if {features} > 1 else X[0, 0]
fit.update(row, 1.0, time=fit.n_seen), fleet.update(0, row, 1.0, time=fit.n_seen)
for _ in range(2):
    fit.coef, fit.stderr, fit.zscore, fit.predict(row), fit.interval(row, weight=1.0, level=0.9)
fit.predict(X), fit.interval(X, weight=1.0), fit.summary(), fit.moments(), fleet.table()
streamlsq.from_bytes((fit + fit).to_bytes()), fleet + fleet, fleet[0].sigma
{features} == 1 and (fit.time_to(limit=9), fit.inverse(1.0, weight=1.0), fleet.table(floor=0))
fit.advance(10**8) if fit.time else fit.remove(row, 1.0)
"""


@pytest.mark.parametrize(("features", "options"), [(1, {"window": "90s"}), (4, {})], ids=str)
def test_nothing_is_left_to_compile(features, options):
    run_python(EVERYTHING.format(features=features, options=options))


def test_mistakes():
    with pytest.raises(ValueError, match="features must be from 1"):
        streamlsq.precompile(0)
    with pytest.raises(ValueError, match="degree=2 needs one feature"):
        streamlsq.precompile(3, degree=2)
