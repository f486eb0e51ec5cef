"""Reads the fields of a node or spec class, and refuses mistakes."""

import abc
import difflib
import typing
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

import typing_extensions
from typing_extensions import is_protocol

from checker.language.declare import Declaration, Expansion, Fairness, FieldKind, MethodKind
from checker.language.errors import (
    Location,
    SpecError,
    annotations_of,
    class_location,
    function_location,
    suggest,
)
from checker.language.hints import field_type, qualifier
from checker.language.spec import Node, Role, Spec


class Unset(Enum):
    """The value of a field that has no default, until an @initial step sets it."""

    UNSET = "unset"


UNSET = Unset.UNSET
BUILT_IN = tuple(annotations_of(Spec))  # the network and the faults
_OURS = {*Node.__mro__, *Spec.__mro__, abc.ABC, typing.Protocol, typing_extensions.Protocol}
_NODE_FIELDS = {FieldKind.PLAIN, FieldKind.GHOST, FieldKind.VOLATILE}
_SPEC_FIELDS = set(FieldKind) - {FieldKind.VOLATILE}
_NEVER_RUN = ("__init__", "__post_init__", "__new__", "__setattr__", "__getattr__")
FAIR_KINDS = (MethodKind.ACTION, MethodKind.JOINT, MethodKind.HANDLER)
STEP_KINDS = (*FAIR_KINDS, MethodKind.EXTERNAL)


@dataclass(frozen=True)
class Method:
    """A step or a property of one class, after inheritance and overrides are resolved."""

    owner: type
    name: str
    kind: MethodKind
    function: Callable[..., Any]
    arity: int
    fairness: Fairness
    definition: Callable[..., Any]  # `function` without the wrappers that decorators add
    # For each parameter of an action, its values or a function of `self`. `arity` leaves them out.
    domains: tuple[Any, ...] = ()
    expansion: Expansion | None = None  # which replaces this method with plain ones
    # Of a method that an expansion made: what the user declared, as in "the process Client.run".
    origin: str | None = None
    source: Location | None = None  # and where, if `definition` is not the user's

    def __hash__(self) -> int:
        return hash(self.name)  # it is a key in every evaluation, and hashing all fields is slow

    @property
    def title(self) -> str:
        return f"{self.owner.__name__}.{self.name}"

    @property
    def location(self) -> Location:
        return self.source or function_location(self.definition)


def own_classes(cls: type) -> list[type]:
    """The user's classes in the hierarchy, bases first."""
    return [base for base in reversed(cls.__mro__) if base not in _OURS]


def read_fields(cls: type) -> dict[str, Declaration]:
    """Every field, inherited ones first. A bare value on an inherited field keeps its kind."""
    is_spec = issubclass(cls, Spec)
    fields = dict(_declared(Spec)) if is_spec else {}
    for base in own_classes(cls):
        _refuse_reserved(base, Spec if is_spec else Node, cls)
        for name, value in _declared(base):
            if value is UNSET and is_protocol(base) and _is_provided(cls, name):
                continue
            _refuse_misplaced_setting(base, name, value)
            if isinstance(value, Declaration):
                _refuse_kind(base, name, value, _SPEC_FIELDS if is_spec else _NODE_FIELDS)
                is_state = is_spec and value.kind is FieldKind.PLAIN  # a timer, and no parameter
                fields[name] = replace(value, kind=FieldKind.SHARED) if is_state else value
            elif name in fields:
                if value is not UNSET:
                    fields[name] = replace(fields[name], default=value)
            elif is_spec and name not in annotations_of(base):
                hint = "Annotate it to make a parameter, or write a constant in capitals."
                raise SpecError(
                    f"{base.__name__}.{name} is not a setting.{suggest(name, fields, hint)}",
                    class_location(base, name),
                )
            else:
                fields[name] = Declaration(FieldKind.PLAIN, value)
    _refuse_hidden(cls, fields)
    return fields


def _declared(cls: type) -> Iterator[tuple[str, Any]]:
    annotations = annotations_of(cls)
    for name in {**annotations, **vars(cls)}:
        value = vars(cls).get(name, UNSET)
        if isinstance(value, Declaration):
            yield name, value
        elif name in annotations:
            if not _is_constant(name, annotations[name], value) and not _is_code(value):
                yield name, value
        elif not (name.startswith("_") or name.isupper() or _is_code(value)):
            yield name, value


