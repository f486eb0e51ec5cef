"""Compiles an async function into a plain one that can resume at any of its waits.

The function keeps its loops and branches. It resumes by skipping ahead: `at` is the line of the
wait to resume at, and is 0 from then on. So `a(); x = await receive(M); b(x, y)` becomes:

    at, y = frame.at, frame.variables["y"]
    if not at: a()
    if at in (0, 12):
        result = frame.receive() if at else frame.begin()
        if frame.is_waiting: return frame.suspend(12, y=y)
        at = 0
    if not at: x = result; b(x, y)

Only the variables that are live at a wait are saved.
"""

import ast
import copy
import inspect
from collections.abc import Iterator, Sequence
from itertools import groupby
from types import CodeType, FunctionType
from typing import Any

from checker.audit.rewrite.names import FRAME
from checker.audit.rewrite.transformer import statements
from checker.audit.runtime.code import Rewrite
from checker.derived.awaits import AT_EACH_TRY, AT_FIRST, Await, AwaitReader
from checker.language import source
from checker.language.errors import SpecError, function_location
from checker.language.variables import (
    LiveVariables,
    bound_without_name,
    is_true,
    read_by,
    stored_in,
)

REST = "__checker_rest"  # begins the name of the variable for the items that a loop has left
_AT, _RESULT, _CASE = "__checker_at__", "__checker_result__", "__checker_case__"
_CONSTANT_NODES = ast.Constant | ast.BinOp | ast.UnaryOp | ast.Tuple | ast.Subscript | ast.IfExp


class Resumable:
    """An async function, and `function`, which runs it from one wait to the next.

    `function` takes the value of the first parameter, which `super()` needs, and a `Frame`.
    """

    def __init__(self, original: FunctionType, node_class: type, spec: type) -> None:
        self.original, self.signature = original, inspect.signature(original, follow_wrapped=False)
        self._code = code = original.__code__
        self._source = source.source_of(code.co_filename)
        if source.position_of(original, self._source) is None:
            raise SpecError(
                f"A process needs the source of {original.__qualname__}, which is missing or has "
                "changed. Load the spec from a file or a notebook's cell.",
                function_location(original),
            )
        tree = self._definition(source.new_tree(self._source))
        self.first = code.co_varnames[0] if code.co_argcount else "__checker_none__"
        reader = AwaitReader(original, tree, node_class, spec)
        self.awaits = reader.read()
        lowering = _Lowering(tree, self.awaits, self.first, reader)
        self.live = lowering.live
        self.opening, self.closing = lowering.opening(), lowering.closing()
        self._lowered = ast.fix_missing_locations(lowering.function())
        new = self.compile(None)
        cells = dict(zip(code.co_freevars, original.__closure__ or (), strict=True))
        closure = tuple(cells[name] for name in new.co_freevars)
        self.function = FunctionType(new, original.__globals__, closure=closure)
        vars(self.function)["_checker_recompile"] = self.compile

    def compile(self, rewrite: Rewrite | None) -> CodeType:
        """The code of the plain function, after any rewrite. Its module gives it its scopes."""
        code, lowered = self._code, copy.deepcopy(self._lowered)
        if rewrite:
            rewrite(lowered, source.parse(self._source)).visit(lowered)
        module = source.new_tree(self._source)
        _Replacing(self._definition(module), lowered).visit(module)
        body, flags = ast.fix_missing_locations(module).body, source.future_flags(code)
        found = source.code_table(source.compiled(body, code.co_filename, flags))
        return found[code.co_name, code.co_firstlineno][0]

    def _definition(self, module: ast.Module) -> ast.AsyncFunctionDef:
        found = (x for x in ast.walk(module) if isinstance(x, ast.AsyncFunctionDef))
        return next(x for x in found if source.first_line(x) == self._code.co_firstlineno)


class _Replacing(ast.NodeTransformer):
    """Puts one node in the place of another."""

    def __init__(self, old: ast.AST, new: ast.AST) -> None:
        self._old, self._new = old, new

    def visit(self, node: ast.AST) -> Any:
        return self._new if node is self._old else self.generic_visit(node)


