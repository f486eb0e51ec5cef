"""The record of one traced run: its reads, its choices, and the places where it may join others.

A scope is a stretch of the run, such as one expression. Two runs that enter a scope by the same
path, and leave it with the same outcome, go on alike whatever they read inside it. The outcome is
all that the rest of the run can see of the scope: its result, and every object that it could reach.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn, Protocol

from checker.audit.order.observation import LoopAudit, Site
from checker.audit.purity.aliases import objects_in
from checker.explorer.compiled.records import MOST_FORKS
from checker.explorer.tables.packed_view import SlotRead
from checker.explorer.tracing.descriptions import Constants, Description, Opaque
from checker.language.values import Frozen


class Read(NamedTuple):
    """The run has read a slot."""

    read: SlotRead
    value: int


class Fork(NamedTuple):
    """The run has taken one of several branches."""

    width: int
    taken: int
    option: Hashable = None  # what the branch stands for, unless its position settles that


class Join(NamedTuple):
    """The run has left a scope, which it entered after so many events."""

    start: int
    scope: Hashable
    outcome: Hashable


class Untraceable(Exception):
    """Some code does what a trace cannot follow. The text says what, after the code's name."""

    def __init__(self, reason: str, voids_results: bool = False) -> None:
        super().__init__(reason)
        self.voids_results = voids_results  # those of its earlier traces may be wrong


class Made(Protocol):
    """A value of the state that has been made into a real object."""

    made: Any
    is_inner: bool  # it was made only as a part of a larger value

    def is_as_made(self) -> bool: ...

    def unmake(self) -> None: ...


@dataclass
class Findings:
    """What all the traces of a search have to know."""

    outside: Collection[int]  # the ids of the mutable objects outside the state
    loops: dict[Site, LoopAudit] = field(default_factory=dict)  # what the audits do at each
    options: dict[tuple[Site, Any], Frozen] = field(default_factory=dict)  # of choices from a set
    functions: Constants = field(default_factory=dict)  # the spec's, each known by its identity
    # The classes of which some value has had a hidden order. Any dict may have one.
    hidden_kinds: set[type] = field(default_factory=lambda: {dict})


class Trace:
    """The events of one run, along one branch."""

    def __init__(self, script: Sequence[int], findings: Findings) -> None:
        """`script` has the branch to take at each fork."""
        self._script, self.findings = script, findings
        self.turned: set[Site] = set()  # the sites at which the run has turned a pair round
        self.events: list[Read | Fork | Join] = []
        self.known: dict[SlotRead, int] = {}  # the reads that the path so far has settled
        self.made: list[Made] = []
        self.effects = 0  # writes, sends, spending, and ends of the step that it could catch
        self.unfinished = 0  # loops and choices that are right only if they run to their end
        self.unjoined = 0  # running loops within which no paths may join
        self.problem: Untraceable | None = None
        self.forks = 0
        self.may_reorder = False  # an object that looks unchanged may have been sorted or refilled
        self._constants = dict(findings.functions)
        self._entered: dict[tuple[int, int], int] = {}

    def note(self, read: SlotRead, value: int) -> None:
        if self.known.get(read) != value:
            self.known[read] = value
            self.events.append(Read(read, value))

    def audit_at(self, site: Site) -> LoopAudit:
        return self.findings.loops.get(site, LoopAudit.NOTHING)

    def description(self, objects: list[Any]) -> Description:
        return Description(
            self._constants, self.findings.outside, self.findings.hidden_kinds, objects
        )

    def fork(self, width: int) -> int:
        """Which of so many branches this run takes."""
        if width == 1:
            return 0
        if self.forks + 2 == MOST_FORKS:
            self.refuse("makes too many choices in a row")
        # A script may be from before a set got a new member. Any branch is as good as another.
        taken = self._script[self.forks] % width if self.forks < len(self._script) else 0
        self.forks += 1
        self.events.append(Fork(width, taken))
        return taken

    def name_option(self, option: Hashable) -> None:
        """Says what the fork that was just made has picked.

        Two runs that have joined can still list a set in different orders. The diagram must notice
        that, or it would take one option twice and another not at all.
        """
        fork = self.events[-1]
        assert type(fork) is Fork
        self.events[-1] = fork._replace(option=option)

    def refuse(self, reason: str, voids_results: bool = False) -> NoReturn:
        """Ends the run. The problem is kept, so that no `except` in the spec can undo it."""
        self.problem = self.problem or Untraceable(reason, voids_results)
        raise self.problem

    def name_of(self, code: object) -> Hashable:
        """Tells a scope that begins now from the others that begin between the same two events."""
        key = len(self.events), id(code)
        self._entered[key] = count = self._entered.get(key, 0) + 1
        return key[1], count


