"""Why the bully election has at most one live leader, for any number of nodes and crashes."""

from checker import goal, lemma
from checker.specs.mutex.bully import Bully, Challenge, Ok, Peer, Victory


def live_above(node: Peer) -> list[Peer]:
    return [other for other in node.spec.nodes if other.id > node.id and not other.crashed]


@lemma(uses=[])
def live_nodes_will_answer(node: Peer) -> bool:
    """Until a node is outranked, its challenge to each live one above, or the Ok, is in flight."""
    is_waiting = node.electing and node.outranked_by is None and not node.crashed
    return not is_waiting or all(
        node.spec.in_flight(Challenge, sender=node.id, to=other.id)
        or node.spec.in_flight(Ok, sender=other.id, to=node.id)
        for other in live_above(node)
    )


@lemma(uses=[])
def victories_go_down(bully: Bully) -> bool:
    return all(each.to < each.sender for each in bully.in_flight(Victory))


@lemma(uses=["live_nodes_will_answer", "victories_go_down"])
def only_the_highest_leads(node: Peer) -> bool:
    return not node.leads() or not live_above(node)


goal(Bully, "one_leader", follows_from=["only_the_highest_leads"])
goal(Bully, "no_exception", uses=[])
