"""Builds a spec's value from JSON and a declared type, for a log that begins in a given state."""

import contextlib
import dataclasses
import json
import re
import typing
from collections import Counter, deque
from collections.abc import Iterator
from enum import Enum
from typing import Any

from checker.language.hints import field_type, union_members
from checker.language.ids import Id
from checker.language.values import snapshot
from checker.verifier.conform.values import Matcher, real_fields, unboxed
from checker.verifier.log.events import brief


class Undecodable(Exception):
    """Raised when JSON is no whole value of a type."""


def decoded(data: Any, hint: Any, matcher: Matcher) -> Any:
    """Return the value of this type that the JSON describes."""
    failure = Undecodable(f"{brief(data)} is not a whole {_title(hint)}")
    for member in union_members(hint):
        try:
            for value in _candidates(data, member, matcher):
                if matcher.same(snapshot(value), data):
                    return value
        except Undecodable as inner:
            failure = inner
        except (TypeError, ValueError, OverflowError):
            continue
    raise failure


def declared_type(cls: type, name: str) -> Any:
    """Return the type of a field, with the arguments that the class gives its generic bases."""
    hint = field_type(cls, name)
    for base in (x for each in reversed(cls.__mro__) for x in vars(each).get("__orig_bases__", ())):
        variables = getattr(typing.get_origin(base), "__parameters__", ())
        given = dict(zip(variables, typing.get_args(base), strict=False))
        if isinstance(hint, typing.TypeVar):
            hint = given.get(hint, hint)
        elif typing.get_origin(hint) and (own := getattr(hint, "__parameters__", ())):
            hint = hint[tuple(given.get(each, each) for each in own)]
    return hint


def _title(hint: Any) -> str:
    return hint.__name__ if isinstance(hint, type) else re.sub(r"\b(?:\w+\.)+\b", "", str(hint))


def _candidates(data: Any, hint: Any, matcher: Matcher) -> Iterator[Any]:
    """Yield the values of one type that the JSON may describe. The matcher then picks one."""
    cls, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if inner := getattr(hint, "__supertype__", None) or getattr(hint, "__value__", None):
        yield decoded(data, inner, matcher)  # a NewType or an alias
    elif cls is typing.Literal:
        yield from arguments
    elif cls in (Any, object) or not isinstance(cls, type):
        if not isinstance(data, list | dict):  # which could be any of several types
            yield data
    elif cls in (type(None), bool, Id) or issubclass(cls, Enum):
        few: dict[type, Any] = {type(None): [None], bool: [False, True], Id: matcher.ids}
        yield from few.get(cls, cls)
    elif cls in (int, float, str):
        yield json.dumps(data) if cls is str and type(data) is not str else cls(data)
    elif dataclasses.is_dataclass(cls) or hasattr(cls, "_fields"):
        yield _record(data, cls, matcher)
    elif issubclass(cls, dict):
        key, value = (*arguments, int) if cls is Counter else arguments or (Any, Any)
        if isinstance(data, dict):
            pairs = [(_key(x, key, matcher), item) for x, item in data.items()]
        else:
            pairs = [(decoded(x, key, matcher), item) for x, item in data]
        entries = {x: decoded(item, value, matcher) for x, item in pairs}
        yield Counter(entries) if cls is Counter else entries
    elif cls in (tuple, list, set, frozenset, deque) and isinstance(data, list):
        is_fixed = cls is tuple and arguments and arguments[-1] is not ...
        hints = arguments if is_fixed else (arguments[:1] or (Any,)) * len(data)
        yield cls(decoded(item, each, matcher) for item, each in zip(data, hints, strict=True))


def _key(text: str, hint: Any, matcher: Matcher) -> Any:
    """Return a dict's key from an object's, which is text even if it stands for a number."""
    with contextlib.suppress(Undecodable):
        return decoded(text, hint, matcher)
    return decoded(json.loads(text), hint, matcher)


def _record(data: Any, cls: Any, matcher: Matcher) -> Any:
    if isinstance(data, list):
        data = dict(zip(real_fields(cls), data, strict=True))
    data = data if isinstance(data, dict) else {"type": data}
    todo = [cls]
    while todo and (each := todo.pop()):
        todo += each.__subclasses__()
        cls = each if each.__name__ == data.get("type") else cls
    given = unboxed(real_fields(cls), data)[1]
    for name in (name for name in real_fields(cls) if name not in given):
        raise Undecodable(f"{cls.__name__} lacks {name}")
    return cls(**{x: decoded(given[x], declared_type(cls, x), matcher) for x in real_fields(cls)})
