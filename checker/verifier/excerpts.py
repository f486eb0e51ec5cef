"""Selects the lines around each finding, for a report to draw."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from checker.runs.observe import Listing, Observer
from checker.verifier.conform.names import NodeNames
from checker.verifier.log.events import (
    Event,
    brief,
    message_of,
    parse,
    show_message,
)
from checker.verifier.log.order import CausalOrder, OrderedTrace
from checker.verifier.result import Excerpt, ExcerptLine, Finding

_WHOLE = 200  # events, up to which a trace is shown in full
_NEAR, _CAUSES, _LINKS = 3, 30, 16  # neighbours of a line, its nearest causes, lines of a chain
_MEMORY = 1_000  # lines before an excerpt in which a node's fields are looked for
_MOST = 50  # findings


def excerpts(
    ordered: OrderedTrace,
    findings: Sequence[Finding],
    names: NodeNames | None,
    causality: CausalOrder | None = None,
    orders: Mapping[Finding, Sequence[Event]] = {},
) -> tuple[Excerpt, ...]:
    """Return an excerpt for each finding about an event, or else one of the first lines.

    `causality` is for a log in which an event can have several causes. `orders` has the order of
    the events for each finding that is not about `ordered.merged`.
    """
    builder = _ExcerptBuilder(ordered, names, causality)
    anchors = _anchors(ordered, findings[:_MOST]) or {None: []}
    windows = {index: builder.window(events) for index, events in anchors.items()}
    shown = set().union(*windows.values())

    def in_order(events: Sequence[Event]) -> list[Event]:
        order = [event for event in events if event in shown or event.cause in shown]
        in_cycle = sorted(shown.difference(order), key=lambda x: (x.process, x.at))
        return order + in_cycle

    usual = in_order(ordered.merged)
    own: dict[int | None, list[Event]] = {findings.index(x): in_order(orders[x]) for x in orders}
    return tuple(
        Excerpt(index, tuple(builder.lines(window, own.get(index, usual), anchors[index])))
        for index, window in windows.items()
        if window
    )


def _anchors(ordered: OrderedTrace, findings: Sequence[Finding]) -> dict[int | None, list[Event]]:
    """Return, by the index of each finding, its own event and then the events of its chain."""
    chains = ((x, (*x.chain[: _LINKS // 2], *x.chain[-_LINKS // 2 :])) for x in findings)
    cited = [[(x.file, x.line), *((y.file, y.line) for y in links)] for x, links in chains]
    if not (lines := {line for places in cited for _, line in places}):
        return {}
    events = {(x.file, x.line): x for x in ordered.trace if x.line in lines}
    found = (list(map(events.get, places)) for places in cited)
    return {index: list(filter(None, each)) for index, each in enumerate(found) if each[0]}


class _ExcerptBuilder:
    """Chooses the events of an excerpt, and describes each as a line."""

    def __init__(
        self, ordered: OrderedTrace, names: NodeNames | None, clocks: CausalOrder | None
    ) -> None:
        """Make a builder. Without `clocks`, causality is followed through each event's `cause`."""
        self._clocks, self.processes = clocks, list(ordered.trace.processes.values())
        self._names, self._observer = names, None if names is None else Observer(names.system)

    def window(self, anchors: list[Event]) -> set[Event]:
        """Return the events to show: the neighbours and the nearest causes of the anchors."""
        if sum(map(len, self.processes)) <= _WHOLE:
            return {event for process in self.processes for event in process}
        if anchors:
            found = self._nearest_causes(anchors[0])
            for each in anchors:
                process = self.processes[each.process]
                found.update(process[max(each.at - _NEAR, 0) : each.at + _NEAR + 1])
        else:
            processes = self.processes[:_CAUSES]
            found = {event for each in processes for event in each[: 2 * _CAUSES // len(processes)]}
        return found | {event.cause for event in found if event.cause}

    def _nearest_causes(self, event: Event) -> set[Event]:
        found, queue = set[Event](), deque([event])
        while queue and len(found) < _CAUSES:
            if (each := queue.popleft()) not in found:
                found.add(each)
                earlier = self.processes[each.process][max(each.at - 1, 0)]
                queue += (each.cause, earlier) if each.cause else (earlier,)
        return found

    def _past(self, anchors: list[Event]) -> list[int]:
        """Return, for each node, how many of its events are anchors or happened before one."""
        if self._clocks:
            vectors = map(self._clocks.vector, anchors)
            return [max(counts) for counts in zip(*vectors, strict=True)]
        counts, stack = [0] * len(self.processes), list(anchors)
        while stack:
            event = stack.pop()
            if (known := counts[event.process]) <= event.at:
                counts[event.process] = event.at + 1
                earlier = self.processes[event.process][known : event.at + 1]
                stack += [each.cause for each in earlier if each.cause]
        return counts

    def lines(
        self, window: set[Event], order: list[Event], anchors: list[Event]
    ) -> Iterator[ExcerptLine]:
        rows = {event: row for row, event in enumerate(x for x in order if x in window)}
        takers: dict[Event | None, set[str]] = {}
        for event in order:
            takers.setdefault(event.cause, set()).add(event.node)
        past, done = self._past(anchors), [0] * len(self.processes)
        for event in rows:
            skipped = self.processes[event.process][done[event.process] : event.at]
            done[event.process] = event.at + 1
            sent_to = event.to if event.name == "send" else ()
            yield ExcerptLine(
                event.file,
                event.line,
                event.node,
                event.name,
                str(event),
                _json(event),
                message=show_message(event) if (event.cause or sent_to) and not event.text else "",
                sent=rows.get(event.cause) if event.cause else None,
                unreceived=tuple(x for x in sent_to if x not in takers.get(event, ())),
                fields=_fields([*skipped[-_MEMORY:], event]),
                own_fields=tuple(_fields([event])),
                skipped=len(skipped),
                forgets=len(skipped) > _MEMORY,
                is_cause=not anchors or event.at < past[event.process],
                is_cited=event in anchors,
                is_found=anchors[:1] == [event],
                code=self._code(event),
            )

    def _code(self, event: Event) -> tuple[Listing, ...]:
        """Return the source of the spec's step for this line, if it has one."""
        if self._names is None or not self._observer or not (id := self._names[event.node]):
            return ()
        observer = self._observer
        role = observer.system.role_of[id._component]
        if event.name == "receive":
            kind = message_of(event).get("type")
            methods = [method for cls, method in role.handlers.items() if cls.__name__ == kind]
        else:
            methods = [method for method in role.methods if method.name == event.name]
        return tuple(filter(None, (observer.listing(each.definition.__code__) for each in methods)))


def _fields(events: Sequence[Event]) -> dict[str, str]:
    logged = (parse(event.fields) for event in events if event.fields)
    latest = {name: x for each in logged if isinstance(each, dict) for name, x in each.items()}
    return {name: brief(value) for name, value in latest.items()}


def _json(event: Event) -> tuple[str, ...]:
    """Return each key that was read from the line, with its value."""
    keys: dict[str, Any] = {"node": event.node or None, "event": event.text or event.name}
    if event.source and event.source.name not in (None, event.name):
        keys["logged as"] = event.source.name
    keys |= {"from": event.sender, "to": event.to or None, "id": event.id}
    if not event.text:  # A ShiViz event has these only as numbers derived from its clock.
        keys |= {"seq": event.seq, "lamport": event.lamport}
    keys |= {name: parse(getattr(event, name)) for name in ("message", "before", "fields", "clock")}
    keys |= event.extra if event.extra and not event.text else {}
    return tuple(f"{name}: {brief(value)}" for name, value in keys.items() if value is not None)
