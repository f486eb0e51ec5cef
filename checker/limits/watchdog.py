"""Runs a search in a thread and watches it: time, memory, progress and Ctrl-C.

The caller's thread only waits, so it can always answer, even if a step of the spec never returns.
"""

import contextlib
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from checker.language.errors import caller
from checker.limits import resources
from checker.limits.interrupts import Deadline, Halt, Stopped, halt
from checker.limits.options import Options, show_size
from checker.limits.profiler import Profiler
from checker.process import no_collections, rare_collections

_TICK = 0.05
_ASKING = 0.25  # seconds between two looks at the machine's free memory
_GRACE = 0.3  # seconds that a search gets to stop by itself
_SHARE = 0.8  # of the free memory, which is the default limit
_LAST_RESERVE = 0.05  # of it, which is left even if other programs take the rest


@dataclass(frozen=True)
class Progress:
    """What a `progress` callback is told, many times a second."""

    compiling: bool
    states: int
    waiting: int
    depth: int
    seconds: float
    memory: int
    hint: str | None = None  # the latest note on what grows, does not end or takes the time
    runs: int = 0  # that a simulation has made
    warning: str | None = None  # that a checkpoint could not be written, or not be used
    task: str | None = None  # what a verification is doing, and how far it has come


class Watchdog:
    """Runs some work in a thread, and stops it at its limits. The work calls `poll` often."""

    def __init__(self, options: Options) -> None:
        self.statistics = SearchStatistics()
        self.reason: str | None = None
        self.profiler = Profiler()
        self.on_tick: Callable[[], None] = lambda: None  # runs in the caller's thread
        self._hint: str | None = None
        self._new_hints: deque[str] = deque()
        self.runs = 0
        self.warning: str | None = None
        self.task: str | None = None
        self.interrupted = False
        self.may_save = False  # the store must stay fit to be saved, whenever the work stops
        self._steady = threading.RLock()
        self._is_loading = False
        self.compiling = False  # the kernel runs as Python until another process has compiled it
        self.peak_memory = resources.used()
        self.memory_elsewhere = 0  # of the processes that help with the work
        self.deadline = Deadline(options.timeout)
        free = resources.headroom()
        self.memory_limit = options.max_memory or self.peak_memory + int(_SHARE * free)
        self._floor = 0 if options.max_memory else int(_LAST_RESERVE * free)
        self._asked = self.peak_memory, 0.0, free - self._floor  # at what size and time; the answer

    @property
    def seconds(self) -> float:
        return self.deadline.elapsed

    def poll(self) -> None:
        if self.reason:
            raise Stopped(self.reason)

    def advise(self, hint: str) -> None:
        """Has the `progress` callback see a hint, at least once and until there is another."""
        self._new_hints.append(hint)

    @contextlib.contextmanager
    def steady(self) -> Iterator[None]:
        """Guards a change of the store. If the store is to be saved, a stop waits for it."""
        with self._steady if self.may_save else contextlib.nullcontext():
            self.poll()
            yield

    @contextlib.contextmanager
    def loading(self) -> Iterator[None]:
        """Guards the import of large libraries, which must not be broken off."""
        self._is_loading = True
        yield
        self._is_loading = False

    def reserve(self, size: int) -> None:
        """Raises Stopped unless this many more bytes are within the limit."""
        if reason := self._memory_problem(size):
            raise Stopped(reason)

    def run_within_limits(
        self, work: Callable[[], None], report: Callable[[Progress], None] | None
    ) -> str | None:
        """Runs the work. Returns why it stopped early, or None if it finished."""
        try:
            with rare_collections():
                self._run(work, report)
        except Stopped as stop:
            return str(stop)
        except MemoryError:
            return "the system refused more memory"
        return None

    def _run(self, work: Callable[[], None], report: Callable[[Progress], None] | None) -> None:
        """Runs the work. Raises what that raises, or Stopped if it has to be abandoned."""
        errors: list[BaseException] = []
        finished = threading.Event()

        def attempt() -> None:
            try:
                work()
            except BaseException as error:
                errors.append(error)
            finally:
                finished.set()

        thread = threading.Thread(target=attempt, name="search", daemon=True)
        try:
            thread.start()
            while not self.reason and not finished.wait(_TICK):
                with no_collections():
                    note = self.profiler.sample(sys._current_frames().get(thread.ident or 0))
                if note:
                    self.advise(note)
                self.on_tick()
                self._look(report)
        except KeyboardInterrupt:
            self.interrupted, self.reason = True, "it was interrupted"
        finally:
            self.reason = self.reason or "it was abandoned"
            if not finished.wait(_GRACE) and not self._is_loading and thread.ident:
                with self._steady:
                    if not finished.is_set():  # or its number may be another call's by now
                        self._halt(thread.ident)
        is_finished = finished.is_set()
        if errors and not isinstance(errors[0], Halt):
            raise errors[0]
        if errors or not is_finished:
            raise Stopped(self.reason)

    def _halt(self, thread: int) -> None:
        """Breaks into work that has not polled, and notes the line of the spec that it was in."""
        with no_collections():
            where = caller(sys._current_frames().get(thread))
        if where:
            self.reason = f"{self.reason} while the spec was running {where}"
        halt(thread)

    def _look(self, report: Callable[[Progress], None] | None) -> None:
        if report:
            self._hint = self._new_hints.popleft() if self._new_hints else self._hint
            states, waiting, depth = self.statistics[:3]
            now = self.seconds, resources.used(), self._hint, self.runs, self.warning, self.task
            report(Progress(self.compiling, states, waiting, depth, *now))
        self.reason = self.deadline.reason or self._memory_problem(0)

    def _memory_problem(self, more: int) -> str | None:
        used = resources.used() + self.memory_elsewhere
        self.peak_memory = max(self.peak_memory, used)
        if used + more > self.memory_limit:
            return f"the memory limit of {show_size(self.memory_limit)} was reached"
        # Asking the system takes a while, so it is asked again only when the answer may matter.
        grown = used - self._asked[0] + more
        if self._floor and (self.seconds > self._asked[1] + _ASKING or grown > self._asked[2] // 8):
            self._asked = used, self.seconds, resources.headroom() - self._floor
            if self._asked[2] < more:
                return "the machine is running out of memory"
        return None


class SearchStatistics(NamedTuple):
    """How far a search has come. The counts are in the order of the system's labels."""

    states: int = 0
    waiting: int = 0
    depth: int = 0
    constrained: int = 0
    by_constraint: tuple[int, ...] = ()  # each of those states counts for the first that is false
    ends: int = 0
    stalls: int = 0
    evaluations: int = 0
    fired: tuple[int, ...] = ()
    cut_off: tuple[int, ...] = ()
    threads: int = 1
    applied: tuple[int, ...] = ()  # for each reduction for messages, the states where it applied
