"""The course of one proof: translation, Houdini, inference, and the checks against real runs."""

from collections.abc import Collection
from functools import cache

from checker.audit.runner import AuditedRunner
from checker.explorer.result import Result
from checker.language.declare import FieldKind, MethodKind
from checker.language.errors import SpecError
from checker.language.lemmas import advice_of
from checker.limits.interrupts import Deadline, Stopped
from checker.prover.conjectures import Conjecture, conjectures
from checker.prover.houdini import TrackedObligation, Unsatisfiable
from checker.prover.induction import Induction
from checker.prover.inference.declared import declared_types
from checker.prover.inference.proposals import Proposal, Proposer
from checker.prover.inference.source import LemmaSource
from checker.prover.options import OutOfTime, ProofOptions
from checker.prover.real_runs import RunFinder
from checker.prover.result import NO_EXCEPTION, Ending, Inference
from checker.prover.sanity import check_random_runs, contradiction
from checker.prover.subject import Subject
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.system.transition_system import SymbolicSystem, translate
from checker.runs.results import violated
from checker.runs.run import Run
from checker.semantics.states import initial_states
from checker.semantics.steps import Steps

_LEMMA_SECONDS, _LEMMA_SEARCHES = 2, 5
_INFERENCE_SECONDS, _INFERENCE_SHARE = 60, 0.8  # without a time limit, and of what one leaves
_FIRST_PAUSE = 4.0  # seconds of inference, after which the explorer has another turn


