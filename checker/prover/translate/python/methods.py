"""Models of the methods of sets, lists, deques, dicts and text."""

from collections import deque
from collections.abc import Callable, ItemsView, KeysView, ValuesView
from typing import Any

from checker.prover.logic.build import (
    add,
    and_,
    best,
    eq,
    exists,
    implies,
    ite,
    lt,
    not_,
    replace,
    sub,
    sum_,
)
from checker.prover.logic.terms import FALSE, INT, ONE, TRUE, ZERO, Term, const, fresh
from checker.prover.translate.python import operators
from checker.prover.translate.python.comparisons import as_row, contains, equal, is_subset
from checker.prover.translate.python.execution import Executor, cannot
from checker.prover.translate.python.indexing import look_up, position, splice, window, with_entry
from checker.prover.translate.python.text import PROSE
from checker.prover.translate.symbolic import shapes, streams, values
from checker.prover.translate.symbolic.shapes import NEVER, STRING, DictOf, RecordOf, SeqOf, SetOf
from checker.prover.translate.symbolic.streams import ItemStream, Operand, StreamPart
from checker.prover.translate.symbolic.values import NO_VALUE, NONE, Value, merge

Mutation = tuple[Value, Operand]  # the collection afterwards, and what the method returns
_LAST = values.number(const(-1))


def to_set(ex: Executor, operand: Operand, cls: type = set) -> Value:
    if isinstance(operand, Value) and isinstance(operand.shape, SetOf):
        return Value(SetOf(cls, operand.shape.element), operand.leaves)
    return streams.as_set(cls, ex.iterate(operand))


def singleton(item: Operand) -> Value:
    return streams.as_set(set, [StreamPart((), TRUE, item)])


def _combine(operation: Callable[[Executor, Value, Value], Value]) -> Callable[..., Value]:
    def method(ex: Executor, own: Value, /, *others: Operand) -> Value:
        own = own._replace(origins=frozenset())
        for other in others:
            own = operation(ex, own, to_set(ex, other))
        return own

    return method


def _in_place(method: Callable[..., Value]) -> Callable[..., Mutation]:
    return lambda ex, own, /, *args: (method(ex, own, *args), NONE)


def _remove_member(ex: Executor, own: Value, item: Operand, /) -> Mutation:
    ex.fail_if(not_(contains(ex, own, item)), "removes a member that is not there")
    return operators.difference(ex, own, singleton(item)), NONE


def _pop_member(ex: Executor, own: Value, /) -> Mutation:
    """Removes any member, since a proof does not know which one Python takes."""
    member, has = own.any_member()
    is_nonempty = exists(member.leaves, has)
    ex.fail_if(not_(is_nonempty), "pops from an empty set")
    if has is FALSE:
        return own, NO_VALUE
    if not ex.is_step or ex.is_lazy:
        raise cannot("pop from", own, hint="Outside a step's own statements, use min() or max().")
    picks = {leaf: ex.pick(leaf.sort) for leaf in member.leaves}
    ex.require(implies(is_nonempty, replace(has, picks)))
    member = member.replace(picks)
    return operators.difference(ex, own, singleton(member)), member


def _insert_before(ex: Executor, own: Value, index: Operand, item: Operand, /) -> Mutation:
    at = values.number(ex.integer(index))  # Unlike the end of a slice, it cannot be None.
    return splice(ex, own, at, at, [StreamPart((), TRUE, item)]), NONE


def _insert(ex: Executor, own: Value, index: Term, item: Operand) -> Mutation:
    at = fresh(INT)
    old = own.element_at(at if index is own.term else sub(at, ONE))
    element = merge(eq(at, index), item.as_value(), old)
    return values.sequence(shapes.family(own.shape), add(own.term, ONE), at, element), NONE


def _extend(ex: Executor, own: Value, more: Operand, /) -> Mutation:
    parts = [*ex.iterate(own), *ex.iterate(more)]
    return streams.expect_sequence(shapes.family(own.shape), parts), NONE


def without(own: Value, index: Term) -> Value:
    at, length = fresh(INT), sub(own.term, ONE)
    if index is ZERO or index is length:
        return window(own, ONE if index is ZERO else ZERO, length)
    element = own.element_at(ite(lt(at, index), at, add(at, ONE)))
    return values.sequence(shapes.family(own.shape), length, at, element)


def _pop(ex: Executor, own: Value, index: Operand = _LAST, /) -> Mutation:
    at = position(ex, index, own.term)
    return without(own, at), own.element_at(at)


def _index(ex: Executor, own: Value, item: Operand, /) -> Value:
    row, at = as_row(own), fresh(INT)
    matches = and_(not_(lt(at, ZERO)), lt(at, row.term), equal(ex, row.element_at(at), item))
    ex.fail_if(not_(exists([at], matches)), "looks for an item that is not there")
    return values.number(best([at], matches, [at], False)[0])


def _count(ex: Executor, own: Operand, item: Operand, /) -> Value:
    parts = ex.iterate(own)
    return values.number(
        add(*(sum_(p.over, and_(p.guard, equal(ex, p.item, item)), p.times) for p in parts))
    )


def _get(ex: Executor, own: Value, key: Operand, default: Operand = NONE, /) -> Operand:
    return ex.spread(lambda case: merge(*look_up(own, case.as_value()), default.as_value()), key)


