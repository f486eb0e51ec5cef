"""Calls the kernel, on one thread or many, and has the transition cache answer its misses."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from checker.explorer.backend import SearchTask
from checker.explorer.compiled import kernel, records
from checker.explorer.compiled.jit import Array, ready
from checker.explorer.store.buffers import Miss, ThreadBuffers
from checker.explorer.store.storage import Storage, StoreShape
from checker.explorer.store.thread_pool import ThreadPool
from checker.explorer.tables.interning import InterningTables
from checker.explorer.tables.layout import fitted, layout_for
from checker.explorer.transition_cache import TransitionCache
from checker.semantics.states import State

# A small search stays on one thread, which is as fast, and gives the same run every time.
SHARED_FROM, SHARED_JOB = 50_000, 1_000


class KernelDriver:
    """Owns the interning tables, the transition cache and the store, and calls the kernel."""

    def __init__(self, task: SearchTask) -> None:
        steps, properties, options, watchdog, reductions, _ = task
        self._watchdog, self._reductions = watchdog, reductions
        self.codes = InterningTables(steps.system)
        self.cache = TransitionCache(steps, self.codes, properties, reductions)
        self.pool = ThreadPool(options.threads)
        self.buffers = ThreadBuffers(len(steps.labels), len(steps.groups), watchdog)
        shape = StoreShape(
            first_budget=self.codes.budget_slot(0),
            first_channel=self.codes.first_channel,
            first_external=sum(not label.is_external for label in steps.labels),
            depth_first=options.search == "dfs",
            columns=len(self.cache.liveness),
        )
        self.storage = Storage(shape, self.buffers, self.pool, watchdog)
        self._tables: records.Tables | None = None
        self._masks: Array | None = None
        self._misses: list[Miss] = []

    def add_initial(self, states: Sequence[State]) -> None:
        """Stores up to one batch of initial states."""
        self._normalize(states)
        words = self.buffers.all[0].batch_words[: len(states) * self.storage.layout.width]
        with self._watchdog.steady():
            self.storage.take_in(without_parents(words, len(states)))

    def representative(self, state: State) -> tuple[State, list[int]]:
        """The state that is stored for this one, and where each symmetric node of it was."""
        self._normalize([state])
        scratch, layout = self.buffers.all[0], self.storage.layout
        row = layout.unpack(scratch.batch_words[: layout.width])[0]
        return self.codes.decode(row), scratch.nodes["origin"].tolist()

    def visit(self, again: Array, head: int, stop: int) -> tuple[list[Array], int]:
        """Expands some states again, then a range. Returns those that must wait, and the new head.

        While other threads are in the kernel, this one first answers the misses of the last call.
        """
        storage, size = self.storage, len(again) + stop - head
        is_shared = self.pool.size > 1 and storage.count >= SHARED_FROM and size >= SHARED_JOB
        if is_shared:
            self.buffers.threads = self.pool.size
        else:
            self.fill()
        tables = self.ready()
        storage.assign(head, stop)
        buffers = self.buffers.all if is_shared else self.buffers.all[:1]
        jobs = [partial(kernel.visit_states, tables, storage.store, x, again) for x in buffers]
        self.pool.run(jobs, self.fill if self._misses else None)
        self._misses = self.buffers.take_misses(storage.layout)
        storage.review_property_cache()
        left, head = storage.untaken(again)
        return [left, *self.buffers.take_deferred()], head

    def descend(self, turns: int, then: Callable[[], None]) -> bool:
        """Searches depth first for a while. `then` runs before a checkpoint can see the stack."""
        self.fill()
        tables, scratch = self.ready(), self.buffers.all[0]
        with self._watchdog.steady():
            is_done: bool = ready(kernel.descend)(tables, self.storage.store, scratch, turns)
            kernel.settle_counts(self.storage.store, scratch)
            then()
        self._misses = self.buffers.take_misses(self.storage.layout)
        return is_done

    @property
    def has_misses(self) -> bool:
        return bool(self._misses)

    def fill(self, others: Sequence[Miss] = ()) -> None:
        """Answers its own kernel's misses, and those of workers that have the same tables."""
        misses, self._misses = [*self._misses, *others], []
        for miss in misses:
            self._watchdog.poll()
            self._tables = None
            self.cache.fill(*miss)
            self._reductions.expect_sound()

    def widen(self, width: int) -> None:
        """Repacks the states, so that from now on each has at least so many words."""
        self._tables = None
        self.storage.prepare(layout_for(self.codes, max(width, self.storage.layout.width)))

    def decode(self, states: Sequence[int]) -> list[State]:
        return [self.codes.decode(self.storage.row(state)) for state in states]

    def _normalize(self, states: Sequence[State]) -> None:
        """Leaves the representatives of these states in the first thread's batch."""
        rows = [self.codes.encode(each) for each in states]
        while True:
            self.fill()
            self._tables = None
            tables, scratch = self.ready(), self.buffers.all[0]
            words = self.storage.layout.pack(rows)
            scratch.batch_words[: len(words)] = words
            store, is_symmetric = self.storage.store, bool(self._reductions.symmetry.roles)
            if not is_symmetric or kernel.normalize(tables, store, scratch, len(rows)):
                return
            self._misses = self.buffers.take_misses(self.storage.layout)

    def ready(self) -> records.Tables:
        """Prepares the store for a call of the kernel, and returns the current tables."""
        self._watchdog.poll()
        with self._watchdog.steady():
            self.storage.prepare(fitted(self.codes, self.storage.layout))
        if self._tables is None:
            self._tables = self.cache.tables(self.storage.layout)
            if self._tables.masks is not self._masks:
                self._masks = self._tables.masks
                self.buffers.forget()
        return self._tables


def without_parents(words: Array, count: int) -> Array:
    """Initial states, as `take_in` wants them."""
    return np.column_stack([words.reshape(count, -1), np.full(count, records.NO_PARENT)]).ravel()
