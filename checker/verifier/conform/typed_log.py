"""A trace in the terms of a spec: for each node, the lines that the spec knows of, as entries."""

import dataclasses
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import msgspec

from checker.language.declare import FieldKind, MethodKind
from checker.language.errors import SpecError, suggest_or_list
from checker.language.ids import Id
from checker.language.network import DUPLICATING, UNORDERED, Network
from checker.language.schema import STEP_KINDS, Method
from checker.language.system import System
from checker.language.values import Frozen
from checker.verifier.conform.derived import DerivedValue, derived_values
from checker.verifier.conform.mid_run import Cut
from checker.verifier.conform.names import NodeNames
from checker.verifier.conform.values import real_fields, unboxed
from checker.verifier.log.events import (
    SYSTEM,
    Event,
    Trace,
    doubt,
    finding,
    message_of,
    parse,
)
from checker.verifier.log.log_map import is_action_like
from checker.verifier.log.order import CausalOrder
from checker.verifier.log.unread import Keys, UnreadNames
from checker.verifier.result import Finding

CONFORMANCE = "conformance"  # the name of the property
SEND, RECEIVE, STEP, NOTE = "send", "receive", "step", "note"
OF_THE_SYSTEM = ("partition", "heal", "loop", "end")
_OF_A_NODE = ("crash", "recover")


class LoggedField(msgspec.Struct, gc=False):
    """The value that a line gives for a field, and where a state has that field."""

    component: int
    index: int
    name: str
    value: Any
    is_before: bool = False  # The line has the value from before its step.
    derived: DerivedValue | None = None  # what computes the value, if it is not a field's


class LogEntry(msgspec.Struct, gc=False, eq=False):
    """One line that the spec knows of. A send to several nodes has an entry for each receiver."""

    kind: str
    event: Event
    process: int  # the component of its node, or the number of nodes for the system
    at: int
    fields: Sequence[LoggedField] = ()
    message: Any = None
    peer: Id | None = None  # the receiver of a send, the sender of the rest
    method: Method | None = None
    cause: "LogEntry | None" = None
    needs: tuple[int, ...] = ()  # how many entries of each process precede it, once that is known
    sent: Frozen = None  # what the spec sends here, once that is known
    taker: "LogEntry | None" = None  # the last line that receives or loses it


