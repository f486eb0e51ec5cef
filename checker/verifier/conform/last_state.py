"""Finds the reasons why a log that fits a spec may leave its last state open.

Each reason is a clause that can follow "but".
"""

from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from checker.language.network import Channel
from checker.language.system import FAULT_BUDGETS
from checker.language.values import Frozen
from checker.semantics import faults
from checker.semantics.call import separated
from checker.semantics.ghosts import erase
from checker.semantics.runner import Runner
from checker.semantics.states import is_terminal, transitions
from checker.semantics.steps import LOSS, Steps
from checker.verifier.conform import rivals
from checker.verifier.conform.binding import BoundSpec
from checker.verifier.conform.fit import Fit
from checker.verifier.conform.ordered_run import OrderedRun
from checker.verifier.conform.real_run import Past, RecordedRun, RunPlan
from checker.verifier.conform.replay import RunStep
from checker.verifier.conform.typed_log import NOTE, RECEIVE, SEND, TypedLog
from checker.verifier.conform.values import Matcher

_MOST_COMPARISONS = 500_000  # of lines that leave fields out with the messages that they may mean


def doubts(spec: BoundSpec, fit: Fit, run: OrderedRun, plan: RunPlan) -> Iterator[str]:
    """Yield the reasons, those that are quick to find first."""
    log = fit.log
    if ghosts := run.unknown_ghosts:
        yield f"the log begins in mid-run, so these ghosts are not known: {', '.join(ghosts)}"
    if log.start and log.start.is_mid_run and log.kinds:
        yield "the log begins in mid-run, so older messages may still be in flight"
    if fit.has_more_starts:
        yield "the spec has too many initial states to tell which of them fit the log"
    if step := plan.early_drop:
        yield f"it is open whether {step.event.location} sends before its receiver crashes"
    if step := plan.unclear_loss or _unclear_message(fit, run):
        yield f"{step.event.location} has no id, and may be about any of several messages"
    yield from _missing_sends(run)
    yield from _unlogged_receives(run)
    if "events" not in fit.ordered.trace.header:  # A saved run has a line for each drop.
        yield from _unlogged_drops(spec, run, plan)
    yield from _other_runs(spec, fit, run, plan)


def doubt_of_ending(log: TypedLog, run: RecordedRun) -> str | None:
    """Return a reason if a search would go on where an `end` or `loop` line says what follows."""
    if not (entry := next(log.entries("end", "loop"), None)):
        return None
    last = (run.path[-1].target if run.path else None) or run.first
    if not last.channels and is_terminal(last, transitions(Steps(Runner(run.system)), last)):
        return None
    return (
        f"{entry.event.location} says that nothing new happens, though a message is in flight or "
        "a step is enabled"
    )


def known_past(fit: Fit, run: OrderedRun) -> Past:
    """Return what the log leaves open of the states before its last."""
    log = fit.log
    may_lack_steps = log.has_unlogged_steps or log.presumed_late
    if may_lack_steps or (log.start and log.start.is_mid_run) or fit.has_guess:
        return Past.OPEN
    if run.has_one_order:
        return Past.KNOWN
    return Past.OPEN if _is_racy(run) else Past.UNORDERED


def _unclear_message(fit: Fit, run: OrderedRun) -> RunStep | None:
    """Return a step whose line has no id, and leaves out what tells two messages apart.

    Every line leaves out the ghost fields.
    """
    log, takers = fit.log, dict[tuple[Channel, bytes], RunStep]()
    moves = [step.advance.move for step in run.steps]
    for step, move in zip(run.steps, moves, strict=True):
        if move.taken and move.entry and move.entry.cause and step.event.id is None:
            takers.setdefault((move.taken.channel, step.event.message), step)
    received = Counter(x.taken.channel for x in moves if x.taken and x.kind == RECEIVE)
    sent: dict[Channel, Counter[Frozen]] = {}  # how many different messages have these real fields
    left = _MOST_COMPARISONS
    for (channel, text), step in takers.items():
        entry, taken = step.advance.move.entry, step.advance.move.taken
        assert entry
        assert taken
        matcher, line = (
            Matcher(log.names, log.derived, log.is_untyped),
            entry.message if text else {},
        )
        if run.system.network.is_queue and received[channel] == len(run.lifetimes[channel]):
            continue  # Every message has arrived, and so in the order of sending.
        if channel not in sent:
            sent[channel] = Counter(map(erase, {x.send.message for x in run.lifetimes[channel]}))
        if sent[channel][erase(taken.message)] > 1:
            return step
        matcher.difference(taken.message, line)
        if text and not matcher.saw_partial:
            continue
        left -= len(sent[channel])
        if left < 0 or sum(not matcher.difference(each, line) for each in sent[channel]) > 1:
            return step
    return None


def _missing_sends(run: OrderedRun) -> Iterator[str]:
    """Yield a reason for each send that should have a line and has none, so it may not be made."""
    log = run.log
    matcher = Matcher(log.names, log.derived, log.is_untyped)
    # A run that is read up to some line may have the sends of its last steps in the lines after it.
    later = [list(takewhile(lambda x: x.kind in (SEND, NOTE), each)) for each in log.later]
    for step in (each for each in run.steps if None in each.advance.sends):
        for entry, send in zip(step.advance.sends, step.effect.sends, strict=True):
            if entry or not log.is_logged(SEND, send.kind.__name__):
                continue
            to = run.system.ids[send.to]
            is_last = step.advance.point.done_in(send.sender) == len(log.processes[send.sender])
            lines = (x for x in later[send.sender] if is_last and x.peer is to)
            found = next(
                (x for x in lines if not matcher.difference(send.message, x.message)), None
            )
            if found:
                later[send.sender].remove(found)
            else:
                yield (
                    f"no line says that the step at {step.event.location} has sent its "
                    f"{send.kind.__name__} to {to}"
                )


