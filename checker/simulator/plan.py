"""What to simulate."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from checker.language.spec import Spec
from checker.language.system import System
from checker.simulator.context import SharedContext
from checker.simulator.options import Weights
from checker.simulator.sampler import Sampler


@dataclass(frozen=True)
class SimulationPlan:
    """All that a worker needs to make the same runs as any other."""

    spec: type[Spec]
    settings: Mapping[str, Any]
    bug: str | None
    properties: Collection[str]
    runs: int
    seed: int
    max_depth: int | None
    weights: Weights | None = None

    def system(self, swept: Mapping[str, Any]) -> System:
        return System(self.spec, {**self.settings, **swept}, self.bug)

    def sampler(self, swept: Mapping[str, Any], poll: Callable[[], None] = lambda: None) -> Sampler:
        context = SharedContext(self.system(swept), self.properties, poll)
        return Sampler(context, self.seed, self.max_depth, self.weights)
