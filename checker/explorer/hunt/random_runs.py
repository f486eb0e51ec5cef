"""The simulator's runs, as one more kind of partial search.

A run evaluates only the steps that it takes. So with many nodes it gets deep long before the kernel
has the tables for all the steps of each state.
"""

import itertools
from collections.abc import Callable, Collection
from random import Random

from checker.explorer.hunt.hunter import another
from checker.language.system import System
from checker.limits.watchdog import Watchdog
from checker.runs.replay import Violation
from checker.simulator.confirm import confirm
from checker.simulator.context import SharedContext
from checker.simulator.sampler import Failure, Sampler
from checker.simulator.shrink import shrunk

_STEPS = 2_000  # of the runs that count as one search


class RandomRuns:
    """Makes runs with varied weights. They stay in the first process, as their results do."""

    def __init__(self, like: System, names: Collection[str], seed: int, main: Watchdog) -> None:
        self._main, self._numbers = main, itertools.count()
        self._context = SharedContext(another(like), names, main.poll, takes_measures=False)
        self._sampler = Sampler(self._context, seed, None, "varied")
        self.states = 0  # that the latest search has visited

    def hunt(self, rng: Random, meanwhile: Callable[[], None]) -> Violation | None:
        """Raises SpecError, which has a run if some run reaches the error."""

        def poll() -> None:
            self._main.poll()
            meanwhile()

        self._context.poll, self.states = poll, 0
        while self.states < _STEPS:
            outcome = self._sampler.sample(next(self._numbers))
            if isinstance(outcome, Failure):
                self._context.poll = self._main.poll
                return confirm(shrunk(outcome), len(outcome.run.steps))
            self.states += outcome.steps + 1
        return None
