"""One simulation from start to end: the runs of each point, and the first that fails."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from checker.language.declare import MethodKind
from checker.language.system import Property
from checker.limits.interrupts import Interrupted
from checker.limits.options import Options as Limits
from checker.limits.watchdog import Progress, Watchdog
from checker.runs.replay import Violation
from checker.runs.results import Model, PropertyResult, Verdict, model_of, step_count
from checker.semantics.steps import Label
from checker.simulator.confirm import confirm
from checker.simulator.plan import SimulationPlan
from checker.simulator.pool import PoolFactory, Settings, Workers, outcomes
from checker.simulator.result import Point, Sample, Simulation
from checker.simulator.sampler import Failure
from checker.simulator.shrink import shrunk
from checker.simulator.summary import summarise


@dataclass
class _Batch:
    """The runs of one point, without what it took to make them."""

    swept: Settings
    model: Model
    max_depth: int
    labels: list[Label]
    measures: list[Property]
    samples: list[Sample] = field(default_factory=list)
    failing: list[tuple[Sequence[int], Sequence[int]]] = field(default_factory=list)  # its counts


class Simulator:
    """Makes the runs of a plan, point by point, until one fails or a limit is reached."""

    def __init__(self, plan: SimulationPlan, limits: Limits) -> None:
        self._plan, self._watchdog = plan, Watchdog(limits)
        self._batches: list[_Batch] = []
        self._violation: Violation | None = None

    def run(
        self,
        name: str,
        points: Sequence[Settings],
        start_pool: PoolFactory,
        report: Callable[[Progress], None] | None,
    ) -> Simulation:
        for swept in points[1:]:  # a bad setting is refused before the work
            self._plan.system(swept)
        self._begin(points[0])
        stopped = self._watchdog.run_within_limits(
            lambda: self._work(points, start_pool(self._watchdog.poll)), report
        )
        result = self._conclude(name, stopped)
        if self._watchdog.interrupted:
            raise Interrupted(result)
        return result

    def _begin(self, swept: Settings) -> None:
        self._sampler = sampler = self._plan.sampler(swept, self._watchdog.poll)
        steps, context = sampler.context.steps, sampler.context
        model = model_of(steps, context.properties)
        self._batches.append(
            _Batch(swept, model, sampler.max_depth, steps.labels, context.measures)
        )

    def _work(self, points: Sequence[Settings], workers: Workers | None) -> None:
        for at, swept in enumerate(points):
            if at:
                self._begin(swept)
            failure = self._sample(swept, workers)
            self._sampler.context.auditor.program.outside.compare()
            if failure:
                self._batches[-1].failing.append(
                    failure.run.counters.counts(self._batches[-1].labels)
                )
                self._violation = confirm(shrunk(failure), len(failure.run.steps))
                return

    def _sample(self, swept: Settings, workers: Workers | None) -> Failure | None:
        for outcome in outcomes(self._sampler, swept, self._plan.runs, workers):
            if isinstance(outcome, Failure):
                return outcome
            self._batches[-1].samples.append(outcome)
            self._watchdog.runs += 1
        return None

    def _conclude(self, name: str, stopped: str | None) -> Simulation:
        """The result so far. It reads everything once, as an abandoned thread may still run."""
        violation, batches, context = self._violation, list(self._batches), self._sampler.context
        points = tuple(map(_point, batches))
        samples = [sample for point in points for sample in point.samples]
        reached = Counter(witness for sample in samples for witness in sample.reached)
        properties = {prop.name: prop for prop in context.properties}.values()
        bug = context.system.bug
        if stopped and batches[-1].failing:
            stopped = f"the next run seems to fail, and {stopped} before that was confirmed"
        return Simulation(
            verdict=Verdict.VIOLATED if violation else Verdict.INCONCLUSIVE,
            spec=name,
            bug=bug.name if bug else None,
            reason=None if violation else stopped or "random runs do not cover every run",
            properties=tuple(
                _judge(x, violation, reached[x.name], len(samples)) for x in properties
            ),
            counterexample=violation.counterexample if violation else None,
            seed=self._plan.seed,
            runs=len(samples) + bool(violation),
            complete=not (stopped or violation),
            steps=tuple(step_count(label, *x) for label, x in _counts(batches, points).items()),
            points=points,
            weights=self._sampler.weights,
            description=context.system.description,
            bug_description=bug.description if bug else "",
        )


def _point(batch: _Batch) -> Point:
    samples = tuple(batch.samples)
    measures = {each.name: summarise(each, samples) for each in batch.measures}
    endings = dict(sorted(Counter(sample.ending for sample in samples).items()))
    return Point(batch.swept, batch.model, batch.max_depth, endings, measures, samples)


def _counts(batches: Sequence[_Batch], points: Sequence[Point]) -> dict[Label, list[int]]:
    """How often each kind of step was taken, and how often a bound blocked it."""
    counts: dict[Label, list[int]] = {}
    for batch, point in zip(batches, points, strict=True):
        runs = [*((x.fired, x.cut_off) for x in point.samples), *batch.failing]
        for at, label in enumerate(batch.labels):
            count = counts.setdefault(label, [0, 0])
            count[0] += sum(fired[at] for fired, _ in runs)
            count[1] += sum(cut_off[at] for _, cut_off in runs)
    return counts


def _judge(prop: Property, violation: Violation | None, reached: int, runs: int) -> PropertyResult:
    verdict, note = Verdict.INCONCLUSIVE, None
    if violation and prop.name in violation.names:
        verdict = Verdict.VIOLATED
    elif prop.method.kind is MethodKind.WITNESS and runs:
        verdict = Verdict.HOLDS if reached else verdict
        note = f"reached in {reached:,} of {runs:,} runs"
    return PropertyResult(prop.name, prop.method.kind.value, prop.description, verdict, None, note)
