"""Write the fits of eight consecutive rows."""

from typing import TypeAlias

from streamlsq.jit.compiler import part
from streamlsq.jit.lanes import Real, fma
from streamlsq.jit.memory import Record
from streamlsq.jit.neighbours import store_rows
from streamlsq.kernels.algebra.line_sums import Reference

# A fit against the reference: its r at dx = 0, its slope less b, and 0 or NaN for `unready`.
Departure: TypeAlias = tuple[Real, Real, Real]


@part()
def _put_rows(job: Record, address: int, index: int, values: Real) -> None:
    if address:
        store_rows(address, job.rows, index, values)


@part()
def _rise_at(fit: Departure, dx: Real) -> Real:
    return (fit[0] + fit[1] * dx) + (fit[2] + 0.0 * dx)  # an infinite x is a missing one


@part()
def _value_at(line: Reference, fit: Departure, dx: Real) -> Real:
    return line[2] + (line[3] + (line[4] * dx + _rise_at(fit, dx)))


@part()
def emit_line_forecasts(
    job: Record, index: int, line: Reference, fit: Departure, dx: Real, r: Real
) -> None:
    _put_rows(job, job.forecast, index, _value_at(line, fit, dx))
    error = r - _rise_at(fit, dx)
    _put_rows(job, job.error, index, error + 0.0 * error)


@part()
def emit_lines(
    job: Record, index: int, line: Reference, fit: Departure, dx: Real, count: Real
) -> None:
    slope = (line[4] + fit[1]) + fit[2]
    _put_rows(job, job.slope | job.coef, index, slope)
    if job.params | job.intercept:
        low = (line[3] + fit[0]) - slope * line[1]
        intercept = fma(-slope, line[0], line[2]) + low
        _put_rows(job, job.intercept, index, intercept)
        if job.params:
            store_rows(job.params, job.rows, index, intercept, slope)
    if job.fitted:
        store_rows(job.fitted, job.rows, index, _value_at(line, fit, dx))
    _put_rows(job, job.n, index, count)
