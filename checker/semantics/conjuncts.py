"""Finds the part of a false property that made it false, from the records of one evaluation.

A frame has only the latest value of each expression. That is enough, as the search goes from a
result to the operands that Python evaluated last. No truth value is computed a second time.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum
from itertools import islice
from typing import Any, NamedTuple, TypedDict

from checker.language.declare import SAFETY, MethodKind
from checker.language.errors import Location
from checker.language.ids import Id
from checker.language.show import LONGEST_VALUE, abridged, printable, show
from checker.language.source import parse
from checker.language.spec import Node, Spec, because, listening
from checker.language.system import Property
from checker.semantics.instrument import Evaluation, Frame, instrumented, items_of, targets
from checker.semantics.reads import View
from checker.semantics.runner import Runner

_MOST_DEPTH, _MOST_CONJUNCTS = 8, 12  # of calls, and in a report; a helper may be recursive
_SUBJECTS, _RETURN = ("self", "before"), "return "
Field = tuple[Id | None, str]  # a node, or None for the spec, and a name


class Conjunct(TypedDict):
    """An expression that made a property false. A node among its values is given as its id."""

    file: str
    line: int
    source: str
    value: bool  # True if the property needed it to be false, as under `not`
    bound: dict[str, Any]  # by the `all`, `any` and `for` around it
    operands: dict[str, Any]  # by their source
    parts: list["Conjunct"]  # why it has that value, such as the false part of a helper


class Diagnosis(NamedTuple):
    """The conjuncts that made a property false, and the fields that they use."""

    conjuncts: tuple[Conjunct, ...] = ()
    fields: frozenset[Field] = frozenset()


def diagnose(runner: Runner, prop: Property, after: View, before: View | None) -> Diagnosis:
    """Says why a safety property, a `proper_end` or a constraint is false, if that is known."""
    method = prop.method
    if method.origin or method.kind not in (*SAFETY, MethodKind.PROPER_END, MethodKind.CONSTRAINT):
        return Diagnosis()
    wanted: set[int] = set()
    try:
        for _ in range(2):  # the first evaluation learns which values the second has to copy
            evaluation = Evaluation(wanted)
            if not (found := instrumented(method.function, evaluation)):
                return Diagnosis()
            copy = prop._replace(method=replace(method, function=found[0]))
            with listening():
                value = runner.evaluate(copy, after, before)
            if value is not False or evaluation.is_too_long:
                return Diagnosis()
            search = _Search(found[1], wanted := set(), fields := set[Field]())
            conjuncts = search.function(False)
        if not (definition := instrumented(method.definition, evaluation)):
            return Diagnosis()
        conjuncts = _unwrapped(conjuncts, definition[1])
        if all(_repeats(each, definition[1]) for each in conjuncts):
            return Diagnosis()
    except Exception:  # the verdict is known by now, and must not be lost for its explanation
        return Diagnosis()
    return Diagnosis(tuple(conjuncts), frozenset(fields))


def _unwrapped(conjuncts: list[Conjunct], frame: Frame) -> list[Conjunct]:
    """The conjuncts without the calls by which a decorator's wrappers reach the property."""
    tree, file = frame.function.tree, frame.function.file
    lines = range(tree.lineno, (tree.end_lineno or 0) + 1)
    for each in conjuncts:
        if each["bound"] or (each["file"] == file and each["line"] in lines):
            return conjuncts
    return [x for each in conjuncts for x in _unwrapped(each["parts"], frame) or [each]]


def _repeats(conjunct: Conjunct, frame: Frame) -> bool:
    """Whether a conjunct is the whole of a one-line property, and so tells the reader nothing."""
    is_huge = any(len(show(each)) > LONGEST_VALUE for each in conjunct["operands"].values())
    if conjunct["bound"] or conjunct["parts"] or is_huge:
        return False
    match frame.function.tree.body:
        case [ast.Return(whole)] | [ast.Expr(ast.Constant()), ast.Return(whole)] if whole:
            pass
        case ast.expr() as whole:
            pass
        case _:
            return False
    match whole:
        case ast.BoolOp(ast.Or(), [first, ast.Call(ast.Name("because"))]):
            whole = first
        case ast.Call(ast.Name("bool"), [first]):
            whole = first
    is_one_line = whole.lineno == whole.end_lineno
    source = conjunct["source"].removeprefix(_RETURN)
    return is_one_line and source == _source(_without_not(whole), frame)