class TypedLog:
    """The entries of a trace for each node of a spec, and last for the whole system."""

    def __init__(self, names: NodeNames, trace: Trace, unread: UnreadNames, cut: Cut) -> None:
        self.system, self.names = (system := names.system), names
        self._trace, self.unread = trace, unread
        self.processes: list[list[LogEntry]] = [[] for _ in range(len(system.ids) + 1)]
        self.later: list[list[LogEntry]] = [[] for _ in self.processes]  # those cut off by a Prefix
        self.kinds = message_classes(system)
        mapping, classes = trace.mapping, [cls for cls, _ in system.fields_by_class()]
        self.start, self.cut = mapping.beginning if mapping else None, cut
        self.is_untyped = trace.is_untyped
        declared = mapping.derived if mapping else {}
        self.derived = derived_values(declared, [*classes, *self.kinds.values()])
        self._sends: dict[Event, LogEntry] = {}  # the first of each line
        self._resent = {(send.node, send.id) for send in trace.resent if send.id}
        self._checked_messages: set[bytes] = set()
        self._named_in_sends: set[str] = set()  # the types of message that send lines give
        self._sent: dict[tuple[Any, ...], LogEntry] = {}
        self._actions = action_names(system)
        self.misplaced: list[Finding] = []  # the first step at a node that does not have it
        self.logged: dict[str, set[str]] = {}  # the names of steps and messages, by kind of entry
        for node, events in trace.processes.items():
            id = None if node == SYSTEM else names.expect(node, events[0])
            if self.processes[self._component(id)]:
                message = f"{id} also goes by another name in this trace."
                raise SpecError(message, events[0].location)
            self._add(id, events)
        self._link()
        self._add_rules()
        if "recover" in self.logged:
            system.drops_on_send = False  # No node is down for good.
        self._declared: list[str] | None = trace.header.get("unlogged")
        known = [*step_names(system), *self.kinds]
        for name in (name for name in self._declared or () if name not in known):
            message = f"The spec has no step or message {name}.{suggest_or_list(name, known)}"
            raise SpecError(message, trace.header["where"])

    def _add_rules(self) -> None:
        """Count as logged what a mapping has a rule for, even if this log has no such line."""
        for rule in self._trace.mapping.rules if self._trace.mapping else ():
            for pattern in rule.actions:
                names = (each for each in self._actions if is_action_like(each, pattern))
                self.logged.setdefault(STEP, set()).update(names)
            if rule.name and rule.kind != "action":
                if rule.name not in self.kinds:
                    hint = suggest_or_list(rule.name, self.kinds)
                    raise SpecError(f"The spec has no message {rule.name}.{hint}", rule.where)
                self.logged.setdefault(rule.kind, set()).add(rule.name)

    def __len__(self) -> int:
        return sum(map(len, self.processes))

    def is_logged(self, kind: str, name: str) -> bool:
        """Return whether the program logs this action, or the sends or receives of this message.

        The header's `unlogged` says so, but of a message that has send lines, only the receives are
        unlogged. Without it, whatever no line mentions is unlogged, unless it is `presumed_late`.
        """
        if self._declared is not None:
            return name not in self._declared or (kind == SEND and name in self._named_in_sends)
        return name in self.logged.get(kind, ()) or (kind == RECEIVE and name in self.presumed_late)

    @cached_property
    def presumed_late(self) -> set[str]:
        """The types of message with no receive line that are taken not to have arrived yet.

        That is a guess, from the fact that their sends and other receives are logged.
        """
        if self._declared is not None or RECEIVE not in self.logged:
            return set()
        return self.logged.get(SEND, set()) - self.logged[RECEIVE]

    def entries(self, *kinds: str) -> Iterator[LogEntry]:
        return (entry for process in self.processes for entry in process if entry.kind in kinds)

    @property
    def says_what_is_logged(self) -> bool:
        return self._declared is not None

    def unmentioned(self) -> list[str]:
        """Return the steps that are taken to be unlogged."""
        sent = self.logged.get(SEND, ())
        return [
            *sorted(name for name in self._actions if not self.is_logged(STEP, name)),
            *(f"receiving {x}" for x in self.kinds if x in sent and not self.is_logged(RECEIVE, x)),
        ]

    def needs_send(self, event: Event) -> bool:
        """Return whether the log is incomplete if no line sends what this line receives.

        It is not if the spec has no such message, or sends it unlogged or before the first step.
        """
        kind = message_of(event).get("type")
        if not isinstance(kind, str):
            return True
        has_initial = any(each.kind is MethodKind.INITIAL for each in self.system.all_methods())
        may_be_initial = has_initial and event.id is None and self.is_total
        return kind in self.kinds and self.is_logged(SEND, kind) and not may_be_initial

    def may_hide_crashes(self) -> bool:
        """Return whether a crash may lack its line, since a process that is killed cannot log."""
        return "recover" in self.logged and self._declared is None

    @cached_property
    def has_unlogged_steps(self) -> bool:
        logs_actions = all(self.is_logged(STEP, name) for name in self._actions)
        logs_receives = all(self.is_logged(RECEIVE, name) for name in self.kinds)
        return self.may_hide_crashes() or not (logs_actions and logs_receives)

    def order_entries(self, causality: CausalOrder) -> None:
        """Set the `needs` of each entry."""
        processes = [
            (x[0].event.process if x else 0, [e.event.at for e in x]) for x in self.processes
        ]
        end = next((each for each in self.processes[-1] if each.kind == "end"), None)
        for entry in (each for process in self.processes for each in process):
            lines = causality.vector(entry.event)
            needs = [bisect_left(ats, lines[process]) for process, ats in processes]
            if entry.kind == "end":
                needs = list(map(len, self.processes))
            needs[entry.process] = 0
            entry.needs = tuple(needs)
            if end and needs[end.process] > end.at:
                message = "This line says that nothing more happens, but"
                raise SpecError(f"{message} {entry.event.location} follows it.", end.event.location)

    def _component(self, id: Id | None) -> int:
        return id._component if id else len(self.system.ids)

    def _add(self, id: Id | None, events: list[Event]) -> None:
        number = self._component(id)
        process = self.processes[number]
        methods = self.system.role_of[number].methods if id else self.system.methods
        steps = {each.name: each for each in methods if each.kind in STEP_KINDS and each.arity == 1}
        components = self._fields(id)
        for event in events:
            name, start = event.name, len(process)
            fields: Sequence[LoggedField] = ()
            if event.fields:
                fields = self._read_fields(event, event.fields, id, components, False)
            if event.before:  # A note is no step, so it has only the state as it is.
                before = self._read_fields(event, event.before, id, components, name != "state")
                fields = [*before, *fields]
            if name in (SEND, RECEIVE, "lose"):
                process += self._message_entries(event, number, start, fields)
            elif name in steps:
                self.logged.setdefault(STEP, set()).add(name)
                process.append(LogEntry(STEP, event, number, start, fields, method=steps[name]))
            elif name in (_OF_A_NODE if id else OF_THE_SYSTEM):
                self.logged.setdefault(name, set())
                process.append(LogEntry(name, event, number, start, fields))
            else:
                self._pass_over(event)
            if fields and len(process) == start:
                process.append(LogEntry(NOTE, event, number, start, fields))

    def _pass_over(self, event: Event) -> None:
        """Skip a line that is no step of its node, but report one that is another node's step."""
        name = event.name
        if event.node == SYSTEM and (name in self._actions or name in _OF_A_NODE):
            raise self._trace.lacks_node(event)
        if name in self._actions and not self.misplaced:
            message = f"{name} is a step of the spec, but not of {event.node}."
            hint = "If the line is only a note, give its event another name."
            self.misplaced.append(doubt(CONFORMANCE, event, f"{message} {hint}", [event]))

    def _fields(self, id: Id | None) -> dict[str, tuple[int, int] | None]:
        """Return the component and index of each field, or None for a ghost, which is not read."""
        system = self.system
        components = list(range(len(system.ids), system.partition_component))
        if id:
            components.append(id._component)
        return {
            field.name: None if field.kind is FieldKind.GHOST else (component, index)
            for component in components
            for index, field in enumerate(system.fields(component))
        }

    def _message_entries(
        self, event: Event, process: int, at: int, fields: Sequence[LoggedField]
    ) -> Iterator[LogEntry]:
        if event.node == SYSTEM:
            raise self._trace.lacks_node(event)
        message = message_of(event)
        kind = message.get("type")
        if isinstance(kind, str) and (kind not in self.kinds or kind in self._trace.ignored):
            self.unread.pass_over("message", kind, event, tuple(self.kinds))
            return
        if event.message not in self._checked_messages:
            self._check_keys(event, message)
        if not isinstance(kind, str):
            self.logged.setdefault(event.name, set()).update(self.kinds)
        elif kind not in self.logged.get(event.name, ()):
            self.logged.setdefault(event.name, set()).add(kind)
        if event.name != SEND:
            sender = event.cause.node if event.cause else event.sender
            peer = self.names.expect(sender, event) if sender else None
            yield LogEntry(event.name, event, process, at, fields, message, peer)
            return
        if not event.to:
            raise SpecError('Against a spec, a send line needs "to".', event.location)
        if isinstance(kind, str):
            self._named_in_sends.add(kind)
        for name in event.to:
            to = self.names.expect(name, event)
            entry = LogEntry(SEND, event, process, at, fields, message, to)
            is_resent = self._resent and (event.node, event.id) in self._resent
            first = self._sent.setdefault((process, event.id, to), entry) if is_resent else entry
            if first is not entry:
                first.message = message | first.message  # it may give fields that the first did not
                continue
            self._sends.setdefault(event, entry)
            at += 1
            yield entry

    def _send_to(self, event: Event, component: int) -> LogEntry | None:
        """Return the entry of a send line for one receiver. A line's entries are adjacent."""
        if (first := self._sends.get(event)) is None:
            return None
        for entry in self.processes[first.process][first.at : first.at + len(event.to)]:
            if entry.event is event and entry.peer and entry.peer._component == component:
                return entry
        return None

    def _check_keys(self, event: Event, message: dict[str, Any]) -> None:
        """Refuse a message that lacks a field and has an unknown key, which may be that field."""
        cls = self.kinds.get(kind) if isinstance(kind := message.get("type"), str) else None
        classes: list[Any] = [cls] if cls else list(self.kinds.values())
        derived = {name for each in classes for name in self.derived(each)}
        declared = {name for each in classes for name in each.__dataclass_fields__} | derived
        given = unboxed(declared, message)[1]
        unknown = [key for key in given if key not in (*declared, "type")]
        lacking = [name for each in classes for name in real_fields(each) if name not in given]
        if unknown and (lacking or not cls):
            hint = suggest_or_list(
                unknown[0], dict.fromkeys(lacking if cls else ["type", *lacking])
            )
            owner = cls.__name__ if cls else "A message of the spec"
            raise SpecError(f"{owner} has no field {unknown[0]}.{hint}", event.location)
        real = {name for each in classes for name in real_fields(each)} | derived
        unread = [key for key in given if key not in (*real, "type")]
        for key in unread:
            self.unread.add("field", f"{cls.__name__}.{key}" if cls else key, event.location)
        if not unread:
            self._checked_messages.add(event.message)

    def _read_fields(
        self,
        event: Event,
        text: bytes,
        id: Id | None,
        components: dict[str, tuple[int, int] | None],
        is_before: bool,
    ) -> list[LoggedField]:
        given = parse(text)
        if not isinstance(given, dict):
            raise SpecError("fields must be an object.", event.location)
        found = []
        derived = self.derived(self.system.role_of[id._component].cls if id else self.system.spec)
        for name in (name for name in derived if name in given):
            value = given.pop(name)
            found.append(LoggedField(self._component(id), 0, name, value, is_before, derived[name]))
        for name in given:
            if name not in components and event.node == SYSTEM and name in _fields_of(self.system):
                raise self._trace.lacks_node(event)
            if name not in components:
                owner, hint = (
                    event.node or "the system",
                    suggest_or_list(name, [*components, *derived]),
                )
                raise SpecError(f"The spec gives {owner} no field {name}.{hint}", event.location)
            if not components[name]:
                self.unread.add("field", name, event.location)
        real = ((at, name) for name in given if (at := components[name]))
        return [*(LoggedField(*at, name, given[name], is_before) for at, name in real), *found]

    def _link(self) -> None:
        for entry in self.entries(RECEIVE, "lose"):
            if entry.event.cause:
                entry.cause = self._send_to(entry.event.cause, entry.process)
            if entry.cause:
                entry.cause.taker = entry
        self.is_total = all(x.event.order is not None for each in self.processes for x in each)

    def network_violations(self) -> Iterator[Finding]:
        """Yield a finding for each duplicate or reordering that the spec's network rules out."""
        network, last = self.system.network, dict[tuple[int, int], LogEntry]()
        first: dict[LogEntry, LogEntry] = {}
        unsent: dict[tuple[Any, ...], LogEntry] = {}  # receives with no send line, by their id
        if network.is_set:
            return
        for entry in self.entries(RECEIVE, "lose"):
            if not (send := entry.cause):
                key = entry.process, entry.peer, entry.event.id
                other = unsent.setdefault(key, entry) if entry.event.id else entry
                if other is not entry and not network.keeps_copies:
                    yield _twice(network, [other.event, entry.event])
                continue
            is_again = first.setdefault(send, entry) is not entry and not network.keeps_copies
            if entry.kind == "lose" and not is_again:
                continue
            before = last.get((send.process, entry.process))
            last[send.process, entry.process] = entry
            if is_again:
                yield _twice(network, [send.event, first[send].event, entry.event])
            elif network.keeps_order and before and before.cause and before.cause.at > send.at:
                problem = "A later message has overtaken it"
                message = f"{problem}, but the spec's network is {network.name}."
                chain = [send.event, before.cause.event, before.event, entry.event]
                advice = [_TRY % UNORDERED.name]
                yield finding(CONFORMANCE, entry.event, message, chain, details=advice)


