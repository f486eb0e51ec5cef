"""Stand-ins for the values of fields, which read and write a packed state one part at a time.

Rewritten code holds a `LazyValue` only in local variables, and uses it only in the ways that this
class has methods for. For any other use it first calls `real`, which reads the whole value.
"""

import contextlib
import operator
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from checker.explorer.compiled import records
from checker.explorer.tables.packed_view import PackedView
from checker.explorer.tables.parts import SEQUENCES, SETS, Part, is_header
from checker.explorer.tables.slots import ABSENT
from checker.explorer.tracing.descriptions import Described
from checker.explorer.tracing.filters import Filters
from checker.explorer.tracing.trace import Scope, Trace
from checker.language.ids import Id
from checker.language.values import Frozen, UnsupportedValue, is_immutable, snapshot, thaw

Operation: TypeAlias = tuple[int, int, int]  # its kind, its slot and its value
_UNMADE: Any = object()
_GONE: Any = Ellipsis  # the value of an entry that has been deleted


class Field(Protocol):
    """One field of the state in one call."""

    view: PackedView
    trace: Trace
    filters: Filters
    allows_blind_writes: bool  # a write need not know whether it changes anything

    def read_whole(self) -> Frozen: ...

    def freeze(self, value: Any) -> Frozen: ...


class Listing(NamedTuple):
    """A collection that has no order, and whose members can be read in separate groups."""

    groups: Sequence[Any]
    members: Callable[[Any], Sequence[Any]]  # of one group
    owner: "StandIn | None" = None


class WholeValue:
    """The value of a field that is not stored by parts, or the base of a value that is."""

    is_inner = False

    def __init__(self, field: Field) -> None:
        self._field = field
        self.made: Any = _UNMADE  # the real object; once there is one, it alone counts
        self._stored: Frozen = _UNMADE  # what it was made from, unless it was assigned

    def real(self) -> Any:
        if self.made is _UNMADE:
            stored = self._read_whole()
            if type(stored) is not tuple or stored[0] is bool:
                return thaw(stored)
            self.made, self._stored = self._make(stored), stored
            self._field.trace.made.append(self)
        return self.made

    def tracked(self) -> Any:
        """The value, in the form that reads least."""
        return self.real()

    def holding(self, value: Any) -> Any:
        """Makes this the value that has been assigned to a place."""
        self.made, trace = value, self._field.trace
        trace.made.append(self)
        trace.effects += 1
        return self

    def is_unchanged(self) -> bool:
        """Whether the real object, if there is one, equals the value in the state."""
        return self._still_is(self._stored)

    def is_as_made(self) -> bool:
        """Whether nothing would be lost if the real object were dropped."""
        return self._still_is(self._stored)

    def unmake(self) -> None:
        self.made = self._stored = _UNMADE
        self.is_inner = False

    def _still_is(self, frozen: Frozen) -> bool:
        """Whether the real object, which once had this value, has it now."""
        if self.made is _UNMADE or frozen is _UNMADE:
            return self.made is _UNMADE
        return is_immutable(frozen) or self._frozen(self.made) == frozen

    def _frozen(self, value: Any) -> Frozen:
        with contextlib.suppress(UnsupportedValue):
            return self._field.freeze(value)
        return _UNMADE

    def _read_whole(self) -> Frozen:
        return self._field.read_whole()

    def _make(self, stored: Frozen) -> Any:
        return thaw(stored)


