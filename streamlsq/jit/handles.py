"""Let users' compiled code refer to an object without owning it.

numba drops no references when an exception passes, so one that it owned would leak at every
refused row. A handle is instead a ticket, and a cell that is never freed. However long it is
kept, it leads to its object or to nothing.
"""

import ctypes
import itertools
import weakref
from typing import Any

from streamlsq.jit.layout import INTEGER, Layout

CELL = Layout(
    "cell",
    entry=INTEGER,  # the address of the kernel that answers requests; it must come first
    ticket=INTEGER,
    reference=INTEGER,  # the address of the `Handle`
    shortcuts=INTEGER,  # a bit for each operation that the kernel may answer by itself
    fallback=INTEGER,  # the address of the Python function that answers the rest
    errors=INTEGER,  # and of the dict that gets what it raises
    none=INTEGER,
)


class Handle(weakref.ref[Any]):
    __slots__ = ("cell", "key", "value")
    cell: Any
    key: int
    value: tuple[int, int]  # what compiled code holds: the cell's address, and the ticket


_tickets = itertools.count(1)
_by_cell: dict[int, Handle] = {}
_by_owner: dict[int, Handle] = {}
_spent: list[Handle] = []


def known_handle(owner: object) -> Handle | None:
    handle = _by_owner.get(id(owner))
    return handle if handle is not None and handle() is owner else None


def new_handle(
    owner: object, entry: int, shortcuts: int, fallback: object, errors: object
) -> Handle:
    handle = Handle(owner, _spent.append)
    try:
        spent = _spent.pop()
    except IndexError:
        handle.cell = (ctypes.c_int64 * len(CELL.kinds))()
    else:
        handle.cell = spent.cell
        if _by_owner.get(spent.key) is spent:
            _by_owner.pop(spent.key, None)
    handle.key = id(owner)
    address, ticket = handle.value = ctypes.addressof(handle.cell), next(_tickets)
    handle.cell[:] = entry, ticket, id(handle), shortcuts, id(fallback), id(errors), id(None)
    _by_cell[address] = _by_owner[handle.key] = handle
    return handle


def owner_of(cell: int, ticket: int) -> Any:
    handle = _by_cell[cell]
    if handle.value[1] != ticket or (owner := handle()) is None:
        raise ReferenceError(
            "compiled code used a fit that no longer exists; keep a reference to it in Python"
        )
    return owner
