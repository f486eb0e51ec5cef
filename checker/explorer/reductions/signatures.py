"""What the kernel needs to sort symmetric nodes."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from checker.explorer.compiled import records
from checker.explorer.compiled.jit import Array
from checker.explorer.reductions.weights import Weights
from checker.explorer.tables.arrays import Rows
from checker.explorer.tables.interning import InterningTables
from checker.language.ids import Id
from checker.language.system import RoleInfo, System
from checker.language.values import Frozen
from checker.semantics.permutation import Permutation

_SELF, _FIRST_END = -1, -3  # labels of nodes, beside those that are components
_NODE = (1 << records.NODE_BITS) - 1


class Signatures:
    """Answers the misses that the kernel has while it sorts symmetric nodes by their signatures.

    A signature is a hash of all that a state says of a node, and does not depend on node ids.
    """

    def __init__(
        self,
        system: System,
        codes: InterningTables,
        roles: Sequence[RoleInfo],
        compared: Collection[tuple[str, int]],
    ) -> None:
        """Nodes are sorted first by the fields in `compared`, each a role's name and an index.

        Properties then meet the values of those fields in one order only, which saves evaluations.
        """
        self._system, self._codes, self._compared = system, codes, sorted(compared)
        self._weights = Weights(system, roles)
        self._swaps: dict[tuple[int, int], Permutation] = {}
        self._nodes = [id for role in roles for id in role.ids]
        self._numbers = {id: number for number, id in enumerate(self._nodes)}
        ends = [self._numbers[role.ids[-1]] + 1 for role in roles for _ in role.ids]
        self.role_ends = np.array(ends, np.int64)
        self._permuted = np.zeros(0, np.int64)
        self.mentions = Rows(records.MENTION)

    def number(self, id: Id) -> int:
        """The number of a node among the symmetric ones, or -1."""
        return self._numbers.get(id, -1)

    def permuted(self) -> Array:
        """The slots that can mention a symmetric node: those of components and of channels."""
        codes, places = self._codes, self._system.partition_component + 1
        if self._nodes and len(self._permuted) < places + len(codes.channels):
            slots = [*map(codes.component_slot, range(places)), *codes.channels.values()]
            self._permuted = np.array(slots, np.int64)
        return self._permuted

    def answer(self, branch: int, number: int) -> int:
        """Answers one of the kernel's SWAPS: a value with two nodes exchanged, or its mentions."""
        branch -= records.SWAPS
        slot = branch >> 2 * records.NODE_BITS
        a, b = branch >> records.NODE_BITS & _NODE, branch & _NODE
        value = self._codes.slots[slot].values[number]
        if a == b:
            return self.mentions.link(list(self._mentions(slot, value)))
        if (a, b) not in self._swaps:
            x, y = self._nodes[a], self._nodes[b]
            self._swaps[a, b] = Permutation(self._system, {x: y, y: x})
        codes, swap = self._codes, self._swaps[a, b]
        if channel := codes.channel_at(slot):
            slot = codes.channel_slot((swap.component(channel[0]), swap.component(channel[1])))
            return slot << 32 | codes.number(slot, swap.contents(value))
        component = slot - codes.component_slot(0)
        slot = codes.component_slot(swap.component(component))
        return slot << 32 | codes.number(slot, swap.local_state(component, value))

    def _mentions(self, slot: int, value: Frozen) -> Iterator[tuple[int, int, int]]:
        """For each node that this value is about, how it looks from there, whatever the ids."""
        (ends, view), weights = self._view(slot, value), self._weights
        linked = [end for end in ends if end in self._numbers]
        labels = weights.labels | {end: _FIRST_END - at for at, end in enumerate(linked)}
        if linked and len(ends) == 1:
            role = self._system.role_of[ends[0]._component].name
            if compared := tuple(value[index] for name, index in self._compared if name == role):
                yield self._numbers[ends[0]], records.RANK, weights.marks(compared)[0] | 1
        for id in weights.marks(view)[1]:
            weight = weights.weigh((weights.labels[id], view), labels | {id: _SELF})
            yield self._numbers[id], records.NO_PARTNER, weight
            for end in (end for end in linked if end is not id):
                yield self._numbers[id], self._numbers[end], hash((weight, labels[end]))
                yield self._numbers[end], self._numbers[id], hash((labels[end], weight))

    def _view(self, slot: int, value: Frozen) -> tuple[list[Id], Frozen]:
        """The nodes that a slot belongs to, and it with its value as one value."""
        system, ids = self._system, self._system.ids
        if channel := self._codes.channel_at(slot):
            bag = frozenset((each, value.count(each)) for each in value)
            ends = [ids[component] for component in channel]
            return ends, (*ends, value if system.network.keeps_order else bag)
        component = slot - self._codes.component_slot(0)
        if component < len(ids):
            return [ids[component]], (ids[component], value)
        if component == system.partition_component and value[0]:
            sides = ({id for id in ids if value[0] >> id._component & 1 == side} for side in (0, 1))
            return [], frozenset(map(frozenset, sides))
        return [], (component, value)
