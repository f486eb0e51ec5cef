"""Turns what an attempt at a proof has found into its result."""

from checker.language.declare import MethodKind
from checker.language.system import Property
from checker.prover.attempt import ProofAttempt
from checker.prover.coverage import coverage
from checker.prover.result import INFERRED, NO_EXCEPTION, Ending, Proof, Status
from checker.prover.solve.solver import version
from checker.prover.translate.errors import OutsideSubset
from checker.runs.results import PropertyResult, Verdict, violated

_NO_EXCEPTION = "No step raises an exception."


def conclude(attempt: ProofAttempt) -> Proof:
    """The result, however early the attempt was stopped."""
    system, induction = attempt.system, attempt.induction
    covered = (*attempt.goals, *attempt.witness_names)
    left_out = [name for name in attempt.asked if name not in covered]
    shown = [x for name, x in attempt.asked.items() if attempt.is_explicit or name not in left_out]
    properties = [_judge(attempt, each.name, each) for each in shown]
    if NO_EXCEPTION in attempt.goals:
        properties.append(_judge(attempt, NO_EXCEPTION, None))
    lemmas = tuple(
        _judge(attempt, name, each.properties[0])
        for name, each in attempt.conjectures.items()
        if each.is_lemma and name not in attempt.asked
        if attempt.is_proved(name) or not each.is_declared
    )
    verdict, reason = Verdict.VIOLATED, None
    if attempt.violation is None:
        reason = attempt.reason or _why(attempt, properties)
        verdict = Verdict.INCONCLUSIVE if reason else Verdict.HOLDS
    listed = {NO_EXCEPTION, *attempt.asked, *(each.name for each in lemmas)}
    outcomes = (each.outcome for each in attempt.tracked)
    refusals = [*attempt.refusals, *(induction.refusals.values() if induction else ())]
    return Proof(
        verdict,
        attempt.subject.name,
        system.bug.name if system.bug else None,
        reason,
        tuple(properties),
        lemmas,
        tuple(left_out),
        tuple(x for x in outcomes if x.claim in listed or x.claim not in attempt.declared),
        coverage(system, attempt.subject.given, attempt.symbolic),
        tuple(attempt.search.log),
        attempt.violation,
        attempt.inference,
        tuple(induction.blocking()) if induction and attempt.is_explicit else None,
        tuple(dict.fromkeys(located(x) for each in refusals for x in (each, *each.others))),
        attempt.is_proved(NO_EXCEPTION),
        version(),
        attempt.options.seed,
        attempt.options.deadline.elapsed,
    )


def located(problem: OutsideSubset) -> str:
    return f"{problem.location}: {problem}" if problem.location else str(problem)


def _why(attempt: ProofAttempt, properties: list[PropertyResult]) -> str | None:
    """The reason for an inconclusive verdict, or None if every property holds."""
    refusals = attempt.induction.refusals if attempt.induction else {}
    open_ = [each for each in properties if each.verdict is not Verdict.HOLDS]
    if refused := next((each.name for each in open_ if each.name in refusals), None):
        return located(refusals[refused])
    if not attempt.goals:
        return "there is no invariant or step property to prove"
    if unproved := [each.name for each in open_ if each.kind != "witness"]:
        clauses = [f"{', '.join(unproved)} {'is' if len(unproved) == 1 else 'are'} not proved"]
        clauses += [f"{name} is outside the subset" for name in refusals]
        if attempt.inference and attempt.inference.ending is not Ending.PROVED:
            clauses.append(f"inference: {attempt.inference.ending}")
        return "; ".join(clauses)
    if open_:
        return f"no run was found that reaches {open_[0].name}, so the proof may be vacuous"
    return None


def _judge(attempt: ProofAttempt, name: str, prop: Property | None) -> PropertyResult:
    verdict, note, conjecture = Verdict.INCONCLUSIVE, None, attempt.conjectures.get(name)
    broken = violated(attempt.violation.properties) if attempt.violation is not None else ()
    if name in attempt.false or name in broken:
        verdict, note = Verdict.VIOLATED, "a real run breaks it"
    elif name in attempt.witnesses:
        verdict, note = Verdict.HOLDS, "a run reaches it"
    elif attempt.is_proved(name):
        verdict, note = Verdict.HOLDS, "proved"
    elif conjecture:
        note = _obstacle(attempt, name)
    elif name not in attempt.witness_names:
        note = "only `check` judges liveness and deadlock"
    kind = (prop.method.kind if prop else MethodKind.STEP_PROPERTY).value
    if conjecture and conjecture.is_lemma:
        kind = (
            INFERRED if name in attempt.inferred else "type" if conjecture.is_declared else "lemma"
        )
    description = prop.description if prop else _NO_EXCEPTION
    return PropertyResult(name, kind, description, verdict, attempt.witnesses.get(name), note)


def _obstacle(attempt: ProofAttempt, name: str) -> str | None:
    """Says why a conjecture is not proved, if Houdini got far enough to tell."""
    if not attempt.induction:
        return None
    if name in attempt.induction.refusals:
        return located(attempt.induction.refusals[name])
    houdini = attempt.induction.houdini
    if not houdini.is_settled or name in houdini.candidates or name not in houdini.tracked:
        return None
    if needs := houdini.needs.get(name):
        return f"needs {', '.join(needs)}"
    outcomes = [obligation.outcome for obligation in houdini.tracked[name]]
    if failed := [each.step for each in outcomes if each.status is Status.FAILED]:
        return f"fails at {failed[0]}"
    return "unknown at " + next(x.step for x in outcomes if x.status is Status.UNKNOWN)
