"""What the kernel needs to sort symmetric nodes, and the way back to a real run."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum

import numpy as np

from checker.explorer.compiled import records
from checker.explorer.reductions.select import Reductions
from checker.explorer.tables.arrays import Rows
from checker.explorer.tables.interning import InterningTables
from checker.language.ids import Id
from checker.language.system import RoleInfo, System
from checker.language.values import Frozen, ids_in
from checker.semantics.permutation import Permutation
from checker.semantics.states import State, initial_states, transitions
from checker.semantics.steps import Steps

_SELF, _FIRST_END = -1, -3  # labels of nodes, beside those that are components
_NODE = (1 << records.NODE_BITS) - 1


class Signatures:
    """Answers the misses that the kernel has while it sorts symmetric nodes by their signatures.

    A signature is a hash of all that a state says of a node, and does not depend on node ids.
    """

    def __init__(self, system: System, codes: InterningTables, roles: Sequence[RoleInfo]) -> None:
        self._system, self._codes = system, codes
        self._nodes = [id for role in roles for id in role.ids]
        self._numbers = {id: number for number, id in enumerate(self._nodes)}
        # The nodes of a symmetric role all look like its first.
        self._labels = {id: id._component for id in system.ids}
        self._labels |= {id: role.ids[0]._component for role in roles for id in role.ids}
        ends = [self._numbers[role.ids[-1]] + 1 for role in roles for _ in role.ids]
        self.role_ends = np.array(ends, np.int64)
        self.mentions = Rows(records.MENTION)

    def answer(self, branch: int, number: int) -> int:
        """Answers one of the kernel's SWAPS: a value with two nodes exchanged, or its mentions."""
        branch -= records.SWAPS
        slot = branch >> 2 * records.NODE_BITS
        a, b = branch >> records.NODE_BITS & _NODE, branch & _NODE
        value = self._codes.slots[slot].values[number]
        if a == b:
            return self.mentions.link(list(self._mentions(slot, value)))
        x, y = self._nodes[a], self._nodes[b]
        codes, swap = self._codes, Permutation(self._system, {x: y, y: x})
        if channel := codes.channel_at(slot):
            slot = codes.channel_slot((swap.component(channel[0]), swap.component(channel[1])))
            return slot << 32 | codes.number(slot, swap.contents(value))
        component = slot - codes.component_slot(0)
        slot = codes.component_slot(swap.component(component))
        return slot << 32 | codes.number(slot, swap.local_state(component, value))

    def _mentions(self, slot: int, value: Frozen) -> Iterator[tuple[int, int, int]]:
        """For each node that this value is about, how it looks from there, whatever the ids.

        Weights only choose the order of nodes, so two that collide cost states, and lose none.
        """
        ends, view = self._view(slot, value)
        linked = [end for end in ends if end in self._numbers]
        labels = self._labels | {end: _FIRST_END - at for at, end in enumerate(linked)}
        for id in {id for id in ids_in(view) if id in self._numbers}:
            weight = _weigh((self._labels[id], view), labels | {id: _SELF})
            yield self._numbers[id], -1, weight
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


def _weigh(frozen: Frozen, labels: Mapping[Id, int]) -> int:
    """A hash of a value, which is the same in every process since only integers are hashed."""
    kind = type(frozen)
    if kind is tuple:
        return hash(tuple([_weigh(item, labels) for item in frozen]))
    if kind is frozenset:
        return hash(tuple(sorted([_weigh(item, labels) for item in frozen])))
    if kind is Id or kind is int:
        return hash((labels[frozen], 0) if kind is Id else frozen)
    text = frozen.name if isinstance(frozen, Enum) else getattr(frozen, "__name__", frozen)
    return zlib.crc32(ascii(text).encode())


def in_real_ids(
    steps: Steps,
    reductions: Reductions,
    stored: Sequence[State],
    representative: Callable[[State], tuple[State, list[int]]],
) -> list[State]:
    """A real run, each state of which is a permutation of the stored state at its position."""
    nodes = [id for role in reductions.symmetry.roles for id in role.ids]
    moves = {id: id for id in nodes}  # from the last real state to its stored one
    run: list[State] = []
    for wanted in stored:
        leaving = (
            (x.target for x in transitions(steps, run[-1]) if not x.effect.error) if run else None
        )
        for state in filter(None, leaving or initial_states(steps)):
            found, origins = representative(Permutation(steps.system, moves).state(state))
            if found == wanted:
                sorting = {nodes[origin]: id for origin, id in zip(origins, nodes, strict=False)}
                moves = {id: sorting[image] for id, image in moves.items()}
                run.append(state)
                break
        else:
            reductions.drop_symmetry("a run did not replay")
    return run
