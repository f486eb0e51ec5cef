"""One check from start to end: search, replay, liveness."""

import contextlib
import copy
import importlib
import json
import math
from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from typing import NamedTuple

from checker.audit.mistakes.lint import uncalled_methods
from checker.explorer.backend import Backend, Effort, Search, SearchTask, TooLarge, ViolationFound
from checker.explorer.checkpoint.codec import ValueCodec
from checker.explorer.checkpoint.contents import SavedSearch
from checker.explorer.checkpoint.identity import identity
from checker.explorer.checkpoint.manager import CheckpointManager
from checker.explorer.costs import Costs
from checker.explorer.reductions.base import Unsound
from checker.explorer.reductions.select import NEED_EVERY_STEP, Reductions
from checker.explorer.result import ReductionsUsed, Result, SafetySearch
from checker.explorer.stage import NoBetter, Stage
from checker.explorer.verdict import BOUNDED, Confirmed, conclude, is_idle
from checker.language.declare import LIVENESS, MethodKind
from checker.language.errors import SpecError
from checker.language.system import Property, System
from checker.language.values import DictOrder, Frozen
from checker.limits.interrupts import Interrupted
from checker.limits.options import Options
from checker.limits.watchdog import Progress, Watchdog
from checker.runs import lasso
from checker.runs.minimize import shorten, shorten_witness
from checker.runs.replay import Mismatch, Replay
from checker.runs.results import Verdict
from checker.semantics.states import State

QUICK = Effort(states=5_000_000, evaluations=50_000)  # some seconds
_SHARE_OF_TIME = 0.25  # of a timeout, that the quick search for all properties may take
_ALL, _SAFETY, _REST = "all", "safety", "rest"  # the phases of a check
_NOT_DISTRIBUTED = "a cluster does not check liveness"
_OUTDATED = (
    "the search starts again, as the checkpoint has messages to nodes that are down for good"
)


class _Plan(NamedTuple):
    """Which of its searches a check is at. A checkpoint stores this as a tuple."""

    phase: str
    turn: int = 0  # each allows twice the effort of the one before
    takes_turns: int = 0  # 1 if the search for safety gives way after its effort
    safety: Frozen = None  # what that search found, once it has finished


def _effort(turn: int) -> Effort:
    return Effort(QUICK.states << turn, QUICK.evaluations << turn)


class OneMachine:
    """The backend that searches in this process."""

    checks_liveness = True
    use = None

    def workers(self, watchdog: Watchdog) -> int:
        return 0

    def search(self, task: SearchTask) -> Search:
        from checker.explorer.local_search import LocalSearch  # which loads NumPy

        return LocalSearch(task)


def explore(
    system: System,
    name: str,
    properties: Collection[str],
    options: Options,
    report: Callable[[Progress], None] | None,
    checkpoints: CheckpointManager | None = None,
    backend: Backend | None = None,
    wants_advice: bool = True,
) -> Result:
    """Checks the named properties of a system. Raises SpecError, and Interrupted on Ctrl-C."""
    backend = backend or OneMachine()
    check = _Check(system, system.select(properties), options, checkpoints, backend)
    try:
        reason = check.watchdog.run_within_limits(check.run, report)
    finally:
        check.stage.reductions.assumptions.close()
    found, stage = copy.copy(check.found), check.stage  # an abandoned thread may still be at work
    found.reason = found.reason or reason
    search = stage.search if found.reason and not found.violations else None
    if search and checkpoints:
        checkpoints.save(search.contents())
    result = conclude(
        name, stage.steps, check.properties, options, check.watchdog, found, stage.reductions
    )
    saved = checkpoints.status if checkpoints else None
    uncalled = uncalled_methods(system, stage.runner.program.call_graph)
    result = replace(result, uncalled=tuple(uncalled), checkpoint=saved, cluster=backend.use)
    result = replace(result, costs=check.costs.costliest())  # the advice's time is no part of them
    result = replace(result, advice=search.advice() if search and wants_advice else ())
    if check.watchdog.interrupted:
        raise Interrupted(result)
    return result


