"""pandas series, indexes and arrays, as NumPy arrays and as keys."""

from typing import Any

import numpy as np
import pandas as pd  # type: ignore[import-untyped]
from numpy.typing import NDArray

from streamlsq.inputs.arrays import as_objects, decoded, masked_where
from streamlsq.inputs.codes import Codes, coded


def pandas_array(column: Any) -> NDArray[Any]:
    kind = column.dtype
    if isinstance(kind, np.dtype):
        return np.asarray(column.to_numpy())
    values = getattr(column, "array", column)
    if isinstance(kind, pd.CategoricalDtype):
        return decoded(pandas_array(values.categories), values.codes)
    if isinstance(kind, pd.SparseDtype) and pd.isna(kind.fill_value):
        codes = np.full(len(values), -1, np.int64)
        codes[values.sp_index.indices] = np.arange(len(values.sp_values))
        return decoded(values.sp_values, codes)
    if isinstance(kind, pd.DatetimeTZDtype):
        return np.asarray(values.tz_convert(None))
    if isinstance(values, pd.arrays.FloatingArray):
        return np.asarray(values.to_numpy(kind.numpy_dtype, na_value=np.nan))
    if isinstance(values, pd.arrays.IntegerArray | pd.arrays.BooleanArray):
        return masked_where(values.isna(), values.to_numpy(kind.numpy_dtype, na_value=0))
    return np.asarray(values) if kind.kind in "biufmM" else as_objects(values)


def pandas_keys(column: Any) -> tuple[list[Any], Codes] | None:
    kind = column.dtype
    if isinstance(kind, np.dtype) and kind.kind in "iu":
        codes, firsts = coded(integers := np.asarray(column))
        return integers[firsts].tolist(), codes
    # Among other objects, `factorize` would let 1.0 and True pass for 1.
    is_text = pd.api.types.infer_dtype(column, skipna=False) == "string"
    if not (is_text or isinstance(kind, pd.CategoricalDtype) or kind.kind in "iu"):
        return None
    values = getattr(column, "array", column)
    codes, firsts = coded(values.codes if hasattr(values, "codes") else column.factorize()[0])
    return values.take(firsts).tolist(), codes
