"""Which slot of a growing table each key has."""

import itertools
from collections.abc import Sequence

import numpy as np

from streamlsq.engine.plan import Slots
from streamlsq.engine.table import Table
from streamlsq.inputs.keys import Key

_GROWTH = 1.125  # small, as a million keys' states are most of the memory


class Directory:
    """A slot that no key has is left empty, ready for the next."""

    def __init__(self, keys: Sequence[Key] = ()) -> None:
        self.slots: dict[Key, int] = dict(zip(keys, itertools.count()))
        self._freed: list[int] = []

    def find(self, keys: Sequence[Key]) -> Slots:
        """Each key's slot, or -1."""
        return np.fromiter(map(self.slots.get, keys, itertools.repeat(-1)), np.int64, len(keys))

    def in_order(self) -> Slots:
        return np.fromiter(self.slots.values(), np.int64, len(self.slots))

    def offer(self, table: Table, keys: Sequence[Key]) -> Slots:
        """Each key's slot. New keys get empty ones, which stay unclaimed until `claim`."""
        slots = self.find(keys)
        new = slots < 0
        if wanted := int(new.sum()):
            reused = self._freed[-wanted:]
            used = len(self.slots) + len(self._freed)
            stop = used + wanted - len(reused)
            if (short := stop - len(table.states)) > 0:
                more = max(short, int(len(table.states) * (_GROWTH - 1)))
                table.states = np.concatenate((table.states, table.plan.empty_states(more)))
            slots[new] = np.concatenate((np.array(reused, np.int64), np.arange(used, stop)))
            table.states[slots[new]] = table.plan.empty_states(1)
        return slots

    def claim(self, keys: Sequence[Key], slots: Slots) -> None:
        known = len(self.slots)
        self.slots.update(zip(keys, slots.tolist(), strict=True))
        del self._freed[max(len(self._freed) - (len(self.slots) - known), 0) :]

    def release(self, table: Table, key: Key) -> None:
        slot = self.slots.pop(key)
        table.states[slot] = table.plan.empty_states(1)
        self._freed.append(slot)
