"""Unpacks a collection into the targets of an assignment, or into the arguments of a call."""

from checker.prover.logic.build import eq, lt, not_, sub
from checker.prover.logic.counting import equal_numbers
from checker.prover.logic.terms import ONE, const
from checker.prover.translate.python import ranking
from checker.prover.translate.python.execution import Executor, cannot
from checker.prover.translate.python.indexing import placed, window
from checker.prover.translate.symbolic import shapes, streams
from checker.prover.translate.symbolic.streams import ItemStream, Operand
from checker.prover.translate.symbolic.values import NO_VALUE, Value, listed

_MISMATCH = "unpacks too few or many"


def unpack(ex: Executor, operand: Operand, count: int, star: int | None) -> list[Value]:
    """A value for each of `count` targets. The one at `star`, if any, takes a list of the rest."""
    operand = ex.present(operand)
    if operand.shape == shapes.NEVER:
        return [NO_VALUE] * count
    if shapes.is_tuple(operand.shape):
        return _from_tuple(ex, operand.as_value().items(), count, star)
    if isinstance(operand.shape, shapes.SeqOf):
        return _from_row(ex, operand.as_value(), count, star)
    if not (isinstance(operand, ItemStream) or streams.is_collection(operand)):
        raise cannot("unpack", operand, hint="Unpack a tuple or a list.")
    parts = ex.iterate(operand)
    if count == 1 and star is None:  # One item needs no order.
        ex.fail_if(not_(equal_numbers(streams.count(parts), ONE)), _MISMATCH)
        return [ranking.first(ex, parts)[1]]
    return _from_row(ex, placed(ex, list, parts), count, star)


def _from_tuple(ex: Executor, items: list[Value], count: int, star: int | None) -> list[Value]:
    if star is None and len(items) == count:
        return items
    if star is None or len(items) < count - 1:
        return [ex.fail(_MISMATCH)] * count
    end = len(items) - (count - 1 - star)
    return [*items[:star], _new(ex, listed(list, items[star:end])), *items[end:]]


def _from_row(ex: Executor, row: Value, count: int, star: int | None) -> list[Value]:
    if star is None:
        ex.fail_if(not_(eq(row.term, const(count))), _MISMATCH)
        return [row.element_at(const(at)) for at in range(count)]
    ex.fail_if(lt(row.term, const(count - 1)), _MISMATCH)
    rest = window(row, const(star), sub(row.term, const(count - 1)))
    assert isinstance(rest.shape, shapes.SeqOf)
    return [
        *(row.element_at(const(at)) for at in range(star)),
        _new(ex, rest._replace(shape=shapes.SeqOf(list, rest.shape.element))),
        *(row.element_at(sub(row.term, const(count - at))) for at in range(star + 1, count)),
    ]


def _new(ex: Executor, rest: Value) -> Value:
    return rest._replace(origins=rest.origins | {ex.token()})


def arguments(ex: Executor, operand: Operand) -> list[Operand]:
    """The arguments that `*operand` stands for, whose number must be known."""
    parts = ex.iterate(operand)
    if not (streams.is_ordered(parts) and all(x.is_certain and x.weight is ONE for x in parts)):
        raise cannot("pass with * the items of", operand, hint="Use a tuple of a fixed length.")
    return [part.item for part in parts]
