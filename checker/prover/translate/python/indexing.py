"""Reads and replaces the items of sequences and dicts."""

from collections import Counter, deque
from functools import partial

from checker.prover.logic import build
from checker.prover.logic.build import and_, eq, forall, implies, ite, not_, or_
from checker.prover.logic.terms import INT, ONE, ZERO, MapSort, Term, const, fresh
from checker.prover.translate.python import ranking
from checker.prover.translate.python.comparisons import as_row, with_key
from checker.prover.translate.python.execution import Executor, cannot
from checker.prover.translate.symbolic import shapes, streams
from checker.prover.translate.symbolic.shapes import DictOf, IdOf, NodeOf, RecordOf, RoleRef, SeqOf
from checker.prover.translate.symbolic.streams import ItemStream, Operand, StreamPart
from checker.prover.translate.symbolic.values import Value, mapping, merge, number, record, sequence


def position(ex: Executor, index: Operand, length: Term) -> Term:
    """The position that an index stands for, which counts from the end if it is negative."""
    at = ex.integer(index)
    if not ex.knows(build.nonneg(at)):
        at = ite(build.lt(at, ZERO), build.add(at, length), at)
    ex.fail_if(not_(build.in_range(at, length)), "has an index that is out of range")
    return at


def get_item(ex: Executor, container: Operand, key: Operand) -> Operand:
    return ex.spread(partial(_get_item, ex), ex.present(container), key)


def _get_item(ex: Executor, container: Operand, key: Operand) -> Operand:
    if isinstance(ref := container.known, RoleRef):
        return _node(ex, ref, key)
    if isinstance(container, ItemStream) and (end := _end(ex, container, key)):
        return end
    value = _indexable(ex, container)
    if isinstance(value.shape, DictOf):
        has, entry = look_up(value, key.as_value())
        if value.shape.cls is Counter:
            return merge(has, entry, number(ZERO))
        ex.fail_if(not_(has), "looks up a key that is not there")
        return entry
    row = as_row(value)
    at = position(ex, key, row.term)
    if isinstance(value.shape, RecordOf) and at.op == "const" and 0 <= at.data < row.term.data:
        return value.items()[int(at.data)]
    return row.element_at(at)


def _end(ex: Executor, stream: ItemStream, key: Operand) -> Value | None:
    """The first or the last item, which are known even when the positions are not."""
    if stream.cls not in (list, tuple) or key not in (number(ZERO), number(const(-1))):
        return None
    parts = ex.iterate(stream)
    has_order = streams.is_ordered(parts) or streams.is_timed(parts)
    if streams.as_sequence(list, parts) or not has_order:
        return None
    found, item = ranking.first(ex, parts if key == number(ZERO) else streams.backwards(parts))
    ex.fail_if(not_(found), "has an index that is out of range")
    return item


def _node(ex: Executor, ref: RoleRef, key: Operand) -> Value:
    shape = NodeOf(ref.role, ref.is_before)
    if not isinstance(key.shape, IdOf):
        return Value(shape, (position(ex, key, ref.role.size),))
    if key.shape != IdOf(ref.role):
        return ex.fail("looks up an Id in a role that it is not of")
    return Value(shape, key.as_value().leaves)


def _indexable(ex: Executor, operand: Operand) -> Value:
    if isinstance(operand, ItemStream) and not operand.once and operand.cls in (list, tuple, range):
        return placed(ex, operand.cls, [part.fresh() for part in operand.parts])
    shape = operand.shape
    if isinstance(shape, SeqOf | DictOf) or (shapes.is_tuple(shape)):
        return operand.as_value()
    raise cannot("index", operand)


def look_up(table: Value, key: Value) -> tuple[Term, Value]:
    table = with_key(table, key.shape)
    assert isinstance(table.shape, DictOf)
    leaves = key.convert(table.shape.key)
    return build.select(table.term, *leaves), table.value_at(leaves)


def get_slice(
    ex: Executor, container: Operand, low: Operand | None, high: Operand | None
) -> Operand:
    def cut(case: Operand) -> Operand:
        value = _indexable(ex, case)
        if isinstance(value.shape, DictOf) or shapes.family(value.shape) in (deque, range):
            raise cannot("slice", case, hint="Slice a list or a tuple.")
        row = as_row(value)
        start, end = _ends(ex, low, high, row.term)
        if isinstance(value.shape, RecordOf) and start.op == end.op == "const":
            return record(tuple, value.items()[start.data : end.data])
        return window(row, start, build.maximum(build.sub(end, start), ZERO))

    return ex.spread(cut, ex.present(container))


