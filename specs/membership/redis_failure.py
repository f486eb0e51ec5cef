"""Redis Cluster's failure detection, and the failover that it starts."""

from enum import Enum
from typing import Self

from checker import Budget, Id, Message, Node, Role, RunStats, Spec, action, because, budget, bug
from checker import eventually_always, external, fair, ghost, invariant, milestone, on, role
from checker import step_property, witness


class Flag(Enum):
    """A node's opinion of master 0. PFAIL is its own suspicion, and FAIL is agreed."""

    OK = "ok"
    PFAIL = "pfail"
    FAIL = "fail"


class Gossip(Message):
    """A master reports whether it suspects master 0."""

    is_failing: bool


class Fail(Message):
    """A node announces that a majority of masters suspects master 0."""


class AuthRequest(Message):
    """A replica asks the masters for their votes in an epoch."""

    epoch: int


class AuthAck(Message):
    """A master votes for a replica."""

    epoch: int


class Watcher(Node["RedisFailure"]):
    """A master or a replica, which watches master 0."""

    flag: Flag = Flag.OK
    reports: set[Id] = set()
    epoch: int = 0

    @fair
    @action
    def time_out(self) -> None:
        self.require(self.flag is Flag.OK and self.spec.subject().crashed)
        self.set_pfail()

    @external
    def time_out_early(self) -> None:
        self.require(self.flag is Flag.OK and not self.is_subject())
        self.require(not self.spec.subject().crashed)
        self.spec.false_timeouts.spend()
        self.set_pfail()

    def set_pfail(self) -> None:
        self.flag = Flag.PFAIL
        self.report(is_failing=True)

    @action
    def hear_pong(self) -> None:
        self.require(self.flag is Flag.PFAIL and not self.spec.subject().crashed)
        self.flag = Flag.OK
        self.report(is_failing=False)

    def report(self, is_failing: bool) -> None:
        """Tell the others of a new opinion. A replica's does not count, so it sends nothing."""

    @on
    def on_gossip(self, msg: Gossip, sender: Id) -> None:
        if self.flag is not Flag.FAIL and not self.is_subject():
            self.reports = self.reports | {sender} if msg.is_failing else self.reports - {sender}

    @fair
    @action
    def declare_fail(self) -> None:
        """Turn PFAIL into FAIL once most masters have reported it, and tell everyone.

        One timeout may be the fault of one slow link. Requiring a majority keeps a single node, or
        the smaller side of a partition, from replacing a healthy master.
        """
        self.require(self.flag is Flag.PFAIL and self.has_majority())
        self.set_fail()
        self.tell_all(Fail())

    def has_majority(self) -> bool:
        return self.spec.masters.is_majority({self.id, *self.reports})

    @on
    def on_fail(self, msg: Fail) -> None:
        if not self.is_subject():
            self.set_fail()

    def is_subject(self) -> bool:
        """Whether this node is master 0, which ignores what it is told about itself."""
        return self.id == self.spec.masters.ids[0]

    def set_fail(self) -> None:
        self.flag, self.reports = Flag.FAIL, set()

    def tell_all(self, msg: Message) -> None:
        self.broadcast(Master, msg)
        self.broadcast(Replica, msg)

    @invariant
    def fail_needs_majority(self) -> bool:
        """A node flags FAIL only if most masters have timed out."""
        return self.flag is not Flag.FAIL or self.spec.most_timed_out()

    @eventually_always
    def crash_is_agreed(self) -> bool:
        """If master 0 crashes and most masters do not, every live node comes to flag it FAIL."""
        masters = self.spec.masters
        has_quorum = masters.is_majority(each.id for each in masters if not each.crashed)
        is_due = self.spec.subject().crashed and has_quorum and not self.crashed
        return self.flag is Flag.FAIL or not is_due


class Master(Watcher):
    """A node whose reports and votes count."""

    has_timed_out: bool = ghost(False)

    def report(self, is_failing: bool) -> None:
        self.has_timed_out |= is_failing
        self.tell_all(Gossip(is_failing))

    @on
    def on_auth_request(self, msg: AuthRequest, sender: Id) -> None:
        """Vote for a replica of a failed master, at most once in an epoch.

        Any two majorities share a master, so one vote each lets only one replica win an epoch.
        """
        if self.flag is Flag.FAIL and self.may_vote_in(msg.epoch):
            self.epoch = msg.epoch
            self.send(sender, AuthAck(msg.epoch))

    def may_vote_in(self, epoch: int) -> bool:
        return epoch > self.epoch