_TRY = "If the real network can do that, use --network %s, here and in check."


def _twice(network: Network, chain: list[Event]) -> Finding:
    message = f"This message arrives or is lost twice, but the spec's network is {network.name}."
    return finding(CONFORMANCE, chain[-1], message, chain, details=[_TRY % DUPLICATING.name])


def vocabulary(system: System, derived: Mapping[str, Collection[str]] = {}) -> tuple[Keys, Keys]:
    """Return the events that a spec reads, with their keys, and the names inside nested keys.

    `derived` has the names of a mapping's derived values, by the name of their class.
    """
    events = dict.fromkeys([*action_names(system), RECEIVE, "recover"], ("choices",))
    others = {**dict.fromkeys(("crash", *OF_THE_SYSTEM), ()), "partition": ("sides",)}
    in_messages = [name for cls in message_classes(system).values() for name in real_fields(cls)]
    nested = {"fields": _fields_of(system), "message": in_messages}
    for owner, names in derived.items():
        nested["message" if owner in message_classes(system) else "fields"] += names
    return {**others, **events}, nested


def _fields_of(system: System) -> list[str]:
    fields = [*system.shared, *(each for role in system.roles for each in role.fields[1:])]
    return [each.name for each in fields]


def message_classes(system: System) -> dict[str, type]:
    todo, classes = [kind for role in system.roles for kind in role.handlers], {}
    while todo:
        kind = todo.pop()
        classes[kind.__name__] = kind
        todo += kind.__subclasses__()
    return {name: kind for name, kind in classes.items() if dataclasses.is_dataclass(kind)}


def step_names(system: System) -> set[str]:
    return {each.name for each in system.all_methods() if each.kind in STEP_KINDS}


def action_names(system: System) -> set[str]:
    return {
        each.name for each in system.all_methods() if each.kind in STEP_KINDS and each.arity == 1
    }
