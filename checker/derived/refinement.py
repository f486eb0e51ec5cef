"""Refinement: a mapping to the states of an abstract spec, as an invariant and a step property.

An invariant cannot tell an initial state from a later one. So a last @initial step judges the
start, and notes a bad one in a hidden ghost field, which is all that the invariant reads.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from checker.audit.order.observation import note_change, now
from checker.derived.abstraction import Abstraction
from checker.language.declare import FieldKind, MethodKind, mark
from checker.language.errors import SpecError
from checker.language.ids import Id
from checker.language.schema import UNSET, Method
from checker.language.show import show
from checker.language.spec import Message, Spec, because
from checker.language.system import CRASHED, FieldInfo, System
from checker.language.values import TRUE, Frozen, thaw, without_order
from checker.semantics.call import Call
from checker.semantics.proxies import Proxies
from checker.semantics.reads import ReadCache, View
from checker.semantics.runner import Effect
from checker.semantics.states import State, apply

T = TypeVar("T")
Mapping = TypeVar("Mapping", bound=Callable[[Any, Any], None])
_MOST_SHOWN, _MOST_IMAGES = 8, 200_000


def refines(mapping: Mapping) -> Mapping:
    """A method that sets the fields of an abstract spec from the present state.

    Each initial state must map to an initial one, and each step to a step or to no change.
    """
    return mark(mapping, MethodKind.REFINES, _expand)


def _expand(system: System) -> None:
    for method in [each for each in system.methods if each.kind is MethodKind.REFINES]:
        system.methods.remove(method)
        if not system.refined_by:  # The refinements of an abstract spec are for its own check.
            refinement = _Refinement(system, method)
            system.abstractions.append(refinement.abstract.system)
            system.shared.append(FieldInfo(refinement.flag, FieldKind.GHOST, TRUE))
            plain = replace(method, expansion=None, origin=f"the refinement {method.title}")
            system.methods += [
                replace(plain, kind=MethodKind.STEP_PROPERTY, function=refinement.allows_step),
                replace(plain, kind=MethodKind.INVARIANT, function=refinement.began_well, arity=1),
                replace(plain, kind=MethodKind.INITIAL, function=refinement.judge_start, arity=1),
            ]


class _Unsettled(Exception):
    """Carries an abstract state past the cache."""


class _Refinement:
    """The code of the step and the two properties that one mapping stands for."""

    def __init__(self, system: System, mapping: Method) -> None:
        self._mapping, self.abstract = mapping, Abstraction(system, mapping)
        self._name, self.flag = self.abstract.system.spec.__name__, f"({mapping.name})"
        self._images = WeakKeyDictionary[Proxies, ReadCache[State]]()  # for each runner

    def judge_start(self, spec: Spec) -> None:
        image, starts = self.abstract.plain(self._image(spec)), self.abstract.initial_states()
        if image not in starts:
            self._expect_same_types(image, starts)
        setattr(spec, self.flag, image in starts)

    def began_well(self, spec: Spec) -> bool:
        if getattr(spec, self.flag) is not False:
            return True
        because(
            f"The start maps to no initial state of {self._name}: {self._text(self._image(spec))}."
        )
        starts = map(self._text, self.abstract.initial_states())
        return _list(f"{self._name} can start with", starts)

    def allows_step(self, spec: Spec, before: Spec) -> bool:
        start = self._image(before)
        old, new = self.abstract.plain(start), self.abstract.plain(self._image(spec))
        if old == new or new in (allowed := self.abstract.successors(start)):
            return True
        self._expect_same_types(new, [old, *allowed])
        because(f"The last step maps to a change that {self._name} does not allow.")
        because(f"Before: {self._text(old)}.")
        because(f"After: {self._text(new)}.")
        steps = [(name, x) for x, name in allowed.items() if x != old]
        if not steps:
            return because(f"{self._name} allows no change there.")
        return _list("Allowed:", (f"{name}, which gives {self._text(x, old)}" for name, x in steps))

    def _expect_same_types(self, image: State, allowed: Iterable[State]) -> None:
        """Refuses a mapped state that is wrong only in a type, as a frozenset for a set."""
        for state in (each for each in allowed if each.channels == image.channels):
            pairs = zip(self._fields(image), self._fields(state), strict=True)
            unlike = [(name, thaw(a), thaw(b)) for (name, a), (_, b) in pairs if a != b]
            if unlike and all(a == b for _, a, b in unlike):
                name, ours, theirs = unlike[0]
                raise SpecError(
                    f"{self._mapping.title} gives {name()} the value {ours!r}, where {self._name} "
                    f"has {theirs!r}. States are compared with their types, so use the same ones.",
                    self._mapping.location,
                )

    def _image(self, spec: Spec) -> State:
        """The abstract state that the mapping gives.

        A step property needs two for each step, so they are kept by what the mapping read. That of
        an audit is kept only if the audit has found nothing that it must still look into.
        """
        outer: Call = spec._call  # type: ignore[assignment]

        def run(view: View) -> State:
            image = self._map(type(outer)(outer.proxies, view, self._mapping, None))
            context = now.context
            if now.is_on and (now.exposed or context.new_functions or context.new_results):
                raise _Unsettled(image)
            return image

        is_audit = now.is_on and now.hides_roles
        images = self._images.setdefault(outer.proxies, ReadCache(_MOST_IMAGES))
        try:
            if now.is_on and (now.permuted or not is_audit):
                return run(outer.view)
            return images.result((is_audit, outer.proxies.dict_order), outer.view, run)
        except _Unsettled as unsettled:
            return cast(State, unsettled.args[0])

    def _map(self, outer: Call) -> State:
        abstract, spec = self.abstract, outer.spec()
        call = _MappingCall(outer, abstract, self._mapping)
        if (result := self._mapping.function(spec, call.spec())) is not None:
            call.fail(
                f"{self._mapping.title} returned {show(result)}, but a mapping returns nothing. "
                f"It sets the fields of the {self._name} that it is given."
            )
        effect = Effect(tuple(call.writes()), tuple(call.sends))
        outer.writes()  # which refuses any change to the concrete state
        if error := outer.error or call.error:
            raise error
        call.close()
        outer.close()
        state = apply(abstract.system, abstract.unset, {}, effect)
        assert state, "an abstract system has no bounds"
        for name, value in self._fields(state):
            if value is UNSET:
                call.fail(
                    f"{self._mapping.title} must set every field of {self._name}, "
                    f"but leaves out {name()}."
                )
        return state

    def _fields(self, state: State) -> Iterator[tuple[Callable[[], str], Frozen]]:
        """Yields each field but the ghosts. Its name is made on demand, as that tells ids apart."""
        system = self.abstract.system
        for at in range(system.partition_component):
            node = system.ids[at] if at < len(system.ids) else None
            for index, each in enumerate(system.fields(at)):
                if each.kind is not FieldKind.GHOST and not (node and index == CRASHED):
                    yield partial(_field_name, node, each.name), state.field(at, index)

    def _text(self, state: State, unlike: State | None = None) -> str:
        """A state as text, or only what it has that another lacks."""
        old = {name(): x for name, x in self._fields(unlike)} if unlike else {}
        parts = [
            f"{name()} = {show(thaw(x))}"
            for name, x in self._fields(state)
            if old.get(name(), UNSET) != x
        ]
        if state.channels != (unlike.channels if unlike else ()):
            ids, mail = self.abstract.system.ids, state.messages(object, None, None)
            sent = [f"{show(thaw(x))} from {ids[sender]} to {ids[to]}" for sender, to, x in mail]
            parts.append(f"in flight = {', '.join(sent) or 'nothing'}")
        return "; ".join(parts)


def _field_name(node: Id | None, name: str) -> str:
    return f"{node}'s {name}" if node else name


def _list(opening: str, texts: Iterable[str]) -> bool:
    for count, text in enumerate(texts):
        if count == _MOST_SHOWN:
            return because("There are more.")
        because(f"{opening} {text}.")
    return False


class _MappingCall(Call):
    """The call in which a mapping fills an abstract state. Its audit is that of the outer call."""

    def __init__(self, outer: Call, abstract: Abstraction, mapping: Method) -> None:
        super().__init__(abstract.proxies, abstract.unset, mapping, None)
        self._outer, self.is_step = outer, True

    def listed(self, items: T) -> T:
        return self._outer.listed(items)

    def store(self, value: Any, name: str) -> Frozen:
        return without_order(self._outer.store(value, name))

    def send(self, sender: Id, receivers: Iterable[Id], message: Message) -> None:
        note_change()  # The order of the sends may matter.
        super().send(sender, receivers, message)

    def _expect_step(self, what: str) -> None:
        if what != "send":
            self.fail(f"{self.method.title} calls {what}, but a mapping gives exactly one state.")
