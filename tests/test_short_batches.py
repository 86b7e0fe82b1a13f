"""Batches of a few rows, which after the first of their kind go straight to a kernel."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import digits, exact_fit
from routes import Rows, by_array, by_rows, params_by_rows

from streamlsq import RLS, GroupedLeastSquares, LeastSquares, feeding_arrays
from streamlsq.engine.plan import plan_for


@pytest.fixture
def slow_calls(monkeypatch):
    """The calls that found no shortcut."""
    plan_for.cache_clear()
    calls, general = [], feeding_arrays._feed_any_arrays
    monkeypatch.setattr(
        feeding_arrays, "_feed_any_arrays", lambda *call: calls.append(1) or general(*call)
    )
    return calls


STAMPS = np.datetime64("2027-01-04", "ms") + np.arange(3000) * 700
FORMS = {
    "floats": Rows,
    "a column, and float32": lambda x, y: Rows(x[:, None], y.astype(np.float32)),
    "strided, with weights": lambda x, y: Rows(np.repeat(x, 2)[::2], y, 1 + x * x),
    "lists": lambda x, y: Rows(x.tolist(), y.tolist()),
    "int64": lambda x, y: Rows(np.arange(len(y)), y),
    "timestamps": lambda x, y: Rows(STAMPS, y),
    "three features": lambda x, y: Rows(np.column_stack((x, x * x, np.sin(9 * x))), y),
}


@pytest.mark.parametrize("options", [{}, {"halflife": 40}, {"window": 70}], ids=str)
@pytest.mark.parametrize("form", FORMS)
def test_batches_of_any_length_give_what_rows_do_and_resume_bit_for_bit(
    form, options, rng, slow_calls
):
    x, y = rng.normal(size=(2, 3000))
    y[rng.random(3000) < 0.05] = np.nan
    rows = FORMS[form](x, y)
    parts = rows.parts(np.cumsum([5, 200, 200, *rng.integers(0, 90, 50)]))
    fit = LeastSquares(**options)
    found = np.concatenate([part.track(fit).params for part in parts])
    assert len(slow_calls) <= 7
    expected = params_by_rows(rows, **options)
    assert_allclose(found[9:, 1:], expected[9:, 1:], rtol=1e-9, atol=1e-12)
    resumed, again = LeastSquares(**options), []
    for part in parts:
        resumed = pickle.loads(pickle.dumps(resumed))
        resumed._lsq_store.plan.shortcuts.clear()
        again.append(part.track(resumed).params)
    assert_array_equal(np.concatenate(again), found)
    assert resumed.to_bytes() == fit.to_bytes()


def test_a_timestamp_x_is_the_clock_of_every_batch(rng, slow_calls):
    rows, fit = Rows(STAMPS, rng.normal(size=3000)), LeastSquares(window="1min")
    for part in rows.parts(range(30, 3000, 30)):
        part.feed(fit)
    assert len(slow_calls) < 9 and (fit.n, fit.time) == (86, STAMPS[-1])
    assert fit.slope == pytest.approx(by_rows(rows, window="1min").slope, rel=1e-11)


@pytest.mark.parametrize("options", [{}, {"window": 70}], ids=str)
def test_a_shortcut_refuses_what_the_long_way_does_and_changes_nothing(options, rng):
    x, y, weights = rng.uniform(1, 2, (3, 40))
    fit = LeastSquares(**options)
    for _ in range(3):
        fit.update_many(x, y, weights=weights)
    before = fit.to_bytes()
    for arguments, message in [
        ((x, y[:-1], weights[:-1]), "y has 39 rows"),
        ((x, y, weights[:5]), "weights has 5 rows"),
        ((np.column_stack((x, x)), y, weights), "has 2 features"),
        ((x[:, None, None], y, weights), "1-D or 2-D"),
        ((x, np.column_stack((y, y)), weights), "one column"),
        ((x, np.array(1.0), weights), "1-D or 2-D"),
        ((x, y, np.append(weights[:-1], -1)), "weights at row 39"),
        ((x, np.where(np.arange(40) == 20, 1e200, y), weights), "y at row 20"),
        ((pd.Series(x), pd.Series(y, index=range(1, 41)), weights), "different indexes"),
    ]:
        with pytest.raises(ValueError, match=message):
            Rows(*arguments).feed(fit)
        assert fit.to_bytes() == before
    fit.update_many(x, np.ma.array(y, mask=True), weights=weights)
    assert fit.n_skipped == 40


def test_integers_that_grow_large_keep_their_digits():
    fit, steps = LeastSquares(window=4), np.arange(5)
    for start in (0, 5, 10, 1_800_000_000_000_000_000):
        fit.update_many(start + steps, 3.0 * steps)
    assert fit.slope == pytest.approx(3, rel=1e-14)


@pytest.mark.parametrize("options", [{}, {"window": 9}], ids=str)
@pytest.mark.parametrize("container", [list, np.array])
def test_short_batches_over_many_keys(container, options, rng, slow_calls):
    keys, (x, y) = [f"pump {key}" for key in rng.integers(0, 9, 2000)], rng.normal(size=(2, 2000))
    fleet, whole = GroupedLeastSquares(**options), GroupedLeastSquares(**options)
    parts = [slice(start, start + 10) for start in range(0, 2000, 10)]
    found = [fleet.track(container(keys[at]), x[at], y[at], fields="slope").slope for at in parts]
    assert len(slow_calls) < 30
    assert_allclose(np.concatenate(found), whole.track(keys, x, y).slope, rtol=1e-10)
    with pytest.raises(TypeError, match="keys at row 1"):
        fleet.track(["pump 1", None], x[:2], y[:2], fields="slope")


@pytest.mark.parametrize("rows", [9, 5000])
@pytest.mark.parametrize("features", [1, 3])
def test_only_the_fields_asked_for_are_written(features, rows, rng):
    X, y = rng.normal(size=(rows, features)), rng.normal(size=rows)
    whole = LeastSquares().track(X, y, fields=("slope", "params") if features == 1 else "params")
    for field in ("coef", "intercept", "slope")[: 3 if features == 1 else 2]:
        track = LeastSquares().track(X, y, fields=field)
        assert track.fields == (field,) and getattr(track, field).flags.c_contiguous
        assert_array_equal(getattr(track, field), getattr(whole, field))
        assert list(track.to_dict()) == list(
            whole.names[:1] if field == "intercept" else whole.names[1:]
        )
        with pytest.raises(AttributeError, match="'params' was not computed"):
            _ = track.params
    assert whole.fields == ("params",)
    assert RLS(features).track(X, y, fields="coef").coef.shape == X.shape


def test_a_slope_of_several_features_is_refused_before_any_row_is_fed():
    fit = LeastSquares()
    with pytest.raises(ValueError, match="slope needs one feature"):
        fit.track([[1, 2]], [3], fields="slope")
    assert fit.n_seen == 0


@pytest.mark.parametrize("options", [{}, {"window": 3000}, {"window": 40}], ids=str)
@pytest.mark.parametrize("length", [50, 20_000, 700_000])
def test_a_trend_in_epoch_seconds_keeps_the_pipelines_digits(length, options, rng):
    rows = max(length, 20_000)
    x = 1.8e9 + np.arange(rows) + rng.random(rows)
    y = 20 + 0.01 * (x - 1.8e9) + rng.normal(0, 0.1, rows)
    fit = LeastSquares(**options)
    slopes = [
        part.track(fit, "slope").slope for part in Rows(x, y).parts(range(length, rows, length))
    ]
    stops = range(4000, 20_000, 1777) if "window" not in options else range(4000, rows, rows // 9)
    for stop in stops:
        inside = slice(stop - options.get("window", stop), stop)
        exact = exact_fit(x[inside], y[inside])[0][1]
        assert digits(np.concatenate(slopes)[stop - 1], exact) >= 14
    assert fit.slope == pytest.approx(by_array(Rows(x, y), **options).slope, rel=1e-13)


def test_missing_rows_do_not_revive_a_slope_that_has_gone_stale(rng):
    x, fit = np.append(rng.normal(size=50), np.full(150, 3.3)), LeastSquares(halflife=3)
    fit.update_many(x, 2 * x + rng.normal(size=200))
    assert np.isnan(fit.slope)
    assert np.isnan(fit.track(np.ones(30), np.full(30, np.nan), fields="slope").slope).all()
