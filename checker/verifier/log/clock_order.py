"""Orders the events of a log by its vector clocks, for a mapping that asks for that."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping

from checker.verifier.log.events import Event, Trace, doubt
from checker.verifier.result import COMPLETE, Finding

Clock = Mapping[str, int]


def order_by_clocks(
    trace: Trace, clocks: Mapping[Event, Clock], lasts: Mapping[str, int]
) -> Iterator[Finding]:
    """Set `predecessors`, and yield a finding for each clock that counts a line that is missing.

    `lasts` has the highest entry of each node in its own clocks, also those of skipped lines.
    """
    counts = {x: [clocks[event][x] for event in events] for x, events in trace.processes.items()}
    for node, process in trace.processes.items():
        known: Clock = {}
        for event in process:
            for other, count in clocks[event].items():
                if other == node or count <= known.get(other, 0):
                    continue
                if count > lasts.get(other, 0):
                    problem = f"this clock counts {count} events of {other}"
                    has = f"but the log has {lasts.get(other, 0)}"
                    yield doubt(COMPLETE, event, f"The log is incomplete: {problem}, {has}.")
                if at := bisect_right(counts.get(other, ()), count):
                    trace.predecessors.setdefault(event, []).append(trace.processes[other][at - 1])
            known = clocks[event]