class Statement(NamedTuple):
    """One conjunct as text."""

    depth: int  # how many conjuncts it is a part of
    place: str
    source: str
    value: bool
    values: dict[str, str]  # of its variables and operands, but for those that are shown above it

    @property
    def headline(self) -> str:
        outcome = "reached" if self.source.startswith(_RETURN) else str(self.value).lower()
        return f"{self.place}: {self.source} is {outcome}"

    def __str__(self) -> str:
        values = ", ".join(f"{name} = {value}" for name, value in self.values.items())
        return f"{self.headline}{values and ', with '}{values}."


def statements(conjuncts: Sequence[Conjunct]) -> list[Statement]:
    """The conjuncts as text, each before its parts."""
    found, latest = [], dict[str, str]()
    beside = values_in(conjuncts)
    for depth, each in islice(_walk(conjuncts), _MOST_CONJUNCTS):
        values = {}
        for name, value in (*each["bound"].items(), *each["operands"].items()):
            text = abridged(value, [*each["operands"].values(), *beside])
            if latest.get(name) != text:
                values[printable(name)] = latest[name] = text
        place = printable(Location(each["file"], each["line"]).short)
        found.append(Statement(depth, place, printable(each["source"]), each["value"], values))
    return found


def values_in(conjuncts: Sequence[Conjunct]) -> list[Any]:
    """The values of all the variables and operands."""
    return [x for _, each in _walk(conjuncts) for x in (each["operands"] | each["bound"]).values()]


def _walk(conjuncts: Sequence[Conjunct], depth: int = 0) -> Iterator[tuple[int, Conjunct]]:
    for each in conjuncts:
        yield depth, each
        yield from _walk(each["parts"], depth + 1)


