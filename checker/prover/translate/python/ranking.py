"""Picks one item of a stream: the least, the greatest or the first."""

from collections.abc import Callable

from checker.prover.logic import build
from checker.prover.logic.build import and_, exists, ite, not_, or_
from checker.prover.logic.terms import FALSE, INT, ONE, Term, const
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.python.comparisons import ordering_items
from checker.prover.translate.python.execution import Executor, cannot
from checker.prover.translate.symbolic import shapes
from checker.prover.translate.symbolic.shapes import IdOf, RecordOf, ValueShape, options
from checker.prover.translate.symbolic.streams import Operand, StreamPart, is_ordered, is_timed
from checker.prover.translate.symbolic.values import NO_VALUE, Value, either, merge, number

SortKey = Callable[[Operand], Operand]


def rank(ex: Executor, value: Value) -> list[Term]:
    """Terms whose lexicographic order is that of the values of this shape."""
    if value.shape == shapes.NEVER:
        return []
    if value.shape == shapes.STRING:
        return [value.term]
    if all(each in (shapes.NUMBER, shapes.TRUTH) for each in options(value.shape)):
        return [ex.integer(value)]
    if isinstance(value.shape, IdOf):
        return [value.term]
    if isinstance(value.shape, RecordOf):
        return [term for item in ordering_items(value) for term in rank(ex, item)]
    if all(isinstance(each, IdOf) for each in options(value.shape)):
        ways = [(guard, _role_and_index(case)) for guard, case in value.cases()]
        return [either([(guard, number(pair[at])) for guard, pair in ways]).term for at in (0, 1)]
    raise cannot(
        "order", value, hint="Give a key that is a number, text, an id or a tuple of them."
    )


def _role_and_index(value: Value) -> tuple[Term, Term]:
    assert isinstance(value.shape, IdOf)
    return const(value.shape.role.number), value.term


def scores(ex: Executor, parts: list[StreamPart], key: SortKey | None) -> list[list[Term]]:
    found = []
    for part in parts:
        with ex.within(part), ex.lazily():
            score = key(part.item) if key else part.item
            with ex.doubting():  # A None that is the only item is never compared.
                found.append(ex.present(score).as_value())
    shape = shapes.join(*(each.shape for each in found))
    return [rank(ex, each.widen(shape)) for each in found]


def sorted_position(
    part: StreamPart, score: list[Term], is_reversed: bool
) -> tuple[Term, ...] | None:
    """The position of a part's item once they are sorted, or None if a tie leaves that open."""
    if not part.over or part.weight is not ONE or any(each.sort != INT for each in score):
        return None
    keys = tuple(map(build.neg, score)) if is_reversed else tuple(score)
    if set(part.over) <= set(score):
        return keys
    return keys + part.position if part.position else None  # Python's sort is stable.


def extreme(
    ex: Executor, parts: list[StreamPart], key: SortKey | None, highest: bool
) -> tuple[Term, Value]:
    """Whether there is an item, and the first of the least or of the greatest."""
    ranks = scores(ex, parts, key)
    shape = shapes.join(*(part.item.as_value().shape for part in parts))
    can_differ = key is not None or shapes.has_ghosts(shape) or _mixes_numbers(shape)
    return _pick(ex, parts, ranks, highest, can_differ)


def _mixes_numbers(shape: ValueShape) -> bool:
    return any({shapes.NUMBER, shapes.TRUTH} <= set(options(each)) for each in shapes.walk(shape))


def first(ex: Executor, parts: list[StreamPart]) -> tuple[Term, Value]:
    """Whether there is an item, and the first one."""
    if is_timed(parts):
        return _pick(ex, parts, [[part.time] for part in parts if part.time], False, False)
    return _pick(ex, parts, [[] for _ in parts], False, True)


def _pick(
    ex: Executor, parts: list[StreamPart], ranks: list[list[Term]], highest: bool, can_differ: bool
) -> tuple[Term, Value]:
    found, winner, record = FALSE, NO_VALUE, ranks[0] if ranks else []
    for part, score in zip(parts, ranks, strict=True):
        item, has = part.item.as_value(), exists(part.over, part.present)
        if part.weight is None and (item.leaves or score):
            raise OutsideSubset("A proof cannot pick one of these. Ask with any() or all().")
        ties = []  # Of equal items Python takes the first, which matters only if they can differ.
        if can_differ:
            ties = [build.neg(each) if highest else each for each in part.position or ()]
        chosen = build.best(part.over, part.present, score + ties, highest)
        at = dict(zip(part.over, chosen, strict=True))
        score = [build.replace(each, at) for each in score]
        is_better = build.precedes(record, score) if highest else build.precedes(score, record)
        wins = and_(has, or_(not_(found), is_better))
        record = [_either(found, wins, *pair) for pair in zip(score, record, strict=True)]
        found, winner = or_(found, has), merge(wins, item.replace(at), winner)
    if can_differ and not is_ordered(parts):
        _expect_no_tie(ex, parts, ranks, record, winner)
    return found, winner


def _either(found: Term, wins: Term, new: Term, old: Term) -> Term:
    return new if found is FALSE else ite(wins, new, old)


def _expect_no_tie(
    ex: Executor,
    parts: list[StreamPart],
    ranks: list[list[Term]],
    record: list[Term],
    winner: Value,
) -> None:
    """Counts a tie between different items as an exception, since their order is not known."""
    for part, score in zip(parts, ranks, strict=True):
        item = part.item.as_value()
        shape = shapes.join(item.shape, winner.shape)
        differs = not_(build.all_equal(item.convert(shape), winner.convert(shape)))
        tie = exists(part.over, and_(part.present, build.all_equal(score, record), differs))
        ex.fail_if(tie, "picks among items in an order that a proof does not know", is_real=False)
