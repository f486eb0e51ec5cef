"""What every diagram draws: lanes, a row for each event, and arrows. All its text is printable."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from checker.language.ids import Id
from checker.language.show import printable, show
from checker.report.operations import intervals
from checker.report.steps import details, ending, field_label, headline, in_flight_lines, opening
from checker.runs.observe import Listing
from checker.runs.results import Counterexample, Reading
from checker.runs.run import Run, Step
from checker.runs.snapshots import Snapshot
from checker.runs.values_read import IN_FLIGHT
from checker.verifier.result import Bar

SHARED = "shared"  # the owner of the fields that no node has
_ALL_LANES = 12  # with more nodes, only those that take part get one


class Edit(NamedTuple):
    """The new value of one field, as text."""

    owner: str
    field: str
    value: str | None  # None if it is gone


@dataclass
class TimelineRow:
    """One step of a run or one line of a log, or the start or the end of a run."""

    label: str  # its number
    kind: str  # start, end, or the kind of a step or of a line
    lanes: tuple[str, ...]  # its own, and then any other that it reads or changes
    headline: str
    name: str = ""  # a short form of the headline
    details: tuple[str, ...] = ()
    edits: tuple[Edit, ...] = ()
    code: tuple[Listing, ...] = ()
    flags: tuple[str, ...] = ()  # why the reader should look here
    is_cause: bool = True


class Arrow(NamedTuple):
    """One message, from the row that sends it to the row that takes it, if any does."""

    sender: str
    to: str
    message: str
    sent: int  # a row
    taken: int | None
    fate: Literal["received", "lost", "in flight"]
    is_cause: bool
    until: int | None  # the row at which it leaves the network
    is_repeat: bool = False  # the network delivered this message before


@dataclass
class Timeline:
    """A run or a log excerpt in the form that all diagrams share, with a lane for each node."""

    lanes: list[str]
    rows: list[TimelineRow]
    arrows: list[Arrow]
    loop: int | None = None  # the row from which they repeat
    read: set[tuple[str, str]] = field(default_factory=set)  # owners and fields
    focus: int = 0  # the row to show first
    is_log: bool = False
    bars: list[Bar] = field(default_factory=list)


def owner_of(node: Id | None) -> str:
    return printable(str(node)) if node else SHARED


def of_run(run: Run, reads: Collection[Reading] = (), start: str = "at the start") -> Timeline:
    """Return the timeline of a run. Row 0 is the start, so a step's row is its number."""
    first = run.states[0]
    rows = [TimelineRow("0", "start", (), start, "start", tuple(opening(run)), _edits(None, first))]
    rows += map(_row, range(1, len(run.states)), run.steps, run.states, run.states[1:])
    read = {(owner_of(each.node), field_label(each.field)) for each in reads}
    timeline = Timeline([], rows, [], read=read)
    timeline.focus = min(1, len(run.steps))
    last = []
    if isinstance(run, Counterexample):
        _mark_failure(timeline, run)
        last = list(ending(run))
    timeline.bars = [Bar(each.first, each.last, each.is_at_fault) for each in intervals(run)]
    timeline.arrows = list(_arrows(run, rows))
    never = getattr(run, "undelivered", ())
    if in_flight := [each for each in run.states[-1].in_flight if each not in never]:
        last += ["Still in flight:", *in_flight_lines(in_flight)]
    if last:
        rows.append(TimelineRow("", "end", (), "at the end", "end", tuple(map(printable, last))))
    timeline.lanes = _lanes(list(map(owner_of, first.nodes)), timeline)
    return timeline


def _row(number: int, step: Step, before: Snapshot, after: Snapshot) -> TimelineRow:
    nodes = dict.fromkeys(
        filter(None, (step.node, *(x.node for x in step.changes), *step.consults))
    )
    name = show(step.taken.msg) if step.taken else printable(step.name)
    flags = (f"runs the bug: {printable(each.name)}" for each in step.code if each.is_bug)
    return TimelineRow(
        str(number),
        step.kind,
        tuple(map(owner_of, nodes)),
        printable(headline(step)),
        name,
        tuple(map(printable, details(step))),
        _edits(before, after),
        step.code,
        tuple(flags),
    )


