"""Splits a file into lines, and adds events to a trace, for each reader of lines."""

import codecs
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import msgspec

from checker.language.errors import Location, SpecError
from checker.verifier.log.events import IGNORED, MAX_NODES, SYSTEM, Event, Trace
from checker.verifier.log.sequence import put_in_order
from checker.verifier.log.sources import InputFile

MAX_LINE, MAX_DEPTH = 1 << 20, 64
NOT_UTF8 = "The file is not UTF-8. Save it as UTF-8."
_LINES_PER_TICK = 1 << 14
_STRUCTURE = re.compile(rb'"(?:[^"\\]|\\.)*+"?|([\[{])|([\]}])')
_BRACE, _BRACKET, _SPACE, _FIRST_OF_MARK = ord("{"), ord("["), ord(" "), codecs.BOM_UTF8[0]
Name = str | int
Tick = Callable[[Location], None]  # is told how far reading has come, and may raise Stopped


class ScalarKeys(msgspec.Struct, gc=False):
    """The keys of the trace format whose values are names or numbers."""

    event: str | None = None
    node: Name | None = None
    id: Name | None = None
    sender: Name | None = msgspec.field(default=None, name="from")
    to: Name | tuple[Name, ...] | None = None
    lamport: int | None = None
    seq: int | None = None
    order: int | None = None


def why_invalid(error: msgspec.ValidationError) -> str:
    return f"{str(error).replace('`$.', '`').replace('`', '')}."


class NumberedLines:
    """The lines of a file that are not blank, each with its number. `number` is the latest one."""

    def __init__(self, source: InputFile, tick: Tick) -> None:
        self._source, self._tick, self.number = source, tick, 0

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        file, number = self._source.name, 0
        read = partial(self._source.stream.readline, MAX_LINE + 3)
        try:
            for number, text in enumerate(iter(read, b""), 1):
                # Most lines need no vetting, and these tests are quicker than it is.
                is_usual = _SPACE < text[0] < _FIRST_OF_MARK and len(text) <= MAX_LINE
                if not is_usual or _BRACKET in text or text.count(_BRACE) > MAX_DEPTH:
                    text = vetted(text, file, number)
                if text:
                    yield number, text
                if not number % _LINES_PER_TICK:
                    self._tick(Location(file, number))
        finally:
            self.number = number


def vetted(text: bytes, file: str, number: int) -> bytes:
    """Refuse a line that is too long or too deep, and return it without a byte-order mark.

    Files that were joined have such a mark in the middle too.
    """
    if len(text) > MAX_LINE and len(text.rstrip(b"\r\n")) > MAX_LINE:
        raise SpecError("The line is longer than the limit of 1 MB.", Location(file, number))
    if text.count(b"[") + text.count(b"{") > MAX_DEPTH:
        depth = 0
        for match in _STRUCTURE.finditer(text):
            depth += bool(match[1]) - bool(match[2])
            if depth > MAX_DEPTH:
                message = f"The line nests deeper than the limit of {MAX_DEPTH} levels."
                raise SpecError(message, Location(file, number))
    return text.removeprefix(codecs.BOM_UTF8).lstrip()


class _InternedNames(dict[Any, Any]):
    """A cache that keeps one object for each name, however many lines have it."""

    def __missing__(self, name: Name | tuple[Name, ...]) -> Any:
        found = tuple(self[each] for each in name) if isinstance(name, tuple) else str(name)
        self[name] = found
        return found


class TraceBuilder:
    """Adds events to a trace."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self._names = trace, _InternedNames({None: None})
        self._receivers: dict[Any, tuple[str, ...]] = {None: ()}

    def event(
        self, keys: ScalarKeys, file: str, number: int, message: bytes, fields: bytes, clock: bytes
    ) -> Event:
        """Return an event that is in no trace yet."""
        names, to = self._names, self._receivers.get(keys.to)
        if to is None:
            to = self._receivers[keys.to] = names[keys.to if type(keys.to) is tuple else (keys.to,)]
        event = Event(
            names[keys.event], names[keys.node] or SYSTEM, file, number,
            None if keys.id is None else str(keys.id), names[keys.sender], to, message, fields,
            clock, keys.lamport, keys.seq, keys.order,
        )  # fmt: skip
        if keys.event in self._trace.ignored:
            event.name, event.text, event.fields = IGNORED, event.name, b""
        return event

    def append(self, event: Event) -> None:
        if (process := self._trace.processes.get(event.node)) is None:
            if len(self._trace.processes) == MAX_NODES:
                raise SpecError(f"A trace can have up to {MAX_NODES:,} nodes.", event.location)
            process = self._trace.processes[event.node] = []
        process.append(event)

    def finish(self, replaced: Mapping[Event, Sequence[Event]] = {}) -> None:
        """Put each node's events in their order. `replaced` is as for `put_in_order`."""
        trace = self._trace
        trace.names = {shape.first.name for shape in trace.shapes.values()}
        for event in trace.processes.get(SYSTEM, ()):  # before their seq, which nodes may share
            if event.name.lower() in ("send", "receive"):
                raise trace.lacks_node(event)
        put_in_order(trace, replaced)
