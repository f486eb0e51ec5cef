"""The log formats, each with its name, its signature, its flags and its handler.

Every command imports this module for the help of `verify`, so a handler is imported only when its
`load` function is called.
"""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from checker.verifier.formats import program_logs
from checker.verifier.formats.handler import FormatHandler

HandlerClass = type[FormatHandler[Any]]


class FormatFlag(NamedTuple):
    """A flag that only one format takes. With no `metavar` it is a switch, with a `--no-` form."""

    name: str
    metavar: str | None
    help: str
    is_repeated: bool = False


class Format(NamedTuple):
    """One value of `--format`. Formats with the same `load` may be mixed in one command."""

    name: str
    title: str  # what the help calls it
    matches: Callable[[str], object]  # whether the start of a file is in this format
    load: Callable[[], HandlerClass]
    flags: tuple[FormatFlag, ...] = ()
    options: tuple[str, ...] = ()  # the fields of VerifyOptions that its handler obeys
    suggested_by: tuple[str, ...] = ()  # flags that pick it for a file that matches no format
    forced_by: tuple[str, ...] = ()  # flags that pick it whatever the file looks like
    takes_spec: bool = False  # It obeys every option, and takes unknown flags as settings.
    judges_files_apart: bool = False  # A cluster can then share the files among its workers.
    can_be_mapped: bool = True


def _signature(start: str, later: str) -> Callable[[str], object]:
    """Return a test for a text that begins with one pattern and contains another."""
    return lambda head: re.match(start, head) and re.search(later, head, re.M)


def _is_native(head: str) -> bool:
    """Return whether the first object, which may be indented or in an array, is a trace line."""
    start = head.removeprefix("[").lstrip()
    try:
        keys = json.JSONDecoder().raw_decode(start)[0]
    except (ValueError, RecursionError):
        return bool(re.match(r'\{\s*"(?:node|event|format)"\s*:', start))
    return isinstance(keys, dict) and not keys.keys().isdisjoint(("event", "format"))


def _native() -> HandlerClass:
    from checker.verifier.formats.native.judge import NativeHandler

    return NativeHandler


def mapped() -> HandlerClass:
    from checker.verifier.formats.mapped.judge import MappedHandler

    return MappedHandler


def _otlp() -> HandlerClass:
    from checker.verifier.formats.otlp.judge import OtlpHandler

    return OtlpHandler


def _itf() -> HandlerClass:
    from checker.verifier.formats.itf.judge import ItfHandler

    return ItfHandler


def _jepsen() -> HandlerClass:
    from checker.verifier.formats.jepsen.judge import JepsenHandler

    return JepsenHandler


def _shiviz() -> HandlerClass:
    from checker.verifier.formats.shiviz.judge import ShivizHandler

    return ShivizHandler


_ITF_FLAGS = (
    FormatFlag("invariant", "EXPR", "Python that must be true in every state.", True),
    FormatFlag("step_invariant", "EXPR", "Python over `before` and `after`, for every step.", True),
)
_JEPSEN_FLAGS = (
    FormatFlag(
        "model",
        "NAME",
        "cas-register, multi-register, kv, mutex, set, queue, unordered-queue, counter, "
        "or file.py:step.",
    ),
    FormatFlag("initial", "VALUE", "the model's first state, in JSON or EDN."),
    FormatFlag("independent", None, "whether each value is [key value]."),
)
_SHIVIZ_FLAGS = (
    FormatFlag(
        "regex",
        "PATTERN",
        "an event, with the groups host, clock and event.",
    ),
    FormatFlag("delimiter", "PATTERN", "the line before each execution."),
    FormatFlag("enter", "PATTERN", "the text of an event that takes a lock."),
    FormatFlag("exit", "PATTERN", "the text of an event that releases a lock."),
    FormatFlag("send", "PATTERN", "the text of a send, with the group id, and maybe to."),
    FormatFlag("receive", "PATTERN", "the text of a receive, with the group id, and maybe from."),
    FormatFlag("deliver", "PATTERN", "as --receive, for a delivery, which may happen only once."),
)
_TYPE = "(?:invoke|ok|fail|info)"
_OTLP = _signature(r"[\[{]", r'"(?:resourceSpans|batches)"\s*:')
_ITF = _signature(r"\{", r'"(?:#meta|vars)"\s*:\s*[\[{]|"states"\s*:\s*\[')
_SHIVIZ = _signature("", r'\(\?<clock>|^(\S+)[ \t]\{.{0,9999}?"\1\\?"\s*:\s*\d+.*\}\s*$')


def _history(name: str, start: str, later: str, *suggested_by: str) -> Format:
    """Return the entry for one of the three forms of a Jepsen history."""
    matches, limits = _signature(start, later), ("max_states", "timeout")
    return Format(
        name, "Jepsen", matches, _jepsen, _JEPSEN_FLAGS, limits, suggested_by,
        judges_files_apart=True, can_be_mapped=False,
    )  # fmt: skip


def _of_programs(name: str, title: str, matches: Callable[[str], object]) -> Format:
    return Format(name, title, matches, mapped, takes_spec=True)


# The logs of other programs. They are read only if a mapping or a flag asks for that.
PROGRAM_LOGS = (
    _of_programs("maelstrom", "Maelstrom's messages", program_logs.MAELSTROM.search),
    _of_programs("json", "JSON among other text", program_logs.is_json),
    _of_programs("logfmt", "logfmt", program_logs.logfmt_lines),
    _of_programs("csv", "CSV", program_logs.CSV.match),
    _of_programs("text", "plain text", lambda head: True),
)
NATIVE = Format("trace", "JSON Lines", _is_native, _native, suggested_by=("spec",), takes_spec=True)
EDN = _history("jepsen-edn", r"[;\[({#]", rf":type[\s,]+:{_TYPE}\b", "model")
# A file is in the first format that matches it, so the loosest signatures come last.
FORMATS = (
    NATIVE,
    Format("otlp", "OTLP", _OTLP, _otlp, options=("checks",)),
    Format(
        "itf", "ITF", _ITF, _itf, _ITF_FLAGS,
        suggested_by=("invariant", "step_invariant"), judges_files_apart=True,
    ),
    _history("jepsen-json", r"[\[{]", rf'"type"\s*:\s*":?{_TYPE}"'),
    EDN,
    Format("shiviz", "ShiViz", _SHIVIZ, _shiviz, _SHIVIZ_FLAGS, ("checks",), forced_by=("regex",)),
    _history("jepsen-log", "", rf"(?:\d|:nemesis)[ \t]+:{_TYPE}[ \t]+:\S"),
)  # fmt: skip
BY_NAME = {format.name: format for format in (*FORMATS, *PROGRAM_LOGS)}
