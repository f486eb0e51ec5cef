"""Models of Python's built-in functions, and of those of the checker that a property can call."""

import dataclasses
import itertools
from collections import Counter, deque
from collections.abc import Callable, Iterator
from enum import Enum
from functools import partial
from typing import Any

from checker.language.graphs import nobody_waits_in_a_cycle
from checker.language.ids import Id
from checker.language.spec import because
from checker.prover.logic import build
from checker.prover.logic.build import add, all_equal, and_, eq, exists, not_, or_
from checker.prover.logic.terms import FALSE, INT, ONE, TRUE, ZERO, MapSort, Term, const, fresh
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.python import methods, ranking
from checker.prover.translate.python.comparisons import contains, equal
from checker.prover.translate.python.execution import Executor, cannot
from checker.prover.translate.python.indexing import look_up, placed, with_entry
from checker.prover.translate.python.text import as_text
from checker.prover.translate.symbolic import shapes, streams, values
from checker.prover.translate.symbolic.streams import ItemStream, IteratorState, Operand, StreamPart
from checker.prover.translate.symbolic.values import NONE, Value, record

_EMPTY = record(tuple, [])


def iterator(ex: Executor, parts: list[StreamPart], *sources: Operand) -> ItemStream:
    held = frozenset().union(*map(streams.origins, sources))
    return ItemStream(Iterator, tuple(parts), IteratorState(ex.clock, len(ex.binders)), held)


def each(
    ex: Executor, operand: Operand, operation: Callable[[Operand], Any]
) -> list[tuple[StreamPart, Any]]:
    """Applies an operation to the item of each part of an iterable."""
    found = []
    for part in ex.iterate(operand):
        with ex.within(part), ex.lazily():
            found.append((part, operation(part.item)))
    return found


def _some(ex: Executor, iterable: Operand, test: Callable[[Operand], Term]) -> Term:
    tests = each(ex, iterable, test)
    return or_(*(exists(part.over, and_(part.present, holds)) for part, holds in tests))


def _sum(ex: Executor, iterable: Operand, /, start: Operand | None = None) -> Value:
    if start is not None and start.shape not in (shapes.NUMBER, shapes.NEVER):
        raise cannot("start a sum with", start, hint="Sum numbers.")
    terms = each(ex, iterable, ex.integer)
    sums = (build.sum_(part.over, part.guard, build.mul(part.times, term)) for part, term in terms)
    return values.number(add(ex.integer(start) if start else ZERO, *sums))


def _extreme(
    highest: bool,
    ex: Executor,
    /,
    *args: Operand,
    key: Operand = NONE,
    default: Operand | None = None,
) -> Value:
    if not args or (len(args) > 1 and default):
        raise OutsideSubset(
            "min and max take one collection and maybe a default, or several values."
        )
    parts = ex.iterate(args[0]) if len(args) == 1 else [StreamPart((), TRUE, arg) for arg in args]
    found, winner = ranking.extreme(ex, parts, _key(ex, key), highest)
    return _or_else(ex, found, winner, default, "takes the min or the max of nothing")


def _key(ex: Executor, key: Operand) -> ranking.SortKey | None:
    return None if key.shape == shapes.NOTHING else partial(ex.call, key)


def _or_else(
    ex: Executor, found: Term, value: Value, default: Operand | None, failure: str
) -> Value:
    if default is None:
        ex.fail_if(not_(found), failure)
    return values.merge(found, value, default.as_value()) if default else value


def _next(ex: Executor, iterable: Operand, default: Operand | None = None, /) -> Value:
    if not (isinstance(iterable, ItemStream) and iterable.once):
        raise cannot("call next on", iterable, hint="Give it a generator.")
    found, item = ranking.first(ex, ex.iterate(iterable))
    return _or_else(ex, found, item, default, "calls next when there is no item")


