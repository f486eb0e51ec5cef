"""The reductions of one check, which the search uses as one."""

import copy
from collections.abc import Sequence

from checker.audit.assumptions import Assumptions
from checker.explorer.reductions.base import Reduction, Unsound
from checker.explorer.reductions.loss import SkipLoss
from checker.explorer.reductions.rules import MessageRules
from checker.explorer.reductions.symmetry import Symmetry, candidate_roles
from checker.explorer.result import ReductionsUsed
from checker.language.declare import LIVENESS, MethodKind
from checker.language.system import Property, System

REDUCTIONS: list[type[Reduction]] = [Symmetry, SkipLoss, MessageRules]
NEED_EVERY_STEP = (*LIVENESS, MethodKind.PROPER_END)


class Reductions:
    """An instance of each of `REDUCTIONS`, and the assumptions of the audits that they rest on."""

    def __init__(
        self,
        system: System,
        properties: Sequence[Property] = (),
        is_wanted: bool = False,
        is_check: bool = False,
    ) -> None:
        kinds = {prop.method.kind for prop in properties}
        self._is_wanted = is_wanted and kinds.isdisjoint(LIVENESS)  # none preserves fair loops
        self.assumptions = Assumptions(candidate_roles(system) if self._is_wanted else [], is_check)
        # The kernel has code of its own for these two, so they are always there, if only as off.
        classes = REDUCTIONS if self._is_wanted else [Symmetry, MessageRules]
        self.all: list[Reduction] = [each(system, kinds, self.assumptions) for each in classes]
        self.symmetry = next(each for each in self.all if isinstance(each, Symmetry))
        self.rules = next(each for each in self.all if isinstance(each, MessageRules))
        needy = next((prop for prop in properties if prop.method.kind in NEED_EVERY_STEP), None)
        if not is_wanted:
            self.rules.withdraw(None)
        elif needy:
            self.rules.withdraw(f"{needy.name} needs every step ({needy.method.location.short})")
        self.rules.revise()

    def expect_sound(self) -> None:
        """Raises Unsound if what has been searched so far rests on something that is withdrawn."""
        is_revised = self.assumptions.is_revised
        for each in self.all:
            is_revised = each.revise() or is_revised
        if is_revised:
            raise Unsound

    def describe(self) -> ReductionsUsed:
        return ReductionsUsed(**{k: v for each in self.all for k, v in each.describe().items()})

    def resume(self, used: ReductionsUsed) -> bool:
        """Uses just what an earlier search did. False if that is more than is sound now."""
        if not self._is_wanted:
            return not (used.symmetric or used.skips_loss)
        return all(each.resume(used) for each in self.all)

    def without_rules(self, reason: str | None) -> "Reductions":
        """The same reductions, but for those that merge or skip steps."""
        others = copy.copy(self)
        others.rules = self.rules.withdrawn(reason)
        others.all = [others.rules if each is self.rules else each for each in self.all]
        return others

    def is_better_than(self, other: "Reductions") -> bool:
        """Whether a search with these may store fewer states than one with the others."""
        ours, theirs = self.describe(), other.describe()
        is_more = len(ours.symmetric) > len(theirs.symmetric) or ours.skips_loss > theirs.skips_loss
        return is_more or bool(self.rules.on)

    def blame(self, reason: str) -> None:
        """A run did not replay. Starts the search again with fewer reductions, if it has any."""
        if self.rules.on:
            self.rules.withdraw(reason)
        else:
            self.symmetry.refute(reason)
        self.expect_sound()
