"""Master leases, by which a Multi-Paxos master knows that there is no other."""

from checker import Budget, Id, Message, Node, Role, Spec, action, because, budget, bug
from checker import ghost, invariant, on, on_recover, param, role, volatile, witness


class Request(Message):
    """A bid to become master, or a master's heartbeat."""

    round: int


class Grant(Message):
    """A promise to elect nobody but the sender of that round's request, for one lease."""

    round: int


class Replica(Node["MasterLease"]):
    """A node that votes and can become master. Each `_left` field is a timer on its own clock."""

    round: int = 0
    grants: set[Id] = volatile(set())
    round_left: int = volatile(0)  # what the lease would have left, if this round won it now
    lease_left: int = volatile(0)  # it acts as master until this runs out
    promised_to: Id | None = volatile(None)
    promise_left: int = volatile(0)
    has_led: bool = ghost(False)
    renewed: bool = ghost(False)

    @action
    def campaign(self) -> None:
        self.require(self.id.index < self.spec.candidates and self.may_promise(self.id))
        self.require(not self.lease_left and not self.round_left)
        self.ask()

    @action
    def heartbeat(self) -> None:
        self.require(self.lease_left and not self.round_left)
        self.ask()

    def ask(self) -> None:
        """Start a round, and start the timer of the lease that it may win.

        The lease must end before any promise that backs it. A grant can take any time to arrive, so
        the lease counts from the request, which comes before every promise. It is shorter by the
        margin, because this clock may be slower than those of the voters.
        """
        self.spec.rounds.spend()
        self.round += 1
        self.grants, self.round_left = {self.id}, self.spec.lease - self.spec.margin
        self.promise(self.id)
        self.broadcast(Replica, Request(self.round))

    def may_promise(self, candidate: Id) -> bool:
        return not self.promise_left or self.promised_to == candidate

    def promise(self, candidate: Id | None) -> None:
        self.promised_to, self.promise_left = candidate, self.spec.lease

    @on
    def on_request(self, msg: Request, sender: Id) -> None:
        if self.may_promise(sender):
            self.promise(sender)
            self.send(sender, Grant(msg.round))

    @on
    def on_grant(self, msg: Grant, sender: Id) -> None:
        if not self.round_left or not self.is_current(msg):
            return
        self.grants.add(sender)
        if self.spec.replicas.is_majority(self.grants):
            self.renewed |= 0 < self.lease_left < self.round_left
            self.has_led = True
            self.take_lease()
            self.grants, self.round_left = set(), 0

    def is_current(self, msg: Grant) -> bool:
        return msg.round == self.round

    def take_lease(self) -> None:
        self.lease_left = self.round_left

    @on_recover
    def sit_out(self) -> None:
        """Make no promise for a whole lease, since the crash may have erased one."""
        self.promise(None)

    def count_down(self, units: int) -> None:
        self.round_left = max(0, self.round_left - units)
        self.lease_left = max(0, self.lease_left - units)
        self.promise_left = max(0, self.promise_left - units)
        if not self.round_left:
            self.grants = set()
        if not self.promise_left:
            self.promised_to = None

    @witness
    def renews(self) -> bool:
        """A heartbeat lengthens a lease before it has run out."""
        return self.renewed


class MasterLease(Spec):
    """A majority promises to elect nobody else for a time, and heartbeats renew the promise.

    Assumes that no clock runs more than 1 + drift times as fast as another, and nothing about
    delays. It is safe if lease - margin is at most lease / (1 + drift), rounded up.

    An exhaustive check is still practical with --candidates 3, --rounds 4, --crashes 1 or
    --network duplicating.
    """

    replicas: Role[Replica] = role(3, "Replicas, which all vote.", min=2)
    candidates: int = param(2, "How many of them may campaign.", min=1)
    lease: int = param(3, "How long a promise lasts, on the clock of its maker.", min=1)
    margin: int = param(1, "How much earlier the master gives up, on its own clock.", min=0)
    drift: int = param(1, "In a tick, a clock counts 1 and at most this much more.", min=0)
    rounds: Budget = budget(3, "Campaigns and heartbeats, among all replicas.")

    @action
    def tick(self) -> None:
        """True time passes, and each clock runs at a rate of its own."""
        timing = [r for r in self.replicas if r.round_left or r.lease_left or r.promise_left]
        self.require(timing)
        for replica in timing:
            replica.count_down(self.choose(range(1, self.drift + 2)))

    @invariant
    def one_master(self) -> bool:
        """At no moment of true time do two replicas act as master."""
        masters = [replica.id for replica in self.replicas if replica.lease_left]
        return len(masters) <= 1 or because(f"{masters[0]} and {masters[1]} both act as master.")

    @witness
    def fails_over(self) -> bool:
        """A replica becomes master after another was."""
        return sum(replica.has_led for replica in self.replicas) > 1


@bug(MasterLease, "drift", "broken assumption", drift=2, rounds=2)
class ExcessiveDrift(MasterLease):
    """Clocks drift by more than the margin covers, so a promise ends before the lease does."""


@bug(MasterLease, "count-from-grant", rounds=2)
class LeaseCountedFromGrant(Replica):
    """The lease counts from when the grants arrive, not from when they were asked for."""

    def take_lease(self) -> None:
        self.lease_left = self.spec.lease - self.spec.margin


@bug(MasterLease, "stale-grant")
class CountsStaleGrants(Replica):
    """A grant from an earlier round counts, though its promise may have run out."""

    def is_current(self, msg: Grant) -> bool:
        return True


@bug(MasterLease, "no-wait-on-restart", crashes=1, rounds=2)
class NoWaitOnRestart(Replica):
    """A replica votes straight after a restart, and so breaks the promise that it forgot."""

    def sit_out(self) -> None:
        pass
