"""Finds the local variables whose values can still matter at some place in a function."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

COMPREHENSIONS = ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp
_SCOPES = ast.Lambda | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def names_in(nodes: Iterable[ast.AST]) -> set[str]:
    return {x.id for node in nodes for x in ast.walk(node) if isinstance(x, ast.Name)}


def stored_in(node: ast.AST) -> set[str]:
    """The variables that a target assigns."""
    return {x.id for x in ast.walk(node) if isinstance(x, ast.Name) and type(x.ctx) is ast.Store}


def bound_by(target: ast.AST) -> set[str]:
    """The variables that an assignment to this target is sure to replace."""
    if isinstance(target, ast.Tuple | ast.List | ast.Starred):
        return set[str]().union(*map(bound_by, ast.iter_child_nodes(target)))
    return {target.id} if isinstance(target, ast.Name) else set()


def bound_without_name(nodes: Iterable[ast.AST]) -> set[str]:
    """The variables that patterns, definitions, imports and `except` clauses bind."""
    bound = (getattr(each, key, None) for each in nodes for key in ("name", "asname", "rest"))
    return {each for each in bound if isinstance(each, str)}


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """A node and those below it, but not the insides of any function or class that it defines."""
    yield node
    for child in ast.iter_child_nodes(node):
        yield from [child] if isinstance(child, _SCOPES) else own_nodes(child)


def read_by(node: ast.AST, skipped: ast.AST | None = None) -> set[str]:
    """The variables that some code may read, without those of its comprehensions and lambdas."""
    if isinstance(node, ast.Name):
        return set() if isinstance(node.ctx, ast.Store) else {node.id}
    children = () if node is skipped else ast.iter_child_nodes(node)
    read = set[str]().union(*(read_by(each, skipped) for each in children))
    if isinstance(node, ast.AugAssign):
        return read | stored_in(node.target)
    if isinstance(node, ast.Lambda):
        own = {each.arg for each in ast.iter_child_nodes(node.args) if isinstance(each, ast.arg)}
        return read - own | read_by(node.args)
    if isinstance(node, COMPREHENSIONS):
        own = set[str]().union(*(stored_in(each.target) for each in node.generators))
        return read - own | read_by(node.generators[0].iter, skipped)
    return read


def captured(function: ast.AST, used_at_once: set[ast.AST]) -> set[str]:
    """The variables that other code can read at any time.

    `used_at_once` has the generator expressions that do not outlive their statement.
    """
    found: set[str] = set()
    for node in ast.walk(function):
        if isinstance(node, ast.Nonlocal | ast.Global):
            found.update(node.names)
        is_later = isinstance(node, _SCOPES | ast.GeneratorExp)
        if is_later and node is not function and node not in used_at_once:
            found |= read_by(node)
    return found


class _Exits(NamedTuple):
    """What is live where each kind of jump leads."""

    broken: frozenset[str] = frozenset()
    continued: frozenset[str] = frozenset()
    raised: frozenset[str] = frozenset()  # which any statement may do, and so may a return


class LiveVariables:
    """The classic backward analysis, for one function. Where it is unsure, a variable is live.

    An inner function counts as reading its variables where it is defined.
    """

    def __init__(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        # What is live between two turns of each `for` loop, and once each `await` has its result.
        self.at: dict[ast.AST, set[str]] = {}
        self._before(function.body, set(), _Exits())

    def _before(self, block: Sequence[ast.stmt], live: set[str], exits: _Exits) -> set[str]:
        """What is live before some statements, given what is live after them."""
        for statement in reversed(block):
            live = self._statement(statement, live | exits.raised, exits) | exits.raised
        return live

    def _statement(self, statement: ast.stmt, live: set[str], exits: _Exits) -> set[str]:
        match statement:
            case ast.If(head, body, orelse):
                live = self._before(body, live, exits) | self._before(orelse, live, exits)
            case ast.While() | ast.For():
                return self._loop(statement, live, exits)
            case ast.Match(head, cases):
                ways = [self._case(each, live, exits) for each in cases]
                is_total = type(cases[-1].pattern) is ast.MatchAs and not cases[-1].pattern.pattern
                live = set[str]().union(*ways, () if is_total and not cases[-1].guard else live)
            case ast.Try() | ast.TryStar():
                return self._try(statement, live, exits)
            case ast.With(items, body):  # whose context manager may swallow an exception
                inside = self._before(body, live, exits._replace(raised=exits.raised | live))
                return inside.union(*map(read_by, items))
            case ast.Break():
                return set(exits.broken)
            case ast.Continue():
                return set(exits.continued)
            case ast.Return() | ast.Raise():
                return self._evaluating(statement, set(), exits)
            case ast.Assign() | ast.AnnAssign(value=ast.expr()):
                targets = getattr(statement, "targets", None) or [statement.target]  # type: ignore[union-attr]
                return self._evaluating(statement, live.difference(*map(bound_by, targets)), exits)
            case ast.FunctionDef(name):
                return live - {name} | read_by(statement)
            case _:
                return self._evaluating(statement, live, exits)
        return self._evaluating(head, live, exits)

    def _evaluating(self, node: ast.AST, live: set[str], exits: _Exits) -> set[str]:
        """What is live before an expression or a simple statement, with one `await` at most."""
        wait = next((each for each in own_nodes(node) if isinstance(each, ast.Await)), None)
        live = live | read_by(node, wait)
        if first := _assigned_first(node):
            live = live - {first.target.id} | read_by(first, wait)
        live |= exits.raised
        if wait:
            self.at[wait] = live
            return live | read_by(wait)
        return live

    def _loop(self, loop: ast.While | ast.For, after: set[str], exits: _Exits) -> set[str]:
        is_endless = isinstance(loop, ast.While) and is_true(loop.test)
        leaving = set() if is_endless else self._before(loop.orelse, after, exits)
        head: set[str] = set()
        while True:
            inner = exits._replace(broken=frozenset(after), continued=frozenset(head))
            body = self._before(loop.body, head, inner)
            if isinstance(loop, ast.While):
                wider = self._evaluating(loop.test, body | leaving, exits)
            else:
                wider = body - bound_by(loop.target) | read_by(loop.target) | leaving
            if wider <= head:
                break
            head = head | wider
        if isinstance(loop, ast.While):
            return head
        self.at[loop] = head | exits.raised
        return self._evaluating(loop.iter, head, exits)

    def _case(self, case: ast.match_case, live: set[str], exits: _Exits) -> set[str]:
        live = self._before(case.body, live, exits) | (read_by(case.guard) if case.guard else set())
        return live - bound_without_name(ast.walk(case.pattern)) | read_by(case.pattern)

    def _try(self, statement: ast.Try | ast.TryStar, live: set[str], exits: _Exits) -> set[str]:
        if statement.finalbody:  # which runs on the way to every exit, and may take another
            live = self._before(statement.finalbody, live.union(*exits), exits)
            exits = exits._replace(raised=exits.raised | live)
        raised = exits.raised
        for handler in statement.handlers:
            raised |= self._before(handler.body, live, exits) - {handler.name}
            raised |= read_by(handler.type) if handler.type else set()
        after = self._before(statement.orelse, live, exits)
        return self._before(statement.body, after, exits._replace(raised=raised))


def is_true(test: ast.expr) -> bool:
    """Whether this is the test of a loop such as `while True`."""
    return isinstance(test, ast.Constant) and bool(test.value)


def _assigned_first(node: ast.AST) -> ast.NamedExpr | None:
    """The `name := value` with which a test begins, if it does."""
    match node:
        case ast.NamedExpr():
            return node
        case ast.UnaryOp(operand=first) | ast.Compare(left=first) | ast.BoolOp(values=[first, *_]):
            return _assigned_first(first)
    return None
