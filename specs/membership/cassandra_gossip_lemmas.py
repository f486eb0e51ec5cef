"""Why no view goes back, for any number of nodes, heartbeats, exchanges and restarts."""

from checker import goal, lemma
from checker.specs.membership.cassandra_gossip import Ack, Ack2, CassandraGossip, Heartbeat, Peer
from checker.specs.membership.cassandra_gossip import View


def views(cluster: CassandraGossip) -> list[View]:
    """Return the views from which a heartbeat can still be copied. A `Syn` is only compared."""
    return (
        [node.view for node in cluster.nodes]
        + [each.msg.states for each in cluster.in_flight(Ack)]
        + [each.msg.states for each in cluster.in_flight(Ack2)]
    )


def is_past(beat: Heartbeat, node: Peer) -> bool:
    """A crash resets the version, but the restart then raises the generation."""
    is_in_order = node.crashed or beat.generation < node.generation or beat.version <= node.version
    return is_in_order and beat.generation <= node.generation and beat.serial <= node.beats


@lemma(uses=[])
def heartbeats_are_past(cluster: CassandraGossip) -> bool:
    return all(
        is_past(beat, cluster.nodes[id]) for view in views(cluster) for id, beat in view.items()
    )


@lemma(uses=["heartbeats_are_past"])
def newer_was_made_later(cluster: CassandraGossip) -> bool:
    """Of any two heartbeats of one node, the one that compares as newer has no lower serial."""
    beats = {
        (id, (beat.generation, beat.version), beat.serial)
        for view in views(cluster)
        for id, beat in view.items()
    }
    return all(
        serial >= old_serial
        for id, age, serial in beats
        for old_id, old_age, old_serial in beats
        if id == old_id and age > old_age
    )


@lemma(uses=[])
def convicts_only_others_while_up(node: Peer) -> bool:
    return node.id not in node.down and not (node.crashed and node.down)


goal(CassandraGossip, "never_goes_back", uses=["heartbeats_are_past", "newer_was_made_later"])
goal(CassandraGossip, "down_is_local", uses=["convicts_only_others_while_up"])
