"""Asks the explorer whether a real run breaks a property that could not be proved."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from checker.explorer.compiled.loading import kernel
from checker.explorer.engine import explore
from checker.explorer.result import Result
from checker.language.declare import FieldKind
from checker.language.errors import SpecError
from checker.language.settings import set_flag
from checker.language.system import System
from checker.limits.interrupts import Deadline, Interrupted
from checker.limits.options import Options as Limits
from checker.prover.options import ProofOptions
from checker.prover.subject import Subject
from checker.runs.results import Verdict

_FIRST_SECONDS, _LATER_SECONDS, _ALL_LATER_SECONDS = 10, 2, 6
_LEAST_SECONDS = 0.7
_LATER_STATES = 300_000
_GROWTH = 6


class RunFinder:
    """Short searches by the explorer at several sizes. `log` says which sizes were tried.

    A search that reaches a limit gives an inconclusive result, and the proof goes on.
    """

    def __init__(self, subject: Subject, options: ProofOptions) -> None:
        self._name, self._resize, self._given = subject.name, subject.resize, subject.given
        self._options = options
        self._may_grow = False  # the search at the default size was complete
        self._spent = 0.0
        self._finished: list[Mapping[str, Any]] = []  # the other sizes that need no more search
        self._extents: dict[str, str] = {}

    @property
    def log(self) -> list[str]:
        return [size + extent for size, extent in self._extents.items()]

    def share(self, most: float) -> float:
        """As many seconds as the proof has taken, so that a failed one is not much slower."""
        return min(most, max(_LEAST_SECONDS, self._options.deadline.elapsed - self._spent))

    def at_default(self, names: Collection[str], seconds: float = _FIRST_SECONDS) -> Result:
        return self._explore(self._resize({}), names, seconds, None)

    def violation(self, names: Collection[str], is_brief: bool = False) -> Result | None:
        """Searches at the default size, and returns the result only if it is a violation."""
        if self._may_grow:
            return None
        seconds = _LEAST_SECONDS if is_brief else 2 * self.share(_FIRST_SECONDS / 2)
        result = self._explore(self._resize({}), names, seconds, None, is_brief)
        self._note({}, result)
        self._may_grow = result.complete
        return result if result.verdict is Verdict.VIOLATED else None

    def elsewhere(
        self, names: Collection[str], hints: Iterable[Mapping[str, Any]]
    ) -> Result | None:
        """Searches at the sizes of the counterexamples to induction, and then at larger ones."""
        deadline = Deadline(self.share(_ALL_LATER_SECONDS) / 2)
        tried = [self._resize({}).values, *self._finished]
        sizes = list(hints)
        if self._may_grow:
            sizes += self._larger()
        for settings in sizes:
            try:
                system = self._resize(settings)
                if system.values in tried or deadline.left <= 0:
                    continue
                tried.append(system.values)
                result = self._explore(
                    system,
                    names,
                    min(_LATER_SECONDS, deadline.left + _LEAST_SECONDS / 2),
                    _LATER_STATES,
                )
            except SpecError as error:
                if not error.run:  # the spec does not take these settings
                    continue
                error.message = f"With {self._flags(settings)}: {error.message}"
                raise
            self._note(settings, result)
            self._finished += [system.values] * result.complete
            if result.verdict is Verdict.VIOLATED:
                return result
        return None

    def _larger(self) -> Iterator[dict[str, Any]]:
        system = self._resize({})
        kinds = (FieldKind.ROLE, FieldKind.BUDGET)
        growing = [
            x for x in system.settings.values() if x.kind in kinds and x.name not in self._given
        ]
        for more in range(1, _GROWTH + 1):
            yield {x.name: int(min(system.values[x.name] + more, x.max or 0)) for x in growing}

    def _explore(
        self,
        system: System,
        names: Collection[str],
        seconds: float,
        states: int | None,
        is_brief: bool = False,
    ) -> Result:
        options, timer, was_compiled = self._options, Deadline(None), kernel().is_ready()
        options.task = "searching for a real run"
        known = [name for name in names if any(prop.name == name for prop in system.properties)]
        limits = Limits(
            max_states=states,
            max_memory=options.max_memory,
            timeout=options.allow(seconds),
            threads=options.threads,
        )
        try:
            result = explore(system, self._name, known, limits, None, wants_advice=False)
        except Interrupted:
            raise KeyboardInterrupt from None
        # What is found must not depend on whether this is the first run on a machine.
        is_early = result.reason and not (was_compiled or is_brief)
        is_repeated = is_early and kernel().wait(options.allow(math.inf))
        self._spent += timer.elapsed
        return self._explore(system, names, seconds, states) if is_repeated else result

    def _note(self, settings: Mapping[str, Any], result: Result) -> None:
        extent = "" if result.complete else f" (the first {result.states:,} states)"
        self._extents[self._flags(settings) or "the default size"] = extent

    def _flags(self, settings: Mapping[str, Any]) -> str:
        defaults = self._resize({}).values
        changed = {name: value for name, value in settings.items() if value != defaults[name]}
        return " ".join(set_flag(name, value) for name, value in changed.items())
