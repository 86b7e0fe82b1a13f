"""`update_many` and `track`, for a single fit or a group."""

from typing import Any

import numpy as np

from streamlsq.engine.batches import feed_batch
from streamlsq.engine.plan import Plan
from streamlsq.engine.store import Store, Stored
from streamlsq.inputs.arrays import is_read_as_it_is
from streamlsq.inputs.keys import read_keys
from streamlsq.inputs.many_rows import Batch, check_length, read_batch, shared_index
from streamlsq.inputs.schema import shaped
from streamlsq.results.track import Track, checked_fields, derived, track_of

NO_TRACK = object()  # in place of fields

_empty = np.empty


def feed_arrays(
    fit: Stored, keys: Any, X: Any, y: Any, weights: Any, times: Any, fields: Any
) -> Any:
    """A live feed calls this for a few rows, so each step counts."""
    # The kernel checks that this plan is still the fit's.
    plan, signature = fit._store._table.plan, None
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
    return _feed_any_arrays(fit._store, keys, X, y, weights, times, fields, signature)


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

    arrays = [array for array in (X, y, weights, times) if array is not None]
    is_plain = all(type(array) is np.ndarray and is_read_as_it_is(array) for array in arrays)
    is_repeatable = is_plain and (fields is NO_TRACK or isinstance(fields, str | tuple | list))
    plan, batch, outputs = feed_batch(store, numbered, read, wanted, is_repeatable and signature)
    if fields is NO_TRACK:
        return None
    return track_of(plan, derived(wanted, outputs, batch.rows), batch.rows, batch.labels)
