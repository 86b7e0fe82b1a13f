import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hard_data import LEAST_DIGITS, nearly_exact
from numpy.testing import assert_allclose, assert_array_equal
from oracle import data_file, digits, exact_fit
from routes import Rows, by_array

from streamlsq import GroupedLeastSquares, LeastSquares


@pytest.fixture
def fleet():
    fleet = GroupedLeastSquares()
    fleet.update_many(["b", 1, "b", 1, "1"], [0, 0, 1, 1, 0], [1, 5, 3, 4, 0])
    return fleet


def test_it_reads_as_a_mapping(fleet):
    assert (list(fleet), len(fleet), 1 in fleet, "a" in fleet) == (["b", 1, "1"], 3, True, False)
    del fleet["b"]
    fleet.update("new", 3, 3)
    assert list(fleet) == [1, "1", "new"] and fleet["new"].n == 1
    with pytest.raises(KeyError):
        fleet["b"]


def test_a_snapshot_refuses_to_be_fed_but_its_copy_does_not(fleet):
    with pytest.raises(TypeError, match="snapshot"):
        fleet["b"].update(1.0, 1.0)
    own = fleet["b"].copy()
    own.update(2, 5)
    assert (own.n, fleet["b"].n) == (3, 2)


def test_predict(fleet):
    assert_array_equal(fleet.predict([1, "who", "b"], [2, 2, 2]), [3, np.nan, 5])
    assert fleet.predict("b", 2) == 5 and np.isnan(fleet.predict("who", 2))


def test_a_refused_call_adds_no_key(fleet):
    before = fleet.to_bytes()
    with pytest.raises(ValueError, match="weights at row 1"):
        fleet.update_many(["new", "b"], [1, 2], [1, 2], weights=[1, -1])
    with pytest.raises(ValueError, match="weight must"):
        fleet.update("new", 1, 1, weight=-1)
    for keys in (["b", None], ["b", 1.5], [1, 1.0], [1, True], pl.Series(["b", None])):
        with pytest.raises(TypeError, match="keys at row 1 must be an int or a string"):
            fleet.update_many(keys, [1, 2], [1, 2])
    assert fleet.to_bytes() == before


def _named(numbers):
    return np.char.add("sensor é ", numbers.astype(str))


KEY_FORMS = {
    "int8": lambda numbers: numbers.astype(np.int8),
    "far apart": lambda numbers: (numbers - 20) * 2**55,
    "uint64": lambda numbers: numbers.astype(np.uint64) + np.uint64(2**63),
    "NumPy strings": _named,
    "pandas": lambda numbers: pd.Series(_named(numbers)),
    "pandas objects": lambda numbers: pd.Series(_named(numbers), dtype=object),
    "pandas categories": lambda numbers: pd.Categorical(_named(numbers)),
    "Polars": lambda numbers: pl.Series(_named(numbers)),
    "Polars categories": lambda numbers: pl.Series(_named(numbers)).cast(pl.Categorical),
    "Arrow": lambda numbers: pa.chunked_array(np.array_split(_named(numbers), 3)),
    "Arrow dictionary": lambda numbers: pa.array(_named(numbers)).dictionary_encode(),
}


@pytest.mark.parametrize("rows", [300, 600_000])
@pytest.mark.parametrize("form", KEY_FORMS)
def test_keys_of_every_kind_in_order_of_first_appearance(form, rows, rng):
    numbers, x = rng.integers(0, 40, rows), rng.normal(size=rows)
    numbers[-3:] = 41
    keys, fleet = KEY_FORMS[form](numbers), GroupedLeastSquares()
    fleet.update_many(keys, x, numbers * x)
    table = fleet.table()
    assert list(fleet) == list(dict.fromkeys(np.asarray(keys).tolist()))
    assert_allclose(table["x"], pd.unique(numbers), atol=1e-12)
    assert_array_equal(table["n"], np.bincount(numbers)[pd.unique(numbers)])


@pytest.mark.parametrize(
    "options", [{}, {"halflife": 30}, {"window": "50s"}, {"huber": 1.345}], ids=str
)
def test_each_key_tracks_as_a_fit_of_its_own(options, rng):
    keys, (x, y), times = rng.integers(0, 5, 2000), rng.normal(size=(2, 2000)), np.arange(2000)
    fleet, fields = GroupedLeastSquares(**options), ("params", "zscore")
    track = fleet.track(keys, x, y, times=times, fields=fields)
    for key in range(5):
        own = keys == key
        alone = LeastSquares(**options).track(x[own], y[own], times=times[own], fields=fields)
        assert_allclose(track.params[own], alone.params, rtol=1e-9, atol=1e-12)
        assert_allclose(track.zscore[own], alone.zscore, rtol=1e-7)


