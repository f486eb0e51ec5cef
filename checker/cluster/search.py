"""A breadth-first search whose states are spread over workers, by hash.

This process owns the interning tables. It alone runs the spec, for the misses of the workers.
"""

from collections.abc import Sequence
from typing import Any

from checker.cluster.pool import Poll, Worker, WorkerPool, result
from checker.cluster.shard import RoundReport, RoundRequest
from checker.cluster.table_sync import TableSender
from checker.explorer.backend import SearchTask
from checker.explorer.checkpoint.contents import SavedSearch
from checker.explorer.compiled import records
from checker.explorer.compiled.jit import Array
from checker.explorer.driver import without_parents
from checker.explorer.kernel_search import INDEX, KernelSearch
from checker.explorer.result import ClusterUse
from checker.explorer.store.buffers import NO_TOTALS, Totals, Worst
from checker.explorer.tables.layout import Layout
from checker.limits.interrupts import Stopped
from checker.semantics.states import State


class _RemoteStore:
    """A worker's store, as a checkpoint sees it. It never polls, as saving goes on after a stop."""

    def __init__(self, pool: WorkerPool, worker: Worker, round: int = 0, count: int = 0) -> None:
        self._pool, self._worker, self._round, self.count = pool, worker, round, count
        self.resumed: tuple[int, bool, int]

    def call(self, method: str, *arguments: Any, poll: Poll = lambda: None) -> Any:
        return result(self._pool.ask(self._worker, "call", method, *arguments), poll)

    def describe(self) -> str:
        return str(self.call("describe", self._round))

    def read(self, name: str, start: int, stop: int) -> bytes:
        return bytes(self.call("read", self._round, name, start, stop))

    def make_room(self, description: str) -> None:
        self.call("make_room", description)

    def fill(self, name: str, start: int, data: bytes) -> None:
        self.call("fill", name, start, data)

    def finish(self) -> None:
        self.resumed = self.call("finish")


class ClusterSearch(KernelSearch):
    """Leads the workers through rounds, and fills the tables for the misses that they report."""

    def __init__(self, pool: WorkerPool, task: SearchTask) -> None:
        super().__init__(task)
        self._pool, self._workers = pool, pool.workers(self.watchdog.poll)
        self._shards = [_RemoteStore(pool, worker) for worker in self._workers]
        self._sender = TableSender(self.driver.cache.memo)
        self._layout: Layout | None = None  # that the workers have
        self._reports: list[RoundReport] = []
        self._round = self._marked = self._words = 0

    @property
    def use(self) -> ClusterUse:
        memory = sum(report.memory for report in self._reports)
        return ClusterUse(len(self._workers), self._round, 8 * self._words, memory)

    def explore(self, saved: SavedSearch | None) -> None:
        self._begin()
        if saved:
            self.restore(saved, self._shards)
            depths, have_begun, widths = zip(*(x.resumed for x in self._shards), strict=True)
            self.driver.widen(max(widths))
            self._levels(depths[0], any(have_begun), None)
        else:
            self.add_initial_states()
            self.expect_all_stored()
            self.driver.ready()
            words = self.storage.store.words[: self.initial * self.storage.layout.width]
            self._levels(0, False, without_parents(words, self.initial))

    def _begin(self) -> None:
        sizes, count = self.driver.sizes, len(self._workers)
        shapes = [self.storage.shape._replace(shard=at, shards=count) for at in range(count)]
        jobs = [(shape, self._workers, sizes, self.options.max_memory) for shape in shapes]
        starts = [("checker.cluster.shard", "Shard", job) for job in jobs]
        self._pool.ask_all("begin", starts, self.watchdog.poll)

    def _levels(self, depth: int, has_begun: bool, initial: Array | None) -> None:
        """Runs rounds, level by level. A level with a violation is finished, as on one machine."""
        is_last_level = self.is_last_level(depth, has_begun)
        while True:
            self._run_round(depth, is_last_level, initial)
            reports, initial = self._reports, None
            if not any(report.level for report in reports):
                break
            self.depth = depth
            if not any(report.left for report in reports):
                if self.violation:
                    return
                self.review()
                depth += 1
                is_last_level = is_last_level or self.is_last_level(depth, False)
        if any(report.is_full for report in reports) or self.worst().is_violation:
            raise self.too_deep() if is_last_level else Stopped("a worker's store is full")

    def _run_round(self, depth: int, is_last_level: bool, initial: Array | None) -> None:
        driver = self.driver
        update = self._sender.update(driver.cache.trimmed(driver.ready()))
        layout = self.storage.layout
        changed = None if layout is self._layout else layout
        request = RoundRequest(
            self._round, changed, update, initial, depth, is_last_level, self._marked
        )
        is_whole = not self.at_depth_limit and not self.worst().is_violation
        reports = self._pool.ask_all(
            "call", [("run_round", request)] * len(self._workers), self.watchdog.poll
        )
        if sum(x.received for x in reports) != sum(x.sent for x in self._reports):
            raise Stopped("states were lost between workers")
        self._reports, self._layout, self.at_depth_limit = reports, layout, is_last_level
        self._words += sum(report.sent for report in reports)
        if is_whole and self.task.checkpoints:
            self._mark(reports)
        self._round += 1
        driver.fill([miss for report in reports for miss in report.misses])
        self.take_stock()
        if (limit := self.options.max_states) and self.count() > limit:
            raise Stopped(f"the limit of {limit:,} states was reached")

    def _mark(self, reports: Sequence[RoundReport]) -> None:
        """Makes the start of this round the resume point: all that had been sent was stored."""
        pairs, self._marked = zip(self._workers, reports, strict=True), self._round
        self.resume_points = [_RemoteStore(self._pool, x, self._round, y.marked) for x, y in pairs]

    def count(self) -> int:
        return sum(report.stored for report in self._reports)

    def worst(self) -> Worst:
        own = enumerate(report.worst for report in self._reports)
        found = (Worst(rank, at << 32 | state) for at, (rank, state) in own)
        return min(found, default=Worst(records.NO_VIOLATION, 0))

    def reached(self) -> list[int]:
        columns = zip(*(report.reached for report in self._reports), strict=True)
        return [
            next((at << 32 | state for at, state in enumerate(column) if state >= 0), -1)
            for column in columns
        ]

    def stored_path(self, state: int) -> list[State]:
        rows: list[list[int]] = []
        at: int | None = state
        while at is not None:
            some, at = self._shards[at >> 32].call("trace", at & INDEX, poll=self.watchdog.poll)
            rows += some
        return list(map(self.driver.codes.decode, reversed(rows)))

    def totals(self) -> Totals:
        every = [report.totals for report in self._reports] or [NO_TOTALS]
        *numbers, counts, applied = zip(*every, strict=True)
        visited, constrained, ends, stalls = map(sum, numbers)
        labelled, rules = ([sum(x) for x in zip(*each, strict=True)] for each in (counts, applied))
        return Totals(visited, constrained, ends, stalls, labelled, rules)
