"""Rules for the built-in functions that can give the same result in every order of a collection."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

from checker.audit.mistakes.slips import truth
from checker.audit.order.observation import OrderSource, Traversal, expose, note_birth, note_draw
from checker.audit.order.sequences import TrackedGenerator, UnorderedList
from checker.audit.order.traversal import consume, exactly, lazy_turns, unpack
from checker.language.ids import Id

_MOST_PAIRWISE = 64  # members whose order is checked pair by pair


def decide(
    function: Callable[[Any], bool], collection: Any, test: Callable[[Any], object] = truth
) -> bool:
    """The rule for `any` and `all`.

    It takes no short cut in a hidden order, since that could hide an exception in a later member.
    """
    decisive = function is any

    def search(members: Iterator[Any], traversal: Traversal) -> bool:
        is_decided = False
        for item in members:
            if (item if type(item) is bool and test is truth else bool(test(item))) is decisive:
                is_decided = True
                if not traversal.sources:
                    break
        if is_decided:  # perhaps by a turn that not every order takes
            expose(traversal.repeats)
        if (is_decided or traversal.repeats) and type(collection) is TrackedGenerator:
            traversal.note_spare_turns()
        return is_decided is decisive

    return consume(collection, search)


def add_up(function: Any, collection: Any, /, *start: Any, **keywords: Any) -> Any:
    """The rule for `sum`. Only whole numbers add up to the same in any order."""
    members, sources = unpack(collection)
    if sources and not all(isinstance(x, int) for x in (*members, *start, *keywords.values())):
        expose(sources)
    return function(members, *start, **keywords)


def first(function: Any, iterator: Any, /, *default: Any) -> Any:
    """The rule for `next`. It exposes a hidden order unless all that could come first are alike."""
    if type(iterator) is not TrackedGenerator:
        note_draw(iterator)
        return function(iterator, *default)
    return function(iter(iterator.consume(_first)), *default)


def _first(members: Iterator[Any], traversal: Traversal) -> list[Any]:
    for found in members:
        expose(traversal.repeats)
        traversal.note_spare_turns()
        sources = traversal.sources
        if sources and any(x is not found and exactly(x) != exactly(found) for x in members):
            expose(traversal.sources)
        return [found]
    return []


def rank(function: Any, collection: Any, /, *others: Any, **keywords: Any) -> Any:
    """The rule for `min`, `max` and `sorted`, which see an order only when they break a tie."""
    members, sources = ([collection, *others], frozenset()) if others else unpack(collection)
    key = keywords.pop("key", None)
    if not members or (key is None and not sources):
        return function(members, **keywords)
    keys = members
    if key is not None:  # as a traversal, since the function may have side effects
        hidden = UnorderedList(members, sources, is_own=True)
        keys, _ = unpack(TrackedGenerator(key(x) for x in lazy_turns(hidden)))
    picked = function(range(len(members)), key=keys.__getitem__, **keywords)
    if sources and not _is_forced(function, picked, members, keys):
        expose(sources)
    return [members[at] for at in picked] if function is sorted else members[picked]


def _is_forced(function: Any, picked: Any, members: list[Any], keys: list[Any]) -> bool:
    """Whether every order of the members gives this result."""
    shapes = set(map(_shape, keys))
    if (len(shapes) > 1 or None in shapes) and not _is_total(keys):
        return False
    if function is sorted:
        pairs: Iterable[tuple[int, int]] = itertools.pairwise(picked)
    else:
        pairs = ((picked, at) for at in range(len(members)))
    return all(
        members[a] is members[b]
        or keys[a] < keys[b]
        or keys[b] < keys[a]
        or exactly(members[a]) == exactly(members[b])
        for a, b in pairs
    )


def _shape(key: Any) -> Hashable:
    """A value that is the same for keys that Python orders totally, or None if that is unknown."""
    if isinstance(key, tuple) and type(key).__lt__ is tuple.__lt__:
        parts = tuple(map(_shape, key))
        return None if None in parts else parts
    return _TOTALLY_ORDERED.get(type(key))


_TOTALLY_ORDERED: dict[type, type] = {int: int, bool: int, str: str, bytes: bytes, Id: Id}


def _is_total(keys: list[Any]) -> bool:
    """Whether `<` is a strict weak order of these keys, unlike that of sets or round a ring."""
    if len(keys) > _MOST_PAIRWISE:
        return False
    try:
        is_less = [[a is not b and bool(a < b) for b in keys] for a in keys]
    except TypeError:  # which only some orders would raise
        return False
    ranks = [sum(column) for column in zip(*is_less, strict=True)]
    return is_less == [[a < b for b in ranks] for a in ranks]


def arrange(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """The rule for `permutations` and `product`, whose set of tuples is the same in every order."""
    unpacked = [(x, ()) if x is None or type(x) is int else unpack(x) for x in arguments]
    sources = set[OrderSource]().union(*(each for _, each in unpacked))
    return _iterator(function(*(members for members, _ in unpacked), **keywords), sources)


def combine(function: Any, collection: Any, /, *size: Any, **keywords: Any) -> Any:
    """The rule for `combinations`, each of which has its members in the collection's order."""
    members, sources = unpack(collection)
    groups = function(members, *size, **keywords)
    if sources:
        groups = (UnorderedList(each, sources, tuple) if len(each) > 1 else each for each in groups)
    return _iterator(groups, sources)


def _iterator(members: Iterable[Any], sources: Iterable[OrderSource]) -> Any:
    if sources:
        return TrackedGenerator(lazy_turns(UnorderedList(members, sources, is_own=True)))
    note_birth(members)
    return members
