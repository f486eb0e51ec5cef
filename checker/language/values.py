"""Exact, hashable snapshots of the values that a spec may keep.

A frozen value is an atom (None, int, str, bytes, Id, a plain enum member) or a tuple whose first
item is the value's type. So 1, True and 1.0 differ, as do a list and a tuple, and two dicts with
their keys in another order. A set, or a dict whose order was taken out, ends in a frozenset.
Thawing builds new objects, so no two states share anything.
"""

import contextlib
import dataclasses
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from enum import Enum, Flag
from functools import cached_property, lru_cache, partial
from itertools import chain, repeat
from types import BuiltinFunctionType, FunctionType, MemberDescriptorType
from typing import Any, NamedTuple, TypeAlias, TypeVar

from checker.language.declare import Declaration
from checker.language.ids import Id

T = TypeVar("T")
Frozen: TypeAlias = Any

TRUE: Frozen = (bool, 1)
FALSE: Frozen = (bool, 0)
SUPPORTED = (
    "Use None, bool, int, float, str, bytes, Id, an enum, tuple, list, deque, set, dict "
    "or a dataclass."
)


class UnsupportedValue(Exception):
    """Raised for a value that cannot be part of a state. Its text completes 'x holds ...'."""


class TooDeep(UnsupportedValue):
    """Raised for a value that is nested too deeply, or that contains itself.

    Where this happens depends on the depth of the stack, so a replay may not meet it again.
    """


class Sealed:
    """A value that stays frozen when it is thawed, so that an audit sees no collection in it."""

    __slots__ = ("frozen",)

    def __init__(self, frozen: Frozen) -> None:
        self.frozen = frozen


class Containers(NamedTuple):
    """The constructors of the sets and dicts in a thawed value. An audit supplies its own."""

    mutable_set: Callable[[Iterable[Any]], Any] = set
    frozen_set: Callable[[Iterable[Any]], Any] = frozenset
    # From a dict, and whether its order was stored.
    mapping: Callable[[Any, bool], Any] = lambda entries, _: entries


PLAIN = Containers()


class _Coder(NamedTuple):
    """How to freeze and thaw the values of one class."""

    freeze: Callable[[Any], Frozen]
    thaw: Callable[[Frozen, Containers], Any]


def by_class(function: Callable[[type], T]) -> Callable[[type], T]:
    """Caches a function of a class. To mypy, a class is not hashable."""
    return lru_cache(maxsize=1_000)(function)


def freeze(value: Any) -> Frozen:
    """The frozen form of a value: `[1, True]` gives `(list, 1, (bool, 1))`."""
    kind = type(value)
    if kind in _atoms:
        return value
    codec = _codecs.get(kind)
    if codec is None:
        _register(kind)
        return freeze(value)
    return codec.freeze(value)


def thaw(frozen: Frozen, containers: Containers = PLAIN) -> Any:
    """A new value that equals the one that was frozen."""
    if type(frozen) is not tuple:
        return frozen
    return _codecs[frozen[0]].thaw(frozen, containers)


def snapshot(value: Any) -> Frozen:
    """Freeze a value that comes from user code, where it may contain itself."""
    try:
        return freeze(value)
    except RecursionError:
        raise TooDeep("a value that contains itself or is nested too deeply.") from None


def order(frozen: Frozen) -> tuple[Any, ...]:
    """A key that puts any frozen values in one total order."""
    kind = type(frozen)
    if kind is tuple:
        kind = frozen[0]
        rank: Any = list(map(order, frozen[1:]))
    elif kind is frozenset:
        rank = sorted(map(order, frozen))
    elif kind is Id:
        rank = frozen._component
    elif isinstance(frozen, Enum):
        rank = frozen.name
    elif isinstance(frozen, type):
        rank = frozen.__qualname__, id(frozen)
    else:
        rank = 0 if frozen is None else frozen
    return kind.__qualname__, id(kind), rank


def ids_in(frozen: Frozen) -> Iterator[Id]:
    """Every id inside a frozen value."""
    if type(frozen) is Id:
        yield frozen
    elif type(frozen) in (tuple, frozenset):
        for item in frozen:
            yield from ids_in(item)


