"""Applies a mapping to the lines of a log, and so builds a trace."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import partial
from typing import Any

import msgspec

from checker.language.errors import SpecError, suggest_or_list
from checker.verifier.builder import first_few
from checker.verifier.formats.mapped.getters import as_json, blamed, call, describe, picks
from checker.verifier.formats.mapped.plans import Plan, Planner
from checker.verifier.formats.reading import EXTRA_KEYS, PLACING_KEYS, add_header
from checker.verifier.log.building import ScalarKeys, TraceBuilder, why_invalid
from checker.verifier.log.clock_order import Clock, order_by_clocks
from checker.verifier.log.events import Event, LineShape, Trace, brief
from checker.verifier.log.line import Line
from checker.verifier.log.log_map import Generator, LogEvent, Ordering, in_trace_format
from checker.verifier.result import Unread

_NUMBER = re.compile(r"\d+\.\d+")
_encode, _convert = msgspec.json.Encoder().encode, msgspec.convert


class MappedReader:
    """Adds the events that a mapping makes of lines to a trace."""

    def __init__(self, trace: Trace, planner: Planner, ordering: Ordering) -> None:
        self._trace, self._planner, self._builder = trace, planner, TraceBuilder(trace)
        self._is_by_lines, self._is_by_clocks = ordering == "lines", ordering == "clocks"
        start = trace.mapping.beginning if trace.mapping else None
        self._resumed_at, self._resumable = start.selector if start else None, set[Event]()
        trace.resumable = None if self._resumed_at is None else self._resumable
        self._texts: dict[bytes, bytes] = {}  # one copy of each, as messages repeat
        self._replaced: dict[Event, list[Event]] = {}
        self._count = 0
        self._clocks: dict[Event, Clock] = {}
        self._lasts: dict[str, int] = {}  # the highest entry of each node in its own clock

    def read(self, lines: Iterable[Line]) -> None:
        trace, plan_of = self._trace, self._planner.plan
        append, event_of = self._builder.append, self._event
        for line in sorted(lines, key=self._past) if self._is_by_clocks else lines:
            plan = plan_of(line)
            try:
                if plan.event is not None:
                    append(event_of(plan, plan.event, plan.keys(line), line))
                elif plan.rule is None:
                    add_header(trace, line.data, line.location)
                else:
                    self._expand(plan, line)
            except msgspec.ValidationError as error:
                raise blamed(
                    SpecError(why_invalid(error)), line.location, plan.source.rule
                ) from None
        if self._is_by_lines and len(trace.files) > 1:
            message = "The order of lines says nothing across files. Join them, or give `order`."
            raise SpecError(message, trace.mapping.where if trace.mapping else None)
        self._planner.expect_paths_found()
        self._account()
        self._builder.finish(self._replaced)
        if self._is_by_clocks:
            trace.omissions += first_few(list(order_by_clocks(trace, self._clocks, self._lasts)))
        trace.is_numbered |= trace.is_complete

    def _past(self, line: Line) -> int:
        """Return the sum of a line's clock, so that a generator meets lines in a causal order."""
        clock = self._placing(self._planner.plan(line), line).get("clock")
        return sum(x for x in clock.values() if type(x) is int) if type(clock) is dict else 0

    def _placing(self, plan: Plan, line: Line) -> dict[str, Any]:
        """Return the keys that say whose a line is, and when. A skipped line may have none."""
        keys = {key: line.data[name] for key, name in plan.direct if key in PLACING_KEYS}
        is_skipped = plan.rule and plan.rule.kind == "skip"
        only = Plan(None, None, plan.source, line)
        only.computed = [each for each in plan.computed if each[0] in PLACING_KEYS]
        with contextlib.suppress(SpecError) if is_skipped else contextlib.nullcontext():
            keys |= only.keys(line)
        return keys

    def _expand(self, plan: Plan, line: Line) -> None:
        """Add the events of a line that is skipped, or that a generator reads."""
        assert plan.rule
        placing, generator = self._placing(plan, line), plan.rule.generator
        made = call(partial(_generated, generator), line, plan.rule.where) if generator else []
        events = []
        for at, each in enumerate(made):
            keys = placing | each
            events.append(event := self._event(plan, keys.pop("event"), keys, line, not at))
            if at and event.order is not None and not self._is_by_lines:
                event.order += Fraction(at, len(made))
        if not events:
            plan.skips, plan.first_skip = plan.skips + 1, plan.first_skip or line.location
            self._keep_place(placing, line)
        for node in dict.fromkeys(event.node for event in events):
            first, *others = own = [event for event in events if event.node == node]
            self._builder.append(first)
            if others:
                self._replaced[first] = own

    def _keep_place(self, keys: dict[str, Any], line: Line) -> None:
        """Count a line that has no event among its node's lines, so that it leaves no gap."""
        with contextlib.suppress(msgspec.ValidationError):
            scalars = _convert({x: keys.get(x) for x in ("node", "seq")}, ScalarKeys, strict=False)
            scalars.event = ""
            stand_in = self._builder.event(scalars, line.file, line.number, b"", b"", b"")
            if self._is_by_clocks and stand_in.node:
                self._place_by(keys.get("clock"), stand_in)
            if stand_in.node and stand_in.seq is not None:
                self._builder.append(stand_in)
                self._replaced[stand_in] = []

    def _event(
        self, plan: Plan, name: str, keys: dict[str, Any], line: Line, is_first: bool = True
    ) -> Event:
        """Return an event with these keys. `is_first` says that its line has given none before."""
        scalars, get = _convert(keys, ScalarKeys, strict=False), keys.get
        scalars.event, message, fields, clock = name, get("message"), get("fields"), get("clock")
        if (rule := plan.rule) and rule.name and rule.kind != "action":
            message = keys["message"] = _with_type(rule.name, message)
        event = self._builder.event(
            scalars, line.file, line.number,
            b"" if message is None else self._shared(message),
            b"" if fields is None or fields == {} else self._shared(fields),
            b"" if clock is None or self._is_by_clocks else _encode(clock),
        )  # fmt: skip
        event.source = plan.source
        if event.text == "state" and rule:  # What is ignored is the log's own use of that word.
            event.name, event.text = name, ""
            event.fields = self._shared(fields) if fields is not None and fields != {} else b""
        if (before := get("before")) is not None and before != {} and not event.text:
            event.before = self._shared(before)
        if not EXTRA_KEYS.isdisjoint(keys):
            event.extra = {key: keys[key] for key in keys if key in EXTRA_KEYS}
        if self._trace.timestamps and "time" in keys:
            is_text = type(time := keys["time"]) is str and _NUMBER.fullmatch(time)
            raw = time.encode() if is_text else _encode(time)
            event.time = self._trace.timestamps.read(raw, event.location)
        if self._is_by_lines:
            event.order = self._count = self._count + 1
        elif self._is_by_clocks:
            self._place_by(clock, event)
        if self._resumed_at is not None and picks(self._resumed_at, plan.source.name, line, None):
            self._resumable.add(event)
        if (shape := plan.shapes.get(key := (is_first, name, *keys))) is None:
            shape = plan.shapes[key] = LineShape(tuple(keys), event)
        shape.count += 1
        return event

    def _shared(self, value: object) -> bytes:
        text = _encode(value)
        return self._texts.setdefault(text, text)

    def _place_by(self, clock: Any, event: Event) -> None:
        """Take a line's position among its node's lines from its vector clock."""
        is_clock = type(clock) is dict and all(type(each) is int for each in clock.values())
        if not (is_clock and event.node in clock):
            wanted = f'a clock such as {{"{event.node}": 1}}, with an entry for its own node'
            message = f"To be ordered by clocks, a line needs {wanted}, not {brief(clock)}."
            raise msgspec.ValidationError(message.removesuffix("."))
        self._clocks[event], own = clock, clock[event.node]
        self._lasts[event.node] = max(own, self._lasts.get(event.node, 0))
        event.seq = own if event.seq is None else event.seq

    def _account(self) -> None:
        """Tell the trace which keys its events have, what was not read, and what was skipped."""
        trace, skipped = self._trace, dict[str, Unread]()
        for plan in self._planner.plans:
            read = self._planner.paths_read(plan)
            unread = tuple(_unread(plan.first.data, read, ""))
            for (is_first, name, *keys), shape in plan.shapes.items():
                shape.keys, shape.unread = (*keys, "event"), unread if is_first else ()
                known = trace.shapes.setdefault((name, *keys, "", *shape.unread), shape)
                known.count += shape.count if known is not shape else 0
            if plan.rule and (first := plan.first_skip):
                name = describe(plan.rule.selector, plan.rule.where)
                old = skipped.get(name) or Unread("skipped", name, 0, first.file, first.line or 1)
                skipped[name] = old._replace(lines=old.lines + plan.skips)
        trace.skipped = list(skipped.values())
        if idle := dict.fromkeys(x.where.short for x in self._planner.idle_rules() if x.where):
            trace.notes.append(f"These rules of the mapping read no line: {', '.join(idle)}.")


