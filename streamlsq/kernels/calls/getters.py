"""``fit.slope`` and ``fit.coef`` as CPython calls them, for a stream that reads after each row.

Published parameters lie alike for every spec, so one compiled version of each serves all.
"""

from typing import Any

from streamlsq.jit.compiler import driver
from streamlsq.jit.objects import (
    Object,
    call_with,
    first_slot,
    forwarder,
    identity,
    new_float,
    new_int,
    object_at,
    release,
    values_of,
)
from streamlsq.kernels.algebra.arithmetic import copy
from streamlsq.kernels.step import open_heading

_plain_slope, _plain_coef = forwarder("_slope"), forwarder("_coef")


@driver(holds_gil=True)
def get_slope(fit: Object, null: Object) -> Any:
    if identity(first_slot(fit)):
        rules, heading = open_heading(first_slot(fit))
        if heading.solved == 1 and rules.is_line:
            return new_float(heading.params[1])
    return _plain_slope(fit, null, 0, null)


@driver(holds_gil=True)
def get_coef(fit: Object, null: Object) -> Any:
    if identity(first_slot(fit)):
        rules = open_heading(first_slot(fit))[0]
        length = new_int(rules.terms)
        coef = call_with(object_at(rules.new_array), length) if identity(length) else length
        release(length)
        if not identity(coef):
            return coef
        rules, heading = open_heading(first_slot(fit))  # another thread may have run meanwhile
        if heading.solved == 1 and len(values_of(coef)) == rules.terms:
            copy(values_of(coef), heading.params + 1)
            return coef
        release(coef)
    return _plain_coef(fit, null, 0, null)
