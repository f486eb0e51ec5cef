"""A run as data that people can read: who did what, and only what changed."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import takewhile
from operator import eq
from typing import Any

from checker.language.ids import Id
from checker.language.schema import UNSET
from checker.language.spec import Envelope
from checker.language.system import CRASHED, System
from checker.language.values import Frozen, thaw
from checker.runs.lifetimes import Lifetime, lifetimes
from checker.runs.observe import Listing, Observer
from checker.runs.snapshots import Snapshot, Snapshotter, envelope
from checker.semantics.call import Mark
from checker.semantics.faults import is_dropped
from checker.semantics.reads import Read
from checker.semantics.states import State, Transition, blank_state
from checker.semantics.steps import LOSS


@dataclass(frozen=True)
class Change:
    """The old and the new value of one field."""

    node: Id | None  # None for a shared field
    field: str
    before: Any
    after: Any


@dataclass(frozen=True)
class Step:
    """One step of a run, in the names and values of the spec."""

    kind: str  # action, joint, external, receive, loss, drop, crash, recover, partition or heal
    name: str
    node: Id | None
    taken: Envelope[Any] | None  # the message received, lost or dropped
    choices: tuple[Any, ...]
    changes: tuple[Change, ...]
    sends: tuple[Envelope[Any], ...]
    sides: tuple[tuple[Id, ...], ...] = ()  # of a partition
    failed: bool = False  # it raised the error that this run explains
    code: tuple[Listing, ...] = field(default=(), repr=False)  # the functions that it ran
    consults: tuple[Id, ...] = field(default=(), repr=False)  # the nodes that a joint step read
    dropped: tuple[Envelope[Any], ...] = ()  # those of its sends whose receiver is down for good
    marks: tuple[Mark, ...] = ()  # its calls and returns of operations on linearizable objects
    place: int | None = None  # of a lost message in its queue, from 1, if that has an equal one


@dataclass(frozen=True)
class Run:
    """A run, for people to read. `initial` and `in_flight` are what the @initial steps made."""

    initial: tuple[Change, ...]
    in_flight: tuple[Envelope[Any], ...]
    steps: tuple[Step, ...]
    _: KW_ONLY
    states: tuple[Snapshot, ...] = field(default=(), repr=False)  # the first, and after each step
    lifetimes: tuple[Lifetime[Envelope[Any]], ...] = field(default=(), repr=False, compare=False)


def describe_run(system: System, start: State, path: Sequence[Transition]) -> Run:
    """The run that these transitions make."""
    states = states_along(start, path)
    steps = tuple(step_of(system, *each) for each in zip(states, path, strict=False))
    initial = tuple(_changes(system, blank_state(system), start))
    sent = tuple(envelope(system, send) for send in start.messages(object, None, None))
    messages = tuple(
        Lifetime(envelope(system, x.envelope), x.sent, x.taken, x.gone, x.is_dropped)
        for x in lifetimes(system, start, path)
    )
    snapshots = tuple(map(Snapshotter(system), states))
    return Run(initial, sent, steps, states=snapshots, lifetimes=messages)


def describe_run_in_full(
    system: System, start: State, path: Sequence[Transition]
) -> tuple[Run, list[set[Read]]]:
    """The run with the source of each step, and also what each step read."""
    run = describe_run(system, start, path)
    seen = list(map(Observer(system).observe, states_along(start, path), path))
    steps = tuple(
        replace(x, code=each.code, consults=each.nodes, marks=each.marks)
        for x, each in zip(run.steps, seen, strict=True)
    )
    return replace(run, steps=steps), [each.reads for each in seen]


def states_along(start: State, path: Sequence[Transition]) -> list[State]:
    """The first state, and the state after each step. A step that raised leaves it as it was."""
    states = [start]
    for each in path:
        states.append(states[-1] if each.target is None or each.effect.error else each.target)
    return states


def step_of(system: System, state: State, transition: Transition) -> Step:
    label, node, taken, effect, target, _ = transition
    target = state if target is None or effect.error else target
    split = target.field(system.partition_component, 0) if label.kind == "partition" else 0
    sides = (
        tuple(id for id in system.ids if split >> id._component & 1 == side) for side in (0, 1)
    )
    return Step(
        label.kind,
        label.name,
        node,
        envelope(system, taken) if taken else None,
        effect.picked,
        tuple(_changes(system, state, target)),
        tuple(envelope(system, send) for send in effect.sends),
        tuple(sides) if split else (),
        effect.error is not None,
        dropped=tuple(envelope(system, x) for x in effect.sends if is_dropped(system, state, x)),
        place=_place(state, transition) if label is LOSS and system.network.keeps_order else None,
    )


def _place(state: State, loss: Transition) -> int | None:
    assert loss.taken
    queue = dict(state.channels)[loss.taken.channel]
    if queue.count(loss.taken.message) == 1:
        return None
    return 1 + sum(takewhile(bool, map(eq, queue, loss.rest)))


def _changes(system: System, before: State, after: State) -> Iterator[Change]:
    for component in range(system.partition_component):
        node = system.ids[component] if component < len(system.ids) else None
        for index, each in enumerate(system.fields(component)):
            old, new = before.field(component, index), after.field(component, index)
            if old != new and not (each.is_hidden or (node and index == CRASHED)):
                yield Change(node, each.name, _value(old), _value(new))


def _value(frozen: Frozen) -> Any:
    return None if frozen is UNSET else thaw(frozen)
