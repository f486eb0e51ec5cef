"""Program slices: the top-level statements that build a name, if a set or chance has a part."""

import ast
import builtins
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from types import ModuleType
from typing import Any

from checker.audit.order.traversal import ATOMS, holds_plain_set
from checker.audit.purity.impure import impurity
from checker.language.errors import Location, is_user_file
from checker.language.source import FUNCTION_NODES, compiled, parse
from checker.language.spec import Node, Spec

_SCOPES = FUNCTION_NODES | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_CHANGERS = ("pop", "popitem", "popleft", "setdefault")  # the methods that also give a result
_GENERATORS = ("Random", "RandomState", "default_rng", "seed")  # which take a seed
_ITERATING = ("list", "tuple", "iter", "enumerate", "zip", "map", "join", "extend", "fromkeys")
_SOME_FUNCTION = parse("lambda: None").body[0]  # so that code which compiles gives a result
_MISSING = object()


@dataclass(eq=False)
class SliceStatement:
    """One statement, with the names that it reads and changes, and what may make it vary."""

    node: ast.stmt
    file: str
    reads: set[str] = field(default_factory=set)  # global names, in its functions too
    changes: set[str] = field(default_factory=set)  # that it binds, or whose objects it may change
    values: list[Any] = field(default_factory=list)  # of what it names
    has_set: bool = False
    chance: tuple[str, Location] | None = None  # the name of what varies from run to run

    @property
    def is_suspect(self) -> bool:
        return self.has_set or self.chance is not None


