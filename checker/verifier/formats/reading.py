"""What the readers of traces share: the header, and what happens when reading ends early."""

import contextlib
from collections.abc import Iterator
from typing import Any

from checker.language.errors import Location, SpecError
from checker.limits.interrupts import Stopped
from checker.recorder import FORMAT
from checker.verifier.builder import incomplete, truncated
from checker.verifier.log.building import NumberedLines, Tick
from checker.verifier.log.events import HEADER_KEYS, HEADER_TYPES, STEP_KEYS, Trace
from checker.verifier.log.sources import InputFile, explained
from checker.verifier.log.spelling import meant
from checker.verifier.rules.registry import RULES

# The keys that are kept in `Event.extra`.
EXTRA_KEYS = set(STEP_KEYS).union(*(keys for x in RULES.values() for keys in x.keys.values()))
PLACING_KEYS = ("node", "seq", "order", "time", "clock", "lamport")  # whose a line is, and when
LINE_KEYS = (*PLACING_KEYS, "event", "fields", "id", "to", "from", "message", *sorted(EXTRA_KEYS))
_TYPE_NAMES = {str: "text", int: "a whole number", dict: "an object", list: "a list of names"}


@contextlib.contextmanager
def lines_of(source: InputFile, trace: Trace, tick: Tick) -> Iterator[NumberedLines]:
    """Give the lines of a file, and record it if they end early. Stopped is raised again."""
    trace.files.append(file := source.name)
    lines = NumberedLines(source, tick)
    try:
        with explained(file):
            yield lines
    except EOFError:
        what = "The compressed file is truncated here"
        trace.omissions.append(truncated(file, lines.number + 1, what))
    except Stopped as stop:
        trace.omissions.append(incomplete(file, lines.number, f"Reading ended here, as {stop}."))
        raise


def add_header(trace: Trace, line: dict[str, Any], where: Location) -> None:
    if "format" not in line:
        near = ((key, known) for key in line if (known := meant(key, ["event", "format"])))
        hint = next((f' Did you mean "{known}" by "{key}"?' for key, known in near), "")
        raise SpecError(f'The line has no "event".{hint}', where)
    trace.header.setdefault("where", where)
    trace.unknown_header_keys += [(key, where) for key in line if key not in HEADER_KEYS]
    if line["format"] not in (FORMAT, str(FORMAT)):
        raise SpecError(f"This version reads format {FORMAT}, not {line['format']!r}.", where)
    for key, kind in HEADER_TYPES.items():
        if (value := line.get(key)) is None:
            continue
        if type(value) is not kind or (kind is list and not all(type(x) is str for x in value)):
            raise SpecError(f"In a header, {key} must be {_TYPE_NAMES[kind]}.", where)
        if trace.header.setdefault(key, value) != value:
            message = f"An earlier header has another {key}. Verify one run at a time."
            raise SpecError(message, where)
    late = set(line.get("ignore") or ()) - trace.ignored
    for name in sorted(late.intersection(name for shape in trace.shapes for name in shape)):
        message = f"Lines with {name} have been read already. Put this header before them."
        raise SpecError(message, where)
    trace.ignored |= late
