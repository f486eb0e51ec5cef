"""Symmetry in Python, for what is less than a whole state: a local state, or a partial setup."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from checker.explorer.reductions.weights import Weights
from checker.language.declare import MethodKind
from checker.language.ids import Id
from checker.language.network import FrozenEnvelope
from checker.language.schema import Method
from checker.language.system import LocalState, Property, RoleInfo, System
from checker.language.values import Frozen
from checker.semantics.permutation import Permutation
from checker.semantics.reads import View
from checker.semantics.runner import Effect, PropertyValue, Runner
from checker.semantics.states import State, initial_states
from checker.semantics.steps import Steps


class Sorted(NamedTuple):
    """A node's local state after a permutation, which made that node the first of its role."""

    permutation: Permutation
    inverse: Permutation
    component: int
    local_state: LocalState


class Orbits:
    """Sorts the symmetric nodes by what the local state of one node says of them."""

    def __init__(self, system: System, roles: Sequence[RoleInfo]) -> None:
        self._system, self._roles = system, roles
        self._weights = Weights(system, roles)
        self._permutations: dict[tuple[Id, ...], tuple[Permutation, Permutation]] = {}
        self._sorted: dict[tuple[int, LocalState], Sorted] = {}

    def sort(self, component: int, local_state: LocalState) -> Sorted:
        """Local states that a permutation maps to each other come out the same, up to `ties`."""
        found = self._sorted.get((component, local_state))
        if found is None:
            permutation, inverse = self._sorting(component, local_state)
            image = permutation.local_state(component, local_state)
            found = Sorted(permutation, inverse, permutation.component(component), image)
            self._sorted[component, local_state] = found
        return found

    def ties(self, component: int, local_state: LocalState) -> Iterator[Permutation]:
        """The swaps of neighbours that leave a sorted local state sorted."""
        keys = self._keys(component, local_state)
        for a, b in (pair for role in self._roles for pair in pairwise(role.ids)):
            if keys[a] == keys[b]:
                yield Permutation(self._system, {a: b, b: a})

    def _sorting(self, component: int, local_state: LocalState) -> tuple[Permutation, Permutation]:
        keys = self._keys(component, local_state) if self._roles else {}
        order = tuple(id for role in self._roles for id in sorted(role.ids, key=keys.__getitem__))
        if order not in self._permutations:
            places = (id for role in self._roles for id in role.ids)
            permutation = Permutation(self._system, dict(zip(order, places, strict=True)))
            self._permutations[order] = permutation, permutation.inverse()
        return self._permutations[order]

    def _keys(self, component: int, local_state: LocalState) -> dict[Id, tuple[bool, int]]:
        marks = self._weights.marks(local_state)[1]
        return {
            id: (id._component != component, marks.get(id, 0))
            for role in self._roles
            for id in role.ids
        }


class SymmetricRunner(Runner):
    """Runs a node's own steps on its sorted local state, so that one result serves many states."""

    def __init__(self, runner: Runner, orbits: Orbits) -> None:
        self.system, self.proxies = runner.system, runner.proxies
        self._runner, self._orbits = runner, orbits

    def effects(
        self, view: View, method: Method, actor: Id | None, envelope: FrozenEnvelope | None = None
    ) -> list[Effect]:
        if actor is None or method.kind is MethodKind.JOINT:
            return self._runner.effects(view, method, actor, envelope)
        component = actor._component
        fields = range(len(self.system.fields(component)))
        own = self._orbits.sort(component, tuple([view.field(component, at) for at in fields]))
        envelope = envelope and own.permutation.envelope(envelope)
        effects = self._runner.effects(
            _SortedView(view, own), method, self.system.ids[own.component], envelope
        )
        return list(map(own.inverse.effect, effects))

    def evaluate(self, prop: Property, view: View, before: View | None = None) -> PropertyValue:
        return self._runner.evaluate(prop, view, before)


class _SortedView:
    """A state under the permutation that sorts one of its local states."""

    def __init__(self, view: View, own: Sorted) -> None:
        self._view, self._own = view, own

    def field(self, component: int, index: int) -> Frozen:
        own = self._own
        if component == own.component:
            return own.local_state[index]
        source = own.inverse.component(component)
        return own.permutation.local_state(source, (self._view.field(source, index),))[0]

    def messages(self, kind: type, sender: int | None, to: int | None) -> list[FrozenEnvelope]:
        raise AssertionError("a node's own step cannot read the network")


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