class ProofAttempt:
    """The state of one proof. It can be concluded however early `run` was stopped."""

    def __init__(
        self, subject: Subject, properties: Collection[str], options: ProofOptions
    ) -> None:
        self.subject, self.options = subject.with_a_node_each(), options
        self.system = self.subject.resize({})
        self._given = conjectures(self.system)
        self.is_explicit = bool(properties)
        # By default a proof is of every property, and not only of those that a @bug names.
        names = [name for name in properties if name != NO_EXCEPTION]
        asked = self.system.select(names) if names else [] if properties else self.system.properties
        lemmas = [name for name, each in self._given.items() if each.is_lemma]
        self.asked = {c.name: c for c in asked if properties or c.name not in lemmas}
        self.goals = [name for name in self.asked if name in self._given]
        if NO_EXCEPTION in properties or (self.goals and not properties):
            self.goals.append(NO_EXCEPTION)
        self.witness_names = [
            n for n, prop in self.asked.items() if prop.method.kind is MethodKind.WITNESS
        ]
        self.search = RunFinder(self.subject, options)
        self.symbolic: SymbolicSystem | None = None
        self.induction: Induction | None = None
        self.inference: Inference | None = None
        self.source = LemmaSource("", {})  # of the inferred lemmas
        self.declared: list[str] = []  # the names of the lemmas that state declared types
        self.inferred: list[str] = []
        self.refusals: list[OutsideSubset] = []  # of the steps
        self.witnesses: dict[str, Run] = {}
        self.false: set[str] = set()  # the lemmas that a real run breaks
        self.violation: Result | None = None
        self.reason: str | None = None
        self._known: set[Unsatisfiable] = set()
        self._is_confirmed = False  # the sanity check has passed

    @property
    def conjectures(self) -> dict[str, Conjecture]:
        return self.induction.conjectures if self.induction else self._given

    @property
    def tracked(self) -> list[TrackedObligation]:
        tracked = self.induction.houdini.tracked if self.induction else {}
        return [each for obligations in tracked.values() for each in obligations]

    def is_proved(self, name: str) -> bool:
        houdini = self.induction.houdini if self.induction and self._is_confirmed else None
        return bool(houdini and houdini.is_settled and name in houdini.candidates)

    def run(self) -> None:
        next(initial_states(Steps(AuditedRunner(self.system))))  # raises if there is none
        if not self.goals:
            return
        self.symbolic = symbolic = translate(self.system, self.subject.given)
        taken = [*self._given, *(x.name for role in self.system.roles for x in role.methods)]
        types = declared_types(symbolic.vocabulary, taken).load()
        self.declared = [name for name, each in vars(types).items() if advice_of(each)]
        self.induction = given = self._induction(self.subject.with_lemmas(types), self.goals)
        for name in self.declared:
            given.refusals.pop(name, None)
        goals = [name for name in self.goals if name not in given.refusals]
        has_lemmas = any(each.is_lemma for each in self._given.values())
        is_lacking = self.options.infer and given.first_failure(goals, is_patient=has_lemmas)
        if is_lacking and not self._find_violation(goals, is_brief=True):
            self._infer(symbolic, given, goals)
        whole = self.induction
        if whole.goals != self.goals:
            self._confirm(symbolic, whole)  # so that the part counts, if the time runs out below
            whole = self._induction(whole.subject, self.goals)
        # After inference, a goal that fails has had its tries already.
        whole.finish(cache(lambda: bool(self.inference) or self._find_violation(goals)))
        self.induction, self._is_confirmed = whole, False
        self._confirm(symbolic, whole)
        try:
            self._search_for_runs(given, goals)
        except Stopped:
            if not self.inference or self.inference.ending is Ending.PROVED:
                raise  # Otherwise, why inference ended is the better reason to give.

    def _search_for_runs(self, given: Induction, goals: list[str]) -> None:
        """Looks for real runs that break what is not proved, or that reach the witnesses."""
        assert self.induction
        unproved = [name for name in self.goals if not self.is_proved(name)]
        missing = [name for name in self.witness_names if name not in self.witnesses]
        if any(name in goals for name in unproved):
            if self.inference:  # Without it, the default size was searched at the first failure.
                self._find_violation(goals)
            if self.violation is None:
                failures = (each.outcome.failure for each in self.tracked)
                self.violation = self.search.elsewhere(
                    unproved, [x.settings for x in failures if x]
                )
        elif missing and not unproved:
            found = self.search.at_default(missing).properties
            self.witnesses |= {each.name: each.run for each in found if each.run}
        if self.violation is None:
            lemmas = [
                x for x in self.induction.needed if x in self._given and self._given[x].is_lemma
            ]
            self._test_lemmas([x for x in lemmas if x in given.formulas and not self.is_proved(x)])

    def _induction(self, subject: Subject, goals: Collection[str]) -> Induction:
        assert self.symbolic
        return Induction(subject, self.symbolic, goals, self.declared, self.options, self._known)

    def _find_violation(self, goals: Collection[str], is_brief: bool = False) -> bool:
        if self.violation is None:
            self.violation = self.search.violation(goals, is_brief)
        return self.violation is not None

    def _infer(self, symbolic: SymbolicSystem, given: Induction, goals: list[str]) -> None:
        """Adds inferred lemmas to the given ones, until the goals are proved or the time is up."""
        options = self.options
        share = options.timeout and _INFERENCE_SHARE * options.allow(options.timeout)
        phase, pause = Deadline(share or _INFERENCE_SECONDS), _FIRST_PAUSE
        proposer = Proposer(symbolic, given, goals, options)
        proposals, ending, hinted = proposer.proposals(), Ending.OUT_OF_TIME, 0
        try:
            while self.violation is None:
                options.task = proposer.progress
                with options.until(phase):
                    proposal = next(proposals)
                if proposal:
                    self._judge(proposer, proposal, given)
                elif proposer.hints[hinted:] or phase.elapsed > pause:
                    hinted, pause = len(proposer.hints), max(pause, 4 * phase.elapsed)
                    options.hint = f"Inferring lemmas for up to {phase.left + phase.elapsed:.0f} s."
                    if not self._find_violation(goals) and proposer.hints:
                        self.violation = self.search.elsewhere(goals, proposer.hints)
        except StopIteration:
            ending = proposer.ending
        except OutOfTime:
            pass
        if self.violation is None and ending is not Ending.PROVED:
            self._judge(proposer, proposer.partial(), given, is_last=True)
            if not proposer.unproved:
                ending = Ending.PROVED
        if self.violation is None:
            source, stuck = self.source.body, proposer.counterexample()
            self.inference = Inference(ending, source, stuck, phase.elapsed)

    def _judge(
        self, proposer: Proposer, proposal: Proposal, given: Induction, is_last: bool = False
    ) -> None:
        """Has Houdini judge a proposal, and keeps it if all of it is proved."""
        names = list(proposal.names.values())
        goals = [name for name in self.goals if name in names or name in given.refusals]
        source = proposer.source(proposal)
        induction = self._induction(given.subject.with_lemmas(source.load()), goals)
        induction.needed += [name for name in names if name not in induction.needed]
        judged = [name for name in names if name not in self.declared]
        culprit = induction.first_failure(judged, is_patient=is_last or proposal.needs_patience)
        proposer.judged(proposal, culprit)
        if not culprit:
            outcomes = [x.outcome for each in induction.houdini.tracked.values() for x in each]
            unadvised = {each.claim for each in outcomes if each.note}
            self.induction, self.inferred = induction, proposal.lemmas
            self.source = proposer.source(proposal, unadvised)

    def _confirm(self, symbolic: SymbolicSystem, induction: Induction) -> None:
        """Runs the sanity check, without which nothing counts as proved.

        A role that the user made large goes back to its default size, so that the runs are quick.
        They then only look for exceptions and witnesses, since the proof is not about that size.
        """
        candidates = induction.houdini.candidates
        proved = {name: each for name, each in induction.formulas.items() if name in candidates}
        sizes = [each for each in self.system.settings.values() if each.kind is FieldKind.ROLE]
        large = {
            x.name: x.default
            for x in sizes
            if x.name in self.subject.given and self.system.values[x.name] > x.default + 2
        }
        system = induction.subject.resize(large)
        sanity = check_random_runs(
            system, () if large else proved, self.witness_names, self.options
        )
        self.witnesses, doubt = sanity.witnesses, sanity.doubt
        if sanity.error and NO_EXCEPTION in candidates:
            doubt = f"a run raises: {sanity.error}"
        elif sanity.error and self.violation is None:
            self.violation = self.search.violation(self.goals)  # which raises it, with its run
        if sanity.last_state and not large:
            invariants = {n: f for n, f in proved.items() if self.conjectures[n].is_invariant}
            doubt = doubt or contradiction(symbolic, system, sanity.last_state, invariants)
        if doubt:
            self.reason = f"Z3 accepts the proof, yet {doubt}. That is a bug in the checker"
        self._is_confirmed = not doubt

    def _test_lemmas(self, dropped: list[str]) -> None:
        """Finds which dropped lemmas a real run breaks. The others may only need strengthening."""
        for _ in range(_LEMMA_SEARCHES):
            if not dropped:
                return
            try:
                found = self.search.at_default(dropped, self.search.share(_LEMMA_SECONDS))
            except SpecError:  # a lemma raises, which its counterexample to induction shows
                return
            if not (broken := violated(found.properties)):
                return
            self.false.update(broken)
            dropped = [name for name in dropped if name not in broken]
