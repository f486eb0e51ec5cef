"""A counterexample as text: what failed, why, and the run."""

from collections.abc import Iterator, Sequence

from checker.explorer.result import Result
from checker.language.show import show
from checker.report.formatting import WIDTH, clip, paragraph, plural, table
from checker.report.lanes import lane_lines
from checker.report.operations import operation_lines
from checker.report.steps import ending, field_label, run_lines, show_envelope, some_names
from checker.report.timeline import of_run, owner_of
from checker.runs.results import Counterexample, PropertyResult, Reading
from checker.runs.values_read import IN_FLIGHT
from checker.simulator.result import Simulation

_MOST_READS = 20


def counterexample_lines(result: Result | Simulation, found: Counterexample) -> Iterator[str]:
    """Yield the summary, the steps, a diagram, and the values that the property read."""
    yield from paragraph(summary(result, found))
    for text in broken_property(result, found).description, *found.notes:
        yield from paragraph(text, "  ")
    blocks = [
        run_lines(found, found.loop),
        (line for text in ending(found) for line in paragraph(text)),
        lane_lines(of_run(found)) if found.steps else (),
        operation_lines(found),
        read_lines(found.property, found.reads),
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


def read_lines(name: str, reads: Sequence[Reading]) -> Iterator[str]:
    """Yield a table of the values that the named property read."""
    if rows := [(owner, f"{field} = {value}") for owner, field, value in map(read_cells, reads)]:
        yield f"What {name} read:"
        yield from (clip(f"  {line}", WIDTH) for line in table(rows[:_MOST_READS]).splitlines())
        if more := rows[_MOST_READS:]:
            yield f"  and {len(more):,} more; --json has all"


def read_cells(reading: Reading) -> tuple[str, str, str]:
    """Return the owner, the field and the value of a read, as text."""
    field = field_label(reading.field) + (" before" if reading.is_before else "")
    if reading.field == IN_FLIGHT:
        return "network", field, "; ".join(map(show_envelope, reading.value)) or "nothing"
    return owner_of(reading.node), field, show(reading.value)
