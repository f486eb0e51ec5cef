"""Decides liveness on a finished search, and builds a stem and a loop where it fails."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from checker.explorer.backend import ExploredGraph
from checker.explorer.compiled import records, scc
from checker.explorer.compiled.jit import Array
from checker.explorer.verdict import CUTS_OFF
from checker.language.declare import Fairness, MethodKind
from checker.language.system import Property, System
from checker.limits.watchdog import Watchdog
from checker.runs.lasso import Lasso

_BYTES_A_STATE = 24  # that the searches fill, as a rule; the watchdog sees the rest


class Liveness:
    """Looks for fair loops in the state graph of one finished search."""

    def __init__(self, system: System, graph: ExploredGraph, watchdog: Watchdog) -> None:
        self._system = system
        self._graph, self._watchdog, self._count = graph, watchdog, len(graph.spans)
        watchdog.reserve(_BYTES_A_STATE * self._count)
        fair_actions = np.zeros(len(graph.fair_actions), scc.FAIR_ACTION)
        strong = [bool(x and x.label.fairness is Fairness.STRONG) for x in graph.fair_actions]
        fair_actions["is_strong"] = strong
        self._edges = scc.Edges(graph.spans, graph.edges, fair_actions, excuses_blocked=False)
        self._inside = graph.spans["first"] >= 0  # of every constraint

    @cached_property
    def is_bounded(self) -> bool:
        """Whether a bound stops any fair step. If none does, every run can go on to be fair."""
        targets = self._graph.edges["target"]
        return not self._inside.all() or int(targets.max(initial=0)) == records.NOWHERE

    def violation(self, properties: Sequence[Property]) -> Lasso | None:
        """A fair run that breaks one of these properties."""
        for prop in properties:
            trigger, goal = self._marks(prop)
            if prop.method.kind is MethodKind.EVENTUALLY_ALWAYS:
                trigger, fair = ~goal, self._on_any_fair_loop
                is_violated = fair[trigger].any()
            else:
                fair = self._on_fair_loops(~goal, trigger)
                is_violated = fair.any()
            if is_violated:
                start, stem = self._stem(trigger, goal, fair)
                assert start >= 0, "a trigger reaches each of these loops"
                return self._lasso(start, stem, fair)
        return None

    def vacuity(self, properties: Sequence[Property]) -> str | None:
        """Why the lack of a violation is vacuous, if it is."""
        trigger = np.logical_or.reduce([self._marks(prop)[0] for prop in properties])
        if not trigger.any():  # an @eventually has none only if it was met before the start
            is_met = properties[0].method.kind is MethodKind.EVENTUALLY
            return None if is_met else "its trigger is never reached"
        if not self.is_bounded:
            return None
        for prop in properties:
            if (left := self._left_waiting(prop)).any():
                who = prop.node or "the system"
                return f"{CUTS_OFF} {self._blocked_in(left)} while {who} waits"
        if any(prop.method.kind is MethodKind.EVENTUALLY_ALWAYS for prop in properties):
            stopped = (self._on_any_excused_loop > 0) & (self._on_any_fair_loop == 0)
            if stopped.any():
                return f"{CUTS_OFF} {self._blocked_in(stopped)}, and the goal might not stay true"
        if not self._on_any_fair_loop.any():
            return f"{CUTS_OFF} every run, so there is no fair run"
        if not self._has_fair_run(trigger):
            return f"{CUTS_OFF} every run that reaches its trigger"
        for prop in properties:
            trigger, goal = self._marks(prop)
            if (waits := trigger & ~goal).any() and not self._has_fair_run(waits):
                return f"{CUTS_OFF} every run in which {prop.node or 'the system'} waits"
        return None

    def _left_waiting(self, prop: Property) -> Array:
        """The states in which a run can wait for ever, if blocked steps are excused."""
        trigger, goal = self._marks(prop)
        if prop.method.kind is MethodKind.EVENTUALLY_ALWAYS:
            return (self._on_any_excused_loop > 0) & ~goal
        return self._on_fair_loops(~goal, trigger, excuses_blocked=True) > 0

    def _blocked_in(self, states: Array) -> str:
        """Names what a bound blocks, in the first of these states where it blocks anything."""
        for state in map(int, np.flatnonzero(states)):
            if not self._inside[state]:
                return "the run at a constraint"
            edges = self._graph.edges[self._leaving(state)]
            blocked = edges["fair_action"][edges["target"] == records.NOWHERE]
            actions = filter(None, map(self._graph.fair_actions.__getitem__, blocked))
            if names := sorted({str(each.label) for each in actions}):
                return " and ".join(names)
        raise AssertionError("a loop with nothing to excuse is a violation")

    def _has_fair_run(self, through: Array) -> bool:
        return self._stem(through, np.zeros_like(through), self._on_any_fair_loop)[0] >= 0

    def _marks(self, prop: Property) -> tuple[Array, Array]:
        """Where the trigger and the goal are true. Without a trigger, the wait begins at once."""
        marks = self._graph.marks[:, self._graph.properties.index(prop)]
        trigger = marks & records.TRIGGER > 0
        if self._system.waits_at_start(prop):
            trigger[: self._graph.initial] = True
        return trigger, marks & records.GOAL > 0

    @cached_property
    def _on_any_fair_loop(self) -> Array:
        return self._on_fair_loops(self._inside, self._inside)

    @cached_property
    def _on_any_excused_loop(self) -> Array:
        everywhere = np.ones_like(self._inside)
        return self._on_fair_loops(everywhere, everywhere, excuses_blocked=True)

    def _on_fair_loops(self, region: Array, roots: Array, excuses_blocked: bool = False) -> Array:
        """Number the fair components of the part of a region that the roots reach within it.

        A state outside a constraint has all its steps blocked, so it is a loop if they are excused.
        """
        count, edges = self._count, replace(self._edges, excuses_blocked=excuses_blocked)
        region = region if excuses_blocked else region & self._inside
        fair, stack = np.zeros(count, np.uint32), np.zeros(count, np.uint32)
        frames = np.zeros(count, scc.FRAME)
        while region.any():
            self._watchdog.poll()
            order = np.where(region, np.uint32(scc.UNSEEN), np.uint32(scc.OUT))
            work = scc.Work(order, stack, frames, fair, np.zeros(count, bool))
            scc.judge_components(edges, work, roots)
            region = roots = work.again
        return fair

    def _stem(self, trigger: Array, goal: Array, fair: Array) -> tuple[int, list[int]]:
        """An initial state and the edges from it to a fair loop on which a trigger waits, or -1."""
        trail, queue = np.zeros(2 * self._count, scc.TRAIL), np.zeros(2 * self._count, np.int64)
        end = scc.find_stem(self._edges, self._graph.initial, trigger, goal, fair, trail, queue)
        if end < 0:
            return -1, []
        node, path = _retrace(trail, end)
        return node >> 1, path

    def _lasso(self, start: int, stem: list[int], fair: Array) -> Lasso:
        entry = self._target(stem[-1]) if stem else start
        path = self._graph.edges[stem + self._loop(entry, fair)].tolist()
        states = self._graph.decode([start, *(target for target, _ in path)])
        return Lasso(states, [self._graph.fair_actions[number] for _, number in path], len(stem))

    def _loop(self, entry: int, fair: Array) -> list[int]:
        """The edges of a fair loop from a state. It has a detour for each neglected action."""
        loop: list[int] = []
        while True:
            states = [entry, *map(self._target, loop)]
            fair_action = self._unmet(states, loop)
            if not fair_action and states[-1] == entry:
                return loop
            loop += self._detour(fair, states[-1], fair_action, entry)

    def _unmet(self, states: list[int], loop: list[int]) -> int:
        """A fair action that the loop through these states neglects, or 0."""
        actions, is_strong = self._graph.edges["fair_action"], self._edges.fair_actions["is_strong"]
        leaving = [actions[self._leaving(state)].tolist() for state in states]
        enabled = [set(each) - {0} for each in leaving]
        strong = {each for each in set.union(*enabled) if is_strong[each]}
        unmet = (set.intersection(*enabled) | strong) - set(actions[loop].tolist())
        # Not the lowest number, since that depends on the order in which threads met them.
        return next((int(each) for in_order in leaving for each in in_order if each in unmet), 0)

    def _detour(self, fair: Array, start: int, fair_action: int, entry: int) -> list[int]:
        self._watchdog.poll()
        trail, queue = np.zeros(self._count, scc.TRAIL), np.zeros(self._count, np.int64)
        end = scc.find_route(self._edges, fair, start, fair_action, entry, trail, queue)
        assert end >= 0, "a fair component can settle each fair action"
        taking = [
            index
            for index in self._leaving(end)
            if fair_action and self._graph.edges[index]["fair_action"] == fair_action
            if self._target(index) != records.NOWHERE and fair[self._target(index)] == fair[end]
        ]
        return _retrace(trail, end)[1] + taking[:1]

    def _leaving(self, state: int) -> list[int]:
        return list(range(*self._graph.spans[state].tolist()))

    def _target(self, edge: int) -> int:
        return int(self._graph.edges[edge]["target"])


def _retrace(trail: Array, node: int) -> tuple[int, list[int]]:
    path = []
    while trail[node]["edge"] != scc.START:
        path.append(int(trail[node]["edge"]))
        node = int(trail[node]["came_from"]) - 1
    return node, path[::-1]
