"""The steps that a spec can take from a point of a trace, and why others do not fit its lines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby, takewhile
from operator import le
from typing import Any, NamedTuple

from checker.language.declare import FieldKind, MethodKind
from checker.language.errors import SpecError
from checker.language.ids import Id
from checker.language.network import FrozenEnvelope
from checker.language.schema import STEP_KINDS, Method
from checker.language.system import CRASHED
from checker.language.values import TRUE, Frozen
from checker.semantics import faults
from checker.semantics.call import Write
from checker.semantics.reads import FieldRead, NetworkRead, Read, View
from checker.semantics.runner import MAX_BRANCHES, Effect
from checker.semantics.states import State, with_writes
from checker.semantics.steps import Steps
from checker.verifier.conform.choices import FEW_BRANCHES, ChoiceGuide, NarrowingRunner
from checker.verifier.conform.derived import at_line
from checker.verifier.conform.typed_log import (
    NOTE,
    RECEIVE,
    SEND,
    STEP,
    LogEntry,
    LoggedField,
    TypedLog,
)
from checker.verifier.conform.values import Matcher
from checker.verifier.log.order import OrderedTrace
from checker.verifier.options import VerifyWatchdog

_MOST_MISMATCHES = 20
_MOST_SUGGESTING = 20  # lines from which the choices of one step are inferred


class _PendingSend(NamedTuple):
    """A send line whose message may still matter, and that message."""

    send: LogEntry
    message: Frozen


class SearchPoint(NamedTuple):
    """A node of the search: how many entries of each process are explained, and the state."""

    done: tuple[int, ...]
    state: State
    spare: int = 0  # lines that may still be taken as missing
    pending: frozenset[_PendingSend] = frozenset()  # only when all nodes are followed together

    def done_in(self, process: int) -> int:
        """Return how many entries of a process are explained. A node alone has only its own."""
        return self.done[process if len(self.done) > 1 else 0]


class Move(NamedTuple):
    """One way in which the spec can take a step, before it is compared with the log."""

    kind: str
    node: Id | None
    effect: Effect
    method: Method | None = None
    taken: FrozenEnvelope | None = None
    entry: LogEntry | None = None  # the line that logs it
    foreign: Sequence[Read] = ()  # what it read besides its own node
    has_untried: bool = False  # the step has branches that were left out
    is_missing: bool = False  # it should have been logged

    @property
    def name(self) -> str:
        return self.method.name if self.method else self.kind


class Advance(NamedTuple):
    """A move that fits the log, with the entries that it explains and the point after it."""

    move: Move
    point: SearchPoint
    sends: tuple[LogEntry | None, ...]  # the line of each of the effect's sends
    first: LogEntry | None  # the first line that it explains
    missing: FrozenEnvelope | None = None  # a send that should have been logged
    is_guess: bool = False  # the step could have gone another way, for all that its lines say


class EntryMismatch(NamedTuple):
    """The reason why a log entry does not fit at some point.

    `what` is one of disabled, error, field, choices, crashed, absent, send and unsent.
    """

    entry: LogEntry
    what: str
    point: SearchPoint
    move: Move | None = None
    field: LoggedField | None = None  # the field that differs
    actual: Frozen = None  # its value in the spec
    owed: Sequence[FrozenEnvelope] = ()  # the sends that have no line yet


class NotDecomposable(Exception):
    """Raised when a node cannot be followed alone, so that all must be searched together."""


class ForeignReads:
    """A view that records what a step reads besides the fields of one node."""

    __slots__ = ("_component", "_view", "foreign")

    def __init__(self, view: View, component: int | None) -> None:
        self._view, self._component = view, component
        self.foreign: tuple[Read, ...] = ()

    def field(self, component: int, index: int) -> Frozen:
        if component != self._component and (component, index) not in self.foreign:
            self.foreign += (FieldRead(component, index),)
        return self._view.field(component, index)

    def messages(self, kind: type, sender: int | None, to: int | None) -> list[FrozenEnvelope]:
        self.foreign += (NetworkRead(kind, sender, to),)
        return self._view.messages(kind, sender, to)


class Moves:
    """The successor function of the search.

    With `only` it follows that node alone, and takes its messages from the send lines of the
    others. Otherwise it follows all nodes together, with their network.
    """

    def __init__(
        self,
        log: TypedLog,
        steps: Steps,
        matcher: Matcher,
        only: Id | None,
        ordered: OrderedTrace,
        watchdog: VerifyWatchdog,
    ) -> None:
        assert isinstance(steps.runner, NarrowingRunner)
        self.log, self.system, self.only = log, log.system, only
        self.steps, self.runner, self.matcher = steps, steps.runner, matcher
        self.ordered, self.watchdog = ordered, watchdog
        self.processes = [log.processes[only._component]] if only else log.processes
        self.mismatches: list[EntryMismatch] = []
        self.furthest = -1
        self._has_crashes = not log.logged.keys().isdisjoint(("crash", "recover"))
        self.work = 0
        self.has_unlogged_sends = False
        self.most_branches: float = FEW_BRANCHES  # beyond it, only suggested choices are tried
        self.has_skipped_choices = False
        self.hit_branch_limit = False  # some step had too many branches to try

    def fresh(self) -> "Moves":
        """Return a copy that has done no work and noted no mismatch."""
        return Moves(self.log, self.steps, self.matcher, self.only, self.ordered, self.watchdog)

    def note(self, mismatch: EntryMismatch, reached: int = 0) -> None:
        """Keep a mismatch if none got further. Its step had explained `reached` lines by then."""
        progress = sum(mismatch.point.done) + reached
        if progress > self.furthest:
            self.furthest, self.mismatches = progress, []
        if progress == self.furthest and len(self.mismatches) < _MOST_MISMATCHES:
            self.mismatches.append(mismatch)

    def next_entries(self, point: SearchPoint) -> list[LogEntry]:
        """Return the entries that can come next, since all that must precede them is explained."""
        heads = [x[at] for x, at in zip(self.processes, point.done, strict=True) if at < len(x)]
        if self.only:
            return heads
        if heads and not heads[0].needs:
            self.log.order_entries(self.ordered.known_order)
        return [entry for entry in heads if all(map(le, entry.needs, point.done))]

    # What the spec can do

    def logged(self, point: SearchPoint, entry: LogEntry) -> list[Advance]:
        """Return the advances whose step is logged by this entry."""
        return [] if entry.kind == SEND else self._fitting(point, self._moves_for(point, entry))

    def _fitting(self, point: SearchPoint, moves: list[Move]) -> list[Advance]:
        """Return the branches of one step that fit. They are guesses if several may."""
        if len(moves) == 1 and not moves[0].has_untried:
            advance = self.follow(point, moves[0])
            return [advance] if advance else []
        found = [advance for move in moves if (advance := self.follow(point, move))]
        is_open = found[1:] or any(move.has_untried for move in moves)
        return [advance._replace(is_guess=True) for advance in found] if is_open else found

    def _moves_for(self, point: SearchPoint, entry: LogEntry) -> list[Move]:
        state, ids, kind = point.state, self.system.ids, entry.kind
        node = ids[entry.process] if entry.process < len(ids) else None
        if kind in (NOTE, "loop", "end"):
            return [Move(kind, node, Effect(), entry=entry)]
        if kind in (RECEIVE, STEP) and node and state.local_states[entry.process][CRASHED] == TRUE:
            self.note(EntryMismatch(entry, "crashed", point))
            return []
        if entry.method:
            return self._run(point, node, entry.method, None, entry)
        if kind not in (RECEIVE, "lose"):
            if not (moves := self._faults(state, kind, node, entry)):
                self.note(EntryMismatch(entry, "disabled", point))
            return [move._replace(entry=entry) for move in moves]
        if not (envelopes := self._envelopes_for(point, entry)):
            if kind == "lose" and self._is_gone(state, entry):
                return [Move("lose", node, Effect(), entry=entry)]
            self.note(EntryMismatch(entry, "absent", point))
        if kind == "lose":
            return [Move("lose", node, Effect(), None, each, entry) for each in envelopes]
        if len(envelopes) == 1:
            return self._receive(point, envelopes[0], entry)
        return [move for each in envelopes for move in self._receive(point, each, entry)]

    def _is_gone(self, state: State, entry: LogEntry) -> bool:
        """Return whether a `lose` line is about a message that the spec has already discarded.

        On a FIFO channel, a loss often shows only once a later message has arrived. And a message
        to a node that is down for good is dropped as it is sent.
        """
        if not (send := entry.cause):
            return False
        may_be_overtaken = self.system.network.keeps_order and send.sent
        if may_be_overtaken and self._is_about(entry, send.sent):
            return True
        return faults.is_dropped(self.system, state, _envelope(send, entry.process))

    def _envelopes_for(self, point: SearchPoint, entry: LogEntry) -> list[FrozenEnvelope]:
        """Return the messages in flight that a `receive` or `lose` entry may be about."""
        if self.only:
            assert entry.cause
            is_same = entry.message is entry.cause.message
            fits = is_same or self._is_about(entry, entry.cause.sent)
            return [_envelope(entry.cause, entry.process)] if fits else []
        sender = entry.peer._component if entry.peer else None
        found = list(dict.fromkeys(point.state.messages(object, sender, entry.process)))
        if entry.cause:
            found = [each for each in found if (entry.cause, each.message) in point.pending]
        return [x for x in found if self._is_about(entry, x.message)]

    def _receive(
        self, point: SearchPoint, taken: FrozenEnvelope, entry: LogEntry | None
    ) -> list[Move]:
        system = self.system
        if faults.is_partitioned(system, point.state, taken):
            return []
        return self._run(point, system.ids[taken.to], system.handler(taken), taken, entry)

    def _run(
        self,
        point: SearchPoint,
        node: Id | None,
        method: Method,
        taken: FrozenEnvelope | None,
        entry: LogEntry | None,
    ) -> list[Move]:
        """Run an action, or a handler on the message `taken`, and return a move for each effect."""
        view = ForeignReads(point.state, node._component if node else None)
        lines = partial(self._logged_values, point, node)
        choices = _choices(entry) if entry and entry.event.extra else None
        guide = ChoiceGuide(self.matcher, choices, lines, self.most_branches)
        try:
            effects = self.runner.narrowed(view, method, node, taken, guide)
        except SpecError:
            if guide.branches < MAX_BRANCHES:
                raise
            effects, self.hit_branch_limit = [], True
        self.work += 1 + guide.branches // 10
        self.has_skipped_choices |= guide.has_skipped
        kind, foreign = RECEIVE if taken else STEP, self._foreign(view, effects)
        if entry and not effects:
            what = "choices" if guide.has_refused or self.hit_branch_limit else "disabled"
            move = Move(kind, node, Effect(), method, taken, None, foreign)
            self.note(EntryMismatch(entry, what, point, move))
        return [
            Move(kind, node, x, method, taken, entry, foreign, guide.has_skipped) for x in effects
        ]

    def _upcoming(self, point: SearchPoint, node: Id | None, count: int) -> list[LogEntry]:
        """Return the next entries of a node, or of the system."""
        slot = 0 if self.only else node._component if node else -1
        return self.processes[slot][point.done[slot] : point.done[slot] + count]

    def _logged_values(self, point: SearchPoint, node: Id | None) -> list[Any]:
        """Return the values in the next line of a node, and in the sends that follow it."""
        entries = self._upcoming(point, node, _MOST_SUGGESTING)
        entries[1:] = takewhile(lambda entry: entry.kind in (SEND, NOTE), entries[1:])
        fields = [field.value for entry in entries for field in entry.fields]
        return fields + [value for x in entries if x.peer for value in (x.message, str(x.peer))]

    def _foreign(self, view: ForeignReads, effects: list[Effect]) -> Sequence[Read]:
        """Return a step's foreign reads.

        A node that is followed alone may ask whether another is down, but only if none ever is.
        It may read a shared field, but only if none is ever changed.
        """
        if self.only and self._has_crashes:
            nodes = len(self.system.ids)
            if any(type(read) is FieldRead and read.component < nodes for read in view.foreign):
                raise NotDecomposable
        if self.only and view.foreign:  # A step reads each field that it writes.
            written = (write.component for effect in effects for write in effect.writes)
            if any(self.system.fields(at)[0].kind is FieldKind.SHARED for at in written):
                raise NotDecomposable
        return view.foreign

    def _faults(
        self, state: State, kind: str, node: Id | None, entry: LogEntry | None
    ) -> list[Move]:
        system = self.system
        if node is None:
            if kind == "partition" and entry:
                split = self._split(entry)
                return [Move(kind, None, x) for x in faults.partition(system, state, split)]
            return [Move(kind, None, effect) for effect in faults.heal(system, state)]
        if kind == "crash":
            return [Move(kind, node, effect) for effect in faults.crash(system, state, node)]
        view = ForeignReads(state, node._component)
        effects = list(faults.recover(system, view, node, self.runner.effects))
        return [
            Move(kind, node, effect, foreign=self._foreign(view, effects)) for effect in effects
        ]

    def _split(self, entry: LogEntry) -> int:
        """Return the partition that a line describes, as a bit for each node."""
        sides = entry.event.key("sides", (list,), "two lists of nodes")
        is_pair = len(sides) == 2 and all(isinstance(side, list) for side in sides)
        these, those = (
            {self.log.names[str(x)] for x in side} for side in (sides if is_pair else [[], []])
        )
        if not (these and those) or None in these | those or these & those:
            message = "sides must be two lists of the spec's nodes, with none in both."
            raise SpecError(message, entry.event.location)
        split = sum(1 << id._component for id in filter(None, those))
        return split ^ ((1 << len(self.system.ids)) - 1) if split & 1 else split

    def unlogged(self, point: SearchPoint) -> list[Advance]:
        """Return the advances whose step has no line of its own, though its sends may have."""
        steps = groupby(self._unlogged_moves(point), lambda x: (x.node, x.method, x.taken, x.kind))
        found = [advance for _, moves in steps for advance in self._fitting(point, list(moves))]
        lines = Counter(advance.first for advance in found if advance.first)
        # Two different steps may explain one send.
        return [x._replace(is_guess=True) if x.first and lines[x.first] > 1 else x for x in found]

    def _unlogged_moves(self, point: SearchPoint) -> Iterator[Move]:
        system, state, is_logged = self.system, point.state, self.log.is_logged
        for node in [self.only] if self.only else [*system.ids, None]:
            if node:
                yield from self._unlogged_faults(point, node)
                if state.local_states[node._component][CRASHED] == TRUE:
                    continue
            for method in system.role_of[node._component].methods if node else system.methods:
                if method.kind in STEP_KINDS and method.kind is not MethodKind.HANDLER:
                    is_missing = is_logged(STEP, method.name)
                    if point.spare or not is_missing:
                        for move in self._run(point, node, method, None, None):
                            yield move._replace(is_missing=is_missing)
        for envelope in self._unclaimed(point):
            is_missing = is_logged(RECEIVE, envelope.kind.__name__)
            if (point.spare or not is_missing) and state.local_states[envelope.to][CRASHED] != TRUE:
                for move in self._receive(point, envelope, None):
                    yield move._replace(is_missing=is_missing)

    def _unlogged_faults(self, point: SearchPoint, node: Id) -> Iterator[Move]:
        """Yield the crash that a `recover` line implies, and faults whose line may be missing."""
        following = self._upcoming(point, node, 1) if self.log.may_hide_crashes() else ()
        if following and following[0].kind == "recover":
            yield from self._faults(point.state, "crash", node, None)
        if point.spare:
            for kind in "crash", "recover":
                for move in self._faults(point.state, kind, node, None):
                    yield move._replace(is_missing=True)

    @cached_property
    def _inbox(self) -> list[LogEntry]:
        return [entry for entry in self.log.entries(SEND) if entry.peer is self.only]

    def _unclaimed(self, point: SearchPoint) -> list[FrozenEnvelope]:
        """Return the messages that could arrive without a line."""
        if not self.only:
            return list(dict.fromkeys(point.state.messages(object, None, None)))
        if not point.spare:
            return []
        again, to = self.system.network.keeps_copies, self.only._component
        sends = (each for each in self._inbox if each.sent and (again or not each.taker))
        return list(dict.fromkeys(_envelope(send, to) for send in sends))

    # Whether it fits the lines

    def follow(self, point: SearchPoint, move: Move) -> Advance | None:
        """Compare a move with the next entries, and return the advance if it fits them."""
        entry, effect = move.entry, move.effect
        if effect.error:
            if entry:
                self.note(EntryMismatch(entry, "error", point, move))
            return None
        state, done = self._apply(point, move), list(point.done)
        if entry:
            if entry.event.extra and not self._has_choices(entry, effect):
                self.note(EntryMismatch(entry, "choices", point, move))
                return None
            if entry.fields and not self._has_fields(point, 0, move, entry, state):
                return None
            done[0 if self.only else entry.process] += 1
        if effect.sends:
            advance = self._with_sends(point, move, state, done)
        else:
            after = SearchPoint(tuple(done), state, point.spare - move.is_missing)
            advance = Advance(move, after, (), entry)
        return advance if self.only or not advance else self._with_pending(point, advance)

    def _with_pending(self, before: SearchPoint, advance: Advance) -> Advance:
        """Update the pending sends of an advance.

        On a FIFO channel every message matters, since equal ones differ by their position.
        """
        network, entry, pending = self.system.network, advance.move.entry, before.pending
        if entry and (cause := entry.cause):
            if network.keeps_order and entry.kind == RECEIVE:
                last = cause.at - 1 if network.keeps_copies else cause.at
                pending -= {x for x in _same_channel(pending, cause) if x.send.at <= last}
            elif cause.taker is entry:
                pending -= {x for x in pending if x.send is cause}
        for line, send in zip(advance.sends, advance.move.effect.sends, strict=True):
            if line and (network.keeps_order or line.taker):
                pending |= {_PendingSend(line, send.message)}
        return advance._replace(point=advance.point._replace(pending=pending))

    def _is_about(self, entry: LogEntry, message: Frozen) -> bool:
        try:
            return self.matcher.difference(message, entry.message) is None
        except SpecError as error:
            raise at_line(error, entry.event.location) from None

    def _has_choices(self, entry: LogEntry, effect: Effect) -> bool:
        if (given := _choices(entry)) is None:
            return True
        is_option = self.matcher.is_option
        return len(given) == len(effect.choices) and all(map(is_option, effect.picked, given))

    def _has_fields(
        self, point: SearchPoint, reached: int, move: Move, entry: LogEntry, state: State
    ) -> bool:
        for field in entry.fields:
            then = point.state if field.is_before else state
            if field.derived:
                node = self.system.ids[field.component] if entry.event.node else None
                try:
                    actual = field.derived.in_state(self.runner.proxies, then, node)
                except SpecError as error:
                    raise at_line(error, entry.event.location) from None
            else:
                actual = then.local_states[field.component][field.index]
            if not self.matcher.same(actual, field.value):
                self.note(EntryMismatch(entry, "field", point, move, field, actual), reached)
                return False
        return True

    def _with_sends(
        self, point: SearchPoint, move: Move, state: State, done: list[int]
    ) -> Advance | None:
        """Match the sends of a move with the next lines of their sender, in any order."""
        sends, is_logged = move.effect.sends, self.log.is_logged
        lines: list[LogEntry | None] = [None] * len(sends)
        owed = [at for at, send in enumerate(sends) if is_logged(SEND, send.kind.__name__)]
        self.has_unlogged_sends |= len(owed) < len(sends)
        first, missing, spare = move.entry, None, point.spare - move.is_missing
        while owed:
            sender = sends[owed[0]].sender
            slot, reached = 0 if self.only else sender, sum(done) - sum(point.done)
            process = self.processes[slot]
            entry = process[done[slot]] if done[slot] < len(process) else None
            # The node's log may end, or the node crash, part way through the sends of a step.
            if first and (entry is None or entry.kind in ("crash", "recover")):
                owed = [at for at in owed if sends[at].sender != sender]
                continue
            at = self._send_of(entry, sends, owed) if entry and entry.kind == SEND else None
            if entry and (at is not None or (entry.kind == NOTE and first)):
                if not (first or entry in self.next_entries(point)):
                    return None
                if entry.fields and not self._has_fields(point, reached, move, entry, state):
                    return None
                if at is not None:
                    lines[at] = entry
                    owed.remove(at)
                first, done[slot] = first or entry, done[slot] + 1
            elif spare:
                missing, spare = sends[owed.pop(0)], spare - 1
            else:
                if entry and (first or entry.kind == SEND):
                    unsent = [sends[at] for at in owed]
                    self.note(EntryMismatch(entry, "send", point, move, owed=unsent), reached)
                return None
        return Advance(move, SearchPoint(tuple(done), state, spare), tuple(lines), first, missing)

    def _send_of(
        self, entry: LogEntry, sends: Sequence[FrozenEnvelope], owed: list[int]
    ) -> int | None:
        assert entry.peer
        for at in owed:
            if sends[at].to == entry.peer._component and sends[at].sender == entry.process:
                if self._is_about(entry, sends[at].message):
                    return at
                if self.system.network.keeps_order:
                    break
        return None

    def _apply(self, point: SearchPoint, move: Move) -> State:
        state = point.state
        writes: Sequence[Write] = move.effect.writes
        if self.only and not writes:
            return state
        if self.only:
            writes = [each for each in writes if each.component == self.only._component]
        local_states = with_writes(state.local_states, writes)
        if self.only or not (move.taken or move.effect.sends):
            return State(local_states, state.channels, state.spent)
        channels = dict(state.channels)
        if move.taken:
            network, contents = self.system.network, channels[move.taken.channel]
            take = network.after_loss if move.kind == "lose" else network.after_arrival
            channels[move.taken.channel] = take(contents, self._position(point, move, contents))
        for send in move.effect.sends:
            contents = channels.get(send.channel, ())
            channels[send.channel] = faults.after_send(self.system, state, send, contents) or ()
        in_use = sorted((channel, contents) for channel, contents in channels.items() if contents)
        return State(local_states, tuple(in_use), state.spent)

    def _position(self, point: SearchPoint, move: Move, contents: tuple[Frozen, ...]) -> int:
        """Return the position in its channel of the message that a move takes.

        The id of its send line tells equal messages apart.
        """
        assert move.taken
        message, cause = move.taken.message, move.entry.cause if move.entry else None
        equal = [at for at, each in enumerate(contents) if each == message]
        if not cause or not self.system.network.keeps_order:
            return equal[0]
        later = (each for each in _same_channel(point.pending, cause) if each.send.at > cause.at)
        behind = sum(each.message == message for each in later)
        return equal[max(len(equal) - 1 - behind, 0)]


def _envelope(send: LogEntry, to: int) -> FrozenEnvelope:
    return FrozenEnvelope(send.process, to, send.sent)


def _same_channel(pending: frozenset[_PendingSend], send: LogEntry) -> list[_PendingSend]:
    return [x for x in pending if x.send.process == send.process and x.send.peer is send.peer]


def _choices(entry: LogEntry) -> list[Any] | None:
    given = (entry.event.extra or {}).get("choices")
    if not isinstance(given, list | None):
        raise SpecError("choices must be a list, with one for each choose.", entry.event.location)
    return given
