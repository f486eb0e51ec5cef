"""Finds a run of a spec that explains a trace, following each node alone where that suffices."""

from collections import Counter
from functools import cached_property
from itertools import islice

from checker.language.declare import FieldKind
from checker.language.ids import Id
from checker.semantics.states import State, setup_steps
from checker.semantics.steps import Steps
from checker.verifier.conform.choices import NarrowingRunner
from checker.verifier.conform.moves import Moves, NotDecomposable
from checker.verifier.conform.search import RunSearch, SearchStatus, run_together
from checker.verifier.conform.starts import start_states
from checker.verifier.conform.typed_log import RECEIVE, SEND, TypedLog
from checker.verifier.conform.values import Matcher
from checker.verifier.log.order import OrderedTrace
from checker.verifier.options import VerifyWatchdog

_MOST_STARTS = 5_000


class Fit:
    """The result of searching for a run: how far a trace fits a spec, and by which steps.

    `searches` has one search for each node if the nodes were followed alone, and otherwise one for
    all of them. `is_whole` says whether every line is explained.
    """

    def __init__(
        self, log: TypedLog, ordered: OrderedTrace, watchdog: VerifyWatchdog, is_brief: bool = False
    ) -> None:
        self._is_brief = is_brief
        self.log, self.ordered, self._watchdog = log, ordered, watchdog
        self.runner = NarrowingRunner(log.system)
        self._steps = Steps(self.runner)
        self._matcher = Matcher(log.names, log.derived, log.is_untyped)
        starts = start_states(log, self._steps, self._matcher)
        self.starts = list(dict.fromkeys(map(unspent, islice(starts, _MOST_STARTS + 1))))
        self.has_more_starts = next(starts, None) is not None or len(self.starts) > _MOST_STARTS
        self.searches = self._alone() or [self._together()]
        if self.has_more_starts:
            for search in (each for each in self.searches if each.status is SearchStatus.REJECTED):
                search.status = SearchStatus.GAVE_UP
        self.is_whole = _explain_all(self.searches)

    def moves(self, only: Id | None = None) -> Moves:
        return Moves(self.log, self._steps, self._matcher, only, self.ordered, self._watchdog)

    def spent_by(self, start: State) -> tuple[int, ...]:
        """Return what the @initial steps spend on the way to one of `starts`."""
        states = islice(start_states(self.log, self._steps, self._matcher), _MOST_STARTS)
        return min((each.spent for each in states if unspent(each) == start), default=start.spent)

    def _together(self) -> RunSearch:
        search = RunSearch(self.moves(), self.starts, is_brief=self._is_brief)
        run_together([search])
        return search

    def _alone(self) -> list[RunSearch]:
        """Return a search for each node, or none if only a search of all together can decide."""
        log = self.log
        if not _can_follow_alone(log, self.starts):
            return []
        ids = log.system.ids
        searches = [RunSearch(self.moves(id), _distinct(self.starts, id._component)) for id in ids]
        try:
            run_together(searches)
        except NotDecomposable:
            return []
        # What a line leaves out of a message matters only if its sender had another way to go.
        guesses = (advance.is_guess for search in searches for advance in search.advances())
        has_choice = log.has_unlogged_steps or len(self.starts) > 1 or any(guesses)
        is_open = self._matcher.saw_partial and has_choice
        is_open |= any(search.moves.has_unlogged_sends for search in searches)
        is_open |= not all(log.is_logged(RECEIVE, name) for name in log.logged.get(SEND, ()))
        is_open |= not all(log.is_logged(SEND, name) for name in log.logged.get(RECEIVE, ()))
        # A node may have been rejected for lack of a write that another had yet to make.
        is_open |= any(x.kind is FieldKind.SHARED or x.is_hidden for x in log.system.shared)
        is_final = not is_open or _explain_all(searches) or self._watchdog.reason
        return searches if is_final else []

    @property
    def lines_explained(self) -> int:
        return sum(sum(search.reached.done) for search in self.searches)

    @cached_property
    def has_guess(self) -> bool:
        """Whether the run has a choice or an initial state that the log leaves open."""
        try:
            if any(search.has_open_guess() for search in self.searches):
                return True
            rivals = map(self._has_rival, self.searches)
            return self.is_whole and (self.has_more_starts or any(rivals))
        except NotDecomposable:  # A node alone cannot rule out a way that involves the others.
            return True

    def _has_rival(self, search: RunSearch) -> bool:
        """Return whether the lines may also fit another initial state."""
        others = [each for each in search.starts if each != search.start]
        if not others:
            return False
        rival = RunSearch(search.moves.fresh(), others)
        next(rival.run(), None)
        return rival.status is not SearchStatus.REJECTED

    @cached_property
    def unlogged(self) -> Counter[str]:
        """How often each step or send of the run was inferred."""
        counts: Counter[str] = Counter()
        for advance in (each for search in self.searches for each in search.advances()):
            move = advance.move
            if move.entry is None and move.method:
                counts[move.method.name] += 1
            if None in advance.sends:
                pairs = zip(advance.sends, move.effect.sends, strict=True)
                counts.update(f"sending {send.kind.__name__}" for entry, send in pairs if not entry)
        return counts


def unspent(state: State) -> State:
    """Return the state with nothing spent, since budgets do not apply to a real run."""
    return state._replace(spent=(0,) * len(state.spent))


def _explain_all(searches: list[RunSearch]) -> bool:
    return all(each.status is SearchStatus.EXPLAINED for each in searches)


def _can_follow_alone(log: TypedLog, starts: list[State]) -> bool:
    """Return whether conformance is independent of the order of different nodes' steps."""
    system = log.system
    # A shared field may tie the choices of one node's @initial step to those of another.
    has_own_start = any(node is None and not x.origin for x, node in setup_steps(system))
    has_own_start |= any(each.kind is FieldKind.SHARED for each in system.shared)
    shared = {(start.local_states[len(system.ids) :], start.channels) for start in starts}
    is_tied = (has_own_start and len(starts) > 1) or len(shared) > 1 or bool(starts[0].channels)
    return not (system.joint_steps() or is_tied or log.processes[-1])


def _distinct(starts: list[State], component: int) -> list[State]:
    return list({start.local_states[component]: start for start in reversed(starts)}.values())
