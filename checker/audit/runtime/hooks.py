"""The functions that instrumented code calls. `rewrite.transformer` inserts the calls by name.

Most of them take a value, note how it is about to be used, and return it.
"""

import operator
from collections import Counter
from collections.abc import Callable, Iterable
from enum import Enum
from types import TracebackType
from typing import Any

from checker.audit.mistakes.slips import (
    compared,
    discarded,
    expect_could_be_equal,
    expect_no_copies,
    is_unentered,
    truth,
)
from checker.audit.order.dicts import TrackedDict, as_dict, dict_of
from checker.audit.order.observation import EntryAccess, Site, Traversal, expose, note_change, now
from checker.audit.order.sequences import TrackedGenerator, UnorderedList, leave
from checker.audit.order.sets import (
    FrozenSet,
    MutableSet,
    as_set,
    expect_comparable_sets,
    note_whole,
    track_set,
)
from checker.audit.order.totals import Total
from checker.audit.order.traversal import (
    ATOMS,
    expect_comparable,
    for_text,
    lazy_turns,
    track,
    turns,
)
from checker.audit.runtime.reducers import decide
from checker.audit.runtime.rules import use
from checker.language.spec import Node
from checker.semantics.proxies import is_field

# Rewritten code calls these too, which other modules define.
__all__ = ["TrackedGenerator", "as_set", "compared", "discarded", "for_text", "note_whole"]
__all__ += ["operator", "track", "track_set", "truth", "use"]

_IMMUTABLE = ATOMS | {tuple, frozenset, FrozenSet}
_UNIQUE = Enum, Node, type  # of which no state holds a copy
_SETS = frozenset({set, frozenset, MutableSet, FrozenSet})


# Comprehensions


def begin() -> int:
    """Starts the traversal of a comprehension, and returns its depth for `end`."""
    traversals = now.traversals
    traversals.append(Traversal())
    return len(traversals) - 1


def traverse(collection: Any, unpacks: bool) -> Iterable[Any]:
    """The members that a comprehension iterates over."""
    return turns(collection, now.traversals[-1], unpacks)


traverse_later = lazy_turns


def passes_on(value: Any) -> Any:
    """Notes a `:=` in a comprehension, whose value a later turn may read."""
    note_change()
    return value


def end(depth: int, members: list[Any], kind: str) -> Any:
    """Ends a comprehension, and returns its list, set or dict. A dict's members come as pairs."""
    done = now.traversals[depth]
    leave(depth)
    expose(done.repeats)
    if kind == "dict":
        return dict_of(members, done.sources) if now.is_on else dict(members)
    is_hidden = done.sources and len(members) > 1
    made = UnorderedList(members, done.sources, is_own=kind == "set") if is_hidden else members
    return track_set(as_set(made)) if kind == "set" else made


# Loops


class ForLoop(Traversal):
    """A `for` statement whose turns pass nothing on through local variables."""

    def __init__(self, returns: bool, site: Site) -> None:
        self.allows_effects, self.site = not returns, site
        self.has_returned = False
        self.totals: list[Total] = []

    def __enter__(self) -> "ForLoop":
        self._depth = len(now.traversals)
        now.traversals.append(self)
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        leave(self._depth)
        while self.totals:
            self.totals.pop().close()
        if error is not None:  # another order might have ended another way
            expose(self.sources)
        elif self.allows_effects or self.has_returned:
            expose(self.repeats)
        if self.has_returned or self.repeats:
            self.note_spare_turns()

    def over(self, collection: Any, unpacks: bool, owner: Any = None, *names: str) -> Iterable[Any]:
        """The members to iterate over. `names` are the owner's attributes that the turns add to."""
        members = turns(collection, self, unpacks)
        if names and self.sources:
            self.totals = [Total(self, owner, name) for name in names if is_field(owner, name)]
        return members

    def collected(self, members: Any) -> Any:
        """Hides the order of a list that the turns have appended to."""
        return UnorderedList([], self.sources) + members if self.sources else members


def defers_return(*loops: ForLoop) -> bool:
    """Whether a `return` must wait for the end of one of these loops, given outermost first.

    In a hidden order a loop goes on, since a later turn might raise, and in another order that turn
    would have come first.
    """
    for loop in loops:
        if loop.sources:
            loop.has_returned = True
            return True
    return False


def accumulates(total: Any, value: Any, *loops: ForLoop) -> Any:
    """Notes what a turn adds to a variable. Only whole numbers and sets add up in any order."""
    if not (type(total) is MutableSet or (isinstance(total, int) and isinstance(value, int))):
        for loop in loops:
            expose(loop.sources)
    return augments(total, value)


