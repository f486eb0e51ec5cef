"""Replays and shortens what the searches of a check find, and keeps it for the verdict."""

import contextlib
from collections.abc import Iterator, Set
from typing import TYPE_CHECKING

from checker.explorer.backend import Search, ViolationFound
from checker.explorer.stage import Stage
from checker.explorer.verdict import Confirmed
from checker.language.declare import MethodKind
from checker.language.errors import SpecError
from checker.language.system import Property, System
from checker.limits.options import Options
from checker.limits.watchdog import Watchdog
from checker.runs.minimize import shorten, shorten_witness
from checker.runs.replay import Mismatch, Replay, Violation
from checker.semantics.states import State

if TYPE_CHECKING:
    from checker.explorer.hunt.hunter import Finding


class Confirmer:
    """Adds to `found`. A method raises Unsound if a reduction is to blame for a false run."""

    def __init__(self, system: System, options: Options, watchdog: Watchdog) -> None:
        self.found = Confirmed()
        self._witnesses = {x.name for x in system.properties if x.method.kind is MethodKind.WITNESS}
        self._system, self._options, self._watchdog = system, options, watchdog

    def failure(self, stage: Stage, failure: ViolationFound, may_search_again: bool) -> None:
        """Takes the violation that has ended a search. An error is raised, with its run."""
        properties, is_shortest = stage.properties, self._is_shortest(stage)
        if self._options.keep_going and failure.on_step:  # a false invariant did not end it
            properties = [x for x in properties if x.method.kind is not MethodKind.INVARIANT]
        may_improve = may_search_again and not is_shortest and self._options.search != "dfs"
        try:
            with _blaming(stage):
                replay = Replay.through(self._system, failure.path)
                violation = replay.violation(properties, failure.on_step)
        except Mismatch:
            raise
        except SpecError:
            if may_improve and self._shortest(stage):  # which may raise a nearer error
                return
            raise
        self._note(violation)
        if may_improve:
            self._shortest(stage)
        if any(each.counterexample is violation.counterexample for each in self.found.violations):
            self._keep(replay, violation, properties, is_shortest)

    def invariants(self, stage: Stage, search: Search) -> None:
        """Takes the runs to the false invariants that a search has gone past."""
        if self._options.keep_going:
            for properties, path in self._new(search, of_witnesses=False):
                with _blaming(stage):
                    replay = Replay.through(self._system, path)
                    violation = replay.violation(properties, on_step=False)
                self._keep(replay, violation, properties, self._is_shortest(stage))

    def witnesses(self, search: Search) -> None:
        for properties, path in self._new(search, of_witnesses=True):
            replay = Replay.through(self._system, path)
            if self._options.search == "dfs":
                replay = shorten_witness(replay, properties, self._may_go_on)
            self.found.witnesses[properties[0].name] = replay.witness(properties)

    def hunted(self, finding: "Finding | Violation", names: Set[str]) -> None:
        """Takes what a hunt has found, unless it is about a property that is decided by now."""
        if isinstance(finding, Violation):
            if finding.counterexample.property in names:
                self._note(finding)
        elif finding.name in (None, *names):
            try:
                replay, violation = finding.confirm(self._system, names)
            except Mismatch:
                if finding.name or not self.found.violations:
                    raise
                return  # what raises there is a property that is decided
            self._keep(replay, violation, replay.steps.system.select(names), is_shortest=False)

    def _new(
        self, search: Search, of_witnesses: bool
    ) -> Iterator[tuple[list[Property], list[State]]]:
        """The undecided witnesses, or else other properties, that a search has a run for."""
        for name, path in list(search.witnesses.items()):
            if (name in self._witnesses) is of_witnesses and name not in self.found.decided:
                yield self._system.select([name]), path

    def _keep(
        self, replay: Replay, violation: Violation, properties: list[Property], is_shortest: bool
    ) -> None:
        """Notes a violation, and then shortens it, so that a limit met meanwhile loses nothing."""
        self._note(violation.marked_shortest() if is_shortest else violation)
        if not is_shortest and violation.counterexample.loop is None:
            self._note(shorten(replay, violation, properties, self._may_go_on))

    def _note(self, violation: Violation) -> None:
        """Puts a violation in place of the one that it improves on."""
        name, others = violation.counterexample.property, list[Violation]()
        if self._options.keep_going:  # every other property that the run breaks gets its own
            violation = violation._replace(names={name})
            others = [each for each in self.found.violations if name not in each.names]
            earlier = [x.counterexample for x in self.found.violations if name in x.names]
            if earlier and len(earlier[0].steps) < len(violation.counterexample.steps):
                return
        self.found.violations[:] = [*others, violation]

    def _shortest(self, stage: Stage) -> bool:
        """Looks for a violation one real step at a time. False if it does not soon find one."""
        if failure := stage.find_shortest():
            self.failure(stage, failure, may_search_again=False)
        return failure is not None

    def _is_shortest(self, stage: Stage) -> bool:
        return self._options.search == "bfs" and not stage.reductions.rules.on

    def _may_go_on(self) -> bool:
        return not self._watchdog.reason


@contextlib.contextmanager
def _blaming(stage: Stage) -> Iterator[None]:
    try:
        yield
    except Mismatch:
        stage.reductions.blame("a property tells its nodes apart as it fails")
        raise
