"""The declarations in the body of a spec's classes: kinds of field, and decorators of methods.

These only record what was declared. `schema` and `methods` read them when a spec is about to run.
"""

import inspect
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, IntEnum
from typing import Any, Literal, TypeAlias, TypeVar, cast, get_args, get_origin

from checker.language.errors import SpecError, caller

T = TypeVar("T")
StepFunction = TypeVar("StepFunction", bound=Callable[..., None])
FairFunction = TypeVar("FairFunction", bound=Callable[..., Awaitable[None] | None])
Predicate = TypeVar("Predicate", bound=Callable[..., bool])
Quantity = TypeVar("Quantity", bound=Callable[..., float | None])
Implication = TypeVar("Implication", bound=Callable[..., tuple[bool, bool]])
# Restates some declarations of a `System` as plain fields, steps and properties; see `derived`.
Expansion: TypeAlias = Callable[[Any], None]


class FieldKind(Enum):
    """How a field is declared. Each value but `plain` is the name of the function that does it."""

    PLAIN = "plain"
    GHOST = "ghost"
    VOLATILE = "volatile"
    SHARED = "shared"
    PARAMETER = "param"
    ROLE = "role"
    BUDGET = "budget"
    HISTORY = "linearizable"


@dataclass(frozen=True)
class Declaration:
    """What `param`, `role`, `ghost` and the like leave in a class body in place of a value."""

    kind: FieldKind
    default: Any
    help: str = ""
    min: float | None = None
    max: float | None = None
    can_crash: bool = True
    limit: float | None = None
    expansion: Expansion | None = None
    is_urgent: bool = False  # of a timer

    @property
    def declarer(self) -> str:
        """The name of the function that made it."""
        return "timer" if self.kind is FieldKind.PLAIN else self.kind.value


def ghost(default: T) -> T:
    """A field of history, for properties. It survives crashes and may not steer the protocol."""
    return cast(T, Declaration(FieldKind.GHOST, default))


def volatile(default: T) -> T:
    """A node's field that a crash resets to this default."""
    if isinstance(default, Declaration) and default.kind is FieldKind.PLAIN:  # a timer
        return cast(T, replace(default, kind=FieldKind.VOLATILE))
    return cast(T, Declaration(FieldKind.VOLATILE, default))


def shared(default: T) -> T:
    """A spec's field that every step can read and change."""
    return cast(T, Declaration(FieldKind.SHARED, default))


def param(
    default: T,
    help: str = "",
    *,
    min: float | None = None,
    max: float | None = None,
    limit: float | None = None,
) -> T:
    """A constant of a spec, which a flag of the same name can set.

    A proof assumes `min` and `max`. `limit` is a maximum for the flag alone.
    """
    return cast(T, Declaration(FieldKind.PARAMETER, default, help, min, max, limit=limit))


def role(
    size: int | Callable[[Any], int],
    help: str = "",
    *,
    min: int = 1,
    max: int | None = None,
    can_crash: bool = True,
) -> Any:
    """A number of nodes of one class. A flag of the same name sets that number.

    The size may instead be a function of the spec's parameters: `role(lambda spec: 2**spec.bits)`.
    """
    return Declaration(FieldKind.ROLE, size, help, min, max, can_crash)


def budget(total: int, help: str = "") -> Any:
    """How often something may happen in one run, among all nodes. A flag sets the total."""
    return Declaration(FieldKind.BUDGET, total, help, min=0)


MARKED = "__checker_marked__"  # in a class body: the functions that were given a kind in it


class MethodKind(Enum):
    """What a decorator makes of a method. Each value is the name of that decorator."""

    __hash__ = object.__hash__  # Enum's own is written in Python, and every call of a step uses it

    ACTION = "action"
    JOINT = "joint"
    HANDLER = "on"
    INITIAL = "initial"
    INITIAL_CONDITION = "initial_condition"
    PROCESS = "process"
    REFINES = "refines"
    RECOVER = "on_recover"
    INVARIANT = "invariant"
    STEP_PROPERTY = "step_property"
    WITNESS = "witness"
    CONSTRAINT = "constraint"
    EXTERNAL = "external"
    SEND = "on_send"
    PROPER_END = "proper_end"
    CRITICAL = "critical_section"
    EVENTUALLY = "eventually"
    EVENTUALLY_ALWAYS = "eventually_always"
    LEADS_TO = "leads_to"
    MEASURE = "measure"
    MILESTONE = "milestone"
    END_OF_RUN = "end_of_run"


