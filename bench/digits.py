"""Correct digits in the worst coefficient, beside batch methods and the fastest peer."""

import sys
from pathlib import Path

import numpy as np
import screamer
import statsmodels.api as sm

from bench.timing import print_header, print_row
from streamlsq import GroupedLeastSquares

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from hard_data import LEAST_DIGITS
from oracle import DATA, digits, exact_fit, nist
from routes import ROUTES, Rows

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST += [f"Wampler{number}" for number in range(1, 6)]


def _screamer(terms, y):
    results = screamer.ExpandingMultiRegression(terms.shape[1])(y, *np.ascontiguousarray(terms.T))
    return results[-1, 3 : 4 + terms.shape[1]]


def _compare(label, X, y, exact, degree=1, fit_intercept=True):
    terms = X ** np.arange(1, degree + 1) if degree > 1 else X
    design = sm.add_constant(terms) if fit_intercept else terms
    fits = (route(Rows(X, y), degree=degree, fit_intercept=fit_intercept) for route in ROUTES)
    found = [
        min(digits(fit.params, exact) for fit in fits),
        digits(sm.OLS(y, design).fit(method="qr").params, exact),
        digits(np.linalg.lstsq(design, y)[0], exact),
        digits(_screamer(terms, y), exact) if fit_intercept else None,
    ]
    print_row(label, *("-" if count is None else f"{max(0.0, count):.1f}" for count in found))


def _long_window(rng, window=1000, chunks=100):
    """Row by row, as a group feeds its rows, so that every rounding has its chance to stay."""
    fleet, keys = GroupedLeastSquares(window=window), np.zeros(10**6, int)
    for _ in range(chunks):
        x = 1e6 + rng.normal(size=len(keys))
        y = 2 * x + rng.normal(size=len(keys))
        y[::100_000] = 1e12
        fleet.update_many(keys, x, y)
    found = digits(fleet[0].slope, exact_fit(x[-window:], y[-window:])[0][1])
    print(f"\nA window's slope after {chunks} million rows with spikes: {found:.1f} digits")


def main():
    print_header("data", "streamlsq, worst route", "statsmodels QR", "`lstsq`", "screamer")
    rng = np.random.default_rng(0)
    for make in LEAST_DIGITS:
        X, y = make(rng, 20_000)
        _compare(make.__name__.replace("_", " "), X, y, exact_fit(X, y)[0])
    for name in NIST if DATA.exists() else ():
        X, y, options, certified = nist(name)
        _compare(f"NIST {name}", X, y, certified["params"], **options)
    _long_window(rng)