class _Lowering:
    """The translation of one function. It takes that function's tree apart."""

    def __init__(
        self, tree: ast.AsyncFunctionDef, awaits: dict[int, Await], first: str, reader: AwaitReader
    ) -> None:
        self._tree, self._awaits, self._first = tree, awaits, first
        self._head = ast.Pass(
            lineno=tree.lineno, col_offset=0, end_lineno=tree.lineno, end_col_offset=0
        )
        self._body = tree.body[ast.get_docstring(tree) is not None :]
        self._constants = list(self._take_constants(reader))
        names = reader.variables.difference(*map(stored_in, self._constants))
        analysis = LiveVariables(tree).at
        self.live: dict[int, set[str]] = {}  # the variables that each wait saves, by its line
        for line, each in awaits.items():
            again = [x.value for x in each.given(AT_EACH_TRY)] if each.wait else [each.call.func]
            live = analysis[each.node].union(*map(read_by, again))
            needs_first = self._constants or "super" in live
            self.live[line] = (live | {first} if needs_first else live) & names

    def _take_constants(self, reader: AwaitReader) -> Iterator[ast.stmt]:
        """Removes the first statements if they only name constants, as `me = self.id.index` does.

        They run again in every step, so their variables are no part of the state.
        """
        nodes = list(ast.walk(self._tree))
        stores = [x.id for x in nodes if type(x) is ast.Name and type(x.ctx) is not ast.Load]
        stores += [*bound_without_name(nodes), *(x.arg for x in nodes if type(x) is ast.arg)]
        known: set[str] = set()
        has_self = self._first == "self" and stores.count("self") == 1
        while has_self and self._body and isinstance(first := self._body[0], ast.Assign):
            targets = (x for each in first.targets for x in ast.walk(each))
            is_plain = all(isinstance(x, ast.Name | ast.Tuple | ast.Store) for x in targets)
            is_once = all(stores.count(name) == 1 for name in stored_in(first))
            if not (is_plain and is_once and _is_constant(first.value, known, reader)):
                return
            known |= stored_in(first)
            yield self._body.pop(0)

    def opening(self) -> int:
        """The line of the wait with which the code begins, unless that wait sends. Or else 0."""
        *_, block = self._body, *self._endless_loops()
        first = self._wait_of(block[0]) if block else None
        return first.node.lineno if first and first.wait and "to" not in first.arguments else 0

    def closing(self) -> int:
        """The line of a pause after which the code goes on as it began. Or else 0."""
        *_, block = [], *self._endless_loops()
        match block:
            case [*_, ast.Expr(ast.Await(lineno=line))] if self._awaits[line].wait == "pause":
                return line
        return 0

    def _endless_loops(self) -> Iterator[list[ast.stmt]]:
        """The bodies of the `while True` loops with which the code begins."""
        block = self._body
        while block and isinstance(block[0], ast.While) and is_true(block[0].test):
            yield (block := block[0].body)

    def function(self) -> ast.FunctionDef:
        """The plain function. It loads its parameters, or else what its last wait saved."""
        body = self._block(self._body)
        names = {x.arg for x in ast.iter_child_nodes(self._tree.args) if isinstance(x, ast.arg)}
        names = names.union(*self.live.values())
        loads = [
            f"if {name!r} in {FRAME}.variables: {name} = {FRAME}.variables[{name!r}]"
            for name in sorted(names - {self._first})
        ]
        new: Any = self._code(f"def {self._tree.name}({self._first}, {FRAME}): pass")[0]
        new.body = [
            *self._code("\n".join([f"{_AT} = {FRAME}.at", *loads])),
            *self._constants,
            *body,
        ]
        # Code is known by its first line, which is that of its first decorator.
        new.decorator_list = [
            ast.copy_location(ast.Constant(None), x) for x in self._tree.decorator_list[:1]
        ]
        return new  # type: ignore[no-any-return]

    def _block(self, block: Sequence[ast.stmt]) -> list[ast.stmt]:
        lowered: list[ast.stmt] = []
        for waits, group in groupby(block, lambda each: bool(self._lines([each]))):
            if waits:
                lowered += [new for each in group for new in self._statement(each)]
            else:
                guard: Any = self._code(f"if not {_AT}: pass")[0]
                guard.body = list(group)
                lowered.append(guard)
        return lowered

    def _statement(self, statement: ast.stmt) -> list[ast.stmt]:
        """Lowers a statement that has a wait somewhere in it."""
        wait = self._wait_of(statement)
        if wait and isinstance(statement, ast.While):
            leave: Any = statements("if not None: break", statement)[0]
            leave.test.operand = statement.test
            statement.test, statement.body = ast.Constant(True), [leave, *statement.body]
        elif wait:
            result = ast.copy_location(ast.Name(_RESULT, ast.Load()), wait.node)
            _Replacing(wait.node, result).visit(statement)
            return [self._wait(wait), *self._block([statement])]
        match statement:
            case ast.For():
                return self._block(self._as_while(statement))
            case ast.Match():
                return self._block(self._as_ifs(statement))
            case ast.If() | ast.While():
                inside: Any = self._code(f"{_AT} in {self._lines(statement.body)} if {_AT} else 0")[
                    0
                ]
                inside.value.orelse = statement.test
                statement.test = inside.value
        assert isinstance(statement, ast.If | ast.While | ast.Try)
        statement.body, statement.orelse = (
            self._block(statement.body),
            self._block(statement.orelse),
        )
        return [statement]

    def _wait(self, wait: Await) -> ast.stmt:
        line, call = wait.node.lineno, wait.call
        if wait.wait:
            begin = _call(
                f"begin_{wait.wait}" if "to" in wait.arguments else "begin",
                [],
                wait.given(AT_FIRST),
            )
            resume = _call(wait.wait, [], wait.given(AT_EACH_TRY))
        else:
            begin = _call("call", [call.func, *call.args], call.keywords)
            resume = _call("resume", [copy.deepcopy(call.func)], [])
        saves = "".join(
            f"        try: {FRAME}.save({name!r}, {name})\n        except NameError: pass\n"
            for name in sorted(self.live[line])
        )
        text = f"""if {_AT} in (0, {line}):
    {_RESULT} = 0 if {_AT} else 0
    if {FRAME}.is_waiting:\n{saves}        return {FRAME}.suspend({line})
    {_AT} = 0"""
        guard: Any = statements(text, wait.node)[0]
        for node in guard, *ast.walk(guard.test):  # so that a wait that is skipped has not "run"
            ast.copy_location(node, self._head)
        choice = guard.body[0].value
        choice.body, choice.orelse = (ast.copy_location(x, wait.node) for x in (resume, begin))
        return guard  # type: ignore[no-any-return]

    def _as_while(self, loop: ast.For) -> list[ast.stmt]:
        rest = f"{REST}{loop.lineno}__"
        for line in self._lines(loop.body):
            self.live[line].add(rest)
        text = (
            f"{rest} = {FRAME}.items(0)\nwhile {rest}:\n    _ = {rest}[0]\n    {rest} = {rest}[1:]"
        )
        first: Any
        new: Any
        first, new = statements(text, loop.iter)
        first.value.args, new.body[0].targets = [loop.iter], [loop.target]
        new.body, new.orelse = new.body + loop.body, loop.orelse
        return [first, new]

    def _as_ifs(self, statement: ast.Match) -> list[ast.stmt]:
        """Separates the choice of a case from its body, so that resuming matches nothing again."""
        chain: list[ast.stmt] = []
        for number, case in enumerate(statement.cases, 1):
            branch: Any = self._code(f"if {_CASE} == {number}: pass")[0]
            branch.body, branch.orelse, chain = case.body, chain, [branch]
            case.body = statements(f"{_CASE} = {number}", case.pattern)
        return [*self._code(f"{_CASE} = 0"), statement, *chain]

    def _wait_of(self, statement: ast.stmt) -> Await | None:
        """The wait of a simple statement, or the one in the first line of a compound statement."""
        parts = (x for x in ast.iter_child_nodes(statement) if isinstance(x, ast.expr))
        return next((self._awaits[line] for line in self._lines(list(parts))), None)

    def _lines(self, nodes: Sequence[ast.AST]) -> tuple[int, ...]:
        return tuple(x.lineno for node in nodes for x in ast.walk(node) if type(x) is ast.Await)

    def _code(self, text: str) -> list[ast.stmt]:
        """Statements that belong to no line of the function's body."""
        return statements(text, self._head)


def _call(method: str, arguments: list[ast.expr], keywords: list[ast.keyword]) -> ast.Call:
    return ast.Call(
        ast.Attribute(ast.Name(FRAME, ast.Load()), method, ast.Load()), arguments, keywords
    )


def _is_constant(node: ast.expr, known: set[str], reader: AwaitReader) -> bool:
    """Whether an expression always gives the same value, and one that nothing can change."""
    match node:
        case ast.Attribute(ast.Name("self"), name):
            return name in ("id", "others")
        case ast.Attribute(owner, "index"):
            return _is_constant(owner, known, reader)
        case ast.Name(name):
            return name in known or type(reader.outside_value(node)) in (int, str)
    parts = (each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))
    return isinstance(node, _CONSTANT_NODES) and all(_is_constant(x, known, reader) for x in parts)
