"""The conjectures of a proof: a system's invariants, step properties and lemmas."""

from collections.abc import Collection
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from checker.language.declare import SAFETY, MethodKind, kind_of
from checker.language.errors import SpecError, suggest_or_list
from checker.language.lemmas import ProofAdvice, advice_of
from checker.language.system import Property, System
from checker.prover.result import NO_EXCEPTION


@dataclass(frozen=True)
class Conjecture:
    """A property or a lemma to prove, with the user's advice on which lemmas its proof needs."""

    name: str
    properties: tuple[Property, ...]  # one for each node at the default size, or one for the system
    advice: ProofAdvice
    is_lemma: bool
    is_declared: bool = False  # it is a lemma that states a declared type

    @property
    def is_invariant(self) -> bool:
        return any(prop.method.kind is MethodKind.INVARIANT for prop in self.properties)


def conjectures(system: System, declared: Collection[str] = ()) -> dict[str, Conjecture]:
    """All the conjectures by name: first the lemmas, then the properties, then `no_exception`."""
    properties: dict[str, list[Property]] = {}
    for prop in system.properties:
        if prop.method.kind in SAFETY:
            properties.setdefault(prop.name, []).append(prop)
    goals = system.lemmas.goals(system.spec) if system.lemmas else {}
    found = {}
    for name, each in properties.items():
        method = each[0].method
        own = advice_of(method.function)
        is_lemma = own is not None and not kind_of(method.function)
        found[name] = Conjecture(
            name, tuple(each), goals.get(name) or own or ProofAdvice(), is_lemma, name in declared
        )
    for name, advice in goals.items():
        if name not in (*found, NO_EXCEPTION):
            hint = suggest_or_list(name, found)
            raise SpecError(f"There is no safety property {name}.{hint}", advice.location)
    if NO_EXCEPTION in found:
        message = f"{NO_EXCEPTION} is the name of the property that no step raises. Rename it."
        raise SpecError(message, found[NO_EXCEPTION].properties[0].method.location)
    found[NO_EXCEPTION] = Conjecture(
        NO_EXCEPTION, (), goals.get(NO_EXCEPTION, ProofAdvice()), False
    )
    _expect_sound_advice(found)
    return dict(sorted(found.items(), key=lambda x: (not x[1].is_declared, not x[1].is_lemma)))


def _expect_sound_advice(found: dict[str, Conjecture]) -> None:
    """Refuses advice that names no invariant, or that would make a proof circular."""
    invariants = [name for name, each in found.items() if each.is_invariant]
    for each in found.values():
        for name in each.advice.names or ():
            if name not in invariants:
                hint = suggest_or_list(name, invariants)
                message = f"There is no lemma or invariant {name}.{hint}"
                raise SpecError(message, each.advice.location)
        if each.advice.is_consequence and not each.is_invariant:
            message = (
                f"{each.name} is about a step, so it cannot follow from one state. Write uses=."
            )
            raise SpecError(message, each.advice.location)
    drawn = {n: each.advice.names or () for n, each in found.items() if each.advice.is_consequence}
    try:
        TopologicalSorter(drawn).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise SpecError(
            f"follows_from goes round in a circle: {' -> '.join(cycle)}. "
            "Prove one of them by induction, with uses=.",
            found[cycle[0]].advice.location,
        ) from None
