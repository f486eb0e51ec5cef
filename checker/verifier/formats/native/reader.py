"""Reads files in the checker's own trace format. Nothing in them is evaluated."""

import contextlib
import json
import re
from collections.abc import Container, Iterable
from typing import Any

import msgspec

from checker.language.errors import Location, SpecError
from checker.limits.interrupts import Stopped
from checker.verifier.builder import truncated
from checker.verifier.formats.documents import Documents
from checker.verifier.formats.reading import EXTRA_KEYS, add_header, lines_of
from checker.verifier.log.building import (
    NOT_UTF8,
    ScalarKeys,
    Tick,
    TraceBuilder,
    vetted,
    why_invalid,
)
from checker.verifier.log.events import LineShape, Trace
from checker.verifier.log.sources import InputFile
from checker.verifier.log.timestamps import Timestamps

_VITAL = ("node", "event", "format")  # the keys that cannot be ignored
# An array, or an object that opens a line and has its other keys indented on the next.
_DOCUMENTS = re.compile(
    rb'\A(?:\xef\xbb\xbf)?\s*\[|^(?:\xef\xbb\xbf)?\{(?:.*,)?[ \t\r]*\n\s*"', re.M
)
_NULL, _NOTHING = msgspec.Raw(b"null"), msgspec.Raw()


class _ParsedLine(ScalarKeys):
    """The keys of a line that the format itself defines."""

    message: msgspec.Raw = _NOTHING
    fields: msgspec.Raw = _NOTHING
    clock: msgspec.Raw = _NOTHING


_decode = msgspec.json.Decoder(_ParsedLine, strict=False).decode  # some languages write 1 as 1.0
_decode_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def read(
    files: Iterable[InputFile],
    timestamps: Timestamps | None = None,
    tick: Tick = lambda _: None,
    ignored: Iterable[str] = (),
) -> Trace:
    """Read the files as one trace. `tick` is told the location now and then, and may stop it."""
    trace = Trace(ignored=set(ignored), timestamps=timestamps)
    reader = _TraceReader(trace)
    with contextlib.suppress(Stopped):
        for source in files:
            with lines_of(source, trace, tick) as lines:
                if _DOCUMENTS.search(source.head):
                    reader.take_documents(Documents(source))
                    continue
                for number, text in lines:
                    reader.add(text, source.name, number)
    reader.builder.finish()
    return trace


class _TraceReader:
    """Adds the lines of files to a trace."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self._timestamps, self.builder = trace, trace.timestamps, TraceBuilder(trace)
        self._texts = {b"null": b"", b"": b""}

    def take_documents(self, documents: Documents) -> None:
        """Read an array of events, or events that are indented over several lines each."""
        for number, each in documents.numbered(self._trace.notes):
            text = vetted(json.dumps(each).encode() + b"\n", documents.file, number)
            self.add(text, documents.file, number)
        if documents.truncated_at:
            self._trace.omissions.append(truncated(documents.file, documents.truncated_at))

    def add(self, text: bytes, file: str, number: int) -> None:
        try:
            keys = all_keys = _decode_keys(text)
            if (ignored := self._trace.ignored) and not ignored.isdisjoint(keys):
                keys = {x: raw for x, raw in keys.items() if x not in ignored or x in _VITAL}
            line = _decode(text if keys is all_keys else msgspec.json.encode(keys))
            extra = None
            if line.event is None:
                extra = _decoded(all_keys, all_keys)
            elif not EXTRA_KEYS.isdisjoint(keys):
                extra = _decoded(keys, EXTRA_KEYS)
            if not text.isascii():
                text.decode()
            message = self._shared(line.message)
            fields = b"" if line.fields is _NOTHING else self._shared(line.fields)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            if not text.endswith(b"\n") and text[:1] == b"{" and _ends_early(text, error):
                finding = truncated(file, number, "The last line is truncated")
                return self._trace.omissions.append(finding)
            raise SpecError(_why_unreadable(text, error), Location(file, number)) from None
        if line.event is None:
            return add_header(self._trace, extra or {}, Location(file, number))
        clock = b"" if line.clock is _NOTHING or line.clock == _NULL else bytes(line.clock)
        event = self.builder.event(line, file, number, message, fields, clock)
        event.extra = extra
        if self._timestamps and "time" in keys:
            event.time = self._timestamps.read(bytes(keys["time"]), event.location)
        if (shape := self._trace.shapes.get(key := (line.event, *all_keys))) is None:
            shape = self._trace.shapes[key] = LineShape(key[1:], event)
        shape.count += 1
        return self.builder.append(event)

    def _shared(self, raw: msgspec.Raw) -> bytes:
        """Return one copy of a JSON text for all the lines that have it, as messages repeat."""
        text = bytes(raw)
        if (known := self._texts.get(text)) is None:
            msgspec.json.decode(text)  # a number out of range shows only now
            known = self._texts[text] = text
        return known


def _decoded(line: dict[str, msgspec.Raw], keys: Container[str]) -> dict[str, Any]:
    return {key: msgspec.json.decode(raw) for key, raw in line.items() if key in keys}


def _ends_early(text: bytes, error: Exception) -> bool:
    """Return whether a line fails to parse because it is truncated.

    The parser calls a line malformed if it ends inside a word, a number or a character.
    """
    return "truncated" in str(error) or not text.rstrip().endswith(b"}")


def _why_unreadable(text: bytes, error: Exception) -> str:
    if isinstance(error, UnicodeDecodeError) or b"\0" in text[:4] or "UTF-8" in str(error):
        return NOT_UTF8
    if isinstance(error, msgspec.ValidationError) and text.startswith(b"{"):
        return why_invalid(error)
    cause = str(error).removeprefix("JSON is malformed: ")
    return f"The line is not one JSON object ({cause}). A trace has one on each line."
