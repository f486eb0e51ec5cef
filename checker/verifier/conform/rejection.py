"""Says why a line fits no step of the spec, and whether a missing line could be the reason."""

import linecache
import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from checker.language.declare import FieldKind, MethodKind
from checker.language.errors import Location, caller
from checker.language.ids import Id
from checker.language.network import FrozenEnvelope
from checker.language.schema import STEP_KINDS, UNSET
from checker.language.show import show
from checker.language.system import CRASHED, System
from checker.language.values import TRUE, Frozen, thaw
from checker.runs.results import Verdict
from checker.semantics.call import Call
from checker.semantics.reads import FieldRead
from checker.verifier.conform.fit import Fit
from checker.verifier.conform.moves import EntryMismatch, Move, Moves, NotDecomposable, SearchPoint
from checker.verifier.conform.search import RunSearch, SearchStatus
from checker.verifier.conform.typed_log import CONFORMANCE, NOTE, RECEIVE, SEND, LogEntry, TypedLog
from checker.verifier.conform.values import real_fields
from checker.verifier.log.events import (
    MAY_BE_INCOMPLETE,
    Trace,
    brief,
    doubt,
    finding,
    message_of,
)
from checker.verifier.log.log_map import HOW_TO_BEGIN
from checker.verifier.result import Finding

_CONVINCING = 12  # lines past the rejected one that a missing line must let the spec explain
_MOST_BRANCHES = 1_000
_RANKS = ("field", "send", "error", "choices", "disabled", "crashed", "absent", "unsent")


def rejections(fit: Fit) -> list[Finding]:
    """Return the findings that say why a fit does not explain every line."""
    failed = SearchStatus.REJECTED, SearchStatus.GAVE_UP
    found = [_reject(fit.ordered.trace, each) for each in fit.searches if each.status in failed]
    return found or list(islice(_receives_without_sends(fit.log), 1))


def _receives_without_sends(log: TypedLog) -> Iterator[Finding]:
    message = "The log is incomplete: without its send, what follows this line cannot be checked."
    for entry in log.entries(RECEIVE, "lose"):
        if entry.cause is None:
            yield doubt(CONFORMANCE, entry.event, message, [entry.event])


def _reject(trace: Trace, search: RunSearch) -> Finding:
    """Return the finding for the line at which a search could get no further."""
    moves = search.moves
    if not moves.mismatches:
        moves.note(EntryMismatch(search.next_entry(), "disabled", search.reached))
    mismatches = sorted(moves.mismatches, key=lambda each: _RANKS.index(each.what))
    worst = mismatches[0]
    if search.status is SearchStatus.GAVE_UP and moves.watchdog.reason:
        message = f"The lines fit up to here, where {moves.watchdog.reason}."
        return finding(CONFORMANCE, search.next_entry().event, message, (), Verdict.INCONCLUSIVE)
    alike = (x for x in mismatches if x.entry is worst.entry and x.what == worst.what)
    first, *others = dict.fromkeys(_reason(moves, each) for each in alike)
    details = [*(f"Or: {each}" for each in others[:3]), *_situation(moves, worst)]
    verdict, excuse = _blame(trace, search, worst)
    event, trigger = worst.entry.event, worst.move.entry if worst.move else None
    last = search.segments[-1][-1] if search.segments and worst.what == "unsent" else None
    if last and last.move.method and last.first and last.first.process == worst.entry.process:
        trigger = last.first
        details.insert(0, f"The step before, {last.move.method.name}, sends nothing more.")
    chain = [*filter(None, [trigger.event.cause, trigger.event]), event] if trigger else [event]
    details.append(excuse)
    if event.at == 0 and event.fields and not (trace.mapping or "where" in trace.header):
        question = "Does the log begin in mid-run, or are its fields from before the step?"
        details.append(f"{question} A mapping can say so: {HOW_TO_BEGIN}")
    return finding(CONFORMANCE, event, first, dict.fromkeys(chain), verdict, details)


