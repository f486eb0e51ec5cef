"""Dependence analysis, which checks that the iterations of a loop do not depend on each other.

An iteration may send, change the node or the entry that its item names, and accumulate into a
number, a set, a flag or a running extreme that the loop does not read.
"""

import dataclasses
from enum import IntEnum
from typing import NamedTuple

from checker.prover.logic.counting import bounds
from checker.prover.logic.terms import ONE, Term
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.python.frames import Frame, Local, LValue
from checker.prover.translate.symbolic.shapes import NUMBER, DictOf, SeqOf, join
from checker.prover.translate.symbolic.state import StateField
from checker.prover.translate.symbolic.streams import Operand, StreamPart
from checker.prover.translate.symbolic.values import Value

INDEPENDENT = "Use a comprehension, or any(), all(), sum(), min(), max() or next()."


class KeyLevel(IntEnum):
    """The part of an lvalue that a loop's item can name: the node, or a key of the node's field."""

    NODE, KEY = range(2)


class Accumulation(NamedTuple):
    """An update whose order does not matter.

    Its kind is +, | or - of a set, = of a constant, or max or min: see `running_extremes`.
    """

    lvalue: LValue
    kind: str
    guard: Term
    amount: Value
    default: int | None = None  # what a running max or min in a dict starts from


@dataclasses.dataclass
class LoopAccesses:
    """What a loop has read and accumulated. Parts whose iterations may interleave share one."""

    used: list[LValue] = dataclasses.field(default_factory=list)
    aliases: set[object] = dataclasses.field(default_factory=set)  # read by another name
    kinds: dict[StateField | Local | None, object] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass
class SymbolicLoop:
    """A loop over one part of a stream, with what its body has written so far."""

    part: StreamPart
    is_alone: bool  # no iteration of another part comes between its own
    accesses: LoopAccesses
    frame: Frame | None = None
    temporaries: frozenset[str] = frozenset()  # the frame's names that each iteration sets anew
    written: dict[StateField, set[KeyLevel]] = dataclasses.field(default_factory=dict)
    accumulations: list[Accumulation] = dataclasses.field(default_factory=list)

    def outlives(self, root: StateField | Local | None) -> bool:
        """Whether a variable or a field keeps its value from one iteration to the next."""
        if isinstance(root, Local):
            return root.frame is self.frame and root.name not in self.temporaries
        return root is not None

    def own_keys(self, lvalue: LValue) -> set[KeyLevel]:
        """The levels at which the loop's item selects the lvalue, giving each iteration its own."""
        is_each_once = self.part.weight is ONE and self.is_alone
        if not (is_each_once and isinstance(lvalue.root, StateField)):
            return set()
        keys = lvalue.node, self._key(*lvalue.selectors[0]) if lvalue.selectors else None
        return {level for level in KeyLevel if (keys[level],) == self.part.over}

    def _key(self, container: Value, key: str | Operand) -> Term | None:
        """The key, if the container's maps use it as it is."""
        if not isinstance(key, Value) or len(key.leaves) != 1:
            return None
        if isinstance(shape := container.shape, DictOf):
            return key.term if join(shape.key, key.shape) == key.shape else None
        if not isinstance(shape, SeqOf) or key.shape != NUMBER:
            return None
        lows, _ = bounds(key.term, self.part.guard)
        return key.term if any(low.op == "const" and low.data >= 0 for low in lows) else None

    def note_read(self, lvalue: LValue, aliases: frozenset[object]) -> None:
        self.accesses.used.append(lvalue)
        self.accesses.aliases |= aliases

    def note_write(self, lvalue: LValue) -> None:
        if self.outlives(lvalue.root):
            if not (isinstance(lvalue.root, StateField) and (keys := self.own_keys(lvalue))):
                raise _dependent(lvalue.root)
            self.written[lvalue.root] = self.written.get(lvalue.root, keys) & keys


def _dependent(root: StateField | Local | None) -> OutsideSubset:
    assert root
    return OutsideSubset(
        f"In this loop or broadcast, {root.name} carries over between iterations. {INDEPENDENT}"
    )


def expect_independent(loop: SymbolicLoop) -> None:
    """Refuses a loop in which one iteration may read or overwrite what another has written."""
    kinds = loop.accesses.kinds
    for lvalue, kind, _, amount, default in loop.accumulations:
        how = (kind, amount.shape, amount.leaves) if kind == "=" else (kind, default)
        terms = [lvalue.node, *(x for _, k in lvalue.selectors for x in getattr(k, "leaves", ()))]
        selectors = any(term and not term.free.isdisjoint(loop.part.over) for term in terms)
        if selectors or kinds.setdefault(lvalue.root, how) != how or lvalue.root in loop.written:
            raise _dependent(lvalue.root)
    for lvalue in loop.accesses.used:
        if isinstance(lvalue.root, StateField) and lvalue.root in loop.written:
            loop.written[lvalue.root] &= loop.own_keys(lvalue)
        if lvalue.root in kinds:
            raise _dependent(lvalue.root)
    for field, own in loop.written.items():
        if not own:
            raise _dependent(field)