class Slices:
    """The slices of one module. A name is *suspect* if its value comes from a set or from chance.

    `imported` has the slices of the suspect values of earlier modules, by the id of each value.
    """

    def __init__(
        self,
        nodes: Iterable[tuple[ast.stmt, str]],
        scope: Mapping[str, Any],
        imported: Mapping[int, list[SliceStatement]],
    ) -> None:
        self._imported, self._scope = imported, scope
        self._seeding: SliceStatement | None = None  # the one that calls `random.seed`
        self._definitions: dict[str, ast.stmt] = {}
        self._statements: list[SliceStatement] = []
        self._owners: dict[str, str] = {}  # for a name, another whose object it may be a part of
        for node, file in nodes:
            if not _must_not_run(node, scope):
                self._statements.append(self.read(node, file, scope))
                if isinstance(node, ast.FunctionDef | ast.ClassDef):
                    self._definitions[node.name] = node
        self.suspects = _suspects(self._statements, set())

    def of(self, name: str, members: Iterable[SliceStatement] = ()) -> list[SliceStatement]:
        """The statements that build a global, or a member of the class with this body."""
        statements = [*self._statements, *members]
        suspects = _suspects(statements, self.suspects) if members else self.suspects
        needed, found = {name} & suspects, set[SliceStatement]()
        while more := {x for x in statements if x.changes & needed} - found:
            found |= more
            needed |= suspects.intersection(set[str]().union(*(x.reads | x.changes for x in more)))
        return [each for each in statements if each in found]

    def may_vary(self, node: ast.stmt, file: str, scope: Mapping[str, Any]) -> bool:
        """Whether a statement can give a value that varies.

        A definition can only through its defaults and decorators, whatever its body is.
        """
        if not isinstance(node, ast.FunctionDef | ast.ClassDef):
            return True
        found = [self.read(ast.Expr(each), file, scope) for each in _evaluated_at_once(node)]
        return any(each.is_suspect or each.reads & self.suspects for each in found)

    def read(self, node: ast.stmt, file: str, scope: Mapping[str, Any]) -> SliceStatement:
        statement = SliceStatement(node, file, changes=self._changes(node, frozenset()))
        self._note_aliases(node)
        for name in list(statement.changes):
            while (name := self._owners.get(name, "")) and name not in statement.changes:
                statement.changes.add(name)
        seeding = self._seeding
        self._visit(node, statement, scope, frozenset())
        if isinstance(node, ast.FunctionDef | ast.ClassDef):  # which may never be called
            self._seeding = seeding
        return statement

    def _note_aliases(self, statement: ast.stmt) -> None:
        if isinstance(statement, _SCOPES | ast.ClassDef):
            return
        for node in ast.walk(statement):
            match node:
                case ast.Assign([target], source) | ast.For(target, source):
                    owner = _root(source.func if isinstance(source, ast.Call) else source)
                    names = (x.id for x in ast.walk(target) if isinstance(x, ast.Name))
                    if self._can_change(owner):
                        self._owners |= dict.fromkeys(filter(self._can_change, names), owner)

    def _visit(
        self, node: ast.AST, found: SliceStatement, scope: Mapping[str, Any], local: frozenset[str]
    ) -> None:
        children = list(_code_in(node))
        found.has_set |= any(_is_package_call(each, scope) for each in _iterated(node))
        match node:
            case ast.Name(ctx=ast.Load()) | ast.Attribute(ctx=ast.Load()):
                root = _root(node)
                if root not in local and (value := _resolve(node, scope)) is not _MISSING:
                    found.reads.add(root)
                    self._note_value(node, value, found)
                    return
                if isinstance(node, ast.Name) and root not in local:  # it may have been deleted
                    found.reads.add(root)
            case ast.Call(ast.Name("set" | "frozenset"), []) if not local:
                return  # a statement that fills it is found by its value
            case ast.Call(callee, arguments, keywords) if arguments or keywords:
                value = _resolve(callee, scope)
                if getattr(value, "__name__", None) in _GENERATORS and impurity(value):
                    first = [*arguments, *(each.value for each in keywords)][0]
                    if ast.unparse(first) != "None":
                        if value.__name__ == "seed":
                            self._seeding = found
                        children.remove(callee)
            case ast.Set() | ast.SetComp():
                found.has_set = True
            case ast.BinOp(left, _, right):
                for side in (x.func for x in (left, right) if isinstance(x, ast.Call)):
                    found.has_set |= getattr(side, "attr", None) in ("keys", "items")
            case ast.FunctionDef("__hash__"):
                local |= {"hash", "id"}
        if isinstance(node, _SCOPES):
            for each in _evaluated_at_once(node):
                self._visit(each, found, scope, local)
            local |= {"<locals>", *_locals_of(node)}
        for child in children:
            self._visit(child, found, scope, local)

    def _note_value(self, node: ast.expr, value: Any, found: SliceStatement) -> None:
        if type(value) in ATOMS:
            return
        found.values.append(value)
        found.has_set |= value is set or value is frozenset or holds_plain_set([value])
        for origin in self._imported.get(id(value), ()):
            found.has_set |= origin.has_set
            found.chance = found.chance or origin.chance
        if callable(value) and (value is hash or impurity(value)):
            module = getattr(type(getattr(value, "__self__", None)), "__module__", "")
            if self._seeding and module.startswith(("random", "numpy.random")):
                found.chance = found.chance or self._seeding.chance
            else:
                where = Location(found.file, node.lineno)
                found.chance = found.chance or (ast.unparse(node), where)

    def _changes(self, node: ast.AST, calling: frozenset[str]) -> set[str]:
        names: set[str] = set()
        match node:
            case ast.AnnAssign(value=None):
                return names
            case ast.FunctionDef(name) | ast.ClassDef(name):
                called = [ast.Call(each, [], []) for each in node.decorator_list]
                return {name}.union(*(self._changes(each, calling) for each in called))
            case ast.Lambda():
                return names
            case ast.comprehension(iter=source):
                return self._changes(source, calling)
            case ast.Name(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                names.add(_root(node))
            case ast.Attribute(ctx=ast.Store()):
                names.add(_root(node))
            case ast.Expr(ast.Call(callee, arguments)) if _root(callee) != "print":
                receivers = [callee] if isinstance(callee, ast.Attribute) else []
                named = [x for x in arguments if isinstance(x, ast.Name)]
                names = {x for x in map(_root, (*receivers, *named)) if self._can_change(x)}
            case ast.Call(ast.Attribute(owner, method)):
                generator = _resolve(owner, self._scope)
                draws = method not in _GENERATORS and impurity(generator)
                if draws or method in _CHANGERS:
                    names.add(_root(owner))
            case ast.Call(ast.Name(name), given) if name in self._definitions.keys() - calling:
                for function in ast.walk(self._definitions[name]):
                    if isinstance(function, ast.FunctionDef):
                        inner = [self._changes(x, calling | {name}) for x in function.body]
                        changed = set[str]().union(*inner)
                        names |= changed - _locals_of(function)
                        if any(each.arg in changed for each in function.args.args):
                            names.update(filter(self._can_change, map(_root, given)))
        return names.union(*(self._changes(each, calling) for each in _code_in(node))) - {""}

    def _can_change(self, name: str) -> bool:
        value = self._scope.get(name, [])  # a local variable may hold anything
        if isinstance(value, ModuleType):
            return bool(impurity(value))
        is_output = type(value).__module__ == "logging"
        is_fixed = type(value) in ATOMS or isinstance(value, tuple | frozenset) or callable(value)
        return not (is_output or is_fixed)


def _suspects(statements: list[SliceStatement], known: set[str]) -> set[str]:
    """The names that suspect statements change, and those that are built from them in turn.

    A function may name what is defined after it, so one pass is not enough.
    """
    names = set(known)
    while True:
        found = [x.changes for x in statements if x.is_suspect or not names.isdisjoint(x.reads)]
        if all(each <= names for each in found):
            return names
        names = names.union(*found)


def _iterated(node: ast.AST) -> list[ast.expr]:
    """The expressions whose items this takes in their order."""
    match node:
        case ast.For(iter=source) | ast.comprehension(iter=source) | ast.Starred(source):
            return [source]
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), arguments) if name in _ITERATING:
            return arguments
    return []


