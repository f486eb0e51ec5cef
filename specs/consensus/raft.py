"""Raft, after Figure 2 of "In Search of an Understandable Consensus Algorithm" (2014).

The paper is by Diego Ongaro and John Ousterhout. The names here are theirs, in snake case, and as
there the first index of a log is 1. Their candidateId and leaderId are the sender of a message.
"""

from enum import Enum
from typing import NamedTuple, Self

from checker import Budget, Id, Message, Node, Role, Spec, action, because, budget, bug, constraint
from checker import ghost, invariant, on, param, role, step_property, volatile, witness


class State(Enum):
    """The part that a server plays in its current term."""

    FOLLOWER = "follower"
    CANDIDATE = "candidate"
    LEADER = "leader"


class Entry(NamedTuple):
    """A client's command, with the term of the leader that received it."""

    term: int
    command: int


class Applied(NamedTuple):
    """The record that a server applied an entry, which was thus committed in `term` or earlier."""

    log_index: int
    entry: Entry
    term: int


class RequestVote(Message):
    """A candidate asks for a vote, and says how its log ends."""

    term: int
    last_log_index: int
    last_log_term: int


class RequestVoteReply(Message):
    """A server grants or refuses its vote."""

    term: int
    vote_granted: bool


class AppendEntries(Message):
    """A leader sends the entries that follow `prev_log_index`. A heartbeat has none."""

    term: int
    prev_log_index: int
    prev_log_term: int
    entries: tuple[Entry, ...]
    leader_commit: int


class AppendEntriesReply(Message):
    """A server takes or refuses the entries.

    In the paper, an RPC pairs a reply with its request. A message has no such tie, so a success
    says in `match_index` where the request ended.
    """

    term: int
    success: bool
    match_index: int = 0


