"""Reads a history in any of its three forms, and pairs each invocation with its completion."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from checker.language.errors import Location, SpecError
from checker.verifier.builder import incomplete, mostly_unread, truncated
from checker.verifier.formats.documents import Documents
from checker.verifier.formats.jepsen import edn
from checker.verifier.formats.jepsen.catalog import MODELS
from checker.verifier.formats.jepsen.real_time import RealTimeCheck
from checker.verifier.formats.jepsen.values import UNINVOKED, Operation, frozen, name_of, written
from checker.verifier.formats.unread_keys import UnreadKeys
from checker.verifier.log.sources import InputFile, last_line
from checker.verifier.result import Finding

_CONSOLE = re.compile(r"(?<!\S)(\d+|:nemesis)\s+:(invoke|ok|fail|info)\s+:(\S+)\s+(\S.*)")
_BROKEN = re.compile(r"\s:(?:invoke|ok|fail)\s+:\S|(?:^|\s-\s)\s*\d+\s+:[iof]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_TYPES = ("invoke", "ok", "fail", "info")
_READ = ("process", "type", "f", "value", "key", "time")
_REMARKS = ("index", "error", "exception")  # which Jepsen adds, and no model needs
_WRITES = {f for model in MODELS.values() for f in model.writes}
Entries = Iterator[tuple[int, Any]]


@dataclass
class History:
    """The operations of one file, and what the reader noticed about it."""

    file: str
    entries: int = 0
    operations: list[Operation] = field(default_factory=list)  # in the order of their invocations
    omissions: list[Finding] = field(default_factory=list)
    disorder: Finding | None = None  # if its entries are not in the order of real time
    passed_over: Counter[str] = field(default_factory=Counter)
    unread: UnreadKeys = field(default_factory=lambda: UnreadKeys(_READ, _REMARKS))
    # The first :ok entry with no value but with a key that is not read: its line, and that key.
    misplaced_value: tuple[Location, str] | None = None


def read(source: InputFile) -> History:
    history = History(source.name)
    reader = {"jepsen-json": _json, "jepsen-log": _console}.get(source.format or "", _edn)
    pending: dict[str, Operation] = {}
    real_time, known = RealTimeCheck(), history.unread.known
    for index, (line, entry) in enumerate(reader(source, history)):
        history.entries += 1
        try:
            process, kind, f = name_of(entry["process"]), name_of(entry["type"]), entry["f"]
        except (KeyError, TypeError):
            message = "An entry of a history is a map with process, type and f."
            raise SpecError(message, Location(source.name, line)) from None
        if process == "nemesis":
            history.passed_over["nemesis entries"] += 1
            continue
        if kind not in _TYPES:
            message = f"The type is {kind[:40]}, and not one of {', '.join(_TYPES)}."
            raise SpecError(message, Location(source.name, line))
        if not known.issuperset(entry):
            others = history.unread.add(entry, Location(source.name, line))
            if kind == "ok" and "value" not in entry and not history.misplaced_value:
                history.misplaced_value = Location(source.name, line), others[0]
        if "time" in entry or "index" in entry:
            real_time.add(entry, kind == "invoke", line)
        if kind == "invoke":
            if earlier := pending.get(process):
                _lacks(history, process, line, f"the completion of line {earlier.line}")
            value = entry.get("value")
            op = Operation(process, name_of(f), value, value, entry.get("key"), index, line)
            pending[process] = op
            history.operations.append(op)
            continue
        op = _invocation(history, pending.pop(process, None), process, entry, line)
        op.result, op.end_line = entry.get("value"), line
        if kind == "ok":
            op.value, op.completed = entry.get("value", op.argument), index
            if op.value is None and op.f in _WRITES:  # a client's "no result", not a write of nil
                op.value = op.argument
        elif kind == "fail":
            op.failed = index
    history.operations.sort(key=lambda each: each.invoked)
    history.disorder = real_time.disorder(source.name)
    history.passed_over["times that cannot be read"] = real_time.unreadable
    return history


def _invocation(
    history: History, op: Operation | None, process: str, entry: dict[str, Any], line: int
) -> Operation:
    """Return the operation that an entry completes. `op` is the one that its process has open."""
    f, key = name_of(entry["f"]), entry.get("key")
    if op and op.f == f:
        if op.key is None:
            op.key = key
        elif key is not None and frozen(key) != frozen(op.key):
            raise other_key(op.key, op.line, key, Location(history.file, line))
        return op
    if op:
        _lacks(history, process, line, f"the completion of line {op.line}")
    _lacks(history, process, line, "the invocation of this")
    value = entry.get("value")
    history.operations.append(Operation(process, f, value, value, key, UNINVOKED, line))
    return history.operations[-1]


def other_key(key: Any, line: int, other: Any, where: Location) -> SpecError:
    problem = f"It completes on the key {written(other)[:80]}"
    return SpecError(f"{problem}, but line {line} invokes it on {written(key)[:80]}.", where)


def _lacks(history: History, process: str, line: int, what: str) -> None:
    """Record that a process lacks an entry. Only the first few are reported."""
    if len(history.omissions) < 3:
        message = f"The history is incomplete: process {process} lacks {what}."
        history.omissions.append(incomplete(history.file, line, message))


def _edn(source: InputFile, history: History) -> Entries:
    text = source.text()
    try:
        yield from edn.forms(text, source.name)
    except edn.Truncated:
        source.is_truncated = True
    if source.is_truncated:
        history.omissions.append(truncated(source.name, last_line(text)))


def _json(source: InputFile, history: History) -> Entries:
    documents = Documents(source)
    if documents.truncated_at:
        history.omissions.append(truncated(source.name, documents.truncated_at))
    return ((documents.where(each).line or 1, each) for each in documents.objects)


def _console(source: InputFile, history: History) -> Entries:
    *lines, tail = _COLOUR.sub("", source.text()).split("\n")
    others: list[int] = []
    for number, line in enumerate([*lines, tail], 1):
        is_tail = number > len(lines)
        if entry := _console_entry(line, source.name, number, is_tail):
            yield number, entry
        elif is_tail and (tail.strip() or source.is_truncated):
            history.omissions.append(truncated(source.name, number))
        # A line with a map is from a later analysis, unless it starts as an entry does.
        elif _BROKEN.search(line) and (
            "{" not in line or _CONSOLE.search(line.partition("{")[0] + "{")
        ):
            raise SpecError("An entry is PROCESS :TYPE :F VALUE.", Location(source.name, number))
        elif line.strip():
            others.append(number)
    if others and not history.entries:
        message = "No line is PROCESS :TYPE :F VALUE, as in a console log of Jepsen."
        raise SpecError(message, Location(source.name))
    if others:
        history.passed_over["other lines"] = len(others)
        remedy = "Give history.edn, or only the lines of operations."
        total = len(others) + history.entries
        history.omissions += mostly_unread(source.name, others[0], len(others), total, remedy)


def _console_entry(line: str, file: str, number: int, is_tail: bool) -> dict[str, Any] | None:
    if not (found := _CONSOLE.search(line)):
        return None
    process, kind, f, rest = found.groups()
    if process == ":nemesis" and not is_tail:  # Its value need not be EDN, but may be truncated.
        rest = "nil"
    try:
        _, value = next(edn.forms(rest, file, number, unwrap=False))  # An error may follow it.
        return {"process": process, "type": kind, "f": f, "value": value}
    except (edn.Truncated, StopIteration):
        return None