SAFETY = (MethodKind.INVARIANT, MethodKind.STEP_PROPERTY)
LIVENESS = (MethodKind.EVENTUALLY, MethodKind.EVENTUALLY_ALWAYS, MethodKind.LEADS_TO)
MEASURES = (MethodKind.MEASURE, MethodKind.MILESTONE)


class Fairness(IntEnum):
    """The fairness that liveness assumes of a step: none, weak (`@fair`) or strong."""

    NONE = 0
    WEAK = 1
    STRONG = 2

    __hash__ = int.__hash__


def fairness_of(member: object) -> Fairness | None:
    """The fairness that a decorator gave this very function, if any did."""
    fairness = getattr(member, "_checker_fairness", None)
    return fairness if isinstance(fairness, Fairness) else None


def kind_of(member: object) -> MethodKind | None:
    """The kind that a decorator gave this very function, if any did."""
    kind = getattr(member, "_checker_mark", None)
    return kind if isinstance(kind, MethodKind) else None


def expansion_of(member: object) -> Expansion | None:
    """The expansion that a decorator gave this very function, if any did."""
    return getattr(member, "_checker_expansion", None)


def domains_of(member: object) -> tuple[Any, ...] | None:
    """What `for_each` gave this very function, if it has that decorator."""
    return getattr(member, "_checker_domains", None)


def mark(function: T, kind: MethodKind, expansion: Expansion | None = None) -> T:
    """Records a method's kind, and refuses a decorator that would have no effect."""
    if not inspect.isfunction(function):
        raise SpecError(f"@{kind.value} goes directly on a method, without arguments.", caller())
    name, scope = function.__name__, sys._getframe(2).f_locals
    if "__qualname__" not in scope and function.__qualname__ == name:
        raise SpecError(f"{name} is outside a class, so @{kind.value} has no effect.", caller())
    if "__qualname__" in scope and name in scope:
        raise SpecError(f"{name} is defined twice in this class. Rename one.", caller())
    if other := kind_of(function):
        raise SpecError(f"{name} cannot be both @{kind.value} and @{other.value}.", caller())
    vars(function)["_checker_mark"] = kind
    if expansion:
        vars(function)["_checker_expansion"] = expansion
    if "__qualname__" in scope:  # so that `methods` can tell if a later definition hides it
        scope[MARKED] = (*scope.get(MARKED, ()), function)
    return function


def action(step: StepFunction) -> StepFunction:
    """A step that can happen at any time that its `require` calls allow, such as a timeout."""
    return mark(step, MethodKind.ACTION)


def external(step: StepFunction) -> StepFunction:
    """An action that nobody can count on, such as a request: never fair, nor an end to deadlock."""
    return mark(step, MethodKind.EXTERNAL)


def joint(step: StepFunction) -> StepFunction:
    """An action that may read and change other nodes and shared state, all at once."""
    return mark(step, MethodKind.JOINT)


def on(step: StepFunction) -> StepFunction:
    """A step that takes a message. The annotation of its first parameter says which."""
    return mark(step, MethodKind.HANDLER)


def initial(step: StepFunction) -> StepFunction:
    """Runs once, before the first step, to set fields. `choose` makes several initial states."""
    return mark(step, MethodKind.INITIAL)


def initial_condition(predicate: Predicate) -> Predicate:
    """Keeps only the initial states in which it is true. It is tested after all @initial steps."""
    return mark(predicate, MethodKind.INITIAL_CONDITION)


def for_each(
    *domains: Iterable[Any] | Callable[[Any], Iterable[Any]],
) -> Callable[[StepFunction], StepFunction]:
    """Gives an action parameters: for each one, its values or a function of `self` that gives them.

    If the action is fair, it is fair for each combination of values.
    """
    if not domains or not all(isinstance(x, Iterable) or _is_rule(x) for x in domains):
        example = "@for_each(range(2)) or @for_each(lambda self: self.others)"
        raise SpecError(f"Give for_each the values of each parameter: {example}.", caller())
    kept = tuple(map(_reusable, domains))

    def attach(step: StepFunction) -> StepFunction:
        if not inspect.isfunction(step) or domains_of(step):
            raise SpecError("@for_each goes on an action, once.", caller())
        vars(step)["_checker_domains"] = kept
        return step

    return attach


