"""Turns a path of stored states into a run of real steps.

A stored state may be a permutation of a real one, lack its dead messages and fields, and lie a
macro step beyond the one before it.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

from checker.explorer.backend import SearchTask
from checker.explorer.driver import KernelDriver
from checker.explorer.macro_cache import Planned
from checker.explorer.reductions.orbits import distinct_initial_states
from checker.language.ids import Id
from checker.language.network import FrozenEnvelope
from checker.runs.replay import mismatch
from checker.semantics.permutation import Permutation
from checker.semantics.states import (
    State,
    Transition,
    apply,
    initial_states,
    transitions,
    transitions_of_node,
)


class Unfolding:
    """Follows one stored path. It raises Mismatch if no real run does the same."""

    def __init__(self, task: SearchTask, driver: KernelDriver) -> None:
        self._steps, self._system, self._driver = task.steps, task.steps.system, driver
        self._roles = task.reductions.symmetry.roles
        self._nodes = [id for role in self._roles for id in role.ids]
        self._real_ids = {id: id for id in self._nodes}  # for those of the latest stored state

    def run(self, stored: Sequence[State], ends_in_failure: bool) -> list[State]:
        """With `ends_in_failure`, the run goes on to just before the step that fails."""
        if not self._driver.cache.rules and not self._roles:
            return list(stored)
        run = [self._start(stored[0])]
        if self._driver.cache.rules:
            return self._by_macro_steps(run, stored, ends_in_failure)
        for wanted in stored[1:]:
            leaving = transitions(self._steps, run[-1])
            run.append(self._find((x.target for x in leaving if not x.effect.error), wanted))
        return run

    def _start(self, wanted: State) -> State:
        distinct = distinct_initial_states(self._steps, self._roles)
        return self._find(itertools.chain(distinct, initial_states(self._steps)), wanted)

    def _find(self, states: Iterator[State | None], wanted: State) -> State:
        """The first of these real states for which the wanted one is stored."""
        to_stored = self._to_real().inverse()
        for state in filter(None, states):
            found, origins = self._driver.representative(to_stored.state(state))
            if found == wanted:
                self._sort(origins)
                return state
        raise mismatch("no step leads to one of its states")

    def _to_real(self) -> Permutation:
        return Permutation(self._system, self._real_ids)

    def _sort(self, origins: Sequence[int]) -> None:
        sources = (self._real_ids[self._nodes[origin]] for origin in origins)
        self._real_ids = dict(zip(self._nodes, sources, strict=False))

    def _by_macro_steps(
        self, run: list[State], stored: Sequence[State], ends_in_failure: bool
    ) -> list[State]:
        macro_steps: list[tuple[State, list[Planned]]] = []
        targets: list[State | None] = [*stored[1:], *[None] * ends_in_failure]
        for state, wanted in zip(stored, targets, strict=False):
            planned, origins = self._driver.macro_step(state, wanted)
            to_real = self._to_real()
            macro_steps.append((to_real.state(state), [_permuted(to_real, x) for x in planned]))
            if wanted:
                self._sort(origins)
        _leave_out_needless_sends(macro_steps)
        for state, planned in macro_steps:
            dead = Counter(run[-1].messages(object, None, None))
            dead.subtract(state.messages(object, None, None))
            for step in planned:
                while not (transition := self._real_step(run[-1], step)):
                    run.append(self._deliver_dead(run[-1], step, dead))
                run.append(transition)
        return run[:-1] if ends_in_failure else run

    def _real_step(self, state: State, step: Planned) -> State | None:
        """The state after a planned step, if the spec can take it now."""
        for each in self._of_node(state, step.node, step.taken):
            if (each.label, each.taken) != (step.label, step.taken) or not each.target:
                continue
            if step.rest is not None and tuple(x for x in each.rest if x in step.rest) != step.rest:
                continue
            channels = dict(state.channels) | (
                {each.taken.channel: each.rest} if each.taken else {}
            )
            is_alike = bool(each.effect.error) == bool(step.effect.error)
            if is_alike and each.target == apply(self._system, state, channels, step.effect):
                return each.target
        return None

    def _deliver_dead(self, state: State, step: Planned, dead: Counter[FrozenEnvelope]) -> State:
        """Delivers a message that the search dropped, which is in the way of a step."""
        in_the_way = {send.channel for send in step.effect.sends if self._system.capacity}
        in_the_way |= {step.taken.channel} if step.taken else set()
        for envelope in (each for each in +dead if each.channel in in_the_way):
            for each in self._of_node(state, self._system.ids[envelope.to], envelope):
                if each.taken == envelope and each.target and each.effect.is_idle:
                    dead[envelope] -= 1
                    return each.target
        raise mismatch("one of its steps is not possible")

    def _of_node(
        self, state: State, node: Id | None, taken: FrozenEnvelope | None
    ) -> list[Transition]:
        return transitions_of_node(self._steps, state, node, taken.sender if taken else None)


def _permuted(permutation: Permutation, step: Planned) -> Planned:
    return step._replace(
        node=permutation.value(step.node),
        taken=step.taken and permutation.envelope(step.taken),
        effect=permutation.effect(step.effect),
        rest=step.rest and permutation.contents(step.rest),
    )


def _leave_out_needless_sends(macro_steps: Sequence[tuple[State, list[Planned]]]) -> None:
    """Removes each pure send whose messages no later step takes."""
    needed: set[FrozenEnvelope | None] = set()
    for _, planned in reversed(macro_steps):
        for at, step in reversed(list(enumerate(planned))):
            if step.is_optional and needed.isdisjoint(step.effect.sends):
                del planned[at]
            else:
                needed.difference_update(step.effect.sends)
                needed.add(step.taken)
