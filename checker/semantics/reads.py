"""What a step or a property reads of a state, and a cache of results that is keyed on those reads.

A pure call that reads the same values does the same. So a result holds for every state that agrees
on what the call read, which is usually a small part of it.
"""

import contextlib
import math
from collections.abc import Callable, Hashable
from typing import Any, Generic, NamedTuple, Protocol, TypeAlias, TypeVar, cast

from checker.language.network import FrozenEnvelope
from checker.language.values import Frozen

T = TypeVar("T")
Variable: TypeAlias = tuple[int, int]  # a component, and the index of a field in its local state


class View(Protocol):
    """A state, as steps and properties see it. They see nothing else."""

    def field(self, component: int, index: int) -> Frozen: ...

    def messages(self, kind: type, sender: int | None, to: int | None) -> list[FrozenEnvelope]:
        """The messages of this class in flight, by sender, then receiver, then channel order."""


class FieldRead(NamedTuple):
    """A call of `View.field`. It equals the `Variable` that it reads."""

    component: int
    position: int  # the index of the field

    def value_in(self, view: View) -> Frozen:
        return view.field(*self)


class NetworkRead(NamedTuple):
    """A call of `View.messages`. None stands for any node."""

    kind: type
    sender: int | None
    to: int | None

    def value_in(self, view: View) -> tuple[FrozenEnvelope, ...]:
        return tuple(view.messages(*self))

    def covers(self, envelope: FrozenEnvelope) -> bool:
        """Whether the read would list this message."""
        is_channel = self.sender in (None, envelope.sender) and self.to in (None, envelope.to)
        return is_channel and issubclass(envelope.kind, self.kind)


Read: TypeAlias = FieldRead | NetworkRead


class Recording:
    """A view that notes each read of another view, with its value, in the order of the reads.

    A caller may add other inputs of a call to `values`, under any key that has `value_in`.
    """

    def __init__(self, view: View) -> None:
        self.view = view
        self.values: dict[Any, Any] = {}

    def field(self, component: int, index: int) -> Frozen:
        values = self.values
        if (component, index) in values:
            return values[component, index]
        value = values[FieldRead(component, index)] = self.view.field(component, index)
        return value

    def messages(self, kind: type, sender: int | None, to: int | None) -> list[FrozenEnvelope]:
        return list(self.note(NetworkRead(kind, sender, to)))

    def note(self, read: Any) -> Any:
        """Makes any read, and returns its value."""
        if read not in self.values:
            self.values[read] = read.value_in(self.view)
        return self.values[read]


class ReadCache(Generic[T]):
    """The results of pure calls. Each call has a decision tree, which branches on what it read."""

    def __init__(
        self, capacity: float = math.inf, is_likely_again: Callable[[Recording], bool] | None = None
    ) -> None:
        """The cache is emptied whenever it holds `capacity` results.

        Once a call's reads fail `is_likely_again`, no more results of that call are recorded.
        """
        self._capacity, self._is_likely_again = capacity, is_likely_again
        # A node of a tree is a read with a dict from its values to nodes, or None with a result.
        self._trees: dict[Hashable, Any] = {}
        self._size = 0
        self._given_up: set[Hashable] = set()

    def result(self, key: Hashable, view: View, call: Callable[[View], T]) -> T:
        """What the call of this key gives on the view. It runs only if its reads are new.

        Either way, the view is asked for everything that the result depends on.
        """
        node = self._trees.get(key)
        while node is not None:
            read, below = node
            if read is None:
                return below  # type: ignore[no-any-return]
            if type(read) is FieldRead:  # as most are, and this saves a call
                node = below.get(view.field(read.component, read.position))
            else:
                node = below.get(read.value_in(view))
        if key in self._given_up:
            return call(view)
        result = call(recording := Recording(view))
        if self._is_likely_again and not self._is_likely_again(recording):
            self._given_up.add(key)
        else:
            self._store(key, recording, result)
        self._size += 1
        if self._size >= self._capacity:
            self._trees, self._given_up, self._size = {}, set(), 0
        return result

    def add(self, key: Hashable, values: dict[Any, Any], result: T) -> None:
        """Adds a result with what it read, unless the tree asks for something that it did not."""
        recording = Recording(cast(View, None))
        recording.values = values
        with contextlib.suppress(AttributeError):
            self._store(key, recording, result)

    def _store(self, key: Hashable, recording: Recording, result: T) -> None:
        """Follows the tree as far as it goes, and adds a node for each read that it lacks."""
        tree, unused = self._trees, dict(recording.values)
        while (node := tree.get(key)) is not None:
            read, tree = node
            key = unused.pop(read) if read in unused else read.value_in(recording.view)
        for read, value in unused.items():
            below: dict[Hashable, Any] = {}
            tree[key] = read, below
            tree, key = below, value
        tree[key] = None, result
