"""Lemmas, which are invariants that serve a proof, and advice on which proof needs which."""

import inspect
import sys
import typing
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple, overload

from checker.language.declare import Fairness, MethodKind, Predicate, kind_of
from checker.language.errors import Location, SpecError, caller, function_location
from checker.language.hints import parameter_type
from checker.language.schema import Method
from checker.language.spec import Node, Spec

_Uses = Sequence[str] | str | None
_GOALS = "__checker_goals__"


class ProofAdvice(NamedTuple):
    """Which lemmas the proof of one property may use, and how.

    If `names` is None, the proof is by induction and may use every lemma and invariant.
    """

    names: tuple[str, ...] | None = None
    is_consequence: bool = False  # it follows from them in any one state, with no induction
    location: Location | None = None


def _advice(uses: _Uses, follows_from: _Uses) -> ProofAdvice:
    if uses is not None and follows_from is not None:
        raise SpecError("Give uses or follows_from, not both.", caller())
    given = follows_from if uses is None else uses
    names = (given,) if isinstance(given, str) else given
    if names is not None and not (
        isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    ):
        raise SpecError('Name lemmas in quotes: uses=["first", "second"].', caller())
    return ProofAdvice(names if names is None else tuple(names), follows_from is not None, caller())


@overload
def lemma(predicate: Predicate, /) -> Predicate: ...
@overload
def lemma(
    *, uses: _Uses = None, follows_from: _Uses = None
) -> Callable[[Predicate], Predicate]: ...
def lemma(predicate: Any = None, /, *, uses: _Uses = None, follows_from: _Uses = None) -> Any:
    """An invariant that helps a proof: a method, or a function of the spec or of one node."""
    advice = _advice(uses, follows_from)

    def mark(function: Any) -> Any:
        if not inspect.isfunction(function) or kind_of(function):
            raise SpecError('Write @lemma or @lemma(uses=["name"]), alone on a function.', caller())
        if function.__name__ in sys._getframe(2 if predicate else 1).f_locals:
            raise SpecError(f"{function.__name__} is defined twice. Rename one.", caller())
        vars(function)["_checker_advice"] = advice
        return function

    return mark if predicate is None else mark(predicate)


def goal(spec: type[Spec], name: str, /, *, uses: _Uses = None, follows_from: _Uses = None) -> None:
    """Say which lemmas the proof of one of the spec's own properties needs."""
    if not (isinstance(spec, type) and issubclass(spec, Spec) and isinstance(name, str)):
        raise SpecError('Write goal(MySpec, "its_property", uses=["a_lemma"]).', caller())
    goals = sys._getframe(1).f_globals.setdefault(_GOALS, [])
    goals.append((spec, name, _advice(uses, follows_from)))


def advice_of(member: object) -> ProofAdvice | None:
    """The advice that `@lemma` attached to a function, or None if it is no lemma."""
    advice = vars(member).get("_checker_advice") if inspect.isfunction(member) else None
    return advice if isinstance(advice, ProofAdvice) else None


class Lemmas:
    """The lemmas and goals that some modules define, which may be about several specs."""

    def __init__(self, modules: Iterable[ModuleType], required: Location | None = None) -> None:
        self.modules = list(modules)
        scopes = [vars(module) for module in self.modules]
        found = (each for scope in scopes for each in scope.values() if advice_of(each))
        self._subjects = {function: _subject(function) for function in found}
        self._goals = [each for scope in scopes for each in scope.get(_GOALS, ())]
        if required and not any(map(advice_of, scopes[-1].values())) and _GOALS not in scopes[-1]:
            raise SpecError("It has no lemma. Mark a function with @lemma.", required)

    def add_to(self, owners: Sequence[tuple[type, list[Method]]]) -> None:
        """Adds the lemmas, as invariants, to the methods of the spec and of its nodes."""
        names = {each.name: each.function for _, methods in owners for each in methods}
        marked = set(names)
        for cls, methods in owners:
            for method in self._of(cls):
                known = names.setdefault(method.name, method.function)
                if method.name in marked or known is not method.function:
                    message = f"The spec already has something named {method.name}. Rename it."
                    raise SpecError(message, method.location)
                methods.append(method)

    def _of(self, cls: type) -> list[Method]:
        members = {name: each for base in cls.__mro__[::-1] for name, each in vars(base).items()}
        own = [each for each in members.values() if advice_of(each) and not kind_of(each)]
        beside = [each for each, subject in self._subjects.items() if issubclass(cls, subject)]
        return [_method(self._subjects.get(x, cls), x) for x in dict.fromkeys(own + beside)]

    def goals(self, spec: type[Spec]) -> dict[str, ProofAdvice]:
        return {name: advice for cls, name, advice in self._goals if issubclass(spec, cls)}


def _subject(function: Callable[..., Any]) -> type:
    """The class of the spec or node that a lemma outside a class is about."""
    inner = inspect.unwrap(function)
    where = partial(function_location, function)
    hint = parameter_type(inner, 0, where) if inner.__code__.co_argcount == 1 else None
    cls = typing.get_origin(hint) or hint
    if not (isinstance(cls, type) and issubclass(cls, Spec | Node)):
        raise SpecError(
            f"{function.__name__} must take one parameter, annotated with the class of the spec "
            "or of a node.",
            function_location(function),
        )
    return cls


def _method(owner: type, function: Callable[..., Any]) -> Method:
    if inspect.unwrap(function).__code__.co_argcount != 1:
        message = f"{function.__name__} is a lemma, so it takes (self)."
        raise SpecError(message, function_location(function))
    name, arity = function.__name__, 1
    return Method(owner, name, MethodKind.INVARIANT, function, arity, Fairness.NONE, function)
