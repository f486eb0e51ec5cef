"""One random run, a step at a time."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from checker.language.declare import MethodKind
from checker.language.errors import SpecError
from checker.semantics import faults
from checker.semantics.reads import NetworkRead, View
from checker.semantics.runner import Effect
from checker.semantics.states import expect_set, overdrawn_at_start, setup_steps
from checker.semantics.steps import CRASH, DROP, HEAL, LOSS, PARTITION, RECOVER, Label
from checker.simulator.branching import Rng, first_options
from checker.simulator.context import SharedContext
from checker.simulator.counters import Counters, Stats
from checker.simulator.enabled import EXTERNAL, FAIR, UNFAIR, EnabledSet, urgency_of
from checker.simulator.monitor import Failed, RunMonitor
from checker.simulator.state import Candidate, Key, MutableState, Pending

_MOST_STARTS = 1_000
_IDLE_TURNS = 4  # draws for each awake step that change nothing, before its branches are all tried
_MOST_IDLE = 10_000  # of those branches


class RandomStep(NamedTuple):
    """One way in which a candidate can go."""

    candidate: Candidate
    label: Label  # the candidate's own, unless its message is dropped or lost
    effect: Effect
    reads: list[Key]
    rest: Pending | None = None  # what it leaves in its message's channel, if it removes any


class RandomRun:
    """A state, with its enabled steps, its monitor and the steps that led to it."""

    def __init__(
        self, context: SharedContext, state: MutableState, start: "RandomRun | None" = None
    ) -> None:
        self.context, self.system, self.state = context, context.system, state
        self.counters = Counters()
        stats = Stats(self.counters, state, context.steps.labels)
        self.enabled: EnabledSet = EnabledSet(start.enabled if start else None)
        monitor = start.monitor if start else None
        self.monitor: RunMonitor = RunMonitor(context, state, stats, monitor)
        self.setup: list[Effect] = start.setup if start else []  # of the @initial steps
        self.losable: list[Candidate] = [*start.losable] if start else []  # some may have left
        self.steps: list[RandomStep] = []
        self.keeps_steps = True  # which slows Python's collector down
        self.failure: Failed | None = start.failure if start else None  # of the first state
        self._idle = 0  # steps in a row that changed nothing

    def fork(self) -> "RandomRun":
        """Another run from this one's first state, which this one must still be in."""
        return RandomRun(self.context, self.state.fork(), self)

    def try_one(self, at: int, rng: Rng) -> RandomStep | None:
        """Takes the awake candidate at this position, or puts it to sleep if it is not enabled."""
        candidate, state = self.enabled.awake[at], self.state
        if candidate.envelope and not state.is_in_flight(candidate):
            self.enabled.remove(at)
            return None
        reads, is_blocked = state.record_reads(), False
        for step in self.branches(candidate, rng):
            if state.allows(step.effect, candidate.envelope, step.rest):
                self._take_drawn(at, step)
                return step
            is_blocked = True
        if is_blocked:
            self.counters.blocked[candidate.label] += 1
        self.enabled.sleep(at, reads, is_blocked)
        return None

    def _take_drawn(self, at: int, step: RandomStep) -> None:
        candidate, label, effect, reads, rest = step
        if rest is not None and not self.system.network.keeps_copies:
            self.enabled.remove(at)
        method = None if label is DROP or effect.error else candidate.method
        if method and self.context.auditor.is_due(method):
            self._audit(step)
        is_idle = self._is_idle(step)
        self.take(step)
        self._idle = self._idle + 1 if is_idle else 0
        if is_idle and not effect.choices:  # it would do nothing for ever
            self.enabled.sleep(at, [*reads, *_channels(effect)])
        elif self._idle > _IDLE_TURNS * len(self.enabled.awake):
            self._idle = self._idle if self.sleep_if_idle(at) else 0

    def _is_idle(self, step: RandomStep) -> bool:
        """Whether the step would leave the state as it is."""
        effect = step.effect
        if effect.writes or effect.spends or effect.error or step.rest is not None:
            return False
        return all(map(self.state.ignores, effect.sends))

    def sleep_if_idle(self, at: int) -> bool:
        """Puts a candidate to sleep if no branch of it changes the state. That may take long."""
        candidate, reads = self.enabled.awake[at], self.state.record_reads()
        if not candidate.envelope or self.state.is_in_flight(candidate):
            for count, step in enumerate(self.branches(candidate, first_options)):
                if count > _MOST_IDLE or not self._is_idle(step):
                    return False
                reads += _channels(step.effect)
        self.enabled.sleep(at, reads)
        return True

    def branches(
        self, candidate: Candidate, rng: Rng, preferred: Sequence[int] = ()
    ) -> Iterator[RandomStep]:
        """The ways in which a candidate can go now, in a random order."""
        system, state, draw = self.system, self.state, self.context.runner.draw
        label, node, envelope = candidate.label, candidate.node, candidate.envelope
        effects: Iterable[Effect] = ()
        if envelope and not faults.can_reach(system, state, envelope):
            label, effects = DROP, faults.drop(system)
        elif label is HEAL:
            effects = faults.heal(system, state)
        elif label is RECOVER and node:
            effects = faults.recover(system, state, node, partial(draw, rng, preferred))
        elif candidate.method and (
            envelope or not node or not faults.is_down(state, node._component)
        ):
            effects = draw(rng, preferred, state, candidate.method, node, envelope)
        for effect in effects:
            rest = envelope and state.rest_after(candidate)
            yield RandomStep(candidate, label, effect, state.reads, rest)

    def _audit(self, step: RandomStep) -> None:
        """Audits a step. Its reads are set aside, so that no run depends on when it is audited."""
        auditor, candidate = self.context.auditor, step.candidate
        self.state.record_reads()
        assert candidate.method
        auditor.method, auditor.script = candidate.method, step.effect.script
        view: View = self.state
        if candidate.node and step.label is RECOVER:
            view = faults.as_up(view, candidate.node)
        auditor.effects(view, candidate.method, candidate.node, candidate.envelope)

    def take(self, step: RandomStep) -> None:
        """Takes a step that is enabled, and raises Failed if a property is then false."""
        candidate, label, effect, _, rest = step
        state, enabled = self.state, self.enabled
        if self.keeps_steps:
            self.steps.append(step)
        if effect.error:
            raise Failed(None, (), effect.error)
        number = self.counters.steps + 1
        self._add_arrivals(state.apply(effect, candidate.envelope, rest, number))
        if label is PARTITION:
            enabled.add(self.context.heal)
        elif label is CRASH and self.system.recovery and candidate.node:
            enabled.add(self.context.recovery(candidate.node))
        changes = state.changes(
            enabled.watch_lists.watches_network or self.monitor.watch_lists.watches_network
        )
        enabled.wake(changes)
        changes += self.counters.note(label, effect)
        self.monitor.after_step(changes, number)

    def _add_arrivals(self, arrivals: list[Candidate]) -> None:
        if self.system.values[LOSS.name]:
            self.losable += arrivals
        if self.system.network.is_queue:
            queues = map(self.state.channels.get, self.state.old_channels)
            arrivals = [queue[0] for queue in queues if queue]
        for arrival in arrivals:
            self.enabled.add(arrival)

    def check_quiescence(self) -> None:
        """Judges liveness and deadlock, if no fair step is left that could change their outcome."""
        counts = self.enabled.counts
        if not counts[FAIR] and self.monitor.stop is not MethodKind.CONSTRAINT:
            self.monitor.check_quiescent(is_terminal=not counts[UNFAIR])

    def check_last_state(self) -> None:
        """Like `check_quiescence`, for a run that ends with awake steps that may all be idle."""
        awake = self.enabled.awake
        if self.monitor.is_unfulfilled:
            for at in reversed(range(len(awake))):
                urgency = urgency_of(awake[at].label)
                is_busy = urgency < EXTERNAL and not self.sleep_if_idle(at)
                if is_busy and urgency is FAIR:
                    return
        self.check_quiescence()

    def set_up(self, rng: Rng) -> bool:
        """Runs the @initial steps. False if one rules out what those before it chose."""
        for method, id in setup_steps(self.system):
            self.context.poll()
            self.state.record_reads()
            effect = next(self.context.runner.draw(rng, (), self.state, method, id), None)
            if effect is None:
                return False
            if effect.error or not self.state.allows(effect, None, None):
                raise effect.error or overdrawn_at_start(method)
            self.setup.append(effect)
            self._add_arrivals(self.state.apply(effect, None, None, 0))
        expect_set(self.system, self.state.local_states)
        return True

    def examine_first_state(self, rng: Rng) -> None:
        """Judges the first state and finds its steps, once for all the runs that start from it."""
        try:
            self.monitor.begin()
        except Failed as failure:
            self.failure = failure
        for candidate in self.context.actions:
            self.context.poll()
            self.enabled.add(candidate)
            reads = self.state.record_reads()
            if next(self.branches(candidate, rng), None) is None:
                self.enabled.sleep(-1, reads)


def _channels(effect: Effect) -> list[Key]:
    return [NetworkRead(object, send.sender, send.to) for send in effect.sends]


def first_state(context: SharedContext, rng: Rng) -> RandomRun:
    """A run that is in a random initial state."""
    for _ in range(_MOST_STARTS):
        run = RandomRun(context, MutableState(context.system))
        if run.set_up(rng):
            return run
        if not any(effect.choices for effect in run.setup):
            break
    message = f"The @initial steps ruled out every start, in up to {_MOST_STARTS:,} random tries."
    raise SpecError(message, setup_steps(context.system)[len(run.setup)][0].location)
