"""Runs an instrumented copy of a user's function, which records the value of each expression.

CPython evaluates the copy, so its order of evaluation and its scopes are those of the original.
"""

import ast
import contextlib
import copy
import inspect
from collections.abc import Collection
from functools import lru_cache
from itertools import pairwise
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any, NamedTuple, Self

from checker.language import source
from checker.language.errors import is_user_file
from checker.language.spec import Node
from checker.language.values import UnsupportedValue, snapshot, thaw

_MOST_RECORDS = 1_000_000  # about a second of work
_FRAME = "_checker_frame"  # the free variable through which a copy records
# A nested function is left as it is, and gets a copy of its own when it is called.
_OPAQUE = source.FUNCTION_NODES | ast.ClassDef | ast.pattern
_STRINGS = ("JoinedStr", "TemplateStr")  # by name, as the second is new in Python 3.14
# The parents of a call that may decide a result. Other calls run at full speed.
_DECIDING = ast.stmt | ast.BoolOp | ast.UnaryOp | ast.IfExp | ast.NamedExpr | ast.Lambda


class Record(NamedTuple):
    """The latest evaluation of one expression, with the times at which it began and ended."""

    start: int
    end: int
    value: Any


class Evaluation:
    """What the frames of one evaluation share. Its clock counts the records."""

    def __init__(self, wanted: Collection[int] = ()) -> None:
        """`wanted` has the times at which to copy a value, since later code may change it."""
        self.clock, self.wanted = 0, wanted
        self.copies: dict[int, Any] = {}
        self.codes: dict[tuple[CodeType, str], _Instrumented | None] = {}

    @property
    def is_too_long(self) -> bool:
        return self.clock > _MOST_RECORDS


class _TooLong(BaseException):
    """Ends an evaluation. It is no `Exception`, so that a spec will not catch it."""


class _Instrumented(NamedTuple):
    """The definition of a function, and the code of its instrumented copy."""

    tree: ast.FunctionDef | ast.Lambda
    file: str
    lines: list[str]  # of the whole file
    code: CodeType


class Frame:
    """The records of one call. Its keys are the ids of the nodes in the function's tree."""

    def __init__(self, evaluation: Evaluation, function: _Instrumented) -> None:
        self.evaluation, self.function = evaluation, function
        self.records: dict[int, Record] = {}
        # For a call of a helper, its frame. For `all` or `any`, this frame at the deciding item.
        self.inner: dict[int, Frame] = {}
        self._deciding: dict[int, bool] = {}  # the truth value that would end each `all` and `any`

    def record(self, key: int, start: int, value: Any) -> Any:
        evaluation = self.evaluation
        evaluation.clock = end = evaluation.clock + 1
        if end > _MOST_RECORDS:
            raise _TooLong
        self.records[key] = Record(start, end, value)
        if end in evaluation.wanted:
            with contextlib.suppress(UnsupportedValue):  # such as a role or an iterator
                evaluation.copies[end] = thaw(snapshot(_with_ids(value)))
        return value

    def callee(self, key: int, function: Any) -> Any:
        """What to call in place of a function."""
        self.inner.pop(key, None)
        self._deciding.pop(key, None)
        if function is all or function is any:
            self._deciding[key] = function is any
        elif found := instrumented(function, self.evaluation):
            function, self.inner[key] = found
        return function

    def attribute(self, key: int, owner: Any, name: str) -> Any:
        """The value of an attribute. A `@property` counts as a call of a helper."""
        self.inner.pop(key, None)
        member = inspect.getattr_static(type(owner), name, None)
        if type(member) is property:
            return self.callee(key, member.fget)(owner)
        return getattr(owner, name)

    def item(self, key: int, value: Any) -> Any:
        """Notes an item for `all` or `any`. A list goes on after the item that decides."""
        if key not in self._deciding:
            return value
        truth = bool(value)
        if truth is self._deciding[key]:
            del self._deciding[key]
            self.inner[key] = self._copy()
        return truth

    def _copy(self) -> Self:
        new = copy.copy(self)
        new.records, new.inner = dict(self.records), dict(self.inner)
        return new


def _with_ids(value: Any) -> Any:
    if type(value) in (tuple, list, set, frozenset):
        return type(value)(map(_with_ids, value))
    return value.id if isinstance(value, Node) else value


def instrumented(function: Any, evaluation: Evaluation) -> tuple[Any, Frame] | None:
    """A copy of a function for one call, and its frame. None without the user's source for it."""
    if type(function) is MethodType:
        found = instrumented(function.__func__, evaluation)
        return found and (MethodType(found[0], function.__self__), found[1])
    if type(function) is not FunctionType:
        return None
    with source.CODE_LOCK:
        code = function.__code__
        if (key := (code, code.co_filename)) not in evaluation.codes:
            evaluation.codes[key] = _read(function)
    if not (known := evaluation.codes[key]):
        return None
    frame = Frame(evaluation, known)
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    cells[_FRAME] = CellType(frame)
    closure = tuple(cells[name] for name in known.code.co_freevars)
    new = FunctionType(known.code, function.__globals__, None, function.__defaults__, closure)
    new.__kwdefaults__ = function.__kwdefaults__
    return new, frame


