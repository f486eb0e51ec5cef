"""The state of the symbolic execution of one step or property.

Both sides of a branch are run, each under its path condition, and the results are merged. A loop or
a comprehension is run once, on variables that stand for any of its items.
"""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from checker.language.errors import Location
from checker.prover.logic import build
from checker.prover.logic.build import and_, eq, exists, forall, implies, lt, mul, not_, select
from checker.prover.logic.counting import equal_numbers
from checker.prover.logic.terms import FALSE, ONE, TRUE, ZERO, Sort, Term, map_sort, var
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.python.dependence import SymbolicLoop
from checker.prover.translate.symbolic import shapes, streams
from checker.prover.translate.symbolic.network import SymbolicSend
from checker.prover.translate.symbolic.state import SymbolicState
from checker.prover.translate.symbolic.streams import ItemStream, Operand, StreamPart
from checker.prover.translate.symbolic.values import NO_VALUE, Value, boolean, either, number

# Marks among the origins of a value. An object that was read from a name may be in two places.
NAMED, HOLDS_NAMED = "named", "holds named"


class Contained(NamedTuple):
    """The origin of an object that was put inside a value, and does not change with it."""

    origin: object


def objects(operand: Operand) -> set[object]:
    """The mutable objects among an operand's origins, without the marks."""
    found = {
        each.origin if isinstance(each, Contained) else each for each in streams.origins(operand)
    }
    return found - {NAMED, HOLDS_NAMED}


class Assumption(NamedTuple):
    """A line of an @initial step that narrows which systems a proof covers."""

    location: Location
    is_require: bool  # otherwise it is a `raise SpecError`


class Certainty(Enum):
    """What Python does where the condition of an exception is true."""

    SURE = auto()  # It raises.
    POSSIBLE = auto()  # It raises, unless a loop or an iterator stops before that item.
    UNTRANSLATED = auto()  # It may go on, in a way that the translation does not follow.


class PossibleException(NamedTuple):
    """One way in which the code can raise, and the condition under which it does."""

    condition: Term
    message: str
    location: Location
    certainty: Certainty


