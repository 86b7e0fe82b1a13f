"""Slow, obvious answers. Nothing here imports streamlsq."""

import csv
import decimal
import functools
import json
import math
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy import signal

DATA = Path(__file__).parents[2] / "shared" / "data"


def data_file(name):
    if not (DATA / name).exists():
        pytest.skip(f"the public data set {name} is not in ../shared/data")
    return DATA / name


def nist(name):
    """x, y, the fit's options, and the certified values."""
    certified = json.loads(data_file("nist/certified.json").read_text())[name]
    with data_file(f"nist/{name}.csv").open() as file:
        table = np.array(list(csv.reader(file))[1:], float)
    options = {"fit_intercept": certified["intercept"], "degree": certified["degree"] or 1}
    return table[:, 1:], table[:, 0], options, certified


def _integers(values):
    """Floats or ints as whole multiples of one power of two, and that unit."""
    ratios = [Fraction(value) for value in np.asarray(values).tolist()]
    scale = max(ratio.denominator for ratio in ratios)
    return np.array([int(ratio * scale) for ratio in ratios], object), Fraction(1, scale)


def exact_fit(X, y, weights=None, *, fit_intercept=True, degree=1):
    """The parameters and the residual sum of squares, in rational arithmetic."""
    columns = [_integers(column) for column in np.asarray(X).reshape(len(y), -1).T]
    if degree != 1:
        x, unit = columns[0]
        columns = [(x**power, unit**power) for power in range(1, degree + 1)]
    ones = _integers(np.ones(len(y)))
    columns = [ones] * fit_intercept + columns + [_integers(y)]
    w, w_unit = ones if weights is None else _integers(weights)
    sums = [[(w * a).dot(b) * w_unit * ua * ub for b, ub in columns] for a, ua in columns]
    count = len(columns) - 1
    for j in range(count):
        sums[j] = [value / sums[j][j] for value in sums[j]]
        for i in range(count + 1):
            if i != j:
                sums[i] = [a - sums[i][j] * b for a, b in zip(sums[i], sums[j], strict=True)]
    return [row[-1] for row in sums[:count]], sums[-1][-1]


def digits(got, exact):
    """Correct digits in the worst entry, up to 16."""
    if not np.isfinite(got).all():
        return 0.0
    pairs = zip(np.atleast_1d(got).tolist(), map(Fraction, np.atleast_1d(exact)), strict=True)
    worst = max(abs(Fraction(a) - b) / (abs(b) or 1) for a, b in pairs)
    return -math.log10(max(worst, 1e-16))


def sensitivity(X, y, coef):
    """κ, and how far rounding the centred rows can move each coefficient, to first order."""
    X, y = X - X.mean(axis=0), y - y.mean()
    norm, sizes = np.linalg.norm, np.linalg.norm(X, axis=0)
    condition = 1 / max(np.linalg.svd(X / sizes, compute_uv=False)[-1], 1e-100)
    reach = norm(y) + norm(coef * sizes) + condition * norm(y - X @ coef)
    return condition, 2.0**-52 * condition * reach / sizes


def decay_factors(times, options):
    """Each row's share of its weight after the last row: 0 outside the window."""
    rows_ago = np.arange(len(times))[::-1]
    factors = np.ones(len(times))
    for name in ("window", "halflife"):
        span = options.get(name)
        age = times.max() - times if isinstance(span, str) else rows_ago
        span = float(span.removesuffix("s")) if isinstance(span, str) else span
        if span:
            factors *= age < span if name == "window" else 0.5 ** (age / span)
    return factors


def terms_of(X, options):
    """Powers, and then a sine and a cosine for each harmonic of each period, which is a number."""
    if options.get("degree", 1) == 1 and "period" not in options:
        return X
    columns = [X**power for power in range(1, options.get("degree", 1) + 1)]
    for period in np.atleast_1d(options.get("period", [])):
        for harmonic in range(1, options.get("harmonics", 1) + 1):
            angle = 2 * np.pi * harmonic * X / period
            columns += [np.sin(angle), np.cos(angle)]
    return np.hstack([X[:, :0], *columns])


def batch_fit(X, y, weights, times, options):
    """Every estimate by dense linear algebra, for well-conditioned rows."""
    X = X.reshape(len(y), -1)
    d = decay_factors(times, options)
    used = np.isfinite(X).all(axis=1) & np.isfinite(y) & (weights > 0) & (d > 0)
    X, y, w, d = X[used], y[used], weights[used], d[used]
    X = terms_of(X, options)
    intercept = options.get("fit_intercept", True)
    Z = np.column_stack([np.ones(len(y)), X]) if intercept else X
    A, B = (Z.T * d * w) @ Z, (Z.T * d * d * w) @ Z
    penalty = np.diag([0.0] * intercept + [options.get("ridge", 0.0)] * X.shape[1])
    inverse = np.linalg.inv(A + penalty)
    params = inverse @ (Z.T @ (d * w * y))
    rss = (d * w) @ (y - Z @ params) ** 2
    variance = rss / (d.sum() - np.trace(inverse @ B))
    stderr = np.sqrt(variance * np.diag(inverse @ B @ inverse))
    total = (d * w) @ (y - intercept * np.average(y, weights=d * w)) ** 2
    expected = {"params": params, "rss": rss, "r2": 1 - rss / total, "n": used.sum()}
    expected["n_effective"] = d.sum() ** 2 / (d @ d)
    if options.get("ridge"):
        return expected | {"stderr": stderr * np.nan}
    return expected | {"sigma": np.sqrt(variance), "stderr": stderr}


