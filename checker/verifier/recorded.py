"""Reads a saved run or a log as a run of its spec, so that a search can go on from its end."""

import contextlib
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from checker.files import AnyPath
from checker.language.errors import Location, SpecError
from checker.limits.interrupts import Stopped
from checker.process import rare_collections
from checker.verifier.conform.binding import BoundSpec
from checker.verifier.conform.fit import Fit
from checker.verifier.conform.last_state import doubt_of_ending, doubts, known_past
from checker.verifier.conform.names import NodeNames
from checker.verifier.conform.ordered_run import OrderedRun
from checker.verifier.conform.prefix import Prefix
from checker.verifier.conform.real_run import RecordedRun, RunPlan, allow_logged_faults
from checker.verifier.conform.rejection import rejections
from checker.verifier.conform.replay import replay
from checker.verifier.conform.search import SearchStatus
from checker.verifier.conform.typed_log import TypedLog
from checker.verifier.engine import open_inputs
from checker.verifier.formats.documents import SHARES_LINES
from checker.verifier.formats.trace_handler import TraceHandler
from checker.verifier.log.events import Trace
from checker.verifier.log.log_map import HOW_TO_BEGIN
from checker.verifier.log.sources import InputFile, files_in
from checker.verifier.options import VerifyOptions, VerifyWatchdog
from checker.verifier.preparation import Preparation
from checker.verifier.result import Finding

__all__ = ["RecordedRun", "parse_place", "recorded_run"]

_MOST_BAD_LINES = 3  # after the wanted line, before all that follows that line is left unread
# The readers advise flags of `verify`. Here a header or a mapping has to say the same.
_ADVICE = {
    r"add --ignore .+?\.(?= |$)|--ignore it\.": 'list it under "ignore" in the header or mapping.',
    r"give --format (\w+)": r'give a mapping with format="\1"',
    r"Give --regex (.+?), or --format": r"Give a mapping with a regex \1, or with a format",
}


class _Misfit(SpecError):
    """A line of the wanted run does not fit the spec."""


def parse_place(text: str) -> tuple[str, int | None]:
    """Split `TRACE[:LINE]`. If a file has the whole text as its name, there is no line."""
    match = re.fullmatch(r"(.+):([0-9]{1,18})", text, re.S)
    return (match[1], int(match[2])) if match and not os.path.exists(text) else (text, None)


def recorded_run(files: Sequence[AnyPath], line: int | None, options: VerifyOptions) -> RecordedRun:
    """Return the run that the files record, to their end or up to the step of one line.

    Raises SpecError if they do not fit the spec, Stopped at a limit, and KeyboardInterrupt.
    """
    if not files:
        raise SpecError("No file is given to start from.")
    if line is not None and (count := len(files_in(files))) > 1:
        raise SpecError(f"A line can be given only for one file, but there are {count:,}.")
    try:
        return _open_and_read(files, line, options)
    except SpecError as error:
        for pattern, advice in _ADVICE.items():
            error.message = re.sub(pattern, advice, error.message)
        raise


def _open_and_read(
    files: Sequence[AnyPath], line: int | None, options: VerifyOptions
) -> RecordedRun:
    with rare_collections():
        format, inputs = open_inputs(files, None, options)
        if not format.takes_spec:
            hint = f" {HOW_TO_BEGIN}" if format.can_be_mapped else ""
            message = f"{format.name} files have no spec, so they are no run of one.{hint}"
            raise SpecError(message, Location(next(inputs).name))
        handler = format.load()(options)
        assert isinstance(handler, TraceHandler)
        if line is None:
            return _read(handler, inputs, None)
        return _read_up_to(handler, next(inputs), line)


