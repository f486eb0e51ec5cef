"""The reduced search spaces of a set and of a counter.

The adds of both commute, so an add can wait for its own completion unless a read needs it sooner.
One of unknown outcome never completes, so it takes effect only when a read needs it.
"""

from collections.abc import Collection, Hashable, Iterable, Iterator
from typing import Any

from checker.verifier.formats.jepsen.models import ModelCall, SequentialModel, States
from checker.verifier.formats.jepsen.space import BITS_PER_STATE, SearchSpace, lowest_bit, set_bits
from checker.verifier.formats.jepsen.values import Operation


class SetSpace(SearchSpace):
    """A set as a bit set, since the search keeps every state and each has most of the elements.

    The calls are ("add", position) and ("read", bits). A read that repeats an element has -1.
    """

    is_reduced = True

    def __init__(self, model: SequentialModel, initial: Any, operations: list[Operation]) -> None:
        self._positions: dict[Hashable, int] = {}
        super().__init__(model, initial, operations)
        self.start = self._bits(self.model_start)

    def _call(self, op: Operation) -> ModelCall | None:
        if (call := self.model.call(op)) is None:
            return None
        if call[0] == "add":
            return "add", self._positions.setdefault(call[1], len(self._positions))
        return "read", self._bits(call[1]) if len(call[1]) == call[2] else -1

    def _bits(self, elements: Collection[Hashable]) -> int:
        positions = self._positions
        digits = bytearray(b"0") * (len(positions) + len(elements) + 1)
        for each in elements:
            digits[positions.setdefault(each, len(positions))] = 49  # the digit 1
        return int(digits[::-1], 2)

    def step(self, state: Any, call: ModelCall) -> States:
        if call[0] == "add":
            return (state | 1 << call[1],)
        return (state,) if call[1] == state else ()

    def choices(self, state: Any, goal: Operation, pending: list[ModelCall]) -> Iterator[ModelCall]:
        """Yield the goal, and one missing add for each read that cannot come after the goal."""
        yield (call := self.calls[goal])
        for f, bits in pending:
            if f == "read" and bits > state and bits & state == state:
                is_first = not bits >> call[1] & 1 if call[0] == "add" else bits & call[1] == bits
                if is_first:
                    yield "add", lowest_bit(bits ^ state)

    def weight(self, state: Any) -> int:
        return int(state.bit_length()) // BITS_PER_STATE

    def model_state(self, state: Any) -> Any:
        elements = list(self._positions)
        return frozenset(elements[at] for at in set_bits(state))


class CounterSpace(SearchSpace):
    """A counter, on which an add is taken early only if it leads towards an open read.

    Any adds that reach the total of a read can be put in such an order: one that goes up while the
    counter is below the total, and one that goes down while it is above.
    """

    is_reduced = True

    def __init__(self, model: SequentialModel, initial: Any, operations: list[Operation]) -> None:
        super().__init__(model, initial, operations)
        self._adds = {op: amount for op, (f, amount) in self.calls.items() if f == "add"}
        self._unknown = sorted({x for op, x in self._adds.items() if op.completed is None})
        self._can_fall = any(amount < 0 for amount in self._adds.values())

    def choices(self, state: Any, goal: Operation, pending: list[ModelCall]) -> Iterable[ModelCall]:
        calls = [self.calls[goal]]
        if gaps := [total - state for f, total in pending if f == "read"]:
            above, below = max(gaps), min(gaps)
            for amount in [amount for f, amount in pending if f == "add"] + self._unknown:
                goes_up = amount > 0 and above >= (1 if self._can_fall else amount)
                if goes_up or (amount < 0 and below < 0):
                    calls.append(("add", amount))
        return calls

    def rules_out(self, op: Operation) -> bool:
        """Return whether a read is beyond the reach of the start, or of the last read before it.

        Which adds make up a total is a subset-sum problem, so a full search may never end.
        """
        f, total = self.calls[op]
        if f != "read":
            return False
        earlier = [x for x, call in self.calls.items() if call[0] == "read" and x.precedes(op)]
        return not all(self._is_in_reach(total, op, since) for since in (None, *earlier[-1:]))

    def _is_in_reach(self, total: int, read: Operation, since: Operation | None) -> bool:
        low = high = self.calls[since][1] if since else self.model_start
        for add, amount in self._adds.items():
            if read.precedes(add) or (since and add.precedes(since)):
                continue
            is_between = add.precedes(read) and (not since or since.precedes(add))
            low += amount if is_between else min(amount, 0)
            high += amount if is_between else max(amount, 0)
        return bool(low <= total <= high)
