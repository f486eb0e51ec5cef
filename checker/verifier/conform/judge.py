"""Conformance from start to end: finds a run that explains the lines, and judges its properties."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

from checker.language.declare import SAFETY, MethodKind
from checker.runs.results import Verdict
from checker.verifier.builder import ALL_ORDERS, MOST_FINDINGS, JudgedPart
from checker.verifier.conform import endings
from checker.verifier.conform.binding import BoundSpec
from checker.verifier.conform.critical_sections import select_properties
from checker.verifier.conform.findings import coverage_finding, ghost_finding, violation_finding
from checker.verifier.conform.fit import Fit
from checker.verifier.conform.ordered_run import OrderedRun
from checker.verifier.conform.rejection import rejections
from checker.verifier.conform.replay import replay
from checker.verifier.conform.safety import SafetyChecker
from checker.verifier.conform.typed_log import CONFORMANCE, TypedLog
from checker.verifier.log.events import Event
from checker.verifier.log.order import OrderedTrace, Ranking, linearize
from checker.verifier.options import VerifyOptions, VerifyWatchdog
from checker.verifier.result import Finding

_ONE_RUN, _ONE_ORDER = "on one of several runs that fit", "on one consistent order"


@dataclass
class _RunVerdicts:
    """What the spec's properties come to on the run that was found for one numbering of nodes."""

    findings: list[Finding] = field(default_factory=list)
    coverage: dict[str, str] = field(default_factory=dict)  # the orders checked, by property
    # For a finding that shows an order: the position in that order of each step's first line.
    ranks: dict[Finding, dict[Event, int]] = field(default_factory=dict)


class ConformanceCheck:
    """Checks a trace against a spec, and records the findings and the properties in a part."""

    def __init__(
        self,
        ordered: OrderedTrace,
        part: JudgedPart,
        options: VerifyOptions,
        watchdog: VerifyWatchdog,
    ) -> None:
        self._ordered, self._part, self._options, self._watchdog = ordered, part, options, watchdog
        self.unlogged: Mapping[str, int] = {}  # how often each step was inferred
        self.not_covered: list[str] = []  # the properties that this trace cannot decide
        self.failing_orders: dict[Finding, list[Event]] = {}  # all events, in a finding's order

    def check(self, spec: BoundSpec, log: TypedLog, others: Iterator[TypedLog]) -> TypedLog:
        """Check and return the log, or one of `others` whose numbering of nodes fits better."""
        ordered, trace, found, is_whole = self._ordered, self._ordered.trace, _RunVerdicts(), False
        impossible = list(islice(log.network_violations(), MOST_FINDINGS))
        self._part.findings += [*impossible, *log.misplaced]
        if not impossible and (len(log) or trace.header.get("events") == 0):
            fit, found = self._best_fit(spec, log, others)
            log, is_whole, self.unlogged = fit.log, fit.is_whole, dict(fit.unlogged)
            self._part.findings += found.findings
            if is_whole and (names := ", ".join(log.unmentioned())):
                note = "These steps are not logged, so they were taken as seldom as the log allows"
                trace.notes.append(f"{note}: {names}.")
        for finding in found.ranks.keys() & found.findings:
            events, cycle = linearize(trace, [*ordered.rankings, Ranking(found.ranks[finding])])
            self.failing_orders[finding] = ordered.merged if cycle else events
        self._record(log, is_whole, found.coverage)
        return log

    def _record(self, log: TypedLog, is_whole: bool, coverage: Mapping[str, str]) -> None:
        """List conformance and the spec's properties, each with how far it was checked."""
        record, asked = self._part.record, self._options.properties
        note = None if len(log) or is_whole else "no line is about the spec"
        record(CONFORMANCE, "spec", "The trace is a run that the spec allows.", is_whole, note)
        for prop in select_properties(log.system, asked):
            name, kind = prop.name, prop.method.kind
            if name in coverage or kind in SAFETY or asked:
                note = "only up to where the trace fits"
                if is_whole:
                    note = coverage.get(name, "a trace cannot show it")
                record(name, kind.value, prop.description, is_whole and name in coverage, note)
            elif kind is not MethodKind.WITNESS and name not in self.not_covered:
                self.not_covered.append(name)

    def _best_fit(
        self, spec: BoundSpec, log: TypedLog, others: Iterator[TypedLog]
    ) -> tuple[Fit, _RunVerdicts]:
        """Return the fit that explains the most lines, and what its properties come to.

        A trace that never names a node 0 may count from 1, or have a silent node. If both
        readings fit, a property on which they disagree is inconclusive.
        """
        fit = Fit(log, self._ordered, self._watchdog)
        if (fit.is_whole and not log.names.from_one) or (second := next(others, None)) is None:
            return fit, self._judge(spec, fit)
        other = Fit(second, self._ordered, self._watchdog, is_brief=fit.is_whole)
        best = max(fit, other, key=lambda each: each.lines_explained)
        found = self._judge(spec, best)
        if fit.is_whole and other.is_whole:
            broken = [{each.rule for each in x.findings} for x in (found, self._judge(spec, other))]
            file, line = self._ordered.trace.beginning
            message = (
                "The verdict depends on whether nodes count from 1, or a node 0 has no line. "
                "Give the number of nodes with --set."
            )
            for rule in sorted(set.symmetric_difference(*broken)):
                found.findings = [each for each in found.findings if each.rule != rule]
                found.findings.append(Finding(rule, Verdict.INCONCLUSIVE, file, line or 1, message))
        return best, found

    def _judge(self, spec: BoundSpec, fit: Fit) -> _RunVerdicts:
        """Judge the properties on the run that a fit found, and explain any line that it left."""
        trace, log, found = self._ordered.trace, fit.log, _RunVerdicts()
        properties = select_properties(log.system, self._options.properties)
        run = OrderedRun(log, *replay(fit, self._ordered.merged), self._ordered)
        safety = SafetyChecker(run, fit, self._options.max_states, spec.is_proved)
        is_every = self._options.orders == "every"
        check = safety.on_every_order if is_every else safety.on_one_order
        for name, each in check([x for x in properties if x.method.kind in SAFETY]).items():
            if each.is_proved:
                found.coverage[name] = f"{ALL_ORDERS}, by the spec's proof"
            elif each.is_one_run:
                found.coverage[name] = _ONE_RUN
            else:
                found.coverage[name] = ALL_ORDERS if is_every or run.has_one_order else _ONE_ORDER
            if run.unknown_ghosts and safety.has_read_ghost(name):
                found.findings.append(ghost_finding(trace, name, run.unknown_ghosts))
            elif violation := each.violation:
                found.findings.append(finding := violation_finding(trace, fit, run, violation))
                ranks = {x.event: len(run.steps) for x in run.steps if x.advance.first}
                ranks |= {x.event: at for at, x in enumerate(violation.steps) if x.advance.first}
                found.ranks[finding] = ranks
            elif each.covered is not None and fit.is_whole:
                found.findings.append(coverage_finding(trace, run, name, each))
        if not fit.is_whole:
            found.findings += rejections(fit)
        elif ending := endings.decidable(log, properties):
            is_single = run.has_one_order or ("end" in log.logged and not run.has_race)
            found.coverage |= {x.name: ALL_ORDERS if is_single else _ONE_ORDER for x in ending}
            found.findings += endings.judge(fit, ending, is_single or not is_every)
        return found
