"""The commands."""

import contextlib
import json
import os
import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

import streamlsq
from streamlsq.cli import flags
from streamlsq.cli.feeding import Stop, load_fit, read_rows, start_fit
from streamlsq.cli.printing import Sample, print_fit
from streamlsq.cli.writers import FORMATS, Writer
from streamlsq.kernels.fields import FIELDS
from streamlsq.results.report import printable
from streamlsq.results.track import checked_fields, flat_columns
from streamlsq.storage.files import replaceable_file

INPUT = click.Path(exists=True, dir_okay=False, allow_dash=True)
OUTPUT = click.Path(dir_okay=False)


def _check_outputs(inputs: Sequence[str], output: str | None, state: str | None) -> None:
    """Before any work: each output can be made, and overwrites no input and no other output."""
    taken = [Path(path).resolve() for path in inputs if path != "-"]
    for path in filter(None, (output, state)):
        target = Path(path).resolve()
        if not target.parent.is_dir():
            raise ValueError(f"cannot write {path}: its folder does not exist")
        if target in taken:
            raise ValueError(f"cannot write {path}: it is also an input or another output")
        taken.append(target)
    if state:
        replaceable_file(state)


@click.group(context_settings={"help_option_names": ("-h", "--help"), "max_content_width": 100})
@click.version_option(streamlsq.__version__, prog_name="streamlsq")
def command() -> None:
    """Exact least squares on files and live feeds: CSV, TSV, JSON Lines, gzip and Parquet.

    \b
    Examples:
      streamlsq fit log.csv -y temperature --time timestamp --time-unit h
      tail -f -n +1 ticks.csv | streamlsq track - -y bid -x ask --halflife 500
      streamlsq dashboard --demo
    """


@command.command("fit")
@click.argument("files", nargs=-1, required=True, type=INPUT)
@flags.fitting
@flags.printing
@click.option("--plot", metavar="OUT.png", type=OUTPUT, help="Draw the data and the fit.")
@click.option("--save", metavar="STATE", type=OUTPUT, help="Save the fit, to resume or merge it.")
def fit_command(files: Sequence[str], plot: str | None, save: str | None, **given: Any) -> None:
    """Fit the rows of FILES, in order, and print the summary.

    \b
    Examples:
      streamlsq fit co2.csv -y average -x decimal --degree 2 --na -999.99 --plot co2.png
      streamlsq fit motes.csv -y humidity -x temperature --by mote_id --json
      streamlsq fit tuesday.csv.gz -y load -x users --resume week.lsq --save week.lsq
    """
    request, options = flags.request_of(given), flags.model_options(given)
    _check_outputs(files, plot, save)
    fit, sample = start_fit(options, request, given["resume"]), Sample() if plot else None
    if given["errors"] != "plain" and not fit.options.get("diagnostics"):
        raise ValueError(f"--errors {given['errors']} needs --diagnostics")
    for rows in filter(None, read_rows(files, request, fit.n_seen, Stop())):
        rows.feed(fit.update_many)
        if sample:
            sample.add(rows)
    if request.by is not None and "" in fit and not fit[""].n:  # unreadable rows have no key
        del fit[""]
    if save:
        fit.save(save)
    if sample and plot:
        sample.draw(fit, request.y, plot)
    print_fit(fit, as_json=given["as_json"], errors=given["errors"])


@command.command("track")
@click.argument("file", type=INPUT)
@flags.fitting
@click.option(
    "--fields", default="params,forecast", show_default=True, help=f"Of {', '.join(FIELDS)}."
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="[default: standard output]",
)
@click.option(
    "--format",
    "kind",
    type=click.Choice(FORMATS),
    help="[default: by the output's suffix, else csv]",
)
@click.option(
    "--checkpoint",
    metavar="STATE",
    type=OUTPUT,
    help="Save the fit regularly, at the end, and on SIGINT or SIGTERM.",
)
@click.option(
    "--checkpoint-every",
    metavar="SECONDS",
    type=click.FloatRange(0),
    default=5.0,
    show_default=True,
)
@flags.follow
def track_command(
    file: str,
    fields: str,
    output: str | None,
    kind: str | None,
    checkpoint: str | None,
    **given: Any,
) -> int:
    """Write a line of results for each row of FILE (- is standard input), as it arrives.

    \b
    Examples:
      streamlsq track ticks.csv -y bid -x ask --window 1000 -o hedge.parquet
      sensor | streamlsq track - -y level --time t --halflife 5min --fields params,zscore
      streamlsq track feed.jsonl --follow -y load --by host --checkpoint load.lsq
    """
    request, wanted = (
        flags.request_of(given),
        checked_fields(re.findall(r"[^\s,]+", fields) or [""]),
    )
    output = None if output == "-" else output
    _check_outputs([file], output, checkpoint)
    suffix = Path(output or "").suffix.lower()[1:]
    kind = kind or {"ndjson": "jsonl", "json": "jsonl"}.get(
        suffix, suffix if suffix in FORMATS else "csv"
    )
    if kind == "parquet" and output is None:
        raise ValueError("Parquet needs a file: give --output")
    fit, stop = start_fit(flags.model_options(given), request, given["resume"]), Stop().on_signals()
    _load_kernels(fit, request, wanted)
    with contextlib.ExitStack() as stack:
        writer, saved_rows, saved_at = None, fit.n_seen, time.monotonic()
        if checkpoint:
            stack.callback(lambda: fit.n_seen > saved_rows and fit.save(checkpoint))
        quiet = output is None and sys.stdout.isatty()
        for rows in read_rows([file], request, fit.n_seen, stop, quiet=quiet):
            if rows:
                results = rows.feed(fit.track, fields=wanted).to_dict()
                labels = [
                    (name, values)
                    for name, values in (("key", rows.keys), ("time", rows.times))
                    if values is not None
                ]
                if rows.times is not None and "time" in results:
                    labels[-1] = ("clock", rows.times)
                if writer is None:  # only now, so that a mistake leaves an old output alone
                    target = (
                        stack.enter_context(Path(output).open("wb"))
                        if output
                        else sys.stdout.buffer
                    )
                    writer = stack.enter_context(contextlib.closing(Writer(target, kind)))
                writer.write(flat_columns([*labels, *results.items()]))
            if checkpoint and time.monotonic() >= saved_at + given["checkpoint_every"]:
                if fit.n_seen > saved_rows:
                    fit.save(checkpoint)
                saved_rows, saved_at = fit.n_seen, time.monotonic()
    return stop.exit_code