def _ends(
    ex: Executor, low: Operand | None, high: Operand | None, length: Term
) -> tuple[Term, Term]:
    """The positions of a slice's ends. An end whose value is None counts as left out."""

    def clamp(default: Term, index: Operand) -> Value:
        if index.shape == shapes.NOTHING:
            return number(default)
        at = ex.integer(index)
        from_end = build.maximum(build.add(at, length), ZERO)
        return number(ite(build.lt(at, ZERO), from_end, build.minimum(at, length)))

    start, end = (
        default if index is None else ex.integer(ex.spread(partial(clamp, default), index))
        for default, index in ((ZERO, low), (length, high))
    )
    return start, end


def splice(
    ex: Executor, row: Value, low: Operand | None, high: Operand | None, new: list[StreamPart]
) -> Value:
    """The list with a slice replaced."""
    start, end = _ends(ex, low, high, row.term)
    if high is not None:
        end = build.maximum(start, end)
    head, tail = window(row, ZERO, start), window(row, end, build.sub(row.term, end))
    return streams.expect_sequence(
        shapes.family(row.shape), [*ex.iterate(head), *new, *ex.iterate(tail)]
    )


def storable(ex: Executor, operand: Operand) -> Value:
    """The operand as a value, for a field, a record or an index."""
    if not isinstance(operand, ItemStream) or operand.cls not in (list, tuple):
        return operand.as_value()
    value = placed(ex, operand.cls, ex.iterate(operand))
    return value._replace(origins=value.origins | operand.origins)


def placed(ex: Executor, cls: type, parts: list[StreamPart]) -> Value:
    """The items as a sequence.

    Those of a filtered or sorted list have an order but no positions. A step gives them positions
    as its choices, which are constrained so that only the right numbering fits.
    """
    if ex.is_step and not ex.binders and streams.is_ordered(parts):
        parts = [_numbered(ex, part) if _can_number(part) else part for part in parts]
    return streams.expect_sequence(cls, parts)


def _can_number(part: StreamPart) -> bool:
    is_flat = not any(isinstance(each.sort, MapSort) for each in part.over)
    return bool(part.over and part.position) and is_flat and not part.span and part.weight is ONE


def _numbered(ex: Executor, part: StreamPart) -> StreamPart:
    length, i, j = ex.pick(INT), fresh(INT), fresh(INT)
    sources = {each: ex.pick(MapSort((INT,), each.sort)) for each in part.over}
    target = ex.pick(MapSort(tuple(each.sort for each in part.over), INT))

    def at(index: Term) -> StreamPart:
        return part.replace({each: build.select(source, index) for each, source in sources.items()})

    this, later, goes_to = at(i), at(j), build.select(target, *part.over)
    is_kept = and_(this.guard, eq(build.select(target, *this.over), i))
    is_later = and_(build.in_range(i, j), build.in_range(j, length))
    is_found = and_(build.in_range(goes_to, length), build.all_equal(at(goes_to).over, part.over))
    ex.require(
        and_(
            build.nonneg(length),
            eq(length, streams.count([part])),
            forall([i], implies(build.in_range(i, length), is_kept)),
            forall(
                [i, j], implies(is_later, build.precedes(this.position or (), later.position or ()))
            ),
            forall(part.over, implies(part.guard, is_found)),
        )
    )
    return streams.positions(length, lambda index: at(index).item)[0]


def window(row: Value, start: Term, length: Term) -> Value:
    at = fresh(INT)
    return sequence(shapes.family(row.shape), length, at, row.element_at(build.add(at, start)))


def set_item(ex: Executor, container: Value, key: Operand, new: Value) -> Value:
    if isinstance(container.shape, DictOf):
        return with_entry(container, key.as_value(), new)
    row = as_row(container)
    at, index = fresh(INT), position(ex, key, row.term)
    if isinstance(container.shape, RecordOf):
        if index.op != "const":
            raise cannot("change something inside", container, hint="Use a list.")
        parts = [new if n == index.data else old for n, old in enumerate(container.items())]
        return record(container.shape.cls, parts)
    element = merge(eq(at, index), new, row.element_at(at))
    return sequence(shapes.family(row.shape), row.term, at, element)


def with_entry(table: Value, key: Value, new: Value | None) -> Value:
    """The dict with this entry set, or with the key removed if `new` is None."""
    table = with_key(table, key.shape)
    other, has = table.any_member()
    is_key = build.all_equal(other.leaves, key.convert(other.shape))
    old, cls = table.value_at(other.leaves), shapes.family(table.shape)
    if new is None:
        return mapping(cls, other, and_(has, not_(is_key)), old)
    return mapping(cls, other, or_(has, is_key), merge(is_key, new, old))
