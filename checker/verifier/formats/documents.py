"""Parses the JSON values in a file, and finds the line on which each object starts."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from checker.language.errors import Location, SpecError
from checker.verifier.log.sources import InputFile, LineCounter, last_line

MAX_DEPTH = 200
SHARES_LINES = "has several events on one line"
_BRACKET = re.compile(r'(?:[^"{}\[\]]++|"(?:[^"\\]++|\\.)*+")*+([{}\[\]])', re.S)
_SPACE = re.compile(r"\s*")
_UNFINISHED = re.compile(r'[\w.+-]*\s*|"(?:[^"\\\n]++|\\.)*+\\?|\\?u\w{0,4}')


class Documents:
    """The JSON in one file. `objects` has each top-level object, or member of a top-level array."""

    def __init__(self, source: InputFile) -> None:
        self.file, text = source.name, source.text()
        self._all: list[dict[str, Any]] = []  # in the order of their ends
        starts = self._starts(text)
        self.truncated_at = last_line(text) if self._decode(text) or source.is_truncated else None
        found = list(zip(self._all, starts, strict=False))
        self._lines = {id(each): line for each, (line, _) in found}
        self.objects = [each for each, (_, is_outermost) in found if is_outermost]

    def where(self, value: object) -> Location:
        return Location(self.file, self._lines.get(id(value)))

    def numbered(self, notes: list[str]) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield each object with its line, or with its position if lines are shared."""
        numbers: Sequence[int] = [self.where(each).line or 1 for each in self.objects]
        if len(set(numbers)) < len(numbers):
            numbers = range(1, len(self.objects) + 1)
            notes.append(f"{self.file} {SHARES_LINES}, so its events are counted as lines.")
        return zip(numbers, self.objects, strict=True)

    def _starts(self, text: str) -> list[tuple[int, bool]]:
        """Return each object's line and whether it is outermost, in the order of their ends."""
        lines, open_, depth, starts = LineCounter(text), list[int](), 0, []
        for found in iter(_BRACKET.scanner(text).match, None):  # type: ignore[attr-defined]
            depth += 1 if found[1] in "[{" else -1
            if depth > MAX_DEPTH:
                where = Location(self.file, lines.at(found.end()))
                raise SpecError(
                    f"The JSON nests deeper than the limit of {MAX_DEPTH} levels.", where
                )
            if found[1] == "{":
                open_.append(lines.at(found.end()))
            elif found[1] == "}" and open_:
                starts.append((open_.pop(), not open_))
        return starts

    def _keep(self, found: dict[str, Any]) -> dict[str, Any]:
        self._all.append(found)
        return found

    def _decode(self, text: str) -> bool:
        """Parse the text, and return whether it stops in the middle of a value."""
        decoder, at = json.JSONDecoder(object_hook=self._keep), 0
        try:
            while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
                value, end = decoder.raw_decode(text, at)
                if not all(type(x) is dict for x in (value if type(value) is list else [value])):
                    raise json.JSONDecodeError("Expecting objects", text, at)
                at = end
        except json.JSONDecodeError as error:
            if text[at] in "[{" and error.pos > at and _UNFINISHED.fullmatch(text, error.pos):
                return True
            where = Location(self.file, error.lineno)
            raise SpecError(f"The text is not JSON of this format: {error.msg}.", where) from None
        except ValueError:
            raise SpecError("A number has over 4,300 digits.", Location(self.file)) from None
        return False
