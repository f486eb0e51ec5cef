"""The claims that inference works on, and which others each of their obligations needs."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

from checker.prover.conjectures import Conjecture
from checker.prover.encode import Binding
from checker.prover.inference.clauses import Clause
from checker.prover.inference.instance import ClauseTranslator, Instance
from checker.prover.inference.sorts import Use
from checker.prover.logic.ground import Unbounded
from checker.prover.logic.terms import Term
from checker.prover.obligations import VerificationCondition
from checker.prover.options import ProofOptions
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.system.steps import NODE, SENDER
from checker.prover.translate.system.transition_system import SymbolicSystem

# The most nodes in a role, and the most members of a set or messages of a kind.
SIZES = (3, 2), (5, 2), (5, 3)
NO_FORMULA = (Unbounded, OutsideSubset, RecursionError)


@dataclass(eq=False)
class Claim:
    """An inferred clause or a given conjecture. Its obligations are known by their positions."""

    conditions: Sequence[VerificationCondition]  # for a clause, only their steps are filled in
    clause: Clause | None = None
    conjecture: Conjecture | None = None
    invariant: Term | None = None  # the formula of a conjecture that may be assumed
    cores: dict[int, list["Claim"]] = field(default_factory=dict)  # of the settled obligations
    sizes: Counter[int] = field(default_factory=Counter)  # the position in SIZES, for each
    effort: int = 0  # the failed obligations that it has led to, as a goal

    @property
    def length(self) -> int:
        return self.clause.size if self.clause else 0

    @property
    def uses(self) -> list["Claim"]:
        """The other claims that its obligations have needed."""
        return list({x: None for core in self.cores.values() for x in core if x is not self})

    @property
    def first_open(self) -> int | None:
        return next((at for at in range(len(self.conditions)) if at not in self.cores), None)


def closure(roots: Iterable[Claim]) -> list[Claim]:
    """The claims, and all that they need, the nearest first."""
    found = list(dict.fromkeys(roots))
    known = set(found)
    for claim in found:
        new = [each for each in claim.uses if each not in known]
        found += new
        known.update(new)
    return found


class BoundedProver:
    """Decides an obligation in the bounded instance of its size. It remembers its last query."""

    def __init__(
        self,
        symbolic: SymbolicSystem,
        translator: ClauseTranslator,
        options: ProofOptions,
        ids: Use,
    ) -> None:
        """`ids` says what the spec does with the ids of its nodes."""
        # Among 3 nodes any two majorities share most members, and all are neighbours on a ring.
        self._least_size = int(bool(ids & (Use.MAJORITY | Use.RING)))
        # A proof at the second size is slow unless it leans on symmetry. The third assumes none.
        symmetric = {NODE: 0} if ids & Use.RING else {} if ids & Use.ORDER else {NODE: 0, SENDER: 1}
        self._instances = cache(
            lambda at: Instance(
                symbolic, translator, SIZES[at], options, symmetric if at == 1 else {}
            )
        )
        self._assumption, self._violation = cache(_assumption), cache(_violation)
        self._last: tuple[Instance, list[str]] | None = None
        self.core: list[Claim] = []  # after "unsat"

    def ask(self, claim: Claim, at: int, assumed: Iterable[Claim], size: int = 0) -> str:
        """Returns "unsat" if the assumed claims imply the obligation, or "sat" or "unknown"."""
        self.core = []
        try:
            instance = self._instances(max(size, claim.sizes[at]))
            violation = self._violation(instance, claim.clause, claim.conditions[at])
        except NO_FORMULA:
            return "unknown"
        if violation is None:
            return "unsat"
        switches = {x: name for x in assumed if (name := self._assumption(instance, x))}
        self._last = instance, [violation, *switches.values()]
        if (answer := instance.check(self._last[1])) == "unsat":
            names = instance.core()
            self.core = [each for each, name in switches.items() if name in names]
        return answer

    def holds_widely(self, claim: Claim, at: int, core: list[Claim]) -> bool:
        """Whether a core also proves the obligation at the least size that is to be trusted."""
        is_wide = claim.sizes[at] >= self._least_size
        return is_wide or self.ask(claim, at, core, self._least_size) == "unsat"

    def model(self, is_simplest: bool = False) -> Binding:
        """The settings and the state before the step, after "sat"."""
        assert self._last
        instance, switches = self._last
        return instance.simplest_model(switches) if is_simplest else instance.model()

    def least_core(
        self, claim: Claim, at: int, assumed: Sequence[Claim], needed: Collection[Claim]
    ) -> list[Claim]:
        """After "unsat", a core that adds few clauses to the `needed` ones, and short ones."""
        core, old = self.core, [each for each in assumed if each in needed]
        longest = max((each.length for each in core if each not in needed), default=0)
        for length in sorted({0, *(each.length for each in assumed)}):
            shorter = [each for each in assumed if each in needed or each.length <= length]
            if length < longest and self.ask(claim, at, shorter) == "unsat":
                core = self.core
                break
        for each in sorted((x for x in core if x not in needed), key=lambda x: -x.length):
            rest = [*old, *(x for x in core if x is not each and x not in needed)]
            if each in core and self.ask(claim, at, rest) == "unsat":
                core = self.core
        return core

    def shrink(self, goals: Collection[Claim]) -> None:
        """Leaves out each clause that these settled goals can do without, the longest first."""
        for claim in sorted(closure(goals), key=lambda each: -each.length):
            needed = closure(goals)
            if claim.clause and claim in needed:
                rest, cores = [each for each in needed if each is not claim], {}
                uses = [(x, at) for x in rest for at, core in x.cores.items() if claim in core]
                if any(user.sizes[at] == len(SIZES) - 1 for user, at in uses):
                    continue  # A query at that size can take seconds.
                for user, at in sorted(uses, key=lambda use: use[0].sizes[use[1]]):
                    if self.ask(user, at, rest) != "unsat":
                        break
                    cores[user, at] = self.core
                    if not self.holds_widely(user, at, self.core):
                        break
                else:
                    for (user, at), core in cores.items():
                        user.cores[at] = core


def _assumption(instance: Instance, claim: Claim) -> str | None:
    try:
        if claim.clause:
            return instance.assumption(claim.clause)
        return instance.switch(claim.invariant) if claim.invariant else None
    except NO_FORMULA:
        return None


def _violation(instance: Instance, clause: Clause | None, vc: VerificationCondition) -> str | None:
    if clause and vc.step:
        return instance.violation(clause, vc.step, vc.is_initial)
    return None if vc.is_trivial else instance.switch(vc.violation)
