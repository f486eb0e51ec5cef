"""A run as numbered steps that show only what changed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from checker.language.errors import SpecError
from checker.language.ids import Id
from checker.language.show import LONGEST_VALUE, SelfDescribing, abridged, printable, show
from checker.language.spec import Envelope
from checker.report.operations import mark_text
from checker.runs.results import Counterexample
from checker.runs.run import Change, Run, Step
from checker.runs.snapshots import CUT_OFF

_LONG = 60  # characters, above which a collection shows only what it gained and lost
_MOST_INITIAL, _MOST_NAMES = 40, 12


def error_text(error: SpecError) -> str:
    """Return the message of an error, after the run that reaches it if there is one."""
    lines = []
    if error.run and (error.run.steps or error.run.initial or error.run.in_flight):
        lines += ["This run reaches the error:", "", *run_lines(error.run), ""]
    return "\n".join([*lines, f"error: {printable(str(error))}"])


def run_lines(run: Run, loop: int | None = None) -> Iterator[str]:
    """Yield the numbered steps of a run. `loop` is the index from which they repeat."""
    width = max(2, len(str(len(run.steps))))
    indent = " " * (width + 4)
    if run.initial or run.in_flight:
        yield f"{0:>{width}}  at the start"
        yield from (indent + line for line in opening(run))
    for number, step in enumerate(run.steps, 1):
        if number - 1 == loop:
            yield from ("", "From here, these steps repeat for ever:", "")
        yield f"{number:>{width}}  {headline(step)}"
        yield from (indent + line for line in details(step))


def opening(run: Run) -> Iterator[str]:
    """Yield what the @initial steps set and sent."""
    changes = list(run.initial)
    if changes[_MOST_INITIAL:] and isinstance(run, Counterexample):
        ranks = {(each.node, each.field): at for at, each in enumerate(run.reads)}
        changes.sort(key=lambda each: ranks.get((each.node, each.field), len(run.reads)))
    shown, more = changes[:_MOST_INITIAL], changes[_MOST_INITIAL:]
    yield from (f"{_field(change, None)}: {abridged(change.after)}" for change in shown)
    if more:
        yield f"and {len(more):,} more values; --json has all"
    yield from _sends(run.in_flight, None)


def ending(found: Counterexample) -> Iterator[str]:
    """Yield what happens after the last step of a deadlock or a liveness counterexample."""
    if found.is_deadlock:
        yield "Then nothing more can happen."
    elif found.loop == len(found.steps):
        yield "Then the last state repeats for ever: no fair step is enabled in it."
    elif found.loop is not None:
        yield f"Then back to step {found.loop + 1}."
    if found.down:
        yield f"Down for good: {names(found.down)}."
    if found.is_split:
        yield "The partition never heals."
    for each in found.undelivered:
        yield f"Never taken: {show_envelope(each)}."
    if found.neglected:
        yield f"Possible, but not forced by the declared fairness: {', '.join(found.neglected)}."


def headline(step: Step) -> str:
    """Return one line that says who did what."""
    if step.taken:
        sender, to, message = step.taken.sender, step.taken.to, abridged(step.taken.msg)
        if step.kind == "receive":
            return f"{to} receives {message} from {sender}"
        if step.kind == "loss":
            place = f", number {step.place} in its channel" if step.place else ""
            return f"the network loses {message} from {sender} to {to}{place}"
        return f"{message} from {sender} cannot reach {to}, and is dropped"
    match step.kind:
        case "crash":
            return f"{step.node} crashes"
        case "recover":
            return f"{step.node} recovers"
        case "partition":
            return "the network splits: " + " | ".join(map(names, step.sides))
        case "heal":
            return "the network heals"
    return f"{step.node or 'the system'} does {step.name}"


def details(step: Step) -> Iterator[str]:
    """Yield what a step chose, changed and sent."""
    if step.choices:
        yield "chooses " + ", then ".join(map(abridged, step.choices))
    for change in step.changes:
        yield f"{_field(change, step.node)}: {_difference(change.before, change.after)}"
    yield from map(mark_text, step.marks)
    yield from _sends(step.sends, step.node)
    for node in dict.fromkeys(each.to for each in step.dropped):
        yield f"{node} is down for good, so the messages to it are dropped"
    if step.failed:
        yield "and fails here"
    elif step.kind == "receive" and not (step.changes or step.sends or step.marks):
        yield "nothing changes"


def _field(change: Change, actor: Id | None) -> str:
    if change.node is None:
        return f"shared {change.field}"
    return change.field if change.node is actor else f"{change.node}'s {change.field}"


def _difference(before: Any, after: Any) -> str:
    whole = f"{abridged(before, [after])} -> {abridged(after, [before])}"
    if isinstance(after, SelfDescribing) and len(whole) > _LONG:
        return f"now {show(after)}"
    if len(whole) <= _LONG or type(before) is not type(after):
        return whole
    if isinstance(before, set | frozenset):
        parts = {"gains": after - before, "loses": before - after}
        changes = [f"{verb} {abridged(x)[1:-1]}" for verb, x in parts.items() if x]
        return "; ".join(changes) or whole
    if isinstance(before, list) and show(after[: len(before)]) == show(before):
        return f"appends {abridged(after[len(before) :])[1:-1]}"
    if isinstance(before, dict) and list(after)[: len(before)] == list(before):
        changed = (
            key for key in after if key not in before or show(before[key]) != show(after[key])
        )
        text = "; ".join(f"[{show(x)}] = {abridged(after[x], [before.get(x)])}" for x in changed)
        return text if 0 < len(text) <= LONGEST_VALUE else whole
    return whole


class _SendLine(NamedTuple):
    """One message that a step sends to one or more nodes."""

    sender: Id
    message: str
    shown: str  # two huge messages may differ only in what this leaves out
    receivers: list[Id]


def _sends(sends: Sequence[Envelope[Any]], actor: Id | None) -> Iterator[str]:
    """Yield the sends, with one line for equal messages if that keeps each channel's order."""
    lines: list[_SendLine] = []
    for send in sends:
        message = show(send.msg)
        own = [line for line in lines if line.sender is send.sender]
        last = max((at for at, line in enumerate(own) if send.to in line.receivers), default=-1)
        if same := next((line for line in own[last + 1 :] if line.message == message), None):
            same.receivers.append(send.to)
        else:
            lines.append(_SendLine(send.sender, message, abridged(send.msg), [send.to]))
    for sender, _, message, receivers in lines:
        who = "" if sender is actor else f"{sender} "
        yield f"{who}sends {message} to {names(receivers)}"


def show_envelope(envelope: Envelope[Any]) -> str:
    return f"{abridged(envelope.msg)} from {envelope.sender} to {envelope.to}"


def in_flight_lines(envelopes: Iterable[Envelope[Any]]) -> Iterator[str]:
    """Return lines for these envelopes, with one for a message that goes to several nodes."""
    lines: dict[tuple[str, Id], list[Id]] = {}
    for each in envelopes:
        lines.setdefault((show(each.msg), each.sender), []).append(each.to)
    return (f"{text} from {sender} to {names(to)}" for (text, sender), to in lines.items())


def field_label(name: str) -> str:
    """Return what reports call a field of a snapshot."""
    return "partitioned nodes" if name == CUT_OFF else printable(name)


def show_fields(fields: Mapping[str, Any]) -> str:
    return ", ".join(f"{field_label(name)}={show(value)}" for name, value in fields.items())


def names(ids: Iterable[Id]) -> str:
    return ", ".join(map(str, ids))


def some_names(ids: Sequence[Id]) -> str:
    more = ids[_MOST_NAMES:]
    return names(ids[:_MOST_NAMES]) + (f" and {len(more):,} more" if more else "")
