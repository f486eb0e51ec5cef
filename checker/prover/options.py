"""The options of a proof, and its time limit."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from checker.language.errors import SpecError
from checker.language.settings import flag
from checker.limits import resources
from checker.limits.interrupts import Deadline, Stopped
from checker.limits.options import Options, expect_seconds, show_size
from checker.limits.watchdog import Progress

_LONGEST_WAIT = 1e6  # seconds, which still fit the timeouts of Z3 and of threads
_TICK = 0.1  # seconds between two looks at the memory


@dataclass
class ProofOptions:
    """How hard to try. The time limit counts from when the options are made."""

    seed: int = 0
    attempts: int = 3
    solver_timeout: float = 5.0
    timeout: float | None = None
    smtlib: str | os.PathLike[str] | None = None
    infer: bool = True
    write_lemmas: str | os.PathLike[str] | None = None
    threads: int | None = None
    max_memory: int | None = None
    progress: Callable[[Progress], None] | None = None

    def __post_init__(self) -> None:
        for name, least in ("seed", 0), ("attempts", 1):
            if not (type(value := getattr(self, name)) is int and value >= least):
                raise SpecError(
                    f"{flag(name)} must be a whole number from {least} up, not {value!r}."
                )
        expect_seconds("solver_timeout", self.solver_timeout)
        Options(max_memory=self.max_memory, timeout=self.timeout, threads=self.threads)  # checks
        self.deadline = Deadline(self.timeout)
        self.task = "translating"  # what the proof is doing
        self.hint: str | None = None
        self._phase: Deadline | None = None
        self._next_look = 0.0

    def allow(self, seconds: float) -> float:
        """As many of these seconds as the time limits leave. Raises Stopped at any limit.

        All long work calls this often, so it also reports the progress.
        """
        if (left := self.deadline.left) <= 0:
            raise Stopped(self.deadline.reason)
        if self._phase and (left := min(left, self._phase.left)) <= 0:
            raise OutOfTime
        if (elapsed := self.deadline.elapsed) >= self._next_look:
            self._next_look, memory = elapsed + _TICK, resources.used()
            if self.max_memory and memory > self.max_memory:
                raise Stopped(f"the memory limit of {show_size(self.max_memory)} was reached")
            if self.progress:
                self.progress(Progress(False, 0, 0, 0, elapsed, memory, self.hint, task=self.task))
        return min(seconds, left, _LONGEST_WAIT)

    @contextlib.contextmanager
    def until(self, phase: Deadline) -> Iterator[None]:
        """Makes `allow` raise OutOfTime in this block, once that deadline has passed."""
        self._phase = phase
        try:
            yield
        finally:
            self._phase = None


class OutOfTime(Stopped):
    """One phase of a proof has had its share of the time."""