def is_flat(frozen: tuple[Frozen, ...]) -> bool:
    """Whether this is a bool or a tuple of atoms, which nothing can change in place."""
    return frozen[0] is bool or (frozen[0] is tuple and tuple not in map(type, frozen))


def is_immutable(frozen: Frozen) -> bool:
    """Whether nothing in the thawed value can be changed in place."""
    if type(frozen) is frozenset:
        return all(map(is_immutable, frozen))
    if type(frozen) is not tuple:
        return True
    return not is_mutable_class(frozen[0]) and all(map(is_immutable, frozen[1:]))


def is_mutable_class(kind: type) -> bool:
    """Whether a value of this supported class can be changed in place."""
    settings = getattr(kind, "__dataclass_params__", None)
    return not settings.frozen if settings else issubclass(kind, list | set | dict | deque)


def changes_when_read(frozen: Frozen) -> bool:
    """Whether the value holds a defaultdict, or a dataclass with a cached property."""
    if type(frozen) is tuple and (frozen[0] is defaultdict or cached_properties(frozen[0])):
        return True
    return type(frozen) in (tuple, frozenset) and any(map(changes_when_read, frozen))


@by_class
def cached_properties(kind: type) -> frozenset[str]:
    """The names of a class's members that are a `functools.cached_property`."""
    members = (each for base in kind.__mro__ for each in vars(base).items())
    return frozenset(name for name, member in members if isinstance(member, cached_property))


def unordered_snapshot(value: Any) -> Frozen:
    """A snapshot without the order of its dicts."""
    last = _last_dict
    frozen = snapshot(value)
    return frozen if _last_dict is last else without_order(frozen)


def without_order(frozen: Frozen) -> Frozen:
    """A frozen value with the order of its dicts taken out. An OrderedDict keeps its order."""
    kind = type(frozen)
    if kind is frozenset:
        return frozenset(map(without_order, frozen))
    if kind is not tuple:
        return frozen
    parts = tuple(map(without_order, frozen))
    first = _FIRST_KEY.get(parts[0])
    if first is None or len(parts) <= first + 2:
        return parts
    keys, values = parts[first::2], parts[first + 1 :: 2]
    return *parts[:first], frozenset(zip(repeat(tuple), keys, values))


def admit(kind: type) -> None:
    """Prepares to thaw values of a class, perhaps before any was frozen. Raises if unsupported."""
    if kind not in _atoms and kind not in _codecs:
        _register(kind)


def admitted_classes() -> int:
    """How many classes this process knows how to freeze."""
    return len(_atoms) + len(_codecs)


def treat_as(ours: type, base: type, convert: Callable[[Any], Any] | None = None) -> None:
    """Freeze instances of one of our own classes like those of a base, once they are converted."""
    codec = _codecs[base]
    _codecs[ours] = codec._replace(freeze=lambda x: freeze(convert(x))) if convert else codec


def _freeze_all(items: Iterable[Any]) -> list[Frozen]:
    return [item if type(item) in _atoms else freeze(item) for item in items]


def _thaw_all(items: Iterable[Frozen], containers: Containers) -> list[Any]:
    return [_codecs[x[0]].thaw(x, containers) if type(x) is tuple else x for x in items]


def _sequence(kind: type, build: Callable[[list[Any]], Any]) -> _Coder:
    return _Coder(
        lambda value: (kind, *_freeze_all(value)),
        lambda frozen, containers: build(_thaw_all(frozen[1:], containers)),
    )


def _set(kind: type, pick: Callable[[Containers], Callable[[Iterable[Any]], Any]]) -> _Coder:
    members = kind.__iter__  # type: ignore[attr-defined]  # not a subclass's own order
    return _Coder(
        lambda value: (kind, frozenset(_freeze_all(members(value)))),
        lambda frozen, containers: pick(containers)(_thaw_all(frozen[1], containers)),
    )


