"""Sample states, from random runs at several sizes. A candidate lemma must be true in all."""

import itertools
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from checker.language.declare import Fairness, FieldKind, MethodKind
from checker.language.errors import SpecError
from checker.language.ids import Id
from checker.language.schema import Method
from checker.prover.cti import Resize
from checker.prover.translate.system.transition_system import SymbolicSystem
from checker.semantics.call import Call
from checker.semantics.runner import Effect, Runner
from checker.semantics.states import State, apply, initial_states, transitions, transitions_of_node
from checker.semantics.steps import Label, Steps

# The sizes of the roles, in turn. None stands for the defaults, at which the spec's author expects
# conflicts. Two majorities of fewer than 5 nodes share too many of them.
_SIZES, _LARGEST = (None, 2, 4, None, 5, 3, 1), 5
_MOST_STARTS = 200
_WEIGHTS = 1, 0.3, 0.03, 0.003
_FORKING = 0.6
_CHANGE = 0.12  # the chance, at each step, that a run draws new weights
_MOST_IN_FLIGHT = 24  # since the cost of a sample grows with the square of this
_READER = Method(object, "a candidate lemma", MethodKind.INVARIANT, bool, 1, Fairness.NONE, bool)


class Sample(NamedTuple):
    """A state of a system of one size."""

    steps: Steps
    state: State

    def spec(self) -> Any:
        """The spec in this state, as a lemma sees it."""
        call = Call(self.steps.runner.proxies, self.state, _READER, None)
        call.in_flight = cache(call.in_flight)  # type: ignore[method-assign]
        return call.spec()


class Sampler:
    """Makes random runs with the bounds lifted, as they are in a proof."""

    def __init__(self, symbolic: SymbolicSystem, resize: Resize, seed: int) -> None:
        self._resize, self._rng = resize, random.Random(seed)
        self._system, self._open = symbolic.vocabulary.system, list(symbolic.scope.open)
        self._known: dict[str, Steps] = {}
        self._starts: dict[Steps, list[State]] = {}
        self._turns = itertools.cycle([self._settings(size) for size in _SIZES])

    def steps(self, settings: Mapping[str, Any]) -> Steps:
        """The steps with these settings. Raises SpecError if the spec refuses them."""
        if (key := repr(settings)) not in self._known:
            system = self._resize(settings)
            system.lift_bounds()
            self._known[key] = Steps(Runner(system))
        return self._known[key]

    def start(self, steps: Steps) -> Sample:
        """One of the initial states."""
        if steps not in self._starts:
            self._starts[steps] = list(itertools.islice(initial_states(steps), _MOST_STARTS))
        return Sample(steps, self._rng.choice(self._starts[steps]))

    def run(self, length: int, forks: Sequence[Sample]) -> list[Sample]:
        """The states of a run. It starts at the next size, or goes on from one of the forks."""
        if forks and self._rng.random() < _FORKING:
            start = self._rng.choice(forks)
        else:
            try:
                start = self.start(self.steps(next(self._turns)))
            except SpecError:
                start = self.start(self.steps({}))
        return [start, *itertools.islice(self.walk(start), length)]

    def walk(self, start: Sample) -> Iterator[Sample]:
        """Yields the states of a random run.

        A run draws weights for the kinds of step, the choices and the channels. With equal weights,
        timeouts and faults would keep every run near its start, and no message would be very late.
        """
        rng, (steps, state) = self._rng, start
        weights: dict[object, float] = defaultdict(lambda: rng.choice(_WEIGHTS))
        while sum(len(contents) for _, contents in state.channels) <= _MOST_IN_FLIGHT:
            try:
                target = next(self._moves(steps, state, weights), None)
            except SpecError:  # a step has too many branches at this size
                return
            if target is None:
                return
            state = target
            if rng.random() < _CHANGE:
                weights.clear()
            yield Sample(steps, state)

    def _moves(
        self, steps: Steps, state: State, weights: Mapping[object, float]
    ) -> Iterator[State]:
        """Yields other states that a step leads to, in a random order that follows the weights."""
        rng, system = self._rng, steps.system
        effects: dict[tuple[Label, Id | None], list[Effect]] = {}
        for group in steps.groups:
            for label, effect in group.enabled(state):
                effects.setdefault((label, group.node), []).append(effect)
        ways: list[tuple[float, Any]] = [(weights[x[0]], each) for x, each in effects.items()]
        ways += [(weights[channel] ** 0.5, channel) for channel, _ in state.channels]
        for _, way in sorted(ways, key=lambda way: rng.expovariate(way[0])):
            if isinstance(way, list):
                (effect,) = rng.choices(way, [weights[each.script] for each in way])
                found = [
                    None if effect.error else apply(system, state, dict(state.channels), effect)
                ]
            else:
                moves = transitions_of_node(steps, state, system.ids[way[1]], way[0])
                moves.sort(
                    key=lambda move: rng.expovariate(weights[move.label, move.effect.script])
                )
                found = [each.target for each in moves if not each.effect.error]
            yield from (each for each in found if each and each != state)

    def _settings(self, size: int | None) -> dict[str, Any]:
        found = {}
        for name in self._open:
            setting, value = self._system.settings[name], self._system.values[name]
            if setting.kind is FieldKind.ROLE:
                value = size or min(value, _LARGEST)
            elif setting.choices and not setting.many:
                value = self._rng.choice(list(setting.choices.values()))
            elif type(value) is bool:
                value = self._rng.random() < 0.5
            elif type(value) is int:
                value += self._rng.choice((-1, 0, 1, 2))
            if type(value) is int and not setting.choices:
                value = value if setting.max is None else min(value, int(setting.max))
                value = value if setting.min is None else max(value, int(setting.min))
            found[name] = value
        return found


def successors(sample: Sample) -> list[Sample]:
    """The states that one step leads to."""
    steps, state = sample
    moves = (each for each in transitions(steps, state) if not each.effect.error)
    return [Sample(steps, x) for x in dict.fromkeys(each.target for each in moves) if x]