def _read_up_to(handler: TraceHandler, file: InputFile, line: int) -> RecordedRun:
    """Read as much of a file as can be read, and return its run up to a line.

    The later lines still say which nodes there are and which steps are logged, and they may hold
    the send of an earlier receive.
    """
    lines = io.BytesIO(file.data()).readlines()
    if not 1 <= line <= len(lines):
        message = f"There is no line {line}: the file has {len(lines):,}."
        raise SpecError(message, Location(file.name))
    mention = re.compile(re.escape(str(Location(file.name))) + r":(\d+)")
    failures = 0
    while True:
        part = InputFile(file.name, io.BytesIO(b"".join(lines)))
        part.format = file.format
        try:
            return _read(handler, iter([part]), line)
        except SpecError as error:
            bad = max(map(int, mention.findall(str(error))), default=0)
            if isinstance(error, _Misfit) or not line < bad <= len(lines):
                raise
            failures += 1
            handler.watchdog.reason = None  # Its last run has ended, but its time goes on.
            del lines[bad - 1 if failures < _MOST_BAD_LINES else line :]


def _read(handler: TraceHandler, files: Iterator[InputFile], line: int | None) -> RecordedRun:
    [trace], watchdog, found = handler.read(files), handler.watchdog, []

    def work() -> None:
        with handler.using(trace):
            found.append(_Reconstruction(trace, line, handler.options, watchdog).run())

    watchdog.poll()
    stop = watchdog.run_within_limits(work, handler.options.progress)
    if watchdog.interrupted:
        raise KeyboardInterrupt
    if stop:
        raise Stopped(stop)
    return found[0]