def _reason(moves: Moves, mismatch: EntryMismatch) -> str:
    """Return one sentence that says how the line and the spec differ."""
    entry, move = mismatch.entry, mismatch.move
    step = move.method.name if move and move.method else entry.kind
    match mismatch.what:
        case "field":
            assert mismatch.field
            name, logged = mismatch.field.name, brief(mismatch.field.value)
            problem = f"{name} is {logged} in the log, but {_shown(mismatch.actual)} in the spec."
            is_note = entry.kind == NOTE and move and move.entry is entry
            when = "Before" if mismatch.field.is_before else "After"
            return problem if is_note else f"{when} {step}, {problem}"
        case "send":
            return _wrong_send(moves, entry, step, mismatch.owed)
        case "error":
            assert move
            return f"The spec raises here: {move.effect.error}"
        case "choices" if moves.hit_branch_limit:
            return f"{step} can go too many ways to try them all. Log its choices."
        case "choices":
            return f"No branch of {step} makes these choices."
        case "crashed":
            return f"{entry.event.node} is down, and has not recovered."
        case "absent" if entry.cause and entry.cause.sent:
            if moves.matcher.difference(entry.cause.sent, entry.message):
                return f"In what arrives, {moves.matcher.explain(entry.cause.sent, entry.message)}."
            return "The spec no longer has this message in flight."
        case "absent":
            return "The spec has no such message in flight here."
        case "unsent":
            return f"No step of the spec sends this here: {entry.event}."
    guard = _guard(moves, mismatch.point, move) if move and move.method else None
    text = guard and f": {guard}: {linecache.getline(guard.file, guard.line or 0).strip()}"
    return f"The spec does not allow {step} at {entry.event.node or 'the system'} here{text or '.'}"


def _wrong_send(moves: Moves, entry: LogEntry, step: str, owed: Sequence[FrozenEnvelope]) -> str:
    receiver = entry.peer._component if entry.kind == SEND and entry.peer else None
    for send in owed:
        if send.to == receiver and moves.matcher.difference(send.message, entry.message) != "type":
            how = moves.matcher.explain(send.message, entry.message)
            return f"In the {send.kind.__name__} that {step} sends, {how}."
    wanted = "; ".join(_send(moves.system, each) for each in owed[:3])
    return f"In the spec, {step} next sends {wanted}. In the log, {entry.event}."


def _send(system: System, send: FrozenEnvelope) -> str:
    return f"{_message(send.message)} to {system.ids[send.to]}"


def _message(message: Frozen) -> str:
    fields = (f"{name}={_shown(message[at])}" for name, at in real_fields(message[0]).items())
    return f"{message[0].__name__}({', '.join(fields)})"


def _shown(frozen: object) -> str:
    return "unset" if frozen is UNSET else show(thaw(frozen))


class _GuardCall(Call):
    """A call that remembers the location of its last `require`."""

    guard: Location | None = None

    def require(self, condition: object) -> None:
        self.guard = caller()
        super().require(condition)


def _guard(moves: Moves, point: SearchPoint, move: Move) -> Location | None:
    """Return the line of the spec that disables a step."""
    assert move.method
    call = _GuardCall(moves.steps.runner.proxies, point.state, move.method, move.node)
    moves.runner.branch(call, move.taken)
    return call.guard if call.disabled else None


def _situation(moves: Moves, mismatch: EntryMismatch) -> Iterator[str]:
    """Yield sentences on the node's fields before the rejected line, and on what it could do."""
    system, state, component = moves.system, mismatch.point.state, mismatch.entry.process
    if component == len(system.ids):
        return
    node, values = system.ids[component], state.local_states[component]
    pairs = list(zip(system.fields(component), values, strict=True))
    if values[CRASHED] != TRUE:
        del pairs[CRASHED]
    shown = [f"{x.name}={_shown(value)}" for x, value in pairs if x.kind is not FieldKind.GHOST]
    yield f"Before this step, {node} has {', '.join(shown) or 'no fields'}."
    yield f"There the spec allows: {', '.join(_allowed(moves, mismatch.point, node)) or 'nothing'}."


def _allowed(moves: Moves, point: SearchPoint, node: Id) -> Iterator[str]:
    if point.state.local_states[node._component][CRASHED] == TRUE:
        yield "recover"
        return
    role = moves.system.role_of[node._component]
    for method in role.methods:
        is_step = method.kind in STEP_KINDS and method.kind is not MethodKind.HANDLER
        if is_step and moves.runner.narrowed(point.state, method, node, None, _first_few):
            yield method.name
    if role.handlers:
        yield "receiving " + " or ".join(kind.__name__ for kind in role.handlers)


