"""The models of a set, a queue and a counter. Each `step` is the plain sequential object."""

import collections
import math
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any

from checker.language.errors import SpecError
from checker.language.values import order, thaw
from checker.verifier.formats.jepsen.models import (
    ModelCall,
    SequentialModel,
    States,
    UnsupportedOperation,
)
from checker.verifier.formats.jepsen.values import (
    Operation,
    Word,
    as_member,
    frozen,
    name_of,
    written,
)

_SEQUENCES = (list, tuple)
_SETS = (*_SEQUENCES, frozenset)
_MOST_LISTED, _MOST_STARTS = 10, 32
_EMPTY = ("empty", "exhausted")  # what Jepsen's clients return from an empty queue


class Set(SequentialModel):
    """A set that only grows. A state is a frozenset.

    The calls are ("add", element) and ("read", elements, how many were returned).
    """

    name, fs, writes = "set", ("add", "read"), ("add",)
    initial: Any = frozenset()

    def step(self, state: Any, call: ModelCall) -> States:
        if call[0] == "add":
            return (state | {call[1]},)
        return (state,) if call[1] == state and call[2] == len(state) else ()

    def call(self, op: Operation) -> ModelCall | None:
        if op.f == "add":
            return "add", _inserted(op)
        if op.completed is None:
            return None
        if (elements := _elements(op.value, _SETS)) is None:
            raise UnsupportedOperation("A read of a set returns a set, a vector or nil.")
        return "read", frozenset(elements), len(elements)

    def only_reads(self, call: ModelCall) -> bool:
        return bool(call[0] == "read")

    def start(self, initial: Any, calls: Sequence[ModelCall]) -> Hashable:
        if (elements := _elements(initial, (*_SEQUENCES, set, frozenset))) is None:
            raise SpecError("For a set, --initial is its elements, such as [1 2].")
        return frozenset(elements)

    def other_initials(self, operations: list[Operation]) -> Iterable[Any]:
        added = {_inserted(op) for op in operations if op.f == "add"}
        reads = filter(None, (self.call(op) for op in _earliest(operations) if op.f == "read"))
        return [frozenset(map(thaw, extra)) for read in reads if (extra := read[1] - added)]

    def has_key(self, op: Operation) -> bool:
        return op.f == "read"

    def seen(self, read: ModelCall, write: ModelCall, state: Any) -> set[Hashable]:
        is_seen = (read[0], write[0]) == ("read", "add") and write[1] in read[1]
        return {write[1]} if is_seen and write[1] not in state else set()

    def discrepancies(self, op: Operation, operations: list[Operation], start: Any) -> list[str]:
        returned = collections.Counter(_elements(op.value, _SETS))
        certain, possible = set(start), set(start)
        for other in operations:
            if other.invoked < (op.completed or 0) and (call := self.call(other)):
                if call[0] == "add":
                    possible.add(call[1])
                if other.precedes(op):
                    certain |= {call[1]} if call[0] == "add" else call[1]
        return [
            *_listing("It lacks what was added or read before", certain - returned.keys()),
            *_listing("It has what nobody had added", returned.keys() - possible),
            *_listing("It has more than once", [x for x, count in returned.items() if count > 1]),
        ]

    def ambiguity(self, op: Operation, operations: list[Operation]) -> str | None:
        adds = [x for x in operations if x.f == "add" and x.invoked < (op.completed or 0)]
        unnamed = next((x for x in adds if x.completed is None and x.argument is None), None)
        if unnamed and set(_elements(op.value, _SETS) or ()) - set(map(_inserted, adds)):
            return f"The add at line {unnamed.line} has no value, so it may have added anything."
        return _acknowledged(adds)

    def show(self, state: Any) -> str:
        return written(frozenset(map(thaw, state)))


