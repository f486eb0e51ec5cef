"""Finds the members of a set that a loop need not look at, from the first tests in the loop.

In `any(m.kind == "2a" and m.bal == b and self.is_late(m) for m in self.msgs)`, the first two tests
need no state. They are run once on each member that the set has ever had. The loop then depends
only on whether the set has those that passed.
"""

import operator
from collections.abc import Callable, Hashable, Sequence
from enum import Enum
from types import CellType, FunctionType
from typing import Any

from checker.explorer.tables.interning import InterningTables
from checker.explorer.tables.parts import Part
from checker.explorer.tracing.descriptions import is_settled_by_description
from checker.language.values import Frozen, UnsupportedValue, ids_in, is_immutable, snapshot, thaw

Test = Callable[[Any], object]


class _NeedsAudit(Exception):
    """Whether a comparison is a slip depends on its very values, and not only on their types."""


def compares(name: str, left: Any, right: Any) -> Any:
    """Applies `==`, `is` or a negation of them in a test, by its name in `operator`."""
    if name.startswith("is") and not is_settled_by_description(left, right):
        raise _NeedsAudit
    for one, other in (left, right), (right, left):
        if isinstance(one, Enum) and type(other) is str and not isinstance(one, str):
            raise _NeedsAudit
        if isinstance(one, set | frozenset) and isinstance(other, list | tuple):
            raise _NeedsAudit
    return getattr(operator, name)(left, right)


class Filter:
    """The members of one part that may pass some tests."""

    def __init__(self, part: Part, tests: Sequence[Test], codes: InterningTables) -> None:
        self._part, self._tests, self._codes = part, tests, codes
        self.counter = codes.add_counter()  # goes up whenever `relevant` changes
        self.relevant: list[int] = []  # the numbers of members; it is replaced, and never changed
        # A member that fails stays relevant until the audits have seen one like it fail that test.
        self.unaudited: dict[int, Hashable] = {}
        self._tested = 0

    def refresh(self, audited: set[Hashable]) -> None:
        members, relevant = self._part.members, self.relevant
        if self._tested < len(members):
            new = range(self._tested, len(members))
            self.unaudited |= {at: case for at in new if (case := self._failure(members[at]))}
            relevant, self._tested = [*relevant, *new], len(members)
        if not audited.isdisjoint(self.unaudited.values()):
            relevant = [at for at in relevant if self.unaudited.get(at) not in audited]
            self.unaudited = {at: x for at, x in self.unaudited.items() if x not in audited}
        if relevant != self.relevant:
            self.relevant = relevant
            self._codes.count_up(self.counter)

    def _failure(self, frozen: Frozen) -> Hashable | None:
        """The test that a member fails, with the types that it met. None if it may pass."""
        member = thaw(frozen)
        try:
            failed = next((test for test in self._tests if not test(member)), None)
        except Exception:  # the loop must then run the test, if the set ever has this member
            return None
        if failed is None:
            return None
        values = tuple, frozen, _constants(failed)
        return id(failed.__code__), _shape(values, any(ids_in(values)))


class Filters:
    """All the filters of a search."""

    def __init__(self, codes: InterningTables) -> None:
        self._codes = codes
        self._filters: dict[Hashable, Filter] = {}
        self.audited: set[Hashable] = set()
        self._refreshed = 0, 0
        self.are_off = False  # an operator may run the user's code, which has to be audited

    def of(self, part: Part, tests: Sequence[Any]) -> Filter:
        """The filter for as many of these tests as use only constant values."""
        key: list[Hashable] = [part.slot]
        for test in () if self.are_off else tests:
            if (values := _constants(test)) is None:
                break
            key.append((id(test.__code__), values))
        found = self._filters.get(tuple(key))
        if found is None:
            usable = list(map(_detached, tests[: len(key) - 1]))
            found = self._filters[tuple(key)] = Filter(part, usable, self._codes)
        found.refresh(self.audited)
        return found

    def refresh(self) -> None:
        """Tests the new members. This must happen before the kernel can meet one."""
        if self._refreshed != (now := (self._codes.parts.members, len(self.audited))):
            self._refreshed = now
            for each in self._filters.values():
                each.refresh(self.audited)


def _constants(test: Any) -> Frozen | None:
    """The values of the variables that a test uses, if none of them can change."""
    try:
        values = snapshot(tuple([cell.cell_contents for cell in test.__closure__ or ()]))
    except (UnsupportedValue, ValueError):  # the second for a variable that has no value yet
        return None
    return values if is_immutable(values) else None


def _detached(test: Any) -> Test:
    """A copy of a test that keeps the values which its variables have now."""
    cells = tuple(CellType(cell.cell_contents) for cell in test.__closure__ or ())
    return FunctionType(test.__code__, test.__globals__, closure=cells)


def _shape(frozen: Frozen, has_ids: bool) -> Any:
    """The types in a value. Beside ids a tag counts too, as it decides what the audits compare."""
    if type(frozen) is tuple:
        return frozen[0], *[_shape(each, has_ids) for each in frozen[1:]]
    if type(frozen) is frozenset:
        return frozenset([_shape(each, has_ids) for each in frozen])
    return frozen if has_ids and type(frozen) is str else type(frozen)
