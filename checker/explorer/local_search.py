"""Breadth-first and depth-first search on this machine."""

import time

import numpy as np

from checker.explorer.backend import ExploredGraph, SearchTask, TooLarge
from checker.explorer.checkpoint.contents import SavedSearch
from checker.explorer.checkpoint.states import CheckpointedStore, Frontier
from checker.explorer.compiled import records
from checker.explorer.compiled.jit import Array
from checker.explorer.kernel_search import SLICE, KernelSearch
from checker.explorer.store.buffers import Totals, Worst
from checker.semantics.states import State

_MIN_CHUNK, _MAX_CHUNK = 64, 1 << 20  # states in one call of the kernel
_WHILE_FILLING = 4_000  # states for each thread: short calls let Python work beside the kernel
_NONE = np.zeros(0, np.int64)


class LocalSearch(KernelSearch):
    """A search whose states are all in this process."""

    def __init__(self, task: SearchTask) -> None:
        super().__init__(task)
        self._store = CheckpointedStore(self.storage, self.driver.buffers)
        self._chunk = _MIN_CHUNK
        self._unfinished = _NONE  # a state whose successors a depth-first search had no room for

    def count(self) -> int:
        return self.storage.count

    def worst(self) -> Worst:
        return self.driver.buffers.worst()

    def reached(self) -> list[int]:
        found: list[int] = self.driver.cache.property_rows["found"].tolist()
        return found

    def stored_path(self, state: int) -> list[State]:
        return self.driver.decode(self.storage.path(state))

    def totals(self) -> Totals:
        return self.driver.buffers.totals()

    def graph(self) -> ExploredGraph:
        store, count, cache = self.storage.store, self.storage.count, self.driver.cache
        return ExploredGraph(
            initial=self.initial,
            spans=store.spans[:count],
            edges=store.edges[: self.storage.edge_count],
            fair_actions=list(cache.fair_actions),
            properties=cache.liveness,
            marks=store.marks[: count * len(cache.liveness)].reshape(count, -1),
            decode=self.driver.decode,
        )

    def explore(self, saved: SavedSearch | None) -> None:
        if saved:
            self.restore(saved, [self._store])
            frontier = self._store.frontier
        else:
            self.add_initial_states()
            frontier = Frontier(0, 0, self.storage.count, _NONE)
        self.depth = frontier.depth
        if self.options.search == "bfs":
            self._breadth_first(frontier)
        else:
            self._depth_first()

    def _breadth_first(self, frontier: Frontier) -> None:
        """Visits level after level. One with a violation is finished, so that threads agree."""
        storage = self.storage
        while True:
            self.depth = frontier.depth
            has_begun = storage.count > frontier.stop
            if not self.cursor["is_full"] and self.is_last_level(frontier.depth, has_begun):
                return self._expect_closed(frontier)
            self._visit(frontier)
            if storage.count == frontier.stop or self.violation:
                return self.expect_all_stored()
            self.review()
            self._expect_to_finish(storage.count - frontier.stop > frontier.stop - frontier.head)
            frontier = Frontier(frontier.depth + 1, frontier.stop, storage.count, _NONE)

    def _expect_to_finish(self, is_widening: bool) -> None:
        """While the levels still widen, most of the states are as a rule yet to come."""
        effort = self.task.effort
        if effort and effort.must_finish and is_widening and 2 * self.count() > effort.states:
            raise TooLarge

    def _depth_first(self) -> None:
        is_done, self.depth = False, self.storage.deepest(0)
        while not (is_done or self.violation):
            known, started = self.storage.count, time.monotonic()
            is_done = self.driver.descend(self._chunk, self._renew_resume_point)
            self.depth = max(self.depth, self.storage.deepest(known))
            if not self.driver.has_misses:
                self._adapt_chunk(started)
            self.take_stock()
            if self.driver.has_misses:  # which, unlike the end of a time slice, repeats in each run
                self.review()
        self.expect_all_stored()
        if self.options.max_depth is not None and not self.violation:
            self.depth = self.storage.deepest(0)  # shorter paths may have lowered it
            self._expect_closed(Frontier(0, 0, 0, self.storage.at_depth(self.options.max_depth)))

    def _expect_closed(self, frontier: Frontier) -> None:
        """Raises Stopped if a step from the states at the depth limit finds anything new."""
        self.cursor["limit"], self.at_depth_limit = self.storage.count, True
        self._visit(frontier)
        if self.cursor["is_full"] or self.worst().is_violation:
            raise self.too_deep()

    def _visit(self, frontier: Frontier) -> None:
        """Gives the kernel each state of a frontier, until it has no miss there.

        A state that missed sits out the next call, during which Python fills in what it lacks.
        """
        driver, deferred = self.driver, _NONE
        depth, head, stop, waiting = frontier
        while head < stop or len(waiting) or len(deferred):
            size = self._chunk
            if driver.has_misses:
                size = min(size, _WHILE_FILLING * driver.buffers.threads)
            if driver.buffers.threads == 1 or (head == stop and not len(waiting)):
                driver.fill()
                waiting, deferred = _joined(waiting, deferred), _NONE
            again, end = waiting[:size], min(head + max(size - len(waiting), 0), stop)
            work, started = len(again) + end - head, time.monotonic()
            (left, *missed), head = driver.visit(again, head, end)
            waiting = _joined(left, waiting[size:], deferred)
            deferred = _joined(*missed)
            if self.task.checkpoints and not self._has_lost_states():
                unvisited = Frontier(depth, head, stop, _joined(waiting, deferred))
                self.resume_points = [self._store.resume_point(unvisited)]
            if work >= self._chunk:
                self._adapt_chunk(started)
            if work > 1 or not len(deferred):  # in a long chain, most calls only meet a miss
                self.take_stock()

    def _adapt_chunk(self, started: float) -> None:
        """Keeps a call of the kernel near one time slice, given when a full one began."""
        seconds = time.monotonic() - started
        if seconds > 2 * SLICE:
            self._chunk = max(_MIN_CHUNK, self._chunk // 2)
        elif seconds < SLICE / 2:
            self._chunk = min(2 * self._chunk, _MAX_CHUNK)

    def _has_lost_states(self) -> bool:
        """Whether successors are no longer stored, as after a violation or at a limit."""
        return bool(self.at_depth_limit or self.cursor["is_full"] or self.worst().is_violation)

    def _renew_resume_point(self) -> None:
        """Notes the depth-first stack. It changes in place, so an older resume point is void."""
        self.resume_points = ()
        if self.task.checkpoints and not self.worst().is_violation:
            if self.cursor["is_full"] and not len(self._unfinished):
                self._unfinished = self.driver.buffers.all[0].batch["parent"][:1].copy()
            if records.NO_PARENT not in self._unfinished:  # or the initial states did not all fit
                self.resume_points = [self._store.resume_point(Frontier(0, 0, 0, self._unfinished))]


def _joined(*states: Array) -> Array:
    """A new array of all these states. A long and narrow search needs many that are empty."""
    some = list(filter(len, states))
    return np.concatenate(some) if some else _NONE
