"""Why master leases are safe for any number of replicas, candidates and rounds.

`one_master` is false if the margin is too small for the drift, so a proof must fix the timing, or
rule drift out:

    checker prove master-lease --lease 3 --margin 1 --drift 1
    checker prove master-lease --drift 0
"""

from checker import goal, lemma
from checker.specs.consensus.master_lease import Grant, MasterLease, Replica, Request


def outlasts(voter: Replica, candidate: Replica, left: int) -> bool:
    """Whether the voter's promise to the candidate holds until the candidate has counted `left`.

    At worst the candidate counts 1 in each tick, and the voter counts 1 + drift.
    """
    is_long_enough = voter.promise_left > max(0, left - 1) * (1 + voter.spec.drift)
    return left == 0 or (voter.promised_to == candidate.id and is_long_enough)


@lemma(uses=[])
def timers_start_short(replica: Replica) -> bool:
    longest = max(0, replica.spec.lease - replica.spec.margin)
    return replica.round_left <= longest and replica.lease_left <= longest


@lemma(uses=[])
def rounds_have_begun(lease: MasterLease) -> bool:
    asked = all(e.msg.round <= lease.replicas[e.sender].round for e in lease.in_flight(Request))
    return asked and all(e.msg.round <= lease.replicas[e.to].round for e in lease.in_flight(Grant))


@lemma(uses=["timers_start_short"])
def candidates_back_themselves(replica: Replica) -> bool:
    """A heartbeat does not check the last promise. It breaks none, since that one was to itself."""
    timers = replica.round_left, replica.lease_left
    return all(outlasts(replica, replica, left) for left in timers)


PROMISES = ["timers_start_short", "candidates_back_themselves"]


@lemma(uses=[*PROMISES, "rounds_have_begun"])
def grants_outlast_the_round(lease: MasterLease) -> bool:
    replicas = lease.replicas
    grants = [(replicas[e.sender], replicas[e.to], e.msg) for e in lease.in_flight(Grant)]
    return all(outlasts(v, c, c.round_left) for v, c, msg in grants if msg.round == c.round)


@lemma(uses=[*PROMISES, "grants_outlast_the_round"])
def counted_grants_outlast_the_round(replica: Replica) -> bool:
    voters = [replica.spec.replicas[id] for id in replica.grants]
    return all(outlasts(voter, replica, replica.round_left) for voter in voters)


@lemma(uses=[*PROMISES, "grants_outlast_the_round", "counted_grants_outlast_the_round"])
def a_majority_outlasts_the_lease(replica: Replica) -> bool:
    replicas = replica.spec.replicas
    return not replica.lease_left or replicas.is_majority(
        voter.id for voter in replicas if outlasts(voter, replica, replica.lease_left)
    )


goal(MasterLease, "one_master", follows_from=["a_majority_outlasts_the_lease"])
goal(MasterLease, "no_exception", uses=[])