def _generated(generator: Generator, line: Line) -> list[dict[str, Any]]:
    """Return the keys of each event as it was yielded, since a generator may change it later."""
    made = []
    for event in generator(line):
        if not (isinstance(event, dict) and isinstance(event.get("event"), str)):
            raise SpecError(f'The generator must yield dicts with the key "event", not {event!r}.')
        for key in (key for key in event if key not in LogEvent.__annotations__):
            hint = suggest_or_list(str(key), LogEvent.__annotations__)
            raise SpecError(f"An event has no key {key}.{hint}")
        values = ((key, as_json(value)) for key, value in in_trace_format(event).items())
        made.append({key: x.copy() if type(x) is dict else x for key, x in values})
    return made


def _with_type(kind: str, message: object) -> dict[str, Any]:
    """Return a message under the spec's name for it. A text is the log's own name for it."""
    if not isinstance(message, dict | str | None):
        raise msgspec.ValidationError(f"A message must be an object, not {brief(message)}")
    return {**message, "type": kind} if isinstance(message, dict) else {"type": kind}


def _unread(data: dict[str, Any], read: set[str], prefix: str) -> Iterator[str]:
    """Yield the outermost paths in a line's keys of which nothing is read."""
    for key, value in data.items():
        if (path := prefix + key) in read:
            continue
        is_plain = type(value) not in (dict, list) and value is not None  # so no path goes into it
        if is_plain or not any(each.startswith(f"{path}.") for each in read):
            yield path
        elif type(value) is dict:
            yield from _unread(value, read, f"{path}.")
