"""Tests whether a quantity can be pumped, by looking for one run that raises it again and again.

A search only shows that something has grown so far, as a set does on its way to holding every node.
So this climbs in plain Python: it takes random steps, prefers those that led to the last rise, and
backs up when they lead nowhere. Whatever it keeps is a real run, within every bound of the spec.
"""

import itertools
from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple, TypeAlias

from checker.explorer import quantities
from checker.explorer.quantities import Quantity, Sizes, Unit
from checker.language.call_graph import CallGraph
from checker.language.declare import LIVENESS, SAFETY, Declaration, MethodKind
from checker.language.errors import SpecError
from checker.language.network import Channel, FrozenEnvelope
from checker.language.source import codes
from checker.language.system import System
from checker.language.values import Frozen, UnsupportedValue, snapshot
from checker.limits.options import Options
from checker.limits.watchdog import Watchdog
from checker.semantics.runner import Effect, Runner
from checker.semantics.states import State, apply, initial_states, is_within_constraints
from checker.semantics.steps import CRASH, PARTITION, Steps

_ENOUGH, _AMPLE = 40, 300  # rises: that count as evidence, and after which a climb may end
_CAUTION = 3  # times the horizon, which a climb must pass if its time ran out before that
_ENOUGH_LEAPS = 8  # rises that count as evidence if they end in a value too large to go on with
_LONGEST = 10_000  # the items of such a value, or the bits of such a number
_EFFORT = 20_000  # attempts at a step in one climb
_PATIENCE = 40  # attempts that a climb may make in vain, for each rise so far and ten more
_RECENT = 0.75  # the share of its attempts, after which a climb that goes on has last risen
_DETOUR = 20  # steps without a rise that it takes at least, before it backs up
_STARTS = 20  # initial states
_HABIT, _FAULT = 0.7, 0.1  # the chances of trying what led to the last rise, and of taking a fault
_JUDGING = (*SAFETY, *LIVENESS, MethodKind.WITNESS, MethodKind.PROPER_END)  # these bound nothing

Source: TypeAlias = int | Channel  # of steps: the index of a group, or a channel


class Pumped(NamedTuple):
    """A run has raised a quantity very often, as far as this size."""

    size: int
    budget: str | None  # that it spends as it goes on
    is_unexplained: bool  # it has met no bound, far beyond every number that might be one


class _Point(NamedTuple):
    """A state of the run."""

    state: State
    source: Source  # of the step that led to it


def pump(
    system: System, call_graph: CallGraph, quantity: Quantity, seconds: float, outer: Watchdog
) -> Pumped | None:
    """The evidence that a quantity grows, if some is found within this time.

    The climb has a watchdog of its own, as it may meet a step that never ends.
    """
    watchdog = Watchdog(Options(timeout=seconds))
    climb = _Climb(system, quantity, _horizon(system, call_graph))
    try:
        watchdog.run_within_limits(lambda: climb.run(watchdog.poll), None)
    except SpecError:  # which is for the search to report, if it gets that far
        return None
    outer.interrupted |= watchdog.interrupted
    return climb.evidence()


def _horizon(system: System, call_graph: CallGraph) -> int:
    """A size well above the nodes, the parameters, the defaults and the constants of the steps."""
    judging = {x.method.definition for x in system.properties if x.method.kind in _JUDGING}
    values = [x for name, x in system.values.items() if name not in system.budget_names]
    values += [use.value for use in call_graph.uses if use.function not in judging]
    for function in set(call_graph.functions) - judging:
        values += [each for code in codes(function.__code__) for each in code.co_consts]
    for cls in call_graph.classes:
        values += [x for name, x in vars(cls).items() if not name.startswith("__")]
    defaults = [each.default for _, fields in system.fields_by_class() for each in fields]
    numbers = (
        size
        for frozen in (*defaults, *map(_frozen, values))
        for quantity, size in quantities.of_value("", frozen)
        if quantity.unit is Unit.NUMBER
    )
    return 2 * max(2 * len(system.ids), *numbers)


def _computable(system: System) -> int:
    """A size above the powers of the parameters, which a climb tries for if it has the time."""
    own = (x for name, x in system.values.items() if name not in system.budget_names)
    largest = min(max([0, *(each for each in own if type(each) is int)]), 64)
    return int(max(2**largest, largest**4)) + 1


def _frozen(value: object) -> Frozen:
    if isinstance(value, Declaration):
        value = value.default, value.min, value.max, value.limit
    try:
        return snapshot(value.stop if isinstance(value, range) else value)
    except UnsupportedValue:
        return None


