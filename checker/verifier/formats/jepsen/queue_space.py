"""The reduced search space of a queue, in which the order of overlapping enqueues is left open.

A search on the queue itself must guess that order, and learns of a wrong guess only when the
elements come out, by which time it has made many more. Here a state is just the set of enqueues
whose elements are inside. A dequeue may take any of them that no other precedes in real time.

That allows the same histories. If no enqueue precedes one whose element came out earlier, then each
has a moment, within its own interval, that is after the moments of all those: `model_steps` finds
these moments.

A drain is what a client makes it: a dequeue for each element, and then one that finds the queue
empty. Other operations may come between them.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from operator import itemgetter
from typing import Any, NamedTuple

from checker.verifier.formats.jepsen.models import ModelCall, SequentialModel, States
from checker.verifier.formats.jepsen.space import (
    BITS_PER_STATE,
    SearchSpace,
    Step,
    lowest_bit,
    set_bits,
)
from checker.verifier.formats.jepsen.values import UNINVOKED, Operation

_UNKNOWN = (("dequeue",), ("drain",))


class _Enqueue(NamedTuple):
    """An element with the interval in which it went in."""

    element: Hashable
    invoked: int
    completed: float  # infinite if its outcome is unknown
    op: Operation | None  # None for an element of the initial state


class _State(NamedTuple):
    """What is in the queue, and how far the drains have come."""

    inside: int  # a bit for each enqueue, in the order of their completions
    drained: frozenset[tuple[int, int]]  # each drain under way, and how many elements it has taken


class QueueSpace(SearchSpace):
    """A queue. Its calls are the model's, but an enqueue or a known drain has a number as value."""

    is_reduced = True

    def __init__(self, model: SequentialModel, initial: Any, operations: list[Operation]) -> None:
        super().__init__(model, initial, operations)
        first = enumerate(self.model_start, UNINVOKED - len(self.model_start))
        self._enqueues = [_Enqueue(element, 2 * at, 2 * at + 1, None) for at, element in first]
        self.start = self._first = _State((1 << len(self._enqueues)) - 1, frozenset())
        self._drains: list[tuple[Hashable, ...]] = []  # what each dequeues, with None at the end
        removed: list[Hashable] = []
        for op, call in self.calls.items():
            if call[0] == "enqueue":
                end = math.inf if op.completed is None else op.completed
                self._enqueues.append(_Enqueue(call[1], op.invoked, end, op))
            elif call[0] == "dequeue":
                removed += call[1:]
            elif call[1:]:
                removed += call[1]
                self.calls[op] = "drain", len(self._drains)
                self._drains.append((*call[1], None))
        self._enqueues.sort(key=lambda each: each.completed)
        self._numbers: dict[Hashable, list[int]] = {}  # of the enqueues of each element
        self._unknown: dict[Hashable, list[int]] = {}  # of those with an unknown outcome
        for number, (element, _, end, source) in enumerate(self._enqueues):
            self._numbers.setdefault(element, []).append(number)
            if end == math.inf:
                self._unknown.setdefault(element, []).append(number)
            if source:
                self.calls[source] = "enqueue", number
        self._repeated = {x for x, numbers in self._numbers.items() if len(numbers) > 1}
        self._repeated |= {x for x, count in Counter(removed).items() if count > 1} - {None}

    def step(self, state: Any, call: ModelCall) -> States:
        inside, drained = state
        if call[0] == "enqueue":
            return (_State(inside | 1 << call[1], drained),)
        if call in _UNKNOWN:  # The earliest to complete is in the way whenever another is.
            return (_State(inside & inside - 1, drained),)
        if (element := self._wanted(state, call)) is not None:
            if (number := self._source(inside, element)) is None:
                return ()
            inside ^= 1 << number
        elif inside:
            return ()
        if call[0] == "drain":
            counts = dict(drained)
            count = counts.pop(call[1], 0)
            if element is not None:
                counts[call[1]] = count + 1
            drained = frozenset(counts.items())
        return (_State(inside, drained),)

    def _wanted(self, state: _State, call: ModelCall) -> Any:
        """Return the element that a dequeue or a drain takes next, or None for an empty queue."""
        if call[0] == "dequeue":
            return call[1]
        return self._drains[call[1]][dict(state.drained).get(call[1], 0)]

    def _source(self, inside: int, element: Hashable) -> int | None:
        """Return the enqueue that a dequeue of this element takes, or None if it cannot happen.

        Of several, it takes the earliest to complete, which would be the most in the way.
        """
        if not inside:
            return None
        numbers, head = self._numbers.get(element, []), lowest_bit(inside)
        limit = self._enqueues[head].completed
        for at in range(bisect_left(numbers, head), bisect_left(numbers, inside.bit_length())):
            if self._enqueues[number := numbers[at]].invoked < limit and inside >> number & 1:
                return number
        return None

    def is_midway(self, state: Any, call: ModelCall) -> bool:
        return call[0] == "drain" and (call in _UNKNOWN or call[1] in dict(state.drained))

    def choices(self, state: Any, goal: Operation, pending: list[ModelCall]) -> Iterable[ModelCall]:
        inside, now = state.inside, goal.completed or 0
        wanted = {call: self._wanted(state, call) for call in pending if call[0] != "enqueue"}
        if inside and self._enqueues[last := inside.bit_length() - 1].completed > now:
            # An element goes in before its completion only to come straight out.
            return [call for call, each in wanted.items() if self._source(inside, each) == last]
        calls = [self.calls[goal]]
        for call, element in wanted.items():
            ways = list(self._ways_to_take(inside, call, element, pending, now))
            if ways and element not in self._repeated:
                return ways  # Nothing competes for the element, and it can only be in the way.
            calls += ways
        sees_empty = any(call[0] == "drain" or each is None for call, each in wanted.items())
        if goal.f == "enqueue" and not sees_empty:  # The dequeues can just as well come after it.
            return calls[:1]
        if inside and any(self._is_held_up(inside, each, now) for each in wanted.values()):
            calls += _UNKNOWN
        return calls

    def _ways_to_take(
        self, inside: int, call: ModelCall, element: Hashable, pending: list[ModelCall], now: int
    ) -> Iterator[ModelCall]:
        """Yield a dequeue or a drain if it can go on now, or else the enqueues that let it."""
        is_possible = not inside if element is None else self._source(inside, element) is not None
        if is_possible:
            yield call
            return
        open_ = (x for f, x in pending if f == "enqueue" and self._enqueues[x].element == element)
        unknown = (x for x in self._unknown.get(element, ()) if self._enqueues[x].invoked < now)
        for number in (*open_, *unknown):
            if self._source(inside | 1 << number, element) == number:
                yield "enqueue", number

    def _is_held_up(self, inside: int, element: Hashable, now: int) -> bool:
        """Return whether the head of the queue may be what keeps a dequeue from this element."""
        head = lowest_bit(inside)
        limit, numbers = self._enqueues[head].completed, self._numbers.get(element, [])
        later = (self._enqueues[x] for x in numbers[bisect_left(numbers, head) :])
        return element is None or any(limit < each.invoked < now for each in later)

    def weight(self, state: Any) -> int:
        return int(state.inside.bit_length()) // BITS_PER_STATE

    def model_state(self, state: Any) -> Any:
        return tuple(self._enqueues[number].element for number in set_bits(state.inside))

    def model_steps(self, path: list[Step]) -> list[Step]:
        """Give each step the earliest moment that it can have, and return them in that order.

        A moment is the index of an entry, and then a rank among the steps that follow that entry.
        """
        timed: list[tuple[tuple[int, int], Step]] = []
        inside, now, earliest = self._first.inside, UNINVOKED, (UNINVOKED, 0)

        def put_in(number: int) -> None:
            nonlocal earliest
            if op := self._enqueues[number].op:
                earliest = max(earliest, (op.invoked, 0))
                timed.append((earliest, Step(op, None, None)))

        for rank, (op, _, after) in enumerate(path, 1):
            now, taken, inside = max(now, op.invoked), inside & ~after.inside, after.inside
            if op.f == "enqueue":
                continue
            element = None
            if taken:
                put_in(number := lowest_bit(taken))
                element = self._enqueues[number].element
            else:  # The queue is empty here, so every later element goes in afterwards.
                earliest = now, rank
            timed.append(((now, rank), Step(op, ("dequeue", element), None)))
        for number in set_bits(inside):
            put_in(number)
        return [step for _, step in sorted(timed, key=itemgetter(0))]


class UnorderedQueueSpace(QueueSpace):
    """A queue with no order, in which an element is in the way only of finding the queue empty.

    A dequeue of unknown outcome is needed only then, when every element has to go. So it does not
    matter which one it takes.
    """

    def _source(self, inside: int, element: Hashable) -> int | None:
        numbers = self._numbers.get(element, [])
        first = bisect_left(numbers, lowest_bit(inside)) if inside else len(numbers)
        return next((number for number in numbers[first:] if inside >> number & 1), None)

    def _is_held_up(self, inside: int, element: Hashable, now: int) -> bool:
        return element is None

    def model_steps(self, path: list[Step]) -> list[Step]:
        steps, inside = [], self._first.inside
        for op, _, after in path:
            taken, inside = inside & ~after.inside, after.inside
            element = self._enqueues[lowest_bit(taken)].element if taken else None
            steps.append(Step(op, None if op.f == "enqueue" else ("dequeue", element), None))
        return steps
