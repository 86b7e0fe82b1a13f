"""The commands, in this process where they can be and as real processes where they must."""

import csv
import io
import json
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import data_file

import streamlsq
from streamlsq.cli import flags
from streamlsq.options import Keywords

XY = ("-y", "y", "-x", "x")


@pytest.fixture
def log(rng, tmp_path):
    log = pd.DataFrame({"x": rng.normal(size=60), "site": ["a", "b"] * 30})
    log["y"], log["w"] = 2 * log.x + rng.normal(size=60), rng.uniform(1, 2, 60)
    log["t"] = pd.date_range("2027-01-13", periods=60, freq="min")
    for name, rows in {"log": log, "first": log[:25], "rest": log[25:]}.items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    return log


def test_every_model_option_is_a_flag(command):
    for name in ("fit", "track", "dashboard"):
        usage = command(name, "--help")
        assert "Examples:" in usage
        for option in Keywords.__annotations__:
            assert "--" + option.replace("fit_", "no_").replace("_", "-") in usage
    assert flags.model_options(dict.fromkeys(Keywords.__annotations__)) == {}


def test_fit_prints_the_librarys_summary(command, log):
    fit = streamlsq.LeastSquares(window="30min")
    fit.update_many(log.x, log.y, weights=log.w, times=log.t)
    arguments = ("fit", "first.csv", "rest.csv", *XY, "--weight", "w", "--time", "t")
    assert command(*arguments, "--window", "30min").rstrip() == str(fit.summary())
    printed = json.loads(command(*arguments, "--window", "30min", "--json"))
    assert_allclose(printed["stderr"], fit.stderr, 1e-12)


def test_without_x_it_is_the_time_or_the_row_number(command, log):
    slope = np.polyfit(range(60), log.y, 1)[0]
    for more in ((), ("--time", "t", "--time-unit", "min")):
        printed = json.loads(command("fit", "first.csv", "rest.csv", "-y", "y", "--json", *more))
        assert printed["params"][1] == pytest.approx(slope)


@pytest.mark.parametrize("by", [(), ("--by", "site")])
def test_saved_fits_resume_merge_and_show(by, command, log):
    whole = command("fit", "log.csv", *XY, *by)
    for name in ("first", "rest"):
        command("fit", f"{name}.csv", *XY, *by, "--save", f"{name}.lsq")
    command("merge", "first.lsq", "rest.lsq", "-o", "total.lsq")
    assert command("show", "total.lsq") == whole
    assert command("fit", "rest.csv", *XY, *by, "--resume", "first.lsq") == whole


def test_plot(command, log, tmp_path):
    command("fit", "log.csv", *XY, "--by", "site", "--plot", "out.png")
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_track_writes_a_line_per_row(suffix, command, log, tmp_path):
    command("track", "log.csv", *XY, "--by", "site", "--fields", "params,n", "-o", f"out.{suffix}")
    read = {"csv": pd.read_csv, "jsonl": lambda path: pd.read_json(path, lines=True)}
    written = read.get(suffix, pd.read_parquet)(tmp_path / f"out.{suffix}")
    assert list(written) == ["key", "intercept", "x", "n"] and (written.key == log.site).all()
    assert_allclose(written.x, streamlsq.GroupedLeastSquares().track(log.site, log.x, log.y).slope)


