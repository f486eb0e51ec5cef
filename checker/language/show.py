"""Values as short text that is safe to print."""

import dataclasses
import json
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from enum import Enum
from itertools import chain, groupby, zip_longest
from typing import Any

from checker.language.ids import Id
from checker.language.spec import Node
from checker.language.values import UnsupportedValue, ids_in, order, snapshot

LONGEST_INT = 2_000  # bits; Python refuses to print one that is much longer
LONGEST_VALUE = 600  # characters, above which a report leaves out some of a value's items
_SHORTEST = 60  # the fewest characters that an item is abridged to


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
        case tuple() if hasattr(value, "_fields"):
            pass
        case tuple():
            return f"({_items(value)}{',' if len(value) == 1 else ''})"
        case list() | deque():
            return f"[{_items(value)}]"
        case set() | frozenset():
            return f"{{{_items(in_order(value))}}}"
        case dict():
            return "{" + ", ".join(f"{show(k)}: {show(v)}" for k, v in value.items()) + "}"
    if (fields := _fields(value)) is not None:
        items = (f"{name}={show(item)}" for name, item in fields.items())
        return f"{type(value).__name__}({', '.join(items)})"
    return printable(getattr(value, "__name__", None) or f"a {type(value).__name__}")


def _items(values: Iterable[Any]) -> str:
    return ", ".join(map(show, values))


def _fields(value: Any) -> dict[str, Any] | None:
    """The fields of a named tuple or a dataclass."""
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    if dataclasses.is_dataclass(value):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    return None


def abridged(value: Any, beside: Sequence[Any] = ()) -> str:
    """A value as `show` prints it. If it is huge, only the items that matter beside some others.

    An item matters if it, its key or its index is one of the others, or if it differs from the
    first other value of the same type. Any room that is left goes to both ends.
    """
    if len(text := show(value)) <= LONGEST_VALUE:
        return text
    others = {show(each): each for each in beside}
    rivals = (x for shown, x in others.items() if type(x) is type(value) and shown != text)
    return _abridged(value, next(rivals, value), others.keys(), LONGEST_VALUE)


def _abridged(value: Any, rival: Any, named: Collection[str], room: int) -> str:
    if len(text := show(value)) <= room:
        return text
    room = max(room // 2, _SHORTEST)
    if not (items := _keyed(value)):
        pairs = enumerate(zip_longest(text, show(rival)))
        same = next((at for at, (ours, other) in pairs if ours != other), 0)
        start, end = max(same - room // 2, 0), max(same + room // 2, room)
        return f"{'...' if start else ''}{text[start:end]}{'...' if text[end:] else ''}"
    theirs, keys = _keyed(rival), list(items)
    mark = ": " if isinstance(value, dict) else "=" if _fields(value) else ""
    texts, places = list(map(show, items.values())), range(len(keys))
    kinds = [
        [at for at in places if keys[at] in named],
        [at for at in places if keys[at] not in theirs or show(theirs[keys[at]]) != texts[at]],
        [at for at in places if texts[at] in named],
    ]
    kinds.sort(key=len)  # a kind that has many items says little about any of them
    ends = sorted(places, key=lambda at: min(at, len(keys) - 1 - at))
    kept, left = {}, room
    for at in dict.fromkeys(chain(*kinds, ends)):
        key, item = keys[at], items[keys[at]]
        label = key if len(key) <= room else f"{key[:room]}..."
        kept[at] = (mark and label + mark) + _abridged(item, theirs.get(key, item), named, room)
        if (left := left - len(kept[at]) - 2) <= 0:
            break
    parts = []
    for is_kept, group in groupby(places, kept.__contains__):
        run = list(group)
        parts += [kept[at] for at in run] if is_kept else [f"... {len(run):,} more ..."]
    opening = text[: text.index("(") + 1] if mark == "=" else text[0]
    return opening + ", ".join(parts) + text[-1]


def _keyed(value: Any) -> dict[str, Any]:
    """The items of a value, by the text of their field, key or index. A member is its own key."""
    match value:
        case SelfDescribing():
            return {}
        case tuple() | list() | deque():
            return _fields(value) or {str(at): item for at, item in enumerate(value)}
        case set() | frozenset():
            return {show(member): member for member in in_order(value)}
        case dict():
            return {show(key): item for key, item in value.items()}
    return _fields(value) or {}
