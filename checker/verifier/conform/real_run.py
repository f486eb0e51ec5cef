"""Turns the steps that explain a log into a run of an ordinary system, with bounds and faults.

Conformance needs no bound, and lets a message vanish if a later one overtakes it. So the steps are
taken twice. The first pass is in the log's own system, adds the losses, and measures what the run
needs. The second is in a system that has room for just that, and for what a search may add.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from enum import Enum
from functools import partial
from typing import Any, NamedTuple

from checker.language.errors import Location, SpecError
from checker.language.lemmas import Lemmas
from checker.language.network import Channel, FrozenEnvelope
from checker.language.settings import MAX_BUDGET
from checker.language.system import FAULT_BUDGETS, System
from checker.language.values import Frozen
from checker.runs.run import states_along
from checker.runs.start import may_differ_after_other_run
from checker.semantics import faults
from checker.semantics.ghosts import erase_envelope
from checker.semantics.permutation import Permutation
from checker.semantics.reads import FieldRead
from checker.semantics.runner import Effect, Runner
from checker.semantics.states import State, Transition, apply
from checker.semantics.steps import CRASH, DROP, FAULTS, LOSS, RECOVER, Label, label_of
from checker.verifier.conform.binding import BoundSpec
from checker.verifier.conform.fit import Fit
from checker.verifier.conform.ordered_run import OrderedRun
from checker.verifier.conform.replay import RunStep
from checker.verifier.conform.typed_log import RECEIVE, LogEntry, TypedLog

_MOST_NAMES = 10
_FAULT_LABELS = {name: Label(name, name) for name in FAULTS}


class Past(Enum):
    """What the files leave open of the states before the last."""

    KNOWN = "nothing"
    UNORDERED = "the order of steps"  # Each node goes through the same states in every order.
    OPEN = "the earlier states"


@dataclass(frozen=True)
class RecordedRun:
    """A run of `system` that some files record, from the state `first`."""

    system: System
    first: State
    path: list[Transition] = field(repr=False)
    doubt: str | None  # why the files do not determine the last state, as a clause
    fresh: dict[str, int]  # how much of each budget a search may spend after the run
    notes: tuple[str, ...]  # sentences on how the files were read
    _past: Past
    _build: Callable[[Lemmas | None], System] = field(repr=False)

    def new_system(self, lemmas: Lemmas | None = None) -> System:
        """Return another system with the same spec, bug and settings, for a search to change."""
        return self._build(lemmas)

    def liveness_doubt(self, names: Collection[str] = (), waits: bool = False) -> str | None:
        """Return why one of these properties may still wait for its goal, though not on `path`.

        A search does not look for the goal of such a property. With `waits` it is the reverse: the
        search looks for a goal that may have been met. `names` are as for `System.select`.
        """
        if self._past is Past.KNOWN:
            return None
        states, is_reordered = states_along(self.first, self.path), self._past is Past.UNORDERED
        for prop in self.system.select(names):
            if may_differ_after_other_run(self.system, prop, states, waits, is_reordered):
                return (
                    f"the log leaves open {self._past.value}, and so whether {prop.name} still "
                    "waits for its goal"
                )
        return None


class _PlannedStep(NamedTuple):
    """A transition, in terms that another system with the same nodes can follow."""

    label: Label
    step: RunStep  # the step of the log that it is, or that shows it
    effect: Effect
    channel: Channel | None = None
    position: int = 0  # in that channel, of the message that it takes


def allow_logged_faults(log: TypedLog, spec: BoundSpec) -> None:
    """Let the log's system have every fault, and treat a crash as the final system will."""
    system = log.system
    if "recover" in log.logged and spec.given.get("recovery") in (None, "none"):
        system.recovery = system.values["recovery"] = True
    system.drops_on_send = not (system.recovery or system.network.keeps_copies)
    system.budgets = [MAX_BUDGET] * len(system.budgets)


