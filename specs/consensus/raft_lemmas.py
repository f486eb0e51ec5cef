"""Why Raft elects at most one leader in a term, for any number of servers and terms.

The lemmas also show that no index is out of range. They do not prove `log_matching`,
`leader_completeness` or `state_machine_safety`.
"""

from checker import goal, lemma
from checker.specs.consensus.raft import AppendEntries, AppendEntriesReply, Raft, RequestVoteReply
from checker.specs.consensus.raft import Server, State

# Elections


def has_voted(voter: Server, candidate: Server, term: int) -> bool:
    """Whether the voter has given the candidate its vote in this term, or has left the term."""
    is_current = voter.current_term == term and voter.voted_for == candidate.id
    return is_current or voter.current_term > term


def counts(voter: Server, candidate: Server, term: int) -> bool:
    """Whether the candidate has counted the voter's vote in this term, or may still receive it."""
    replies = voter.spec.in_flight(RequestVoteReply, sender=voter.id, to=candidate.id)
    is_standing = candidate.state is State.CANDIDATE and candidate.current_term == term
    is_counted = is_standing and voter.id in candidate.votes
    return is_counted or any(e.msg.vote_granted and e.msg.term == term for e in replies)


def is_bound_to(voter: Server, candidate: Server, term: int) -> bool:
    """Whether no rival of the candidate can ever count the voter's vote in this term."""
    rivals = [rival for rival in voter.spec.servers if rival.id != candidate.id]
    is_contested = any(counts(voter, rival, term) for rival in rivals)
    return has_voted(voter, candidate, term) and not is_contested


@lemma(uses=["counted_votes_bind"])
def granted_votes_bind(raft: Raft) -> bool:
    grants = [e for e in raft.in_flight(RequestVoteReply) if e.msg.vote_granted]
    return all(is_bound_to(raft.servers[e.sender], raft.servers[e.to], e.msg.term) for e in grants)


@lemma(uses=["granted_votes_bind"])
def counted_votes_bind(server: Server) -> bool:
    voters = [server.spec.servers[id] for id in server.votes]
    is_standing = server.state is State.CANDIDATE
    return not is_standing or all(is_bound_to(v, server, server.current_term) for v in voters)


@lemma(uses=["granted_votes_bind", "counted_votes_bind"])
def leaders_have_bound_a_majority(server: Server) -> bool:
    servers = server.spec.servers
    return all(
        servers.is_majority(voter.id for voter in servers if is_bound_to(voter, server, term))
        for term in server.terms_led
    )


VOTES = ["granted_votes_bind", "counted_votes_bind"]

goal(Raft, "election_safety", uses=[*VOTES, "leaders_have_bound_a_majority"])
goal(Raft, "leader_append_only", uses=[])

# Indexes


def is_in_log(leader: Server, term: int, index: int) -> bool:
    """Whether the leader's log reaches this index, or its time in office in this term is over."""
    if leader.current_term != term:
        return leader.current_term > term
    is_held = leader.state is State.LEADER and index <= len(leader.log)
    return is_held or leader.state is State.FOLLOWER


@lemma(uses=["requests_are_in_range", "replies_are_in_range"])
def indexes_are_in_range(server: Server) -> bool:
    if server.commit_index < 0 or server.last_applied < 0:
        return False
    return server.state is not State.LEADER or all(
        1 <= server.next_index[peer] <= len(server.log) + 1
        and 0 <= server.match_index[peer] <= len(server.log)
        for peer in server.others
    )


@lemma(uses=["indexes_are_in_range"])
def requests_are_in_range(raft: Raft) -> bool:
    return all(
        e.sender != e.to
        and e.msg.prev_log_index >= 0
        and is_in_log(raft.servers[e.sender], e.msg.term, e.msg.prev_log_index + len(e.msg.entries))
        for e in raft.in_flight(AppendEntries)
    )


@lemma(uses=["requests_are_in_range"])
def replies_are_in_range(raft: Raft) -> bool:
    return all(
        e.sender != e.to
        and (not e.msg.success or is_in_log(raft.servers[e.to], e.msg.term, e.msg.match_index))
        for e in raft.in_flight(AppendEntriesReply)
    )


goal(
    Raft,
    "no_exception",
    uses=["indexes_are_in_range", "requests_are_in_range", "replies_are_in_range"],
)
