"""A view of a packed state that reports what is read from it."""

from collections.abc import Callable, Iterable
from functools import partial
from operator import itemgetter
from typing import TypeAlias

from checker.explorer.compiled import records
from checker.explorer.tables.interning import InterningTables
from checker.explorer.tables.slots import CONSTANT, COUNTERS
from checker.language.network import Channel, Contents, FrozenEnvelope
from checker.language.system import LocalState
from checker.language.values import Frozen

# A row of the kernel's BRANCH: a slot, a view of it or 0, 1 for the state before a step, and then
# the bits to take from the slot, or what to add to its number before it goes through the view.
SlotRead: TypeAlias = tuple[int, int, int, int]
Note: TypeAlias = Callable[[SlotRead, int], object]  # is told of a read, and of its value
ALL_BITS = 0xFFFFFFFF
NOTHING: SlotRead = (CONSTANT, 0, 0, ALL_BITS)


def ignore(read: SlotRead, value: int) -> None:
    """The `Note` of a view whose reads are of no consequence."""


class PackedView:
    """A view of one row of slot values."""

    def __init__(
        self, codes: InterningTables, row: list[int], note: Note, before: int, known: int
    ) -> None:
        """`known` is a slot that the caller's key holds whole, so reading it is not reported."""
        self.codes, self.row, self.before = codes, row, before
        self._note, self._known = note, known
        self.has_listed = False  # messages in flight

    def field(self, component: int, index: int) -> Frozen:
        codes, slot = self.codes, self.codes.component_slot(component)
        if component in codes.split:
            return codes.split[component][index].value(self)
        known = codes.slots[slot]
        if slot != self._known:
            seen = known.projections.get(index)
            self._through(slot, seen.view if seen else codes.view(slot, index, itemgetter(index)))
        return known.values[self.row[slot]][index]

    def local_state(self, component: int) -> LocalState:
        """That of a component which is not split."""
        slot = self.codes.component_slot(component)
        number = self.row[slot] if slot == self._known else self.number(slot)
        local_state: LocalState = self.codes.slots[slot].values[number]
        return local_state

    def messages(self, kind: type, sender: int | None, to: int | None) -> list[FrozenEnvelope]:
        codes, found = self.codes, []
        for channel in self.channels(sender, to):
            slot = codes.channels[channel]
            self._through(slot, codes.view(slot, kind, partial(_of_kind, kind)))
            contents = codes.slots[slot].values[self.row[slot] if slot < len(self.row) else 0]
            found += [FrozenEnvelope(*channel, each) for each in _of_kind(kind, contents)]
        return found

    def channels(self, sender: int | None, to: int | None) -> list[Channel]:
        """The channels in use between these nodes. The list expires once there is another."""
        self.has_listed = True
        if sender is not None and to is not None and (sender, to) in self.codes.channels:
            return [(sender, to)]
        self.counter(self.codes.channel_counter)
        return sorted(
            x for x in self.codes.channels if sender in (None, x[0]) and to in (None, x[1])
        )

    def number(self, slot: int, bits: int = ALL_BITS) -> int:
        """Reads some bits of a slot. A slot that is newer than the row holds 0."""
        number = self.row[slot] & bits if slot < len(self.row) else 0
        self._note((slot, 0, self.before, bits), number)
        return number

    def counter(self, counter: int) -> None:
        """Makes whatever is worked out from this view expire when the counter goes up."""
        self._note((CONSTANT, COUNTERS, 0, counter), self.codes.counters[counter])

    def unrecorded(self) -> "PackedView":
        """A view of the same row, whose reads are of no consequence."""
        return PackedView(self.codes, self.row, ignore, self.before, self._known)

    def after(self, operations: Iterable[tuple[int, int, int]]) -> "PackedView":
        """An unrecorded view of the row as the kernel would leave it after SET, ADD and REMOVE."""
        row = self.row + [0] * (len(self.codes.slots) - len(self.row))
        for kind, slot, value in operations:
            kept = 0 if kind == records.SET else row[slot] & ~value
            row[slot] = kept if kind == records.REMOVE else kept | value
        return PackedView(self.codes, row, ignore, self.before, self._known)

    def value(self, read: SlotRead) -> int:
        """What the kernel gets from a read."""
        slot, view, _, operand = read
        number = self.row[slot] if slot < len(self.row) else 0
        return int(self.codes.views.item(view, number + operand)) if view else number & operand

    def _through(self, slot: int, view: int) -> None:
        if view:
            number = self.row[slot] if slot < len(self.row) else 0
            self._note((slot, view, self.before, 0), self.codes.views.item(view, number))
        else:
            self.number(slot)


def _of_kind(kind: type, contents: Contents) -> Contents:
    return tuple(message for message in contents if issubclass(message[0], kind))
