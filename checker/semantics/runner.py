"""Runs a step through all of its choices, or a property, on one view of a state."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

from checker.language.declare import FieldKind, MethodKind
from checker.language.errors import SpecError, explain
from checker.language.ids import Id
from checker.language.network import FrozenEnvelope
from checker.language.schema import Method
from checker.language.show import show
from checker.language.spec import Node
from checker.language.system import Property, System
from checker.language.values import Frozen, UnsupportedValue, order, unordered_snapshot
from checker.limits.interrupts import Halt
from checker.semantics.call import Call, Disabled, Overdrawn, Write
from checker.semantics.proxies import Proxies
from checker.semantics.reads import View

MAX_BRANCHES = 100_000
_channel = attrgetter("sender", "to")
PropertyValue: TypeAlias = bool | tuple[bool, bool] | SpecError


class Effect(NamedTuple):
    """What one branch of a step does. If it ends in an error, only its spending counts."""

    writes: tuple[Write, ...] = ()
    sends: tuple[FrozenEnvelope, ...] = ()
    spends: tuple[int, ...] = ()
    choices: tuple[Any, ...] = ()
    error: SpecError | None = None
    script: tuple[int, ...] = ()  # the position of each choice; any that are missing are 0
    arguments: tuple[Frozen, ...] = ()  # of a fair action, which is owed a turn for each value

    @property
    def picked(self) -> tuple[Any, ...]:
        """The choices, with a node as its id."""
        return tuple(each.id if isinstance(each, Node) else each for each in self.choices)

    @property
    def result(self) -> tuple[Any, ...]:
        """What the effect does, without the choices that led to it."""
        return self.writes, self.sends, self.spends, self.error is not None

    @property
    def is_idle(self) -> bool:
        """Whether it writes, sends and spends nothing, and does not raise."""
        return not any(self.result)


class Runner:
    """Runs the Python of a system's steps and properties."""

    call_type = Call

    def __init__(self, system: System) -> None:
        self.system = system
        self.proxies = Proxies(system)

    def effects(
        self, view: View, method: Method, actor: Id | None, envelope: FrozenEnvelope | None = None
    ) -> list[Effect]:
        """The distinct effects of a step. There are none if it is not enabled."""
        return self._effects(view, method, actor, envelope, self.call_type)

    def evaluate(self, prop: Property, view: View, before: View | None = None) -> PropertyValue:
        """The value of a property or constraint, or what went wrong in it.

        Only a step property is given `before`.
        """
        return self._evaluate(prop, view, before, self.call_type)

    def _effects(
        self,
        view: View,
        method: Method,
        actor: Id | None,
        envelope: FrozenEnvelope | None,
        call_type: type[Call],
    ) -> list[Effect]:
        effects: dict[tuple[Any, ...], Effect] = {}
        script: list[int] = []
        for _ in range(MAX_BRANCHES):
            call = call_type(self.proxies, view, method, actor, script)
            effect = self.branch(call, envelope)
            if not call.widths:
                return [effect] if effect else []
            if effect:
                effects.setdefault((effect.result, effect.arguments), effect)
            script = next_script(script, call.widths)
            if not script:
                return list(effects.values())
        raise too_many_branches(method)

    def branch(self, call: Call, envelope: FrozenEnvelope | None) -> Effect | None:
        """The effect of the branch that the call's script picks, or None if it is disabled."""
        effect = self._step(call, envelope)
        if not call.widths:  # a choice may be a node, which a report reads
            call.close()
        if effect and effect.error:  # again, this time noting which line used each field
            again = call.again()
            again.lines = {}
            located = self._step(again, envelope)
            effect = located if located and located.error else effect
        return effect

    def _step(self, call: Call, envelope: FrozenEnvelope | None) -> Effect | None:
        method = call.method
        if method.kind is MethodKind.INITIAL_CONDITION:
            holds = checked(method, call_reader(method, [call]))
            return (
                Effect(error=holds) if isinstance(holds, SpecError) else Effect() if holds else None
            )
        arguments: tuple[Any, ...] = ()
        fair_for: tuple[Frozen, ...] = ()
        if envelope:
            arguments = call.load_message(envelope.message), self.system.ids[envelope.sender]
        try:
            if method.domains:
                arguments = tuple(map(call.argument, method.domains))
                fair_for = _frozen_arguments(call, arguments) if method.fairness else ()
            else:
                arguments = arguments[: method.arity - 1]
            returned = method.function(call.subject(), *arguments)
            if returned is not None and not call.disabled:
                call.fail(
                    f"{method.title} returned {show(returned)}, but a step returns nothing. "
                    "To disable it, use self.require(...).",
                    method.location,
                )
            writes = () if call.disabled else tuple(call.writes())
        except (Disabled, Overdrawn):
            writes = ()
        except (Halt, KeyboardInterrupt, MemoryError):
            raise
        except BaseException as error:  # sys.exit() too: it must not pass for a verdict
            call.error = call.error or explain(error, method.title, method.location)
            if call.is_fatal or isinstance(error, RecursionError):
                raise call.error from None
        spends, choices = tuple(sorted(call.spends)), tuple(call.choices)
        if call.error:
            return Effect((), (), spends, choices, call.error, tuple(call.script))
        if call.disabled or (not call.is_private and self._moves_crashed(call, writes)):
            return None
        sends = self._in_order(call.sends)
        return Effect(writes, sends, spends, choices, None, tuple(call.script), fair_for)

    def _moves_crashed(self, call: Call, writes: Sequence[Write]) -> bool:
        """Whether a joint step changes a crashed node or sends as one, which disables the step.

        Ghost fields do not count, since a ghost must never disable a step. The one joint step
        that an expansion makes is the tick of the timers, and time passes for a crashed node too.
        """
        system = self.system
        if call.method.origin:
            return False
        real = {at for at, i, _ in writes if system.fields(at)[i].kind is not FieldKind.GHOST}
        components = sorted(real.union(send.sender for send in call.sends))
        return any(call.crashed(system.ids[at]) for at in components if at < len(system.ids))

    def _in_order(self, sends: list[FrozenEnvelope]) -> tuple[FrozenEnvelope, ...]:
        """Sorts the sends of a step, but keeps their order within each FIFO channel."""
        if len(sends) > 1:
            if not self.system.network.keeps_order and len(set(map(_channel, sends))) < len(sends):
                sends.sort(key=lambda send: order(send.message))
            sends.sort(key=_channel)
        return tuple(sends)

    def _evaluate(
        self, prop: Property, view: View, before: View | None, call_type: type[Call]
    ) -> PropertyValue:
        method = prop.method
        views = (view, before) if before and method.kind is MethodKind.STEP_PROPERTY else (view,)
        calls = [call_type(self.proxies, each, method, prop.node) for each in views]
        return checked(method, call_reader(method, calls))


