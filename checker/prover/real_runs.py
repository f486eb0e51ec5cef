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
from checker.prover.cti import Resize
from checker.prover.options import ProofOptions
from checker.runs.results import Verdict

_FIRST_SECONDS, _LATER_SECONDS, _ALL_LATER_SECONDS = 10, 2, 6
_LATER_STATES = 300_000
_GROWTH = 6


class RunFinder:
    """Short searches by the explorer at several sizes. `log` says which sizes were tried.

    A search that reaches a limit gives an inconclusive result, and the proof goes on.
    """

    def __init__(
        self, name: str, resize: Resize, given: Collection[str], options: ProofOptions
    ) -> None:
        self._name, self._resize, self._given, self._options = name, resize, given, options
        self._may_grow = False  # the search at the default size was complete
        self.log: list[str] = []

    def at_default(self, names: Collection[str], seconds: float = _FIRST_SECONDS) -> Result:
        return self._explore(self._resize({}), names, seconds, None)

    def violation(self, names: Collection[str]) -> Result | None:
        """Searches at the default size, and returns the result only if it is a violation."""
        result = self.at_default(names)
        self._note({}, result)
        self._may_grow = result.complete
        return result if result.verdict is Verdict.VIOLATED else None

    def elsewhere(
        self, names: Collection[str], hints: Iterable[Mapping[str, Any]]
    ) -> Result | None:
        """Searches at the sizes of the counterexamples to induction, and then at larger ones."""
        deadline, tried = Deadline(_ALL_LATER_SECONDS), [self._resize({}).values]
        sizes = list(hints)
        if self._may_grow:
            sizes += self._larger()
        for settings in sizes:
            try:
                system = self._resize(settings)
                if system.values in tried or deadline.left <= 0:
                    continue
                tried.append(system.values)
                result = self._explore(system, names, _LATER_SECONDS, _LATER_STATES)
            except SpecError as error:
                if not error.run:  # the spec does not take these settings
                    continue
                error.message = f"With {self._flags(settings)}: {error.message}"
                raise
            self._note(settings, result)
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
        self, system: System, names: Collection[str], seconds: float, states: int | None
    ) -> Result:
        was_compiled = kernel().is_ready()
        known = [name for name in names if any(prop.name == name for prop in system.properties)]
        limits = Limits(max_states=states, timeout=self._options.allow(seconds))
        try:
            result = explore(system, self._name, known, limits, None, wants_advice=False)
        except Interrupted:
            raise KeyboardInterrupt from None
        # What is found must not depend on whether this is the first run on a machine.
        if result.reason and not was_compiled and kernel().wait(self._options.allow(math.inf)):
            return self._explore(system, names, seconds, states)
        return result

    def _note(self, settings: Mapping[str, Any], result: Result) -> None:
        extent = "" if result.complete else f" (the first {result.states:,} states)"
        self.log.append((self._flags(settings) or "the default size") + extent)

    def _flags(self, settings: Mapping[str, Any]) -> str:
        defaults = self._resize({}).values
        changed = {name: value for name, value in settings.items() if value != defaults[name]}
        return " ".join(set_flag(name, value) for name, value in changed.items())
