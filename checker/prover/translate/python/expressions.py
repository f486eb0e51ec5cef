"""The layer of the interpreter that evaluates expressions."""

import ast
import builtins
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from checker.language.errors import Location
from checker.language.spec import because
from checker.prover.logic.build import and_, linear, not_, or_
from checker.prover.logic.terms import FALSE, TRUE, Term
from checker.prover.translate.errors import OutsideSubset, UndefinedName, located_at
from checker.prover.translate.python import (
    attributes,
    comparisons,
    execution,
    frames,
    library,
    lvalues,
    methods,
    operators,
    text,
    unpacking,
)
from checker.prover.translate.python.checkpoints import Checkpoint
from checker.prover.translate.python.dependence import Accumulation
from checker.prover.translate.python.execution import HOLDS_NAMED, NAMED, Contained, Executor
from checker.prover.translate.python.frames import LEFT_OVER, UNBOUND, Frame, Local, LValue, Refused
from checker.prover.translate.python.indexing import get_item, get_slice
from checker.prover.translate.symbolic import shapes, streams
from checker.prover.translate.symbolic.shapes import DictOf, RecordOf, SeqOf, SetOf, Token, UnionOf
from checker.prover.translate.symbolic.streams import Closure, ItemStream, Operand
from checker.prover.translate.symbolic.values import NO_VALUE, NONE, Value, boolean, either, number

_ACCUMULATING = {"add": "|", "update": "|", "discard": "-", "difference_update": "-"}


