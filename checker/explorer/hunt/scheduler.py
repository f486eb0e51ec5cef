"""Shares the time and the cores among the partial searches and the full one."""

import contextlib
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence, Set
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from random import Random
from typing import NamedTuple

from checker.explorer.hunt.hunter import Finding, Hunter
from checker.explorer.hunt.random_runs import RandomRuns
from checker.explorer.reductions.select import NEED_EVERY_STEP
from checker.explorer.result import HuntEffort
from checker.language.declare import MethodKind
from checker.language.errors import SpecError
from checker.language.system import Property, System
from checker.limits import resources
from checker.limits.options import Options
from checker.limits.watchdog import Watchdog
from checker.process import no_warnings
from checker.runs.replay import Violation

HEAD_START = 0.3  # seconds for the full search alone, in which a small model is finished
_SHARE = 2 / 3  # of the first process's time, which the partial searches get
_PAUSE = 0.02  # seconds between two looks at the workers
_LIFETIME = 600  # seconds for which a worker may be in one step, in case nobody is left to end it


class _Model(NamedTuple):
    """What a hunter searches."""

    names: frozenset[str]
    forgets: bool = False
    reduce: bool = False
    is_simulated: bool = False


class _Report(NamedTuple):
    """What one partial search came to."""

    states: int
    finding: Finding | Violation | None  # a violation has been confirmed and shrunk


class _Found(Exception):
    """Breaks off a partial search, as a worker has found a violation."""