def _sorted(
    ex: Executor, iterable: Operand, /, *, key: Operand = NONE, reverse: Operand | None = None
) -> ItemStream:
    parts = ex.iterate(iterable)
    ranks = ranking.scores(ex, parts, _key(ex, key))
    with ex.doubting():  # From Python 3.12 on, `reverse` may be None.
        direction = ZERO if reverse is None else ex.integer(reverse)
    position = None
    if len(parts) == 1 and direction.op == "const":
        position = ranking.sorted_position(parts[0], ranks[0], is_reversed=direction is not ZERO)
    return ItemStream(
        list, tuple(x._replace(position=position, span=None, time=None) for x in parts)
    )


def _reversed(ex: Executor, iterable: Operand, /) -> ItemStream:
    if not streams.is_collection(iterable) or isinstance(iterable.shape, shapes.SetOf):
        raise cannot("reverse", iterable, hint="Reverse a list, a tuple or a range.")
    return iterator(ex, streams.backwards(ex.iterate(iterable)), iterable)


def _print(ex: Executor, /, *args: Operand, **style: Operand) -> Value:
    if style:
        raise OutsideSubset("A proof takes print only without keywords. Drop them.")
    for operand in args:
        as_text(ex, operand)  # which refuses a class that makes its own text
    return NONE


def _because(ex: Executor, reason: Operand) -> Value:
    as_text(ex, reason)  # which refuses a class that makes its own text
    return values.boolean(FALSE)


def _range(ex: Executor, first: Operand, second: Operand | None = None, /) -> ItemStream:
    low, high = (ex.integer(first), ex.integer(second)) if second else (ZERO, ex.integer(first))
    if (size := build.sub(high, low)).op == "const":
        parts = streams.positions(build.maximum(size, ZERO), lambda at: values.number(add(low, at)))
        if not any(part.over for part in parts):
            return ItemStream(range, tuple(parts))
    return ItemStream(range, (streams.counting(low, high, ex.knows(not_(build.lt(size, ZERO)))),))


def _row(ex: Executor, iterable: Operand) -> Value:
    return placed(ex, list, ex.iterate(iterable))


def _enumerate(ex: Executor, iterable: Operand, /, start: Operand | None = None) -> ItemStream:
    row, offset = _row(ex, iterable), ex.integer(start) if start else ZERO

    def pair(at: Term) -> Value:
        return record(tuple, [values.number(add(at, offset)), row.element_at(at)])

    return iterator(ex, streams.positions(row.term, pair), iterable)


def _zip(
    ex: Executor, first: Operand, /, *more: Operand, strict: Operand | None = None
) -> ItemStream:
    rows = [_row(ex, iterable) for iterable in (first, *more)]
    size = rows[0].term
    for row in rows[1:]:
        if strict:
            differ = not_(all_equal([row.term], [rows[0].term]))
            with ex.lazily():  # Python notices only when it gets to the end of the shorter one.
                ex.fail_if(and_(ex.truth(strict), differ), "zips sequences of different lengths")
        size = build.minimum(size, row.term)
    parts = streams.positions(size, lambda at: record(tuple, [row.element_at(at) for row in rows]))
    return iterator(ex, parts, first, *more)


def _pairwise(ex: Executor, iterable: Operand, /) -> ItemStream:
    row = _row(ex, iterable)

    def pair(at: Term) -> Value:
        return record(tuple, [row.element_at(at), row.element_at(add(at, ONE))])

    size = build.maximum(build.sub(row.term, ONE), ZERO)
    return iterator(ex, streams.positions(size, pair), iterable)


def _pairs(is_one_way: bool, ex: Executor, iterable: Operand, size: Operand, /) -> ItemStream:
    """The model of `combinations` (with `is_one_way`) or `permutations` of two items."""
    parts = ex.iterate(iterable)
    if ex.integer(size) is not const(2):
        raise OutsideSubset("A proof takes only pairs. For majorities, use role.majorities().")
    if not streams.is_timed(parts) and any(part.weight is not ONE for part in parts):
        raise cannot("pair up", iterable, hint="Loop over it twice.")
    if is_one_way and not streams.is_timed(parts) and not streams.is_ordered(parts):
        raise OutsideSubset("A proof does not know the order of these. Use permutations.")
    found = []
    for (i, a), (j, b) in itertools.product(enumerate(parts), repeat=2):
        a, b = a.fresh(), b.fresh()
        if a.time and b.time and streams.is_timed(parts):
            is_pair = build.lt(a.time, b.time) if is_one_way else not_(eq(a.time, b.time))
        elif i != j:
            is_pair = const(i < j or not is_one_way)
        elif is_one_way:
            is_pair = build.precedes(a.position or (), b.position or ())
        else:
            is_pair = not_(all_equal(a.over, b.over))
        pair = record(tuple, [a.item.as_value(), b.item.as_value()])
        guard = and_(a.present, b.present, is_pair)
        found.append(StreamPart(a.over + b.over, guard, pair, position=None))
    return iterator(ex, [part for part in found if part.guard is not FALSE], iterable)


