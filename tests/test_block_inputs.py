"""Each way in which a block's rows are loaded, against the row pipeline."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from routes import Rows

from streamlsq import LeastSquares
from streamlsq.engine import sizes

ROWS = 150_003

LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "backwards": lambda X: X[::-1].copy()[::-1],
    "part of a table": lambda X: np.column_stack((X, X, X))[:, : X.shape[1]],
    "float32": lambda X: X.astype(np.float32),
}


def _assert_as_by_the_pipeline(rows, monkeypatch, **options):
    fit = rows.feed(LeastSquares(**options))
    for name in ("WORTH_ACCELERATING", "LEAST_LINE_ROWS"):
        monkeypatch.setattr(sizes, name, 2**50)
    expected = rows.feed(LeastSquares(**options))
    assert (fit.n, fit.n_skipped) == (expected.n, expected.n_skipped)
    assert_allclose(fit.params, expected.params, rtol=1e-11)
    assert_allclose(fit.stderr, expected.stderr, rtol=1e-10)


def _rows(features):
    rng = np.random.default_rng(features)
    X = rng.normal(2, 1, (ROWS, features)).cumsum(axis=1)
    y = 1 + X.sum(axis=1) + rng.normal(size=ROWS)
    X[rng.random(X.shape) < 0.01] = np.nan
    return X, y


@pytest.mark.parametrize("features", [1, 2, 4, 7])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_features_laid_out_in_any_way(layout, features, monkeypatch):
    X, y = _rows(features)
    _assert_as_by_the_pipeline(Rows(LAYOUTS[layout](X), y), monkeypatch)


@pytest.mark.parametrize("unit", ["ns", "s"])
@pytest.mark.parametrize("shift", [0, "NaT", -3, -(10**7), 999, 1000, 1001])
def test_timestamps_with_an_odd_one(shift, unit, monkeypatch):
    times = np.arange(-ROWS // 2, ROWS // 2).astype("M8[s]").astype(f"M8[{unit}]")
    for row in (20_001, ROWS - 700):
        times[row] = shift if shift == "NaT" else times[row - 1] + np.timedelta64(shift, "s")
    rows = Rows(*_rows(4), times=times)
    _assert_as_by_the_pipeline(rows, monkeypatch, halflife="3000s", max_gap="1000s", late="skip")


def test_timestamps_further_apart_than_an_int64_holds(monkeypatch):
    ticks = np.arange(ROWS) + np.where(np.arange(ROWS) < ROWS - 999, -8 * 10**18, 8 * 10**18)
    rows = Rows(*_rows(4), times=ticks.astype("M8[ns]"))
    _assert_as_by_the_pipeline(rows, monkeypatch, halflife="20000d")
