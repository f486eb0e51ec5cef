"""Why the observed-remove set matches its history, for any number of replicas and edits.

No field says which tag belongs to which add. So the lemmas compare any two states: one is ahead of
the other in a replica's tags for an item just if it is ahead in that replica's adds of the item.
"""

from collections.abc import Callable, Set

from checker import goal, lemma
from checker.specs.replication.history import Edit, Name, count_by, names
from checker.specs.replication.or_set import Entry, ObservedRemoveSet, Replica, State, Tag


def held(spec: ObservedRemoveSet) -> list[State]:
    return [State(frozenset(x.entries), frozenset(x.tombstones), x.history) for x in spec.nodes]


def sent(spec: ObservedRemoveSet) -> list[State]:
    return [each.msg for each in spec.in_flight(State)]


def states(spec: ObservedRemoveSet) -> list[State]:
    return held(spec) + sent(spec)


def all_pairs(
    claim: Callable[[State, State], bool], these: list[State], those: list[State]
) -> bool:
    return all(all(claim(a, b) for b in those) for a in these)


def known(state: State | Replica) -> Set[Entry]:
    return state.entries | state.tombstones


def tags(entries: Set[Entry], item: str) -> set[Tag]:
    return {tag for each, tag in entries if each == item and tag is not None}


def adds(state: State) -> list[Edit]:
    return [edit for edit in state.history if edit.verb == "add"]


def undone(state: State, item: str) -> set[Name]:
    return {name for x in state.history if x.verb == "remove" and x.item == item for name in x.saw}


# Each tag and each name is new when it is made


@lemma(uses=[])
def origins_know_their_tags(spec: ObservedRemoveSet) -> bool:
    return all(
        tag is not None
        and tag[1] <= spec.nodes[tag[0]].tags_used
        and (item, tag) in known(spec.nodes[tag[0]])
        for state in states(spec)
        for item, tag in known(state)
    )


@lemma(uses=[])
def origins_know_their_edits(spec: ObservedRemoveSet) -> bool:
    return all(x in spec.nodes[x.name[0]].history for state in states(spec) for x in state.history)


@lemma(uses=["origins_know_their_edits"])
def own_edits_are_counted(node: Replica) -> bool:
    count = count_by(node.id, node.history)
    return all(number <= count for origin, number in names(node.history) if origin == node.id)


@lemma(uses=[])
def histories_are_closed(spec: ObservedRemoveSet) -> bool:
    return all(x.saw <= names(state.history) for state in states(spec) for x in state.history)


@lemma(uses=["origins_know_their_tags"])
def entries_are_not_buried(node: Replica) -> bool:
    return not node.entries & node.tombstones


# From adds to tags


def has_no_gap(spec: ObservedRemoveSet, entries: Set[Entry]) -> bool:
    """With a tag, it has all the earlier ones of the same origin and item."""
    return all(
        (item, earlier) in entries
        for item, tag in entries
        if tag is not None
        for earlier in tags(known(spec.nodes[tag[0]]), item)
        if earlier[0] == tag[0] and earlier[1] < tag[1]
    )


@lemma(uses=["origins_know_their_tags"])
def tags_have_no_gaps(spec: ObservedRemoveSet) -> bool:
    return all(has_no_gap(spec, known(x)) and has_no_gap(spec, x.tombstones) for x in states(spec))


def has_tag_for(add: Edit, entries: Set[Entry]) -> bool:
    return any(origin == add.name[0] for origin, _ in tags(entries, add.item))


def unseen_have_tags(a: State, b: State) -> bool:
    """For each add in `a` that `b` lacks, `a` has a tag that `b` lacks."""
    return all(has_tag_for(x, known(a) - known(b)) for x in adds(a) if x not in b.history)


# The solver is slow on all pairs of states at once, so the kinds of pair have lemmas of their own.
TAGS = ["origins_know_their_tags", "tags_have_no_gaps", "unseen_in_held", "unseen_in_sent"]


@lemma(uses=[*TAGS, "origins_know_their_edits"])
def unseen_in_held(spec: ObservedRemoveSet) -> bool:
    return all_pairs(unseen_have_tags, held(spec), states(spec))


@lemma(uses=[*TAGS, "origins_know_their_edits"])
def unseen_in_sent(spec: ObservedRemoveSet) -> bool:
    return all_pairs(unseen_have_tags, sent(spec), states(spec))


def standing_have_tags(a: State, b: State) -> bool:
    """For each add in both that `b` has not undone, `a` has a tag that `b` has not buried."""
    standing = [x for x in adds(a) if x in b.history and x.name not in undone(b, x.item)]
    return all(has_tag_for(x, known(a) - b.tombstones) for x in standing)


STANDING = [
    *TAGS,
    "standing_among_held",
    "standing_among_sent",
    "standing_from_held_to_sent",
    "standing_from_sent_to_held",
]


@lemma(uses=STANDING)
def standing_among_held(spec: ObservedRemoveSet) -> bool:
    return all_pairs(standing_have_tags, held(spec), held(spec))


@lemma(uses=STANDING)
def standing_among_sent(spec: ObservedRemoveSet) -> bool:
    return all_pairs(standing_have_tags, sent(spec), sent(spec))


@lemma(uses=STANDING)
def standing_from_held_to_sent(spec: ObservedRemoveSet) -> bool:
    return all_pairs(standing_have_tags, held(spec), sent(spec))


@lemma(uses=STANDING)
def standing_from_sent_to_held(spec: ObservedRemoveSet) -> bool:
    return all_pairs(standing_have_tags, sent(spec), held(spec))


# From tags to adds


def has_later_add(state: State, entry: Entry, past: Set[Name]) -> bool:
    """The entry's origin has an add of its item here that is later than its edits in `past`."""
    item, tag = entry
    return tag is not None and any(
        all(origin != tag[0] or number < add.name[1] for origin, number in past)
        for add in adds(state)
        if add.item == item and add.name[0] == tag[0]
    )


NAMES = ["origins_know_their_edits", "own_edits_are_counted"]


@lemma(uses=[*NAMES, "origins_know_their_tags"])
def unseen_tags_have_adds(spec: ObservedRemoveSet) -> bool:
    def claim(a: State, b: State) -> bool:
        return all(has_later_add(a, entry, names(b.history)) for entry in known(a) - known(b))

    return all_pairs(claim, states(spec), states(spec))


@lemma(uses=[*NAMES, "histories_are_closed", "unseen_tags_have_adds"])
def live_tags_have_standing_adds(spec: ObservedRemoveSet) -> bool:
    def claim(a: State, b: State) -> bool:
        live = known(a) - b.tombstones
        return all(has_later_add(a, entry, undone(b, entry[0])) for entry in live)

    return all_pairs(claim, states(spec), states(spec))


goal(ObservedRemoveSet, "add_wins", follows_from=["standing_among_held"])
goal(
    ObservedRemoveSet,
    "no_resurrection",
    follows_from=["live_tags_have_standing_adds", "entries_are_not_buried"],
)
