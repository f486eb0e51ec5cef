"""Dynamo's shopping cart, after DeCandia et al. (2007). Dots are from Preguiça et al. (2010)."""

from collections.abc import Set
from typing import Literal

from checker import Budget, Id, Message, Node, Role, Spec, because, budget, bug, external, ghost
from checker import invariant, on, param, proper_end, role, witness
from checker.specs.replication.history import Edit, History, count_by, names
from checker.specs.replication.history import keeps_every_add, keeps_every_remove
from checker.specs.replication.version_vector import Dot, Vector, covers, join


class Version(Message):
    """One version of the cart, with the version vector that says what it replaces."""

    cart: frozenset[str]
    vector: Vector
    dot: Dot | None  # this very write; a plain vector has it folded in
    history: History = ghost(frozenset())

    def dots(self) -> frozenset[Dot]:
        return self.vector | {self.dot} if self.dot else self.vector

    def is_replaced_by(self, other: "Version") -> bool:
        if self.dot:
            return covers(other.vector, self.dot)
        return self.vector != other.vector and all(covers(other.vector, x) for x in self.vector)


class Get(Message):
    """A client asks a server for the cart."""


class Got(Message):
    """A server answers with all its concurrent versions, which are called siblings."""

    versions: frozenset[Version]


class Put(Message):
    """A client writes a cart, with the context of the versions that it read."""

    cart: frozenset[str]
    context: Vector
    item: str = ghost("")  # the one that was added or removed
    history: History = ghost(frozenset())


class Replicate(Message):
    """A server passes its versions on to the other servers."""

    versions: frozenset[Version]


def union(versions: Set[Version]) -> frozenset[str]:
    return frozenset(item for version in versions for item in version.cart)


def history_of(versions: Set[Version]) -> History:
    return frozenset(edit for version in versions for edit in version.history)


class Client(Node["DynamoCart"]):
    """A node that reads the cart, changes one item and writes the cart back."""

    reading: bool = False

    @external
    def get(self) -> None:
        self.require(not self.reading)
        self.spec.edits.spend()
        self.reading = True
        self.send(self.choose(self.spec.servers.ids), Get())

    @on
    def put(self, msg: Got) -> None:
        """Merge the siblings, add or remove one item, and write back through any server."""
        self.reading = False
        item = self.choose(self.spec.items)
        context = join(dot for version in msg.versions for dot in version.dots())
        put = Put(union(msg.versions) ^ {item}, context, item, history_of(msg.versions))
        self.send(self.choose(self.spec.servers.ids), put)


class Server(Node["DynamoCart"]):
    """A node that holds a copy of the cart, and takes writes without asking the others."""

    siblings: frozenset[Version] = frozenset()
    counter: int = 0
    history: History = ghost(frozenset())  # every edit that has reached it, kept or not

    @on
    def on_get(self, msg: Get, sender: Id) -> None:
        self.send(sender, Got(self.siblings))

    @on
    def on_put(self, msg: Put) -> None:
        if self.refuses(msg.context):
            return
        self.counter += 1
        version = Version(msg.cart, *self.new_clock(msg.context), self.history_after(msg))
        self.store(frozenset({version}))
        self.replicate(version)

    def refuses(self, context: Vector) -> bool:
        """A plain vector cannot name this server's next write without covering its last one."""
        return self.spec.vectors == "plain" and not covers(context, (self.id, self.counter))

    def new_clock(self, context: Vector) -> tuple[Vector, Dot | None]:
        dot = self.id, self.counter
        return (context, dot) if self.spec.vectors == "dotted" else (join(context | {dot}), None)

    def replicate(self, version: Version) -> None:
        """Send all siblings, since a context made from a dot covers that server's earlier dots."""
        self.broadcast(Server, Replicate(self.siblings))

    @on
    def on_replicate(self, msg: Replicate) -> None:
        self.store(msg.versions)

    def store(self, versions: frozenset[Version]) -> None:
        """Keep each version that no other one replaces.

        A server cannot know how to merge two concurrent carts, and to drop one would lose an item.
        So it keeps both, until a client that has read both writes a version that covers them.
        """
        known = self.siblings | versions
        self.siblings = frozenset(v for v in known if not any(map(v.is_replaced_by, known)))
        self.history |= history_of(versions)

    def history_after(self, put: Put) -> History:
        name = self.id, count_by(self.id, self.history) + 1
        verb = "add" if put.item in put.cart else "remove"
        return put.history | {Edit(name, verb, put.item, names(put.history))}

    @invariant
    def no_lost_item(self) -> bool:
        """An item whose add has reached a server is in its cart, unless a remove saw that add."""
        return keeps_every_add(union(self.siblings), self.history)

    @invariant
    def concurrent_versions_kept(self) -> bool:
        """A server drops a version only for one that was written after seeing it."""
        return self.history <= history_of(self.siblings)

    @invariant
    def no_false_conflict(self) -> bool:
        """Siblings are concurrent: none was written after seeing another."""
        histories = [version.history for version in self.siblings]
        return not any(a < b for a in histories for b in histories) or because(
            f"{self.id} keeps two versions as a conflict, yet one descends from the other."
        )

    @witness
    def conflict_resolved(self) -> bool:
        """A client reads two siblings, and its write replaces both."""
        past = [edit.saw for edit in self.history]
        return len(self.siblings) == 1 and len(set(past)) < len(past)


