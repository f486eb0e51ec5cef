"""Trace validation: matches messages, orders events, checks conformance and applies the rules."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from checker.language.errors import SpecError
from checker.runs.results import Verdict
from checker.verifier.builder import ALL_ORDERS, JudgedPart, ResultBuilder, first_few
from checker.verifier.conform.binding import bind_spec
from checker.verifier.conform.judge import ConformanceCheck
from checker.verifier.conform.mid_run import Cut, cut_off
from checker.verifier.conform.names import NodeNames, numberings
from checker.verifier.conform.typed_log import OF_THE_SYSTEM, TypedLog, vocabulary
from checker.verifier.excerpts import excerpts
from checker.verifier.log import matching
from checker.verifier.log.events import IGNORED, SYSTEM, Event, Trace
from checker.verifier.log.order import OrderedTrace
from checker.verifier.log.unread import MESSAGE_KEYS, UnreadNames, unify_case
from checker.verifier.options import VerifyOptions, VerifyWatchdog
from checker.verifier.rules.registry import RULES, Rule, select


class TraceValidator:
    """Judges one `Trace`, whatever format it was read from.

    The checks run in a thread that the watchdog may abandon, so they keep what they have found in
    attributes, from which `run` reports.
    """

    def __init__(self, trace: Trace, options: VerifyOptions, watchdog: VerifyWatchdog) -> None:
        self._trace, self._options, self._watchdog = trace, options, watchdog
        self._spec = bind_spec(trace.header, options)
        self._ordered, self._unread = OrderedTrace(trace), UnreadNames(trace)
        self._names: NodeNames | None = None
        self._part = JudgedPart("", len(trace), len(trace.processes.keys() - {SYSTEM}))
        self._conformance = ConformanceCheck(self._ordered, self._part, options, watchdog)

    def run(self, builder: ResultBuilder) -> None:
        """Make the checks, and give the builder all that they found before any limit was hit."""
        trace = self._trace
        stop = self._watchdog.run_within_limits(self._check, self._options.progress)
        findings = [*trace.omissions, *self._part.findings]
        findings.sort(key=lambda each: each.verdict is not Verdict.VIOLATED)
        part = replace(self._part, checked=dict(self._part.checked), findings=findings)
        part.reason = stop or _why_undecided(part)
        if not stop:
            orders = self._conformance.failing_orders
            part.excerpts = excerpts(self._ordered, findings, self._names, orders=orders)
        builder.parts.append(part)
        builder.spec = self._spec.name if self._spec else None
        builder.is_interrupted = self._watchdog.interrupted
        builder.unlogged = self._conformance.unlogged
        builder.not_covered += self._conformance.not_covered
        builder.notes += trace.notes
        builder.unread = self._unread.listed()
        kinds = ("event", "message", "field", "skipped")
        builder.ignored = Counter({x.name: x.lines for x in builder.unread if x.kind in kinds})
        if self._names is not None:
            system, from_one = self._names.system, " and ".join(self._names.from_one)
            builder.bug = system.bug.name if system.bug else None
            sizes = {role.name: len(role.ids) for role in system.roles}
            builder.settings = {**sizes, "network": system.network.name}
            if from_one:
                builder.notes.append(f"The trace was read as counting {from_one} from 1.")

    def _check(self) -> None:
        trace, part, spec = self._trace, self._part, self._spec
        self._watchdog.task = "matching messages"
        steps = spec.steps if spec else set()
        unify_case(trace, steps, [event for rule in RULES.values() for event in rule.keys])
        for event in trace.processes.get(SYSTEM, ()):
            has_state = event.fields or event.before
            if event.name not in (*OF_THE_SYSTEM, *steps, IGNORED) and not has_state:
                raise trace.lacks_node(event)
        ways = numberings(spec.system, spec.settings, trace) if spec else []
        self._names = ways[0] if ways else None
        network = ways[0].system.network if ways else None
        checks = [*self._options.checks, *trace.header.get("checks", ())]
        is_fifo = any(rule.needs_fifo for name, rule in RULES.items() if name in checks)
        contradictions, orphans = matching.match(trace, network, is_fifo)
        cut = self._cut(orphans)
        cycle = self._ordered.linearize()
        rules = select(self._ordered, checks, steps)
        self._unread = self._find_unread(rules)
        if cycle:
            part.findings += [*contradictions, cycle]
            return
        log = TypedLog(ways[0], trace, self._unread, cut) if ways else None
        unsent = (x for x in orphans if not cut.states and (log is None or log.needs_send(x)))
        if trace.is_complete:
            contradictions += first_few(map(matching.unsent, unsent))
        else:
            trace.omissions += first_few(map(matching.orphan, unsent))
        if spec and log is not None:
            others = (TypedLog(x, trace, self._find_unread(rules), cut) for x in ways[1:])
            log = self._conformance.check(spec, log, others)
            self._names, self._unread = log.names, log.unread
        part.findings += first_few(contradictions)
        for rule in rules:
            self._apply(rule)
        part.findings += self._unread.mostly_unread()

    def _cut(self, orphans: list[Event]) -> Cut:
        """Remove the lines before the start from a log that begins in mid-run."""
        trace = self._trace
        if not (start := trace.mapping and trace.mapping.beginning):
            return Cut()
        if self._names is None:
            raise SpecError("start and resume give the state of a spec, so name one.", start.where)
        if not (start.is_mid_run and len(trace)):
            return Cut()
        cut = cut_off(trace, start, self._names, orphans)
        self._part.events = len(trace)
        count = len(cut.in_flight)
        trace.notes.append(
            "The run was checked from the states that the mapping resumes in. In flight then were "
            f"only the messages that the log receives with no line for their send: {count:,}."
        )
        return cut

    def _apply(self, rule: Rule) -> None:
        self._watchdog.task = ", ".join(rule.properties)
        if applies := rule.applies(self._ordered):
            self._part.findings += first_few(rule.check(self._ordered))
        note = ALL_ORDERS if applies else rule.why_not
        for name, description in rule.properties.items():
            self._part.record(name, "check", description, applies, note)

    def _find_unread(self, rules: list[Rule]) -> UnreadNames:
        """Return the events and keys that nothing reads. A TypedLog adds messages and fields."""
        derived = self._trace.mapping.derived if self._trace.mapping else {}
        names = self._names
        of_spec, nested = ({}, {}) if names is None else vocabulary(names.system, derived)
        read: dict[str, Collection[str]] = {}
        for keys in MESSAGE_KEYS, of_spec, *(rule.keys for rule in rules):
            read |= {name: (*read.get(name, ()), *keys[name]) for name in keys}
        unread = UnreadNames(self._trace)
        unread.scan(read, nested)
        return unread


def _why_undecided(part: JudgedPart) -> str | None:
    """Return why a trace does not hold even if there is no finding, or None if it then does."""
    if not part.events:
        return "the trace has no event"
    if not part.checked:
        return "no check applies to these events. Name one with --check, or a spec with --spec"
    undecided = (each for each in part.checked.values() if each.verdict is not Verdict.HOLDS)
    return next((f"{each.name} was not checked: {each.note}" for each in undecided), None)
