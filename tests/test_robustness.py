"""Huber's weights and the change alarm."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from oracle import data_file
from routes import Rows, by_array, by_resuming, by_rows, by_track

from streamlsq import Cusum, LeastSquares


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


def test_the_alarms_spacing_and_delay(rng):
    scores = rng.normal(size=4_000_000)
    assert 8000 < len(scores) / Cusum().update_many(scores).sum() < 11_000
    assert 15 < len(scores) / Cusum().update_many(scores + 1).sum() < 18


def test_the_alarm_is_the_same_singly_and_after_saving(rng):
    scores = rng.normal(-0.7, 1, 300)
    scores[::7] = np.nan
    alarm, fired = Cusum(threshold=4), []
    for score in scores:
        alarm = pickle.loads(pickle.dumps(alarm))
        fired.append(alarm.update(score))
    assert fired == Cusum(threshold=4).update_many(scores).tolist()
    assert any(fired) and not any(fired[::7]) and alarm.direction == -1


def test_the_alarm_finds_the_niles_shift():
    nile, alarm = pd.read_csv(data_file("real/nile.csv")), Cusum()
    scores = LeastSquares(degree=0).track(nile.year, nile.volume, fields="zscore").zscore
    assert 1898 < nile.year[alarm.update_many(scores)].iloc[0] <= 1910
    assert alarm.direction == -1
