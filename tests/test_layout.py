"""One name has one meaning, and imports point one way."""

import ast
import collections
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "streamlsq"
SOURCES = {path.relative_to(PACKAGE): ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}
LAYERS = ["jit", "kernels", "inputs", "engine", "results", "storage"]


def test_no_two_files_share_a_name():
    names = [path.parent.name if path.stem == "__init__" else path.stem for path in SOURCES]
    assert [name for name, count in collections.Counter(names).items() if count > 1] == []


def test_no_two_functions_or_classes_share_a_name():
    homes = collections.defaultdict(set)
    for path, source in SOURCES.items():
        for node in source.body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                homes[node.name.lstrip("_")].add(path.name)
    shared = {name: files for name, files in homes.items() if len(files) > 1}
    assert shared == {"fit": {"dask.py", "plot.py"}}  # both public, and always qualified


def test_no_layer_imports_a_later_one():
    for path, source in SOURCES.items():
        later = LAYERS[LAYERS.index(path.parts[0]) + 1 :] if path.parts[0] in LAYERS else []
        modules = [node.module for node in ast.walk(source) if isinstance(node, ast.ImportFrom)]
        assert not [m for m in modules if m.partition("streamlsq.")[2].split(".")[0] in later], path