class _Check:
    """The work of a check, which runs in a thread of its own. `found` is what it has so far.

    Deadlock and liveness forbid most reductions. So unless one search for all properties is quick,
    the safety properties first get a search of their own. That one may never end, and a deadlock
    can be found without finishing, so with a deadlock check the two take turns.
    """

    def __init__(
        self,
        system: System,
        properties: list[Property],
        options: Options,
        checkpoints: CheckpointManager | None,
        backend: Backend,
    ) -> None:
        self.system, self.properties, self.options = system, properties, options
        self.checkpoints, self.backend = checkpoints, backend
        self.watchdog, self.found = Watchdog(options), Confirmed()
        self.costs = Costs(self.watchdog, lambda method: self.stage.plan.refused.get(method))
        self.watchdog.on_tick = self.costs.advise
        for prop in properties:
            if prop.method.kind in LIVENESS and not backend.checks_liveness:
                self.found.liveness[prop.name] = Verdict.INCONCLUSIVE, _NOT_DISTRIBUTED
        searched = [prop for prop in properties if prop.name not in self.found.liveness]
        self._safety = [prop for prop in searched if prop.method.kind not in NEED_EVERY_STEP]
        self.stage = self._whole = self._new_stage(searched)
        self._of_safety: Stage | None = None
        is_mixed = options.reduce and 0 < len(self._safety) < len(searched)
        self._plan = _Plan(_ALL if is_mixed else _REST)

    def run(self) -> None:
        whole = self._whole
        with self.watchdog.loading():
            importlib.import_module("checker.explorer.local_search")
        workers = self.backend.workers(self.watchdog)
        saved = self._open(self.checkpoints, workers) if self.checkpoints else None
        while self._plan.phase != _REST:
            is_over = self._check_all(saved) if self.stage is whole else self._check_safety(saved)
            if is_over:
                return self._check_liveness()
            saved = None
        self._search(saved)
        return self._check_liveness()

    def _new_stage(self, properties: list[Property]) -> Stage:
        more = self.watchdog, self.backend, self.checkpoints, self.costs.tallies
        return Stage(self.system, properties, self.options, *more)

    def _open(self, checkpoints: CheckpointManager, workers: int) -> SavedSearch | None:
        """The checkpoint to resume, if there is one. The stage is then the one that it is from."""
        program = self.stage.runner.program
        self.watchdog.may_save, checkpoints.stage = True, tuple(self._plan)
        unordered = program.context.unordered_constants
        bound = identity(self.system, self.properties, self.options, workers, unordered)
        bound["drops_on_send"] = self.system.drops_on_send
        codec = ValueCodec(self.system, program.call_graph)
        if saved := checkpoints.open(bound, codec, self.watchdog, program.outside.compare):
            if self.system.drops_on_send and not saved.identity.get("drops_on_send"):
                # Its states hold those messages, so the rest of the search must keep them too.
                if workers:  # which build their own systems
                    checkpoints.status = replace(checkpoints.status, resumed=None)
                    self.watchdog.warning = _OUTDATED
                    return None
                self.system.drops_on_send = bound["drops_on_send"] = False
            # A long search from before there were phases is worth more than a second search.
            is_long = saved.stage is None and saved.states > QUICK.states
            self._go_on(_Plan(*saved.stage or [_REST if is_long else self._plan.phase]))
            self.stage.resume(saved)
            if self._plan.safety:
                self._restore_safety(self._plan.safety)
        return saved

    def _go_on(self, plan: _Plan) -> None:
        """Begins a phase, with the stage that is for it."""
        old, self._plan = self.stage, plan
        old.search = None
        old.reductions.assumptions.close()
        if plan.phase == _SAFETY and not self._of_safety:
            self._of_safety = self._new_stage(self._safety)
        self.stage = self._of_safety if plan.phase == _SAFETY and self._of_safety else self._whole
        self.stage.reductions.assumptions.watch()
        self.stage.may_be_small = False
        if self.checkpoints:
            self.checkpoints.stage = tuple(plan)

    def _check_all(self, saved: SavedSearch | None) -> bool:
        """Searches for all properties for a while. True if that has ended the check."""
        turn, timeout = self._plan.turn, self.options.timeout or math.inf
        effort = _effort(turn)._replace(seconds=math.inf if turn else _SHARE_OF_TIME * timeout)
        has_deadlock = any(x.method.kind is MethodKind.PROPER_END for x in self.properties)
        try:
            self._search(saved, effort)
        except TooLarge:
            self._go_on(_Plan(_SAFETY, turn + 1, int(has_deadlock)))
            return False
        if not self.found.reason or self.found.violations or self.watchdog.reason:
            return True
        self.found.reason = None  # its limit on states or memory may be enough for safety
        self._go_on(_Plan(_SAFETY))
        return False

    def _check_safety(self, saved: SavedSearch | None) -> bool:
        """Searches for the safety properties alone. True if that has ended the check."""
        stage, found, whole, plan = self.stage, self.found, self._whole.reductions, self._plan
        try:
            effort = _effort(plan.turn) if plan.takes_turns else None
            paths = self._search(saved, effort, beats=whole).witnesses
        except TooLarge:
            self._go_on(_Plan(_ALL, plan.turn))
            return False
        except NoBetter:
            self._go_on(_Plan(_REST))
            return False
        if found.reason or found.violations:
            return True
        whole.assumptions.doubts.update(stage.reductions.assumptions.doubts)
        whole.assumptions.inputs.read.update(stage.reductions.assumptions.inputs.read)
        found.is_idle = is_idle(stage.steps, self.watchdog.statistics)
        found.safety = SafetySearch(self.watchdog.statistics.states, stage.reductions.describe())
        runs = tuple((name, tuple(map(tuple, path))) for name, path in paths.items())
        is_kept, *names = self.system.dict_order
        summary = json.dumps(asdict(found.safety)), int(found.is_idle), runs, (int(is_kept), *names)
        self._go_on(_Plan(_REST, safety=summary))
        self._of_safety = None
        return False

    def _restore_safety(self, saved: Frozen) -> None:
        """Takes up what the search for the safety properties had found, from a later checkpoint."""
        summary, is_idle, runs, (is_kept, *names) = saved
        self.system.set_dict_order(DictOrder(bool(is_kept), *names))
        for name, path in runs:
            replay = Replay.through(self.system, [State(*each) for each in path])
            self.found.witnesses[name] = replay.witness(self._named(name))
        about = json.loads(summary)
        self.found.safety = SafetySearch(about["states"], ReductionsUsed.read(about["reductions"]))
        self.found.is_idle = bool(is_idle)

    def _search(
        self,
        saved: SavedSearch | None,
        effort: Effort | None = None,
        beats: Reductions | None = None,
    ) -> Search:
        """Searches with the current stage, and replays what that finds."""
        stage = self.stage
        while True:
            search, failure, self.found.reason = stage.run(saved, effort, beats)
            with contextlib.suppress(Unsound):
                if failure:
                    self._confirm(failure)
                break
            saved = None
        for name, path in search.witnesses.items():
            self._witness(name, Replay.through(self.system, path))
        self.found.complete = stage is self._whole and not (failure or self.found.reason)
        return search

    def _confirm(self, failure: ViolationFound) -> None:
        """Notes a violation, and then shortens it, so that a limit met meanwhile loses nothing."""
        stage, violations = self.stage, self.found.violations
        is_shortest = self.options.search == "bfs" and not stage.reductions.rules.on
        try:
            replay = Replay.through(self.system, failure.path)
            violation = replay.violation(stage.properties, failure.on_step)
        except Mismatch:
            stage.reductions.blame("a property tells its nodes apart as it fails")
            raise
        except SpecError:
            if not is_shortest and self._confirm_shortest():  # which may raise a nearer error
                return
            raise
        violations[:] = [violation.marked_shortest() if is_shortest else violation]
        if not is_shortest and not self._confirm_shortest():
            violations[:] = [shorten(replay, violation, stage.properties, self._may_go_on)]

    def _confirm_shortest(self) -> bool:
        """Looks for a violation one real step at a time. False if it does not soon find one."""
        is_hopeless = self.stage is not self._whole  # that search has been tried already
        if self.options.search == "dfs" or is_hopeless:
            return False
        failure = self.stage.find_shortest()
        if failure:
            self._confirm(failure)
        return failure is not None

    def _witness(self, name: str, replay: Replay) -> None:
        if self.options.search == "dfs":
            replay = shorten_witness(replay, self._named(name), self._may_go_on)
        self.found.witnesses[name] = replay.witness(self._named(name))

    def _may_go_on(self) -> bool:
        return not self.watchdog.reason

    def _check_liveness(self) -> None:
        kinds = {prop.method.kind for prop in self.stage.properties}
        if not self.found.complete or kinds.isdisjoint(LIVENESS):
            return
        from checker.explorer.liveness import Liveness

        assert self.stage.search
        liveness = Liveness(self.system, graph := self.stage.search.graph(), self.watchdog)
        for name in dict.fromkeys(prop.name for prop in graph.properties):
            properties = self._named(name)
            if run := liveness.violation(properties):
                self.found.violations.append(lasso.confirm(self.system, run, properties))
            elif doubt := liveness.vacuity(properties):
                self.found.liveness[name] = Verdict.INCONCLUSIVE, doubt
            else:
                self.found.liveness[name] = Verdict.HOLDS, BOUNDED if liveness.is_bounded else None

    def _named(self, name: str) -> list[Property]:
        return [prop for prop in self.properties if prop.name == name]
