"""A fit's results at every row of a batch."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from streamlsq.engine.plan import Floats, Plan
from streamlsq.extras import require
from streamlsq.kernels.fields import FIELDS, OUTPUTS, VIEWS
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
    return tuple(n for n in dict.fromkeys(names) if set(VIEWS.get(n, ())).isdisjoint(names))


def derived(fields: tuple[str, ...], outputs: dict[str, Floats], rows: int) -> dict[str, Any]:
    values: dict[str, Any] = {n: outputs[n] if n in outputs else np.empty(rows) for n in fields}
    for start in range(0, rows if "dof" in outputs else 0, _CACHED_ROWS):
        part = slice(start, start + _CACHED_ROWS)
        dof = outputs["dof"][part]
        if "zscore" in values:
            values["zscore"][part] = zscores(outputs["studentised"][part], dof)
        if "low" in values or "high" in values:
            margin = outputs["deviation"][part] * quantiles(_LEVEL, dof)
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
    params, stderr, tvalues : ndarray (rows, parameters)
        After the row.
    coef : ndarray (rows, terms)
        After the row. It, `intercept` and `slope` are there whenever `params` is.
    intercept, slope, sigma, r2, n, n_effective, rho : ndarray (rows,)
        After the row.
    fitted, residual, derivative : ndarray (rows,)
        After the row: the fit at its x, y less that, and dy/dx there.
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

    # One slot, so that a short batch's Track is quick to make: whether there is an intercept,
    # the pandas index, the number of rows, the fields' values, the parameters' names, and
    # whether there is a slope.
    __slots__ = ("_parts",)
    _parts: tuple[bool, Any, int, dict[str, Any], tuple[str, ...], bool]

    def __getstate__(self) -> tuple[Any, ...]:
        return self._parts

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _set_parts(self, state)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Track is frozen")

    def __getattr__(self, name: str) -> Floats:
        if name not in FIELDS:
            raise AttributeError(f"a Track has no field {name!r}")
        if name not in self._parts[3]:
            raise AttributeError(f"{name!r} was not computed: add {name!r} to track's fields")
        column: Floats = self._parts[3][name]
        return column

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.fields]

    def __len__(self) -> int:
        return self._parts[2]

    def __repr__(self) -> str:
        return f"<Track of {len(self):,} rows: {', '.join(self.fields)}>"

    @property
    def names(self) -> tuple[str, ...]:
        return self._parts[4]

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(self._parts[3])

    @property
    def coef(self) -> Floats:
        has_intercept, _, _, values, *_ = self._parts
        if "params" in values:
            return self.params[:, int(has_intercept) :]
        is_all = "slope" in values and len(self.names) == has_intercept + 1
        return self.slope[:, None] if is_all else self.__getattr__("coef")

    @property
    def intercept(self) -> Floats:
        has_intercept, _, rows, values, *_ = self._parts
        column = self.params[:, 0] if "params" in values else self.__getattr__("intercept")
        return column if has_intercept else np.zeros(rows)

    @property
    def slope(self) -> Floats:
        if "slope" in self._parts[3]:
            return self.__getattr__("slope")
        if not self._parts[5]:
            raise ValueError(f"slope needs one feature and degree 1; use coef for {self.names}")
        return self.coef[:, 0]

    def to_dict(self) -> dict[str, Any]:
        """Flat columns: ``<term>``, ``<term>_stderr``, ``<term>_tvalue``, and fields by name."""
        has_intercept, _, _, values, names, _ = self._parts
        terms = names[int(has_intercept) :]
        labels = {"params": names, "coef": terms, "slope": terms[:1]}
        labels["stderr"] = tuple(f"{name}_stderr" for name in names)
        labels["tvalues"] = tuple(f"{name}_tvalue" for name in names)
        pairs: list[tuple[str, Any]] = []
        for field in values:
            columns = np.atleast_2d(getattr(self, field).T)
            pairs += zip(labels.get(field, [field]), columns, strict=True)
        return flat_columns(pairs)

    def _prefixed(self, prefix: str) -> dict[str, Any]:
        if not isinstance(prefix, str):
            raise TypeError(f"prefix must be a string, got {prefix!r}")
        return {prefix + name: column for name, column in self.to_dict().items()}

    def to_pandas(self, *, prefix: str = "") -> Any:
        """`to_dict` as a pandas frame, with the input's index if it had one."""
        return require("pandas", "frames").DataFrame(self._prefixed(prefix), index=self._parts[1])

    def to_polars(self, *, prefix: str = "") -> Any:
        """`to_dict` as a Polars frame, with null for no estimate: there NaN exceeds any number."""
        return require("polars", "frames").DataFrame(self._prefixed(prefix), nan_to_null=True)


_set_parts = vars(Track)["_parts"].__set__


def track_of(plan: Plan, values: dict[str, Any], rows: int, labels: Any = None) -> Track:
    track = object.__new__(Track)
    _set_parts(
        track, (plan.options.fit_intercept, labels, rows, values, plan.names, plan.has_slope)
    )
    return track
