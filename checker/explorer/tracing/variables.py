"""Finds the local variables whose values can still matter between two turns of a loop."""

import ast
from collections.abc import Iterable, Iterator, Sequence

COMPREHENSIONS = ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp


def names_in(nodes: Iterable[ast.AST]) -> set[str]:
    return {x.id for node in nodes for x in ast.walk(node) if isinstance(x, ast.Name)}


def stored_in(node: ast.AST) -> set[str]:
    """The variables that a target assigns."""
    return {x.id for x in ast.walk(node) if isinstance(x, ast.Name) and type(x.ctx) is ast.Store}


def read_by(node: ast.AST) -> set[str]:
    """The variables that some code may read, without those of its comprehensions."""
    if isinstance(node, ast.Name):
        return set() if isinstance(node.ctx, ast.Store) else {node.id}
    read = set[str]().union(*map(read_by, ast.iter_child_nodes(node)))
    if isinstance(node, ast.AugAssign):
        return read | stored_in(node.target)
    if isinstance(node, COMPREHENSIONS):
        own = set[str]().union(*(stored_in(each.target) for each in node.generators))
        return read - own | read_by(node.generators[0].iter)
    return read


class LiveVariables:
    """The classic backward analysis, for one function. Where it is unsure, a variable is live."""

    def __init__(self, function: ast.FunctionDef, used_at_once: set[ast.AST]) -> None:
        """`used_at_once` has the generator expressions that do not outlive their statement."""
        self._always = set[str]().union(*_captured(function, used_at_once))
        self._everything = names_in([function])
        self._between_turns: dict[ast.AST, set[str]] = {}
        self._before(function.body, set(), set())

    def between_turns(self, loop: ast.For) -> set[str]:
        return self._between_turns.get(loop, self._everything) | self._always

    def _before(self, block: Sequence[ast.stmt], live: set[str], at_jump: set[str]) -> set[str]:
        """What is live before some statements, given what is after them and after a jump."""
        for statement in reversed(block):
            match statement:
                case ast.If(test, body, orelse):
                    branches = (
                        self._before(body, live, at_jump),
                        self._before(orelse, live, at_jump),
                    )
                    live = read_by(test).union(*branches)
                case ast.For(target, iterable, body, orelse):
                    live = live | self._before(orelse, live, at_jump) | read_by(target)
                    live |= self._before(body, live, live) - stored_in(target)
                    self._before(body, live, live)  # again, now that inner loops can know more
                    self._between_turns[statement], live = live, live | read_by(iterable)
                case ast.Assign() | ast.AnnAssign(value=ast.expr()):
                    targets = getattr(statement, "targets", None) or [statement.target]  # type: ignore[union-attr]
                    plain = [x for x in targets if not isinstance(x, ast.Attribute | ast.Subscript)]
                    live = live.difference(*map(stored_in, plain)) | read_by(statement)
                case ast.Return():
                    live = read_by(statement)
                case _:
                    live = live | read_by(statement) | (at_jump if _may_jump(statement) else set())
        return live


def _may_jump(statement: ast.stmt) -> bool:
    return any(isinstance(each, ast.Break | ast.Continue) for each in ast.walk(statement))


def _captured(function: ast.AST, used_at_once: set[ast.AST]) -> Iterator[set[str]]:
    """The variables that other code can read at any time."""
    for node in ast.walk(function):
        if isinstance(node, ast.Nonlocal | ast.Global):
            yield set(node.names)
        is_later = isinstance(node, ast.FunctionDef | ast.Lambda | ast.GeneratorExp)
        if is_later and node is not function and node not in used_at_once:
            yield read_by(node)
