"""A view of a packed state that records what is read from it."""

from functools import partial
from operator import itemgetter
from typing import TypeAlias

from checker.explorer.tables.interning import CHANNEL_COUNT, CONSTANT, InterningTables
from checker.language.network import Contents, FrozenEnvelope
from checker.language.system import LocalState
from checker.language.values import Frozen

# A row of the kernel's BRANCH: a slot, a view of it or 0, and 1 for the state before a step.
SlotRead: TypeAlias = tuple[int, int, int]
# A list of messages says nothing of channels that come into use later, so it expires with them.
CHANNELS_IN_USE: SlotRead = (CONSTANT, CHANNEL_COUNT, 0)


class PackedView:
    """A view of one row of slot values. It adds each slot that it reads to `reads`."""

    def __init__(
        self,
        codes: InterningTables,
        row: list[int],
        reads: dict[SlotRead, None],
        before: int,
        known: int,
    ) -> None:
        """`known` is a slot that the caller's key holds whole, so reading it adds nothing."""
        self._codes = codes
        self._row = row
        self._reads = reads
        self._before = before
        self._known = known

    def field(self, component: int, index: int) -> Frozen:
        codes, slot = self._codes, self._codes.component_slot(component)
        known = codes.slots[slot]
        if slot != self._known:
            seen = known.projections.get(index)
            view = seen.view if seen else codes.view(slot, index, itemgetter(index))
            self._reads[slot, view, self._before] = None
        return known.values[self._row[slot]][index]

    def local_state(self, component: int) -> LocalState:
        slot = self._codes.component_slot(component)
        if slot != self._known:
            self._reads[slot, 0, self._before] = None
        local_state: LocalState = self._codes.slots[slot].values[self._row[slot]]
        return local_state

    def messages(self, kind: type, sender: int | None, to: int | None) -> list[FrozenEnvelope]:
        codes, found = self._codes, []
        self._reads[CHANNELS_IN_USE] = None
        for (source, target), slot in sorted(codes.channels.items()):
            if sender in (None, source) and to in (None, target):
                view = codes.view(slot, kind, partial(_of_kind, kind))
                self._reads[slot, view, self._before] = None
                contents = codes.slots[slot].values[self.value(slot, 0)]
                found += [FrozenEnvelope(source, target, x) for x in _of_kind(kind, contents)]
        return found

    def unrecorded(self) -> "PackedView":
        """A view of the same row, whose reads are of no consequence."""
        return PackedView(self._codes, self._row, {}, self._before, self._known)

    def slots(self) -> list[int]:
        """The slots that have been read."""
        return [slot for slot, _, _ in self._reads]

    def value(self, slot: int, view: int) -> int:
        """What the kernel gets when it reads a slot, whole or through a view."""
        number = self._row[slot] if slot < len(self._row) else 0  # a newer channel is empty
        return int(self._codes.views.item(view, number)) if view else number


def _of_kind(kind: type, contents: Contents) -> Contents:
    return tuple(message for message in contents if issubclass(message[0], kind))
