"""Says why a model does not finish: what keeps growing, or else what has the most states."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from checker.explorer.tables.interning import InterningTables
from checker.language.system import System
from checker.language.values import Frozen

_PATIENCE = 2  # seconds before a running search gets a hint, and between two looks for one
_SAMPLE = 2_000  # values that are measured at each mark, among all slots
_RISES, _RECENT = 6, 4  # what grows has risen at so many marks, once among the last so many
_BOUND = "If nothing bounds it, spend a budget in the step that {}, or add a @constraint."


class _Quantity(NamedTuple):
    """A field, a message or a channel whose size is followed."""

    name: str
    is_channel: bool


class Growth:
    """Samples the interning tables as a search goes on, to find values that grow without bound."""

    def __init__(self, system: System, codes: InterningTables) -> None:
        self._system, self._codes = system, codes
        self._marks: list[list[int]] = []  # how many values each slot had, as the states grew
        self._next_mark, self._next_look = 1, float(_PATIENCE)
        self._hint: str | None = None
        self._measured: list[dict[_Quantity, int]] = []  # the sizes at the first marks

    def note(self, states: int) -> None:
        if states >= self._next_mark:
            self._next_mark = 2 * states if states > 1_000 else states + 1 + states // 2
            self._marks.append([len(slot.values) for slot in self._codes.slots])

    def hint(self, seconds: float) -> str | None:
        if seconds >= self._next_look and not self._hint:
            self._next_look = 1.5 * seconds
            self._hint = next(self._growing(), None)
        return self._hint

    def advice(self) -> tuple[str, ...]:
        return tuple(self._growing())[:3] or tuple(self._largest())

    def _growing(self) -> Iterator[str]:
        self._measured = self._measured + list(map(self._sizes, self._marks[len(self._measured) :]))
        marks = [*self._measured, self._sizes([len(slot.values) for slot in self._codes.slots])]
        peaks: dict[_Quantity, int] = {}
        rises: dict[_Quantity, list[int]] = {}
        for at, mark in enumerate(marks):
            for quantity, size in mark.items():
                if size > peaks.get(quantity, 0):
                    peaks[quantity] = size
                    rises.setdefault(quantity, []).append(at)
        for quantity in sorted(rises, key=lambda each: -len(rises[each])):
            if len(rises[quantity]) >= _RISES and rises[quantity][-1] >= len(marks) - _RECENT:
                yield _describe(quantity, peaks[quantity])

    def _sizes(self, mark: list[int]) -> dict[_Quantity, int]:
        """The largest size of each quantity, among the values that were new at a mark."""
        sizes: dict[_Quantity, int] = {}
        for slot, count in enumerate(mark):
            for value in self._codes.slots[slot].values[
                max(count - 3 - _SAMPLE // len(mark), 0) : count
            ]:
                for quantity, size in self._parts(slot, value):
                    sizes[quantity] = max(sizes.get(quantity, 0), size)
        return sizes

    def _parts(self, slot: int, value: Frozen) -> Iterator[tuple[_Quantity, int]]:
        system, component = self._system, slot - self._codes.component_slot(0)
        if channel := self._codes.channel_at(slot):
            ends = " to ".join(system.role_of[end].label for end in channel)
            yield _Quantity(f"the channel from {ends}", True), len(value)
            for message in value:
                yield (
                    _Quantity(f"a value in the message {message[0].__name__}", False),
                    _size(message),
                )
        elif component < system.partition_component and component not in self._codes.split:
            owner = system.role_of[component].label if component < len(system.ids) else "shared"
            for field, item in zip(system.fields(component), value, strict=True):
                yield _Quantity(f"{owner}.{field.name}", False), _size(item)

    def _largest(self) -> Iterator[str]:
        system, codes = self._system, self._codes
        counts = Counter(
            {x: len(codes.slots[codes.component_slot(x._component)].values) for x in system.ids}
        )
        for id, count in counts.most_common(1):
            if count > 1:
                local_states = codes.slots[codes.component_slot(id._component)].values[-20_000:]
                spread = [len(set(column)) for column in zip(*local_states, strict=True)]
                field = system.fields(id._component)[spread.index(max(spread))].name
                yield f"{id} has the most states of its own, {count:,}, chiefly by its {field}."
        channels = Counter(
            {ends: len(codes.slots[x].values) for ends, x in list(codes.channels.items())}
        )
        for (sender, to), count in channels.most_common(1):
            ends = f"{system.ids[sender]} to {system.ids[to]}"
            yield f"The channel from {ends} has the most different contents, {count:,}."
        if max(counts.values(), default=0) > 1:
            yield "No value is seen to keep growing. Try a smaller model, or a higher limit."


def _size(frozen: Frozen) -> int:
    """The largest number in a value, or the length of its longest part."""
    if type(frozen) is int:
        return abs(frozen)
    if type(frozen) is tuple and frozen[0] is float:
        return int(min(1e18, abs(float.fromhex(frozen[1]))))
    if type(frozen) in (tuple, frozenset):
        return max([len(frozen) - (type(frozen) is tuple), *map(_size, frozen)])
    return len(frozen) if type(frozen) in (str, bytes) else 0


def _describe(quantity: _Quantity, size: int) -> str:
    if quantity.is_channel:
        advice = _BOUND.format("sends").replace("or add a @constraint", "or set --capacity")
        return f"{quantity.name} keeps growing: it has held {size:,} messages. {advice}"
    reached = f"{size:,}" if size < 10**18 else "over 10^18"
    return f"{quantity.name} keeps growing: it has reached {reached}. {_BOUND.format('raises it')}"