class Queue(SequentialModel):
    """A first-in, first-out queue. A state is a tuple, with the oldest element first.

    The calls are ("enqueue", element), ("dequeue", element) and ("drain", elements). A dequeue that
    finds the queue empty has None. A dequeue or a drain of unknown outcome has only its name.
    """

    name, fs, writes, initial = "queue", ("enqueue", "dequeue", "drain"), ("enqueue",), ()

    def step(self, state: Any, call: ModelCall) -> States:
        if call[0] == "enqueue":
            return ((*state, call[1]),)
        if call[0] == "drain":
            return ((),) if call[1:] in ((), (state,)) else ()
        return (state[1:],) if call[1:] in ((), state[:1] or (None,)) else ()

    def prepare(self, operations: list[Operation]) -> None:
        """Make nil of a dequeue's :empty or :exhausted, unless that is enqueued as an element."""
        words = {
            _inserted(op)
            for op in operations
            if op.f == "enqueue" and _says_empty(op.argument if op.value is None else op.value)
        }
        for op in operations:
            if op.f == "dequeue" and _says_empty(op.value) and _element(op.value) not in words:
                op.value = None

    def call(self, op: Operation) -> ModelCall:
        if op.f == "enqueue":
            if (element := _inserted(op)) is None:
                raise UnsupportedOperation("An enqueue needs a value, as nil means an empty queue.")
            return "enqueue", element
        if op.completed is None:
            return (op.f,)
        if op.f == "dequeue":
            return "dequeue", _element(op.value)
        if _says_empty(op.value):
            return "drain", ()
        if (elements := _elements(op.value, _SEQUENCES)) is None or None in elements:
            raise UnsupportedOperation(
                "A drain returns a vector of the elements, in their order of removal."
            )
        return "drain", elements

    def only_reads(self, call: ModelCall) -> bool:
        return call == ("dequeue", None)

    def start(self, initial: Any, calls: Sequence[ModelCall]) -> Hashable:
        if (elements := _elements(initial, _SEQUENCES)) is None or None in elements:
            raise SpecError("For a queue, --initial is its elements, oldest first, such as [1 2].")
        return elements

    def other_initials(self, operations: list[Operation]) -> Iterable[Any]:
        """Return what came out and never went in, if one of the first operations returned some."""
        known = {_inserted(op) for op in operations if op.f == "enqueue"}
        if all(known.issuperset(_removed(self.call(op))) for op in _earliest(operations)):
            return []
        removed = (each for op in operations for each in _removed(self.call(op)))
        return [[thaw(each) for each in dict.fromkeys(removed) if each not in known]]

    def has_key(self, op: Operation) -> bool:
        return op.f != "enqueue" and op.argument[1] is None

    def seen(self, read: ModelCall, write: ModelCall, state: Any) -> set[Hashable]:
        is_seen = write[0] == "enqueue" and write[1] in _removed(read)
        return {write[1]} if is_seen and write[1] not in state else set()

    def discrepancies(self, op: Operation, operations: list[Operation], start: Any) -> list[str]:
        begun = [(x, self.call(x)) for x in operations if x.invoked < (op.completed or 0)]
        enqueues = [(x, call[1]) for x, call in begun if call[0] == "enqueue"]
        possible = collections.Counter([*start, *(element for _, element in enqueues)])
        certain = collections.Counter([*start, *(each for x, each in enqueues if x.precedes(op))])
        removed = collections.Counter(each for _, call in begun for each in _removed(call))
        # An operation that is still open may take an element that is enqueued later.
        ended = (call for x, call in begun if (x.completed or math.inf) <= (op.completed or 0))
        gone = collections.Counter(each for call in ended for each in _removed(call))
        surplus = (gone - possible).keys() & _removed(self.call(op))
        lost = certain - removed if op.f == "drain" else collections.Counter()
        unknown = [call[0] for _, call in begun if not call[1:]]
        if "drain" in unknown or lost.total() <= len(unknown):
            lost.clear()
        some = f" (unknown dequeues may explain {len(unknown):,})" if unknown else ""
        return [
            *_listing("Dequeued more often than enqueued", surplus),
            *_listing(f"Enqueued before the drain, and not returned by its end{some}", lost),
        ]

    def ambiguity(self, op: Operation, operations: list[Operation]) -> str | None:
        begun = [each for each in operations if each.invoked < (op.completed or 0)]
        drains = (each for each in begun if each.f == "drain" and each.completed is not None)
        if drain := next((each for each in drains if _says_empty(each.value)), None):
            return (
                f"The drain at line {drain.end_line} does not list what it took. "
                "If it took nothing, its value should be []."
            )
        return _acknowledged(each for each in begun if each.f == "enqueue")

    def show(self, state: Any) -> str:
        return written(list(map(thaw, state)))


class UnorderedQueue(Queue):
    """A queue that may give out any of its elements. The order within a state means nothing."""

    name = "unordered-queue"

    def step(self, state: Any, call: ModelCall) -> States:
        if call == ("dequeue",) and state:
            return tuple(state[:at] + state[at + 1 :] for at in range(len(state)))
        if call[0] == "dequeue" and call[1:] and call[1] in state:
            at = state.index(call[1])
            return (state[:at] + state[at + 1 :],)
        if call[0] == "drain" and call[1:]:
            return ((),) if collections.Counter(call[1]) == collections.Counter(state) else ()
        return super().step(state, call)


