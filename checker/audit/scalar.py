"""Finds the calls that cannot fail an audit, and so need no second run.

Such a call is of a method that only compares and assigns fields, calculates and sends messages,
and all that it reads is numbers, ids, enum members and None. It then has no collection whose order
it could see, no object that it could share or change, and no function or text to make a slip with.
"""

import ast
import dataclasses
from collections.abc import Iterable
from enum import Enum
from types import (
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodDescriptorType,
    WrapperDescriptorType,
)
from typing import Any

from checker.audit.program import Program
from checker.language.call_graph import UNREAD, CallGraph, is_generated
from checker.language.declare import MethodKind
from checker.language.ids import Id
from checker.language.schema import Method
from checker.language.source import CODE_LOCK, definitions_of, source_of
from checker.language.spec import Message
from checker.language.system import System
from checker.language.values import FALSE, TRUE, Frozen

_PLAIN_NODES = (
    ast.If | ast.IfExp | ast.Return | ast.Pass | ast.Assign | ast.AugAssign | ast.BoolOp
    | ast.UnaryOp | ast.BinOp | ast.Compare | ast.boolop | ast.unaryop | ast.operator | ast.cmpop
)  # fmt: skip
_SCALARS = frozenset({int, type(None), Id})
_BUILT_IN = (
    GetSetDescriptorType | MemberDescriptorType | WrapperDescriptorType | MethodDescriptorType
)
_ORDERING = ast.Lt | ast.LtE | ast.Gt | ast.GtE


def is_scalar(frozen: Frozen) -> bool:
    """Whether a frozen value is a number, a bool, an id, an enum member or None."""
    return type(frozen) in _SCALARS or isinstance(frozen, Enum) or frozen in (FALSE, TRUE)


class ScalarMethods:
    """Says which methods are of that kind."""

    def __init__(self, system: System, program: Program) -> None:
        self._system, self._known = system, dict[tuple[Method, bool], bool]()
        call_graph = program.call_graph
        # These would run the user's code, or need a check, where the syntax shows none.
        self._has_hidden_code = (
            has_special_methods(call_graph)
            or any(role.send_hooks for role in system.roles)
            or any(map(program.literals.are_in, call_graph.classes))
        )

    def has(self, method: Method, has_symmetry: bool) -> bool:
        """With symmetry it may not put anything in order, as that could be two ids."""
        known = self._known.get((method, has_symmetry))
        if known is None:
            is_unfit = self._has_hidden_code or method.origin or method.domains
            node = None if is_unfit else _definition(method.function)
            known = bool(node) and _Syntax(self._system, method, node, has_symmetry).is_scalar()
            self._known[method, has_symmetry] = known
        return known


def has_special_methods(call_graph: CallGraph) -> bool:
    """Whether some operator or attribute may run the user's code, where the syntax shows none."""
    members = (each for cls in call_graph.classes for each in vars(cls).items())
    return any(_runs_unseen(call_graph, *each) for each in members)


def _runs_unseen(call_graph: CallGraph, name: str, member: Any) -> bool:
    """Whether a member of a class is a special method that Python did not put there itself."""
    if not name.startswith("__") or name == "__doc__":  # a descriptor from Python 3.15 on
        return name in ("send", "require", "spec")
    member = member.__func__ if type(member) is staticmethod else member
    if type(member) is FunctionType:
        return call_graph.is_users(member) and not (is_generated(member) or name in UNREAD)
    is_code = callable(member) or hasattr(member, "__get__")
    return is_code and not isinstance(member, _BUILT_IN)


def _definition(function: Any) -> Any:
    with CODE_LOCK:
        code = function.__code__ if type(function) is FunctionType else None
    if code is None or code.co_freevars or function.__defaults__ or function.__kwdefaults__:
        return None
    found = definitions_of(code, source_of(code.co_filename))
    return next((each for each in found if type(each) is ast.FunctionDef), None)


