"""Evaluates `operand.name`: fields, methods, properties and constants."""

import dataclasses
import inspect
from collections.abc import Callable, Sequence
from enum import Enum
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

from checker.language.errors import suggest
from checker.language.schema import own_classes, read_fields
from checker.language.spec import Node, Spec
from checker.prover.logic.build import eq
from checker.prover.logic.terms import const
from checker.prover.translate.errors import OutsideSubset, UndefinedName
from checker.prover.translate.python import library, lvalues, methods, protocol
from checker.prover.translate.python.execution import NAMED, Executor, cannot
from checker.prover.translate.python.frames import LValue
from checker.prover.translate.python.indexing import storable
from checker.prover.translate.symbolic import shapes
from checker.prover.translate.symbolic.constants import expect_plain, is_custom, lift
from checker.prover.translate.symbolic.streams import Closure, Operand, origins
from checker.prover.translate.symbolic.values import Value, boolean, either, fixed, number, record

_MISSING = object()
_SPECS = (shapes.Token.SPEC, shapes.Token.SPEC_BEFORE)


def native(ex: Executor, name: str, function: Callable[..., Operand], *first: Any) -> Closure:
    """Wraps our model of a function of Python's. The model's signature says which uses it takes."""
    bound = partial(function, *first, ex)

    def run(*args: Operand, **keywords: Operand) -> Operand:
        expect_arguments(name, bound, args, keywords)
        return bound(*args, **keywords)

    return Closure(name, run)


def expect_arguments(
    name: str, function: Any, args: Sequence[Any], keywords: dict[str, Operand]
) -> None:
    try:
        inspect.signature(function).bind(*args, **keywords)
    except TypeError as problem:
        raise OutsideSubset(
            f"A proof cannot call {name} like this: {problem}. Use its plain form."
        ) from None


def constant(ex: Executor, value: Any) -> Value:
    """Lifts an object from outside the state, which no step may change."""
    lifted = lift(value, ex.state.vocabulary.roles)
    return (
        lifted._replace(origins=frozenset([NAMED])) if shapes.is_mutable(lifted.shape) else lifted
    )


def field_of(ex: Executor, owner: Operand, name: str) -> LValue | None:
    """The lvalue of a field of a node or of the spec, or None if the name is not of one."""
    vocabulary = ex.state.vocabulary
    if isinstance(shape := owner.shape, shapes.NodeOf) and name != "crashed":
        field = vocabulary.field(shape.role, name)
        return field and lvalues.lvalue_of(ex, field, owner.as_value().term, shape.is_before)
    if owner.known in _SPECS and (field := vocabulary.field(None, name)):
        return lvalues.lvalue_of(ex, field, None, owner.known is shapes.Token.SPEC_BEFORE)
    return None


def attribute(ex: Executor, owner: Operand, name: str) -> Operand:
    return ex.spread(lambda case: _attribute(ex, case, name), ex.present(owner))


def _attribute(ex: Executor, owner: Operand, name: str) -> Operand:
    if lvalue := field_of(ex, owner, name):
        return lvalues.take(ex, lvalue)
    if method := methods.reader(owner, name):
        depth = len(ex.binders)
        return native(ex, name, lambda ex, /, *args: _run(ex, name, method, owner, args, depth))
    match owner:
        case Value(shapes.NodeOf()):
            return _of_node(ex, owner, name)
        case Value(shapes.IdOf()) if name == "index":
            return number(protocol.index_of(ex, owner))
        case Value(shapes.RecordOf(cls)) if name in shapes.field_names(cls):
            return owner.items()[shapes.field_names(cls).index(name)]
        case Value(shapes.RecordOf(cls)) if name == "_replace" and _has_usual_replace(cls):
            return native(ex, name, lambda ex, /, **changes: library.replaced(ex, owner, **changes))
        case Value(shapes.Atom(cls)) if issubclass(cls, Enum) and name in ("name", "value"):
            values = [constant(ex, getattr(member, name)) for member in cls]
            return either([(eq(owner.term, const(at)), value) for at, value in enumerate(values)])
        case Value(shapes.Atom(cls)) if issubclass(cls, Enum) and any(name in vars(x) for x in cls):
            raise OutsideSubset(
                f"{name} is set on a member of {cls.__name__}. Use a dict of members."
            )
        case Value(shapes.RecordOf(cls) | shapes.Atom(cls)) if cls not in (int, bool, str, tuple):
            return member(ex, owner, cls, name)
        case Value(shapes.Fixed(value)):
            return _of_fixed(ex, owner, value, name)
    raise cannot(f"use .{name} of", owner)


def _has_usual_replace(cls: Any) -> bool:
    return hasattr(cls, "_replace") and not is_custom(cls._replace)


def _run(
    ex: Executor, name: str, method: Any, owner: Operand, args: tuple[Operand, ...], depth: int
) -> Operand:
    if depth != len(ex.binders) and origins(owner):
        raise OutsideSubset(
            f"The method {name} is kept, and called in a loop. Call it in a lambda."
        )
    ex.expect_current(owner)
    expect_arguments(name, method, [ex, owner, *args], {})
    result: Operand = method(ex, owner, *args)
    return result


