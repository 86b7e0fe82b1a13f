"""`update_many` and `track`, for a single fit or a group."""

import itertools
from typing import Any

import numpy as np

from streamlsq.engine.batches import feed_batch
from streamlsq.engine.brief import add_shortcut
from streamlsq.engine.jobs import Job
from streamlsq.engine.plan import Plan
from streamlsq.engine.store import Store, Stored
from streamlsq.inputs.arrays import is_read_as_it_is
from streamlsq.inputs.keys import read_keys
from streamlsq.inputs.many_rows import Batch, check_length, read_batch, shared_index
from streamlsq.inputs.schema import shaped
from streamlsq.results.track import Track, checked_fields, derived, track_of
from streamlsq.threads import HAS_GIL

NO_TRACK = object()  # in place of fields

_SHORT_LIST = 1000
_empty = np.empty


def _as_plain_array(values: Any) -> Any:
    """A list of floats, or of lists of them, as an array. Anything else stays as it is."""
    if type(values) is not list or not values:
        return values
    is_nested = type(values[0]) is list and set(map(type, values)) == {list}
    if is_nested and len(set(map(len, values))) > 1:
        return values
    cells = itertools.chain.from_iterable(values) if is_nested else values
    return np.array(values) if set(map(type, cells)) == {float} else values


def feed_arrays(
    fit: Stored, keys: Any, X: Any, y: Any, weights: Any, times: Any, fields: Any
) -> Any:
    """A live feed calls this for a few rows, so each step counts."""
    # The kernel checks that this plan is still the fit's.
    plan, signature = fit._lsq_store._table.plan, None
    try:
        signature = (
            tuple(fields) if type(fields) is list else fields,
            keys is None,
            X.dtype,
            y.dtype,
            None if weights is None else weights.dtype,
            None if times is None else times.dtype,
        )
        buffers, kernel, widths, wanted, most_rows = plan.shortcuts[signature]
        rows = len(y)
    except (AttributeError, KeyError, TypeError):
        pass
    else:
        if rows <= most_rows:
            listed = keys
            if keys is not None and type(keys) is np.ndarray and keys.dtype.kind in "iuUO":
                listed = keys.tolist()
            if fields is NO_TRACK:
                if kernel(fit, buffers, listed, X, y, weights, times, None):
                    return None
            else:
                outputs = {}
                for name, width in widths:
                    outputs[name] = _empty((rows, *width) if width else rows)
                if kernel(fit, buffers, listed, X, y, weights, times, outputs):
                    return track_of(
                        plan, derived(wanted, outputs, rows) if wanted else outputs, rows
                    )
    if type(y) is list and len(y) <= _SHORT_LIST:
        arrays = [_as_plain_array(values) for values in (X, y, weights, times)]
        if arrays[1] is not y:
            return feed_arrays(fit, keys, arrays[0], arrays[1], arrays[2], arrays[3], fields)
    return _feed_any_arrays(fit._lsq_store, keys, X, y, weights, times, fields, signature)


def _feed_any_arrays(
    store: Store, keys: Any, X: Any, y: Any, weights: Any, times: Any, fields: Any, signature: Any
) -> Track | None:
    wanted = () if fields is NO_TRACK else checked_fields(fields, for_filter=store.plan.is_filter)
    numbered = None if store.directory is None else read_keys(keys)
    if numbered:
        shared_index({"keys": keys, "X": X, "y": y})

    def read(plan: Plan) -> Batch:
        batch = read_batch(plan.options, shaped(plan.schema), X, y, weights, times)
        if numbered:
            check_length("keys", len(numbered.codes), batch.rows)
        return batch

    def remember(plan: Plan, batch: Batch, job: Job) -> None:
        arrays = [array for array in (X, y, weights, times) if array is not None]
        is_plain = all(type(array) is np.ndarray and is_read_as_it_is(array) for array in arrays)
        if HAS_GIL and is_plain and (fields is NO_TRACK or isinstance(fields, str | tuple | list)):
            add_shortcut(plan, signature, wanted, batch, job)

    plan, batch, outputs = feed_batch(store, numbered, read, wanted, remember)
    if fields is NO_TRACK:
        return None
    return track_of(plan, derived(wanted, outputs, batch.rows), batch.rows, batch.labels)
