"""One check from start to end: search, replay, liveness."""

import contextlib
import copy
import importlib
import json
import math
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, NamedTuple

from checker.audit.mistakes.lint import uncalled_methods
from checker.explorer.backend import Backend, Effort, Search, SearchTask, TooLarge
from checker.explorer.checkpoint.codec import ValueCodec
from checker.explorer.checkpoint.contents import SavedSearch
from checker.explorer.checkpoint.identity import identity
from checker.explorer.checkpoint.manager import CheckpointManager
from checker.explorer.confirmation import Confirmer
from checker.explorer.costs import Costs
from checker.explorer.reductions.base import Unsound
from checker.explorer.reductions.select import NEED_EVERY_STEP, Reductions
from checker.explorer.result import Blocked, ReductionsUsed, Result, SafetySearch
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
from checker.runs.replay import Replay
from checker.runs.results import Verdict
from checker.runs.values_read import values_read
from checker.semantics.runner import Runner
from checker.semantics.states import State
from checker.semantics.steps import Steps

if TYPE_CHECKING:
    from checker.explorer.hunt.scheduler import Hunt

QUICK = Effort(states=5_000_000, evaluations=50_000)  # some seconds
_SHARE_OF_TIME = 0.25  # of a timeout, that the quick search for all properties may take
_ALL, _SAFETY, _REST = "all", "safety", "rest"  # the phases of a check
_NOT_DISTRIBUTED = "a cluster does not check liveness"
_TRY_A_HUNT = "To look for a deep bug in a model that is too large to finish, add --search hunt."
_OUTDATED = (
    "the search starts again, as the checkpoint has messages to nodes that are down for good"
)


class _Plan(NamedTuple):
    """Which of its searches a check is at. A checkpoint stores this as a tuple."""

    phase: str
    turn: int = 0  # each allows twice the effort of the one before
    takes_turns: int = 0  # 1 if the search for safety gives way after its effort
    safety: Frozen = None  # what that search found, once it has finished


class _Settled(Exception):
    """A search has no property left to decide, or a hunt has found the violation that ends it."""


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
        if check.hunt:
            check.hunt.close()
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
    hunt = check.hunt.effort if check.hunt else None
    result = replace(result, blocked=check.blocked(), hunt=hunt)
    if search and wants_advice:
        is_unfinished = not (found.complete or check.hunt or backend.use)
        result = replace(result, advice=search.advice() + (_TRY_A_HUNT,) * is_unfinished)
    elif options.keep_going and found.violations and found.reason:
        result = replace(result, advice=(f"The search did not finish, since {found.reason}.",))
    if check.watchdog.interrupted:
        raise Interrupted(result)
    return result


