"""Reads the steps and properties of a node or spec class, and refuses those that would be lost."""

import inspect
import typing
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

from typing_extensions import is_protocol

from checker.language.call_graph import closure
from checker.language.declare import (
    MARKED,
    MEASURES,
    Fairness,
    MethodKind,
    domains_of,
    expansion_of,
    fairness_of,
    kind_of,
)
from checker.language.errors import SpecError, class_location, function_location
from checker.language.hints import parameter_type, union_members
from checker.language.schema import FAIR_KINDS, STEP_KINDS, Method, own_classes
from checker.language.source import CODE_LOCK, LAZY_FLAGS, codes
from checker.language.spec import Message, Spec

T = TypeVar("T")
_NODE_ONLY = {MethodKind.HANDLER, MethodKind.RECOVER, MethodKind.SEND, MethodKind.CRITICAL}
_NODE_ONLY |= {MethodKind.PROCESS}
_OF_A_RUN = {*MEASURES, MethodKind.END_OF_RUN}
_SPEC_ONLY = {*_OF_A_RUN, MethodKind.INITIAL_CONDITION, MethodKind.REFINES}
_ACTIONS = (MethodKind.ACTION, MethodKind.JOINT, MethodKind.EXTERNAL)
_FAIR, _STEPS = (*FAIR_KINDS, MethodKind.PROCESS), (*STEP_KINDS, MethodKind.PROCESS)
_PARAMETERS = {
    MethodKind.HANDLER: ("self, msg", "self, msg, sender"),
    MethodKind.SEND: ("self, msg, to",),
    MethodKind.STEP_PROPERTY: ("self, before",),
    MethodKind.REFINES: ("self, abstract",),
    **dict.fromkeys(_OF_A_RUN, ("self", "self, run")),
}


def layers(member: Any, name: str) -> list[FunctionType]:
    """A method's wrappers from the outside in, then the function that the class body defines.

    A decorator need not use `functools.wraps`: its wrapper then has the method in its closure.
    """
    if not inspect.isfunction(member):
        return []
    return _path_to(member, name, set()) or [member]


def _path_to(function: FunctionType, name: str, seen: set[FunctionType]) -> list[FunctionType]:
    if function.__code__.co_name == name and not hasattr(function, "__wrapped__"):
        return [function]
    seen.add(function)
    for inner in getattr(function, "__wrapped__", None), *closure(function).values():
        if inspect.isfunction(inner) and inner not in seen:
            path = _path_to(inner, name, seen)
            if path or inner is getattr(function, "__wrapped__", None):
                return [function, *(path or [inner])]
    return []


def declared_kinds(cls: type) -> dict[str, MethodKind]:
    """The kind of each method that this very class declares as a step or a property."""
    found = ((name, map(kind_of, layers(member, name))) for name, member in vars(cls).items())
    return {name: kind for name, kinds in found if (kind := next(filter(None, kinds), None))}


def _declared(cls: type, name: str, what: Callable[[object], T | None]) -> T | None:
    """What a decorator in this very class says of a method."""
    return next(filter(None, map(what, layers(vars(cls)[name], name))), None)


def _inherited(owners: list[type], name: str, what: Callable[[object], T | None]) -> T | None:
    """What a decorator says of a method. An override inherits it, unless it is declared again."""
    for owner in owners:
        if (found := _declared(owner, name, what)) or name in declared_kinds(owner):
            return found
    return None


def read_methods(cls: type) -> list[Method]:
    """Every step and property of a class. An override keeps the kind of the method it replaces."""
    kinds: dict[str, MethodKind] = {}
    for base in own_classes(cls):
        _refuse_lost_decorators(base)
        for name, kind in declared_kinds(base).items():
            _refuse_other_kind(base, name, kinds.get(name, kind), kind)
            kinds[name] = kind
        for name, member in vars(base).items():
            if _declared(base, name, fairness_of) and kinds.get(name) not in _FAIR:
                problem = "is marked fair, but is not @action, @joint, @on or @process."
            elif _declared(base, name, domains_of) and kinds.get(name) not in _ACTIONS:
                problem = "has @for_each, but is not @action, @joint or @external."
            else:
                continue
            raise SpecError(f"{base.__name__}.{name} {problem}", function_location(member))
    return [_method(cls, name, kind) for name, kind in kinds.items()]


def _refuse_lost_decorators(cls: type) -> None:
    """Refuses a step or property that a later definition or another decorator has hidden."""
    kept = [each for name, member in vars(cls).items() for each in layers(member, name)]
    for function in vars(cls).get(MARKED, ()):
        if function not in kept:
            names = [x.__name__ for x in (function, *closure(function).values()) if callable(x)]
            name = next((each for each in names if each in vars(cls)), names[0])
            raise SpecError(
                f"{cls.__name__}.{name} must be a plain method, but it is defined again or wrapped "
                "by another decorator, which hides its mark.",
                class_location(cls, name),
            )


