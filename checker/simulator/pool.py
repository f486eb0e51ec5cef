"""Shares the runs of a simulation among processes. The result is the same for any number."""

import contextlib
import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from typing import Any, NamedTuple

from checker.language.errors import SpecError
from checker.limits.interrupts import Deadline, Stopped
from checker.process import RARE_COLLECTIONS
from checker.simulator.result import Sample
from checker.simulator.sampler import Failure, Sampler

Settings = Mapping[str, Any]
_ALONE, _SHARE = 0.5, 0.25  # seconds: of work before others are asked, and of one request
_OVERDUE = 10  # times as long as it should take, after which a request is not waited for


class WorkerSampler:
    """Makes runs in a worker, which keeps the sampler of the latest point."""

    def __init__(self, sampler: Callable[[Settings], Sampler]) -> None:
        self._new = sampler
        self._latest: tuple[Settings, Sampler] | None = None

    def __call__(self, swept: Settings, numbers: range) -> list[Sample]:
        """Makes runs up to the first that fails. That is made again where it is explained."""
        samples = []
        with contextlib.suppress(SpecError):
            if self._latest is None or self._latest[0] != swept:
                self._latest = swept, self._new(swept)
            for sample in map(self._latest[1].sample, numbers):
                if isinstance(sample, Failure):
                    break
                samples.append(sample)
        return samples


class Workers(NamedTuple):
    """Processes that make runs on request."""

    size: int
    submit: Callable[[Settings, range], Future[list[Sample]]]
    patience: float = _ALONE


PoolFactory = Callable[[Callable[[], None]], Workers | None]  # waits for them, while it polls


def outcomes(
    sampler: Sampler, swept: Settings, runs: int, workers: Workers | None
) -> Iterator[Sample | Failure]:
    """The outcomes of all runs by their numbers. Workers join in if the runs take long."""
    yield sampler.sample(0)  # which is not timed, since it includes what runs share
    done, started = 1, time.monotonic()
    while done < runs:
        if workers and done > 1 and time.monotonic() - started > workers.patience:
            break
        yield sampler.sample(done)
        done += 1
    if workers and done < runs:
        one_run = max(time.monotonic() - started, 1e-6) / (done - 1)
        size, usual = max(int(_SHARE / one_run), 1), max(_SHARE, one_run)
        shares = (range(at, min(at + size, runs)) for at in range(done, runs, size))
        for numbers, samples in _in_order(workers, swept, shares, usual, sampler.context.poll):
            yield from samples
            yield from map(sampler.sample, numbers[len(samples) :])


def _in_order(
    workers: Workers,
    swept: Settings,
    shares: Iterator[range],
    usual: float,
    poll: Callable[[], None],
) -> Iterator[tuple[range, list[Sample]]]:
    """Yields each share with the samples that a worker has made, usually within so many seconds.

    A share that is overdue comes with none. The caller then makes it, under the eyes of the
    watchdog, which names a step that does not end.
    """
    asked: deque[tuple[range, Future[list[Sample]]]] = deque()
    try:
        while True:
            while len(asked) < 4 * workers.size and (numbers := next(shares, None)):
                asked.append((numbers, workers.submit(swept, numbers)))
            if not asked:
                return
            numbers, future = asked.popleft()
            yield numbers, _answer(future, Deadline(_OVERDUE * usual), poll)
    except BrokenExecutor:
        raise Stopped("a worker process died") from None


def _answer(
    future: Future[list[Sample]], deadline: Deadline, poll: Callable[[], None]
) -> list[Sample]:
    while deadline.left > 0:
        poll()
        with contextlib.suppress(TimeoutError):
            return future.result(0.05)
    return []


_maker: WorkerSampler  # in a forked worker
# A worker holds this except while it makes runs. If it exited in the middle of sending a result,
# the pool would wait for the rest of it for ever.
_not_sampling = threading.Lock()
_SENDING = 2  # seconds that it waits for that lock, since nobody may be left to read


@contextlib.contextmanager
def forked(maker: WorkerSampler, count: int) -> Iterator[PoolFactory]:
    """A pool of forked workers, which have the spec's classes wherever those came from.

    Forking is safe only with one thread, so otherwise there are no workers.
    """
    if count < 2 or sys.platform != "linux" or threading.active_count() > 1:
        yield lambda _: None
        return
    line = os.pipe()
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _begin, (maker, *line))
    try:
        pool.submit(int)  # which forks them all, before this process has other threads
        yield lambda _: Workers(count, lambda swept, numbers: pool.submit(_make, swept, numbers))
    finally:
        for end in line:
            os.close(end)
        pool.shutdown()


def _begin(maker: WorkerSampler, listening: int, speaking: int) -> None:
    """Starts a worker. It exits when the pipe closes, even from a step that never returns."""
    global _maker
    _maker = maker
    gc.set_threshold(*RARE_COLLECTIONS)
    os.close(speaking)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _not_sampling.acquire()
    threading.Thread(target=_exit_at_end_of, args=[listening], daemon=True).start()


def _exit_at_end_of(pipe: int) -> None:
    os.read(pipe, 1)
    _not_sampling.acquire(timeout=_SENDING)
    os._exit(0)


def _make(swept: Settings, numbers: range) -> list[Sample]:
    _not_sampling.release()
    try:
        return _maker(swept, numbers)
    finally:
        _not_sampling.acquire()