class _Climb:
    """A random search for a run that raises one quantity. It is the same every time."""

    def __init__(self, system: System, quantity: Quantity, horizon: int) -> None:
        self._system, self._quantity, self._horizon = system, quantity, horizon
        self._goal = _computable(system)
        self._steps, self._random = Steps(Runner(system)), Random(0)
        self._best: list[_Point] = []  # the run that ends in the largest size
        self._habits: list[Source] = []  # of the steps that led to its last rise
        self._size = self._rises = 0
        self._attempts = self._risen_at = 0
        self._has_exploded = False

    def evidence(self) -> Pumped | None:
        if self._rises < (_ENOUGH_LEAPS if self._has_exploded else _ENOUGH):
            return None
        spending = zip(self._system.budget_names, self._best[-1].state.spent, strict=True)
        budget = next((name for name, spent in spending if spent >= self._rises // 4), None)
        horizon = self._horizon if self._rises >= _AMPLE else _CAUTION * self._horizon
        is_rising = not self._has_stalled() and self._risen_at >= _RECENT * self._attempts
        return Pumped(self._size, budget, is_rising and self._size > horizon)

    def run(self, poll: Callable[[], None]) -> None:
        starts, random = list(itertools.islice(initial_states(self._steps), _STARTS)), self._random
        while not self._is_over():
            # Most detours are short and start at the peak, but that may lead to a dead end.
            kept = max(len(self._best) + 1 - int(random.paretovariate(0.7)), 0)
            run = self._best[:kept] or [_Point(random.choice(starts), -1)]
            since, patience = len(run), _DETOUR * random.paretovariate(1)
            while len(run) < since + patience and not self._is_over():
                if not (step := self._step(run[-1].state, poll)):
                    break
                point, size = step
                run.append(point)
                if size > self._size:
                    self._best, self._habits = run[:], [each.source for each in run[since:]]
                    self._size, self._risen_at, since = size, self._attempts, len(run)
                    self._rises += 1
            self._attempts += 1

    def _has_stalled(self) -> bool:
        return self._attempts - self._risen_at > min(_PATIENCE * (self._rises + 10), _EFFORT // 4)

    def _is_over(self) -> bool:
        is_ample = self._rises >= _AMPLE and self._size > max(self._horizon, self._goal)
        return is_ample or self._has_exploded or self._has_stalled() or self._attempts > _EFFORT

    def _step(self, state: State, poll: Callable[[], None]) -> tuple[_Point, int] | None:
        """A random step from a state, if there is one, with the size that it gives the quantity."""
        random = self._random
        sources: list[Source] = [*range(len(self._steps.groups)), *dict(state.channels)]
        random.shuffle(sources)
        if self._habits and random.random() < _HABIT:
            sources.insert(0, random.choice(self._habits))
        for source in sources:
            poll()
            self._attempts += 1
            channels = dict(state.channels)
            if not (effects := list(self._effects(state, source, channels))):
                continue
            target = apply(self._system, state, channels, effect := random.choice(effects))
            if target and target != state and is_within_constraints(self._steps, target):
                sizes = list(self._sizes(effect, channels))
                self._has_exploded = any(itertools.starmap(_is_huge, sizes))
                own = (size for each, size in sizes if each == self._quantity)
                return _Point(target, source), max(own, default=0)
        return None

    def _effects(
        self, state: State, source: Source, channels: dict[Channel, Frozen]
    ) -> Iterator[Effect]:
        """The effects of a group of steps, or of some message, which it takes from `channels`."""
        if isinstance(source, int):
            found = self._steps.groups[source].enabled(state)
        elif contents := channels.get(source):
            network = self._system.network
            at = 0 if network.is_queue else self._random.randrange(len(contents))
            channels[source] = network.after_arrival(contents, at)
            found = self._steps.arrival(FrozenEnvelope(*source, contents[at]), state)
        else:
            return
        may_fail = self._random.random() < _FAULT
        for label, effect in found:
            if not effect.error and (may_fail or label not in (CRASH, PARTITION)):
                yield effect

    def _sizes(self, effect: Effect, channels: dict[Channel, Frozen]) -> Sizes:
        """The sizes of what a step has changed."""
        for component, index, value in effect.writes:
            yield from quantities.of_value(self._system.field_title(component, index), value)
        for send in effect.sends:
            held = len(channels[send.channel])
            yield from quantities.of_channel(self._system, send.channel, held, [send.message])


def _is_huge(quantity: Quantity, size: int) -> bool:
    return (size.bit_length() if quantity.unit is Unit.NUMBER else size) > _LONGEST
