"""Stand-ins for a list, a tuple or a generator whose order comes from a hidden one."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from typing import Any, TypeVar

from checker.audit.order.observation import (
    Site,
    Sources,
    Traversal,
    expose,
    note_birth,
    note_draw,
    now,
)
from checker.language.values import treat_as

T = TypeVar("T")


def _in_order(operation: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: "UnorderedList", *others: Any) -> Any:
        plain = (x.ordered() if type(x) is UnorderedList else x for x in others)
        return operation(self.ordered(), *plain)

    return method


class UnorderedList:
    """A list or tuple whose order is hidden, such as `list(a_set)` or the ids of a role.

    `len`, `in`, `count`, `append`, `+` and copying see no order. Any other use exposes its sources.
    """

    def __init__(
        self, members: Iterable[Any], sources: Sources, kind: type = list, is_own: bool = False
    ) -> None:
        """`is_own` says that the audit keeps it to itself, so that the spec's code never has it."""
        self.members, self.sources, self.kind = list(members), set(sources), kind
        if not is_own:
            now.context.hidden_kinds.add(kind)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """The class that it stands for, so that `isinstance` cannot tell the difference."""
        return self.kind

    def ordered(self) -> Any:
        """The real list or tuple. Asking for it exposes the order."""
        if len(self.members) > 1:
            expose(self.sources)
        return self.members if self.kind is list else tuple(self.members)

    def __len__(self) -> int:
        return len(self.members)

    def __contains__(self, item: object) -> bool:
        return item in self.members

    def count(self, item: object) -> int:
        return self.members.count(item)

    def append(self, item: object) -> None:
        self.members.append(item)

    def sort(self, **keywords: Any) -> None:
        """Sorts in place. Instrumented code calls a rule in `runtime.rules` instead."""
        self.ordered().sort(**keywords)

    def __add__(self, other: Any) -> "UnorderedList":
        if type(other) is UnorderedList:
            sources = self.sources | other.sources
            return UnorderedList(self.members + other.members, sources, self.kind)
        return UnorderedList([*self.members, *other], self.sources, self.kind)

    def __radd__(self, other: Any) -> "UnorderedList":
        return UnorderedList([*other, *self.members], self.sources, self.kind)

    def __iadd__(self, other: Any) -> "UnorderedList":
        joined = self.__add__(other)
        if self.kind is not list:
            return joined
        self.members, self.sources = joined.members, joined.sources
        return self

    def copy(self) -> "UnorderedList":
        return UnorderedList(self.members, self.sources, self.kind)

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> "UnorderedList":
        return UnorderedList(deepcopy(self.members, memo), self.sources, self.kind)

    def __eq__(self, other: Any) -> bool:
        is_alike = issubclass(other.__class__, self.kind) and len(other) == len(self)
        return is_alike and [*self] == [*other]

    def __getattr__(self, name: str) -> Any:
        getattr(self.kind, name)  # raises if the real thing has none either
        return getattr(self.ordered(), name)

    __iter__, __hash__, __repr__ = _in_order(iter), _in_order(hash), _in_order(repr)
    __getitem__, __setitem__ = _in_order(operator.getitem), _in_order(operator.setitem)
    __delitem__, __mul__ = _in_order(operator.delitem), _in_order(operator.mul)
    __lt__, __le__ = _in_order(operator.lt), _in_order(operator.le)
    __gt__, __ge__ = _in_order(operator.gt), _in_order(operator.ge)


Sequence.register(UnorderedList)  # so that a `match` asks for its members
treat_as(UnorderedList, list, UnorderedList.ordered)


class TrackedGenerator:
    """A generator expression, which may turn out to iterate over something in a hidden order."""

    def __init__(self, generator: Iterator[Any], site: Site | None = None) -> None:
        self._generator, self.traversal, self._is_used = generator, Traversal(), False
        self.traversal.site = site
        if now.traversals:
            note_birth(self)

    def take(self) -> Iterator[Any]:
        """The real generator. The caller must deal with the sources in `traversal`."""
        if now.traversals:
            note_draw(self)
        if self._is_used:  # what is left for a second use depends on the order
            expose(self.traversal.sources)
        self._is_used = True
        return self._generator

    def drain(self) -> Iterator[Any]:
        """Like `take`, for a caller that runs the spec's code between two members."""
        self.take()
        while (item := self._advance()) is not self:
            yield item

    def consume(self, consumer: Callable[[Iterator[Any], Traversal], T]) -> T:
        """Calls a function with all the members at once, which is faster than `drain`."""
        return self._running(consumer, self.take(), self.traversal)

    def _advance(self) -> Any:
        return self._running(next, self._generator, self)

    def _running(self, function: Callable[..., T], *arguments: Any) -> T:
        traversals = now.traversals
        depth = len(traversals)
        traversals.append(self.traversal)
        try:
            return function(*arguments)
        except BaseException:
            expose(self.traversal.sources)  # another order might have ended another way
            raise
        finally:
            leave(depth)

    def __iter__(self) -> "TrackedGenerator":
        return self

    def __next__(self) -> Any:
        item = self._advance()
        expose(self.traversal.sources)
        if item is self:
            raise StopIteration
        return item

    def __getattr__(self, name: str) -> Any:
        return getattr(self._generator, name)


def leave(depth: int) -> None:
    """Ends the traversal at this depth, and exposes any within it that an exception broke off."""
    traversals = now.traversals
    while len(traversals) > depth + 1:
        expose(traversals.pop().sources)
    del traversals[depth:]
