"""Open anything that streamlsq has saved."""

import os
from pathlib import Path
from typing import Any

from streamlsq.cusum import Cusum
from streamlsq.grouped import GroupedLeastSquares
from streamlsq.least_squares import LeastSquares
from streamlsq.rls import RLS
from streamlsq.storage.envelope import MAGIC, check_magic, decode

_KINDS: dict[str, Any] = {
    kind.__name__: kind for kind in (LeastSquares, GroupedLeastSquares, RLS, Cusum)
}


def from_bytes(data: bytes) -> Any:
    """The fit, group or alarm that `to_bytes` described. No code in `data` is ever run.

    Raises
    ------
    ValueError
        If the data is truncated, altered, foreign, or from a newer release.

    Examples
    --------
    >>> from_bytes(LeastSquares(window=5).to_bytes())
    <LeastSquares(window=5) of 0 rows>
    """
    return decode(data, lambda kind: object.__new__(_KINDS[kind]))


def load(path: str | os.PathLike[str]) -> Any:
    """As `from_bytes`, for a file that `save` wrote."""
    with Path(path).open("rb") as file:
        try:
            check_magic(start := file.read(len(MAGIC)))
            return from_bytes(start + file.read())
        except ValueError as error:
            raise ValueError(f"{os.fspath(path)}: {error}") from error
