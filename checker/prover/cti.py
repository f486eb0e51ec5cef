"""Finds a counterexample to induction (CTI) in a small model, and replays it in Python."""

import dataclasses
import itertools
from collections.abc import Callable, Collection, Mapping
from typing import Any

from checker.language.declare import MethodKind
from checker.language.errors import SpecError
from checker.language.spec import listening
from checker.language.system import Property, System
from checker.limits.interrupts import Deadline
from checker.prover import obligations
from checker.prover.encode import decode, decode_settings
from checker.prover.finite_models import ModelFinder
from checker.prover.logic.ground import Unbounded
from checker.prover.logic.terms import Term
from checker.prover.obligations import VerificationCondition
from checker.prover.options import ProofOptions
from checker.prover.result import NO_EXCEPTION, CounterexampleToInduction
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.system.transition_system import SymbolicSystem
from checker.runs.run import describe_run_in_full
from checker.runs.snapshots import Snapshotter
from checker.runs.values_read import values_read
from checker.semantics.runner import Runner
from checker.semantics.states import State, Transition, initial_states, transitions
from checker.semantics.steps import FAULTS, Steps

# The most nodes in a role, and the most members of a set or messages of a kind.
Sizes = tuple[tuple[int, int], ...]
SMALL, MEDIUM, LARGE = ((2, 1),), ((3, 1), (3, 2)), ((4, 3), (6, 1), (9, 1))
_MOST_STARTS = 2_000
Resize = Callable[[Mapping[str, Any]], System]


def find_cti(
    symbolic: SymbolicSystem,
    resize: Resize,
    options: ProofOptions,
    vc: VerificationCondition,
    lemmas: dict[str, Term],
    sizes: Sizes,
) -> CounterexampleToInduction | None:
    """A small state in which the lemmas hold and the condition fails, if Z3 finds one."""
    formulas = [term for _, term in obligations.premises(symbolic, vc, lemmas)]
    if not vc.is_initial:
        formulas += symbolic.well_formed
    deadline = Deadline(options.solver_timeout)
    for width, members in sizes:
        if (seconds := deadline.left) <= 0:
            break
        finder = ModelFinder(width, members)
        try:
            binding = finder.state(symbolic)
            model = finder.solve(formulas, binding, options.allow(seconds))
            if model and (found := replay(symbolic, resize, vc, lemmas.keys(), model)):
                return found
        except (Unbounded, OutsideSubset, SpecError, RecursionError):
            pass  # at this size there is no state to show
    return None


def replay(
    symbolic: SymbolicSystem,
    resize: Resize,
    vc: VerificationCondition,
    lemmas: Collection[str],
    model: dict[Term, Term],
) -> CounterexampleToInduction | None:
    """The counterexample that a model stands for, if the Python steps and properties confirm it."""
    settings = decode_settings(symbolic, model)
    system = resize(settings)
    system.lift_bounds()
    python = _CtiReplay(system, vc, settings)
    if vc.is_initial:
        return python.start()
    state = decode(symbolic, system, model)
    invariants = (x.name for x in system.properties if x.method.kind is MethodKind.INVARIANT)
    false = tuple(name for name in dict.fromkeys(invariants) if python.broken(name, state))
    if not set(false).isdisjoint(lemmas):
        return None
    found = python.step(state) if vc.step else python.failure(state, None)
    return found and dataclasses.replace(found, excluded_by=false)


class _CtiReplay:
    """Runs the real steps and properties to confirm that a verification condition fails."""

    def __init__(
        self, system: System, vc: VerificationCondition, settings: Mapping[str, Any]
    ) -> None:
        self.system, self.vc, self.settings = system, vc, settings
        self.runner = Runner(system)
        self.steps = Steps(self.runner)

    def broken(
        self, name: str, state: State, before: State | None = None
    ) -> tuple[Property, list[str]] | None:
        """The property of this name that is not true in the state, with the notes that it left."""
        for prop in (each for each in self.system.properties if each.name == name):
            with listening() as notes:
                answer = self.runner.evaluate(prop, state, before)
            if answer is not True:
                return prop, [str(answer)] if isinstance(answer, SpecError) else notes
        return None

    def failure(self, state: State, before: State | None) -> CounterexampleToInduction | None:
        if not (broken := self.broken(self.vc.name, state, before)):
            return None
        prop, notes = broken
        after = Snapshotter(self.system)(state)
        reads = values_read(self.runner, [prop], state, before)
        return CounterexampleToInduction(
            prop.name,
            self.settings,
            after=after,
            node=prop.node,
            notes=tuple(notes),
            reads=reads.values,
            conjuncts=reads.conjuncts,
        )

    def start(self) -> CounterexampleToInduction | None:
        try:
            starts = list(itertools.islice(initial_states(self.steps), _MOST_STARTS))
        except SpecError as error:
            if self.vc.name != NO_EXCEPTION:
                raise
            return self._exception(error)
        return next(filter(None, (self.failure(start, None) for start in starts)), None)

    def step(self, state: State) -> CounterexampleToInduction | None:
        for each in transitions(self.steps, state):
            if not (each.target and _is_step(each, self.vc.step_name)):
                continue
            if found := self._taking(state, each):
                run, _ = describe_run_in_full(self.system, state, [each])
                return dataclasses.replace(found, before=run.states[0], step=run.steps[0], run=run)
        return None

    def _taking(self, state: State, transition: Transition) -> CounterexampleToInduction | None:
        error = transition.effect.error
        if error and self.vc.name == NO_EXCEPTION:
            return self._exception(error)
        return None if error or not transition.target else self.failure(transition.target, state)

    def _exception(self, error: Exception) -> CounterexampleToInduction:
        return CounterexampleToInduction(NO_EXCEPTION, self.settings, notes=(str(error),))


def _is_step(transition: Transition, name: str) -> bool:
    """Whether a transition may be the symbolic step of this name. Only faults have a space."""
    label = transition.label
    return label.kind in FAULTS if " " in name else str(label) == name