def _first_few(call: Call, options: Sequence[Any]) -> Sequence[Any]:
    """Return enough options to see that a step is possible, without trying every branch."""
    return options[: max(_MOST_BRANCHES // math.prod(call.widths), 1)]


def _blame(trace: Trace, search: RunSearch, mismatch: EntryMismatch) -> tuple[Verdict, str]:
    """Return whether the program or the log is to blame for a mismatch, and the reason."""
    if excuse := next(_excuses(trace, search, mismatch), None):
        return Verdict.INCONCLUSIVE, excuse
    if not trace.is_numbered:
        return Verdict.VIOLATED, f"No one missing line would explain it. {MAY_BE_INCOMPLETE}"
    if trace.is_complete:
        return Verdict.VIOLATED, "The mapping says that no line is missing."
    if search.moves.only:
        reason = "No line is missing before it, by their seq, so the program differs from the spec."
        return Verdict.VIOLATED, reason
    return Verdict.VIOLATED, "Only if a node's last lines are missing can the log be incomplete."


def _excuses(trace: Trace, search: RunSearch, mismatch: EntryMismatch) -> Iterator[str]:
    """Yield the ways in which a correct program could have written the rejected log."""
    event, moves = mismatch.entry.event, search.moves
    gap = trace.gaps.get(event.node) if moves.only else next(iter(trace.gaps.values()), None)
    if gap and (gap.at <= event.at or not moves.only):
        yield f"The log is incomplete before {gap.location}, which may be why."
    if trace.omissions and not (trace.is_numbered and moves.only):
        yield trace.omission_hint
    last_lines = trace.processes[event.node][max(event.at - 1, 0) : event.at + 1]
    for line in filter(moves.log.unread.unknown_messages.__contains__, last_lines):
        kind = brief(message_of(line)["type"])
        remedy = "Give it the spec's name, or if it is not part of the protocol, --ignore it."
        yield f"The spec has no message {kind}, at {line.location}, which may be why. {remedy}"
    start = moves.log.start
    if start and start.is_mid_run and mismatch.what == "absent" and not mismatch.entry.cause:
        yield "The message may have been sent before the log begins."
    for node in _maybe_killed(moves, mismatch):
        problem = f"The step depends on whether {node} is down, and no later line shows it alive."
        yield f"{problem} If it was killed, add a crash line for it."
    if search.status is SearchStatus.GAVE_UP:
        yield "Unlogged steps might explain it, but there are too many to try. Log more."
    if not trace.is_numbered:
        try:
            guess = _missing_line(search)
        except NotDecomposable:
            yield "A missing line may explain it, if its step depends on another node."
            return
        if moves.watchdog.reason:
            yield f"A missing line may explain it, but {moves.watchdog.reason}."
        if guess:
            yield f"The log may be incomplete: it would fit if a line said that {guess}."


def _maybe_killed(moves: Moves, mismatch: EntryMismatch) -> Iterator[Id]:
    """Yield the nodes whose crash the step would have seen, and which could not have logged it."""
    system, log = moves.system, moves.log
    if not mismatch.move or log.says_what_is_logged:
        return
    for read in mismatch.move.foreign:
        if not (isinstance(read, FieldRead) and read.position == CRASHED):
            continue
        if (component := read.component) >= len(system.ids):
            continue
        last = log.processes[component][-1] if log.processes[component] else None
        is_alive = last and moves.ordered.known_order.precedes(mismatch.entry.event, last.event)
        if is_alive or (last and last.kind == "crash"):
            continue
        if system.role_of[component].can_crash:
            yield system.ids[component]


def _missing_line(failed: RunSearch) -> str | None:
    """Describe one line that would let the log fit if it were added, if there is such a line."""
    old = failed.moves
    search = RunSearch(old.fresh(), failed.starts, spare=1)
    search.goal = min(search.goal, old.furthest + _CONVINCING)
    next(search.run(), None)  # as far as the messages are known
    reached = sum(search.reached.done)
    if search.status in (SearchStatus.REJECTED, SearchStatus.GAVE_UP) or reached < old.furthest:
        return None
    for advance in search.advances():
        move, ids = advance.move, old.system.ids
        if advance.missing:
            return f"{ids[advance.missing.sender]} sends {_send(old.system, advance.missing)}"
        if reached == old.furthest:  # only a missing send can leave the rejected line to come
            continue
        if move.is_missing and move.taken:
            sender = ids[move.taken.sender]
            return f"{move.node} receives {_message(move.taken.message)} from {sender}"
        if move.is_missing:
            return f"{move.node or 'the system'} does {move.name}"
    return None