@dataclass
class Executor:
    """The path condition and the effects so far. The models of Python's operations take it as `ex`.

    It knows no syntax. It is the lowest layer of the interpreter: see `statements.Interpreter`.
    """

    state: SymbolicState
    where: Location
    actor: Value | None = None  # the node that takes the step, if it may touch no other
    is_step: bool = False
    is_initial: bool = False

    outer: Term = TRUE  # the condition under which the running function was called
    reached: Term = TRUE  # the condition under which, once called, it gets to this point
    enabled: Term = TRUE  # what the step has required so far
    binders: list[StreamPart] = field(default_factory=list)  # of the loops around this point
    loops: list[SymbolicLoop] = field(default_factory=list)
    is_lazy: bool = False  # Python may skip what is running now, or run it later

    exceptions: list[PossibleException] = field(default_factory=list)
    sends: list[SymbolicSend] = field(default_factory=list)
    choices: list[Term] = field(default_factory=list)
    assumed: list[Assumption] = field(default_factory=list)
    refusals: list[OutsideSubset] = field(default_factory=list)  # of the statements it skipped

    clock: int = 0  # counts writes
    reads: list[object] = field(default_factory=list)  # fields, variables and objects
    writes: list[object] = field(default_factory=list)
    stale: set[object] = field(default_factory=set)  # objects that were changed in place
    facts: list[tuple[Term, Term]] = field(default_factory=list)  # as (path, fact)
    _tokens: Iterator[int] = field(default_factory=itertools.count)

    def call(self, function: Operand, /, *args: Operand, **keywords: Operand) -> Operand:
        raise NotImplementedError

    @property
    def path(self) -> Term:
        """The path condition: when control gets to this point."""
        return and_(self.outer, self.reached)

    @property
    def over(self) -> tuple[Term, ...]:
        """The variables of the loops around this point."""
        return tuple(each for part in self.binders for each in part.over)

    @property
    def weight(self) -> Term:
        weight = ONE
        for part in self.binders:
            weight = mul(weight, part.times)
        return weight

    def knows(self, fact: Term) -> bool:
        """Whether simplification alone shows that the fact is true here."""
        here = and_(self.path, self.enabled)
        doubts = [not_(fact), *(not_(path) for path, known in self.facts if known is fact)]
        return any(and_(here, doubt) is FALSE for doubt in doubts)

    @contextlib.contextmanager
    def under(self, guard: Term) -> Iterator[None]:
        """Runs the block with the guard added to the path condition."""
        saved = self.outer, self.reached
        self.outer, self.reached = and_(self.path, guard), TRUE
        try:
            yield
        finally:
            self.outer, self.reached = saved

    @contextlib.contextmanager
    def within(self, part: StreamPart) -> Iterator[None]:
        """Runs the block for every item of the part at once."""
        self.binders.append(part)
        with self.under(part.present):
            yield
        self.binders.pop()
        self.enabled = forall(part.over, self.enabled)

    @contextlib.contextmanager
    def lazily(self) -> Iterator[None]:
        saved, self.is_lazy = self.is_lazy, True
        yield
        self.is_lazy = saved

    @contextlib.contextmanager
    def doubting(self) -> Iterator[None]:
        """Runs a block from whose exceptions Python may go on in some other way."""
        earlier = len(self.exceptions)
        yield
        self.exceptions[earlier:] = [
            each._replace(certainty=Certainty.UNTRANSLATED) for each in self.exceptions[earlier:]
        ]

    def fail_if(self, condition: Term, message: str, is_real: bool = True) -> None:
        """Records that the code raises here if the condition is true, or only counts as raising."""
        if not self.knows(not_(condition)):
            happens = exists(self.over, and_(self.enabled, self.path, condition))
            real = Certainty.POSSIBLE if self.is_lazy or self.binders else Certainty.SURE
            certainty = real if is_real else Certainty.UNTRANSLATED
            self.exceptions.append(PossibleException(happens, message, self.where, certainty))

    def fail(self, message: str) -> Value:
        self.fail_if(TRUE, message)
        return NO_VALUE

    def require(self, condition: Term) -> None:
        self.enabled = and_(self.enabled, implies(self.path, condition))

    def expect_effects(self, what: str) -> None:
        if not self.is_step:
            raise OutsideSubset(f"A property {what}. Let it only read.")
        if self.is_lazy:
            raise OutsideSubset(f"A comprehension or a key {what}. Use a for loop.")

    def pick(self, sort: Sort) -> Term:
        """An arbitrary value, and another for each iteration of a loop."""
        if self.weight is not ONE:
            raise OutsideSubset("choose is in a loop over messages. Choose before the loop.")
        name = f"choice {len(self.choices)}"
        self.choices.append(var(name, map_sort((each.sort for each in self.over), sort)))
        return select(self.choices[-1], *self.over)

    def token(self) -> int:
        """A new identity for a mutable object."""
        return next(self._tokens)

    def expect_current(self, operand: Operand) -> None:
        """Refuses an operand whose object has been changed in place through another name."""
        if not self.stale.isdisjoint(objects(operand)):
            raise OutsideSubset(
                "This is another name for a collection that has since been changed in place. "
                "Take a copy, such as set(...) or list(...)."
            )

    def expect_settled(self, source: Operand, writes: Iterable[object]) -> None:
        """Refuses an iterator whose consumer changes what the iterator reads."""
        once = source.once if isinstance(source, ItemStream) else None
        if once and not once.reads.isdisjoint(writes):
            raise OutsideSubset(
                "This changes what its own iterator reads. Make a list of the iterator."
            )

    def narrow(self, operand: Operand) -> Operand:
        """The operand without the options of a union that the path condition rules out."""
        if not isinstance(operand, Value) or not isinstance(operand.shape, shapes.UnionOf):
            return operand
        left = [(guard, case) for guard, case in operand.cases() if not self.knows(not_(guard))]
        return operand if len(left) == len(operand.shape.options) else either(left)

    def present(self, operand: Operand) -> Operand:
        """The operand without the option None, for an operation that raises on None."""
        if not isinstance(operand, Value) or operand.shape == shapes.NEVER:
            return operand
        ways = operand.cases()
        for guard, case in ways:
            if case.shape == shapes.NOTHING:
                self.fail_if(guard, "uses None where a value is needed")
                return either([way for way in ways if way[1] is not case])
        return operand

    def spread(self, operation: Callable[..., Operand], *operands: Operand) -> Operand:
        """Applies an operation to each case of each union, and merges the results."""
        for at, operand in enumerate(operands):
            if isinstance(operand, Value) and isinstance(operand.shape, shapes.UnionOf):
                results = []
                for guard, case in operand.cases():
                    with self.under(guard):
                        rest = (*operands[:at], case, *operands[at + 1 :])
                        results.append((guard, self.spread(operation, *rest)))
                return first_of(results)
        return operation(*operands)

    def iterate(self, operand: Operand) -> list[StreamPart]:
        """The items of an operand. A mutable one counts as named, as its collection holds it."""
        return [part._replace(item=named(part.item)) for part in self._parts(operand)]

    def _parts(self, operand: Operand) -> list[StreamPart]:
        if isinstance(operand, ItemStream):
            if once := operand.once:
                if once.is_used or (once.clock, once.depth) != (self.clock, len(self.binders)):
                    raise OutsideSubset(
                        "This iterator is used twice, or after something has changed. "
                        "Make a list or a set of it."
                    )
                once.is_used = True
                self.reads += once.reads
            self.expect_current(operand)
            return [part.fresh() for part in operand.parts]
        if isinstance(ref := operand.known, shapes.RoleRef):
            return [streams.everyone(ref.role, shapes.NodeOf(ref.role, ref.is_before))]
        found = []
        for guard, case in self.present(operand).as_value().cases():
            if (parts := streams.parts_of(case)) is None:
                raise cannot("iterate over", case)
            found += streams.guarded(guard, parts)
        return found

    def condition(self, operation: Callable[..., Term], *operands: Operand) -> Term:
        """The condition that an operation gives for operands that may be unions."""
        result = self.spread(lambda *each: boolean(operation(*each)), *operands)
        return FALSE if result.shape == shapes.NEVER else result.as_value().term

    def truth(self, operand: Operand) -> Term:
        """The condition under which `bool(operand)` is true."""
        return self.condition(self._truth, operand)

    def _truth(self, operand: Operand) -> Term:
        match operand:
            case Value(shapes.NUMBER):
                return not_(equal_numbers(operand.term, ZERO))
            case Value(shapes.TRUTH | shapes.STRING):
                return not_(eq(operand.term, build.blank(operand.term.sort)))
            case Value(shapes.SeqOf()):
                return lt(ZERO, operand.term)
            case _ if streams.is_collection(operand):
                return streams.is_nonempty(self.iterate(operand))
            case Value(shapes.Atom() | shapes.IdOf() | shapes.NodeOf() | shapes.RecordOf()):
                return TRUE
            case Value(shapes.Fixed(None)):
                return FALSE
        raise cannot("test the truth of", operand, hint="Call it, or use any() or all().")

    def integer(self, operand: Operand) -> Term:
        """An operand as an integer. None counts as raising, and any other type is refused."""

        def of(case: Operand) -> Operand:
            if not (isinstance(case, Value) and case.is_number):
                raise cannot("use as a number", case)
            return number(case.numeric())

        result = self.spread(of, self.present(operand)).as_value()
        return ZERO if result.shape == shapes.NEVER else result.term


def named(operand: Operand) -> Operand:
    """Marks a mutable operand as one that may have a second name."""
    if isinstance(operand, Value) and shapes.is_mutable(operand.shape):
        return operand._replace(origins=operand.origins | {NAMED})
    if isinstance(operand, ItemStream) and operand.cls is list:
        return dataclasses.replace(operand, origins=operand.origins | {NAMED})
    return operand


def first_of(alternatives: Sequence[tuple[Term, Operand]]) -> Operand:
    result: Operand = NO_VALUE
    for guard, operand in reversed(alternatives):
        result = streams.merge_operands(guard, operand, result)
    return result


def cannot(verb: str, *operands: Operand, hint: str = "") -> OutsideSubset:
    hint = hint or "Check the types, or see what docs/reference/provable-python.md lists."
    return OutsideSubset(
        f"A proof cannot {verb} {' and '.join(map(streams.name_of, operands))}. {hint}"
    )
