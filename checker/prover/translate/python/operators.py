"""The binary operators on numbers, sets, dicts and sequences."""

import ast
from collections.abc import Callable, KeysView
from functools import partial

from checker.prover.logic import build
from checker.prover.logic.build import and_, eq, not_, or_
from checker.prover.logic.terms import FALSE, INT, ONE, ZERO, Term, const, fresh
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.python.comparisons import contains, kind_of, with_key
from checker.prover.translate.python.execution import Executor, cannot
from checker.prover.translate.python.text import PROSE, concatenate
from checker.prover.translate.symbolic import shapes, streams, values
from checker.prover.translate.symbolic.constants import lift
from checker.prover.translate.symbolic.shapes import DictOf, RecordOf, SeqOf, SetOf
from checker.prover.translate.symbolic.streams import ItemStream, Operand
from checker.prover.translate.symbolic.values import Value


def filtered(value: Value, keep: Callable[[Value], Term]) -> Value:
    member, has = value.any_member()
    kept = FALSE if has is FALSE else and_(has, keep(member))
    return Value(value.shape, (build.lam(member.leaves, kept),))


def union(ex: Executor, a: Value, b: Value) -> Value:
    """The union of two sets. If members differ only in ghost fields, the first set's is kept."""
    assert isinstance(a.shape, SetOf) and isinstance(b.shape, SetOf)
    shape = SetOf(a.shape.cls, shapes.join(a.shape.element, b.shape.element))
    shapes.expect_key(shape.element)
    if shapes.has_ghosts(shape):
        b = difference(ex, b, a)
    keys = values.unknown(shape.element).leaves
    has = (
        build.select(each.convert(SetOf(shapes.family(each.shape), shape.element))[0], *keys)
        for each in (a, b)
    )
    return Value(shape, (build.lam(keys, or_(*has)),))


def difference(ex: Executor, a: Value, b: Value) -> Value:
    return filtered(a, lambda member: not_(contains(ex, b, member)))


def intersection(ex: Executor, a: Value, b: Value) -> Value:
    if shapes.has_ghosts(a.shape):
        raise OutsideSubset(
            "A proof cannot intersect sets of messages with ghost fields. Use `in`."
        )
    return filtered(a, lambda member: contains(ex, b, member))


def symmetric_difference(ex: Executor, a: Value, b: Value) -> Value:
    return union(ex, difference(ex, a, b), difference(ex, b, a))


def overlay(table: Value, other: Operand) -> Value:
    """The entries of two dicts. Where both have a key, the second one's entry wins."""
    is_dict = isinstance(other, Value) and shapes.family(other.shape) is dict
    if not is_dict or shapes.family(table.shape) is not dict:
        raise cannot("merge", table, other, hint="Set the entries in a loop.")
    other = other.as_value()
    key = values.unknown(shapes.join(table.any_member()[0].shape, other.any_member()[0].shape))
    if key.shape == shapes.NEVER:
        return table._replace(origins=frozenset())
    old, new = with_key(table, key.shape), with_key(other, key.shape)
    had, has = build.select(old.term, *key.leaves), build.select(new.term, *key.leaves)
    entry = values.merge(has, new.value_at(key.leaves), old.value_at(key.leaves))
    return values.mapping(dict, key, or_(had, has), entry)


_ON_SETS = {
    ast.BitOr: union,
    ast.BitAnd: intersection,
    ast.Sub: difference,
    ast.BitXor: symmetric_difference,
}
_ON_TRUTHS: dict[type, Callable[..., Term]] = {
    ast.BitOr: or_,
    ast.BitAnd: and_,
    ast.BitXor: lambda a, b: not_(eq(a, b)),
}
_ON_BITS: dict[type, Callable[[int, int], int]] = {
    ast.BitOr: int.__or__,
    ast.BitAnd: int.__and__,
    ast.BitXor: int.__xor__,
}
_ON_NUMBERS: dict[type, Callable[..., Term]] = {
    ast.Add: build.add,
    ast.Sub: build.sub,
    ast.Mult: build.mul,
    ast.FloorDiv: build.div,
    ast.Mod: build.mod,
}


def binary(ex: Executor, operator: ast.operator, a: Operand, b: Operand) -> Operand:
    if _takes_none(type(operator), a, b):
        raise cannot(f"apply {_SIGNS[type(operator)]} to", a, b)
    return ex.spread(partial(_binary, ex, type(operator)), ex.present(a), ex.present(b))


