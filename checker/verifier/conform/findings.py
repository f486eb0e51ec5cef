"""The findings of a safety property: an order that violates it, or how far orders were covered."""

from collections.abc import Iterator

from checker.language.errors import Location
from checker.language.ids import Id
from checker.runs.results import Verdict
from checker.semantics.monitor import reads_only_own_node
from checker.verifier.conform import critical_sections
from checker.verifier.conform.fit import Fit
from checker.verifier.conform.ordered_run import OrderedRun
from checker.verifier.conform.replay import RunStep
from checker.verifier.conform.safety import SafetyResult, ViolatingOrder
from checker.verifier.log.events import MAY_BE_INCOMPLETE, Event, Trace
from checker.verifier.log.unread import MESSAGE_KEYS
from checker.verifier.result import Finding
from checker.verifier.rules.locks import RULE as EXCLUSION

_MOST_LINKS, _MOST_LATER = 16, 3


def violation_finding(
    trace: Trace, fit: Fit, run: OrderedRun, violation: ViolatingOrder
) -> Finding:
    """Return the finding for a violating order. It is inconclusive if it rests on a guess."""
    prop, steps = violation.prop, violation.steps
    is_local = reads_only_own_node(prop, violation.reads)
    is_chosen = bool(steps) and not (is_local or run.has_one_order)  # among several orders
    at_node = f" at {prop.node}" if prop.node else ""
    message = f"It is false{at_node} {'after this step' if steps else 'from the start'}"
    details = [*filter(None, [prop.description, *violation.notes])]
    if fit.unlogged:
        details.append(f"The run has steps that were not logged: {', '.join(fit.unlogged)}.")
    verdict = Verdict.VIOLATED
    if fit.has_guess or violation.is_guess:
        verdict = Verdict.INCONCLUSIVE
        message += ", in one of several runs that fit. Log more fields or choices"
    elif unsure := next(_inferred(run, violation), None):
        verdict = Verdict.INCONCLUSIVE
        message += f', but that rests on "{unsure.link().text}". Log that step'
    elif other := next(_not_understood(fit, violation), None):
        verdict = Verdict.INCONCLUSIVE
        message += f", unless {other.location} is a step of the spec. If it is not, --ignore it"
    elif not is_local and (late := next(_later_starts(fit, run, violation), None)):
        verdict = Verdict.INCONCLUSIVE
        message += f", but the state of {late.node or 'the system'} is known only from "
        message += (
            f"{late.location} on. Give resume the lines at which all nodes have logged theirs"
        )
    elif is_chosen:
        message += ", in an order that the log allows"
        details += _unordered(trace, violation)
        if trace.omissions:  # a missing line may be the message that rules this order out
            verdict = Verdict.INCONCLUSIVE
            details.append(trace.omission_hint)
        elif not trace.is_numbered:
            details.append(MAY_BE_INCOMPLETE)
    if steps and prop.name == EXCLUSION and "events" not in trace.header:
        for node in _silent_holders(fit, run):
            verdict = Verdict.INCONCLUSIVE
            problem = f"{node} starts with the lock, and has no line"
            details.append(f"The log may be incomplete: {problem}.")
    file, line = steps[-1].event.location if steps else trace.beginning
    chain = tuple(step.link() for step in _shown(violation))
    return Finding(prop.name, verdict, file, line or 1, f"{message}.", tuple(details), chain)


def _inferred(run: OrderedRun, violation: ViolatingOrder) -> Iterator[RunStep]:
    """Yield the unlogged steps that the violation needs to happen, or needs to come late."""
    lasts = _last_changes(violation)
    yield from (step for step in lasts.values() if not step.advance.first)
    is_timed = any(x.event.order is not None or x.event.time is not None for x in lasts.values())
    for step in (each for each in violation.later if not each.advance.first):
        # Right after the last change, with nothing to order it, it is as early as it can be.
        if is_timed or step.at > (lasts[step.process].at + 1 if step.process in lasts else 0):
            yield step
    if violation.later:  # an unlogged message that went another way might rule the order out
        yield from (x for x in run.steps if not x.advance.first and x.effect.sends)