def _eliminate(sums, j):
    """Gauss-Jordan on column j, in place."""
    sums[j] = sums[j] / sums[j, j]
    for i in range(len(sums)):
        if i != j:
            sums[i] = sums[i] - sums[i, j] * sums[j]


class FadedSums:
    """Raw sums of (design, y) to 900 digits, with `first` weighted by dw and `second` by d²w."""

    context = decimal.Context(prec=900, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)

    def __init__(self, first, second):
        self.first, self.second = first, second

    @classmethod
    def after_rows(cls, design, y, weights, times, options, wanted):
        """The sums after each of the rows `wanted`. `times` are whole seconds, in order."""
        halflife, window = options["halflife"], options.get("window", len(y))
        stamps = times.tolist() if isinstance(halflife, str) else range(len(y))
        rows, found = np.column_stack([design, y]).tolist(), {}
        with decimal.localcontext(cls.context):
            unit = Decimal(0.5 ** (1 / float(str(halflife).removesuffix("s"))))
            decay = functools.cache(unit.__pow__)
            first = second = 0
            for row, stamp in enumerate(stamps):
                d = decay(stamp - stamps[max(row - 1, 0)])
                first, second = first * d, second * (d * d)
                for other, sign in ((row, 1), (row - window, -1)):
                    if other >= 0 and math.isfinite(y[other]):
                        z, d = np.array([*map(Decimal, rows[other])]), decay(stamp - stamps[other])
                        term = np.outer(z, z * Decimal(sign * weights[other])) * d
                        first, second = first + term, second + term * d
                if row in wanted:
                    found[row] = cls(first, second)
        return found

    def fit(self, kept):
        """The parameters of the columns `kept`, and their standard errors under unit noise."""
        count = len(kept)
        with decimal.localcontext(self.context):
            sums = np.hstack([self.first[np.ix_(kept, [*kept, -1])], np.eye(count, dtype=object)])
            for j in range(count):
                _eliminate(sums, j)
            inverse = sums[:, count + 1 :]
            variances = (inverse.dot(self.second[np.ix_(kept, kept)]) * inverse).sum(axis=1)
        return sums[:, count].astype(float), np.sqrt(np.abs(variances.astype(float)))

    def recent_variation(self, column, others):
        """Σd²w·(what `others` leave unexplained of `column`)²."""
        with decimal.localcontext(self.context):
            sums = self.second[np.ix_([*others, column], [*others, column])]
            for j in range(len(others)):
                _eliminate(sums, j)
        return float(sums[-1, -1])


def correlated(rng, rho, *shape):
    """Stationary AR(1) noise of variance 1, along the last axis."""
    fresh = rng.normal(size=shape)
    fresh[..., 1:] *= math.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], fresh)


class CorrelatedFit:
    """Prais-Winsten regression at each of many ρ, by whitening the rows one by one.

    `share` is each ρ's restricted likelihood, times the prior.
    """

    def __init__(self, design, y, weights):
        rows, terms = design.shape
        edges = np.linspace(-7, math.log2(40 * rows), 2001)
        self.rhos = np.tanh((edges[1:] + edges[:-1]) * math.log(2) / 4)
        self.last = design[-1], y[-1], weights[-1]
        scaled, found = np.column_stack([design, y]) * np.sqrt(weights)[:, None], []
        for rho in self.rhos:
            fresh = np.vstack([math.sqrt(1 - rho**2) * scaled[0], scaled[1:] - rho * scaled[:-1]])
            r = np.linalg.qr(fresh, mode="r")
            inverse, variance = np.linalg.inv(r[:-1, :-1]), r[-1, -1] ** 2 / (rows - terms)
            log = 1.15 * math.log(1 - rho**2) - np.log(np.abs(np.diag(r)[:-1])).sum()
            log -= (rows - terms) / 2 * math.log(variance)
            found.append((log, inverse @ r[:-1, -1], variance * inverse @ inverse.T, variance))
        logs, self.each, self.covariances, self.variances = map(np.array, zip(*found, strict=True))
        self.share = np.exp(logs - logs.max()) / np.exp(logs - logs.max()).sum()
        self.rho, self.params = self.share @ self.rhos, self.share @ self.each
        spreads = np.diagonal(self.covariances, axis1=1, axis2=2) + (self.each - self.params) ** 2
        self.stderr = np.sqrt(self.share @ spreads)

    def forecast(self, row, weight, ahead):
        """The mean and the standard deviation of a row so many after the last."""
        (last_row, last_y, last_weight), kept = self.last, self.rhos**ahead
        carry = kept * math.sqrt(last_weight / weight)
        along = row - carry[:, None] * last_row
        means = (along * self.each).sum(axis=1) + carry * last_y
        variances = np.einsum("ki,kij,kj->k", along, self.covariances, along)
        variances += self.variances * (1 - kept**2) / (1 - self.rhos**2) / weight
        mean = self.share @ means
        return mean, math.sqrt(self.share @ (variances + (means - mean) ** 2))
