"""Why a write beats every write that it saw, for any number of replicas and writes."""

from checker import goal, lemma
from checker.specs.replication.last_writer_wins import LastWriterWins, Replica, Stamp, Write


def was_written(register: LastWriterWins, value: str) -> bool:
    return any(
        value == f"v{node.id.index}.{number}"
        for node in register.nodes
        for number in range(1, node.written + 1)
    )


def writes(register: LastWriterWins) -> list[Write]:
    return [each.msg for each in register.in_flight(Write)]


@lemma(uses=[])
def keeps_what_it_heard(node: Replica) -> bool:
    is_heard = node.value is None or node.value in node.heard
    return is_heard and node.outdated <= node.heard and node.written >= 0


@lemma(uses=["keeps_what_it_heard", "sent_were_written"])
def heard_were_written(node: Replica) -> bool:
    """So the value of the next write is new to every replica."""
    return all(was_written(node.spec, value) for value in node.heard)


@lemma(uses=["keeps_what_it_heard", "heard_were_written"])
def sent_were_written(register: LastWriterWins) -> bool:
    values = [value for msg in writes(register) for value in msg.saw | {msg.value}]
    return all(was_written(register, value) for value in values)


def is_ranked(register: LastWriterWins, value: str, stamp: Stamp) -> bool:
    """Whoever has the value has this stamp or a higher one, and a higher one if it is outdated."""
    return all(
        (value not in node.heard or stamp <= node.stamp)
        and (value not in node.outdated or stamp < node.stamp)
        for node in register.nodes
    ) and all(
        (value != msg.value or stamp <= msg.stamp) and (value not in msg.saw or stamp < msg.stamp)
        for msg in writes(register)
    )


FRESHNESS = ["keeps_what_it_heard", "heard_were_written", "sent_were_written"]


@lemma(uses=FRESHNESS)
def sent_are_ranked(register: LastWriterWins) -> bool:
    return all(is_ranked(register, msg.value, msg.stamp) for msg in writes(register))


@lemma(uses=[*FRESHNESS, "sent_are_ranked"])
def kept_is_ranked(node: Replica) -> bool:
    return node.value is None or is_ranked(node.spec, node.value, node.stamp)


goal(LastWriterWins, "newer_write_wins", follows_from=["kept_is_ranked"])
