"""Values as short text that is safe to print."""

import dataclasses
import json
from collections import deque
from collections.abc import Iterable
from enum import Enum
from typing import Any

from checker.language.ids import Id
from checker.language.spec import Node
from checker.language.values import UnsupportedValue, ids_in, order, snapshot

LONGEST_INT = 2_000  # bits; Python refuses to print one that is much longer


class SelfDescribing:
    """The base of the checker's own values in a state, which reports show by their `str`."""


def printable(text: str) -> str:
    """Escape whatever a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def in_order(members: Iterable[Any]) -> list[Any]:
    """The members of a set, in the same order in every process."""

    def key(member: Any) -> tuple[Any, ...]:
        for id in ids_in(frozen := snapshot(member)):
            id._reveal("sorts ids")
        return order(frozen)

    try:
        return sorted(members, key=key)
    except UnsupportedValue:
        return sorted(members, key=show)


def show(value: Any) -> str:
    """A value as reports print it, with the members of its sets in order."""
    match value:
        case Enum():
            return printable(str(value.name or value.value))
        case str():
            return printable(json.dumps(value, ensure_ascii=False))
        case int() if value.bit_length() > LONGEST_INT:
            return f"an int of {value.bit_length():,} bits"
        case None | int() | float() | bytes() | Id():
            return repr(value)
        case Node():
            return f"the node {value.id}"
        case SelfDescribing():
            return printable(str(value))
        case type():
            return value.__name__
        case tuple():
            return f"({_items(value)}{',' if len(value) == 1 else ''})"
        case list() | deque():
            return f"[{_items(value)}]"
        case set() | frozenset():
            return f"{{{_items(in_order(value))}}}"
        case dict():
            return "{" + ", ".join(f"{show(k)}: {show(v)}" for k, v in value.items()) + "}"
    if dataclasses.is_dataclass(value):
        fields = (f"{f.name}={show(getattr(value, f.name))}" for f in dataclasses.fields(value))
        return f"{type(value).__name__}({', '.join(fields)})"
    return printable(getattr(value, "__name__", None) or f"a {type(value).__name__}")


def _items(values: Iterable[Any]) -> str:
    return ", ".join(map(show, values))
