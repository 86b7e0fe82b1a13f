"""Reading a fit, unidentified terms, and what `remove` and `ridge` do."""

import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from routes import ROUTES, Rows, by_array, by_rows
from sklearn.linear_model import Ridge

from streamlsq import GroupedLeastSquares, LeastSquares


def test_an_empty_fit_reads_as_unknown():
    fit = LeastSquares()
    assert np.isnan([fit.slope, fit.intercept, fit.sigma, fit.r2, fit.rss, fit.predict(1)]).all()
    assert (fit.n, fit.n_skipped, fit.rank, fit.time) == (0, 0, 0, None)
    assert "n 0" in str(fit.summary())


def test_min_samples_holds_every_estimate_back():
    track = LeastSquares(min_samples=4).track(range(5), [1, 3, 5, 7, 9], fields=("params", "r2"))
    assert np.isnan(track.params[:3]).all() and np.isnan(track.r2[:3]).all()
    assert track.slope[3:] == approx(2)
    assert LeastSquares(window=4, min_samples=2).track([0, 1], [0, 3]).slope[1] == 3


def test_names():
    assert by_array(Rows([[1, 2]], [3])).names == ("intercept", "x1", "x2")
    assert LeastSquares(degree=2, fit_intercept=False).names == ("x", "x^2")
    with pytest.raises(ValueError, match="slope needs one feature"):
        _ = by_array(Rows([[1, 2]], [3])).slope


def test_readings_are_not_the_fits_own_arrays(rng):
    fit = by_rows(Rows(rng.normal(size=(9, 3)), rng.normal(size=9)))
    before, params = fit.to_bytes(), fit.params.tolist()
    for name in ("coef", "coef", "params", "stderr"):
        getattr(fit, name)[:] = 0
    assert (fit.to_bytes(), fit.params.tolist()) == (before, params)


def test_moments(rng):
    data, weights = rng.normal(5, 2, (50, 4)), rng.uniform(1, 3, 50)
    moments = by_array(Rows(data[:, :3], data[:, 3], weights)).moments()
    centred = data - np.average(data, 0, weights)
    sums = (centred.T * weights) @ centred
    assert_allclose([*moments.mean_x, moments.mean_y], np.average(data, 0, weights))
    assert_allclose(moments.sxx, sums[:3, :3])
    assert_allclose([*moments.sxy, moments.syy, moments.weight], [*sums[3], weights.sum()])
    plain = by_array(Rows(data[:, :3], data[:, 3])).moments()
    assert_allclose(plain.cov, np.cov(data.T))
    assert_allclose(plain.corr, np.corrcoef(data.T))
    with pytest.raises(ValueError, match="read-only"):
        moments.sxx[0, 0] = 0


def test_predict_takes_one_row_or_many(rng):
    X = rng.normal(size=(100, 3))
    fit = by_array(Rows(X, 1 + X @ [1, 2, 3]))
    assert_allclose(fit.predict(X), 1 + X @ [1, 2, 3])
    for row in ([1, 1, 1], (1.0, 1.0, 1.0), np.ones(3), np.ones(3, np.float32)):
        assert isinstance(fit.predict(row), float) and fit.predict(row) == approx(7)
    assert np.isnan(fit.predict([1, np.inf, 1]))


def test_reset_forgets_the_features_and_keeps_the_options():
    fit = by_array(Rows([[1, 2], [3, 5]], [1, np.nan]), window=5)
    fit.reset()
    fit.update(1, 2)
    assert (fit.n, fit.n_skipped, fit.options) == (1, 0, {"window": 5})


def test_update_keeps_its_signature_and_can_be_overridden():
    class Doubled(LeastSquares):
        def update(self, x, y):
            return super().update(x, 2 * y)

    fit = Doubled()
    for x in range(3):
        fit.update(x, x)
    assert fit.slope == 2
    assert list(inspect.signature(LeastSquares().update).parameters) == ["x", "y", "weight", "time"]
    assert np.isnan(LeastSquares().update(y=1.0, x=2.0))


REDUNDANT = {
    "stuck": lambda X: np.full(len(X), 0.1),
    "duplicate": lambda X: X[:, 0],
    "other unit": lambda X: X[:, 0] * 1.8 + 32,
    "sum": lambda X: X[:, 0] + X[:, 1],
    "end less start": lambda X: (X[:, 0] + 1e9) - (X[:, 1] + 1e9),
}


@pytest.mark.parametrize("rows", [12, 20_000])
@pytest.mark.parametrize("kind", REDUNDANT)
def test_a_redundant_feature_is_nan_and_the_rest_is_the_fit_without_it(kind, rows, rng):
    X = rng.normal(size=(rows, 3))
    extra = REDUNDANT[kind](X)
    if kind == "end less start":
        X[:, :2] += 1e9
    y = X @ [1, -1, 3] + rng.normal(size=rows)
    without = by_array(Rows(X, y))
    for route in ROUTES:
        fit = route(Rows(np.insert(X, 2, extra, axis=1), y))
        assert np.isnan([fit.coef[2], fit.stderr[3]]).all() and fit.rank == 4
        assert_allclose(np.delete(fit.coef, 2), without.coef, rtol=1e-9)
        assert_allclose(np.delete(fit.stderr, 3), without.stderr, rtol=1e-9)
        assert fit.predict(np.insert(X[0], 2, extra[0])) == approx(without.predict(X[0]))