def _takes_none(kind: type, a: Operand, b: Operand) -> bool:
    """Whether it may be `"%s" % x` or `int | x`, which raise nothing if x is None."""
    these, those = (x.cases() if isinstance(x, Value) else [] for x in (a, b))
    if kind is ast.Mod:
        return any(case.shape in (shapes.STRING, PROSE.shape) for _, case in these)
    return kind is ast.BitOr and any(isinstance(case.known, type) for _, case in (*these, *those))


def _binary(ex: Executor, kind: type, a: Operand, b: Operand) -> Operand:
    if KeysView in (getattr(a, "cls", None), getattr(b, "cls", None)):
        a, b = (streams.as_set(set, ex.iterate(each)) for each in (a, b))
    both = a.shape, b.shape
    if isinstance(a, Value) and isinstance(b, Value):
        if both == (shapes.TRUTH, shapes.TRUTH) and kind in _ON_TRUTHS:
            return values.boolean(_ON_TRUTHS[kind](a.term, b.term))
        if a.is_number and b.is_number:
            return values.number(_arithmetic(ex, kind, a.numeric(), b.numeric()))
        if all(isinstance(shape, SetOf) for shape in both) and kind in _ON_SETS:
            return _ON_SETS[kind](ex, a, b)
        if kind is ast.BitOr and isinstance(a.shape, DictOf):
            return overlay(a, b)
        if kind is ast.Add and all(s in (shapes.STRING, PROSE.shape) for s in both):
            return concatenate([a, b])
    these, those = _row_class(a), _row_class(b)
    if kind is ast.Add and these and these is those:
        parts = streams.timeless([*ex.iterate(a), *ex.iterate(b)])
        return streams.as_sequence(these, parts) or ItemStream(these, tuple(parts))
    if kind is ast.Mult and (cls := these or those) and (b if these else a).is_number:
        return _repeat(ex, cls, *((a, b) if these else (b, a)))
    raise cannot(f"apply {_SIGNS.get(kind, 'this operator')} to", a, b)


_SIGNS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Mod: "%"},
    **{ast.BitOr: "|", ast.BitAnd: "&", ast.BitXor: "^"},
}


def _row_class(operand: Operand) -> type | None:
    if isinstance(operand, ItemStream):
        return operand.cls if operand.cls in (list, tuple) else None
    if isinstance(operand, Value) and isinstance(operand.shape, SeqOf | RecordOf):
        return kind_of(operand) if kind_of(operand) in (list, tuple) else None
    return None


def _repeat(ex: Executor, cls: type, row: Operand, times: Operand) -> Value:
    parts = ex.iterate(row)
    is_one = len(parts) == 1 and parts[0].is_certain and parts[0].weight is ONE
    if not is_one or shapes.is_mutable(parts[0].item.as_value().shape):
        raise OutsideSubset(
            "A proof repeats only one item that cannot change. Use a comprehension."
        )
    copies = ex.integer(times)
    size = copies if ex.knows(not_(build.lt(copies, ZERO))) else build.maximum(copies, ZERO)
    return values.sequence(cls, size, fresh(INT), parts[0].item.as_value())


def _arithmetic(ex: Executor, kind: type, a: Term, b: Term) -> Term:
    if kind in (ast.FloorDiv, ast.Mod):
        ex.fail_if(eq(b, ZERO), "divides by zero")
    if kind is ast.Mult and a.op == b.op == "const":
        return lift(a.data * b.data).term  # which stops a number from being squared without end
    if kind in _ON_NUMBERS:
        return _ON_NUMBERS[kind](a, b)
    if a.op == b.op == "const" and kind in _ON_BITS:
        return const(_ON_BITS[kind](a.data, b.data))
    if kind is ast.Pow and a.op == b.op == "const" and 0 <= b.data <= 100:
        return lift(a.data**b.data).term
    if kind is ast.Pow and b.op == "const" and 0 <= b.data <= 4 and a is not const(2):
        return build.mul(a, _arithmetic(ex, kind, a, build.sub(b, ONE))) if b.data else ONE
    if kind in (ast.LShift, ast.RShift) or (kind is ast.Pow and a is const(2)):
        is_shift = kind is not ast.Pow  # A negative exponent gives a float, and raises nothing.
        ex.fail_if(build.lt(b, ZERO), "has a negative exponent or shift", is_real=is_shift)
        power = build.pow2(b)
        return {ast.LShift: build.mul(a, power), ast.RShift: build.div(a, power)}.get(kind, power)
    if kind is ast.Div:
        raise OutsideSubset("/ gives a float. Use //, or multiply the other side: 2 * a > b.")
    raise OutsideSubset(
        "Of numbers, a proof takes + - * // % << >> and powers of 2. For bits, use a set."
    )