def _pairs(mapping: dict[Any, Any]) -> list[Frozen]:
    global _last_dict
    if len(mapping) > 1:
        _last_dict = object()
    return _freeze_all(chain.from_iterable(mapping.items()))


@lru_cache(maxsize=4_096)
def _sorted_pairs(pairs: frozenset[Frozen]) -> tuple[Frozen, ...]:
    return tuple(item for pair in sorted(pairs, key=lambda x: order(x[1])) for item in pair[1:])


def _fill(empty: dict[Any, Any], items: tuple[Frozen, ...], containers: Containers) -> Any:
    is_ordered = len(items) != 1
    items = items if is_ordered else _sorted_pairs(items[0])
    for at in range(0, len(items), 2):
        empty[thaw(items[at], containers)] = thaw(items[at + 1], containers)
    return containers.mapping(empty, is_ordered)


def _mapping(kind: type) -> _Coder:
    return _Coder(
        lambda value: (kind, *_pairs(value)),
        lambda frozen, containers: _fill(kind(), frozen[1:], containers),
    )


def _freeze_factory(factory: Any) -> Frozen:
    """Freezes a defaultdict's factory: a class as itself, and a function as the value it gives."""
    if isinstance(factory, type | None):
        return factory
    if isinstance(factory, partial) and factory.func is thaw:
        return tuple, factory.args[0]
    if isinstance(factory, FunctionType | partial):
        with contextlib.suppress(Exception):
            cells = getattr(factory, "__closure__", None) or ()
            captured = [x.cell_contents for x in cells if not callable(x.cell_contents)]
            first, second = factory(), factory()
            made = freeze(first)
            is_new = first is not second or is_immutable(made)
            if is_new and made == freeze(second) and is_immutable(freeze(tuple(captured))):
                return tuple, made
    raise UnsupportedValue(
        "a defaultdict whose function may not give a new copy of one plain value each time. Give "
        "it a class, or a function that uses only constants and local numbers, such as lambda: 0."
    )


def _thaw_defaultdict(frozen: Frozen, containers: Containers) -> Any:
    factory = partial(thaw, frozen[1][1]) if type(frozen[1]) is tuple else frozen[1]
    return _fill(defaultdict(factory), frozen[2:], containers)


def _extra_attributes(value: Any, fields: Collection[str]) -> list[str]:
    """The cached properties of a value that are filled. Refuses any other non-field attribute."""
    kind = type(value)
    extra = sorted(vars(value).keys() - {*fields, "__orig_class__"})
    for name in (each for each in extra if each not in cached_properties(kind)):
        raise UnsupportedValue(
            f"a {kind.__name__} with the attribute {name}, which is not one of its fields "
            f"({', '.join(fields)})."
        )
    return extra


def _dataclass(kind: type) -> _Coder:
    names = [field.name for field in dataclasses.fields(kind)]
    known = frozenset(names)
    for field in (x for x in dataclasses.fields(kind) if isinstance(x.default, Declaration)):
        raise UnsupportedValue(
            f"a {kind.__name__}, in which {field.default.declarer}() has no effect. "  # type: ignore[union-attr]
            f"Make {field.name} a field of a node or of the spec."
        )
    for base in kind.__mro__[:-1]:
        slots = {name for name, x in vars(base).items() if isinstance(x, MemberDescriptorType)}
        if slots - known or isinstance(vars(base).get("__new__"), BuiltinFunctionType):
            raise UnsupportedValue(
                f"a {kind.__name__}, a dataclass that also keeps data as a {base.__name__}. "
                "Keep all its data in fields."
            )

    def freeze_fields(value: Any) -> Frozen:
        frozen = (kind, *[freeze(getattr(value, name)) for name in names])
        if known.issuperset(getattr(value, "__dict__", ())):
            return frozen
        extra = _extra_attributes(value, names)
        cached = [item for name in extra for item in (name, freeze(getattr(value, name)))]
        # What is cached of a value that can change may be stale, so it is part of the state.
        return frozen if is_immutable((*frozen, *cached)) else (*frozen, *cached)

    def thaw_fields(frozen: Frozen, containers: Containers) -> Any:
        value: Any = object.__new__(kind)
        for at, name in enumerate(names, 1):
            object.__setattr__(value, name, thaw(frozen[at], containers))
        for at in range(len(names) + 1, len(frozen), 2):
            vars(value)[frozen[at]] = thaw(frozen[at + 1], containers)
        return value

    return _Coder(freeze_fields, thaw_fields)


