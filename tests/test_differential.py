"""Every route against the row pipeline, with odd rows at every kind of place.

Blocks are made tiny, so that a thousand rows have all the edges that millions would.
"""

import collections
import contextlib
import ctypes
import functools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import data_file
from routes import Rows

import streamlsq
from streamlsq import RLS, GroupedLeastSquares, LeastSquares, feeding_arrays
from streamlsq.engine import batches, routes, sizes
from streamlsq.engine.plan import plan_for
from streamlsq.engine.routes import by_blocks, by_keys, by_lanes, by_line, by_window, route
from streamlsq.kernels.batch.row_by_row import feed_rows
from streamlsq.kernels.stages.abilities import STAGES, Can, abilities_of
from streamlsq.options import Options

ROWS, EARLIER, LATER = 1100, 70, 30
TINY = {
    "WORTH_ACCELERATING": 0,
    "BLOCK_ROWS": 100,
    "SHORTEST_BLOCK": 16,
    "STRETCH_ROWS": 1,
    "ROUND_VALUES": 1,
    "KEYED_RUN_ROWS": 200,
    "ROWS_PER_KEYED_TERM": 1,
    "LINE_ROUTE_ROWS": math.inf,
    "BRIEF_LINE_ROWS": 0,
}
AS_A_LINE = TINY | {"LINE_ROUTE_ROWS": 0, "LINE_STRETCH_ROWS": 250}
ONLY_THE_PIPELINE = TINY | {"WORTH_ACCELERATING": math.inf}
IN_PLACE = {"BLOCK_ROWS": 100, "SHORTEST_BLOCK": 16, "WORTH_ACCELERATING": math.inf}

GUARDED = {"late": "skip", "max_gap": "1000s"}
# Features, and options.
GROWING = [
    (1, {}),
    (1, GUARDED),
    (1, {"halflife": 25}),
    (1, {"halflife": "25s", **GUARDED}),
    (3, {"min_samples": 40}),
    (3, {"ridge": 2.0, "fit_intercept": False}),
    (3, {"halflife": "25s", "late": "skip"}),
    (1, {"degree": 3}),
    (1, {"degree": 2, "period": (3.0, 1.1), "harmonics": 2}),
    (1, {"halflife": "25s", "min_samples": 30}),
]
WINDOWED = [
    (1, {"window": 21}),
    (1, {"window": 21, **GUARDED}),
    (1, {"window": "30s"}),
    (1, {"window": "30s", **GUARDED}),
    (3, {"window": 33, "halflife": "25s", **GUARDED}),
    (3, {"window": "30s", "halflife": 25, "late": "skip"}),
]
WITHOUT_ERROR_BARS = ("params", "forecast", "error", "fitted", "n")
WITH_ERROR_BARS = ("params", "stderr", "sigma", "r2", "low", "zscore")
CALLS = {"update_many": (), "track": WITHOUT_ERROR_BARS, "track errors": WITH_ERROR_BARS}


def _set(column, value, length=1):
    def spoil(rows, at):
        getattr(rows, column).reshape(len(rows.y), -1)[at : at + length, -1] = value

    return spoil


def _shift(seconds, length=1):
    def spoil(rows, at):
        rows.times[at : at + length] += seconds

    return spoil


ODD_VALUES = {
    "missing x": _set("X", np.nan),
    "infinite y": _set("y", np.inf),
    "missing for long": _set("y", np.nan, 110),
    "stuck": _set("X", 0.3, 110),
    "spike": _set("y", 1e6),
    "too large": _set("X", 1e101),
}
ODD_WEIGHTS = {
    "weightless": _set("weights", 0),
    "missing weight": _set("weights", np.nan),
    "heavy": _set("weights", 1e4),
    "negative weight": _set("weights", -1),
}
ODD_TIMES = {
    "missing time": _set("times", np.nan),
    "a little late": _shift(-12.5),
    "too late": _shift(-5000),
    "wild": _shift(1e6),
    "ahead": _shift(12.5),
    "a gap": _shift(200, ROWS + LATER),
    "the clock steps back": _shift(-20, ROWS + LATER),
    "years ahead": _shift(1e9),
    "years ahead for long": _shift(1e9, 110),
    "a long gap": _shift(5000, ROWS + LATER),
    "milliseconds": _shift(1e12),
}


