"""The choices that are fixed when a kernel is compiled."""

from typing import NamedTuple

WIDEST_CONSTANT = 5


class Spec(NamedTuple):
    """Which pipeline stages exist. Every numeric setting is run-time data instead."""

    width: int = 0  # m where it is small enough to unroll, else 0
    polynomial: bool = False
    decays: bool = False
    windowed: bool = False
    huber: bool = False
    diagnostics: bool = False
    cyclic: bool = False  # the powers of x are followed by sines and cosines
    ar1: bool = False
    jumps: bool = False
    gapped: bool = False  # `max_gap` alone gives it a clock
    inference: bool = False  # error bars are wanted, not only coefficients
    lanes: bool = False  # the fit is one of several that advance together
    lean: bool = False  # it presumes full rank, and whole rows of weight 1 in order of time

    @property
    def has_ring(self) -> bool:
        """Whether the fit holds on to some of its rows."""
        return (self.windowed or self.huber or self.diagnostics) and not self.lanes

    @property
    def may_have_clock(self) -> bool:
        return self.decays or self.windowed or self.gapped

    @property
    def label(self) -> str:
        flags = (name for name, on in zip(self._fields[1:], self[1:], strict=True) if on)
        return "_".join((f"m{self.width}", *flags))

    def restricted(self, flags: frozenset[str]) -> "Spec":
        """Drop the flags that some code ignores, so that it compiles once for all of them."""
        return Spec(self.width, self.polynomial, **{name: getattr(self, name) for name in flags})
