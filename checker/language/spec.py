"""The classes that a spec is built from, and what its properties and measures use.

The methods of `Spec`, `Node`, `Role` and `Budget` hold no state. They pass each request to the call
that is running them, a `CallContext`.
"""

import contextlib
import copy
import dataclasses
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from itertools import combinations
from typing import Any, Generic, NoReturn, Protocol

from typing_extensions import TypeVar, dataclass_transform

from checker.language.declare import MARKED, Declaration, FieldKind, param
from checker.language.errors import SpecError, caller, function_location
from checker.language.ids import Id
from checker.language.network import NetworkName

MAX_MAJORITY_ROLE = 20


@dataclass_transform(frozen_default=True, order_default=True)
class Message:
    """Subclass this and list the fields. Each subclass is a frozen, ordered dataclass."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for name, value in list(vars(cls).items()):
            if isinstance(value, Declaration):
                setattr(cls, name, _ghost_field(cls, name, value))
        for function in vars(cls).get(MARKED, ()):
            raise SpecError(
                f"{function.__qualname__} has no effect in a message. Move it to a node.",
                function_location(function),
            )
        dataclasses.dataclass(frozen=True, order="__lt__" not in vars(cls))(cls)


def _ghost_field(cls: type, name: str, declared: Declaration) -> Any:
    if declared.kind is not FieldKind.GHOST:
        raise SpecError(
            f"{cls.__name__}.{name} is declared with {declared.declarer}(), "
            "but a message's fields are plain or ghost().",
            caller(),
        )
    fresh = partial(copy.deepcopy, declared.default)
    return dataclasses.field(default_factory=fresh, compare=False, metadata={"ghost": True})


T = TypeVar("T")
M = TypeVar("M", bound=Message, covariant=True)
AnyMessage = TypeVar("AnyMessage", bound=Message, default=Message)


@dataclasses.dataclass(frozen=True)
class Envelope(Generic[M]):
    """A message on its way."""

    sender: Id
    to: Id
    msg: M


class CallContext(Protocol):
    """What the classes here ask of the call that is running them, a `semantics.call.Call`."""

    @property
    def before(self) -> object: ...
    def spec(self) -> Any: ...
    def node(self, id: Id) -> Any: ...
    def crashed(self, id: Id) -> bool: ...
    def connected(self, a: Id, b: Id) -> bool: ...
    def others(self, id: Id) -> tuple[Id, ...]: ...
    def in_flight(self, kind: type, sender: Id | None, to: Id | None) -> list[Envelope[Any]]: ...
    def listed(self, items: T) -> T: ...
    def require(self, condition: object) -> None: ...
    def choose(self, options: Iterable[T], weights: Sequence[float] | None) -> T: ...
    def spend(self, budget: int) -> None: ...
    def audience(self, sender: Id, to: Any) -> Iterable[Id]: ...
    def send(self, sender: Id, receivers: Iterable[Id], message: Message) -> None: ...
    def expect_id(self, id: object) -> Id: ...
    def fail(self, message: str) -> NoReturn: ...


class _Stepping:
    """The methods that both nodes and specs can call in a step."""

    _call: CallContext

    def require(self, condition: object) -> None:
        """Go on only if the condition is true. Otherwise the step does not happen at all."""
        self._call.require(condition)

    def choose(self, options: Iterable[T], weights: Sequence[float] | None = None) -> T:
        """Branch: every option is explored. With no option, the step does not happen.

        A simulation takes one option, by the weights. Nothing else reads them.
        """
        return self._call.choose(options, weights)


class Spec(_Stepping):
    """A protocol: its roles, parameters, shared state, properties, network and faults."""

    network: NetworkName = param("unordered", "How messages travel.")
    capacity: int | None = param(None, "The most messages in a channel; 1 never reorders.", min=1)
    loss: int = param(0, "Messages that may be lost in one run.", min=0)
    crashes: int = param(0, "Crashes in one run.", min=0)
    recovery: bool | None = param(
        None, "Whether crashed nodes come back. Unless set: if the spec says what a crash resets."
    )
    partitions: int = param(0, "Times that the network may split in two, and heal.", min=0)

    def in_flight(
        self,
        kind: type[AnyMessage] | None = None,
        *,
        sender: Id | None = None,
        to: Id | None = None,
    ) -> list[Envelope[AnyMessage]]:
        """The messages in the network. For properties and joint steps."""
        return self._call.in_flight(kind or Message, sender, to)

    def connected(self, a: Id, b: Id) -> bool:
        """Whether no partition separates two nodes."""
        return self._call.connected(a, b)


S = TypeVar("S", bound=Spec, covariant=True, default=Spec)


class Node(_Stepping, Generic[S]):
    """A state machine. Write `Node["MySpec"]` to give `self.spec` its type."""

    id: Id

    @property
    def spec(self) -> S:
        """The parameters, roles, budgets and shared state."""
        spec: S = self._call.spec()
        return spec

    @property
    def crashed(self) -> bool:
        """Whether the node is down now."""
        return self._call.crashed(self.id)

    @property
    def others(self) -> tuple[Id, ...]:
        """The ids of the other nodes in this node's role."""
        return self._call.others(self.id)

    def send(self, to: Id, msg: Message) -> None:
        """Send a copy of the message as it is now."""
        self._call.send(self.id, (to,), msg)

    def broadcast(self, to: "type[Node[Any]] | Iterable[Id]", msg: Message) -> None:
        """Send to each of these ids, or to every other node of this class."""
        self._call.send(self.id, self._call.audience(self.id, to), msg)


