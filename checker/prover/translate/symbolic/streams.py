"""The items of an iteration, described all at once by variables and a guard.

For example, `(x + 1 for x in s if x > 0)` is one part with the variable x, the guard `x in s and x
> 0`, and the item `x + 1`. This is how a loop over a collection of any size is run.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple, TypeAlias

from checker.prover.logic import build
from checker.prover.logic.build import add, and_, eq, exists, ite, lt, not_, or_
from checker.prover.logic.terms import FALSE, INT, ONE, TRUE, ZERO, Term, const, fresh
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.symbolic import shapes, values
from checker.prover.translate.symbolic.constants import LARGEST, lift
from checker.prover.translate.symbolic.values import Value

_UNROLLED = 16  # a sequence of a known length up to this is taken item by item


class Progression(NamedTuple):
    """Says that the one variable of a part counts from `first`, up or down, without gaps."""

    first: Term
    step: int
    length: Term

    def reversed(self) -> "Progression":
        last = build.linear([(self.first, 1), (self.length, self.step)], -self.step)
        return Progression(last, -self.step, self.length)


class StreamPart(NamedTuple):
    """Yields `item`, `weight` times, for each value of `over` that satisfies `guard`."""

    over: tuple[Term, ...]
    guard: Term
    item: "Operand"
    weight: Term | None = ONE  # None if the items cannot be counted
    position: tuple[Term, ...] | None = ()  # rises from item to item; None if no order is known
    span: Progression | None = None
    time: Term | None = None  # orders the messages of a FIFO channel, across its parts
    member: shapes.ValueShape | None = None  # if `over` is the leaves of the members of one set

    @property
    def is_certain(self) -> bool:
        """Whether the part has no variable and no condition."""
        return not self.over and self.guard is TRUE

    @property
    def present(self) -> Term:
        return and_(self.guard, lt(ZERO, self.weight or ONE))

    @property
    def times(self) -> Term:
        if self.weight is None:
            raise OutsideSubset("A proof cannot count or rank these. Ask with any() or all().")
        return self.weight

    def replace(self, changes: Mapping[Term, Term]) -> "StreamPart":
        def new(term: Term) -> Term:
            return build.replace(term, changes)

        span = self.span and Progression(
            new(self.span.first), self.span.step, new(self.span.length)
        )
        time = self.time and new(self.time)
        position = self.position and tuple(map(new, self.position))
        weight, item = self.weight and new(self.weight), substitute(self.item, changes)
        over, guard = tuple(map(new, self.over)), new(self.guard)
        return StreamPart(over, guard, item, weight, position, span, time, self.member)

    def fresh(self) -> "StreamPart":
        """The same part with new variables, so that it can be nested in itself."""
        return self.replace({each: fresh(each.sort) for each in self.over})


@dataclass(eq=False)
class IteratorState:
    """What is needed to check the use of an iterator, which can be used only once.

    Its items are worked out when it is made, which is right only if nothing changes before its use.
    """

    clock: int  # the number of writes before it was made
    depth: int  # the number of loops around it
    is_used: bool = False
    reads: frozenset[object] = frozenset()  # the fields, variables and objects that it read


class _Transient:
    """An operand that is not a `Value`: it has no shape, and no field can hold it as it is."""

    shape, known, is_number = None, ..., False


@dataclass(frozen=True)
class ItemStream(_Transient):
    """A collection that is never stored: a range, a role's ids, a filtered list or an iterator."""

    cls: type
    parts: tuple[StreamPart, ...]
    once: IteratorState | None = None
    origins: frozenset[object] = field(default_factory=frozenset)
    size: Term | None = None  # if it is known without counting

    def as_value(self) -> Value:
        """The list or the tuple of these items. Any other stream is refused."""
        if self.once or self.cls not in (list, tuple):
            raise _cannot_keep(self)
        value = expect_sequence(self.cls, [part.fresh() for part in self.parts])
        return value._replace(origins=value.origins | self.origins)


@dataclass(frozen=True)
class Closure(_Transient):
    """A function that has symbolic values in it, such as a bound method or a lambda."""

    name: str
    run: Callable[..., "Operand"]

    def as_value(self) -> Value:
        raise _cannot_keep(self)


Operand: TypeAlias = Value | ItemStream | Closure  # what an expression evaluates to


def _cannot_keep(operand: Operand) -> OutsideSubset:
    return OutsideSubset(
        f"A proof cannot keep {name_of(operand)} here. Make a set or a tuple of it."
    )


