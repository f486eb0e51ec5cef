"""Why the election has at most one live leader, for any ring and any number of crashes.

The lemmas do not prove `no_exception`. That needs every node to be on the ring, which Z3 does not
derive from `permutations`.
"""

from checker import Id, goal, lemma
from checker.specs.mutex.ring_election import Candidate, Peer, RingElection

# The ring


@lemma(uses=[])
def ring_has_no_repeats(election: RingElection) -> bool:
    return len(set(election.ring)) == len(election.ring)


@lemma(uses=[])
def messages_stay_on_the_ring(election: RingElection) -> bool:
    ring = election.ring
    return all(
        each.sender in ring and each.to in ring and each.msg.node in ring
        for each in election.in_flight(Candidate)
    )


RING = ["ring_has_no_repeats", "messages_stay_on_the_ring"]


def places_between(ring: tuple[Id, ...], start: Id, end: Id) -> list[int]:
    """The places on the way from `start` to `end`, which is a full turn if they are equal."""
    i, j = ring.index(start), ring.index(end)
    return [
        place for place in range(len(ring)) if (i < place < j if i < j else i < place or place < j)
    ]


# One hop


def seen_from(ring: tuple[Id, ...], sender: Id, place: int) -> Id:
    """Return `ring[place]`, but look it up in the rotated ring that `forward` loops over."""
    after = ring.index(sender) + 1
    rotated = ring[after:] + ring[:after]
    return rotated[place - after if place >= after else place + len(ring) - after]


@lemma(uses=["ring_has_no_repeats", "hops_skip_only_crashed"])
def loop_skips_only_crashed(election: RingElection) -> bool:
    """This is the next lemma with each node named in two ways, which Z3 cannot relate unaided."""
    ring, nodes = election.ring, election.nodes
    return all(
        nodes[ring[place]].crashed or nodes[seen_from(ring, each.sender, place)].crashed
        for each in election.in_flight(Candidate)
        if not nodes[each.to].crashed
        for place in places_between(ring, each.sender, each.to)
    )


@lemma(follows_from=["loop_skips_only_crashed"])
def hops_skip_only_crashed(election: RingElection) -> bool:
    return all(
        election.nodes[election.ring[place]].crashed
        for each in election.in_flight(Candidate)
        if not election.nodes[each.to].crashed
        for place in places_between(election.ring, each.sender, each.to)
    )


# A whole turn


@lemma(uses=[*RING, "hops_skip_only_crashed"])
def candidates_outrank_those_passed(election: RingElection) -> bool:
    """A candidate is higher than each live node on its way so far, up to the last sender."""
    ring = election.ring
    return all(
        each.sender < each.msg.node
        and all(
            election.nodes[ring[place]].crashed or ring[place] < each.msg.node
            for place in places_between(ring, each.msg.node, each.sender)
        )
        for each in election.in_flight(Candidate)
        if each.sender != each.msg.node
    )


@lemma(uses=[*RING, "hops_skip_only_crashed", "candidates_outrank_those_passed"])
def only_the_highest_leads(node: Peer) -> bool:
    ring = node.spec.ring
    is_highest = node.id in ring and not any(node.is_up(id) for id in ring if id > node.id)
    return is_highest or not node.leads()


goal(RingElection, "one_leader", follows_from=["only_the_highest_leads"])
