"""Scaling x, y or the weights scales every result, down to a limit past which it is NaN."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from routes import ROUTES, Rows, by_array, by_rows

from streamlsq import GroupedLeastSquares, LeastSquares

# Of x, y and the weights.
WITHIN = [
    (1e-150, 1e-150, 1),
    (1e-80, 1e80, 1),
    (1e80, 1e-80, 1),
    (1e-150, 1e98, 1),
    (1e99, 1e-150, 1),
    (1, 1, 1e-300),
    (1e-50, 1e-50, 1e-200),
    (1e90, 1e90, 1e-300),
    (1e-195, 1e-195, 1e99),
]
BEYOND = [(1, y, 1) for y in (1e-153, 1e-158, 1e-161, 1e-170, 1e-280)] + [
    (1e-100, 1e-250, 1),
    (1, 1e-150, 1e-200),
    (1e-160, 1e-160, 1),
    (1e-300, 1e-300, 1),
    (1e50, 1e50, 1e-320),
]
OPTIONS = [{}, {"halflife": 50}, {"window": 200}]


def _rows(rng, count):
    x = rng.normal(3, 1, count)
    return Rows(x, 1 + 2 * x + rng.normal(size=count), rng.choice([1.0, 2.0, 4.0], count))


def _scaled(rows, scales):
    return Rows(*(column * scale for column, scale in zip(rows[:3], scales, strict=True)))


def _results(fit, scales, errors="plain"):
    """Everything that is read from a fit, in the units of the unscaled rows."""
    x, y, weight = scales
    summary, units = fit.summary(errors=errors), np.array([y, y / x])
    return {
        "params": fit.params / units,
        "stderr": np.append(fit.stderr, summary.stderr) / np.tile(units, 2),
        "sigma": fit.sigma / y / np.sqrt(weight),
        "r2": [fit.r2, summary.adj_r2, fit.moments().corr[0, 1]],
        "tests": [*summary.tvalues, summary.fvalue],
        "interval": np.array(fit.interval(5 * x, weight=weight)) / y,
        "crossing": fit.crossing(100 * y) / x,
        "aic": np.nan_to_num(summary.aic - 2 * fit.n * np.log(y), nan=0 if fit.options else np.nan),
    }


def _right_or_nan(got, expected, name):
    assert_allclose(got, np.where(np.isnan(got), np.nan, expected), rtol=1e-9, err_msg=name)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("scales", WITHIN, ids=str)
def test_results_scale_with_the_rows(scales, options, rng):
    rows = _rows(rng, 5000)
    expected = _results(by_array(rows, **options), (1, 1, 1))
    for route in ROUTES:
        for name, got in _results(route(_scaled(rows, scales), **options), scales).items():
            assert_allclose(got, expected[name], rtol=1e-10, equal_nan=False, err_msg=name)


@pytest.mark.parametrize("scales", BEYOND, ids=str)
def test_past_the_limit_a_result_is_right_or_nan(scales, rng):
    rows = _rows(rng, 5000)
    expected = _results(by_array(rows), (1, 1, 1))
    for route in ROUTES:
        fit = route(_scaled(rows, scales))
        results = _results(fit, scales)
        if scales[0] ** 2 * scales[2] < 1e-305 or scales[2] < 1e-305:  # it is the fit without x
            assert np.isnan(fit.slope) and not np.isinf(fit.stderr).any()
            assert_allclose(
                fit.intercept / scales[1], np.average(rows.y, weights=rows.weights), 1e-3
            )
            continue
        assert_allclose(results["params"], expected["params"], rtol=1e-10)
        for name, got in results.items():
            _right_or_nan(got, expected[name], name)


@pytest.mark.parametrize("scales", [*WITHIN[:5], *BEYOND[:6]], ids=str)
def test_tracks_and_groups_scale_too(scales, rng):
    rows, (x, y, _) = _rows(rng, 140_000)._replace(weights=None), scales
    scaled, fields = Rows(rows.X * x, rows.y * y), ("params", "stderr", "r2", "high")
    got, expected = (each.track(LeastSquares(), fields) for each in (scaled, rows))
    for name, unit in zip(fields, ([y, y / x], [y, y / x], 1, y), strict=True):
        values = getattr(got, name)[20:] / unit
        _right_or_nan(values, getattr(expected, name)[20:], name)
        assert scales in BEYOND or not np.isnan(values).any()
    group = GroupedLeastSquares()
    group.update_many(np.zeros(len(rows.y), int), scaled.X, scaled.y)
    assert_allclose(group[0].params / [y, y / x], expected.params[-1], rtol=1e-10)


@pytest.mark.parametrize("scales", [(1e-150, 1e-150, 1), (1e-80, 1e80, 1)], ids=str)
def test_four_rows(scales):
    rows = Rows(np.array([1.0, 2, 3, 5]), np.array([2, 4.1, 5.9, 9.7]), np.ones(4))
    expected = _results(by_rows(rows), (1, 1, 1))
    for name, got in _results(by_rows(_scaled(rows, scales)), scales).items():
        assert_allclose(got, expected[name], rtol=1e-11, equal_nan=False, err_msg=name)


def test_features_of_any_sizes_are_told_apart_and_copies_are_not(rng):
    X, sizes = rng.normal(size=(3000, 3)), np.array([1e-150, 1e90, 1, 1e50])
    X = np.column_stack([X, 0.3 * X[:, 0] - 0.7 * X[:, 2]])
    y = X.sum(axis=1) + rng.normal(size=len(X))
    expected = by_array(Rows(X, y))
    assert np.isnan(expected.coef).tolist() == [False, False, False, True]
    for route in ROUTES:
        fit = route(Rows(X * sizes, y))
        assert_allclose(fit.coef * sizes, expected.coef, rtol=1e-11)
        assert_allclose(fit.stderr[1:] * sizes, expected.stderr[1:], rtol=1e-11)


def test_a_covariance_is_nan_only_where_no_float_holds_it(rng):
    rows = _rows(rng, 50)
    expected = by_array(rows).summary().cov_params
    tiny = by_array(_scaled(rows, (1e-150, 1e-150, 1))).summary().cov_params
    assert_allclose(tiny / [[1e-300, 1e-150], [1e-150, 1]], expected, rtol=1e-11)
    mixed = by_array(_scaled(rows, (1e-80, 1e80, 1))).summary().cov_params
    assert_allclose(mixed, [[expected[0, 0] * 1e160, np.nan], [np.nan, np.nan]], rtol=1e-11)


@pytest.mark.parametrize("size", [1e-60, 1e-78, 1e-81, 1e-150])
@pytest.mark.parametrize("which", range(3))
def test_diagnostics_are_right_or_nan(which, size, rng):
    rows, scales = _rows(rng, 500), [1.0, 1.0, 1.0]
    scales[which] = size ** (2 if which == 2 else 1)
    found = []
    for each in ((1, 1, 1), scales):
        summary = by_array(_scaled(rows, each), diagnostics=True).summary(errors="hc1")
        found.append(
            [*summary.tvalues, summary.fvalue, *summary.breusch_pagan, summary.durbin_watson]
        )
    _right_or_nan(found[1], found[0], "diagnostics")
    assert size < 1e-70 or np.isfinite(found[1]).all()


@pytest.mark.parametrize("y", [0.0, 5.0])
def test_a_constant_y_has_no_noise(y, rng):
    assert by_array(Rows(rng.normal(size=9), np.full(9, y))).sigma == 0
    settled = Rows(rng.normal(size=9000), np.append(rng.normal(size=9), np.full(8991, y)))
    assert by_rows(settled, halflife=5).sigma < 1e-150


def test_a_signal_may_decay_to_nothing_among_ordinary_values(rng):
    x = np.append(0.5 ** np.arange(1100.0), rng.normal(size=3000))
    for order in (x, x[::-1], np.append(x[:1100][::-1], x[1100:])):
        rows = Rows(order, 3 * order + 1e-3 * order * np.sin(np.arange(len(x))))
        design = np.column_stack([np.ones(len(x)), order])
        expected, rss = np.linalg.lstsq(design, rows.y, rcond=None)[:2]
        for route in ROUTES:
            fit = route(rows)
            assert_allclose([fit.slope, fit.rss], [expected[1], rss[0]], rtol=1e-10)


def test_one_tiny_weight_counts_in_the_likelihood(rng):
    rows = _rows(rng, 5000)
    rows.weights[2000] = 1e-310
    assert_allclose(by_array(rows).summary().aic, by_rows(rows).summary().aic, rtol=1e-12)
