"""Compiled kernels on disk."""

import compileall
import os
import shutil

import pytest
from fresh_python import ALARM, ROOT, run_python

PAGE = 4096


def _files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _compiles(cache, program=ALARM, **settings):
    log = run_python(program, NUMBA_CACHE_DIR=cache, **settings)
    assert ("data saved" in log) != ("data loaded" in log), log
    return "data saved" in log


@pytest.fixture(scope="module")
def _warm_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("warm")
    assert _compiles(folder)
    return folder


@pytest.fixture
def cache(_warm_cache, tmp_path):
    return shutil.copytree(_warm_cache, tmp_path / "cache")


@pytest.fixture
def site(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(ROOT / "streamlsq", tmp_path / "site/streamlsq", ignore=ignored).parent


def _edit_a_part(site):
    with (site / "streamlsq/kernels/algebra/factor.py").open("a") as source:
        source.write("EDITED = True\n")


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:PAGE] + bytes(len(data[PAGE : 2 * PAGE])) + data[2 * PAGE :],
    ],
    ids=["empty", "cut short", "a zeroed page"],
)
def test_a_damaged_entry_is_a_miss_and_is_rewritten(cache, damage):
    for path in _files(cache):
        path.write_bytes(damage(path.read_bytes()))
    assert _compiles(cache)
    assert not _compiles(cache)


@pytest.mark.parametrize(
    "setting",
    [{"NUMBA_CPU_NAME": "generic"}, {"NUMBA_CPU_FEATURES": ""}, {"NUMBA_BOUNDSCHECK": 1}],
    ids=str,
)
def test_other_machine_code_has_other_names(cache, setting):
    before = {path: path.read_bytes() for path in _files(cache)}
    assert _compiles(cache, **setting)
    assert {path: path.read_bytes() for path in before} == before


def test_from_a_zip_the_cache_follows_the_source(site, tmp_path):
    def compiles_from_a_zip():
        archive = shutil.make_archive(tmp_path / "package", "zip", site)
        log = run_python(ALARM, site=archive, HOME=tmp_path, XDG_CACHE_HOME=tmp_path)
        return "data loaded" not in log

    assert compiles_from_a_zip()
    assert not compiles_from_a_zip()
    _edit_a_part(site)
    assert compiles_from_a_zip()


def test_without_source_the_cache_follows_the_bytecode(site, tmp_path):
    def install_bytecode():
        compileall.compile_dir(site, quiet=1, legacy=True, force=True)
        ignored = shutil.ignore_patterns("*.py")
        return shutil.copytree(site, tmp_path / "bytecode", ignore=ignored, dirs_exist_ok=True)

    bytecode = install_bytecode()
    assert _compiles(tmp_path / "cache", site=bytecode)
    assert not _compiles(tmp_path / "cache", site=bytecode)
    _edit_a_part(site)
    assert _compiles(tmp_path / "cache", site=install_bytecode())


def test_code_imported_before_an_upgrade_is_not_cached_as_the_upgrade(site, tmp_path):
    upgrade = f"open({str(site / 'streamlsq/kernels/alarm.py')!r}, 'a').write('EDITED = True')"
    assert _compiles(tmp_path / "cache", f"import streamlsq; {upgrade}{ALARM}", site=site)
    assert _compiles(tmp_path / "cache", site=site)


def test_no_path_is_longer_than_the_packages_own(site):
    """So wherever Windows lets the package be installed, it can cache."""
    run_python(ALARM, site=site, PYTHONDONTWRITEBYTECODE="")
    lengths = {path: len(str(path)) for path in _files(site)}
    own = [lengths.pop(path) for path in _files(site) if path.suffix in (".py", ".pyc", ".typed")]
    assert lengths and max(lengths.values()) <= max(own)


def test_only_the_latest_few_sources_keep_their_entries(cache, site):
    (entry,) = _files(cache)
    older = [entry.with_name(f"{age:012x}-0.jit") for age in range(1, 9)]
    for age, path in enumerate(older, 1):
        path.touch()
        os.utime(path, (0, entry.stat().st_mtime - age))
    (foreign := entry.with_name("notes.txt")).touch()
    _edit_a_part(site)
    assert _compiles(cache, site=site)
    assert [path.exists() for path in older] == [True] * 2 + [False] * 6
    assert entry.exists() and foreign.exists()
