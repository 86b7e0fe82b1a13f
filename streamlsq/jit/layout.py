"""Named fields over a flat run of doubles, shared by the kernels and by Python."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

from streamlsq.jit.spec import Spec

REAL = "real"
COUNT = "count"  # stored as a double, read as an integer; one for all lanes
INTEGER = "integer"  # stored as an int64, which is quicker to test; kernels only read it


class Shape(NamedTuple):
    """What sizes depend on. While compiling, `m` may stand for a run-time value."""

    spec: Spec
    m: Any

    @property
    def terms(self) -> Any:
        return self.m - 1

    @property
    def features(self) -> Any:
        return 1 if self.spec.polynomial else self.m - 1


class When(NamedTuple):
    """A field that takes no room unless one of the spec's `flags` is set."""

    flags: str
    field: Any


class Layout:
    """Fields in order: a kind of number, a nested layout, or an array's size given the shape."""

    is_constant = False
    flags: frozenset[str]  # of the spec, on which it depends

    def __init__(self, name: str, depends_on: tuple[str, ...] = (), /, **fields: Any) -> None:
        self.name = name
        self.kinds: dict[str, Any] = {}
        self._conditions: dict[str, list[str]] = {}
        flags = set(depends_on)
        for key, field in fields.items():
            kind, condition = (field.field, field.flags) if isinstance(field, When) else (field, "")
            self.kinds[key], self._conditions[key] = kind, condition.split()
            flags.update(condition.split(), kind.flags if isinstance(kind, Layout) else ())
        self.flags = frozenset(flags)
        LAYOUTS[name] = self

    def size(self, shape: Shape) -> Any:
        return sum(self.field_size(name, shape) for name in self.kinds)

    def field_size(self, name: str, shape: Shape) -> Any:
        kind, condition = self.kinds[name], self._conditions[name]
        if condition and not any(getattr(shape.spec, flag) for flag in condition):
            return 0
        if isinstance(kind, Layout):
            return kind.size(shape)
        return kind(shape) if callable(kind) else 1

    def offset(self, name: str, shape: Shape) -> Any:
        names = list(self.kinds)
        return sum(self.field_size(earlier, shape) for earlier in names[: names.index(name)])

    def places(self, shape: Shape) -> dict[str, Any]:
        """Every present field by dotted name: an index for a number, else a slice."""
        return _places(self, shape)

    def walk(self, shape: Shape, start: int = 0) -> Iterator[tuple[str, int | slice]]:
        for name, kind in self.kinds.items():
            size = self.field_size(name, shape)
            if size or not self._conditions[name]:
                yield name, start if kind in (REAL, COUNT, INTEGER) else slice(start, start + size)
                if isinstance(kind, Layout):
                    yield from ((f"{name}.{key}", at) for key, at in kind.walk(shape, start))
            start += size


class ConstantLayout(Layout):
    """A layout whose numbers do not change while a kernel runs; its arrays may."""

    is_constant = True


LAYOUTS: dict[str, Layout] = {}  # cached kernels refer to layouts by name


@functools.lru_cache(maxsize=512)
def _places(layout: Layout, shape: Shape) -> dict[str, Any]:
    return dict(layout.walk(shape))
