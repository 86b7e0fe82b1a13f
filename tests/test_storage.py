"""The saved format: old files open, and damaged ones are refused."""

import contextlib
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saved_states import MAKERS, SAVED_ROWS, SINCE_FORMAT_2, feed
from scipy import stats

import streamlsq
from streamlsq import LeastSquares
from streamlsq.storage import envelope

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize("name", MAKERS)
def test_a_file_of_format_1_opens_whole(name):
    data = (SAVED / f"format1_{name}.lsq").read_bytes()
    again = streamlsq.from_bytes(data)._saved().arrays
    for array, values in envelope._parse(*envelope.checked_body(data)).arrays.items():
        assert_array_equal(again[array], values, array)


@pytest.mark.parametrize("name", [name for name in MAKERS if name not in ("huber", "alarm")])
def test_a_file_of_format_1_goes_on(name):
    loaded, fresh = streamlsq.load(SAVED / f"format1_{name}.lsq"), MAKERS[name]()
    feed(fresh, 0, SAVED_ROWS)
    assert type(loaded) is type(fresh)
    assert_allclose(*(feed(state, SAVED_ROWS, SAVED_ROWS + 9) for state in (loaded, fresh)), 1e-9)


@pytest.mark.parametrize("name", MAKERS | SINCE_FORMAT_2)
def test_a_file_of_format_2_opens_whole_and_goes_on(name):
    data, fresh = (SAVED / f"format2_{name}.lsq").read_bytes(), (MAKERS | SINCE_FORMAT_2)[name]()
    loaded = streamlsq.from_bytes(data)
    assert loaded.to_bytes() == data
    feed(fresh, 0, SAVED_ROWS)
    assert_allclose(*(feed(state, SAVED_ROWS, SAVED_ROWS + 9) for state in (loaded, fresh)), 1e-9)


def test_a_huber_fit_of_format_1_goes_on_with_its_own_scale():
    fit = streamlsq.load(SAVED / "format1_huber.lsq")
    limit = 1.345 * np.median(fit._saved().arrays["huber.recent"]) / stats.norm.ppf(0.75)
    before = fit.moments().weight
    error = fit.update({"load": 3.0}, 1000.0)
    assert fit.moments().weight - before == pytest.approx(limit / error)


def test_an_alarm_of_format_1_goes_on_from_its_sums():
    alarm = streamlsq.load(SAVED / "format1_alarm.lsq")
    sums = alarm._saved().arrays
    sign, level = max((1, sums["upper"][0]), (-1, sums["lower"][0]), key=lambda pair: pair[1])
    assert level > 0 and not alarm.copy().update(sign * (3.49 - level))
    assert alarm.update(sign * (3.51 - level)) and alarm.direction == sign


def test_a_fit_of_format_1_with_an_idle_time_unit_goes_on():
    fit = streamlsq.load(SAVED / "format1_idle_unit.lsq")
    fit.update(3.0, 7.0)
    fit.update_many([4, 5], [9, 11])
    assert (streamlsq.from_bytes(fit.to_bytes()) + fit).slope == pytest.approx(2)


def test_every_truncation_and_every_altered_byte_is_refused():
    data = (SAVED / "format1_line.lsq").read_bytes()
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            with pytest.raises(ValueError, match=r"truncated|not a saved streamlsq|newer"):
                streamlsq.from_bytes(damaged)


def test_foreign_and_newer_files_are_named_as_such(tmp_path):
    (tmp_path / "log.csv").write_text("x,y\n")
    with pytest.raises(ValueError, match=r"log\.csv: this is not a saved streamlsq state"):
        streamlsq.load(tmp_path / "log.csv")
    data = LeastSquares().to_bytes()
    with pytest.raises(ValueError, match="format 3, which is newer"):
        streamlsq.from_bytes(data[:12] + struct.pack("<I", 3) + data[16:])


@pytest.mark.parametrize("name", MAKERS | SINCE_FORMAT_2)
def test_wrong_values_under_a_right_checksum_never_crash_a_kernel(name):
    def opened():
        return streamlsq.load(SAVED / f"format2_{name}.lsq")._saved()

    for array in opened().arrays:
        for value in (-1, 1e15, np.nan):
            saved = opened()
            saved.arrays[array] = np.full_like(saved.arrays[array], value)
            with contextlib.suppress(ValueError), np.errstate(all="ignore"):
                feed(streamlsq.from_bytes(envelope.encode(saved)), SAVED_ROWS, SAVED_ROWS + 40)
        saved.arrays[array] = np.append(saved.arrays[array], 0)
        with pytest.raises(ValueError, match="malformed"):
            streamlsq.from_bytes(envelope.encode(saved))


def test_a_header_cannot_name_a_class_or_ask_for_memory():
    for change in ({"kind": "os.system"}, {"features": ["number"] * 5000}, {"options": 7}):
        saved = LeastSquares()._saved()
        saved.header.update(change)
        with pytest.raises(ValueError, match="malformed"):
            streamlsq.from_bytes(envelope.encode(saved))


WRITER = """
import sys, numpy, streamlsq
fleet = streamlsq.GroupedLeastSquares()
fleet.update_many(*[numpy.arange(20_000)] * 3)
while True:
    fleet.save(sys.argv[1])
    print(flush=True)
"""


def test_a_writer_killed_at_any_moment_leaves_a_whole_file(tmp_path):
    path = tmp_path / "fleet.lsq"
    for delay in (0.003, 0.011, 0.029):
        with subprocess.Popen(
            [sys.executable, "-c", WRITER, path], stdout=subprocess.PIPE
        ) as child:
            child.stdout.readline()
            for _ in range(5):  # a reader, too, only ever sees whole files
                assert len(streamlsq.load(path)) == 20_000
            time.sleep(delay)
            child.kill()
        assert len(streamlsq.load(path)) == 20_000
