"""Traces loops and comprehensions one turn at a time, and choices one option at a time."""

import contextlib
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

from checker.audit.order.observation import LoopAudit, Site
from checker.audit.order.traversal import exactly
from checker.audit.runner import choice_key
from checker.explorer.tables.parts import SEQUENCES
from checker.explorer.tracing.descriptions import Described
from checker.explorer.tracing.trace import Scope, Trace
from checker.explorer.tracing.values import STAND_INS, LazyValue, Listing, real
from checker.language.spec import Role

_COLLECTIONS = frozenset({list, tuple, set, frozenset, dict})  # whose order may be that of a set
_IN_FIXED_ORDER = frozenset({range, str, Role})
_MOST_SPARE_TURNS = 100_000  # after a result is decided; the loop may have no end


class Zipped(Described):
    """A call of `enumerate` or `zip` on sequences. The number of turns so far is all its state."""

    def __init__(self, function: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> None:
        self._function, self._arguments, self._keywords = function, arguments, keywords

    @staticmethod
    def takes(argument: Any) -> bool:
        kind = argument.kind if type(argument) is LazyValue else type(argument)
        return kind in SEQUENCES or kind in _IN_FIXED_ORDER or kind is int

    def outcome(self) -> Any:
        return self._function, *self._arguments, *self._keywords.values()

    def members(self) -> Any:
        sources = [x.in_order() if type(x) is LazyValue else x for x in self._arguments]
        return self._function(*sources, **self._keywords)


class Loop(Described):
    """A `for` statement or a comprehension whose turns are scopes."""

    def __init__(self, trace: Trace | None, site: Site, closure: Any, is_any_order: bool) -> None:
        """`closure` has the variables that the turns use, or is None if they cannot be scopes.

        `is_any_order` says that the audits see no order in the loop, so that it can skip a member
        without regard to the others.
        """
        self._trace, self._site, self._closure = trace, site, closure
        self._is_any_order = is_any_order
        self.items: list[Any] = []  # what a comprehension has made, or all that matters of that
        self.is_decided = False
        self._audit = trace.audit_at(site) if trace else LoopAudit.NOTHING
        self.goes_on = LoopAudit.GOES_ON in self._audit  # though it is decided
        self.is_spare = False  # the turn is one that only the audits take, so its result is dropped
        self._current: list[Any] = []  # the member of each clause
        self._spare_turns = 0
        self._shows_order = False

    def outcome(self) -> Any:
        flags = self.is_decided, self.goes_on, self.is_spare
        return *flags, len(self.items), *self.items, *self._current

    @property
    def has_ordered_items(self) -> bool:
        return len(self.items) > 1 and self._shows_order

    def over(self, source: Any, names: int, tests: Sequence[Any] = ()) -> Iterable[Any]:
        """The members for a clause whose target is so many plain names, or 0 for any other."""
        if self._trace is None:  # another thread's trace has swapped this code in
            return source  # type: ignore[no-any-return]
        members = self._over(self._trace, _listed(source, tests), names)
        return (
            _unjoined(self._trace, members) if LoopAudit.COMPARES_TURNS in self._audit else members
        )

    def _over(self, trace: Trace, source: Any, names: int) -> Iterator[Any]:
        if type(source) is Listing:
            return self._over_listing(trace, source, names)
        if type(source) is LazyValue:
            return self._turns(trace, zip(source.in_order()), names, source)
        if type(source) is Zipped:
            return self._turns(trace, zip(source.members()), names, source)
        if type(source) in _COLLECTIONS:
            return self._turns(trace, zip(source), names, source, order=tuple(source))
        if type(source) in _IN_FIXED_ORDER:
            return self._turns(trace, zip(source), names, source)
        return self._over_iterator(trace, iter(source), names)

    def _over_listing(self, trace: Trace, listing: Listing, names: int) -> Iterator[Any]:
        groups = map(listing.members, listing.groups)
        with listing.owner.in_loop() if listing.owner is not None else contextlib.nullcontext():
            if self._is_any_order:
                # The loop must see every member, or the audits would never meet the later ones.
                self.goes_on, trace.unfinished = True, trace.unfinished + 1
                yield from self._turns(trace, groups, names, None)
                trace.unfinished -= 1
            else:
                members = list(itertools.chain.from_iterable(groups))
                yield from self._turns(trace, zip(members), names, members)

    def _over_iterator(self, trace: Trace, source: Iterator[Any], names: int) -> Iterator[Any]:
        """An iterator's state is hidden, so no scope may span two of its members."""
        for member in source:
            yield from self._turns(trace, [(member,)], names, (member,))

    def _turns(
        self,
        trace: Trace,
        groups: Iterable[Sequence[Any]],
        names: int,
        source: Any,
        order: Any = None,
    ) -> Iterator[Any]:
        """Yields the members of each group, and joins after it. A listing has no `source`."""
        scope = self._closure and Scope(trace, self._closure, self, source, order=order)
        turns_pairs = names != 1 and LoopAudit.TURNS_PAIRS in self._audit
        for at, group in enumerate(groups):
            for member in group:
                self._current.append(member)
                yield _for_target(member, names)
                if turns_pairs and type(member) is tuple and 1 < len(member) <= 3:
                    yield from self._turned(trace, _for_target(member, 0))
                self._current.pop()
                self._spare_turns += self.is_decided
                if self._spare_turns > _MOST_SPARE_TURNS:
                    trace.refuse("has a loop that may not end")
            if scope:
                scope.join(at, is_wanted=source is None and bool(group))
                if scope.has_effects and source is None:
                    trace.refuse("changes something as it goes over a set", voids_results=True)

    def _turned(self, trace: Trace, member: tuple[Any, ...]) -> Iterator[Any]:
        trace.turned.add(self._site)
        was_spare, self.is_spare = self.is_spare, True
        yield from itertools.islice(itertools.permutations(member), 1, None)
        self.is_spare = was_spare

    def collect(self, consumer: Any, items: Iterable[Any]) -> None:
        """Keeps as little of a comprehension's items as gives the consumer the same result."""
        keep, seen = _KEEPERS.get(id(consumer), Loop._keep_all), set[Hashable]()
        assert self._trace
        may_be_hidden = consumer is dict or self._trace.findings.hidden_kinds != {dict}
        self._shows_order = may_be_hidden and keep is not Loop._keep_distinct
        for item in items:
            if not self.is_spare:
                keep(self, consumer, item, seen)
            if self.is_decided and not self.goes_on:
                break

    def _keep_all(self, consumer: Any, item: Any, _: set[Hashable]) -> None:
        self.items.append(item)
        self.is_decided = consumer is next

    def _keep_decisive(self, consumer: Any, item: Any, _: set[Hashable]) -> None:
        if bool(item) is (consumer is any):
            self.items, self.is_decided = [consumer is any], True

    def _keep_reduced(self, consumer: Any, item: Any, _: set[Hashable]) -> None:
        """Only whole numbers are sure to give the same in any grouping."""
        self.items.append(item)
        if len(self.items) == 2 and {*map(type, self.items)} <= _WHOLE[consumer]:
            self.items = [consumer(self.items)]

    def _keep_distinct(self, _: Any, item: Any, seen: set[Hashable]) -> None:
        key = exactly(item) if isinstance(item, int | str | tuple) else len(self.items)
        if key not in seen:
            seen.add(key)
            self.items.append(item)


_WHOLE: dict[Any, set[type]] = {sum: {int, bool}, max: {int}, min: {int}}
_KEEPERS: dict[int, Callable[[Loop, Any, Any, set[Hashable]], None]] = {
    **dict.fromkeys(map(id, (any, all)), Loop._keep_decisive),
    **dict.fromkeys(map(id, _WHOLE), Loop._keep_reduced),
    **dict.fromkeys(map(id, (set, frozenset)), Loop._keep_distinct),
}


class Choice:
    """A comprehension that lists the options of a choice. Each clause takes one member a branch."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    def over(self, source: Any, names: int, tests: Sequence[Any] = ()) -> Iterable[Any]:
        source = _listed(source, tests)
        if type(source) is Zipped:
            source = source.members()
        if type(source) is LazyValue:
            source = Listing(range(len(source)), lambda at, items=source: [items.item(at)])  # type: ignore[misc]
        elif type(source) is not Listing:
            return self._over_real(list(source), names)
        members = source.members(self._pick(source.groups)) if source.groups else ()
        return [_for_target(self._pick(members), names)] if members else []

    def _over_real(self, members: list[Any], names: int) -> list[Any]:
        if len(members) > 1:
            members = [self._pick(members)]
            self._trace.name_option(choice_key(_for_target(members[0], 0)))
        return [_for_target(each, names) for each in members]

    def _pick(self, options: Sequence[Any]) -> Any:
        return options[self._trace.fork(len(options))]


def _unjoined(trace: Trace, members: Iterator[Any]) -> Iterator[Any]:
    """The members of a loop whose turns the audits must see in every combination."""
    trace.unjoined += 1
    try:
        yield from members
    finally:
        trace.unjoined -= 1


def _listed(source: Any, tests: Sequence[Any]) -> Any:
    """A stand-in for a set or a dict as a listing, or else as a real object. Others stay."""
    if type(source) in STAND_INS and source.kind not in SEQUENCES:
        return source.listing(tests) or source.real()
    return source


def _for_target(member: Any, names: int) -> Any:
    """A stand-in may only be given to a plain name. One in a tuple is from `items` or `zip`."""
    if type(member) is tuple and LazyValue in map(type, member):
        return member if names == len(member) > 1 else tuple(map(real, member))
    return member if names == 1 else real(member)
