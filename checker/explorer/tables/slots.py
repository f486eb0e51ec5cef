"""Numbers the values of each slot of a state, like SPIN's collapse compression."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from checker.explorer.compiled.jit import Array

CONSTANT = 0  # the slot that is 0 in every state
COUNTERS = 1  # the row of `views` that holds the counters
ABSENT = ()  # value 0 of a slot that was added later: an empty channel, or a part that is not there
_MAX_VIEWS = 1 << 16


@dataclass
class _Projection:
    """A view of a slot: a number for each distinct part of its values, such as one field."""

    view: int
    project: Callable[[Any], Hashable]
    numbers: dict[Hashable, int] = field(default_factory=dict)


@dataclass
class Slot:
    """The values that one slot has taken, and their numbers."""

    values: list[Any] = field(default_factory=list)
    numbers: dict[Any, int] = field(default_factory=dict)
    projections: dict[Hashable, _Projection] = field(default_factory=dict)
    bits: int = 0  # that it needs now
    can_grow: bool = True


class Slots:
    """The slots of a state, the views of them, and some counters that trees can branch on.

    A counter goes up when something comes into use that a result did not look at, such as a new
    channel. A result that has read the counter is then worked out again.
    """

    def __init__(self) -> None:
        self.slots = [Slot(can_grow=False)]
        self.views: Array = np.zeros((8, 64), np.uint32)
        self.counters: list[int] = []
        self.expiries = 0  # how often any counter has gone up
        self.grown: set[int] = set()  # the slots that are new or wider since the last layout
        self._view_count = COUNTERS + 1

    def add_slot(self) -> int:
        """Adds a slot that is `ABSENT` in all states so far."""
        self.slots.append(Slot([ABSENT], {ABSENT: 0}))
        self.grown.add(len(self.slots) - 1)
        return len(self.slots) - 1

    def number(self, slot: int, value: Any) -> int:
        known = self.slots[slot]
        number = known.numbers.setdefault(value, len(known.values))
        if number == len(known.values):
            known.values.append(value)
            if number >> known.bits:
                self.make_room(slot, number)
            for projection in known.projections.values():
                self._project(projection, number, value)
        return number

    def make_room(self, slot: int, number: int) -> None:
        """Lets a slot hold this number."""
        if number >> self.slots[slot].bits:
            self.slots[slot].bits = number.bit_length()
            self.grown.add(slot)

    def add_counter(self) -> int:
        self._fit(COUNTERS, len(self.counters))
        self.counters.append(0)
        return len(self.counters) - 1

    def count_up(self, counter: int) -> None:
        self.counters[counter] += 1
        self.views[COUNTERS, counter] += 1
        self.expiries += 1

    def view(self, slot: int, name: Hashable, project: Callable[[Any], Hashable]) -> int:
        """A row of `views` in which two values of a slot agree when their projections do."""
        known = self.slots[slot]
        if name not in known.projections:
            if self._view_count == _MAX_VIEWS:
                return 0  # the whole slot is a finer key, and so just as sound
            projection = known.projections[name] = _Projection(self._view_count, project)
            self._view_count += 1
            for number, value in enumerate(known.values):
                self._project(projection, number, value)
        return known.projections[name].view

    def _project(self, projection: _Projection, number: int, value: Any) -> None:
        self._fit(projection.view, number)
        numbers = projection.numbers
        seen = numbers.setdefault(projection.project(value), len(numbers))
        self.views[projection.view, number] = seen

    def _fit(self, row: int, column: int) -> None:
        rows, columns = self.views.shape
        if row >= rows or column >= columns:
            shape = rows << (row >= rows), columns << (column >= columns)
            old, self.views = self.views, np.zeros(shape, np.uint32)
            self.views[:rows, :columns] = old