def _of_node(ex: Executor, node: Value, name: str) -> Operand:
    assert isinstance(node.shape, shapes.NodeOf)
    role, is_before = node.shape.role, node.shape.is_before
    match name:
        case "id":
            return protocol.id_of(node)
        case "spec":
            return fixed(_SPECS[is_before])
        case "crashed":
            return boolean(ex.state.flag(role, name, node.term, is_before))
        case "others":
            return protocol.others(node)
        case "send" | "broadcast":
            return native(ex, name, getattr(protocol, name), node)
    return _of_stepping(ex, node, role.info.cls, name)


def _of_stepping(ex: Executor, owner: Value, cls: type, name: str) -> Operand:
    if name in ("require", "choose"):
        return native(ex, name, getattr(protocol, name))
    if not any(name in vars(base) for base in own_classes(cls)):
        names = [*read_fields(cls), *(each for each in dir(cls) if not each.startswith("_"))]
        raise UndefinedName(f"{cls.__name__} has no {name}.{suggest(name, names, 'Declare it.')}")
    return member(ex, owner, cls, name)


def _of_fixed(ex: Executor, owner: Value, value: Any, name: str) -> Operand:
    if value in _SPECS:
        return _of_spec(ex, owner, name)
    if value is shapes.Token.BUDGET and name == "spend":
        return native(ex, name, protocol.spend)
    if isinstance(value, shapes.RoleRef) and name == "ids":
        return protocol.ids(value)
    if isinstance(value, shapes.RoleRef) and name in ("is_majority", "majorities"):
        return native(ex, name, getattr(protocol, name), value)
    if value is dict and name == "fromkeys":
        return native(ex, name, library.from_keys)
    if isinstance(value, ModuleType) and name in vars(value):
        return constant(ex, vars(value)[name])
    if isinstance(value, type) and issubclass(value, Enum) and name in value.__members__:
        return constant(ex, value[name])
    if isinstance(value, type):
        if issubclass(value, Node | Spec) and name in read_fields(value):
            raise OutsideSubset(f"{name} is used through the class. Use self or a role's node.")
        return member(ex, None, value, name)
    raise cannot(f"use .{name} of", owner)


def _of_spec(ex: Executor, spec: Value, name: str) -> Operand:
    vocabulary, is_before = ex.state.vocabulary, spec.known is shapes.Token.SPEC_BEFORE
    if role := next((each for each in vocabulary.roles if each.info.name == name), None):
        return fixed(shapes.RoleRef(role, is_before))
    if isinstance(setting := vocabulary.settings.get(name), OutsideSubset):
        raise OutsideSubset(f"In the parameter {name}: {setting}")
    if setting:
        return setting
    if name in vocabulary.system.helpers:
        raise OutsideSubset(f"A proof cannot take the linearizable object {name}. Use check.")
    if name in ("in_flight", "connected"):
        return native(ex, name, getattr(protocol, name), is_before)
    return _of_stepping(ex, spec, vocabulary.system.spec, name)


def member(
    ex: Executor, instance: Value | None, cls: type, name: str, after: type | None = None
) -> Operand:
    """A method, a property or a constant of a class. With `after`, as super() finds it."""
    bases = cls.__mro__[cls.__mro__.index(after) + 1 :] if after else cls.__mro__
    found = next((vars(base)[name] for base in bases if name in vars(base)), _MISSING)
    if isinstance(found, staticmethod):
        return constant(ex, found.__func__)
    if isinstance(found, classmethod):
        if issubclass(cls, Node | Spec):
            raise OutsideSubset(
                f"{name} is a classmethod of a node or a spec. Make it a plain method."
            )
        return Closure(name, partial(ex.call, constant(ex, found.__func__), fixed(cls)))
    if instance and isinstance(found, FunctionType):
        return Closure(name, partial(ex.call, fixed(found), instance))
    if instance and type(found) is property and found.fget:
        return ex.call(constant(ex, found.fget), instance)
    is_data = found is not _MISSING and not hasattr(found, "__get__") and not after
    if is_data or isinstance(found, FunctionType):
        return constant(ex, found)
    raise OutsideSubset(
        f"A proof cannot use {cls.__name__}.{name}. Use a field, a method or a property."
    )


def construct(ex: Executor, cls: Any, args: list[Operand], keywords: dict[str, Operand]) -> Value:
    """Makes an instance of a named tuple or a dataclass."""
    expect_plain(cls)
    expect_arguments(cls.__name__, cls, args, keywords)
    given = inspect.signature(cls).bind(*args, **keywords).arguments
    parts = [given.get(name) or _default(ex, cls, name) for name in shapes.field_names(cls)]
    return record(cls, [storable(ex, part) for part in parts])


def _default(ex: Executor, cls: Any, name: str) -> Value:
    if not dataclasses.is_dataclass(cls):
        return constant(ex, cls._field_defaults[name])
    declared = next(each for each in dataclasses.fields(cls) if each.name == name)
    if declared.default_factory is dataclasses.MISSING:
        return constant(ex, declared.default)
    if declared.metadata.get("ghost"):
        return lift(declared.default_factory())
    return ex.call(constant(ex, declared.default_factory)).as_value()
