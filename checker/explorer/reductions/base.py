"""What a search asks of a reduction."""

from abc import ABC, abstractmethod
from collections.abc import Set
from typing import Any

from checker.audit.assumptions import Assumptions
from checker.explorer.result import ReductionsUsed
from checker.language.declare import MethodKind
from checker.language.network import Contents, Offer
from checker.language.system import System
from checker.semantics.steps import LabelledEffect


class Unsound(Exception):
    """A reduction or an assumption does not fit this spec. The search must start again."""

    def __init__(self, keeps_tables: bool = False, keeps_runner: bool = True) -> None:
        self.keeps_tables = keeps_tables  # the transition cache has been put right, and can serve
        self.keeps_runner = keeps_runner  # what its audits remember can still be trusted


class Reduction(ABC):
    """One way to store fewer states, and still give every safety verdict.

    A reduction may rest on what the spec's code has been seen to do so far. If the code later does
    otherwise, `revise` withdraws the reduction, and the search starts again without it.
    """

    @abstractmethod
    def __init__(self, system: System, kinds: Set[MethodKind], assumptions: Assumptions) -> None:
        """Decides whether it applies to this system and to these kinds of property.

        It is not made at all under `--no-reduce`, or if liveness is checked.
        """

    @abstractmethod
    def revise(self) -> bool:
        """Withdraws what has turned out to be unsound, and says whether there was any."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Its fields of `ReductionsUsed`, which a result and a checkpoint record."""

    @abstractmethod
    def resume(self, used: ReductionsUsed) -> bool:
        """Limits itself to what a checkpoint used. False if that is more than it may do now."""

    # The search calls these as it fills its tables. By default they change nothing.

    def offers(self, contents: Contents, offers: list[Offer]) -> list[Offer]:
        """The arrivals and losses to explore from a channel with these contents."""
        return offers

    def effects(self, effects: list[LabelledEffect]) -> list[LabelledEffect]:
        """The effects to explore, of those that some steps have in a state."""
        return effects

    def note_network_read(self) -> None:  # noqa: B027
        """Tells it that a step or a property has listed messages in flight."""
