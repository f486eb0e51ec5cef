"""The part of a log up to one of its lines, with all that must come before that part."""

from operator import le

from checker.verifier.conform.typed_log import NOTE, SEND, TypedLog
from checker.verifier.log.events import Event
from checker.verifier.log.order import OrderedTrace


class Prefix:
    """The least consistent cut of a trace that has every line up to `line`."""

    def __init__(self, ordered: OrderedTrace, line: int) -> None:
        self._ordered, self._line = ordered, line
        processes = list(ordered.trace.processes.values())
        self._counts = [0] * len(processes)  # of the events that it has, for each process
        for process in processes:
            if last := next((x for x in reversed(process) if x.line <= line), None):
                self._counts = list(map(max, self._counts, ordered.known_order.vector(last)))
                self._counts[last.process] = max(self._counts[last.process], last.at + 1)
        kept = zip(processes, self._counts, strict=True)
        self._later = {x.line for events, count in kept for x in events[:count] if x.line > line}

    def has_line(self, line: int) -> bool:
        return line <= self._line or line in self._later

    def cut(self, log: TypedLog) -> None:
        """Remove the entries that come later from a log."""
        _keep(log, self._counts)

    def cut_after_steps(self, log: TypedLog) -> None:
        """Like `cut`, but keep the sends and notes that follow, as they may settle a choice.

        If steps can be unlogged, such a line may belong to a later step, so it is not kept.
        """
        counts, order = list(self._counts), self._ordered.known_order
        ends: set[Event] = set()
        for entry in (each for process in log.processes for each in process):
            # In a partial order, a shared field may have been written by a step that is cut off.
            is_own = log.is_total or all(x.component == entry.process for x in entry.fields)
            if entry.kind not in (SEND, NOTE) or not is_own:
                ends.add(entry.event)
        for event in () if log.has_unlogged_steps else self._ordered.merged:
            is_next = event.at == counts[event.process] and event not in ends
            if is_next and all(map(le, order.vector(event), counts)):
                counts[event.process] += 1
        _keep(log, counts)


def _keep(log: TypedLog, counts: list[int]) -> None:
    for entries, later in zip(log.processes, log.later, strict=True):
        later[:0] = (x for x in entries if x.event.at >= counts[x.event.process])
        entries[:] = (x for x in entries if x.event.at < counts[x.event.process])
        for entry in entries:
            entry.sent = None  # in case a longer part has been fitted