def not_begun(
    system: System, name: str, properties: Collection[str], options: Options, reason: str
) -> Result:
    """The result of a check that met a limit before its search could begin."""
    steps, found = Steps(Runner(system)), Confirmed(reason=reason)
    checked = system.select(properties)
    return conclude(name, steps, checked, options, Watchdog(options), found, Reductions(system))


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
        self.system, self.properties = system, properties
        self.checkpoints, self.backend = checkpoints, backend
        self.watchdog = Watchdog(options)
        self.hunt: Hunt | None = None
        if options.search == "hunt":
            from checker.explorer.hunt import scheduler  # which loads NumPy

            self.hunt = scheduler.Hunt(system, properties, options, self.watchdog)
            options = replace(options, search="bfs", threads=self.hunt.threads)
        self.options, self._confirmer = options, Confirmer(system, options, self.watchdog)
        self.found = self._confirmer.found
        self.costs = Costs(self.watchdog, lambda method: self.stage.plan.refused.get(method))
        self.watchdog.on_tick = self.costs.advise
        for prop in properties:
            if prop.method.kind in LIVENESS and not backend.checks_liveness:
                self.found.liveness[prop.name] = Verdict.INCONCLUSIVE, _NOT_DISTRIBUTED
        self._begin([prop for prop in properties if prop.name not in self.found.liveness])

    def run(self) -> None:
        with self.watchdog.loading():
            importlib.import_module("checker.explorer.local_search")
        workers = self.backend.workers(self.watchdog)
        saved = self._open(self.checkpoints, workers) if self.checkpoints else None
        while self._decide(saved) and self.options.keep_going and (rest := self._undecided()):
            doubts, saved = self.stage.reductions.assumptions.doubts, None
            self.stage.reductions.assumptions.close()
            self._begin(rest)
            self.stage.reductions.assumptions.doubts.update(doubts)

    def blocked(self) -> tuple[Blocked, ...]:
        """What each constraint has blocked."""
        counts, search = Counter[str](), self.stage.search
        pairs = zip(self.system.constraints, self.watchdog.statistics.by_constraint, strict=False)
        for prop, count in pairs:
            counts[prop.name] += count
        found = {name: Blocked(name, count) for name, count in counts.items()}
        for name, (prop, row) in list(search.cache.blocked.items()) if search else ():
            if search and counts[name]:
                why = values_read(Runner(self.system), [prop], search.cache.codes.decode(row), None)
                found[name] = Blocked(name, counts[name], why.values, why.conjuncts)
        return tuple(found.values())

    def _begin(self, properties: list[Property]) -> None:
        """Plans the searches for some properties."""
        self._safety = [prop for prop in properties if prop.method.kind not in NEED_EVERY_STEP]
        self.stage = self._whole = self._new_stage(properties)
        self._of_safety: Stage | None = None
        is_mixed = self.options.reduce and 0 < len(self._safety) < len(properties)
        self._plan = _Plan(_ALL if is_mixed else _REST)
        self._has_failed = False  # a search has ended in a violation

    def _decide(self, saved: SavedSearch | None) -> bool:
        """Runs the searches that are planned. True if a violation has cut them short."""
        try:
            while self._plan.phase != _REST:
                check = self._check_all if self.stage is self._whole else self._check_safety
                if check(saved):
                    break
                saved = None
            else:
                self._search(saved)
            self._check_liveness()
        except _Settled:
            self.found.reason = None
            return True
        except SpecError as error:
            if not (self.options.keep_going and self.found.violations):
                raise
            # Code may well fail in a state that only a broken protocol reaches.
            self.found.reason = f"it met an error: {str(error).rstrip('.')}"
            self.found.complete = False
            broken = {name for each in self.found.violations for name in each.names}
            return any(prop.name in broken for prop in self._whole.properties)  # it may be theirs
        return self._has_failed

    def _undecided(self) -> list[Property]:
        decided, covered = self.found.decided, set(self._safety if self.found.safety else ())
        return [x for x in self._whole.properties if x.name not in decided and x not in covered]

    def _new_stage(self, properties: list[Property]) -> Stage:
        more = self.watchdog, self.backend, self.checkpoints, self.costs.tallies
        stage = Stage(self.system, properties, self.options, *more)
        stage.meanwhile = self._between_batches
        return stage

    def _between_batches(self, search: Search) -> None:
        """Confirms the violations that do not end a search by themselves, and lets a hunt go on."""
        found, keeps_going = self.found, self.options.keep_going
        known = len(found.violations)
        self._confirmer.invariants(self.stage, search)
        for finding in (
            self.hunt.take_turn(found.decided) if self.hunt and not self._has_failed else ()
        ):
            if keeps_going or not found.violations:
                self._confirmer.hunted(finding, {prop.name for prop in self._undecided()})
        if found.violations and not self._has_failed:
            self._confirmer.witnesses(search)
            if not keeps_going or found.decided.issuperset(x.name for x in self.stage.properties):
                raise _Settled
        for each in found.violations[known:]:
            self.watchdog.advise(f"{each.counterexample.property} is violated; going on")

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
        has_deadlock = any(x.method.kind is MethodKind.PROPER_END for x in self._whole.properties)
        try:
            self._search(saved, effort)
        except TooLarge:
            self._go_on(_Plan(_SAFETY, turn + 1, int(has_deadlock)))
            return False
        if not self.found.reason or self._has_failed or self.watchdog.reason:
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
        if found.reason or self._has_failed:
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
            self.found.witnesses[name] = replay.witness(self.system.select([name]))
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
            self._has_failed = False
            search, failure, self.found.reason = stage.run(saved, effort, beats)
            with contextlib.suppress(Unsound):
                self._has_failed = failure is not None
                self._confirmer.invariants(stage, search)
                if failure:  # a search for all properties has already tried for a shortest run
                    self._confirmer.failure(stage, failure, may_search_again=stage is self._whole)
                break
            saved = None
        self._confirmer.witnesses(search)
        self.found.complete = stage is self._whole and not (failure or self.found.reason)
        return search

    def _check_liveness(self) -> None:
        kinds = {prop.method.kind for prop in self.stage.properties}
        if not self.found.complete or kinds.isdisjoint(LIVENESS):
            return
        from checker.explorer.liveness import Liveness

        assert self.stage.search
        liveness = Liveness(self.system, graph := self.stage.search.graph(), self.watchdog)
        for name in dict.fromkeys(prop.name for prop in graph.properties):
            properties = self.system.select([name])
            if name in self.found.decided:  # by a hunt
                continue
            if run := liveness.violation(properties):
                self.found.violations.append(lasso.confirm(self.system, run, properties))
            elif doubt := liveness.vacuity(properties):
                self.found.liveness[name] = Verdict.INCONCLUSIVE, doubt
            else:
                self.found.liveness[name] = Verdict.HOLDS, BOUNDED if liveness.is_bounded else None
