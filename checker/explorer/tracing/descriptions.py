"""Describes the values that a run holds, so exactly that equal descriptions mean equal futures."""

import dataclasses
import itertools
import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Collection, Hashable, Iterable, Mapping
from enum import Enum
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType, NoneType
from typing import Any, ClassVar, NoReturn, TypeAlias

from checker.language.ids import Id
from checker.language.spec import Budget, Node, Role, Spec
from checker.language.values import by_class

Constants: TypeAlias = dict[int, tuple[Any, Hashable]]  # each with its description, by its id
_ATOMS = frozenset({type(None), int, str, bytes, Id})


class Described(ABC):
    """One of the tracer's own objects that the spec's code holds."""

    __slots__ = ()
    has_identity: ClassVar[bool] = False  # two with the same outcome are still two objects

    @property
    def has_ordered_items(self) -> bool:
        """Whether it has collected several items, in an order that may be hidden and may matter."""
        return False

    @abstractmethod
    def outcome(self) -> Any:
        """Plain values that say all that matters of it."""


class Opaque(Exception):
    """A value has a state that cannot be described, as an iterator has."""


class Description:
    """Describes values exactly. A mutable object gets a number, so that sharing shows too."""

    def __init__(
        self,
        constants: Constants,
        outside: Collection[int],
        hidden_kinds: Collection[type],
        objects: list[Any],
    ) -> None:
        """`outside` has the ids of the objects outside the state. `objects` have numbers."""
        self._constants, self._outside, self.objects = constants, outside, list(objects)
        self._hidden_kinds = hidden_kinds
        self._numbers = {id(each): number for number, each in enumerate(objects)}
        self._changeable = 0  # how often it has met something that can change
        self._cells: list[Any] = []  # whose positions show which closures share a variable
        self._has_ordered_items = False

    def of_variables(self, roots: Iterable[Any]) -> Hashable:
        self._cells += roots
        return self.of_each([_held(x) if type(x) is CellType else x for x in roots])

    def of(self, value: Any) -> Any:
        kind = type(value)
        if kind in _ATOMS:
            return value
        if known := self._constants.get(id(value)):
            return known[1]
        if kind is CellType:
            self._cells.append(value)
            return kind, list(map(id, self._cells)).index(id(value)), self.of(_held(value))
        changeable, (is_mutable, members) = self._changeable, _layout(kind)
        if is_mutable or (kind is tuple and kind in self._hidden_kinds and len(value) > 1):
            if id(value) in self._outside:  # the audits treat it otherwise than an equal copy
                return id, id(value)
            self._changeable += 1
            if id(value) not in self._numbers:
                self._numbers[id(value)] = len(self.objects)
                self.objects.append(value)
            return object, self._numbers[id(value)], is_mutable or self.of_each(value)
        if members is _outcome:
            self._changeable += 1
            self._has_ordered_items |= value.has_ordered_items
        description: tuple[Any, ...] = kind, self.of_each(members(value))
        if changeable == self._changeable:
            self._constants[id(value)] = value, description
        return description

    def contents(self) -> list[Hashable]:
        """What each mutable object holds, those that turn up meanwhile included."""
        return [(type(x), self.of_each(_layout(type(x))[1](x))) for x in self.objects]

    def has_hidden_order(self, old: list[Hashable], new: list[Hashable]) -> bool:
        """Whether an object that is new, or whose contents are, may have a hidden order.

        Only an audit can tell `list({1, 2})` from `[1, 2]`, and it must see every use of the first.
        """
        kinds: Any = tuple(self._hidden_kinds)
        pairs = itertools.zip_longest(old, new)
        return self._has_ordered_items or any(
            before != after and isinstance(each, kinds) and len(each) > 1
            for each, (before, after) in zip(self.objects, pairs, strict=True)
        )

    def of_each(self, values: Iterable[Any]) -> tuple[Hashable, ...]:
        """Most members are atoms or constants, for which a call of `of` is the main cost."""
        known, of = self._constants.get, self.of
        return tuple(
            [x if type(x) in _ATOMS else y[1] if (y := known(id(x))) else of(x) for x in values]
        )


def is_settled_by_description(left: Any, right: Any) -> bool:
    """Whether `left is right` is the same for all values with their descriptions."""
    is_unique = isinstance(left, NoneType | bool | Id | Enum | Node | type)
    return type(left) is not type(right) or is_unique or type(left).__hash__ is None


def _held(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # the variable has no value yet
        return Ellipsis


def _outcome(value: Described) -> Any:
    return value.outcome()


def _of_proxy(proxy: Any) -> Iterable[Any]:
    if proxy._checker_is_copy:
        raise Opaque
    return proxy._call.view.before, proxy._checker_values.get("id")


def _of_function(function: FunctionType) -> Iterable[Any]:
    held = function.__defaults__, function.__kwdefaults__, *(function.__closure__ or ())
    return id(function.__code__), *held


def _refuse(_: Any) -> NoReturn:
    raise Opaque


@by_class
def _layout(kind: type) -> tuple[bool, Any]:
    """Whether the values of a class can change, and the function that lists what they hold."""
    if kind in _LAYOUTS:
        return _LAYOUTS[kind]
    if issubclass(kind, Described):
        return kind.has_identity, _outcome
    if issubclass(kind, Node | Spec):
        return False, _of_proxy
    if issubclass(kind, Enum):
        return False, lambda member: [member.name or member.value]
    if issubclass(kind, type):
        return False, lambda cls: [id(cls)]
    if issubclass(kind, tuple) and hasattr(kind, "_make") and not kind.__dictoffset__:
        return False, iter
    if dataclasses.is_dataclass(kind):
        is_frozen = kind.__dataclass_params__.frozen  # type: ignore[attr-defined]
        has_other_state = kind.__new__ is not object.__new__  # as a subclass of list has
        is_sentinel = is_frozen and kind.__eq__ is object.__eq__
        return not is_frozen, _refuse if has_other_state or is_sentinel else _of_record
    if kind.__module__ == "collections" and issubclass(kind, dict):
        return True, lambda x: [getattr(x, "default_factory", None), *_entries(x)]
    return False, _refuse


def _entries(mapping: Mapping[Any, Any]) -> list[Any]:
    return [*mapping, *mapping.values()]


def _of_record(record: Any) -> list[Any]:
    """The attributes of an object, in its dict and in the slots of all its classes."""
    state: Any = object.__getstate__(record)
    return [
        x for part in (state if type(state) is tuple else [state]) for x in _entries(part or {})
    ]


def _of_float(value: float) -> list[str]:
    if math.isnan(value):  # which a collection finds by its identity
        raise Opaque
    return [value.hex()]


_LAYOUTS: dict[type, tuple[bool, Any]] = {
    bool: (False, lambda value: [int(value)]),
    float: (False, _of_float),
    range: (False, lambda value: [value.start, value.stop, value.step]),
    type(Ellipsis): (False, lambda _: []),
    tuple: (False, iter),
    frozenset: (False, iter),
    ModuleType: (False, lambda module: [id(module)]),
    Role: (False, lambda role: [role._call.view.before, *role._ids]),
    Budget: (False, lambda budget: [budget._index]),
    MethodType: (False, lambda method: [method.__func__, method.__self__]),
    BuiltinFunctionType: (False, lambda function: [function.__name__, function.__self__]),
    FunctionType: (True, _of_function),  # it may assign its closure's variables
    list: (True, iter),
    set: (True, iter),
    dict: (True, _entries),
    deque: (True, lambda queue: [queue.maxlen, *queue]),
}
