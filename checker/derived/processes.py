"""Processes: sequential code that waits, as a volatile field, an action and some handlers."""

from collections.abc import Callable, Coroutine, Iterator
from dataclasses import replace
from functools import partial
from types import FunctionType
from typing import Any, TypeVar, cast

from checker.derived.awaits import Await
from checker.derived.frames import Arrival, Own, Place, Stack, Turn
from checker.derived.lowering import Resumable
from checker.language.declare import Fairness, FieldKind, MethodKind, mark
from checker.language.ids import Id
from checker.language.schema import Method
from checker.language.source import CODE_LOCK
from checker.language.spec import Message, Node
from checker.language.system import FieldInfo, RoleInfo, System
from checker.language.values import freeze

ProcessFunction = TypeVar("ProcessFunction", bound=Callable[..., Coroutine[Any, Any, None]])


def process(code: ProcessFunction) -> ProcessFunction:
    """An async method that runs from the start. The code between two of its waits is one step."""
    return mark(code, MethodKind.PROCESS, _expand)


class _Process:
    """One process of a role, with all the async functions that it can await."""

    def __init__(self, method: Method, node_class: type, spec: type) -> None:
        self.method, self.name = method, method.name
        self.functions: dict[FunctionType, Resumable] = {}
        pending = [cast(FunctionType, method.function)]
        with CODE_LOCK:
            while pending:
                if (function := pending.pop()) not in self.functions:
                    self.functions[function] = found = Resumable(function, node_class, spec)
                    pending += [x for each in found.awaits.values() for x in each.callees]
        self._main = next(iter(self.functions.values()))
        self.waits = [x for each in self.functions.values() for x in each.awaits.values() if x.wait]

    def start(self) -> Stack:
        main = self._main
        line = main.opening or main.closing
        variables = ((main.first, Own.NODE),) if not line or main.first in main.live[line] else ()
        return Stack((Place(main.original.__name__, main.opening, variables),))

    def has_action(self) -> bool:
        """Whether it can ever go on without a message."""
        needs_none = (not each.kinds or "timeout" in each.arguments for each in self.waits)
        return not self._main.opening or any(needs_none)

    def act(self, node: Node[Any]) -> None:
        node.require(self.advance(node, None))

    def advance(self, node: Node[Any], arrival: Arrival | None, is_probe: bool = False) -> bool:
        """Runs it to its next wait, and returns True, unless the present wait does not end."""
        turn = Turn(self.functions, node, arrival, is_probe)
        stack = turn.run(self._main, getattr(node, self.name))
        if turn.is_ready and not is_probe:
            setattr(node, self.name, stack)
        return turn.is_ready


def _expand(system: System) -> None:
    for role in system.roles:
        processes = [
            _Process(each, role.cls, system.spec) for each in role.methods_of(MethodKind.PROCESS)
        ]
        for each in processes:
            role.fields.append(FieldInfo(each.name, FieldKind.VOLATILE, freeze(each.start())))
            role.methods.remove(each.method)
            if each.has_action():
                role.methods.append(_step(each.method, MethodKind.ACTION, each.act))
            system.code += [code.function for code in each.functions.values()]
        _add_handlers(role, processes)


def _add_handlers(role: RoleInfo, processes: list[_Process]) -> None:
    for kind in dict.fromkeys(x for each in processes for wait in each.waits for x in wait.kinds):
        takers = [each for each in processes if any(_taking(each, kind))]
        handler = replace(
            _step(takers[0].method, MethodKind.HANDLER, partial(_deliver, processes)),
            name=f"{'/'.join(each.name for each in takers)}({kind.__name__})",
            arity=3,
            fairness=max(Fairness.WEAK, takers[0].method.fairness),
        )
        role.methods.append(handler)
        role.register(handler, kind)


def _taking(process: _Process, kind: type) -> Iterator[Await]:
    return (wait for wait in process.waits if issubclass(kind, wait.kinds))


def _step(process: Method, kind: MethodKind, function: Callable[..., None]) -> Method:
    origin = f"the process {process.title}"
    return replace(process, kind=kind, function=function, expansion=None, origin=origin)


def _deliver(processes: list[_Process], node: Node[Any], message: Message, sender: Id) -> None:
    """Gives a message to any one process that waits for it. A reply that none does is ignored."""
    arrival, kind = Arrival(message, sender), type(message)
    takers = [each for each in processes if any(_taking(each, kind))]
    is_reply = all(wait.wait != "receive" for each in takers for wait in _taking(each, kind))
    if len({each.method.fairness is Fairness.STRONG for each in takers}) > 1:
        names = " and ".join(each.method.title for each in takers)
        node._call.fail(f"{names} take {kind.__name__}, so all or none must be strongly fair.")
    if len(takers) > 1:
        ready = {x.name: x for x in takers if x.advance(node, arrival, is_probe=True)}
        takers = [ready[node.choose(list(ready))]] if len(ready) > 1 else list(ready.values())
    node.require(any(each.advance(node, arrival) for each in takers) or is_reply)
