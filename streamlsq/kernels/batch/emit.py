"""Write the results that a batch asks for, one row per lane."""

from typing import Any

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Real, sqrt
from streamlsq.jit.memory import Record
from streamlsq.jit.strided import store_float64
from streamlsq.kernels.algebra.autoregression import rho_of
from streamlsq.kernels.algebra.forecast import forecast, forecast_ahead, slope_there, unknown_there
from streamlsq.kernels.algebra.inference import (
    forecast_deviation,
    r_squared,
    standard_error,
    studentised,
)
from streamlsq.kernels.algebra.solve import publish
from streamlsq.kernels.algebra.tally import effective_count


@part()
def put(job: Record, address: int, rows: Any, value: Real) -> None:
    if address:
        store_float64(address, 8, job.rows, rows, value)


@part()
def emit_forecast(
    rules: Record, job: Record, rows: Any, state: Record, lag: float, work: Record
) -> Real:
    """Emit what the solved fit expects of `work.row`. Returns the error, ready or not."""
    tally, weight = state.tally, work.row.weight
    expected, error = forecast_ahead(rules, state, work.row, lag, work)
    unknown = unknown_there(work, work)
    work.error = error + unknown
    put(job, job.forecast, rows, expected + unknown)
    put(job, job.error, rows, work.error)
    if rules.inference and job.dof:
        deviation = forecast_deviation(rules, tally, weight, work)
        put(job, job.deviation, rows, deviation)
        put(job, job.studentised, rows, studentised(tally, work.error, deviation, work))
        put(job, job.dof, rows, work.dof)
    return error


@part(when=lambda spec: spec.inference)
def _emit_inference(rules: Record, job: Record, rows: Any, tally: Record, work: Record) -> None:
    first = 1 - rules.intercept
    stride = 8 * (tally.m - first)
    for i in range(first, tally.m if job.stderr | job.tvalues else 0):
        error, at = standard_error(rules, tally, i, work), 8 * (i - first)
        if job.stderr:
            store_float64(job.stderr + at, stride, job.rows, rows, error)
        if job.tvalues:
            store_float64(job.tvalues + at, stride, job.rows, rows, work.params[i] / error)
    put(job, job.sigma, rows, sqrt(work.variance))
    put(job, job.r2, rows, r_squared(work))


@part()
def _emit_params(job: Record, address: int, first: int, rows: Any, work: Record) -> None:
    if address:
        stride = 8 * (work.m - first)
        for i in range(work.m):  # constant bounds, so that it unrolls
            if i >= first:
                store_float64(address + 8 * (i - first), stride, job.rows, rows, work.params[i])


@part()
def emit_fit(rules: Record, job: Record, rows: Any, tally: Record, work: Record) -> None:
    """Emit the solved fit. A job wants at most one of `params` and `coef`."""
    publish(rules, tally, work)
    first = 1 - rules.intercept if job.params else 1
    _emit_params(job, job.params | job.coef, first, rows, work)
    if job.slope:
        put(job, job.slope, rows, work.params[1])
    put(job, job.intercept, rows, work.params[0])
    put(job, job.n, rows, tally.count)
    if job.n_effective:
        put(job, job.n_effective, rows, effective_count(tally))
    if job.rho:
        put(job, job.rho, rows, rho_of(rules, work))
    if job.fitted | job.residual | job.derivative:
        fitted, residual = forecast(rules, tally, work.coef, work.row, work)
        put(job, job.fitted, rows, fitted + unknown_there(work, work))
        put(job, job.residual, rows, residual + unknown_there(work, work))
        if job.derivative:
            put(job, job.derivative, rows, slope_there(rules, work, work))
    _emit_inference(rules, job, rows, tally, work)
