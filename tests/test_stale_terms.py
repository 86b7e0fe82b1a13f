"""Under decay, a term that has stopped varying is right or NaN, and spoils no other."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import FadedSums
from routes import Rows, by_array, by_merging, params_by_rows

from streamlsq import GroupedLeastSquares, LeastSquares

ROWS = 4000


def _phases(rng, kinds):
    """A number below `kinds` for each row, in runs of 4 to 200 half-lives."""
    phases = np.repeat(rng.integers(kinds, size=200), rng.choice([20, 150, 300, 500, 1000], 200))
    return phases[:ROWS]


def four_phases(rng):
    phase = np.arange(ROWS) // 1000
    return [rng.normal(size=ROWS), *(np.isin(phase, on) for on in ([1, 2], [1, 3], [1]))]


def switches(rng):
    phase = _phases(rng, 16)
    return [rng.normal(size=ROWS), *(phase >> bit & 1 for bit in range(4))]


def full_set_of_dummies(rng):
    return [*np.eye(4)[_phases(rng, 4)].T, rng.normal(size=ROWS)]


def stuck(rng):
    levels = (0.3, 0, 7, 0)
    return [np.where(_phases(rng, 3), level, rng.normal(size=ROWS)) for level in levels]


def copies(rng):
    x, own = rng.normal(size=ROWS), rng.normal(size=(4, ROWS))
    phase = _phases(rng, 4)
    second = np.where(phase > 0, x, own[0])
    third = np.where(_phases(rng, 3), 0.3 * x - second, own[1])
    return [x, second, third, np.where(phase > 0, 0, own[2])]


def copy_that_recovers(rng):
    """The last term is idle throughout, and the trouble beside it is over by the end."""
    x, own = rng.normal(size=ROWS), rng.normal(size=(2, ROWS))
    phase = np.arange(ROWS) % 2000
    second = np.where((phase > 200) & (phase < 900), 0.3 * x, own[0])
    return [x, second, np.where(phase > 200, 0, own[1])]


DESIGNS = [four_phases, switches, full_set_of_dummies, stuck, copies, copy_that_recovers]
SETTINGS = {
    "rows": {"halflife": 5},
    "no intercept": {"halflife": 5, "fit_intercept": False},
    "weights": {"halflife": 5},
    "time, with silences": {"halflife": "10s"},
    "missing rows": {"halflife": 5},
    "window": {"halflife": 5, "window": 700, "min_samples": 8},
}


def stream(design, setting, seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack(design(rng)).astype(float)
    weights = rng.uniform(0.1, 10, ROWS) if setting == "weights" else None
    y = X.sum(axis=1) + rng.normal(size=ROWS) / np.sqrt(1 if weights is None else weights)
    steps = rng.integers(0, 5, ROWS)
    steps[rng.integers(50, ROWS, 5)] = 200, 400, 700, 1500, 20_000
    if setting == "missing rows":
        y[1100:1250] = y[2500:2900] = np.nan
    return Rows(X, y, weights, steps.cumsum() if setting.startswith("time") else None)


def worst_errors(rows, options, every):
    """Over all routes: the worst error of a parameter and of a fitted value, in standard errors,
    and the most recent variation of any term that is NaN."""
    design = np.column_stack([np.ones(ROWS)] * options.get("fit_intercept", True) + [rows.X])
    wanted, fields = range(20, ROWS, every), ("params", "fitted")
    weights = np.ones(ROWS) if rows.weights is None else rows.weights
    exact = FadedSums.after_rows(design, rows.y, weights, rows.times, options, wanted)
    lanes = rows.track(LeastSquares(**options), fields)
    group = GroupedLeastSquares(**options).track(
        np.zeros(ROWS, int), rows.X, rows.y, weights=rows.weights, times=rows.times, fields=fields
    )
    one_by_one = params_by_rows(rows, **options)
    wrong = misfitted = missed = 0.0
    for row in wanted:
        found = [(one_by_one[row], None)]
        found += [(track.params[row], track.fitted[row]) for track in (lanes, group)]
        for route in (by_array, by_merging) if row % 5 == 0 else ():
            fit = route(rows.part(0, row + 1), **options)
            found.append((fit.params, fit.predict(rows.X[row : row + 1])[0]))
        solved = {}
        for params, fitted in found:
            kept = tuple(np.flatnonzero(~np.isnan(params)))
            if kept not in solved:
                solved[kept] = exact[row].fit(kept)
                for j in np.flatnonzero(np.isnan(params)):
                    earlier = [i for i in kept if i < j]
                    missed = max(missed, exact[row].recent_variation(j, earlier))
            expected, errors = solved[kept]
            wrong = np.max(np.abs(params[[*kept]] - expected) / errors, initial=wrong)
            if fitted is not None and np.isfinite(rows.y[row]):
                misfitted = np.maximum(misfitted, abs(fitted - design[row, [*kept]] @ expected))
    return wrong, misfitted, missed


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("design", DESIGNS)
def test_a_coefficient_is_right_or_nan_by_every_route(design, setting):
    for seed in range(2):
        rows = stream(design, setting, seed)
        wrong, misfitted, missed = worst_errors(rows, SETTINGS[setting], every=21)
        assert wrong < 1e-4 and misfitted < 1e-12
        assert missed < 4.0**-32  # as much as one row, 32 half-lives ago


def test_lanes_forget_a_term_at_the_same_row_as_the_pipeline(rng):
    X = rng.normal(size=(9000, 3))
    X[np.arange(len(X)) % 3000 > 2400, 2] = 0  # for 120 half-lives, too few to come near underflow
    rows = Rows(X, X.sum(axis=1) + rng.normal(size=len(X)))
    unknown = np.isnan(rows.track(LeastSquares(halflife=5)).params)
    assert_array_equal(unknown, np.isnan(params_by_rows(rows, halflife=5)))
    assert unknown[2999, 3] and not unknown[10:2750].any()


def test_a_lone_switch_is_remembered_for_hundreds_of_half_lives(rng):
    X = np.column_stack([rng.normal(size=2000), np.arange(2000) < 100])
    assert_allclose(by_array(Rows(X, X @ [1, 2]), halflife=5).coef, [1, 2], rtol=1e-12)


def test_a_copy_stays_nan_under_a_long_half_life(rng):
    """Each row's correction to U is then too small to add, long before U has reached 1."""
    X = rng.choice([-1.0, 1.0], (4_000_000, 2))[:, [0, 1, 1]]
    X[:1000, 2] = rng.normal(size=1000)
    y, keys = X.sum(axis=1) + rng.normal(size=len(X)), np.zeros(len(X), int)
    coef = GroupedLeastSquares(halflife=30_000).track(keys, X, y, fields="params").coef[1000:]
    assert np.nanmax(np.abs(coef[:, 2] - 1)) < 0.3 and np.isnan(coef[-1, 2])


def test_a_term_goes_stale_at_the_same_row_whatever_the_other_lanes_hold():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(40_000, 2)), np.ones(40_000)
    for start in range(500, 39_000, 931):
        weights[start], X[start + 20 : start + 700, 0] = 1e14, 3.3
    rows = Rows(X, X.sum(axis=1) + rng.normal(size=len(X)), weights)
    tracked = rows.track(LeastSquares(halflife=4)).params
    assert_array_equal(np.isnan(tracked), np.isnan(params_by_rows(rows, halflife=4)))
