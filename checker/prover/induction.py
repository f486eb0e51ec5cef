"""Sets up Houdini for some goals and one set of lemmas."""

from collections.abc import Callable, Collection
from functools import partial

from checker.language.errors import SpecError
from checker.prover.conjectures import conjectures
from checker.prover.cti import find_cti
from checker.prover.houdini import Houdini, Unsatisfiable
from checker.prover.logic.terms import Term
from checker.prover.options import ProofOptions
from checker.prover.result import NO_EXCEPTION
from checker.prover.subject import Subject
from checker.prover.translate.errors import OutsideSubset, UndefinedName
from checker.prover.translate.system.transition_system import SymbolicSystem


class Induction:
    """The conjectures of a subject and their formulas, with the run of Houdini that judges them."""

    def __init__(
        self,
        subject: Subject,
        symbolic: SymbolicSystem,
        goals: Collection[str],
        declared: Collection[str],
        options: ProofOptions,
        known: set[Unsatisfiable],
    ) -> None:
        self.subject, self.goals = subject, goals
        self.conjectures = conjectures(subject.resize({}), declared)
        self.refusals: dict[str, OutsideSubset] = {}
        self.formulas: dict[str, Term] = {}
        self.needed = self._advised()
        for name, each in self.conjectures.items():
            try:
                if name != NO_EXCEPTION and (each.is_lemma or name in self.needed):
                    self.formulas[name] = symbolic.formula(each.properties)
            except OutsideSubset as problem:
                if isinstance(problem, UndefinedName) and each.is_lemma:
                    raise SpecError(str(problem), problem.location) from None
                self.refusals[name] = problem
        finder = partial(find_cti, symbolic, subject.resize, options)
        self._new = partial(
            Houdini, symbolic, self.conjectures, self.formulas, options, finder, known
        )
        self.houdini = self._new()

    def first_failure(
        self, among: Collection[str], is_patient: bool = True
    ) -> tuple[str, int] | None:
        """Runs Houdini until one of these fails. Returns its name, and which obligation."""
        return self.houdini.first_failure(self._worth_effort(), among, is_patient)

    def survey(self) -> dict[str, dict[int, frozenset[str]]]:
        """For each conjecture, the obligations that Z3 proves at once, and what each assumes."""
        return self._new().survey()

    def finish(self, is_hopeless: Callable[[], bool]) -> None:
        """Runs Houdini to its end, unless it has got there."""
        if not self.houdini.is_settled:
            self.houdini = self._new()
            self.houdini.run(self._worth_effort(), is_hopeless)

    def blocking(self) -> list[str]:
        """The goals that are not proved, and the lemmas for lack of which they are not."""
        found = [name for name in self.goals if name not in self.houdini.candidates]
        for name in found:
            found += [each for each in self.houdini.needs.get(name, ()) if each not in found]
        return found

    def _worth_effort(self) -> list[str]:
        """The goals, the lemmas that they may need, and the properties that some advice names."""
        advice = (self.conjectures[name].advice.names or () for name in self.needed)
        named = {*self.goals, *(name for names in advice for name in names)}
        lemmas = {name for name, x in self.conjectures.items() if x.is_lemma and not x.is_declared}
        return [name for name in self.needed if name in named or name in lemmas]

    def _advised(self) -> list[str]:
        """The goals, and the invariants that the advice lets their proofs assume."""
        invariants = [name for name, each in self.conjectures.items() if each.is_invariant]
        found = list(self.goals)
        for name in found:
            names = self.conjectures[name].advice.names
            found += [
                each for each in (invariants if names is None else names) if each not in found
            ]
        return found
