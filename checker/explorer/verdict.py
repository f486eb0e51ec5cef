"""Turns what a search found into the one result that text, JSON and exit status all come from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from checker.explorer.reductions.select import Reductions
from checker.explorer.result import Result, SafetySearch
from checker.language.declare import LIVENESS, MethodKind
from checker.language.system import Property
from checker.limits.options import Options
from checker.limits.watchdog import SearchStatistics, Watchdog
from checker.runs.replay import Violation
from checker.runs.results import (
    Counterexample,
    PropertyResult,
    Verdict,
    model_of,
    step_count,
    violated,
)
from checker.runs.run import Run
from checker.semantics.steps import FAULTS, Steps

BOUNDED = "runs that a bound blocks are not judged"
CUTS_OFF = "a bound blocks"
NO_STEP = "no step of the spec is ever taken"
_NO_END = f"{CUTS_OFF} every run that ends"

# What to do about an inconclusive property, by the first words of its note. The first match counts.
_REMEDIES = {
    NO_STEP: "Look for a require that is never true, a constraint that the initial states break, "
    "a budget of 0, or a message that nobody sends",
    _NO_END: "Raise the bound until a run can finish, or mark a step that need not happen "
    "with @external",
    CUTS_OFF: "Raise the bound. If no bound is enough, let retries repeat without one, and put "
    "budgets only on steps that are not fair, such as requests and failures",
}


@dataclass
class Confirmed:
    """What a check has found and replayed so far. It is fit to report whenever the work stops."""

    complete: bool = False
    reason: str | None = None  # why the work stopped early
    violations: list[Violation] = field(default_factory=list)
    witnesses: dict[str, Run] = field(default_factory=dict)
    liveness: dict[str, tuple[Verdict, str | None]] = field(default_factory=dict)
    safety: SafetySearch | None = None
    is_idle: bool = False  # that search took no step but faults

    @property
    def decided(self) -> set[str]:
        """The names of the properties that some run has decided."""
        return {*self.witnesses, *(name for each in self.violations for name in each.names)}


def is_idle(steps: Steps, statistics: SearchStatistics) -> bool:
    """Whether the spec has steps of its own, and a search has taken none of them."""
    counts = zip(steps.labels, statistics.fired, strict=False)
    own = [fired for label, fired in counts if label.kind not in FAULTS]
    return bool(own) and not any(own)


def conclude(
    name: str,
    steps: Steps,
    checked: list[Property],
    options: Options,
    watchdog: Watchdog,
    found: Confirmed,
    reductions: Reductions,
) -> Result:
    statistics, bug = watchdog.statistics, steps.system.bug
    # There are no counts if the search never began.
    counts = zip(steps.labels, statistics.fired, statistics.cut_off, strict=False)
    step_counts = tuple(step_count(*each) for each in counts)
    idle = found.is_idle or (found.complete and is_idle(steps, statistics))
    properties = tuple(
        _judge(prop, found, statistics, idle) for prop in {c.name: c for c in checked}.values()
    )
    doubts = list(reductions.assumptions.doubts)
    if (found.complete or found.safety) and doubts:
        found = replace(found, reason=found.reason or doubts[0])
        properties = tuple(map(_unaudited, properties))
    runs = _counterexamples(properties, found.violations)[: None if options.keep_going else 1]
    if runs:
        verdict = Verdict.VIOLATED
    elif (
        properties
        and found.complete
        and not doubts
        and all(p.verdict is Verdict.HOLDS for p in properties)
    ):
        verdict = Verdict.HOLDS
    else:
        verdict = Verdict.INCONCLUSIVE
    return Result(
        verdict=verdict,
        spec=name,
        bug=bug.name if bug else None,
        reason=_doubt(properties, found) if verdict is Verdict.INCONCLUSIVE else None,
        properties=properties,
        counterexample=runs[0] if runs else None,
        counterexamples=runs,
        model=model_of(steps, checked),
        search=options.search,
        complete=found.complete,
        states=statistics.states,
        transitions=sum(statistics.fired),
        depth=statistics.depth,
        constrained=statistics.constrained,
        ends=statistics.ends,
        stalls=statistics.stalls,
        steps=step_counts,
        evaluations=statistics.evaluations,
        seconds=watchdog.seconds,
        memory=watchdog.peak_memory,
        threads=statistics.threads,
        reductions=reductions.describe(),
        safety=found.safety,
        description=steps.system.description,
        bug_description=bug.description if bug else "",
    )


def _judge(
    prop: Property, found: Confirmed, statistics: SearchStatistics, is_idle: bool
) -> PropertyResult:
    kind, run, note = prop.method.kind, found.witnesses.get(prop.name), None
    if any(prop.name in violation.names for violation in found.violations):
        verdict = Verdict.VIOLATED
    elif kind in LIVENESS:
        verdict, note = found.liveness.get(prop.name, (Verdict.INCONCLUSIVE, None))
    elif run:
        verdict = Verdict.HOLDS
    elif not found.complete and (not found.safety or kind is MethodKind.PROPER_END):
        verdict = Verdict.INCONCLUSIVE
    elif kind is MethodKind.PROPER_END and (statistics.stalls or statistics.constrained):
        verdict = Verdict.HOLDS if statistics.ends else Verdict.INCONCLUSIVE
        note = BOUNDED if statistics.ends else _NO_END
    else:
        verdict = Verdict.VIOLATED if kind is MethodKind.WITNESS else Verdict.HOLDS
    if is_idle and verdict is not Verdict.VIOLATED:
        verdict, note = Verdict.INCONCLUSIVE, NO_STEP
    return PropertyResult(prop.name, kind.value, prop.description, verdict, run, note)


def _unaudited(result: PropertyResult) -> PropertyResult:
    """The result of a property when an audit could not run. Only a replayed run still counts."""
    is_shown = result.run is not None or (
        result.verdict is Verdict.VIOLATED and result.kind != MethodKind.WITNESS.value
    )
    return result if is_shown else replace(result, verdict=Verdict.INCONCLUSIVE)


def _doubt(properties: Sequence[PropertyResult], found: Confirmed) -> str:
    notes = {p.name: p.note for p in properties if p.note and p.verdict is Verdict.INCONCLUSIVE}
    if found.reason or not notes:
        return found.reason or "the spec has no property to check"
    reasons = "; ".join(f"{name} may be vacuous, as {note}" for name, note in notes.items())
    remedies = dict.fromkeys(filter(None, map(_remedy, notes.values())))
    return ". ".join([NO_STEP if NO_STEP in notes.values() else reasons, *remedies])


def _remedy(note: str) -> str | None:
    return next((remedy for start, remedy in _REMEDIES.items() if note.startswith(start)), None)


def _counterexamples(
    properties: Sequence[PropertyResult], violations: Sequence[Violation]
) -> tuple[Counterexample, ...]:
    """The runs that were found, and then an empty one for each witness that no run reaches."""
    shown = {name for each in violations for name in each.names}
    unreached = [name for name in violated(properties) if name not in shown]
    empty = (Counterexample((), (), (), name, None) for name in unreached)
    return *(each.counterexample for each in violations), *empty
