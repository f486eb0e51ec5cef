"""The record of one traced run: its reads, its choices, and the places where it may join others.

A scope is a stretch of the run, such as one expression. Two runs that enter a scope by the same
path, and leave it with the same outcome, go on alike whatever they read inside it. The outcome is
all that the rest of the run can see of the scope: its result, and every object that it could reach.
"""

import dataclasses
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from enum import Enum
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple, NoReturn, Protocol

from checker.audit.order.observation import Site
from checker.audit.purity.aliases import objects_in
from checker.explorer.compiled.records import MOST_FORKS
from checker.explorer.tables.packed_view import SlotRead
from checker.language.ids import Id
from checker.language.spec import Budget, Node, Role, Spec
from checker.language.values import by_class

_ATOMS = frozenset({type(None), int, str, bytes, Id})


class Read(NamedTuple):
    """The run has read a slot."""

    read: SlotRead
    value: int


class Fork(NamedTuple):
    """The run has taken one of several branches."""

    width: int
    taken: int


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

    def is_unchanged(self) -> bool: ...

    def unmake(self) -> None: ...


class Trace:
    """The events of one run, along one branch."""

    def __init__(self, script: Sequence[int], hidden_orders: Mapping[Site, bool]) -> None:
        """`script` has the branch to take at each fork.

        At the sites in `hidden_orders`, the audits go on after a result is decided, so the run must
        too. The value says whether they also turn each pair round.
        """
        self._script, self.hidden_orders = script, hidden_orders
        self.turned: set[Site] = set()  # the sites at which the run has turned a pair round
        self.events: list[Read | Fork | Join] = []
        self.known: dict[SlotRead, int] = {}  # the reads that the path so far has settled
        self.made: list[Made] = []
        self.effects = 0  # writes, sends and spending
        self.unfinished = 0  # loops and choices that are right only if they run to their end
        self.listings = 0  # calls of `in_flight`
        self.problem: Untraceable | None = None
        self.constants: dict[int, tuple[Any, Hashable]] = {}  # descriptions, by the value's id
        self._forks = 0
        self._entered: dict[tuple[int, int], int] = {}

    def note(self, read: SlotRead, value: int) -> None:
        if self.known.get(read) != value:
            self.known[read] = value
            self.events.append(Read(read, value))

    def fork(self, width: int) -> int:
        """Which of so many branches this run takes."""
        if width == 1:
            return 0
        if self._forks + 2 == MOST_FORKS:
            self.refuse("makes too many choices in a row")
        # A script may be from before a set got a new member. Any branch is as good as another.
        taken = self._script[self._forks] % width if self._forks < len(self._script) else 0
        self._forks += 1
        self.events.append(Fork(width, taken))
        return taken

    def refuse(self, reason: str, voids_results: bool = False) -> NoReturn:
        """Ends the run. The problem is kept, so that no `except` in the spec can undo it."""
        self.problem = self.problem or Untraceable(reason, voids_results)
        raise self.problem

    def name_of(self, code: object) -> Hashable:
        """Tells a scope that begins now from the others that begin between the same two events."""
        key = len(self.events), id(code)
        self._entered[key] = count = self._entered.get(key, 0) + 1
        return key[1], count


class Described(ABC):
    """One of the tracer's own objects that the spec's code holds."""

    __slots__ = ()

    @abstractmethod
    def outcome(self) -> Any:
        """Plain values that say all that matters of it."""


class Scope:
    """A stretch of a run that uses only the variables of one closure, and some more values."""

    def __init__(self, trace: Trace, closure: Any, *more: Any) -> None:
        self._trace, self._name = trace, trace.name_of(closure.__code__)
        self._roots = (*(closure.__closure__ or ()), *more)
        self._start = self._joined = len(trace.events)
        self._known, self._made, self._effects = len(trace.known), len(trace.made), trace.effects
        self.has_effects = False  # as of the last call of `join`
        try:
            before = _Description(trace, [])
            self._variables = before.of_variables(self._roots)
            for each in trace.made:
                before.of(each.made)
            self._contents, self._objects = before.contents(), before.objects
            self.is_transparent = True  # all that it can reach is plain data
        except _Opaque:
            self.is_transparent = False

    def join(self, result: Any, is_wanted: bool = False) -> None:
        """Lets the run go on from its outcome alone, if that can be described.

        With `is_wanted`, it sets `has_effects` even if there is nothing to gain from a join.
        """
        trace = self._trace
        has_events = len(trace.events) > self._joined
        if not (self.is_transparent and (has_events or is_wanted)):
            return
        made = trace.made[self._made :]
        self.has_effects = trace.effects != self._effects or not all(x.is_unchanged() for x in made)
        try:
            after = _Description(trace, self._objects)
            variables, outcome = after.of_variables(self._roots), after.of(result)
            contents = after.contents()
        except _Opaque:
            return
        if self.has_effects or (made and self._holds_any(after, made)):
            return
        self.has_effects = contents[: len(self._contents)] != self._contents
        if has_events:
            changed = tuple(contents if self.has_effects else contents[len(self._contents) :])
            rebound = None if variables == self._variables else variables
            trace.events.append(Join(self._start, self._name, (outcome, rebound, changed)))
            self._forget(made)

    def _holds_any(self, after: "_Description", made: list[Made]) -> bool:
        """Whether the run keeps an object of the state that it got within this scope."""
        new = set(map(id, after.objects[len(self._objects) :]))
        inside = (each for value in made for each in objects_in(value.made, only_mutable=True))
        return bool(new) and not new.isdisjoint(map(id, inside))

    def _forget(self, made: list[Made]) -> None:
        """Whatever the run uses again must be read again, as other paths have not read it."""
        trace = self._trace
        self._joined = len(trace.events)
        while len(trace.known) > self._known:
            trace.known.popitem()
        for each in made:
            each.unmake()
        del trace.made[self._made :]


