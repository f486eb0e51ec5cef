"""Runs one partial search after another on one model, whose tables they all share."""

import copy
import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from random import Random
from typing import NamedTuple, TypeVar

from checker.explorer.backend import Search, SearchTask, TooLarge
from checker.explorer.hunt.search import PartialSearch
from checker.explorer.hunt.strategy import Strategy, draw
from checker.explorer.liveness import Liveness
from checker.explorer.reductions.rules import Rule
from checker.explorer.stage import Stage
from checker.language.declare import LIVENESS
from checker.language.errors import SpecError
from checker.language.network import UNORDERED, Contents, Network
from checker.language.system import System
from checker.language.values import DictOrder, Frozen
from checker.limits.interrupts import Deadline
from checker.limits.options import Options
from checker.limits.watchdog import Watchdog
from checker.runs import lasso
from checker.runs.replay import Replay, Violation, mismatch
from checker.runs.run import states_along
from checker.semantics.permutation import Permutation
from checker.semantics.runner import Runner
from checker.semantics.states import (
    State,
    Transition,
    initial_states,
    is_within_constraints,
    transitions,
)
from checker.semantics.steps import FairAction, Steps

T = TypeVar("T")
# A slow search gives way to the others after these seconds, or this share of the time so far.
_LEAST_SECONDS, _MOST_SHARE = 1.5, 0.4


class _LatestOnly(Network):
    """A channel that holds only its latest message, which arrives at most once.

    Where messages may arrive in any order, an older one can stay in flight for ever. So each run
    here is a run there, unless some code lists the messages in flight.
    """

    def put(self, contents: Contents, message: Frozen, capacity: int | None) -> Contents:
        return (message,)


_LATEST_ONLY = _LatestOnly(UNORDERED.name, "", keeps_order=False, keeps_copies=False)


class Finding(NamedTuple):
    """A failing run of the user's own model, as numbers that another process can follow."""

    dict_order: DictOrder
    first: int  # its place among the initial states
    steps: tuple[int, ...]  # the place of each among the transitions of its state
    on_step: bool  # what fails is a step from its last state, or the lack of one
    loop: int | None
    name: str | None = None  # of the property, unless the run reaches an error

    def confirm(self, like: System, names: Collection[str]) -> tuple[Replay, Violation]:
        """Replays it in a new system like this one. An error that it reaches is raised."""
        system = another(like)
        system.set_dict_order(self.dict_order)
        steps, path = Steps(Runner(system)), list[Transition]()
        state = first = _nth(initial_states(steps), self.first)
        for place in self.steps:
            if not is_within_constraints(steps, state):  # one may read the messages in flight
                raise mismatch("a constraint blocks one of its steps")
            path.append(_nth(transitions(steps, state), place))
            state = states_along(state, path[-1:])[-1]
        replay, properties = Replay(steps, first, path), system.select(names)
        if self.loop is None:
            return replay, replay.violation(properties, self.on_step)
        run = lasso.Lasso(states_along(first, path), [x.fair_action for x in path], self.loop)
        live = [prop for prop in properties if prop.method.kind in LIVENESS]
        return replay, lasso.judge(replay, run, live)


