"""Judges a spec's invariants and step properties on the orders that a log allows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from checker.language.errors import SpecError
from checker.language.system import Property
from checker.limits.interrupts import Stopped
from checker.semantics.monitor import PropertyMonitor, explain
from checker.semantics.reads import NetworkRead, Read, View
from checker.semantics.runner import PropertyValue, Runner
from checker.verifier.conform import critical_sections
from checker.verifier.conform.choices import MANY_BRANCHES
from checker.verifier.conform.cuts import Cell, CutLattice, CutSearch, StateAfter
from checker.verifier.conform.fit import Fit
from checker.verifier.conform.interleavings import Interleavings
from checker.verifier.conform.ordered_run import OrderedRun
from checker.verifier.conform.replay import RunStep

# The default budgets. That of cuts grows as the search advances, so that a hopeless one ends early.
_CUTS, _CUTS_PER_STEP = 200_000, 20
_STATES, _STATES_PER_LINE = 30_000, 5
_STATES_OF_RIVALS, _MOST_STEPS_FOR_RIVALS = 2_000, 200  # of the other runs that fit
# Beyond this many cuts, or steps to interleave, a proof is likely to be quicker than the search.
_CUTS_BEFORE_PROOF, _CUTS_PER_STEP_BEFORE_PROOF, _STEPS_BEFORE_PROOF = 20_000, 2, 500
_PROOF_SECONDS = 20


@dataclass
class ViolatingOrder:
    """An order of steps that the log allows, after which a property is false."""

    prop: Property
    steps: list[RunStep]  # from the start
    notes: list[str]
    reads: set[Read]
    later: list[RunStep] = field(default_factory=list)  # the next steps that change what it read
    is_guess: bool = False

    def changes_reads(self, step: RunStep) -> bool:
        if any(write.variable in self.reads for write in step.effect.writes):
            return True
        envelopes = [*step.effect.sends, *filter(None, [step.advance.move.taken])]
        return any(x.covers(y) for x in self.reads if isinstance(x, NetworkRead) for y in envelopes)


@dataclass
class SafetyResult:
    """What was found for one invariant or step property."""

    violation: ViolatingOrder | None = None
    covered: int | None = None  # if the search gave up, the number of steps covered in every order
    limit: str | None = None  # what ended the search
    is_one_run: bool = False  # other runs fit the log too, and were not all tried
    is_proved: bool = False  # the prover showed it for every run, in place of a search

    def stop_at(self, covered: int, limit: str) -> None:
        if self.covered is None or covered < self.covered:
            self.covered, self.limit = covered, limit


class _OrderDependentRead(Exception):
    """Raised when a property reads a ghost whose value depends on the order of steps."""


class SafetyChecker:
    """Judges safety properties on a run: by its cuts, by its interleavings, or by a proof."""

    def __init__(
        self, run: OrderedRun, fit: Fit, max_states: int | None, prover: Callable[..., bool]
    ) -> None:
        self._run, self._fit, self._moves = run, fit, fit.moves()
        self._moves.most_branches = MANY_BRANCHES
        self._watchdog, self._max_states = self._moves.watchdog, max_states
        self._prover, self._proofs = prover, dict[str, bool]()
        self._chain, self._lattice = CutLattice(run, True), CutLattice(run, False)
        self._plain = Runner(run.system)
        self._reads: list[tuple[str, set[Read]]] = []  # of each monitor, with its property's name

    def _monitor(self, runner: Runner, prop: Property) -> PropertyMonitor:
        monitor = PropertyMonitor(runner, prop)
        self._reads.append((prop.name, monitor.reads))
        return monitor

    def has_read_ghost(self, name: str) -> bool:
        reads = {read for each, own in self._reads if each == name for read in own}
        return any(map(self._run.involves_ghost, reads))

    @cached_property
    def _watching(self) -> Runner:
        return critical_sections.watching(self._run)

    def on_one_order(self, properties: Sequence[Property]) -> dict[str, SafetyResult]:
        """Judge each property on the order in which the run was found."""
        found = {prop.name: SafetyResult() for prop in properties}
        for prop in properties:
            self._search(self._monitor(self._plain, prop), self._chain, found[prop.name])
            found[prop.name].is_one_run = self._fit.has_guess
        return found

    def on_every_order(self, properties: Sequence[Property]) -> dict[str, SafetyResult]:
        """Judge each property on every order that the log allows, as far as the budget goes.

        Steps are interleaved anew only if the whole log fits, since otherwise no order can be shown
        to fit to the end.
        """
        has_guess = self._fit.has_guess
        found = {prop.name: SafetyResult(is_one_run=has_guess) for prop in properties}
        racing = [prop for prop in properties if not self._on_cuts(prop, found[prop.name])]
        if self._fit.is_whole:
            steps = len(self._run.steps)
            if steps > _STEPS_BEFORE_PROOF:
                racing = [x for x in racing if found[x.name].violation or not self._is_proved(x)]
            budget = (self._max_states, 0) if self._max_states else (_STATES, _STATES_PER_LINE)
            self._interleave(racing, found, budget, is_needed=True)
            is_open = has_guess or not all(step.advance.first for step in self._run.steps)
            if is_open and steps <= _MOST_STEPS_FOR_RIVALS:
                self._interleave(list(properties), found, (_STATES_OF_RIVALS, 0), is_needed=False)
        for name in filter(self._proofs.get, found):
            found[name].is_proved, found[name].is_one_run = True, False
        return found

    def _is_proved(self, prop: Property) -> bool:
        """Return whether the prover shows a property, which then holds on every order."""
        if prop not in self._run.system.properties or self._run.log.start:
            return False  # A proof is about the runs from the spec's own initial states.
        seconds = min(_PROOF_SECONDS, self._watchdog.deadline.left)
        if prop.name not in self._proofs and seconds > 0:
            self._watchdog.task = f"proving {prop.name}"
            self._proofs[prop.name] = self._prover(prop.name, self._run.faults, seconds)
        return self._proofs.get(prop.name, False)

    def _on_cuts(self, prop: Property, found: SafetyResult) -> bool:
        """Judge a property on the consistent cuts, and return whether they cover all orders.

        If they do not, the property has been judged on one order.
        """
        run, monitor = self._run, self._monitor(self._plain, prop)
        if run.has_one_order or run.has_real_race:
            self._search(monitor, self._chain, found)
            return run.has_one_order
        if prop.node and self._is_local(monitor, found):
            return True
        runner = self._plain if monitor.is_on_steps else self._watching
        try:
            is_done = self._search(self._monitor(runner, prop), self._lattice, found)
            is_settled = True
        except _OrderDependentRead:
            is_settled = is_done = False
        if not is_done:  # The property may still fail later, on the one order that is known.
            self._search(monitor, self._chain, found)
        return is_settled

    def _is_local(self, monitor: PropertyMonitor, found: SafetyResult) -> bool:
        """Judge a property that reads only its own node, and return whether it is one.

        Such a property goes through the same values in every order.
        """
        value: PropertyValue = True
        for cell, value in self._values(monitor, self._chain, found):
            is_unseen_step = monitor.is_on_steps and not cell.step
            if not monitor.is_local or (value is not True and is_unseen_step):
                return False
            if value is not True:
                break
        is_own = all(map(self._run.is_own, monitor.reads))
        return is_own and (value is True or self._search(monitor, self._chain, found))

    def _values(
        self, monitor: PropertyMonitor, lattice: CutLattice, found: SafetyResult
    ) -> Iterator[tuple[Cell, PropertyValue]]:
        """Yield each cell with the property's value on it, until the budget ends.

        For a step property, a cell with no step stands for the steps that change nothing it read.
        """
        run, name = self._run, monitor.prop.name
        reads = 0
        for count, cell in enumerate(CutSearch(lattice)):
            if self._watchdog.reason:
                return found.stop_at(max(cell.position, 0), self._watchdog.reason)
            if not count % 1_024:
                self._watchdog.task = f"{name}, step {cell.position + 1:,} of {len(run.steps):,}"
                is_long = count > _CUTS_BEFORE_PROOF + _CUTS_PER_STEP_BEFORE_PROOF * cell.position
                if is_long and not lattice.is_chain and self._is_proved(monitor.prop):
                    return None
            budget = self._max_states or _CUTS + _CUTS_PER_STEP * cell.position
            if count >= budget and not lattice.is_chain:
                return found.stop_at(cell.position, f"the limit of {budget:,} cuts was reached")
            value = monitor.value(StateAfter(cell, lattice) if cell.step else cell, cell)
            if len(monitor.reads) > reads and not lattice.is_chain:
                reads = len(monitor.reads)
                if not all(map(run.is_settled, monitor.reads)):
                    raise _OrderDependentRead
            if monitor.is_on_steps and not cell.step:
                cell.add_edges()
            yield cell, value
        return None

    def _search(self, monitor: PropertyMonitor, lattice: CutLattice, found: SafetyResult) -> bool:
        """Look for a cut that violates a property, and return whether the search finished."""
        own = SafetyResult()
        for cell, value in self._values(monitor, lattice, own):
            if value is True:
                continue
            if monitor.is_on_steps and not cell.step:
                cell.step = cell.other_step()
                if not cell.step:
                    continue
            steps = [*lattice.steps_in(cell.low), *filter(None, [cell.step])]
            after: View = StateAfter(cell, lattice) if cell.step else cell
            later = [] if lattice.is_chain else [x for x in cell.next_steps if x is not cell.step]
            violation = self._violation(monitor.prop, value, after, cell, steps)
            violation.later = later
            if not found.violation or len(steps) < len(found.violation.steps):
                found.violation = violation
            return True
        if own.covered is not None and own.limit:
            found.stop_at(own.covered, own.limit)
        return own.covered is None

    def _interleave(
        self,
        properties: list[Property],
        found: dict[str, SafetyResult],
        budget: tuple[int, int],
        is_needed: bool,
    ) -> None:
        """Judge properties by taking the steps again in each order.

        Without `is_needed`, the orders are covered already, and it tries other runs that fit.
        """
        properties = [prop for prop in properties if not found[prop.name].violation]
        if not properties:
            return
        search = Interleavings(self._moves, self._run, self._fit.starts, not is_needed)
        limit = "the limit on states was reached"
        monitors = [self._monitor(self._plain, prop) for prop in properties]
        try:
            for each in search.failures(monitors, *budget):
                prop = each.monitor.prop
                violation = self._violation(prop, each.value, each.after, each.before, each.steps)
                violation.is_guess, found[prop.name].violation = each.is_guess, violation
        except Stopped as stop:
            limit = str(stop)
        for prop in properties:
            result = found[prop.name]
            if search.is_complete:
                if not (is_needed or self._moves.has_skipped_choices):
                    result.is_one_run = False
            elif is_needed and not (result.violation or self._is_proved(prop)):
                result.stop_at(self._steps_in(search.lines_covered), limit)

    def _steps_in(self, lines: int) -> int:
        """Return how many of the run's first steps explain fewer than this many lines in all."""
        for step in self._run.steps:
            lines -= bool(step.advance.move.entry) + sum(map(bool, step.advance.sends))
            if lines <= 0:
                return step.position
        return len(self._run.steps) - 1

    def _violation(
        self, prop: Property, value: PropertyValue, after: View, before: View, steps: list[RunStep]
    ) -> ViolatingOrder:
        if isinstance(value, SpecError):
            value.message += f" This is at {steps[-1].event.location}." if steps else ""
            raise value
        found = explain(self._plain, prop, after, before)
        return ViolatingOrder(prop, steps, found.notes, found.reads | found.reads_before)
