"""Totally ordered multicast with Lamport clocks, keeping the replicas of a bank account."""

from itertools import combinations
from typing import NamedTuple

from checker import Budget, Id, Message, Node, Role, Spec, action, because, budget, bug
from checker import eventually_always, ghost, invariant, on, role, witness


class Entry(NamedTuple):
    """An operation on the account. Entries sort by stamp, and then by node."""

    stamp: int
    node: Id
    operation: str


class Update(Message):
    """The multicast of a new operation."""

    entry: Entry


class Ack(Message):
    """A replica tells all the others that it has received an update."""

    entry: Entry


class Replica(Node["TotalOrderMulticast"]):
    """A copy of the account, with a queue of the updates that it has yet to apply."""

    clock: int = 0
    queue: set[Entry] = set()
    acks: set[tuple[Entry, Id]] = set()
    balance: int = 1000
    applied: list[Entry] = ghost([])

    @action
    def submit(self) -> None:
        """Multicast a deposit or an interest payment. The two do not commute, so order matters."""
        self.spec.updates.spend()
        self.clock += 1
        entry = Entry(self.clock, self.id, "interest" if self.id.index % 2 else "deposit")
        self.queue.add(entry)
        self.spec.submitted += 1
        self.broadcast(Replica, Update(entry))
        self.apply_ready()

    @on
    def on_update(self, msg: Update, sender: Id) -> None:
        self.clock = max(self.clock, msg.entry.stamp) + 1
        self.queue.add(msg.entry)
        self.acks.add((msg.entry, sender))  # an update is its own sender's acknowledgement
        self.broadcast(Replica, Ack(msg.entry))
        self.apply_ready()

    @on
    def on_ack(self, msg: Ack, sender: Id) -> None:
        self.acks.add((msg.entry, sender))
        self.apply_ready()

    def apply_ready(self) -> None:
        """Apply the head of the queue for as long as every other replica has acknowledged it.

        A replica that acknowledges an update stamps all its later ones higher. Channels are FIFO,
        so its earlier ones arrived before the acknowledgement. No lower update can still come.
        """
        while self.queue and self.is_acknowledged(head := min(self.queue)):
            self.queue.remove(head)
            self.acks -= {(head, other) for other in self.others}
            self.balance += 100 if head.operation == "deposit" else self.balance // 100
            self.applied.append(head)

    def is_acknowledged(self, entry: Entry) -> bool:
        return all((entry, other) in self.acks for other in self.others)

    @eventually_always
    def all_applied(self) -> bool:
        """In the end every replica applies every update."""
        return len(self.applied) == self.spec.submitted


class TotalOrderMulticast(Spec):
    """Every replica applies the same updates in the same order.

    Assumes FIFO channels that lose nothing, and that no replica crashes.

    An exhaustive check is still practical with --updates 3, or with --replicas 4.
    """

    replicas: Role[Replica] = role(3, "Replicas of the account.", min=2)
    updates: Budget = budget(2, "Updates, among all replicas.")
    submitted: int = ghost(0)
    network = "fifo"

    @invariant
    def same_order(self) -> bool:
        """Of any two replicas, one has applied a prefix of what the other has."""
        for a, b in combinations(self.replicas, 2):
            for mine, theirs in zip(a.applied, b.applied, strict=False):
                if mine != theirs:
                    return because(
                        f"{a.id} applied the {mine.operation} of {mine.node} where "
                        f"{b.id} applied the {theirs.operation} of {theirs.node}."
                    )
        return True

    @invariant
    def replicas_agree(self) -> bool:
        """Replicas that have applied the same updates have the same balance."""
        pairs = combinations(self.replicas, 2)
        return all(a.balance == b.balance for a, b in pairs if set(a.applied) == set(b.applied))

    @witness
    def updates_race(self) -> bool:
        """Two updates get the same stamp, and both are applied."""
        applied = self.replicas[0].applied
        return len({entry.stamp for entry in applied}) < len(applied)


@bug(TotalOrderMulticast, "no-acks")
class NoAcks(Replica):
    """The head of the queue is applied without waiting for acknowledgements."""

    def is_acknowledged(self, entry: Entry) -> bool:
        return True


@bug(TotalOrderMulticast, "unordered", "broken assumption", network="unordered")
class UnorderedChannels(TotalOrderMulticast):
    """Channels are not FIFO, so an acknowledgement can overtake an earlier update."""
