"""Everything that a fit says about its parameters, at one moment."""

import functools
import math
import sys
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streamlsq.engine.plan import Floats
from streamlsq.engine.solutions import Reading
from streamlsq.engine.table import FIRST_SLOT, Table
from streamlsq.kernels.batch.readings import ABOUT_ORIGIN
from streamlsq.results import report
from streamlsq.results.moments import effective_rows, frozen
from streamlsq.results.residuals import Residuals
from streamlsq.results.student import checked_level, quantile, special

ERRORS = ("plain", "hc0", "hc1", "hac")

_ALARMING_P = 0.01
_ALARMING_CORRELATION = 0.1


def _json_value(value: Any) -> Any:
    if isinstance(value, np.ndarray | tuple | list):
        return [_json_value(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """Estimates, error bars and tests, as statsmodels defines them. It prints as a table.

    p-values always use Student's t. `aic` and `bic` are NaN under decay, `ridge`, `huber`,
    `jump` and AR(1) noise, which have no such likelihood. `rho` is None for independent noise.
    `durbin_watson` and `breusch_pagan` (Koenker's statistic and
    its p-value) are None without `diagnostics`.

    Examples
    --------
    >>> from streamlsq import LeastSquares
    >>> fit = LeastSquares()
    >>> fit.update_many([0, 1, 2, 3], [1, 2, 2, 5])
    >>> fit.summary().conf_int().round(2)
    array([[-2.72,  4.12],
           [-0.63,  3.03]])
    """

    names: tuple[str, ...]
    params: Floats
    stderr: Floats
    tvalues: Floats
    pvalues: Floats
    cov_params: Floats
    errors: str
    n: int
    n_skipped: int
    dof: float
    sigma: float
    rho: float | None
    r2: float
    adj_r2: float
    fvalue: float
    f_pvalue: float
    aic: float
    bic: float
    durbin_watson: float | None
    breusch_pagan: tuple[float, float] | None
    _root: Floats = field(kw_only=True)  # times its transpose, the inverse of XᵀWX

    @functools.cached_property
    def condition(self) -> float:
        """The condition number of the weighted design, over the identified terms."""
        root = self._root[~np.isnan(self.params)]
        if not len(root) or not np.isfinite(root).all():
            return math.nan
        values = np.linalg.svd(root, compute_uv=False)
        return float(values[0] / values[-1]) if values[-1] else math.inf

    def conf_int(self, *, level: float = 0.95) -> Floats:
        """Each parameter's confidence interval, as a row (low, high)."""
        margin = quantile(checked_level(level), self.dof) * self.stderr
        return np.column_stack((self.params - margin, self.params + margin))

    @property
    def warnings(self) -> tuple[str, ...]:
        """What the residual tests find alarming, in plain words."""
        notes = []
        if self.durbin_watson is not None and self.n:
            correlation = 1 - self.durbin_watson / 2  # its standard error is about 1/√n
            if abs(correlation) > max(_ALARMING_CORRELATION, 2.58 / math.sqrt(self.n)):
                advice = "" if self.errors == "hac" else ": use noise='ar1', or errors='hac'"
                notes.append(f"The errors are autocorrelated, so plain error bars mislead{advice}.")
        if self.breusch_pagan is not None and self.breusch_pagan[1] < _ALARMING_P:
            advice = ": give weights, or use errors='hc1'" if self.errors == "plain" else ""
            notes.append(f"The noise varies with x, so plain error bars mislead{advice}.")
        return tuple(notes)

    def to_dict(self) -> dict[str, Any]:
        """Every field as valid JSON: lists for arrays, and None for NaN and infinity."""
        values = {name: value for name, value in vars(self).items() if name[0] != "_"}
        values |= {"conf_int": self.conf_int(), "condition": self.condition}
        values["warnings"] = self.warnings
        return {name: _json_value(value) for name, value in values.items()}

    def __repr__(self) -> str:
        return report.as_text(self)

    def _repr_html_(self) -> str:
        return report.as_html(self)


def _errors_and_correlation(reading: Reading, meat: Floats | None) -> tuple[Floats, Floats]:
    """The estimates' covariance in two parts, which stay in range where it would not."""
    if meat is None:
        sizes = np.sqrt(reading.table.work[reading.plan.work["scales"]])
        sigma = np.sqrt(reading.value("variance"))
    else:
        sizes = np.sqrt(np.abs(np.diag(meat)))
        divisors = np.where(sizes == 0, 1, sizes)
        meat, sigma = meat / divisors / divisors[:, None], 1.0
    roots = reading.roots * sizes
    largest = np.abs(roots).max(axis=1)
    roots /= np.where(largest == 0, 1, largest)[:, None]
    products = roots @ roots.T if meat is None else roots @ meat @ roots.T
    lengths = np.sqrt(np.diag(products))
    divisors = np.where(lengths == 0, 1, lengths)
    return sigma * largest * lengths, products / divisors / divisors[:, None]


def _covariance(stderr: Floats, correlation: Floats) -> Floats:
    """NaN for a parameter whose variance no float can hold."""
    variances = stderr * stderr
    held = (stderr == 0) | ((variances >= sys.float_info.min) & (variances < math.inf))
    stderr = np.where(held, stderr, math.nan)
    return np.asarray(correlation * np.outer(stderr, stderr))


def _wald(reading: Reading, meat: Floats | None) -> float:
    """χ² for all coefficients being 0, from their covariance."""
    if reading.plan.spec.polynomial:  # the same hypothesis, in the well-conditioned basis
        table = Table(reading.plan, reading.table.states.copy())
        reading = Reading(table, errors=ABOUT_ORIGIN, roots=True)
    kept = np.flatnonzero(~np.isnan(reading.value("params")[1:])) + 1
    stderr, correlation = _errors_and_correlation(reading, meat)
    t = reading.value("params")[kept] / stderr[kept]
    if not np.isfinite(t).all():
        return math.inf if np.isinf(t).any() else math.nan
    return float(t @ np.linalg.lstsq(correlation[np.ix_(kept, kept)], t, rcond=None)[0])


def _log_likelihood(table: Table, rss: Any) -> Any:
    plan, rows = table.plan, table.value("tally.count")
    if (
        plan.spec.decays
        or plan.spec.huber
        or plan.options.ridge
        or plan.spec.ar1
        or plan.spec.jumps
    ):
        return math.nan
    log_weight = table.value("log_weight")
    if plan.spec.windowed and table.value("weighted"):
        log_weight = np.log(table.held_rows(FIRST_SLOT)[0][:, plan.row["weight"]]).sum()
    return (log_weight - rows * (1 + np.log(2 * math.pi * rss / rows))) / 2


@np.errstate(all="ignore")
def summary_of(table: Table, errors: str) -> Summary:
    """`table` is the caller's own. Diagnostics and a weighted window need its rows too."""
    plan, reading = table.plan, Reading(table, errors=True, roots=True)
    first, value, rows = reading.first, reading.value, table.value("tally.count")
    params, stderr, dof, rank = (
        value("params")[first:],
        value("stderr")[first:],
        value("dof"),
        value("rank"),
    )
    root = reading.roots[first:] * np.sqrt(table.work[plan.work["scales"]])
    residuals = meat = None
    if plan.options.diagnostics:
        residuals = Residuals(table.copy())
        if errors != "plain":
            meat = residuals.meat(with_lags=errors == "hac") * (
                rows / dof if errors == "hc1" else 1
            )
    robust_stderr, correlation = _errors_and_correlation(reading, meat)
    if meat is not None:
        stderr = robust_stderr[first:] + 0 * stderr  # NaN where a term is unidentified
    covariance = _covariance(stderr, correlation[first:, first:])
    tvalues, slopes = params / stderr, rank - (1 - first)
    if plan.options.ridge or not slopes > 0 or not dof > 0:
        fvalue = math.nan
    elif meat is None and not (plan.spec.decays or plan.spec.ar1):
        fvalue = (value("total_ss") - value("rss")) / slopes / value("variance")
    else:
        fvalue = _wald(reading, meat) / slopes
    unexplained = (1 - value("r2")) * (effective_rows(table) - (1 - first)) / dof
    has_underflowed = dof > 0 and np.isnan(value("variance"))
    likelihood = math.nan if has_underflowed else _log_likelihood(table, value("rss"))
    watson = pagan = None
    if residuals:
        known = not np.isnan(value("variance"))
        watson = residuals.durbin_watson() if known else math.nan
        pagan = residuals.breusch_pagan() if known else (math.nan, math.nan)
    return Summary(
        names=plan.names,
        params=frozen(params),
        stderr=frozen(stderr),
        tvalues=frozen(tvalues),
        pvalues=frozen(2 * special().stdtr(dof, -np.abs(tvalues))),
        cov_params=frozen(covariance),
        errors=errors,
        n=int(rows),
        n_skipped=int(table.value("skipped")),
        dof=float(dof),
        sigma=float(np.sqrt(value("variance"))),
        rho=float(value("rho")) if plan.spec.ar1 else None,
        r2=float(value("r2")),
        adj_r2=float(1 - unexplained) if dof > 0 else math.nan,
        fvalue=float(fvalue),
        f_pvalue=float(special().fdtrc(slopes, dof, fvalue)),
        aic=float(2 * rank - 2 * likelihood),
        bic=float(np.log(rows) * rank - 2 * likelihood),
        durbin_watson=watson,
        breusch_pagan=pagan,
        _root=root,
    )
