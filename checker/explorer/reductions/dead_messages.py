"""Finds the messages that can do nothing in any local state that their receiver can still reach.

"Can reach" is taken from the steps that the search has seen so far, closed under symmetry. So an
answer may turn out to be wrong, and must be asked for again at the end of the search. If all still
stand then, none was wrong: the first step of a real run that used a dropped message would start
from a local state that the search had reached.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from checker.explorer.reductions.orbits import Orbits
from checker.explorer.reductions.probe import Probe
from checker.language.network import FrozenEnvelope
from checker.language.schema import UNSET
from checker.language.system import LocalState
from checker.language.values import Frozen
from checker.semantics import faults
from checker.semantics.permutation import Permutation
from checker.semantics.steps import Steps


@dataclass(eq=False)
class _Vertex:
    """A local state, with its symmetric nodes sorted."""

    component: int
    local_state: LocalState
    # The local states that steps have led to, each with the sorting of the one that it began in.
    unsorted: list[tuple[Permutation, LocalState]] = field(default_factory=list)
    # Each edge has the permutation that the messages of the inbox undergo along it.
    edges: dict[tuple[Permutation, "_Vertex"], None] | None = None


_Situation: TypeAlias = tuple[_Vertex, FrozenEnvelope]


class _OwnFields:
    """A view of one local state. Everything else is unset, and to read it is noted."""

    def __init__(self, vertex: _Vertex) -> None:
        self._vertex, self.reads_more = vertex, False

    def field(self, component: int, index: int) -> Frozen:
        if component == self._vertex.component:
            return self._vertex.local_state[index]
        self.reads_more = True
        return UNSET

    def messages(self, kind: type, sender: int | None, to: int | None) -> list[FrozenEnvelope]:
        raise AssertionError("a handler cannot read the network")


class DeadMessages:
    """The graph of the local states of all nodes, and the search in it for a use of a message."""

    def __init__(self, steps: Steps, orbits: Orbits, poll: Callable[[], None]) -> None:
        self._steps, self._orbits, self._poll = steps, orbits, poll
        system, self.probe = steps.system, Probe(steps.runner)
        # A message that cannot be received blocks those behind it, or takes up room.
        self._must_be_enabled = system.network.keeps_order or system.capacity is not None
        self._new_steps: list[tuple[int, LocalState, LocalState]] = []
        self._vertices: dict[tuple[int, LocalState], _Vertex] = {}
        self._live: set[_Situation] = set()
        self._dead: set[_Situation] = set()  # in the graph as it was
        self._inert: set[_Situation] = set()  # the message does nothing in that very state

    def note_step(self, component: int, before: LocalState, after: LocalState) -> None:
        self._new_steps.append((component, before, after))

    def forget_answers(self) -> None:
        """Lets the next answers take account of every step that has been seen."""
        self._dead = set()

    def is_dead(self, envelope: FrozenEnvelope, local_state: LocalState) -> bool:
        sorting, vertex = self._vertex(envelope.to, local_state)
        start = vertex, sorting.envelope(envelope)
        came_from: dict[_Situation, _Situation | None] = {start: None}
        queue = deque([start])
        while queue:
            situation = queue.popleft()
            if situation in self._dead:
                continue
            if situation in self._live or not self._is_inert(situation):
                on_the_way: _Situation | None = situation
                while on_the_way:
                    self._live.add(on_the_way)
                    on_the_way = came_from[on_the_way]
                return False
            for permutation, target in self._edges(situation[0]):
                if (after := (target, permutation.envelope(situation[1]))) not in came_from:
                    came_from[after] = situation
                    queue.append(after)
        self._dead.update(came_from)
        return True

    def _is_inert(self, situation: _Situation) -> bool:
        """Whether the arrival does nothing. The situation may be one that no run reaches."""
        if situation in self._inert:
            return True
        self._poll()
        (vertex, envelope), system = situation, self._steps.system
        view, node = _OwnFields(vertex), system.ids[envelope.to]
        if not faults.is_down(view, vertex.component):
            effects = self.probe.effects(view, system.handler(envelope), node, envelope)
            if effects is None or view.reads_more or (self._must_be_enabled and not effects):
                return False
            if not all(each.is_idle for each in effects):
                return False
        self._inert.add(situation)
        return True

    def _vertex(self, component: int, local_state: LocalState) -> tuple[Permutation, _Vertex]:
        permutation, _, component, local_state = self._orbits.sort(component, local_state)
        return permutation, self._vertex_of(component, local_state)

    def _vertex_of(self, component: int, local_state: LocalState) -> _Vertex:
        vertex = self._vertices.get((component, local_state))
        if vertex is None:
            vertex = self._vertices[component, local_state] = _Vertex(component, local_state)
        return vertex

    def _edges(self, vertex: _Vertex) -> dict[tuple[Permutation, _Vertex], None]:
        """The edges from a vertex, which are made only once some message is inert there."""
        while self._new_steps:
            self._poll()
            component, before, after = self._new_steps.pop()
            sorting, source = self._vertex(component, before)
            source.unsorted.append((sorting, after))
        component, local_state = vertex.component, vertex.local_state
        if vertex.edges is None:
            vertex.edges = {}
            for swap in self._orbits.ties(component, local_state):
                image = swap.local_state(component, local_state)
                vertex.edges[swap, self._vertex_of(component, image)] = None
        while vertex.unsorted:
            sorting, after = vertex.unsorted.pop()
            vertex.edges[self._vertex(component, sorting.local_state(component, after))] = None
        return vertex.edges
