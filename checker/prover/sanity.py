"""The sanity check of a proof: random runs in Python, which must agree with what Z3 proved.

The check guards against a bug in the translator, and against a proof that is vacuous because its
assumptions contradict each other or because no run reaches a witness.
"""

import itertools
import random
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from checker.audit.runner import AuditedRunner
from checker.language.declare import MethodKind
from checker.language.errors import SpecError
from checker.language.system import Property, System
from checker.limits.interrupts import Deadline
from checker.prover.encode import ShapeMismatch, encode, encode_settings, evaluate
from checker.prover.logic.ground import Unbounded
from checker.prover.logic.terms import FALSE, Term
from checker.prover.options import ProofOptions
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.system.transition_system import SymbolicSystem
from checker.runs.run import Run, describe_run_in_full
from checker.runs.walk import Enabled, random_walk
from checker.semantics.states import State, Transition, initial_states, transitions
from checker.semantics.steps import Steps

_STARTS, _LENGTH, _MOST_STEPS = 50, 60, 1_500
_CHECKED_STEPS = 100
_CHECK_SECONDS, _WITNESS_SECONDS = 0.4, 3  # so that a large default size does not delay a proof


@dataclass
class SanityCheck:
    """What the random runs found."""

    witnesses: dict[str, Run] = field(default_factory=dict)
    doubt: str | None = None  # what contradicts the proof, if anything does
    error: SpecError | None = None  # that a step raised
    last_state: State | None = None


def check_random_runs(
    system: System, proved: Collection[str], wanted: Collection[str], options: ProofOptions
) -> SanityCheck:
    """Checks the proved properties along random runs, and looks for the wanted witnesses."""
    runner, found = AuditedRunner(system), SanityCheck()
    properties = [prop for prop in system.properties if prop.name in proved]
    witnesses = [prop for prop in system.properties if prop.name in wanted]
    timer = Deadline(None)
    walk = _prefixes(Steps(runner), random.Random(options.seed))
    for count, (start, path) in enumerate(itertools.islice(walk, _MOST_STEPS)):
        *_, before, state = None, start, *(each.target for each in path)
        assert state
        spent = timer.elapsed
        is_checked = not count or (count < _CHECKED_STEPS and spent < _CHECK_SECONDS)
        if not is_checked and (not witnesses or spent > options.allow(_WITNESS_SECONDS)):
            break
        if path and (error := path[-1].effect.error):
            found.error = error
            break
        found.last_state = state
        for prop in properties:
            if not (is_checked and _applies(prop, before)):
                continue
            if runner.evaluate(prop, state, before) is not True:
                found.doubt = f"a run breaks {prop.name}"
        for prop in witnesses:
            if runner.evaluate(prop, state) is True:
                found.witnesses[prop.name] = describe_run_in_full(system, start, path)[0]
        witnesses = [prop for prop in witnesses if prop.name not in found.witnesses]
    return found


def _applies(prop: Property, before: State | None) -> bool:
    return prop.method.kind is MethodKind.INVARIANT or before is not None


def _prefixes(steps: Steps, rng: random.Random) -> Iterator[tuple[State, list[Transition]]]:
    """Yields every prefix of one random run after another, as its first state and transitions."""
    starts = list(itertools.islice(initial_states(steps), _STARTS))
    while True:
        start = rng.choice(starts)
        path: list[Transition] = []
        yield start, path
        for each in itertools.islice(random_walk(start, partial(_enabled, steps), rng), _LENGTH):
            path.append(each)
            yield start, path


def _enabled(steps: Steps, state: State) -> Enabled:
    """The transitions that change the state or raise. A proof lifts constraints, so none blocks."""
    enabled: Enabled = {}
    for each in transitions(steps, state):
        if each.target and (each.target != state or each.effect.error):
            enabled.setdefault((each.label, each.node), []).append(each)
    return enabled


def contradiction(
    symbolic: SymbolicSystem, system: System, state: State, formulas: Mapping[str, Term]
) -> str | None:
    """Says which assumption or proved formula is false in this reachable state, if any is."""
    facts = [("the assumptions", fact) for fact in (*symbolic.scope.facts, *symbolic.well_formed)]
    deadline = Deadline(_CHECK_SECONDS)
    try:
        binding = encode_settings(symbolic, system) | encode(symbolic, system, state)
        for name, fact in (*facts, *formulas.items()):
            if evaluate(fact, binding, deadline) is FALSE:
                return f"the translation of {name} is false in a state that a run reaches"
    except ShapeMismatch:
        return "a run reaches a value that the translation has no type for"
    except (Unbounded, OutsideSubset, RecursionError):
        pass  # the state is too large to evaluate the formulas in the time
    return None
