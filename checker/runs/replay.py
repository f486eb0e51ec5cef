"""Confirms what the kernel found, by taking the same run through the spec's own Python."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from checker.language.declare import LIVENESS, SAFETY, MethodKind
from checker.language.errors import SpecError
from checker.language.system import CRASHED, Property, System
from checker.language.values import TRUE
from checker.runs.results import Counterexample
from checker.runs.run import Run, describe_run_in_full, states_along
from checker.runs.slicing import backward_slice, footprints, slice_of_waiting
from checker.runs.snapshots import envelope
from checker.runs.values_read import values_read
from checker.semantics.runner import Runner
from checker.semantics.states import State, Transition, is_initial, is_terminal, transitions
from checker.semantics.steps import FairAction, Steps


class Violation(NamedTuple):
    """A counterexample that has been replayed."""

    names: set[str]  # of all the properties that the run breaks
    counterexample: Counterexample

    def marked_shortest(self) -> "Violation":
        return Violation(self.names, replace(self.counterexample, is_shortest=True))


class Replay:
    """A run that the spec's own Python has taken, from which counterexamples are made."""

    def __init__(self, steps: Steps, start: State, path: Sequence[Transition]) -> None:
        """The path must come from the spec's own steps."""
        self._system, self._runner, self.steps = steps.system, steps.runner, steps
        self.start, self.path = start, list(path)
        self._end = states_along(start, path)[-1]

    @classmethod
    def through(
        cls, system: System, states: Sequence[State], fair_actions: Sequence[FairAction | None] = ()
    ) -> "Replay":
        """The run through these states. Raises Mismatch if there is none."""
        steps = Steps(Runner(system))
        if not is_initial(steps, states[0]):
            raise mismatch("its first state is not an initial state")
        wanted = itertools.chain(fair_actions, itertools.repeat(None))
        return cls(steps, states[0], list(map(partial(_link, steps), states, states[1:], wanted)))

    def witness(self, properties: Sequence[Property]) -> Run:
        if not any(self.evaluate(prop, self._end) for prop in properties):
            raise mismatch("the witness is false at its end")
        return self._story()

    def violation(self, properties: Sequence[Property], on_step: bool) -> Violation:
        """What fails in the last state, or on the way out of it.

        If code raises instead, that error is raised, with its run.
        """
        found = self._leaving(properties) if on_step else self._broken(properties, self._end, None)
        if found is None:
            raise mismatch("no property fails at its end")
        return found

    def last_step(self, properties: Sequence[Property]) -> Violation:
        """What fails on the run's last step, or after it. An error is raised, with its run."""
        *_, before, _ = None, *states_along(self.start, self.path)
        if self.path and (error := self.path[-1].effect.error):
            raise self.with_run(error)
        if found := self._broken(properties, self._end, before):
            return found
        raise mismatch("no property fails at its end")

    def endless(
        self, broken: Sequence[Property], states: Sequence[State], **more: Any
    ) -> Violation:
        """The violation of a run that stays among these states for ever."""
        ids = self._system.ids
        down = [id for id in ids if states[0].field(id._component, CRASHED) == TRUE]
        taken = {each.taken for each in self.path[len(self.path) - len(states) + 1 :]}
        left = [send for send in states[0].messages(object, None, None) if send not in taken]
        return self._violation(
            broken,
            states[0],
            None,
            waiting=tuple(dict.fromkeys(prop.node for prop in broken if prop.node)),
            down=tuple(down),
            is_split=bool(states[0].field(self._system.partition_component, 0)),
            undelivered=tuple(envelope(self._system, send) for send in left),
            **more,
        )

    def evaluate(
        self, prop: Property, state: State, before: State | None = None
    ) -> bool | tuple[bool, bool]:
        value = self._runner.evaluate(prop, state, before)
        if isinstance(value, SpecError):
            raise self.with_run(value)
        return value

    def _leaving(self, properties: Sequence[Property]) -> Violation | None:
        state = self._end
        if not all(self.evaluate(prop, state) for prop in self._system.constraints):
            return None
        leaving = list(transitions(self.steps, state))
        on_edges = [prop for prop in properties if prop.method.kind is MethodKind.STEP_PROPERTY]
        for transition in leaving:
            if target := transition.target:
                self.path.append(transition)
                if transition.effect.error:
                    raise self.with_run(transition.effect.error)
                if not all(self.evaluate(prop, target, state) for prop in on_edges):
                    return self._broken(properties, target, state)
                self.path.pop()
        ends = [prop for prop in properties if prop.method.kind is MethodKind.PROPER_END]
        if is_terminal(state, leaving) and (
            broken := [c for c in ends if not self.evaluate(c, state)]
        ):
            return self.endless(broken, [state], is_deadlock=True)
        return None

    def _broken(
        self, properties: Sequence[Property], state: State, before: State | None
    ) -> Violation | None:
        broken = []
        for prop in properties:
            kind = prop.method.kind
            if kind is MethodKind.WITNESS or kind in LIVENESS:
                self.evaluate(prop, state)  # it cannot be false here, but it can raise
            applies = kind is MethodKind.INVARIANT or (kind is MethodKind.STEP_PROPERTY and before)
            if applies and not self.evaluate(prop, state, before):
                broken.append(prop)
        return self._violation(broken, state, before) if broken else None

    def _violation(
        self, broken: Sequence[Property], state: State, before: State | None, **more: Any
    ) -> Violation:
        first = broken[0]
        alike = [prop for prop in broken if prop.name == first.name]
        evidence = values_read(self._runner, alike, state, before)
        run, reads = describe_run_in_full(self._system, self.start, self.path)
        system, path = self._system, self.path
        steps = footprints(system, self.start, path, reads)
        if first.method.kind in SAFETY:
            is_on_step = first.method.kind is MethodKind.STEP_PROPERTY
            last = [len(path) - 1] if is_on_step else []
            needed = backward_slice(system, steps, evidence.reads, last)
        else:
            loop = more.get("loop", len(path))
            needed = slice_of_waiting(system, path, steps, evidence.reads, loop)
        found = Counterexample(
            **vars(run),
            property=first.name,
            node=first.node,
            notes=evidence.notes,
            reads=evidence.values,
            conjuncts=evidence.conjuncts,
            causes=tuple(sorted(needed)),
            **more,
        )
        return Violation({prop.name for prop in broken}, found)

    def _story(self) -> Run:
        return describe_run_in_full(self._system, self.start, self.path)[0]

    def with_run(self, error: SpecError) -> SpecError:
        error.run = self._story()
        return error


def _link(steps: Steps, state: State, target: State, fair_action: FairAction | None) -> Transition:
    for each in transitions(steps, state):
        if (
            each.target == target
            and not each.effect.error
            and fair_action in (None, each.fair_action)
        ):
            return each
    raise mismatch("one of its steps is not possible")


class Mismatch(SpecError):
    """What the search found is not a run of the spec."""


def mismatch(cause: str) -> Mismatch:
    return Mismatch(
        f"A run that the search found does not replay: {cause}. Either a step or a property "
        "depends on something outside the state, or this is a fault in the checker."
    )
