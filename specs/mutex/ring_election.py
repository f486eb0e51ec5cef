"""Election on a ring, after Chang and Roberts (1979), skipping nodes that have crashed."""

from itertools import permutations

from checker import Id, Message, Role, action, bug, fair, initial, joint, on, role, shared
from checker.specs.mutex.election import Election, Voter


class Candidate(Message):
    """The highest node that this message has passed so far."""

    node: Id


class Elected(Message):
    """The announcement of the winner, which goes round the ring once."""

    node: Id


class Peer(Voter["RingElection"]):
    """A node on the ring, whose rank is its id."""

    has_stood: bool = False

    def forward(self, msg: Message) -> None:
        """Send to the next live node, which may be this one. Crashed ones may be tried first."""
        ring = self.spec.ring
        after = ring.index(self.id) + 1
        for id in ring[after:] + ring[:after]:
            if self.is_up(id):
                self.send(id, msg)
                return
            if self.choose(["skip", "try"]) == "try":
                self.send(id, msg)

    @action
    def stand(self) -> None:
        self.require(self.leader is None and not self.has_stood)
        self.run()

    @fair
    @joint
    def time_out(self) -> None:
        """Start again if there is no leader and no election, as when a crash lost its message."""
        self.require(self.needs_leader() and self.spec.is_quiet())
        self.run()

    def run(self) -> None:
        self.has_stood = True
        self.forward(Candidate(self.id))

    @on
    def on_candidate(self, msg: Candidate) -> None:
        """Pass a higher candidate on, and replace a lower one with this node.

        A candidate gets back to its own node only if no node on the way was higher. So only the
        highest live node can win, however many elections run at once.
        """
        if msg.node == self.id:
            self.leader = self.id
            self.forward(Elected(self.id))
        elif self.defers_to(msg.node) and self.is_up(msg.node):
            self.has_stood = True
            self.forward(msg)
        else:
            self.run()

    def defers_to(self, candidate: Id) -> bool:
        return candidate > self.id

    @on
    def on_elected(self, msg: Elected) -> None:
        if msg.node != self.id and self.is_up(msg.node):
            self.leader = msg.node
            self.forward(msg)


class RingElection(Election):
    """A candidate goes round the ring, and each node replaces it with itself if that is higher.

    Assumes that a crash is for good, that a sender notices it at the latest when its send fails,
    and that a timeout fires only once the ring is quiet. Every order of the ring is tried.

    An exhaustive check is still practical with --nodes 4, or with --nodes 5 --crashes 0.
    """

    nodes: Role[Peer] = role(3, "Nodes on the ring.", min=2)
    ring: tuple[Id, ...] = shared(())
    network = "fifo"

    @initial
    def arrange(self) -> None:
        first, *rest = self.nodes.ids
        self.ring = (first, *self.choose(permutations(rest)))

    def is_quiet(self) -> bool:
        return not any(self.in_flight(to=node.id) for node in self.nodes if not node.crashed)


@bug(RingElection, "no-comparison", crashes=0)
class NoComparison(Peer):
    """A node passes every candidate on, so each one comes round and wins."""

    def defers_to(self, candidate: Id) -> bool:
        return True


@bug(RingElection, "no-timeout")
class NoTimeout(Peer):
    """Nobody starts again when a crash loses the election's message, or the leader."""

    def time_out(self) -> None:
        self.require(self.leader is None and not self.has_stood)
        self.run()
