"""Calls the kernel, on one thread or many, and has the transition cache answer its misses."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import starmap
from typing import cast

import numpy as np

from checker.audit.caching import CachingRunner
from checker.explorer.backend import SearchTask
from checker.explorer.compiled import kernel, records
from checker.explorer.compiled.jit import Array
from checker.explorer.macro_cache import MacroCache, Planned
from checker.explorer.store.buffers import Miss, ThreadBuffers
from checker.explorer.store.storage import Storage, StoreShape
from checker.explorer.store.thread_pool import ThreadPool
from checker.explorer.tables.layout import fitted, layout_for
from checker.explorer.tracing_cache import TracingCache
from checker.explorer.transition_cache import TransitionCache
from checker.explorer.workers import Workers
from checker.runs.replay import mismatch
from checker.semantics.states import State

# A small search stays on one thread, which is as fast, and gives the same run every time.
SHARED_FROM, SHARED_JOB = 50_000, 1_000


class KernelDriver:
    """Owns the transition cache and the store, and calls the kernel."""

    def __init__(self, task: SearchTask) -> None:
        steps, options, watchdog, reductions = (
            task.steps,
            task.options,
            task.watchdog,
            task.reductions,
        )
        self._watchdog, self._reductions = watchdog, reductions
        arguments = steps, task.properties, reductions, task.plan
        if task.cache:
            self.cache: TransitionCache = task.cache
            self.cache.reuse()
        elif reductions.rules.on:
            self.cache = MacroCache(*arguments, watchdog.poll)
        else:
            self.cache = TracingCache(*arguments)
        self.codes, rules = self.cache.codes, self.cache.rules
        self.pool = ThreadPool(options.threads)
        self.workers = Workers(cast(CachingRunner, steps.runner), self.pool.size, self._answer)
        self.sizes = 2 * len(steps.labels) + len(steps.system.constraints), len(steps.groups)
        self.buffers = ThreadBuffers(*self.sizes, watchdog, 0, rules)
        shape = StoreShape(
            first_budget=self.codes.budget_slot(0),
            first_external=sum(not label.is_external for label in steps.labels),
            depth_first=options.search == "dfs",
            columns=len(self.cache.liveness),
            rules=rules,
        )
        self.storage = Storage(shape, self.buffers, self.pool, watchdog)
        self._tables: records.Tables | None = None
        self._masks: Array | None = None
        self._misses: list[Miss] = []

    def add_initial(self, states: Sequence[State]) -> None:
        """Stores up to one batch of initial states."""
        self._normalize(list(map(self._encode, states)))
        words = self.buffers.all[0].batch_words[: len(states) * self.storage.layout.width]
        with self._watchdog.steady():
            self.storage.take_in(without_parents(words, len(states)))

    def representative(self, state: State) -> tuple[State, list[int]]:
        """The state that is stored for this one, and where each symmetric node of it was."""
        self._normalize([self._encode(state)])
        return self.codes.decode(self._batched(1)[0]), self.buffers.all[0].nodes["origin"].tolist()

    def macro_step(self, state: State, wanted: State | None) -> tuple[list[Planned], list[int]]:
        """The real steps from one stored state to the next, or with None, to a step that fails.

        It also returns where each symmetric node of the next state was. Raises Mismatch.
        """
        assert isinstance(self.cache, MacroCache)
        rows, origins = self._trace(state, -1), []
        if wanted:
            exits = self.buffers.all[0].batch["edge"][: len(rows)].tolist()
            self._normalize(rows)
            stored = list(map(self.codes.decode, self._batched(len(rows))))
            if wanted not in stored:
                raise mismatch("no step leads to one of its states")
            origins = self.representative(self.codes.decode(rows[stored.index(wanted)]))[1]
            self._trace(state, exits[stored.index(wanted)])
        scratch = self.buffers.all[0]
        counters = scratch.counters[0]
        if not wanted and counters["violation"] == records.NO_VIOLATION:
            raise mismatch("no step fails at its end")
        kinds = scratch.reached["kind"][: counters["reached"]]
        listed = np.flatnonzero((kinds != 0) & (kinds & records.SUBSUMED == 0))
        at, planned = listed[counters["exit"] & 0xFFFFFFFF], list[Planned]()
        while at:
            step = scratch.reached[at]
            planned.insert(0, self.cache.planned(int(step["offer"]), int(step["move"])))
            at = step["parent"]
        sends = scratch.pending["move"][: counters["pending"] if wanted else 0].tolist()
        return planned + [self.cache.planned(0, x) for x in dict.fromkeys(sends) if x], origins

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
            is_done = kernel.descend(tables, self.storage.store, scratch, turns)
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
        if misses:
            self._tables = None
            self.workers.answer(misses)

    def _answer(self, miss: Miss) -> None:
        self._watchdog.poll()
        self.cache.fill(*miss)
        self._reductions.expect_sound()

    def widen(self, width: int) -> None:
        """Repacks the states, so that from now on each has at least so many words."""
        self._tables = None
        self.storage.prepare(layout_for(self.codes, max(width, self.storage.layout.width)))

    def decode(self, states: Sequence[int]) -> list[State]:
        return [self.codes.decode(self.storage.row(state)) for state in states]

    def _encode(self, state: State) -> list[int]:
        local_states = starmap(
            self._reductions.rules.dead_fields.clear, enumerate(state.local_states)
        )
        return self.codes.encode(state._replace(local_states=tuple(local_states)))

    def _batched(self, count: int) -> list[list[int]]:
        layout = self.storage.layout
        return layout.unpack(self.buffers.all[0].batch_words[: count * layout.width])

    def _normalize(self, rows: Sequence[list[int]]) -> None:
        """Leaves the representatives of these states in the first thread's batch."""
        for tables, scratch in self._attempts():
            words = self.storage.layout.pack(rows)
            scratch.batch_words[: len(words)] = words
            store, is_symmetric = self.storage.store, bool(self._reductions.symmetry.roles)
            if not is_symmetric or kernel.normalize(tables, store, scratch, len(rows)):
                return

    def _trace(self, state: State, last: int) -> list[list[int]]:
        """The successors of a stored state by macro steps, up to the exit with this number."""
        row, count = self.codes.encode(state), 0
        for tables, scratch in self._attempts():
            self.buffers.forget()  # a cached expansion does not show how it was reached
            words = self.storage.layout.pack([row])
            scratch.batch_words[len(scratch.batch) * len(words) :][: len(words)] = words
            is_known = kernel.trace(tables, self.storage.store, scratch, last)
            count, scratch.counters[0]["batched"] = int(scratch.counters[0]["batched"]), 0
            if is_known:
                break
        return self._batched(count)

    def _attempts(self) -> Iterator[tuple[records.Tables, records.Scratch]]:
        """Yields the arguments for a call of the kernel, and answers its misses before the next."""
        while True:
            self.fill()
            self._tables = None
            yield self.ready(), self.buffers.all[0]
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
