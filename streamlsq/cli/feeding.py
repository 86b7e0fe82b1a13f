"""From the command's inputs to the arguments of a fit's methods."""

import contextlib
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import click
import numpy as np
import pyarrow as pa

import streamlsq
from streamlsq import GroupedLeastSquares, LeastSquares
from streamlsq.cli.parsing.request import Request
from streamlsq.cli.parsing.source import KEYS, Source
from streamlsq.refusals import Cause, Place, Refusal
from streamlsq.results.report import printable

ROW_NUMBER = "row"

_FLAG_ADVICE = {
    Cause.MISSING: ", and --missing raise",
    Cause.TIME_TOO_LARGE: "; give --time-format unix-ms",
    Cause.LATE: "; --late skip skips such rows",
}


class Rows(NamedTuple):
    keys: Any
    X: dict[str, Any]
    y: Any
    weights: Any
    times: Any
    source: str
    first_row: int

    def feed(self, method: Callable[..., Any], **more: Any) -> Any:
        """Call `update_many` or the like, and word its errors for the command line."""
        keys = () if self.keys is None else (self.keys,)
        try:
            return method(*keys, self.X, self.y, weights=self.weights, times=self.times, **more)
        except (ValueError, TypeError) as error:
            message = self._worded(error) if isinstance(error, Refusal) else error
            raise ValueError(f"{self.source}: {message}") from error

    def _worded(self, refusal: Refusal) -> str:
        subject = str(Place(refusal.argument, refusal.column))
        if refusal.argument == "times":
            subject = "--time" if refusal.cause == Cause.NO_TIME else "the time"
        if refusal.row is not None:
            subject += f" in data row {self.first_row + refusal.row + 1:,}"
        return refusal.worded(subject, _FLAG_ADVICE)


def load_fit(path: str) -> Any:
    fit = streamlsq.load(path)
    if not isinstance(fit, LeastSquares | GroupedLeastSquares):
        raise ValueError(f"{path} holds {type(fit).__name__}, not a least-squares fit")
    return fit


def start_fit(options: dict[str, Any], request: Request, resume: str | None) -> Any:
    kind = LeastSquares if request.by is None else GroupedLeastSquares
    if resume is None:
        return kind(**options)
    fit = load_fit(resume)
    if not isinstance(fit, kind):
        raise ValueError(f"{resume} was made {'without' if request.by else 'with'} --by")
    if kind(**(fit.options | options)).options != fit.options:
        raise ValueError(
            f"the flags differ from the options that {resume} was made with, {fit.options}"
        )
    terms = {name.rpartition("^")[0] if fit.options.get("degree") else name for name in fit.names}
    if (
        fit.n_seen
        and (others := set(feature_names(request)) - terms - set(fit.names))
        and fit.options.get("degree") != 0
    ):
        raise ValueError(
            f"{resume} has no feature {others.pop()!r}; its parameters are {fit.names}"
        )
    return fit


def feature_names(request: Request) -> tuple[str, ...]:
    return request.x or (request.time or ROW_NUMBER,)


@contextlib.contextmanager
def _progress(name: str, shown: bool) -> Iterator[Callable[[Source], None]]:
    if not shown:
        yield lambda source: None
        return
    from rich import console, progress  # noqa: PLC0415

    label, count = (
        progress.TextColumn(text, markup=False)
        for text in ("{task.description}", "{task.fields[rows]:,} rows")
    )
    columns = (label, progress.BarColumn(), count, progress.TimeRemainingColumn())
    with progress.Progress(
        *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(printable(name), total=None, rows=0)
        yield lambda source: bar.update(
            task, total=1 if source.fraction else None, completed=source.fraction, rows=source.rows
        )


def read_rows(
    paths: Sequence[str],
    request: Request,
    rows_before: int,
    stopped: threading.Event,
    *,
    quiet: bool = False,
) -> Iterator[Rows | None]:
    """Batches from each input in turn, or None while a live one is idle."""
    for path in paths:
        source, warned = Source(path, request, stopped), False
        with _progress(source.name, sys.stderr.isatty() and not quiet) as show:
            for batch in source:
                show(source)
                if batch is None:
                    if source.is_live and source.troubles and not warned:  # it may never end
                        warned = True
                        _report(source)
                    yield None
                    continue
                count = len(batch[request.y])
                if not request.x and request.time is None:
                    X = {ROW_NUMBER: pa.array(np.arange(rows_before, rows_before + count))}
                else:
                    X = {name: batch[name] for name in feature_names(request)}
                weights, times = (
                    batch.get(name or "\0") for name in (request.weight, request.time)
                )
                rows_before += count
                yield Rows(
                    batch.get(KEYS),
                    X,
                    batch[request.y],
                    weights,
                    times,
                    source.name,
                    source.rows - count,
                )
        _report(source)


def _report(source: Source) -> None:
    for trouble in source.troubles:
        click.echo(printable(f"streamlsq: {source.name}: skipped {trouble}"), err=True)


class Stop(threading.Event):
    """Set by SIGINT or SIGTERM, so that a command can finish its batch and save."""

    exit_code = 0

    def on_signals(self) -> "Stop":
        def stop(number: int, frame: object) -> None:
            self.exit_code = 128 + number
            self.set()
            signal.signal(number, signal.SIG_DFL)  # a second one ends a command that is stuck

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        return self