class StandIn(WholeValue, Described):
    """A collection that can be read by parts. A subclass says which uses need not read it all."""

    loops = 0  # that are going over its members

    @property
    def kind(self) -> type | None:
        """The class of the collection, if it is a part of a field that is not real yet."""
        return None

    @abstractmethod
    def listing(self, tests: Sequence[Any] = (), view: str = "keys") -> Listing | None:
        """The members that may pass the tests, unless it is a sequence or has been changed."""

    @contextlib.contextmanager
    def in_loop(self) -> Iterator[None]:
        self.loops += 1
        try:
            yield
        finally:
            self.loops -= 1

    def __len__(self) -> int:
        if not (listing := self.listing()):
            return len(self.real())
        scope, count = Scope(self._field.trace, _counting), 0
        for at, group in enumerate(listing.groups):
            count += len(listing.members(group))
            scope.join(at, count)
        return count

    def __contains__(self, item: Any) -> bool:
        return item in self.real()

    def __getitem__(self, key: Any) -> Any:
        return self.real()[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.real()[key] = value

    def __delitem__(self, key: Any) -> None:
        del self.real()[key]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real(), name)


class LazyMail(StandIn):
    """The list that `in_flight` gives, which can be read one channel at a time."""

    has_identity = True  # as each call gives a list of its own

    def __init__(self, call: Any, kind: type, sender: Id | None, to: Id | None) -> None:
        super().__init__(call)
        self._call, self._kind, self._ends = call, kind, (sender, to)

    def outcome(self) -> Any:
        return self._call.view.before, self._kind, self._ends

    def listing(self, tests: Sequence[Any] = (), view: str = "keys") -> Listing | None:
        if self.made is not _UNMADE:
            return None
        call, ids = self._call, self._call.system.ids
        channels = call.view.channels(*[each and each._component for each in self._ends])
        return Listing(channels, lambda x: call.in_flight(self._kind, ids[x[0]], ids[x[1]]), self)

    def _read_whole(self) -> Frozen:
        return self._call.freeze(self._call.in_flight(self._kind, *self._ends))


