"""Rates new states for a partial search, a whole batch at a time.

A state is novel if few states before it had the same values in the strategy's fields. This is the
novelty of width-based planning. The nodes of a role count as a multiset, whatever their order.
"""

from collections import defaultdict
from collections.abc import Callable
from operator import itemgetter

import numpy as np

from checker.explorer.compiled.jit import Array
from checker.explorer.hunt.strategy import Strategy
from checker.explorer.tables.interning import InterningTables
from checker.explorer.tables.layout import Layout
from checker.language.system import System
from checker.language.values import Frozen

_ODD = np.uint64(0x9E3779B97F4A7C15)


def _mix(numbers: Array) -> Array:
    product = numbers * _ODD
    mixed: Array = (product ^ product >> np.uint64(31)) * _ODD
    return mixed


class Novelty:
    """Counts the keys of the states so far. Keys are hashes, as a collision only costs a turn."""

    def __init__(self, system: System, codes: InterningTables, strategy: Strategy) -> None:
        self._system, self._codes, self._strategy = system, codes, strategy
        self.rng = np.random.default_rng(strategy.seed)
        self._bits = (4 * strategy.states).bit_length()
        self._counts = np.zeros(1 << self._bits, np.int32)
        self._numbers: dict[Frozen, int] = {}
        self._tables: defaultdict[tuple[str, int], Array] = defaultdict(lambda: np.zeros(0, "u8"))
        self._first: Array | None = None  # the slots of the first state
        self._chosen = {
            component: indexes
            for component in range(system.partition_component)
            if (indexes := self._indexes(component))
        }

    def rate(self, words: Array, layout: Layout) -> tuple[Array, Array]:
        """For each of these packed states, how stale it is, and whether it is within the bounds."""
        rows = layout.columns(words)
        key = np.zeros(len(rows), np.uint64)
        for component, indexes in self._chosen.items():
            key += self._of_fields(rows, component, indexes, "chosen")
        nodes = range(len(self._system.ids) if self._strategy.by_node else 0)
        every = (self._of_fields(rows, x, range(len(self._system.fields(x))), "all") for x in nodes)
        keys = np.concatenate([key, *(_mix(key) + each for each in every)])
        seen = self._count(keys).reshape(-1, len(rows)).min(axis=0)
        return np.ceil(np.log2(seen + 1)).astype(np.int64), self._is_within_bounds(rows)

    def _indexes(self, component: int) -> list[int]:
        indexes = range(len(self._system.fields(component)))
        wanted = self._strategy.fields
        return [at for at in indexes if self._system.field_title(component, at) in wanted]

    def _of_fields(
        self, rows: Array, component: int, indexes: list[int] | range, name: str
    ) -> Array:
        """A hash of some fields of one component, in each state."""
        codes = self._codes
        if component in codes.split:
            parts = [codes.split[component][at] for at in indexes]
            for part in parts:
                parts += part.children
            owned = set(parts)
            slots = [slot for slot, owner in codes.parts.owners.items() if owner in owned]
            salts = _mix(np.array(slots, np.uint64)) | np.uint64(1)
            return _mix(rows[:, slots].astype(np.uint64) @ salts)
        title, pick = self._system.field_title(component, 0), itemgetter(*indexes)
        numbers = self._numbers

        def number(local_state: Frozen) -> int:
            return numbers.setdefault((title, name, pick(local_state)), len(numbers) + 1)

        return _mix(self._column(rows, codes.component_slot(component), name, number))

    def _column(self, rows: Array, slot: int, name: str, of: Callable[[Frozen], int]) -> Array:
        """A function of one slot's value, in each state. Python runs once for each value."""
        table, values = self._tables[name, slot], self._codes.slots[slot].values
        if len(table) < len(values):
            new = np.array(list(map(of, values[len(table) :])), np.uint64)
            table = self._tables[name, slot] = np.concatenate([table, new])
        column: Array = table[rows[:, slot]]
        return column

    def _count(self, keys: Array) -> Array:
        """How often each key has been seen before. Equal ones here come in a random order."""
        places = (_mix(keys) >> np.uint64(64 - self._bits)).astype(np.int64)
        shuffled = self.rng.permutation(len(places))
        order = shuffled[np.argsort(places[shuffled], kind="stable")]
        distinct, firsts, sizes = np.unique(places[order], return_index=True, return_counts=True)
        seen = np.empty(len(places), np.int64)
        seen[order] = np.arange(len(places)) + np.repeat(self._counts[distinct] - firsts, sizes)
        self._counts[distinct] += sizes.astype(np.int32)
        return seen

    def _is_within_bounds(self, rows: Array) -> Array:
        """The bounds count from the first state, which may lie at the end of a long run."""
        codes, strategy = self._codes, self._strategy
        first = self._first = rows[0] if self._first is None else self._first
        budgets = slice(codes.budget_slot(0), codes.first_channel)
        within = np.asarray((rows[:, budgets] - first[budgets] <= strategy.budgets).all(axis=1))
        for slot in codes.channels.values() if strategy.mail else ():
            at_first = len(codes.slots[slot].values[first[slot]]) if slot < len(first) else 0
            within &= self._column(rows, slot, "length", len) <= at_first + (strategy.mail or 0)
        return within
