"""Reads EDN, and the further forms of numbers that Clojure prints.

It gives the line of each entry. Of a truncated file, it gives the entries that are whole.
"""

import contextlib
import decimal
import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from fractions import Fraction
from functools import lru_cache
from typing import Any

from checker.language.errors import Location, SpecError
from checker.verifier.formats.documents import MAX_DEPTH
from checker.verifier.formats.jepsen.values import Tagged, Word, as_member
from checker.verifier.log.sources import LineCounter

_TOKEN = re.compile(
    r"""(?:[\s,]++|;.*+)*+
    (?: ([^\s,;"\\#()\[\]{}][^\s,;"()\[\]{}]*+ | "(?:[^"\\]++|\\[\s\S])*+" | \\\S\w*+ | \#\#[\w-]++)
      | ([(\[{] | \#\{) | ([)\]}]) | (\#_) | (\#[^\s,;"()\[\]{}]*+) | (\Z) | (.) )""",
    re.X,
)
_ATOM, _OPEN, _CLOSE, _DISCARD, _TAG, _END = range(1, 7)
_CLOSERS = {"(": ")", "[": "]", "{": "}", "#{": "}"}
_WORDS = {"nil": None, "true": True, "false": False}
_CHARACTERS = {"newline": "\n", "return": "\r", "space": " ", "tab": "\t"}
_INTEGER = re.compile(r"([+-]?)(?:0[xX]([0-9a-fA-F]+)|0([0-7]+)|(0|[1-9][0-9]*))N?")
_RADIX = re.compile(r"([+-]?)([1-9][0-9]?)[rR]([0-9a-zA-Z]+)")
_REAL = re.compile(r"[+-]?[0-9]+(\.[0-9]*)?([eE][+-]?[0-9]+)?(M?)")


class _Prefix(str):
    """A tag or #_, which waits among the items for the element that it applies to."""


class Truncated(Exception):
    """Raised when the text ends inside a form."""


def forms(
    text: str, file: str, first_line: int = 1, unwrap: bool = True
) -> Iterator[tuple[int, Any]]:
    """Yield each form with its line.

    With `unwrap` the forms are the entries of a history: an outermost list or vector gives its
    members, and a map among those has no tag, and has the names of its keywords as keys.
    """
    lines = LineCounter(text)
    stack: list[tuple[str, list[Any]]] = []
    items: list[Any] = []
    start = wrappers = prefixes = 0

    def refuse(problem: str) -> SpecError:
        where = Location(file, first_line - 1 + lines.at(token.end()))
        return SpecError(f"The text is not EDN: {problem}.", where)

    for token in _TOKEN.finditer(text):
        kind = token.lastindex or 0
        if kind == _ATOM:
            try:
                value = _atom(token[kind])
            except (ValueError, ArithmeticError):
                raise refuse(f"{token[kind][:40]} is no value") from None
        elif kind == _OPEN:
            if len(stack) == MAX_DEPTH:
                raise refuse(f"it nests deeper than the limit of {MAX_DEPTH} levels")
            if len(stack) == wrappers:
                start = token.end()
                if unwrap and not stack and token[kind] in "([" and "#_" not in items:
                    wrappers, prefixes, items = 1, 0, []
            stack.append((token[kind], items))
            items = []
            continue
        elif kind == _CLOSE:
            if not stack or _CLOSERS[stack[-1][0]] != token[kind]:
                raise refuse(f"this {token[kind]} closes nothing")
            if prefixes and items and type(items[-1]) is _Prefix:
                raise refuse(f"{items[-1][:40]} has no element after it")
            opener, outer = stack.pop()
            try:
                value, items = _collection(opener, items, unwrap and len(stack) == wrappers), outer
            except ValueError as problem:
                raise refuse(str(problem)) from None
            if len(stack) < wrappers:
                wrappers = 0
                continue
        elif kind in (_DISCARD, _TAG):
            if (prefixes := prefixes + 1) > MAX_DEPTH:
                raise refuse(f"it nests deeper than the limit of {MAX_DEPTH} levels")
            items.append(_Prefix(token[kind]))
            continue
        elif stack or prefixes or token[kind] == '"':
            raise Truncated
        elif kind == _END:
            return
        else:
            raise refuse(f"{token[kind]} is out of place")
        while prefixes and items and type(items[-1]) is _Prefix:
            prefix, prefixes = str(items.pop()), prefixes - 1
            if prefix == "#_":
                break
            if not unwrap or len(stack) > wrappers:
                value = _tagged(prefix, value)
        else:
            if len(stack) > wrappers:
                items.append(value)
            else:
                yield first_line - 1 + lines.at(start if kind == _CLOSE else token.end()), value


@lru_cache(maxsize=10_000)
def _atom(word: str) -> Any:
    if word[0] == ":":
        return Word(word, word[1:])
    if word[0] == '"':
        with contextlib.suppress(ValueError):  # a regular expression has escapes of its own
            return json.loads(word, strict=False)
        return word[1:-1]
    if word[0] == "\\":
        return _character(word[1:])
    if word in _WORDS:
        return _WORDS[word]
    number = _number(word)
    return Word(word, word) if number is None else number


def _character(name: str) -> Word:
    if re.fullmatch(r"u[0-9a-fA-F]{4}", name):
        name = chr(int(name[1:], 16))
    character = _CHARACTERS.get(name, name)
    spelling = next((key for key, each in _CHARACTERS.items() if each == character), character)
    return Word(f"\\{spelling}", character)


def _number(word: str) -> int | float | Word | None:
    if found := _INTEGER.fullmatch(word):
        sign, hexadecimal, octal, digits = found.groups()
        base = 16 if hexadecimal else 8 if octal else 10
        return int(sign + (hexadecimal or octal or digits), base)
    if found := _RADIX.fullmatch(word):
        return int(found[1] + found[3], int(found[2]))
    if re.fullmatch(r"[+-]?[0-9]+/[0-9]+", word):
        ratio = Fraction(word)
        return ratio.numerator if ratio.denominator == 1 else Word(str(ratio), float(ratio))
    if not (found := _REAL.fullmatch(word)):
        return None
    if not any(found.groups()):
        raise ValueError("only an octal number starts with 0")
    if not found[3]:
        return float(word) + 0.0  # so that -0.0 is 0.0
    exact = decimal.Context(len(word), Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)
    value = exact.normalize(exact.plus(exact.create_decimal(word[:-1])))
    return Word(f"{value}M", float(value))


def _tagged(tag: str, value: Any) -> Any:
    if type(value) is not str or tag not in ("#uuid", "#inst"):
        return Tagged(tag, value)
    text = value.lower() if tag == "#uuid" else _instant(value)
    return Word(f'{tag} "{text}"', text)


def _instant(text: str) -> str:
    """Return one spelling for each moment. The fraction stays text, as datetime would round it."""
    fraction = re.search(r"\.[0-9]+|$", text)[0]  # type: ignore[index]
    try:
        moment = datetime.fromisoformat(text.replace(fraction, ""))
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return text
    return f"{moment.isoformat()}{fraction.rstrip('0').rstrip('.')}Z"


def _collection(opener: str, items: list[Any], is_entry: bool) -> Any:
    if opener == "{":
        if len(items) % 2:
            raise ValueError("a map has a key with no value")
        pairs = iter(items)
        found = {
            x.plain if is_entry and type(x) is Word else as_member(x): next(pairs) for x in pairs
        }
        if 2 * len(found) < len(items):
            raise ValueError("a map has a key twice")
        return found
    if opener == "#{":
        if len(members := frozenset(map(as_member, items))) < len(items):
            raise ValueError("a set has a member twice")
        return members
    return items
