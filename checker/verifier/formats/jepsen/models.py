"""What a sequential model is, and the models of registers, a store of text and a lock."""

import itertools
import math
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, cast

from checker.language.errors import SpecError
from checker.language.values import thaw
from checker.verifier.formats.jepsen.values import Operation, frozen, is_pair, name_of, written

# All that a model needs to know of an operation. Equal calls are interchangeable.
ModelCall = tuple[Any, ...]
States = tuple[Hashable, ...]
KeyAccess = tuple[bool, Any, Any]  # whether it writes, and the frozen key and value


class UnsupportedOperation(Exception):
    """Raised for a value that the model cannot use. The text says what the model takes."""


class SequentialModel:
    """The base of the models. `fs` are the names of its operations, or empty if it takes any."""

    name = ""
    fs: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()  # those of them whose value is known when they are invoked
    initial: Any = None  # unless one is given
    reads_values = True

    def prepare(self, operations: list[Operation]) -> None:
        """Look at a whole history, before any of its operations is converted to a call."""

    def call(self, op: Operation) -> ModelCall | None:
        """Return an operation as a call, or None if it cannot matter, as a read with no result."""
        raise NotImplementedError

    def step(self, state: Any, call: ModelCall) -> States:
        """Return each state that the call can lead to, or none if it cannot happen."""
        raise NotImplementedError

    def only_reads(self, call: ModelCall) -> bool:
        return False

    def start(self, initial: Any, calls: Sequence[ModelCall]) -> Any:
        return frozen(initial)

    def other_initials(self, operations: list[Operation]) -> Iterable[Any]:
        """Return the initial values that the first operations suggest, the most likely first."""
        return ()

    def has_key(self, op: Operation) -> bool:
        """Return whether an argument that is a pair makes sense only as [key value]."""
        return op.argument[1] is None and op.f != "cas"

    def seen(self, read: ModelCall, write: ModelCall, state: Any) -> set[Hashable]:
        """Return the values that `read` saw and `write` writes, which the state does not have."""
        return set()

    def discrepancies(self, op: Operation, operations: list[Operation], start: Any) -> list[str]:
        """Return sentences on what is wrong with a result that may be too long to show whole."""
        return []

    def ambiguity(self, op: Operation, operations: list[Operation]) -> str | None:
        """Return a sentence on an entry that, read another way, may make `op` possible."""
        return None

    def merger(self, calls: Sequence[ModelCall]) -> Callable[[Any], Hashable]:
        """Return a function that maps states to one if these calls cannot tell them apart."""
        return lambda state: state

    def split(self, operations: list[Operation]) -> Iterable[list[Operation]]:
        """Split a history into those of separate objects, each of which can be judged alone."""
        keys: dict[Hashable, list[Operation]] = {}
        for op in operations:
            keys.setdefault(frozen(op.key), []).append(op)
        return keys.values()

    def show(self, state: Any) -> str:
        return written(thaw(state))


def _first_reads(accesses: Iterable[tuple[Operation, Iterable[KeyAccess]]]) -> dict[Any, list[Any]]:
    """Return, for each key, the values read by operations that may be the first to use it.

    Values that one of those operations writes come last, as they need no other explanation.
    """
    ends: dict[Any, float] = {}
    early: dict[KeyAccess, None] = {}
    for op, parts in accesses:
        for part in parts:
            if op.invoked < (end := ends.get(part[1], math.inf)):
                early[part] = None
                ends[part[1]] = end if op.completed is None else min(end, op.completed)
    values: dict[Any, list[Any]] = {}
    for is_write, key, value in sorted(early, key=lambda part: (True, *part[1:]) in early):
        if not is_write:
            values.setdefault(key, []).append(thaw(value))
    return values


