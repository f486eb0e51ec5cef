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
from checker.language.declare import LIVENESS, SAFETY, MethodKind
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

_ENOUGH, _AMPLE = 100, 300  # rises: that count as evidence, and after which a climb may end
_ENOUGH_LEAPS = 8  # rises that count as evidence if they end in a value too large to go on with
_LONGEST = 10_000  # the items of such a value, or the bits of such a number
_EFFORT = 12_000  # attempts at a step in one climb
_PATIENCE, _PATIENCE_A_RISE = 400, 20  # attempts without a rise, after which a climb has failed
_DETOUR = 40  # attempts without a rise, after which it backs up
_STARTS = 20  # initial states
_HABIT, _FAULT = 0.7, 0.1  # the chances of trying what led to the last rise, and of taking a fault
_JUDGING = (*SAFETY, *LIVENESS, MethodKind.WITNESS, MethodKind.PROPER_END)  # these bound nothing

Source: TypeAlias = int | Channel  # of steps: the index of a group, or a channel


class Pumped(NamedTuple):
    """A run has raised a quantity very often, and met no bound."""

    size: int
    budget: str | None  # that it spends as it goes on
    is_unexplained: bool  # it has gone far beyond every number that might be its bound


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
    climb = _Climb(system, quantity, horizon(system, call_graph))
    try:
        watchdog.run_within_limits(lambda: climb.run(watchdog.poll), None)
    except SpecError:  # which is for the search to report, if it gets that far
        return None
    outer.interrupted |= watchdog.interrupted
    return climb.evidence()


def horizon(system: System, call_graph: CallGraph) -> int:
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


def _frozen(value: object) -> Frozen:
    try:
        return snapshot(value.stop if isinstance(value, range) else value)
    except UnsupportedValue:
        return None


class _Climb:
    """A random search for a run that raises one quantity. It is the same every time."""

    def __init__(self, system: System, quantity: Quantity, horizon: int) -> None:
        self._system, self._quantity, self._horizon = system, quantity, horizon
        self._steps, self._random = Steps(Runner(system)), Random(0)
        self._run: list[_Point] = []
        self._peak = 0  # the length of the part of the run that ends in its largest size
        self._habits: list[Source] = []
        self._size = self._rises = 0
        self._spent: tuple[int, ...] = ()  # at the last rise
        self._has_failed = self._has_exploded = False

    def evidence(self) -> Pumped | None:
        if self._has_failed or self._rises < (_ENOUGH_LEAPS if self._has_exploded else _ENOUGH):
            return None
        spending = zip(self._system.budget_names, self._spent, strict=True)
        budget = next((name for name, spent in spending if spent >= self._rises // 4), None)
        return Pumped(self._size, budget, self._size > self._horizon)

    def run(self, poll: Callable[[], None]) -> None:
        starts, idle = list(itertools.islice(initial_states(self._steps), _STARTS)), 0
        for _ in range(_EFFORT):
            poll()
            self._run = self._run or [_Point(self._random.choice(starts), -1)]
            idle = 0 if self._attempt() else idle + 1
            self._has_failed = idle > _PATIENCE + _PATIENCE_A_RISE * self._rises
            is_ample = self._rises >= _AMPLE and self._size > self._horizon
            if self._has_failed or self._has_exploded or is_ample:
                return
            if idle and idle % _DETOUR == 0:
                self._back_up()

    def _back_up(self) -> None:
        """Forgets the end of the run. It is seldom much, but the peak itself may be a dead end."""
        if self._random.random() < 0.5:
            steps = int(self._random.paretovariate(0.5)) - 1
            self._peak = max(self._peak - steps, 0)
            del self._run[self._peak :]

    def _attempt(self) -> bool:
        """Tries to take one more step. True if that has raised the quantity."""
        state, random = self._run[-1].state, self._random
        channels = dict(state.channels)
        if not (sources := [*range(len(self._steps.groups)), *channels]):
            return False
        source = random.choice(
            self._habits if self._habits and random.random() < _HABIT else sources
        )
        if not (effects := list(self._effects(state, source, channels))):
            return False
        target = apply(self._system, state, channels, effect := random.choice(effects))
        if target is None or target == state or not is_within_constraints(self._steps, target):
            return False
        self._run.append(_Point(target, source))
        sizes = list(self._sizes(effect, channels))
        self._has_exploded = any(
            (size.bit_length() if each.unit is Unit.NUMBER else size) > _LONGEST
            for each, size in sizes
        )
        size = max((size for each, size in sizes if each == self._quantity), default=0)
        if size <= self._size:
            return False
        self._habits = [each.source for each in self._run[max(self._peak, 1) :]]
        self._size, self._spent, self._peak = size, target.spent, len(self._run)
        self._rises += 1
        return True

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
