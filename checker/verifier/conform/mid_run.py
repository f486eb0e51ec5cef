"""Finds the earliest consistent cut of a log that begins in mid-run, at which states are known."""

from collections.abc import Callable, Collection, Iterator
from copy import copy
from math import inf
from typing import Any, NamedTuple

import msgspec

from checker.language.declare import FieldKind
from checker.language.errors import SpecError
from checker.language.ids import Id
from checker.language.system import CRASHED, System
from checker.verifier.conform.names import NodeNames
from checker.verifier.log.events import IGNORED, SYSTEM, Event, Trace, doubt, message_of, parse
from checker.verifier.log.log_map import Start
from checker.verifier.result import COMPLETE, Unread

_TAKINGS = ("receive", "lose")
_NO_STEPS = ("state", IGNORED)


class Cut(NamedTuple):
    """What is known of the point at which a log is taken up."""

    states: dict[str, Event] = {}  # the line that gives each node's first state
    in_flight: list[Event] = []  # the lines that take a message that was sent earlier
    crashed: frozenset[str] = frozenset()  # the nodes that are down
    # The lines after the cut that are known to come before another node's first state, with it.
    early: dict[Event, Event] = {}


def logged_state(event: Event) -> dict[str, Any]:
    state = parse(event.before or event.fields)
    return state if isinstance(state, dict) else {}


def real_names(system: System, id: Id | None) -> list[str]:
    """Return the names of a node's fields, or with None the shared ones, but for ghosts."""
    fields = system.fields(id._component)[CRASHED + 1 :] if id else system.shared
    return [each.name for each in fields if each.kind is not FieldKind.GHOST]


def cut_off(trace: Trace, start: Start, names: NodeNames, orphans: Collection[Event]) -> Cut:
    """Remove the lines that come before the cut from a trace, once its messages are matched."""
    finder = _StateFinder(trace, start, names)
    starts = {node: finder.first_state(node, 0) for node in trace.processes}
    takings = trace.events(*_TAKINGS)

    def is_past(event: Event) -> bool:
        """Return whether a line's step has happened by the cut."""
        line = starts[event.node]
        return event.at < line.at or (event is line and finder.is_after(line))

    # No node can start after it has received what another sends only after its own start.
    while late := [x.cause for x in takings if x.cause and is_past(x) and not is_past(x.cause)]:
        for send in reversed(late):
            if not is_past(send):
                starts[send.node] = finder.first_state(send.node, send.at, past=send)
    in_flight = [x for x in takings if not is_past(x) and (not x.cause or is_past(x.cause))]
    _forget_sends([x for x in in_flight if x.cause])
    if trace.is_guessed and any(event.order is None for event in trace):
        problem = "A message with no id may have been sent before the log begins."
        remedy = 'Give messages ids, or give the mapping ordering="lines".'
        guessed = next((x for x in takings if x.id is None), next(iter(trace)))
        trace.omissions.append(doubt(COMPLETE, guessed, f"{problem} {remedy}"))
    crashed = frozenset(
        node
        for node, line in starts.items()
        if _is_in_force(trace.processes[node][: line.at + 1], is_past, "crash", "recover")
    )
    if _is_in_force(trace.processes.get(SYSTEM, []), is_past, "partition", "heal"):
        message = "The log begins during a partition. Give resume lines after it has healed."
        trace.omissions.append(doubt(COMPLETE, starts[SYSTEM], message))
    early = {x: line for x, line in _before_starts(trace, starts.values()) if not is_past(x)}
    passed = [event for node, line in starts.items() for event in trace.processes[node][: line.at]]
    for shape in trace.shapes.values():  # It stands for lines that keep their event.
        shape.first = copy(shape.first)
    for line in filter(finder.is_after, starts.values()):
        line.name, line.cause = "state", None  # Its step has happened, so only its fields remain.
        line.id, line.sender, line.to, line.message = None, None, (), b""
    for node, line in starts.items():
        del trace.processes[node][: line.at]
    _account(trace, passed)
    unsent = set(orphans)
    in_flight = [x for x in in_flight if x not in unsent or _is_logged(x, trace)]
    return Cut(starts, in_flight, crashed, early)


def _is_in_force(
    lines: list[Event], is_past: Callable[[Event], bool], begin: str, end: str
) -> bool:
    """Return whether a fault is in force at the cut, given the events that begin and end it."""
    faults = [x for x in lines if x.name in (begin, end)]
    if past := list(filter(is_past, faults)):
        return past[-1].name == begin
    return bool(faults) and faults[0].name == end


