"""A Hypothesis strategy for the runs of a spec."""

import itertools
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from checker.api import AnySpec, system_of
from checker.audit.caching import CachingRunner
from checker.language.errors import SpecError
from checker.language.keywords import takes_settings
from checker.language.system import System
from checker.loader import spec_class
from checker.report.steps import run_lines
from checker.runs import run as described
from checker.runs.run import describe_run, states_along
from checker.runs.shrink import Path, nearest
from checker.runs.walk import enabled_steps, random_walk
from checker.semantics.states import State, initial_states
from checker.semantics.steps import Steps

if TYPE_CHECKING:
    from hypothesis.strategies import DrawFn, SearchStrategy

_MOST_STARTS = 10_000
_KEPT = 200  # about one step in so many is left out of a fresh run


@dataclass(frozen=True, repr=False)
class Run(described.Run):
    """A random run of a spec: its `steps`, and its `states` at the start and after each step."""

    settings: Mapping[str, Any]
    start: State = field(compare=False)
    path: Path = field(compare=False)

    def __repr__(self) -> str:
        return "\n".join([f"a run of length {len(self.steps)}", *run_lines(self)])

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        """Print the run when Hypothesis shows a failing example."""
        printer.text(f"{self!r}\n")


@takes_settings
def runs(
    spec: AnySpec,
    /,
    *,
    max_steps: int = 50,
    bug: str | None = None,
    settings: Mapping[str, Any] | None = None,
    **short: Any,
) -> "SearchStrategy[Run]":
    """Return a Hypothesis strategy for the runs that `check` would explore, faults included."""
    return Walker(system_of(spec_class(spec, "runs"), bug, settings, short), max_steps).strategy()


class Walker:
    """Draws random runs of one system, in a form that Hypothesis can shrink."""

    def __init__(self, system: System, max_steps: int) -> None:
        if not (type(max_steps) is int and max_steps > 0):
            raise SpecError(f"max_steps must be a whole number from 1, not {max_steps!r}.")
        self.system, self.steps, self._most = system, Steps(CachingRunner(system)), max_steps
        self._starts = list(itertools.islice(initial_states(self.steps), _MOST_STARTS))
        self._enabled = lru_cache(10_000)(partial(enabled_steps, self.steps))
        self._walk: Callable[[int], tuple[State, Path]] = lru_cache(100)(self._seeded_walk)

    def strategy(self) -> "SearchStrategy[Run]":
        try:
            from hypothesis import strategies as st
        except ImportError:
            raise SpecError("Drawing runs needs Hypothesis: pip install hypothesis.") from None

        return st.composite(self._draw)(st.integers(0, 2**32), st.sampled_from(range(_KEPT)))

    def run(self, start: State, path: Path) -> Run:
        run = describe_run(self.system, start, path)
        return Run(**vars(run), settings=self.system.values, start=start, path=path)

    def _draw(
        self, draw: "DrawFn", seeds: "SearchStrategy[int]", keeps: "SearchStrategy[int]"
    ) -> Run:
        """Draw a seed for a random walk, and then for each of its steps whether to keep it.

        So Hypothesis shrinks a run by leaving steps out, while the others keep their meaning.
        """
        start, walk = self._walk(draw(seeds))
        path: Path = []
        for old in [step for step in walk if draw(keeps)]:
            alike = self._enabled(states_along(start, path[-1:])[-1]).get((old.label, old.node), ())
            if usable := [each for each in alike if not each.effect.error]:
                path.append(nearest(usable, old))
        return self.run(start, path)

    def _seeded_walk(self, seed: int) -> tuple[State, Path]:
        rng = random.Random(seed)
        start = rng.choice(self._starts)
        length = min(rng.randint(1, 2 * self._most), self._most)
        path: Path = []
        for transition in itertools.islice(random_walk(start, self._enabled, rng), length):
            path.append(transition)
            if error := transition.effect.error:
                error.run = describe_run(self.system, start, path)
                raise error
        return start, path
