"""Finds a value that is outside a `Literal` in the type of its field. No other type is checked."""

import contextlib
import dataclasses
import typing
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, Literal

from checker.audit.rewrite.names import ITEM, PartPath
from checker.language.errors import SpecError, annotations_of
from checker.language.hints import field_type, union_members
from checker.language.show import show
from checker.language.spec import Spec
from checker.language.values import Frozen, thaw


class Literals:
    """Checks the values of fields and messages against the `Literal`s in their annotations."""

    def __init__(self, classes: Iterable[type]) -> None:
        self._hints: dict[type, dict[str, Any]] = {}
        self._has_records = any(self._of(cls) for cls in classes if _is_record(cls))

    def problem(self, cls: type, name: str | None, frozen: Frozen) -> str | None:
        """Says what is wrong with a field's or message's value, in words that end 'x holds ...'."""
        hint = self._of(cls).get(name or "")
        if not (hint or self._has_records):
            return None
        return next(self._problems(hint, thaw(frozen)), None)

    def are_in(self, cls: type) -> bool:
        """Whether any field of a class has a `Literal` in its type. A setting is no field."""
        return bool(self._of(cls).keys() - (vars(Spec) if issubclass(cls, Spec) else ()))

    def excludes(self, cls: type, name: str, path: PartPath, constant: Any) -> str | None:
        """Lists the values that a part of a field can have, if the constant is not among them."""
        if not (hint := self._of(cls).get(name)):
            return None
        for step in path:
            hint = hint and _part(hint, step)
        members = [each for each in _members(hint) if each is not type(None)] if hint else []
        if not members or any(typing.get_origin(each) is not Literal for each in members):
            return None
        return None if constant is None or constant in _choices(hint) else _listed(hint)

    def _of(self, cls: type) -> dict[str, Any]:
        """The types of those fields of a class that have a `Literal` somewhere."""
        if cls not in self._hints:
            found = self._hints[cls] = {}
            for name in {name for base in cls.__mro__ for name in annotations_of(base)}:
                with contextlib.suppress(SpecError):  # Python does not evaluate it either
                    if _has_literal(hint := field_type(cls, name)):
                        found[name] = hint
        return self._hints[cls]

    def _problems(self, hint: Any, value: Any) -> Iterator[str]:
        fitting = [each for each in _members(hint) if _could_be(each, value)]
        if not fitting and _choices(hint):
            yield f"{show(value)}, but its type allows only {_listed(hint)}."
        problems = [next(self._within(each, value), None) for each in fitting or [None]]
        if all(problems):
            yield str(problems[0])

    def _within(self, hint: Any, value: Any) -> Iterator[str]:
        hints = typing.get_args(hint) if typing.get_origin(hint) is not Literal else ()
        parts: Iterable[tuple[Any, Any]] = ()
        if _is_record(type(value)):
            names = getattr(value, "_fields", None) or [x.name for x in dataclasses.fields(value)]
            parts = [(self._of(type(value)).get(name), getattr(value, name)) for name in names]
        elif isinstance(value, Mapping):
            of_key, of_value = (*hints, None, None)[:2]
            parts = [part for k, v in value.items() for part in ((of_key, k), (of_value, v))]
        elif typing.get_origin(hint) is tuple and ... not in hints and isinstance(value, tuple):
            parts = zip(hints, value, strict=False)
        elif isinstance(value, Collection) and not isinstance(value, str | bytes):
            parts = [(hints[0] if hints else None, each) for each in value]
        for part in parts:
            yield from self._problems(*part)


def _is_record(cls: type) -> bool:
    return dataclasses.is_dataclass(cls) or hasattr(cls, "_make")


def _members(hint: Any) -> list[Any]:
    """The members of a union, with `Final` and the aliases of a `type` statement taken off."""
    if typing.get_origin(hint) is typing.Final:
        return _members(typing.get_args(hint)[0])
    if type(hint).__name__ == "TypeAliasType":
        return _members(hint.__value__)
    members = union_members(hint)
    return [hint] if len(members) == 1 else [each for x in members for each in _members(x)]


def _part(hint: Any, step: str) -> Any:
    """The type of a collection's items or members. None if that is not one known type."""
    kind, *others = [each for each in _members(hint) if each is not type(None)]
    cls, parts = typing.get_origin(kind), typing.get_args(kind)
    if others or not (parts and isinstance(cls, type) and cls.__module__ in _COLLECTIONS):
        return None
    if issubclass(cls, Mapping) and step == ITEM:
        return parts[1] if len(parts) == 2 else None
    return None if cls is tuple and ... not in parts else parts[0]


_COLLECTIONS = "builtins", "collections", "collections.abc"


def _has_literal(hint: Any, depth: int = 8) -> bool:
    """Whether a type has a `Literal` anywhere. The depth limit ends an alias that names itself."""
    return depth > 0 and any(
        typing.get_origin(member) is Literal
        or any(_has_literal(each, depth - 1) for each in typing.get_args(member))
        for member in _members(hint)
    )


def _choices(hint: Any) -> list[Any]:
    literals = [each for each in _members(hint) if typing.get_origin(each) is Literal]
    return [choice for each in literals for choice in typing.get_args(each)]


def _listed(hint: Any) -> str:
    others = [each for each in _members(hint) if typing.get_origin(each) is not Literal]
    names = ["None" if x is type(None) else getattr(x, "__name__", str(x)) for x in others]
    return " or ".join([*map(show, _choices(hint)), *names])


def _could_be(hint: Any, value: Any) -> bool:
    if typing.get_origin(hint) is Literal:
        return any(type(each) is type(value) and each == value for each in typing.get_args(hint))
    cls = typing.get_origin(hint) or hint
    if cls is Any or not isinstance(cls, type) or getattr(cls, "_is_protocol", False):
        return True
    kind = dict if typing.is_typeddict(cls) else (int, float) if cls is float else cls
    return isinstance(value, kind)