class _Opaque(Exception):
    """A value has a state that cannot be described, as an iterator has."""


class _Description:
    """Describes values exactly. A mutable object gets a number, so that sharing shows too."""

    def __init__(self, trace: Trace, objects: list[Any]) -> None:
        self._constants, self.objects = trace.constants, list(objects)
        self._numbers = {id(each): number for number, each in enumerate(objects)}
        self._changeable = 0  # how often it has met something that can change

    def of_variables(self, roots: Iterable[Any]) -> Hashable:
        return tuple([self.of(_held(x) if type(x) is CellType else x) for x in roots])

    def of(self, value: Any) -> Hashable:
        kind = type(value)
        if kind in _ATOMS:
            return value  # type: ignore[no-any-return]
        if known := self._constants.get(id(value)):
            return known[1]
        changeable, (is_mutable, members) = self._changeable, _layout(kind)
        if is_mutable:
            self._changeable += 1
            if id(value) not in self._numbers:
                self._numbers[id(value)] = len(self.objects)
                self.objects.append(value)
            return object, self._numbers[id(value)]
        self._changeable += members is _outcome
        description = kind, *map(self.of, members(value))
        if changeable == self._changeable:
            self._constants[id(value)] = value, description
        return description

    def contents(self) -> list[Hashable]:
        """What each mutable object holds, those that turn up meanwhile included."""
        return [(type(x), *map(self.of, _layout(type(x))[1](x))) for x in self.objects]


def _held(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # the variable has no value yet
        return Ellipsis


def _outcome(value: Described) -> Any:
    return value.outcome()


def _of_proxy(proxy: Any) -> Iterable[Any]:
    if proxy._checker_is_copy:
        raise _Opaque
    return proxy._call.view.before, proxy._checker_values.get("id")


def _of_function(function: FunctionType) -> Iterable[Any]:
    held = function.__defaults__, function.__kwdefaults__, *map(_held, function.__closure__ or ())
    return id(function.__code__), *held


def _refuse(_: Any) -> NoReturn:
    raise _Opaque


@by_class
def _layout(kind: type) -> tuple[bool, Any]:
    """Whether the values of a class can change, and the function that lists what they hold."""
    if kind in _LAYOUTS:
        return _LAYOUTS[kind]
    if issubclass(kind, Described):
        return False, _outcome
    if issubclass(kind, Node | Spec):
        return False, _of_proxy
    if issubclass(kind, Enum):
        return False, lambda member: [member.name or member.value]
    if issubclass(kind, type):
        return False, lambda cls: [id(cls)]
    if issubclass(kind, tuple) and hasattr(kind, "_make") and not kind.__dictoffset__:
        return False, iter
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
        is_frozen = kind.__dataclass_params__.frozen  # type: ignore[attr-defined]
        return (
            not is_frozen,
            lambda x: _entries(vars(x)) if kind.__dictoffset__ else _slots(x, names),
        )
    if kind.__module__ == "collections" and issubclass(kind, dict):
        return True, lambda x: [getattr(x, "default_factory", None), *_entries(x)]
    return False, _refuse


def _entries(mapping: Mapping[Any, Any]) -> list[Any]:
    return [*mapping, *mapping.values()]


def _slots(record: Any, names: list[str]) -> list[Any]:
    return [getattr(record, name, Ellipsis) for name in names]


_LAYOUTS: dict[type, tuple[bool, Any]] = {
    bool: (False, lambda value: [int(value)]),
    float: (False, lambda value: [value.hex()]),
    range: (False, lambda value: [value.start, value.stop, value.step]),
    type(Ellipsis): (False, lambda _: []),
    tuple: (False, iter),
    frozenset: (False, iter),
    ModuleType: (False, lambda module: [id(module)]),
    Role: (False, lambda role: [role._call.view.before, role._ids]),
    Budget: (False, lambda budget: [budget._index]),
    MethodType: (False, lambda method: [method.__func__, method.__self__]),
    BuiltinFunctionType: (False, lambda function: [function.__name__, function.__self__]),
    FunctionType: (True, _of_function),  # it may assign its closure's variables
    list: (True, iter),
    set: (True, iter),
    dict: (True, _entries),
    deque: (True, lambda queue: [queue.maxlen, *queue]),
}
