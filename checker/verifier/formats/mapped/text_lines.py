"""Parses the formats that have one record on each line: JSON, logfmt, CSV and plain text."""

import contextlib
import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

from checker.language.errors import Location, SpecError
from checker.verifier.builder import truncated
from checker.verifier.formats.documents import Documents
from checker.verifier.formats.program_logs import DOCKER, JSON_START, LOGFMT_PAIR, repeats_keys
from checker.verifier.formats.reading import LINE_KEYS
from checker.verifier.log.building import NOT_UTF8, NumberedLines, vetted
from checker.verifier.log.events import Trace
from checker.verifier.log.sources import InputFile, last_line

Data = dict[str, Any]
Record = tuple[int, str, Data]  # the number of a line, its text and its keys
Reader = Callable[[InputFile, NumberedLines, Trace], Iterable[Record]]
_OBJECTS = ("message", "fields", "clock")  # a flat key such as `fields.term` goes inside these
_DOCUMENTS = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*[{\]]|\{(?:.*,)?[ \t\r]*\n\s*")')
_LITERAL = re.compile(r"[-\d\[{]|(?:true|false|null)$")
_COLOR = re.compile(r"\x1b\[[\d;]*m")
_RECEIVED = re.compile(r"\b(?:receiv|recv|rcv|got\b)", re.I)
_decode = msgspec.json.Decoder(dict[str, Any]).decode


def _texts(source: InputFile, lines: NumberedLines, trace: Trace) -> Iterator[tuple[int, str]]:
    """Yield each line as text, from inside Docker's envelope if the file has one."""
    is_wrapped, pieces, number = DOCKER.match(source.start), list[str](), 0
    if b"\n" not in source.head and b"\r" in source.head.strip():
        message = "Its lines end in a carriage return alone. Save it with newlines."
        raise SpecError(message, Location(source.name, 1))
    for number, raw in lines:
        try:
            text = raw.decode()
        except UnicodeDecodeError as error:
            if error.reason != "unexpected end of data":
                raise SpecError(NOT_UTF8, Location(source.name, number)) from None
            trace.omissions.append(truncated(source.name, number, "The last line is truncated"))
            return
        if not is_wrapped or type(inner := (_json_in(text) or {}).get("log")) is not str:
            yield number, _COLOR.sub("", text) if "\x1b" in text else text
            continue
        pieces.append(inner)  # Docker splits a long line, and only the last piece ends it.
        if inner.endswith("\n"):
            if whole := vetted("".join(pieces).encode(), source.name, number):
                yield number, _COLOR.sub("", whole.decode())
            pieces.clear()
    if pieces:
        yield number, vetted("".join(pieces).encode(), source.name, number).decode()


def _json_in(text: str) -> Data | None:
    """Return the one JSON object in a line, with any text before or after it."""
    if not (found := JSON_START.search(text)):
        return None
    with contextlib.suppress(ValueError, RecursionError, msgspec.DecodeError):
        end = json.JSONDecoder().raw_decode(text, found.start())[1]
        if not JSON_START.search(text, end):
            return _decode(text[found.start() : end])
    return None


def json_lines(source: InputFile, lines: NumberedLines, trace: Trace) -> Iterator[Record]:
    """Yield the JSON object in each line. A line that has none has no keys."""
    if _DOCUMENTS.match(source.head):
        documents = Documents(source)
        yield from ((at, json.dumps(x), x) for at, x in documents.numbered(trace.notes))
        if documents.truncated_at:
            trace.omissions.append(truncated(source.name, documents.truncated_at))
        return
    for number, text in _texts(source, lines, trace):
        try:  # In most lines, the object goes from the first brace to the end.
            data: Data | None = _decode(text[text.find("{") :])
        except msgspec.DecodeError:
            data = _json_in(text)
        if data is None and "{" in text and not text.endswith("\n"):
            trace.omissions.append(truncated(source.name, number, "The last line is truncated"))
        else:
            yield number, text.rstrip(), data or {}


def maelstrom_lines(source: InputFile, lines: NumberedLines, trace: Trace) -> Iterator[Record]:
    """Yield each of Maelstrom's messages as a send or, if its line says so, as a receive."""
    for number, text, data in json_lines(source, lines, trace):
        match data:
            case {"src": sender, "dest": to, "body": {"type": str(kind), **body}}:
                name = "".join(word[:1].upper() + word[1:] for word in kind.split("_"))
                id = body.pop("msg_id", None)
                keys = {"id": data.get("id", id), "message": {"type": name, **body}}
                if _RECEIVED.search(text[: text.find("{")]):
                    keys |= {"event": f"receive {kind}", "node": to, "from": sender}
                else:
                    keys |= {"event": f"send {kind}", "node": sender, "to": to}
                yield number, text, keys
            case _:
                yield number, text, data


def logfmt_lines(source: InputFile, lines: NumberedLines, trace: Trace) -> Iterator[Record]:
    """Yield the pairs `key=value` in each line."""
    for number, text in _texts(source, lines, trace):
        pairs = LOGFMT_PAIR.findall(text)
        if any(bare.startswith('"') for _, _, bare in pairs):  # a quote is not closed
            if not text.endswith("\n"):
                trace.omissions.append(truncated(source.name, number, "The last line is truncated"))
                continue
            pairs = []
        if repeats_keys(pairs):
            pairs = []
        values = ((key, _unquoted(quoted) if quoted else bare) for key, quoted, bare in pairs)
        yield number, text.rstrip(), from_texts(values)


def _unquoted(text: str) -> str:
    if "\\" in text:
        with contextlib.suppress(msgspec.DecodeError):
            return msgspec.json.decode(text, type=str)
    return text[1:-1]


def plain_lines(source: InputFile, lines: NumberedLines, trace: Trace) -> Iterator[Record]:
    """Yield each line with no keys, which the groups of regular expressions then give it."""
    return ((number, text.rstrip(), {}) for number, text in _texts(source, lines, trace))


def csv_lines(source: InputFile, _: NumberedLines, trace: Trace) -> Iterator[Record]:
    """Yield each row under the names in the first. An empty cell is a key that the row lacks."""
    text, number, header, names = source.text(), 1, list[str](), list[str]()
    first = re.search(r"^.*?[,;\t].*", text, re.M)
    delimiter = max(",;\t", key=first[0].count) if first else ","
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True, skipinitialspace=True)
    is_cut, has_rows = source.is_truncated, False
    try:
        for row in rows:
            where, number = Location(source.name, number), rows.line_num + 1
            cells = [cell.strip() for cell in row]
            # Files that were joined repeat their header, and a spreadsheet names its delimiter.
            if not any(cells) or cells in (header, ["sep=", ""]):
                continue
            if not header and first and sum(map(bool, cells)) == 1:  # a title
                yield where.line or 1, delimiter.join(row), {}
            elif not header:
                header, names = cells, _column_names(cells, where)
            elif len(cells) == len(header):
                has_rows = True
                filled = (pair for pair in zip(names, cells, strict=True) if pair[1])
                yield where.line or 1, delimiter.join(row), from_texts(filled)
            elif len(cells) < len(header) and rows.line_num > text.count("\n"):
                is_cut = True
            else:
                message = f"The row has {len(cells)} cells, but the header has {len(header)}."
                raise SpecError(message, where)
    except csv.Error as error:
        raise SpecError(f"The row is not CSV: {error}.", Location(source.name, number)) from None
    if header and not has_rows:  # It may be a row of a file that has no header.
        trace.notes.append(f"{source.name} has only a header: {delimiter.join(header)[:200]}")
    if is_cut:
        trace.omissions.append(truncated(source.name, last_line(text)))


def _column_names(header: list[str], where: Location) -> list[str]:
    """Return the keys of a header. One of the trace format counts in any letter case."""
    names = [name.lower() if name.lower() in LINE_KEYS else name for name in header]
    for name in (name for name, count in Counter(filter(None, names)).items() if count > 1):
        raise SpecError(f"The header has the column {name} twice.", where)
    return names


def from_texts(pairs: Iterable[tuple[str, str]]) -> Data:
    """Return keys whose values were text, with each number, truth value or JSON parsed."""
    data: Data = {}
    for key, text in pairs:
        value = _parsed(text) if _LITERAL.match(text) else text
        outer, dot, inner = key.partition(".")
        if dot and outer in _OBJECTS and type(box := data.setdefault(outer, {})) is dict:
            box[inner] = value
        elif key in _OBJECTS and type(value) is dict and type(data.get(key)) is dict:
            data[key] = value | data[key]
        else:
            data[key] = value
    return data


def _parsed(text: str) -> Any:
    """Return the value that a text spells. `1.10` stays text, as it may be a version."""
    try:
        value = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return text
    return text if type(value) in (int, float) and repr(value) != text else value
