"""The flags that several commands share."""

import codecs
import dataclasses
import datetime as dt
from collections.abc import Callable
from typing import Any

import click

from streamlsq.cli.parsing.epochs import NUMERIC_FORMATS
from streamlsq.cli.parsing.request import Request
from streamlsq.options import OPTIONS, Option


def _rows_or_duration(text: str) -> int | float | str:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text


def _delimiter(text: str) -> str:
    character = {"tab": "\t", r"\t": "\t", "space": " "}.get(text, text)
    if len(character) != 1 or not character.isascii() or character in '"\r\n':
        raise ValueError(f"expected one character, 'tab' or 'space', got {text!r}")
    return character


def _encoding(text: str) -> str:
    try:
        b"".decode(text)
        "".encode(text)
    except LookupError as error:
        raise ValueError(str(error)) from error
    return "utf-8-sig" if codecs.lookup(text).name == "utf-8" else text


def _options(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _model_flag(name: str, option: Option) -> Callable[[Any], Any]:
    """It is None unless given, so that a resumed fit keeps its own options."""
    flag, meaning = (
        option.flag or f"--{name.replace('_', '-')}",
        option.flag_meaning or option.meaning,
    )
    if option.types == (bool,):
        return click.option(flag, name, flag_value=not option.default, default=None, help=meaning)
    kind, metavar = option.types[0], None
    if option.choices:
        kind = click.Choice(option.choices)
    elif dt.timedelta in option.types:
        kind, metavar = (str, "DURATION") if kind is str else (_rows_or_duration, "ROWS|DURATION")
    if option.default is not None:
        meaning += f"  [default: {option.default}]"
    if option.repeats:
        metavar, meaning = "LENGTH", f"{meaning} Repeatable."
    return click.option(
        flag, name, multiple=option.repeats, type=kind, metavar=metavar, help=meaning
    )


option = click.option

fitting = _options(
    option("-y", metavar="COL", help="The column to explain.  [required]"),
    option(
        "-x",
        metavar="COL",
        multiple=True,
        help="A feature; repeat for more. Default: the --time column, else the row number from 0.",
    ),
    option("--weight", metavar="COL", help="Precisions, 1/variance."),
    option("--time", metavar="COL", help="Timestamps or seconds, for durations."),
    option("--by", metavar="COL", help="Fit each value of this column apart."),
    option("--resume", metavar="STATE", help="Go on from a saved fit, with its options."),
    *map(_model_flag, OPTIONS, OPTIONS.values()),
    option(
        "--delimiter",
        metavar="CHAR",
        type=_delimiter,
        help="A character, 'tab' or 'space'.  [default: found]",
    ),
    option("--decimal", type=click.Choice((".", ",")), help="The decimal mark.  [default: found]"),
    option(
        "--time-format",
        metavar="FORMAT",
        help=f"As for strptime, such as %d/%m/%Y; or {', '.join(NUMERIC_FORMATS)}.",
    ),
    option(
        "--skip", metavar="LINES", type=click.IntRange(0), help="Ignore so many lines at the top."
    ),
    option("--no-header", is_flag=True, help="Call the columns 1, 2, 3 and so on."),
    option("--encoding", metavar="NAME", type=_encoding, help="[default: utf-8]"),
    option(
        "--na",
        metavar="TEXT",
        multiple=True,
        help="A value that means missing, such as -999.99; repeatable.",
    ),
)

follow = option("--follow", is_flag=True, help="Wait for the file to grow.")

printing = _options(
    option("--json", "as_json", is_flag=True, help="Print JSON."),
    option(
        "--errors",
        type=click.Choice(("plain", "hc0", "hc1", "hac")),
        default="plain",
        help="Robust standard errors, with --diagnostics.",
    ),
)


def model_options(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: flags[name] for name in OPTIONS if flags[name] not in (None, ())}


def request_of(flags: dict[str, Any]) -> Request:
    if flags["y"] is None:
        raise click.UsageError("Missing option '-y'.")
    if len(set(flags["x"])) < len(flags["x"]):
        raise click.UsageError("-x names a column twice.")
    names = (field.name for field in dataclasses.fields(Request))
    return Request(**{name: flags[name] for name in names if flags.get(name) is not None})
