"""Reads a spec's code for what runs but cannot do what its author meant, or never runs at all."""

import ast
import inspect
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import FunctionType
from typing import Any, NamedTuple

from typing_extensions import is_protocol

from checker.audit.rewrite.loops import returned_by
from checker.language.bugs import bugs_of
from checker.language.call_graph import CallGraph
from checker.language.declare import MethodKind
from checker.language.errors import Location, SpecError
from checker.language.lemmas import advice_of
from checker.language.methods import declared_kinds
from checker.language.schema import own_classes, read_fields
from checker.language.source import CODE_LOCK, codes, first_line, parse, source_of
from checker.language.spec import Node, Spec
from checker.language.system import System
from checker.language.unused import refuse_unused_among
from checker.semantics.proxies import THROUGH_CLASS

_DECORATORS = {"lemma", *(kind.value for kind in MethodKind)}


def refuse_misplaced_code(call_graph: CallGraph, system: System) -> None:
    """Refuses a field that is used through its class, an unused step, or code with no effect."""
    for use in call_graph.uses:
        is_ours = isinstance(use.owner, type) and issubclass(use.owner, Node | Spec)
        if is_ours and use.name.rpartition(".")[2] in read_fields(use.owner):
            raise SpecError(f"{use.name} {THROUGH_CLASS}", use.location)
    refuse_unused_among(call_graph.classes, system.spec, [role.cls for role in system.roles])
    for function in call_graph.functions:
        _refuse_useless_code(function)


def _refuse_useless_code(function: FunctionType) -> None:
    code = function.__code__
    found = _useless_code(source_of(code.co_filename)).get((code.co_name, code.co_firstlineno))
    if found:
        message, line = found
        raise SpecError(message, Location(code.co_filename, line))


@lru_cache(maxsize=32)
def _useless_code(source: str) -> dict[tuple[str, int], tuple[str, int]]:
    """A message and a line for each function with a mistake, by its name and first line."""
    return {
        (function.name, first_line(function)): mistake
        for function in ast.walk(parse(source))
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
        for mistake in _mistakes(function)
    }


def _mistakes(function: ast.FunctionDef | ast.AsyncFunctionDef) -> Iterator[tuple[str, int]]:
    nodes = list(ast.walk(function))[1:]
    for node in nodes:
        match node:
            # One indented too far is never seen, and after a `return` it is not even compiled.
            case ast.FunctionDef(name, decorator_list=decorators) | ast.AsyncFunctionDef(
                name, decorator_list=decorators
            ):
                if any(ast.unparse(x).rpartition(".")[2] in _DECORATORS for x in decorators):
                    problem = f"is indented inside {function.name}, where it has no effect."
                    yield f"{name} {problem}", node.lineno
            case ast.Expr(ast.Compare()):
                is_tried = any(isinstance(x, ast.Try) and node in x.body for x in nodes)
                # An invariant that ends so returns None, which is an error of its own.
                is_invariant = "invariant" in map(ast.unparse, function.decorator_list)
                if not (is_tried or (is_invariant and node is function.body[-1])):
                    advice = "Use = to assign, or `assert`, `return` or self.require(...)."
                    yield f"The result of this comparison is dropped. {advice}", node.lineno
            case ast.Expr(
                ast.Call(ast.Name("because"))
                | ast.BoolOp(values=[*_, ast.Call(ast.Name("because"))])
            ):
                later = [x for x in nodes if isinstance(x, ast.Return) and x.lineno > node.lineno]
                if {returned_by(each) for each in later} == {"True"}:
                    yield "The False that because(...) gives is dropped. Return it.", node.lineno
            case ast.Call(
                ast.Name("all" | "any" as name),
                [ast.GeneratorExp(ast.ListComp() as inner) | ast.ListComp(ast.ListComp() as inner)],
            ):
                if isinstance(inner.elt, ast.Compare) and not any(x.ifs for x in inner.generators):
                    problem = "tests whether each list is empty, and not the comparisons in it."
                    yield f"{name}() {problem} Use all() or any() on each list too.", node.lineno


def names_in(functions: Iterable[FunctionType]) -> dict[str, FunctionType]:
    """Each global, attribute and string in these functions, with a function that has it."""
    with CODE_LOCK:
        found = [(function, code) for function in functions for code in codes(function.__code__)]
    return {
        name: function
        for function, code in found
        for name in (*code.co_names, *(each for each in code.co_consts if isinstance(each, str)))
    }


def uncalled_methods(system: System, call_graph: CallGraph) -> list[str]:
    """The plain methods that no step or property names, directly or through other methods.

    Such a method may have been meant as a step or a property.
    """
    owners = [system.spec, *(role.cls for role in system.roles)]
    marked = {name for cls in call_graph.classes for name in declared_kinds(cls)}
    marked |= {method.name for method in system.all_methods()}
    modules = {cls.__module__ for cls in owners}
    classes = dict.fromkeys(base for cls in owners for base in own_classes(cls))
    classes |= dict.fromkeys(cls for cls in call_graph.classes if cls.__module__ in modules)
    helpers = [x for cls in classes for x in _helpers(cls, call_graph) if x.name not in marked]
    variants = [each.variant for cls in system.spec.__mro__ for each in bugs_of(cls).values()]
    called = set(call_graph.functions)
    called.update(each.function for cls in variants for each in _helpers(cls, call_graph))
    called -= {each.function for each in helpers}
    while True:
        names = names_in(called)
        prefixes = tuple(name for name in names if name.endswith("_") and name.strip("_"))
        found = {x for _, name, x in helpers if name in names or name.startswith(prefixes)}
        if found <= called:
            unnamed = (f"{cls.__name__}.{name}" for cls, name, x in helpers if x not in called)
            return list(dict.fromkeys(unnamed))
        called |= found


class _PlainMethod(NamedTuple):
    """A method that is no step or property."""

    owner: type
    name: str
    function: Any


def _helpers(cls: type, call_graph: CallGraph) -> Iterator[_PlainMethod]:
    """The methods that only the user's own code would call."""
    if is_protocol(cls):
        return
    inherited = {x for base in cls.__mro__ if not call_graph.is_users(base) for x in vars(base)}
    for name, member in vars(cls).items():
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        is_special = name in inherited or name.startswith("__") or advice_of(function)
        if inspect.isfunction(function) and call_graph.is_users(function) and not is_special:
            yield _PlainMethod(cls, name, function)
