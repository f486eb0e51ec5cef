"""Verification conditions. A conjecture is proved if the negation of each is unsatisfiable."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from checker.prover.conjectures import Conjecture
from checker.prover.logic.build import and_, assuming, conjuncts, not_, or_, replace
from checker.prover.logic.terms import FALSE, INT, TRUE, MapSort, Term
from checker.prover.result import NO_EXCEPTION
from checker.prover.solve.first_order import first_order
from checker.prover.solve.smtlib import SmtScript
from checker.prover.translate.python.execution import Certainty
from checker.prover.translate.symbolic.state import BEFORE
from checker.prover.translate.system.steps import SymbolicStep
from checker.prover.translate.system.transition_system import SymbolicSystem

CONSEQUENCE = "any state"  # the step of an obligation that comes from follows_from


class VerificationCondition(NamedTuple):
    """That a step preserves a conjecture or, with no step, that it follows from other ones."""

    name: str  # of the conjecture
    step: SymbolicStep | None
    violation: Term  # the negation of the condition, over the variables of the state before
    is_initial: bool = False

    @property
    def step_name(self) -> str:
        return self.step.name if self.step else CONSEQUENCE

    @property
    def is_trivial(self) -> bool:
        return self.violation is FALSE


def raises(step: SymbolicStep) -> Term:
    """The condition under which a step raises an exception."""
    return or_(*(exception.condition for exception in step.exceptions))


def breaking(step: SymbolicStep, may_raise: bool) -> tuple[Term, Term]:
    """When a step must preserve a conjecture, and when its translation cannot be trusted.

    Without `may_raise`, that the step raises nothing is taken as proved. With it, a proof is of
    runs up to the first exception, and so it may pass over only the steps that surely raise.
    """
    if not may_raise:
        return and_(step.enabled, not_(raises(step))), FALSE
    sure, unknown = (
        or_(*(each.condition for each in step.exceptions if each.certainty is certainty))
        for certainty in (Certainty.SURE, Certainty.UNTRANSLATED)
    )
    return and_(step.enabled, not_(sure)), unknown


def conditions(
    symbolic: SymbolicSystem, conjecture: Conjecture, formula: Term | None, may_raise: bool
) -> Iterator[VerificationCondition]:
    """The conditions of one conjecture, whose translation is `formula`. `no_exception` has none."""
    if formula is None:
        for step in symbolic.start, *symbolic.steps:
            yield VerificationCondition(NO_EXCEPTION, step, raises(step), step is symbolic.start)
    elif conjecture.advice.is_consequence:
        # A step that is not translated may store a value of any type. The induction of a named
        # lemma rules such steps out, and with no lemma this condition has to.
        steps = () if conjecture.advice.names else (symbolic.start, *symbolic.steps)
        unknown = (breaking(step, may_raise)[1] for step in steps)
        yield VerificationCondition(conjecture.name, None, or_(not_(formula), *unknown))
    else:
        yield from by_induction(symbolic, conjecture, formula, may_raise)


def by_induction(
    symbolic: SymbolicSystem, conjecture: Conjecture, formula: Term, may_raise: bool
) -> Iterator[VerificationCondition]:
    earlier = dict(zip(symbolic.variables(BEFORE), symbolic.variables(), strict=True))
    steps = [symbolic.start, *symbolic.steps] if conjecture.is_invariant else symbolic.steps
    for step in steps:
        is_initial = step is symbolic.start
        # An invariant is assumed before the step, so only the conjuncts that change need a proof.
        already = conjuncts(formula) if conjecture.is_invariant and not is_initial else ()
        after = replace(formula, {**earlier, **step.after})
        changed = and_(*(part for part in conjuncts(after) if part not in already))
        happens, is_unknown = breaking(step, may_raise)
        if not conjecture.is_invariant:  # It has no base case, yet it assumes the start's types.
            is_unknown = or_(is_unknown, breaking(symbolic.start, may_raise)[1])
        fails = and_(step.enabled, assuming(step.enabled, and_(happens, not_(changed))))
        yield VerificationCondition(conjecture.name, step, or_(is_unknown, fails), is_initial)


def premises(
    symbolic: SymbolicSystem, vc: VerificationCondition, lemmas: Mapping[str, Term]
) -> list[tuple[str, Term]]:
    """The formulas that are unsatisfiable together if the condition holds, each with a label."""
    named = []
    if not vc.is_initial:
        named = [(f"lemma {name}", formula) for name, formula in lemmas.items()]
    named.append((f"the obligation, negated: {vc.name}, {vc.step_name}", vc.violation))
    used = frozenset().union(*(term.free for _, term in named))
    state = used.intersection(symbolic.variables())
    types = [("a type", fact) for fact in symbolic.well_formed if not state.isdisjoint(fact.free)]
    return [*(("an assumption", fact) for fact in symbolic.scope.facts), *types, *named]


def script(
    symbolic: SymbolicSystem, formulas: Sequence[tuple[str, Term]], notes: Sequence[str] = ()
) -> SmtScript:
    """Lowers labelled formulas to first-order logic, and writes them as SMT-LIB."""
    measures = [each for each in symbolic.variables() if each.sort == MapSort((INT,), INT)]
    useful = [(label, formula) for label, formula in formulas if formula is not TRUE]
    return SmtScript(first_order(useful, measures), notes)
