"""A last-writer-wins register, after Johnson and Thomas (1975)."""

from checker import Budget, Message, Node, Role, RunStats, Spec, because, budget, bug
from checker import eventually_always, external, ghost, initial, invariant, joint, measure, on
from checker import role, witness

Stamp = tuple[int, int]  # a time, and the writer's number to break ties


class Write(Message):
    """A new value, with the stamp that decides whether it wins."""

    stamp: Stamp
    value: str
    saw: frozenset[str] = ghost(frozenset())  # the values written before it, causally


class Replica(Node["LastWriterWins"]):
    """A copy of the register."""

    stamp: Stamp = (0, 0)
    value: str | None = None
    written: int = 0
    heard: set[str] = ghost(set())
    outdated: set[str] = ghost(set())  # values that a write in `heard` saw

    @external
    def write(self) -> None:
        """Write a new value. No two writes have the same one, so a value tells which write won."""
        self.spec.writes.spend()
        self.written += 1
        value = f"v{self.id.index}.{self.written}"
        msg = Write((self.next_time(), self.id.index), value, frozenset(self.heard))
        self.on_write(msg)
        self.broadcast(Replica, msg)

    def next_time(self) -> int:
        """Return the next time of a Lamport clock. The stamp that it holds is the highest seen."""
        return self.stamp[0] + 1

    @on
    def on_write(self, msg: Write) -> None:
        """Keep the value with the higher stamp.

        The maximum does not depend on the order of arrival or on repeats, so replicas converge. The
        price is that one of two concurrent writes is silently lost.
        """
        if self.is_beaten_by(msg.stamp):
            self.stamp, self.value = msg.stamp, msg.value
        self.heard |= msg.saw | {msg.value}
        self.outdated |= msg.saw

    def is_beaten_by(self, stamp: Stamp) -> bool:
        return stamp > self.stamp

    @invariant
    def newer_write_wins(self) -> bool:
        """A write beats every write that it saw."""
        return self.value not in self.outdated or because(
            f"{self.id} keeps {self.value}, though it has a write that was made after seeing it."
        )

    @witness
    def writes_conflict(self) -> bool:
        """A replica has to pick between concurrent writes."""
        return len(self.heard - self.outdated) > 1


class LastWriterWins(Spec):
    """Any replica takes a write and tells the rest. Each keeps the value with the highest stamp.

    Stamps are (Lamport time, replica). Assumes for `convergence` that nothing is lost.

    An exhaustive check is still practical with --writes 5, or with --nodes 4. The safety properties
    alone also finish with --nodes 4 --writes 4.
    """

    nodes: Role[Replica] = role(3, "Replicas of one register.", min=2)
    writes: Budget = budget(3, "Writes, among all replicas.")

    @eventually_always
    def convergence(self) -> bool:
        """Once writes stop, all live replicas come to hold the same value."""
        return len({node.value for node in self.nodes if not node.crashed}) <= 1

    @measure
    def time_to_rest(self, run: RunStats) -> float:
        """The time until every write has reached every replica."""
        return run.time


@bug(LastWriterWins, "wall-clock", writes=2)
class WallClock(Replica):
    """Stamps come from wall clocks, and a fast clock's write beats a newer one."""

    SKEW = 2
    wall: int

    @initial
    def set_clock(self) -> None:
        self.wall = self.choose({0, self.SKEW})

    @joint
    def write(self) -> None:
        """Every clock ticks between any two writes, so only skew can misorder them."""
        for node in self.spec.nodes:
            if isinstance(node, WallClock) and not node.crashed:
                node.wall += 1
        super().write()

    def next_time(self) -> int:
        return self.wall


@bug(LastWriterWins, "no-tie-break", writes=2)
class NoTieBreak(Replica):
    """Only times are compared, so on a tie each replica keeps what came first."""

    def is_beaten_by(self, stamp: Stamp) -> bool:
        return stamp[0] > self.stamp[0]


@bug(LastWriterWins, "lost-update", "false claim")
class ClaimsNoLostUpdate(Replica):
    """The false claim that no write is lost. Of two concurrent ones, one always is."""

    @invariant
    def no_lost_update(self) -> bool:
        """A value is only ever replaced by a write that saw it."""
        lost = self.heard - self.outdated - {self.value}
        return not lost or because(f"{self.id} dropped {min(lost)}, which no other write saw.")
