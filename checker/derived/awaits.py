"""Reads the `await` expressions of an async function, and refuses those that cannot be resumed."""

import ast
import inspect
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from types import FunctionType, ModuleType
from typing import Any, NoReturn

from checker.derived.waits import WAITS
from checker.language.call_graph import closure
from checker.language.declare import FieldKind
from checker.language.errors import Location, SpecError
from checker.language.hints import union_members
from checker.language.schema import read_fields
from checker.language.source import LAZY_FLAGS
from checker.language.spec import Message
from checker.language.variables import COMPREHENSIONS, names_in, own_nodes

AT_FIRST = ("to", "request", "size")  # the arguments that are evaluated once, as a wait begins
AT_EACH_TRY = ("condition", "where", "timeout")
_NO_WAITING = {
    ast.With: "a `with` statement",
    ast.ExceptHandler: "an `except` clause",
    ast.TryStar: "a `try` with `except*`",
    ast.Assert: "an `assert`",
}
_ASSIGN_FIRST = "Assign its result to a variable first."


@dataclass
class Await:
    """One `await`: of a function of `waits`, or else of an async function of the user's."""

    node: ast.Await
    call: ast.Call
    wait: str | None = None  # the name of the function of `waits`
    arguments: dict[str, ast.expr] = field(default_factory=dict)  # by its parameters
    kinds: tuple[type[Message], ...] = ()  # the messages that it takes
    callees: tuple[FunctionType, ...] = ()  # the user's functions that it may run

    def given(self, names: tuple[str, ...]) -> list[ast.keyword]:
        return [ast.keyword(name, x) for name, x in self.arguments.items() if name in names]


def is_async(value: object) -> bool:
    is_function = isinstance(value, FunctionType)
    return is_function and value.__code__.co_flags & LAZY_FLAGS == inspect.CO_COROUTINE  # type: ignore[attr-defined]


def _is_message_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Message)


