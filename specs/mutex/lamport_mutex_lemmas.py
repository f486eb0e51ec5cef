"""Why Lamport's lock is safe for any number of nodes and requests."""

from itertools import combinations

from checker import goal, lemma
from checker.specs.mutex.lamport_mutex import LamportMutex, Peer, Release, Request, Stamped
from checker.specs.mutex.lock import Mode


def pairs(lock: LamportMutex) -> list[tuple[Peer, Peer]]:
    return [(a, b) for a in lock.nodes for b in lock.nodes if a.id != b.id]


# Clocks


@lemma(uses=[])
def stamps_are_past(lock: LamportMutex) -> bool:
    return all(
        each.sender != each.to and each.msg.stamp <= lock.nodes[each.sender].clock
        for each in lock.in_flight(Stamped)
    )


@lemma(uses=["stamps_are_past"])
def stamps_rise_along_a_channel(lock: LamportMutex) -> bool:
    return all(
        first.msg.stamp < second.msg.stamp
        for a, b in pairs(lock)
        for first, second in combinations(lock.in_flight(Stamped, sender=a.id, to=b.id), 2)
    )


CLOCKS = ["stamps_are_past", "stamps_rise_along_a_channel"]


@lemma(uses=["stamps_are_past"])
def heard_only_in_a_wait(node: Peer) -> bool:
    return node.id not in node.heard and (node.mode is Mode.WAITING or not node.heard)


@lemma(uses=[*CLOCKS, "heard_only_in_a_wait"])
def heard_have_passed(lock: LamportMutex) -> bool:
    """Once a has heard from b, the clock of b and all its messages to a are past a's request."""
    return all(
        (a.stamp, a.id) < (b.clock, b.id)
        and all(
            (a.stamp, a.id) < (each.msg.stamp, b.id)
            for each in lock.in_flight(Stamped, sender=b.id, to=a.id)
        )
        for a, b in pairs(lock)
        if b.id in a.heard
    )


HEARD = ["heard_only_in_a_wait", "heard_have_passed"]

# Queues


def requests_of(a: Peer, b: Peer) -> set[int]:
    """The stamps of the requests of a that b has queued or will receive, released or not."""
    sent = {each.msg.stamp for each in a.spec.in_flight(Request, sender=a.id, to=b.id)}
    return sent | {stamp for stamp, id in b.queue if id == a.id}


@lemma(uses=["stamps_are_past"])
def own_request_is_the_latest(lock: LamportMutex) -> bool:
    return all(
        stamp <= a.clock and (a.mode is not Mode.WAITING or stamp <= a.stamp)
        for a, b in pairs(lock)
        for stamp in requests_of(a, b)
    )


def is_on_its_way(a: Peer, b: Peer) -> bool:
    """Whether the request with the present stamp of a is in flight to b.

    The next two lemmas are true without this case, but Z3 needs it to find the request that `ask`
    has just sent.
    """
    return any(e.msg.stamp == a.stamp for e in a.spec.in_flight(Request, sender=a.id, to=b.id))


@lemma(uses=CLOCKS)
def releases_are_followed_by_requests(lock: LamportMutex) -> bool:
    """A release in flight cannot erase the last request of a node that waits or holds."""
    return all(
        (release.msg.stamp < a.stamp and is_on_its_way(a, b))
        or any(
            release.msg.stamp < e.msg.stamp for e in lock.in_flight(Request, sender=a.id, to=b.id)
        )
        for a, b in pairs(lock)
        if a.mode is not Mode.IDLE
        for release in lock.in_flight(Release, sender=a.id, to=b.id)
    )


@lemma(uses=["releases_are_followed_by_requests"])
def requests_reach_everyone(lock: LamportMutex) -> bool:
    """A holder forgets its stamp, so this asks only for some request of a node that is not idle."""
    active = [(a, b) for a, b in pairs(lock) if a.mode is not Mode.IDLE]
    return all(is_on_its_way(a, b) or requests_of(a, b) for a, b in active)


@lemma(follows_from=["requests_reach_everyone"])
def requests_reach_the_waiting(lock: LamportMutex) -> bool:
    """This is the case that an entry needs, in a form that Z3 can apply to the node that enters."""
    rivals = [(a, b) for a, b in pairs(lock) if a.mode is not Mode.IDLE and b.mode is Mode.WAITING]
    return all(requests_of(a, b) for a, b in rivals)


QUEUES = ["releases_are_followed_by_requests", "requests_reach_the_waiting"]


@lemma(uses=[*HEARD, *CLOCKS, *QUEUES, "own_request_is_the_latest"])
def holder_goes_first(lock: LamportMutex) -> bool:
    """A holder's requests are below the present request of any other node, and its later ones."""
    return all(
        (stamp, a.id) < (b.clock, b.id)
        and (b.mode is not Mode.WAITING or (stamp, a.id) < (b.stamp, b.id))
        for a, b in pairs(lock)
        if a.mode is Mode.HOLDING
        for stamp in requests_of(a, b)
    )


goal(LamportMutex, "mutual_exclusion", uses=[*CLOCKS, *HEARD, *QUEUES, "holder_goes_first"])

# The count of messages


@lemma(uses=[])
def messages_are_accounted_for(lock: LamportMutex) -> bool:
    """Each request costs a message to each other node and its Ack, and each release a third."""
    requests = sum(node.entries + (node.mode is Mode.WAITING) for node in lock.nodes)
    releases = sum(node.entries - (node.mode is Mode.HOLDING) for node in lock.nodes)
    sent, owed = sum(node.sent for node in lock.nodes), len(lock.in_flight(Request))
    return sent + owed == (len(lock.nodes) - 1) * (2 * requests + releases)


goal(LamportMutex, "message_count", follows_from=["messages_are_accounted_for"])
goal(LamportMutex, "no_exception", uses=[])
