"""A best-first search that stops once it has stored the states that its strategy allows."""

import math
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

_LARGE = 10_000  # for each so many stored states, a batch grows by its first size
_NONE = np.zeros(0, np.int64)


class PartialSearch(LocalSearch):
    """It ends in a violation or in TooLarge, so that nothing can take it for a full search."""

    def __init__(self, task: SearchTask, strategy: Strategy) -> None:
        super().__init__(task)
        self._strategy = strategy
        self._novelty = Novelty(task.steps.system, self.driver.codes, strategy)
        self._queues: defaultdict[int, list[Array]] = defaultdict(list)  # by staleness
        self._rated = 0  # states
        self._expanded: list[Array] = []
        for at, label in enumerate(task.steps.labels):
            if label in strategy.switched_off:
                self.cursor["switched_off"] |= 1 << at % records.LABEL_BITS

    def explore(self, saved: SavedSearch | None) -> None:
        self.add_initial_states(most=self._strategy.states // 20)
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
        is_left[np.concatenate([_NONE, *self._expanded])] = False
        graph.spans[is_left] = -1, -1
        return graph

    def _next_batch(self) -> Array:
        order, size = self._strategy.order, self._strategy.batch * (1 + self.count() // _LARGE)
        states, staleness = self._new_states()
        if order == "beam" and len(states):
            places = np.argsort(staleness + 2 * self._novelty.rng.random(len(states)))
            self._queue(states[places[size:]], staleness[places[size:]])
            best: Array = states[places[:size]]
            return best
        self._queue(states, staleness)
        if min(self._queues, default=math.inf) > self._strategy.patience:
            return _NONE
        states = np.concatenate(self._queues.pop(least := min(self._queues)))
        if order == "oldest" or len(states) <= size:
            places = np.arange(min(size, len(states)))
        elif order == "newest":
            places = np.arange(-size, 0)
        else:  # which is also how a beam begins again, once it has no new successor
            places = np.unique(self._novelty.rng.integers(len(states), size=size))
        if len(places) < len(states):
            self._queues[least].append(np.delete(states, places))
        return states[places]

    def _new_states(self) -> tuple[Array, Array]:
        """The states within the bounds that are new since the last call, and how stale each is."""
        self.driver.ready()  # so that the layout has every slot
        first, self._rated, layout = self._rated, self.count(), self.storage.layout
        if first == self._rated:
            return _NONE, _NONE
        words = self.storage.store.words[first * layout.width : self._rated * layout.width]
        staleness, is_within = self._novelty.rate(words, layout)
        is_within |= first == 0  # the bounds count from one initial state, and they may differ
        return first + np.flatnonzero(is_within), staleness[is_within]

    def _queue(self, states: Array, staleness: Array) -> None:
        for each in np.unique(staleness).tolist():
            self._queues[each].append(states[staleness == each])