def total_of(owner: Any, name: str, *loops: ForLoop) -> Total | None:
    """The `Total` of a field, if one of these loops has one. The outermost loop is first."""
    for loop in loops:
        for total in loop.totals:
            if total.is_open and total.owner is owner and total.name == name:
                return total
    return None


def competes(best: Any, value: Any, *loops: ForLoop) -> Any:
    """Notes the `x` of `best = max(best, x)`. Only for whole numbers can no tie show the order."""
    if not type(best) is type(value) is int:
        for loop in loops:
            expose(loop.sources)
    return value


def iterates(collection: Any, unpacks: bool) -> Any:
    """The members for a `for` statement whose turns may depend on each other."""
    tracked = track(collection, deeply=False)
    return map(track, tracked) if unpacks else tracked


# Changes


def changes(target: Any = None) -> Any:
    """Notes that an attribute or item of this object is about to be assigned."""
    if not isinstance(target, TrackedDict):  # which reports what is done to it
        note_change(target)
    return target


def augments(target: Any, value: Any) -> Any:
    """Notes `target += value` or the like, which changes a mutable target in place."""
    if type(target) not in _IMMUTABLE and type(target) is not MutableSet:
        changes(target)
    return value if isinstance(target, dict | set) else track(value, deeply=False)


def augments_item(value: Any) -> Any:
    """Like `augments`, for an attribute or an item, whose old value is not at hand."""
    if type(value) not in ATOMS and not isinstance(value, set | frozenset):
        note_change()
    return track(value, deeply=False)


def increment(container: Any, key: Any, value: Any) -> None:
    """Does `container[key] += value`, which the turns of a loop can do to one key in any order."""
    if now.traversals and isinstance(container, TrackedDict) and type(value) is int:
        is_counter = container.base is Counter or getattr(container, "default_factory", 0) is int
        old = dict.get(container, key, 0 if is_counter else None)
        if type(old) is int:
            expect_comparable(key, dict.keys(container))
            container.put(key, old + value, EntryAccess.ADD)
            return
    changes(container)[key] += augments_item(value)


# Expressions


def equates(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """Applies `==` or `!=`, and refuses values that only their types keep from being equal."""
    first, second = type(left), type(right)
    if first in ATOMS and second in ATOMS:
        return operation(left, right)
    if (first in _SETS or second in _SETS or first is str or second is str) and now.is_on:
        expect_could_be_equal(left, right)
    return operation(left, note_whole(right))


def matches(operation: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """Applies an operator that, for two sets, looks for the members of one in the other."""
    if type(right) in _SETS:
        note_whole(right)
        if type(left) in _SETS:
            expect_comparable_sets(left, right)
    return operation(left, right)


def is_same(left: Any, right: Any, has_global: bool) -> bool:
    """Applies `is`. `has_global` says whether one side is the name of a global."""
    if left is right:
        return True
    if type(left) not in ATOMS and not isinstance(left, _UNIQUE) and now.is_on:
        expect_no_copies(left, right, has_global)
    return False


def contains(item: Any, collection: Any) -> bool:
    """Applies `in`, which sees no order."""
    kind = type(collection)
    if kind is list or kind is tuple:
        return item in collection
    if kind is TrackedGenerator:
        return decide(any, collection, lambda each: each is item or each == item)
    if kind in (set, frozenset, dict):
        if item in collection:
            return True
        expect_comparable(item, collection)
        return False
    return item in track(collection, deeply=False)


def merge(*parts: Any) -> Any:
    """Builds the dict of a display such as `{**a, k: v}`. Each `**` begins a part."""
    if not now.is_on:
        return {key: part[key] for part in parts for key in part}
    made = as_dict(parts[0])
    for part in parts[1:]:
        new = as_dict(part)
        if not all(dict.__contains__(made, key) for key in dict.keys(new)):
            made.sources |= new.sources
        dict.update(made, dict.items(new))
    return made


def unread(value: Any) -> Any:
    """Checks a value that is assigned to a variable which nothing reads."""
    return value if callable(value) and not is_unentered(value) else discarded(value)


# The audit of ghosts


def skips_error() -> bool:
    """Whether the audit of ghosts may skip one more error."""
    now.skips = max(now.skips - 1, 0)
    return now.skips > 0


def attempt(argument: Callable[[], Any]) -> Any:
    """The value of an argument, or None if it raises and the audit of ghosts may skip that."""
    try:
        return argument()
    except Exception:
        if not skips_error():
            raise
        return None
