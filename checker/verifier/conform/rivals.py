"""Searches all the runs that fit a log, to see whether they end where the one that was found does.

A *rival* is such a run that ends elsewhere: in a state that neither is the found run's last, nor
follows from it by unlogged steps. The search is breadth first, by the number of lines explained.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from checker.language.declare import FieldKind
from checker.language.system import System
from checker.semantics import faults
from checker.semantics.reads import FieldRead
from checker.semantics.states import State
from checker.verifier.conform.choices import MANY_BRANCHES
from checker.verifier.conform.fit import Fit, unspent
from checker.verifier.conform.moves import Advance, Moves, NotDecomposable, SearchPoint
from checker.verifier.conform.search import RunSearch
from checker.verifier.conform.typed_log import RECEIVE, LogEntry

_WORK, _WORK_PER_LINE = 50_000, 50  # points to visit and steps to try


class TooManyRuns(Exception):
    """Raised when the runs that fit cannot all be tried."""


class _Visit(NamedTuple):
    """A point that some run reaches."""

    point: SearchPoint
    differs: bool = False  # a node alone has done something else to the others than in the fit


class _AllRuns:
    """The runs that fit the lines of one node, or of all together.

    `limits` has the size of each budget, by its index, whose spending tells states apart.
    """

    def __init__(self, moves: Moves, limits: Mapping[int, int]) -> None:
        self._moves, self._limits, self._left = moves, limits, _WORK
        moves.most_branches = MANY_BRANCHES

    def differs(self, advance: Advance) -> bool:
        return False

    def ends(self, starts: Sequence[State]) -> list[_Visit]:
        """Return the points at which some run has just explained the last line."""
        moves, goal = self._moves, sum(map(len, self._moves.processes))
        none = (0,) * len(moves.processes)
        levels = {0: dict.fromkeys(_Visit(SearchPoint(none, start)) for start in starts)}
        for lines in range(goal):
            self._left += _WORK_PER_LINE
            for visit in self.closure(levels.pop(lines, ()), levels):
                for entry in moves.next_entries(visit.point):
                    for advance in moves.logged(visit.point, entry):
                        self._reach(levels, self._after(visit, advance))
        if moves.has_skipped_choices or moves.hit_branch_limit:
            raise TooManyRuns
        return list(levels.get(goal, ()))

    def closure(
        self, visits: Iterable[_Visit], levels: dict[int, dict[_Visit, None]]
    ) -> Iterator[_Visit]:
        """Yield these visits, and those that steps with no line lead to.

        A step that only its sends have lines for leads to a later one of `levels`.
        """
        moves, queue = self._moves, list(visits)
        seen = set(queue)
        for visit in queue:
            moves.watchdog.poll()
            self._left -= 1
            if self._left < moves.work:
                raise TooManyRuns
            yield visit
            for advance in moves.unlogged(visit.point) if moves.log.has_unlogged_steps else ():
                after = self._after(visit, advance)
                if advance.first:
                    self._reach(levels, after)
                elif after not in seen:
                    seen.add(after)
                    queue.append(after)

    @staticmethod
    def _reach(levels: dict[int, dict[_Visit, None]], visit: _Visit) -> None:
        levels.setdefault(sum(visit.point.done), {})[visit] = None

    def _after(self, visit: _Visit, advance: Advance) -> _Visit:
        point = advance.point
        if spends := advance.move.effect.spends:
            point = point._replace(state=self.spending(point.state, spends))
        return _Visit(point, visit.differs or self.differs(advance))

    def spending(self, state: State, spends: Sequence[int]) -> State:
        """Return the state after these budgets were spent, as far as that leaves less of them."""
        limits, counts = self._limits, enumerate(state.spent)
        spent = (min(count + spends.count(at), limits.get(at, 0)) for at, count in counts)
        return state._replace(spent=tuple(spent))


class _RunsOfNode(_AllRuns):
    """The runs that fit one node's lines, given the messages that it takes in the fit."""

    def __init__(self, search: RunSearch, limits: Mapping[int, int]) -> None:
        super().__init__(search.moves.fresh(), limits)
        self._search = search
        self._sends: dict[LogEntry | None, Any] = {
            x.first: x.move.effect.sends for x in search.advances() if x.first
        }

    def differs(self, advance: Advance) -> bool:
        """Return whether a step may leave the other nodes, or the ghosts, unlike the fit does."""
        log, sends = self._moves.log, advance.move.effect.sends
        if reads_foreign_ghost(log.system, advance) or sends != self._sends.get(advance.first, ()):
            return True
        return not all(log.is_logged(RECEIVE, send.kind.__name__) for send in sends)

    def has_no_rival(self) -> bool:
        search = self._search
        assert search.moves.only
        # Only the node's own part of a start matters, and equal states must be seen to be equal.
        own, rest = search.moves.only._component, search.start.local_states
        starts = [
            x._replace(local_states=(*rest[:own], x.local_states[own], *rest[own + 1 :]))
            for x in search.starts
        ]
        ends = self.ends(starts)
        spends = [at for advance in search.advances() for at in advance.move.effect.spends]
        last = search.reached._replace(state=self.spending(search.reached.state, spends))
        later = set(self.closure([_Visit(last)], {}))
        return bool(ends) and later.issuperset(ends) and not any(x.differs for x in later)


def reads_foreign_ghost(system: System, advance: Advance) -> bool:
    """Return whether a step reads what a node that is followed alone does not know."""
    return any(
        not isinstance(x, FieldRead)
        or system.fields(x.component)[x.position].kind is FieldKind.GHOST
        for x in advance.move.foreign
    )


def no_node_has_rival(fit: Fit, limits: Mapping[int, int]) -> bool:
    """Return whether the nodes, each followed alone, show that there is no rival.

    That is enough only if the order of different nodes' steps does not matter.
    """
    if not fit.searches[0].moves.only:
        return False
    try:
        return all(_RunsOfNode(search, limits).has_no_rival() for search in fit.searches)
    except (NotDecomposable, TooManyRuns):
        return False


def has_rival(fit: Fit, last: State, spends: Sequence[int], limits: Mapping[int, int]) -> bool:
    """Return whether there is a rival, in any order of the lines. Raises TooManyRuns.

    The found run ends in `last`, and its steps spend the budgets `spends`.
    """
    runs = _AllRuns(moves := fit.moves(), limits)
    ends = {visit.point.state for visit in runs.ends(fit.starts)}
    if not ends:
        return True
    point = SearchPoint(tuple(map(len, moves.processes)), runs.spending(unspent(last), spends))
    for visit in runs.closure([_Visit(point)], {}):
        state = visit.point.state
        ends.discard(state)
        if moves.system.drops_on_send:
            ends = {each for each in ends if not _follows_by_drops(moves.system, state, each)}
        if not ends:
            return False
    return True


def _follows_by_drops(system: System, state: State, other: State) -> bool:
    """Return whether `other` lacks only messages to nodes that are down, which can be dropped."""
    if (state.local_states, state.spent) != (other.local_states, other.spent):
        return False
    before, after = dict(state.channels), dict(other.channels)
    for channel in before.keys() | after.keys():
        old, new = before.get(channel, ()), after.get(channel, ())
        is_rest = new == old[len(old) - len(new) :]
        can_remain = is_rest if system.network.keeps_order else Counter(new) <= Counter(old)
        if new != old and not (can_remain and faults.is_down(state, channel[1])):
            return False
    return True
