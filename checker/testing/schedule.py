"""Takes the steps of a saved run in a spec that has changed since, as nearly as it allows.

A fix may change any value, so each saved step is tried with every message of the saved class and
with every choice. Only when that gives too many states are the saved values used to narrow them.
A step that cannot be taken is skipped.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from checker.audit.runner import AuditedRunner
from checker.language.declare import MethodKind
from checker.language.errors import SpecError
from checker.language.ids import Id
from checker.language.system import Property, System
from checker.semantics.states import (
    State,
    Transition,
    initial_states,
    is_within_constraints,
    transitions_of_node,
)
from checker.semantics.steps import FAULTS, Steps
from checker.verifier.conform.names import NodeNames
from checker.verifier.conform.values import Matcher, written
from checker.verifier.log.events import Event, Trace, message_of, parse

_FEW_STATES, _MOST_STATES = 300, 10_000  # that are followed at once
_NO_STEP = ("send", "state", "loop", "end")
_TAKING = {"receive": ("receive",), "lose": ("loss", "drop")}
# For each state, the run that reached it, as a linked list: the state before, and the run to that.
_Frontier = dict[State, "tuple[State, Any] | None"]


class Schedule:
    """The order of steps in a saved counterexample, to be followed in the spec as it is now."""

    def __init__(self, system: System, trace: Trace) -> None:
        self._system, self._steps = system, Steps(AuditedRunner(system))
        self._names = NodeNames(system)
        self._matcher = Matcher(self._names)
        events = sorted((x for process in trace.processes.values() for x in process), key=_order)
        self._start = [each for each in events if each.name == "state"]
        self._events = [each for each in events if each.name not in _NO_STEP]
        for each in self._events:
            self._expect_known(each)

    def breaking(self, properties: Sequence[Property]) -> list[State] | None:
        """Return the states of a run on this schedule that violates a property, or None."""
        starts = list(initial_states(self._steps))
        runs: _Frontier = dict.fromkeys([x for x in starts if self._starts_alike(x)] or starts)
        for state in runs:
            if self._breaks(properties, state, None):
                return [state]
        for event in self._events:
            later: _Frontier = {}
            for state, earlier in runs.items():
                targets = list(self._targets(state, event, is_strict=len(runs) > _FEW_STATES))
                for target in targets:
                    if self._breaks(properties, target, state):
                        return _unwind((target, (state, earlier)))
                    later.setdefault(target, (state, earlier))
                if not targets:
                    later.setdefault(state, earlier)
            if len(runs := later) > _MOST_STATES:
                message = f"The run can now go over {_MOST_STATES:,} ways. Use assert_holds."
                raise SpecError(message, event.location)
        return None

    def _starts_alike(self, state: State) -> bool:
        for event in self._start:
            node, logged = self._names[event.node], parse(event.fields) or {}
            shared = range(len(self._system.ids), self._system.partition_component)
            for component in [node._component] if node else shared:
                for value, field in zip(
                    state.local_states[component], self._system.fields(component), strict=True
                ):
                    if field.name in logged and not self._matcher.same(value, logged[field.name]):
                        return False
        return True

    def _targets(self, state: State, event: Event, is_strict: bool) -> Iterator[State]:
        sender = self._node(event.sender, event) if event.name in _TAKING else None
        component, node = sender._component if sender else None, self._node(event.node, event)
        if not is_within_constraints(self._steps, state):
            return
        possible = transitions_of_node(self._steps, state, node, component)
        alike = [each for each in possible if each.target and _is_kind(each, event)]
        exact = [each for each in alike if is_strict and self._is_exact(each, event)]
        for transition in exact or alike:
            if transition.effect.error:
                raise transition.effect.error
            assert transition.target
            yield transition.target

    def _is_exact(self, transition: Transition, event: Event) -> bool:
        if transition.taken and not self._matcher.same(transition.taken.message, message_of(event)):
            return False
        return bool(written(transition.effect.picked) == (event.extra or {}).get("choices", []))

    def _breaks(self, properties: Sequence[Property], state: State, before: State | None) -> bool:
        applying = (x for x in properties if before or x.method.kind is MethodKind.INVARIANT)
        return any(self._steps.runner.evaluate(x, state, before) is not True for x in applying)

    def _node(self, name: str | None, event: Event) -> Id | None:
        if name and not self._names[name]:
            raise SpecError(f'The spec has no node "{name}" any more.', event.location)
        return self._names[name] if name else None

    def _expect_known(self, event: Event) -> None:
        """Refuse a step or a message that the spec no longer has.

        A renamed step would otherwise be skipped, and the test would pass vacuously.
        """
        node = self._node(event.node, event)
        role = self._system.role_of[node._component] if node else None
        name, known = event.name, [*FAULTS, *(x.name for x in (role or self._system).methods)]
        if role and name in _TAKING:
            name = message_of(event).get("type", "")
            known = [kind.__name__ for base in role.handlers for kind in _with_subclasses(base)]
        if name not in known:
            message = f"The spec has no {name} here any more. Save the counterexample again."
            raise SpecError(message, event.location)


def _with_subclasses(kind: type[object]) -> Iterator[type]:
    yield kind
    for subclass in kind.__subclasses__():
        yield from _with_subclasses(subclass)


def _is_kind(transition: Transition, event: Event) -> bool:
    if transition.taken is None:
        return transition.label.name == event.name
    is_same_type: bool = transition.taken.kind.__name__ == message_of(event).get("type")
    return is_same_type and transition.label.kind in _TAKING[event.name]


def _order(event: Event) -> int:
    if event.order is None:
        raise SpecError("A line of a saved counterexample needs its order.", event.location)
    return int(event.order)


def _unwind(run: tuple[State, Any] | None) -> list[State]:
    states = []
    while run:
        state, run = run
        states.append(state)
    return states[::-1]