class LazyValue(StandIn):
    """The value of a part, with the changes that the call has made to it so far."""

    def __init__(self, field: Field, part: Part) -> None:
        super().__init__(field)
        self._part, self._view, self._birth = part, field.view, 0
        self._children: dict[int, LazyValue] = {}
        self._members: dict[int, bool] = {}  # that were added to a set, or removed from it
        self._appended = 0
        self._written: list[tuple[int, bool]] = []  # in turn: an entry, and whether it was deleted
        self._with_writes: Frozen = None  # its value when it was made, if that had changes in it
        self._entries: Sequence[Any] = ()  # of the real object, when that was made

    def outcome(self) -> Any:
        return self._part.slot, self._view.before, self._birth

    def is_of(self, field: Field) -> bool:
        """Whether this is the whole of a field's value, perhaps with changes."""
        return self._field is field and self._part.parent is None

    def tracked(self) -> Any:
        return self if self.kind else self.real()

    @property
    def kind(self) -> type | None:
        if self.made is not _UNMADE:
            return None
        return header[1] if is_header(header := self._header()) else None

    # What rewritten code calls

    def __len__(self) -> int:
        if self.kind in SEQUENCES:
            length: int = self._header()[2]
            return length + self._appended
        return super().__len__()

    def __contains__(self, item: Any) -> bool:
        if (kind := self.kind) in SEQUENCES or not kind or (at := self._number(item)) is None:
            return item in self.real()
        return self._child(at)._exists() if kind is dict else self._has(at)

    def __getitem__(self, key: Any) -> Any:
        if type(key) is slice and (kind := self.kind) in SEQUENCES:
            return kind([self._child(at).real() for at in range(len(self))[key]])
        at = self._position(key)
        return self.real()[key] if at is None or not self._child(at)._exists() else self.item(at)

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._is_writable(list, dict) and (at := self._position(key)) is not None:
            self._assign(at, value)
        else:
            self.real()[key] = value

    def __delitem__(self, key: Any) -> None:
        self.pop(key) if self.kind is dict else self.real().__delitem__(key)

    def get(self, key: Any, default: Any = None, /) -> Any:
        if self.kind is not dict or (at := self._position(key)) is None:
            return self.real().get(key, default)
        return self.item(at) if self._child(at)._exists() else default

    def pop(self, *arguments: Any) -> Any:
        at = self._position(arguments[0]) if arguments and self._is_writable(dict) else None
        if at is None or not self._child(at)._exists():
            return self.real().pop(*arguments)
        value = self._child(at).real()
        self._assign(at, _GONE)
        return value

    def append(self, item: Any, /) -> None:
        if self._is_writable(list):
            self._assign(len(self), item)
            self._appended += 1
        else:
            self.real().append(item)

    def add(self, item: Any, /) -> None:
        if not (self._is_writable(set) and self._set_members([item], True)):
            self.real().add(item)

    def discard(self, item: Any, /) -> None:
        if not (self._is_writable(set) and self._set_members([item], False)):
            self.real().discard(item)

    def remove(self, item: Any, /) -> None:
        self.discard(item) if self.kind is set and item in self else self.real().remove(item)

    def combined(self, other: Any, adds: bool, in_place: bool) -> "LazyValue | None":
        """The union or the difference with another set or dict, if that needs no read."""
        if type(other) is dict and adds and self._is_writable(dict):
            numbers: list[Any] = list(map(self._number, other))
            if None in numbers:
                return None
            result = self if in_place else self.copied()
            for at, value in zip(numbers, other.values(), strict=True):
                result._assign(at, value)
            return result
        if type(other) not in SETS or not self._is_writable(*SETS):
            return None
        result = self if in_place and self.kind is set else self.copied()
        return result if result._set_members(other, adds) else None

    def copied(self) -> "LazyValue":
        """A shallow copy of a set or a dict, which shares the objects in it as Python's would."""
        new, trace = LazyValue(self._field, self._part), self._field.trace
        new._birth = trace.effects = trace.effects + 1
        keys = range(len(self._part.members) if self.kind is dict else 0)
        new._children, new._members = {at: self._child(at) for at in keys}, dict(self._members)
        new._written = list(self._written)
        return new

    # Loops

    def item(self, at: int) -> Any:
        return self._child(at).tracked()

    def in_order(self) -> Iterator[Any]:
        """The items of a sequence, which may change meanwhile."""
        at = 0
        while at < len(self):
            yield self.item(at) if self.kind else self.made[at]
            at += 1

    def listing(self, tests: Sequence[Any] = (), view: str = "keys") -> Listing | None:
        kind, filters, part = self.kind, self._field.filters, self._part
        if kind in SEQUENCES or not kind or self._members or self._written:
            return None
        found = filters.of(part, tests if view == "keys" else ())
        self._view.counter(found.counter)

        def members(at: int) -> Sequence[Any]:
            if not (self._child(at)._exists() if kind is dict else self._has(at)):
                return ()
            if case := found.unaudited.get(at):
                filters.audited.add(case)
            if view == "keys":
                return [thaw(part.members[at])]
            key = thaw(part.members[at])
            value = self.item(at) if self.kind else self.made[key]
            return [value if view == "values" else (key, value)]

        return Listing(found.relevant, members, self)

    # The end of a call

    def operations(self) -> Iterator[Operation]:
        """What the kernel must do to a state, to give this part the value that it has now.

        They are sorted, since runs that have joined may have met the entries in different orders.
        """
        part, codes = self._part, self._view.codes
        if self.made is not _UNMADE:
            if not self.is_unchanged():
                frozen = ABSENT if self.made is _GONE else self._field.freeze(self.made)
                yield from ((records.SET, *x) for x in part.overwrite(frozen, self._view).items())
            return
        if self._appended:
            yield records.SET, part.slot, codes.number(part.slot, (None, list, len(self)))
        for at, is_in in sorted(self._members.items()):
            slot, bit = part.bit(at)
            codes.make_room(slot, bit)
            yield records.ADD if is_in else records.REMOVE, slot, bit
        for at in sorted(self._children):
            yield from self._children[at].operations()

    def is_unchanged(self) -> bool:
        if self._with_writes is None or self.made is _UNMADE:
            return super().is_unchanged()
        return bool(self._frozen(self.made) == self._stored)  # even a frozenset may not be

    def is_as_made(self) -> bool:
        frozen = self._stored if self._with_writes is None else self._with_writes
        # Equal entries may have changed places, which a variable that holds one of them can tell.
        return self._still_is(frozen) and all(map(operator.is_, _entries(self.made), self._entries))

    def _may_have_writes(self) -> bool:
        return bool(self._members or self._written) or any(
            each.made is not _UNMADE or each._may_have_writes() for each in self._children.values()
        )

    def _header(self) -> Frozen:
        slot = self._part.slot
        return self._view.codes.slots[slot].values[self._view.number(slot)]

    def _read_whole(self) -> Frozen:
        return self._part.value(self._view)

    def _make(self, stored: Frozen) -> Any:
        self._with_writes = None
        if self._members or self._children:
            has_writes, others = self._may_have_writes(), self._field.trace.made
            first, made = len(others), self._assembled(stored)
            for each in others[first:]:
                each.is_inner = True
            self._with_writes = self._frozen(made) if has_writes else None
        else:
            made = thaw(stored)
        self._entries = _entries(made)
        return made

    def _assembled(self, stored: Frozen) -> Any:
        """The real object shares the objects of its children, which the code may hold already."""
        kind, members = stored[0], self._part.members
        if kind in SETS:
            kept = [x for x in stored[1] if self._part.member(x) not in self._members]
            added = [members[at] for at, is_in in sorted(self._members.items()) if is_in]
            return kind(map(thaw, kept + added))
        made: Any = thaw(stored) if kind is dict else [*thaw(stored), *[None] * self._appended]
        for at, is_deleted in self._written if kind is dict else ():  # which decides their order
            (made.pop if is_deleted else made.setdefault)(thaw(members[at]), None)
        for at, child in sorted(self._children.items()):
            if child._exists():
                made[thaw(members[at]) if kind is dict else at] = child.real()
        return tuple(made) if kind is tuple else made

    def _child(self, at: int) -> "LazyValue":
        child = self._children.get(at)
        if child is None:
            child = self._children[at] = LazyValue(self._field, self._part.child(at))
        return child

    def _exists(self) -> bool:
        if self.made is _UNMADE:
            return self._view.number(self._part.slot) != 0
        return self.made is not _GONE

    def _has(self, at: int) -> bool:
        is_in = self._members.get(at)
        return bool(self._view.number(*self._part.bit(at))) if is_in is None else is_in

    def _number(self, item: Any) -> int | None:
        """The number of a key or a member, or None if no state could hold it as one."""
        try:
            hash(item)
            return self._part.member(snapshot(item))
        except (TypeError, UnsupportedValue):
            return None

    def _position(self, key: Any) -> int | None:
        """The child that a subscript stands for, if it is one that this can look up."""
        if (kind := self.kind) is dict:
            return self._number(key)
        if kind in SEQUENCES and type(key) is int and -(length := len(self)) <= key < length:
            return key % length
        return None

    def _is_writable(self, *kinds: type) -> bool:
        """Whether a write can be left for the kernel. During a loop Python may refuse it."""
        return self.kind in kinds and self._field.allows_blind_writes and not self.loops

    def _assign(self, at: int, value: Any) -> None:
        self._children[at] = LazyValue(self._field, self._part.child(at)).holding(value)
        self._written.append((at, value is _GONE))

    def _set_members(self, items: Any, is_in: bool) -> bool:
        numbers: list[Any] = list(map(self._number, items))
        if None in numbers:
            return False
        self._members |= dict.fromkeys(numbers, is_in)
        self._field.trace.effects += 1
        return True


STAND_INS = LazyValue, LazyMail


def real(value: Any) -> Any:
    """The value itself, whether or not it is given as a stand-in."""
    return value.real() if type(value) in STAND_INS else value


def _entries(value: Any) -> Sequence[Any]:
    kind = type(value)
    return tuple(value) if kind is list else tuple(value.values()) if kind is dict else ()


def _counting() -> None:
    """The closure of the scope in which members are counted, which uses no variables."""
