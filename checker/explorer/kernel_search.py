"""What every search on the kernel does, wherever its states are stored."""

import itertools
import time
from abc import abstractmethod
from collections.abc import Sequence

from checker.explorer.backend import Search, SearchTask, ViolationFound
from checker.explorer.checkpoint.contents import (
    CheckpointContents,
    SavedSearch,
    SavedStore,
    StoreToFill,
)
from checker.explorer.compiled import records
from checker.explorer.driver import KernelDriver
from checker.explorer.growth import Growth
from checker.explorer.reductions.signatures import in_real_ids
from checker.explorer.store.buffers import Totals, Worst
from checker.explorer.store.storage import MAX_STATES
from checker.limits.interrupts import Stopped
from checker.limits.watchdog import SearchStatistics
from checker.semantics.states import State, initial_states

SLICE = 0.025  # seconds that the kernel should run before it comes back to Python
INDEX = 0xFFFFFFFF  # the bits of a state's number that are not its worker's


class KernelSearch(Search):
    """Keeps the tables, the limits, the checkpoints and what has been found.

    A subclass stores the states and decides the order in which they are expanded.
    """

    def __init__(self, task: SearchTask) -> None:
        self.task, self.options, self.watchdog = task, task.options, task.watchdog
        self.driver = KernelDriver(task)
        self.storage, self.cursor = self.driver.storage, self.driver.storage.cursor
        self.cursor["limit"] = min(self.options.max_states or MAX_STATES, MAX_STATES)
        self.cursor["max_depth"] = -1 if self.options.max_depth is None else self.options.max_depth
        self.initial = self.depth = 0  # the number of initial states, and the level reached
        self.at_depth_limit = False  # states are expanded only to see if anything lies beyond
        self.resume_points: Sequence[SavedStore] = ()  # one for each store of states
        self.violation: ViolationFound | None = None
        # Decoded as they are found: a search that stops may leave its store half rewritten.
        self.witnesses = {}
        self._witness_states: dict[str, int] = {}
        self._growth = Growth(task.steps.system, self.driver.codes)
        self._reductions = task.reductions.describe()  # a revision comes too late for these states
        self._published = 0.0

    @abstractmethod
    def explore(self, saved: SavedSearch | None) -> None:
        """Expands states, with `take_stock` after each batch, until none is left or one fails."""

    @abstractmethod
    def count(self) -> int:
        """The number of states that are stored."""

    @abstractmethod
    def worst(self) -> Worst:
        """The violation of the lowest rank so far."""

    @abstractmethod
    def reached(self) -> list[int]:
        """For each property of states, a state in which it is a true witness, or -1."""

    @abstractmethod
    def stored_path(self, state: int) -> list[State]:
        """The stored states from an initial one to this one."""

    @abstractmethod
    def totals(self) -> Totals:
        """The kernel's counters, summed over all threads or workers."""

    def run(self, saved: SavedSearch | None = None) -> None:
        try:
            self.explore(saved)
        except (Stopped, MemoryError):
            if not self.violation:
                raise
        finally:
            self.driver.pool.close()
            self._publish()
        if self.violation:
            raise self.violation

    def advice(self) -> tuple[str, ...]:
        return self._growth.advice()

    def contents(self) -> CheckpointContents | None:
        stores, assumptions = self.resume_points, self.task.reductions.assumptions
        if not stores or assumptions.is_revised:
            return None
        found = dict(self._witness_states)
        return CheckpointContents(
            codes=self.driver.codes,
            labels=self.task.steps.labels,
            fair_actions=list(self.driver.cache.fair_actions),
            reductions=self._reductions,
            assumptions=assumptions.saved(),
            initial=self.initial,
            witnesses={x: at for x, at in found.items() if at & INDEX < stores[at >> 32].count},
            parts=stores,
        )

    def restore(self, saved: SavedSearch, stores: Sequence[StoreToFill]) -> None:
        """Reads a checkpoint into the tables and into these empty stores."""
        driver, labels = self.driver, self.task.steps.labels
        fair_actions = saved.restore(driver.codes, labels, stores, self.watchdog.poll)
        driver.cache.fair_actions |= {each: number for number, each in enumerate(fair_actions)}
        self.initial = saved.initial
        for name, state in saved.witnesses.items():
            self._note_witness(name, state)

    def add_initial_states(self) -> None:
        """Stores them on this machine."""
        states = initial_states(self.task.steps)
        while not self.cursor["is_full"] and (
            some := list(itertools.islice(states, records.BATCH))
        ):
            self.task.reductions.expect_sound()
            self.driver.add_initial(some)
        self.initial = self.storage.count

    def expect_all_stored(self) -> None:
        if self.cursor["is_full"]:
            raise Stopped(f"the limit of {self.storage.count:,} states was reached")

    def too_deep(self) -> Stopped:
        return Stopped(f"the depth limit of {self.options.max_depth:,} was reached")

    def is_last_level(self, depth: int, has_begun: bool) -> bool:
        """Whether a level is at the depth limit. Raises if a checkpoint has states beyond it."""
        limit = self.options.max_depth
        if limit is not None and depth + has_begun > limit:
            raise self.too_deep()
        return depth == limit

    def take_stock(self) -> None:
        """Notes progress, violations and witnesses, and saves a checkpoint if one is due."""
        self._growth.note(self.count())
        if (now := time.monotonic()) - self._published > SLICE:
            self._published = now
            self._publish()
        rank, state = self.worst()
        beyond = records.AT_END if self.at_depth_limit else records.NO_VIOLATION
        if rank < (self.violation.rank if self.violation else beyond):
            self.violation = ViolationFound(self._path(state), rank, on_step=rank >= records.AT_END)
        for prop, state in zip(self.driver.cache.state_properties, self.reached(), strict=True):
            if state >= 0 and prop.name not in self.witnesses:
                self._note_witness(prop.name, state)
        if (checkpoints := self.task.checkpoints) and checkpoints.is_due and not self.violation:
            with self.watchdog.steady():
                checkpoints.save(self.contents())

    def _note_witness(self, name: str, state: int) -> None:
        self.witnesses[name], self._witness_states[name] = self._path(state), state

    def _path(self, state: int) -> list[State]:
        stored, reductions = self.stored_path(state), self.task.reductions
        if not reductions.symmetry.roles:
            return stored
        return in_real_ids(self.task.steps, reductions, stored, self.driver.representative)

    def _publish(self) -> None:
        visited, constrained, ends, stalls, counts = self.totals()
        self.watchdog.hint = self._growth.hint(self.watchdog.seconds)
        self.watchdog.statistics = SearchStatistics(
            states=visited if self.options.search == "bfs" else int(self.cursor["checked"]),
            waiting=max(0, self.count() - visited),
            depth=self.depth,
            constrained=constrained,
            ends=ends,
            stalls=stalls,
            evaluations=self.driver.cache.evaluations,
            fired=tuple(counts[0::2]),
            cut_off=tuple(counts[1::2]),
            threads=self.driver.buffers.threads,
        )
