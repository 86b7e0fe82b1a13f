"""Files as people save them give the result of a clean one, or a message with the cause."""

import gzip
import json
import re

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamlsq.cli.parsing import streams

CLEAN = """time,load,temp
2027-01-02 09:30:00,1.5,1020.25
2027-01-03 13:00:00,-2.25,1007.5
2027-01-12 00:15:00,4,1051.125
2027-01-13 12:45:00,0.5,1030.75
2027-02-01 18:00:00,7.75,1102.5
"""
FIT = ("fit", "log", "-y", "temp", "-x", "time", "-x", "load", "--json")
HEADER, BODY = CLEAN.split("\n", 1)


def _dates(spell):
    spelt = spell if callable(spell) else lambda moment: moment.strftime(spell)
    return re.sub(r"2027\S+ [\d:]+", lambda cell: spelt(pd.Timestamp(cell[0])), CLEAN)


def _json_lines(text):
    rows = (
        dict(zip(HEADER.split(","), line.split(","), strict=True)) for line in text.splitlines()
    )
    return "".join(re.sub(r'"(-?[\d.]+)"', r"\1", json.dumps(row)) + "\n" for row in rows)


SAME = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": _dates("%Y-%m-%dT%H:%M").replace(",", "   "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": re.sub(r",1(\d{3}\.\d+)", r',"1,\1"', CLEAN),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "names in another case": " Time , LOAD,Temp \n" + BODY,
    "padded cells": CLEAN.replace(",", " ,  "),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "a title": "Boiler 3, 2027\n# exported, today\n\n" + CLEAN,
    "a commented header": "# " + CLEAN,
    "units": f"{HEADER}\nUTC,kW,°C\n{BODY}",
    "a repeated header": CLEAN.replace("7.5\n", f"7.5\n{HEADER}\n"),
    "notes over two lines": HEADER + ",note\n" + BODY.replace("\n", ',"a,\nb"\n'),
    "ledger signs": CLEAN.replace("-2.25", "(2.25)"),
    "day first": _dates("%d/%m/%Y %H:%M"),
    "month first": _dates("%m/%d/%Y %I:%M %p"),
    "named months": _dates("%d %b %Y %H:%M"),
    "offsets": _dates(lambda t: t.tz_localize("UTC").tz_convert("Asia/Kolkata").isoformat()),
    "a late offset": CLEAN.replace("18:00:00", "19:00:00+01:00"),
    "JSON Lines": _json_lines(BODY),
}


@pytest.fixture
def fit(command, tmp_path):
    def run(content, *arguments, fails=False):
        (tmp_path / "log").write_bytes(content.encode() if isinstance(content, str) else content)
        printed = command(*FIT, *arguments, fails=fails)
        return printed if fails else json.loads(printed)

    return run


@pytest.mark.parametrize("block", [2**23, 7], ids=["whole", "in dribs and drabs"])
@pytest.mark.parametrize("form", SAME)
def test_the_same_result_as_a_clean_file(form, block, fit, monkeypatch):
    expected = fit(CLEAN)
    monkeypatch.setattr(streams, "_BLOCK_BYTES", block)
    assert fit(SAME[form]) == expected


def test_gzip_and_parquet(fit, tmp_path):
    expected = fit(CLEAN)
    parquet = pd.read_csv(tmp_path / "log", parse_dates=["time"]).to_parquet()
    assert fit(gzip.compress(CLEAN.encode())) == fit(parquet) == expected


@pytest.mark.parametrize(
    ("content", "flag", "value"),
    [
        (_dates("%y/%m/%d %H:%M"), "--time-format", "%y/%m/%d %H:%M"),
        (_dates(lambda t: str(t.to_julian_date() - 2415018.5)), "--time-format", None),
        (CLEAN.encode("utf-16"), "--encoding", "utf-16"),
        (f"°C\n{CLEAN}".encode("cp1252"), "--encoding", "cp1252"),
        (CLEAN.replace(",", "~"), "--delimiter", "~"),
        ("time;load;temp\n1;1,234;5\n2;2,345;6\n", "--decimal", None),
        ("time,load,temp\n01/02/2024,1,5\n02/02/2024,2,6\n", "--time-format", None),
        (BODY, "--no-header", None),
    ],
)
def test_what_is_ambiguous_names_the_flag_that_settles_it(content, flag, value, fit):
    assert flag in fit(content, fails=True)
    if value:
        assert fit(content, flag, value) == fit(CLEAN)


@pytest.mark.parametrize(
    "row",
    ["2027-03-01,broken,5", "#N/A,1,5", "2027-03-01,1,5,5", "Total,11.5,5212", "2027-03-01,1,-99"],
)
def test_a_bad_row_is_skipped_and_counted(row, fit):
    expected = fit(CLEAN) | {"n_skipped": 1}
    assert fit(CLEAN + row, "--na", "-99") == expected


def test_parquet_text_may_be_string_views(command, tmp_path):
    text = {"k": ["a", "a"], "x": ["0", "1"], "y": ["1", "3"]}
    views = {name: pa.array(cells, pa.string_view()) for name, cells in text.items()}
    for name, columns in {"plain": text, "views": views}.items():
        pq.write_table(pa.table(columns), tmp_path / name)
    flags = ("-y", "y", "-x", "x", "--by", "k", "--json")
    assert command("fit", "views", *flags) == command("fit", "plain", *flags)


def test_the_first_unreadable_cell_is_shown(command, tmp_path):
    (tmp_path / "log").write_text(CLEAN + "2027-03-01,broken,5")
    command(*FIT)
    assert "'broken' in data row 6" in command.warnings


def test_late_fractions_and_nanoseconds_are_kept(command, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "_BLOCK_BYTES", 2**12)
    (tmp_path / "log").write_text("y\n" + "0\n" * 49_999 + "0.4\n")
    level = json.loads(command("fit", "log", "-y", "y", "--degree", "0", "--json"))["params"]
    assert level == pytest.approx([8e-6])
    for stamp in ("2027-01-01T00:00:00.00000000", "180000000000000000"):
        (tmp_path / "log").write_text(f"t,y\n{stamp}1,1\n{stamp}3,2\n")
        unit = ("--time-unit", "ns") * (":" in stamp)
        printed = command("fit", "log", "-y", "y", "-x", "t", *unit, "--json")
        assert json.loads(printed)["params"][1] == 0.5