def _refuse_other_kind(cls: type, name: str, old: MethodKind, new: MethodKind) -> None:
    """Refuses a step that overrides a property, or the reverse, which can only be an accident."""
    if (old in _STEPS) != (new in _STEPS):
        raise SpecError(
            f"{cls.__name__}.{name} is marked @{new.value}, so the @{old.value} of that name in a "
            "base class would have no effect. Rename one.",
            class_location(cls, name),
        )


def _refuse_hidden_definitions(cls: type, name: str, owners: list[type]) -> None:
    """Refuses a definition that no subclass overrides and no `super()` call reaches."""
    for at, hidden in enumerate(owners[1:], 1):
        earlier = owners[:at]
        is_stub = is_protocol(hidden) or getattr(vars(hidden)[name], "__isabstractmethod__", False)
        if is_stub or any(hidden in each.__mro__ for each in earlier):
            continue
        if not _calls_super(vars(earlier[-1])[name], name):
            raise SpecError(
                f"{cls.__name__} inherits {name} from both {earlier[-1].__name__} and "
                f"{hidden.__name__}, so the second would have no effect. Rename one, or define "
                f"{name} in {cls.__name__}.",
                class_location(hidden, name),
            )


def _calls_super(member: Any, name: str) -> bool:
    with CODE_LOCK:
        found = [code for each in layers(member, name) for code in codes(each.__code__)]
    return any({"super", name} <= set(code.co_names) for code in found)


def _method(cls: type, name: str, kind: MethodKind) -> Method:
    owners = [base for base in cls.__mro__ if name in vars(base)]
    owner, title = owners[0], f"{owners[0].__name__}.{name}"
    _refuse_hidden_definitions(cls, name, owners)
    functions = layers(vars(owner)[name], name)
    if not functions:
        raise SpecError(f"{title} must be a plain method.", class_location(owner, name))
    forms = _PARAMETERS.get(kind, ("self",))
    fixed = [each for each in functions if not each.__code__.co_flags & inspect.CO_VARARGS]
    code = (fixed or functions)[0].__code__
    arity = code.co_argcount + code.co_kwonlyargcount
    domains = _inherited(owners, name, domains_of) or ()
    laziness = functions[0].__code__.co_flags & LAZY_FLAGS
    if kind is MethodKind.PROCESS and laziness != inspect.CO_COROUTINE:
        problem = "is a process, so it must be `async def`, with no `yield`."
    elif laziness and kind is not MethodKind.PROCESS:
        problem = "cannot be async or yield: it runs in one go. Code that waits is a @process."
    elif domains and arity != 1 + len(domains):
        problem = (
            f"must take self, and then a parameter for each of the {len(domains)} in @for_each."
        )
    elif arity - len(domains) not in [len(form.split(",")) for form in forms]:
        problem = f"is marked @{kind.value}, so it takes ({') or ('.join(forms)})."
        if kind in _ACTIONS:
            problem += " For parameters, add @for_each(their values)."
    elif kind in _NODE_ONLY and issubclass(cls, Spec):
        problem = f"is marked @{kind.value}, which belongs in a Node."
    elif kind in _SPEC_ONLY and not issubclass(cls, Spec):
        problem = f"is marked @{kind.value}, which belongs in the Spec."
    else:
        usual = Fairness.WEAK if kind is MethodKind.HANDLER else Fairness.NONE
        fairness = (_inherited(owners, name, fairness_of) if kind in _FAIR else None) or usual
        more = functions[-1], domains, _inherited(owners, name, expansion_of)
        return Method(owner, name, kind, functions[0], arity - len(domains), fairness, *more)
    raise SpecError(f"{title} {problem}", function_location(functions[-1]))


def _parameter_type(method: Method) -> Any:
    """The annotation of the first parameter after `self`, or None."""
    has_parameter = method.definition.__code__.co_argcount > 1
    return parameter_type(method.definition, 1, lambda: method.location) if has_parameter else None


def refined_spec(method: Method) -> type[Spec]:
    """The abstract spec in the annotation of a refinement mapping's parameter."""
    hint = _parameter_type(method)
    if not (isinstance(hint, type) and issubclass(hint, Spec) and hint is not Spec):
        raise SpecError(
            f"{method.title} must say which spec it refines: annotate its parameter.",
            method.location,
        )
    return hint


def handled_messages(method: Method) -> tuple[type, ...]:
    """The message classes in the annotation of a handler's first parameter."""
    hint = _parameter_type(method)
    kinds = tuple(typing.get_origin(each) or each for each in union_members(hint))
    if not all(isinstance(kind, type) and issubclass(kind, Message) for kind in kinds):
        code = method.definition.__code__
        parameter = code.co_varnames[1] if code.co_argcount > 1 else "a parameter"
        raise SpecError(
            f"{method.title} must say which message it takes: "
            f"annotate {parameter} with a subclass of Message.",
            method.location,
        )
    return tuple(dict.fromkeys(kinds))