def _reusable(domain: Any) -> Any:
    """A domain in a form that can be gone through again, and is callable only if it is a rule."""
    if get_origin(domain) is Literal:
        return get_args(domain)
    is_spent_or_callable: bool = isinstance(domain, Iterator | type)
    return tuple(domain) if is_spent_or_callable else domain


def _is_rule(domain: object) -> bool:
    """Whether this is a function of `self` alone, and no method that `for_each` was put on."""
    return inspect.isfunction(domain) and domain.__code__.co_argcount == 1


def on_recover(step: StepFunction) -> StepFunction:
    """Runs as part of a node's recovery from a crash."""
    return mark(step, MethodKind.RECOVER)


def on_send(hook: StepFunction) -> StepFunction:
    """Runs for each message that the node sends, to keep ghost history. Takes `msg` and `to`."""
    return mark(hook, MethodKind.SEND)


def _set_fairness(step: T, fairness: Fairness, name: str) -> T:
    if not inspect.isfunction(step) or fairness_of(step):
        raise SpecError(f"@{name} goes on a step, once, without arguments.", caller())
    vars(step)["_checker_fairness"] = fairness
    return step


def fair(step: FairFunction) -> FairFunction:
    """For liveness: if the step stays enabled on a node, it happens. Handlers already are fair."""
    return _set_fairness(step, Fairness.WEAK, "fair")


def strongly_fair(step: FairFunction) -> FairFunction:
    """For liveness: if the step is enabled again and again, even with gaps, it happens."""
    return _set_fairness(step, Fairness.STRONG, "strongly_fair")


def invariant(predicate: Predicate) -> Predicate:
    """Must be true in every reachable state."""
    return mark(predicate, MethodKind.INVARIANT)


def step_property(predicate: Predicate) -> Predicate:
    """Must be true across every step. Takes `before`; `self` is the state after."""
    return mark(predicate, MethodKind.STEP_PROPERTY)


def witness(predicate: Predicate) -> Predicate:
    """Must be true in some reachable state, which shows that a pass is not vacuous."""
    return mark(predicate, MethodKind.WITNESS)


def constraint(predicate: Predicate) -> Predicate:
    """Bounds the model: a state where this is false is checked, but no step leaves it."""
    return mark(predicate, MethodKind.CONSTRAINT)


def proper_end(predicate: Predicate) -> Predicate:
    """Says what a valid end state is: it must be true in every terminal state.

    Declaring one checks the property `no_deadlock`.
    """
    return mark(predicate, MethodKind.PROPER_END)


def critical_section(predicate: Predicate) -> Predicate:
    """True while a node holds the lock. `verify` then judges exclusion by happened-before."""
    return mark(predicate, MethodKind.CRITICAL)


def eventually(predicate: Predicate) -> Predicate:
    """Must become true at some point of every fair run."""
    return mark(predicate, MethodKind.EVENTUALLY)


def eventually_always(predicate: Predicate) -> Predicate:
    """Must become true and stay true in every fair run."""
    return mark(predicate, MethodKind.EVENTUALLY_ALWAYS)


def leads_to(implication: Implication) -> Implication:
    """Returns (trigger, goal). In every fair run the goal comes with or after each trigger."""
    return mark(implication, MethodKind.LEADS_TO)


def measure(quantity: Quantity) -> Quantity:
    """A number that `simulate` takes at the end of each run, or None. May take `run: RunStats`."""
    return mark(quantity, MethodKind.MEASURE)


def milestone(quantity: Quantity) -> Quantity:
    """A measure that is taken in the first state of a run where it is not None."""
    return mark(quantity, MethodKind.MILESTONE)


def end_of_run(predicate: Predicate) -> Predicate:
    """A simulated run stops once this is true. For protocols that never fall silent."""
    return mark(predicate, MethodKind.END_OF_RUN)
