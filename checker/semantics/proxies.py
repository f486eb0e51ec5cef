"""Subclasses of the user's classes whose fields come from a state, one at a time, when read.

Reading lazily is what lets an engine record exactly what a step or a property depends on.
"""

import inspect
from collections.abc import Callable, Hashable
from copy import deepcopy
from functools import cached_property, partial
from typing import Any, NamedTuple, NoReturn

from checker.language.call_graph import is_cache
from checker.language.errors import SpecError, caller, suggest
from checker.language.ids import Id
from checker.language.schema import own_classes
from checker.language.spec import Budget, Node, Role, Spec
from checker.language.system import FAULT_BUDGETS, System

THROUGH_CLASS = "is used through the class, where there is no state. Use self or a role's node."


class _LazyField:
    """A descriptor that loads a field on first use. After that Python finds it in the instance."""

    def __init__(self, name: str, component: int | None, index: int) -> None:
        self.name = name
        self.component = component  # None for a node's field, which is in the node's component
        self.index = index

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            raise SpecError(f"{owner.__name__}.{self.name} {THROUGH_CLASS}", caller())
        component = instance.id._component if self.component is None else self.component
        return instance._call.read(instance, self.name, component, self.index)


def is_field(owner: Any, name: str) -> bool:
    """Whether this is a field of a node or a spec that a call has made."""
    return isinstance(vars(type(owner)).get(name), _LazyField) and not owner._checker_is_copy


class _Helper(NamedTuple):
    """A descriptor that gives a spec's role, budget or history, tied to the call that uses it."""

    name: str
    kind: Callable[[Any, Any], Any]
    detail: Any

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self
        helper = instance._checker_values[self.name] = self.kind(instance._call, self.detail)
        return helper


class _Cached(NamedTuple):
    """A descriptor that replaces a cached method or property, whose cache would hide its reads."""

    function: Callable[..., Any]
    is_property: bool

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self.function
        method = partial(instance._call.cached, instance, self.function)
        return method() if self.is_property else method


def _cached_members(base: type) -> dict[str, _Cached]:
    found = {}
    for name in {name for cls in own_classes(base) for name in vars(cls)}:
        member = inspect.getattr_static(base, name)
        getter: Any = member.fget if isinstance(member, property) else member
        if isinstance(member, cached_property):
            found[name] = _Cached(member.func, True)
        elif is_cache(getter):
            found[name] = _Cached(getter.__wrapped__, getter is not member)
    return found


def _subclass(base: type, constants: dict[str, Any], fields: list[_LazyField]) -> type:
    """The proxy class of a node or spec class."""
    writable = {field.name: field for field in fields}

    def assign(self: Any, name: str, value: Any) -> None:
        field = writable.get(name)
        if field is None:
            member = inspect.getattr_static(base, name, None)
            if isinstance(member, property) and member.fset:
                return member.__set__(self, value)
            refuse(self, name)
        if self._checker_is_copy:
            return object.__setattr__(self, name, value)
        component = self.id._component if field.component is None else field.component
        self._call.assign(self, name, component, field.index, value)
        return None

    def refuse(self: Any, name: str) -> NoReturn:
        if name in writable:
            problem = "cannot be deleted."
        elif name in constants or name == "id" or hasattr(base, name):
            problem = "is constant. State is a field of a node, or shared(...) in the spec."
        else:
            hint = suggest(name, writable, "Declare it in the class, with a default.")
            problem = f"is not a field.{hint}"
        raise self._call.fail(f"{base.__name__}.{name} {problem}")

    def copied(self: Any, memo: dict[int, Any] | None = None) -> Any:
        """A copy has every field loaded, so that nothing done to it reaches the state."""
        new = object.__new__(type(self))
        values = new._checker_values
        values |= self._checker_values | {name: getattr(self, name) for name in writable}
        values["_checker_is_copy"] = True
        if memo is not None:
            memo[id(self)] = new
            roles = [name for name, each in constants.items() if getattr(each, "kind", 0) is Role]
            values |= {name: deepcopy(getattr(self, name), memo) for name in (*writable, *roles)}
        return new

    body = {**_cached_members(base), **constants, **writable, **_INTERNALS}
    body |= {"__setattr__": assign, "__delattr__": refuse}
    body |= {"__copy__": copied, "__deepcopy__": copied}
    if not any("__eq__" in vars(cls) for cls in own_classes(base)):
        body |= {"__eq__": _is_same, "__hash__": _hash}
    if not any("__repr__" in vars(cls) for cls in own_classes(base)):
        body["__repr__"] = _text
    sealed = type("Sealed", (type(base),), {"__setattr__": _refuse_class_change})
    proxy_class: type = sealed(base.__name__, (base,), {**body, "__module__": base.__module__})
    return proxy_class