def _permutations(ex: Executor, iterable: Operand, size: Operand = NONE, /) -> ItemStream:
    if size.shape != shapes.NOTHING:
        return _pairs(False, ex, iterable, size)
    row, i = _row(ex, iterable), fresh(INT)
    maps = source, target = fresh(MapSort((INT,), INT)), fresh(MapSort((INT,), INT))
    undoes = (
        and_(
            build.in_range(build.select(a, i), row.term), eq(build.select(b, build.select(a, i)), i)
        )
        for a, b in (maps, maps[::-1])
    )
    is_bijection = build.forall([i], build.implies(build.in_range(i, row.term), and_(*undoes)))
    item = values.sequence(tuple, row.term, i, row.element_at(build.select(source, i)))
    part = StreamPart((source, target), is_bijection, item, weight=None, position=None)
    return iterator(ex, [part], iterable)


def are_distinct(ex: Executor, iterable: Operand) -> Term:
    iterable = ex.present(iterable)
    if not streams.is_collection(iterable) and iterable.shape != shapes.NEVER:
        raise cannot("take the length of", iterable)
    parts = ex.iterate(iterable)
    for part in parts:
        shapes.expect_key(part.item.as_value().shape)
    repeats = [exists(part.over, and_(part.guard, build.lt(ONE, part.times))) for part in parts]
    once = [part._replace(guard=part.present, weight=ONE, time=None) for part in parts]
    for pair in _pairs(False, ex, ItemStream(list, tuple(once)), values.number(const(2))).parts:
        same = equal(ex, *pair.item.as_value().items())
        repeats.append(exists(pair.over, and_(pair.guard, same)))
    return not_(or_(*repeats))


def _each_call(
    ex: Executor, operand: Operand, operation: Callable[[Operand], Any]
) -> list[tuple[StreamPart, Any]]:
    """Like `each`, for `map` and `filter`, which end quietly at a StopIteration in a call."""

    def call(item: Operand) -> Any:
        with ex.doubting():
            return operation(item)

    return each(ex, operand, call)


def _map(ex: Executor, function: Operand, first: Operand, /, *more: Operand) -> ItemStream:
    def apply(item: Operand) -> Operand:
        return ex.call(function, *item.as_value().items()) if more else ex.call(function, item)

    results = _each_call(ex, _zip(ex, first, *more) if more else first, apply)
    return iterator(ex, [part._replace(item=item) for part, item in results], first, *more)


def _filter(ex: Executor, function: Operand, iterable: Operand, /) -> ItemStream:
    def keeps(item: Operand) -> Term:
        return ex.truth(item if function.shape == shapes.NOTHING else ex.call(function, item))

    tests = _each_call(ex, iterable, keeps)
    return iterator(
        ex, [x for part, test in tests for x in streams.guarded(test, [part])], iterable
    )


def _collect(cls: type, ex: Executor, iterable: Operand = _EMPTY, /) -> Operand:
    parts = ex.iterate(iterable)
    if cls is deque:
        return streams.expect_sequence(cls, parts)
    return streams.as_sequence(cls, parts) or ItemStream(cls, tuple(parts))


def dict_of(ex: Executor, pairs: list[StreamPart]) -> Value:
    """The dict whose entries are these items, each a pair of a key and its value."""
    table = methods.empty_dict(dict)
    for part in pairs:
        pair = part.item.as_value()
        if not shapes.is_tuple(pair.shape) or len(pair.items()) != 2:
            raise cannot("make a dict's entry from", pair, hint="Use a dict comprehension.")
        key, entry = pair.items()
        if not part.over and (part.position is not None or len(pairs) == 1):
            table = values.merge(part.present, with_entry(table, key, entry), table)
        elif len(pairs) == 1:
            return _table(ex, part, key, entry)
        else:
            raise OutsideSubset("This dict is made from several collections. Make it from one.")
    return table


