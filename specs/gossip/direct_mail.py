"""Direct mail, after Demers et al. (1987)."""

from collections.abc import Sequence

from checker import Id, Message, Role, RunStats, bug, measure, on, role
from checker.specs.gossip.database import Database, Entry, Replica


class Mail(Message):
    """An update, sent straight from the site that took it."""

    entry: Entry


class Site(Replica["DirectMail"]):
    """A site that tells every site that it knows about its own updates."""

    def originate(self, entry: Entry) -> None:
        """Store an update and send it to every known site.

        This is fast and cheap, but nobody passes an update on. One lost message or one unknown site
        leaves a copy out of date for good, which is what anti-entropy repairs.
        """
        self.store(entry)
        self.broadcast(self.known_sites(), Mail(entry))

    def known_sites(self) -> Sequence[Id]:
        return self.others

    @on
    def on_mail(self, msg: Mail) -> None:
        self.merge(msg.entry)


class DirectMail(Database):
    """The site that takes an update mails it to every site that it knows, once.

    Assumes that no message is lost, that each site knows all the others, and that timestamps
    follow real time. Messages may be late, out of order or repeated.

    An exhaustive check is still practical with --nodes 5 --updates 3. The safety properties alone
    also finish with --nodes 7 --updates 4.
    """

    nodes: Role[Site] = role(4, "Sites, each with a copy of one item.", min=2)

    @measure
    def residue(self) -> float:
        """The share of sites that are left out of date."""
        last = self.history[-1]
        return sum(site.entry.value != last for site in self.nodes) / len(self.nodes)

    @measure
    def traffic(self, run: RunStats) -> float:
        """Messages for each site."""
        return run.sent() / len(self.nodes)


@bug(DirectMail, "loss", "broken assumption", loss=1)
class MessageLoss(DirectMail):
    """One message is lost, and nothing ever repairs the gap."""


@bug(DirectMail, "partial-view", "broken assumption")
class PartialView(Site):
    """The first site has not heard that the last one has joined."""

    def known_sites(self) -> Sequence[Id]:
        return self.others[:-1] if self.id.index == 0 else self.others


@bug(DirectMail, "no-timestamps")
class NoTimestamps(Site):
    """The last message to arrive wins, so a late one undoes a newer update."""

    def merge(self, entry: Entry) -> None:
        self.store(entry)