class _Syntax:
    """Checks the statements of one method."""

    def __init__(self, system: System, method: Method, node: Any, has_symmetry: bool) -> None:
        self._node, self._has_symmetry = node, has_symmetry
        self._globals: dict[str, Any] = method.function.__globals__
        self._self, *others = [each.arg for each in node.args.posonlyargs + node.args.args] or [""]
        stored = (x for x in ast.walk(node) if type(x) is ast.Name and type(x.ctx) is ast.Store)
        self._locals = {each.id for each in stored}
        numbers = {name for name, x in system.values.items() if type(x) in (int, bool, type(None))}
        numbers -= {*system.budget_names, *(role.name for role in system.roles)}
        of_spec = numbers | {each.name for each in system.shared}
        roles = [each for each in system.roles if method in each.methods]  # which inherit it
        fields = [{"id", *(each.name for each in role.fields)} for role in roles]
        # The attributes that are values, for each expression that may have some.
        self._owners = {self._self: set.intersection(*fields) if roles else of_spec}
        self._owners |= {f"{self._self}.spec": of_spec} if roles else {}
        if roles and method.kind is MethodKind.HANDLER and others:
            kinds = [kind for x in roles for kind, each in x.handlers.items() if each == method]
            self._owners[others.pop(0)] = set.intersection(*map(_fields_of, kinds))
        self._is_unfit = method.kind is MethodKind.STEP_PROPERTY or self._locals & {*self._owners}
        self._locals.update(others if method.kind is MethodKind.HANDLER else ())
        self._hidden = self._locals.union(self._owners, others)  # globals that it cannot name

    def is_scalar(self) -> bool:
        body = self._node.body[ast.get_docstring(self._node) is not None :]
        return not self._is_unfit and self._are_plain(body)

    def _are_plain(self, nodes: Iterable[ast.AST]) -> bool:
        return all(map(self._is_plain, nodes))

    def _is_plain(self, node: ast.AST) -> bool:
        match node:
            case ast.Constant(value):
                return type(value) in (int, bool, type(None))
            case ast.Name(name):
                return name in self._locals or type(self._global(node)) is int
            case ast.Attribute(owner, name, context):
                kind = self._global(owner)
                is_enum = isinstance(kind, type(Enum)) and getattr(kind, "_member_type_", None) in (
                    object,
                    int,
                )
                is_enum = is_enum and name in kind.__members__
                is_value = name in self._owners.get(ast.unparse(owner), ())
                return is_value or (is_enum and type(context) is ast.Load)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(self._self), "require"), [test], [])):
                return self._is_plain(test)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(self._self), "send"), [to, message], [])):
                return self._is_plain(to) and self._is_message(message)
            case ast.Compare(left, [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
                return self._is_plain(left)
            case ast.Compare(left, [ast.Is() | ast.IsNot()], [ast.Attribute(owner) as member]):
                return self._global(owner) is not None and self._are_plain([left, member])
            case ast.Is() | ast.IsNot() | ast.In() | ast.NotIn():
                return False
        if self._has_symmetry and isinstance(node, _ORDERING):
            return False
        return isinstance(node, _PLAIN_NODES) and self._are_plain(ast.iter_child_nodes(node))

    def _is_message(self, node: ast.expr) -> bool:
        """Whether this makes a message and gives all of its fields, so that no default runs."""
        kind = self._global(node.func) if isinstance(node, ast.Call) else None
        if not (
            isinstance(node, ast.Call) and isinstance(kind, type) and issubclass(kind, Message)
        ):
            return False
        given = [*node.args, *(each.value for each in node.keywords)]
        return len(given) == len(_fields_of(kind)) and self._are_plain(given)

    def _global(self, node: ast.expr) -> Any:
        is_global = isinstance(node, ast.Name) and node.id not in self._hidden
        return self._globals.get(node.id) if is_global else None  # type: ignore[attr-defined]


def _fields_of(kind: Any) -> set[str]:
    return {each.name for each in dataclasses.fields(kind)} if kind is not Message else set()
