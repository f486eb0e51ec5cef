"""Runs the search in ever larger families and instances, and proposes what it finds."""

from collections.abc import Collection, Iterator, Mapping
from functools import cache, partial
from typing import Any

from checker.language.declare import FieldKind
from checker.prover import obligations
from checker.prover.cti import replay
from checker.prover.induction import Induction
from checker.prover.inference.candidates import Candidates, families
from checker.prover.inference.claims import SIZES, BoundedProver, Claim, closure
from checker.prover.inference.expressions import Expressions
from checker.prover.inference.fragments import Names, Translator, unused
from checker.prover.inference.instance import ClauseTranslator
from checker.prover.inference.samples import Sampler
from checker.prover.inference.search import Search
from checker.prover.inference.sorts import Sorts
from checker.prover.inference.source import (
    LemmaSource,
    clause_lines,
    goal_text,
    lemma_text,
    name_for,
)
from checker.prover.options import ProofOptions
from checker.prover.result import Ending, Obligation, Status
from checker.prover.translate.system.transition_system import SymbolicSystem

_FIRST_TURN = 100  # failed obligations that a family gets before the next one has its turn


class Proposal:
    """Clauses that are inductive in a bounded instance, with the conjectures that they support."""

    def __init__(self, roots: Collection[Claim], taken: Collection[str]) -> None:
        self.names: dict[Claim, str] = {}
        for claim in closure(roots):
            if claim.clause:
                self.names[claim] = unused(name_for(claim.clause), {*taken, *self.names.values()})
            elif claim.conjecture:
                self.names[claim] = claim.conjecture.name
        self.uses = {x: [self.names[each] for each in x.uses] for x in self.names}
        # An obligation at the largest size has its last chance, so Z3 must have its full time.
        self.needs_patience = any(len(SIZES) - 1 in each.sizes.values() for each in self.names)
        self.lemmas = [name for claim, name in self.names.items() if claim.clause]


