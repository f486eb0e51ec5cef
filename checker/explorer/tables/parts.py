"""Stores a field by parts, so that a new value of the whole need not be numbered.

A list, a dict, a set or a large tuple has a slot for its header, and slots for what it holds:

    net = [[], ["req"]]     header (list, 2) -+- header (list, 0) --- absent
                                              +- header (list, 1) --- "req"
    msgs = {a, c}           header (set, 0) --- bits 101, for the members a, b and c

Any other value is numbered whole. Parts are added as values need them, and are absent until then.
"""

from collections.abc import Iterator
from typing import Any, Protocol

from checker.explorer.tables.slots import ABSENT, Slots
from checker.language.ids import Id
from checker.language.values import Frozen, ids_in, is_immutable, order, thaw

BITS = 32  # members of a set in one slot
SEQUENCES, SETS = (list, tuple), (set, frozenset)
_RECORD = 4  # a tuple of at most so many plain items has few values, and is not worth taking apart


class Reader(Protocol):
    """A packed state. It may note what is read from it."""

    def number(self, slot: int) -> int: ...

    def counter(self, counter: int) -> None: ...


def is_header(value: Frozen) -> bool:
    """Whether a part's slot holds `(None, kind, length)`. No frozen value begins with None."""
    return type(value) is tuple and len(value) == 3 and value[0] is None


class Parts:
    """All the parts of a search, in the order of their slots."""

    def __init__(self, slots: Slots, symmetric: frozenset[Id]) -> None:
        self.slots, self.symmetric = slots, symmetric
        self.owners: dict[int, Part] = {}  # the part that each slot is, or has members of
        self.members = 0  # of all parts
        self.unfit: set[int] = set()  # components that have turned out not to suit this storage

    def saved(self) -> Frozen:
        """For a checkpoint: each slot's parent, or else its owner and bits; and all members."""
        slots = tuple(
            (x.parent and x.parent.slot,) if x.slot == at else (x.slot, self.slots.slots[at].bits)
            for at, x in self.owners.items()
        )
        return slots, tuple((at, *x.members) for at, x in self.owners.items() if x.slot == at)

    def restore_slot(self, parent: int, bits: int | None = None) -> None:
        """Adds the next slot of a checkpoint, from an item of what `saved` gave."""
        part = self.owners[parent]
        if bits is None:
            part.child(len(part.children))
        else:
            self.slots.make_room(part.bit(BITS * len(part.chunks))[0], (1 << bits) - 1)


