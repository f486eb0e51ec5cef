"""What the engines' results have in common: verdicts, counterexamples and the model checked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from checker.language.declare import LIVENESS, FieldKind
from checker.language.ids import Id
from checker.language.schema import BUILT_IN
from checker.language.spec import Envelope
from checker.language.system import Property
from checker.runs.run import Run
from checker.semantics.conjuncts import Conjunct
from checker.semantics.steps import FAULTS, Label, Steps


class Verdict(StrEnum):
    """The outcome of a command or of one property. The order gives the exit status."""

    HOLDS = "holds"
    VIOLATED = "violated"
    ERROR = "error"
    INCONCLUSIVE = "inconclusive"

    @property
    def exit_status(self) -> int:
        return list(Verdict).index(self)


@dataclass(frozen=True)
class PropertyResult:
    """The verdict on one property."""

    name: str
    kind: str  # the name of its decorator
    description: str
    verdict: Verdict
    run: Run | None = None  # that reaches a witness
    note: str | None = None  # what limits the verdict, or why there is none


@dataclass(frozen=True)
class BaseResult:
    """What every command's result has. It is true only if the verdict is `holds`.

    So `assert check(...)` means what it says.
    """

    verdict: Verdict
    spec: str | None
    bug: str | None
    reason: str | None  # why the verdict is inconclusive
    properties: tuple[PropertyResult, ...]

    def __bool__(self) -> bool:
        return self.verdict is Verdict.HOLDS


def violated(properties: Iterable[PropertyResult]) -> list[str]:
    return [each.name for each in properties if each.verdict is Verdict.VIOLATED]


@dataclass(frozen=True)
class Reading:
    """A value that a property read."""

    node: Id | None  # None for a shared field, or for the messages in flight
    field: str
    value: Any
    is_before: bool = False  # a step property read it of the state before the step


@dataclass(frozen=True)
class Counterexample(Run):
    """A replayed run that breaks a property. It is empty for a witness that no run reaches."""

    property: str
    node: Id | None  # where a node's own property fails
    notes: tuple[str, ...] = ()  # what the property said of its failure
    loop: int | None = None  # the steps from this index on repeat for ever; there may be none
    waiting: tuple[Id, ...] = ()  # the nodes that wait for ever, in a loop or a deadlock
    down: tuple[Id, ...] = ()  # those that stay crashed meanwhile
    is_split: bool = False  # a partition lasts meanwhile
    undelivered: tuple[Envelope[Any], ...] = ()  # messages that are never taken meanwhile
    neglected: tuple[str, ...] = ()  # steps that could happen in the loop, but are not fair
    is_deadlock: bool = False
    reads: tuple[Reading, ...] = ()  # what the property read where it failed
    causes: tuple[int, ...] = ()  # the indexes of the steps that the failure depends on
    shrunk_from: int | None = None  # the length of the run that the search found, if it was longer
    is_shortest: bool = False  # a search has shown that no shorter run breaks the property
    conjuncts: tuple[Conjunct, ...] = ()  # the parts of the property that made it false


@dataclass(frozen=True)
class StepCount:
    """How often one kind of step was taken, and how often a bound blocked it."""

    name: str
    kind: str
    fired: int
    cut_off: int  # by a budget or a full channel


@dataclass(frozen=True)
class Model:
    """The sizes, bounds, network and faults that a verdict is about."""

    roles: Mapping[str, int]
    parameters: Mapping[str, Any]
    budgets: Mapping[str, int]
    constraints: tuple[str, ...]
    network: str
    capacity: int | None
    loss: int
    crashes: int
    recovery: bool
    partitions: int
    fairness: Mapping[str, str]  # weak, strong or none for each step, if liveness is checked


def step_count(label: Label, fired: int, cut_off: int) -> StepCount:
    # A fault with no budget left is not news.
    return StepCount(str(label), label.kind, fired, 0 if label.kind in FAULTS else cut_off)


def model_of(steps: Steps, properties: Sequence[Property]) -> Model:
    system = steps.system

    def values(kind: FieldKind) -> dict[str, Any]:
        own = (each for each in system.settings.values() if each.name not in BUILT_IN)
        return {each.name: system.values[each.name] for each in own if each.kind is kind}

    labels = steps.labels if any(prop.method.kind in LIVENESS for prop in properties) else []
    return Model(
        roles={role.name: len(role.ids) for role in system.roles},
        parameters=values(FieldKind.PARAMETER),
        budgets=values(FieldKind.BUDGET),
        constraints=tuple(dict.fromkeys(prop.name for prop in system.constraints)),
        fairness={str(label): label.fairness.name.lower() for label in labels},
        **{name: system.values[name] for name in BUILT_IN},
    )
