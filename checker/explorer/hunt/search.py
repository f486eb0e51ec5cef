"""A best-first search that stops once it has stored the states that its strategy allows."""

from collections import defaultdict

import numpy as np

from checker.explorer.backend import ExploredGraph, SearchTask, TooLarge
from checker.explorer.checkpoint.contents import SavedSearch
from checker.explorer.checkpoint.states import Frontier
from checker.explorer.compiled import records
from checker.explorer.compiled.jit import Array
from checker.explorer.hunt.novelty import Novelty
from checker.explorer.hunt.strategy import Strategy
from checker.explorer.local_search import LocalSearch

# Small batches follow the order closely, and large ones cost less for each state.
_BATCHES, _LEAST_BATCH = 400, 32


class PartialSearch(LocalSearch):
    """It ends in a violation or in TooLarge, so that nothing can take it for a full search."""

    def __init__(self, task: SearchTask, strategy: Strategy) -> None:
        super().__init__(task)
        self._strategy = strategy
        self._novelty = Novelty(task.steps.system, self.driver.codes, strategy)
        self._queues: defaultdict[int, list[Array]] = defaultdict(list)  # by staleness
        self._queued = 0  # the states before this one have been rated
        self._expanded: list[Array] = []
        for at, label in enumerate(task.steps.labels):
            if label in strategy.switched_off:
                self.cursor["switched_off"] |= 1 << at % records.LABEL_BITS

    def explore(self, saved: SavedSearch | None) -> None:
        self.add_initial_states(most=self._strategy.states // 4)
        while self.count() < self._strategy.states and len(batch := self._next_batch()):
            self._visit(Frontier(0, 0, 0, batch))
            if self.violation:
                return
            self._expanded.append(batch)
            self.review()
        raise TooLarge

    def graph(self) -> ExploredGraph:
        """A state that was not expanded is as if outside a constraint, so no loop has it."""
        graph = super().graph()
        is_left = np.ones(len(graph.spans), bool)
        is_left[np.concatenate(self._expanded)] = False
        graph.spans[is_left] = -1, -1
        return graph

    def _next_batch(self) -> Array:
        self._queue_new_states()
        if not self._queues:
            return np.zeros(0, np.int64)
        order, size = self._strategy.order, max(self._strategy.states // _BATCHES, _LEAST_BATCH)
        least = min(self._queues)
        states = np.concatenate(self._queues.pop(least))
        if order == "random":
            places = self._novelty.rng.integers(len(states), size=size if len(states) > size else 0)
            for_now = np.zeros(len(states), bool)
            for_now[places] = True
            batch, rest = (states[for_now], states[~for_now]) if len(places) else (states, places)
        elif order == "newest":
            batch, rest = states[-size:], states[:-size]
        else:
            batch, rest = states[:size], states[size:]
        if len(rest):
            self._queues[least].append(rest)
        return batch

    def _queue_new_states(self) -> None:
        self.driver.ready()  # so that the layout has every slot
        first, self._queued = self._queued, self.count()
        if first < self._queued:
            layout = self.storage.layout
            words = self.storage.store.words[first * layout.width : self._queued * layout.width]
            staleness, is_within = self._novelty.rate(words, layout)
            if not first:
                is_within[:] = True  # the initial states differ, and none is beyond a bound
            for each in np.unique(staleness[is_within]).tolist():
                self._queues[each].append(first + np.flatnonzero(is_within & (staleness == each)))
