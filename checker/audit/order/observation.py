"""Records what one instrumented run does with the orders that mean nothing.

Those are the orders of sets, of the nodes of a symmetric role, and of dicts whose order is not
stored. Each has a *source*: the set, role or dict that it comes from. A run *hides* these orders,
and any use of one that is not known to be harmless *exposes* its source. For example:

    votes = [peer.vote for peer in self.peers]   # the list inherits the role as its source
    sum(votes)                                   # the same in any order
    votes[0]                                     # exposes the role, which is not symmetric

A *traversal* is a running loop or comprehension, and a *turn* is its work for one member.
"""

import contextlib
import math
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, Flag, auto
from functools import cached_property
from typing import Any, NamedTuple, NoReturn, TypeAlias

from checker.language.errors import Location, SpecError, caller
from checker.language.ids import Id


class DictSource(NamedTuple):
    """The source of the order of one dict."""

    name: str | None  # of the field or message that holds it, or None for a constant
    number: int


# The source of a role's order is its first id, and that of a set is the hashes of its members.
OrderSource: TypeAlias = Id | frozenset[int] | DictSource
Sources: TypeAlias = Iterable[OrderSource]
SampleOrder: TypeAlias = Callable[[list[Any]], list[Any]]
Site: TypeAlias = tuple[int, ...]  # where a loop or a generator expression is in its file
_LONGEST_ORDER = 20  # members; the orders of more are not even counted


class EntryAccess(Enum):
    """What a turn of a loop does to an entry of a set or a dict.

    Any other value in place of one of these means a store of that very value. So two turns that
    both do `seen[key] = 1` commute.
    """

    READ = auto()
    INDEX = auto()  # which gives the same before and after a defaultdict is filled
    FILL = auto()
    ADD = auto()
    REMOVE = auto()
    WRITE = auto()  # which commutes with nothing


WHOLE: Any = object()  # in place of a key
_COMMUTING = ({EntryAccess.READ, EntryAccess.INDEX}, {EntryAccess.INDEX, EntryAccess.FILL})
_SEVERAL = -1  # in place of a turn


class LoopAudit(Flag):
    """What the audit of a loop in a hidden order does, which a trace must allow for."""

    NOTHING = 0
    GOES_ON = auto()  # after the result is decided
    TURNS_PAIRS = auto()  # it takes each pair both ways round
    COMPARES_TURNS = auto()  # some turn writes an entry, so it matters what the others read


class Traversal:
    """A loop or a comprehension that is running."""

    allows_effects = False
    sources: frozenset[OrderSource] = frozenset()  # on which the order of its turns depends
    # The sources for whose sake it takes extra turns, as when a pair is unpacked both ways round.
    repeats: frozenset[OrderSource] = frozenset()
    turn = 0
    site: Site | None = None  # if a trace of the code can go on there as the audit does

    @cached_property
    def _accesses(self) -> dict[tuple[int, Hashable], tuple[Any, dict[Hashable, int]]]:
        return {}

    def note_spare_turns(self) -> None:
        """Notes that it may have taken turns which the code as written does not take."""
        if self.sources:
            self.note_audit(LoopAudit.GOES_ON)
            if self.repeats:
                self.note_audit(LoopAudit.TURNS_PAIRS)

    def note_audit(self, what: LoopAudit) -> None:
        seen = now.context.hidden_orders
        seen[self.site] = seen.get(self.site, what) | what

    def note(self, container: Any, key: Hashable, access: Hashable) -> None:
        """Exposes the order of the turns if two use an entry in ways that do not commute."""
        _, turns = self._accesses.setdefault((id(container), key), (container, {}))
        for other, turn in turns.items():
            commutes = other == access is not EntryAccess.WRITE or {other, access} in _COMMUTING
            if turn != self.turn and not commutes:
                expose(self.sources)
        turns[access] = self.turn if turns.get(access, self.turn) == self.turn else _SEVERAL


@dataclass
class AuditContext:
    """What all the instrumented runs of one spec share."""

    instrumented: set[int] = field(default_factory=set)  # the ids of code objects
    is_users: Callable[[Any], bool] = lambda _: False
    outside: set[int] = field(default_factory=set)  # the ids of mutable objects outside the state
    unordered_constants: dict[int, Any] = field(default_factory=dict)  # dicts, by their ids
    rules: dict[Hashable, Any] = field(default_factory=dict)  # how each callee is called
    pure_results: set[Hashable] = field(default_factory=set)  # cached calls that have been audited
    literals: Callable[[type, str, tuple[str, ...], Any], str | None] = lambda *_: None
    on_library_call: Callable[[Any], None] = lambda _: None
    allows_chance: bool = False  # a constant may come from a seeded generator
    reverses: bool = False  # a hidden order is reversed too, in case a use of it goes unseen
    # What runs have found, until the runner deals with it:
    touches_outside: bool = False
    # What they did at each loop, or at None for a place where no trace can follow them.
    hidden_orders: dict[Site | None, LoopAudit] = field(default_factory=dict)
    hidden_kinds: set[type] = field(default_factory=set)  # of the sequences in a hidden order
    new_functions: list[Any] = field(default_factory=list)  # the user's, but not instrumented
    new_results: list[tuple[Any, Any]] = field(default_factory=list)  # for `pure_results`

    def forget_orders(self) -> None:
        self.hidden_orders.clear()
        self.hidden_kinds.clear()