@dataclass
class Expressions(Executor):
    """Adds frames, names, attributes, operators and the syntax of calls to the executor.

    `evaluate` finds the method for a node of the syntax tree by its class, as `_BinOp` for
    `ast.BinOp`.
    """

    def __post_init__(self) -> None:
        self.frames: list[Frame] = []

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    def bind(self, target: ast.expr, operand: Operand) -> None:
        raise NotImplementedError

    def closure(self, node: ast.Lambda | ast.FunctionDef) -> Closure:
        raise NotImplementedError

    @contextmanager
    def at(self, node: ast.expr | ast.stmt) -> Iterator[None]:
        """Makes this node's line the location of the exceptions and refusals in the block."""
        saved = self.where
        self.where = Location(self.frame.function.__code__.co_filename, node.lineno)
        with located_at(self.where):
            yield
        self.where = saved

    def evaluate(self, node: ast.expr) -> Operand:
        with self.at(node):
            if isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
                return self.narrow(lvalues.take(self, self.locate(node)))
            if not (handler := getattr(self, f"_{type(node).__name__}", None)):
                raise OutsideSubset(
                    f"A proof cannot use `{ast.unparse(node)}`. Write it another way."
                )
            start = len(self.reads)
            operand = self.narrow(handler(node))
        if isinstance(operand, ItemStream) and operand.once:
            operand.once.reads = operand.once.reads.union(self.reads[start:])
        if isinstance(operand, Value) and shapes.is_mutable(operand.shape):
            return operand._replace(origins=operand.origins | {self.token()})
        return operand

    def evaluate_all(self, nodes: Sequence[ast.expr]) -> list[Operand]:
        operands = [self.evaluate(node) for node in nodes]
        for operand in operands:
            self.expect_current(operand)
        return operands

    def test(self, node: ast.expr) -> Term:
        """The truth of an expression. This spares merging the operands of `and` and `or`."""
        if isinstance(node, ast.BoolOp):
            first, rest = self.test(node.values[0]), partial(self.test, _rest(node))
            is_and = isinstance(node.op, ast.And)
            goes_on = first if is_and else not_(first)
            second = self.branch(goes_on, lambda: boolean(rest()), lambda: NO_VALUE).as_value()
            return (and_ if is_and else or_)(first, *second.leaves)
        with self.at(node):
            return self.truth(self.evaluate(node))

    def branch(
        self, test: Term, then: Callable[[], Operand], otherwise: Callable[[], Operand]
    ) -> Operand:
        """Runs both sides of a branch, and merges their variables and their results."""
        if self.knows(test) or self.knows(not_(test)):
            return then() if self.knows(test) else otherwise()
        frame, start, variables = self.frame, self.reached, self.frame.variables
        on_true, on_false = and_(start, test), and_(start, not_(test))
        frame.variables, self.reached = dict(variables), on_true
        this, these, here = then(), frame.variables, self.reached
        frame.variables, self.reached = dict(variables), on_false
        that, those, there = otherwise(), frame.variables, self.reached
        self.reached = start if here is on_true and there is on_false else or_(here, there)
        if FALSE in (here, there):  # one side never gets to its end
            frame.variables = those if here is FALSE else these
            return that if here is FALSE else this
        frame.variables = frames.merge_variables(test, these, those)
        return streams.merge_operands(test, this, that)

    def rejoin(self, jumps: list[tuple[Term, frames.Variables]]) -> None:
        """Merges the paths that took a `break` or a `continue` into the running one."""
        while jumps:
            reached, variables = jumps.pop()
            if self.reached is not FALSE:
                variables = frames.merge_variables(reached, variables, self.frame.variables)
            self.frame.variables, self.reached = variables, or_(self.reached, reached)

    # Names, attributes and items

    def locate(self, node: ast.expr) -> LValue:
        """Evaluates an expression to an lvalue, without counting that as a read."""
        match node:
            case ast.Name(name):
                return self._locate_name(name)
            case ast.Attribute(ast.Call(ast.Name("super"), [], []), name):
                return LValue(self._inherited(name))
            case ast.Attribute(owner, name):
                return self.locate_attribute(self.locate_present(owner), name)
            case ast.Subscript(container, ast.Slice(low, high, None)):
                whole = self.evaluate(container)
                ends = [self.evaluate(end) if end else None for end in (low, high)]
                self.expect_current(whole)
                return LValue(self._new(get_slice(self, whole, *ends)))
            case ast.Subscript(container, key):
                return self._locate_item(self.locate_present(container), self.evaluate(key))
            case ast.Call(ast.Attribute(container, "setdefault"), [key, _], []):
                if _is_plain(container) and _is_plain(key):
                    self.evaluate(node)
                    with self.lazily():  # They are evaluated again, so they must have no effect.
                        found = self.locate_present(container), self.evaluate(key)
                    return self._locate_item(*found)
        return LValue(self.evaluate(node))

    def _new(self, operand: Operand) -> Operand:
        if isinstance(operand, Value) and shapes.is_mutable(operand.shape):
            operand = methods.copy(self, operand)
            return operand._replace(origins=operand.origins | {self.token()})
        return operand

    def locate_present(self, node: ast.expr) -> LValue:
        lvalue = self.locate(node)
        if isinstance(lvalue.value.shape, UnionOf):
            return lvalue._replace(value=self.present(lvalue.value))
        return lvalue

    def _locate_name(self, name: str) -> LValue:
        _expect_unmangled(name)
        if not (frame := self.frame.owner(name)):
            return LValue(self._outside(name))
        operand = frame.variables[name]
        if isinstance(operand, Refused):
            raise operand.cause or OutsideSubset(operand.reason)
        if isinstance(operand, Value) and operand.origins & self.stale and _is_owned(operand):
            # Only this variable can have changed it, in one branch of several.
            renewed = operand.origins - self.stale | {self.token()}
            operand = frame.variables[name] = operand._replace(origins=renewed)
        if isinstance(operand, Value) and any(case == UNBOUND for _, case in operand.cases()):
            for guard, case in operand.cases():
                if case == UNBOUND:  # By the time that Python runs a generator, it may be set.
                    self.fail_if(guard, f"reads {name} before it is set", is_real=not self.is_lazy)
            operand = either([way for way in operand.cases() if way[1] != UNBOUND])
        operand = self.narrow(operand)
        if isinstance(operand, Value) and any(case == LEFT_OVER for _, case in operand.cases()):
            raise OutsideSubset(
                f"{name} comes from an iteration of a loop. Set it before the loop."
            )
        return LValue(operand, Local(frame, name))

    def _outside(self, name: str) -> Value:
        function = self.frame.function
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        try:
            if name in cells:
                return attributes.constant(self, cells[name].cell_contents)
            return attributes.constant(self, (vars(builtins) | function.__globals__)[name])
        except (KeyError, ValueError):
            raise UndefinedName(f"{name} is not defined. Define or import it.") from None

    def _inherited(self, name: str) -> Operand:
        code = self.frame.function.__code__
        if self.frame.parent or "__class__" not in code.co_freevars or not code.co_argcount:
            raise OutsideSubset("super() is not directly in a method. Move it there.")
        instance = self._locate_name(code.co_varnames[0]).value.as_value()
        is_spec = isinstance(instance.known, Token)
        cls = self.state.vocabulary.system.spec if is_spec else library.class_of(instance)
        after = self._outside("__class__").known
        if not isinstance(after, type) or after not in cls.__mro__:
            raise execution.cannot("use super() on", instance)
        return attributes.member(self, instance, cls, name, after)

    def locate_attribute(self, owner: LValue, name: str) -> LValue:
        _expect_unmangled(name)
        shape = owner.value.shape
        if owner.root and isinstance(shape, RecordOf) and name in shapes.field_names(shape.cls):
            return lvalues.step_into(self, owner, name)
        operand = lvalues.take(self, owner)
        field = attributes.field_of(self, operand, name)
        return field or LValue(attributes.attribute(self, operand, name))

    def _locate_item(self, container: LValue, key: Operand) -> LValue:
        self.expect_current(container.whole)
        lvalues.expect_unchanged(self, container)
        is_plain = isinstance(container.value.shape, RecordOf | SeqOf | DictOf)
        if container.root and is_plain and not isinstance(key.shape, UnionOf):
            return lvalues.step_into(self, container, key)
        return LValue(get_item(self, lvalues.take(self, container), key))

    # Calls

    def _Call(self, node: ast.Call) -> Operand:
        if any(each.arg is None for each in node.keywords):
            raise OutsideSubset("A proof cannot pass arguments with **. Name each one.")
        match node.func:
            case ast.Attribute(owner, name) if not _is_super(owner):
                lvalue = self.locate_present(owner)
                if method := methods.writer(lvalue.value, name):
                    return self._change(lvalue, name, method, node)
                if name == "get" and isinstance(lvalue.value.shape, DictOf) and _has_key(node):
                    return self._get(lvalue, node)
                function = lvalues.take(self, self.locate_attribute(lvalue, name))
            case _:
                function = self.evaluate(node.func)
        if function.known is because and not self.is_step:
            return self._because(function, node)
        args, keywords = self._arguments(node)
        return self.call(function, *args, **keywords)

    def _because(self, function: Operand, node: ast.Call) -> Operand:
        """Counts a reason that is outside the subset as raising, since it might.

        That loses nothing where the call makes the property false, as an exception does too.
        """
        checkpoint = Checkpoint(self, self.frame)
        try:
            args, keywords = self._arguments(node)
            return self.call(function, *args, **keywords)
        except UndefinedName:
            raise
        except OutsideSubset:
            checkpoint.restore()
            self.fail("gives a reason that may raise")
            return boolean(FALSE)

    def _get(self, lvalue: LValue, node: ast.Call) -> Operand:
        args, keywords = self._arguments(node)
        get = attributes.attribute(self, self._for_key(lvalue, args[0]), "get")
        return self.call(get, *args, **keywords)

    def _for_key(self, lvalue: LValue, key: Operand) -> Operand:
        """Reads one key of a dict, so that other iterations of a loop may change the others."""
        lvalues.expect_unchanged(self, lvalue)
        if isinstance(table := lvalue.value, Value) and isinstance(table.shape, DictOf):
            lvalue = lvalue.select(table, key)
        return lvalues.take(self, lvalue)

    def _arguments(self, node: ast.Call) -> tuple[list[Operand], dict[str, Operand]]:
        args: list[Operand] = []
        for each in node.args:
            if isinstance(each, ast.Starred):
                args += unpacking.arguments(self, self.evaluate(each.value))
            else:
                args.append(self.evaluate(each))
        keywords = {str(each.arg): self.evaluate(each.value) for each in node.keywords}
        for operand in *args, *keywords.values():
            self.expect_current(operand)
        return args, keywords

    def _change(
        self, lvalue: LValue, name: str, method: Callable[..., methods.Mutation], node: ast.Call
    ) -> Operand:
        own, (args, keywords) = lvalue.value.as_value(), self._arguments(node)
        attributes.expect_arguments(name, method, [self, own, *args], keywords)
        self.expect_own_variable(lvalue)
        for arg in args:
            self.expect_settled(arg, [lvalue.root, *streams.origins(lvalue.whole)])
        kind = _ACCUMULATING.get(name) if isinstance(own.shape, SetOf) else None
        if kind and lvalues.is_accumulated(self, lvalue):
            for arg in args:
                is_one = name in ("add", "discard")
                members = methods.singleton(arg) if is_one else methods.to_set(self, arg)
                lvalues.accumulate(self, Accumulation(lvalue, kind, self.path, members))
            return NONE
        lvalues.take(self, lvalue)
        new, result = method(self, own, *args)
        lvalues.change(self, lvalue, new)
        if name == "setdefault":  # the entry is still inside
            return lvalues.take(self, lvalues.step_into(self, lvalues.again(self, lvalue), args[0]))
        taken = result.as_value()  # It has left the collection, unless it was in it twice.
        marks = {NAMED} if HOLDS_NAMED in taken.origins else set()
        held = {each for each in taken.origins if isinstance(each, Contained)}
        return taken._replace(origins=taken.origins - own.origins | held | marks)

    def expect_own_variable(self, lvalue: LValue) -> None:
        if isinstance(lvalue.root, Local) and lvalue.root.frame is not self.frame:
            raise OutsideSubset(
                f"{lvalue.root.name} is changed from an inner scope. Use a for loop."
            )

    def _Lambda(self, node: ast.Lambda) -> Operand:
        return self.closure(node)

    # Operators

    def _Constant(self, node: ast.Constant) -> Operand:
        return attributes.constant(self, node.value)

    def _NamedExpr(self, node: ast.NamedExpr) -> Operand:
        if self.frame.is_comprehension:
            raise OutsideSubset(
                "A proof cannot use := in a comprehension. Add `for name in [value]`."
            )
        self.bind(node.target, self.evaluate(node.value))
        return lvalues.take(self, self._locate_name(node.target.id))

    def _IfExp(self, node: ast.IfExp) -> Operand:
        ways = (partial(self.evaluate, way) for way in (node.body, node.orelse))
        return self.branch(self.test(node.test), *ways)

    def _BoolOp(self, node: ast.BoolOp) -> Operand:
        first, is_and = self.evaluate(node.values[0]), isinstance(node.op, ast.And)
        goes_on = self.truth(first) if is_and else not_(self.truth(first))
        stop = boolean(FALSE if is_and else TRUE) if first.shape == shapes.TRUTH else first
        return self.branch(goes_on, partial(self.evaluate, _rest(node)), lambda: self.narrow(stop))

    def _UnaryOp(self, node: ast.UnaryOp) -> Operand:
        if isinstance(node.op, ast.Not):
            return boolean(not_(self.test(node.operand)))
        term = self.integer(self.evaluate(node.operand))
        scale, offset = {ast.USub: (-1, 0), ast.UAdd: (1, 0)}.get(type(node.op), (-1, -1))
        return number(linear([(term, scale)], offset))

    def _BinOp(self, node: ast.BinOp) -> Operand:
        return operators.binary(self, node.op, *self.evaluate_all([node.left, node.right]))

    def _Compare(self, node: ast.Compare) -> Operand:
        if (source := _tested_for_repeats(node)) and self._are_built_in("len", "set"):
            with self.lazily():  # Python evaluates it twice
                differ = library.are_distinct(self, self.evaluate(source))
            return boolean(differ if isinstance(node.ops[0], ast.Eq) else not_(differ))
        return boolean(self._chain(self.evaluate(node.left), node.ops, node.comparators))

    def _are_built_in(self, *names: str) -> bool:
        return all(self._locate_name(name).value.known is vars(builtins)[name] for name in names)

    def _chain(self, left: Operand, ops: list[ast.cmpop], rest: list[ast.expr]) -> Term:
        is_lookup = isinstance(ops[0], ast.In | ast.NotIn) and len(ops) == 1
        right = self._for_key(self.locate(rest[0]), left) if is_lookup else self.evaluate(rest[0])
        self.expect_current(left)
        holds = comparisons.compare(self, ops[0], left, right)
        if len(ops) == 1:
            return holds
        more = partial(self._chain, right, ops[1:], rest[1:])
        later = self.branch(holds, lambda: boolean(more()), lambda: NO_VALUE)
        return and_(holds, *later.as_value().leaves)

    def _JoinedStr(self, node: ast.JoinedStr) -> Operand:
        return text.concatenate(self.evaluate_all(node.values))

    def _FormattedValue(self, node: ast.FormattedValue) -> Operand:
        operand = self.evaluate(node.value)
        if node.conversion != -1:
            text.as_text(self, operand)  # which refuses a class that makes its own text
            operand = text.PROSE
        match node.format_spec:
            case None:
                return text.as_text(self, operand)
            case ast.JoinedStr([ast.Constant(str(style))]):
                return text.formatted(self, operand, style)
        raise OutsideSubset("A proof cannot use a format that is computed. Leave it out.")


