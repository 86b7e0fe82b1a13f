"""Inference against statsmodels, and curves."""

import dataclasses
import json

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from pytest import approx
from routes import ROUTES, Rows, by_array, by_merging
from scipy import stats
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.stats.stattools import durbin_watson

THEIR_NAMES = {
    "params": "params",
    "stderr": "bse",
    "tvalues": "tvalues",
    "pvalues": "pvalues",
    "dof": "df_resid",
    "r2": "rsquared",
    "adj_r2": "rsquared_adj",
    "fvalue": "fvalue",
    "f_pvalue": "f_pvalue",
    "aic": "aic",
    "bic": "bic",
    "condition": "condition_number",
}
MODELS = [(1, {}), (4, {}), (4, {"fit_intercept": False}), (4, {"window": 150}), (1, {"degree": 3})]


def _sample(rng, features, weighted, options):
    X = rng.normal(1, 1, (700, features))
    noise = np.convolve(rng.normal(size=701), [1, 0.4], "valid") * (1 + 0.2 * X[:, 0])
    rows = Rows(X, 0.3 + 0.1 * X.sum(axis=1) + noise, rng.uniform(0.5, 3, 700) ** weighted)
    X, y, weights, _ = rows.part(-options.get("window", 700), None)
    design = X ** np.arange(1, 4) if "degree" in options else X
    design = sm.add_constant(design) if options.get("fit_intercept", True) else design
    return rows, sm.WLS(y, design, weights)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("features", "options"), MODELS, ids=str)
def test_the_summary_and_intervals_are_statsmodels(features, options, weighted, rng):
    rows, model = _sample(rng, features, weighted, options)
    expected, fit = model.fit(), by_merging(rows, **options)
    summary = fit.summary()
    for ours, theirs in THEIR_NAMES.items():
        assert_allclose(getattr(summary, ours), getattr(expected, theirs), 1e-9, err_msg=ours)
    assert_allclose(summary.cov_params, expected.cov_params(), 1e-9)
    assert_allclose(summary.conf_int(level=0.9), expected.conf_int(0.1), 1e-9)
    prediction = expected.get_prediction(model.exog[-7:], weights=np.full(7, 2.0))
    for kind in ("prediction", "confidence"):
        interval = fit.interval(rows.X[-7:], level=0.8, kind=kind, weight=2.0)
        theirs = prediction.conf_int(obs=kind == "prediction", alpha=0.2)
        assert_allclose(np.transpose(interval), theirs, 1e-9)


def _assert_diagnostics(fit, model, lags, slopes=slice(None), rtol=1e-8):
    residuals, summary = model.fit().wresid, fit.summary()
    assert summary.durbin_watson == approx(durbin_watson(residuals), rel=rtol)
    theirs = het_breuschpagan(residuals, sm.add_constant(model.exog))[:2]
    assert summary.breusch_pagan == approx(theirs, rel=10 * rtol)
    for kind, more in {"hc0": {}, "hc1": {}, "hac": {"maxlags": lags}}.items():
        expected = model.fit(cov_type=kind.upper(), cov_kwds=more, use_t=True)
        robust = fit.summary(errors=kind)
        assert_allclose(robust.stderr[slopes], expected.bse[slopes], rtol, err_msg=kind)
        if slopes == slice(None):
            assert robust.fvalue == approx(expected.fvalue, rel=rtol)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("features", "options"), MODELS, ids=str)
def test_diagnostics_are_statsmodels_by_every_route(features, options, weighted, rng):
    rows, model = _sample(rng, features, weighted, options)
    options = options | {"diagnostics": True, "hac_lags": 5}
    tiny_parts = sum(by_array(part, **options) for part in rows.parts([0, 1, 3, 4, 11, 698]))
    for fit in (tiny_parts, *(route(rows, **options) for route in ROUTES)):
        _assert_diagnostics(fit, model, 5)


@pytest.mark.parametrize("route", ROUTES)
def test_diagnostics_of_a_near_perfect_fit_on_epoch_x(route, rng):
    # y is exact in binary, so its residuals are those of the noise alone.
    steps, noise = np.arange(20_000.0), rng.integers(-99, 99, 20_000) * 2.0**-13
    fit = route(Rows(1.8e9 + steps, 3 * steps + noise), diagnostics=True, hac_lags=2)
    _assert_diagnostics(fit, sm.WLS(noise, sm.add_constant(steps)), 2, slice(1, None))


def test_alarming_diagnostics_are_put_in_plain_words(rng):
    x, noise = rng.uniform(1, 9, 2000), rng.normal(size=2000)
    calm, fanned, wandering = (
        str(by_array(Rows(x, x + error), diagnostics=True).summary())
        for error in (noise, noise * x, np.convolve(noise, np.ones(9), "same"))
    )
    assert "mislead" not in calm
    assert "noise varies with x" in fanned and "autocorrelated" in wandering


def test_a_summary_is_frozen_valid_json_and_keeps_names_as_text():
    summary = by_array(Rows({"<b>\x1b": [0, 1, 2], "stuck": [1, 1, 1]}, [1, 3, 4])).summary()
    assert "&lt;b&gt;" in summary._repr_html_() and "\x1b" not in str(summary)
    assert json.loads(json.dumps(summary.to_dict(), allow_nan=False))["params"][2] is None
    with pytest.raises(dataclasses.FrozenInstanceError):
        summary.n = 1


def test_mistakes_in_asking():
    fit = by_array(Rows([0, 1, 2], [1, 3, 4], [1, 2, 1]))
    with pytest.raises(ValueError, match="needs the new row's weight"):
        fit.interval(1)
    with pytest.raises(ValueError, match="level must be between 0 and 1"):
        fit.interval(1, level=95, weight=1)
    with pytest.raises(ValueError, match="diagnostics=True"):
        fit.summary(errors="hc1")


def test_zscores_are_standard_normal_from_the_first_rows(rng):
    x, y = rng.normal(size=(2, 6))
    fit = by_array(Rows(x[:5], y[:5]))
    low, high = fit.interval(x[5])
    t = fit.update(x[5], y[5]) / (high - low) * 2 * stats.t.ppf(0.975, 3)
    assert fit.zscore == approx(stats.norm.ppf(stats.t.cdf(t, 3)), rel=0.02)
    assert np.isnan((fit + fit).zscore)


def test_a_curves_derivative_and_crossings():
    x = 1.8e9 + np.arange(4.0)
    fit = by_merging(Rows(x, (x - 1.8e9 - 7) ** 2), degree=2)
    assert fit.derivative(x) == approx([-14, -12, -10, -8], rel=1e-12)
    assert fit.crossing(4) - 1.8e9 == approx(5, abs=1e-6)
    assert fit.crossing(4, after=1.8e9 + 6) - 1.8e9 == approx(9, abs=1e-6)
    assert np.isnan([fit.crossing(-1), fit.crossing(4, after=1.8e9 + 10)]).all()


def test_degree_0_is_the_mean_and_its_error(rng):
    y = rng.normal(size=30)
    fit = by_array(Rows(range(30), y), degree=0)
    assert [*fit.params, *fit.stderr, fit.derivative(3)] == approx([y.mean(), stats.sem(y), 0])


def test_a_polynomial_with_too_few_distinct_x_drops_its_highest_powers():
    fit = by_array(Rows([1, 2, 1, 2, 1], [3, 5, 3, 5, 3]), degree=3)
    assert_allclose(fit.params, [1, 2, np.nan, np.nan], rtol=1e-13)