class RunPlan:
    """The first pass. `last` is the state that it ends in, in the log's own system."""

    def __init__(self, run: OrderedRun, fit: Fit) -> None:
        self._run, self._system, self._network = run, run.system, run.system.network
        self._watchdog, self._file = fit.searches[0].moves.watchdog, fit.ordered.trace.files[0]
        spent = list(fit.spent_by(run.start))
        # A node that is down at the start has crashed, and can recover only if crashes are on.
        down = [id._component for id in run.system.ids if faults.is_down(run.start, id._component)]
        spent[FAULT_BUDGETS.index("crashes")] += len(down)
        self.first = self.last = run.start._replace(spent=tuple(spent))
        self.steps: list[_PlannedStep] = []
        self.early_drop: RunStep | None = None  # a send that is dropped, but may precede the crash
        self.unclear_loss: RunStep | None = None  # one of several equal messages in a queue
        self._longest = max((len(contents) for _, contents in run.start.channels), default=0)
        self._crashes: dict[int, RunStep] = {}
        self._sent: dict[LogEntry | None, Frozen] = {}
        # On a network that keeps order, the send line of each message in flight.
        self._lines = defaultdict[Channel, tuple[LogEntry | None, ...]](tuple)
        self._lines.update((channel, (None,) * len(x)) for channel, x in run.start.channels)
        steps = list(_late_crashes(run))
        harmless = _losses_of_a_copy(steps) if self._network.keeps_copies else ()
        for step in (each for each in steps if each not in harmless):
            self._watchdog.poll()
            self._add(step)

    def _add(self, step: RunStep) -> None:
        move, system, before = step.advance.move, self._system, self.last
        if move.kind == "lose":
            if move.taken and (position := self._position(step, move.taken)) is not None:
                self._lose(step, move.taken.channel, position)
            return
        role = system.role_of[step.process] if move.node else None
        label = label_of(move.method, role) if move.method else _FAULT_LABELS[move.kind]
        if move.taken:
            if (position := self._position(step, move.taken)) is None:
                raise SpecError(
                    "The spec no longer has this message in flight.", step.event.location
                )
            while position and self._network.is_queue:  # It has overtaken those ahead of it.
                self._lose(step, move.taken.channel, 0)
                position -= 1
            self._take(_PlannedStep(label, step, step.effect, move.taken.channel, position))
        else:
            self._take(_PlannedStep(label, step, step.effect))
        if label == CRASH:
            self._crashes[step.process] = step
        for entry, send in zip(step.advance.sends, step.effect.sends, strict=True):
            self._note_send(step, before, entry, send)
        if step.effect.sends:
            self._longest = max([self._longest, *(len(x) for _, x in self.last.channels)])

    def _note_send(
        self, step: RunStep, before: State, entry: LogEntry | None, send: FrozenEnvelope
    ) -> None:
        self._sent[entry] = send.message
        if faults.is_dropped(self._system, before, send):
            self._lines.pop(send.channel, None)
            crash = self._crashes.get(send.to)
            if crash and not (self._run.has_one_order or self._run.precedes(crash, step)):
                self.early_drop = self.early_drop or step
        elif self._network.keeps_order:
            self._lines[send.channel] += (entry,)

    def _position(self, step: RunStep, taken: FrozenEnvelope) -> int | None:
        """Return where the message of a step is in its channel, or None if it has left it."""
        move = step.advance.move
        cause = move.entry.cause if move.entry else None
        contents = dict(self.last.channels).get(taken.channel, ())
        message = self._sent[cause] if cause else taken.message
        if self._network.keeps_order and move.kind == "lose" and step.event.id is None:
            equal = [at for at, each in enumerate(contents) if each == message]
            if equal and equal[-1] - equal[0] >= len(equal):
                self.unclear_loss = self.unclear_loss or step
        try:
            if cause and self._network.keeps_order:
                return self._lines[taken.channel].index(cause)
            return contents.index(message)
        except ValueError:
            return None

    def _lose(self, step: RunStep, channel: Channel, position: int) -> None:
        """Remove a message. A drop is preferred to a loss, since it spends nothing."""
        system, state, envelope = self._system, self.last, FrozenEnvelope(*channel, None)
        is_cut_off = faults.is_partitioned(system, state, envelope)
        can_drop = faults.drop(system) and not (position and self._network.is_queue)
        if can_drop and (is_cut_off or faults.is_down(state, envelope.to)):
            self._take(_PlannedStep(DROP, step, Effect(), channel, position))
        else:
            self._take(_PlannedStep(LOSS, step, faults.LOSE, channel, position))

    def _take(self, planned: _PlannedStep) -> None:
        self.steps.append(planned)
        target = _transition(self._system, self.last, planned, planned.effect).target
        assert target, "the log's system has no bound"
        self.last = target
        if planned.channel and self._network.keeps_order:
            leave = (
                self._network.after_loss if planned.label is LOSS else self._network.after_arrival
            )
            self._lines[planned.channel] = leave(self._lines[planned.channel], planned.position)

    def recorded(self, spec: BoundSpec, doubt: str | None, past: Past) -> RecordedRun:
        """Make the second pass."""
        old, fresh = self._system, {}
        settings = {**old.values, "capacity": self._capacity(spec)}
        for name, spent in zip(old.budget_names, self.last.spent, strict=True):
            fresh[name] = max(old.values[name] - (spent if name in spec.of_header else 0), 0)
            settings[name] = min(fresh[name] + spent, MAX_BUDGET)
        recoveries = (each.step for each in self.steps if each.label == RECOVER)
        if not old.recovery and (step := next(recoveries, None)):
            raise SpecError(
                "A node recovers here, but recovery is switched off.", step.event.location
            )
        system = spec.system(settings)
        renaming = Permutation(old, dict(zip(old.ids, system.ids, strict=True)))
        first = renaming.state(self.first)
        path = list(self._again(system, renaming, first))
        if (path[-1].target if path else first) != renaming.state(self.last):
            raise _depends_on_bounds(self.steps[-1].step)
        notes, build = tuple(_renamings(old, system)), partial(spec.system, settings)
        return RecordedRun(system, first, path, doubt, fresh, notes, past, build)

    def _capacity(self, spec: BoundSpec) -> int | None:
        """Return the capacity of a channel, raised to what the run needs unless a flag gives it."""
        capacity: int | None = self._system.values["capacity"]
        if capacity is None or self._longest <= capacity:
            return capacity
        if "capacity" in spec.given:
            problem = f"The run has {self._longest:,} messages in one channel"
            where = Location(self._file)
            raise SpecError(f"{problem}, which is more than --capacity {capacity}.", where)
        return self._longest

    def _again(self, system: System, renaming: Permutation, state: State) -> Iterator[Transition]:
        """Yield the steps as another system takes them. Its own Python makes their effects."""
        runner = Runner(system)
        for planned in self.steps:
            self._watchdog.poll()
            effects = _effects(runner, state, planned)
            if len(effects) > 1:
                wanted = _outcome(renaming.effect(planned.effect))
                effects = [each for each in effects if _outcome(each) == wanted]
            is_possible = effects and not effects[0].error
            transition = _transition(system, state, planned, effects[0]) if is_possible else None
            if not (transition and transition.target):
                raise _depends_on_bounds(planned.step)
            state = transition.target
            yield transition