class Server(Node["Raft"]):
    """A node that keeps a copy of the log. It starts as a follower, and restarts as one."""

    # Persistent state
    current_term: int = 0
    voted_for: Id | None = None
    log: list[Entry] = []

    # Volatile state
    state: State = volatile(State.FOLLOWER)
    commit_index: int = volatile(0)
    last_applied: int = volatile(0)
    votes: set[Id] = volatile(set())  # of a candidate
    next_index: dict[Id, int] = volatile({})  # of a leader
    match_index: dict[Id, int] = volatile({})  # of a leader

    # History
    terms_led: set[int] = ghost(set())
    applied: set[Applied] = ghost(set())

    # Rules for all servers

    def update_term(self, term: int) -> None:
        """Follow any later term that a request or a reply shows.

        Terms are Raft's clock. A later one means that an election has begun since, so whatever this
        server led or stood for is over, and it has a new vote to give.
        """
        if term > self.current_term:
            self.current_term, self.voted_for, self.state = term, None, State.FOLLOWER

    def commit(self, index: int) -> None:
        """Raise the commit index to `index`, and apply the entries up to there."""
        if index > self.commit_index:
            self.commit_index = index
            self.apply_committed()

    def apply_committed(self) -> None:
        for index in range(self.last_applied + 1, self.commit_index + 1):
            self.applied.add(Applied(index, self.log[index - 1], self.current_term))
        self.last_applied = self.commit_index

    def term_at(self, index: int) -> int:
        return self.log[index - 1].term if index > 0 else 0

    def has_entry(self, index: int, term: int) -> bool:
        return index <= len(self.log) and self.term_at(index) == term

    # Leader election

    @action
    def time_out(self) -> None:
        """Stand for election in a new term.

        A follower cannot tell a dead leader from a slow one, nor a candidate a split vote from late
        replies. So safety must not rest on timing, and the timeout may fire at any moment. The new
        term gives every server a fresh vote, and the candidate takes its own.
        """
        self.require(self.state is not State.LEADER and self.current_term < self.spec.terms)
        self.current_term += 1
        self.state, self.voted_for, self.votes = State.CANDIDATE, self.id, set()
        last = len(self.log)
        self.broadcast(Server, RequestVote(self.current_term, last, self.term_at(last)))
        self.count_vote(self.id)

    @on
    def on_request_vote(self, msg: RequestVote, sender: Id) -> None:
        """Vote for one candidate in a term, and only for one whose log is not behind this one.

        Any two majorities share a server. With one vote each, a term therefore has one leader at
        most, provided that the vote survives a crash. The voters also include a holder of each
        committed entry, who would refuse a candidate that lacks it. So a new leader has nothing to
        fetch. A refusal is sent too, since its term tells an outdated candidate to give up.
        """
        self.update_term(msg.term)
        vote_granted = self.may_vote_for(msg, sender)
        if vote_granted:
            self.voted_for = sender
        self.send(sender, RequestVoteReply(self.current_term, vote_granted))

    def may_vote_for(self, msg: RequestVote, candidate: Id) -> bool:
        is_free = self.voted_for in (None, candidate)
        return msg.term == self.current_term and is_free and self.is_up_to_date(msg)

    def is_up_to_date(self, msg: RequestVote) -> bool:
        """Whether the candidate's log ends in a later term, or in the same and is no shorter."""
        last = len(self.log)
        return (msg.last_log_term, msg.last_log_index) >= (self.term_at(last), last)

    @on
    def on_request_vote_reply(self, msg: RequestVoteReply, sender: Id) -> None:
        """Count a vote, and lead once a majority has voted.

        A vote from an earlier term says nothing about this one, in which its sender may back a
        rival. The votes are a set of servers, so a reply that arrives twice counts once.
        """
        self.update_term(msg.term)
        if self.state is State.CANDIDATE and msg.term == self.current_term and msg.vote_granted:
            self.count_vote(sender)

    def count_vote(self, voter: Id) -> None:
        self.votes.add(voter)
        if self.spec.servers.is_majority(self.votes):
            self.become_leader()

    def become_leader(self) -> None:
        """Take office, with the guess that all logs equal this one, and no proof that any does."""
        self.state = State.LEADER
        self.next_index = {peer: len(self.log) + 1 for peer in self.others}
        self.match_index = dict.fromkeys(self.others, 0)
        self.terms_led.add(self.current_term)

    # Log replication

    @action
    def client_request(self) -> None:
        """Append a client's command to the leader's log.

        Only a leader makes entries, and it makes one for an index, so an index and a term identify
        an entry. Raft never looks into a command. Here it is the index that the leader gave it, so
        that the properties notice an entry in the wrong place.
        """
        self.require(self.state is State.LEADER)
        self.spec.entries.spend()
        self.log.append(Entry(self.current_term, len(self.log) + 1))
        self.advance_commit_index()  # a lone server is its own majority

    @action
    def heartbeat(self) -> None:
        """Send a peer a request with no entries.

        Its purpose is to hold off the peer's timeout. But it is a request like any other, so it
        also spreads the term and the commit index, and finds out whether the logs differ.
        """
        self.require(self.state is State.LEADER)
        self.send_entries(self.choose(self.others), 0)

    @action
    def replicate(self) -> None:
        """Send a peer the entries that it is thought to lack, or the first few of them.

        The leader cannot know whether an earlier request was lost, so it may repeat one at any
        time. Several can thus be under way at once, and an old one can arrive after a new one.
        """
        self.require(self.state is State.LEADER)
        peer = self.choose(self.others)
        missing = len(self.log) + 1 - self.next_index[peer]
        self.send_entries(peer, self.choose(range(1, missing + 1)))

    def send_entries(self, peer: Id, count: int) -> None:
        prev = self.next_index[peer] - 1
        entries = tuple(self.log[prev : prev + count])
        msg = AppendEntries(self.current_term, prev, self.term_at(prev), entries, self.commit_index)
        self.send(peer, msg)

    @on
    def on_append_entries(self, msg: AppendEntries, sender: Id) -> None:
        """Take the current leader's entries, if this log has the one that precedes them.

        By induction, logs that share an entry share all before it. So that one comparison shows
        that this log equals the leader's up to the end of the request. It shows nothing about later
        entries, which may be left from another leader, and so the commit index stops at that end.
        A candidate that hears from the leader of its own term has lost the election.
        """
        self.update_term(msg.term)
        is_current = msg.term == self.current_term
        if is_current:
            self.state = State.FOLLOWER
        if is_current and self.has_entry(msg.prev_log_index, msg.prev_log_term):
            self.delete_conflicts(msg)
            self.append_new_entries(msg)
            last_new = msg.prev_log_index + len(msg.entries)
            self.commit(min(msg.leader_commit, last_new))
            self.send(sender, AppendEntriesReply(self.current_term, True, last_new))
        else:
            self.send(sender, AppendEntriesReply(self.current_term, False))

    def delete_conflicts(self, msg: AppendEntries) -> None:
        """Cut the log at the first entry whose term is not that of the leader's entry there.

        Nothing else may go. The request may be a late one, and the leader may already have counted
        on this copy of the entries beyond its end.
        """
        conflicts = [
            index
            for index, entry in enumerate(msg.entries, msg.prev_log_index + 1)
            if index <= len(self.log) and self.term_at(index) != entry.term
        ]
        if conflicts:
            del self.log[min(conflicts) - 1 :]

    def append_new_entries(self, msg: AppendEntries) -> None:
        already_held = len(self.log) - msg.prev_log_index
        self.log.extend(msg.entries[already_held:])

    @on
    def on_append_entries_reply(self, msg: AppendEntriesReply, sender: Id) -> None:
        """Note how far a peer's log matches, or after a refusal go back by one entry.

        Going back ends where the logs agree, at worst before the first entry. A reply can be
        overtaken, so `match_index` only rises. One from an earlier term is about a log that may
        have been overwritten since, and counts for nothing.
        """
        self.update_term(msg.term)
        if self.state is not State.LEADER or msg.term != self.current_term:
            return
        if msg.success:
            self.match_index[sender] = max(self.match_index[sender], msg.match_index)
            self.next_index[sender] = self.match_index[sender] + 1
            self.advance_commit_index()
        else:
            self.next_index[sender] = max(1, self.next_index[sender] - 1)

    def advance_commit_index(self) -> None:
        ready = [n for n in range(self.commit_index + 1, len(self.log) + 1) if self.may_commit(n)]
        if ready:
            self.commit(max(ready))

    def may_commit(self, index: int) -> bool:
        """Whether the entry is on a majority, and is of the leader's own term.

        A majority is not enough for an older entry. A rival whose log ends in a term between the
        two can still win the votes of its holders, and overwrite it. An entry of the current term
        shuts out every such rival, and so commits all that precede it.
        """
        return self.is_on_majority(index) and self.term_at(index) == self.current_term

    def is_on_majority(self, index: int) -> bool:
        holders = {peer for peer, match in self.match_index.items() if match >= index}
        return self.spec.servers.is_majority(holders | {self.id})

    @step_property
    def leader_append_only(self, before: Self) -> bool:
        """While a server leads, its log changes only by growing at the end."""
        still_leads = before.state is State.LEADER and self.state is State.LEADER
        return not still_leads or self.log[: len(before.log)] == before.log


