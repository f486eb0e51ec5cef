"""Whole states and the transitions between them, in plain Python."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from checker.language.declare import MethodKind
from checker.language.errors import SpecError, class_location
from checker.language.ids import Id
from checker.language.network import Channel, Contents, FrozenEnvelope
from checker.language.schema import UNSET, Method
from checker.language.system import LocalState, System
from checker.language.values import Frozen, without_order
from checker.semantics.call import Write
from checker.semantics.faults import after_send
from checker.semantics.runner import Effect
from checker.semantics.steps import FairAction, Label, StepGroup, Steps, fair_action_of


class State(NamedTuple):
    """A global state: every local state, the messages in flight, and each budget's spending."""

    local_states: tuple[LocalState, ...]
    channels: tuple[tuple[Channel, Contents], ...]  # sorted, and without the empty ones
    spent: tuple[int, ...]

    def field(self, component: int, index: int) -> Frozen:
        return self.local_states[component][index]

    def messages(self, kind: type, sender: int | None, to: int | None) -> list[FrozenEnvelope]:
        return [
            FrozenEnvelope(source, target, message)
            for (source, target), contents in self.channels
            if sender in (None, source) and to in (None, target)
            for message in contents
            if issubclass(message[0], kind)
        ]


class Transition(NamedTuple):
    """One enabled step from some state, with its effect and the state that it leads to."""

    label: Label
    node: Id | None
    taken: FrozenEnvelope | None  # the message that arrived or was lost
    effect: Effect
    target: State | None  # None if a bound blocks the step
    rest: Contents = ()  # what taking the message left in its channel

    @property
    def fair_action(self) -> FairAction | None:
        return fair_action_of(self.label, self.node, self.taken, self.effect)


def transitions(steps: Steps, state: State) -> Iterator[Transition]:
    """Every step that is enabled in a state, those that a bound blocks included."""
    for group in steps.groups:
        yield from _of_group(steps, state, group)
    for channel, contents in state.channels:
        yield from _of_channel(steps, state, channel, contents)


def transitions_of_node(
    steps: Steps, state: State, node: Id | None, sender: int | None
) -> list[Transition]:
    """One node's steps that take a message from this sender or, with None, that take no message."""
    if node is None or sender is None:
        groups = (group for group in steps.groups if group.node is node)
        return [each for group in groups for each in _of_group(steps, state, group)]
    channel = sender, node._component
    return list(_of_channel(steps, state, channel, dict(state.channels).get(channel, ())))


def _of_group(steps: Steps, state: State, group: StepGroup) -> Iterator[Transition]:
    for label, effect in group.enabled(state):
        target = apply(steps.system, state, dict(state.channels), effect)
        yield Transition(label, group.node, None, effect, target)


def _of_channel(
    steps: Steps, state: State, channel: Channel, contents: Contents
) -> Iterator[Transition]:
    system = steps.system
    for message, rest, is_lost in system.network.offers(contents, system.values["loss"] > 0):
        taken = FrozenEnvelope(*channel, message)
        for label, effect in steps.loss(state) if is_lost else steps.arrival(taken, state):
            target = apply(system, state, {**dict(state.channels), channel: rest}, effect)
            yield Transition(label, system.ids[taken.to], taken, effect, target, rest)


def is_terminal(state: State, leaving: Iterable[Transition]) -> bool:
    """Whether no step but an external one can change the state, or is blocked by a bound."""
    return all(each.target == state or each.label.is_external for each in leaving)


def apply(
    system: System, state: State, channels: dict[Channel, Contents], effect: Effect
) -> State | None:
    """The state after an effect, or None if it overdraws a budget or overfills a channel."""
    spent = list(state.spent)
    for budget in effect.spends:
        spent[budget] += 1
        if spent[budget] > system.budgets[budget]:
            return None
    for send in effect.sends:
        contents = after_send(system, state, send, channels.get(send.channel, ()))
        if contents is None:
            return None
        channels[send.channel] = contents
    in_use = sorted((channel, contents) for channel, contents in channels.items() if contents)
    return State(with_writes(state.local_states, effect.writes), tuple(in_use), tuple(spent))


def with_writes(
    local_states: tuple[LocalState, ...], writes: Iterable[Write]
) -> tuple[LocalState, ...]:
    """The local states after some writes."""
    new = list(local_states)
    for component, index, value in writes:
        new[component] = (*new[component][:index], value, *new[component][index + 1 :])
    return tuple(new)


def blank_state(system: System) -> State:
    """Every field at its default, before any @initial step."""
    return State(system.default_local_states(), (), (0,) * len(system.budgets))


