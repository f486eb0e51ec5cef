"""The Houdini algorithm, which finds the largest set of conjectures that are inductive together.

It assumes every candidate, drops those whose obligations are not proved, and repeats until it drops
none. What is left is an inductive invariant, with the step properties that follow from it.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from checker.limits import resources
from checker.limits.interrupts import Deadline
from checker.prover import obligations
from checker.prover.conjectures import Conjecture
from checker.prover.cti import LARGE, MEDIUM, SMALL, Sizes
from checker.prover.logic.terms import Term
from checker.prover.obligations import VerificationCondition
from checker.prover.options import ProofOptions
from checker.prover.result import NO_EXCEPTION, CounterexampleToInduction, Obligation, Status
from checker.prover.solve.solver import race
from checker.prover.translate.system.transition_system import SymbolicSystem

HEADER = "A proof obligation, written by protocol-checker."
_QUICK, _RETRY = 0.5, 1.5  # seconds. A query that succeeds at all mostly does so at once.
Unsatisfiable = tuple[Term, frozenset[Term]]  # the negation of a condition, and some lemmas
CtiFinder = Callable[
    [VerificationCondition, dict[str, Term], Sizes], CounterexampleToInduction | None
]


@dataclass(eq=False)
class TrackedObligation:
    """A verification condition with its outcome so far, and what that outcome rests on."""

    vc: VerificationCondition
    outcome: Obligation
    given: frozenset[str] = frozenset()  # the conjectures that its proof assumed
    script: str | None = None
    insufficient: set[frozenset[str]] = field(default_factory=set)  # Z3 said sat with these

    @property
    def is_proved(self) -> bool:
        return self.outcome.status is Status.PROVED


def _open(vc: VerificationCondition, note: str) -> Obligation:
    return Obligation(vc.name, vc.step_name, Status.UNKNOWN, note=note)


class Houdini:
    """One run of the algorithm. `candidates` are proved only once `is_settled` is true."""

    def __init__(
        self,
        symbolic: SymbolicSystem,
        conjectures: dict[str, Conjecture],
        formulas: dict[str, Term],
        options: ProofOptions,
        find_cti: CtiFinder,
        known: set[Unsatisfiable],
    ) -> None:
        self._symbolic, self._conjectures, self._formulas = symbolic, conjectures, formulas
        self._options, self._find_cti, self._known = options, find_cti, known
        self.tracked: dict[str, list[TrackedObligation]] = {}
        self.candidates = dict.fromkeys([*formulas, NO_EXCEPTION])
        self.needs: dict[str, list[str]] = {}  # the dropped lemmas that each had relied on
        self.is_settled = False
        self._needed: set[str] = set()
        self._is_brief = self._may_raise = False

    def run(self, needed: Collection[str], is_hopeless: Callable[[], bool]) -> None:
        """Drops candidates until the rest are inductive.

        Each round assumes all the candidates that it began with, so the failures of the first round
        are the root causes. Only the `needed` conjectures get more than one quick try. When one of
        them is not proved, `is_hopeless` is asked whether to give up that effort.
        """
        for _ in self._drops(needed, is_hopeless):
            pass

    def first_failure(
        self, needed: Collection[str], among: Collection[str], is_patient: bool
    ) -> tuple[str, int] | None:
        """Runs only until one of some conjectures fails. Returns its name, and which obligation."""
        self._is_brief = not is_patient
        return next((each for each in self._drops(needed, lambda: False) if each[0] in among), None)

    def survey(self) -> dict[str, dict[int, frozenset[str]]]:
        """Gives each obligation one quick try. Returns what those that are proved have assumed."""
        self._is_brief = True
        self.tracked = {name: list(self._track(name)) for name in self.candidates}
        for obligation in (x for each in self.tracked.values() for x in each if not x.is_proved):
            self._decide(obligation)
        return {
            name: {at: each.given for at, each in enumerate(tracked) if each.is_proved}
            for name, tracked in self.tracked.items()
        }

    def _drops(
        self, needed: Collection[str], is_hopeless: Callable[[], bool]
    ) -> Iterator[tuple[str, int]]:
        """Runs the algorithm, and yields a conjecture as soon as one of its obligations fails."""
        self._needed = set(needed)
        self.tracked = {name: list(self._track(name)) for name in self.candidates}
        while True:
            dropped = set()
            for name in self.candidates:
                for failed in self._failures(name):
                    dropped.add(name)
                    yield name, self.tracked[name].index(failed)
                    if name not in needed:
                        break
                    if name in self._needed and is_hopeless():
                        self._needed.clear()
                    self._needed.discard(name)  # It is lost, so its other obligations matter less.
            if not dropped:
                break
            self.candidates = {name: None for name in self.candidates if name not in dropped}
            if NO_EXCEPTION in dropped:
                self._allow_exceptions()
        self.is_settled = True

    def _track(self, name: str) -> Iterator[TrackedObligation]:
        conjecture, formula = self._conjectures[name], self._formulas.get(name)
        for vc in obligations.conditions(self._symbolic, conjecture, formula, self._may_raise):
            is_proved = Obligation(name, vc.step_name, Status.PROVED)
            yield TrackedObligation(vc, is_proved if vc.is_trivial else _open(vc, "not tried"))

    def _allow_exceptions(self) -> None:
        """Replaces the obligations that took for granted that no step raises."""
        self._may_raise = True
        for name in self.candidates:
            pairs = zip(self.tracked[name], self._track(name), strict=True)
            self.tracked[name] = [a if a.vc.violation is b.vc.violation else b for a, b in pairs]

    def _failures(self, name: str) -> Iterator[TrackedObligation]:
        """Decides the open obligations of a conjecture, and those that assumed a dropped lemma."""
        self._options.task = f"proving {name}"
        tracked = self.tracked[name]
        given = {each for obligation in tracked for each in obligation.given}
        lost = [each for each in self.tracked if each in given and each not in self.candidates]
        for obligation in tracked:
            if not obligation.given.isdisjoint(lost):
                obligation.outcome = _open(obligation.vc, "not tried")
        lost = [each for each in lost if not self._conjectures[each].is_declared]
        for obligation in (each for each in tracked if not each.is_proved):
            self._decide(obligation)
            if not obligation.is_proved:
                failure = obligation.outcome.failure
                lacking = [x for x in lost if failure and x in failure.excluded_by] or lost
                if lacking:
                    obligation.outcome = replace(obligation.outcome, without=tuple(lacking))
                    self.needs[name] = lacking
                yield obligation
                if lacking:
                    return

    def _decide(self, obligation: TrackedObligation) -> None:
        timer = Deadline(None)
        obligation.outcome = _open(obligation.vc, "not finished")
        obligation.insufficient.clear()
        named, everything = self._lemmas(obligation.vc)
        try:
            for attempt in self._tries(obligation, named, everything):
                attempt()
                if obligation.outcome.status is not Status.UNKNOWN:
                    break
            note = self._note(obligation, named, everything)
            obligation.outcome = replace(obligation.outcome, note=note)
        finally:
            obligation.outcome = replace(obligation.outcome, seconds=timer.elapsed)

    def _note(
        self, obligation: TrackedObligation, named: dict[str, Term], everything: dict[str, Term]
    ) -> str | None:
        """A hint for the user: that `uses` names too few lemmas, or which exception is in doubt."""
        vc = obligation.vc
        if obligation.is_proved:
            return None if obligation.given <= named.keys() else "with more lemmas than it names"
        is_open = obligation.outcome.status is Status.UNKNOWN and vc.name in self._needed
        if not (is_open and vc.step and vc.name == NO_EXCEPTION):
            return None
        for exception in vc.step.exceptions:
            only_this = vc._replace(violation=exception.condition)
            premises = obligations.premises(self._symbolic, only_this, everything)
            script = obligations.script(self._symbolic, premises).text
            if self._race(script, 0, _QUICK) != "unsat":
                return f"whether {exception.location} {exception.message}"
        return None

    def _tries(
        self, obligation: TrackedObligation, named: dict[str, Term], everything: dict[str, Term]
    ) -> Iterator[Callable[[], None]]:
        """Yields the attempts to prove or to refute an obligation, the cheap ones first."""
        attempts, limit = self._options.attempts, self._options.solver_timeout
        yield partial(self._ask, obligation, named, min(_QUICK, limit) if attempts > 1 else limit)
        if not self._is_brief:
            yield partial(self._refute, obligation, everything, SMALL)
        if everything != named:
            yield partial(self._ask, obligation, everything, min(_QUICK, limit))
        if obligation.vc.name in self._needed and not self._is_brief:
            yield partial(self._refute, obligation, everything, MEDIUM)
            for _ in range(attempts - 2):
                yield partial(self._ask, obligation, named, min(_RETRY, limit))
            yield partial(self._refute, obligation, everything, LARGE)
            if attempts > 1:
                yield partial(self._ask, obligation, named, limit)
            if everything != named:
                yield partial(self._ask, obligation, everything, limit)

    def _lemmas(self, vc: VerificationCondition) -> tuple[dict[str, Term], dict[str, Term]]:
        """The lemmas that the conjecture's advice names, and all those that it may assume."""
        if vc.is_initial:  # The base case of the induction may assume no conjecture.
            return {}, {}
        names = self._conjectures[vc.name].advice.names
        usable = [n for n in self.candidates if self._conjectures[n].is_invariant]
        free = [n for n in usable if self._conjectures[n].is_declared or (n == vc.name and vc.step)]
        named = [n for n in usable if names is None or n in names or n in free]
        if vc.step is None:
            # Only the named lemmas are known not to follow from this one in turn.
            return self._pick(named), self._pick(named)
        return self._pick(named), self._pick(usable)

    def _pick(self, names: Iterable[str]) -> dict[str, Term]:
        return {name: self._formulas[name] for name in names}

    def _ask(self, obligation: TrackedObligation, lemmas: dict[str, Term], seconds: float) -> None:
        vc, attempts = obligation.vc, obligation.outcome.attempts
        if frozenset(lemmas) in obligation.insufficient:
            return
        notes = [HEADER, f"{vc.name}, {vc.step_name}: proved if this is unsat."]
        formulas = obligations.premises(self._symbolic, vc, lemmas)
        obligation.script = obligations.script(self._symbolic, formulas, notes).text
        obligation.outcome = replace(obligation.outcome, attempts=attempts + 1)
        query = vc.violation, frozenset(lemmas.values())
        answer = (
            "unsat" if query in self._known else self._race(obligation.script, attempts, seconds)
        )
        if answer == "unsat":
            self._known.add(query)
            obligation.outcome = replace(obligation.outcome, status=Status.PROVED)
            obligation.given = frozenset(lemmas)
        elif answer == "sat":  # That does not refute it, since the axioms are not complete.
            obligation.insufficient.add(frozenset(lemmas))

    def _race(self, script: str, attempts: int, seconds: float) -> str:
        options = self._options
        seed, threads = options.seed + 1_000 * attempts, options.threads or resources.cores()
        return race(script, seed, options.allow(seconds), threads, options.max_memory)

    def _refute(self, obligation: TrackedObligation, lemmas: dict[str, Term], sizes: Sizes) -> None:
        if failure := self._find_cti(obligation.vc, lemmas, sizes):
            obligation.outcome = replace(obligation.outcome, status=Status.FAILED, failure=failure)
