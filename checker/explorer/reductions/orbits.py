"""Symmetry in Python, for what is less than a whole state: a local state, or a partial setup."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from checker.explorer.reductions.weights import Weights
from checker.language.ids import Id
from checker.language.system import LocalState, RoleInfo, System
from checker.semantics.permutation import Permutation
from checker.semantics.states import State, initial_states
from checker.semantics.steps import Steps


class Orbits:
    """Sorts the symmetric nodes by what the local state of one node says of them."""

    def __init__(self, system: System, roles: Sequence[RoleInfo]) -> None:
        self._system, self._roles = system, roles
        self._weights = Weights(system, roles)
        self._permutations: dict[tuple[Id, ...], Permutation] = {}

    def sorting(self, component: int, local_state: LocalState) -> Permutation:
        """A permutation that makes the node the first of its role, and sorts the others.

        Two local states that some permutation maps to each other are then the same, or else they
        differ only by some of the swaps that `ties` gives.
        """
        keys = self._keys(component, local_state)
        order = tuple(id for role in self._roles for id in sorted(role.ids, key=keys.__getitem__))
        if order not in self._permutations:
            places = (id for role in self._roles for id in role.ids)
            moves = {id: place for id, place in zip(order, places, strict=True) if id is not place}
            self._permutations[order] = Permutation(self._system, moves)
        return self._permutations[order]

    def ties(self, component: int, local_state: LocalState) -> Iterator[Permutation]:
        """The swaps of neighbours that leave a sorted local state sorted."""
        keys = self._keys(component, local_state)
        for a, b in (pair for role in self._roles for pair in pairwise(role.ids)):
            if keys[a] == keys[b]:
                yield Permutation(self._system, {a: b, b: a})

    def _keys(self, component: int, local_state: LocalState) -> dict[Id, tuple[bool, int]]:
        marks = self._weights.marks(local_state)[1]
        return {
            id: (id._component != component, marks.get(id, 0))
            for role in self._roles
            for id in role.ids
        }


def distinct_initial_states(steps: Steps, roles: Sequence[RoleInfo]) -> Iterator[State]:
    """Initial states, of which every other one is a permutation.

    Two partial setups that differ only by a permutation of the nodes that are set up already lead
    to the same states, under that permutation. So only one of them is taken further.
    """
    system, seen = steps.system, set[tuple[int, State]]()
    weights = Weights(system, roles)

    def is_new(state: State, position: int, done: Sequence[Id]) -> bool:
        moves: dict[Id, Id] = {}
        for role in roles:
            ids = [id for id in done if system.role_of[id._component] is role]
            shapes = {id: weights.marks(state.local_states[id._component])[0] for id in ids}
            moves.update(zip(sorted(ids, key=shapes.__getitem__), ids, strict=True))
        known = len(seen)
        seen.add((position, Permutation(system, moves).state(state)))
        return len(seen) > known

    return initial_states(steps, is_new if roles else None)
