"""The sections of the HTML report for each kind of result, in the order of the page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from checker.explorer.result import Result
from checker.language.errors import Location
from checker.prover.result import CounterexampleToInduction, Obligation, Proof
from checker.report import check, proof, simulation, verification
from checker.report.counterexample import CONJUNCTS_TITLE, broken_property, read_rows, summary
from checker.report.formatting import Table, plural
from checker.report.log_timeline import of_log
from checker.report.plots import Plot, plot
from checker.report.steps import show_envelope
from checker.report.timeline import SHARED, Timeline, of_run, owner_of, shown_fields
from checker.runs.results import Counterexample, PropertyResult
from checker.runs.snapshots import Snapshot
from checker.semantics.conjuncts import statements
from checker.simulator.result import Simulation
from checker.verifier.result import Verification

_MOST_FAILURES, _MOST_DIAGRAMS, _MOST_READS = 10, 50, 40


@dataclass
class PageSection:
    """One foldable part of the HTML report: some text, tables, and a diagram or a plot."""

    title: str
    style: str = "plain"  # or the verdict that it explains
    meaning: str = ""  # the property in words
    reasons: Sequence[str] = ()
    remarks: Sequence[str] = ()
    tables: dict[str, Table] = field(default_factory=dict)  # by caption
    timeline: Timeline | None = None
    is_folded: bool = False
    plot: Plot | None = None


def of_check(result: Result) -> Iterator[PageSection]:
    """Yield the counterexample, what was checked, and the runs that reach witnesses."""
    if result.points:
        yield PageSection("The sweep", tables={"": check.sweep(result)})
    for at, each in enumerate(result.counterexamples):
        yield replace(_counterexample(replace(result, counterexample=each)), is_folded=at > 0)
    steps = check.steps(result)
    so_far = [header.replace("Fired", "Fired so far") for header in steps.headers]
    tables = {
        "Properties": check.properties(result),
        "The model and its bounds": check.coverage(result),
        "Step coverage": steps if result.complete else steps._replace(headers=so_far),
    }
    remarks = [result.description, *map(str, result.costs)]
    yield PageSection("What was checked", reasons=result.advice, remarks=remarks, tables=tables)
    yield from _witnesses(result.properties, bool(result.counterexample))


def of_simulation(result: Simulation) -> Iterator[PageSection]:
    """Yield the counterexample or else a plot for each measure, and then what was run."""
    if result.counterexample:
        yield _counterexample(result)
    else:
        for name, each in result.measures.items():
            tables = {"": simulation.measures(result, [name])}
            yield PageSection(
                name, meaning=each.description, tables=tables, plot=plot(result, name)
            )
    tables = {
        "Properties": check.properties(result),
        "The model and its runs": simulation.coverage(result),
        "Step coverage": check.steps(result),
    }
    yield PageSection("What was run", remarks=[result.description], tables=tables)


def _counterexample(result: Result | Simulation, *remarks: str) -> PageSection:
    found = result.counterexample
    assert found
    bug = f"The bug {result.bug}: {result.bug_description}" if result.bug_description else ""
    return PageSection(
        summary(result, found),
        "violated",
        _meaning(found.property, broken_property(result, found).description),
        found.notes,
        [bug, *remarks],
        failure_tables(found.property, found),
        of_run(found, found.reads) if found.states else None,
    )


def _meaning(name: str, description: str) -> str:
    return description and f"{name}: {description}"


def failure_tables(
    name: str, found: Counterexample | CounterexampleToInduction
) -> dict[str, Table]:
    """Return the tables of the part that failed, and of the values that the property read."""
    parts, reads = [], found.reads
    for each in statements(found.conjuncts):
        parts.append((each.place, each.source, str(each.value)))
        parts += [("", *pair) for pair in each.values.items()]
    part = f": the first {_MOST_READS} of {len(reads):,} values" if reads[_MOST_READS:] else ""
    return {
        CONJUNCTS_TITLE: Table(parts, ("Line", "Expression", "Value")),
        f"What {name} read{part}": Table(read_rows(found, _MOST_READS), ("Node", "Field", "Value")),
    }


def _witnesses(properties: Sequence[PropertyResult], is_folded: bool) -> Iterator[PageSection]:
    for each in properties:
        if each.run:
            title = f"A run of {plural(len(each.run.steps), 'step')} reaches {each.name}."
            meaning = _meaning(each.name, each.description)
            yield PageSection(
                title, "holds", meaning, timeline=of_run(each.run), is_folded=is_folded
            )


def of_proof(result: Proof) -> Iterator[PageSection]:
    """Yield any real counterexample, the counterexamples to induction, and what was proved."""
    if result.violation is not None:
        yield _counterexample(result.violation, proof.about_real_run(result.violation))
    roots = proof.failures(result, verbose=False)
    others = [each for each in proof.failures(result, verbose=True) if each not in roots]
    for each in [*roots, *others][:_MOST_FAILURES]:
        yield _induction(result, *each, is_folded=each in others or result.violation is not None)
    tables = {
        "Properties and lemmas": proof.properties(result),
        "What the proof covers": proof.coverage(result),
        "Open obligations": proof.obligations(proof.in_the_way(result)),
    }
    remarks = [proof.about_unknowns(result), proof.about_inference(result)]
    yield PageSection("What was proved", remarks=remarks, tables=tables)
    yield from _witnesses(result.properties, not result)
    yield PageSection(
        "All obligations", tables={"": proof.obligations(result.obligations)}, is_folded=True
    )


def _induction(
    result: Proof, obligation: Obligation, failure: CounterexampleToInduction, is_folded: bool
) -> PageSection:
    states = {"Before": failure.before, "After" if failure.before else "Value": failure.after}
    caption = (
        f"Before, {proof.premise(result, obligation)}, and after" if failure.before else "The state"
    )
    start = "a state that no run need reach"
    return PageSection(
        proof.failure_headline(obligation, failure),
        "inconclusive",
        _meaning(failure.claim, proof.description(result, failure.claim)),
        failure.notes,
        [proof.advice(result, obligation)],
        {caption: _side_by_side({name: x for name, x in states.items() if x})}
        | failure_tables(failure.claim, failure),
        of_run(failure.run, failure.reads, start) if failure.run else None,
        is_folded,
    )


def _side_by_side(states: dict[str, Snapshot]) -> Table:
    columns = [dict(state_cells(state)) for state in states.values()]
    keys = dict.fromkeys(key for column in columns for key in column)
    rows = [(*key, *(column.get(key, "") for column in columns)) for key in keys]
    return Table(rows, ("Node", "Field", *states))


def state_cells(state: Snapshot) -> Iterator[tuple[tuple[str, str], str]]:
    owners = {owner_of(id): fields for id, fields in state.nodes.items()} | {SHARED: state.shared}
    for owner, fields in owners.items():
        yield from (((owner, name), value) for name, value in shown_fields(fields).items())
    yield ("network", "in flight"), "; ".join(map(show_envelope, state.in_flight)) or "nothing"


def of_verification(result: Verification) -> Iterator[PageSection]:
    """Yield each finding, what was checked, and a diagram of the first events."""
    firsts = reversed(result.excerpts[:_MOST_DIAGRAMS])
    timelines = {each.finding: of_log(result, each) for each in firsts}
    meanings = {each.name: each.description for each in result.properties}
    seen: set[str] = set()
    for index, found in enumerate(result.findings):
        yield PageSection(
            f"{Location(found.file, found.line)}: {found.rule}",
            found.verdict.value,
            _meaning(found.rule, meanings.get(found.rule, "")),
            [found.message],
            [each for each in found.details if each != meanings.get(found.rule)],
            {"The chain of events": verification.chain(found)},
            timelines.get(index),
            is_folded=found.rule in seen,
        )
        seen.add(found.rule)
    tables = {
        "Properties": verification.properties(result),
        "Each part": verification.parts(result),
        "The logs": verification.coverage(result),
        "What was not read": verification.unread(result),
    }
    yield PageSection("What was checked", remarks=result.notes, tables=tables)
    if first := timelines.get(None):
        whole = len(first.rows) == result.events and not first.bars
        yield PageSection("The events" if whole else "The first events", timeline=first)
