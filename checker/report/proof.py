"""Writes the result of a proof as text. The HTML report uses the same tables and sentences."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from checker.explorer.result import Result
from checker.language.show import printable, show
from checker.prover.result import (
    INFERRED,
    NO_EXCEPTION,
    START,
    CounterexampleToInduction,
    Ending,
    Obligation,
    Proof,
    ProofCoverage,
    Status,
)
from checker.report.counterexample import conjunct_lines, counterexample_lines, read_lines
from checker.report.formatting import Table, paragraph, plural, table, with_bug
from checker.report.steps import run_lines, show_envelope, show_fields
from checker.runs.results import PropertyResult, Verdict, violated
from checker.runs.run import Run
from checker.runs.snapshots import Snapshot

_MOST_FAILURES = 2
_MOST_OPEN = 20  # obligations that are listed one by one
_ADVICE = (
    "No run need reach that state. If none does, write a lemma that rules it out. "
    "If one does, the spec or the property is wrong."
)
_UNKNOWN = (
    "Unknown means that Z3 found no proof, and no small counterexample to induction. Name fewer "
    "lemmas in uses=, split the property, or state it of each node or pair in place of a count or "
    "a sum."
)
INFERRED_TITLE = "The lemmas that were inferred and proved"
_ENDINGS = {
    Ending.NO_PROOF: (
        "Inference has tried all its families of lemmas, and none proves the rest. Write a lemma "
        "that rules out the counterexample, and inference will build on it."
    ),
    Ending.OUT_OF_TIME: (
        "Inference ran out of time, so a proof may exist. Give it more with --timeout, or name "
        "fewer properties with --property."
    ),
    Ending.FALSE: (
        "A random run with the bounds lifted breaks a property, but the explorer did not reach "
        "such a run in time. Use check or simulate, with larger sizes and budgets."
    ),
}


def proof_text(proof: Proof, verbose: bool = False) -> str:
    """The whole report, with the verdict last. `verbose` lists every obligation and failure."""
    sections = [table(*properties(proof)), _obligations(proof, verbose), table(*coverage(proof))]
    if proof.violation is not None:
        sections.append("\n".join(_real_run(proof)))
    if verbose or proof.violation is None:
        sections += ["\n".join(_failure(proof, *each)) for each in failures(proof, verbose)]
    if proof.inference and proof.inference.source and (verbose or not proof):
        lines = map(printable, proof.inference.source.replace("\n\n\n", "\n\n").splitlines())
        sections.insert(3, "\n".join([f"{INFERRED_TITLE}:", *(f"  {x}".rstrip() for x in lines)]))
    sections += ["\n".join(paragraph(x)) for x in (about_unknowns(proof), about_inference(proof))]
    return "\n\n".join(filter(None, [*sections, conclusion(proof)]))


def about_inference(proof: Proof) -> str:
    return _ENDINGS.get(proof.inference.ending, "") if proof.inference else ""


def about_unknowns(proof: Proof) -> str:
    is_open = any(
        x.status is Status.UNKNOWN and x.attempts and not x.note for x in in_the_way(proof)
    )
    return _UNKNOWN if is_open and proof.verdict is Verdict.INCONCLUSIVE else ""


def properties(proof: Proof) -> Table:
    """The table of properties and lemmas, with the number of obligations of each status."""
    rows = [
        (each.name, each.kind.replace("_", " "), _verdict(each), *_tally(proof, each.name))
        for each in (*proof.properties, *proof.lemmas)
    ]
    return Table(rows, ("Property", "Kind", "Verdict", "Proved", "Failed", "Unknown"), numbers=3)


def _verdict(result: PropertyResult) -> str:
    if result.verdict is Verdict.HOLDS:
        return result.note or "holds"
    if result.verdict is Verdict.VIOLATED:
        return "violated"
    return "outside the subset" if _is_refusal(result) else result.note or "not proved"


def _is_refusal(result: PropertyResult) -> bool:
    """Whether the note refuses code outside the subset. No other note is a full sentence."""
    return bool(result.note and result.note.endswith("."))


def _tally(proof: Proof, name: str) -> list[str]:
    counts = Counter(each.status for each in proof.obligations if each.claim == name)
    return [str(counts[status] or "") for status in Status]


def in_the_way(proof: Proof) -> list[Obligation]:
    """The open obligations. If properties were named, only those that block one of them."""
    open_ = (each for each in proof.obligations if each.status is not Status.PROVED)
    return [each for each in open_ if proof.blocking is None or each.claim in proof.blocking]


def _obligations(proof: Proof, verbose: bool) -> str:
    shown = [
        x for x in (proof.obligations if verbose else in_the_way(proof)) if verbose or x.attempts
    ]
    more = [] if verbose else shown[_MOST_OPEN:]
    text = table(*obligations(shown[: len(shown) - len(more)]))
    return text + (f"\nand {len(more)} more; --verbose lists all" if more else "")


def obligations(shown: Sequence[Obligation]) -> Table:
    rows = [(x.claim, x.step, _outcome(x), x.attempts or "", f"{x.seconds:.2f}") for x in shown]
    return Table(rows, ("Obligation", "Step", "Result", "Tries", "Seconds"), numbers=2)


def _outcome(obligation: Obligation) -> str:
    is_trivial = obligation.status is Status.PROVED and not obligation.attempts
    note = "trivially" if is_trivial else obligation.note
    without = ", ".join(obligation.without)
    return " ".join(filter(None, (obligation.status.value, note, without and f"without {without}")))


def coverage(proof: Proof) -> Table:
    covered, asked = proof.coverage, sum(bool(each.attempts) for each in proof.obligations)
    work = f"{plural(len(proof.obligations), 'obligation')}, {asked:,} of them asked"
    searched = proof.searched
    if len(searched) > 4:
        searched = (*searched[:2], "...", searched[-1])
    not_covered = ", ".join(proof.not_covered)
    refusals = () if proof.refusals == (proof.reason,) else proof.refusals
    rows = [
        ("Nodes", _pairs(covered.roles)),
        ("Parameters", _pairs(covered.parameters)),
        ("Network", covered.network),
        ("Faults", ", ".join(covered.faults) or "none"),
        ("Bounds lifted", ", ".join(covered.lifted)),
        *(("Assumed", each) for each in covered.assumptions),
        ("Not covered", f"{not_covered} (use check)" if not_covered else ""),
        *(("Refused", each) for each in refusals),
        ("Inference", _inference(proof)),
        ("Explored", ", ".join(searched)),
        ("Solver", f"{proof.solver}, seed {proof.seed}, {work}, {proof.seconds:.1f} s"),
    ]
    return Table([row for row in rows if row[1]])


def _inference(proof: Proof) -> str:
    if not proof.inference:
        return ""
    count = sum(each.kind == INFERRED for each in proof.lemmas)
    found = f"{plural(count, 'lemma')} in {proof.inference.seconds:.1f} s"
    if proof.inference.ending is Ending.PROVED:
        return f"{found}; --verbose shows them, and --write-lemmas saves them" if count else ""
    return f"{found}; {proof.inference.ending}"


def _pairs(values: Mapping[str, str]) -> str:
    return "; ".join(f"{name}: {value}" for name, value in values.items())


def _real_run(proof: Proof) -> Iterator[str]:
    result = proof.violation
    assert result is not None and result.counterexample
    yield from paragraph(about_real_run(result))
    yield from counterexample_lines(result, result.counterexample)


def about_real_run(result: Result) -> str:
    sizes = {**result.model.roles, **result.model.budgets, **result.model.parameters}
    return f"The explorer found a real run, with {_settings(sizes)}."


def _settings(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {show(value)}" for name, value in values.items())


def failures(proof: Proof, verbose: bool) -> list[tuple[Obligation, CounterexampleToInduction]]:
    """The counterexamples to induction to show.

    Unless `verbose`, they are only the root causes: one for each property or lemma that failed
    although none of its lemmas had been dropped. After inference, it is the one that stopped that.
    """
    shown = [each for each in (proof.obligations if verbose else in_the_way(proof)) if each.failure]
    stuck = proof.inference and proof.inference.counterexample
    if stuck:
        shown = [stuck, *shown] if verbose else [stuck]
    elif not verbose:
        firsts: dict[str, Obligation] = {}
        for each in [each for each in shown if not each.without]:
            firsts.setdefault(each.claim, each)
        shown = [] if proof else list(firsts.values())[:_MOST_FAILURES]
    return [(each, each.failure) for each in shown if each.failure]


def _failure(
    proof: Proof, obligation: Obligation, failure: CounterexampleToInduction
) -> Iterator[str]:
    yield from paragraph(failure_headline(obligation, failure))
    for text in (description(proof, failure.claim), *failure.notes):
        yield from paragraph(text, "  ")
    if failure.before:
        yield from ("", f"Before, {premise(proof, obligation)}:", *_state(failure.before))
    if failure.step:
        yield from ("", *run_lines(Run((), (), (failure.step,))))
    if failure.after:
        yield from ("", "After:" if failure.before else "The state:", *_state(failure.after))
    for block in (
        list(conjunct_lines(failure.conjuncts)),
        list(read_lines(failure.claim, failure)),
        paragraph(advice(proof, obligation)),
    ):
        if block:
            yield from ("", *block)


def failure_headline(obligation: Obligation, failure: CounterexampleToInduction) -> str:
    where = f" at {failure.node}" if failure.node else ""
    sizes = f", with {_settings(failure.settings)}" if failure.settings else ""
    if failure.claim == NO_EXCEPTION:
        return f"{obligation.step} can raise{sizes}."
    if failure.before:
        return (
            f"Counterexample to induction: {obligation.step} breaks {failure.claim}{where}{sizes}."
        )
    return f"{failure.claim} can be false{where} in {_when(obligation)}{sizes}."


def description(proof: Proof, claim: str) -> str:
    return next((x.description for x in (*proof.properties, *proof.lemmas) if x.name == claim), "")


def premise(proof: Proof, obligation: Obligation) -> str:
    if proof.inference and obligation is proof.inference.counterexample:
        return "in a state that no candidate lemma excludes"
    if obligation.without:
        return "where every lemma and invariant that was not dropped is true"
    return "where every lemma and invariant is true"


def advice(proof: Proof, obligation: Obligation) -> str:
    if any(x.name == obligation.claim and x.verdict is Verdict.VIOLATED for x in proof.lemmas):
        return f"A real run breaks it too: see check --lemmas --property {obligation.claim}."
    return "" if obligation.step == START else _ADVICE


def _when(obligation: Obligation) -> str:
    if obligation.step == START:
        return "an initial state"
    return f"a state where {'the rest of ' if obligation.without else ''}its lemmas hold"


def _state(state: Snapshot) -> Iterator[str]:
    rows = [(str(id), show_fields(fields)) for id, fields in state.nodes.items()]
    if state.shared:
        rows.append(("shared", show_fields(state.shared)))
    messages = [show_envelope(each) for each in state.in_flight]
    rows += [("in flight", text) for text in messages or ["nothing"]]
    yield from (f"  {line}" for line in table(rows).splitlines())


def conclusion(proof: Proof) -> str:
    subject = printable(with_bug(proof.spec, proof.bug))
    if proof.verdict is Verdict.VIOLATED:
        broken = violated(proof.properties)
        return f"violated: {subject} breaks {', '.join(broken)}"
    if proof.verdict is Verdict.INCONCLUSIVE:
        return f"inconclusive: {subject}: {printable(str(proof.reason))}"
    count = sum(x.kind != "witness" and x.name != NO_EXCEPTION for x in proof.properties)
    dropped = [each.name for each in proof.lemmas if each.verdict is not Verdict.HOLDS]
    proved = plural(count, "safety propert", "ies", "y") if count else NO_EXCEPTION
    clauses = [f"{subject}, {proved} proved {_extent(proof.coverage)}"]
    if not proof.no_exception:
        clauses[0] += ", in runs up to the first exception"
    if dropped and proof.blocking is None:
        clauses.append(f"lemmas dropped: {', '.join(dropped)}")
    if proof.not_covered:
        clauses.append(f"not covered: {', '.join(proof.not_covered)}")
    return printable(f"holds: {'; '.join(clauses)}")


def _extent(covered: ProofCoverage) -> str:
    values = {**covered.roles, **covered.parameters}
    fixed = ", ".join(f"{name} {values[name]}" for name in covered.fixed)
    parts = []
    if covered.roles.keys().isdisjoint(covered.fixed):
        parts.append("for every size")
    if fixed:
        parts.append(f"with {fixed}")
    return " ".join(parts) + (", under the assumptions above" if covered.assumptions else "")