def _is_package_call(node: ast.expr, scope: Mapping[str, Any]) -> bool:
    """Whether it calls into an installed package, which may return a set."""
    if not isinstance(node, ast.Call):
        return False
    callee = _resolve(node.func, scope)
    if callee is _MISSING and (owner := scope.get(_root(node.func))) is not None:
        callee = type(owner)
    package = str(getattr(callee, "__module__", None) or "builtins").partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None)
    return bool(file) and package not in sys.stdlib_module_names and not is_user_file(str(file))


def _must_not_run(statement: ast.stmt, scope: Mapping[str, Any]) -> bool:
    """Whether it defines a node or a spec, or cannot run outside the function that it is in."""
    if statement.col_offset and not compiled([statement, _SOME_FUNCTION], "", 0):
        return True
    classes = (scope.get(each.name) for each in classes_in(statement))
    return any(isinstance(each, type) and issubclass(each, Node | Spec) for each in classes)


def classes_in(node: ast.AST) -> Iterator[ast.ClassDef]:
    """The class definitions in a statement, without those that a function defines."""
    if isinstance(node, ast.ClassDef):
        yield node
    if not isinstance(node, FUNCTION_NODES | ast.expr):
        for child in ast.iter_child_nodes(node):
            yield from classes_in(child)


@lru_cache(maxsize=50_000)
def _code_in(node: ast.AST) -> tuple[ast.AST, ...]:
    """The children of a node, without its annotations."""
    skipped = getattr(node, "annotation", None), getattr(node, "returns", None)
    return tuple(each for each in ast.iter_child_nodes(node) if each not in skipped)


def _evaluated_at_once(node: ast.AST) -> list[ast.expr]:
    """The decorators and defaults of a definition."""
    found = list(getattr(node, "decorator_list", ()))
    if isinstance(node, FUNCTION_NODES):
        found += [*node.args.defaults, *filter(None, node.args.kw_defaults)]
    return found


@lru_cache(maxsize=5_000)
def _locals_of(scope: ast.AST) -> frozenset[str]:
    nodes = list(ast.walk(scope))
    names = {x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
    names |= {x.arg for x in nodes if isinstance(x, ast.arg)}
    return frozenset(names.difference(*(x.names for x in nodes if isinstance(x, ast.Global))))


def _root(node: ast.AST) -> str:
    """The `a` of `a.b[c]`. Empty if it does not begin with a name."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _resolve(node: ast.AST, scope: Mapping[str, Any]) -> Any:
    """The value of a global name, or of a member of a module or a class."""
    if isinstance(node, ast.Name):
        return scope.get(node.id, vars(builtins).get(node.id, _MISSING))
    if isinstance(node, ast.Attribute):
        owner = _resolve(node.value, scope)
        if owner is _MISSING and isinstance(node.value, ast.Name):  # a function may import it
            owner = sys.modules.get(node.value.id)
        if isinstance(owner, ModuleType | type):
            return getattr(owner, node.attr, _MISSING)
    return _MISSING