def _stream(features, seed=0):
    rng, rows = np.random.default_rng(seed), EARLIER + ROWS + LATER
    X = rng.normal(2, 1, (rows, features))
    y = 1 + X.sum(axis=1) + rng.normal(size=rows)
    return Rows(X, y, rng.uniform(1, 2, rows), rng.integers(0, 5, rows).cumsum() / 2)


def _odd_streams(features, options, places):
    """Each kind of odd row, at each place in the middle part of a stream."""
    is_timed = any(isinstance(options.get(name), str) for name in ("window", "halflife", "max_gap"))
    clean = _stream(features)
    for kind, spoil in (ODD_VALUES | ODD_WEIGHTS | (ODD_TIMES if is_timed else {})).items():
        for place in places:
            rows = Rows(*(column.copy() for column in clean))
            spoil(rows, EARLIER + place)
            yield f"{kind} at {place}", rows if kind in ODD_WEIGHTS else rows._replace(weights=None)


@contextlib.contextmanager
def _sized(values):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in values.items():
            patch.setattr(sizes, name, value)
        yield


_KERNEL = ctypes.PYFUNCTYPE(*[ctypes.c_int64] * 7)


class Spy:
    """Which routes ran, where their blocks lay, and how many rows they left to the pipeline."""

    def __init__(self):
        self.ran, self.edges, self.piped = collections.Counter(), set(), 0


@pytest.fixture
def spy(monkeypatch):
    seen = Spy()
    plan_for.cache_clear()  # and with them, other tests' shortcuts

    def watch(owners, name, note):
        original = getattr(owners[0], name)

        def watched(*arguments):
            result = original(*arguments)
            note(result, *arguments)
            return result

        for owner in owners:
            monkeypatch.setattr(owner, name, watched)

    def piped(result, table, job, first, stop):
        seen.piped += stop - first

    @functools.cache
    def counting_kernel(spec):
        """In place of `feed_rows`, for the kernels that call it by its address."""
        kernel = _KERNEL(type(feed_rows).address(feed_rows, spec))
        return _KERNEL(lambda *words: piped(None, None, None, *words[-2:]) or kernel(*words))

    def counting_address(spec):
        return ctypes.cast(counting_kernel(spec), ctypes.c_void_p).value

    def cut_up(result, plan, job, cut):
        seen.edges.update((cut.first, cut.first + cut.length, cut.stop))

    def ran(name):
        return lambda result, *_: seen.ran.update([name] * (result is not False))

    watch([route, routes, by_blocks, by_lanes, by_window, by_keys, by_line], "run_pipeline", piped)
    watch([by_blocks, by_window], "summarise", cut_up)
    watch([batches], "_fed_in_place", ran("in place"))
    for each in routes.ROUTES:
        watch([type(each)], "run", ran(type(each).__name__))
    monkeypatch.setattr(feed_rows, "address", counting_address)
    monkeypatch.setattr(
        feeding_arrays, "add_shortcut", lambda *_: None
    )  # it would outlast the sizes
    streamlsq.set_threads(1)
    yield seen
    streamlsq.set_threads(None)


def _call(fit, rows, fields, keys):
    more = {"weights": rows.weights, "times": rows.times}
    if not fields:
        return fit.update_many(*keys, rows.X, rows.y, **more) or {}
    return fit.track(*keys, rows.X, rows.y, fields=fields, **more).to_dict()


def _state(fit):
    if isinstance(fit, GroupedLeastSquares):
        return np.concatenate([[key, *_state(own)] for key, own in fit.items()] or [[]])
    if isinstance(fit, RLS):
        return [*fit.coef, fit.n_skipped, fit.n_seen]
    clock = math.nan if fit.time is None else fit.time
    return [*fit.params, fit.rss, fit.zscore, fit.n, fit.n_skipped, fit.n_seen, clock]


