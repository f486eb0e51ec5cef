"""Finds the `for` statements whose turns pass nothing on through local variables.

Whether the turns affect each other in any other way is seen as they run.
"""

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

_SCOPES = ast.Lambda | ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp
_LATER = ast.FunctionDef | ast.Lambda | ast.GeneratorExp  # code that can read a local at any time
_PLAIN_STATEMENTS = (
    ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Delete | ast.Expr | ast.If | ast.For
    | ast.While | ast.Pass | ast.Continue | ast.Break | ast.Return | ast.Assert | ast.Raise
)  # fmt: skip
_FAMILIES = {ast.Add: "sum", ast.Sub: "sum", ast.BitOr: "|", ast.BitAnd: "&", ast.BitXor: "^"}


class LoopPlan(NamedTuple):
    """How a loop uses its function's local variables."""

    temporaries: set[str]  # which each turn assigns before it reads them
    accumulators: set[str]  # which turns only add to, and which the loop never reads
    lists: set[str]  # those of the accumulators that turns append to
    returned: str | None  # the constant that each `return` in it gives
    totals: set[str]  # the attributes of `self` that turns add to


class Locals:
    """The local variables of one function."""

    def __init__(self, function: ast.AST) -> None:
        nodes = list(ast.walk(function))
        later = [each for each in nodes if isinstance(each, _LATER) and each is not function]
        declarations = [each for each in nodes if isinstance(each, ast.Nonlocal | ast.Global)]
        self._shared = {name for each in declarations for name in each.names}
        self._captured = {x.id for each in later for x in _names(each)} | self._shared
        self.unread = {x.id for x in _names(function)} - self._shared
        self.unread -= {x.id for x in _names(function) if isinstance(x.ctx, ast.Load)}
        if isinstance(function, ast.Module):  # whose variables other code reads
            self.unread = set()
        self._parameters = {each.arg for each in nodes if isinstance(each, ast.arg)}
        self._mentions = [(x.id, x.lineno) for x in _names(function)]
        statements = [each for each in nodes if isinstance(each, ast.stmt)]
        self._updates = [(found, x.lineno) for x in statements if (found := update_of(x))]

    def plan(self, loop: ast.For) -> LoopPlan | None:
        """How a loop uses local variables, or None if its turns may pass values on in them."""
        own = list(_own_nodes(loop))
        statements = [each for each in own if isinstance(each, ast.stmt)]
        if loop.orelse or any(isinstance(x, ast.Yield | ast.YieldFrom | ast.Await) for x in own):
            return None
        if not all(isinstance(each, _PLAIN_STATEMENTS) for each in statements) or _breaks(loop):
            return None
        accumulators = self._accumulators(loop, statements)
        stored = {x.id for x in own if isinstance(x, ast.Name) and not isinstance(x.ctx, ast.Load)}
        returns = {returned_by(each) for each in statements if isinstance(each, ast.Return)}
        if returns:  # a turn that has returned goes on with `continue`, so it must be in a `for`
            has_other_exit = any(isinstance(x, ast.While | ast.Break) for x in statements)
            if len(returns) > 1 or None in returns or has_other_exit or accumulators:
                return None
        if stored & self._shared:
            return None
        lists = {name for name, family in accumulators.items() if family == "append"}
        totals = set(filter(None, map(added_to, statements))) if not returns else set()
        returned = next(iter(returns), None)
        return LoopPlan(stored - accumulators.keys(), set(accumulators), lists, returned, totals)

    def _accumulators(self, loop: ast.For, statements: list[ast.stmt]) -> dict[str, str]:
        """The variables that the loop mentions only to update them, all in one way."""
        unexplained = Counter(each.id for each in _names(loop))
        families = defaultdict(set)
        for update in filter(None, map(update_of, statements)):
            unexplained[update.name] -= update.mentions
            families[update.name].add(update.family)
        return {
            name: family
            for name, (family, *others) in families.items()
            if not (others or unexplained[name] or name in self._captured or family == "[]")
            if family != "append" or self._is_new_list(name, loop)
        }

    def _is_new_list(self, name: str, loop: ast.For) -> bool:
        """Whether up to this loop the variable is only set to `[]` and appended to."""
        mentions = sum(each == name and line < loop.lineno for each, line in self._mentions)
        families = [x.family for x, line in self._updates if x.name == name and line < loop.lineno]
        is_only_filled = len(families) == mentions and set(families) <= {"[]", "append"}
        return is_only_filled and "[]" in families and name not in self._parameters


class CommutingUpdate(NamedTuple):
    """A statement that commutes with others of its family on the same variable."""

    name: str
    family: str
    mentions: int = 1  # of the variable


def update_of(statement: ast.stmt) -> CommutingUpdate | None:
    """The update that a statement is, such as `n += 1`, `best = max(best, x)` or `found = True`."""
    match statement:
        case ast.AugAssign(ast.Name(name), op) if type(op) in _FAMILIES:
            return CommutingUpdate(name, _FAMILIES[type(op)])
        case ast.Assign([ast.Name(name)], ast.Constant(value)):
            return CommutingUpdate(name, f"= {value!r}")
        case ast.Assign([ast.Name(name)], ast.List([])):
            return CommutingUpdate(name, "[]")
        case ast.AnnAssign(ast.Name(name), _, ast.List([])):
            return CommutingUpdate(name, "[]")
        case ast.Assign(
            [ast.Name(name)], ast.Call(ast.Name("max" | "min" as family), [ast.Name(same), _], [])
        ) if same == name:
            return CommutingUpdate(name, family, 2)
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [_], [])):
            return CommutingUpdate(name, "append")
    return None


def added_to(statement: ast.stmt) -> str | None:
    """The attribute in `self.attribute += ...` or `-=`."""
    match statement:
        case ast.AugAssign(ast.Attribute(ast.Name("self"), name), ast.Add() | ast.Sub()):
            return None if name.startswith("__") else name
    return None


def returned_by(statement: ast.Return) -> str | None:
    """The source of the constant that a `return` gives."""
    match statement.value:
        case None:
            return "None"
        case ast.Constant():
            return ast.unparse(statement.value)
        case ast.Call(func=ast.Name(id="because")):
            return "False"
    return None


def site_of(node: Any) -> tuple[int, ...]:
    """The place of a node, by which two rewrites of one source know it."""
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


def decided_early(node: ast.AST) -> bool:
    """Whether this gives a generator expression straight to a function that may not exhaust it."""
    match node:
        case ast.Call(ast.Name("any" | "all" | "next"), [ast.GeneratorExp(), *_]):
            return True
    return False


def can_be_deferred(expression: ast.expr) -> bool:
    """Whether an expression would mean the same in a lambda."""
    kinds = ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await
    return not isinstance(expression, ast.Starred) and not any(
        isinstance(each, kinds) or getattr(each, "id", "") in ("super", "locals")
        for each in ast.walk(expression)
    )


def _names(tree: ast.AST) -> Iterator[ast.Name]:
    return (each for each in ast.walk(tree) if isinstance(each, ast.Name))


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a tree, without comprehensions and lambdas, which have their own variables."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, _SCOPES):
            yield from _own_nodes(child)


def _breaks(node: ast.AST) -> bool:
    """Whether a `break` leaves this loop."""
    for child in ast.iter_child_nodes(node):
        inner = child.orelse if isinstance(child, ast.For | ast.While) else [child]
        if any(isinstance(each, ast.Break) or _breaks(each) for each in inner):
            return True
    return False
