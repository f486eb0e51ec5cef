"""Each thread's own arrays, and what they add up to."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from checker.explorer.compiled import records
from checker.explorer.compiled.jit import Array, as_python
from checker.explorer.compiled.pages import zeros
from checker.explorer.tables.layout import Layout
from checker.limits.watchdog import Watchdog

_MISSES = 1024
_DEFERRED = 1 << 14
_EXPANSIONS, _PLACES = 1 << 18, 1 << 16  # words, and slots that lead to them
_MACRO_SCALE = 4  # macro steps cost much more to work out again, so more of them are kept
_REACHED = 16  # rows for each place in the batch
_OUTBOX, _PASSED = 1 << 20, 1 << 21  # words
_LASTING = "visited", "constrained", "ends", "stalls", "uncached", "worst", "violating_state"
_LINE = 128  # bytes round each array, so that no two threads write to one cache line


class Miss(NamedTuple):
    """An entry that the kernel did not find in `memo`, with the state in which it looked."""

    branch: int
    value: int
    row: list[int]
    row_before: list[int]


class Worst(NamedTuple):
    """The violation of the lowest rank that the kernel has met, and the state that has it."""

    rank: int
    state: int

    @property
    def is_violation(self) -> bool:
        return self.rank != records.NO_VIOLATION


class Totals(NamedTuple):
    """The counters of a search. A checkpoint stores them under these names."""

    visited: int
    constrained: int
    ends: int
    stalls: int
    counts: list[int]  # as in `records.Scratch`
    applied: Sequence[int] = (0,) * records.RULES  # for each rule, the states where it applied


NO_TOTALS = Totals(0, 0, 0, 0, [])


class ThreadBuffers:
    """A `Scratch` for each of the kernel's threads."""

    def __init__(
        self, counts: int, step_groups: int, watchdog: Watchdog, shards: int, rules: int
    ) -> None:
        self.all: list[records.Scratch] = []
        self._counters: list[Any] = []  # those of each, as records that are quick to read
        self.threads = 1  # that `fit` provides for
        self._counts, self._step_groups, self._watchdog = counts, step_groups, watchdog
        self._shards, self._is_reduced = shards, rules != 0
        self._batch = 2 * records.BATCH
        self._shape = 0, 0, 0, 0

    def fit(self, layout: Layout) -> int:
        """Sizes the buffers for a layout, and returns the most successors that they can hold."""
        if any(each.is_too_small for each in self._counters):
            self._batch *= 2
        shape = self.threads, self._batch, layout.width, len(layout.slots)
        if shape != self._shape:
            each = 8 * layout.width + self._is_reduced * _REACHED * records.REACHED.itemsize
            self._watchdog.reserve(each * self._batch * self.threads)
            old, self._shape = self.all, shape
            self.all = [self._new(*shape[1:]) for _ in range(self.threads)]
            self._counters = [as_python(each.counters)[0] for each in self.all]
            for before, after in zip(old, self.all, strict=False):
                after.counts[:], after.applied[:] = before.counts, before.applied
                for name in _LASTING:
                    after.counters[0][name] = before.counters[0][name]
        return self.threads * self._batch

    def forget_states(self) -> None:
        """Forgets the states that were recently sent to other workers, after a change of layout."""
        for each in self.all:
            each.passed.fill(0)

    def forget(self) -> None:
        """Drops the cached expansions, which are only valid for one layout and one set of masks."""
        for each in self.all:
            each.places.fill(0)
            each.counters[0]["expansions_end"] = 0

    def total(self, name: str) -> int:
        return sum([getattr(each, name) for each in self._counters])

    def totals(self) -> Totals:
        if not self.all:
            return NO_TOTALS
        counts = np.sum([each.counts for each in self.all], axis=0).tolist()
        applied = np.sum([each.applied for each in self.all], axis=0).tolist()
        visited, constrained, ends, stalls = map(self.total, Totals._fields[:4])
        return Totals(visited, constrained, ends, stalls, counts, applied)

    def start_from(self, totals: Totals) -> None:
        # A checkpoint of format 1 has no counts for the constraints.
        self.all[0].counts[: len(totals.counts)] = totals.counts
        self.all[0].applied[:] = totals.applied
        for name in Totals._fields[:4]:
            self.all[0].counters[0][name] = getattr(totals, name)

    def take_outbox(self) -> list[Array]:
        """A copy of what is meant for each worker."""
        outbox, filled = self.all[0].outbox.reshape(self._shards, -1), self.all[0].filled
        taken = [stretch[:count].copy() for stretch, count in zip(outbox, filled, strict=True)]
        filled.fill(0)
        return taken

    def worst(self) -> Worst:
        return Worst(*min([(each.worst, each.violating_state) for each in self._counters]))

    def take_deferred(self) -> list[Array]:
        taken = [x.deferred[: y.deferred] for x, y in zip(self.all, self._counters, strict=True)]
        for each in self._counters:
            each.deferred = 0
        return taken

    def take_misses(self, layout: Layout) -> list[Miss]:
        misses: list[Miss] = []
        for each, counters in zip(self.all, self._counters, strict=True):
            if count := counters.missed:
                counters.missed, counters.round = 0, counters.round + 1
                each.recent.fill(0)
                rows = _rows_of(each.miss_words[: 2 * count * layout.width], layout)
                keys = each.misses[:count].tolist()
                misses += [Miss(*key, *rows[2 * at : 2 * at + 2]) for at, key in enumerate(keys)]
        return misses

    def _new(self, batch: int, width: int, slots: int) -> records.Scratch:
        misses = max(16, _MISSES // (1 + width // 8))
        groups = slots + self._step_groups  # at most
        scale, macro = (_MACRO_SCALE, batch) if self._is_reduced else (1, 0)
        words = scale * _EXPANSIONS + 2 * (batch + groups + 1) * (width + records.HEAD)
        stretch = self._shards and max(_OUTBOX // self._shards, 2 * batch * (width + 1))
        places = min(self._shards, 1) << (_PASSED // width).bit_length() - 1
        scratch = records.Scratch(
            counters=_apart(1, records.COUNTERS),
            counts=_apart(self._counts, np.int64),
            expansions=_apart(words, np.int64),
            places=_apart(_PLACES * max(scale // 2, 1), np.uint32),
            current=_apart(groups, np.uint32),
            used=_apart(words // records.HEAD, np.uint32),
            forks=_apart(records.MOST_FORKS, np.uint32),
            chosen=_apart(batch, np.uint32),
            batch=_apart(batch, records.SUCCESSOR),
            batch_words=_apart((batch + 2) * width, np.int64),
            deferred=_apart(_DEFERRED, np.int64),
            misses=_apart(misses, records.MISS),
            miss_words=_apart(2 * misses * width, np.int64),
            recent=_apart(4 * _MISSES, np.int64),
            pieces=_apart(slots, records.PIECE),
            nodes=_apart(1 << records.NODE_BITS, records.NODE),
            outbox=_apart(stretch * self._shards, np.int64),
            filled=_apart(self._shards, np.int64),
            passed=_apart(places * width, np.int64),
            summed=_apart(slots, records.PIECE),
            inbox=_apart(macro, records.ITEM),
            reached=_apart(_REACHED * macro, records.REACHED),
            chains=_apart(_REACHED * macro, np.uint32),
            pending=_apart(macro, records.PENDING),
            fired=_apart(macro, np.uint32),
            applied=_apart(records.RULES, np.int64),
        )
        scratch.counters[0]["worst"] = records.NO_VIOLATION
        scratch.counters[0]["passed_mask"], scratch.counters[0]["round"] = places - 1, 1
        return scratch


def _rows_of(words: Array, layout: Layout) -> list[list[int]]:
    """Unpacks states. One that comes many times is unpacked once, since it may have many slots."""
    if len(words) <= 2 * layout.width:
        return layout.unpack(words)
    states = words.view(f"V{8 * layout.width}").tolist()
    distinct = list(dict.fromkeys(states))
    rows = layout.unpack(np.frombuffer(b"".join(distinct), np.int64))
    return list(map(dict(zip(distinct, rows, strict=True)).__getitem__, states))


def _apart(size: int, kind: Any) -> Array:
    spare = -(-_LINE // np.dtype(kind).itemsize)
    return zeros(size + 2 * spare, np.dtype(kind))[spare : spare + size]
