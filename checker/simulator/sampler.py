"""Makes the run that a seed and a number stand for."""

import contextlib
import math
from functools import cached_property
from random import Random
from typing import NamedTuple

from checker.language.declare import MethodKind
from checker.simulator.branching import Rng
from checker.simulator.context import SharedContext
from checker.simulator.faults import has_faults, inject_fault
from checker.simulator.loops import fair_loop, long_wait
from checker.simulator.monitor import Failed
from checker.simulator.options import Weights
from checker.simulator.result import Ending, Sample
from checker.simulator.run import RandomRun, first_state
from checker.simulator.weights import VariedWeights

_PILOTS = 3
_EQUAL_EVERY = 4  # runs, of which one has equal weights, under which a loop is likeliest to be fair
_TYPICAL = 1_000  # steps, from which one pilot is enough
_LEAST_DEPTH, _DEPTH_FOR_A_NODE = 1_000, 100


class Failure(NamedTuple):
    """A run that failed, and the first state from which it can be played again."""

    start: RandomRun
    run: RandomRun
    cause: Failed | None  # None for a fair loop


class Sampler:
    """Makes runs. Each depends only on the seed and its number, so the order does not matter."""

    def __init__(
        self,
        context: SharedContext,
        seed: int,
        max_depth: int | None,
        weights: Weights | None = None,
    ) -> None:
        self.context, self._seed = context, seed
        usual = _LEAST_DEPTH + _DEPTH_FOR_A_NODE * len(context.system.ids)
        self.max_depth = usual if max_depth is None else max_depth
        # A measure is an average over the runs, which weights that vary would distort.
        self.weights: Weights = weights or ("equal" if context.measures else "varied")
        self._only_start: RandomRun | None = None

    def sample(self, number: int, keeps_steps: bool = False) -> Sample | Failure:
        """Makes one run. One that needs a closer look is made again, with its steps kept."""
        start, rng = self._start(number), self._rng("run", number)
        run = start.fork()
        run.keeps_steps = keeps_steps
        is_varied = self.weights == "varied" and number % _EQUAL_EVERY
        weights = VariedWeights(self.context.steps, rng) if is_varied else None
        try:
            ending = self._go(run, rng, self._usual_length if has_faults(run) else None, weights)
            for prop in self.context.measures:
                if prop.method.kind is MethodKind.MEASURE:
                    run.monitor.measure(prop)
        except Failed as cause:
            return Failure(start, run, cause) if keeps_steps else self.sample(number, True)
        if ending in (Ending.TOO_LONG, Ending.DECLARED) and long_wait(run) is not None:
            if not keeps_steps:
                return self.sample(number, True)
            if fair_loop(run):
                return Failure(start, run, None)
        reached = tuple(sorted(run.monitor.reached))
        counts = run.counters.counts(self.context.steps.labels)
        return Sample(ending, run.counters.steps, run.monitor.values, reached, *counts)

    def _rng(self, *purpose: object) -> Rng:
        """A generator for one purpose. Python keeps `random()` the same in every release."""
        return Random(repr((self._seed, *purpose))).random

    def _start(self, number: object) -> RandomRun:
        if self._only_start:
            return self._only_start
        start = first_state(self.context, self._rng("start", number))
        start.examine_first_state(self._rng("look"))
        if not any(effect.choices for effect in start.setup):
            self._only_start = start
        return start

    @cached_property
    def _usual_length(self) -> int:
        """The length of a run without faults, over which faults are to be spread."""
        runs = [self._start(f"pilot {number}").fork() for number in range(_PILOTS)]
        for number, run in enumerate(runs):
            run.keeps_steps = False
            with contextlib.suppress(Failed):
                self._go(run, self._rng("pilot", number), None)
            if run.counters.steps > _TYPICAL:
                break
        return max(run.counters.steps for run in runs)

    def _go(
        self,
        run: RandomRun,
        rng: Rng,
        usual_length: int | None,
        weights: VariedWeights | None = None,
    ) -> Ending:
        awake, counters, monitor = run.enabled.awake, run.counters, run.monitor
        if run.failure:
            raise run.failure
        faults_from = 0
        while not monitor.stop:
            self.context.poll()
            run.check_quiescence()
            if awake and counters.steps >= self.max_depth:
                run.check_last_state()
                return Ending.TOO_LONG
            may_inject = counters.steps < self.max_depth and (
                counters.steps >= faults_from or not awake
            )
            if usual_length is not None and may_inject:
                faults_from = counters.steps + 1  # one chance for each step, not for each draw
                if inject_fault(run, usual_length, rng):
                    continue
            if not awake:
                return Ending.BOUND if run.enabled.blocked else Ending.QUIET
            # A draw that finds its step disabled takes time too, so sleepers need no share.
            counters.clock -= math.log(1 - rng()) / len(awake)
            step = run.try_one(weights.draw(awake) if weights else int(rng() * len(awake)), rng)
            if weights and step:
                weights.note(step)
        if monitor.stop is MethodKind.CONSTRAINT:
            return Ending.BOUND
        run.check_last_state()
        return Ending.DECLARED