def origins(operand: Operand) -> frozenset[object]:
    """The mutable objects that an operand may be, hold or yield."""
    if isinstance(operand, ItemStream):
        return operand.origins.union(*(origins(part.item) for part in operand.parts))
    return operand.origins if isinstance(operand, Value) else frozenset()


def name_of(operand: Operand) -> str:
    if isinstance(operand, Value):
        return shapes.describe(operand.shape)
    if isinstance(operand, Closure):
        return f"the function {operand.name}"
    return "an iterator" if operand.once else f"a {operand.cls.__name__}"


def substitute(operand: Operand, changes: Mapping[Term, Term]) -> Operand:
    if isinstance(operand, Value):
        return operand.replace(changes)
    if isinstance(operand, Closure) or operand.once:
        raise OutsideSubset(f"A collection holds {name_of(operand)}. Keep data in it.")
    parts = tuple(part.replace(changes) for part in operand.parts)
    return ItemStream(operand.cls, parts, None, operand.origins)


def counting(low: Term, high: Term, is_upward: bool) -> StreamPart:
    """The integers of `range(low, high)`. `is_upward` says that low <= high is known."""
    at, size = fresh(INT), build.sub(high, low)
    inside = build.in_range(at, high) if low is ZERO else and_(build.le(low, at), lt(at, high))
    span = Progression(low, 1, size if is_upward else build.maximum(size, ZERO))
    return StreamPart((at,), inside, values.number(at), ONE, (at,), span)


def positions(length: Term, item: Callable[[Term], "Operand"]) -> list[StreamPart]:
    """The parts that give `item(i)` for each i below a length, which must not be negative."""
    if length.op == "const" and length.data <= _UNROLLED:
        return [StreamPart((), TRUE, item(const(at))) for at in range(length.data)]
    at = fresh(INT)
    span = Progression(ZERO, 1, length)
    return [StreamPart((at,), build.in_range(at, length), item(at), ONE, (at,), span)]


def parts_of(value: Value) -> list[StreamPart] | None:
    """The items of a value, or None if it is not a collection."""
    match value.shape:
        case shapes.RecordOf(cls) if issubclass(cls, tuple):
            return [StreamPart((), TRUE, item) for item in value.items()]
        case shapes.SeqOf(_, element):
            length = ZERO if element == shapes.NEVER else value.term
            return positions(length, lambda at: value.element_at(at))
        case shapes.SetOf() | shapes.DictOf():
            member, has = value.any_member()
            part = StreamPart(member.leaves, has, member, position=None, member=member.shape)
            return [] if has is FALSE else [part]
        case shapes.STRING if value.term.op == "const" and len(value.term.data) <= LARGEST:
            return [StreamPart((), TRUE, lift(letter)) for letter in value.term.data]
        case shapes.Fixed(cls) if isinstance(cls, type) and issubclass(cls, Enum):
            return [StreamPart((), TRUE, lift(member)) for member in cls]
    return None


def guarded(guard: Term, parts: Iterable[StreamPart]) -> list[StreamPart]:
    if guard is TRUE:
        return list(parts)
    narrowed = (part._replace(guard=and_(guard, part.guard), span=None) for part in parts)
    return [part for part in narrowed if part.guard is not FALSE]


def backwards(parts: list[StreamPart]) -> list[StreamPart]:
    def flip(part: StreamPart) -> StreamPart:
        position = part.position and tuple(map(build.neg, part.position))
        time = part.time and build.neg(part.time)
        return part._replace(position=position, span=part.span and part.span.reversed(), time=time)

    return [flip(part) for part in reversed(parts)]


def is_ordered(parts: Iterable[StreamPart]) -> bool:
    return all(part.position is not None for part in parts)


def is_timed(parts: Iterable[StreamPart]) -> bool:
    return all(part.time for part in parts)


def timeless(parts: Iterable[StreamPart]) -> list[StreamPart]:
    """The parts without their FIFO times, which mean nothing beside the parts of another stream."""
    return [part._replace(time=None) for part in parts]


def is_nonempty(parts: Iterable[StreamPart]) -> Term:
    return or_(*(exists(part.over, part.present) for part in parts))


def count(parts: Iterable[StreamPart]) -> Term:
    return add(*(p.span.length if p.span else build.sum_(p.over, p.guard, p.times) for p in parts))


