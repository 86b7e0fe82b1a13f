"""Where a state may be saved, and what a copy or a pickle keeps."""

import copy
import os
import pickle
import signal
import stat
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from saved_states import MAKERS, SAVED_ROWS, feed

import streamlsq
from streamlsq import RLS, Cusum, GroupedLeastSquares, LeastSquares

posix = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX")


def test_the_longest_names_are_saved(tmp_path):
    for name in ("測" * 82, "a" * (255 if os.name == "posix" else 100)):
        Cusum(threshold=3).save(tmp_path / name)
        assert streamlsq.load(tmp_path / name).to_bytes() == Cusum(threshold=3).to_bytes()
    assert len(list(tmp_path.iterdir())) == 2


@posix
def test_what_is_no_regular_file_is_refused_and_left_alone(tmp_path, command):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("pipe")
    (tmp_path / "folder").mkdir()
    for name in ("pipe", "link", "folder"):
        with pytest.raises(OSError, match=f"cannot write .*{name}: it is not a regular file"):
            Cusum().save(tmp_path / name)
    (tmp_path / "log.csv").write_text("y\n1\n")
    # The column is wrong too, so only a check made before reading gives this message.
    for name, flag in (("fit", "--save"), ("track", "--checkpoint")):
        assert "regular file" in command(name, "log.csv", "-y", "z", flag, "pipe", fails=True)
    assert stat.S_ISFIFO((tmp_path / "link").stat().st_mode) and len(list(tmp_path.iterdir())) == 4


@posix
def test_a_device_is_refused():
    terminal, device = os.openpty()
    with pytest.raises(OSError, match="not a regular file"):
        Cusum().save(os.ttyname(device))
    os.close(terminal), os.close(device)


@posix
def test_the_file_behind_standard_output_is_not_replaced(tmp_path):
    (log := tmp_path / "log").write_text("earlier lines")
    code = "import streamlsq; streamlsq.Cusum().save('/dev/stdout')"
    with log.open("a") as output:
        ended = subprocess.run(
            [sys.executable, "-c", code], stdout=output, stderr=subprocess.PIPE, check=False
        )
    assert log.read_bytes() == b"earlier lines" and b"not a regular file" in ended.stderr


@posix
def test_a_link_and_the_files_mode_are_kept(tmp_path):
    (tmp_path / "state").touch(0o640)
    (tmp_path / "link").symlink_to("state")
    Cusum().save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and streamlsq.load(tmp_path / "state")
    assert stat.S_IMODE((tmp_path / "state").stat().st_mode) == 0o640


@pytest.mark.skipif(os.name != "nt", reason="only Windows locks a file that is being read")
def test_a_file_that_a_reader_holds_is_named_and_kept(tmp_path):
    Cusum().save(path := tmp_path / "state")
    with path.open("rb"), pytest.raises(PermissionError, match="another program has it open"):
        Cusum(threshold=3).save(path)
    assert path.read_bytes() == Cusum().to_bytes() and list(tmp_path.iterdir()) == [path]


class _Labelled:
    __slots__ = ()

    def label(self):
        self.unit, self.notes, self.itself = "°C", ["calibrated"], self


class Line(LeastSquares, _Labelled):
    __slots__ = ("__dict__", "unit", "unset")


class Fleet(GroupedLeastSquares, _Labelled):
    __slots__ = ("__dict__", "unit", "unset")


class Filter(RLS, _Labelled):
    __slots__ = ("__dict__", "unit", "unset")


class Alarm(Cusum, _Labelled):
    __slots__ = ("__dict__", "unit", "unset")


@pytest.mark.parametrize("make", [Line, Fleet, lambda: Filter(1), Alarm])
def test_a_subclass_keeps_its_attributes(make):
    state = make()
    state.label()
    feed(state, 0, 20)
    before = state.to_bytes()
    shallow = [state.copy(), copy.copy(state)]
    if hasattr(state, "__add__"):
        shallow += [state + make(), sum([state])]
    deep = [copy.deepcopy(state), *(pickle.loads(pickle.dumps(state, p)) for p in (0, 2, 5))]
    for twin in (*shallow, *deep):
        assert (type(twin), twin.unit, twin.notes) == (type(state), "°C", ["calibrated"])
        assert not hasattr(twin, "unset") and vars(twin) is not vars(state)
        assert_allclose(feed(twin, 20, 30), feed(streamlsq.from_bytes(before), 20, 30))
    assert all(twin.itself is twin and twin.notes is not state.notes for twin in deep)
    assert state.to_bytes() == before


SAVED = Path(__file__).parent / "saved"


def test_pickles_of_the_first_release_load():
    states = pickle.loads((SAVED / "release_0_1_0.pickle").read_bytes())
    assert list(states) == ["line", "group", "filter", "alarm"]
    assert states.pop("alarm").to_bytes() == streamlsq.load(SAVED / "format1_alarm.lsq").to_bytes()
    for name, state in states.items():
        feed(fresh := MAKERS[name](), 0, SAVED_ROWS)
        assert_allclose(*(feed(each, SAVED_ROWS, SAVED_ROWS + 9) for each in (state, fresh)), 1e-9)


@posix
def test_an_alarm_is_saved_from_a_signal_handler_in_the_middle_of_a_batch(monkeypatch):
    alarm, saved = Cusum(), []
    alarm.update(3.0)
    before, watch = alarm.to_bytes(), streamlsq.cusum.watch

    class Interrupted:
        def __getitem__(self, spec):
            return lambda *arrays: (watch[spec](*arrays), signal.raise_signal(signal.SIGUSR1))

    monkeypatch.setattr(streamlsq.cusum, "watch", Interrupted())
    previous = signal.signal(signal.SIGUSR1, lambda *_: saved.append(alarm.to_bytes()))
    try:
        alarm.update_many([2.0, 2.0])
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert saved == [before] and alarm.to_bytes() != before


class Guarded(LeastSquares):
    def __init__(self):
        super().__init__()
        self.lock, self._store = threading.Lock(), {"site": "north"}

    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "lock"}

    def __setstate__(self, state):
        vars(self).update(state, lock=threading.Lock())


def test_a_subclass_chooses_what_is_pickled_and_may_use_any_usual_name():
    fit = Guarded()
    for x in (0.0, 1.0, 2.0):
        fit.update(x, 3 * x)
    for twin in (pickle.loads(pickle.dumps(fit)), copy.deepcopy(fit)):
        assert (twin.slope, twin._store) == (3, {"site": "north"}) and twin.lock is not fit.lock
