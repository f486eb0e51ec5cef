"""What a check found, as data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from checker.language.errors import Location
from checker.runs.results import BaseResult, Counterexample, Model, Reading, StepCount
from checker.semantics.conjuncts import Conjunct


@dataclass(frozen=True)
class ReductionsUsed:
    """The reductions of a search. A field's default is for a checkpoint that lacks the field."""

    symmetric: tuple[str, ...] = ()  # the roles of which one order of nodes stood for all
    asymmetric: Mapping[str, str] = field(default_factory=dict)  # why each other role is not
    skips_loss: bool = False  # no loss was stored, and any number of them is covered
    rules: tuple[str, ...] = ()  # the reductions for messages and fields that saved anything
    unused: Mapping[str, str] = field(default_factory=dict)  # what kept each other one from it
    cleared: tuple[str, ...] = ()  # the dead fields, each with its condition

    @classmethod
    def read(cls, fields: Mapping[str, Any]) -> "ReductionsUsed":
        """The reductions whose fields have been through JSON."""
        tuples: Any = {name: tuple(x) if type(x) is list else x for name, x in fields.items()}
        return cls(**tuples)


@dataclass(frozen=True)
class SafetySearch:
    """A finished search for the safety properties alone, with reductions that the rest forbid."""

    states: int
    reductions: ReductionsUsed


@dataclass(frozen=True)
class Checkpoint:
    """What a check did with its checkpoint folder."""

    folder: str
    resumed: int | None = None  # the states in the checkpoint that the search went on from
    saved: int | None = None  # and in the last one that it wrote
    problem: str | None = None  # why the last attempt wrote none


@dataclass(frozen=True)
class ClusterUse:
    """What a search took of a cluster."""

    workers: int
    rounds: int
    traffic: int  # bytes of states that workers sent each other
    memory: int  # the sum of their peaks


@dataclass(frozen=True)
class Cost:
    """The time that a slow check has spent on one step or property, with its audits and traces."""

    name: str
    kind: str
    file: str
    line: int | None
    seconds: float
    share: float  # of the check's time
    evaluations: int
    causes: tuple[str, ...]  # each is slow_call, branches, orders, combinations or untraced
    why: str
    remedy: str

    def __str__(self) -> str:
        count = f"{self.evaluations:,} evaluation{'' if self.evaluations == 1 else 's'}"
        cost = f"{self.name} took {self.share:.0%} of the time, in {count}"
        return f"{Location(self.file, self.line)}: {cost}. {self.why} {self.remedy}"


@dataclass(frozen=True)
class HuntEffort:
    """What the partial searches of a hunt have done, beside the full one."""

    seed: int
    searches: int
    states: int  # that they visited, in all; many are counted more than once
    processes: int


@dataclass(frozen=True)
class Blocked:
    """The states in which one constraint was the first to be false, so that no step left them."""

    name: str
    states: int
    # For one of them, what the constraint read and which part of it was false.
    reads: tuple[Reading, ...] = ()
    conjuncts: tuple[Conjunct, ...] = ()


@dataclass(frozen=True)
class Start:
    """The end of a recorded run, from which a search went on."""

    files: tuple[str, ...]
    line: int | None
    steps: int  # of that run
    notes: tuple[str, ...]  # on how the files were read


@dataclass(frozen=True)
class SweepPoint:
    """The check of one combination of the swept settings."""

    settings: Mapping[str, Any]
    result: "Result | None"  # None if the time ran out before its turn


@dataclass(frozen=True)
class Result(BaseResult):
    """What `check` found."""

    spec: str
    counterexample: Counterexample | None
    model: Model
    search: str
    complete: bool  # every reachable state was explored
    states: int
    transitions: int
    depth: int
    constrained: int  # states that a constraint kept from being expanded
    ends: int  # terminal states, which only a fault or an external step can change
    stalls: int  # states that would be terminal, but for steps that a bound blocked
    steps: tuple[StepCount, ...]
    evaluations: int  # table entries that Python had to work out
    seconds: float
    memory: int
    threads: int  # that were used
    reductions: ReductionsUsed
    advice: tuple[str, ...] = ()  # why the model did not finish, and what to do
    costs: tuple[Cost, ...] = ()  # where the time went, if the check was slow and Python took much
    description: str = ""  # the first paragraph of the spec's docstring
    bug_description: str = ""
    uncalled: tuple[str, ...] = ()  # the methods that no step or property calls
    checkpoint: Checkpoint | None = None
    cluster: ClusterUse | None = None
    safety: SafetySearch | None = None  # if there is one, the other fields tell of the next search
    counterexamples: tuple[Counterexample, ...] = ()  # with `keep_going`, one for each property
    blocked: tuple[Blocked, ...] = ()
    hunt: HuntEffort | None = None  # the other fields tell of the full search
    start: Start | None = None  # the runs begin there, and the bounds count from there
    points: tuple[SweepPoint, ...] = ()  # the other fields tell of the one that decides the verdict
