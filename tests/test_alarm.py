"""The change alarm."""

import pickle

import numpy as np
import pandas as pd
import pytest
from oracle import correlated, data_file

from streamlsq import Cusum, LeastSquares

LABELLED = [
    ("2013-12-10 06:25", "2013-12-12 05:35"),
    ("2013-12-15 17:50", "2013-12-17 17:00"),
    ("2014-01-27 14:20", "2014-01-29 13:30"),
    ("2014-02-07 14:55", "2014-02-09 14:05"),
]


@pytest.mark.parametrize("rho", [0, 0.3, 0.6, 0.9, 0.98])
def test_false_alarms_are_rare_at_any_autocorrelation(rho, rng):
    assert 8000 < 8e6 / Cusum().update_many(correlated(rng, rho, 8_000_000)).sum() < 14_000


@pytest.mark.parametrize("rho", [0.9, 0.98])
def test_a_new_alarm_soon_allows_for_autocorrelation(rho, rng):
    runs = correlated(rng, rho, 500, 300)
    assert np.mean([Cusum().update_many(scores).any() for scores in runs]) < 0.3


@pytest.mark.parametrize("earlier", [0, 2000])
def test_a_shift_of_one_sigma_is_caught_within_18_rows(earlier, rng):
    scores = rng.normal(size=(3000, earlier + 100))
    scores[:, earlier:] += 1
    fired = np.array([Cusum().update_many(run)[earlier:] for run in scores])
    assert np.where(fired.any(axis=1), fired.argmax(axis=1) + 1, 100).mean() < 18


def test_an_episode_fires_once_and_ends(rng):
    alarm = Cusum()
    assert not alarm.update_many(rng.normal(size=500)).any() and not alarm.active
    assert alarm.update_many(rng.normal(3, 1, 30)).sum() == 1 and alarm.active
    assert not alarm.update_many(rng.normal(size=80)).any() and not alarm.active
    assert alarm.update_many([-4] * 4).sum() == 1 and alarm.direction == -1


@pytest.mark.parametrize("outlier", [9, -1e300, np.inf])
def test_a_lone_outlier_is_no_change(outlier, rng):
    scores = rng.normal(size=600)
    scores[[0, 300]] = outlier
    assert not Cusum().update_many(scores).any()


def test_scores_that_are_stuck_are_a_shift():
    assert Cusum().update_many([1.0] * 40).argmax() == 15


@pytest.mark.parametrize("option", ["window", "halflife"])
def test_a_real_machine_has_few_episodes_which_meet_the_labelled_ones(option):
    log = pd.read_csv(data_file("real/machine_temperature_system_failure.csv"), parse_dates=[0])
    scores = LeastSquares(**{option: "6h"}).track(log.timestamp, log.value, fields="zscore").zscore
    starts = log.timestamp[Cusum().update_many(scores)]
    assert len(starts) <= 30
    assert sum(starts.between(*window).any() for window in LABELLED) >= 3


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


@pytest.mark.parametrize("step", [10, 100])
def test_a_large_step_in_correlated_noise_fires(step, rng):
    rows, caught = np.arange(3000), 0
    for noise in correlated(rng, 0.9, 40, 3000):
        track = LeastSquares(halflife=72).track(
            rows, noise + step * (rows >= 2500), fields="zscore"
        )
        caught += Cusum().update_many(track.zscore)[2500:2520].any()
    assert caught >= 38


def test_a_shift_the_other_way_is_a_new_episode():
    alarm = Cusum()
    assert alarm.update_many([3.0] * 6 + [-3.0] * 6).sum() == 2 and alarm.direction == -1