class Scope:
    """A stretch of a run that uses only the variables of one closure, and some more values."""

    def __init__(self, trace: Trace, closure: Any, *more: Any, order: Any = None) -> None:
        """`order` has a loop's members, since runs that take them in other orders must not join."""
        self._trace, self._name = trace, trace.name_of(closure.__code__)
        self._roots = (*(closure.__closure__ or ()), *more)
        self._start = self._joined = len(trace.events)
        self._known, self._made, self._effects = len(trace.known), len(trace.made), trace.effects
        self.has_effects = False  # as of the last call of `join`
        try:
            self._describe_start(order)
            self.is_transparent = True  # all that it can reach is plain data
        except Opaque:
            self.is_transparent = False

    def _describe_start(self, order: Any) -> None:
        """Runs that have joined must number the objects alike.

        Which inner values are listed depends on what a run has read before, so those come last.
        """
        before, made = self._trace.description([]), self._trace.made
        self._variables = before.of_variables(self._roots)
        if order is not None:
            self._name = self._name, before.of_each(order)
        for each in made:
            if not each.is_inner:
                before.of(each.made)
        self._contents, self._objects = before.contents(), before.objects
        for each in made:
            if each.is_inner:
                before.of(each.made)
        if len(self._objects) > len(self._contents):
            self._contents = before.contents()

    def join(self, *results: Any, is_wanted: bool = False) -> None:
        """Lets the run go on from its outcome alone, if that can be described.

        With `is_wanted`, it sets `has_effects` even if there is nothing to gain from a join.
        """
        trace = self._trace
        has_events = len(trace.events) > self._joined and not trace.unjoined
        if not (self.is_transparent and (has_events or is_wanted)):
            return
        made = trace.made[self._made :]
        self.has_effects = trace.effects != self._effects or not all(x.is_as_made() for x in made)
        try:
            after = trace.description(self._objects)
            variables, outcome = after.of_variables(self._roots), after.of_each(results)
            contents = after.contents()
        except Opaque:
            return
        if self.has_effects or (made and self._holds_any(after, made)):
            return
        self.has_effects = contents[: len(self._contents)] != self._contents
        old = [] if trace.may_reorder else self._contents
        if has_events and not after.has_hidden_order(old, contents):
            changed = tuple(contents if self.has_effects else contents[len(self._contents) :])
            rebound = None if variables == self._variables else variables
            # The forks count too, so that no path has more of them than the kernel has room for.
            outcome = outcome, rebound, changed, trace.forks, trace.may_reorder
            trace.events.append(Join(self._start, self._name, outcome))
            self._forget(made)

    def _holds_any(self, after: Description, made: list[Made]) -> bool:
        """Whether the run holds an object that is in a value which it got within this scope."""
        held = set(map(id, after.objects))
        inside = (each for value in made for each in objects_in(value.made, only_mutable=True))
        return bool(held) and not held.isdisjoint(map(id, inside))

    def _forget(self, made: list[Made]) -> None:
        """Whatever the run uses again must be read again, as other paths have not read it."""
        trace = self._trace
        self._joined = len(trace.events)
        while len(trace.known) > self._known:
            trace.known.popitem()
        for each in made:
            each.unmake()
        del trace.made[self._made :]