def _pop_key(ex: Executor, own: Value, key: Operand, default: Operand | None = None, /) -> Mutation:
    has, entry = look_up(own, key.as_value())
    if default is None:
        ex.fail_if(not_(has), "removes a key that is not there")
    result = merge(has, entry, (default or NO_VALUE).as_value())
    return with_entry(own, key.as_value(), None), result


def _setdefault(ex: Executor, own: Value, key: Operand, default: Operand = NONE, /) -> Mutation:
    entry = _get(ex, own, key, default).as_value()
    return with_entry(own, key.as_value(), entry), entry


def _view(cls: type, pick: Callable[[Value, Value], Value]) -> Callable[..., ItemStream]:
    def method(ex: Executor, own: Value, /) -> ItemStream:
        key, has = own.any_member()
        part = StreamPart(key.leaves, has, pick(key, own.value_at(key.leaves)), position=None)
        return ItemStream(cls, () if key.shape == NEVER else (part,), None, own.origins)

    return method


def copy(ex: Executor, own: Value, /) -> Value:
    """A shallow copy, which still shares the mutable objects inside it."""
    is_deep = any(map(shapes.is_mutable, shapes.inner_shapes(own.shape)))
    return own if is_deep else own._replace(origins=frozenset())


def _join(ex: Executor, own: Value, pieces: Operand, /) -> Value:
    for part in ex.iterate(pieces):
        if part.item.shape not in (STRING, PROSE.shape, NEVER):
            raise cannot("join", part.item, hint="Make text of each item with str().")
    return PROSE


_READERS: dict[type, dict[str, Callable[..., Operand]]] = {
    SetOf: {
        "union": _combine(operators.union),
        "intersection": _combine(operators.intersection),
        "difference": _combine(operators.difference),
        "symmetric_difference": lambda ex, a, b, /: operators.symmetric_difference(
            ex, a, to_set(ex, b)
        ),
        "issubset": lambda ex, a, b, /: values.boolean(is_subset(ex, a, to_set(ex, b))),
        "issuperset": lambda ex, a, b, /: values.boolean(is_subset(ex, to_set(ex, b), a)),
        "isdisjoint": lambda ex, a, b, /: values.boolean(
            not_(ex.truth(operators.intersection(ex, a, to_set(ex, b))))
        ),
        "copy": copy,
    },
    SeqOf: {"index": _index, "count": _count, "copy": copy},
    RecordOf: {"index": _index, "count": _count},
    DictOf: {
        "get": _get,
        "keys": _view(KeysView, lambda key, _: key),
        "values": _view(ValuesView, lambda _, value: value),
        "items": _view(ItemsView, lambda key, value: values.record(tuple, [key, value])),
        "copy": copy,
    },
}
_ROW_WRITERS: dict[str, Callable[..., Mutation]] = {
    "append": lambda ex, own, item, /: _insert(ex, own, own.term, item),
    "extend": _extend,
    "remove": lambda ex, own, item, /: (without(own, _index(ex, own, item).term), NONE),
    "clear": lambda ex, own, /: (values.listed(shapes.family(own.shape), []), NONE),
}
_DICT_WRITERS: dict[str, Callable[..., Mutation]] = {
    "pop": _pop_key,
    "setdefault": _setdefault,
    "update": lambda ex, own, other, /: (operators.overlay(own, other), NONE),
    "clear": lambda ex, own, /: (empty_dict(shapes.family(own.shape)), NONE),
}
_WRITERS: dict[Any, dict[str, Callable[..., Mutation]]] = {
    set: {
        "add": lambda ex, own, item, /: (operators.union(ex, own, singleton(item)), NONE),
        "discard": lambda ex, own, item, /: (operators.difference(ex, own, singleton(item)), NONE),
        "remove": _remove_member,
        "pop": _pop_member,
        "update": _in_place(_combine(operators.union)),
        "difference_update": _in_place(_combine(operators.difference)),
        "intersection_update": _in_place(_combine(operators.intersection)),
        "clear": lambda ex, own, /: (streams.as_set(set, []), NONE),
    },
    list: _ROW_WRITERS
    | {
        "pop": _pop,
        "insert": _insert_before,
    },
    deque: _ROW_WRITERS
    | {
        "pop": lambda ex, own, /: _pop(ex, own),
        "popleft": lambda ex, own, /: _pop(ex, own, values.number(ZERO)),
        "appendleft": lambda ex, own, item, /: _insert(ex, own, ZERO, item),
    },
}


def empty_dict(cls: type) -> Value:
    return values.mapping(cls, NO_VALUE, const(False), NO_VALUE)


def reader(own: Operand, name: str) -> Callable[..., Operand] | None:
    """The model of a method that changes nothing, if the operand has one of this name."""
    shape = own.shape
    if shape == STRING:
        return _join if name == "join" else None
    if isinstance(shape, RecordOf):  # whose own field or method may have the name
        is_built_in = getattr(shape.cls, name, None) is getattr(tuple, name, ...)
        return _READERS[RecordOf].get(name) if is_built_in else None
    if shape is None or not hasattr(getattr(shape, "cls", None), name):
        return None
    return _READERS.get(type(shape), {}).get(name)


def writer(own: Operand, name: str) -> Callable[..., Mutation] | None:
    """The model of a method that changes its collection in place, if there is one of this name."""
    shape = own.shape
    if isinstance(shape, DictOf):
        return _DICT_WRITERS.get(name)
    return _WRITERS.get(shape.cls, {}).get(name) if isinstance(shape, SetOf | SeqOf) else None
