"""What each option's stage allows. Whatever is not declared here, it does not allow."""

import enum
from typing import NamedTuple

from streamlsq.options import Options


class Can(enum.Flag):
    MERGE = enum.auto()
    SPLIT = enum.auto()  # parts of a stream may be fitted apart, each unaware of earlier rows
    REGROUP = enum.auto()  # and their sum is cheap, and just what the rows in turn would give
    TAKE_OUT = enum.auto()
    SUMMARISE = enum.auto()  # a block at a time
    RUN_IN_LANES = enum.auto()
    RUN_LEAN = enum.auto()
    RUN_AS_LINE = enum.auto()
    SUM_BY_KEY = enum.auto()


class Stage(NamedTuple):
    name: str
    can: Can = Can(0)
    reason: str = "is not known to allow that"


_ADDS_UP = Can.MERGE | Can.SPLIT
_UNADJUSTED = Can.RUN_LEAN | Can.RUN_AS_LINE
_IN_LANES = Can.SUMMARISE | Can.RUN_IN_LANES | _UNADJUSTED
_PLAIN = _ADDS_UP | _IN_LANES | Can.REGROUP | Can.TAKE_OUT | Can.SUM_BY_KEY

_CHECK = Stage("checks", _PLAIN)
_DECAY = Stage("decay", _ADDS_UP | _IN_LANES | Can.REGROUP)
_DIAGNOSTICS = Stage("diagnostics", _ADDS_UP)

# By option. "clock" stands for any option's being a duration.
STAGES = {
    **dict.fromkeys(("min_samples", "missing", "late", "time_unit"), _CHECK),
    "fit_intercept": Stage("fit_intercept", _PLAIN & ~_UNADJUSTED),
    "ridge": Stage("ridge", _PLAIN & ~_UNADJUSTED),
    "degree": Stage("degree", _PLAIN & ~(Can.SUM_BY_KEY | Can.RUN_AS_LINE)),
    **dict.fromkeys(
        ("period", "harmonics"), Stage("period", _PLAIN & ~(Can.SUM_BY_KEY | _UNADJUSTED))
    ),
    "clock": Stage("clock", _ADDS_UP | _IN_LANES | Can.TAKE_OUT),
    "max_gap": Stage(
        "max_gap", Can.MERGE | _IN_LANES | Can.TAKE_OUT, "judges each row by all earlier ones"
    ),
    "window": Stage("window", _ADDS_UP | _IN_LANES),
    "silence": Stage("min_samples", _ADDS_UP),  # with both a window and decay
    "halflife": _DECAY,
    "forgetting": _DECAY,
    "huber": Stage("huber", reason="judges each row by all earlier ones"),
    "noise": Stage("noise", _ADDS_UP | Can.SUMMARISE),
    "jump": Stage("jump", reason="judges each row by all earlier ones"),
    "diagnostics": _DIAGNOSTICS,
    "hac_lags": _DIAGNOSTICS,
}


def stages_of(options: Options) -> list[Stage]:
    names = [*options.given(), *["clock"] * options.timed]
    if options.window and options.counts_afresh:
        names.append("silence")
    stages = [STAGES.get(name, Stage(name)) for name in names]
    # A window has its rows, so it works its diagnostics out when they are read.
    return [stage for stage in stages if not (stage is _DIAGNOSTICS and options.window)]


def abilities_of(options: Options) -> Can:
    can = ~Can(0)
    for stage in stages_of(options):
        can &= stage.can
    return can


def check_ability(options: Options, ability: Can, action: str) -> None:
    for stage in stages_of(options):
        if ability not in stage.can:
            raise ValueError(f"cannot {action} that use {stage.name}: it {stage.reason}")


def stages_without(ability: Can) -> str:
    *others, last = dict.fromkeys(
        s.name for key, s in STAGES.items() if ability not in s.can and key != "silence"
    )
    return f"{', '.join(others)} or {last}"