class Replica(Watcher):
    """A replica of master 0, which stands for election once that has failed."""

    votes: set[Id] = set()
    is_promoted: bool = False

    @fair
    @action
    def start_promotion(self) -> None:
        self.require(self.flag is Flag.FAIL and not self.epoch)
        self.ask_for_votes()

    @external
    def retry(self) -> None:
        self.require(self.epoch and not self.is_promoted)
        self.spec.retries.spend()
        self.ask_for_votes()

    def ask_for_votes(self) -> None:
        self.epoch, self.votes = self.epoch + 1, set()
        self.broadcast(Master, AuthRequest(self.epoch))

    @on
    def on_auth_ack(self, msg: AuthAck, sender: Id) -> None:
        if msg.epoch == self.epoch and not self.is_promoted:
            self.votes.add(sender)
            if self.spec.masters.is_majority(self.votes):
                self.is_promoted, self.votes = True, set()

    @invariant
    def promotion_needs_majority(self) -> bool:
        """A replica stands for election, or takes over, only if most masters have timed out."""
        return not (self.epoch or self.is_promoted) or self.spec.most_timed_out()

    @witness
    def a_replica_takes_over(self) -> bool:
        """A replica is promoted."""
        return self.is_promoted


class RedisFailure(Spec):
    """Nodes share their suspicions of master 0, and a replica takes over once most masters agree.

    Assumes that nothing is lost, that a crash is for good, and that FAIL is not cleared.

    An exhaustive check is still practical with --replicas 1 --false-timeouts 2 --retries 1, or
    --masters 4 --replicas 1 --false-timeouts 0. The safety properties alone also finish with
    --masters 4 and the other defaults.
    """

    masters: Role[Master] = role(3, "Masters. The others watch the first.", min=3)
    replicas: Role[Replica] = role(2, "Replicas of master 0.")
    false_timeouts: Budget = budget(1, "Times that a node gives up on master 0 though it is up.")
    retries: Budget = budget(0, "Elections after a replica's first.")
    network = "fifo"
    crashes = 1

    def subject(self) -> Master:
        return self.masters[0]

    def most_timed_out(self) -> bool:
        ids = [master.id for master in self.masters if master.has_timed_out]
        return self.masters.is_majority(ids) or because(
            f"Only {len(ids)} of {len(self.masters)} masters ever timed out."
        )

    @invariant
    def one_winner_per_epoch(self) -> bool:
        """No two replicas are promoted in the same epoch."""
        epochs = [replica.epoch for replica in self.replicas if replica.is_promoted]
        return len(epochs) == len(set(epochs))

    @milestone
    def time_to_promote(self, run: RunStats) -> float | None:
        """From the start of the run until a replica takes over."""
        return run.time if any(replica.is_promoted for replica in self.replicas) else None


@bug(RedisFailure, "promote-on-pfail")
class PromotesOnPfail(Replica):
    """A replica acts on its own timeout, so one slow link unseats a healthy master."""

    def start_promotion(self) -> None:
        self.require(self.flag is not Flag.OK and not self.is_promoted)
        self.is_promoted = True


@bug(RedisFailure, "no-majority")
class FailWithoutMajority(Master):
    """A master turns its own PFAIL into FAIL, and everyone believes it."""

    def has_majority(self) -> bool:
        return True


@bug(RedisFailure, "vote-twice")
class VotesTwice(Master):
    """A master refuses only older epochs, so it gives two replicas its vote in the same one."""

    def may_vote_in(self, epoch: int) -> bool:
        return epoch >= self.epoch


@bug(
    RedisFailure,
    "stale-reports",
    "false claim",
    crashes=0,
    replicas=1,
    false_timeouts=2,
    properties=["majority_at_once"],
)
class ClaimsSimultaneousMajority(RedisFailure):
    """The false claim that FAIL is what a majority thinks now. A report can be out of date."""

    @step_property
    def majority_at_once(self, before: Self) -> bool:
        """When the first master flags FAIL, most masters have master 0 flagged."""
        is_first = self.flagging(Flag.FAIL) and not before.flagging(Flag.FAIL)
        return not is_first or self.masters.is_majority(self.flagging(Flag.PFAIL, Flag.FAIL))

    def flagging(self, *flags: Flag) -> list[Id]:
        return [master.id for master in self.masters if master.flag in flags]
