"""Which slots a system's states have, and how a state becomes a row of numbers."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from checker.explorer.tables.parts import Part, Parts
from checker.explorer.tables.slots import ABSENT, Slot, Slots
from checker.language.ids import Id
from checker.language.network import Channel
from checker.language.system import LocalState, System
from checker.language.values import Frozen
from checker.semantics.states import State

_SAMPLE = 1_000  # local states


class Row(NamedTuple):
    """The numbers in the slots of one state. A slot that is newer than the state holds 0."""

    numbers: Sequence[int]

    def number(self, slot: int) -> int:
        return self.numbers[slot] if slot < len(self.numbers) else 0

    def counter(self, counter: int) -> None:
        """Nothing that is read from a row is kept, so it cannot expire."""


class InterningTables(Slots):
    """The slots are the constant, the components, the budgets, and then channels and parts.

    A channel or a part gets its slot when it is first used. The fields of the components in `split`
    are stored by parts, and their own slots stay empty.
    """

    def __init__(
        self, system: System, split: Collection[int] = (), symmetric: Collection[Id] = ()
    ) -> None:
        super().__init__()
        self._places = system.partition_component + 1
        self.slots += [Slot() for _ in range(self._places)]
        self.slots += [Slot(bits=total.bit_length(), can_grow=False) for total in system.budgets]
        self.first_channel = len(self.slots)
        self.grown.update(range(self.first_channel))
        self.channels: dict[Channel, int] = {}
        self._ends: dict[int, Channel] = {}
        self.channel_counter = self.add_counter()
        self.parts = Parts(self, frozenset(symmetric))
        self.split: dict[int, list[Part]] = {}  # the part that is each field
        for at in sorted(split):
            is_stored = map(system.dict_order.is_stored, (x.name for x in system.fields(at)))
            self.split[at] = [Part(self.parts, at, not each) for each in is_stored]
            self.number(self.component_slot(at), ABSENT)
            self.slots[self.component_slot(at)].can_grow = False

    def component_slot(self, component: int) -> int:
        return 1 + component

    def budget_slot(self, budget: int) -> int:
        return 1 + self._places + budget

    def channel_slot(self, channel: Channel) -> int:
        if channel not in self.channels:
            self.channels[channel] = slot = self.add_slot()
            self._ends[slot] = channel
            self.count_up(self.channel_counter)
        return self.channels[channel]

    def channel_at(self, slot: int) -> Channel | None:
        return self._ends.get(slot)

    def restore(self, channels: Sequence[Channel | None], parts: Frozen) -> None:
        """Adds the later slots of a checkpoint. Each is a channel, or else the next part."""
        slots, members = parts or ((), ())
        fields = len(self.slots) - self.first_channel  # which are there already
        rest = iter(slots[fields:])
        for channel in channels[fields:]:
            if channel:
                self.channel_slot((channel[0], channel[1]))
            else:
                self.parts.restore_slot(*next(rest))
        for slot, *each in members:
            for member in each:
                self.parts.owners[slot].member(member)

    def encode(self, state: State) -> list[int]:
        numbers = dict(enumerate(state.spent, self.budget_slot(0)))
        for component, local_state in enumerate(state.local_states):
            if component in self.split:
                for part, value in zip(self.split[component], local_state, strict=True):
                    part.encode(value, numbers)
            else:
                slot = self.component_slot(component)
                numbers[slot] = self.number(slot, local_state)
        for channel, contents in state.channels:
            slot = self.channel_slot(channel)
            numbers[slot] = self.number(slot, contents)
        return [numbers.get(slot, 0) for slot in range(len(self.slots))]

    def decode(self, row: list[int]) -> State:
        channels = sorted(
            (channel, self.slots[slot].values[row[slot]])
            for channel, slot in self.channels.items()
            if slot < len(row) and row[slot]
        )
        local_states = tuple(self._local_state(at, row) for at in range(self._places))
        spent = row[self.budget_slot(0) : self.first_channel]
        return State(local_states, tuple(channels), tuple(spent))

    def _local_state(self, component: int, row: list[int]) -> LocalState:
        if component in self.split:
            return tuple(part.value(Row(row)) for part in self.split[component])
        slot = self.component_slot(component)
        local_state: LocalState = self.slots[slot].values[row[slot]]
        return local_state


def nodes_to_split(system: System, codes: InterningTables, states: int) -> set[int]:
    """The nodes that have a new local state in most states, though no part of it is that varied."""
    found = set()
    for component in range(len(system.ids)):
        values = codes.slots[codes.component_slot(component)].values
        if len(values) >= max(_SAMPLE, states // 4):
            trial = InterningTables(system, [component])
            for local_state in values[-_SAMPLE:]:
                for part, value in zip(trial.split[component], local_state, strict=True):
                    part.encode(value, {})
            most = max(len(trial.slots[slot].values) for slot in trial.parts.owners)
            if max(most, trial.parts.members) < _SAMPLE // 4:
                found.add(component)
    return found