def _before_starts(trace: Trace, starts: Collection[Event]) -> Iterator[tuple[Event, Event]]:
    """Yield each step that `order`, times or clocks put before a first state, with that state."""
    steps = [x for x in trace if x.name not in _NO_STEPS]
    last = max(starts, key=lambda x: -inf if x.order is None else x.order)
    if last.order is not None:
        yield from ((x, last) for x in steps if x.order is not None and x.order < last.order)
    last = max(starts, key=lambda x: -inf if x.time is None else x.time)
    if last.time is not None and trace.timestamps:
        limit = last.time - trace.timestamps.max_skew
        yield from ((x, last) for x in steps if x.time is not None and x.time < limit)
    for line in starts if trace.predecessors else ():
        own = trace.processes[line.node][: line.at + 1]
        seen = {y.node: y.at for x in own for y in trace.predecessors.get(x, ())}
        for node, at in seen.items():
            yield from (
                (x, line) for x in trace.processes[node][: at + 1] if x.name not in _NO_STEPS
            )


def _forget_sends(takings: list[Event]) -> None:
    """Give each line all that the send of its message says, since that line is cut off."""
    for event in takings:
        assert event.cause
        event.message = msgspec.json.encode(message_of(event.cause) | message_of(event))
        event.sender, event.cause = event.cause.node, None


def _is_logged(taking: Event, trace: Trace) -> bool:
    """Return whether sends of this type have lines, so that one with no line came earlier."""
    kind = message_of(taking).get("type")
    if (unlogged := trace.header.get("unlogged")) is not None:
        return kind not in unlogged
    return any(message_of(send).get("type") == kind for send in trace.events("send"))


def _account(trace: Trace, passed: list[Event]) -> None:
    gone = set(passed)
    trace.names.add("state")
    trace.predecessors = {
        x: [y for y in ys if y not in gone] for x, ys in trace.predecessors.items()
    }
    trace.renumber()
    if passed:
        file, line = min(event.location for event in passed)
        trace.skipped.append(Unread("skipped", "before the start", len(passed), file, line or 1))


class _StateFinder:
    """Finds the lines that give a node's whole state, between two of its steps."""

    def __init__(self, trace: Trace, start: Start, names: NodeNames) -> None:
        self._trace, self._start, self._names = trace, start, names

    def is_after(self, line: Event) -> bool:
        """Return whether the state that a line starts from is that after its step."""
        return not line.before and bool(self._needed(line.node))

    def _needed(self, node: str) -> list[str]:
        real = real_names(self._names.system, None if node == SYSTEM else self._names[node])
        return [name for name in real if name not in self._start.values]

    def first_state(self, node: str, at: int, past: Event | None = None) -> Event:
        """Return a node's first line from this index on that will do, and that follows `past`."""
        process, resumable = self._trace.processes[node], self._trace.resumable
        if resumable is not None:
            at = max(at, next((x.at for x in process if x in resumable), len(process)))
        needed = {*self._needed(node)}
        for line in process[at:]:
            is_after = self.is_after(line)
            is_too_early = line is past and not is_after
            is_whole = needed <= logged_state(line).keys()
            if is_whole and not (is_too_early or self._is_within_step(line)):
                return line
        raise SpecError(self._why_none(node, process[at:], past), self._start.where)

    def _is_within_step(self, line: Event) -> bool:
        """Return whether the next send after a line's state may belong to a step before it."""
        process = self._trace.processes[line.node]
        later = (process[at].name for at in range(line.at + self.is_after(line), len(process)))
        if next((name for name in later if name not in _NO_STEPS), None) != "send":
            return False
        # After a note, or a state that the mapping gives, an unlogged step may be what sends.
        is_step = line.name != "state" and bool(self._needed(line.node))
        return is_step or self._trace.header.get("unlogged") == []

    def _why_none(self, node: str, lines: list[Event], past: Event | None) -> str:
        who, needed = node or "the system", self._needed(node)
        if not lines:
            return f"resume picks no line of {who}."
        best = min(lines, key=lambda line: len({*needed} - logged_state(line).keys()))
        later = f" after {past.location}, whose message has arrived by the start," if past else ""
        if lacking := ", ".join(name for name in needed if name not in logged_state(best)):
            problem = (
                f"No line of {who}{later} has its whole state: {best.location} lacks {lacking}"
            )
            return f"{problem}. Log that, or give resume a value for it."
        return f"No line of {who}{later} has its state at a point that is surely between two steps."