def expect_sequence(cls: type, parts: list[StreamPart]) -> Value:
    if (value := as_sequence(cls, parts)) is None:
        raise OutsideSubset(
            "A proof does not know the positions in a list that is filtered, sorted or made from "
            "a set or the network. Use a set, with min(), max() or self.choose() to pick from it; "
            "for the order of a FIFO channel, use combinations(messages, 2)."
        )
    return value


def as_sequence(cls: type, parts: list[StreamPart]) -> Value | None:
    """The items as a list or a tuple, if the position of each is known."""
    if cls is tuple and all(part.is_certain and _is_placed(part) for part in parts):
        return values.record(tuple, [part.item.as_value() for part in parts])
    if not all(map(_is_placed, parts)):
        return None
    index, length, elements = fresh(INT), ZERO, []
    for part in parts:
        item, offset = part.item.as_value(), build.sub(index, length)
        if part.span:
            at = build.linear([(part.span.first, 1), (offset, part.span.step)])
            length = add(length, part.span.length)
            elements.append((lt(index, length), item.replace({part.over[0]: at})))
        else:
            length = add(length, ite(part.guard, ONE, ZERO))
            elements.append((and_(part.guard, eq(offset, ZERO)), item))
    return values.sequence(cls, length, index, values.either(elements))


def _is_placed(part: StreamPart) -> bool:
    is_single = not part.over and part.weight is ONE and part.position is not None
    item = part.item
    is_data = isinstance(item, Value) or (isinstance(item, ItemStream) and _is_row(item))
    return is_data and (is_single or part.span is not None)


def _is_row(stream: ItemStream) -> bool:
    return stream.cls in (list, tuple) and all(map(_is_placed, stream.parts))


def as_set(cls: type, parts: Sequence[StreamPart]) -> Value:
    members = [(part.over, part.present, part.item.as_value()) for part in parts]
    value = values.set_of(cls, members)
    assert isinstance(value.shape, shapes.SetOf)
    shapes.expect_key(value.shape.element)
    if shapes.has_ghosts(value.shape) and (len(parts) > 1 or not all(map(_is_distinct, parts))):
        raise OutsideSubset(
            "Of messages that differ only in ghost fields, a set keeps the first. Use a list or "
            "a generator here, or add them one at a time."
        )
    return value


def _is_distinct(part: StreamPart) -> bool:
    """Whether no two items are equal: there is one, or they are members of one set."""
    item = part.item.as_value()
    return not part.over or (item.shape, item.leaves) == (part.member, part.over)


def merge_operands(test: Term, then: Operand, otherwise: Operand) -> Operand:
    if isinstance(then, Value) and isinstance(otherwise, Value):
        return values.merge(test, then, otherwise)
    if test is TRUE or then is otherwise or _is_never(otherwise):
        return then
    if test is FALSE or _is_never(then):
        return otherwise
    a, b = _as_stream(then), _as_stream(otherwise)
    if a is None or b is None or a.cls is not b.cls:
        raise OutsideSubset(
            f"This is {name_of(then)} or {name_of(otherwise)}, depending on the state. "
            "Use each in its own branch."
        )
    parts = (*guarded(test, a.parts), *guarded(not_(test), b.parts))
    return ItemStream(a.cls, parts, None, a.origins | b.origins)


def _is_never(operand: Operand) -> bool:
    return isinstance(operand, Value) and operand.shape == shapes.NEVER


def _as_stream(operand: Operand) -> ItemStream | None:
    if isinstance(operand, Value) and isinstance(operand.shape, shapes.SeqOf | shapes.RecordOf):
        parts = parts_of(operand)
        if parts is not None:
            return ItemStream(operand.shape.cls, tuple(parts), None, operand.origins)
    return operand if isinstance(operand, ItemStream) and not operand.once else None


def everyone(role: shapes.SymbolicRole, shape: shapes.ValueShape) -> StreamPart:
    """The part that yields every node of a role, as a node or as an id."""
    at = fresh(INT)
    span = Progression(ZERO, 1, role.size)
    return StreamPart((at,), role.has(at), Value(shape, (at,)), ONE, (at,), span)


def is_collection(operand: Operand) -> bool:
    if isinstance(operand, Value):
        is_container = isinstance(operand.shape, shapes.SetOf | shapes.SeqOf | shapes.DictOf)
        return (
            is_container
            or shapes.is_tuple(operand.shape)
            or isinstance(operand.known, shapes.RoleRef)
        )
    return isinstance(operand, ItemStream) and not operand.once
