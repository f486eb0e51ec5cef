"""Searches for clauses that make some conjectures inductive in a bounded instance.

It is Houdini with the candidates made on demand. A counterexample to induction adds the clauses
that exclude it. If none does, its successors count as samples, and the claims that they break are
dropped. Only a clause in the unsatisfiable core of a needed obligation gets obligations of its own,
so one that is true but beside the point costs almost nothing.
"""

import itertools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from checker.language.errors import SpecError
from checker.prover import obligations
from checker.prover.conjectures import Conjecture
from checker.prover.encode import Binding, decode, decode_settings
from checker.prover.inference.candidates import Candidates, Family
from checker.prover.inference.clauses import Clause
from checker.prover.inference.instance import ClauseTranslator, Instance
from checker.prover.inference.samples import Sample, Sampler, successors
from checker.prover.logic.ground import Unbounded
from checker.prover.logic.terms import Term
from checker.prover.obligations import VerificationCondition
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.system.transition_system import SymbolicSystem

_MOST_NEW = 16  # clauses that one counterexample adds
_SUPPOSED_STEPS = 6
_PATIENCE = 80  # queries, after which other goals no longer assume one that is still open
_NO_FORMULA = (Unbounded, OutsideSubset, RecursionError)


@dataclass(eq=False)
class Claim:
    """An inferred clause or a given conjecture, with what each of its obligations has needed."""

    clause: Clause | None = None
    conjecture: Conjecture | None = None
    conditions: list[VerificationCondition] = field(default_factory=list)  # of a conjecture
    cores: dict[int, list["Claim"]] = field(default_factory=dict)
    effort: int = 0  # the queries that were spent on it as a goal
    # In the present instance: the switch that assumes it, and that of each obligation.
    switch: str | None = None
    violations: dict[int, str | None] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return self.clause.size if self.clause else 0

    @property
    def uses(self) -> list["Claim"]:
        """The other claims that its obligations have needed."""
        return list({x: None for core in self.cores.values() for x in core if x is not self})


def closure(roots: Iterable[Claim]) -> list[Claim]:
    """The claims, and all that they need, the nearest first."""
    found = list(roots)
    known = set(found)
    for claim in found:
        new = [each for each in claim.uses if each not in known]
        found += new
        known.update(new)
    return found


