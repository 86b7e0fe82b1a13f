"""Many keys, many workers, large files, live pipes and the dashboard."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc
from functools import partial
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import polars as pl
import psutil
from distributed import Client, LocalCluster
from playwright.sync_api import sync_playwright

import streamlsq.dask
from bench.timing import print_header, print_row, race, sample
from streamlsq import GroupedLeastSquares, LeastSquares
from streamlsq.dashboard import Dashboard

COMMAND = [sys.executable, "-m", "streamlsq"]
XY = ["-y", "y", "-x", "x"]
READER = "import sys, pyarrow.csv; sum(map(len, pyarrow.csv.open_csv(sys.argv[1])))"


def _frame(rows, seed=0):
    X, y = sample(rows, 1, seed)
    return pl.DataFrame({"x": X[:, 0], "y": y})


def _peak_megabytes(processes, work):
    """The largest of the processes' memory while `work` runs."""
    thread, peak = threading.Thread(target=work), 0
    thread.start()
    while thread.is_alive():
        peak = max(peak, *(process.memory_info().rss for process in processes))
        time.sleep(0.02)
    return peak / 1e6


def _keys(count=10**6):
    fleet, keys = GroupedLeastSquares(), np.arange(count)
    fleet.update_many(keys[:9], keys[:9], keys[:9])
    tracemalloc.start()
    for part in np.array_split(keys, 10):
        fleet.update_many(part, part, part)
    size = tracemalloc.get_traced_memory()[0] / count - sys.getsizeof(count)
    tracemalloc.stop()
    print_row("a million keys, 1 feature", f"{size:.0f} bytes a key, beside the key")


def _dask(folder, files=50):
    for number in range(files):
        _frame(2_000_000, number).write_parquet(folder / f"{number:02}.parquet")
    paths = sorted(folder.glob("*.parquet"))
    for workers, label in {1: "one worker", 2: "two workers"}.items():
        os.environ["STREAMLSQ_THREADS"] = "1"
        cluster = LocalCluster(
            n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )
        del os.environ["STREAMLSQ_THREADS"]
        with cluster, Client(cluster) as client:
            processes = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
            tenth, whole = (
                partial(streamlsq.dask.fit, dd.read_parquet(some), x="x", y="y")
                for some in (paths[: files // 10], paths)
            )
            peaks = [_peak_megabytes(processes, work) for work in (tenth, whole)]
            seconds = race({"whole": whole}, rounds=3)["whole"]
        memory = "{:.0f} MB a worker at 1e7 rows, {:.0f} MB at 1e8".format(*peaks)
        print_row(f"Dask, 1e8 Parquet rows, {label}", f"{seconds:.1f} s; {memory}")


def _csv(folder, rows=10_000_000):
    _frame(rows).write_csv(path := folder / "rows.csv", float_precision=6)
    run = partial(subprocess.run, stdout=subprocess.DEVNULL, check=True)
    commands = {
        "fit": partial(run, [*COMMAND, "fit", path, *XY]),
        "reader": partial(run, [sys.executable, "-c", READER, path]),
    }
    ours, reader = race(commands, rounds=3).values()
    print_row("`fit`, a CSV of 1e7 rows", f"{ours:.2f} s; pyarrow's reader alone {reader:.2f} s")
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as source:
        start = time.perf_counter()
        run([*COMMAND, "track", "-", *XY], stdin=source.stdout)
    print_row("`track`, a fast pipe", f"{rows / (time.perf_counter() - start):,.0f} rows a second")


def _live_pipe():
    pipes, waits = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}, []
    with subprocess.Popen([*COMMAND, "track", "-", *XY], text=True, bufsize=1, **pipes) as process:
        process.stdin.write("x,y\n0.5,1.5\n")
        process.stdout.readline(), process.stdout.readline()
        for row in range(300):
            time.sleep(0.01)
            start = time.perf_counter()
            process.stdin.write(f"{row}.5,{row}.25\n")
            process.stdout.readline()
            waits.append(1000 * (time.perf_counter() - start))
    print_row("`track`, a live pipe", f"{np.median(waits):.1f} ms a row; slowest {max(waits):.0f}")


def _dashboard(seconds=60, batch=2000, rate=100_000):
    fit, (X, y) = LeastSquares(window=5000), sample(batch, 1)
    with Dashboard(fit) as board, sync_playwright() as playwright:
        board.update_many(X, y)
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--disable-background-networking", "--disable-component-update"],
        ).new_page()
        page.goto(board.url)
        tile, tools = page.get_by_text("seen,"), page.context.new_cdp_session(page)
        tile.wait_for(timeout=120_000)
        start = time.perf_counter()

        def feed():
            for turn in range(seconds * rate // batch):
                time.sleep(max(start + turn * batch / rate - time.perf_counter(), 0))
                board.update_many(X, y)

        (feeder := threading.Thread(target=feed)).start()
        lags, sizes = [], []
        while feeder.is_alive():
            shown = int(tile.inner_text().split()[0].replace(",", ""))
            lags.append((fit.n_seen - shown) / rate)
            if time.perf_counter() - start > (len(sizes) + 1) * 0.3 * seconds:
                tools.send("HeapProfiler.collectGarbage")
                heap = tools.send("Runtime.getHeapUsage")["usedSize"]
                sizes.append(f"{psutil.Process().memory_info().rss / 1e6:.0f}/{heap / 1e6:.0f}")
            time.sleep(0.27)
        achieved = fit.n_seen / (time.perf_counter() - start)
    behind = f"{np.median(lags):.2f} s behind, at most {max(lags):.2f}"
    memory = f"server/page MB over a minute: {', '.join(sizes)}"
    print_row(f"dashboard at {achieved:,.0f} rows a second", f"{behind}; {memory}")


def main():
    print_header("job", "result")
    _dashboard()
    _keys()
    _live_pipe()
    with tempfile.TemporaryDirectory() as folder:
        _csv(Path(folder))
        _dask(Path(folder))