class Register(SequentialModel):
    """One value, with read, write and compare-and-set."""

    name, fs = "cas-register", ("read", "write", "cas")
    writes = fs[1:]

    def call(self, op: Operation) -> ModelCall | None:
        if op.f == "read":
            return None if op.completed is None else ("read", frozen(op.value))
        if op.f == "write":
            return "write", frozen(op.value)
        if not is_pair(op.value):
            raise UnsupportedOperation("A cas has the value [old new].")
        return "cas", *map(frozen, op.value)

    def step(self, state: Any, call: ModelCall) -> States:
        return (call[-1],) if call[0] == "write" or call[1] == state else ()

    def only_reads(self, call: ModelCall) -> bool:
        return bool(call[0] == "read")

    def other_initials(self, operations: list[Operation]) -> Iterable[Any]:
        calls = ((op, call) for op in operations if (call := self.call(op)))
        values = _first_reads((op, [(call[0] == "write", None, call[1])]) for op, call in calls)
        return [each for each in values.get(None, ()) if each is not None]

    def has_key(self, op: Operation) -> bool:
        first, second = op.argument
        if op.f == "cas":
            return is_pair(second) and first is not None and type(first) is not list
        return op.f == "read" and second is None

    def seen(self, read: ModelCall, write: ModelCall, state: Any) -> set[Hashable]:
        return {read[1]} & {write[-1]} if read[0] != "write" and write[0] != "read" else set()


class Mutex(SequentialModel):
    """A lock, whose state says whether it is held."""

    name, fs, initial, reads_values = "mutex", ("acquire", "release"), False, False

    def call(self, op: Operation) -> ModelCall:
        return (op.f == "acquire",)

    def step(self, state: Any, call: ModelCall) -> States:
        return () if state == call[0] else (call[0],)

    def start(self, initial: Any, calls: Sequence[ModelCall]) -> Hashable:
        if initial not in (None, False, True):
            raise SpecError("For a mutex, --initial is true if it starts held, or else false.")
        return bool(initial)

    def other_initials(self, operations: list[Operation]) -> Iterable[Any]:
        return [True]

    def show(self, state: Any) -> str:
        return "held" if state else "free"


class KeyValue(SequentialModel):
    """The text under one key of a store, with get, put and append."""

    name, fs, initial = "kv", ("get", "put", "append"), ""
    writes = fs[1:]
    _UNSEEN = object()  # any text that no get will see, whatever is appended to it

    def call(self, op: Operation) -> ModelCall | None:
        if op.f == "get" and op.completed is None:
            return None
        if type(value := _text(op.value)) is not str and op.f == "append":
            raise UnsupportedOperation("An append has text or a whole number.")
        return op.f, value

    def step(self, state: Any, call: ModelCall) -> States:
        if call[0] == "append":
            return (state + call[1] if type(state) is str else self._UNSEEN,)
        return (call[1],) if call[0] == "put" or call[1] == state else ()

    def only_reads(self, call: ModelCall) -> bool:
        return bool(call[0] == "get")

    def start(self, initial: Any, calls: Sequence[ModelCall]) -> Hashable:
        return _text(initial)

    def other_initials(self, operations: list[Operation]) -> Iterable[Any]:
        """Return what the first get sees, without what may have been put or appended by then."""
        gets = [op for op in operations if op.f == "get" and op.completed is not None]
        if not gets:
            return []
        first = min(gets, key=lambda op: op.completed or 0)
        calls = [self.call(op) for op in operations if op.invoked < (first.completed or 0)]
        ends = {call[1] for call in calls if call and call[0] == "append"}
        value: Any = _text(first.value)
        while type(value) is str and (
            end := max(filter(value.endswith, ends), key=len, default="")
        ):
            value = value.removesuffix(end)
        return [] if value == "" or ("put", value) in calls else [thaw(value)]

    def has_key(self, op: Operation) -> bool:
        return op.f == "append" or (op.f == "get" and op.argument[1] is None)

    def seen(self, read: ModelCall, write: ModelCall, state: Any) -> set[Hashable]:
        if read[0] != "get" or write[0] == "get" or write[1] == "":
            return set()
        if type(read[1]) is not str or type(write[1]) is not str:
            return {read[1]} & {write[1]}
        is_in = write[1] in read[1] if write[0] == "append" else read[1].startswith(write[1])
        return {write[1]} if is_in and not (type(state) is str and write[1] in state) else set()

    def merger(self, calls: Sequence[ModelCall]) -> Callable[[Any], Hashable]:
        seen = sorted({call[1] for call in calls if call[0] == "get" and type(call[1]) is str})

        def merged(state: Any) -> Hashable:
            if type(state) is not str:
                return cast(Hashable, state)
            at = bisect_left(seen, state)
            return state if at < len(seen) and seen[at].startswith(state) else self._UNSEEN

        return merged

    def show(self, state: Any) -> str:
        return "a text that no get sees" if state is self._UNSEEN else super().show(state)


