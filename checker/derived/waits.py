"""What a process can wait for.

These functions give the signatures and are never called: `lowering` replaces each `await` of one
with a call of the method of the same name in `frames.Frame`.
"""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Literal, NoReturn, TypeAlias, TypeVar, overload

from checker.language.errors import SpecError, caller
from checker.language.ids import Id
from checker.language.spec import Message, Node, Role

M = TypeVar("M", bound=Message)
Audience: TypeAlias = Role[Any] | type[Node[Any]] | Iterable[Id]
Filter: TypeAlias = Callable[[M], bool] | None


def pause() -> Awaitable[None]:
    """Ends the step, so that others can run."""
    _misplaced("pause")


def until(condition: bool | Callable[[], bool]) -> Awaitable[None]:
    """Waits until the condition is true. It is evaluated anew at each try."""
    _misplaced("until")


@overload
def receive(
    kind: type[M], *, where: Filter[M] = None, timeout: Literal[False] = False
) -> Awaitable[tuple[M, Id]]: ...
@overload
def receive(
    kind: type[M], *, where: Filter[M] = None, timeout: bool
) -> Awaitable[tuple[M, Id] | None]: ...
def receive(kind: type[M], *, where: Filter[M] = None, timeout: bool = False) -> Awaitable[Any]:
    """Waits for a message, and gives it with its sender. Other messages stay in flight.

    With `timeout`, it may instead give None at any time.
    """
    _misplaced("receive")


@overload
def ask(
    to: Id,
    request: Message,
    kind: type[M],
    *,
    where: Filter[M] = None,
    timeout: Literal[False] = False,
) -> Awaitable[M]: ...
@overload
def ask(
    to: Id, request: Message, kind: type[M], *, where: Filter[M] = None, timeout: bool
) -> Awaitable[M | None]: ...
def ask(
    to: Id, request: Message, kind: type[M], *, where: Filter[M] = None, timeout: bool = False
) -> Awaitable[Any]:
    """Sends a request, and waits for that node's reply. A reply that nobody awaits is ignored."""
    _misplaced("ask")


@overload
def ask_quorum(
    to: Audience,
    request: Message,
    kind: type[M],
    *,
    size: int | None = None,
    where: Filter[M] = None,
    timeout: Literal[False] = False,
) -> Awaitable[dict[Id, M]]: ...
@overload
def ask_quorum(
    to: Audience,
    request: Message,
    kind: type[M],
    *,
    size: int | None = None,
    where: Filter[M] = None,
    timeout: bool,
) -> Awaitable[dict[Id, M] | None]: ...
def ask_quorum(
    to: Audience,
    request: Message,
    kind: type[M],
    *,
    size: int | None = None,
    where: Filter[M] = None,
    timeout: bool = False,
) -> Awaitable[Any]:
    """Broadcasts a request, and waits for replies from `size` of those nodes, or else a majority.

    It gives the first reply of each, by its sender.
    """
    _misplaced("ask_quorum")


WAITS: tuple[Callable[..., Any], ...] = pause, until, receive, ask, ask_quorum


def _misplaced(name: str) -> NoReturn:
    raise SpecError(
        f"Write `await {name}(...)`, in a @process or in an `async def` that a process awaits.",
        caller(),
    )
