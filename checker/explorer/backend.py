"""What a check asks of a search, and of the machine or cluster that runs it.

Nothing here loads the kernel, so a check can refuse bad input before it pays for that.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from checker.explorer.checkpoint.contents import CheckpointContents, SavedSearch
from checker.explorer.checkpoint.manager import CheckpointManager
from checker.explorer.reductions.select import Reductions
from checker.explorer.result import ClusterUse
from checker.explorer.tracing.plan import TracingPlan
from checker.language.system import Property
from checker.limits.options import Options
from checker.limits.watchdog import Watchdog
from checker.semantics.states import State
from checker.semantics.steps import FairAction, Steps

if TYPE_CHECKING:
    from checker.explorer.compiled.jit import Array
    from checker.explorer.transition_cache import TransitionCache


class Effort(NamedTuple):
    """How much a search may do that is only worth finishing if it is quick."""

    states: int
    evaluations: int
    seconds: float = math.inf  # since the check began
    must_finish: bool = False  # a search that clearly will not is given up at once


class TooLarge(Exception):
    """A search has used up its effort."""


class SearchTask(NamedTuple):
    """What to search, for which properties, and within which limits."""

    steps: Steps
    properties: Sequence[Property]
    options: Options
    watchdog: Watchdog  # a search polls it, and keeps its `statistics` up to date
    reductions: Reductions
    checkpoints: CheckpointManager | None = None
    cache: "TransitionCache | None" = None  # that an earlier search has filled for the same task
    effort: Effort | None = None
    plan: TracingPlan | None = None  # for a search that may start again, with an audited runner
    meanwhile: Callable[["Search"], None] = lambda search: None  # is called after each batch


class ViolationFound(Exception):
    """A property is false, or code raised, in the last of these states or on a step from it."""

    def __init__(self, path: list[State], rank: int, on_step: bool) -> None:
        self.path, self.on_step = path, on_step
        self.rank = rank  # of two at one depth, every search reports the lower


class ExploredGraph(NamedTuple):
    """The states and edges of a finished search, for liveness. `records.py` draws the arrays."""

    initial: int  # the initial states are the first so many
    spans: "Array"
    edges: "Array"
    fair_actions: list[FairAction | None]
    properties: list[Property]
    marks: "Array"  # [state, property]
    decode: Callable[[Sequence[int]], list[State]]


class Search(ABC):
    """One exploration of a state space. The check replays whatever it finds."""

    # The states of a run to each witness that it has reached and, if it keeps going past false
    # invariants, to each of those.
    witnesses: dict[str, list[State]]
    cache: "TransitionCache"

    @abstractmethod
    def run(self, saved: SavedSearch | None = None) -> None:
        """Covers every state, or raises ViolationFound, Stopped, TooLarge or Unsound."""

    @abstractmethod
    def advice(self) -> tuple[str, ...]:
        """Why the search did not finish, and what the user can do."""

    @abstractmethod
    def contents(self) -> CheckpointContents | None:
        """What a checkpoint would hold, if there is a point to resume from."""

    def graph(self) -> ExploredGraph:
        """The state graph of a finished search. Only a backend that checks liveness has one."""
        raise NotImplementedError


class Backend(Protocol):
    """Where searches run: on this machine, or on a cluster."""

    checks_liveness: bool

    @property
    def use(self) -> ClusterUse | None:
        """What the last search took of a cluster."""

    def workers(self, watchdog: Watchdog) -> int:
        """Waits for the workers to start, and returns their number. One machine has none."""

    def search(self, task: SearchTask) -> Search:
        """A new search. The kernel has been loaded by now."""
