"""Reads files of any format that a mapping takes as `Line` objects."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from checker.language.errors import Location, SpecError
from checker.limits.interrupts import Stopped
from checker.verifier.formats.mapped import exports, text_lines
from checker.verifier.formats.mapped.text_lines import Reader, from_texts
from checker.verifier.formats.reading import lines_of
from checker.verifier.formats.shiviz.reader import compiled
from checker.verifier.log.building import Tick
from checker.verifier.log.events import Trace
from checker.verifier.log.line import Line, SharedByLines
from checker.verifier.log.log_map import Declared, MapRule, Names, Ordering
from checker.verifier.log.sources import InputFile


class LineFormat(NamedTuple):
    """What a format gives a mapping, and what it implies unless the mapping says otherwise."""

    read: Reader | None  # None for ShiViz and OTLP, which need more than one file's lines
    is_untyped: bool = False
    ordering: Ordering = "messages"
    rules: tuple[MapRule, ...] = ()
    names: Names | None = None


_JSON = LineFormat(text_lines.json_lines)
LINE_FORMATS = {
    "trace": _JSON,
    "json": _JSON,
    "maelstrom": LineFormat(
        text_lines.maelstrom_lines,
        rules=(MapRule("send", "send *", None), MapRule("receive", "receive *", None)),
        names={"n[0-9]*": ""},
    ),
    "logfmt": LineFormat(text_lines.logfmt_lines, is_untyped=True),
    "csv": LineFormat(text_lines.csv_lines, is_untyped=True),
    "text": LineFormat(text_lines.plain_lines, is_untyped=True),
    "shiviz": LineFormat(None, is_untyped=True, ordering="clocks"),
    "itf": LineFormat(exports.itf_lines, ordering="lines"),
    "otlp": LineFormat(None, ordering="clocks"),
}


def read_lines(
    format: str, files: Iterable[InputFile], regex: Declared, trace: Trace, tick: Tick
) -> Iterator[Line]:
    """Yield the lines of all the files. The named groups of `regex` become keys of each."""
    shared, read = SharedByLines(), LINE_FORMATS[format].read
    pattern = None if format == "shiviz" else _pattern(regex)
    if format == "otlp":
        yield from (Line(file, *x, shared) for file, x in exports.span_lines(files, trace))
        return
    with contextlib.suppress(Stopped):
        for source in files:
            with lines_of(source, trace, tick) as lines:
                records = (
                    read(source, lines, trace)
                    if read
                    else exports.shiviz_lines(source, trace, regex.value)
                )
                file = source.name
                for number, text, data in records:
                    if pattern and (found := pattern.search(text)):
                        data = data | groups(found)
                    yield Line(file, number, text, data, shared)


def _pattern(regex: Declared) -> Any:
    if regex.value is None:
        return None
    where: Location | None = regex.where
    pattern = compiled(regex.value, "regex" if where else "--regex", where)
    if not pattern.groupindex:
        raise SpecError(
            "The regex needs named groups, such as (?P<node>\\S+), for its keys.", where
        )
    return pattern


def groups(found: re.Match[str]) -> dict[str, Any]:
    """Return the named groups of a match as keys."""
    return from_texts((name, text) for name, text in found.groupdict().items() if text)
