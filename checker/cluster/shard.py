"""One worker's part of a search: the states that it owns, and the kernel that expands them.

In a round it stores what the others sent in the round before, expands some states of the level,
and sends on the successors that are not its own. It needs the tables, but never the spec.
"""

import contextlib
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from distributed import get_worker

from checker.cluster.actor import Inbox
from checker.cluster.pool import Worker, lost, patience
from checker.cluster.table_sync import TableReplica, TableUpdate
from checker.explorer.checkpoint.states import CheckpointedStore, Frontier, ResumePoint
from checker.explorer.compiled import kernel, records
from checker.explorer.compiled.jit import Array
from checker.explorer.store.buffers import Miss, ThreadBuffers, Totals, Worst
from checker.explorer.store.storage import Storage, StoreShape
from checker.explorer.store.thread_pool import ThreadPool
from checker.explorer.tables.layout import Layout
from checker.limits.options import Options
from checker.limits.watchdog import Watchdog

_ROUND = 0.1  # seconds, so that workers wait little for each other
_CHUNK = 1 << 13  # states in one call of the kernel
_MOST_WORDS, _MOST_MISSES, _MOST_WAITING = 1 << 20, 2_000, 1 << 16  # that end a round early
_SHARE = 0.9  # of the limit that Dask gives a worker, which it kills at 95%
_NONE = np.zeros(0, np.int64)


class RoundRequest(NamedTuple):
    """What every worker is told at the start of a round."""

    round: int
    layout: Layout | None  # if it has changed
    update: TableUpdate | None
    initial: Array | None
    depth: int  # of the level, which opens if it is a new one
    is_last_level: bool  # its states are only to show whether anything lies beyond
    resume_point: int  # the round of the oldest that may still be asked for


class RoundReport(NamedTuple):
    """What a worker says at the end of a round."""

    misses: list[Miss]
    stored: int
    level: int  # the states that it has in this one
    left: int  # and of those, the ones still to be visited
    marked: int  # the states at this round's resume point
    totals: Totals
    worst: Worst
    reached: list[int]
    is_full: bool
    sent: int  # words
    received: int
    memory: int


