"""Take a row from a request that a user's compiled code has made, or decline it."""

import math

from streamlsq.jit.compiler import part
from streamlsq.jit.convention import REQUEST
from streamlsq.jit.memory import Record
from streamlsq.jit.pointers import pointer_to, span_at
from streamlsq.kernels.batch.loads import seconds_to_clock

request_at = pointer_to(REQUEST)


@part()
def take_request(rules: Record, request: Record, row: Record) -> bool:
    features = row.features
    if not rules.knows_kinds or rules.timestamps or abs(request.count) != features:
        return False
    for j in range(features):
        row.high[j], row.low[j] = span_at(request.address + j * request.stride, 1)[0], 0.0
    row.high[features], row.low[features], row.weight = request.y, 0.0, request.weight
    return True


@part()
def take_request_time(rules: Record, request: Record, row: Record) -> bool:
    if rules.timed:
        row.time, row.time_low = seconds_to_clock(request.time, 0.0)
        return bool(request.has_time and rules.knows_clock)
    return bool(rules.knows_clock or math.isnan(request.time))