def _named_tuple(kind: Any) -> _Coder:
    codec = _sequence(kind, partial(tuple.__new__, kind))

    def freeze_items(value: Any) -> Frozen:
        _extra_attributes(value, kind._fields)
        return codec.freeze(value)

    return codec._replace(freeze=freeze_items) if kind.__dictoffset__ else codec


def _register(kind: Any) -> None:
    name, by_identity = kind.__name__, kind.__eq__ is object.__eq__
    if kind is Declaration:
        raise UnsupportedValue("a declaration inside another. Only a timer can also be volatile.")
    if issubclass(kind, Enum) and by_identity and not issubclass(kind, Flag):
        _atoms.add(kind)
    elif issubclass(kind, Enum):  # an IntEnum member equals an int, so it needs its type
        _codecs[kind] = _Coder(lambda v: (kind, freeze(v.value)), lambda f, _: kind(thaw(f[1])))
    elif issubclass(kind, tuple) and hasattr(kind, "_make"):
        _codecs[kind] = _named_tuple(kind)
    elif dataclasses.is_dataclass(kind) and isinstance(kind, type):
        if by_identity:
            raise UnsupportedValue(f"a {name}, which is compared by identity. Drop eq=False.")
        _codecs[kind] = _dataclass(kind)
    elif kind is dataclasses.Field:
        raise UnsupportedValue(
            "a dataclass field(). Write the default itself, such as []: it is copied."
        )
    elif hasattr(kind, "broadcast"):
        raise UnsupportedValue(f"the node {name} itself. Keep its .id.")
    else:
        raise UnsupportedValue(f"a value of type {name}, which is not supported. {SUPPORTED}")


_FIRST_KEY = {dict: 1, Counter: 1, defaultdict: 2}  # its position in the frozen tuple
_last_dict = object()  # replaced whenever a dict is frozen that has an order to take out
_atoms: set[type] = {type(None), int, str, bytes, Id}
_codecs: dict[type, _Coder] = {
    bool: _Coder(lambda value: TRUE if value else FALSE, lambda frozen, _: frozen[1] == 1),
    float: _Coder(lambda value: (float, value.hex()), lambda frozen, _: float.fromhex(frozen[1])),
    tuple: _sequence(tuple, tuple),
    list: _sequence(list, lambda items: items),
    set: _set(set, lambda containers: containers.mutable_set),
    frozenset: _set(frozenset, lambda containers: containers.frozen_set),
    dict: _mapping(dict),
    Counter: _mapping(Counter),
    OrderedDict: _mapping(OrderedDict),
    defaultdict: _Coder(
        lambda value: (defaultdict, _freeze_factory(value.default_factory), *_pairs(value)),
        _thaw_defaultdict,
    ),
    Sealed: _Coder(lambda value: (Sealed, value.frozen), lambda frozen, _: Sealed(frozen[1])),
    deque: _Coder(
        lambda value: (deque, value.maxlen, *map(freeze, value)),
        lambda frozen, containers: deque([thaw(x, containers) for x in frozen[2:]], frozen[1]),
    ),
}


class DictOrder(NamedTuple):
    """Says for each field and message class, by name, whether a state stores its dicts' order.

    A check starts with no order stored. Where code turns out to observe an order, it is *kept*.
    Where a kept order turns out to come from a set, it is *undefined*: it is not stored, and it is
    an error to depend on it.
    """

    is_kept_by_default: bool = True
    kept: frozenset[str] = frozenset()
    undefined: frozenset[str] = frozenset()

    def is_stored(self, name: str) -> bool:
        return (self.is_kept_by_default or name in self.kept) and name not in self.undefined
