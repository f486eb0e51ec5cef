"""The library's Raft, with what etcd-io/raft adds to it or does in steps of its own.

A server acknowledges its own vote and entries by message, once they are on its disk. It takes
office and commits in steps of their own, has a message for heartbeats, and adds or removes one
member at a time.
"""

from checker import Id, Message, Role, action, on, param, role
from checker.specs.consensus.raft import (
    AppendEntries,
    AppendEntriesReply,
    Entry,
    Raft,
    RequestVote,
    RequestVoteReply,
    Server,
    State,
)

# The command n adds the n-th server, and -n removes it. Raft never looks into any other.
OF_A_CLIENT = 0


class Heartbeat(Message):
    """A leader says how much of the receiver's log is committed."""

    term: int
    leader_commit: int


class HeartbeatReply(Message):
    """A follower shows that it is alive."""

    term: int


class Member(Server):
    """A server of etcd. It starts empty, as a founder or to be added later."""

    voters: set[Id] = set()
    last_change: int = 0  # the index of the last change of members that it has applied

    def is_quorum(self, servers: set[Id]) -> bool:
        return 2 * len(servers & self.voters) > len(self.voters)

    @action
    def bootstrap(self) -> None:
        """Start with a committed entry for each founder, as every founder does."""
        spec = self.spec
        assert isinstance(spec, EtcdRaft)
        founders = spec.servers.ids[: spec.founders]
        self.require(self.current_term == 0 and self.id in founders)
        self.current_term, self.voters = 1, set(founders)
        self.log = [Entry(1, id.index + 1) for id in founders]
        self.commit(len(self.log))

    # Leader election

    @action
    def time_out(self) -> None:
        self.require(self.state is not State.LEADER and self.id in self.voters)
        self.current_term += 1
        self.state, self.voted_for, self.votes = State.CANDIDATE, self.id, set()
        last = len(self.log)
        for peer in self.voters - {self.id}:
            self.send(peer, RequestVote(self.current_term, last, self.term_at(last)))
        self.send(self.id, RequestVoteReply(self.current_term, True))

    def count_vote(self, voter: Id) -> None:
        self.votes.add(voter)

    @action
    def take_office(self) -> None:
        self.require(self.state is State.CANDIDATE and self.is_quorum(self.votes))
        self.become_leader()
        self.match_index[self.id] = 0

    # Log replication

    def append(self, command: int) -> None:
        self.require(self.state is State.LEADER)
        self.log.append(Entry(self.current_term, command))
        self.send(self.id, AppendEntriesReply(self.current_term, True, len(self.log)))

    @action
    def client_request(self) -> None:
        self.append(OF_A_CLIENT)

    @action
    def replicate(self) -> None:
        """Send a peer any part of the log. Which part is best is a matter of flow control."""
        self.require(self.state is State.LEADER)
        peer, prev = self.choose(self.others), self.choose(range(len(self.log) + 1))
        self.next_index[peer] = prev + 1
        self.send_entries(peer, self.choose(range(len(self.log) - prev + 1)))

    @on
    def on_append_entries(self, msg: AppendEntries, sender: Id) -> None:
        """Answer a request that starts inside the committed entries with where those end."""
        if msg.term >= self.current_term and msg.prev_log_index < self.commit_index:
            self.follow(msg.term)
            self.send(sender, AppendEntriesReply(self.current_term, True, self.commit_index))
        else:
            super().on_append_entries(msg, sender)

    def follow(self, term: int) -> None:
        self.update_term(term)
        self.state = State.FOLLOWER

    @on
    def on_append_entries_reply(self, msg: AppendEntriesReply, sender: Id) -> None:
        self.update_term(msg.term)
        if self.state is State.LEADER and msg.term == self.current_term and msg.success:
            self.match_index[sender] = max(self.match_index[sender], msg.match_index)

    @action
    def try_commit(self) -> None:
        self.require(self.state is State.LEADER)
        self.advance_commit_index()

    def is_on_majority(self, index: int) -> bool:
        return self.is_quorum({peer for peer, match in self.match_index.items() if match >= index})

    @action
    def heartbeat(self) -> None:
        self.require(self.state is State.LEADER)
        peer = self.choose(self.others)
        self.send(
            peer, Heartbeat(self.current_term, min(self.match_index[peer], self.commit_index))
        )

    @on
    def on_heartbeat(self, msg: Heartbeat, sender: Id) -> None:
        if msg.term >= self.current_term:
            self.follow(msg.term)
            self.commit(msg.leader_commit)
            self.send(sender, HeartbeatReply(self.current_term))

    @on
    def on_heartbeat_reply(self, msg: HeartbeatReply) -> None:
        self.update_term(msg.term)

    # Changes of members

    def pending_changes(self) -> list[int]:
        later = range(self.last_change + 1, len(self.log) + 1)
        return [index for index in later if self.log[index - 1].command != OF_A_CLIENT]

    @action
    def propose_change(self) -> None:
        """Add or remove one server, so that old and new quorums overlap, and only one at a time."""
        self.require(not self.pending_changes())
        number = self.choose(self.spec.servers.ids).index + 1
        self.append(number if self.choose([True, False]) else -number)

    @action
    def apply_change(self) -> None:
        """Apply the next change, which takes effect only once it is committed."""
        pending = self.pending_changes()
        self.require(bool(pending) and pending[0] <= self.commit_index)
        self.last_change, command = pending[0], self.log[pending[0] - 1].command
        server = self.spec.servers.ids[abs(command) - 1]
        if command < 0:
            self.voters.discard(server)
        elif server not in self.voters:
            self.voters.add(server)
            self.match_index[server] = 0


class EtcdRaft(Raft):
    """Raft as etcd runs it, for `verify`. It has all the library's properties, and no bounds."""

    servers: Role[Member] = role(3, "The founders, and the servers that are added later.")
    founders: int = param(3, "How many of the servers start the cluster.", min=1)
