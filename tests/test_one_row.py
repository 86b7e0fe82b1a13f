"""The compiled calls for one row, against the general ways to the same results."""

import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from streamlsq import LeastSquares, from_bytes, single_fit
from streamlsq.engine.solutions import Reading
from streamlsq.results.student import quantiles
from streamlsq.threads import HAS_GIL

CASES = [
    (1, {}),
    (1, {"halflife": 1.5}),
    (1, {"window": 6}),
    (1, {"huber": 1.345}),
    (1, {"degree": 3}),
    (3, {"fit_intercept": False}),
    (4, {"ridge": 0.1}),
    (7, {"halflife": 30}),
    (9, {"window": 25}),
    (18, {"halflife": "40s"}),
]
NAMES = ("zscore", "stderr", "sigma", "r2", "params", "coef", "intercept", "n")


def _rows(features, rng, count=70):
    X = 5 + rng.normal(size=(count, features))
    y = X.sum(axis=1) + rng.normal(size=count)
    if features > 4:
        X[:40, 2] = 1.0  # a term that is unidentified at first
    y[45] = np.nan
    return X, y, list(zip((X[:, 0] if features == 1 else X).tolist(), y.tolist(), strict=True))


@pytest.mark.parametrize(("features", "options"), CASES, ids=str)
def test_readings_agree_with_those_of_batches(features, options, rng):
    X, y, rows = _rows(features, rng)
    fit = LeastSquares(**options)
    scores = fit.copy().track(X, y, times=np.arange(len(y)), fields="zscore").zscore
    for row, (x, value) in enumerate(rows):
        fit.update(x, value, time=row)
        general = Reading(fit._snapshot(), errors=True)
        params, stderr = (general.value(name)[general.first :] for name in ("params", "stderr"))
        expected = [stderr, general.value("variance") ** 0.5, general.value("r2"), params]
        assert_allclose(
            np.hstack([fit.stderr, fit.sigma, fit.r2, fit.params]), np.hstack(expected), rtol=1e-11
        )
        assert_allclose(fit.zscore, scores[row], rtol=1e-9)
        assert fit.n == fit._count("tally.count")
        assert_array_equal(fit.intercept, 0 if general.first else fit.params[0])
        for keywords in ({}, {"level": 0.999, "weight": 2.0}, {"kind": "confidence"}):
            many = np.ravel(fit.interval(X[row : row + 1], **keywords))
            assert_allclose(fit.interval(x, **keywords), many, rtol=1e-11)
    assert np.isfinite([fit.sigma, *fit.params]).all()


@pytest.mark.parametrize(("features", "options"), CASES, ids=str)
def test_reading_changes_no_later_result(features, options, rng):
    read, unread = LeastSquares(**options), LeastSquares(**options)
    for row, (x, y) in enumerate(_rows(features, rng)[2]):
        assert_array_equal(read.update(x, y, time=row), unread.update(x, y, time=row))
        first = np.hstack([*(getattr(read, name) for name in NAMES), read.interval(x)])
        assert_array_equal(np.hstack([*(getattr(read, n) for n in NAMES), read.interval(x)]), first)
    assert read.to_bytes() == unread.to_bytes()
    assert_array_equal(from_bytes(read.to_bytes()).zscore, read.zscore)


def test_an_interval_is_refused_however_often_the_fit_was_read():
    fit = LeastSquares()
    fit.update_many([0, 1, 2, 3], [1, 2, 2, 5], weights=[1, 2, 1, 1])
    for _ in range(2):
        fit.interval(1.0, weight=1.0)
    for keywords in ({}, {"weight": 0.0}, {"weight": 1.0, "level": 1.0}, {"kind": "other"}):
        with pytest.raises(ValueError, match=r"weight|level|kind"):
            fit.interval(1.0, **keywords)


@pytest.mark.parametrize("level", [0.5, 0.95, 0.999999])
def test_the_quantiles_series_is_as_good_as_scipy(level):
    dof = np.concatenate((np.geomspace(0.3, 1e12, 3000), np.arange(1.0, 70), [0, -1, np.nan]))
    assert_allclose(quantiles(level, dof), stats.t.isf((1 - level) / 2, dof), rtol=1e-13)


def test_an_array_that_was_read_is_the_readers_own():
    fit = LeastSquares()
    fit.update_many([0, 1], [0, 1])
    kept, view, weak = fit.params, fit.params[:], weakref.ref(fit.params)
    before = kept.copy()
    spoilers = (lambda a: a.setflags(write=False), lambda a: a.resize((1, 2), refcheck=False))
    for row, spoil in enumerate(spoilers * 3):
        fit.update(2.0 + row, 9.0)
        spoil(fit.params)
        fresh = fit.params
        assert fresh.shape == (2,) and fresh.flags.writeable and fresh is not weak()
        assert_array_equal(fresh, [fit.intercept, fit.slope])
    assert_array_equal([kept, view], [before, before])


@pytest.mark.skipif(not HAS_GIL, reason="there are no compiled calls")
@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_pandas_timestamps_are_read_in_place(unit, zone, monkeypatch):
    pd = pytest.importorskip("pandas")
    ticks = np.datetime64("2027-03-28", unit) + np.arange(9) * 1_000_003
    stamps = pd.DatetimeIndex(ticks).tz_localize("UTC").tz_convert(zone)
    fit, twin = LeastSquares(max_gap="20d"), LeastSquares(max_gap="20d")
    for row, tick in enumerate(ticks):
        twin.update(tick, float(row**2), time=tick)
    for row, stamp in enumerate(stamps):
        fit.update(stamp, float(row**2), time=stamp)
        monkeypatch.setattr(single_fit, "feed_row", None)  # only the first row may need Python
    assert fit.n == 9 and fit.to_bytes() == twin.to_bytes()
