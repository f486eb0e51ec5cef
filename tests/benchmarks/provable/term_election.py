"""Election by terms, as in Raft, with no history variables."""

from enum import Enum

from checker import Budget, Id, Message, Node, Role, Spec, action, budget, bug, invariant, on
from checker import role, witness


class State(Enum):
    FOLLOWER = 0
    CANDIDATE = 1
    LEADER = 2


class Request(Message):
    term: int


class Vote(Message):
    term: int


class Server(Node["TermElection"]):
    term: int = 0
    state: State = State.FOLLOWER
    voted_for: Id | None = None
    votes: set[Id] = set()

    @action
    def time_out(self) -> None:
        self.require(self.state is not State.LEADER)
        self.spec.timeouts.spend()
        self.term += 1
        self.state, self.voted_for, self.votes = State.CANDIDATE, self.id, {self.id}
        self.broadcast(Server, Request(self.term))

    @on
    def on_request(self, msg: Request, sender: Id) -> None:
        if msg.term > self.term:
            self.term, self.state = msg.term, State.FOLLOWER
            self.voted_for, self.votes = None, set()
        if msg.term == self.term and self.voted_for in (None, sender):
            self.voted_for = sender
            self.send(sender, Vote(self.term))

    def is_current(self, msg: Vote) -> bool:
        return msg.term == self.term

    @on
    def on_vote(self, msg: Vote, sender: Id) -> None:
        if self.state is State.CANDIDATE and self.is_current(msg):
            self.votes.add(sender)
            if self.spec.servers.is_majority(self.votes):
                self.state = State.LEADER


class TermElection(Spec):
    """There is at most one leader in a term."""

    servers: Role[Server] = role(3)
    timeouts: Budget = budget(3)

    @invariant
    def one_leader_per_term(self) -> bool:
        leaders = [s for s in self.servers if s.state is State.LEADER]
        return all(a.id == b.id or a.term != b.term for a in leaders for b in leaders)

    @witness
    def elected(self) -> bool:
        return any(s.state is State.LEADER for s in self.servers)


@bug(TermElection, "stale-votes", timeouts=4)
class StaleVotes(Server):
    """A vote from an older term counts."""

    def is_current(self, msg: Vote) -> bool:
        return True
