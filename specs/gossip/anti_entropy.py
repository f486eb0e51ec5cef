"""Anti-entropy by push, pull or both, after Demers et al. (1987)."""

from typing import Literal

from checker import Id, Message, Role, RunStats, action, bug, end_of_run, fair, joint, milestone
from checker import on, param, role
from checker.specs.gossip.database import Database, Entry, Replica

ABSENT = Entry(-1, None)  # no record of the item, so any entry is newer


class Call(Message):
    """The start of an exchange, with the caller's entry unless the mode is pull."""

    pushed: Entry | None


class Reply(Message):
    """The end of an exchange, with the partner's entry unless the mode is push."""

    pulled: Entry | None


class Site(Replica["AntiEntropy"]):
    """A site that compares its entry with those of other sites, for ever."""

    partner: Id | None = None
    called: set[Id] = set()

    @fair
    @action
    def call(self) -> None:
        """Start an exchange with another site, whether or not there is news.

        A site cannot know which updates it or its partner has missed. Because the calls never stop,
        a lost message only delays an update.
        """
        self.require(self.partner is None)
        self.partner = self.pick_partner()
        self.send(self.partner, Call(None if self.spec.mode == "pull" else self.entry))

    def pick_partner(self) -> Id:
        """Pick at random, but nobody twice before everybody once, as a `choose` is not fair."""
        partner = self.choose(self.others)
        self.require(partner not in self.called)
        self.called.add(partner)
        if len(self.called) == len(self.others):
            self.called = set()
        return partner

    @on
    def on_call(self, msg: Call, sender: Id) -> None:
        if msg.pushed:
            self.merge(msg.pushed)
        self.send(sender, Reply(None if self.spec.mode == "push" else self.entry))

    @on
    def on_reply(self, msg: Reply) -> None:
        self.partner = None
        if msg.pulled:
            self.merge(msg.pulled)

    @fair
    @joint
    def time_out(self) -> None:
        """Give up on a call. That happens only after a loss, which keeps the channels finite."""
        self.require(self.partner is not None)
        self.require(not self.spec.in_flight(Call, sender=self.id, to=self.partner))
        self.require(not self.spec.in_flight(Reply, sender=self.partner, to=self.id))
        self.partner = None


class AntiEntropy(Database):
    """Each site calls a random other, again and again, and the newer entry replaces the older.

    Assumes that timestamps follow real time, that death certificates are kept, that nobody
    crashes, and that a call times out only if a message of it was lost.

    An exhaustive check is still practical with each --mode, with --loss 3, and with --updates 3
    --loss 0. The safety properties alone also finish with --updates 3 and the default loss.
    """

    nodes: Role[Site] = role(3, "Sites, each with a copy of one item.", min=2)
    mode: Literal["push", "pull", "push-pull"] = param("push-pull", "Which way entries travel.")
    loss = 1

    @end_of_run
    def is_over(self) -> bool:
        """Every site has the last update. The calls themselves never stop."""
        return self.has_converged()

    @milestone
    def traffic(self, run: RunStats) -> float | None:
        """Calls and replies for each site, until every site has the last update."""
        return run.sent() / len(self.nodes) if self.has_converged() else None


@bug(AntiEntropy, "no-tombstone", updates=1, loss=0)
class NoTombstone(Site):
    """A delete leaves no death certificate, so an old copy brings the item back."""

    def store(self, entry: Entry) -> None:
        super().store(entry)
        if entry.value is None:
            self.entry = ABSENT


@bug(AntiEntropy, "early-expiry", updates=1, loss=0)
class EarlyExpiry(Site):
    """A certificate is dropped once no site has the item, but an old copy is still on its way."""

    @joint
    def expire(self) -> None:
        self.require(all(site.entry.value is None for site in self.spec.nodes))
        self.entry = ABSENT


@bug(AntiEntropy, "unfair-choice", "broken assumption", mode="push", updates=1, loss=0)
class UnfairChoice(Site):
    """Each partner is drawn afresh, so convergence is only probable: a site may never be drawn."""

    def pick_partner(self) -> Id:
        return self.choose(self.others)


@bug(AntiEntropy, "no-timeout", updates=1, mode="push")
class NoTimeout(Site):
    """A site waits for ever for a lost message, and passes nothing on."""

    def time_out(self) -> None:
        self.require(False)
