"""Import an optional dependency, or say how to get it."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {error.name}: install streamlsq with its {extra!r} extra, "
            f"as in pip install '.[{extra}]' from a checkout",
            name=error.name,
        ) from error
