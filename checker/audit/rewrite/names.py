"""What the source alone says of a name: whether it is always a function, or stands for a field."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, TypeAlias

from checker.language.variables import own_nodes

PartPath: TypeAlias = tuple[str, ...]  # from a field to a part of it: each step is ITEM or MEMBER
ITEM, MEMBER = "item", "member"  # what indexing a collection gives, and what iterating does
FRAME = "__checker_frame__"  # the parameter through which the code of a process waits
_COLLECTORS = ("set", "frozenset", "Counter")  # which compare what they are given


class ScopeNames:
    """What is known of the names in one function, and in the module around it."""

    def __init__(self, scope: ast.AST, module: ast.Module) -> None:
        self._globals, self._methods = _module_names(module)
        self._locals = _bindings(ast.walk(scope)) if scope is not module else {}
        # The attributes that are compared, each with the constants that its parts are compared to.
        self.compared: dict[ast.Attribute, list[tuple[PartPath, Any]]] = {}
        for node in ast.walk(scope):
            self._note(node)

    def is_local(self, name: str) -> bool:
        return name in self._locals

    def is_function(self, name: str) -> bool:
        """Whether a variable can hold nothing but a function."""
        found = self._locals.get(name) or self._globals.get(name, [None])
        return all(
            isinstance(each, ast.FunctionDef | ast.Lambda)
            or (isinstance(each, ast.Attribute) and each.attr in self._methods)
            for each in found
        )

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Compare(left, [ast.In() | ast.NotIn()], [right]):
                self._compare(left, getattr(right, "elts", []))
                self._trace(right, (MEMBER,), self._constants([left]))
            case ast.Compare(left, [ast.Eq() | ast.NotEq() | ast.Is() | ast.IsNot()], [right]):
                self._compare(left, [right])
                self._compare(right, [left])
            case ast.Match(subject, cases):
                patterns = [x for y in cases for x in getattr(y.pattern, "patterns", [y.pattern])]
                wholes = [x for x in cases if not isinstance(x.pattern, ast.MatchOr)]
                inner = [x for y in wholes for x in getattr(y.pattern, "patterns", [])]
                values = [x for x in patterns if isinstance(x, ast.MatchValue) and x not in inner]
                self._compare(subject, [each.value for each in values])
            case ast.SetComp(member):
                self._expect_called(member)
            case ast.Call(ast.Name(name), [ast.GeneratorExp(member) | ast.ListComp(member)]):
                if name in _COLLECTORS:
                    self._expect_called(member)

    def _compare(self, node: ast.expr, others: list[ast.expr]) -> None:
        constants = self._constants(others)
        if constants == [None]:  # which is also how to ask whether there is a function at all
            self._expect_called(node)
        elif isinstance(node, ast.Attribute) and not node.attr.startswith("__"):
            self.compared.setdefault(node, []).extend(((), each) for each in constants)
        else:
            self._trace(node, (), constants)

    def _expect_called(self, node: ast.expr) -> None:
        if isinstance(node, ast.Attribute) and node.attr in self._methods:
            self.compared.setdefault(node, [])

    def _trace(self, node: ast.AST | None, path: PartPath, constants: list[Any]) -> None:
        """Follows a value that is compared with strings back to the attribute that it is from."""
        strings = [each for each in constants if isinstance(each, str)]
        if not strings or len(path) > 8:  # the limit ends `x = x[0]`
            return
        match node:
            case ast.Attribute(attr=name) if not name.startswith("__"):
                self.compared.setdefault(node, []).extend((path, each) for each in strings)
            case ast.Name(name) if len(found := self._locals.get(name, [])) == 1:
                if not isinstance(found[0], ast.Name):
                    self._trace(found[0], path, strings)
            case ast.For(iter=source) | ast.comprehension(iter=source):
                self._trace(source, (MEMBER, *path), strings)
            case ast.Subscript(owner, key) if not isinstance(key, ast.Slice):
                self._trace(owner, (ITEM, *path), strings)
            case ast.Call(ast.Attribute(owner, "get"), [_]):
                self._trace(owner, (ITEM, *path), strings)
            case ast.Call(ast.Attribute(owner, "get"), [_, ast.Constant(default)]):
                self._trace(owner, (ITEM, *path), [each for each in strings if each != default])
            case ast.Call(ast.Attribute(owner, "values"), []) if path[:1] == (MEMBER,):
                self._trace(owner, (ITEM, *path[1:]), strings)

    def _constants(self, nodes: list[ast.expr]) -> list[Any]:
        """The values of those that are written out, or that name a string of the module."""
        values = []
        for node in nodes:
            if isinstance(node, ast.Constant):
                values.append(node.value)
            elif isinstance(node, ast.Name) and not self.is_local(node.id):
                match self._globals.get(node.id):
                    case [ast.Constant(str(value))]:
                        values.append(value)
        return values


@lru_cache(maxsize=64)
def _module_names(module: ast.Module) -> tuple[dict[str, list[ast.AST | None]], set[str]]:
    """The globals of a module, and the names that its classes give only to methods."""
    classes = [each for each in ast.walk(module) if isinstance(each, ast.ClassDef)]
    members = _bindings(node for each in classes for node in own_nodes(each))
    methods = {x for x, found in members.items() if all(map(_is_plain_method, found))}
    return _bindings(own_nodes(module)), methods


def _is_plain_method(node: ast.AST | None) -> bool:
    if not isinstance(node, ast.FunctionDef):
        return False
    return not any("property" in ast.unparse(each) for each in node.decorator_list)


def _is_restored(source: ast.AST | None) -> bool:
    """Whether this is how a process takes up a variable again, which gives it no new value."""
    return isinstance(source, ast.Subscript) and ast.unparse(source.value) == f"{FRAME}.variables"


def _bindings(nodes: Iterator[ast.AST]) -> dict[str, list[ast.AST | None]]:
    """For each name, the expressions, definitions and loops that bind it. None is anything else."""
    found: dict[str, list[ast.AST | None]] = defaultdict(list)
    sources: dict[ast.AST, ast.AST | None] = {}
    for node in nodes:  # a statement comes before its target
        match node:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, value):
                sources[target] = value
            case ast.For(target) | ast.comprehension(target):
                sources[target] = node
            case ast.Name(name, ast.Store()) if not _is_restored(sources.get(node)):
                found[name].append(sources.get(node))
            case ast.FunctionDef(name):
                found[name].append(node)
            case ast.arg(name) | ast.MatchAs(name=str(name)):
                found[name].append(None)
            case ast.alias(name, alias):
                found[alias or name].append(None)
    return dict(found)