class DynamoCart(Spec):
    """Clients edit one cart through any server. Concurrent versions are kept, and merged by union.

    Each server holds a copy, and reads and writes wait for one (R = W = 1). Assumes that counters
    are on disk, and for `no_deadlock` that nothing is lost.

    An exhaustive check is still practical with --clients 2, or with --items milk,eggs. The safety
    properties alone also finish with --servers 4.
    """

    servers: Role[Server] = role(3, "Nodes that each hold a copy of the cart.", min=2)
    clients: Role[Client] = role(1, "Nodes that edit it. Even one client's edits can overlap.")
    items: tuple[str, ...] = param(("milk",), "What can go into the cart.")
    edits: Budget = budget(3, "Adds and removes, among all clients.")
    vectors: Literal["dotted", "plain"] = param("dotted", "The kind of version vector.")

    @proper_end
    def convergence(self) -> bool:
        """At rest, all servers hold the same versions."""
        return len({server.siblings for server in self.servers}) == 1


TWO_ITEMS = ("milk", "eggs")


@bug(DynamoCart, "resurrection", "false claim", servers=2, items=TWO_ITEMS)
class ClaimsNoResurrection(Server):
    """The false claim that a removed item stays out. The union with a sibling brings it back."""

    @invariant
    def no_resurrection(self) -> bool:
        """An item is not in the cart once each of its adds was seen by a remove."""
        return keeps_every_remove(union(self.siblings), self.history)


@bug(DynamoCart, "truncation", vectors="plain")
class TruncatedVector(Server):
    """A vector is cut to two entries, so an ancestor looks like a conflict."""

    def new_clock(self, context: Vector) -> tuple[Vector, Dot | None]:
        """Dynamo drops the oldest entry by wall clock. With skew, that can be any other's."""
        vector, dot = super().new_clock(context)
        if len(vector) > 2:
            vector -= {self.choose({entry for entry in vector if entry[0] != self.id})}
        return vector, dot


@bug(DynamoCart, "stale-context", vectors="plain", items=TWO_ITEMS, properties=["no_lost_item"])
class AcceptsStaleContext(Server):
    """With plain vectors no put is refused, so of two through one server the second wins."""

    def refuses(self, context: Vector) -> bool:
        return False


@bug(DynamoCart, "lone-version", servers=2, properties=["no_lost_item"])
class ReplicatesWithoutSiblings(Server):
    """A dotted version travels without its siblings, so a context covers a write unseen."""

    def replicate(self, version: Version) -> None:
        self.broadcast(Server, Replicate(frozenset({version})))