class Counter(SequentialModel):
    """A whole number that goes up and down. The calls are ("add", amount) and ("read", total)."""

    _SIGNS = {"add": 1, "incr": 1, "increment": 1, "decr": -1, "decrement": -1}
    name, fs, initial = "counter", (*_SIGNS, "read"), 0

    def step(self, state: Any, call: ModelCall) -> States:
        if call[0] == "add":
            return (state + call[1],)
        return (state,) if call[1] == state else ()

    def call(self, op: Operation) -> ModelCall | None:
        if op.f == "read":
            if op.completed is None:
                return None
            if op.value is not None and type(op.value) is not int:
                raise UnsupportedOperation("A read of a counter returns a whole number or nil.")
            return "read", op.value or 0
        amount = 1 if op.argument is None and op.f != "add" else op.argument
        if type(amount) is not int:
            raise UnsupportedOperation(f"The value of {op.f} on a counter is a whole number.")
        if op.value is not None and frozen(op.value) != op.argument:
            raise UnsupportedOperation(
                f"This {op.f} completes with another value than it was invoked with, which may be "
                "an amount or a total. To check it, give your own model: --model file.py:step."
            )
        return "add", self._SIGNS[op.f] * amount

    def only_reads(self, call: ModelCall) -> bool:
        return bool(call[0] == "read")

    def start(self, initial: Any, calls: Sequence[ModelCall]) -> Hashable:
        if initial is not None and type(initial) is not int:
            raise SpecError("For a counter, --initial is a whole number.")
        return initial or 0

    def other_initials(self, operations: list[Operation]) -> Iterable[Any]:
        """Return what each of the first reads saw, less any of the adds that it may have seen."""
        totals: dict[int, None] = {}
        for read in _earliest(operations):
            if read.f == "read" and read.completed is not None and read.value:
                starts = {read.value: None}
                for op in operations:
                    if read.precedes(op) or len(starts) >= _MOST_STARTS:
                        break
                    if op.f != "read" and (call := self.call(op)):
                        starts |= {each - call[1]: None for each in starts}
                # A read that the adds alone explain is no sign of a further value.
                totals |= {read.value: None} if 0 in starts else starts
        return totals

    def has_key(self, op: Operation) -> bool:
        return True


def _element(value: Any) -> Hashable:
    """Return a value in a form that is the same in a set, in a vector and on its own."""
    element: Hashable = frozen(as_member(value))
    return element


def _elements(value: Any, kinds: tuple[type, ...]) -> tuple[Hashable, ...] | None:
    """Return the elements of a collection, or None if it is not of these kinds. nil is empty."""
    if value is None:
        return ()
    if type(value) not in kinds:
        return None
    # Every read returns the whole set, so the usual elements are not converted one by one.
    return tuple(value if {*map(type, value)} <= {int, str} else map(_element, value))


def _inserted(op: Operation) -> Hashable:
    return _element(op.argument if op.value is None else op.value)


def _says_empty(value: Any) -> bool:
    return type(value) in (Word, str) and name_of(value) in _EMPTY


def _acknowledged(insertions: Iterable[Operation]) -> str | None:
    """Return a sentence on the first whose result may be a status, and not its element."""
    for op in insertions:
        if op.argument is not None and _inserted(op) != _element(op.argument):
            return (
                f"The {op.f} at line {op.end_line} completes with another value than it was "
                "invoked with, which may not be its element. To check it, give your own model: "
                "--model file.py:step."
            )
    return None


def _removed(call: ModelCall) -> Sequence[Hashable]:
    """Return the elements that a call on a queue is known to take out."""
    if call[0] == "enqueue" or call[1:] in ((), (None,)):
        return ()
    return call[1:] if call[0] == "dequeue" else tuple(call[1])


def _earliest(operations: list[Operation]) -> list[Operation]:
    """Return the operations that may have been the first to take effect."""
    end = min((op.completed for op in operations if op.completed is not None), default=math.inf)
    return [op for op in operations if op.invoked < end]


def _listing(title: str, elements: Collection[Hashable]) -> list[str]:
    """Return a sentence that names some elements, or no sentence if there are none."""
    names = [written(thaw(each))[:80] for each in sorted(elements, key=order)[:_MOST_LISTED]]
    more = f" and {len(elements) - len(names):,} more" if len(elements) > len(names) else ""
    return [f"{title}: {', '.join(names)}{more}."] if names else []
