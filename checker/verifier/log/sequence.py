"""Puts each node's lines in their order, and finds the gaps that their seq shows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise

from checker.language.errors import SpecError
from checker.verifier.log.events import SYSTEM, Event, Trace, doubt
from checker.verifier.result import COMPLETE, Finding


def put_in_order(trace: Trace, replaced: Mapping[Event, Sequence[Event]] = {}) -> None:
    """Sort the nodes by name and each node's events by `seq` or `order`, and number both.

    After this, nothing depends on the order of the files. A mapping can make several events of a
    line, or none. Such a line is sorted as one event, for which `replaced` has the real ones.
    """
    trace.is_numbered = True
    trace.processes = {x: trace.processes[x] for x in sorted(trace.processes, key=natural)}
    for node, process in trace.processes.items():
        unnumbered = [event for event in process if event.seq is None]
        if not unnumbered:
            process[:] = _by_seq(trace, process)
        elif len(unnumbered) < len(process):
            message = f"Other lines {_of(node)} have seq, but not this."
            raise SpecError(message, unnumbered[0].location)
        elif process[0].file != process[-1].file or all(x.order is not None for x in process):
            process[:] = _by_order(process, "Number them with seq, or join the files in order.")
        if unnumbered:
            trace.is_numbered = False
        if replaced:
            lines, process[:] = process[:], []
            for line in lines:
                line.at = len(process)  # A gap may show at a line that is left out.
                process += replaced.get(line, (line,))
    trace.renumber()


def natural(name: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), name), name


def _of(node: str) -> str:
    return 'with no "node"' if node == SYSTEM else f"of {node}"


def _by_order(process: list[Event], remedy: str) -> list[Event]:
    if any(event.order is None for event in process):
        first, other = process[0], next(x for x in process if x.file != process[0].file)
        problem = (
            f"{first.file} also has lines {_of(first.node)}, and nothing says which came first"
        )
        raise SpecError(f"{problem}. {remedy}", other.location)
    return sorted(process, key=lambda event: event.order or 0)


def _by_seq(trace: Trace, process: list[Event]) -> list[Event]:
    incarnations = _incarnations(process)
    for events in incarnations:
        events.sort(key=_seq)
        is_resumed = trace.is_mid_run and events is incarnations[0]
        trace.omissions += _gaps(trace, events, is_resumed)
    trace.restarts.update(events[0] for events in incarnations[1:])
    return [event for events in incarnations for event in events]


def _incarnations(process: list[Event]) -> list[list[Event]]:
    """Split a node's events at each restart at which its `seq` begins again."""
    recoveries = list(filter(_is_recovery, process))
    starts_again = recoveries and (
        min(map(_seq, recoveries)) <= 1 or len(set(map(_seq, process))) < len(process)
    )
    if not starts_again:
        return [process]
    files = [list(events) for _, events in groupby(process, lambda event: event.file)]
    firsts = [x for x in files if _seq(x[0]) <= 1 and not any(map(_is_recovery, x))]
    if len(files) == 2 and len(firsts) == 1:
        process = sorted(process, key=lambda event: event.file != firsts[0][0].file)
    elif len(files) > 1:
        process = _by_order(process, "Its seq starts again, so join the files in order.")
    found = [process[:1]]
    for before, event in pairwise(process):
        if _seq(event) <= _seq(before) and (_seq(event) <= 1 or _is_recovery(event)):
            found.append([])
        found[-1].append(event)
    return found if all(any(map(_is_recovery, events)) for events in found[1:]) else [process]


def _is_recovery(event: Event) -> bool:
    return event.name.lower() == "recover"


def _seq(event: Event) -> int:
    return event.seq or 0


def _gaps(trace: Trace, events: list[Event], is_resumed: bool) -> Iterator[Finding]:
    """Yield a finding at the first gap. With `is_resumed`, the numbers may begin anywhere."""
    node, seqs = events[0].node, [_seq(event) for event in events]
    before = seqs[0] - 1 if is_resumed else min(seqs[0] - 1, 0)
    for event, (last, seq) in zip(events, pairwise([before, *seqs]), strict=True):
        if seq == last:
            raise SpecError(
                f"The lines {_of(node)} have seq {seq} twice. Is this two runs, a line that was "
                "copied, or a restart with no recover line?",
                event.location,
            )
        if seq != last + 1 and trace.gaps.setdefault(node, event) is event:
            lost = f"line {seq - 1} is" if seq - last == 2 else f"lines {last + 1} to {seq - 1} are"
            message = f"The log is incomplete: of {node or 'the system'}, {lost} missing."
            yield doubt(COMPLETE, event, message)
