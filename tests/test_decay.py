"""Forgetting: quiet inputs, silence, and honest error bars."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from routes import HISTORIES, Rows, by_array
from scipy import stats

from streamlsq import GroupedLeastSquares


@pytest.mark.parametrize("history", HISTORIES[::2])
@pytest.mark.parametrize("trouble", ["sticks", "becomes a copy"])
def test_a_feature_that_stops_telling_is_right_or_nan_and_recovers(trouble, history, rng):
    X = rng.normal(size=(21_000, 3))
    quiet = slice(500, 20_500)  # 5,000 half-lives
    X[quiet, 1] = 0.3 if trouble == "sticks" else X[quiet, 0]
    params = history(Rows(X, 5 + X @ [1, 2, 3]), halflife=4)[10:]
    known = ~np.isnan(params[:, 2])
    assert not known[5000:20_000].any() and known[-400:].all()
    assert_allclose(params[known], np.tile([5, 1, 2, 3], (known.sum(), 1)), atol=1e-12)
    without = [5.6, 1, np.nan, 3] if trouble == "sticks" else [5, 3, np.nan, 3]
    assert_allclose(params[5000:20_000], np.tile(without, (15_000, 1)), rtol=1e-11)


def test_silence_leaves_the_estimates_as_they_were(rng):
    rows = Rows(rng.normal(size=99), rng.normal(size=99), times=np.arange(99))
    by_time, by_count = by_array(rows, halflife="9s"), by_array(rows, halflife=9)
    before = [*by_time.params, *by_time.stderr, by_time.n_effective]
    by_time.advance(10**6)
    by_count.update_many(np.ones(10**6), np.full(10**6, np.nan))
    for fit in (by_time, by_count):
        assert_allclose([*fit.params, *fit.stderr, fit.n_effective], before, rtol=1e-12)
        fit.update_many([0, 1, 2], [1, 4, 7], times=[10**6] * 3)
        assert_allclose(fit.params, [1, 3], rtol=1e-14)


def test_forgetting_and_halflife_are_one_option(rng):
    rows = Rows(rng.normal(size=99), rng.normal(size=99))
    total = by_array(rows, forgetting=0.5) + by_array(rows, halflife=1)
    assert_allclose(total.params, by_array(rows, halflife=1).params, rtol=1e-12)


@pytest.mark.parametrize("options", [{"halflife": 15}, {"halflife": "20s"}, {}], ids=str)
@pytest.mark.parametrize("design", ["random", "trend"])
def test_error_bars_and_intervals_cover_as_often_as_they_say(design, options, rng):
    runs, rows = 4000, 150
    times = np.tile(rng.exponential(1, rows).cumsum(), runs)
    x = rng.normal(size=len(times)) if design == "random" else times
    weights = rng.uniform(0.2, 5, len(x))
    y = 1 + 2 * x + rng.normal(size=len(x)) / np.sqrt(weights)
    fleet, last = GroupedLeastSquares(**options), slice(rows - 1, None, rows)
    keys, fields = np.repeat(np.arange(runs), rows), ("params", "stderr", "low", "high")
    track = fleet.track(keys, x, y, weights=weights, times=times, fields=fields)
    margin = stats.t.ppf(0.975, fleet[0].summary().dof) * track.stderr[last]
    covered = (np.abs(track.params[last] - [1, 2]) < margin).mean(axis=0)
    inside = ((track.low < y) & (y < track.high))[last].mean()
    assert_allclose([*covered, inside], 0.95, atol=0.02)
