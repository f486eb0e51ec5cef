"""The state-based observed-remove set, after Shapiro, Preguiça, Baquero and Zawirski (2011)."""

from checker import Budget, Id, Message, Node, Role, RunStats, Spec, budget, bug
from checker import eventually_always, external, ghost, invariant, measure, on, param, role, witness
from checker.specs.replication.history import Edit, History, count_by, names
from checker.specs.replication.history import keeps_every_add, keeps_every_remove

Tag = tuple[Id, int]
Entry = tuple[str, Tag | None]


class State(Message):
    """The whole state of a replica, which the receiver merges into its own."""

    entries: frozenset[Entry]
    tombstones: frozenset[Entry]
    history: History = ghost(frozenset())


class Replica(Node["ObservedRemoveSet"]):
    """A copy of the set."""

    entries: set[Entry] = set()
    tombstones: set[Entry] = set()
    tags_used: int = 0
    history: History = ghost(frozenset())

    @external
    def add(self) -> None:
        item = self.choose(self.spec.items)
        self.entries.add(self.new_entry(item))
        self.publish("add", item)

    def new_entry(self, item: str) -> Entry:
        self.tags_used += 1
        return item, (self.id, self.tags_used)

    @external
    def remove(self) -> None:
        """Remove an item by removing the tags that this replica has observed for it.

        A concurrent add has a tag that is not among them, so it survives on every replica. The
        tombstones keep a merge with an older state from bringing the removed tags back.
        """
        item = self.choose(self.contents())
        observed = {entry for entry in self.entries if entry[0] == item}
        self.entries -= observed
        self.bury(observed)
        self.publish("remove", item)

    def bury(self, entries: set[Entry]) -> None:
        self.tombstones |= entries

    def publish(self, verb: str, item: str) -> None:
        self.spec.edits.spend()
        name = self.id, count_by(self.id, self.history) + 1
        self.history |= {Edit(name, verb, item, names(self.history))}
        state = State(frozenset(self.entries), frozenset(self.tombstones), self.history)
        self.broadcast(Replica, state)

    @on
    def merge(self, msg: State) -> None:
        self.tombstones |= msg.tombstones
        self.entries = (self.entries | msg.entries) - self.tombstones
        self.history |= msg.history

    def contents(self) -> set[str]:
        return {item for item, _ in self.entries}

    @invariant
    def add_wins(self) -> bool:
        """An item is in the set if it has an add that no remove saw, such as a concurrent one."""
        return keeps_every_add(self.contents(), self.history)

    @invariant
    def no_resurrection(self) -> bool:
        """An item is not in the set once each of its adds was seen by a remove."""
        return keeps_every_remove(self.contents(), self.history)

    @witness
    def add_meets_remove(self) -> bool:
        """A replica learns of an add and a remove of one item, of which neither saw the other."""
        return any(
            a.item == r.item and a.name not in r.saw and r.name not in a.saw
            for a in self.history
            for r in self.history
            if (a.verb, r.verb) == ("add", "remove")
        )


class ObservedRemoveSet(Spec):
    """A replicated set in which each add has its own tag, and a remove takes the tags that it saw.

    A replica sends its whole state to the rest after each edit. Assumes for `convergence` that
    nothing is lost.

    An exhaustive check is still practical with --edits 4, or with --nodes 4. The safety properties
    alone also finish with --nodes 5.
    """

    nodes: Role[Replica] = role(3, "Replicas of one set.", min=2)
    items: tuple[str, ...] = param(("x",), "What can be added.")
    edits: Budget = budget(3, "Adds and removes, among all replicas.")

    @eventually_always
    def convergence(self) -> bool:
        """Once edits stop, all live replicas come to hold the same items."""
        return len({frozenset(node.contents()) for node in self.nodes if not node.crashed}) <= 1

    @measure
    def time_to_rest(self, run: RunStats) -> float:
        """The time until every edit has reached every replica."""
        return run.time


@bug(ObservedRemoveSet, "untagged")
class UntaggedAdds(Replica):
    """All adds of an item look alike, so a remove also takes one that it never saw."""

    def new_entry(self, item: str) -> Entry:
        self.tombstones.discard((item, None))  # or the item could never be added again
        return item, None


@bug(ObservedRemoveSet, "no-tombstones")
class NoTombstones(Replica):
    """A remove leaves no trace, so a merge keeps the item or brings it back."""

    def bury(self, entries: set[Entry]) -> None:
        pass