def _read(function: FunctionType) -> _Instrumented | None:
    code = function.__code__
    if code.co_flags & source.LAZY_FLAGS or not is_user_file(code.co_filename):
        return None
    if {"locals", "vars"} & set(code.co_names):  # the copy has one more variable
        return None
    text = source.source_of(code.co_filename)
    is_current = source.position_of(function, text) is not None
    return _compile(code, code.co_filename, text) if is_current else None


@lru_cache(maxsize=256)
def _compile(code: CodeType, file: str, text: str) -> _Instrumented | None:
    """The file is a parameter because equal code may come from two files."""
    trees = source.definitions_of(code, text)
    if len(trees) != 1:  # lambdas may share a line
        return None
    # The class keeps private names mangled, and the outer function supplies the free variables.
    scopes = code.co_qualname.split(".")
    classes = (x for x, y in pairwise(scopes) if "<locals>" not in (x, y))
    owner = ["_", *filter(str.isidentifier, classes)][-1]
    variables = ", ".join([_FRAME, *code.co_freevars])
    module: Any = source.new_tree(f"class {owner}:\n def _({variables}):\n  def _checker_copy(): 0")
    tree, new = trees[0], module.body[0].body[0].body[0]
    body = tree.body if isinstance(tree, ast.FunctionDef) else [ast.Return(tree.body)]
    new.args, new.body = tree.args, [_rewrite(each, tree) for each in body]
    codes = source.compiled(ast.fix_missing_locations(module).body, file, source.future_flags(code))
    found = next((each for each in codes if each.co_name == new.name), None)
    return found and _Instrumented(tree, file, text.split("\n"), found)


def items_of(call: ast.Call) -> list[ast.expr]:
    """The expressions that give the items of `all` or `any`, if this may be a call of one."""
    match call.args:
        case [ast.GeneratorExp(elt=item) | ast.ListComp(elt=item)]:
            return [item]
        case [ast.List(elts=items) | ast.Tuple(elts=items)]:
            return [] if any(isinstance(each, ast.Starred) for each in items) else items
    return []


def targets(node: ast.AST) -> list[ast.Name]:
    """The variables that are assigned anywhere in a node."""
    names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
    return sorted(
        (each for each in names if isinstance(each.ctx, ast.Store)),
        key=lambda each: (each.lineno, each.col_offset),
    )


def _rewrite(node: Any, parent: ast.AST, call: ast.Call | None = None) -> Any:
    """An instrumented copy of a node. `call` is the nearest call around it."""
    if not isinstance(node, ast.AST):
        return node
    new: Any = copy.copy(node)
    if not (isinstance(node, _OPAQUE) or type(node).__name__ in _STRINGS):
        around = node if isinstance(node, ast.Call) else call
        for name, old in ast.iter_fields(node):
            is_list = isinstance(old, list)
            children = [_rewrite(each, node, around) for each in (old if is_list else [old])]
            setattr(new, name, children if is_list else children[0])
    if isinstance(node, ast.For | ast.comprehension):
        names = [_recorded(x, ast.Name(x.id, ast.Load())) for x in targets(node.target)]
        bind = ast.Tuple([*names, ast.Constant(True)], ast.Load())
        if isinstance(node, ast.For):
            new.body.insert(0, ast.Expr(bind))
        else:
            new.ifs.insert(0, bind)
    is_value = isinstance(node, ast.expr) and not isinstance(node, ast.Starred | ast.Slice)
    if not is_value or not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
        return new
    is_item = call is not None and node in items_of(call)
    if is_item or isinstance(parent, _DECIDING):
        if isinstance(node, ast.Call):
            new.func = _hook("callee", node, new.func)
        elif isinstance(node, ast.Attribute) and not node.attr.startswith("__"):
            new = _hook("attribute", node, new.value, ast.Constant(node.attr))
    return _hook("item", call, _recorded(node, new)) if is_item else _recorded(node, new)


def _recorded(node: ast.AST, value: ast.expr) -> ast.expr:
    return _hook("record", node, _of_frame("evaluation", "clock"), value)


def _hook(method: str, node: ast.AST | None, *arguments: ast.expr) -> ast.expr:
    return ast.Call(_of_frame(method), [ast.Constant(id(node)), *arguments], [])


def _of_frame(*path: str) -> ast.expr:
    found: ast.expr = ast.Name(_FRAME, ast.Load())
    for name in path:
        found = ast.Attribute(found, name, ast.Load())
    return found
