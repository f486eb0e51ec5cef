"""Timers: fields that count down together, as a step `tick` of the spec."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

from checker.audit.order.observation import paused
from checker.language.declare import Declaration, Fairness, FieldKind, MethodKind
from checker.language.errors import SpecError, class_location
from checker.language.ids import Id
from checker.language.schema import Method, read_fields
from checker.language.show import show
from checker.language.system import System
from checker.semantics.call import Call

T = TypeVar("T")
TICK = "tick"


def timer(default: T, *, urgent: bool = False) -> T:
    """A field whose number goes down by 1 at each tick, as far as 0. None is a timer that is off.

    It may also hold a list or a dict of such numbers. No tick happens while an urgent timer is 0.
    """
    return cast(T, Declaration(FieldKind.PLAIN, default, expansion=_expand, is_urgent=urgent))


class _Timer(NamedTuple):
    """One timer field of one node, or of the spec."""

    node: Id | None
    name: str
    is_urgent: bool


def _expand(system: System) -> None:
    owners: list[tuple[type, tuple[Id | None, ...]]] = [(system.spec, (None,))]
    owners += [(role.cls, role.ids) for role in system.roles]
    fields = [
        (cls, ids, name, each.is_urgent)
        for cls, ids in owners
        for name, each in read_fields(cls).items()
        if each.expansion is _expand
    ]
    for method in (each for each in system.methods if each.name == TICK):
        message = f"{TICK} is the name of the step that counts the timers down. Rename it."
        raise SpecError(message, method.location)
    tick = partial(_tick, [_Timer(id, *rest) for _, ids, *rest in fields for id in ids])  # type: ignore[arg-type]
    cls, _, name, _ = fields[0]
    about = {"origin": f"the timer {cls.__name__}.{name}", "source": class_location(cls, name)}
    system.methods.append(
        Method(system.spec, TICK, MethodKind.ACTION, tick, 1, Fairness.WEAK, _tick, **about)  # type: ignore[arg-type]
    )


def _tick(timers: list[_Timer], spec: Any) -> None:
    """Lets one unit of time pass, if some timer is running and no urgent one has run out."""
    call: Call = spec._call
    is_running = False
    with paused():  # Every entry is treated alike, so no order is observed.
        for node, name, is_urgent in timers:
            owner = call.node(node) if node else spec
            for value, put in _entries(getattr(owner, name), partial(setattr, owner, name)):
                if type(value) is not int or value < 0:
                    where = class_location(type(owner).__base__, name)  # type: ignore[arg-type]
                    call.fail(
                        f"The timer {name} holds {show(value)}, and not None or a count.",
                        where,
                    )
                call.require(value or not is_urgent or (node and call.crashed(node)))
                is_running |= value > 0
                put(max(value - 1, 0))
    call.require(is_running)


def _entries(value: Any, put: Any) -> Iterator[tuple[Any, Any]]:
    """Yields each count in a value, with the function that replaces it."""
    if isinstance(value, dict | list):
        for key in list(value if isinstance(value, dict) else range(len(value))):
            yield from _entries(value[key], partial(value.__setitem__, key))
    elif value is not None:
        yield value, put
