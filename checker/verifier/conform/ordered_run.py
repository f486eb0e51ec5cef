"""A run as a partial order of steps, with the values of each field and the life of each message."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from checker.language.network import Channel, FrozenEnvelope
from checker.language.values import Frozen
from checker.semantics.ghosts import erase, ghost_defaults, has_ghosts
from checker.semantics.reads import FieldRead, Read, Variable
from checker.semantics.states import State
from checker.verifier.conform.replay import RunStep
from checker.verifier.conform.typed_log import RECEIVE, LogEntry, TypedLog
from checker.verifier.log.events import Event
from checker.verifier.log.order import OrderedTrace, Vector


@dataclass(eq=False, slots=True)
class MessageLifetime:
    """One message, from the step that sends it to the step with which it leaves the network."""

    send: FrozenEnvelope
    sent: RunStep | None  # None if it is in flight from the start
    gone: RunStep | None = None


class OrderedRun:
    """The steps of a run, in one order that the log allows, and their causal order."""

    def __init__(
        self, log: TypedLog, start: State, steps: list[RunStep], ordered: OrderedTrace
    ) -> None:
        self.log, self.system, self.start, self.steps = log, log.system, start, steps
        self._ordered = ordered
        self.processes: list[list[RunStep]] = [[] for _ in log.processes]
        self.writes = defaultdict[Variable, list[tuple[RunStep, Frozen]]](list)
        for position, step in enumerate(steps):
            node = step.advance.move.node
            process = self.processes[node._component if node else -1]
            step.position, step.at = position, len(process)
            step.process = node._component if node else len(self.processes) - 1
            process.append(step)
            for component, index, value in step.effect.writes:
                self.writes[component, index].append((step, value))
        # The step that sent what a step takes, where no pair of lines shows it.
        self._senders: dict[RunStep, RunStep] = {}

    @cached_property
    def has_one_order(self) -> bool:
        if sum(map(bool, self.processes)) <= 1:
            return True
        return self.log.is_total and all(step.advance.first for step in self.steps)

    def add_field(
        self, component: int, first: Frozen, writes: list[tuple[RunStep, Frozen]]
    ) -> None:
        """Give a node one more field, whose values are derived from its other fields."""
        local_states = list(self.start.local_states)
        self.writes[component, len(local_states[component])] = writes
        local_states[component] += (first,)
        self.start = self.start._replace(local_states=tuple(local_states))

    # The network

    @cached_property
    def lifetimes(self) -> dict[Channel, list[MessageLifetime]]:
        """The messages of each channel, in the order of their sends."""
        found = defaultdict[Channel, list[MessageLifetime]](list)
        waiting = defaultdict[Channel, deque[MessageLifetime]](deque)  # may hold some that are gone
        logged: dict[LogEntry | None, MessageLifetime] = {}
        for send in self.start.messages(object, None, None):
            found[send.channel].append(MessageLifetime(send, None))
            waiting[send.channel].append(found[send.channel][-1])
        for step in self.steps:
            move = step.advance.move
            if move.taken:
                cause = move.entry.cause if move.entry else None
                self._take(step, logged[cause] if cause else None, waiting[move.taken.channel])
            for entry, send in zip(step.advance.sends, step.effect.sends, strict=True):
                logged[entry] = lifetime = MessageLifetime(send, step)
                found[send.channel].append(lifetime)
                waiting[send.channel].append(lifetime)
                if self._down_for_good.get(send.to, math.inf) < step.position:
                    keeps_order = self.system.network.keeps_order
                    for each in waiting[send.channel] if keeps_order else [lifetime]:
                        each.gone = each.gone or step
        return dict(sorted(found.items()))

    @cached_property
    def _down_for_good(self) -> dict[int, int]:
        """The position of the crash of each node whose messages are dropped as they are sent."""
        steps = self.steps if self.system.drops_on_send else ()
        return {step.process: step.position for step in steps if step.advance.move.kind == "crash"}

    def _take(
        self, step: RunStep, lifetime: MessageLifetime | None, waiting: deque[MessageLifetime]
    ) -> None:
        move, network = step.advance.move, self.system.network
        assert move.taken
        message = erase(move.taken.message)
        equal = (x for x in waiting if not x.gone and erase(x.send.message) == message)
        if lifetime is None:
            lifetime = next(equal)
            if lifetime.sent:
                self._senders[step] = lifetime.sent
        if move.kind == RECEIVE:
            while network.keeps_order and not lifetime.gone and waiting[0] is not lifetime:
                overtaken = waiting.popleft()  # it must have been lost
                overtaken.gone = overtaken.gone or step
            if network.keeps_copies:
                return
        elif network.is_set:
            for each in equal:
                each.gone = step
        lifetime.gone = lifetime.gone or step
        while waiting and waiting[0].gone:
            waiting.popleft()

    @cached_property
    def faults(self) -> dict[str, int]:
        """The fault settings under which the spec has this run.

        A message that never arrives needs no loss, since it may only be late.
        """
        kinds = Counter(step.advance.move.kind for step in self.steps)
        is_overtaken = self.system.network.is_queue and kinds[RECEIVE] < sum(
            bool(each.gone) for channel in self.lifetimes.values() for each in channel
        )
        return {
            "loss": int(bool(kinds["lose"]) or is_overtaken),
            "crashes": int(bool(kinds["crash"])),
            "recovery": bool(kinds["recover"]),
            "partitions": int(bool(kinds["partition"])),
        }

    # The order of the steps

    def past(self, step: RunStep) -> Vector:
        """Return, for each process, how many of its steps precede this step or are it."""
        if step.past is None:
            if self._has_unlogged_causes:
                self._order_all()
            else:
                step.past = self._logged_past(step)
        assert step.past
        return step.past

    def precedes(self, a: RunStep, b: RunStep) -> bool:
        return a.at < self.past(b)[a.process]

    @cached_property
    def _has_unlogged_causes(self) -> bool:
        """Whether some step takes a message that no send line accounts for.

        If so, this also computes `lifetimes`, which finds the senders of those messages.
        """
        takers = (step.advance.move for step in self.steps if step.advance.move.taken)
        is_unlogged = any(not (move.entry and move.entry.cause) for move in takers)
        return is_unlogged and bool(self.lifetimes)

    def _logged_past(self, step: RunStep) -> Vector:
        """Return the causal past of a step, as far as the lines show it.

        A step counts as taken at its first line. A step with no line is taken somewhere between the
        neighbouring lines of its node.
        """
        line = step.advance.first.event if step.advance.first else self._neighbours(step)[0]
        counts = [0] * len(self.processes)
        if line:
            lines = self._ordered.known_order.vector(line)
            counts = [bisect_left(ends, lines[process]) for process, ends in self._latest_lines]
        counts[step.process] = step.at + 1
        return tuple(counts)

    @cached_property
    def _latest_lines(self) -> list[tuple[int, list[float]]]:
        """For each process, its number in the trace, and the line by which each step was taken."""
        return [
            (entries[0].event.process if entries else 0, list(map(self._latest_line, steps)))
            for entries, steps in zip(self.log.processes, self.processes, strict=True)
        ]

    def _latest_line(self, step: RunStep) -> float:
        line = step.advance.first.event if step.advance.first else self._neighbours(step)[1]
        return line.at if line else math.inf

    def _neighbours(self, step: RunStep) -> tuple[Event | None, Event | None]:
        """Return the lines of its node that come before and after an unlogged step."""
        entries, at = self.log.processes[step.process], step.advance.point.done_in(step.process)
        before = entries[at - 1].event if at else None
        return before, entries[at].event if at < len(entries) else None

    def _order_all(self) -> None:
        """Set the past of every step, including what it learns from unlogged messages."""
        for step in self.steps:
            past = self._logged_past(step)
            counts = zip(self.processes, past, strict=True)
            before = [process[count - 1] for process, count in counts if count]
            before += self.processes[step.process][max(step.at - 1, 0) : step.at]
            before += filter(None, [self._senders.get(step)])
            step.past = tuple(map(max, past, *(each.past or past for each in before)))

    # Whether every order gives each step the same effect

    @cached_property
    def has_real_race(self) -> bool:
        """Whether, in another order, a step may do something else or not be possible at all."""
        uses_network = any(map(self._depends_on_network, self.steps))
        return uses_network or not self._races <= self._ghosts.keys()

    @property
    def has_race_of_effects(self) -> bool:
        """Whether, in another order, a step may do something else, if only to a ghost."""
        return self.has_real_race or bool(self._races)

    @property
    def has_race(self) -> bool:
        return self.has_race_of_effects or bool(self._down_for_good)

    def is_own(self, read: Read) -> bool:
        """Return whether a read is of a field that only its own node's steps decide."""
        if not (isinstance(read, FieldRead) and self.is_settled(read)):
            return False
        return all(step.process == read.component for step, _ in self.writes.get(read, ()))

    def is_settled(self, read: Read) -> bool:
        """Return whether the value of a read depends only on which steps have been taken.

        It does not if it involves a ghost that concurrent steps may write.
        """
        if self._down_for_good and not isinstance(read, FieldRead):
            return False  # a send may come before a crash, or after it
        return not (self._races and self.involves_ghost(read))

    def involves_ghost(self, read: Read) -> bool:
        """Return whether a read is of a ghost field, or may be of a message that has one."""
        if isinstance(read, FieldRead):
            values = (self.start.field(*read), *(value for _, value in self.writes.get(read, ())))
            return read in self._ghosts or any(map(_holds_ghost_message, values))
        return any(map(has_ghosts, self.log.kinds.values()))

    @cached_property
    def unknown_ghosts(self) -> list[str]:
        """The ghosts whose values at the start are not known, as the log begins in mid-run."""
        if not ((start := self.log.start) and start.is_mid_run):
            return []
        fields = (self.system.fields(at)[index] for at, index in self._ghosts)
        names = dict.fromkeys(
            f"the past of {x.name[1:-1]}" if x.is_hidden else x.name for x in fields
        )
        of_messages = (f"those in {x}" for x, cls in self.log.kinds.items() if has_ghosts(cls))
        return [*(name for name in names if name not in start.values), *of_messages]

    @cached_property
    def _ghosts(self) -> dict[Variable, Frozen]:
        return ghost_defaults(self.system)

    def _depends_on_network(self, step: RunStep) -> bool:
        """Return whether a step uses the network in a way that causal order cannot show."""
        if step.foreign and not all(isinstance(read, FieldRead) for read in step.foreign):
            return True
        if step.advance.move.kind == "lose" and self.system.network.is_set:
            return True  # it takes every copy that has been sent so far
        return any(send.sender != step.process for send in step.effect.sends)

    @cached_property
    def _races(self) -> set[Variable]:
        """The fields that one step writes and a concurrent step reads or writes."""
        partition = self.system.partition_component, 0
        used = {each for step in self.steps for each in step.foreign} | {partition}
        contested = {variable for variable in self.writes if variable in used}
        races: set[Variable] = set()
        writer: dict[Variable, RunStep] = {}
        # The last step of each process to read a field since it was written.
        readers = defaultdict[Variable, dict[int, RunStep]](dict)
        if not contested:
            return races
        for step in self.steps:
            written = {write.variable for write in step.effect.writes}
            for variable in contested.intersection(self._uses(step)):
                rivals = [writer[variable]] if variable in writer else []
                if variable in written:
                    rivals += readers.pop(variable, {}).values()
                    writer[variable] = step
                readers[variable][step.process] = step
                if not all(self.precedes(each, step) for each in rivals):
                    races.add(variable)
        return races

    def _uses(self, step: RunStep) -> Iterator[Read | Variable]:
        """Yield what a step may read: its foreign reads, and every field of its own node."""
        move = step.advance.move
        yield from step.foreign
        if move.node:
            for index in range(len(self.start.local_states[step.process])):
                yield step.process, index
        if move.kind in (RECEIVE, "partition", "heal"):
            yield self.system.partition_component, 0


def _holds_ghost_message(frozen: Frozen) -> bool:
    """Return whether a message with a ghost field is stored somewhere in this value."""
    if type(frozen) not in (tuple, frozenset):
        return isinstance(frozen, type) and has_ghosts(frozen)
    return any(map(_holds_ghost_message, frozen))
