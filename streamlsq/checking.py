"""Check a single argument, and give it as a plain Python value."""

import numbers

import numpy as np

_MAX_COUNT = 2**53


def checked_count(name: str, value: object, least: int, most: int = _MAX_COUNT) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool | np.timedelta64):
        raise TypeError(f"{name} must be an int, got {value!r}")
    if not least <= int(value) <= most:
        raise ValueError(f"{name} must be from {least} to {most:,}, got {value}")
    return int(value)


def checked_number(name: str, value: object, least: float, most: float = 1e100) -> float:
    if not isinstance(value, numbers.Real) or isinstance(value, bool | np.timedelta64):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if value < least or not value <= most:
        raise ValueError(f"{name} must be from {least:g} to {most:g}, got {value}")
    return float(value)


def checked_choice(name: str, value: object, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
    return str(value)
