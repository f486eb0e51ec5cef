"""Shares the Python of a batch of misses among the cores, by forking.

Each worker is a copy of this process that answers a later part of the batch, and sends back what
the spec's code gave, with what it read. This process then goes through the whole batch in order as
ever, and only finds those results ready. So the tables, and any error, are the same as without it.
"""

import contextlib
import io
import os
import pickle
import select
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import Any, Generic, NamedTuple, NoReturn, TypeVar

from checker.audit.caching import CachingRunner
from checker.process import no_warnings

T = TypeVar("T")
SHARED_FROM = 0.03  # seconds of the spec's code for each process; a fork costs some thousandths
_PATIENCE = 3  # how many times as long as this process a worker may take
_LEAST_WAIT = 0.03  # seconds
_CAN_FORK = sys.platform == "linux"  # elsewhere a fork is not safe in a process with threads


class _Worker(NamedTuple):
    """A process, and the end of the pipe that it writes its results to."""

    process: int
    pipe: int


class Workers(Generic[T]):
    """Answers batches of misses."""

    def __init__(self, runner: CachingRunner, cores: int, answer: Callable[[T], None]) -> None:
        self._runner, self._cores, self._answer = runner, cores if _CAN_FORK else 1, answer
        self._cost = 0.0  # seconds that a worker could save, for each miss of late

    def answer(self, misses: Sequence[T]) -> None:
        count = min(self._cores, len(misses), int(len(misses) * self._cost / SHARED_FROM))
        if count < 2:
            return self._answer_here(misses)
        own = len(misses) // count
        with contextlib.ExitStack() as stack:
            shares = [misses[at * own : (at + 1) * own] for at in range(1, count)]
            workers = [x for share in shares for x in stack.enter_context(self._forked(share))]
            started = time.monotonic()
            self._answer_here(misses[:own])
            deadline = started + _PATIENCE * (time.monotonic() - started)
            results = [each for x in workers for each in self._results(x, deadline)]
        with self._runner.knowing(results):
            for miss in misses[own:]:
                self._answer(miss)
        return None

    def _answer_here(self, misses: Sequence[T]) -> None:
        before = self._runner.seconds
        for miss in misses:
            self._answer(miss)
        self._cost = (self._cost + (self._runner.seconds - before) / len(misses)) / 2

    @contextlib.contextmanager
    def _forked(self, misses: Sequence[T]) -> Iterator[list[_Worker]]:
        """Starts a worker, if the system allows it, and makes sure that it ends."""
        ours, theirs = os.pipe()
        try:
            with no_warnings():  # of a deadlock in the copy, which would only cost its results
                process = os.fork()
        except OSError:
            process = -1
        if process == 0:
            self._work(misses, theirs)
        os.close(theirs)
        try:
            yield [_Worker(process, ours)] if process > 0 else []
        finally:
            os.close(ours)
            if process > 0:
                with contextlib.suppress(OSError):  # a program may have children reaped for it
                    os.kill(process, signal.SIGKILL)
                    os.waitpid(process, 0)

    def _work(self, misses: Sequence[T], pipe: int) -> NoReturn:
        """Sends nothing if anything goes wrong, since the search will then meet that itself."""
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(600)  # in case the search is killed while a step here never ends
            with self._runner.journal() as results:
                for miss in misses:
                    self._answer(miss)
            names = {id(each): at for at, each in enumerate(self._shared_objects())}
            pickler = _Pickler(stream := io.BytesIO(), names)
            pickler.dump(results)
            with open(pipe, "wb") as output:
                output.write(stream.getvalue())
        finally:
            os._exit(0)

    def _results(self, worker: _Worker, deadline: float) -> list[Any]:
        pieces, poller = [], select.poll()
        poller.register(worker.pipe, select.POLLIN)
        while poller.poll(1_000 * max(deadline - time.monotonic(), _LEAST_WAIT)):
            pieces.append(os.read(worker.pipe, 1 << 20))
            if not pieces[-1]:
                with contextlib.suppress(Exception):  # it did not finish, or a value has no copy
                    return list(
                        _Unpickler(io.BytesIO(b"".join(pieces)), self._shared_objects()).load()
                    )
                break
        return []

    def _shared_objects(self) -> list[Any]:
        """What both processes have, and must not be copied: ids, classes and enum members."""
        classes = self._runner.program.call_graph.classes
        members = (each for x in classes if issubclass(x, Enum) for each in x.__members__.values())
        return [*self._runner.system.ids, *classes, *members]


class _Pickler(pickle.Pickler):
    """Writes each shared object as its number."""

    def __init__(self, stream: io.BytesIO, numbers: dict[int, int]) -> None:
        super().__init__(stream)
        self._numbers = numbers

    def persistent_id(self, value: Any) -> int | None:
        return self._numbers.get(id(value))


class _Unpickler(pickle.Unpickler):
    """Reads what a worker of this very process has written."""

    def __init__(self, stream: io.BytesIO, objects: list[Any]) -> None:
        super().__init__(stream)
        self._objects = objects

    def persistent_load(self, number: Any) -> Any:
        return self._objects[number]
