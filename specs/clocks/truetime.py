"""Commit wait on interval clocks, after "Spanner" by Corbett and others (2012)."""

from enum import Enum, auto

from checker import Budget, Node, Role, Spec, action, because, budget, bug
from checker import ghost, invariant, param, role, shared, witness


class Phase(Enum):
    """How far a leader's one transaction has come."""

    IDLE = auto()
    WAITING = auto()
    COMMITTED = auto()


class Leader(Node["TrueTime"]):
    """A node that stamps and commits one transaction."""

    phase: Phase = Phase.IDLE
    stamp: int = 0
    earlier: set[int] = ghost(set())  # the stamps of what had committed when it began

    def interval(self) -> tuple[int, int]:
        """Return the earliest and latest that the time can be. The true time is between them."""
        width = 2 * self.spec.epsilon
        earliest = self.spec.now - self.choose(range(width + 1))
        return earliest, earliest + width

    @action
    def begin(self) -> None:
        """Stamp the transaction with the latest possible time, so that it is not in the past."""
        self.require(self.phase is Phase.IDLE)
        self.phase, self.stamp = Phase.WAITING, self.pick_stamp()
        self.earlier = set(self.spec.committed)

    def pick_stamp(self) -> int:
        return self.interval()[1]

    @action
    def commit(self) -> None:
        """Commit once the stamp is certainly in the past. This is the commit wait.

        A transaction that begins afterwards gets a stamp of at least the true time, which is then
        above this one. So the stamps are in order, although the leaders exchange no messages.
        """
        self.require(self.phase is Phase.WAITING and self.is_past(self.stamp))
        self.phase = Phase.COMMITTED
        self.spec.committed.add(self.stamp)

    def is_past(self, stamp: int) -> bool:
        return self.interval()[0] > stamp

    @invariant
    def external_consistency(self) -> bool:
        """A transaction that begins after another has committed gets a higher stamp."""
        return all(stamp < self.stamp for stamp in self.earlier) or because(
            f"{self.id} got {self.stamp}, though {max(self.earlier)} had already committed."
        )

    @witness
    def one_follows_another(self) -> bool:
        """A transaction commits that began after another had."""
        return self.phase is Phase.COMMITTED and bool(self.earlier)


class TrueTime(Spec):
    """With interval clocks and commit wait, the order of stamps agrees with real time.

    Assumes that every interval contains the true time. Each leader runs one transaction.

    An exhaustive check is still practical with --leaders 5 --ticks 8.
    """

    leaders: Role[Leader] = role(3, "Leaders of different groups.", min=2)
    epsilon: int = param(1, "Half the width of a clock's interval.", min=0)
    ticks: Budget = budget(6, "How far true time runs.")
    now: int = shared(0)
    committed: set[int] = ghost(set())

    @action
    def tick(self) -> None:
        self.ticks.spend()
        self.now += 1


@bug(TrueTime, "no-commit-wait")
class NoCommitWait(Leader):
    """A transaction commits without waiting until its stamp is surely past."""

    def is_past(self, stamp: int) -> bool:
        return True


@bug(TrueTime, "earliest-stamp")
class EarliestStamp(Leader):
    """The stamp is the earliest that it may be, not the latest."""

    def pick_stamp(self) -> int:
        return self.interval()[0]
