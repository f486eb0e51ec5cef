"""Rates new states for a partial search, a whole batch at a time.

The values of the strategy's fields are a state's key. Its staleness is the number of bits in the
count of earlier states with that key, so a novel state has none. This follows width-based planning.
The nodes of a role count as a multiset, whatever their order.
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
        self._tables: defaultdict[object, Array] = defaultdict(lambda: np.zeros(0, "u8"))
        self._first: Array | None = None  # the slots of the first state
        self._fields = self._fields_of(strategy.fields)

    def rate(self, words: Array, layout: Layout) -> tuple[Array, Array]:
        """For each of these packed states, its staleness, and whether it is within the bounds."""
        rows = layout.columns(words)
        nodes, scope = range(len(self._system.ids)), self._strategy.scope
        values = {x: self._of_fields(rows, x, indexes) for x, indexes in self._fields.items()}
        own = [values.pop(node) for node in nodes if scope == "each" and node in values]
        for node in nodes if scope == "all and each" else ():
            own.append(self._of_fields(rows, node, tuple(range(len(self._system.fields(node))))))
        key = _mix(sum(values.values(), np.zeros(len(rows), np.uint64)))
        seen = self._count(np.concatenate([key + each for each in own] or [key]))
        seen = seen.reshape(-1, len(rows)).min(axis=0)
        return np.ceil(np.log2(seen + 1)).astype(np.int64), self._is_within_bounds(rows)

    def _fields_of(self, titles: frozenset[str]) -> dict[int, tuple[int, ...]]:
        """The indexes of these fields in each component that has any."""
        system, found = self._system, dict[int, tuple[int, ...]]()
        for component in range(system.partition_component):
            indexes = range(len(system.fields(component)))
            if own := tuple(at for at in indexes if system.field_title(component, at) in titles):
                found[component] = own
        return found

    def _of_fields(self, rows: Array, component: int, indexes: tuple[int, ...]) -> Array:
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
            return numbers.setdefault((title, indexes, pick(local_state)), len(numbers) + 1)

        return _mix(self._column(rows, codes.component_slot(component), indexes, number))

    def _column(self, rows: Array, slot: int, name: object, of: Callable[[Frozen], int]) -> Array:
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
