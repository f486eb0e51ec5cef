"""Causally ordered multicast with vector clocks, after Birman, Schiper and Stephenson (1991)."""

from checker import Budget, Id, Message, Node, Role, Spec, action, because, budget, bug
from checker import eventually_always, fair, ghost, initial, invariant, joint, on, role, witness

Name = tuple[Id, int]  # of a message: its sender, and which of that sender's it is
Vector = tuple[int, ...]


class Cast(Message):
    """A multicast message. Its stamp counts the messages of each node that it depends on."""

    stamp: Vector
    number: int = ghost(0)
    causes: frozenset[Name] = ghost(frozenset())


class Process(Node["CausalMulticast"]):
    """A member of the group, which holds each message back until its causes are delivered."""

    clock: Vector
    held: set[tuple[Id, Cast]] = set()
    sent: int = ghost(0)
    past: set[Name] = ghost(set())  # every message that happened before now, here
    delivered: set[Name] = ghost(set())
    too_early: set[tuple[Name, Name]] = ghost(set())  # a message, and a cause that it overtook
    repeated: set[Name] = ghost(set())

    @initial
    def start(self) -> None:
        self.clock = (0,) * len(self.spec.nodes)

    @action
    def multicast(self) -> None:
        """Count a message and send it to all. The sender delivers its own message at once."""
        self.spec.sends.spend()
        self.clock = tuple(n + (k == self.id.index) for k, n in enumerate(self.clock))
        self.sent += 1
        self.broadcast(Process, Cast(self.clock, self.sent, frozenset(self.past)))
        self.past.add((self.id, self.sent))
        self.delivered.add((self.id, self.sent))

    @on
    def receive(self, msg: Cast, sender: Id) -> None:
        self.held.add((sender, msg))

    @fair
    @action
    def deliver(self) -> None:
        """Deliver a held message whose causes have all been delivered.

        The message must be the next one from its sender, and this node must have delivered all that
        the sender had from everyone else. Delivery merges the clocks and does not increment them,
        since the entries count messages and not events.
        """
        sender, msg = self.choose(self.held)
        self.require(self.is_next_from(sender, msg) and self.has_causes_of(sender, msg))
        self.held.remove((sender, msg))
        self.clock = tuple(map(max, self.clock, msg.stamp))
        self.note_delivery((sender, msg.number), msg.causes)

    def is_next_from(self, sender: Id, msg: Cast) -> bool:
        return msg.stamp[sender.index] == self.clock[sender.index] + 1

    def has_causes_of(self, sender: Id, msg: Cast) -> bool:
        return all(msg.stamp[k] <= n for k, n in enumerate(self.clock) if k != sender.index)

    def note_delivery(self, name: Name, causes: frozenset[Name]) -> None:
        self.too_early |= {(name, cause) for cause in causes - self.delivered}
        self.repeated |= {name} & self.delivered
        self.delivered.add(name)
        self.past |= causes | {name}

    @invariant
    def causal_order(self) -> bool:
        """A message is delivered only after every message that happened before it."""
        if not self.too_early:
            return True
        (sender, number), (source, cause) = min(self.too_early)
        return because(
            f"{self.id} delivered message {number} of {sender} without "
            f"message {cause} of {source}, which happened before it."
        )

    @invariant
    def no_duplicates(self) -> bool:
        """No message is delivered twice."""
        return not self.repeated

    @eventually_always
    def all_delivered(self) -> bool:
        """In the end every node delivers every message, if none is lost."""
        return self.crashed or len(self.delivered) == sum(node.sent for node in self.spec.nodes)

    @witness
    def a_message_is_held_back(self) -> bool:
        """A message arrives before one of its causes, and has to wait."""
        return any(msg.causes - self.delivered for _, msg in self.held)


class CausalMulticast(Spec):
    """Each message goes to every node, and is delivered after all that caused it.

    Assumes that every cause travels in a message of the group, and for `all_delivered` that
    nothing is lost.

    An exhaustive check is still practical with --sends 4, or with --nodes 4.
    """

    nodes: Role[Process] = role(3, "Members of the group.", min=2)
    sends: Budget = budget(3, "Multicasts, among all nodes.")


@bug(CausalMulticast, "no-sender-check")
class NoSenderCheck(Process):
    """A message need not be the next one from its sender."""

    def is_next_from(self, sender: Id, msg: Cast) -> bool:
        return True


@bug(CausalMulticast, "no-dependency-check")
class NoDependencyCheck(Process):
    """Only the sender's entry is checked, which gives FIFO order and no more."""

    def has_causes_of(self, sender: Id, msg: Cast) -> bool:
        return True


@bug(CausalMulticast, "side-channel", "broken assumption")
class SideChannel(Process):
    """A cause travels outside the system, where no clock sees it."""

    @joint
    def telephone(self) -> None:
        self.spec.nodes[self.choose(self.others)].past |= self.past


@bug(CausalMulticast, "redelivery", network="duplicating")
class RedeliversDuplicates(Process):
    """The sender's entry is compared with <=, on a network that duplicates."""

    def is_next_from(self, sender: Id, msg: Cast) -> bool:
        return msg.stamp[sender.index] <= self.clock[sender.index] + 1


@bug(CausalMulticast, "loss", "broken assumption", loss=1, sends=2)
class MessageLoss(CausalMulticast):
    """One message is lost, and nothing sends it again."""