class Raft(Spec):
    """Raft: servers elect a leader, which copies its log to the others and says what is committed.

    Assumes that the set of servers is fixed, that messages are not forged, and that what is not
    volatile is on disk before a message is sent. Messages may be late, reordered, repeated or never
    delivered, and a timeout may fire at any time.

    An exhaustive check is still practical with --terms 3, --entries 2 or --crashes 1, or with
    --servers 5 --terms 1.
    """

    servers: Role[Server] = role(3, "Nodes that each keep a copy of the log.")
    terms: int = param(2, "The last term in which an election may start.", min=1)
    entries: Budget = budget(1, "Commands from clients, among all leaders.")
    network = "duplicating"

    def applied(self) -> set[Applied]:
        return {record for server in self.servers for record in server.applied}

    @invariant
    def election_safety(self) -> bool:
        """No two servers ever lead the same term."""
        return all(
            term not in b.terms_led or because(f"{a.id} and {b.id} both won term {term}.")
            for a in self.servers
            for b in self.servers
            if a.id != b.id
            for term in a.terms_led
        )

    @invariant
    def log_matching(self) -> bool:
        """Two logs that have the same term at an index are equal up to that index."""
        return all(logs_match(a.log, b.log) for a in self.servers for b in self.servers)

    @invariant
    def leader_completeness(self) -> bool:
        """A leader holds every entry that was committed in an earlier term."""
        return all(
            holds_entry(leader, record)
            for record in self.applied()
            for leader in self.servers
            if leader.state is State.LEADER and leader.current_term > record.term
        )

    @invariant
    def state_machine_safety(self) -> bool:
        """Only one entry is ever applied at an index, by any server, before or after a crash."""
        applied = self.applied()
        return all(
            a.entry == b.entry
            or because(f"{a.entry} and {b.entry} were both applied at index {a.log_index}.")
            for a in applied
            for b in applied
            if a.log_index == b.log_index
        )

    @witness
    def all_apply(self) -> bool:
        """Every server applies an entry."""
        return all(len(server.applied) > 0 for server in self.servers)


def logs_match(a: list[Entry], b: list[Entry]) -> bool:
    indexes = range(1, min(len(a), len(b)) + 1)
    return all(a[:n] == b[:n] for n in indexes if a[n - 1].term == b[n - 1].term)


def holds_entry(leader: Server, record: Applied) -> bool:
    index = record.log_index
    return (index <= len(leader.log) and leader.log[index - 1] == record.entry) or because(
        f"{record.entry} was committed at index {index} by term {record.term}. "
        f"Yet {leader.id} leads term {leader.current_term} without it."
    )


@bug(Raft, "forget-vote", terms=1, crashes=1)
class VoteNotOnDisk(Server):
    """The vote is not on disk, so after a restart a server votes again in the same term."""

    voted_for: Id | None = volatile(None)


@bug(Raft, "truncate-on-late-append")
class AlwaysTruncates(Server):
    """A follower cuts its log with no conflict, so a late request erases a committed entry."""

    def delete_conflicts(self, msg: AppendEntries) -> None:
        del self.log[msg.prev_log_index :]


class CommitsAnyTerm(Server):
    """A server that, as leader, commits whatever is on a majority."""

    def may_commit(self, index: int) -> bool:
        return self.is_on_majority(index)


class Figure8Bounds(Raft):
    """Correct Raft, under bounds that let a quick search reach the four terms of Figure 8."""

    @constraint
    def two_in_flight(self) -> bool:
        """At most two messages are in flight."""
        return len(self.in_flight()) <= 2

    @constraint
    def short_logs(self) -> bool:
        """No log has more than one entry."""
        return all(len(server.log) <= 1 for server in self.servers)

    @constraint
    def early_leaders_are_silent(self) -> bool:
        """The leaders of terms 1 and 2 are deposed before they send any AppendEntries."""
        return all(each.msg.term > 2 for each in self.in_flight(AppendEntries))


@bug(Raft, "commit-old-term", terms=4, entries=2, network="fifo", capacity=1)
class CommitsOldTerm(Figure8Bounds):
    """A leader commits an entry of an earlier term because a majority has it, as in Figure 8."""

    servers: Role[CommitsAnyTerm] = role(3, "Nodes that each keep a copy of the log.")
