"""Print what pyproject.toml asks for, a line each: `dependencies`, their `floors`, or `python`."""

import re
import sys
import tomllib
from pathlib import Path


def floor_of(requirement: str) -> str:
    return re.search(r">=([\d.]+)", requirement)[1]


project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
needs = project["dependencies"]
answers = {
    "dependencies": needs,
    "floors": [f"{re.split('[<>]', need)[0]}=={floor_of(need)}" for need in needs],
    "python": [floor_of(project["requires-python"])],
}
print(*answers[sys.argv[1]], sep="\n")