class Part:
    """A field, or a place within one. It numbers the keys and members that it has had."""

    def __init__(
        self, parts: Parts, component: int, splits_dicts: bool, parent: "Part | None" = None
    ) -> None:
        """A dict whose order is stored must be numbered whole."""
        self._parts, self._slots, self.parent = parts, parts.slots, parent
        self.component, self._splits_dicts = component, splits_dicts
        self.children: list[Part] = []  # by position in a sequence, or by the number of a key
        self.chunks: list[int] = []  # the slots that have a bit for each member
        self.members: list[Frozen] = []
        self._numbers: dict[Frozen, int] = {}
        self._by_equality: dict[Any, int] = {}
        self._kinds: dict[tuple[Any, ...], type] = {}  # whether a place has ids or numbers
        self.below: list[int] = []  # all the slots within it
        self._counter = self._slots.add_counter()  # of those
        self.slot = self._add_slot(parent)

    def child(self, index: int) -> "Part":
        while index >= len(self.children):
            self.children.append(Part(self._parts, self.component, self._splits_dicts, self))
        return self.children[index]

    def bit(self, member: int) -> tuple[int, int]:
        """The slot and the bit that say whether a set has the member of this number."""
        while member >= BITS * len(self.chunks):
            self.chunks.append(self._add_slot(self))
        return self.chunks[member // BITS], 1 << member % BITS

    def member(self, frozen: Frozen) -> int:
        """The number of a key or a member."""
        number = self._numbers.setdefault(frozen, len(self.members))
        if number == len(self.members):
            self.members.append(frozen)
            self._parts.members += 1
            self._expect_asymmetric(frozen)
            # A lookup reads one member alone. So it would miss an equal one, as 1 is for True, and
            # the audits would not see a search for a number among ids.
            is_confused = any(self._kinds.setdefault(at, x) is not x for at, x in _places(frozen))
            is_confused |= not is_immutable(frozen) or thaw(frozen) != thaw(frozen)  # as NaN is
            if is_confused or self._by_equality.setdefault(thaw(frozen), number) != number:
                self._parts.unfit.add(self.component)
        return number

    def value(self, state: Reader) -> Frozen:
        """The whole value in a state, or `ABSENT`."""
        value = self._slots.slots[self.slot].values[state.number(self.slot)]
        if not is_header(value):
            return value
        _, kind, length = value
        if kind in SEQUENCES:
            return kind, *[child.value(state) for child in self.children[:length]]
        state.counter(self._counter)
        if kind is dict:
            entries = zip(self.members, [x.value(state) for x in self.children], strict=False)
            pairs = [(tuple, key, item) for key, item in entries if item != ABSENT]
            return (dict, frozenset(pairs)) if len(pairs) > 1 else (dict, *(*pairs, ())[0][1:])
        bits = sum(state.number(slot) << BITS * at for at, slot in enumerate(self.chunks))
        return kind, frozenset([x for at, x in enumerate(self.members) if bits >> at & 1])

    def encode(self, frozen: Frozen, numbers: dict[int, int]) -> None:
        """Enters the number of each slot that is not 0 where this part has the value."""
        kind = frozen[0] if type(frozen) is tuple and frozen else None
        if kind is list or (kind is tuple and not _is_record(frozen)):
            for index, item in enumerate(frozen[1:]):
                self.child(index).encode(item, numbers)
            frozen = None, kind, len(frozen) - 1
        elif kind is dict and self._splits_dicts and len(frozen) <= 3:
            pairs = frozen[1] if len(frozen) == 2 else [frozen] if len(frozen) == 3 else ()
            for _, key, item in self._in_order(pairs, 1):
                self.child(self.member(key)).encode(item, numbers)
            frozen = None, kind, 0
        elif kind in SETS:
            for (member,) in self._in_order([(each,) for each in frozen[1]], 0):
                slot, bit = self.bit(self.member(member))
                numbers[slot] = numbers.get(slot, 0) | bit
                self._slots.make_room(slot, bit)
            frozen = None, kind, 0
        elif frozen not in self._slots.slots[self.slot].numbers:
            self._expect_asymmetric(frozen)
        numbers[self.slot] = self._slots.number(self.slot, frozen)

    def overwrite(self, frozen: Frozen, state: Reader) -> dict[int, int]:
        """The number of every slot of this part once it has the value, whatever it had before."""
        numbers: dict[int, int] = {}
        self.encode(frozen, numbers)
        state.counter(self._counter)
        return dict.fromkeys(self.below, 0) | numbers

    def _in_order(self, entries: Any, key: int) -> Any:
        """Sorts entries that have new keys, since their numbers decide the order of some steps."""
        if all(each[key] in self._numbers for each in entries):
            return entries
        return sorted(entries, key=lambda each: order(each[key]))

    def _add_slot(self, above: "Part | None") -> int:
        slot = self._slots.add_slot()
        self._parts.owners[slot] = self
        while above:
            above.below.append(slot)
            self._slots.count_up(above._counter)
            above = above.parent
        return slot

    def _expect_asymmetric(self, frozen: Frozen) -> None:
        """The kernel does not look into parts when it permutes nodes."""
        if self._parts.symmetric and not self._parts.symmetric.isdisjoint(ids_in(frozen)):
            self._parts.unfit.add(self.component)


def _is_record(frozen: Frozen) -> bool:
    is_plain = all(type(each) is not tuple or each[0] is bool for each in frozen[1:])
    return is_plain and len(frozen) <= _RECORD + 1


def _places(frozen: Frozen, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], type]]:
    """Where a value has ids and numbers. After a tag in a tuple, the places are that tag's own."""
    if type(frozen) in (int, Id):
        yield path, type(frozen)
    elif type(frozen) is tuple and issubclass(frozen[0], tuple):
        for at, item in enumerate(frozen[1:]):
            yield from _places(item, (*path, at))
            path += (item,) * (type(item) is str)
