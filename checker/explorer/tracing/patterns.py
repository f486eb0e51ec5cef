"""Recognises the forms of source code that `rewrite` treats specially."""

import ast
import itertools
from collections.abc import Collection, Iterator

from checker.language.variables import COMPREHENSIONS, bound_without_name, names_in

# The built-in functions that take the items of a generator at once.
CONSUMERS = frozenset({"any", "all", "next", "sum", "max", "min", "set", "frozenset"})
CONSUMERS |= {"list", "tuple", "sorted", "dict"}
_VIEWS = frozenset({"keys", "values", "items"})
_SEE_VARIABLES = frozenset({"locals", "vars", "eval", "exec", "_getframe", "currentframe", "stack"})
_REORDERING = frozenset({"sort", "clear", "pop", "popitem", "remove", "__init__", "__delitem__"})
_SEE_IDENTITY = frozenset({"id", "is_", "is_not"})
_SIMPLE = (
    ast.Name | ast.Attribute | ast.Constant | ast.Compare | ast.UnaryOp | ast.BinOp | ast.Tuple
    | ast.Subscript | ast.expr_context | ast.cmpop | ast.unaryop | ast.operator
)  # fmt: skip


def keeps_to_itself(function: ast.AST) -> bool:
    """Whether only its own statements see a function's variables, and only `is` an identity."""
    return not any(
        isinstance(each, ast.ClassDef | ast.AsyncFunctionDef)
        or (isinstance(each, ast.Call) and callee(each) in _SEE_VARIABLES | _SEE_IDENTITY)
        or (isinstance(each, ast.Compare) and len(each.ops) > 1 and compares_identity(each))
        for each in ast.walk(function)
    )


def may_reorder(function: ast.AST) -> bool:
    """Whether a function may leave a list or dict equal, but change whether its order is hidden.

    That takes a sort, or the removal of members that are then put back.
    """
    return any(
        getattr(each, "attr", None) in _REORDERING
        or isinstance(each, ast.Delete)
        or (isinstance(each, ast.AugAssign) and isinstance(each.op, ast.Mult))
        or (isinstance(each, ast.Subscript) and type(each.ctx) is ast.Store and _may_be_slice(each))
        for each in ast.walk(function)
    )


def _may_be_slice(node: ast.Subscript) -> bool:
    return isinstance(node.slice, ast.Slice | ast.Call)


def callee(call: ast.Call) -> str | None:
    return getattr(call.func, "id", None) or getattr(call.func, "attr", None)


def mentioned(nodes: list[ast.AST]) -> set[str]:
    """All variables that some code uses, those that it binds with no `Name` included."""
    return names_in(nodes) | bound_without_name([x for node in nodes for x in ast.walk(node)])


def assigned(nodes: list[ast.stmt]) -> set[str]:
    """The variables that some statements may bind or delete."""
    inside = [each for node in nodes for each in ast.walk(node)]
    changed = {x.id for x in inside if isinstance(x, ast.Name) and type(x.ctx) is not ast.Load}
    return changed | bound_without_name(inside)


def is_consumer(node: ast.AST) -> bool:
    """Whether this calls a built-in function that takes a generator expression at once."""
    match node:
        case ast.Call(ast.Name(name), [ast.GeneratorExp(), *_]):
            return name in CONSUMERS
    return False


def is_choice(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Attribute(_, "choose"), [options], []):
            return isinstance(options, COMPREHENSIONS) and not isinstance(options, ast.DictComp)
    return False


def viewed(source: ast.AST) -> ast.expr | None:
    """The dict in `dict.items()` and the like."""
    match source:
        case ast.Call(ast.Attribute(mapping, name), [], []) if name in _VIEWS:
            return mapping
    return None


def zipped(source: ast.AST) -> list[ast.expr]:
    """The arguments of a call of `enumerate` or `zip`."""
    match source:
        case ast.Call(ast.Name("enumerate" | "zip"), arguments):
            return [] if ast.Starred in map(type, arguments) else arguments
    return []


def plain_names(target: ast.expr) -> int:
    """1 if a target is a name, the length if it is a tuple of several names, and otherwise 0."""
    match target:
        case ast.Tuple([_, _, *_] as names) if all(isinstance(x, ast.Name) for x in names):
            return len(names)
    return int(isinstance(target, ast.Name))


def compares_identity(node: ast.Compare) -> bool:
    """Whether it has an `is` with neither side a constant."""
    sides = itertools.pairwise([node.left, *node.comparators])
    return any(
        isinstance(op, ast.Is | ast.IsNot) and ast.Constant not in map(type, pair)
        for op, pair in zip(node.ops, sides, strict=True)
    )


def is_inert(argument: ast.expr) -> bool:
    """Whether evaluating an argument changes nothing."""
    changes = (isinstance(each, ast.Call | ast.NamedExpr) for each in ast.walk(argument))
    return isinstance(argument, ast.Lambda) or not any(changes)


def binds_only_names(target: ast.expr) -> bool:
    return not any(isinstance(each, ast.Attribute | ast.Subscript) for each in ast.walk(target))


def conjuncts(test: ast.expr, is_true: bool = True) -> Iterator[ast.expr]:
    """Tests that all pass, in this order, just if a test has the given truth."""
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) == is_true:
        for each in test.values:
            yield from conjuncts(each, is_true)
    elif isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        yield from conjuncts(test.operand, not is_true)
    else:
        yield test if is_true else ast.copy_location(ast.UnaryOp(ast.Not(), test), test)


def first_tests(body: list[ast.stmt]) -> list[ast.expr]:
    """The tests that a member must pass for the body of a loop to do anything."""
    match body:
        case [ast.If(test, [ast.Continue()], []), *rest]:
            return [*conjuncts(test, False), *first_tests(rest)]
        case [ast.If(test, inner, [])]:
            return [*conjuncts(test), *first_tests(inner)]
    return []


def only_tests(loop: ast.For) -> bool:
    """Whether a loop's statements change nothing but local variables."""
    return not any(
        isinstance(each, ast.Expr | ast.Delete)
        or (isinstance(each, ast.Attribute | ast.Subscript) and type(each.ctx) is not ast.Load)
        for each in ast.walk(loop)
    )


def is_simple(test: ast.expr, functions: Collection[str]) -> bool:
    """Whether a test has no branch and calls nothing, so that one audit of it stands for all."""
    has_property = any(getattr(each, "attr", None) in functions for each in ast.walk(test))
    return not has_property and all(
        (isinstance(each, _SIMPLE) and len(getattr(each, "ops", ())) < 2)
        or (isinstance(each, ast.Call) and getattr(each.func, "id", "") in ("isinstance", "type"))
        for each in ast.walk(test)
    )
