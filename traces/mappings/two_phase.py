"""Reads the traces of the Java implementation of two-phase commit in lbinria/TwoPhase.

A line has the operations that its step made on some variables, and not their values.
"""

import re
from collections.abc import Iterator
from typing import Any

from checker import Line, LogEvent, LogMap


def managers(first: Line) -> int:
    """Only the file's name says how many there are. `--managers` overrides it."""
    return int(found[1]) if (found := re.search(r"(\d+)RM", first.file)) else 4


log = LogMap("two_phase_spec.py", settings={"managers": managers}, is_complete=True, unlogged=[])


@log.events("*")
def step(line: Line) -> Iterator[LogEvent]:
    values: dict[str, Any] = line.memory
    values.setdefault("rmState", {f"rm-{number}": "working" for number in range(managers(line))})
    changed = [name for name in ("rmState", "tmState", "tmPrepared", "msgs") if name in line]
    for name, change in ((each, op) for each in changed for op in line[each]):
        [value] = change["args"]
        value = [value["type"], value.get("rm")] if name == "msgs" else value
        match change["op"], change["path"]:
            case "Update", []:
                values[name] = value
            case "Update", [key]:
                values[name][key] = value
            case "AddElement", []:
                values[name] = [*(x for x in values.get(name, []) if x != value), value]
            case other:
                raise ValueError(f"the operation {other} is not known")
    event: LogEvent = {"event": line["event"], "fields": {name: values[name] for name in changed}}
    yield event | {"choices": line["event_args"]} if "event_args" in line else event