def _load_kernels(fit: Any, request: Any, fields: tuple[str, ...]) -> None:
    """Load the kernels now, so that a live input's first row does not wait for them."""
    trial = streamlsq.LeastSquares(**fit.options)
    # Durations suit every option: they are numbers, and have a unit.
    trial.track(
        np.zeros((1, max(len(request.x), 1)), "timedelta64[s]"), [0.0], times=[0.0], fields=fields
    )


@command.command("merge")
@click.argument("states", nargs=-1, required=True, type=INPUT)
@click.option("-o", "--output", required=True, type=OUTPUT, help="Where to save the sum.")
def merge_command(states: Sequence[str], output: str) -> None:
    """Add up saved fits, in order.

    \b
    Example:
      streamlsq merge monday.lsq tuesday.lsq -o week.lsq
    """
    total = load_fit(states[0])
    for path in states[1:]:
        if type(fit := load_fit(path)) is not type(total):
            raise ValueError(f"only one of {states[0]} and {path} was made with --by")
        try:
            total += fit
        except (ValueError, TypeError) as error:
            raise ValueError(f"{path}: {error}") from error
    total.save(output)


@command.command("show")
@click.argument("state", type=INPUT)
@flags.printing
def show_command(state: str, as_json: bool, errors: str) -> None:
    """Print a saved fit.

    \b
    Example:
      streamlsq show week.lsq --json
    """
    saved = streamlsq.load(state)
    if isinstance(saved, streamlsq.RLS | streamlsq.Cusum):
        name = "coef" if isinstance(saved, streamlsq.RLS) else "direction"
        value = np.nan_to_num(getattr(saved, name), nan=np.inf).tolist()
        click.echo(
            json.dumps({name: value}).replace("Infinity", "null")
            if as_json
            else f"{saved!r}\n{name}: {getattr(saved, name)}"
        )
    else:
        print_fit(saved, as_json=as_json, errors=errors)


@command.command("dashboard")
@click.argument("file", required=False, type=INPUT)
@flags.fitting
@flags.follow
@click.option("--demo", is_flag=True, help="Watch simulated machines; no FILE is needed.")
@click.option("--limit", type=float, help="Show when y reaches this level.")
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The page has no password, so mind who can reach it.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=5006,
    show_default=True,
    help="0 picks a free one.",
)
def dashboard_command(
    file: str | None, demo: bool, limit: float | None, host: str, port: int, **given: Any
) -> None:
    """Serve a live page for FILE (- is standard input), until Ctrl-C.

    \b
    Examples:
      streamlsq dashboard --demo
      streamlsq dashboard disk.csv --follow -y used --time t --window 6h --limit 100
    """
    from streamlsq.cli import demo as simulated  # noqa: PLC0415
    from streamlsq.dashboard import Dashboard  # noqa: PLC0415

    if demo == (file is not None):
        raise click.UsageError("Give either FILE or --demo.")
    stop, options = Stop().on_signals(), flags.model_options(given)
    if file is None:
        fit: Any = simulated.new_fit(options)
        batches, y_name = simulated.live_rows(stop), simulated.Y_NAME
        limit = simulated.LIMIT if limit is None else limit
    else:
        request = flags.request_of(given)
        fit, y_name = start_fit(options, request, given["resume"]), request.y
        batches = read_rows([file], request, fit.n_seen, stop, quiet=True)
    with Dashboard(fit, name=y_name, limit=limit, host=host, port=port) as board:
        click.echo(f"The dashboard is at {board.url} (Ctrl-C stops it).")
        for rows in filter(None, batches):
            rows.feed(board.update_many)
        while not stop.is_set():
            time.sleep(0.1)


def run(arguments: Sequence[str]) -> int:
    """Run a command. A user's mistake gets one line, and exit code 1 or, for flags, 2."""
    try:
        return int(command.main(arguments, "streamlsq", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 0
    except click.Abort:
        return 130
    except SystemExit:  # how click ends a command whose output pipe has closed
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 0
    except click.ClickException as error:
        message, code = error.format_message(), error.exit_code
    except (ValueError, TypeError, OSError, ModuleNotFoundError) as error:
        message, code = str(error), 1
    click.echo(f"streamlsq: {printable(message)}", err=True)
    return code