class Proposer:
    """Infers lemmas for some goals. The caller has each proposal judged, and says how it fared."""

    def __init__(
        self,
        symbolic: SymbolicSystem,
        induction: Induction,
        goals: Collection[str],
        options: ProofOptions,
    ) -> None:
        resize, conjectures, formulas = (
            induction.subject.resize,
            induction.conjectures,
            induction.formulas,
        )
        self._symbolic, self._resize, self._options = symbolic, resize, options
        self._conjectures, self._names, self._goals = conjectures, Names(), goals
        system = symbolic.vocabulary.system
        self._taken = {*conjectures, *dir(system.spec), *system.settings}
        self._taken.update(each.name for role in system.roles for each in role.methods)
        # A saved lemma shares a file with the user's, so it must not hide a name that they use.
        self._taken.update(x for each in induction.subject.lemmas.modules for x in vars(each))
        given = []
        for name, each in conjectures.items():
            if name in goals or (each.is_lemma and name in formulas):
                found = obligations.conditions(symbolic, each, formulas.get(name), may_raise=True)
                invariant = formulas[name] if each.is_invariant else None
                given.append(Claim(list(found), None, each, invariant))
        if any(each.is_lemma and not each.is_declared for each in conjectures.values()):
            _keep_proved(given, induction.survey())
        sorts = Sorts(symbolic, formulas.values())
        expressions = cache(partial(Expressions, symbolic, sorts, self._names))
        sampler = Sampler(symbolic, resize, options.seed)
        translator = ClauseTranslator(Translator(symbolic.vocabulary, self._names))
        self._candidates = Candidates(expressions, sampler, options)
        ids = expressions(False).uses_of_ids
        self._families, self._prover = (
            families(ids),
            BoundedProver(symbolic, translator, options, ids),
        )
        wanted = [x for x in given if x.conjecture and x.conjecture.name in goals]
        self._search = Search(
            symbolic, given, wanted, self._candidates, sampler, translator, self._prover
        )
        self._proved: list[Claim] = []
        self._runs_checked = 0
        self.hints: list[dict[str, Any]] = []  # the settings of runs that break a goal

    @property
    def unproved(self) -> list[str]:
        proved = [each.conjecture.name for each in self._proved if each.conjecture]
        return [name for name in self._goals if name not in proved]

    @property
    def ending(self) -> Ending:
        """Why there are no more proposals."""
        if not self.unproved:
            return Ending.PROVED
        if self.hints:
            return Ending.FALSE
        return Ending.GAVE_UP if self._search.has_given_up else Ending.NO_PROOF

    @property
    def progress(self) -> str:
        count = sum(bool(each.clause) for each in closure(self._search.goals))
        family = self._families.index(self._candidates.family) + 1
        return f"inferring, in family {family} of {len(self._families)}, with {count} lemmas"

    def proposals(self) -> Iterator[Proposal | None]:
        """Yields None after each bit of work, and a proposal whenever more goals seem proved."""
        search, left, turn = self._search, list(self._families), _FIRST_TURN
        while left:
            for family in list(left):
                is_promising = True
                while is_promising and self._open:
                    search.start(family, self._proved)
                    end = search.failures + turn
                    while search.failures < end:
                        yield None
                        self._check_runs()
                        if not search.advance():
                            left = [each for each in left if each != family]
                            break
                    settled = [each for each in search.goals if search.is_settled(each)]
                    new = [each for each in settled if each not in self._proved]
                    if new:
                        self._prover.shrink(settled)
                        yield Proposal(settled, self._taken)
                    # A goal that was refused has another try, and one that was proved may help.
                    is_promising = any(x.invariant or x not in self._proved for x in new)
                if not self._open:
                    return
            turn *= 3

    def judged(self, proposal: Proposal, failure: tuple[str, int] | None) -> None:
        """Notes that Houdini proved a proposal, or else which obligation failed first.

        That one is tried again in a larger instance, where it may have a counterexample.
        """
        if failure is None:
            self._proved = list(proposal.names)
            return
        claim = next(each for each, name in proposal.names.items() if name == failure[0])
        at = min(failure[1], len(claim.conditions) - 1)
        if claim.sizes[at] == len(SIZES) - 1 or claim in self._proved:
            self._proved = [each for each in self._proved if claim not in closure([each])]
            self._search.bar(claim)
        else:
            claim.sizes[at] += 1
            del claim.cores[at]

    def partial(self) -> Proposal:
        """The goals that seem proved, with the inductive clauses that the others have needed."""
        search = self._search
        helpful = [each for goal in self._open for each in (goal, *goal.uses)]
        return Proposal([*self._proved, *filter(search.is_settled, helpful)], self._taken)

    def source(self, proposal: Proposal, unadvised: Collection[str] = ()) -> LemmaSource:
        """A proposal as Python. The `unadvised` conjectures may assume every lemma."""
        spec = self._names.of(self._symbolic.vocabulary.system.spec)
        lemmas, goals = [], []
        for claim, name in proposal.names.items():
            uses = [x for x in proposal.uses[claim] if not self._is_declared(x)]
            if claim.clause:
                advice = None if name in unadvised else uses
                lemmas.append(lemma_text(name, spec, advice, clause_lines(claim.clause)))
            elif proposal.lemmas and name not in unadvised and self._takes_advice(claim):
                goals.append(goal_text(spec, name, uses))
        return LemmaSource(
            "\n\n\n".join(filter(None, [*lemmas, "\n".join(goals)])), self._names.classes
        )

    def counterexample(self) -> Obligation | None:
        """A counterexample to the induction of a goal, which no candidate excluded."""
        for claim, (vc, model) in self._search.stuck.items():
            failure = claim in self._open and replay(self._symbolic, self._resize, vc, (), model)
            if failure:
                return Obligation(vc.name, vc.step_name, Status.FAILED, failure=failure)
        return None

    @staticmethod
    def _takes_advice(claim: Claim) -> bool:
        is_declared = claim.conjecture and claim.conjecture.is_declared
        return not is_declared and any(vc.step and not vc.is_trivial for vc in claim.conditions)

    def _is_declared(self, name: str) -> bool:
        return name in self._conjectures and self._conjectures[name].is_declared

    @property
    def _open(self) -> list[Claim]:
        return [each for each in self._search.goals if each not in self._proved]

    def _check_runs(self) -> None:
        """Gives up a goal that is false where a random run has ended, and notes the settings."""
        states = self._candidates.last_states[self._runs_checked :]
        self._runs_checked += len(states)
        for steps, state in states:
            system = steps.system
            for goal in self._open:
                assert goal.conjecture
                name, is_invariant = goal.conjecture.name, goal.conjecture.is_invariant
                properties = [x for x in system.properties if x.name == name and is_invariant]
                if any(steps.runner.evaluate(each, state) is not True for each in properties):
                    self._search.bar(goal, is_false=True)
                    spent = dict(zip(system.budget_names, state.spent, strict=True))
                    own = {
                        x: n
                        for x, n in spent.items()
                        if system.settings[x].kind is FieldKind.BUDGET
                    }
                    self.hints.append(
                        {x: system.values[x] for x in self._symbolic.scope.open} | own
                    )


def _keep_proved(
    given: Collection[Claim], proved: Mapping[str, Mapping[int, frozenset[str]]]
) -> None:
    """Spares the search what the user's lemmas prove already, which can be slow in an instance."""
    claims = {each.conjecture.name: each for each in given if each.conjecture}
    for name, claim in claims.items():
        for at, assumed in proved[name].items():
            if assumed <= claims.keys():
                claim.cores[at] = [each for other, each in claims.items() if other in assumed]