class AwaitReader:
    """Reads the awaits of one function, which runs on nodes of one class."""

    def __init__(
        self, function: FunctionType, tree: ast.AsyncFunctionDef, node_class: type, spec: type
    ) -> None:
        self._function, self._tree, self._class = function, tree, node_class
        code = function.__code__
        objects = (x for x, each in read_fields(spec).items() if each.kind is FieldKind.HISTORY)
        self._stateless = {"self.spec", "super()", *(f"self.spec.{name}" for name in objects)}
        own = {*code.co_varnames, *code.co_cellvars}
        self.variables = {x for x in own | names_in([tree]) if self._mangled(x) in own}
        self._parents = {x: node for node in own_nodes(tree) for x in ast.iter_child_nodes(node)}

    def read(self) -> dict[int, Await]:
        """The awaits by their lines."""
        found: dict[int, Await] = {}
        statements = set()
        for node in ast.walk(self._tree):
            match node:
                case ast.Nonlocal():
                    self._refuse("A process has no `nonlocal`. Return the value instead.", node)
                case ast.Call(ast.Name("locals" | "vars" as builtin), []):
                    self._refuse(
                        f"A process keeps only live variables, so it has no {builtin}().", node
                    )
                case ast.Await() if any(type(x) is ast.NamedExpr for x in ast.walk(node)):
                    self._refuse("Assign the variable before this wait, and not with `:=`.", node)
        for node in own_nodes(self._tree):
            is_async_loop = isinstance(node, ast.comprehension) and node.is_async
            if is_async_loop or isinstance(node, ast.AsyncFor | ast.AsyncWith):
                self._refuse("A process has no `async for` and no `async with`.", self._tree)
            elif isinstance(node, ast.AsyncFunctionDef) and node is not self._tree:
                self._refuse(f"Make {node.name} a method, so that a process can wait in it.", node)
            elif isinstance(node, ast.Call) and not isinstance(self._parents[node], ast.Await):
                if self._callees(node.func):
                    name = ast.unparse(node.func)
                    self._refuse(f"{name} is async, so it does nothing without `await`.", node)
            elif isinstance(node, ast.Await):
                statement = self._statement_of(node)
                if node.lineno in found or statement in statements:
                    self._refuse(f"A line or a statement can wait once. {_ASSIGN_FIRST}", node)
                statements.add(statement)
                self._expect_resumable(statement)
                found[node.lineno] = self._read(node)
        return found

    def _read(self, node: ast.Await) -> Await:
        call = node.value
        if not isinstance(call, ast.Call):
            self._refuse("Put the call itself after `await`, as in `await pause()`.", node)
        wait = self.outside_value(call.func)
        if not any(wait is each for each in WAITS):
            if not (callees := self._callees(call.func)):
                names = ", ".join(each.__name__ for each in WAITS)
                self._refuse(
                    f"A process cannot await {ast.unparse(call.func)}. It can await {names}, and "
                    "by its name an async method of its node or an async function.",
                    node,
                )
            return Await(node, call, callees=callees)
        if any(type(x) is ast.Starred for x in call.args) or not all(x.arg for x in call.keywords):
            self._refuse(f"Write out the arguments of {wait.__name__}, with no * or **.", node)
        try:
            keywords = {str(each.arg): each.value for each in call.keywords}
            arguments = dict(inspect.signature(wait).bind(*call.args, **keywords).arguments)
        except TypeError as error:
            self._refuse(f"The call of {wait.__name__} is wrong: {error}.", node)
        kinds = tuple(self._kinds(arguments["kind"])) if "kind" in arguments else ()
        return Await(node, call, wait.__name__, arguments, kinds)

    def _kinds(self, node: ast.expr) -> Iterator[type[Message]]:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
            yield from (*self._kinds(node.left), *self._kinds(node.right))
        elif all(map(_is_message_class, kinds := union_members(self.outside_value(node)))):
            yield from kinds
        else:
            problem = f"{ast.unparse(node)} is not the name of a subclass of Message"
            self._refuse(f"A wait must name the class of its message, but {problem}.", node)

    def outside_value(self, node: ast.expr) -> Any:
        """The value of a name from outside the function, or of a member of a module or a class."""
        if isinstance(node, ast.Name) and node.id not in self.variables:
            return (self._function.__globals__ | closure(self._function)).get(node.id)
        if not isinstance(node, ast.Attribute):
            return None
        owner = self.outside_value(node.value)
        return getattr(owner, node.attr, None) if isinstance(owner, ModuleType | type) else None

    def _callees(self, node: ast.expr) -> tuple[FunctionType, ...]:
        """The async functions that a callee may stand for. A variable is taken to be the node."""
        found = [self.outside_value(node)]
        match node:
            case ast.Attribute(ast.Name(owner), name) if owner in self.variables:
                found = [getattr(self._class, self._mangled(name), None)]
            case ast.Attribute(ast.Call(ast.Name("super"), []), name):
                found = [vars(base).get(name) for base in self._class.__mro__]
        return tuple(filter(is_async, found))

    def _mangled(self, name: str) -> str:
        is_private = name.startswith("__") and not name.endswith("__")
        *_, owner, _ = "", *self._function.__qualname__.split(".")
        return f"_{owner.lstrip('_')}{name}" if is_private else name

    def _statement_of(self, wait: ast.Await) -> ast.stmt:
        """The statement of an await. It must be the same to wait before that statement begins."""
        node: ast.AST = wait
        while not isinstance(node, ast.stmt):
            parent = self._parents[node]
            if _is_conditional(node, parent):
                self._refuse(
                    f"A process cannot wait in this part of a statement. {_ASSIGN_FIRST}", wait
                )
            for earlier in _evaluated_before(node, parent):
                if not self._is_unaffected(earlier):
                    problem = f"Python would evaluate {ast.unparse(earlier)} before this wait."
                    self._refuse(f"{problem} {_ASSIGN_FIRST}", wait)
            node = parent
        return node

    def _is_unaffected(self, node: ast.AST) -> bool:
        """Whether an expression gives the same before a wait and after it."""
        if not isinstance(node, ast.Attribute):
            return isinstance(node, ast.Constant | ast.Name)
        is_of_variable = isinstance(node.value, ast.Name)
        if getattr(self._parents[node], "func", None) is node:  # a method
            return is_of_variable or ast.unparse(node.value) in self._stateless
        return ast.unparse(node) == "self.id" or self.outside_value(node) is not None

    def _expect_resumable(self, statement: ast.stmt) -> None:
        if isinstance(statement, ast.While) and statement.orelse:
            self._refuse("A `while` that waits in its test can have no `else`.", statement)
        node: ast.AST = statement
        while node is not self._tree:
            what = "a `try` with `finally`" if getattr(node, "finalbody", None) else None
            if what := what or _NO_WAITING.get(type(node)):
                self._refuse(f"A process cannot wait inside {what}. Move the wait out.", statement)
            node = self._parents[node]

    def _refuse(self, message: str, node: ast.expr | ast.stmt) -> NoReturn:
        raise SpecError(message, Location(self._function.__code__.co_filename, node.lineno))


def _is_conditional(node: ast.AST, parent: ast.AST) -> bool:
    """Whether a part may be evaluated never, several times or after the main work of its parent."""
    match parent:
        case ast.BoolOp(values=[first, *_]) | ast.IfExp(test=first) | ast.For(iter=first):
            return node is not first
        case ast.Assign(value=first) | ast.AugAssign(value=first) | ast.AnnAssign(value=first):
            return node is not first
        case ast.Compare(comparators=[_, *later]):
            return node in later
    return isinstance(parent, COMPREHENSIONS | ast.match_case | ast.Dict)


def _evaluated_before(node: ast.AST, parent: ast.AST) -> list[ast.AST]:
    if isinstance(parent, ast.AugAssign):
        return [parent.target]
    if isinstance(parent, ast.stmt | ast.IfExp | ast.NamedExpr) and type(parent) is not ast.Raise:
        return []
    earlier = takewhile(lambda each: each is not node, ast.iter_child_nodes(parent))
    parts = (each.value if isinstance(each, ast.keyword) else each for each in earlier)
    return [each for each in parts if isinstance(each, ast.expr)]