def _later_starts(fit: Fit, run: OrderedRun, violation: ViolatingOrder) -> Iterator[Event]:
    """Yield the first states of a resumed log that come after a step which the violation lacks.

    The violation then combines states that the nodes may never have had together.
    """
    if early := fit.log.cut.early:
        taken = {step.event for step in violation.steps if step.advance.first}
        left = (x.event for x in run.steps if x.advance.first and x.event not in taken)
        yield from (early[event] for event in left if event in early)


def _not_understood(fit: Fit, violation: ViolatingOrder) -> Iterator[Event]:
    """Yield the unread lines before the violation that may be a step under another name."""
    if not (violation.steps and fit.log.unread.lines and fit.log.unmentioned()):
        return
    lasts = {step.event.process: step.event for step in _last_changes(violation).values()}
    for line in (each for each in fit.log.unread.lines if each.process in lasts):
        is_later = line.at > lasts[line.process].at and line.name not in MESSAGE_KEYS
        if is_later and fit.ordered.known_order.precedes(line, violation.steps[-1].event):
            yield line


def _last_changes(violation: ViolatingOrder) -> dict[int, RunStep]:
    """Return, for each process, its last step that changed what the property read."""
    return {step.process: step for step in filter(violation.changes_reads, violation.steps)}


def _shown(violation: ViolatingOrder) -> list[RunStep]:
    """Return the steps to show: all if they are few, or else the last changes to what was read."""
    if len(violation.steps) <= _MOST_LINKS:
        return violation.steps
    reads, last = violation.reads, dict[object, RunStep]()
    for step in filter(violation.changes_reads, violation.steps):
        written: list[object] = [x.variable for x in step.effect.writes if x.variable in reads]
        for key in written or [step.advance.move.node]:
            last[key] = step
    kept = {*last.values(), violation.steps[-1]}
    return [step for step in violation.steps if step in kept][-_MOST_LINKS:]


def _unordered(trace: Trace, violation: ViolatingOrder) -> Iterator[str]:
    """Yield sentences that say which steps the log fails to order."""
    last = violation.steps[-1]
    for step in [each for each in violation.later if each.process != last.process][:_MOST_LATER]:
        link = step.link()
        yield f'Nothing in the log puts "{link.text}" before it ({Location(link.file, link.line)}).'
    if last.event.time is None and any("time" in shape.keys for shape in trace.shapes.values()):
        yield "If the design relies on clocks, --max-skew lets the times of lines order them."


def _silent_holders(fit: Fit, run: OrderedRun) -> Iterator[Id]:
    """Yield the nodes that start inside their critical section and have no line."""
    for prop in critical_sections.predicates(run.system):
        assert prop.node
        is_silent = not fit.log.processes[prop.node._component]
        if is_silent and fit.runner.evaluate(prop, run.start) is True:
            yield prop.node


def ghost_finding(trace: Trace, name: str, ghosts: list[str]) -> Finding:
    """Return the finding for a property that needs the history from before a log begins."""
    message = f"It reads a ghost, and the history before the log is not known: {', '.join(ghosts)}."
    hint = "Give resume the value of each, or leave the property out with --property."
    file, line = trace.beginning
    return Finding(name, Verdict.INCONCLUSIVE, file, line or 1, message, (hint,))


def coverage_finding(trace: Trace, run: OrderedRun, name: str, result: SafetyResult) -> Finding:
    """Return the finding that says up to which line every order was covered."""
    step = run.steps[max(result.covered or 0, 0)] if run.steps else None
    message = f"Every order was covered only up to this line, as {result.limit}."
    hints = (
        "Log order, or give --max-skew, so that fewer orders fit.",
        "--max-states raises the limit, and --orders one checks a single order.",
    )
    where = step.event.location if step else trace.beginning
    return Finding(name, Verdict.INCONCLUSIVE, where.file, where.line or 1, message, hints)
