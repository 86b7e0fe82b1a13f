"""Show a finished fit: as text, as JSON, or as a picture."""

import json
from typing import Any

import click
import numpy as np

from streamlsq import GroupedLeastSquares
from streamlsq.cli.feeding import Rows
from streamlsq.extras import require
from streamlsq.results.report import aligned_lines, figure, printable

_SAMPLE_ROWS = 20_000
_PLOTTED_KEYS = 9


def print_fit(fit: Any, *, as_json: bool, errors: str) -> None:
    grouped = isinstance(fit, GroupedLeastSquares)
    if not grouped:
        summary = fit.summary(errors=errors)
        click.echo(json.dumps(summary.to_dict(), indent=2) if as_json else str(summary))
    elif as_json:
        click.echo(
            json.dumps({key: fit[key].summary(errors=errors).to_dict() for key in fit}, indent=2)
        )
    elif fit.options.get("diagnostics") or errors != "plain":
        click.echo(
            "\n\n".join(f"{printable(str(key))}\n{fit[key].summary(errors=errors)}" for key in fit)
        )
    else:
        table = fit.table()
        clocks = {"time", "last_time", "clock"} - set(fit.names)
        cells = [
            map(figure if column.dtype.kind == "f" and name not in clocks else str, column)
            for name, column in table.items()
        ]
        rows = [tuple(map(printable, row)) for row in (tuple(table), *zip(*cells, strict=True))]
        click.echo("\n".join(aligned_lines(rows)))


class Sample:
    """Every so-many-th row, so that a picture of any input takes bounded memory."""

    def __init__(self) -> None:
        require("matplotlib", "plot")
        self._columns: list[Any] = []
        self._names: list[str] = []
        self._seen, self._every = 0, 1

    def add(self, rows: Rows) -> None:
        numbers = np.arange(-self._seen % self._every, len(rows.y), self._every)
        keys = np.zeros(len(numbers)) if rows.keys is None else rows.keys.take(numbers)
        weights = np.ones(len(numbers)) if rows.weights is None else rows.weights.take(numbers)
        new = [keys, weights, *(column.take(numbers) for column in (rows.y, *rows.X.values()))]
        new = [numbers + self._seen, *map(np.asarray, new)]
        self._seen, self._names = self._seen + len(rows.y), list(rows.X)
        if not any(column.dtype.kind == "f" and np.isnan(column).all() for column in new[2:]):
            pairs = zip(self._columns or [column[:0] for column in new], new, strict=True)
            self._columns = [np.concatenate(pair) for pair in pairs]
        while self._columns and len(self._columns[0]) > _SAMPLE_ROWS:
            self._every = 2 * self._every + 1  # odd, or interleaved keys could vanish
            keep = np.arange(len(self._columns[0])) % 2 == 0
            self._columns = [column[keep] for column in self._columns]

    def draw(self, fit: Any, y_name: str, path: str) -> None:
        from matplotlib.figure import Figure  # noqa: PLC0415

        from streamlsq import plot  # noqa: PLC0415

        if not self._columns:
            raise ValueError("there are no rows to plot")
        _, keys, weights, y, *features = self._columns
        grouped = isinstance(fit, GroupedLeastSquares)
        fits = {key: fit[key] for key in list(fit)[:_PLOTTED_KEYS]} if grouped else {0: fit}
        across = int(np.ceil(np.sqrt(len(fits))))
        down = -(-len(fits) // across)
        canvas = Figure(figsize=(3 + 5 * across, 1 + 3.5 * down), layout="constrained")
        for place, (key, model) in enumerate(fits.items(), 1):
            ax, own = canvas.add_subplot(down, across, place), keys == key
            X = {name: column[own] for name, column in zip(self._names, features, strict=True)}
            plot.fit(model, X, y[own], ax=ax, weight=weights[own])
            ax.set_ylabel(printable(y_name), parse_math=False)
            ax.set_title(printable(str(key)) * grouped, loc="right", parse_math=False)
        canvas.savefig(path, dpi=130)
