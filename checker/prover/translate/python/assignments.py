"""The layer of the interpreter that runs assignments and `del`."""

import ast
from dataclasses import dataclass

from checker.prover.logic.build import neg
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.python import library, lvalues, methods, operators
from checker.prover.translate.python.attributes import field_of
from checker.prover.translate.python.calls import Calls
from checker.prover.translate.python.dependence import INDEPENDENT, Accumulation
from checker.prover.translate.python.execution import cannot
from checker.prover.translate.python.frames import Local, LValue
from checker.prover.translate.python.indexing import splice
from checker.prover.translate.python.running_extremes import RunningExtreme, recognize
from checker.prover.translate.python.unpacking import unpack
from checker.prover.translate.symbolic import shapes
from checker.prover.translate.symbolic.shapes import DictOf, RecordOf, SeqOf, SetOf, UnionOf
from checker.prover.translate.symbolic.streams import ItemStream, Operand, origins
from checker.prover.translate.symbolic.values import NONE, Value, number, record


@dataclass
class Assignments(Calls):
    """Adds assignment to every kind of target, augmented assignment and deletion."""

    def _do_Assign(self, node: ast.Assign) -> None:
        target, *more = node.targets
        if self.loops and (form := recognize(node)) and self._keep_extreme(form):
            return
        operand = self.evaluate(node.value)
        if more and (origins(operand) or isinstance(operand, ItemStream)):
            raise OutsideSubset("This gives one collection two names. Make one for each.")
        if isinstance(node.value, ast.Constant) and isinstance(target, ast.Name) and not more:
            lvalue = LValue(NONE, Local(self.frame, target.id))
            if lvalues.is_accumulated(self, lvalue):
                lvalues.accumulate(self, Accumulation(lvalue, "=", self.path, operand.as_value()))
                return
        for target in node.targets:
            self.bind(target, operand)

    def _keep_extreme(self, form: RunningExtreme) -> bool:
        """Accumulates a running extreme, unless each iteration has one of its own."""
        choices = len(self.choices)
        with self.lazily():  # Python evaluates these twice, so they must have no effect.
            lvalue = self.locate(form.holder)
            keys = [self.evaluate(form.key).as_value()] if form.key else []
        shape = lvalue.value.shape
        if self.choices[choices:] or lvalue.selectors or not lvalues.is_accumulated(self, lvalue):
            return False
        if keys:
            entry = lvalue.select(lvalue.value.as_value(), keys[0])
            is_own = self.loops[-1].own_keys(entry)
            if is_own or not isinstance(shape, DictOf) or shape.cls is not dict:
                return False
            shape = shapes.join(shape.value, shapes.NUMBER)
        if shape != shapes.NUMBER or not self._are_built_in(form.function):
            return False
        self.expect_own_variable(lvalue)
        found = self.present(self.evaluate(form.number)).as_value()
        if found.shape not in (shapes.NUMBER, shapes.NEVER):
            raise cannot(f"keep a running {form.function} of", found, hint=INDEPENDENT)
        if shapes.NEVER not in (each.shape for each in (*keys, found)):
            amount = methods.singleton(record(tuple, [*keys, found]))
            change = Accumulation(lvalue, form.function, self.path, amount, form.default)
            lvalues.accumulate(self, change)
        return True

    def _do_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.bind(node.target, self.evaluate(node.value))

    def bind(self, target: ast.expr, operand: Operand) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            stars = (at for at, each in enumerate(target.elts) if isinstance(each, ast.Starred))
            items = unpack(self, operand, len(target.elts), next(stars, None))
            for inner, item in zip(target.elts, items, strict=True):
                self.bind(inner.value if isinstance(inner, ast.Starred) else inner, item)
        elif isinstance(target, ast.Subscript) and isinstance(target.slice, ast.Slice):
            self._splice(target.value, target.slice, operand)
        elif lvalue := self._target(target):
            lvalues.assign(self, lvalue, operand)

    def _target(self, node: ast.expr) -> LValue | None:
        """The lvalue that an assignment goes to, or None if getting there always raises."""
        if isinstance(node, ast.Name):
            return LValue(NONE, Local(self.frame, node.id))
        if not isinstance(node, ast.Attribute | ast.Subscript):
            raise OutsideSubset(f"A proof cannot assign to `{ast.unparse(node)}`. Use plain names.")
        owner = self.locate_present(node.value)
        shape = owner.value.shape
        if shape == shapes.NEVER:
            return None
        key = node.attr if isinstance(node, ast.Attribute) else self.evaluate(node.slice)
        if isinstance(key, str) and (lvalue := field_of(self, owner.value, key)):
            lvalues.take(self, owner)
            return lvalue
        is_field = isinstance(shape, RecordOf) and key in shapes.field_names(shape.cls)
        is_entry = isinstance(shape, SeqOf | DictOf) and not isinstance(key, str)
        if not (shape and shapes.can_change(shape) and (is_field or is_entry)):
            raise OutsideSubset(
                f"A proof cannot assign to `{ast.unparse(node)}`. Assign to a field."
            )
        self.expect_own_variable(owner)
        return owner.select(owner.value.as_value(), key)._replace(value=NONE)

    def _do_AugAssign(self, node: ast.AugAssign) -> None:
        if isinstance(getattr(node.target, "slice", None), ast.Slice):
            raise OutsideSubset("A proof cannot update a slice in place. Assign to it.")
        lvalue = self.locate(node.target)
        start = len(self.writes)
        amount = self.evaluate(node.value)
        if self.loops and lvalue.root in self.writes[start:]:
            raise OutsideSubset("This changes its own target on the way. Use two lines.")
        self.expect_settled(amount, [lvalue.root, *origins(lvalue.whole)])
        old, kind = self.present(lvalue.value), type(node.op)
        shape = old.shape
        if shape == shapes.NEVER:
            return
        if not shape or (isinstance(shape, UnionOf) and any(map(shapes.can_change, shape.options))):
            raise cannot("change in place", old, hint="Write it out: x = x + y.")
        self.expect_own_variable(lvalue)
        container = lvalue.selectors[-1].container.shape if lvalue.selectors else None
        if container and not shapes.can_change(container):
            raise OutsideSubset(
                f"A proof cannot assign to `{ast.unparse(node.target)}`. Use a field."
            )
        if lvalues.is_accumulated(self, lvalue) and self._accumulate(lvalue, kind, amount):
            return
        lvalues.take(self, lvalue)
        if not shapes.can_change(shape):
            lvalues.assign(self, lvalue, operators.binary(self, node.op, old, amount))
        elif kind is ast.Add and (extend := methods.writer(old, "extend")):
            lvalues.change(self, lvalue, extend(self, old, amount)[0])
        else:
            # With a dict's view on the right, Python makes a new set and keeps the old one.
            if isinstance(amount, ItemStream) and kind is not ast.Add:
                raise cannot("change in place with", amount, hint="Make a set of it.")
            lvalues.change(self, lvalue, operators.binary(self, node.op, old, amount).as_value())

    def _accumulate(self, lvalue: LValue, kind: type, amount: Operand) -> bool:
        shape = lvalue.value.shape
        are_sets = isinstance(shape, SetOf) and isinstance(amount.shape, SetOf)
        if shape == shapes.NUMBER and kind in (ast.Add, ast.Sub):
            term = self.integer(amount)
            how, value = "+", number(term if kind is ast.Add else neg(term))
        elif are_sets and kind in (ast.BitOr, ast.Sub):
            how, value = "|" if kind is ast.BitOr else "-", amount.as_value()
        else:
            return False
        lvalues.accumulate(self, Accumulation(lvalue, how, self.path, value))
        return True

    def _do_Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if not isinstance(target, ast.Subscript):
                raise OutsideSubset("A proof can delete only an item. Assign None.")
            if isinstance(target.slice, ast.Slice):
                self._splice(target.value, target.slice, record(tuple, []))
            elif (lvalue := self.locate_present(target.value)).value.shape != shapes.NEVER:
                pop = methods.writer(lvalue.value, "pop")
                if not pop or library.class_of(lvalue.value) not in (list, dict):
                    raise cannot("delete from", lvalue.value, hint="Use pop.")
                self._alter(lvalue, pop(self, lvalue.value, self.evaluate(target.slice))[0])

    def _splice(self, container: ast.expr, ends: ast.Slice, new: Operand) -> None:
        lvalue = self.locate_present(container)
        if ends.step or library.class_of(lvalue.value) is not list:
            raise OutsideSubset(
                "A proof changes only a slice of a list, with no step. Build a new one."
            )
        low, high = (self.evaluate(end) if end else None for end in (ends.lower, ends.upper))
        self.expect_current(new)
        self._alter(lvalue, splice(self, lvalue.value.as_value(), low, high, self.iterate(new)))

    def _alter(self, lvalue: LValue, new: Value) -> None:
        self.expect_own_variable(lvalue)
        lvalues.take(self, lvalue)
        lvalues.change(self, lvalue, new)