def test_names_and_keys_stay_text_in_a_spreadsheet(command, tmp_path):
    (tmp_path / "log.csv").write_text('k,=x,y\n=cmd(),1,1\n"a,""b",1,1\n007,1,1\n-5,1,1\n')
    written = command("track", "log.csv", "-y", "y", "-x", "=x", "--by", "k")
    header, *rows = csv.reader(io.StringIO(written))
    assert header[2] == "'=x"
    assert [row[0] for row in rows] == ["'=cmd()", 'a,"b', "007", "-5"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit absent.csv -y y", "does not exist"),
        ("fit log.csv -y nope", "no column 'nope'; the columns are 'x', 'site', 'y'"),
        ("fit log.csv -y site -x x", "mostly unreadable"),
        ("fit log.csv -y y --window 5m", "m is ambiguous"),
        ("fit log.csv -y y --window 5min", "--time is required"),
        ("fit log.csv -y y --weight x", "in data row"),
        ("fit log.csv -y y --errors hc1", "needs --diagnostics"),
        ("track log.csv -y y -o log.csv", "also an input"),
        ("track log.csv -y y --fields slop", "'slop'"),
        ("show log.csv", "not a saved streamlsq state"),
        ("dashboard", "either FILE or --demo"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message, command, log):
    assert message in command(*arguments.split(), fails=True)


@pytest.mark.parametrize(
    ("name", "arguments", "skipped", "x", "y"),
    [
        ("co2_weekly_mlo.csv", "--na -999.99", lambda row: row < 51, "decimal", "1 year ago"),
        ("machine_temperature_system_failure.csv", "", 0, "timestamp", "value"),
        ("nile.csv", "", 0, "year", "volume"),
        ("suthaharan_single_hop_motes.csv", "", 0, "temperature", "humidity"),
        ("weather_logger.dat", "", [0, 2, 3], "AirT_C_Avg", "RH"),
    ],
)
def test_real_files(name, arguments, skipped, x, y, command):
    path = data_file(f"real/{name}")
    table = pd.read_csv(path, skiprows=skipped, na_values=[-999.99, "NAN"])[[x, y]].dropna()
    if x == "timestamp":
        table[x] = (pd.to_datetime(table[x]) - pd.Timestamp(0)).dt.total_seconds()
    printed = json.loads(command("fit", str(path), "-x", x, "-y", y, "--json", *arguments.split()))
    assert printed["n"] == len(table)
    assert_allclose(printed["params"], np.polyfit(table[x], table[y], 1)[::-1], 1e-8)


def _spawn(*arguments, folder):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-m", "streamlsq", *arguments]
    return subprocess.Popen(command, cwd=folder, text=True, bufsize=1, **pipes)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_live_pipe_answers_each_row_and_a_signal_saves_the_fit(ending, tmp_path):
    with _spawn("track", "-", *XY, "--checkpoint", "fit.lsq", folder=tmp_path) as process:
        process.stdin.write("x;y\n0;1,5\n")
        assert [process.stdout.readline() for _ in range(2)] == ["intercept,x,forecast\n", ",,\n"]
        process.stdin.write("1;3,5\n")
        assert process.stdout.readline() == "1.5,2,\n"
        process.send_signal(ending)
        assert (process.wait(), process.stderr.read()) == (128 + ending, "")
    assert streamlsq.load(tmp_path / "fit.lsq").slope == 2


def test_follow_waits_for_a_line_to_be_finished(tmp_path):
    with (tmp_path / "log.csv").open("w") as file:
        print("x,y\n0,1\n1,1", end="", file=file, flush=True)
        with _spawn("track", "log.csv", *XY, "--follow", folder=tmp_path) as process:
            assert [process.stdout.readline() for _ in range(2)][1] == ",,\n"
            print("1", file=file, flush=True)
            line = process.stdout.readline()
            process.terminate()
    assert line == "1,10,\n"


def test_a_closed_output_ends_it_quietly(tmp_path):
    (tmp_path / "log.csv").write_text("x,y\n" + "1,2\n3,5\n" * 100_000)
    with _spawn("track", "log.csv", *XY, folder=tmp_path) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (0, "")


@pytest.mark.parametrize("flags", [("--time-unit", "h"), ("--period", "1d", "--period", "1w")])
def test_track_takes_the_options_that_need_timestamps(flags, command, tmp_path):
    (tmp_path / "log.csv").write_text("t,v\n2027-01-01T00:00,1\n2027-01-01T01:00,2\n")
    assert command("track", "log.csv", "-y", "v", "--time", "t", *flags).count("\n") == 3
