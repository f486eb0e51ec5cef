"""The result of a proof, as data."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from checker.explorer.result import Result
from checker.language.ids import Id
from checker.runs.results import BaseResult, PropertyResult, Reading
from checker.runs.run import Run, Step
from checker.runs.snapshots import Snapshot
from checker.semantics.conjuncts import Conjunct

NO_EXCEPTION = "no_exception"  # the conjecture that no step raises
INFERRED = "inferred"  # the kind of a lemma that no user wrote
START = "the start"  # the step of an obligation about the initial states


class Status(StrEnum):
    """The outcome of one obligation."""

    PROVED = "proved"
    FAILED = "failed"  # with a counterexample to induction that was replayed in Python
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class CounterexampleToInduction:
    """A state in which the lemmas hold, and a step that breaks one. It may be unreachable."""

    claim: str  # the name of the property or lemma
    settings: Mapping[str, Any]
    before: Snapshot | None = None  # None for an initial state, and for follows_from
    step: Step | None = None
    after: Snapshot | None = None  # None if the step raises
    node: Id | None = None  # where a node's own property fails
    notes: tuple[str, ...] = ()  # what the property said of its failure, or the exception
    reads: tuple[Reading, ...] = ()  # the values that made the property false
    run: Run | None = None  # the step as a run of its own
    excluded_by: tuple[str, ...] = ()  # the dropped lemmas that are false before the step
    conjuncts: tuple[Conjunct, ...] = ()  # the parts of the property that made it false


@dataclass(frozen=True)
class Obligation:
    """One verification condition and its outcome: that one step preserves one property or lemma."""

    claim: str  # the name of the property or lemma
    step: str
    status: Status
    seconds: float = 0.0
    attempts: int = 0  # 0 if the step cannot change what the property reads
    note: str | None = None
    failure: CounterexampleToInduction | None = None
    without: tuple[str, ...] = ()  # the dropped lemmas that its first proof assumed


@dataclass(frozen=True)
class ProofCoverage:
    """The sizes, parameters, network and faults that the verdict is about, in words."""

    roles: Mapping[str, str]
    parameters: Mapping[str, str]
    fixed: tuple[str, ...]  # the roles and parameters that were given
    network: str
    faults: tuple[str, ...]
    lifted: tuple[str, ...]  # the bounds that the proof ignores
    assumptions: tuple[str, ...]


class Ending(StrEnum):
    """Why the inference of lemmas ended."""

    PROVED = "proved"
    NO_PROOF = "no proof in these families"
    OUT_OF_TIME = "out of time"
    GAVE_UP = "Z3 gave up"
    FALSE = "a random run breaks a property"


@dataclass(frozen=True)
class Inference:
    """What the inference of lemmas did."""

    ending: Ending
    source: str  # the lemmas that were proved, as Python
    counterexample: Obligation | None  # to induction, which no candidate lemma excludes
    seconds: float


@dataclass(frozen=True)
class Proof(BaseResult):
    """What `prove` found."""

    spec: str
    lemmas: tuple[PropertyResult, ...]  # those that hold are the largest inductive subset
    not_covered: tuple[str, ...]  # liveness and deadlock
    obligations: tuple[Obligation, ...]
    coverage: ProofCoverage
    searched: tuple[str, ...]  # where the explorer looked for a real run
    violation: Result | None  # the check that found one
    inference: Inference | None  # None if none was needed or wanted
    # If properties were named: those that are not proved, and the lemmas that they lack.
    blocking: tuple[str, ...] | None
    refusals: tuple[str, ...]  # every construct outside the subset
    no_exception: bool  # it is proved; otherwise the rest is of runs up to the first exception
    solver: str
    seed: int
    seconds: float
