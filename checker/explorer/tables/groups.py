"""Transition groups: the sources of steps, grouped so that each group depends on few slots."""

from bisect import bisect_left
from itertools import compress
from operator import ne
from typing import NamedTuple

import numpy as np

from checker.explorer.compiled import records
from checker.explorer.compiled.jit import Array
from checker.explorer.tables.layout import Layout


class _Source(NamedTuple):
    """A channel, or some steps that need no message."""

    group: int  # a node's component, or a number of its own for a joint step
    sender: int
    row: tuple[int, ...]
    touched: set[int]  # the slots that its steps have been seen to read or write
    own: frozenset[int]  # those that they use whatever the spec's code does


class TransitionGroups:
    """The groups, and their dependency matrix: the slots that each has been seen to use."""

    def __init__(self) -> None:
        self.read_by_properties: set[int] = set()  # slots
        self._sources: list[_Source] = []
        self._touched = [self.read_by_properties]  # and then that of each source
        self._sizes: list[int] = []  # of those sets, when the arrays were made
        self._groups: dict[int, list[_Source]] = {}
        self._numbers: list[int] = []  # of the groups that the arrays have, in their order
        self._rows: list[bytes] = []  # the sources of each of those
        self._masks: Array = np.zeros((1, 1), np.int64)
        self._arrays: tuple[Array, Array, Array] | None = None
        self._made_for: tuple[Layout | None, int] = None, 0

    def add(
        self, group: int, sender: int, row: tuple[int, ...], touched: set[int], own: set[int]
    ) -> None:
        touched |= own
        self._sources.append(source := _Source(group, sender, row, touched, frozenset(own)))
        self._touched.append(touched)
        self._groups.setdefault(group, []).append(source)

    def arrays(self, layout: Layout, expiries: int) -> tuple[Array, Array, Array]:
        """The kernel's sources, groups and masks. They are new objects only after a change.

        That tells the kernel to drop its expansions, as it must too once an entry has expired.
        """
        sizes = list(map(len, self._touched))
        if self._arrays and sizes == self._sizes and self._made_for == (layout, expiries):
            return self._arrays
        if layout is not self._made_for[0]:
            self._numbers, self._sizes = sorted(self._groups), []
            self._rows = [b""] * len(self._numbers)
            self._masks = np.zeros((len(self._numbers) + 1, layout.width), np.int64)
        old = self._sizes + [-1] * (len(sizes) - len(self._sizes))
        self._masks = self._masks.copy()  # the kernel may be reading it
        for group in {each.group for each in compress(self._sources, map(ne, sizes[1:], old[1:]))}:
            self._update(group, layout)
        if sizes[0] != old[0]:
            self._masks[-1] = layout.mask(self.read_by_properties)
        ends = np.cumsum([0, *map(len, self._rows)], dtype=np.int64) // records.SOURCE.itemsize
        sources = np.frombuffer(bytearray().join(self._rows), records.SOURCE)
        self._arrays = sources, ends, self._masks.ravel()
        self._sizes, self._made_for = sizes, (layout, expiries)
        return self._arrays

    def _update(self, group: int, layout: Layout) -> None:
        at, sources = bisect_left(self._numbers, group), self._groups[group]
        if self._numbers[at : at + 1] != [group]:
            self._numbers.insert(at, group)
            self._rows.insert(at, b"")
            self._masks = np.insert(self._masks, at, 0, axis=0)
        sources.sort()  # so that a state's steps have one order however it was found
        slots = set[int]().union(*(each.touched for each in sources))
        is_local = slots <= set[int]().union(*(each.own for each in sources))
        self._rows[at] = np.array([(*x.row, is_local) for x in sources], records.SOURCE).tobytes()
        self._masks[at] = layout.mask(slots)