class _Reconstruction:
    """Finds the run of a spec that one trace records."""

    def __init__(
        self, trace: Trace, line: int | None, options: VerifyOptions, watchdog: VerifyWatchdog
    ) -> None:
        self._trace, self._line, self._watchdog = trace, line, watchdog
        self._prepared = Preparation(trace, options)
        if not self._prepared.spec:
            raise SpecError("The file does not name its spec. Name one.", Location(trace.files[0]))
        self._spec: BoundSpec = self._prepared.spec
        self._prefix: Prefix | None = None
        self._doubts: list[str] = []

    def run(self) -> RecordedRun:
        trace, prepared, watchdog = self._trace, self._prepared, self._watchdog
        self._check_lines()
        watchdog.task = "matching messages"
        prepared.run()
        if cycle := prepared.cycle:
            lines = " ".join(f"{Location(x.file, x.line)}: {x.text}." for x in cycle.chain)
            raise SpecError(f"{cycle.message} {lines}", Location(cycle.file, cycle.line))
        assert prepared.log is not None
        if not len(prepared.log) and trace.header.get("events") != 0:
            self._doubts.append("no line of the log is about the spec")
        if self._line is not None:
            self._expect_started(prepared.log, self._line)
            self._prefix = Prefix(prepared.ordered, self._line)
        self._refuse(prepared.contradictions)
        fit = self._sized_fit(prepared.log)
        omissions = chain(trace.omissions, fit.log.misplaced, fit.log.unread.mostly_unread())
        self._doubts += map(_as_clause, filter(self._is_within, omissions))
        watchdog.task = "finding the last state"
        run = OrderedRun(fit.log, *replay(fit, prepared.ordered.merged), prepared.ordered)
        plan = RunPlan(run, fit)
        doubt = next(chain(self._doubts, doubts(self._spec, fit, run, plan)), None)
        found = plan.recorded(self._spec, doubt, known_past(fit, run))
        if doubt or "events" in trace.header:  # A saved run ends only for its own bounds.
            return found
        return replace(found, doubt=doubt_of_ending(fit.log, found))

    def _check_lines(self) -> None:
        """Refuse an empty log or an unclear line, and doubt a wrong count in the header."""
        trace, line, where = self._trace, self._line, Location(self._trace.files[0])
        count = trace.header.get("events")
        if line is None and not len(trace) and count != 0:
            raise SpecError("The log has no event, so there is no run to start from.", where)
        if line is not None and any(SHARES_LINES in note for note in trace.notes):
            problem = f"The file {SHARES_LINES}, so a line does not name a step"
            raise SpecError(f"{problem}. Put each event on a line of its own.", where)
        if count is None or count == len(trace):
            return
        if line is not None:  # A saved run numbers its events, which shows where one is missing.
            orders = [event.order for event in trace if event.line <= line]
            if len(orders) <= count and set(orders) == set(range(1, len(orders) + 1)):
                return
        self._doubts.append(f"the header counts {count:,} events, and the log has {len(trace):,}")

    @staticmethod
    def _expect_started(log: TypedLog, line: int) -> None:
        start = max((each.location for each in log.cut.states.values()), default=None)
        if start and line < (start.line or 0):
            message = f"The state of all nodes is known only from line {start.line} on."
            raise SpecError(message, Location(start.file, line))

    def _sized_fit(self, log: TypedLog) -> Fit:
        """Return a fit in which no role is smaller than its default, or else note a doubt.

        A node that the log does not name may only have been silent so far.
        """
        prepared, usual = self._prepared, self._spec.system({})
        free = [x for x in usual.roles if x.name in usual.settings.keys() - self._spec.settings]

        def lacking(names: NodeNames) -> list[str]:
            return [x.name for x in free if names.system.values[x.name] < len(x.ids)]

        def filled(names: NodeNames) -> TypedLog:
            sizes = {x.name: max(names.system.values[x.name], len(x.ids)) for x in free}
            system = self._spec.system(sizes)
            system.lift_bounds()
            return prepared.typed(names.resized(system))

        if any(map(lacking, prepared.numberings)):
            with contextlib.suppress(SpecError):
                logs = map(filled, prepared.numberings)
                return self._best_fit(next(logs), logs)
        fit = self._best_fit(log, prepared.other_logs)
        self._doubts += (
            f"nothing gives the number of {name}, and the log does not fit the default of "
            f"{usual.values[name]:,}"
            for name in lacking(fit.log.names)
        )
        return fit

    def _best_fit(self, log: TypedLog, others: Iterator[TypedLog]) -> Fit:
        """Return a fit of every wanted line. It notes a doubt if two numberings of nodes fit."""
        fit = self._fit(log, is_brief=False)
        has_zero = any(id and not id._index for id in log.names.own_names)
        is_settled = fit.is_whole and has_zero and not log.names.from_one
        if not is_settled and (other := self._other_fit(fit, others)):
            is_ruled_out = any(x.status is SearchStatus.REJECTED for x in other.searches)
            if fit.is_whole and not is_ruled_out:
                self._doubts.append(
                    "the log does not say whether nodes count from 1, or a node 0 has no line"
                )
            fit = max(fit, other, key=lambda each: each.lines_explained)
        if not fit.is_whole:
            found = rejections(fit)
            self._watchdog.poll()
            raise _misfit(min(found, key=lambda each: (each.file, each.line)))
        return fit

    def _other_fit(self, first: Fit, others: Iterator[TypedLog]) -> Fit | None:
        """Return the fit for the other numbering of nodes, if the log can be read in that way."""
        try:
            log = next(others, None)
            return None if log is None else self._fit(log, is_brief=first.is_whole)
        except SpecError:  # such as a partition that names a node 0
            return None

    def _fit(self, log: TypedLog, is_brief: bool) -> Fit:
        allow_logged_faults(log, self._spec)
        if self._prefix:
            self._prefix.cut_after_steps(log)
        self._refuse(log.network_violations())
        fit, size = Fit(log, self._prepared.ordered, self._watchdog, is_brief), len(log)
        if self._prefix and not fit.is_whole:
            self._prefix.cut(log)
            if len(log) < size:
                fit = Fit(log, self._prepared.ordered, self._watchdog, is_brief)
        self._watchdog.poll()
        return fit

    def _is_within(self, finding: Finding) -> bool:
        return not self._prefix or self._prefix.has_line(finding.line)

    def _refuse(self, findings: Iterable[Finding]) -> None:
        for finding in filter(self._is_within, findings):
            raise _misfit(finding)


def _misfit(finding: Finding) -> SpecError:
    message = " ".join(["The log does not fit the spec.", finding.message, *finding.details])
    return _Misfit(message, Location(finding.file, finding.line))


def _as_clause(finding: Finding) -> str:
    problem = finding.message.split(". ")[0].removesuffix(".")
    is_sentence = problem.split()[0] in ("The", "A", "Most", "No")
    clause = problem[0].lower() + problem[1:] if is_sentence else problem
    return f"{clause} ({Location(finding.file, finding.line)})"