class RunObserver(threading.local):
    """The record of this thread's instrumented run, which is the global `now`.

    While it is off, instrumented code acts like the original.
    """

    skips = 0  # the errors that the audit of ghosts may still skip

    def __init__(self) -> None:
        self.begin(AuditContext(), frozenset(), 0, hides_roles=False)
        self.is_on = False

    def begin(
        self, context: AuditContext, permuted: Sources, order: int | SampleOrder, hides_roles: bool
    ) -> None:
        """Starts a run. The sources in `permuted` are not hidden, but take the order `order`."""
        self.is_on, self.context, self.hides_roles = True, context, hides_roles
        self.permuted, self._order = frozenset(permuted), order
        self.orders = 1  # how many there are, as far as this run shows
        self.hidden: set[OrderSource] = set()
        self.exposed: dict[OrderSource, tuple[str, Location | None]] = {}
        self.slip: SpecError | None = None
        self.keeps_dict_order = True  # a dict that is frozen now is stored with its order
        self.begin_branch()

    def begin_branch(self) -> None:
        """Starts a branch of a step. All start from one number, so their orders do not multiply."""
        self.traversals: list[Traversal] = []
        self.hidings = self.dicts = 0
        # By its id: each iterator that was made within traversals, and those traversals.
        self.births: dict[int, tuple[Any, tuple[Traversal, ...]]] = {}
        self.loaded: list[Any] = []  # the values of fields and messages
        self.memo: dict[Hashable, Any] = {}
        self.final_checks: list[Callable[[], None]] = []
        self._rest, self._count = self._order if isinstance(self._order, int) else 0, 1

    def permute(self, members: list[Any]) -> list[Any]:
        """Puts these members in the order that the next digit of the run's number picks.

        The number has a mixed radix: a run that permutes 3 members and then 2 has 6 * 2 orders.
        """
        count = math.factorial(min(len(members), _LONGEST_ORDER))
        self._count *= count
        self.orders = max(self.orders, self._count)
        if not isinstance(self._order, int):
            return self._order(members)
        self._rest, digit = divmod(self._rest, count)
        rest, ordered = list(members), []
        while digit:
            digit, at = divmod(digit, len(rest))
            ordered.append(rest.pop(at))
        return ordered + rest


now = RunObserver()


def expose(sources: Sources, how: str = "uses the order of its nodes") -> None:
    """Notes that the running code may have seen the order of these sources."""
    for source in sources:
        if now.is_on and source not in now.exposed:
            now.exposed[source] = how, caller()


def hide(sources: Sources) -> None:
    """Notes that the running code was given something in the order of these sources."""
    now.hidden.update(sources)
    now.hidings += 1


def note_read(container: Any, key: Hashable, access: EntryAccess = EntryAccess.READ) -> None:
    """Notes a read of an entry, in each traversal whose turns may also write it.

    Reading a defaultdict may be a write, so that always counts.
    """
    for each in now.traversals:
        if each.sources and (each.allows_effects or hasattr(container, "default_factory")):
            each.note(container, key, access)


def note_write(container: Any, key: Hashable, access: Hashable) -> None:
    """Notes a write to an entry. It exposes each traversal whose turns may have no effects."""
    for traversal in now.traversals:
        if traversal.sources and (traversal.allows_effects or access is EntryAccess.FILL):
            traversal.note(container, key, access)
            traversal.note(container, WHOLE, EntryAccess.ADD)
            if isinstance(container, set | dict):  # and not a channel, which no turn can read
                traversal.note_audit(LoopAudit.COMPARES_TURNS)
        else:
            expose(traversal.sources)


def note_change(target: object = None) -> None:
    """Notes a change that is not tracked, which a later turn of any running traversal may see."""
    for traversal in now.traversals:
        expose(traversal.sources)
    if id(target) in now.context.outside or isinstance(target, type):
        now.context.touches_outside = True


def note_birth(iterator: Any) -> None:
    """Notes the traversals within which an iterator was made, for `note_draw`."""
    if now.traversals:
        now.births[id(iterator)] = iterator, tuple(now.traversals)


def note_draw(iterator: Any) -> None:
    """Notes that code takes a member from an iterator.

    An iterator that is older than a traversal gives each turn what the earlier turns left.
    """
    _, born_in = now.births.get(id(iterator), (None, ()))
    for traversal in now.traversals:
        if traversal not in born_in:
            expose(traversal.sources)


def refuse(message: str) -> NoReturn:
    """Raises an error at the user's line, and keeps it so that no `except` can undo it."""
    now.slip = now.slip or SpecError(message, caller())
    raise now.slip


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """Turns observation off, so that the audit's own look at a value exposes nothing."""
    was_on, now.is_on = now.is_on, False
    try:
        yield
    finally:
        now.is_on = was_on
