"""The functions that traced code calls. `rewrite` inserts the calls by name.

Another thread may run that code while it is swapped in. It has no trace, and so gets no stand-ins.
"""

import builtins
import contextlib
import operator
import threading
from collections.abc import Callable, Iterable
from typing import Any

from checker.audit.order.observation import LoopAudit, Site
from checker.explorer.tracing.descriptions import is_settled_by_description
from checker.explorer.tracing.filters import compares
from checker.explorer.tracing.loops import Choice, Loop, Zipped
from checker.explorer.tracing.trace import Scope, Trace
from checker.explorer.tracing.values import STAND_INS, LazyMail, LazyValue, real
from checker.language.ids import Id
from checker.language.spec import Message, Spec
from checker.language.values import UnsupportedValue, snapshot
from checker.semantics.proxies import is_field

__all__ = ["compares", "real"]  # which rewritten code calls too

_REDUCERS = any, all, sum, max, min, set, frozenset  # whose result says less than the items do


class _Running(threading.local):
    """What this thread is tracing."""

    trace: Trace | None = None


running = _Running()


def refuse(reason: str) -> None:
    if running.trace:
        running.trace.refuse(reason)


def reorders() -> None:
    if running.trace:
        running.trace.may_reorder = True


# Stand-ins


def field(owner: Any, name: str) -> Any:
    """An attribute, as a stand-in if it is a field that is stored by parts."""
    if running.trace and is_field(owner, name):
        return owner._call.value_of(owner, name).tracked()
    return getattr(owner, name)


def tested(value: Any) -> Any:
    """A value of which only the truth matters."""
    return bool(value) if type(value) in STAND_INS else value


def length(function: Any, value: Any) -> Any:
    return function(value if function is len else real(value))