def _frozen_arguments(call: Call, arguments: Sequence[Any]) -> tuple[Frozen, ...]:
    try:
        return tuple(unordered_snapshot(x.id if isinstance(x, Node) else x) for x in arguments)
    except UnsupportedValue as problem:
        call.fail(f"{call.method.title} is fair for each argument, but one holds {problem}")


def call_reader(method: Method, calls: Sequence[Call], *more: object) -> Any:
    """Calls a property or a measure. Returns its value, or the `SpecError` that it ends in."""
    calls[0].before = calls[1] if len(calls) > 1 else None
    try:
        value = method.function(*[call.subject() for call in calls], *more)
        for call in calls:
            call.writes()
            call.close()
            if call.error:
                return call.error
    except (Halt, KeyboardInterrupt, MemoryError):
        raise
    except RecursionError as error:
        raise explain(error, method.title, method.location) from None
    except BaseException as error:
        return explain(error, method.title, method.location)
    return value


def too_many_branches(method: Method) -> SpecError:
    """The error for a step with more than `MAX_BRANCHES` branches."""
    return SpecError(
        f"{method.title} branches more than {MAX_BRANCHES:,} ways from one state. "
        "Split it into smaller steps.",
        method.location,
    )


def checked(method: Method, value: Any) -> PropertyValue:
    """The value that a property returned, or a `SpecError` if it has the wrong type."""
    if isinstance(value, SpecError):
        return value
    if method.kind is MethodKind.LEADS_TO:
        if type(value) is tuple and tuple(map(type, value)) == (bool, bool):
            return value[0], value[1]
        wanted = "two bools: the trigger and the goal"
    elif isinstance(value, bool):
        return value
    else:
        wanted = "True or False"
    message = f"{method.title} returned {show(value)}, but it must return {wanted}."
    return SpecError(message, method.location)


def next_script(script: list[int], widths: list[int]) -> list[int]:
    """The choices of the next branch, counted like an odometer. Empty once all have been tried."""
    script = script[: len(widths)] + [0] * (len(widths) - len(script))
    while script and script[-1] + 1 >= widths[len(script) - 1]:
        script.pop()
    if script:
        script[-1] += 1
    return script
