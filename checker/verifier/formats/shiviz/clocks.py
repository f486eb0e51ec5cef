"""Checks an execution's vector clocks, and takes its order of events from them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise

import msgspec

from checker.language.errors import Location, SpecError
from checker.verifier.builder import truncated
from checker.verifier.formats.shiviz.reader import Section
from checker.verifier.log.events import MAX_NODES, Event, Trace, doubt, finding
from checker.verifier.log.order import CausalOrder, Vector
from checker.verifier.result import COMPLETE, Finding
from checker.verifier.rules.clocks import VECTOR, Clock, decode_clock


def unescaped(clock: str) -> str:
    """Return a clock as JSON, though a logger may have escaped its quotes."""
    return clock.replace('\\"', '"') if clock.lstrip("{ ").startswith('\\"') else clock


class Execution(CausalOrder):
    """The events of one execution, and happened-before as their vector clocks give it.

    An event's `seq` is its clock's entry for its own host, and its `lamport` is the sum of its
    clock.
    """

    def __init__(self, name: str, sections: Sequence[Section], ends: dict[str, int]) -> None:
        """Parse the clocks. `ends` has each file's last line, which may be truncated."""
        self.trace = Trace(files=[each.file for each in sections], is_numbered=True)
        self.name, self.findings = name, list[Finding]()  # The findings are about events left out.
        for section in sections:
            self._add(section, ends.get(section.file))
        if len(self.trace.processes) > MAX_NODES:
            message = f"A log can have up to {MAX_NODES:,} hosts."
            raise SpecError(message, Location(sections[0].file))
        for number, process in enumerate(self.trace.processes.values()):
            process.sort(key=_own)
            for at, event in enumerate(process):
                event.process, event.at = number, at
        self._counts = {host: list(map(_own, x)) for host, x in self.trace.processes.items()}
        # If the clocks are right, whatever happened before an event has a lower sum.
        self.merged = sorted(self.trace, key=lambda event: event.lamport or 0)

    def _add(self, section: Section, last_line: int | None) -> None:
        hosts: dict[str, str] = {}
        section.entries.reverse()
        while section.entries:
            host, text, words, line = section.entries.pop()
            raw = unescaped(text).encode()
            try:
                clock = decode_clock(raw)
            except msgspec.DecodeError:
                if line == last_line and not text.rstrip().endswith("}"):
                    self.trace.omissions.append(truncated(section.file, line))
                    continue
                message = f'A clock is JSON such as {{"a": 2, "b": 1}}, not {text[:60]}'
                raise SpecError(message, Location(section.file, line)) from None
            host = hosts.setdefault(host, host)
            event = Event("note", host, section.file, line, clock=raw, text=words or "(no text)")
            event.seq, event.lamport = clock.get(host, 0), sum(clock.values())
            if event.seq > 0 and min(clock.values()) >= 0:
                self.trace.processes.setdefault(host, []).append(event)
            else:
                problem = f"no entry above 0 for its own host, {host}"
                if event.seq > 0:
                    problem = "a negative entry"
                self.findings.append(finding(VECTOR, event, f"The clock has {problem}.", [event]))

    def check(self) -> list[Finding]:
        """Return what is wrong with the clocks, and set the `cause` of each event that has one.

        What a sender knew of other hosts was checked at the sender. Only if that fails is each
        entry checked by itself, to name every event that has the mistake.
        """
        found = list(self._check(trusts_senders=True))
        is_wrong = any(each.rule == VECTOR for each in found)
        return list(self._check(trusts_senders=False)) if is_wrong else found

    def _check(self, trusts_senders: bool) -> Iterator[Finding]:
        for host, process in self.trace.processes.items():
            yield from self._count(host, process)
            last, known = None, Clock()
            for event in process:
                now = decode_clock(event.clock)
                known[host] = now[host]
                if now != known:
                    yield from self._compare(event, now, last, known, trusts_senders)
                last, known = event, now

    def _count(self, host: str, process: list[Event]) -> Iterator[Finding]:
        """Yield a finding for each repeat or gap in a host's own count."""
        for event, (before, own) in zip(process, pairwise([0, *self._counts[host]]), strict=True):
            if own == before:
                message = f"{host} has the count {own} twice. For two executions, give --delimiter."
                yield finding(VECTOR, event, message, [process[event.at - 1], event])
            elif own > before + 1:
                lost = f"events {before + 1} to {own - 1}"
                if own == before + 2:
                    lost = f"event {own - 1}"
                message = f"The log has a gap: it lacks {lost} of {host}."
                yield doubt(COMPLETE, event, message, [event])

    def _compare(
        self, event: Event, now: Clock, last: Event | None, known: Clock, trusts_senders: bool
    ) -> Iterator[Finding]:
        """Check a clock against the host's last one, and against the events that it knows of."""
        for host, count in known.items():
            if now.get(host, 0) < count and last:
                message = f"Its entry for {host} falls from {count} to {now.get(host, 0)}."
                yield finding(VECTOR, event, message, [last, event])
        news = []
        for host, count in now.items():
            if count > known.get(host, 0):
                at = bisect_right(self._counts.get(host, ()), count)
                if at:
                    news.append(self.trace.processes[host][at - 1])
                if not at or news[-1].seq != count:
                    message = f"The log lacks event {count} of {host}, of which this one knows."
                    yield doubt(COMPLETE, event, message, [event])
        news.sort(key=lambda each: each.lamport or 0)
        while news:
            sender = news.pop()
            theirs = decode_clock(sender.clock)
            if problem := _contradiction(event, now, sender, theirs):
                yield finding(VECTOR, event, problem, [sender, event])
                return
            event.cause = event.cause or sender
            if trusts_senders:
                news = [each for each in news if theirs.get(each.node, 0) < _own(each)]

    def vector(self, event: Event) -> Vector:
        clock = decode_clock(event.clock)
        return tuple(bisect_left(x, clock.get(host, 0) + 1) for host, x in self._counts.items())

    def precedes(self, a: Event, b: Event) -> bool:
        return decode_clock(b.clock).get(a.node, 0) >= _own(a)

    def path(self, a: Event, b: Event) -> list[Event]:
        return [a, b]


def _contradiction(event: Event, now: Clock, sender: Event, theirs: Clock) -> str | None:
    if theirs.get(event.node, 0) >= _own(event):
        return f"It knows of event {sender.seq} of {sender.node}, which already knows of it."
    for host, count in theirs.items():
        if count > now.get(host, 0):
            has = f"has {now.get(host, 0)} for {host}, where that event has {count}"
            return f"It knows of event {sender.seq} of {sender.node}, but {has}."
    return None


def _own(event: Event) -> int:
    return event.seq or 0