class Entries:
    """A container in `container[key] += value`, where the operator must get a real object."""

    def __init__(self, container: Any) -> None:
        self._container = container

    def __getitem__(self, key: Any) -> Any:
        return real(self._container[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        self._container[key] = value


def combined(name: str, left: Any, right: Any) -> Any:
    """Applies `|` or `-`, or their forms in place, to a field that is then given the result."""
    result = None
    if type(left) is LazyValue:
        result = left.combined(right, adds=name in ("or_", "ior"), in_place=name.startswith("i"))
    return getattr(operator, name)(real(left), right) if result is None else result


def copied(mapping: Any) -> Any:
    """The value of `{**mapping}`."""
    return (
        mapping.copied()
        if type(mapping) is LazyValue and mapping.kind is dict
        else {**real(mapping)}
    )


def view_of(mapping: Any, name: str) -> Any:
    """The keys, values or items of a dict, for a loop."""
    is_lazy = type(mapping) is LazyValue and mapping.kind is dict
    return (is_lazy and mapping.listing(view=name)) or getattr(real(mapping), name)()


def zipped(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Calls `enumerate` or `zip`, for a loop."""
    is_ours = running.trace and (function is enumerate or function is zip)
    if is_ours and all(map(Zipped.takes, arguments)):
        return Zipped(function, arguments, keywords)
    return function(*map(real, arguments), **keywords)


def is_same(left: Any, right: Any) -> bool:
    """Applies `is`."""
    if not is_settled_by_description(left, right):
        refuse("uses `is` on values that may be equal")
    return left is right


def in_flight(method: Any, /, *kind: Any, **ends: Any) -> Any:
    """Calls `in_flight`, and gives a stand-in unless it is about one channel or is misused."""
    is_ours = running.trace and getattr(method, "__func__", None) is Spec.in_flight
    is_plain = ends.keys() < {"sender", "to"} and all(type(x) is Id for x in ends.values())
    (message,) = kind if len(kind) == 1 else [None if kind else Message]
    if not (is_ours and is_plain and isinstance(message, type) and issubclass(message, Message)):
        return method(*kind, **ends)
    return LazyMail(method.__self__._call, message, ends.get("sender"), ends.get("to"))


# Scopes


def scope(expression: Callable[[], Any]) -> Any:
    """The value of an expression, on which alone the rest of the run then depends."""
    if running.trace is None:
        return expression()
    entered = Scope(running.trace, expression)
    entered.join(value := expression())
    return value


def loop(site: Site, variables: Any, is_any_order: bool) -> Loop:
    """The `Loop` of a `for` statement."""
    return Loop(running.trace, site, variables, is_any_order)


def defers_return(*loops: Loop) -> bool:
    """Whether a `return` must wait for the end of one of these loops, given outermost first."""
    if any(each.is_spare for each in loops):
        return True
    waiting = next((each for each in loops if each.goes_on), None)
    if waiting:
        waiting.is_decided = True
    return waiting is not None


def collect(consumer: Any, name: str, is_alone: bool, site: Site, make: Any) -> Iterable[Any]:
    """The items of a comprehension, for a built-in function that may have other arguments too."""
    trace = running.trace
    if trace is None:
        return make(Loop(None, site, None, False))  # type: ignore[no-any-return]
    if consumer is not getattr(builtins, name):
        trace.refuse(f"redefines {name}")
    if is_alone:
        return _collected(trace, consumer, site, make)
    keeper = consumer if consumer is next else list
    # As in Python, the generator runs only once the other arguments have been evaluated.
    return (each for _ in "." for each in _collected(trace, keeper, site, make))


def _collected(trace: Trace, consumer: Any, site: Site, make: Any) -> Iterable[Any]:
    whole, turns = Scope(trace, make), Loop(trace, site, make, True)
    turns.collect(consumer, make(turns))
    whole.join(turns)
    return iter(turns.items)


def build(kind: str, site: Site, make: Any) -> Any:
    """The value of a list, set or dict comprehension."""
    consumer = {"ListComp": list, "SetComp": set, "DictComp": dict}[kind]
    return consumer(collect(consumer, consumer.__name__, True, site, make))


def reduce(consumer: Any, site: Site, value: Any) -> Any:
    """Calls a function such as `sum` with a collection, which it may read by parts."""
    if type(value) not in STAND_INS or not any(consumer is each for each in _REDUCERS):
        return consumer(real(value))
    name = consumer.__name__
    return consumer(collect(consumer, name, True, site, lambda turns: turns.over(value, 0)))


def drained(site: Site, items: Iterable[Any]) -> Iterable[Any]:
    """A generator that does not seem to read the state. It still goes as far as the audits do."""
    is_hidden = running.trace and LoopAudit.GOES_ON in running.trace.audit_at(site)
    return iter(list(items)) if is_hidden else items


def choose(method: Any, kind: str, site: Site, make: Any) -> Any:
    """Calls `choose` with a comprehension. A branch then works out only its own option."""
    trace = running.trace
    if not (trace and _is_choose(method) and (entered := Scope(trace, make)).is_transparent):
        if trace and not _is_choose(method) and kind == "GeneratorExp":
            trace.refuse("redefines choose")
        return method(build("ListComp" if kind == "GeneratorExp" else kind, site, make))
    choices = len(method.__self__._call.widths)
    trace.unfinished += 1
    options = list(make(Choice(trace)))
    trace.unfinished -= 1
    entered.join(options, is_wanted=True)
    if entered.has_effects or choices != len(method.__self__._call.widths):
        trace.refuse("changes something as it lists options", voids_results=True)
    if kind != "SetComp":
        return method(options)
    for each in (distinct := set(options)):
        _expect_no_twin(trace, site, each)
    return method(distinct)


def _expect_no_twin(trace: Trace, site: Site, option: Any) -> None:
    """A set keeps only one of two equal options, such as 1 and True, but each has a branch."""
    with contextlib.suppress(UnsupportedValue):
        frozen = snapshot(option)
        if trace.findings.options.setdefault((site, option), frozen) != frozen:
            trace.refuse("chooses from a set with equal members that differ", voids_results=True)


def choose_from(method: Any, options: Any) -> Any:
    """Calls `choose` with a collection, which it may read by parts."""
    if running.trace and type(options) in STAND_INS and _is_choose(method):
        return method(Choice(running.trace).over(options, 0))
    return method(real(options))


def _is_choose(method: Any) -> bool:
    return getattr(method, "__func__", None) is Spec.choose and method.__self__._call.is_step
