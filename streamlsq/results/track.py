"""A fit's results at every row of a batch."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from streamlsq.engine.changes import Fed
from streamlsq.engine.plan import Floats
from streamlsq.extras import require
from streamlsq.kernels.fields import FIELDS, OUTPUTS
from streamlsq.results.student import quantiles, zscores

DEFAULT_FIELDS = ("params", "forecast")

_FILTER_FIELDS = [
    name for name, parts in FIELDS.items() if all(OUTPUTS[part].is_for_filters for part in parts)
]
_LEVEL = 0.95
_CACHED_ROWS = 2**14


def checked_fields(fields: str | Iterable[str], *, for_filter: bool = False) -> tuple[str, ...]:
    names = (fields,) if isinstance(fields, str) else tuple(fields)
    for name in names:
        if name not in FIELDS:
            raise ValueError(f"fields has {name!r}, but the choices are {', '.join(FIELDS)}")
        if for_filter and name not in _FILTER_FIELDS:
            raise ValueError(
                f"fields has {name!r}, but RLS offers only {', '.join(_FILTER_FIELDS)}"
            )
    return tuple(dict.fromkeys("params" if FIELDS[n] == ("params",) else n for n in names))


def _derive(fields: tuple[str, ...], outputs: dict[str, Floats], rows: int) -> dict[str, Any]:
    values: dict[str, Any] = {n: outputs[n] if n in outputs else np.empty(rows) for n in fields}
    for start in range(0, rows if "deviation" in outputs else 0, _CACHED_ROWS):
        part = slice(start, start + _CACHED_ROWS)
        deviation, dof = outputs["deviation"][part], outputs["dof"][part]
        if "zscore" in values:
            values["zscore"][part] = zscores(outputs["error"][part], deviation, dof)
        if "low" in values or "high" in values:
            margin = deviation * quantiles(_LEVEL, dof)
            for name, move in (("low", np.subtract), ("high", np.add)):
                if name in values:
                    move(outputs["forecast"][part], margin, out=values[name][part])
    if "n" in values:
        values["n"] = values["n"].astype(np.int64)
    return values


def flat_columns(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Columns by name, refusing to let a feature's name hide a result."""
    columns: dict[str, Any] = {}
    for name, column in pairs:
        if name in columns:
            raise ValueError(f"two columns would be named {name!r}; rename that feature")
        columns[name] = column
    return columns


class Track:
    """One entry per input row, for each field that was asked for.

    Attributes
    ----------
    names, fields : tuple of str
        The parameters, and the fields that are present.
    params, stderr : ndarray (rows, parameters)
        After the row. `coef`, `intercept` and `slope` are views of `params`.
    sigma, r2, n, fitted : ndarray (rows,)
        After the row.
    forecast, error, low, high, zscore : ndarray (rows,)
        Before the row: its forecast, y less that, the 95% prediction interval, and the error
        on the standard normal scale.

    Examples
    --------
    >>> from streamlsq import LeastSquares
    >>> history = LeastSquares().track([1, 2, 3], [2, 4, 9], fields=("params", "error"))
    >>> history.slope
    array([nan, 2. , 3.5])
    >>> list(history.to_dict())
    ['intercept', 'x', 'error']
    """

    __slots__ = ("_has_intercept", "_labels", "_rows", "_values", "names")
    names: tuple[str, ...]
    _values: dict[str, Any]
    _rows: int
    _labels: Any
    _has_intercept: bool

    def __init__(self, fed: Fed, fields: tuple[str, ...]) -> None:
        plan, batch, outputs = fed
        values = _derive(fields, outputs, batch.rows)
        self.__setstate__(
            (plan.options.fit_intercept, batch.labels, batch.rows, values, plan.names)
        )

    def __getstate__(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in self.__slots__)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        for name, value in zip(self.__slots__, state, strict=True):
            object.__setattr__(self, name, value)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Track is frozen")

    def __getattr__(self, name: str) -> Floats:
        if name not in FIELDS:
            raise AttributeError(f"a Track has no field {name!r}")
        if name not in self._values:
            wanted = checked_fields(name)[0]
            raise AttributeError(f"{name!r} was not computed: add {wanted!r} to track's fields")
        column: Floats = self._values[name]
        return column

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._values]

    def __len__(self) -> int:
        return self._rows

    def __repr__(self) -> str:
        return f"<Track of {self._rows:,} rows: {', '.join(self._values)}>"

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(self._values)

    @property
    def coef(self) -> Floats:
        return self.params[:, int(self._has_intercept) :]

    @property
    def intercept(self) -> Floats:
        return self.params[:, 0] if self._has_intercept else np.zeros(len(self.params))

    @property
    def slope(self) -> Floats:
        if self.coef.shape[1] != 1:
            raise ValueError(f"slope needs one feature and degree 1; use coef for {self.names}")
        return self.coef[:, 0]

    def to_dict(self) -> dict[str, Any]:
        """Flat columns: ``<term>``, ``<term>_stderr``, and the other fields by name."""
        pairs: list[tuple[str, Any]] = []
        for field, values in self._values.items():
            suffix = "_stderr" if field == "stderr" else ""
            names = [field] if values.ndim == 1 else [name + suffix for name in self.names]
            pairs += zip(names, np.atleast_2d(values.T), strict=True)
        return flat_columns(pairs)

    def to_pandas(self) -> Any:
        """`to_dict` as a pandas frame, with the input's index if it had one."""
        return require("pandas", "frames").DataFrame(self.to_dict(), index=self._labels)

    def to_polars(self) -> Any:
        """`to_dict` as a Polars frame."""
        return require("polars", "frames").DataFrame(self.to_dict())
