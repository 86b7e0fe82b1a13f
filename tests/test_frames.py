import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from routes import Rows, by_array

from streamlsq import LeastSquares

COLUMNS = {
    "a": [0, 1, 0, 2, None, 5],
    "b": [0.0, 0, 1, 3, 1, 2],
    "on": [True, False] * 2 + [True] * 2,
}
Y = [4.0, 2, 6, 9, 0, 13]
LIBRARIES = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on Arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": pl.DataFrame,
    "Arrow": pa.table,
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_frame_names_the_features_and_later_ones_match_by_name(library):
    make = LIBRARIES[library]
    fit = by_array(Rows(make(COLUMNS), make({"y": Y})["y"]))
    assert (fit.names, fit.n_skipped) == (("intercept", "a", "b", "on"), 1)
    assert_allclose(fit.params, [1, 1, 2, 3])
    shuffled = make({"note": ["text"], "on": [False], "b": [10.0], "a": [100]})
    assert_allclose(fit.predict(shuffled), [121])
    with pytest.raises(ValueError, match=r"lacks the features \['b'\]"):
        fit.update_many(make({"a": [1], "on": [True]}), [1])


def test_one_row_by_name():
    fit = by_array(Rows(COLUMNS, Y))
    for row in ({"on": 0, "b": 1, "a": 2, "note": "x"}, pd.Series({"b": 1, "on": 0, "a": 2})):
        assert fit.predict(row) == pytest.approx(5)
        assert fit.copy().update(row, 7) == pytest.approx(2)


def test_nulls_cost_large_integers_no_digit():
    stamps = [1_800_000_000_000_000_000, None, 1_800_000_000_000_000_010]
    for column in (pl.Series(stamps), pa.array(stamps), pd.array(stamps, "Int64")):
        assert by_array(Rows(column, [0, 9, 1])).slope == pytest.approx(0.1, rel=1e-15)


def test_a_timestamp_among_the_features_is_the_clock():
    frame = pd.DataFrame({"load": [5, 1, 4, 2, 8], "t": pd.date_range("2027", periods=5, freq="h")})
    fit = by_array(Rows(frame, 3 * frame.load + frame.index), window="4h", time_unit="h")
    assert fit.n == 4 and fit.coef == pytest.approx([3, 1])


def test_text_columns_and_differing_indexes_are_refused():
    with pytest.raises(TypeError, match="site"):
        by_array(Rows(pd.DataFrame({"site": pd.Categorical(["a", "b"])}), [1, 2]))
    with pytest.raises(ValueError, match="different indexes"):
        by_array(Rows(pd.Series([1, 2]), pd.Series([1, 2], index=[1, 0])))


def test_a_track_comes_back_as_a_frame():
    frame = pd.DataFrame({"load": [1, 2, 3], "y": [2, 4, 7]}, index=list("pqr"))
    track = LeastSquares().track(frame[["load"]], frame.y, fields=("params", "stderr", "n"))
    columns = ["intercept", "load", "intercept_stderr", "load_stderr", "n"]
    assert list(track.to_pandas()) == track.to_polars().columns == columns
    assert track.to_pandas().load["r"] == 2.5
    assert np.shares_memory(track.slope, track.params)
    with pytest.raises(AttributeError, match="add 'sigma' to track's fields"):
        _ = track.sigma


def test_importing_streamlsq_imports_no_extra():
    code = "import streamlsq, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    extras = {"pandas", "polars", "pyarrow", "narwhals", "matplotlib", "scipy.special"}
    assert extras.isdisjoint(loaded)


def test_a_stream_of_dicts():
    fit = LeastSquares()
    for a, b in [(0.0, 0), (1.0, 0), (0.0, 1), (2.0, 3)]:
        fit.update({"b": b, "a": a, "note": "x"} if fit.n else {"a": a, "b": b}, 1 + 2 * a + 3 * b)
    assert fit.params == pytest.approx([1, 2, 3])
    with pytest.raises(ValueError, match=r"lacks the features \['b'\]"):
        fit.update({"a": 1.0}, 1.0)


def test_polars_gets_null_for_no_estimate_and_either_library_a_prefix():
    track = LeastSquares(window=5).track(np.arange(9), np.arange(9))
    assert track.to_polars().filter(pl.col("x") > 1.5).is_empty()
    assert track.to_polars(prefix="b_")["b_x"].null_count() == 4
    assert list(track.to_pandas(prefix="b_")) == ["b_intercept", "b_x", "b_forecast"]