class Shard:
    """The job of a worker in a search."""

    def __init__(
        self,
        inbox: Inbox,
        shape: StoreShape,
        workers: Sequence[Worker],
        sizes: tuple[int, int],
        max_memory: int | None,
    ) -> None:
        """`sizes` are the numbers of labels and of step groups."""
        self._inbox, self._workers, self._own = inbox, workers, shape.shard
        self._watchdog = watchdog = Watchdog(Options(max_memory=max_memory))
        if allowed := workers[shape.shard].memory:
            watchdog.memory_limit = min(watchdog.memory_limit, int(_SHARE * allowed))
        self._buffers = ThreadBuffers(*sizes, watchdog, shape.shards, shape.rules)
        self._storage = Storage(shape, self._buffers, ThreadPool(1), watchdog)
        self._store, self._replica = CheckpointedStore(self._storage, self._buffers), TableReplica()
        self._frontier, self._first = Frontier(-1, 0, 0, _NONE), 0
        self._round = 0
        self._resume_points: dict[int, ResumePoint] = {}

    def run_round(self, request: RoundRequest) -> RoundReport:
        if request.round != self._round:
            raise lost(self._workers[self._own].address)
        self._round += 1
        received = self._take_in(request)
        marked = self._open(request)
        misses, batches = self._expand()
        sent = self._send(request.round, batches)
        storage, (_, head, stop, waiting) = self._storage, self._frontier
        self._watchdog.reserve(0)
        return RoundReport(
            misses=misses,
            stored=storage.count,
            level=stop - self._first,
            left=stop - head + len(waiting),
            marked=marked,
            totals=self._buffers.totals(),
            worst=self._buffers.worst(),
            reached=self._replica.tables.state_properties["found"].tolist(),
            is_full=bool(storage.cursor["is_full"]),
            sent=sent,
            received=received,
            memory=self._watchdog.peak_memory,
        )

    def _take_in(self, request: RoundRequest) -> int:
        """Stores the states that others sent, and then takes up the new layout and tables."""
        storage, batches = self._storage, self._inbox.pop(request.round - 1, [])
        for sender, rows in sorted(batches, key=lambda batch: batch[0]):
            storage.take_in(np.require(rows, requirements=["C", "A", "W"]), sender)
        storage.prepare(request.layout or storage.layout)
        if request.update:
            self._replica.apply(request.update)
        if request.update and request.update.voids_expansions:
            self._buffers.forget()
        if request.initial is not None:
            storage.take_in(np.array(request.initial), is_mixed=True)
        return sum(len(rows) for _, rows in batches)

    def _open(self, request: RoundRequest) -> int:
        storage = self._storage
        if request.depth != self._frontier.depth:
            self._first = self._frontier.stop
            self._frontier = Frontier(request.depth, self._first, storage.count, _NONE)
        self._resume_points = {
            x: y for x, y in self._resume_points.items() if x == request.resume_point
        }
        self._resume_points[request.round] = self._store.resume_point(self._frontier)
        if request.is_last_level:
            storage.cursor["limit"] = storage.count
        return storage.count

    def _expand(self) -> tuple[list[Miss], list[list[Array]]]:
        """Expands states for one round. A state that misses waits for the tables of the next."""
        depth, head, stop, waiting = self._frontier
        storage, buffers, started = self._storage, self._buffers, time.monotonic()
        misses: list[Miss] = []
        resting, batches, words = [_NONE], [[_NONE] for _ in self._workers], 0
        while head < stop or len(waiting):
            again, end = waiting[:_CHUNK], min(head + max(_CHUNK - len(waiting), 0), stop)
            storage.prepare(storage.layout)
            storage.assign(head, end)
            known = storage.count
            kernel.visit_states(self._replica.tables, storage.store, buffers.all[0], again)
            storage.store.homes[known : storage.count] = self._own
            left, head = storage.untaken(again)
            waiting = np.concatenate([left, waiting[_CHUNK:]])
            resting.append(np.concatenate(buffers.take_deferred()))
            misses += buffers.take_misses(storage.layout)
            for batch, rows in zip(batches, buffers.take_outbox(), strict=True):
                batch.append(rows)
                words += len(rows)
            is_stalled = len(misses) > _MOST_MISSES or sum(map(len, resting)) > _MOST_WAITING
            if is_stalled or words > _MOST_WORDS or time.monotonic() - started > _ROUND:
                break
        storage.review_property_cache()
        self._frontier = Frontier(depth, head, stop, np.concatenate([*resting, waiting]))
        return misses, batches

    def _send(self, round: int, batches: list[list[Array]]) -> int:
        pairs = zip(self._workers, map(np.concatenate, batches), strict=True)
        loads = [(worker, rows) for worker, rows in pairs if len(rows)]
        pending = []
        for worker, rows in loads:
            with _reaching(worker):
                pending.append((worker, worker.actor.deliver(round, self._own, rows)))
        for worker, delivery in pending:
            with _reaching(worker):
                self._await(delivery)
        return sum(len(rows) for _, rows in loads)

    def _await(self, delivery: Any) -> None:
        """Waits for a delivery, but only while this actor exists: a dismissed one never answers."""
        key, deadline = self._workers[self._own].actor.key, time.monotonic() + patience()
        while key in get_worker().state.actors and time.monotonic() < deadline:
            with contextlib.suppress(TimeoutError):
                delivery.result(0.25)
                return
        raise TimeoutError

    def trace(self, state: int) -> tuple[list[list[int]], int | None]:
        """The rows from a state back along its parents while they are here, and the next parent."""
        store, rows = self._storage.store, []
        while True:
            rows.append(self._storage.row(state))
            home, state = int(store.homes[state]), int(store.parents[state])
            if state == records.NO_PARENT or home != self._own:
                return rows, None if state == records.NO_PARENT else home << 32 | state

    def describe(self, round: int) -> str:
        return self._resume_points[round].describe()

    def read(self, round: int, name: str, start: int, stop: int) -> bytes:
        return self._resume_points[round].read(name, start, stop)

    def make_room(self, description: str) -> None:
        self._store.make_room(description)

    def fill(self, name: str, start: int, data: bytes) -> None:
        self._store.fill(name, start, data)

    def finish(self) -> tuple[int, bool, int]:
        """Ends a restore. Returns the depth reached, whether a state is deeper, and the width."""
        self._frontier, self._first = self._store.frontier, 0
        storage = self._storage
        return self._frontier.depth, storage.count > self._frontier.stop, storage.layout.width


@contextlib.contextmanager
def _reaching(worker: Worker) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError):
        raise lost(worker.address) from None