def _table(ex: Executor, part: StreamPart, key: Value, entry: Value) -> Value:
    shapes.expect_dict_key(key.shape)
    if key.leaves == part.over:
        return values.mapping(dict, key, part.present, entry)
    any_key = values.unknown(key.shape)
    matches = and_(part.guard, all_equal(any_key.leaves, key.leaves))
    matching = part._replace(guard=matches, item=entry, span=None)
    with ex.within(StreamPart(any_key.leaves, TRUE, any_key)):
        found, last = ranking.first(ex, streams.backwards([matching]))
    return values.mapping(dict, any_key, found, last)


def _dict(ex: Executor, source: Operand = _EMPTY, /) -> Value:
    if isinstance(source, Value) and isinstance(shape := source.shape, shapes.DictOf):
        return methods.copy(ex, source)._replace(shape=shapes.DictOf(dict, shape.key, shape.value))
    if source.shape not in (None, shapes.NEVER) and not streams.is_collection(source):
        raise cannot("make a dict from", source)
    return dict_of(ex, ex.iterate(source))


def from_keys(ex: Executor, keys: Operand, entry: Operand = NONE, /) -> Value:
    if shapes.is_mutable(entry.as_value().shape):
        raise OutsideSubset("fromkeys gives every key the same object. Use a dict comprehension.")
    key, has = methods.to_set(ex, keys).any_member()
    shapes.expect_dict_key(key.shape)
    return values.mapping(dict, key, has, entry.as_value())


def _counter(ex: Executor, iterable: Operand = _EMPTY, /) -> Operand:
    def of(case: Operand) -> Value:
        if isinstance(case.shape, shapes.DictOf):
            raise cannot("make a Counter from", case, hint="Use .copy(), or a dict.")
        parts = [] if case.shape == shapes.NOTHING else ex.iterate(case)
        key = values.unknown(shapes.join(*(part.item.as_value().shape for part in parts)))
        shapes.expect_dict_key(key.shape)
        same = [all_equal(key.leaves, part.item.as_value().convert(key.shape)) for part in parts]
        pairs = list(zip(parts, same, strict=True))
        has = or_(*(exists(part.over, and_(part.present, is_key)) for part, is_key in pairs))
        total = add(*(build.sum_(p.over, and_(p.guard, is_key), p.times) for p, is_key in pairs))
        return values.mapping(Counter, key, has, values.number(total))

    return ex.spread(of, iterable)


def class_of(operand: Operand) -> type:
    match operand:
        case Value(shapes.IdOf()):
            return Id
        case Value(shapes.NodeOf(role)):
            return role.info.cls
        case Value(shapes.Fixed(None)):
            return type(None)
        case Value(shape) if hasattr(shape, "cls"):
            cls: type = shape.cls
            return cls
    raise cannot("tell the class of", operand)


def _isinstance(ex: Executor, operand: Operand, classes: Operand, /) -> Value:
    value = classes.as_value()
    wanted: Any = [
        x.known for x in (value.items() if isinstance(value.shape, shapes.RecordOf) else [value])
    ]
    if not all(type(cls) in (type, type(Enum)) for cls in wanted):
        raise OutsideSubset("isinstance takes a plain class here, or a tuple of them.")
    is_instance = ex.condition(lambda x: const(issubclass(class_of(x), tuple(wanted))), operand)
    return values.boolean(is_instance)


def _type(ex: Executor, operand: Operand, /) -> Operand:
    def of(case: Operand) -> Value:
        if isinstance(case.shape, shapes.NodeOf):
            raise cannot("take the type of", case, hint="Use isinstance.")
        return values.fixed(class_of(case))

    return ex.spread(of, operand)


