"""A lock by the votes of coordinators that may forget, after Lin, Lian, Chen and Zhang (2004)."""

from checker import Budget, Id, Message, Node, Role, Spec, SpecError, action, budget, bug
from checker import external, fair, initial, invariant, on, param, role
from checker.specs.mutex.lock import Contender, Mode, Patient, has_one_holder_at_most


class Request(Message):
    """A client asks a coordinator for its vote."""


class Answer(Message):
    """A coordinator grants or refuses its vote."""

    granted: bool


class Release(Message):
    """A client gives a vote back."""


class Client(Contender["VotingMutex"]):
    """A node that needs a quorum of votes to enter."""

    pending: int = 0  # answers that have yet to come
    votes: set[Id] = set()

    @external
    def ask(self) -> None:
        self.require(self.mode is Mode.IDLE)
        self.mode = Mode.WAITING
        self.canvass()

    @fair
    @action
    def retry(self) -> None:
        self.require(self.mode is Mode.WAITING and not self.pending)
        self.canvass()

    def canvass(self) -> None:
        self.pending = len(self.spec.coordinators)
        self.broadcast(Coordinator, Request())

    @on
    def on_answer(self, msg: Answer, sender: Id) -> None:
        """Count an answer. After the last one, enter or give the votes back.

        Two quorums share at least 2m - n coordinators, so two clients can enter together only if
        that many forget their votes. A client that kept too few votes could block all others.
        """
        self.pending -= 1
        if msg.granted:
            self.votes.add(sender)
        if self.pending:
            return
        if len(self.votes) >= self.spec.quorum:
            self.mode = Mode.HOLDING
        else:
            self.give_back()

    @fair
    @action
    def release(self) -> None:
        self.require(self.mode is Mode.HOLDING)
        self.mode = Mode.IDLE
        self.give_back()

    def give_back(self) -> None:
        self.broadcast(self.votes, Release())
        self.votes = set()


class Coordinator(Node["VotingMutex"]):
    """A node that gives its one vote to one client at a time."""

    vote: Id | None = None

    @on
    def on_request(self, msg: Request, sender: Id) -> None:
        self.vote = self.vote or sender
        self.send(sender, Answer(self.vote == sender))

    @on
    def on_release(self, msg: Release, sender: Id) -> None:
        if self.vote == sender:
            self.vote = None

    @external
    def reset(self) -> None:
        """Forget the vote, as after a crash and a quick recovery."""
        self.require(self.vote is not None)
        self.spec.resets.spend()
        self.vote = None


class VotingMutex(Spec):
    """A client enters with the votes of m of n coordinators. It is safe below 2m - n resets.

    Assumes FIFO channels that lose nothing. A client with too few votes returns them and retries.

    An exhaustive check is still practical with --coordinators 5 --resets 0. The safety properties
    alone also finish with --clients 3, or with --coordinators 9 --quorum 6.
    """

    clients: Role[Client] = role(2, "Nodes that want the lock.")
    coordinators: Role[Coordinator] = role(4, "n, the nodes that vote.")
    quorum: int = param(3, "m, the votes that a client needs.", min=1)
    resets: Budget = budget(1, "Votes that are forgotten.")
    network = "fifo"

    @initial
    def refuse_impossible_quorum(self) -> None:
        if self.quorum > len(self.coordinators):
            raise SpecError(f"--quorum is {self.quorum}, which is more than --coordinators.")

    @invariant
    def mutual_exclusion(self) -> bool:
        """At most one client holds the lock."""
        return has_one_holder_at_most(self.clients)


@bug(VotingMutex, "resets", "broken assumption", resets=2)
class TooManyResets(VotingMutex):
    """2m - n coordinators reset, and so vote twice."""


@bug(VotingMutex, "starvation", "false claim", resets=0)
class ClaimsNoStarvation(Client, Patient["VotingMutex"]):
    """The false claim that a client that keeps trying gets the lock."""
