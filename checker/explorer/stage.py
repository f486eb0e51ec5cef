"""The search for some properties, which starts again for as long as an assumption proves wrong."""

import contextlib
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from checker.audit.purity.aliases import Aliases
from checker.explorer.backend import Backend, Effort, Search, SearchTask, TooLarge, ViolationFound
from checker.explorer.checkpoint.contents import SavedSearch
from checker.explorer.checkpoint.file import UnusableCheckpoint
from checker.explorer.checkpoint.manager import CheckpointManager
from checker.explorer.metering import MeteredRunner, Tallies, Tally
from checker.explorer.reductions.base import Unsound
from checker.explorer.reductions.select import Reductions
from checker.explorer.tracing.plan import TracingPlan
from checker.language.system import Property, System
from checker.limits.interrupts import Stopped
from checker.limits.options import Options
from checker.limits.watchdog import Watchdog
from checker.semantics.steps import Steps

if TYPE_CHECKING:
    from checker.explorer.transition_cache import TransitionCache

# A small model is searched one step at a time. That takes no longer, it counts the terminal states,
# and its counterexample is a shortest one.
SMALL = Effort(states=5_000, evaluations=10_000, must_finish=True)
# For a shortest counterexample, once a search by macro steps has found that there is one.
SHORTEST = Effort(states=500_000, evaluations=15_000)
_SPARE_VALUES = 8_000  # enough for the early searches, which are the likeliest to start again
_FOR_SHORTEST = "the counterexample is from a search one step at a time, so as to be shortest"


class NoBetter(Exception):
    """A stage has lost the reductions that were the reason to run it."""


class Outcome(NamedTuple):
    """How a search ended."""

    search: Search
    failure: ViolationFound | None
    reason: str | None  # why it stopped early


class Stage:
    """Has the reductions that are sound for some properties, and a runner that audits for them."""

    def __init__(
        self,
        system: System,
        properties: list[Property],
        options: Options,
        watchdog: Watchdog,
        backend: Backend,
        checkpoints: CheckpointManager | None,
        tallies: Tallies | None = None,
    ) -> None:
        self.properties, self._options, self._watchdog = properties, options, watchdog
        self._backend, self._checkpoints = backend, checkpoints
        self._tallies = defaultdict(Tally) if tallies is None else tallies
        self.reductions = Reductions(system, properties, options.reduce, is_check=True)
        if options.max_depth is not None and self.reductions.rules.on:
            self.reductions.rules.withdraw("--max-depth counts real steps")
            self.reductions.rules.revise()
        self.reductions.assumptions.inputs.is_wanted |= checkpoints is not None
        self._make_runner(system)
        self.search: Search | None = None
        self.meanwhile: Callable[[Search], None] = lambda search: None
        self.may_be_small = True
        self.plan = TracingPlan()
        self._cache: TransitionCache | None = None  # that the next search can use

    def _make_runner(self, system: System) -> None:
        self.runner = MeteredRunner(system, self.reductions.assumptions, self._tallies)
        self.runner.spare_values = _SPARE_VALUES if self.reductions.rules.on else 0
        self.steps = Steps(self.runner)

    def resume(self, saved: SavedSearch) -> None:
        """Has the reductions and the audits do as they did in a checkpoint."""
        assert self._checkpoints
        assumptions, refusal = self.reductions.assumptions, self._checkpoints.refusal
        rules = self.reductions.rules
        self.may_be_small = saved.states <= SMALL.states and saved.dropped is None
        if saved.dropped is not None and self._options.max_depth is not None:
            raise refusal("It was made by macro steps, which --max-depth cannot count.")
        if rules.on and not self.may_be_small:
            rules.restore(saved.rules)
        if not self.reductions.resume(saved.reductions):
            raise refusal("It was made with a reduction that is not sound for this spec.")
        self.plan = TracingPlan(bool(saved.split), set(saved.split), is_final=not self.may_be_small)
        assumptions.restore(saved.assumptions)
        for title in assumptions.inputs.changed():
            raise refusal(f"It was made from another spec: {title} has changed.")

    def run(
        self, saved: SavedSearch | None, effort: Effort | None, beats: Reductions | None = None
    ) -> Outcome:
        """Raises TooLarge beyond the effort, and NoBetter once the reductions do not beat those."""
        if self.may_be_small and self.reductions.rules.on:
            self.may_be_small = False
            if outcome := self._without_rules(saved, SMALL, None, self._is_final):
                return outcome
            saved = None
        while True:
            if beats and not self.reductions.is_better_than(beats):
                raise NoBetter
            try:
                return self._search(saved, effort)
            except Unsound as problem:
                if problem.keeps_tables and self.search:
                    self._cache = self.search.cache
                if not problem.keeps_runner:
                    self.runner.program.outside.compare()  # a change there cannot be undone
                    self.reductions.assumptions.aliases = Aliases()
                    self._make_runner(self.runner.system)
            saved = None

    def find_shortest(self) -> ViolationFound | None:
        """Searches again without macro steps. Unless that finds a violation, nothing changes."""
        before, self._checkpoints = (self._watchdog.statistics, self._checkpoints), None
        with contextlib.suppress(Stopped):
            outcome = self._without_rules(None, SHORTEST, _FOR_SHORTEST, lambda x: bool(x.failure))
            if outcome:
                return outcome.failure
        self._watchdog.statistics, self._checkpoints = before
        return None

    def _is_final(self, outcome: Outcome) -> bool:
        """Whether not to try macro steps, which may well fit a limit on states.

        With a checkpoint they are not tried, so that the resumed search is the same as a new one.
        """
        return not outcome.reason or bool(self._watchdog.reason or self._checkpoints)

    def _without_rules(
        self,
        saved: SavedSearch | None,
        effort: Effort,
        reason: str | None,
        is_enough: Callable[[Outcome], bool],
    ) -> Outcome | None:
        """Searches with the rules for messages off. They stay off only if it returns an outcome."""
        with_rules, self.reductions = self.reductions, self.reductions.without_rules(reason)
        with contextlib.suppress(TooLarge):
            if is_enough(outcome := self.run(saved, effort)):
                return outcome
        self.reductions, self._cache = with_rules, None
        return None

    def _search(self, saved: SavedSearch | None, effort: Effort | None) -> Outcome:
        self._watchdog.poll()
        if self.reductions.assumptions.is_revised:
            self.runner.start_over()
            self._cache = None
        self.runner.system.set_dict_order(self.runner.proxies.dict_order)
        self.search = None  # so that the last one's memory is free for this one
        task = self.steps, self.properties, self._options, self._watchdog, self.reductions
        cache, self._cache = self._cache, None
        more = self._checkpoints, cache, effort, self.plan, self.meanwhile
        search = self._backend.search(SearchTask(*task, *more))
        self.search, failure, reason = search, None, None
        try:
            search.run(saved)
        except Stopped as stop:
            reason = str(stop)
        except TooLarge:
            self._cache = search.cache
            raise
        except UnusableCheckpoint as problem:
            assert self._checkpoints
            raise self._checkpoints.refusal(str(problem)) from None
        except ViolationFound as found:
            failure = found
        self.runner.program.outside.compare()
        return Outcome(search, failure, reason)
