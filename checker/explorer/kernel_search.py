"""What every search on the kernel does, wherever its states are stored."""

import itertools
import operator
import time
from abc import abstractmethod
from collections.abc import Sequence

from checker.explorer.backend import Search, SearchTask, TooLarge, ViolationFound
from checker.explorer.checkpoint.contents import (
    CheckpointContents,
    SavedSearch,
    SavedStore,
    StoreToFill,
)
from checker.explorer.compiled import loading, records
from checker.explorer.driver import KernelDriver
from checker.explorer.growth import Growth
from checker.explorer.reductions.orbits import distinct_initial_states
from checker.explorer.reductions.rules import Rule
from checker.explorer.store.buffers import Totals, Worst
from checker.explorer.store.storage import MAX_STATES
from checker.explorer.unfolding import Unfolding
from checker.language.declare import MethodKind
from checker.limits.interrupts import Stopped
from checker.limits.watchdog import SearchStatistics
from checker.runs.replay import Mismatch
from checker.semantics.states import State

SLICE = 0.025  # seconds that the kernel should run before it comes back to Python
INDEX = 0xFFFFFFFF  # the bits of a state's number that are not its worker's
_UNCOMPILED = "The search was slow, as its kernel is still being compiled. Try again in a minute."


class KernelSearch(Search):
    """Keeps the tables, the limits, the checkpoints and what has been found.

    A subclass stores the states and decides the order in which they are expanded.
    """

    def __init__(self, task: SearchTask) -> None:
        self.task, self.options, self.watchdog = task, task.options, task.watchdog
        self.driver = KernelDriver(task)
        self.cache = self.driver.cache
        self.storage, self.cursor = self.driver.storage, self.driver.storage.cursor
        self.cursor["limit"] = min(self.options.max_states or MAX_STATES, MAX_STATES)
        self.cursor["max_depth"] = -1 if self.options.max_depth is None else self.options.max_depth
        for prop, row in zip(self.cache.state_properties, self.cache.property_rows, strict=True):
            if prop.method.kind is MethodKind.INVARIANT:
                row["sought"] = records.NO if self.options.keep_going else -1
        self.initial = self.depth = 0  # the number of initial states, and the level reached
        self.at_depth_limit = False  # states are expanded only to see if anything lies beyond
        self.resume_points: Sequence[SavedStore] = ()  # one for each store of states
        self.violation: ViolationFound | None = None
        # Decoded as they are found: a search that stops may leave its store half rewritten.
        self.witnesses = {}
        self._witness_states: dict[str, int] = {}
        self._growth = Growth(task, self.driver.codes)
        self._reductions = task.reductions.describe()  # a revision comes too late for these states
        self._revisions = task.reductions.rules.revisions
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
        """For each property of states, a state in which it has its sought answer, or -1."""

    @abstractmethod
    def stored_path(self, state: int) -> list[State]:
        """The stored states from an initial one to this one."""

    @abstractmethod
    def totals(self) -> Totals:
        """The kernel's counters, summed over all threads or workers."""

    def run(self, saved: SavedSearch | None = None) -> None:
        try:
            self.explore(saved)
            self.review(is_last=True)
        except (Stopped, MemoryError):
            if not self.violation:
                raise
        finally:
            self.driver.pool.close()
            self._publish()
        if self.violation:
            raise self.violation

    def advice(self) -> tuple[str, ...]:
        failure = loading.kernel().failure
        slow = (f"The search was slow, as {failure}.",) if failure else ()
        return slow + (_UNCOMPILED,) * self.watchdog.compiling + self._growth.advice()

    def contents(self) -> CheckpointContents | None:
        stores, assumptions = self.resume_points, self.task.reductions.assumptions
        rules = self.task.reductions.rules
        is_revised = assumptions.is_revised or rules.revisions != self._revisions
        if not stores or is_revised or self.cache.is_outdated:
            return None
        found = dict(self._witness_states)
        return CheckpointContents(
            codes=self.driver.codes,
            labels=self.task.steps.labels,
            fair_actions=list(self.driver.cache.fair_actions),
            reductions=self._reductions,
            assumptions=assumptions.saved(),
            rules=rules.saved(),
            dropped=self.cache.saved(),
            initial=self.initial,
            witnesses={x: at for x, at in found.items() if at & INDEX < stores[at >> 32].count},
            parts=stores,
        )

    def restore(self, saved: SavedSearch, stores: Sequence[StoreToFill]) -> None:
        """Reads a checkpoint into the tables and into these empty stores."""
        driver, labels = self.driver, self.task.steps.labels
        fair_actions = saved.restore(driver.codes, labels, stores, self.watchdog.poll)
        driver.cache.fair_actions |= {each: number for number, each in enumerate(fair_actions)}
        driver.cache.restore(saved.dropped)
        self.initial = saved.initial
        for name, state in saved.witnesses.items():
            self._note_witness(name, state)

    def add_initial_states(self, most: int | None = None) -> None:
        """Stores them on this machine, or only the first so many."""
        states = distinct_initial_states(self.task.steps, self.task.reductions.symmetry.roles)
        states = itertools.islice(states, most)
        while not self.cursor["is_full"]:
            try:
                some = list(itertools.islice(states, records.BATCH))
            finally:  # even an error counts only if the symmetry that led to it still stands
                self.task.reductions.expect_sound()
            if not some:
                break
            self.driver.add_initial(some)
            self._expect_within_effort()
            self.review()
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

    def review(self, is_last: bool = False) -> None:
        """Tests what the reductions assume, between two levels or at the end. May raise Unsound."""
        if not self.violation and (is_last or self.task.reductions.rules.is_due(self.count())):
            self._publish()
            self.cache.review(self.count(), self.watchdog.statistics, is_last)
            self.task.reductions.expect_sound()

    def take_stock(self) -> None:
        """Notes progress, violations and witnesses, and saves a checkpoint if one is due."""
        if (now := time.monotonic()) - self._published > SLICE:
            self._published = now
            self._publish()
        rank, state = self.worst()
        beyond = records.AT_END if self.at_depth_limit else records.NO_VIOLATION
        if rank < (self.violation.rank if self.violation else beyond):
            path = self._path(state, ends_in_failure=rank >= records.IN_STEP)
            self.violation = ViolationFound(path, rank, on_step=rank >= records.AT_END)
        for prop, state in zip(self.driver.cache.state_properties, self.reached(), strict=True):
            if state >= 0 and prop.name not in self.witnesses:
                self._note_witness(prop.name, state)
        if (checkpoints := self.task.checkpoints) and checkpoints.is_due and not self.violation:
            with self.watchdog.steady():
                checkpoints.save(self.contents())
        if not (self.violation or self.at_depth_limit or self.cursor["is_full"]):
            self.cache.reconsider(self.count(), self.watchdog.statistics)
            self._growth.advise()
        if not self.violation:
            self.task.meanwhile(self)
        self._expect_within_effort()

    def _expect_within_effort(self) -> None:
        if (effort := self.task.effort) and not self.violation:
            used = self.count(), self.cache.evaluations, self.watchdog.seconds
            if any(map(operator.gt, used, effort)):
                raise TooLarge

    def _note_witness(self, name: str, state: int) -> None:
        self.witnesses[name], self._witness_states[name] = self._path(state), state

    def _path(self, state: int, ends_in_failure: bool = False) -> list[State]:
        try:
            return Unfolding(self.task, self.driver).run(self.stored_path(state), ends_in_failure)
        except Mismatch:
            self.cache.expect_sound()  # a message that was dropped in error may be in the way
            self.task.reductions.blame("a run did not replay")
            raise

    def _publish(self) -> None:
        visited, constrained, ends, stalls, counts, applied = self.totals()
        rules, split = self.task.reductions.rules, 2 * len(self.task.steps.labels)
        counts, by_constraint = counts[:split], counts[split:][::-1]
        rules.found.applied = {
            x.value: None for x, count in zip(Rule, applied, strict=False) if count
        }
        # A step that fired in an earlier search is real, though its messages may be dropped now.
        labels = zip(self.task.steps.labels, counts[0::2], strict=False)
        fired = (max(count, label.full_name in rules.found.fired) for label, count in labels)
        kernel = loading.kernel()
        self.watchdog.compiling = not (kernel.is_ready() or kernel.failure)
        if kernel.failure:
            self.watchdog.warning = f"the search is slow, as {kernel.failure}"
        self.watchdog.statistics = SearchStatistics(
            states=visited if self.options.search == "bfs" else int(self.cursor["checked"]),
            waiting=max(0, self.count() - visited),
            depth=self.depth,
            constrained=constrained,
            by_constraint=tuple(by_constraint),
            ends=ends,
            stalls=stalls,
            evaluations=self.driver.cache.evaluations,
            fired=tuple(map(int, fired)),
            cut_off=tuple(counts[1::2]),
            threads=self.driver.buffers.threads,
            applied=tuple(applied),
        )