@pytest.mark.parametrize("options", [{}, {"halflife": 3000}, {"degree": 3}], ids=str)
def test_a_large_batch_with_weights_and_gaps(options, rng):
    rows = 600_000
    keys, x = rng.integers(0, 50, rows), 1.8e9 + np.arange(rows)
    y, weights = np.sin(x / 1e5) + rng.normal(0, 0.1, rows), rng.choice([0, 1, 3.5], rows)
    y[rng.random(rows) < 0.05] = np.nan
    fleet = GroupedLeastSquares(**options)
    fleet.update_many(keys, x, y, weights=weights)
    for key in (0, 49):
        own, fit = keys == key, fleet[key]
        alone = by_array(Rows(x[own], y[own], weights[own]), **options)
        assert (fit.n, fit.n_skipped, fit.n_seen) == (alone.n, alone.n_skipped, alone.n_seen)
        ours, theirs = (
            [*f.coef, f.sigma, f.summary().aic, f.crossing(f.predict(x[-1] + 99))]
            for f in (fit, alone)
        )
        assert_allclose(ours, theirs, rtol=1e-10)


@pytest.mark.parametrize("make", [*LEAST_DIGITS, nearly_exact])
def test_a_large_unweighted_batch_keeps_its_digits(make, rng):
    (X, y), keys = make(rng, 200_000), rng.integers(0, 200, 200_000)
    y[rng.random(len(y)) < 0.05], keys[-1] = np.nan, 200
    fleet = GroupedLeastSquares()
    fleet.update_many(keys, X, y)
    assert fleet[200].n_seen == 1
    for key in (0, 199):
        own = (keys == key) & ~np.isnan(y)
        params, rss = exact_fit(X[own], y[own])
        assert digits(fleet[key].params, params) >= LEAST_DIGITS.get(make, 13)
        assert digits(fleet[key].rss, rss) >= 6
        assert (fleet[key].n, fleet[key].n_seen) == (own.sum(), (keys == key).sum())
    y[150_000] = 1e200
    with pytest.raises(ValueError, match="y at row 150000"):
        fleet.update_many(keys, X, y)


def test_each_key_has_its_own_clock():
    fleet = GroupedLeastSquares(window="10s")
    fleet.update_many(["a", "b", "b"], [0, 0, 1], [0, 0, 1], times=[100, 5, 6])
    assert fleet.table()["time"].tolist() == [100, 6]
    fleet.advance(15)
    assert fleet.table()["n"].tolist() == [1, 1]


def test_a_million_keys_take_under_250_bytes_each():
    fleet, keys = GroupedLeastSquares(), np.arange(10**6)
    for part in np.array_split(keys, 7):
        fleet.update_many(part, part, part)
    assert fleet._lsq_store._table.states.nbytes < 150 * len(
        keys
    )  # which leaves 100 for the directory


def test_four_real_motes():
    motes = pd.read_csv(data_file("real/suthaharan_single_hop_motes.csv"))
    fleet = GroupedLeastSquares()
    fleet.update_many(motes.mote_id, motes[["temperature", "indoor"]], motes.humidity)
    table = pd.DataFrame(fleet.table()).set_index("key")
    assert table.indoor.isna().all()
    for key, own in motes.groupby("mote_id"):
        expected = np.polyfit(own.temperature, own.humidity, 1)
        assert_allclose(table.loc[key, ["temperature", "intercept"]].astype(float), expected, 1e-10)


def test_a_table_of_some_keys(fleet):
    table = fleet.table([1, "b", 1])
    assert (table["key"].tolist(), table["x"].tolist()) == ([1, "b", 1], [-1, 2, -1])
    assert fleet.table({"b"})["n"].tolist() == [2] and not len(fleet.table([])["n"])
    with pytest.raises(KeyError, match="who"):
        fleet.table(["b", "who"])
    with pytest.raises(ValueError, match="keys must be one column"):
        fleet.table("b")


@pytest.mark.parametrize("change", ["update", "update_many", "advance", "del"])
def test_a_snapshot_copies_a_windows_rows_only_if_it_outlives_a_change(change, rng):
    fleet, x = GroupedLeastSquares(window="100000s"), np.arange(100_000.0)
    fleet.update_many(["a"] * len(x), x, rng.normal(size=len(x)), times=x)
    fleet.update("a", 1.0, 1.0, time=x[-1])
    expected = fleet["a"].to_bytes()
    assert fleet["a"].slope
    tracemalloc.start()
    snapshot = fleet["a"]
    assert snapshot.slope and tracemalloc.get_traced_memory()[1] < 20_000
    tracemalloc.stop()
    for step in range(1, 9):
        if change == "update":
            fleet.update("a", 5.0, 5.0, time=1e5 + step)
        elif change == "update_many":
            fleet.update_many(["a"] * 9, x[:9], x[:9], times=np.full(9, 1e5 + 9 * step))
        elif change == "advance":
            fleet.advance(1e5 + step)
        elif "a" in fleet:
            del fleet["a"]
    assert snapshot.to_bytes() == expected
