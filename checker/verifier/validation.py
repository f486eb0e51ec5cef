"""Trace validation: matches messages, orders events, checks conformance and applies the rules."""

from collections import Counter
from dataclasses import replace

from checker.runs.results import Verdict
from checker.verifier.builder import ALL_ORDERS, JudgedPart, ResultBuilder, first_few
from checker.verifier.conform.judge import ConformanceCheck
from checker.verifier.excerpts import excerpts
from checker.verifier.log.events import SYSTEM, Trace
from checker.verifier.options import VerifyOptions, VerifyWatchdog
from checker.verifier.preparation import Preparation
from checker.verifier.rules.registry import Rule


class TraceValidator:
    """Judges one `Trace`, whatever format it was read from.

    The checks run in a thread that the watchdog may abandon, so they keep what they have found in
    attributes, from which `run` reports.
    """

    def __init__(self, trace: Trace, options: VerifyOptions, watchdog: VerifyWatchdog) -> None:
        self._trace, self._options, self._watchdog = trace, options, watchdog
        self._prepared = Preparation(trace, options)
        self._ordered = self._prepared.ordered
        self._part = JudgedPart("", len(trace), len(trace.processes.keys() - {SYSTEM}))
        self._conformance = ConformanceCheck(self._ordered, self._part, options, watchdog)

    def run(self, builder: ResultBuilder) -> None:
        """Make the checks, and give the builder all that they found before any limit was hit."""
        trace, prepared = self._trace, self._prepared
        stop = self._watchdog.run_within_limits(self._check, self._options.progress)
        findings = [*trace.omissions, *self._part.findings]
        findings.sort(key=lambda each: each.verdict is not Verdict.VIOLATED)
        part = replace(self._part, checked=dict(self._part.checked), findings=findings)
        part.events = len(trace)  # A log that resumes in mid-run has lost its first lines.
        part.reason = stop or _why_undecided(part)
        if not stop:
            orders = self._conformance.failing_orders
            part.excerpts = excerpts(self._ordered, findings, prepared.names, orders=orders)
        builder.parts.append(part)
        builder.spec = prepared.spec.name if prepared.spec else None
        builder.is_interrupted = self._watchdog.interrupted
        builder.unlogged = self._conformance.unlogged
        builder.not_covered += self._conformance.not_covered
        builder.notes += trace.notes
        builder.unread = prepared.unread.listed()
        kinds = ("event", "message", "field", "skipped")
        builder.ignored = Counter({x.name: x.lines for x in builder.unread if x.kind in kinds})
        if prepared.names is not None:
            system, from_one = prepared.names.system, " and ".join(prepared.names.from_one)
            builder.bug = system.bug.name if system.bug else None
            sizes = {role.name: len(role.ids) for role in system.roles}
            builder.settings = {**sizes, "network": system.network.name}
            if from_one:
                builder.notes.append(f"The trace was read as counting {from_one} from 1.")

    def _check(self) -> None:
        part, prepared = self._part, self._prepared
        self._watchdog.task = "matching messages"
        prepared.run()
        if prepared.cycle:
            part.findings += [*prepared.contradictions, prepared.cycle]
            return
        if prepared.spec and prepared.log is not None:
            log = self._conformance.check(prepared.spec, prepared.log, prepared.other_logs)
            prepared.names, prepared.unread = log.names, log.unread
        part.findings += first_few(prepared.contradictions)
        for rule in prepared.rules:
            self._apply(rule)
        part.findings += prepared.unread.mostly_unread()

    def _apply(self, rule: Rule) -> None:
        self._watchdog.task = ", ".join(rule.properties)
        if applies := rule.applies(self._ordered):
            self._part.findings += first_few(rule.check(self._ordered))
        note = ALL_ORDERS if applies else rule.why_not
        for name, description in rule.properties.items():
            self._part.record(name, "check", description, applies, note)


def _why_undecided(part: JudgedPart) -> str | None:
    """Return why a trace does not hold even if there is no finding, or None if it then does."""
    if not part.events:
        return "the trace has no event"
    if not part.checked:
        return "no check applies to these events. Name one with --check, or a spec with --spec"
    undecided = (each for each in part.checked.values() if each.verdict is not Verdict.HOLDS)
    return next((f"{each.name} was not checked: {each.note}" for each in undecided), None)
