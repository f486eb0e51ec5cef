"""Confirms in plain Python that a stem and a loop are a fair run that breaks liveness."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from checker.language.declare import Fairness, MethodKind
from checker.language.system import Property, System
from checker.runs.replay import Replay, Violation, mismatch
from checker.semantics.monitor import still_waits
from checker.semantics.states import State, Transition, transitions
from checker.semantics.steps import FAULTS, FairAction


class Lasso(NamedTuple):
    """An infinite run: a stem, and then a loop that repeats for ever."""

    states: list[State]
    fair_actions: list[FairAction | None]  # of each step, since two steps can link the same states
    loop: int  # the index of the state that the last one equals


def confirm(system: System, lasso: Lasso, properties: Sequence[Property]) -> Violation:
    """Replays a lasso that the search found, and makes a counterexample of it."""
    return judge(Replay.through(system, lasso.states, lasso.fair_actions), lasso, properties)


def judge(replay: Replay, lasso: Lasso, properties: Sequence[Property]) -> Violation:
    """Makes a counterexample of a lasso. Raises Mismatch if it is unfair or breaks nothing."""
    loop, taken = lasso.states[lasso.loop :], replay.path[lasso.loop :]
    leaving = [list(transitions(replay.steps, state)) for state in loop]
    if loop[0] != loop[-1]:
        raise mismatch("its loop does not close")
    if not is_fair(leaving, taken):
        raise mismatch("its loop is not fair")
    system = replay.steps.system
    broken = [prop for prop in properties if breaks(system, replay.evaluate, prop, lasso)]
    if not broken:
        raise mismatch("the property is true of it")
    return replay.endless(broken, loop, loop=lasso.loop, neglected=_neglected(loop, leaving, taken))


def is_fair(leaving: list[list[Transition]], taken: Sequence[Transition]) -> bool:
    """Whether a loop takes every fair action that it must, given the steps from its states."""
    enabled = [{each.fair_action for each in options if each.fair_action} for options in leaving]
    strong = {
        fair_action
        for fair_action in set.union(*enabled)
        if fair_action.label.fairness is Fairness.STRONG
    }
    return set.intersection(*enabled) | strong <= {each.fair_action for each in taken}


def breaks(
    system: System,
    value_of: Callable[[Property, State], bool | tuple[bool, bool]],
    prop: Property,
    lasso: Lasso,
) -> bool:
    """Whether a liveness property is false of a lasso."""
    waits, goals = system.waits_at_start(prop), []
    for state in lasso.states:
        value = value_of(prop, state)
        waits = still_waits(waits, value, is_first=False)
        goals.append(not still_waits(True, value, is_first=False))
    if prop.method.kind is MethodKind.EVENTUALLY_ALWAYS:
        return not all(goals[lasso.loop :])
    return waits and not any(goals[lasso.loop :])


def _neglected(
    loop: Sequence[State], leaving: list[list[Transition]], taken: Sequence[Transition]
) -> tuple[str, ...]:
    """The unfair steps that could lead out of the loop, which more fairness would force."""
    done = {(each.label, each.node) for each in taken}
    names = [
        f"{each.label.name} on {each.node}" if each.node else each.label.name
        for state, options in zip(loop, leaving, strict=True)
        for each in options
        if each.target not in (None, state)
        and each.label.kind not in FAULTS
        and not each.label.is_external
        if (each.label, each.node) not in done
    ]
    return tuple(dict.fromkeys(names))