def _text(value: Any) -> Hashable:
    """Return a value as a store of text would: a number as its digits, and nil as empty text."""
    if type(value) in (str, int):
        return str(value)
    return "" if value is None else cast(Hashable, frozen(value))


class MultiRegister(SequentialModel):
    """Registers with transactions. A state is a set of pairs of a key and its value."""

    name, fs = "multi-register", ("txn",)
    _IS_WRITE = {"read": False, "r": False, "write": True, "w": True}

    def call(self, op: Operation) -> ModelCall | None:
        parts = self._parts(op.value)
        return parts if op.completed is not None else tuple(x for x in parts if x[0]) or None

    def _parts(self, value: Any) -> tuple[KeyAccess, ...]:
        try:
            return tuple((self._IS_WRITE[name_of(f)], frozen(k), frozen(x)) for f, k, x in value)
        except (KeyError, TypeError, ValueError):
            problem = "A txn is a list of [:read key value] and [:write key value]."
            raise UnsupportedOperation(problem) from None

    def step(self, state: Any, call: ModelCall) -> States:
        values = dict(state)
        for is_write, key, value in call:
            if not is_write and values[key] != value:
                return ()
            values[key] = value
        return (frozenset(values.items()),)

    def only_reads(self, call: ModelCall) -> bool:
        return not any(part[0] for part in call)

    def start(self, initial: Any, calls: Sequence[ModelCall]) -> Hashable:
        keys = {key for call in calls for _, key, _ in call}
        if isinstance(initial, dict):  # by name, since the keys of a JSON object are text
            named = {name_of(key): value for key, value in initial.items()}
            return frozenset((key, frozen(named.get(name_of(thaw(key))))) for key in keys)
        return frozenset((key, frozen(initial)) for key in keys)

    def other_initials(self, operations: list[Operation]) -> Iterable[Any]:
        values = _first_reads((op, self.call(op) or ()) for op in operations)
        likely = {frozen(each[0]): each[0] for each in values.values() if each[0] is not None}
        if len(likely) == 1 and type(only := likely.popitem()[1]) is not dict:
            yield only
        for choice in itertools.product(*values.values()):
            if any(each is not None for each in choice):
                yield dict(zip(map(name_of, map(thaw, values)), choice, strict=True))

    def has_key(self, op: Operation) -> bool:
        second = op.argument[1]
        return second is None or (type(second) is list and {*map(type, second)} <= {list})

    def seen(self, read: ModelCall, write: ModelCall, state: Any) -> set[Hashable]:
        return ({x[1:] for x in read if not x[0]} & {x[1:] for x in write if x[0]}) - set(state)

    def split(self, operations: list[Operation]) -> Iterable[list[Operation]]:
        """Split a history into groups of keys that no transaction links."""
        for group in super().split(operations):
            leaders: dict[Hashable, Hashable] = {}
            keys = [[key for _, key, _ in self._parts(op.value)] or [None] for op in group]
            for first, *others in keys:
                for key in others:
                    leaders[_leader(leaders, key)] = _leader(leaders, first)
            parts: dict[Hashable, list[Operation]] = {}
            for op, (first, *_) in zip(group, keys, strict=True):
                parts.setdefault(_leader(leaders, first), []).append(op)
            yield from parts.values()

    def show(self, state: Any) -> str:
        return ", ".join(sorted(f"{written(thaw(k))}={written(thaw(v))}" for k, v in state))


def _leader(leaders: dict[Hashable, Hashable], key: Hashable) -> Hashable:
    while (above := leaders.get(key, key)) != key:
        leaders[key], key = leaders.get(above, above), above
    return key
