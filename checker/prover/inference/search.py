"""Searches for clauses that make some conjectures inductive in a bounded instance.

It is Houdini with the candidates made on demand. A counterexample to induction adds the clauses
that exclude it. If none does, its successors count as samples, and the claims that they break are
dropped. Only a clause in the unsatisfiable core of a needed obligation gets obligations of its own,
so one that is true but beside the point costs little.
"""

import contextlib
import itertools
from collections.abc import Collection

from checker.language.errors import SpecError
from checker.prover import obligations
from checker.prover.encode import Binding, decode, decode_settings
from checker.prover.inference.candidates import Candidates, Family
from checker.prover.inference.claims import NO_FORMULA, SIZES, BoundedProver, Claim, closure
from checker.prover.inference.clauses import Clause
from checker.prover.inference.expressions import Binder
from checker.prover.inference.instance import ClauseTranslator
from checker.prover.inference.samples import Sample, Sampler, successors
from checker.prover.logic.terms import TRUE
from checker.prover.obligations import VerificationCondition
from checker.prover.translate.system.transition_system import SymbolicSystem

_MOST_NEW = 16  # clauses that one counterexample adds
_FEW_STATES = 6
_PATIENCE = 50  # failed obligations, after which other goals no longer assume an open one


class Search:
    """The state of the search. Call `start`, and then `advance` until it returns False."""

    def __init__(
        self,
        symbolic: SymbolicSystem,
        given: Collection[Claim],
        goals: Collection[Claim],
        candidates: Candidates,
        sampler: Sampler,
        translator: ClauseTranslator,
        prover: BoundedProver,
    ) -> None:
        self._symbolic, self._given, self.goals = symbolic, list(given), list(goals)
        self._candidates, self._sampler = candidates, sampler
        self._translator, self._prover = translator, prover
        self._steps = [
            VerificationCondition("", step, TRUE, step is symbolic.start)
            for step in (symbolic.start, *symbolic.steps)
        ]
        self._live: dict[Claim, None] = {}  # the claims that have not been dropped
        self._guesses: dict[Clause, Claim] = {}  # the live clauses that are not proved
        self._tried: set[Clause] = set()
        self._barred: set[Clause] = set()  # which Z3 cannot handle
        self._sampling = itertools.cycle([True, False])
        self.stuck: dict[Claim, tuple[VerificationCondition, Binding]] = {}
        self.failures = 0  # of obligations, which measure the work so far
        self.has_given_up = False  # on a given conjecture, for a reason other than the family

    def is_settled(self, claim: Claim) -> bool:
        """Whether a claim and all that it needs are inductive together in the instance."""
        return all(each in self._live and each.first_open is None for each in closure([claim]))

    def start(self, family: Family, proved: Collection[Claim]) -> None:
        """Begins again with the dropped conjectures, and keeps what has been found."""
        is_kept = family.is_rich == self._candidates.family.is_rich
        self._candidates.use(family)
        guesses = self._guesses.items() if is_kept else ()
        self._guesses = {clause: claim for clause, claim in guesses if claim not in proved}
        self._tried = set(self._guesses)
        self._live = dict.fromkeys([*self._given, *proved, *self._guesses.values()])
        for claim in self._live:
            claim.cores = {at: x for at, x in claim.cores.items() if self._live.keys() >= set(x)}
            claim.effort = 0

    def advance(self) -> bool:
        """Works on one obligation of the goal that has had the least. False if none is open."""
        for goal in sorted((x for x in self.goals if x in self._live), key=lambda x: x.effort):
            for claim in closure([goal]):
                if (at := claim.first_open) is not None:
                    if not self._work(claim, at):
                        goal.effort, self.failures = goal.effort + 1, self.failures + 1
                        if goal.effort == _PATIENCE:
                            self._reopen(goal)
                    return True
        return False

    def bar(self, claim: Claim, is_false: bool = False) -> None:
        """Drops a claim for good, because it is false or because Z3 cannot handle it."""
        if claim.clause:
            self._barred.add(claim.clause)
        else:
            self._given = [each for each in self._given if each is not claim]
            self.goals = [each for each in self.goals if each is not claim]
            self.has_given_up |= not is_false
        self._drop(claim)

    def _assumable(self, claim: Claim, vc: VerificationCondition) -> list[Claim]:
        if vc.is_initial:
            return []
        if claim.conjecture and not vc.step:
            names = claim.conjecture.advice.names or ()
            return [x for x in self._live if x.conjecture and x.conjecture.name in names]
        inductive = (x for x in self._live if (x.clause or x.invariant) and x.conditions[0].step)
        return [x for x in inductive if x is claim or x.effort < _PATIENCE or self.is_settled(x)]

    def _work(self, claim: Claim, at: int) -> bool:
        """Asks about one obligation, acts on the answer, and says whether it was "unsat"."""
        vc = claim.conditions[at]
        assumed = self._assumable(claim, vc)
        answer = self._prover.ask(claim, at, assumed)
        needed = set(closure(each for each in self.goals if each in self._live))
        if answer == "unsat":
            core = self._prover.least_core(claim, at, assumed, needed)
            if self._prover.holds_widely(claim, at, core):
                claim.cores[at] = core
            else:
                claim.sizes[at] += 1
        elif answer == "unknown" and claim.clause:
            self.bar(claim)
        elif answer == "unknown":  # Houdini's queries can be the easier ones, so it gets one try.
            names = claim.conjecture and claim.conjecture.advice.names
            named = [
                x for x in assumed if x.conjecture and (not names or x.conjecture.name in names)
            ]
            claim.cores[at] = [*named, *(x for x in assumed if x.clause and x in needed)]
            claim.sizes[at] = len(SIZES) - 1
        elif vc.is_initial:
            self._fails_at_start(claim, vc)
        elif vc.step:
            self._fails_at_step(claim, vc, assumed)
        else:  # It does not follow from the lemmas that it names, but it may hold by induction.
            assert claim.conjecture and claim.invariant
            found = obligations.by_induction(
                self._symbolic, claim.conjecture, claim.invariant, True
            )
            claim.conditions = list(found)
        return answer == "unsat"

    def _fails_at_start(self, claim: Claim, vc: VerificationCondition) -> None:
        model = self._prover.model()
        self.stuck[claim] = vc, model
        with contextlib.suppress(SpecError):  # The spec may refuse these settings.
            steps = self._sampler.steps(decode_settings(self._symbolic, model))
            self._candidates.add(self._sampler.start(steps) for _ in range(_FEW_STATES))
            self._drop_broken()
        self._drop(claim)

    def _fails_at_step(self, claim: Claim, vc: VerificationCondition, assumed: list[Claim]) -> None:
        # The longer the search, the more it gains from samples that refute a wrong clause at once.
        if next(self._sampling):
            self._candidates.sample()
            self._drop_broken()
            if not self._live.keys() >= {claim, *assumed}:
                return
        try:
            # The user may be shown the state that stops a conjecture, so it must be a simple one.
            for is_simplest in (False,) if claim.clause else (False, True):
                model = self._prover.model(is_simplest)
                steps = self._sampler.steps(decode_settings(self._symbolic, model))
                state = Sample(steps, decode(self._symbolic, steps.system, model))
                if self._exclude(state, claim, vc):
                    return
            self.stuck[claim] = vc, model
            later = itertools.islice(self._sampler.walk(state), _FEW_STATES)
            self._candidates.suppose([*successors(state), *later])
            self._drop_broken()
        except (SpecError, *NO_FORMULA):  # Python has no such state, or cannot take its steps.
            self.has_given_up |= not claim.clause and claim not in self.stuck
        self._drop(claim)

    def _exclude(self, state: Sample, claim: Claim, vc: VerificationCondition) -> bool:
        """Adds the shortest clauses that exclude a state, those nearest to the obligation first."""
        reads = vc.violation.free
        if claim.clause and vc.step:
            own, after = self._translator.reads(claim.clause), vc.step.after
            reads = own.union(vc.step.enabled.free, *(after[x].free for x in own & after.keys()))
        variables = frozenset(self._symbolic.variables())

        def is_far(binder: Binder) -> bool:
            with contextlib.suppress(*NO_FORMULA):
                return not self._translator.scope((binder,)).guard.free & variables <= reads
            return True

        for found in self._candidates.excluding(state, is_far):
            distances = {}
            for clause in (x for x in found if x not in self._tried and x not in self._barred):
                try:
                    used = self._translator.reads(clause) & variables
                    distances[clause] = len(used - reads), len(used)
                except NO_FORMULA:
                    self._barred.add(clause)
            for clause in sorted(distances, key=distances.__getitem__)[:_MOST_NEW]:
                self._tried.add(clause)
                self._guesses[clause] = Claim(self._steps, clause)
                self._live[self._guesses[clause]] = None
            if distances:
                return True
        return False

    def _drop_broken(self) -> None:
        for clause in self._candidates.broken(self._guesses):
            self._drop(self._guesses[clause])

    def _drop(self, claim: Claim) -> None:
        self._live.pop(claim, None)
        if claim.clause:
            self._guesses.pop(claim.clause, None)
        self._reopen(claim)

    def _reopen(self, assumed: Claim) -> None:
        """Forgets the obligations of other claims that needed this one."""
        for claim in self._live:
            if claim is not assumed:
                claim.cores = {at: x for at, x in claim.cores.items() if assumed not in x}