class _Search(NamedTuple):
    """The search in one frame. It adds to `wanted` and `fields` what its conjuncts use."""

    frame: Frame
    wanted: set[int]
    fields: set[Field]
    depth: int = 0
    earlier: Sequence[ast.stmt] = ()  # the statements before the `return`, in the blocks around it

    def function(self, truth: bool) -> list[Conjunct]:
        """Why the function returned a value with this truth."""
        tree = self.frame.function.tree
        if isinstance(tree, ast.Lambda):
            return [self.expression(tree.body, truth)]
        paths = {value: path for value, path in _returns(tree) if id(value) in self.frame.records}
        if not paths:
            return []
        result = self._latest(list(paths))
        earlier = [x for _, block, child in paths[result] for x in block[: block.index(child)]]
        search = self._replace(earlier=earlier)
        if not self._is_constant(result):
            found = [search.expression(result, truth)]
        else:
            tests = _conditions(paths[result], truth)
            found = [search.expression(*each) for each in tests]
            if not _is_decided(paths[result], truth):
                source = repr(result.value) if isinstance(result, ast.Constant) else "because(...)"
                found.append(self._conjunct(result, truth, [], _RETURN + source))
        loops = [x for x, block, _ in paths[result] if isinstance(x, ast.For) and block is x.body]
        return [self._within(loops, found[0]), *found[1:]]

    def expression(self, node: ast.expr, truth: bool) -> Conjunct:
        """The smallest part of an expression that is enough to give it this truth."""
        inner = self.frame.inner.get(id(node))
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return self.expression(operand, not truth)
            case ast.NamedExpr(value=value):
                return self.expression(value, truth)
            case ast.Call(function, [value]) if self._of(function) is bool and self._end(value):
                return self.expression(value, truth)
            case ast.Name() if definition := self._definition(node):
                return self.expression(definition, truth)
            case ast.BoolOp(op, values) if isinstance(op, ast.Or) == truth:
                return self.expression(self._latest(values), truth)
            case ast.BoolOp(op, values):
                return self._every(op, [x for x in values if not self._is_constant(x)], node, truth)
            case ast.IfExp(test, body, otherwise):
                branch = self._latest([body, otherwise])
                if self._is_constant(branch):
                    return self.expression(test, branch is body)
                return self.expression(branch, truth)
            case ast.Compare(left, ops, rights) if not truth and len(ops) > 1:
                at = rights.index(self._latest(rights))
                link = ast.Compare([left, *rights][at], [ops[at]], [rights[at]])
                return self._conjunct(node, truth, [link.left, rights[at]], ast.unparse(link))
            case ast.Call() if inner and self._is_quantifier(node):
                search = self._replace(frame=inner)
                item = search._latest(items_of(node))
                loops = getattr(node.args[0], "generators", [])
                if not search._is_constant(item):
                    return search._within(loops, search.expression(item, truth))
                return search._within(loops, self._conjunct(node, truth, [node]))
        found = self._conjunct(node, truth, [node])
        if inner and type(self._of(node)) is bool and self.depth < _MOST_DEPTH:
            helper = _Search(inner, self.wanted, self.fields, self.depth + 1)
            found["parts"] = helper.function(truth)
        return found

    def _every(
        self, op: ast.boolop, values: list[ast.expr], node: ast.BoolOp, truth: bool
    ) -> Conjunct:
        """A false `or` or a true `and`, to which every operand contributes."""
        if len(values) == 1:
            return self.expression(values[0], truth)
        source = ast.unparse(ast.BoolOp(op, values)) if 0 < len(values) < len(node.values) else ""
        whole = self._conjunct(node, truth, [], source)
        for value in values:
            part = self.expression(value, truth)
            if part["bound"] or part["source"] != _source(_without_not(value), self.frame):
                whole["parts"].append(part)
            else:
                whole["operands"] |= part["operands"]
                whole["parts"] += part["parts"]
        return whole

    def _conjunct(
        self, node: ast.expr, truth: bool, operands: Sequence[ast.expr], source: str = ""
    ) -> Conjunct:
        start, end, value = self.frame.records[id(node)]
        values: dict[str, Any] = {}
        for each in (x for operand in operands for x in self._operands(operand, set())):
            # A record from before the start belongs to an earlier turn of a loop.
            if start < self._end(each) <= end and not (each is node and type(value) is bool):
                values |= self._value(each)
        return Conjunct(
            file=self.frame.function.file,
            line=(operands[0] if operands else node).lineno,
            source=source or _source(node, self.frame),
            value=truth,
            bound={},
            operands=values,
            parts=[],
        )

    def _operands(
        self, node: ast.AST, local: set[str], is_base: bool = False
    ) -> Iterator[ast.expr]:
        """The parts of an expression whose values a reader needs.

        They leave out what depends on the `local` variables of a comprehension. Of `a.log[i]`,
        they leave out the base `a.log`.
        """
        if isinstance(node, ast.Lambda | ast.JoinedStr):
            return
        is_fixed = local.isdisjoint(x.id for x in ast.walk(node) if isinstance(x, ast.Name))
        if hasattr(node, "generators"):
            local = local | {each.id for each in targets(node)}
        if isinstance(node, ast.Name):
            is_base = node.id in _SUBJECTS or (is_base and not isinstance(self._of(node), Node))
        is_shown = not (is_base or isinstance(node, ast.Tuple | ast.BoolOp | ast.NamedExpr))
        if is_fixed and is_shown and isinstance(node, ast.expr):
            yield node
        match node:
            case ast.Attribute(base, name) if is_fixed and isinstance(self._of(base), Node | Spec):
                self.fields.add((getattr(self._of(base), "id", None), name))
        for child in ast.iter_child_nodes(node):
            is_part = isinstance(node, ast.Attribute | ast.Subscript) and child is node.value
            is_value = is_fixed and not callable(self._of(node))
            yield from self._operands(child, local, is_part and is_value)

    def _within(self, loops: Sequence[ast.For | ast.comprehension], found: Conjunct) -> Conjunct:
        """Adds the variables of the loops around a conjunct."""
        names = (x for loop in loops for x in targets(loop.target) if x.id != "_")
        bound = {k: v for x in names for k, v in self._value(x).items()} | found["bound"]
        operands = found["operands"].items()
        found["bound"] = bound
        found["operands"] = {
            k: v for k, v in operands if k not in bound or show(bound[k]) != show(v)
        }
        return found

    def _value(self, node: ast.expr) -> dict[str, Any]:
        """The source and the value of an expression, unless the source says as much."""
        self.wanted.add(end := self._end(node))
        source, copies = _source(node, self.frame), self.frame.evaluation.copies
        is_literal = not any(isinstance(each, ast.Name) for each in ast.walk(node))
        if is_literal or end not in copies:
            return {}
        is_member = isinstance(copies[end], Enum) and source.endswith(f".{copies[end].name}")
        return {} if is_member else {source: copies[end]}

    def _definition(self, name: ast.Name) -> ast.expr | None:
        """The expression of a local bool that is assigned in one place, on the way to here."""
        is_single = [x.id for x in targets(self.frame.function.tree)].count(name.id) == 1
        for statement in self.earlier if is_single and type(self._of(name)) is bool else ():
            match statement:
                case ast.Assign([ast.Name(x)], value) | ast.AnnAssign(ast.Name(x), _, value):
                    if x == name.id and value and self._end(value) < self._end(name):
                        return value if self._of(value) is self._of(name) else None
        return None

    def _is_quantifier(self, call: ast.Call) -> bool:
        return self._of(call.func) is all or self._of(call.func) is any

    def _is_constant(self, node: ast.expr) -> bool:
        is_reason = isinstance(node, ast.Call) and self._of(node.func) is because
        return is_reason or isinstance(node, ast.Constant)

    def _of(self, node: ast.AST) -> Any:
        record = self.frame.records.get(id(node))
        return record.value if record else None

    def _end(self, node: ast.expr) -> int:
        record = self.frame.records.get(id(node))
        return record.end if record else 0

    def _latest(self, nodes: Sequence[ast.expr]) -> ast.expr:
        return max(nodes, key=self._end)