def test_a_stuck_feature_recovers_when_it_moves(rng):
    X = rng.normal(size=(9000, 3))
    X[:5000, 1] = 7
    coef = LeastSquares().track(X, X @ [1, 2, 3]).coef
    assert np.isnan(coef[:5000, 1]).all()
    assert_allclose(coef[5000:], np.tile([1, 2, 3], (4000, 1)), rtol=1e-12)


@pytest.mark.parametrize("intercept", [True, False])
def test_ridge_is_scikit_learns(intercept, rng):
    X, y, weights = rng.normal(3, 1, (60, 4)), rng.normal(size=60), rng.uniform(1, 2, 60)
    X[:, 3] = X[:, 0]
    expected = Ridge(5.0, fit_intercept=intercept).fit(X, y, weights)
    fit = by_array(Rows(X, y, weights), ridge=5.0, fit_intercept=intercept)
    assert_allclose([fit.intercept, *fit.coef], [expected.intercept_, *expected.coef_], rtol=1e-11)
    assert np.isnan(fit.stderr).all()


@pytest.mark.parametrize(("features", "options"), [(1, {}), (4, {}), (1, {"degree": 3})])
def test_remove_gives_the_fit_without_the_row(features, options, rng):
    rows = Rows(rng.normal(size=(40, features)), rng.normal(size=40), rng.uniform(1, 2, 40))
    fit = by_array(rows, **options)
    for row in range(20):
        fit.remove(rows.X[row], rows.y[row], weight=rows.weights[row])
    rest = by_array(rows.part(20, 40), **options)
    assert fit.n == 20
    assert_allclose([*fit.params, fit.summary().aic], [*rest.params, rest.summary().aic], 1e-10)


def test_remove_can_empty_a_fit():
    points = [(0.3, 1.0), (1.1, 3.0), (2.7, 4.0), (3.2, 9.0)]
    fit = by_array(Rows(*zip(*points, strict=True)))
    for x, y in points[:2]:
        fit.remove(x, y)
    assert fit.slope == approx(10)
    for x, y in points[2:]:
        fit.remove(x, y)
    fit.update_many([0, 1], [5, 7])
    assert_array_equal(fit.params, [5, 2])


def test_remove_refuses_to_cancel_the_digits_away():
    fit = by_array(Rows([1, 2, 3, 4, 1e12], [1, 2, 4, 3, 5]))
    before = fit.to_bytes()
    with pytest.raises(ValueError, match="too few digits"):
        fit.remove(1e12, 5)
    assert fit.to_bytes() == before
    with pytest.raises(ValueError, match="no window, decay"):
        LeastSquares(window=3).remove(1, 1)


@pytest.mark.parametrize("options", [{}, {"halflife": 50}, {"window": 70}], ids=str)
def test_rare_gaps_in_a_long_unweighted_track(options, rng):
    X, y = rng.normal(size=(2, 150_000))
    for column, gap in ((X, np.nan), (X, np.inf), (y, np.nan), (y, -np.inf)):
        column[rng.integers(0, len(y))] = gap
    for fields in ("params", "error"):
        lanes = LeastSquares(**options).track(X, y, fields=fields)
        rows = GroupedLeastSquares(**options).track(np.zeros(len(y), int), X, y, fields=fields)
        assert_allclose(getattr(lanes, fields), getattr(rows, fields), atol=1e-12)


@pytest.mark.parametrize("features", [4, 7])
def test_predict_keeps_its_digits_in_either_layout(features, rng):
    X = 2.0**30 + rng.integers(0, 99, (500, features))
    y = (X - 2.0**30).sum(axis=1)
    fit = by_array(Rows(X, y))
    X[3, 0], X[4, -1], y[3:5] = np.inf, np.nan, np.nan
    for layout in (X, np.asfortranarray(X)):
        assert_allclose(fit.predict(layout), y, rtol=1e-13)


def test_reading_after_every_row_of_a_long_stream(rng):
    line, plane = LeastSquares(), LeastSquares()
    X, y = rng.normal(size=(1500, 3)), rng.normal(size=1500)
    for row, value in zip(X, y, strict=True):
        line.update(row[0], value), plane.update(row, value)
        slope, coef = line.slope, plane.coef
    merged = plane + LeastSquares()
    assert_array_equal([slope, *coef], [line.params[1], *plane.params[1:]])
    assert_allclose(merged.coef, coef)
    with pytest.raises(ValueError, match="slope needs one feature"):
        _ = plane.slope
    with pytest.raises(AttributeError):
        _ = object.__new__(LeastSquares).coef


def test_a_curve_has_no_slope_however_often_lines_have_been_read():
    line, curve = by_rows(Rows([0.0, 1.0], [1.0, 3.0])), LeastSquares(degree=6)
    assert {line.slope for _ in range(1100)} == {2}
    for x in range(9):
        curve.update(float(x), 2.0 * x)
    with pytest.raises(ValueError, match="slope needs one feature"):
        _ = curve.slope


def test_a_refused_row_leaves_the_latest_one_as_it_was(rng):
    fit = pickle.loads(pickle.dumps(by_rows(Rows(*rng.normal(size=(2, 9))))))
    before = fit.to_bytes()
    with pytest.raises(ValueError, match="weight"):
        fit.update(1.0, 1.0, weight=-1.0)
    assert (fit.latest, fit.to_bytes()) == (None, before)
