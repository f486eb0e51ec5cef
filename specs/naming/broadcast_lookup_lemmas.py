"""Why a lookup finds the right entity, for any number of hosts, entities, moves and lookups."""

from checker import goal, lemma
from checker.specs.naming.broadcast_lookup import NOBODY, Answer, BroadcastLookup, Host, Query, Stay


def name_of(identifier: int) -> str:
    """Entities are numbered from 0 as they are created, and identifiers from 1."""
    return f"entity {identifier - 1}"


RECORDS = ["hosts_are_on_record", "entities_are_counted", "names_follow_identifiers"]


@lemma(uses=[])
def hosts_are_on_record(host: Host) -> bool:
    stay = Stay(host.entity, host.identifier, host.id)
    return host.identifier == NOBODY or stay in host.spec.stays


@lemma(uses=RECORDS)
def entities_are_counted(lan: BroadcastLookup) -> bool:
    return len({stay.entity for stay in lan.stays}) == lan.issued


@lemma(uses=RECORDS)
def names_follow_identifiers(lan: BroadcastLookup) -> bool:
    return all(
        1 <= stay.identifier <= lan.issued and stay.entity == name_of(stay.identifier)
        for stay in lan.stays
    )


@lemma(uses=RECORDS)
def wanted_is_meant(host: Host) -> bool:
    return host.wanted == NOBODY or host.meant == name_of(host.wanted)


@lemma(uses=[])
def queries_name_somebody(lan: BroadcastLookup) -> bool:
    return all(each.msg.identifier != NOBODY for each in lan.in_flight(Query))


@lemma(uses=[*RECORDS, "queries_name_somebody"])
def answers_are_on_record(lan: BroadcastLookup) -> bool:
    return all(
        Stay(name_of(each.msg.identifier), each.msg.identifier, each.sender) in lan.stays
        for each in lan.in_flight(Answer)
    )


goal(BroadcastLookup, "one_entity_each", uses=RECORDS)
goal(BroadcastLookup, "one_identifier_each", uses=RECORDS)
goal(BroadcastLookup, "right_answer", uses=[*RECORDS, "wanted_is_meant", "answers_are_on_record"])
