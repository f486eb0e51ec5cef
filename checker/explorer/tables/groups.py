"""Transition groups: the sources of steps, grouped so that each group depends on few slots."""

from itertools import groupby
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
        self._arrays: tuple[Array, Array, Array] | None = None
        self._made_for: tuple[Layout, int] | None = None

    def add(
        self, group: int, sender: int, row: tuple[int, ...], touched: set[int], own: set[int]
    ) -> None:
        touched |= own
        self._sources.append(_Source(group, sender, row, touched, frozenset(own)))

    def arrays(self, layout: Layout, expiries: int) -> tuple[Array, Array, Array]:
        """The kernel's sources, groups and masks. They are new objects only after a change.

        That tells the kernel to drop its expansions, as it must too once an entry has expired.
        """
        size = sum(len(each.touched) for each in self._sources) + len(self.read_by_properties)
        size += expiries
        if self._arrays is None or self._made_for != (layout, size):
            self._arrays, self._made_for = self._make(layout), (layout, size)
        return self._arrays

    def _make(self, layout: Layout) -> tuple[Array, Array, Array]:
        self._sources.sort()  # so that a state's steps have one order however it was found
        groups = [list(each) for _, each in groupby(self._sources, lambda x: x.group)]
        touched = [set[int]().union(*(x.touched for x in group)) for group in groups]
        rows = []
        for group, slots in zip(groups, touched, strict=True):
            is_local = slots <= set[int]().union(*(each.own for each in group))
            rows += [(*each.row, is_local) for each in group]
        return (
            np.array(rows, records.SOURCE),
            np.cumsum([0, *map(len, groups)], dtype=np.int64),
            np.concatenate([layout.mask(slots) for slots in (*touched, self.read_by_properties)]),
        )
