"""The states in which a run that explains a log may begin."""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from checker.language.declare import FieldKind
from checker.language.errors import Location, SpecError, explain, suggest_or_list
from checker.language.ids import Id
from checker.language.network import Channel, Contents
from checker.language.schema import UNSET
from checker.language.system import FieldInfo
from checker.language.values import Frozen, snapshot, thaw
from checker.semantics.call import Write
from checker.semantics.states import State, initial_states, set_up, setup_steps, with_writes
from checker.semantics.steps import Steps
from checker.verifier.conform.decoding import Undecodable, declared_type, decoded
from checker.verifier.conform.mid_run import logged_state
from checker.verifier.conform.typed_log import TypedLog
from checker.verifier.conform.values import Matcher, written
from checker.verifier.log.events import SYSTEM, message_of
from checker.verifier.log.log_map import Start


def start_states(log: TypedLog, steps: Steps, matcher: Matcher) -> Iterator[State]:
    """Yield the spec's initial states, or those that the log's mapping puts in their place."""
    states, start = initial_states(steps), log.start
    if start is None:
        return states
    writes = list(_StartValues(log, start, matcher).writes())
    changed = (x._replace(local_states=with_writes(x.local_states, writes)) for x in states)
    if start.is_mid_run:  # Only the ghosts are left of the initial state.
        return iter([next(changed)._replace(channels=_channels(log, matcher))])
    return (_judged(steps, each) for each in changed)


def _judged(steps: Steps, state: State) -> State:
    """Return a start that the mapping has changed, once the spec's refinements have seen it."""
    for method, node in setup_steps(steps.system):
        for effect in steps.runner.effects(state, method, node) if method.origin else ():
            state = set_up(steps.system, state, effect, method)
    return state


def _channels(log: TypedLog, matcher: Matcher) -> tuple[tuple[Channel, Contents], ...]:
    """Return the messages that the log receives, and that were sent before it begins."""
    channels, seen = defaultdict[Channel, Contents](tuple), set()
    for event in log.cut.in_flight:
        message, key = message_of(event), (event.sender, event.node, event.id or event)
        kind = log.kinds.get(str(message.get("type")))
        if key in seen or (kind is None and "type" in message):
            continue
        seen.add(key)
        problem = "This message was sent before the log begins, so the line must have all of it"
        if kind is None or event.sender is None:
            raise SpecError(f"{problem}, and its sender.", event.location)
        try:
            frozen = snapshot(decoded(message, kind, matcher))
        except Undecodable as error:
            raise SpecError(f"{problem}, but {error}.", event.location) from None
        sender, to = (log.names.expect(x, event)._component for x in (event.sender, event.node))
        channels[sender, to] = log.system.network.put(channels[sender, to], frozen, None) or ()
    return tuple(sorted(channels.items()))


class _StartValues:
    """The values of fields at the start, from the lines of a cut and from the mapping."""

    def __init__(self, log: TypedLog, start: Start, matcher: Matcher) -> None:
        self._log, self._system, self._start, self._matcher = log, log.system, start, matcher

    def writes(self) -> Iterator[Write]:
        system, start = self._system, self._start
        known = [each.name for _, fields in system.fields_by_class() for each in fields]
        for name in (name for name in start.values if name not in known):
            hint = suggest_or_list(name, dict.fromkeys(known))
            raise SpecError(f"The spec has no field {name}.{hint}", start.where)
        for id in system.ids:
            for index, field in enumerate(system.fields(id._component)):
                if (value := self._value(id, field)) is not UNSET:
                    yield Write(id._component, index, value)
        for component, field in enumerate(system.shared, len(system.ids)):
            if (value := self._value(None, field)) is not UNSET:
                yield Write(component, 0, value)

    def _value(self, id: Id | None, field: FieldInfo) -> Frozen:
        """Return a field's first value, or UNSET if it keeps that of the initial state."""
        log, start, name = self._log, self._start, field.name
        owner = self._system.role_of[id._component].cls if id else self._system.spec
        node = log.names.in_log(id) if id else SYSTEM
        line = log.cut.states.get(node)
        is_real = field.kind is not FieldKind.GHOST
        logged = logged_state(line) if line and (line.before or line.name == "state") else {}
        if line and is_real and name in logged and name not in log.derived(owner):
            return self._frozen(logged[name], owner, field, line.location)
        if name in start.values:
            value = start.values[name]
            try:
                data = written(value(node) if callable(value) else value)
            except (Exception, SystemExit) as error:
                raise explain(error, f"The start value of {name}", start.where) from None
            return self._frozen(data, owner, field, start.where)
        if name == "crashed":
            return snapshot(True) if node in log.cut.crashed else UNSET
        if start.is_mid_run and field.is_hidden:
            return None  # which stands for a past that is not known
        if start.is_mid_run and is_real:
            problem = f"No line gives {name} of {node or 'the system'} at the start."
            raise SpecError(f"{problem} Give resume a value for it.", start.where)
        return UNSET

    def _frozen(self, data: Any, owner: type, field: FieldInfo, where: Location | None) -> Frozen:
        hint = bool if field.name == "crashed" else declared_type(owner, field.name)
        default = None if field.default is UNSET else thaw(field.default)
        try:
            value = decoded(data, hint or type(default), self._matcher)
        except Undecodable as error:
            raise SpecError(
                f"The run cannot start with this {field.name}: {error}.", where
            ) from None
        if isinstance(default, defaultdict):  # JSON has no factory, and no greatest length.
            value = defaultdict(default.default_factory, value)
        elif isinstance(default, deque):
            value = deque(value, default.maxlen)
        return snapshot(value)
