"""A running maximum or minimum in a loop, whose result does not depend on the order of the items.

The forms are `x = max(x, n)` and `d[key] = max(d.get(key, 0), n)`. The loop collects its numbers in
a set, with their keys if they have any, and the extreme is taken when the loop ends.
"""

import ast
from typing import NamedTuple

from checker.prover.logic import build
from checker.prover.logic.build import all_equal, and_, exists, ite, or_
from checker.prover.logic.terms import Term, const
from checker.prover.translate.python.indexing import look_up
from checker.prover.translate.symbolic import shapes, values
from checker.prover.translate.symbolic.values import Value


class RunningExtreme(NamedTuple):
    """The parts of an assignment that has one of the two forms."""

    function: str  # max or min
    holder: ast.expr  # the x or the d
    number: ast.expr
    key: ast.expr | None = None
    default: int | None = None  # for a key that has no entry


def recognize(node: ast.AST) -> RunningExtreme | None:
    match node:
        case ast.Assign([target], ast.Call(ast.Name("max" | "min" as function), [a, b], [])):
            for old, number in (a, b), (b, a):
                if _is_path(target) and ast.unparse(old) == ast.unparse(target):
                    return RunningExtreme(function, target, number)
                if (default := _default(old, target)) is not None:
                    assert isinstance(target, ast.Subscript)
                    return RunningExtreme(function, target.value, number, target.slice, default)
    return None


def _default(old: ast.expr, target: ast.expr) -> int | None:
    """The n of `d.get(key, n)`, if the target is `d[key]`."""
    match old, target:
        case ast.Call(ast.Attribute(table, "get"), [key, default], []), ast.Subscript():
            is_same = ast.unparse(ast.Subscript(table, key)) == ast.unparse(target)
            digits = ast.unparse(default)
            if is_same and _is_path(table) and _is_path(key) and digits.removeprefix("-").isdigit():
                return int(digits)
    return None


def _is_path(node: ast.expr) -> bool:
    """Whether it is a name with or without attributes."""
    return isinstance(node, ast.Name) or (isinstance(node, ast.Attribute) and _is_path(node.value))


def updated(function: str, old: Value, found: Value, default: int | None) -> Value:
    """The number or the dict after a loop that has collected the set `found`."""
    member, has = found.any_member()
    if member.shape == shapes.NEVER:
        return old
    if default is None:
        return values.number(_extreme(function, old.term, member, has))
    assert isinstance(old.shape, shapes.DictOf)
    own_key = member.items()[0]
    key = values.unknown(shapes.join(old.shape.key, own_key.shape))
    had, entry = look_up(old, key)
    has = and_(has, all_equal(key.leaves, own_key.convert(key.shape)))
    start = values.merge(had, entry, values.number(const(default))).term
    new = values.number(_extreme(function, start, member, has))
    return values.mapping(dict, key, or_(had, exists(member.leaves, has)), new)


def _extreme(function: str, start: Term, member: Value, has: Term) -> Term:
    """The extreme of `start` and of the last leaf of each member."""
    winner = build.best(member.leaves, has, member.leaves[-1:], function == "max")[-1]
    combine = build.maximum if function == "max" else build.minimum
    return ite(exists(member.leaves, has), combine(start, winner), start)