class Hunter:
    """Looks for a violation of some properties. It is also the backend of its own stage."""

    checks_liveness = True
    use = None

    def __init__(
        self, like: System, names: Collection[str], forgets: bool, options: Options, main: Watchdog
    ) -> None:
        """With `forgets`, a channel of the model holds only its latest message."""
        self._names, self._forgets, self._like = names, forgets, like
        self._system = system = another(like)
        system.network = _LATEST_ONLY if forgets else system.network
        # The progress and the hints of the full search stay as they are, but its limits apply.
        self._watchdog = Watchdog(options)
        vars(self._watchdog).update(poll=main.poll, reserve=main.reserve)
        self._stage = Stage(system, system.select(names), options, self._watchdog, self, None)
        self._stage.may_be_small = False
        if forgets:  # a message that is dropped as it is sent would not replace the one before
            self._stage.reductions.rules.withdraw(None, Rule.DEAD_MESSAGES)
            self._stage.reductions.rules.revise()
        self._strategy: Strategy
        self._turns = itertools.count()

    def workers(self, watchdog: Watchdog) -> int:
        return 0

    def search(self, task: SearchTask) -> Search:
        return PartialSearch(task, self._strategy)

    @property
    def states(self) -> int:
        """How many the latest search has visited."""
        return self._watchdog.statistics.states

    def hunt(self, rng: Random, meanwhile: Callable[[], None]) -> Finding | None:
        """Runs one search. Raises SpecError if what it meets is not so in the user's own model."""
        stage = self._stage
        # The reductions learn from the first states, which should be those of a plain search.
        self._strategy = Strategy(tuple(self._system.budgets))
        if turn := next(self._turns):
            self._strategy = draw(stage.steps, self._visible(), turn, rng)
        deadline = Deadline(max(_LEAST_SECONDS, _MOST_SHARE * self._watchdog.seconds))

        def between_batches(_: Search) -> None:
            meanwhile()
            if deadline.left <= 0:
                raise TooLarge

        stage.meanwhile = between_batches
        try:
            _, failure, _ = stage.run(None, None)
        except TooLarge:
            return self._fair_loop()
        return self._finding(failure.path, (), failure.on_step, None) if failure else None

    def _visible(self) -> set[str]:
        """The titles of the nodes' fields that the properties have been seen to read."""
        roles = {role.name: role for role in self._system.roles}
        read = self._stage.reductions.rules.found.visible
        return {f"{roles[role].label}.{roles[role].fields[at].name}" for role, at in read}

    def _fair_loop(self) -> Finding | None:
        search = self._stage.search
        if not (search and search.cache.liveness):
            return None
        graph = search.graph()
        run = Liveness(self._system, graph, self._watchdog).violation(graph.properties)
        if run is None:
            return None
        return self._finding(run.states, run.fair_actions, False, run.loop)

    def _finding(
        self,
        states: Sequence[State],
        fair_actions: Sequence[FairAction | None],
        on_step: bool,
        loop: int | None,
    ) -> Finding:
        """Takes the same steps with the user's own network, and confirms that the run fails."""
        found, own = Replay.through(self._system, states, fair_actions), copy.copy(self._system)
        own.network = self._like.network
        steps, places = Steps(Runner(own)), []
        starts = enumerate(initial_states(Steps(Runner(self._system))))
        first = next(at for at, state in starts if state == found.start)
        state = _nth(initial_states(steps), first)
        for wanted in found.path:
            place, state = _same_step(steps, state, wanted, not self._forgets)
            places.append(place)
        finding = Finding(own.dict_order, first, tuple(places), on_step, loop)
        try:
            _, violation = finding.confirm(self._like, self._names)
        except SpecError as error:
            if not error.run:
                raise
            return finding
        return finding._replace(name=violation.counterexample.property)


def _same_step(steps: Steps, state: State, wanted: Transition, is_exact: bool) -> tuple[int, State]:
    """The place of a step among the transitions of a state, and the state after it."""
    for place, each in enumerate(transitions(steps, state)):
        is_same = each[:3] == wanted[:3] and each.effect.result == wanted.effect.result
        is_same = is_same and each.fair_action == wanted.fair_action
        if is_same and each.target and not (is_exact and each.target != wanted.target):
            return place, each.target
    raise mismatch("one of its steps is not possible")


def another(system: System) -> System:
    """A system like this one. A search changes its system, so no two of them can share one."""
    other = System(*system.arguments)
    if system.start:
        ids = dict(zip(system.ids, other.ids, strict=True))
        other.start = Permutation(system, ids).state(system.start)
        other.waiting = system.waiting
    return other


def _nth(items: Iterable[T], place: int) -> T:
    for item in itertools.islice(items, place, None):
        return item
    raise mismatch("one of its steps is not possible")
