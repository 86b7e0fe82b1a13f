"""Correct digits, against exact rational arithmetic and NIST's certified values."""

import math

import numpy as np
import pytest
from hard_data import LEAST_DIGITS, nearly_exact
from oracle import decay_factors, digits, exact_fit, nist
from routes import ROUTES, Rows, by_array

from streamlsq import LeastSquares

NIST_DIGITS = {
    "Norris": 12.5,
    "Pontius": 12.3,
    "NoInt1": 14,
    "NoInt2": 14,
    "Filip": 10,
    "Longley": 12,
    "Wampler1": 9.5,
    "Wampler2": 12.5,
    "Wampler3": 9.4,
    "Wampler4": 7.6,
    "Wampler5": 5.6,
}


@pytest.mark.parametrize("rows", [200, 20_000])
@pytest.mark.parametrize("make", LEAST_DIGITS)
def test_hard_data_by_every_route(make, rows, rng):
    X, y = make(rng, rows)
    for weights in (None, rng.uniform(0.1, 10, rows)):
        exact, _ = exact_fit(X, y, weights)
        for route in ROUTES:
            assert digits(route(Rows(X, y, weights)).params, exact) >= LEAST_DIGITS[make], route


@pytest.mark.parametrize("options", [{}, {"window": 500}, {"halflife": 200}], ids=str)
@pytest.mark.parametrize("make", LEAST_DIGITS)
def test_hard_data_in_the_middle_of_a_long_track(make, options, rng):
    X, y = make(rng, 12_000)
    params = LeastSquares(**options).track(X, y).params
    for stop in (2345, 7000, 11_990):
        weights = decay_factors(np.arange(stop), options)
        exact, _ = exact_fit(X[:stop], y[:stop], weights)
        least = LEAST_DIGITS[make] - 0.5 * bool(options)
        assert digits(params[stop - 1], exact) >= least
        assert digits(by_array(Rows(X[:stop], y[:stop]), **options).params, exact) >= least


@pytest.mark.parametrize("route", ROUTES)
def test_sigma_when_the_noise_is_a_billionth_of_the_signal(route, rng):
    X, y = nearly_exact(rng, 10_000)
    sigma = math.sqrt(exact_fit(X, y)[1] / (len(y) - 4))
    assert digits(route(Rows(X, y)).sigma, sigma) >= 6


@pytest.mark.parametrize("name", NIST_DIGITS)
def test_nist_certified_values_by_every_route(name):
    X, y, options, certified = nist(name)
    for route in ROUTES:
        fit = route(Rows(X, y), **options)
        assert digits(fit.params, certified["params"]) >= NIST_DIGITS[name], route
        assert digits(fit.r2, certified["r_squared"]) >= 11, route
        if float(certified["residual_sd"]):
            assert digits(fit.sigma, certified["residual_sd"]) >= 10, route
            assert digits(fit.stderr, certified["stderr"]) >= 10, route
        else:
            assert fit.sigma < 1e-15 * np.abs(y).max(), route


@pytest.mark.parametrize("options", [{"window": 3000}, {"halflife": 200}], ids=str)
def test_a_cubic_on_epoch_x_keeps_its_digits_after_a_million_rows(options, rng):
    x = 1.8e9 + np.arange(1_000_000.0)
    y = np.sin(np.arange(len(x)) / 900) + rng.normal(0, 0.01, len(x))
    recent = slice(-16_000, None)
    weights = decay_factors(x[recent], options)
    exact, _ = exact_fit(x[recent] - x[-1], y[recent], weights, degree=3)
    chunked = LeastSquares(degree=3, **options)
    for part in Rows(x, y).parts(range(100, len(x), 100)):  # too short for any accelerator
        part.feed(chunked)
    for fit in (chunked, by_array(Rows(x, y), degree=3, **options)):
        read = [fit.predict(x[-1]), fit.derivative(x[-1]), fit.coef[-1]]
        assert digits(read, [exact[0], exact[1], exact[3]]) >= 12
