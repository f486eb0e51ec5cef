"""The order of a log's events, from each node's sequence, messages, `order` and time."""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import pairwise

from checker.language.errors import SpecError
from checker.verifier.log.events import Event, Trace, doubt
from checker.verifier.result import Finding

Vector = tuple[int, ...]


class Ranking:
    """Numbers that order events: each comes after those whose number is more than `slack` lower."""

    def __init__(self, numbers: Mapping[Event, int | Fraction], slack: int = 0) -> None:
        self.events = sorted(numbers, key=numbers.__getitem__)
        rising = [numbers[event] for event in self.events]
        # For each line, how many of `events` come before it.
        self.earlier = {event: bisect_left(rising, numbers[event] - slack) for event in numbers}


class OrderedTrace:
    """A trace with all that it says of the order of its events."""

    def __init__(self, trace: Trace, merged: Sequence[Event] = ()) -> None:
        self.trace = trace
        self.merged = list(merged)  # all events, in one order that the log allows
        self.rankings: list[Ranking] = []

    def linearize(self) -> Finding | None:
        """Set `rankings` and `merged`, once messages are matched. Return any cycle as a finding."""
        trace = self.trace
        if numbers := {event: event.order for event in trace if event.order is not None}:
            self.rankings.append(ranking := Ranking(numbers))
            for a, b in pairwise(ranking.events):
                if a.order == b.order:
                    raise SpecError(f"{a.location} has the order {a.order} too.", b.location)
        self.merged, cycle = linearize(trace, self.rankings)
        around = "each of these comes before the next, and the last before the first."
        if cycle:
            return trace.accuse("order", cycle[0], f"No order fits: {around}", dict.fromkeys(cycle))
        if timestamps := trace.timestamps:
            times = {event: event.time for event in trace if event.time is not None}
            if len(trace) and not times:
                raise SpecError('--max-skew orders lines by "time", but no line has that key.')
            self.rankings.append(Ranking(times, timestamps.max_skew))
            self.merged, cycle = linearize(trace, self.rankings)
            if cycle:
                message = f"The clocks differ by more than --max-skew {timestamps.text}: {around}"
                return doubt("order", cycle[0], message, dict.fromkeys(cycle))
        return None

    @cached_property
    def happened_before(self) -> "CausalOrder":
        """Lamport's relation, which follows each node's own sequence and its messages."""
        return CausalOrder(self.trace, self.merged, ("receive", "deliver"))

    @cached_property
    def known_order(self) -> "CausalOrder":
        """Happened-before, extended by `order`, by times, and by the lines that lose a message."""
        if not self.rankings and "lose" not in self.trace.names:
            return self.happened_before
        return CausalOrder(self.trace, self.merged, ("receive", "deliver", "lose"), self.rankings)

    @cached_property
    def arrivals(self) -> list[list[Event]]:
        """Each node's deliveries, or its receives if no delivery in the trace names a message."""
        is_named = any(x.id is not None or x.sender for x in self.trace.events("deliver"))
        kind, processes = "deliver" if is_named else "receive", self.trace.processes.values()
        return [[x for x in process if x.cause and x.name == kind] for process in processes]


def linearize(trace: Trace, rankings: Sequence[Ranking]) -> tuple[list[Event], list[Event]]:
    """Return one order of the events that respects processes, messages and rankings, and no cycle.

    If there is no such order, the second list has a cycle, in which each event precedes the next.
    """
    processes = list(trace.processes.values())
    done, passed, merged = [0] * len(processes), [0] * len(rankings), []
    sleepers: dict[Event, list[int]] = {}
    blocked: dict[int, Event] = {}

    def awaited(event: Event) -> Event | None:
        if (cause := event.cause) and cause.at >= done[cause.process]:
            return cause
        for other in trace.predecessors.get(event, ()):
            if other.at >= done[other.process]:
                return other
        for number, ranking in enumerate(rankings):
            while passed[number] < (count := ranking.earlier.get(event, 0)):
                # To wait for the latest first spares waking this node for each of the others.
                for other in ranking.events[count - 1], ranking.events[passed[number]]:
                    if other.at >= done[other.process]:
                        return other
                passed[number] += 1
        return None

    ready = list(reversed(range(len(processes))))
    while ready:
        number = ready.pop()
        process = processes[number]
        for at in range(done[number], len(process)):
            event = process[at]
            if other := awaited(event):
                sleepers.setdefault(other, []).append(number)
                blocked[number] = other
                break
            merged.append(event)
            done[number] = at + 1
            if event in sleepers:
                ready += sleepers.pop(event)
    stuck = [number for number, process in enumerate(processes) if done[number] < len(process)]
    return merged, _cycle(stuck[0], processes, done, blocked) if stuck else []


def _cycle(
    number: int, processes: Sequence[Sequence[Event]], done: list[int], blocked: dict[int, Event]
) -> list[Event]:
    path: dict[int, None] = {}
    while number not in path:
        path[number], number = None, blocked[number].process
    loop = list(path)[list(path).index(number) :]
    return [x for each in reversed(loop) for x in (blocked[each], processes[each][done[each]])]


class CausalOrder:
    """A partial order of events, kept as a vector clock for each event."""

    def __init__(
        self,
        trace: Trace,
        merged: list[Event],
        through: Collection[str],
        rankings: Sequence[Ranking] = (),
    ) -> None:
        """Compute the clocks. `through` are the kinds of event that come after their `cause`."""
        self._processes = list(trace.processes.values())
        zero = (0,) * len(self._processes)
        self._vectors: list[list[Vector]] = [[] for _ in self._processes]
        # For each scale, the past of its first 0, 1, 2, ... events together.
        prefixes = [(ranking, [zero]) for ranking in rankings]
        for event in merged:
            own, cause = self._vectors[event.process], event.cause
            vector = own[-1] if own else zero  # shared until the next message comes
            if cause and event.name in through:
                vector = self._with(vector, cause)
            for other in trace.predecessors.get(event, ()):
                vector = self._with(vector, other)
            for ranking, known in prefixes:
                count = ranking.earlier.get(event, 0)
                for other in ranking.events[len(known) - 1 : count]:
                    known.append(self._with(known[-1], other))
                vector = tuple(map(max, vector, known[count]))
            own.append(vector)

    def _with(self, vector: Vector, event: Event) -> Vector:
        """Return the vector, extended by this event and its past."""
        if vector[event.process] > event.at:
            return vector
        pairs = zip(vector, self._vectors[event.process][event.at], strict=False)
        known = [a if a > b else b for a, b in pairs]
        known[event.process] = event.at + 1
        return tuple(known)

    def vector(self, event: Event) -> Vector:
        """Return how many events of each other node precede an event. Its own entry is not set."""
        return self._vectors[event.process][event.at]

    def precedes(self, a: Event, b: Event) -> bool:
        """Return whether `a` happened before `b`, or is `b`."""
        if a.process == b.process:
            return a.at <= b.at
        return a.at < self._vectors[b.process][b.at][a.process]

    def path(self, a: Event, b: Event) -> list[Event]:
        """Return a causal chain from `a` to `b`, with both ends of each message along it."""
        chain = [b]
        while chain[-1].process != a.process:
            process, at = self._processes[chain[-1].process], chain[-1].at
            while at and self.precedes(a, process[at - 1]):
                at -= 1
            arrival = process[at]
            if not (arrival.cause and self.precedes(a, arrival.cause)):
                break
            chain += [arrival, arrival.cause]
        return list(dict.fromkeys([a, *reversed(chain)]))
