"""Write the results that a batch asks for, one row per lane."""

from typing import Any

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Real, sqrt
from streamlsq.jit.memory import Record
from streamlsq.jit.strided import store_float64
from streamlsq.kernels.algebra.forecast import forecast, unknown_there
from streamlsq.kernels.algebra.inference import (
    forecast_deviation,
    r_squared,
    standard_error,
    studentised,
)
from streamlsq.kernels.algebra.solve import publish


@part()
def put(job: Record, address: int, rows: Any, value: Real) -> None:
    if address:
        store_float64(address, 8, job.rows, rows, value)


@part()
def emit_forecast(
    rules: Record, job: Record, rows: Any, tally: Record, weight: Real, work: Record
) -> Real:
    """Emit what the solved fit expects of `work.row`. Returns the error, ready or not."""
    expected, error = forecast(rules, tally, work.coef, work.row, work)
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
    for i in range(first, tally.m if job.stderr else 0):
        error = standard_error(rules, tally, i, work)
        store_float64(job.stderr + 8 * (i - first), stride, job.rows, rows, error)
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
    """Emit the solved fit. A job wants at most one of `params`, `coef` and `slope`."""
    publish(rules, tally, work)
    first = 1 - rules.intercept if job.params else 1
    _emit_params(job, job.params | job.coef | job.slope, first, rows, work)
    put(job, job.intercept, rows, work.params[0])
    put(job, job.n, rows, tally.count)
    if job.fitted:
        fitted = forecast(rules, tally, work.coef, work.row, work)[0]
        put(job, job.fitted, rows, fitted + unknown_there(work, work))
    _emit_inference(rules, job, rows, tally, work)