def _edits(before: Snapshot | None, after: Snapshot) -> tuple[Edit, ...]:
    edits: list[Edit] = []
    for node, fields in (*after.nodes.items(), (None, after.shared)):
        old = {} if before is None else before.nodes[node] if node else before.shared
        if old is not fields:
            edits += differences(owner_of(node), shown_fields(old), shown_fields(fields))
    return tuple(edits)


def shown_fields(fields: Mapping[str, Any]) -> dict[str, str]:
    return {field_label(name): show(value) for name, value in fields.items()}


def differences(owner: str, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Edit]:
    return (Edit(owner, x, new.get(x)) for x in {**new, **old} if old.get(x) != new.get(x))


def _mark_failure(timeline: Timeline, found: Counterexample) -> None:
    causes = set(found.causes)
    for index, row in enumerate(timeline.rows[1:]):
        # With no causes, the failure is that something never happens, so no step is dimmed.
        row.is_cause = index in causes or not causes
    if found.loop is not None:
        timeline.loop = found.loop + 1
    elif found.is_deadlock:
        timeline.rows[-1].flags += ("deadlock",)
    else:
        timeline.rows[-1].flags += (f"{printable(found.property)} fails here",)


def _arrows(run: Run, rows: list[TimelineRow]) -> Iterator[Arrow]:
    # A message that stays in flight is no cause, unless the failure is that it never arrives.
    matters = not isinstance(run, Counterexample) or run.is_deadlock or run.loop is not None
    was_read = [x.value for x in getattr(run, "reads", ()) if x.field == IN_FLIGHT]
    for each in run.lifetimes:
        envelope, sent = each.envelope, each.sent
        ends = owner_of(envelope.sender), owner_of(envelope.to), show(envelope.msg)
        for row in each.taken:
            fate: Any = "received" if rows[row].kind == "receive" else "lost"
            yield Arrow(*ends, sent, row, fate, rows[row].is_cause, each.gone, row != each.taken[0])
        if each.is_dropped:
            yield Arrow(*ends, sent, None, "lost", rows[sent].is_cause, each.gone)
        elif each.gone is None and not each.taken:
            is_cause = rows[sent].is_cause and (matters or any(envelope in x for x in was_read))
            yield Arrow(*ends, sent, None, "in flight", is_cause, None)


def _lanes(nodes: list[str], timeline: Timeline) -> list[str]:
    if len(nodes) <= _ALL_LANES:
        return nodes
    active = {lane for row in timeline.rows for lane in row.lanes}
    active |= {arrow.sender for arrow in timeline.arrows if arrow.taken is not None}
    return [node for node in nodes if node in active] or nodes[:_ALL_LANES]


def last_rows(timeline: Timeline, count: int) -> Timeline:
    """Return the last `count` rows of a timeline, after one row that stands for all the others."""
    cut = len(timeline.rows) - count
    if cut <= 1:
        return timeline
    early = timeline.rows[:cut]
    edits = {(edit.owner, edit.field): edit for row in early for edit in row.edits}
    first = TimelineRow(
        early[-1].label, "start", (), f"after {cut - 1:,} steps that are not drawn", "..."
    )
    first.edits = tuple(edits.values())

    def moved(row: int | None) -> Any:
        return None if row is None else max(row - cut + 1, 0)

    arrows = [
        x._replace(sent=moved(x.sent), taken=moved(x.taken), until=moved(x.until))
        for x in timeline.arrows
        if x.taken is None or x.taken >= cut
    ]
    rows = [first, *timeline.rows[cut:]]
    return Timeline(timeline.lanes, rows, arrows, moved(timeline.loop), timeline.read, 1)


def downtime(timeline: Timeline) -> Iterable[set[str]]:
    """Yield, for each row, the nodes that are down after it."""
    down: set[str] = set()
    for row in timeline.rows:
        if row.kind == "start":
            down = {x.owner for x in row.edits if (x.field, x.value) == ("crashed", "True")}
        elif row.kind in ("crash", "recover"):
            down = down | {*row.lanes[:1]} if row.kind == "crash" else down - {*row.lanes[:1]}
        yield down