def _refuse_dict(self: Any, *_: object) -> NoReturn:
    raise self._call.fail(
        f"{self._call.method.title} uses the __dict__ of a {type(self).__name__}, as vars() and "
        "pickle do, but that does not hold its fields. Use getattr and setattr."
    )


_INTERNALS = {
    "_checker_values": next(vars(x)["__dict__"] for x in Node.__mro__ if "__dict__" in vars(x)),
    "_checker_is_copy": False,
    "__dict__": property(_refuse_dict),
    "__reduce_ex__": _refuse_dict,
    "__getstate__": _refuse_dict,
    "__dir__": lambda self: [*dir(type(self)), *self._checker_values],
}


def _is_same(self: Any, other: object) -> bool:
    """`==` for proxies: identity, but it refuses the comparisons that could never be true."""
    call = self._call
    if isinstance(other, Id):
        call.fail(f"{call.method.title} compares a node with an Id. Use its .id.")
    if isinstance(other, Node | Spec) and other._call is not call:
        if other._call is call.before or other._call.before is call:
            call.fail(f"{call.method.title} compares before with after. Compare fields.")
        call.proxies.clear_caches()  # only a cache keeps a node from one call to the next
    return self is other


def _hash(self: Any) -> int:
    """Hashes a proxy by its id. By address, a set of nodes would change order between calls."""
    return hash(self.id) if isinstance(self, Node) else 0


def _text(self: Any) -> str:
    """`repr` for proxies. Python's own would hold an address, which varies."""
    return repr(self.id) if isinstance(self, Node) else type(self).__name__


def _refuse_class_change(cls: type, name: str, value: Any) -> None:
    if not name.startswith(("__", "_abc", "_is_protocol")):  # which Python's own bases set
        raise SpecError(f"{cls.__name__}.{name} {THROUGH_CLASS}", caller())
    type.__setattr__(cls, name, value)


class Proxies:
    """The proxy classes of one system: one for each role, and one for the spec."""

    def __init__(self, system: System) -> None:
        self.system = system
        self.dict_order = system.dict_order
        self.cached: dict[Hashable, Hashable] = {}  # the results of cached methods in steps
        classes = {}
        for role in system.roles:
            fields = [_LazyField(each.name, None, index) for index, each in enumerate(role.fields)]
            classes[role] = _subclass(role.cls, {}, fields[1:])  # the crash flag is read-only
        self.node_classes = [classes[role] for role in system.role_of]
        components = enumerate(system.shared, len(system.ids))
        shared = [_LazyField(each.name, component, 0) for component, each in components]
        self.spec_class = _subclass(system.spec, self._constants(), shared)

    def clear_caches(self) -> None:
        for cache in self._caches:
            cache.cache_clear()

    @cached_property
    def _caches(self) -> list[Any]:
        return self.system.call_graph().caches

    def _constants(self) -> dict[str, Any]:
        members = dict(self.system.values)
        for role in self.system.roles:
            members[role.name] = _Helper(role.name, Role, role.ids)
        for index, name in enumerate(self.system.budget_names):
            if name not in FAULT_BUDGETS:
                members[name] = _Helper(name, Budget, index)
        for name, (kind, detail) in self.system.helpers.items():
            members[name] = _Helper(name, kind, detail)
        return members