def _rest(node: ast.BoolOp) -> ast.expr:
    rest = node.values[1:]
    return ast.copy_location(ast.BoolOp(node.op, rest), rest[0]) if rest[1:] else rest[0]


def _is_owned(value: Value) -> bool:
    return value.origins.isdisjoint((NAMED, HOLDS_NAMED))


def _has_key(call: ast.Call) -> bool:
    return bool(call.args) and not isinstance(call.args[0], ast.Starred)


def _is_super(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", None) == "super"


def _is_plain(node: ast.expr) -> bool:
    """Whether an expression has no call in it, so that it can be evaluated twice."""
    kinds = ast.Name | ast.Attribute | ast.Constant | ast.Tuple | ast.Load
    return all(isinstance(each, kinds) for each in ast.walk(node))


def _tested_for_repeats(node: ast.Compare) -> ast.expr | None:
    """The x of `len(x) == len(set(x))`, a test that is easier to prove without counting."""
    if len(node.ops) == 1 and isinstance(node.ops[0], ast.Eq | ast.NotEq):
        for a, b in itertools.permutations((node.left, node.comparators[0])):
            match a:
                case ast.Call(ast.Name("len"), [x], []) if _is_plain(x):
                    if ast.unparse(b) == f"len(set({ast.unparse(x)}))":
                        return x
    return None


def _expect_unmangled(name: str) -> None:
    if name.startswith("__"):
        raise OutsideSubset(
            f"A proof cannot use {name}, which starts with two underscores. Rename it."
        )