class Search:
    """The state of the search. Call `start`, and then `advance` until it returns False."""

    def __init__(
        self,
        symbolic: SymbolicSystem,
        given: Mapping[Claim, Term | None],
        goals: Collection[Claim],
        candidates: Candidates,
        sampler: Sampler,
        translator: ClauseTranslator,
    ) -> None:
        self._symbolic, self._given, self.goals = symbolic, given, list(goals)
        self._candidates, self._sampler, self._translator = candidates, sampler, translator
        self._steps = [symbolic.start, *symbolic.steps]
        self._instance: Instance | None = None
        self._live: dict[Claim, None] = {}  # the claims that have not been dropped
        self._clauses: dict[Clause, Claim] = {}  # those of the live claims that samples can break
        self._tried: set[Clause] = set()
        self.barred: set[Clause] = set()  # that Z3 could not handle
        self.stuck: dict[Claim, tuple[VerificationCondition, Binding]] = {}
        self.has_given_up = False  # Z3 gave no answer for a given conjecture
        self.queries = 0

    @property
    def instance(self) -> Instance:
        assert self._instance
        return self._instance

    def is_settled(self, claim: Claim) -> bool:
        """Whether a claim and all that it needs are inductive together in the instance."""
        return all(x in self._live and self._open(x) is None for x in closure([claim]))

    def start(self, family: Family, instance: Instance, proved: Collection[Claim]) -> None:
        """Begins again. It keeps the claims that are `proved`, and the others as mere guesses."""
        is_same = family == self._candidates.family
        guesses = [x for x in closure(self.goals) if x.clause and x.clause not in self.barred]
        if instance is not self._instance:
            for claim in (*self._given, *guesses):
                claim.switch, claim.violations = None, {}
        self._instance = instance
        if not is_same:
            self._candidates.use(family)
        self._clauses = {x.clause: x for x in guesses if is_same and x.clause and x not in proved}
        self._tried = set(self._clauses)
        self._live = dict.fromkeys([*self._given, *proved, *self._clauses.values()])
        for claim in self._live:
            if claim not in proved:
                claim.cores, claim.effort = {}, 0

    def advance(self) -> bool:
        """Works on one obligation of the goal that has had the least. False if none is open."""
        for goal in sorted((x for x in self.goals if x in self._live), key=lambda x: x.effort):
            for claim in closure([goal]):
                if (at := self._open(claim)) is not None:
                    self._charge(goal)
                    self._work(claim, at)
                    return True
        return False

    def shrink(self, goals: Collection[Claim]) -> None:
        """Leaves out each clause that these settled goals can do without, the longest first."""
        for claim in sorted(closure(goals), key=lambda each: -each.size):
            needed = closure(goals)
            if claim.clause and claim in needed:
                rest, cores = [each for each in needed if each is not claim], {}
                for user, at in [(x, at) for x in rest for at in x.cores if claim in x.cores[at]]:
                    if self._ask(user, at, rest) != "unsat":
                        break
                    cores[user, at] = self._core(rest)
                else:
                    for (user, at), core in cores.items():
                        user.cores[at] = core

    def bar(self, claim: Claim, is_false: bool = False) -> None:
        """Drops a claim for good, because it is false or because Z3 cannot handle it."""
        if claim.clause:
            self.barred.add(claim.clause)
        else:
            self._given = {x: formula for x, formula in self._given.items() if x is not claim}
            self.goals = [each for each in self.goals if each is not claim]
            self.has_given_up |= not is_false
        self._drop(claim)

    def _open(self, claim: Claim) -> int | None:
        count = len(self._steps if claim.clause else claim.conditions)
        if len(claim.cores) == count:
            return None
        return next(at for at in range(count) if at not in claim.cores)

    def _charge(self, goal: Claim) -> None:
        goal.effort += 1
        if goal.effort == _PATIENCE:
            self._reopen(goal, spared=goal)

    def _assumable(self, claim: Claim, at: int) -> list[Claim]:
        """The claims that an obligation may assume."""
        vc = None if claim.clause else claim.conditions[at]
        if vc.is_initial if vc else not at:
            return []
        usable = [x for x in self._live if x.clause or self._given[x]]
        if vc and not vc.step:
            assert claim.conjecture
            names = claim.conjecture.advice.names or ()
            return [x for x in usable if x.conjecture and x.conjecture.name in names]
        return [x for x in usable if x is claim or x.effort < _PATIENCE or self.is_settled(x)]

    def _work(self, claim: Claim, at: int) -> None:
        assumable = self._assumable(claim, at)
        answer = self._ask(claim, at, assumable)
        if answer == "unsat":
            claim.cores[at] = self._least(claim, at, assumable)
        elif answer == "unknown":
            self.bar(claim)
        elif claim.conjecture and not claim.conditions[at].step:  # It may hold by induction.
            formula = self._given[claim]
            assert formula
            claim.conditions = list(
                obligations.by_induction(self._symbolic, claim.conjecture, formula, True)
            )
            claim.violations = {}
        elif not assumable and (not at if claim.clause else claim.conditions[at].is_initial):
            self._fails_at_start(claim, at)
        else:
            self._counterexample(claim, at, assumable)

    def _ask(self, claim: Claim, at: int, assumed: Iterable[Claim]) -> str:
        try:
            if not (violation := self._violation(claim, at)):
                return "unsat"
        except _NO_FORMULA:
            return "unknown"
        self.queries += 1
        return self.instance.check([violation, *self._switches(assumed)])

    def _violation(self, claim: Claim, at: int) -> str | None:
        if at not in claim.violations:
            if claim.clause:
                switch = self.instance.violation(claim.clause, self._steps[at], not at)
            else:
                vc = claim.conditions[at]
                switch = None if vc.is_trivial else self.instance.switch(vc.violation)
            claim.violations[at] = switch
        return claim.violations[at]

    def _switches(self, claims: Iterable[Claim]) -> list[str]:
        claims = list(claims)
        for claim in (each for each in claims if each.switch is None):
            try:
                if claim.clause:
                    claim.switch = self.instance.assumption(claim.clause)
                elif formula := self._given[claim]:
                    claim.switch = self.instance.switch(formula)
            except _NO_FORMULA:
                claim.switch = ""  # so it is never assumed, and never in a core
        return [each.switch for each in claims if each.switch]

    def _core(self, assumed: Iterable[Claim]) -> list[Claim]:
        switches = self.instance.core()
        return [each for each in assumed if each.switch in switches]

    def _least(self, claim: Claim, at: int, assumable: list[Claim]) -> list[Claim]:
        """A core that adds few clauses to those that are needed anyway, and short ones."""
        if not claim.violations[at]:
            return []
        core, needed = self._core(assumable), set(closure(x for x in self.goals if x in self._live))
        old = [each for each in assumable if each in needed]
        new = sorted((each for each in core if each not in needed), key=lambda each: each.size)
        for size in range(new[-1].size if new else 0):
            shorter = [each for each in assumable if each in needed or each.size <= size]
            is_new = not size or any(each.size == size for each in shorter)
            if is_new and self._ask(claim, at, shorter) == "unsat":
                core = self._core(shorter)
                break
        for each in sorted((x for x in core if x not in needed), key=lambda x: -x.size):
            if each in core:
                rest = [*old, *(x for x in core if x is not each and x not in needed)]
                if self._ask(claim, at, rest) == "unsat":
                    core = self._core(rest)
        return core

    def _fails_at_start(self, claim: Claim, at: int) -> None:
        model = self.instance.model()
        if not claim.clause:
            self.stuck[claim] = claim.conditions[at], model
        try:
            steps = self._sampler.steps(decode_settings(self._symbolic, model))
            self._learn(reachable=[self._sampler.start(steps) for _ in range(_SUPPOSED_STEPS)])
        except SpecError:  # The spec refuses these settings, in a way that the formulas do not say.
            pass
        self._drop(claim)

    def _counterexample(self, claim: Claim, at: int, assumed: list[Claim]) -> None:
        # The longer the search, the more it gains from samples that refute a wrong clause at once.
        self._candidates.sample()
        self._learn()
        if claim not in self._live or not all(each in self._live for each in assumed):
            return
        try:
            state = self._decode(model := self.instance.model())
            if self._exclude(state, claim, at):
                return
            if not claim.clause:  # The user may be shown this state.
                switches = [str(claim.violations[at]), *self._switches(assumed)]
                state = self._decode(model := self.instance.simplest_model(switches))
                if self._exclude(state, claim, at):
                    return
                self.stuck[claim] = claim.conditions[at], model
            later = itertools.islice(self._sampler.walk(state), _SUPPOSED_STEPS)
            self._learn(supposed=[*successors(state), *later])
        except (SpecError, *_NO_FORMULA):  # Python cannot take the steps of this state.
            self.has_given_up |= not claim.clause and claim not in self.stuck
        self._drop(claim)

    def _decode(self, model: Binding) -> Sample:
        steps = self._sampler.steps(decode_settings(self._symbolic, model))
        return Sample(steps, decode(self._symbolic, steps.system, model))

    def _exclude(self, state: Sample, claim: Claim, at: int) -> bool:
        """Adds the shortest clauses that exclude a state, those nearest to the obligation first."""
        if claim.clause:
            step = self._steps[at]
            own = self._translator.reads(claim.clause)
            reads = own.union(
                step.enabled.free, *(step.after[x].free for x in own & step.after.keys())
            )
        else:
            reads = claim.conditions[at].violation.free
        state_variables = frozenset(self._symbolic.variables())
        for found in self._candidates.excluding(state):
            distances = {}
            for clause in found:
                if clause not in self._tried and clause not in self.barred:
                    try:
                        used = self._translator.reads(clause) & state_variables
                        distances[clause] = len(used - reads), len(used)
                    except _NO_FORMULA:
                        self.barred.add(clause)
            for clause in sorted(distances, key=distances.__getitem__)[:_MOST_NEW]:
                self._tried.add(clause)
                self._clauses[clause] = Claim(clause)
                self._live[self._clauses[clause]] = None
            if distances:
                return True
        return False

    def _learn(self, reachable: Iterable[Sample] = (), supposed: Iterable[Sample] = ()) -> None:
        self._candidates.add(reachable)
        self._candidates.suppose(supposed)
        for clause in self._candidates.broken(self._clauses):
            self._drop(self._clauses[clause])

    def _drop(self, claim: Claim) -> None:
        self._live.pop(claim, None)
        if claim.clause:
            self._clauses.pop(claim.clause, None)
        self._reopen(claim)

    def _reopen(self, assumed: Claim, spared: Claim | None = None) -> None:
        for claim in self._live:
            if claim is not spared:
                claim.cores = {at: x for at, x in claim.cores.items() if assumed not in x}
