"""Makes a trace ready for a spec: matches its messages, orders its events and names its nodes."""

from collections.abc import Collection, Iterator

from checker.language.errors import SpecError
from checker.verifier.builder import first_few
from checker.verifier.conform.binding import bind_spec
from checker.verifier.conform.mid_run import Cut, cut_off
from checker.verifier.conform.names import NodeNames, numberings
from checker.verifier.conform.typed_log import OF_THE_SYSTEM, TypedLog, vocabulary
from checker.verifier.log import matching
from checker.verifier.log.events import IGNORED, SYSTEM, Event, Trace
from checker.verifier.log.order import OrderedTrace
from checker.verifier.log.unread import MESSAGE_KEYS, UnreadNames, unify_case
from checker.verifier.options import VerifyOptions
from checker.verifier.result import Finding
from checker.verifier.rules.registry import RULES, Rule, select


class Preparation:
    """All that is worked out from a trace before any step of its spec runs.

    `run` fills the attributes as it goes, so they can be reported if it is abandoned.
    """

    def __init__(self, trace: Trace, options: VerifyOptions) -> None:
        self._trace, self._options = trace, options
        self.spec = bind_spec(trace.header, options)
        self.ordered, self.unread = OrderedTrace(trace), UnreadNames(trace)
        self.names: NodeNames | None = None
        self.numberings: list[NodeNames] = []  # of which `names` is the first
        self._start = Cut()
        self.rules: list[Rule] = []
        self.contradictions: list[Finding] = []  # between a line and the send of its message
        self.cycle: Finding | None = None  # if no order of the events fits
        self.log: TypedLog | None = None  # with the likeliest numbering of nodes
        self.other_logs: Iterator[TypedLog] = iter(())

    def run(self) -> None:
        """Prepare the trace. There is no `log` afterwards if there is no spec, or a cycle."""
        trace, spec = self._trace, self.spec
        steps = spec.steps if spec else set()
        unify_case(trace, steps, [event for rule in RULES.values() for event in rule.keys])
        for event in trace.processes.get(SYSTEM, ()):
            has_state = event.fields or event.before
            if event.name not in (*OF_THE_SYSTEM, *steps, IGNORED) and not has_state:
                raise trace.lacks_node(event)
        ways = self.numberings = numberings(spec.system, spec.settings, trace) if spec else []
        self.names = ways[0] if ways else None
        network = ways[0].system.network if ways else None
        checks = [*self._options.checks, *trace.header.get("checks", ())]
        is_fifo = any(rule.needs_fifo for name, rule in RULES.items() if name in checks)
        self.contradictions, orphans = matching.match(trace, network, is_fifo)
        cut = self._start = self._cut(orphans)
        self.cycle = self.ordered.linearize()
        self.rules = select(self.ordered, checks, steps)
        self.unread = self._find_unread()
        if self.cycle:
            return
        log = self.log = TypedLog(ways[0], trace, self.unread, cut) if ways else None
        self.other_logs = map(self.typed, ways[1:])
        unsent = (x for x in orphans if not cut.states and (log is None or log.needs_send(x)))
        if trace.is_complete:
            self.contradictions += first_few(map(matching.unsent, unsent))
        else:
            trace.omissions += first_few(map(matching.orphan, unsent))

    def typed(self, names: NodeNames) -> TypedLog:
        """Return the prepared trace as a log of these nodes."""
        return TypedLog(names, self._trace, self._find_unread(), self._start)

    def _cut(self, orphans: list[Event]) -> Cut:
        """Remove the lines before the start from a log that begins in mid-run."""
        trace = self._trace
        if not (start := trace.mapping and trace.mapping.beginning):
            return Cut()
        if self.names is None:
            raise SpecError("start and resume give the state of a spec, so name one.", start.where)
        if not (start.is_mid_run and len(trace)):
            return Cut()
        cut = cut_off(trace, start, self.names, orphans)
        count = len(cut.in_flight)
        trace.notes.append(
            "The run was checked from the states that the mapping resumes in. In flight then were "
            f"only the messages that the log receives with no line for their send: {count:,}."
        )
        return cut

    def _find_unread(self) -> UnreadNames:
        """Return the events and keys that nothing reads. A TypedLog adds messages and fields."""
        derived = self._trace.mapping.derived if self._trace.mapping else {}
        names = self.names
        of_spec, nested = ({}, {}) if names is None else vocabulary(names.system, derived)
        read: dict[str, Collection[str]] = {}
        for keys in MESSAGE_KEYS, of_spec, *(rule.keys for rule in self.rules):
            read |= {name: (*read.get(name, ()), *keys[name]) for name in keys}
        unread = UnreadNames(self._trace)
        unread.scan(read, nested)
        return unread
