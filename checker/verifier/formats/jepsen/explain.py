"""Says why an operation is impossible, and selects the operations around it for a report."""

import contextlib
from collections.abc import Hashable

from checker.runs.results import Verdict
from checker.verifier.formats.jepsen.models import SequentialModel, UnsupportedOperation
from checker.verifier.formats.jepsen.reader import History
from checker.verifier.formats.jepsen.search import DeadEnd
from checker.verifier.formats.jepsen.space import replay
from checker.verifier.formats.jepsen.values import Operation
from checker.verifier.result import Bar, Excerpt, ExcerptLine, Finding, Link

RULE = "linearizable"
_PREFIX, _OVERLAPPING, _STATES = 8, 24, 4  # the most that are shown


def failed_write(
    model: SequentialModel,
    outcome: DeadEnd,
    operations: list[Operation],
    failed: list[Operation],
) -> Operation | None:
    """Return the last failed write whose value the impossible operation saw, if no other fits."""
    culprit = outcome.impossible
    assert culprit.completed is not None
    end, read = culprit.completed, model.call(culprit) or ()

    def seen_of(op: Operation) -> set[Hashable]:
        with contextlib.suppress(UnsupportedOperation):  # a failed operation need not fit the model
            if op is not culprit and op.invoked < end and (call := model.call(op)):
                return model.seen(read, call, outcome.states[0])
        return set()

    last = next(filter(seen_of, reversed(failed)), None)
    if last is None:
        return None
    since = min(last.invoked, culprit.invoked)
    rivals = (op for op in operations if op.completed is None or op.completed > since)
    return last if seen_of(last).difference(*map(seen_of, rivals)) else None


def failure(
    history: History,
    model: SequentialModel,
    outcome: DeadEnd,
    operations: list[Operation],
    failed: Operation | None,
) -> Finding:
    """Return the finding for a history that is not linearizable."""
    op = outcome.impossible
    states = [model.show(each)[:200] for each in outcome.states[:_STATES]]
    more = " or another" if len(outcome.states) > _STATES else ""
    others = _overlapping(op, operations)
    details = [
        f"Up to there, an order of {len(outcome.order):,} operations is valid. "
        f"It leaves the state {' or '.join(states)}{more}.",
        f"It overlaps {len(others):,} others, and no order of those allows it."
        if others
        else f"It overlaps no other operation{' that may have taken effect' if failed else ''}.",
        *model.discrepancies(op, operations, outcome.start),
    ]
    if failed:
        details.append(
            f"It sees the value of a failed write, which must have no effect: {failed} "
            f"at line {failed.end_line}, by process {failed.process}."
        )
    # What an entry that is missing would have done could be what allows this one.
    lost = [each for each in history.omissions if "incomplete" in each.message]
    if lost:
        details.append(f"The history is incomplete, at line {lost[0].line}, which may be why.")
    message = (
        f"Entry {op.completed} is the first that is impossible: {op}, by process {op.process}."
    )
    ambiguity = model.ambiguity(op, operations)
    chain = [
        Link(history.file, x.end_line or x.line, f"process {x.process}: {x}")
        for x in (*outcome.order[-_PREFIX:], failed, op)
        if x
    ]
    return Finding(
        RULE,
        Verdict.INCONCLUSIVE if lost or ambiguity else Verdict.VIOLATED,
        history.file,
        op.end_line,
        f"{message} {ambiguity}" if ambiguity else message,
        tuple(details),
        tuple(chain),
        entry=op.completed,
        order=tuple(each.invoked for each in outcome.order),
    )


def _overlapping(op: Operation, operations: list[Operation]) -> list[Operation]:
    begun = (each for each in operations if each is not op and each.invoked < (op.completed or 0))
    return [each for each in begun if each.completed is None or each.completed > op.invoked]


def excerpt(
    file: str,
    model: SequentialModel,
    outcome: DeadEnd,
    operations: list[Operation],
    failed: Operation | None,
) -> Excerpt:
    """Return the impossible operation, those that overlap it, and the end of the valid order."""
    culprit = outcome.impossible
    overlapping = [each for each in _overlapping(culprit, operations) if model.call(each)]
    shown = dict.fromkeys([*outcome.order[-_PREFIX:], *overlapping[-_OVERLAPPING:], culprit])
    if failed:
        shown[failed] = None
    states = {op: state for op, state in replay(model, outcome.start, outcome.steps) if op in shown}
    places = {op: (at, states[op]) for at, op in enumerate(outcome.order, 1) if op in shown}
    moments = [(op.invoked, False, op) for op in shown]
    moments += [(op.completed, True, op) for op in shown if op.completed is not None]
    moments += [(op.failed, True, op) for op in shown if op.failed is not None]
    moments.sort(key=lambda moment: moment[:2])
    rows = {(op, is_end): row for row, (_, is_end, op) in enumerate(moments)}
    lines = []
    for entry, is_end, op in moments:
        notes = [f"entry {entry}"]
        if op in places and (is_end or op.completed is None):
            number, state = places[op]
            after = model.show(state)[:200]
            notes.append(f"number {number:,} in the longest valid order; it leaves {after}")
        text = f"process {op.process} {'completes' if is_end else 'invokes'} {op}"
        where = file, op.end_line if is_end else op.line
        line = ExcerptLine(
            *where, f"process {op.process}", "operation", text, notes=tuple(notes),
            is_cited=is_end and op is failed,
            is_found=is_end and op is culprit,
            is_cause=entry <= (culprit.completed or 0),
        )  # fmt: skip
        lines.append(line)
    bars = (Bar(rows[op, False], rows.get((op, True)), op is culprit, op in places) for op in shown)
    return Excerpt(None, tuple(lines), tuple(bars))