def replaced(ex: Executor, operand: Operand, /, **changes: Operand) -> Operand:
    def of(case: Operand) -> Value:
        value = case.as_value()
        names = (
            shapes.field_names(value.shape.cls) if isinstance(value.shape, shapes.RecordOf) else ()
        )
        if not names or not changes.keys() <= set(names):
            raise cannot(f"replace {', '.join(changes)} in", case)
        pairs = zip(names, value.items(), strict=True)
        return record(
            shapes.family(value.shape), [changes.get(n, old).as_value() for n, old in pairs]
        )

    return ex.spread(of, ex.present(operand))


def _replace_fields(ex: Executor, operand: Operand, /, **changes: Operand) -> Operand:
    if any(issubclass(class_of(case), tuple) for _, case in ex.present(operand).as_value().cases()):
        raise cannot("call dataclasses.replace on", operand, hint="Use its _replace method.")
    return replaced(ex, operand, **changes)


def _no_cycle(ex: Executor, waits_for: Operand) -> Value:
    table = waits_for.as_value()
    if not isinstance(table.shape, shapes.DictOf) or table.shape.key == shapes.NEVER:
        raise cannot("look for a cycle in", table, hint="Give it a dict from ids to sets of ids.")
    if not isinstance(shape := table.shape.key, shapes.IdOf):
        raise OutsideSubset(
            "A proof looks for cycles among the ids of one role. Use those as the keys."
        )
    start, end = fresh(INT), fresh(INT)
    has = look_up(table, Value(shape, (start,)))[0]
    with ex.within(StreamPart((start, end), and_(has, shape.role.has(end)), NONE)):
        edge = contains(ex, table.value_at([start]), Value(shape, (end,)))
    return values.boolean(build.acyclic(shape.role.size, build.lam([start, end], and_(has, edge))))


def length(ex: Executor, operand: Operand, /) -> Operand:
    def of(case: Operand) -> Operand:
        if not streams.is_collection(case):
            raise cannot("take the length of", case)
        if isinstance(case, Value) and isinstance(case.shape, shapes.SeqOf):
            return values.number(case.term)
        if isinstance(case, ItemStream) and case.size:
            return values.number(case.size)
        return values.number(streams.count(map(_in_role, ex.iterate(case))))

    return ex.spread(of, ex.present(operand))


def _in_role(part: StreamPart) -> StreamPart:
    """Adds to the guard that an id is in its role, so that their sizes can be compared."""
    item = part.item
    if isinstance(item, Value) and isinstance(item.shape, shapes.IdOf | shapes.NodeOf):
        return part._replace(guard=and_(part.guard, item.shape.role.has(item.term)))
    return part


FUNCTIONS: dict[Any, Callable[..., Operand]] = {
    abs: lambda ex, x, /: values.number(build.maximum(ex.integer(x), build.neg(ex.integer(x)))),
    all: lambda ex, x, /: values.boolean(not_(_some(ex, x, lambda item: not_(ex.truth(item))))),
    any: lambda ex, x, /: values.boolean(_some(ex, x, ex.truth)),
    bool: lambda ex, x, /: values.boolean(ex.truth(x)),
    dict: _dict,
    enumerate: _enumerate,
    filter: _filter,
    frozenset: lambda ex, x=_EMPTY, /: methods.to_set(ex, x, frozenset),
    int: lambda ex, x, /: values.number(ex.integer(x)),
    isinstance: _isinstance,
    iter: lambda ex, x, /: iterator(ex, ex.iterate(x), x),
    len: length,
    list: partial(_collect, list),
    map: _map,
    max: partial(_extreme, True),
    min: partial(_extreme, False),
    next: _next,
    print: _print,
    range: _range,
    reversed: _reversed,
    set: lambda ex, x=_EMPTY, /: methods.to_set(ex, x),
    sorted: _sorted,
    str: as_text,
    sum: _sum,
    tuple: partial(_collect, tuple),
    type: _type,
    zip: _zip,
    Counter: _counter,
    deque: partial(_collect, deque),
    dataclasses.replace: _replace_fields,
    itertools.combinations: partial(_pairs, True),
    itertools.permutations: _permutations,
    itertools.pairwise: _pairwise,
    because: _because,
    nobody_waits_in_a_cycle: _no_cycle,
}