def _unlogged_receives(run: OrderedRun) -> Iterator[str]:
    """Yield a reason if a message that is presumed late may have arrived before a logged step.

    An arrival that no logged step depends on is one that a search can still make.
    """
    if not (kinds := run.log.presumed_late):
        return
    # The last step of each process that may depend on any node.
    outward = {x.process: x for x in run.steps if x.foreign or not x.advance.move.node}
    for (_, to), lifetimes in run.lifetimes.items():
        if oldest := next((x for x in lifetimes if x.send.kind.__name__ in kinds), None):
            for step in *run.processes[to][-1:], *outward.values():
                if not (oldest.sent and run.precedes(step, oldest.sent)):
                    yield (
                        f"no line receives any {oldest.send.kind.__name__}, so without "
                        f'"unlogged" in the header, one may have reached {run.system.ids[to]} '
                        f"before {step.event.location}"
                    )


def _unlogged_drops(spec: BoundSpec, run: OrderedRun, plan: RunPlan) -> Iterator[str]:
    """Yield a reason if a message may have met a crash or a partition, which no line would show."""
    system, last = run.system, plan.last
    if system.network.keeps_copies:
        return
    ends: dict[tuple[int, int], RunStep] = {}  # the last recovery of a node, or heal of a split
    split = 0
    for step in run.steps:
        if step.advance.move.kind == "partition":
            split = step.effect.writes[0].value
        elif step.advance.move.kind in ("recover", "heal"):
            ends[step.process, 0 if step.advance.move.node else split] = step
    for channel, lifetimes in run.lifetimes.items() if ends else ():
        oldest = next((each for each in lifetimes if not each.gone), None)
        if not oldest or faults.is_down(last, channel[1]):
            continue
        if faults.is_partitioned(system, last, oldest.send):
            continue  # A search can still drop it.
        for (process, split), end in ends.items():
            is_in_way = process == channel[1] or separated(split, *channel)
            if is_in_way and not (oldest.sent and run.precedes(end, oldest.sent)):
                yield (
                    f"no line says whether a {oldest.send.kind.__name__} to "
                    f"{system.ids[channel[1]]} is still in flight, or was dropped before "
                    f"{end.event.location}"
                )
    losses, *outages = last.spent[: len(FAULT_BUDGETS)]
    if losses and any(outages) and "loss" in spec.of_header and system.values["loss"]:
        step = next(each.step for each in plan.steps if each.label is LOSS)
        yield (
            f"the message that is gone at {step.event.location} may have been dropped and not "
            "lost, so it is open how much of the header's loss is left"
        )


def _other_runs(spec: BoundSpec, fit: Fit, run: OrderedRun, plan: RunPlan) -> Iterator[str]:
    """Yield a reason if the lines may fit another run, which ends in another state."""
    system = run.system
    is_racy = _is_racy(run)
    causes = list(_open_points(fit, run))
    if not (causes or is_racy):
        return
    own = list(enumerate(system.budget_names))[len(FAULT_BUDGETS) :]
    limits = {at: system.values[name] for at, name in own if name in spec.of_header}
    if not is_racy and rivals.no_node_has_rival(fit, limits):
        return
    causes += ["the order of concurrent steps"] * is_racy
    problem = f"the log leaves open {' and '.join(causes)}"
    spends = [at for step in run.steps for at in step.effect.spends]
    try:
        if rivals.has_rival(fit, plan.last, spends, limits):
            yield f"{problem}, and another last state fits it too"
    except rivals.TooManyRuns:
        yield f"{problem}, and too many runs fit it to compare their last states"


def _open_points(fit: Fit, run: OrderedRun) -> Iterator[str]:
    """Yield what the lines may not settle, apart from the order of steps."""
    log, is_alone = fit.log, bool(fit.searches[0].moves.only)
    is_blind = is_alone and any(
        rivals.reads_foreign_ghost(run.system, x.advance) for x in run.steps
    )
    if len(fit.starts) > 1:
        yield "the initial state"
    for step in run.steps:
        # A node alone has wrong values of others' ghosts, with which two choices may do the same.
        is_unseen = is_blind and step.effect.choices and "choices" not in (step.event.extra or ())
        if step.advance.is_guess or is_unseen:
            yield f"a choice at {step.event.location}"
            break
    if log.has_unlogged_steps:
        names = ", ".join(log.unmentioned())
        yield f"where its unlogged steps happen{f' ({names})' if names else ''}"


def _is_racy(run: OrderedRun) -> bool:
    """Return whether a step may do something else in another order that the log allows."""
    # If a message has no send line, the order may decide which one a step takes.
    moves = (step.advance.move for step in run.steps)
    is_unmatched = any(move.taken and not (move.entry and move.entry.cause) for move in moves)
    return not run.has_one_order and (is_unmatched or run.has_race_of_effects)
