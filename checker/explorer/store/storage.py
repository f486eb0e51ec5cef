"""Owns the kernel's arrays of states, and grows them within the memory limit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from checker.explorer.compiled import kernel, records
from checker.explorer.compiled.jit import Array
from checker.explorer.compiled.pages import resized
from checker.explorer.store.buffers import ThreadBuffers
from checker.explorer.store.thread_pool import ThreadPool
from checker.explorer.tables.layout import Layout
from checker.limits.interrupts import Stopped
from checker.limits.watchdog import Watchdog

MAX_STATES = 3_000_000_000  # a bucket has 32 bits
_TRIAL = 20_000
_STRIDE = 1 << 20  # words that a thread rewrites between two looks at the watchdog


class StoreShape(NamedTuple):
    """Which arrays a store needs, and where the kinds of slot and label begin."""

    first_budget: int
    first_external: int
    depth_first: bool = False
    columns: int = 0  # liveness properties; with any, the edges are kept too
    rules: int = 0  # the reductions for messages, as the kernel's bits
    shard: int = 0
    shards: int = 0


class Storage:
    """The visited set: packed states, their parents, and a hash table over them."""

    def __init__(
        self, shape: StoreShape, buffers: ThreadBuffers, pool: ThreadPool, watchdog: Watchdog
    ) -> None:
        self.shape, self._buffers, self._pool, self._watchdog = shape, buffers, pool, watchdog
        self.layout = Layout(1, [(0, 0, 0)])
        self.store = records.Store(
            width=self.layout.width,
            cursor=np.zeros(1, records.CURSOR),
            shared=np.zeros(64, np.int64),
            words=np.zeros(0, np.int64),
            parents=np.zeros(0, np.uint32),
            buckets=np.zeros(0, np.uint32),
            depths=np.zeros(0, np.uint32),
            flags=np.zeros(0, np.uint8),
            stack=np.zeros(0, np.uint32),
            spans=np.zeros(0, records.SPAN),
            edges=np.zeros(0, records.EDGE),
            marks=np.zeros(0, np.uint8),
            signs=np.zeros(0, np.uint32),
            homes=np.zeros(0, np.uint16),
        )
        self.cursor = self.store.cursor[0]
        for name in shape._fields:
            if name != "depth_first":
                self.cursor[name] = getattr(shape, name)
        self.cursor["caches_properties"], self.cursor["limit"] = not shape.columns, MAX_STATES
        self._room = 0

    @property
    def count(self) -> int:
        return int(self.store.shared[records.COUNT])

    @property
    def edge_count(self) -> int:
        return int(self.store.shared[records.EDGES])

    def prepare(self, layout: Layout) -> None:
        """Bring the states into this layout, and leave room for every thread's batch."""
        if must_rehash := layout is not self.layout:
            self._widen(layout)
            self._buffers.forget_states()
        margin = self._buffers.fit(self.layout)
        size = len(self.store.buckets)
        if self.count + margin > self._room:
            size = self._grow(self.count + 2 * margin)
        if must_rehash or size > len(self.store.buckets):
            self._rehash(size)
        if self.shape.columns and self.edge_count + margin > len(edges := self.store.edges):
            wanted = _roomy(self.edge_count + margin)
            self._watchdog.reserve(edges.itemsize * (wanted - len(edges)))
            self.store = replace(self.store, edges=resized(edges, wanted))
        self.cursor["room"] = self._room - margin
        self.cursor["edge_room"] = len(self.store.edges) - margin

    def assign(self, head: int, stop: int) -> None:
        """Sets the range of states that the kernel is to visit, after those that it tries again."""
        self.cursor["head"], self.cursor["stop"], self.store.shared[records.NEXT] = head, stop, 0

    def untaken(self, again: Array) -> tuple[Array, int]:
        """What the kernel left of its job: some of these, and the range from a new head on."""
        taken, head = int(self.store.shared[records.NEXT]), int(self.cursor["head"])
        return again[taken:], min(head + max(taken - len(again), 0), int(self.cursor["stop"]))

    def take_in(self, rows: Array, home: int = 0, is_mixed: bool = False) -> None:
        """Store states, each followed by the number of its parent at that home."""
        while len(rows):
            self.prepare(self.layout)
            known = self.count
            rows = rows[kernel.take_in(self.store, self._buffers.all[0], rows, is_mixed) :]
            self.store.homes[known : self.count] = home

    def lengths(self, count: int) -> dict[str, int]:
        """The length that each array needs to hold so many states."""
        shape = self.shape
        each = {"words": self.layout.width, "parents": 1, "marks": shape.columns}
        each |= dict.fromkeys(("depths", "flags", "stack"), int(shape.depth_first))
        each |= {"spans": min(shape.columns, 1), "homes": min(shape.shards, 1)}
        return {name: count * items for name, items in each.items()}

    def make_room(self, layout: Layout, count: int, edges: int) -> None:
        """Sizes an empty store for the states of a checkpoint. `prepare` then hashes them."""
        self._widen(layout)
        self._lengthen(count + 1)
        self._watchdog.reserve(edges * self.store.edges.itemsize)
        self.store = replace(self.store, edges=resized(self.store.edges, edges))
        self.store.shared[records.COUNT], self.store.shared[records.EDGES] = count, edges

    def review_property_cache(self) -> None:
        """Stops caching the properties of states, if most states miss that cache anyway."""
        uncached = self._buffers.total("uncached")
        if uncached > _TRIAL and 2 * uncached > self._buffers.total("visited"):
            self.cursor["caches_properties"] = False

    def row(self, state: int) -> list[int]:
        width = self.layout.width
        return self.layout.unpack(self.store.words[state * width : (state + 1) * width])[0]

    def path(self, state: int) -> list[int]:
        """The states from an initial one to this one."""
        path = [state]
        while self.store.parents[path[-1]] != records.NO_PARENT:
            path.append(int(self.store.parents[path[-1]]))
        return path[::-1]

    def deepest(self, start: int) -> int:
        """The greatest depth of the states from this one on, in a depth-first search."""
        return int(self.store.depths[start : self.count].max(initial=0))

    def at_depth(self, depth: int) -> Array:
        return np.flatnonzero(self.store.depths[: self.count] == depth)

    def _widen(self, new: Layout) -> None:
        old, capacity = self.layout, len(self.store.parents)
        self._watchdog.reserve(8 * (new.width - old.width) * capacity)
        words = resized(self.store.words, new.width * capacity)
        signs = new.signs() if self.shape.shards else self.store.signs
        self.layout = new
        self.store = replace(self.store, width=new.width, words=words, signs=signs)
        moved = np.flatnonzero(old.slots["mask"])
        before, after = old.slots[moved], new.slots[moved]

        def repack(start: int, stop: int) -> None:
            block = np.zeros((new.width, 512), np.int64)
            kernel.repack(words, before, old.width, after, block, start, stop)

        # Half-rewritten states could not be saved.
        may_stop = not self._watchdog.may_save
        self._sweep(repack, self._pool.size if new.width == old.width else 1, may_stop)

    def _grow(self, wanted: int) -> int:
        """Makes room for so many states, and returns the number of buckets that they need."""
        if wanted > MAX_STATES:
            raise Stopped(f"the store holds at most {MAX_STATES:,} states")
        if wanted > len(self.store.parents):
            self._lengthen(_roomy(wanted))
        size = max(len(self.store.buckets), 1024)
        while wanted > size * 3 // 4:
            size = 4 * size if size < 1 << 24 else min(size * 7 // 32 * records.LANES, 1 << 32)
        self._watchdog.reserve(4 * (size - len(self.store.buckets)))
        self._room = min(len(self.store.parents), size * 3 // 4)
        return size

    def _lengthen(self, capacity: int) -> None:
        lengths = self.lengths(capacity)
        arrays = {name: getattr(self.store, name) for name in lengths}
        self._watchdog.reserve(sum((lengths[x] - len(y)) * y.itemsize for x, y in arrays.items()))
        for name, length in lengths.items():
            longer: dict[str, Any] = {name: resized(arrays[name], length)}
            self.store = replace(self.store, **longer)

    def _rehash(self, size: int) -> None:
        # The buckets can be rebuilt from the states, so the old ones go before the new ones come.
        self.store = replace(self.store, buckets=np.zeros(0, np.uint32))
        self.store = replace(self.store, buckets=resized(np.zeros(0, np.uint32), size))
        self.cursor["index_mask"] = (1 << (size * 3 // 4).bit_length()) - 1
        self._sweep(partial(kernel.rehash, self.store), self._pool.size)

    def _sweep(
        self, rewrite: Callable[[int, int], None], threads: int, may_stop: bool = True
    ) -> None:
        """Rewrites all states. On one thread it goes backwards, so that they can grow in place."""
        stride = 1 + min(_STRIDE // self.layout.width, max(self.count // threads, 1 << 14))
        starts = range(0, self.count, stride)[::-1]
        for at in range(0, len(starts), threads):
            if may_stop:
                self._watchdog.poll()
            ranges = [
                (start, min(start + stride, self.count)) for start in starts[at : at + threads]
            ]
            self._pool.run([partial(rewrite, *each) for each in ranges])


def _roomy(wanted: int) -> int:
    """A capacity with spare room: little if it is large, as it counts against the limit."""
    return wanted + max(wanted // 16, min(wanted, 1 << 16))
