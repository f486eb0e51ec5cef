"""A counterexample as text: what failed, why, and the run."""

from collections.abc import Iterator, Sequence

from checker.explorer.result import Blocked, Result
from checker.language.show import LONGEST_VALUE, abridged, show
from checker.prover.result import CounterexampleToInduction
from checker.report.formatting import hanging, paragraph, plural
from checker.report.lanes import lane_lines
from checker.report.operations import operation_lines
from checker.report.steps import ending, field_label, run_lines, show_envelope, some_names
from checker.report.timeline import of_run, owner_of
from checker.runs.results import Counterexample, PropertyResult
from checker.runs.values_read import IN_FLIGHT
from checker.semantics.conjuncts import Conjunct, statements, values_in
from checker.simulator.result import Simulation

_MOST_READS = 20
CONJUNCTS_TITLE = "The part that failed"


def counterexample_lines(result: Result | Simulation, found: Counterexample) -> Iterator[str]:
    """Yield the summary, the steps, a diagram, the part that failed, and the values read."""
    yield from paragraph(summary(result, found))
    for text in broken_property(result, found).description, *found.notes:
        yield from paragraph(text, "  ")
    blocks = [
        run_lines(found, found.loop),
        (line for text in ending(found) for line in paragraph(text)),
        lane_lines(of_run(found)) if found.steps else (),
        operation_lines(found),
        conjunct_lines(found.conjuncts),
        read_lines(found.property, found),
    ]
    for block in filter(None, map(list, blocks)):
        yield from ("", *block)


def broken_property(result: Result | Simulation, found: Counterexample) -> PropertyResult:
    return next(each for each in result.properties if each.name == found.property)


def summary(result: Result | Simulation, found: Counterexample) -> str:
    """Return one sentence that says which property fails, and when."""
    if broken_property(result, found).kind == "witness":
        return f"No run reaches the witness {found.property}."
    verb = "wait" if len(found.waiting) > 1 else "waits"
    who = f"{some_names(found.waiting) or 'the system'} {verb} for ever"
    if found.loop is not None:
        shrunk = f" (shrunk from {found.shrunk_from:,} steps)" if found.shrunk_from else ""
        return f"{found.property} fails in a fair run{shrunk}: {who}."
    when = f"after {plural(len(found.steps), 'step')}" if found.steps else "in an initial state"
    if found.shrunk_from:
        when += f" (shrunk from {found.shrunk_from:,})"
    if found.is_deadlock:
        return f"Deadlock {when}: {who}."
    where = f" at {found.node}" if found.node else ""
    shortest = ", and no shorter run breaks it" if found.is_shortest and found.steps else ""
    return f"{found.property} fails{where} {when}{shortest}."


def conjunct_lines(conjuncts: Sequence[Conjunct]) -> Iterator[str]:
    """Yield each part of a property that made it false, with its variables and operands."""
    if conjuncts:
        yield f"{CONJUNCTS_TITLE}:"
    for each in statements(conjuncts):
        indent = "  " * (each.depth + 1)
        yield from hanging(indent, each.headline, 4)
        for name, value in each.values.items():
            yield from hanging(f"{indent}  ", f"{name} = {value}", 4)


def read_lines(name: str, found: Counterexample | CounterexampleToInduction) -> Iterator[str]:
    """Yield a table of the values that the named property read."""
    if rows := read_rows(found, _MOST_READS):
        yield f"What {name} read:"
        width = max(len(owner) for owner, _, _ in rows)
        for owner, field, value in rows:
            yield from hanging(f"  {owner:<{width}}  ", f"{field} = {value}", 2)
        if more := found.reads[_MOST_READS:]:
            yield f"  and {len(more):,} more; --json has all"


def read_rows(
    found: Counterexample | CounterexampleToInduction | Blocked, most: int
) -> list[tuple[str, str, str]]:
    """Return the owner, the field and the value of the first reads, as text."""
    rows, reads, used = [], found.reads[:most], values_in(found.conjuncts)
    for each in reads:
        field = field_label(each.field) + (" before" if each.is_before else "")
        twins = [x.value for x in reads if (x.node, x.field) == (each.node, each.field)]
        value = abridged(each.value, [*twins, *used, *(x.value for x in reads)])
        if each.field != IN_FLIGHT:
            rows.append((owner_of(each.node), field, value))
        else:
            every = "; ".join(map(show_envelope, each.value)) or "nothing"
            is_short = len(show(each.value)) <= LONGEST_VALUE
            rows.append(("network", field, every if is_short else value))
    return rows
