"""Finds the fair loop in which a run that is too long has been going round."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from checker.language.system import Property
from checker.runs.lasso import Lasso, breaks, is_fair
from checker.runs.replay import Replay
from checker.runs.run import states_along
from checker.semantics.states import State, Transition, transitions
from checker.simulator.replay import replay_of
from checker.simulator.run import RandomRun

MOST_NODES = 64  # this compares whole states, and lists all their steps
_MOST_STATES = 500  # whose steps are listed


class FairLoop(NamedTuple):
    """A lasso that breaks these properties, with its run."""

    replay: Replay
    lasso: Lasso
    properties: list[Property]


def lasso_of(start: State, path: Sequence[Transition], loop: int) -> Lasso:
    return Lasso(states_along(start, path), [each.fair_action for each in path], loop)


def long_wait(run: RandomRun) -> int | None:
    """The index of the property that has waited longest, if that is for half of a small run."""
    waiting = run.monitor.waiting
    at = min(waiting, key=lambda at: (waiting[at], at), default=None)
    is_long = at is not None and waiting[at] <= run.counters.steps // 2
    return at if is_long and len(run.system.ids) <= MOST_NODES else None


def fair_loop(run: RandomRun) -> FairLoop | None:
    """A fair loop of the run in which a liveness property waits for ever, if one is found."""
    if (at := long_wait(run)) is None:
        return None
    return _LoopFinder(replay_of(run), run.context.monitors[at].prop).find(run.monitor.waiting[at])


class _LoopFinder:
    """Looks for a state that a run visits twice, with a fair loop between the two visits."""

    def __init__(self, replay: Replay, prop: Property) -> None:
        self._replay, self._prop = replay, prop
        self._leaving = cache(lambda state: list(transitions(replay.steps, state)))
        self._evaluate = cache(replay.evaluate)

    def find(self, since: int) -> FairLoop | None:
        replay, first = self._replay, dict[State, int]()
        states, tried = states_along(replay.start, replay.path), 0
        for end in range(since, len(states)):
            begin = first.setdefault(states[end], end)
            if end - begin > tried or (begin < end == len(states) - 1):
                tried = 2 * (end - begin) - 1
                if len(set(states[begin:end])) > _MOST_STATES:
                    return None
                if self._fails(replay.path[:begin], replay.path[begin:end]):
                    return self._shrunk(replay.path[:begin], replay.path[begin:end])
        return None

    def _fails(self, stem: list[Transition], loop: list[Transition]) -> bool:
        lasso = lasso_of(self._replay.start, stem + loop, len(stem))
        leaving = list(map(self._leaving, dict.fromkeys(lasso.states[len(stem) :])))
        system = self._replay.steps.system
        return is_fair(leaving, loop) and breaks(system, self._evaluate, self._prop, lasso)

    def _shrunk(self, stem: list[Transition], loop: list[Transition]) -> FairLoop:
        """Leaves out each detour that comes back to where it began, if the rest still fails."""
        start, steps = self._replay.start, self._replay.steps
        entry = states_along(start, stem)[-1]
        while shorter := [x for x in _without_a_detour(entry, loop) if x and self._fails(stem, x)]:
            loop = min(shorter, key=len)
        while shorter := [x for x in _without_a_detour(start, stem) if self._fails(x, loop)]:
            stem = min(shorter, key=len)
        lasso = lasso_of(start, stem + loop, len(stem))
        return FairLoop(Replay(steps, start, stem + loop), lasso, [self._prop])


def _without_a_detour(start: State, path: list[Transition]) -> list[list[Transition]]:
    visits: dict[State, list[int]] = {}
    for at, state in enumerate(states_along(start, path)):
        visits.setdefault(state, []).append(at)
    cuts = {(x[0], y) for x in visits.values() for y in (*x[1:2], *x[1:][-2:])}
    cuts |= {(x[-2], x[-1]) for x in visits.values() if len(x) > 1}
    return [path[:begin] + path[end:] for begin, end in sorted(cuts)]
