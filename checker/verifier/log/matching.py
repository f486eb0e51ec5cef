"""Finds the send of each message that is received, delivered or lost."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, takewhile
from typing import Any

import msgspec

from checker.language.errors import SpecError
from checker.language.network import Network
from checker.verifier.log.events import Event, Trace, brief, doubt, finding, message_of, parse
from checker.verifier.result import COMPLETE, Finding

RULE = "messages"
_FURTHEST = 100  # sends to look through for one that has only some of a receive's fields


def match(
    trace: Trace, network: Network | None, is_fifo: bool
) -> tuple[list[Finding], list[Event]]:
    """Set each `cause`. Return the findings that contradict a send, and the events with no send.

    `network` is the spec's, if there is one. With `is_fifo`, channels are expected to keep order
    whatever the network is.
    """
    is_in_order = is_fifo or bool(network and network.keeps_order)
    sends = _Sends(trace.events("send"), network, is_in_order, bool(trace.mapping))
    trace.resent = sends.resent
    findings: list[Finding] = []
    orphans = []
    for event in trace.events("receive", "deliver", "lose"):
        if event.id is not None:
            event.cause = cause = sends.by_id(event)
        elif event.name == "deliver" and not (event.sender or event.message):
            continue  # a step of that name
        else:
            event.cause = cause = sends.by_content(event)
            trace.is_guessed = True
        if cause is None:
            orphans.append(event)
        elif cause.message != event.message or not _is_addressed(cause, event):
            findings += _disagreements(cause, event)
    return findings, orphans


def orphan(event: Event) -> Finding:
    message = f"The log is incomplete: no line sends what this one {event.name}s."
    return doubt(COMPLETE, event, message, [event])


def unsent(event: Event) -> Finding:
    message = f"No line sends what this one {event.name}s, though the log is complete."
    return finding(RULE, event, message, [event])


def _is_addressed(send: Event, event: Event) -> bool:
    is_own_delivery = event.name == "deliver" and event.node == send.node
    is_for_it = not send.to or event.node in send.to or is_own_delivery
    return is_for_it and event.sender in (None, send.node)


def _disagreements(send: Event, event: Event) -> Iterator[Finding]:
    if not _is_addressed(send, event):
        message = "This line names another sender or receiver than its send does."
        yield finding(RULE, event, message, [send, event])
    elif event.message and (keys := _differences(message_of(send), message_of(event))):
        sent, got = (brief(message_of(each)[keys[0]]) for each in (send, event))
        message = f"The message's {keys[0]} is {got}, but it was sent with {sent}."
        yield finding(RULE, event, message, [send, event])


def _differences(sent: dict[str, Any], got: dict[str, Any]) -> list[str]:
    return [key for key in got if key in sent and not _agree(sent[key], got[key])]


def _agree(a: Any, b: Any) -> bool:
    """Return whether two values can be the same. Either may omit fields, or reorder a set."""
    if isinstance(a, dict) and isinstance(b, dict):
        return not _differences(a, b)
    if isinstance(a, list) and isinstance(b, list) and a != b:
        is_in_order = len(a) == len(b) and all(map(_agree, a, b))
        return is_in_order or sorted(map(spelling, a)) == sorted(map(spelling, b))
    return bool(a == b)


def spelling(value: Any) -> bytes:
    """Return a text that is the same for equal JSON, in any order of keys, and for 1 and 1.0."""
    return msgspec.json.encode(_whole(value), order="sorted")


def _whole(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _whole(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(value) if type(value) is float and value.is_integer() else value


def label(event: Event, key: str) -> str:
    """Return the name that a line gives under a key, if any. 1 and "1" are the same name."""
    value = event.extra.get(key) if event.extra else None
    if value is None or isinstance(value, str):
        return value or ""
    return spelling(value).decode()


@lru_cache(maxsize=10_000)
def _canonical(message: bytes) -> bytes:
    found = parse(message)
    fields = found if isinstance(found, dict) else {"type": found}
    return msgspec.json.encode(fields, order="sorted")


class _Sends:
    """An index of the send events, by id and by content."""

    def __init__(
        self, sends: list[Event], network: Network | None, is_in_order: bool, heeds_order: bool
    ) -> None:
        """Index the sends. With `heeds_order`, no line takes a send that has a later `order`."""
        self._heeds_order = heeds_order
        self._sends, self._can_repeat = sends, network is None or network.keeps_copies
        self._is_duplicating = bool(network and network.keeps_copies)
        self._is_in_order = is_in_order
        self._latest: dict[tuple[Any, ...], int] = {}  # of a channel: its last send to be taken
        self.resent: set[Event] = set()
        # For an id that several lines have: the first by sender and receiver, and by sender.
        self._ids: dict[Any, Event | dict[Any, Event]] = {}
        for send in sends:
            if send.id is not None and (known := self._ids.setdefault(send.id, send)) is not send:
                if isinstance(known, Event):
                    known = self._ids[send.id] = self._share({}, known)
                self._share(known, send)
        self._channels: dict[bool, dict[tuple[Any, ...], deque[Event]]] = {}
        self._taken: set[tuple[Event, str, bool]] = set()
        self._last: dict[tuple[Any, ...], Event] = {}

    def _share(self, group: dict[Any, Event], send: Event) -> dict[Any, Event]:
        for to in send.to or (None,):
            if (known := group.setdefault((send.node, to), send)) is not send:
                self.resent.add(known)
                if _differences(message_of(known), message_of(send)):
                    message = f"Its id already names another message, at {known.location}."
                    raise SpecError(message, send.location)
        first = group.setdefault(send.node, send)
        is_same = first.message is send.message or _agree(message_of(first), message_of(send))
        if first is not send and is_same:
            send.origin = first
        return group

    def by_id(self, event: Event) -> Event | None:
        found, sender = self._ids.get(event.id), event.sender
        if not isinstance(found, dict):
            return found if found is None or sender is None or sender == found.node else None
        if sender is None:
            sender, *rivals = {send.node for send in found.values()}
            if rivals:
                message = f'Several nodes send the id {brief(event.id)}, so this needs "from".'
                raise SpecError(message, event.location)
        is_own = event.name == "deliver" and event.node == sender
        addressed = found.get((sender, event.node)) or found.get((sender, None))
        return addressed or (found.get(sender) if is_own else None)

    def by_content(self, event: Event) -> Event | None:
        """Return the send of an event with no id: the oldest equal one that is not taken yet."""
        if event.sender is None:
            raise SpecError(f'A {event.name} line needs "id" or "from".', event.location)
        channels, ends = self._index(_delivers(event)), (event.sender, event.node)
        key = (*ends, _canonical(event.message))
        if self._is_duplicating and key in self._last and key in channels:
            self.resent.add(self._last[key])  # it may be a copy, so it shows no later send
            return self._last[key]
        found = self._next_in_order(channels.get(key), event)
        found = found or next(self._waiting(channels.get(key), event), None)
        # A line that leaves fields out is no sure copy of the last one like it.
        if found is None and not (self._can_repeat and key in self._last and key in channels):
            wanted = message_of(event)
            near = islice(self._waiting(channels.get(ends), event), _FURTHEST)
            found = next((x for x in near if not _differences(message_of(x), wanted)), None)
        if found is None:
            return self._last.get(key) if self._can_repeat else None
        self._taken.add((found, event.node, _delivers(event)))
        self._last[key], self._latest[*ends, _delivers(event)] = found, found.at
        return found

    def _next_in_order(self, queue: deque[Event] | None, event: Event) -> Event | None:
        """Return the oldest equal send that was not overtaken. One that was is probably lost."""
        if not (self._is_in_order and queue and next(self._waiting(queue, event), None)):
            return None
        latest = self._latest.get((event.sender, event.node, _delivers(event)), -1)
        at = bisect_right(queue, latest, key=lambda send: send.at)
        is_free = at < len(queue) and (queue[at], event.node, _delivers(event)) not in self._taken
        return queue[at] if is_free and self._may_precede(queue[at], event) else None

    def _waiting(self, queue: deque[Event] | None, event: Event) -> Iterator[Event]:
        while queue and (queue[0], event.node, _delivers(event)) in self._taken:
            queue.popleft()
        free = (x for x in queue or () if (x, event.node, _delivers(event)) not in self._taken)
        return takewhile(lambda x: self._may_precede(x, event), free) if self._heeds_order else free

    def _may_precede(self, send: Event, event: Event) -> bool:
        if not self._heeds_order or send.order is None or event.order is None:
            return True
        return send.order < event.order

    def _index(self, is_delivery: bool) -> dict[tuple[Any, ...], deque[Event]]:
        if is_delivery not in self._channels:
            channels = self._channels[is_delivery] = {}
            for send in self._sends:
                is_own = is_delivery and send.node not in send.to  # A sender may deliver it too.
                for to in (*send.to, send.node) if is_own else send.to:
                    for key in (send.node, to), (send.node, to, _canonical(send.message)):
                        channels.setdefault(key, deque()).append(send)
        return self._channels[is_delivery]


def _delivers(event: Event) -> bool:
    """Return whether an event is a delivery. A message may be received once and delivered once."""
    return event.name == "deliver"
