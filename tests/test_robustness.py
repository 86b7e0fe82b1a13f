"""Huber's weights."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from routes import Rows, by_array, by_resuming, by_rows, by_track

from streamlsq import LeastSquares


def _glitchy(rng, rows, features=1):
    X = rng.normal(size=(rows, features))
    outliers = rng.random(rows) < 0.1
    outliers[[0, 3]] = True
    return Rows(
        X, 1 + 2 * X.sum(axis=1) + rng.normal(size=rows) + outliers * rng.normal(30, 30, rows)
    )


@pytest.mark.parametrize("features", [1, 4])
def test_huber_is_nearly_as_good_as_batch_rlm(features, rng):
    truth, ours, theirs = np.array([1] + [2] * features), [], []
    for _ in range(40):
        rows = _glitchy(rng, 1000, features)
        ours.append(by_array(rows, huber=1.345).params - truth)
        theirs.append(sm.RLM(rows.y, sm.add_constant(rows.X)).fit().params - truth)
    assert np.linalg.norm(ours) < 1.2 * np.linalg.norm(theirs)


@pytest.mark.parametrize("options", [{}, {"window": 100}, {"halflife": 30}], ids=str)
def test_huber_gives_the_same_result_in_any_chunks(options, rng):
    rows = _glitchy(rng, 300)
    for route in (by_array, by_track, by_resuming):
        expected = by_rows(rows, huber=1.345, **options).params
        assert_array_equal(route(rows, huber=1.345, **options).params, expected)


@pytest.mark.parametrize("options", [{"window": 100}, {"halflife": 30}], ids=str)
def test_huber_follows_a_true_shift(options, rng):
    rows = _glitchy(rng, 1000)
    rows.y[500:] += 50
    assert_allclose(by_array(rows, huber=1.345, **options).params, [51, 2], atol=0.7)


def test_huber_answers_during_its_warm_up_and_refuses_to_merge(rng):
    fit = LeastSquares(huber=1.345)
    slopes = _glitchy(rng, 40).track(fit).slope
    assert np.isfinite(slopes[1:]).all() and abs(slopes[-1] - 2) < 0.7
    with pytest.raises(ValueError, match="huber"):
        fit + fit


@pytest.mark.parametrize("options", [{}, {"window": 2000}, {"halflife": 700}], ids=str)
@pytest.mark.parametrize("start", [100, 1500])
def test_huber_withstands_a_burst_of_a_twentieth_of_its_memory(start, options, rng):
    x = np.arange(2000.0)
    y = 0.01 * x + rng.normal(size=2000)
    y[start : start + 100] = 850
    assert by_array(Rows(x, y), huber=1.345, **options).slope == pytest.approx(0.01, rel=0.05)


def test_huber_samples_its_errors_in_step_with_no_glitch(rng):
    y = rng.normal(size=20_000)
    y[::10] = 1000
    levels = LeastSquares(degree=0, window=1280, huber=1.345).track(y * 0, y).intercept
    assert np.nanmax(np.abs(levels)) < 0.5
