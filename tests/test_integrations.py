"""Dask, scikit-learn and matplotlib."""

import os
from pathlib import Path

import dask
import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import streamlsq.dask
from streamlsq import GroupedLeastSquares, LeastSquares, plot
from streamlsq.sklearn import StreamingRegressor


@pytest.fixture(scope="module")
def cluster():
    workers = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with workers, Client(workers) as client:
        yield client


@pytest.fixture
def log(rng):
    log = pd.DataFrame({"x": rng.normal(size=2000), "t": np.arange(2000.0)})
    log["y"], log["w"] = 2 * log.x + rng.normal(size=2000), rng.uniform(1, 2, 2000)
    log["site"] = rng.choice(["north", "south"], 2000)
    return log


@pytest.mark.parametrize("options", [{}, {"halflife": 300}, {"window": "700s"}], ids=str)
def test_dask_equals_one_process_despite_empty_partitions(options, log, cluster):
    frame = dd.from_pandas(log, npartitions=20)
    frame, log = (rows[(rows.t > 250) & (abs(rows.t - 1500) > 150)] for rows in (frame, log))
    columns = {"x": "x", "y": "y", "weight": "w", "time": "t"}
    fit, fleet = LeastSquares(**options), GroupedLeastSquares(**options)
    fit.update_many(log.x, log.y, weights=log.w, times=log.t)
    fleet.update_many(log.site, log.x, log.y, weights=log.w, times=log.t)
    assert_allclose(streamlsq.dask.fit(frame, **columns, **options).params, fit.params, 1e-11)
    by_site = streamlsq.dask.fit(frame, **columns, by="site", **options)
    assert list(by_site) == list(fleet)
    assert_allclose(by_site.table()["x"], fleet.table()["x"], 1e-11)


def test_dask_survives_a_worker_that_dies_midway(log, cluster, tmp_path):
    marker = str(tmp_path / "died")

    def die_once(partition):
        if partition.t.iloc[0] == 1000 and not Path(marker).exists():
            Path(marker).touch()
            os._exit(1)
        return partition

    frame = dd.from_pandas(log, npartitions=20)
    fit = streamlsq.dask.fit(frame.map_partitions(die_once, meta=frame), x="x", y="y")
    assert Path(marker).exists() and fit.n == len(log)
    assert_allclose(fit.params, np.polyfit(log.x, log.y, 1)[::-1], 1e-11)


def test_dask_names_a_mistake_before_any_work(log):
    frame = dd.from_pandas(log, npartitions=2)
    with pytest.raises(ValueError, match=r"lacks the columns \['z'\]"):
        streamlsq.dask.fit(frame, x="z", y="y")
    with pytest.raises(ValueError, match="huber"):
        streamlsq.dask.fit(frame, x="x", y="y", huber=1.345)


def test_the_regressor_passes_scikit_learns_checks():
    check_estimator(StreamingRegressor())


def test_the_regressor_in_chunks_and_in_a_pipeline_equals_linear_regression(rng):
    X, y, weights = rng.normal(size=(90, 4)), rng.normal(size=90), rng.uniform(1, 2, 90)
    model, expected = StreamingRegressor(), LinearRegression().fit(X, y, weights)
    for chunk in np.array_split(np.arange(90), 31):
        model.partial_fit(X[chunk], y[chunk], weights[chunk])
    assert_allclose([model.intercept_, *model.coef_], [expected.intercept_, *expected.coef_], 1e-10)
    pipeline = make_pipeline(StandardScaler(), StreamingRegressor()).fit(X, y)
    assert_allclose(pipeline.predict(X), LinearRegression().fit(X, y).predict(X), 1e-9)


@pytest.fixture
def ax():
    figure, ax = plt.subplots()
    yield ax
    figure.canvas.draw()
    plt.close(figure)


def test_a_fits_picture_shows_its_curve_and_takes_names_as_text(ax):
    stamps, y = pd.date_range("2027", periods=5, freq="D", tz="Asia/Tokyo"), [1, 2, 4, 4, 5]
    fit = LeastSquares()
    fit.update_many({"$\\bad{$": stamps}, y)
    assert plot.fit(fit, stamps, y, ax=ax) is ax
    assert ax.lines[1].get_ydata()[[0, -1]] == pytest.approx([1.2, 5.2])


def test_a_long_tracks_picture_is_thinned_but_keeps_its_spikes(ax, rng):
    x, y = rng.normal(size=(2, 300_000))
    y[123_456] = 1000
    track = LeastSquares(window=50).track(x, y, fields=("params", "stderr", "error"))
    plot.errors(track, ax=plot.paths(track, ax=ax), alarms=y > 100)
    slopes, errors = (line.get_ydata() for line in ax.lines)
    assert len(errors) < 10_000 and np.nanmax(errors) == np.nanmax(track.error)
    assert np.nanmin(slopes) == np.nanmin(track.slope)


def test_dask_takes_any_sequence_of_names(log):
    frame = dd.from_pandas(log, npartitions=2)
    with dask.config.set(scheduler="synchronous"):
        expected = streamlsq.dask.fit(frame, x="x", y="y").to_bytes()
        for x in (
            frame.columns[:1],
            np.array(["x"]),
            pd.Series(["x"]),
            pa.array(["x"]),
            {"x": 0}.keys(),
        ):
            assert streamlsq.dask.fit(frame, x=x, y="y").to_bytes() == expected


HIDDEN_NULLS = [np.ma.array([1, 3, 9], mask=[0, 0, 1]), pa.array([1, 3, None]).dictionary_encode()]


@pytest.mark.parametrize("y", HIDDEN_NULLS, ids=["masked", "Arrow"])
def test_hidden_nulls_are_neither_fitted_by_the_regressor_nor_drawn(y, ax):
    with pytest.raises(ValueError, match="y has missing entries"):
        StreamingRegressor().fit([[0], [1], [2]], y)
    model = LeastSquares()
    model.update_many([0, 1, 2], y)
    assert_allclose(plot.fit(model, [0, 1, 2], y, ax=ax).lines[0].get_ydata(), [1, 3, np.nan])


@pytest.mark.parametrize("is_given", [True, False])
def test_a_plots_band_follows_the_weights(is_given, rng):
    x = rng.uniform(0, 1, 4000)
    noise = 20 + 40 * x
    y, fit = 100 * x + noise * rng.normal(size=4000), LeastSquares()
    fit.update_many(x, y, weights=noise**-2)
    (band,) = plot.fit(fit, x, y, weight=noise**-2 if is_given else None).collections
    inside = band.get_paths()[0].contains_points(np.column_stack([x, y]))
    assert inside.mean() == pytest.approx(0.95, abs=0.015)


def test_the_regressor_predicts_with_a_constant_feature():
    assert StreamingRegressor().fit([[1], [1]], [2, 4]).predict([[5]]) == pytest.approx([3])