def _source(node: ast.expr, frame: Frame) -> str:
    """An expression as it was written, on one line."""
    lines = [each.encode() for each in frame.function.lines[node.lineno - 1 : node.end_lineno]]
    lines[-1] = lines[-1][: node.end_col_offset]
    lines[0] = lines[0][node.col_offset :]
    text = "\n".join(each.decode().strip() for each in lines)
    if len(lines) == 1:
        return text
    text = re.sub(r"(?<=[(\[{])\n|\n(?=[)\]}])", "", text).replace("\n", " ")
    match parse(f"({text})").body:
        case [ast.Expr(joined)] if ast.dump(joined) == ast.dump(node):
            return text
    return ast.unparse(node)  # it has a comment, or a string of several lines


def _without_not(node: ast.expr) -> ast.expr:
    while isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        node = node.operand
    return node


# From the outside in: a compound statement, one of its blocks, and a statement of that block.
_Path = tuple[tuple[ast.AST, list[Any], ast.AST], ...]


def _returns(node: ast.AST, path: _Path = ()) -> Iterator[tuple[ast.expr, _Path]]:
    """The value of each `return`, with the path to it."""
    if isinstance(node, ast.Return) and node.value:
        yield node.value, path
    for name in "body", "orelse", "finalbody", "handlers", "cases":
        for child in (block := getattr(node, name, [])):
            yield from _returns(child, (*path, (node, block, child)))


def _conditions(path: _Path, truth: bool) -> Iterator[tuple[ast.expr, bool]]:
    """The tests that led to the `return` of a constant, each with the truth that it had.

    They are those around it, and those that would have returned the opposite.
    """
    for parent, block, child in path:
        is_near = parent is path[-1][0] or _is_guard(parent, truth)
        if isinstance(parent, ast.If) and (block is parent.body or is_near):
            yield parent.test, block is parent.body
        yield from ((x.test, False) for x in block[: block.index(child)] if _is_guard(x, truth))


def _is_decided(path: _Path, truth: bool) -> bool:
    """Whether a test leads straight to a `return`. None does after a loop, or in a `case`."""
    parent, block, last = path[-1]
    compounds = [x for x in block[: block.index(last)] if hasattr(x, "body")]
    return _is_guard(compounds[-1], truth) if compounds else isinstance(parent, ast.If)


def _is_guard(node: ast.AST, truth: bool) -> bool:
    """Whether this is an `if` that returns the opposite of this truth value."""
    match node:
        case ast.If(body=[ast.Return(ast.Constant(value))]):
            return bool(value) != truth
    return False
