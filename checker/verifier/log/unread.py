"""Accounts for every event and key of a trace: it is read, listed as unread, or refused."""

from collections.abc import Collection, Iterator, Mapping
from functools import cache

from checker.language.errors import Location, SpecError, suggest_or_list
from checker.verifier.log.events import HEADER_KEYS, IGNORED, Event, Trace, doubt, parse
from checker.verifier.log.spelling import meant, near_miss
from checker.verifier.result import COMPLETE, Finding, Unread

Keys = Mapping[str, Collection[str]]  # the events that something reads, and their own keys

_COMMON_KEYS = ("node", "event", "seq", "order", "clock", "lamport")
_TAKING = dict.fromkeys(("receive", "deliver", "lose"), ("from", "id", "message"))
MESSAGE_KEYS: Keys = {"send": ("to", "id", "message"), **_TAKING}
FORMAT_EVENTS = [*MESSAGE_KEYS, "crash", "recover", "partition", "heal", "loop", "end", "state"]


def unify_case(trace: Trace, steps: Collection[str], rule_events: Collection[str]) -> None:
    """Give each event the letter case of the spec's step, or of the known event, that it names."""
    known = [*steps, *FORMAT_EVENTS, *rule_events]
    spelt = {name.lower(): name for name in reversed(known)}
    names = {x: spelt[x.lower()] for x in trace.names if x not in known and x.lower() in spelt}
    for event in trace.events(*names):
        event.name = names[event.name]
    trace.names = {names.get(name, name) for name in trace.names}


class UnreadNames:
    """The events, messages, keys and fields of one trace that nothing read."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self._ignored = trace, trace.ignored
        self._found = {(each.kind, each.name): each for each in trace.skipped}
        self.lines: list[Event] = []  # of which nothing was understood
        self.unknown_messages: set[Event] = set()  # those of them that are about a message
        self._excused = 0  # the number of such lines that the user has called irrelevant
        self._meant = cache(meant)

    def add(self, kind: str, name: str, where: Location, count: int = 1) -> None:
        if known := self._found.get((kind, name)):
            count, where = count + known.lines, min(where, Location(known.file, known.line))
        self._found[kind, name] = Unread(kind, name, count, where.file, where.line or 1)

    def pass_over(self, kind: str, name: str, event: Event, known: tuple[str, ...]) -> None:
        """Record a whole line whose event, or type of message, is none of the known ones."""
        if self._trace.mapping and kind == "message" and name not in self._ignored:
            message = f"The spec has no message {name}.{suggest_or_list(name, known)}"
            remedy = "Name its class in the rule, or skip its lines."
            raise SpecError(f"{message} {remedy}", event.location)
        self.expect_no_near_miss(kind, name, known, event.location)
        self.add(kind, name, event.location)
        if name in self._ignored:
            self._excused += 1
        else:
            self.lines.append(event)
            if kind == "message":
                self.unknown_messages.add(event)

    def expect_no_near_miss(
        self, kind: str, name: str, known: tuple[str, ...], where: Location
    ) -> None:
        if name not in self._ignored and (other := self._meant(name, known)):
            raise near_miss(f"There is no {kind} {name}. Did you mean {other}?", name, where)

    def scan(self, read: Keys, nested: Keys) -> None:
        """Go through the header, the events and the keys of the trace.

        `read` has the events that are read. With a spec, `nested` has the names that belong inside
        `fields` and inside `message`; without one, it is empty.
        """
        for name, where in self._trace.unknown_header_keys:
            self.expect_no_near_miss("header key", name, HEADER_KEYS, where)
            self.add("header key", name, where)
        self._scan_events(read, has_spec=bool(nested))
        common = list(_COMMON_KEYS)
        if nested:
            common += ["fields", "before"] if self._trace.is_mapped else ["fields"]
        if self._trace.timestamps:
            common.append("time")
        self._scan_keys(common, read, nested)

    def _scan_events(self, read: Keys, has_spec: bool) -> None:
        """Record the unknown events. A line with fields or a clock is still read in part."""
        known = tuple(read)
        for event in self._trace.events(*self._trace.names - read.keys()):
            has_message = (event.sender or event.to) and (event.id or event.message)
            if has_spec and has_message and event.name != IGNORED:
                kind = "send" if event.to else "receive"
                problem = f"There is no event {event.name}, with a message. Did you mean {kind}?"
                raise near_miss(problem, event.name, event.location)
            if event.name == IGNORED:
                self.pass_over("event", event.text, event, known)
            elif parse(event.fields) if has_spec else event.clock or event.lamport is not None:
                self.expect_no_near_miss("event", event.name, known, event.location)
                if event.name != "state" or not has_spec:
                    self.add("event", event.name, event.location)
            elif event.name != "state" or not self._trace.mapping:
                self.pass_over("event", event.name, event, known)

    def _scan_keys(self, common: Collection[str], read: Keys, nested: Keys) -> None:
        """Record the unknown keys, and refuse one that belongs inside `fields` or `message`."""
        for shape in self._trace.shapes.values():
            known, where = (*common, *read.get(shape.first.name, ())), shape.first.location
            wanted = [key for key in known if key not in self._ignored]
            # A step of the system has no node. Where one is needed, another error says so.
            lacking = tuple(key for key in wanted if key not in (*shape.keys, "node"))
            used = known if self._trace.is_mapped else wanted  # Its reader left out the ignored.
            for key in (*(each for each in shape.keys if each not in used), *shape.unread):
                if key not in ("time", *self._ignored, *known):  # A mapping may leave one out.
                    for box in (each for each in ("message", "fields") if each in wanted):
                        self._expect_outside(key, box, tuple(nested.get(box, ())), where)
                    self.expect_no_near_miss("key", key, lacking, where)
                self.add("key", key, where, shape.count)

    def _expect_outside(self, key: str, box: str, names: tuple[str, ...], where: Location) -> None:
        if name := self._meant(key, names):
            hint = f'Did you mean "{box}": {{"{name}": ...}}?'
            raise near_miss(f'Outside "{box}", {key} is not read. {hint}', key, where)

    def listed(self) -> tuple[Unread, ...]:
        """Return the unread names: keys last, and otherwise the most frequent first."""
        entries = self._found.values()
        return tuple(sorted(entries, key=lambda x: (x.kind == "key", -x.lines, x.kind, x.name)))

    def mostly_unread(self) -> Iterator[Finding]:
        """Yield a finding at the first line that was not understood, if most lines were not."""
        if 2 * len(self.lines) > len(self._trace) - self._excused:
            first = min(self.lines, key=lambda event: event.location)
            message = (
                f"Most of the log was not understood: {len(self.lines):,} of {len(self._trace):,} "
                "lines, such as this. If they do not matter, name their events with --ignore."
            )
            yield doubt(COMPLETE, first, message, [first])
