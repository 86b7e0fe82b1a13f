"""Which slot of a growing table each key has."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from streamlsq.engine.plan import Floats, Slots
from streamlsq.inputs.keys import Key


class Directory:
    """What a slot holds counts for nothing while no key has it.

    `claim` and `release` give steps that may be cut short and made again, to the same end.
    """

    def __init__(self, keys: Sequence[Key] = ()) -> None:
        self.slots: dict[Key, int] = dict(zip(keys, itertools.count()))
        self._freed: list[int] = []

    def find(self, keys: Sequence[Key]) -> Slots:
        """Each key's slot, or -1."""
        return np.fromiter(map(self.slots.get, keys, itertools.repeat(-1)), np.int64, len(keys))

    def in_order(self) -> Slots:
        return np.fromiter(self.slots.values(), np.int64, len(self.slots))

    def total(self, by_slot: Floats) -> float:
        """The sum over the slots that keys have."""
        used = len(self.slots) + len(self._freed)
        return float(by_slot[:used].sum() - by_slot[self._freed].sum())

    def vacant(self, count: int) -> Slots:
        """The slots that the next new keys will get."""
        reused = self._freed[max(len(self._freed) - count, 0) :]
        used = len(self.slots) + len(self._freed)
        fresh = np.arange(used, used + count - len(reused), dtype=np.int64)
        return np.concatenate((np.array(reused, np.int64), fresh)) if reused else fresh

    def claim(self, keys: Sequence[Key], slots: Slots) -> Callable[[], None]:
        """For new keys, and the slots that `vacant` gave."""
        numbers, still_free = slots.tolist(), max(len(self._freed) - len(keys), 0)

        def enter() -> None:
            self.slots.update(zip(keys, numbers, strict=True))
            del self._freed[still_free:]

        return enter

    def release(self, key: Key) -> Callable[[], None]:
        slot, free = self.slots[key], len(self._freed)

        def strike() -> None:
            self.slots.pop(key, None)
            self._freed[free:] = [slot]

        return strike
