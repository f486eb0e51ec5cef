"""What a simulation found, as data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from checker.runs.results import BaseResult, Counterexample, Model, StepCount


class Ending(StrEnum):
    """Why a run ended."""

    QUIET = "quiet"  # nothing more could happen
    DECLARED = "end_of_run"
    BOUND = "bound"
    TOO_LONG = "max_depth"


class Sample(NamedTuple):
    """One run that broke nothing. The counts are in the order of the system's labels."""

    ending: Ending
    steps: int
    values: Mapping[str, float]  # of the measures that had one
    reached: tuple[str, ...]  # witnesses
    fired: tuple[int, ...]
    cut_off: tuple[int, ...]


@dataclass(frozen=True)
class Summary:
    """One measure, over the runs in which it had a value."""

    name: str
    description: str
    count: int
    mean: float | None
    interval: tuple[float, float] | None  # 95% confidence, for the mean
    percentiles: Mapping[str, float]  # min, p5, p50, p95, p99 and max


@dataclass(frozen=True)
class Point:
    """The runs for one combination of the swept settings."""

    settings: Mapping[str, Any]
    model: Model
    max_depth: int
    endings: Mapping[Ending, int]
    measures: Mapping[str, Summary]
    samples: tuple[Sample, ...] = field(repr=False)


@dataclass(frozen=True)
class Simulation(BaseResult):
    """What `simulate` found. Its verdict is never `holds`."""

    spec: str
    counterexample: Counterexample | None
    seed: int
    runs: int  # that were made, a failing one included
    complete: bool  # they are all that were asked for
    steps: tuple[StepCount, ...]
    points: tuple[Point, ...]  # a counterexample belongs to the last
    description: str = ""
    bug_description: str = ""
    weights: str = "equal"  # or varied, from run to run

    @property
    def measures(self) -> Mapping[str, Summary]:
        """The measures of the last point, which without a sweep is the only one."""
        return self.points[-1].measures