class Hunt:
    """The partial searches of one check. The full search calls `take_turn` between its batches."""

    def __init__(
        self, system: System, properties: Sequence[Property], options: Options, watchdog: Watchdog
    ) -> None:
        self._system, self._options, self._watchdog = system, options, watchdog
        self._models = _models(system, properties, options.reduce)
        self._processes = min(options.threads or resources.cores(), resources.cores())
        if sys.platform != "linux" or multiprocessing.current_process().daemon:
            self._processes = 1  # a fork is not safe, or not allowed; kernels use threads instead
        self.threads = options.threads if self._processes == 1 else 1  # of each search
        self._own: Iterator[_Report] | None = None
        self._workers: dict[Connection, BaseProcess] = {}
        self._findings: list[Finding | Violation] = []
        self._seconds = self._looked = 0.0
        self._searches = self._states = 0
        self._decided: Set[str] = set()  # the properties; a worker knows only of earlier ones
        self._is_closed = False

    @property
    def effort(self) -> HuntEffort:
        return HuntEffort(self._options.seed, self._searches, self._states, self._processes)

    def take_turn(self, decided: Set[str]) -> list[Finding | Violation]:
        """Searches for as long as its share allows, and returns what any process has found."""
        watchdog, self._decided = self._watchdog, decided
        # As Python the kernel is too slow to hunt with, and a worker could not wait for it.
        if watchdog.seconds < HEAD_START or watchdog.compiling or not self._models:
            return []
        if self._own is None:
            self._own = self._reports(0, self._collect)
            for number in range(1, self._processes):
                self._fork(number)
        with contextlib.suppress(_Found):
            self._collect()
            while not self._findings and self._seconds < _SHARE * watchdog.seconds:
                started, report = time.monotonic(), next(self._own, None)
                self._seconds += time.monotonic() - started
                if report is None:
                    break
                self._note(report)
        findings, self._findings = self._findings, []
        return findings

    def close(self) -> None:
        self._is_closed = True
        for process in list(self._workers.values()):
            process.kill()
            process.join()

    def _note(self, report: _Report) -> None:
        self._searches, self._states = self._searches + 1, self._states + report.states
        self._findings += filter(None, [report.finding])

    def _reports(self, number: int, meanwhile: Callable[[], None]) -> Iterator[_Report]:
        """Runs the searches of one process. It keeps to few models, since each needs its tables."""
        rng, models = Random(repr((self._options.seed, number))), self._models
        if number:
            on_kernel = [model for model in models if not model.is_simulated]
            models = [on_kernel[(number - 1) % len(on_kernel)]]
        elif self._workers:  # the first model is the best, and has a whole core
            models = models[1:] or models
        seconds, hunters = dict.fromkeys(models, 0.0), dict[_Model, Hunter | RandomRuns]()
        while seconds:
            model = after = min(seconds, key=seconds.__getitem__)
            hunter = hunters[model] = hunters.get(model) or self._hunter(model)
            started, finding = time.monotonic(), None
            try:
                if finding := hunter.hunt(rng, meanwhile):
                    after = model._replace(names=model.names - {name_of(finding)})
            except _Found:
                pass
            except SpecError as error:
                after = _after_error(model, error)
            self._watchdog.poll()
            spent = seconds.pop(model) + time.monotonic() - started
            after = after._replace(names=after.names - self._decided)
            if after != model:
                del hunters[model]
            if after.names:
                seconds[after] = spent
            yield _Report(hunter.states, finding)

    def _hunter(self, model: _Model) -> Hunter | RandomRuns:
        if model.is_simulated:
            return RandomRuns(self._system, model.names, self._options.seed, self._watchdog)
        options = Options(threads=self.threads, reduce=model.reduce)
        return Hunter(self._system, model.names, model.forgets, options, self._watchdog)

    def _fork(self, number: int) -> None:
        context = multiprocessing.get_context("fork")
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(
            target=self._work, args=(number, theirs, os.getpid()), daemon=True
        )
        # Python warns of a deadlock in the copy, which would only cost that worker's searches.
        with contextlib.suppress(OSError), no_warnings(), theirs:
            process.start()
            self._workers[ours] = process
        if self._is_closed:  # by another thread, meanwhile
            self.close()

    def _work(self, number: int, pipe: Connection, parent: int) -> None:
        """Hunts in a worker. Whatever goes wrong there, the first process can meet by itself."""

        def expect_parent() -> None:
            signal.alarm(_LIFETIME)
            if os.getppid() != parent:
                os._exit(0)

        try:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            for report in self._reports(number, expect_parent):
                pipe.send(report)
        finally:
            os._exit(0)

    def _collect(self) -> None:
        """Reads what the workers have sent. Raises _Found if that is a violation."""
        if time.monotonic() - self._looked < _PAUSE:
            return
        self._looked = time.monotonic()
        for pipe in self._workers:
            with contextlib.suppress(EOFError):
                while pipe.poll():
                    self._note(pipe.recv())
        self._watchdog.memory_elsewhere = sum(resources.used(x.pid) for x in self._workers.values())
        if self._findings:
            raise _Found


def name_of(finding: Finding | Violation) -> str | None:
    """The property that fails, unless the run reaches an error."""
    return finding.name if isinstance(finding, Finding) else finding.counterexample.property


def _after_error(model: _Model, error: SpecError) -> _Model:
    """The model to go on with, if the error may be this one's own. Otherwise it is raised."""
    if model.is_simulated and not error.run:
        return _Model(frozenset())
    if not (model.forgets or model.reduce):
        raise error
    return _Model(model.names, reduce=model.forgets and model.reduce)


def _models(system: System, properties: Sequence[Property], reduce: bool) -> list[_Model]:
    """The safety properties with the reductions and the tightest network, and then all as given."""
    wanted = [prop for prop in properties if prop.method.kind is not MethodKind.WITNESS]
    safety = frozenset(prop.name for prop in wanted if prop.method.kind not in NEED_EVERY_STEP)
    forgets = not system.network.keeps_order and system.capacity is None
    every = frozenset(prop.name for prop in wanted)
    models = _Model(safety, forgets, reduce), _Model(every, False, reduce)
    # The simulator begins only in the initial states.
    simulated = [] if system.start else [_Model(every, is_simulated=True)]
    return [model for model in dict.fromkeys([*models, *simulated]) if model.names]
