"""Fit a folder of Parquet files on a Dask cluster. Only the fits' states cross the network."""

import tempfile

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client

import streamlsq.dask

if __name__ == "__main__":
    rng = np.random.default_rng(10)
    cluster = Client(n_workers=2, host="127.0.0.1", dashboard_address=None)
    with tempfile.TemporaryDirectory() as folder, cluster:
        for day in range(6):
            log = pd.DataFrame(
                {"host": rng.integers(1, 4, 10_000), "users": rng.poisson(90, 10_000)}
            )
            log["load"] = 0.01 * log.host * log.users + rng.normal(0, 0.1, len(log))
            log.to_parquet(f"{folder}/day{day}.parquet")

        fleet = streamlsq.dask.fit(dd.read_parquet(folder), x="users", y="load", by="host")
    print(pd.DataFrame(fleet.table()).to_string(index=False))
