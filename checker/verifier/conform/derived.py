"""Values that a log has and a spec has no field for, which a mapping derives from the state."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from checker.language.declare import Fairness, FieldKind, MethodKind
from checker.language.errors import Location, SpecError, explain, suggest_or_list
from checker.language.ids import Id
from checker.language.network import FrozenEnvelope
from checker.language.schema import Method
from checker.language.system import System
from checker.language.values import Frozen, snapshot, thaw
from checker.semantics.call import Call
from checker.semantics.ghosts import erase
from checker.semantics.proxies import Proxies
from checker.semantics.runner import call_reader
from checker.semantics.states import State
from checker.verifier.log.log_map import Declared


@dataclass(frozen=True, eq=False)
class DerivedValue(Method):
    """One function that a mapping gave to `derive`. Its `function` returns a frozen value."""

    def of_message(self, message: Frozen) -> Frozen:
        try:
            return self.function(thaw(erase(message)))
        except (Exception, SystemExit) as error:
            raise explain(error, self.title, self.source) from None

    def in_state(self, proxies: Proxies, state: State, node: Id | None) -> Frozen:
        view = _RealFields(proxies.system, state, node)
        value = call_reader(self, [Call(proxies, view, self, node)])
        if isinstance(value, SpecError):
            raise value
        return value


def at_line(error: SpecError, line: Location) -> SpecError:
    """Return an error from a derived value, with the line of the log that it was computed for."""
    return SpecError(f"At {line}: {error.message}", error.location)


DerivedValues = Callable[[type], Mapping[str, DerivedValue]]  # those of a class, by name


def derived_values(
    declared: Mapping[str, Mapping[str, Declared]], classes: list[type]
) -> DerivedValues:
    """Return the derived values of each of a spec's classes, and refuse those of any other.

    A class is known by its name, since a mapping may have loaded the spec's file a second time.
    """
    known = dict.fromkeys(base.__name__ for cls in classes for base in cls.__mro__[:-1])
    for owner in (each for each in declared if each not in known):
        where = next((each.where for each in declared[owner].values()), None)
        raise SpecError(f"The spec has no class {owner}.{suggest_or_list(owner, known)}", where)

    @cache
    def of(cls: type) -> dict[str, DerivedValue]:
        bases = (declared.get(base.__name__, {}) for base in reversed(cls.__mro__))
        return {name: _derived(cls, name, each) for own in bases for name, each in own.items()}

    return of


def _derived(cls: type, name: str, declared: Declared) -> DerivedValue:
    def frozen(subject: Any) -> Frozen:
        return snapshot(declared.value(subject))

    kind = MethodKind.INVARIANT  # It may read what a property may, and can change nothing.
    return DerivedValue(cls, name, kind, frozen, 1, Fairness.NONE, frozen, source=declared.where)


class _RealFields:
    """The view of what a program could have logged: no ghost, and for a node only its own state.

    The search follows each node alone, so it does not know anything else at the time of a line.
    """

    def __init__(self, system: System, state: State, node: Id | None) -> None:
        self._system, self._state, self._node = system, state, node

    def field(self, component: int, index: int) -> Frozen:
        system, node = self._system, self._node
        is_foreign = node and component != node._component and component < len(system.ids)
        if is_foreign or system.fields(component)[index].kind is FieldKind.GHOST:
            what = "belongs to another node" if is_foreign else "is a ghost"
            title = system.field_title(component, index)
            raise SpecError(f"A derived value cannot read {title}, which {what}.")
        return erase(self._state.field(component, index))

    def messages(self, kind: type, sender: int | None, to: int | None) -> list[FrozenEnvelope]:
        raise SpecError("A derived value cannot read the network.")