def setup_steps(system: System) -> list[tuple[Method, Id | None]]:
    """The @initial steps with their nodes, in the order they run: the spec's, then each node's.

    The initial conditions follow, and then the steps of expansions, which change only ghosts.
    """
    own = [method for method in system.methods if method.kind is MethodKind.INITIAL]
    setup: list[tuple[Method, Id | None]] = [(each, None) for each in own if not each.origin]
    for role in system.roles:
        setup += [(method, id) for id in role.ids for method in role.methods_of(MethodKind.INITIAL)]
    setup += [(each, None) for each in system.methods if each.kind is MethodKind.INITIAL_CONDITION]
    return setup + [(each, None) for each in own if each.origin]


def _changes_fields(method: Method) -> bool:
    return method.kind is MethodKind.INITIAL and not method.origin


def initial_states(
    steps: Steps, is_wanted: Callable[[State, int, Sequence[Id]], bool] | None = None
) -> Iterator[State]:
    """Yields the states that the @initial steps can lead to. A state may come twice.

    After a step with several effects, `is_wanted` says which to take further. It is given the
    state so far, the number of steps taken, and the nodes that no later step can change.
    """
    system = steps.system
    if system.start:
        yield _as_stored(steps, system.start)
        return
    setup = setup_steps(system)
    stack, found, furthest = [(blank_state(system), 0)], False, 0
    while stack:
        state, done = stack.pop()
        if done == len(setup):
            expect_set(system, state.local_states)
            found = True
            yield state
        else:
            (method, node), furthest = setup[done], max(furthest, done)
            effects = steps.runner.effects(state, method, node)
            targets = [set_up(system, state, each, method) for each in effects]
            if is_wanted and len(targets) > 1:
                waiting = {node for later, node in setup[done + 1 :] if _changes_fields(later)}
                ready = [id for id in system.ids if id not in waiting and None not in waiting]
                targets = [each for each in targets if is_wanted(each, done + 1, ready)]
            stack += [(each, done + 1) for each in targets[::-1]]
    if not found:
        last, _ = setup[furthest]
        cause = "the @initial steps rule" if _changes_fields(last) else f"{last.title} rules"
        raise _NoInitialState(f"There is no initial state: {cause} them all out.", last.location)


def _as_stored(steps: Steps, state: State) -> State:
    """A state without the order of those dicts whose order the steps do not store."""
    system, is_stored = steps.system, steps.runner.proxies.dict_order.is_stored

    def stored(name: str, value: Frozen) -> Frozen:
        return value if is_stored(name) else without_order(value)

    local_states = tuple(
        tuple(map(stored, (each.name for each in system.fields(component)), local_state))
        for component, local_state in enumerate(state.local_states)
    )
    channels = tuple(
        (channel, system.network.contents(stored(each[0].__name__, each) for each in contents))
        for channel, contents in state.channels
    )
    return State(local_states, channels, state.spent)


def is_initial(steps: Steps, state: State) -> bool:
    """Whether this is an initial state. It is quick even if there are very many."""

    def agrees(partial: State, _: int, ready: Sequence[Id]) -> bool:
        components = (id._component for id in ready)
        return all(partial.local_states[at] == state.local_states[at] for at in components)

    try:
        return state in initial_states(steps, agrees)
    except _NoInitialState:
        return False


class _NoInitialState(SpecError):
    """The @initial steps lead to no state."""


def set_up(system: System, state: State, effect: Effect, method: Method) -> State:
    """The state after one effect of an @initial step. Raises if it fails or a bound blocks it."""
    if effect.error:
        raise effect.error
    target = apply(system, state, dict(state.channels), effect)
    if target is None:
        raise overdrawn_at_start(method)
    return target


def overdrawn_at_start(method: Method) -> SpecError:
    """The error for an @initial step that a bound blocks."""
    message = f"{method.title} overdraws a budget or overfills a channel before the first step."
    return SpecError(message, method.location)


def expect_set(system: System, local_states: Iterable[LocalState]) -> None:
    """Refuses an initial state in which a node's field has no value."""
    for role, local_state in zip(system.role_of, local_states, strict=False):
        if UNSET in local_state:
            name = role.fields[local_state.index(UNSET)].name
            raise SpecError(
                f"{role.cls.__name__}.{name} has no value. "
                "Give it a default, or set it in an @initial step.",
                class_location(role.cls, name),
            )


def is_within_constraints(steps: Steps, state: State) -> bool:
    """Whether every constraint lets a run go on from here."""
    return all(steps.runner.evaluate(prop, state) is True for prop in steps.system.constraints)
