"""Hashes of values that do not depend on which symmetric node is which.

Only integers are hashed, so a weight is the same in every process. Weights only choose an order of
nodes, so two that collide cost states, and lose none.
"""

import zlib
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import TypeAlias

from checker.language.ids import Id
from checker.language.system import RoleInfo, System
from checker.language.values import Frozen

# A value's weight with all nodes of a role alike, and a weight of the places where it has each.
Marks: TypeAlias = tuple[int, dict[Id, int]]
_NO_IDS: dict[Id, int] = {}


class Weights:
    """Weighs values, and remembers the weights of their parts, which recur in many of them."""

    def __init__(self, system: System, roles: Sequence[RoleInfo]) -> None:
        # The nodes of a symmetric role all look like its first.
        self.labels = {id: id._component for id in system.ids}
        self.labels |= {id: role.ids[0]._component for role in roles for id in role.ids}
        self._known: dict[Frozen, Marks] = {}
        self._symmetric = {id for role in roles for id in role.ids}

    def marks(self, frozen: Frozen) -> Marks:
        kind = type(frozen)
        if kind is Id:
            is_symmetric = frozen in self._symmetric
            return hash((self.labels[frozen], 0)), {frozen: 1} if is_symmetric else _NO_IDS
        if kind is not tuple and kind is not frozenset:
            text = frozen.name if isinstance(frozen, Enum) else getattr(frozen, "__name__", frozen)
            return hash(frozen) if kind is int else zlib.crc32(ascii(text).encode()), _NO_IDS
        parts, ids = list(map(self._part, frozen)), dict[Id, int]()
        for position, (weight, inside) in enumerate(parts):
            for id, mark in inside.items():
                ids[id] = ids.get(id, 0) + hash((position if kind is tuple else -1, weight, mark))
        weights = [weight for weight, _ in parts]
        return hash(tuple(weights if kind is tuple else sorted(weights))), ids or _NO_IDS

    def weigh(self, frozen: Frozen, labels: Mapping[Id, int]) -> int:
        """The weight of a value in which these labels stand for the nodes."""
        kind = type(frozen)
        if kind is Id:
            return hash((labels[frozen], 0))
        if kind is tuple or kind is frozenset:
            parts = zip(frozen, map(self._part, frozen), strict=True)
            weights = [self.weigh(item, labels) if ids else weight for item, (weight, ids) in parts]
            return hash(tuple(weights if kind is tuple else sorted(weights)))
        return self._part(frozen)[0]

    def _part(self, frozen: Frozen) -> Marks:
        marks = self._known.get(frozen)
        if marks is None:
            marks = self._known[frozen] = self.marks(frozen)
        return marks