def _renamings(of_log: System, system: System) -> Iterator[str]:
    """Yield a sentence if the log numbers or names nodes otherwise than a search does."""
    pairs = zip(of_log.ids, system.ids, strict=True)
    if names := [f"{old._name} is {new._name}" for old, new in pairs if old._name != new._name]:
        more = ", and so on" * (len(names) > _MOST_NAMES)
        yield f"Nodes have other names than in the log: {', '.join(names[:_MOST_NAMES])}{more}."


def _effects(runner: Runner, state: State, planned: _PlannedStep) -> list[Effect]:
    system, label, move = runner.system, planned.label, planned.step.advance.move
    node = system.ids[planned.step.process] if move.node else None
    if node and label == RECOVER:
        return list(faults.recover(system, state, node, runner.effects))
    if node and label == CRASH:
        return faults.crash(system, state, node)
    if label.kind in FAULTS:
        return [planned.effect]
    if channel := planned.channel:
        taken = FrozenEnvelope(*channel, dict(state.channels)[channel][planned.position])
        return runner.effects(state, system.handler(taken), node, taken)
    methods = system.role_of[node._component].methods if node else system.methods
    return runner.effects(state, next(x for x in methods if x.name == label.name), node)


def _transition(system: System, state: State, planned: _PlannedStep, effect: Effect) -> Transition:
    label, step, _, channel, position = planned
    node = system.ids[step.process] if step.advance.move.node else None
    channels = dict(state.channels)
    if not channel:
        return Transition(label, node, None, effect, apply(system, state, channels, effect))
    taken = FrozenEnvelope(*channel, channels[channel][position])
    leave = system.network.after_loss if label is LOSS else system.network.after_arrival
    rest = channels[channel] = leave(channels[channel], position)
    return Transition(label, node, taken, effect, apply(system, state, channels, effect), rest)


def _outcome(effect: Effect) -> Any:
    """Return what an effect does, apart from the order of its writes."""
    return set(effect.writes), Counter(effect.sends), effect.spends, effect.error


def _late_crashes(run: OrderedRun) -> Iterator[RunStep]:
    """Yield the steps, with each crash that is final as late as the log allows.

    What is sent before it stays in flight. A search can drop that, but cannot bring it back.
    """
    reads_network = any(not isinstance(x, FieldRead) for step in run.steps for x in step.foreign)
    if not run.system.drops_on_send or run.has_one_order or reads_network:
        yield from run.steps
        return
    held: dict[int, list[RunStep]] = {}  # the crash of a node, and the lines that it has later
    for step in run.steps:
        for process, (crash, *_) in list(held.items()):
            reads = (isinstance(x, FieldRead) and x.component == process for x in step.foreign)
            if process != step.process and (any(reads) or run.precedes(crash, step)):
                yield from held.pop(process)
        if step.process in held or step.advance.move.kind == "crash":
            held.setdefault(step.process, []).append(step)
        else:
            yield step
    for steps in held.values():
        yield from steps


def _losses_of_a_copy(steps: list[RunStep]) -> set[RunStep]:
    """Return the losses of a message that arrives later, on a network that keeps copies.

    A loss in the spec takes every copy, so these are no steps of it.
    """
    found, needed = set[RunStep](), set[FrozenEnvelope]()
    for step in reversed(steps):
        move = step.advance.move
        needed.difference_update(map(erase_envelope, step.effect.sends))
        if move.taken and move.kind == RECEIVE:
            needed.add(erase_envelope(move.taken))
        elif move.taken and erase_envelope(move.taken) in needed:
            found.add(step)
    return found


def _depends_on_bounds(step: RunStep) -> SpecError:
    return SpecError(
        "The run cannot be repeated up to here with the budgets that it needs. The spec may "
        "read a setting such as crashes or loss, which the search has to raise.",
        step.event.location,
    )
