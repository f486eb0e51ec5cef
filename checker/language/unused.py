"""Refuses steps and properties that stand where no spec would ever run them."""

import ast
import inspect
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType

from checker.language.bugs import is_bug
from checker.language.declare import kind_of
from checker.language.errors import Location, SpecError, class_location, function_location
from checker.language.lemmas import advice_of
from checker.language.methods import declared_kinds, layers
from checker.language.schema import node_classes, own_classes
from checker.language.source import CODE_LOCK, codes, parse, source_of
from checker.language.spec import Node, Spec


def refuse_unused_in(module: ModuleType) -> None:
    """Refuses the steps and properties in a module that no spec would run.

    A class that one of the module's functions names is spared, as it may yet become part of a spec.
    """
    _refuse_replaced_classes(module)
    members = list(vars(module).values())
    classes = [each for each in members if isinstance(each, type)]
    for cls in (each for outer in classes for each in _with_nested(outer)):
        if not _is_used(cls) and cls.__name__ not in _names_in_functions(members):
            refuse(cls)
    for name, function in vars(module).items():
        if (
            inspect.isfunction(function)
            and kind_of(function)
            and not any(function in vars(cls).values() for cls in _subclasses(Node, Spec, *classes))
        ):
            raise SpecError(
                "This step or property is outside a class, so it has no effect.",
                function_location(layers(function, name)[-1]),
            )


def _refuse_replaced_classes(module: ModuleType) -> None:
    """Refuses a node or spec class whose name another class takes before anything has used it."""
    file = getattr(module, "__file__", None) or ""
    unused: dict[str, int] = {}
    for statement in parse(source_of(file)).body:
        for name in (each.id for each in ast.walk(statement) if isinstance(each, ast.Name)):
            unused.pop(name, None)
        if not isinstance(statement, ast.ClassDef):
            continue
        cls = getattr(module, statement.name, None)
        if statement.name in unused and isinstance(cls, type) and issubclass(cls, Node | Spec):
            raise SpecError(
                f"{statement.name} is defined again here, so the class at line "
                f"{unused[statement.name]} has no effect. Rename one.",
                Location(file, statement.lineno),
            )
        if not statement.decorator_list:  # a decorator such as @bug keeps the class
            unused[statement.name] = statement.lineno


def refuse_unused_among(classes: Iterable[type], spec: type[Spec], nodes: list[type]) -> None:
    """Refuses a class that the spec's code uses, if its steps or properties would never run."""
    used = {base for cls in (spec, *nodes) for base in cls.__mro__}
    nested = {each for cls in used for each in _with_nested(cls)}
    for cls in (each for each in classes if each not in used):
        if not issubclass(cls, Node | Spec):
            for base in filter(_declarations, own_classes(cls)):
                if base is not cls or not _is_used(cls):
                    refuse(base)
        elif cls in nested and _declarations(cls) and not (is_bug(cls) or _has_role(cls)):
            refuse(cls)


def refuse(cls: type) -> None:
    """Raises the error for a class whose steps and properties have no effect."""
    name = _declarations(cls)[0]
    if issubclass(cls, Node):
        raise SpecError(
            f"No role uses {cls.__name__}, so its steps and properties have no effect. "
            "Give it a role, or name it with @bug.",
            class_location(cls),
        )
    raise SpecError(
        f"{cls.__name__}.{name} has no effect, as only the spec and its nodes have steps and "
        f"properties. Move it to one of those, or have one inherit from {cls.__name__}.",
        class_location(cls, name),
    )


def _declarations(cls: type) -> list[str]:
    return [*declared_kinds(cls), *(name for name, x in vars(cls).items() if advice_of(x))]


def _is_used(cls: type) -> bool:
    """Whether some spec runs what this class declares. It need not be the spec in hand."""
    if not _declarations(cls):
        return True
    heirs = list(_subclasses(cls))
    if issubclass(cls, Node):
        return any(map(is_bug, heirs)) or _has_role(cls)
    return any(issubclass(each, Node | Spec) for each in heirs)


def _has_role(cls: type) -> bool:
    # The newest come first: a process that has loaded a file many times has a spec from each time.
    newest = reversed(list(_subclasses(Spec)))
    specs = sorted(newest, key=lambda spec: spec.__module__ != cls.__module__)
    for spec in specs:
        try:
            if any(cls in node.__mro__ for node in node_classes(spec)):
                return True
        except SpecError:  # it is the real fault, and is reported when that spec is checked
            if vars(sys.modules.get(cls.__module__, cls)).get(spec.__name__) is spec:
                return True
    return False


def _subclasses(*classes: type) -> Iterator[type]:
    for cls in classes:
        yield cls
        yield from _subclasses(*type.__subclasses__(cls))


def _with_nested(cls: type) -> Iterator[type]:
    yield cls
    for name, each in vars(cls).items():
        if isinstance(each, type) and each.__qualname__ == f"{cls.__qualname__}.{name}":
            yield from _with_nested(each)


def _names_in_functions(members: Iterable[object]) -> set[str]:
    """The names in those of a module's functions that define a class."""
    owners = [x for x in members if isinstance(x, type) and not issubclass(x, Node | Spec)]
    functions: list[Callable[..., object]] = [
        *filter(inspect.isfunction, [*members, *(x for cls in owners for x in vars(cls).values())])
    ]
    with CODE_LOCK:
        found = [list(codes(inspect.unwrap(each).__code__)) for each in functions]
    return {
        word
        for each in found
        if any(not code.co_flags & inspect.CO_OPTIMIZED for code in each)  # a class body
        for code in each
        for text in (*code.co_names, *(x for x in code.co_consts if isinstance(x, str)))
        for word in re.findall(r"\w+", text)
    }