def _is_constant(name: str, annotation: object, value: object) -> bool:
    """Whether an annotated name is a constant. A `Final` with no value is a field instead."""
    kind = None if name in BUILT_IN else qualifier(annotation)
    return kind == "ClassVar" or (kind == "Final" and value is not UNSET)


def _is_provided(cls: type, name: str) -> bool:
    return hasattr(cls, name) or (name == "id" and issubclass(cls, Node))


def _is_code(value: object) -> bool:
    return isinstance(value, type) or hasattr(value, "__get__")


def _refuse_reserved(cls: type, ours: type, heir: type) -> None:
    settings = annotations_of(Spec) if ours is Spec else {}
    reserved = {*dir(ours), *annotations_of(ours), "_call"} - set(dir(typing.Protocol))
    names = list({**annotations_of(cls), **vars(cls)})
    if is_protocol(cls):  # which may describe our members, unless its stubs take their place
        is_first = heir.__mro__.index(cls) < heir.__mro__.index(ours)
        names = [name for name in vars(cls) if is_first and name != "__init__"]
    for name in names:
        if name in _NEVER_RUN:
            problem = "would never run. Give fields defaults, or set them in an @initial step."
        elif name in reserved and name not in settings and not name.startswith("__"):
            problem = f"hides {ours.__name__}.{name}. Choose another name."
        else:
            continue
        raise SpecError(f"{cls.__name__}.{name} {problem}", class_location(cls, name))


def _refuse_misplaced_setting(cls: type, name: str, value: Any) -> None:
    """Refuses a built-in setting that is misspelt or in a node, as it would have no effect."""
    is_declared, is_annotated = isinstance(value, Declaration), name in annotations_of(cls)
    near = difflib.get_close_matches(name, BUILT_IN, 1, cutoff=0.85)
    if not issubclass(cls, Spec):
        if name not in BUILT_IN or is_annotated:
            return
        problem = "belongs in the Spec. To make it a field of the node, annotate it."
    elif name in BUILT_IN and is_declared:
        problem = (
            f"is a setting of every spec. Choose another name, or write {name} = ... to set it."
        )
    elif near and name not in BUILT_IN and is_annotated and not is_declared:
        problem = f"is not a setting. Did you mean {near[0]}? If not, declare it with param(...)."
    else:
        return
    raise SpecError(f"{cls.__name__}.{name} {problem}", class_location(cls, name))


def _refuse_kind(cls: type, name: str, declared: Declaration, allowed: set[FieldKind]) -> None:
    if declared.kind not in allowed:
        home = "a Node" if declared.kind is FieldKind.VOLATILE else "the Spec"
        raise SpecError(
            f"{cls.__name__}.{name} is declared with {declared.kind.value}(), "
            f"which belongs in {home}.",
            class_location(cls, name),
        )


def _refuse_hidden(cls: type, fields: dict[str, Declaration]) -> None:
    for base in own_classes(cls):
        annotations = {k for k, v in annotations_of(base).items() if not qualifier(v)}
        for name, value in vars(base).items():
            is_stub = is_protocol(base) or getattr(value, "__isabstractmethod__", False)
            if _is_code(value) and not is_stub and (name in fields or name in annotations):
                raise SpecError(
                    f"{base.__name__}.{name} is both a field and code. A field holds data; "
                    "give the two different names.",
                    class_location(base, name),
                )


def node_classes(spec: type[Spec]) -> list[type[Node[Any]]]:
    """The class of the nodes of each role."""
    roles = (name for name, each in read_fields(spec).items() if each.kind is FieldKind.ROLE)
    return [node_class(spec, name) for name in roles]


def node_class(spec: type, name: str) -> type[Node[Any]]:
    """The class of the nodes of one role, from its annotation."""
    hint = field_type(spec, name)
    cls = typing.get_args(hint)[0] if typing.get_origin(hint) is Role else None
    cls = typing.get_origin(cls) or cls  # a generic node class
    if not (isinstance(cls, type) and issubclass(cls, Node)):
        raise SpecError(
            f"{spec.__name__}.{name} must name a subclass of Node: {name}: Role[MyNode] = role(3).",
            class_location(spec, name),
        )
    return cls