N = TypeVar("N", bound=Node[Any], covariant=True)


class Role(Generic[N]):
    """The nodes of one role, in order. Index it by position or by id."""

    def __init__(self, call: CallContext, ids: tuple[Id, ...]) -> None:
        self._call = call
        self._ids = ids
        self._first = ids[0]._component if ids else -1

    @property
    def ids(self) -> tuple[Id, ...]:
        return self._call.listed(self._ids)

    def is_majority(self, ids: Iterable[Id]) -> bool:
        """Whether these ids include more than half of this role's nodes."""
        return 2 * len({id for id in ids if id in self}) > len(self._ids)

    def majorities(self) -> list[tuple[N, ...]]:
        """Every subset of more than half of this role's nodes, the smallest first."""
        size = len(self._ids)
        if size > MAX_MAJORITY_ROLE:
            self._call.fail(f"majorities() takes up to {MAX_MAJORITY_ROLE} nodes, not {size:,}.")
        sizes = range(size // 2 + 1, size + 1)
        nodes = list(map(self._call.node, self._ids))
        listed = self._call.listed
        return listed([listed(group) for count in sizes for group in combinations(nodes, count)])

    def _nodes(self) -> Iterable[N]:
        return self._call.listed(map(self._call.node, self._ids))

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        self._call.fail("A role cannot be copied. Copy each of its nodes, or their fields.")

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int | Collection) and not isinstance(other, Role | str):
            kind = type(other).__name__
            self._call.fail(f"A role never equals a value of the type {kind}. Use len() or .ids.")
        return self is other

    __hash__ = object.__hash__

    def __len__(self) -> int:
        return len(self._ids)

    def __contains__(self, id: Id) -> bool:
        if type(id) is not Id:
            self._call.expect_id(id)
        return id._component - id._index == self._first

    def __iter__(self) -> Iterator[N]:
        return iter(self._nodes())

    def __getitem__(self, key: int | Id) -> N:
        if isinstance(key, int):
            key = self._ids[key]
            key._reveal("picks a node by its position")
        elif key not in self:
            raise KeyError(f"{key} is not in this role")
        node: N = self._call.node(key)
        return node


class Budget:
    """A count that all nodes draw on. It is a bound: it blocks a step that would overdraw it."""

    def __init__(self, call: CallContext, index: int) -> None:
        self._call = call
        self._index = index

    def spend(self) -> None:
        """Use up one, if this step happens."""
        self._call.spend(self._index)

    def __bool__(self) -> bool:
        raise TypeError("a budget cannot be read; call .spend() on it")

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int | float):
            self._call.fail("A budget cannot be read. Call .spend() on it, or count in a field.")
        return self is other

    __hash__ = object.__hash__


_notes: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def because(reason: str) -> bool:
    """Returns False, with a reason that a counterexample shows: `return ok or because("...")`."""
    if (notes := _notes.get()) is not None:
        notes.append(str(reason))
    return False


@contextlib.contextmanager
def listening() -> Iterator[list[str]]:
    """Collects the reasons that `because` is given within this block."""
    notes: list[str] = []
    token = _notes.set(notes)
    try:
        yield notes
    finally:
        _notes.reset(token)


class RunStats(Protocol):
    """What a measure may know of a simulated run so far, besides its state.

    Counting here, and not in ghost fields, keeps a spec finite for `check`.
    """

    @property
    def steps(self) -> int:
        """The steps taken, faults included."""

    @property
    def time(self) -> float:
        """Each enabled action, and each message, takes a random time with a mean of 1."""

    def count(self, step: str) -> int:
        """How often the step of this name has happened. Faults have names too, such as `crash`."""

    def first(self, step: str) -> float | None:
        """The time at which the step of this name first happened."""

    def sent(self, kind: type[Message] = Message) -> int:
        """The messages of this class that were sent."""
