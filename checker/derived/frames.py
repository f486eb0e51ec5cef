"""Runs a process from one wait to the next, and keeps its place in a field of its node."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import Enum
from itertools import islice
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from checker.audit.order.observation import paused
from checker.audit.runtime.rules import use
from checker.derived.lowering import REST, Resumable
from checker.language.ids import Id
from checker.language.show import SelfDescribing, show
from checker.language.spec import Message, Node
from checker.language.values import UnsupportedValue, snapshot
from checker.semantics.call import Call, always_true

MAX_ITEMS = 100_000  # of a loop that waits
_ASKED, _REPLIES, _SIZE = "(asked)", "(replies)", "(size)"  # what a wait itself keeps


class Own(Enum):
    """What a saved variable holds in place of the node that runs, or of its spec."""

    NODE = "node"
    SPEC = "spec"


@dataclass(frozen=True)
class Place:
    """Where one function waits, with its live variables. Line 0 is its start."""

    function: str
    line: int
    variables: tuple[tuple[str, Any], ...]

    def text(self, is_inner: bool) -> str:
        shown = (x for x in self.variables if type(x[1]) is not Own and x[0] not in (_ASKED, _SIZE))
        shown = (x for x in shown if x[0] != _REPLIES or x[1])
        values = ", ".join(f"{_name(name)}={show(value)}" for name, value in shown)
        where = f"line {self.line}" if self.line else "start"
        return where + f" in {self.function}" * is_inner + f" with {values}" * bool(values)


def _name(variable: str) -> str:
    return "(items left)" if variable.startswith(REST) else variable


@dataclass(frozen=True)
class Stack(SelfDescribing):
    """The place of a process, and then of each function that it awaits. Empty once it has ended."""

    places: tuple[Place, ...]

    def __str__(self) -> str:
        texts = [each.text(is_inner=at > 0) for at, each in enumerate(self.places)]
        return ", from ".join(reversed(texts)) or "end"


class Arrival(NamedTuple):
    """A message that is offered to a process."""

    message: Message
    sender: Id


class Turn:
    """One try to take a process further, with a message or without."""

    def __init__(
        self,
        functions: Mapping[FunctionType, Resumable],
        node: Node[Any],
        arrival: Arrival | None,
        is_probe: bool = False,  # it only finds out whether the wait would end
    ) -> None:
        self.functions, self.node, self.arrival, self.is_probe = functions, node, arrival, is_probe
        self.call: Call = node._call  # type: ignore[assignment]
        self.is_ready = False  # the wait that it resumed has let it go on
        self.places: list[Place] = []  # where it has stopped, the innermost first

    def run(self, process: Resumable, stack: Stack) -> Stack:
        """Returns the next stack, which counts only if `is_ready`."""
        if not stack.places or (self.arrival and not stack.places[0].line):
            return stack
        self.is_ready = not stack.places[0].line
        if (result := Frame.resumed(self, process, stack.places).run()) is not None:
            title = process.original.__qualname__
            self.call.fail(f"{title} returned {show(result)}, but a process returns nothing.")
        if [each.line for each in self.places] == [process.closing] and not process.opening:
            return Stack((replace(self.places[0], line=0),))
        return Stack(tuple(reversed(self.places)))


class Frame:
    """One call of a lowered function. Its code uses the members that have no underscore."""

    def __init__(
        self,
        turn: Turn,
        code: Resumable,
        variables: dict[str, Any],
        places: tuple[Place, ...] = (),
    ) -> None:
        self._turn, self._code, self._inner = turn, code, places[1:]
        self.variables, self.at = variables, places[0].line if places else 0
        self.is_waiting = False
        self._saved: dict[str, Any] = {}

    @classmethod
    def resumed(cls, turn: Turn, code: Resumable, places: tuple[Place, ...]) -> "Frame":
        own = {Own.NODE: turn.node, Own.SPEC: turn.call.spec()}
        variables = {name: own[x] if type(x) is Own else x for name, x in places[0].variables}
        return cls(turn, code, variables, places)

    def run(self) -> Any:
        return self._code.function(self.variables.get(self._code.first), self)

    def save(self, name: str, value: Any) -> None:
        turn = self._turn
        if turn.is_probe or not turn.is_ready:  # No stack is kept.
            return
        if value is turn.node or value is turn.call.spec():
            value = Own.NODE if value is turn.node else Own.SPEC
        try:
            with paused():
                snapshot(value)
        except UnsupportedValue as problem:
            what = "the rest of its loop" if name.startswith(REST) else f"the variable {name}"
            turn.call.fail(
                f"{self._code.original.__qualname__} needs {what} after this wait, so that is "
                f"part of the state. But it holds {problem}"
            )
        self._saved[name] = value

    def suspend(self, line: int) -> None:
        variables = tuple((name, self._saved[name]) for name in sorted(self._saved))
        self._turn.places.append(Place(self._code.original.__name__, line, variables))

    def items(self, iterable: Iterable[Any]) -> tuple[Any, ...]:
        """The items of a loop that waits."""
        items = tuple(islice(iterable, MAX_ITEMS + 1))
        if len(items) > MAX_ITEMS:
            self._turn.call.fail(
                f"A `for` loop that waits has {MAX_ITEMS:,} items at most. Use `while`."
            )
        return items

    # Async functions

    def call(self, callee: Any, /, *arguments: Any, **keywords: Any) -> Any:
        code = self._resumable(callee)
        arguments = (callee.__self__, *arguments) if type(callee) is MethodType else arguments
        bound = code.signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        return self._await(Frame(self._turn, code, dict(bound.arguments)))

    def resume(self, callee: Any) -> Any:
        return self._await(Frame.resumed(self._turn, self._resumable(callee), self._inner))

    def _resumable(self, callee: Any) -> Resumable:
        code = self._turn.functions.get(getattr(callee, "__func__", callee))
        if code is None:
            self._turn.call.fail(
                "A process can await only helpers of its own node, and no process."
            )
        return code

    def _await(self, frame: "Frame") -> Any:
        result = frame.run()
        self.is_waiting = frame.is_waiting
        return result

    # The beginning of a wait

    def begin(self) -> None:
        self.is_waiting = True

    def begin_ask(self, to: Id, request: Message) -> None:
        self._turn.node.send(to, request)
        self._saved[_ASKED], self.is_waiting = frozenset({to}), True

    def begin_ask_quorum(self, to: Any, request: Message, size: int | None = None) -> Any:
        call, first = self._turn.call, len(self._turn.call.sends)
        use(self._turn.node.broadcast)(to, request)
        asked = frozenset(call.system.ids[each.to] for each in call.sends[first:])
        size = len(asked) // 2 + 1 if size is None else size
        if type(size) is not int or size < 0:
            call.fail(f"The size of a quorum is a whole number, and not {show(size)}.")
        if size > len(asked):
            call.fail(f"This quorum needs {size} replies, but asks {len(asked)} nodes.")
        if size:
            self._saved, self.is_waiting = {_ASKED: asked, _SIZE: size, _REPLIES: {}}, True
        return {}

    # A try to end a wait. Each method stands for the function of that name in `waits`.

    def pause(self) -> None:
        self._end_if(not self._turn.arrival)

    def until(self, condition: Any) -> None:
        is_function = isinstance(condition, FunctionType | MethodType)
        self._end_if(
            not self._turn.arrival and self._is_true(condition() if is_function else condition)
        )

    def receive(self, where: Callable[[Any], Any] | None = None, timeout: Any = False) -> Any:
        arrival = self._turn.arrival
        self._end_if(self._takes(arrival, where) if arrival else self._is_true(timeout))
        return arrival and tuple(arrival)

    def ask(self, where: Callable[[Any], Any] | None = None, timeout: Any = False) -> Any:
        arrival = self._turn.arrival
        self._end_if(self._is_reply(arrival, where) if arrival else self._is_true(timeout))
        return arrival and arrival.message

    def ask_quorum(self, where: Callable[[Any], Any] | None = None, timeout: Any = False) -> Any:
        arrival, replies = self._turn.arrival, self.variables[_REPLIES]
        if not arrival:
            return self._end_if(self._is_true(timeout))
        self._end_if(arrival.sender not in replies and self._is_reply(arrival, where))
        if not self.is_waiting:
            replies = use(replies.copy)()  # The audit of aliases would blame a change in place.
            replies[arrival.sender] = arrival.message
            if len(replies) < self.variables[_SIZE]:
                self._saved = {x: self.variables[x] for x in (_ASKED, _SIZE)} | {_REPLIES: replies}
                self.is_waiting = True
        return replies

    def _end_if(self, is_ready: bool) -> None:
        self._turn.is_ready = is_ready
        self.is_waiting = not is_ready or self._turn.is_probe

    def _is_reply(self, arrival: Arrival, where: Callable[[Any], Any] | None) -> bool:
        return arrival.sender in self.variables[_ASKED] and self._takes(arrival, where)

    def _takes(self, arrival: Arrival, where: Callable[[Any], Any] | None) -> bool:
        is_kind = isinstance(arrival.message, self._code.awaits[self.at].kinds)
        return is_kind and (where is None or self._is_true(where(arrival.message)))

    def _is_true(self, value: Any) -> bool:
        if problem := type(value) is not bool and always_true(value):
            self._turn.call.fail(f"The condition of this wait is {problem}")
        return bool(value)
