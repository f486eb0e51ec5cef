"""Says why a model does not finish: what keeps growing, or else what has the most states."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import cast

from checker.audit.runner import AuditedRunner
from checker.explorer import quantities
from checker.explorer.backend import SearchTask
from checker.explorer.pumping import Pumped, pump
from checker.explorer.quantities import Quantity, Sizes, Unit
from checker.explorer.tables.interning import InterningTables
from checker.explorer.tables.parts import Part, is_header
from checker.language.values import Frozen
from checker.limits.interrupts import Deadline

_PATIENCE = 2  # seconds before a running search first looks for a hint
_SECONDS, _IN_ALL = 0.7, 2.0  # that one suspect's test may take, and all. Most end long before.
_SHARE, _MOMENT = 0.02, 0.1  # a running search waits for this share of its time, or these seconds
_SAMPLE = 2_000  # values that are measured, among all slots
# A suspect has had so many different sizes: at the end of a search, and while it runs.
_SIZES, _SIZES_MEANWHILE = 4, 6
_MOST_SUSPECTS, _MOST_NAMED = 6, 3


class Growth:
    """Finds what has had many sizes in the interning tables, and tests whether it can be pumped."""

    def __init__(self, task: SearchTask, codes: InterningTables) -> None:
        self._system, self._codes, self._watchdog = task.steps.system, codes, task.watchdog
        self._runner = task.steps.runner
        self._next_look = max(_PATIENCE, 1.5 * self._watchdog.seconds)
        self._tested: set[Quantity] = set()  # while the search ran

    def advise(self) -> None:
        """Tests one more suspect whenever the time has doubled, until one has given a hint."""
        if (seconds := self._watchdog.seconds) < self._next_look:
            return
        self._next_look = 2 * seconds
        suspects = self._suspects(_SIZES_MEANWHILE)
        if quantity := next((each for each in suspects if each not in self._tested), None):
            deadline = Deadline(max(_SHARE * seconds, _MOMENT))
            pumped = self._pump(quantity, deadline)
            if deadline.left > 0:  # or it gets more time at the next look
                self._tested.add(quantity)
            if pumped and pumped.is_unexplained:
                self._next_look = math.inf
                self._watchdog.advise(_describe(quantity, suspects[quantity], pumped))

    def advice(self) -> tuple[str, ...]:
        return tuple(self._growing().values()) or tuple(self._largest())

    def _growing(self) -> dict[str, str]:
        """A sentence for each name, such as that of a field, under which something grows."""
        found: dict[str, str] = {}
        deadline = Deadline(_IN_ALL)
        for quantity, size in self._suspects(_SIZES).items():
            is_wanted = quantity.name not in found and len(found) < _MOST_NAMED
            if is_wanted and (pumped := self._pump(quantity, deadline)):
                found[quantity.name] = _describe(quantity, size, pumped)
        return found

    def _pump(self, quantity: Quantity, deadline: Deadline) -> Pumped | None:
        if (seconds := min(deadline.left, _SECONDS)) <= 0:
            return None
        call_graph = cast(AuditedRunner, self._runner).program.call_graph
        return pump(self._system, call_graph, quantity, seconds, self._watchdog)

    def _suspects(self, least: int) -> dict[Quantity, int]:
        """The quantities with the most different sizes, each with its largest."""
        sizes: defaultdict[Quantity, set[int]] = defaultdict(set)
        for quantity, size in self._sizes():
            sizes[quantity].add(size)
        ranked = sorted(sizes, key=lambda each: -len(sizes[each]))[:_MOST_SUSPECTS]
        return {each: max(sizes[each]) for each in ranked if len(sizes[each]) >= least}

    def _sizes(self) -> Sizes:
        system, codes = self._system, self._codes
        count = _SIZES_MEANWHILE + _SAMPLE // len(codes.slots)
        for channel, slot in list(codes.channels.items()):
            for contents in _sample(codes.slots[slot].values, count):
                yield from quantities.of_channel(system, channel, len(contents), contents[-3:])
        for component in range(system.partition_component):
            if component not in codes.split:
                for each in _sample(codes.slots[codes.component_slot(component)].values, count):
                    for index, value in enumerate(each):
                        yield from quantities.of_value(system.field_title(component, index), value)
        for name, part in self._parts():
            # A set or a dict can only grow if its members do.
            for values in codes.slots[part.slot].values, part.members:
                for value in _sample(values, count):
                    if is_header(value):
                        yield Quantity(name, Unit.LENGTH), value[-1]
                    else:
                        yield from quantities.of_value(name, value)

    def _parts(self) -> Iterator[tuple[str, Part]]:
        """Every part of the fields that are stored by parts, with the name of its field."""
        for component, fields in self._codes.split.items():
            for index, field in enumerate(fields):
                parts = [field]
                for part in parts:
                    parts += part.children
                    yield self._system.field_title(component, index), part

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
        bits: Counter[str] = Counter()
        for name, part in self._parts():
            bits[name] += sum(codes.slots[slot].bits for slot in (part.slot, *part.chunks))
        for name, _ in bits.most_common(1):
            yield f"{name} is the largest of the fields that are stored by parts."
        channels = Counter(
            {ends: len(codes.slots[x].values) for ends, x in list(codes.channels.items())}
        )
        for (sender, to), count in channels.most_common(1):
            ends = f"{system.ids[sender]} to {system.ids[to]}"
            yield f"The channel from {ends} has the most different contents, {count:,}."
        if bits or max(counts.values(), default=0) > 1:
            yield "No value is seen to keep growing. Try a smaller model, or a higher limit."


def _sample(values: Sequence[Frozen], count: int) -> list[Frozen]:
    """Some values from all stages of the search, and the latest, which tend to be the largest."""
    return [*values[: -count // 2 : 1 + 2 * len(values) // count], *values[-count // 2 :]]


def _describe(quantity: Quantity, size: int, pumped: Pumped) -> str:
    if quantity.unit is Unit.MESSAGES:
        so_far, step, bound = f"it has held {size:,} messages", "sends", "set --capacity"
    else:
        so_far, step, bound = f"it has reached {_number(size)}", "raises it", "add a @constraint"
    if not pumped.is_unexplained:
        so_far += f", and can reach {_number(pumped.size)} or more" * (pumped.size > size)
        return f"{quantity.name} is large: {so_far}. Lower its bound, or if it has none, {bound}."
    if pumped.budget:
        lasts = f"for as long as the budget {pumped.budget} lasts"
        return f"{quantity.name} keeps growing {lasts}: {so_far}. Lower that budget."
    remedy = f"If nothing bounds it, spend a budget in the step that {step}, or {bound}."
    return f"{quantity.name} keeps growing: {so_far}. {remedy}"


def _number(size: int) -> str:
    return f"{size:,}" if size < 10**18 else "over 10^18"
