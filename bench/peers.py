"""The peers for each job. Each gets the layout it likes, and returns its last first slope."""

import math

import duckdb
import numbagg
import numpy as np
import polars as pl
import polars_ds
import rheon.polars
import screamer

HALFLIFE = 500
WINDOW = 1000
SCREAMER_WIDEST = 16


class Data:
    def __init__(self, X, y, keys=None):
        self.X, self.y, self.keys = X, y, keys
        self.columns = list(np.ascontiguousarray(X.T))
        self.names = [f"x{j}" for j in range(X.shape[1])]
        self.frame = pl.DataFrame({**dict(zip(self.names, self.columns, strict=True)), "y": y})
        if keys is not None:
            self.frame = self.frame.with_columns(key=keys)
        self.database = duckdb.connect()
        self.database.register("arrow_rows", self.frame.to_arrow())
        self.database.execute("create table stored_rows as select * from arrow_rows")


def _numpy(data):
    X = data.X - data.X.mean(axis=0)
    return np.linalg.solve(X.T @ X, X.T @ (data.y - data.y.mean()))[0]


def _duckdb(table):
    def run(data):
        return data.database.execute(f"select regr_slope(y, x0) from {table}").fetchone()[0]

    return run


def _duckdb_by_key(table):
    def run(data):
        query = f"select key, regr_slope(y, x0) as slope from {table} group by key"
        return data.database.execute(query).fetchnumpy()["slope"].mean()

    return run


def _polars_ds(function, **options):
    def run(data):
        last = data.frame.select(function(*data.names, target="y", add_bias=True, **options))[-1, 0]
        return last["coeffs"][0] if isinstance(last, dict) else last[0]

    return run


def _rheon(**options):
    def run(data):
        spec = rheon.spec.rls(
            "fit", targets=["y"], features=data.names, delta=1e-9, coef_every=0, **options
        )
        return rheon.polars.ModelBank([spec]).fit_predict(data.frame)["fit"][-1]["coef"][1]

    return run


def _screamer(make):
    return lambda data: make(len(data.names))(data.y, *data.columns)[-1, 4]


def _screamer_line(make):
    return lambda data: make()(data.y, data.columns[0])[-1]


def _numbagg(data):
    x = data.columns[0]
    return (numbagg.move_cov(x, data.y, window=WINDOW) / numbagg.move_var(x, window=WINDOW))[-1]


def _screamer_rows(data):
    if len(data.names) == 1:
        operator = screamer.EwBeta(halflife=1e12)
        for y, x in data.peer_rows:
            slope = operator(y, x)
        return slope
    operator = screamer.ExpandingMultiRegression(len(data.names))
    for row in data.peer_rows:
        results = operator(*row)
    return results[4]


ANY = math.inf

# Job: name, the most features that it takes, and how it is run.
PEERS = {
    "array": [
        ("NumPy", ANY, _numpy),
        ("polars_ds", ANY, _polars_ds(polars_ds.lin_reg)),
        ("DuckDB", 1, _duckdb("stored_rows")),
    ],
    "growing": [
        ("screamer EwBeta", 1, _screamer_line(lambda: screamer.EwBeta(halflife=1e12))),
        ("screamer", SCREAMER_WIDEST, _screamer(screamer.ExpandingMultiRegression)),
        ("rheon", ANY, _rheon(half_life=math.inf)),
        ("polars_ds", ANY, _polars_ds(polars_ds.recursive_lin_reg, start_with=200)),
    ],
    "decayed": [
        ("screamer EwBeta", 1, _screamer_line(lambda: screamer.EwBeta(halflife=HALFLIFE))),
        (
            "screamer",
            SCREAMER_WIDEST,
            _screamer(lambda k: screamer.EwMultiRegression(k, halflife=HALFLIFE)),
        ),
        ("rheon", ANY, _rheon(half_life=HALFLIFE)),
    ],
    "window": [
        ("numbagg", 1, _numbagg),
        ("screamer RollingBeta", 1, _screamer_line(lambda: screamer.RollingBeta(WINDOW))),
        (
            "screamer",
            SCREAMER_WIDEST,
            _screamer(lambda k: screamer.RollingMultiRegression(WINDOW, k)),
        ),
        ("polars_ds", ANY, _polars_ds(polars_ds.rolling_lin_reg, window_size=WINDOW)),
    ],
    "rows": [("screamer", SCREAMER_WIDEST, _screamer_rows)],
    "keyed array": [
        ("DuckDB", 1, _duckdb_by_key("stored_rows")),
        ("DuckDB on Arrow", 1, _duckdb_by_key("arrow_rows")),
    ],
    "keyed track": [("rheon", ANY, _rheon(half_life=math.inf, group="key"))],
}