def _outcome(start, rows, fields, keys, settings):
    """All that a fit says during a batch, after it, and as it goes on; or why it refused."""
    fit, (_, batch, later) = start.copy(), rows.parts([EARLIER, EARLIER + ROWS])
    try:
        with _sized(settings):
            said = _call(fit, batch, fields, [own[EARLIER:-LATER] for own in keys])
        said["state"] = _state(fit)
        with _sized(ONLY_THE_PIPELINE):
            onward = _call(fit, later, "params", [own[-LATER:] for own in keys])
    except ValueError as error:
        return str(error)
    return said | {f"later {name}": values for name, values in onward.items()}


def _assert_same(found, expected, label):
    if isinstance(expected, str) or isinstance(found, str):
        assert found == expected, label
        return
    assert found.keys() == expected.keys()
    ours, theirs = (np.concatenate(list(said.values())) for said in (found, expected))
    if not np.allclose(ours, theirs, rtol=1e-8, atol=1e-8, equal_nan=True):
        for name, values in expected.items():
            assert_allclose(found[name], values, rtol=1e-8, atol=1e-8, err_msg=f"{name}: {label}")


def _compare(make, features, options, fields, spy, route_name, *, keys=(), settings=TINY):
    """Returns how many streams were compared."""
    clean, count = _stream(features)._replace(weights=None), 0
    fed = make(**options)
    _call(fed, clean.part(0, EARLIER), (), [own[:EARLIER] for own in keys])
    _outcome(fed, clean, fields, keys, settings)
    edges = sorted(spy.edges) or [ROWS // 4, ROWS // 2 - 21, ROWS // 2, ROWS - 4]
    edges = {*edges[:3], edges[-1], ROWS - 1}
    places = sorted({0, 1, 5, 21, *edges, *(edge - 1 for edge in edges)})
    for start in (fed,) if settings is IN_PLACE else (make(**options), fed):
        for label, rows in [("clean", clean), *_odd_streams(features, options, places)]:
            expected = _outcome(start, rows, fields, keys, ONLY_THE_PIPELINE)
            spy.__init__()
            found = _outcome(start, rows, fields, keys, settings)
            label = f"{label}, after {start.n_seen} rows"  # noqa: PLW2901
            _assert_same(found, expected, label)
            count += 1
            if isinstance(expected, str):
                continue
            assert spy.ran[route_name], label
            # A stream that starts too far ahead leaves every later row behind the clock.
            is_behind = label.startswith(
                ("wild at 0,", "years ahead for long at 0,", "years ahead for long at 1,")
            )
            is_behind &= start.n_seen == 0
            is_piped = keys and (options or rows.weights is not None)
            assert is_behind or is_piped or spy.piped - LATER < 0.7 * ROWS, label
    return count


@pytest.fixture
def compare(spy, record_property):
    def compare(make, features, options, fields, route_name, **more):
        count = _compare(make, features, options, fields, spy, route_name, **more)
        record_property("streams", count)

    return compare


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(("features", "options"), GROWING + WINDOWED, ids=str)
def test_a_single_fit(features, options, call, compare):
    name = "ByWindow" if "window" in options else "ByLanes" if CALLS[call] else "ByBlocks"
    compare(LeastSquares, features, options, CALLS[call], name)


CORRELATED = [
    (1, {}),
    (3, {"fit_intercept": False}),
    (1, {"halflife": "25s", **GUARDED}),
    (1, {"degree": 2, "period": 3.0, "harmonics": 2, "halflife": 90}),
    (1, {"window": "30s", **GUARDED}),
]


@pytest.mark.parametrize(("features", "options"), CORRELATED, ids=str)
def test_correlated_noise(features, options, compare):
    name, options = "ByWindow" if "window" in options else "ByBlocks", options | {"noise": "ar1"}
    compare(LeastSquares, features, options, (), name)
    if name == "ByBlocks":
        compare(LeastSquares, features, options, (), "in place", settings=IN_PLACE)


LINES = [options for features, options in GROWING + WINDOWED if features == 1]
LINES = [options for options in LINES if "degree" not in options] + [{"min_samples": 90}]


@pytest.mark.parametrize("fields", [WITHOUT_ERROR_BARS, ("slope", "intercept")], ids=str)
@pytest.mark.parametrize("options", LINES, ids=str)
def test_a_line_in_stretches(options, fields, compare):
    compare(LeastSquares, 1, options, fields, "ByLine", settings=AS_A_LINE)


@pytest.mark.parametrize("fields", [(), WITHOUT_ERROR_BARS], ids=str)
@pytest.mark.parametrize("options", LINES, ids=str)
def test_a_line_in_place(options, fields, compare):
    compare(LeastSquares, 1, options, fields, "in place", settings=IN_PLACE)


@pytest.mark.parametrize(("features", "options"), GROWING[4:], ids=str)
def test_blocks_in_place(features, options, compare):
    compare(LeastSquares, features, options, (), "in place", settings=IN_PLACE)


@pytest.mark.parametrize("fields", [(), ("params", "error")], ids=str)
def test_a_filter(fields, compare):
    name = "ByLanes" if fields else "ByBlocks"
    compare(lambda **options: RLS(3, **options), 3, {"forgetting": 0.97}, fields, name)


KEYS = [np.random.default_rng(1).integers(0, 3, EARLIER + ROWS + LATER)]
KEYS[0][EARLIER + ROWS // 2 :: 7] = 3


@pytest.mark.parametrize(
    ("features", "options"), [(1, {}), (3, {}), (1, {"halflife": 25})], ids=str
)
def test_a_group(features, options, compare):
    compare(GroupedLeastSquares, features, options, (), "ByKeys", keys=KEYS)


@pytest.mark.parametrize("options", [{}, *(options for _, options in WINDOWED[1:3])], ids=str)
def test_a_group_in_place(options, compare):
    make = GroupedLeastSquares
    options = options | {"min_samples": 2}
    compare(make, 1, options, WITHOUT_ERROR_BARS, "in place", keys=KEYS, settings=IN_PLACE)


@pytest.mark.parametrize("options", [{"window": "30s", **GUARDED}, {"halflife": 25}], ids=str)
def test_columns_that_are_converted_a_block_at_a_time(options, spy):
    rows = _stream(1)
    rows = rows._replace(X=(rows.X * 100).astype(np.int16), weights=None)
    rows.times[EARLIER + 399 : EARLIER + 401] = np.nan
    outcome = (LeastSquares(**options), rows, WITHOUT_ERROR_BARS, ())
    found = _outcome(*outcome, TINY | {"CONVERTED_VALUES": 800})
    assert spy.ran.total() == 3
    _assert_same(found, _outcome(*outcome, ONLY_THE_PIPELINE), "")


@pytest.mark.parametrize("option", ["window", "halflife"])
def test_a_real_machine_whose_clock_steps_back(option, spy):
    path = data_file("real/machine_temperature_system_failure.csv")
    log = np.loadtxt(path, "M8[s],f8", delimiter=",", skiprows=1)
    rows, options = Rows(log["f0"], log["f1"]), {option: "6h", "time_unit": "h"}
    found = rows.track(LeastSquares(**options), ("slope", "forecast", "n"))
    assert spy.piped < len(log) / 5
    with _sized(ONLY_THE_PIPELINE):
        expected = rows.track(LeastSquares(**options), ("slope", "forecast", "n"))
    for name in ("slope", "forecast", "n"):
        assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-11, atol=1e-11)


def test_every_route_is_compared_here():
    assert {type(each).__name__ for each in routes.ROUTES} == {
        "ByLine",
        "ByBlocks",
        "ByLanes",
        "ByWindow",
        "ByKeys",
    }


def test_an_option_that_declares_nothing_gets_the_pipeline(monkeypatch, spy):
    monkeypatch.delitem(STAGES, "min_samples")
    assert abilities_of(Options.checked({"min_samples": 777})) == Can(0)
    with _sized(TINY):
        fit = _stream(1).feed(LeastSquares(min_samples=777))
    assert not spy.ran
    with pytest.raises(ValueError, match="cannot merge fits that use min_samples"):
        fit + fit
