"""Forwarding pointers with shortcuts, after Fowler (1985)."""

from checker import Budget, Id, Message, Node, Role, RunStats, Spec, because, budget, bug, external
from checker import ghost, initial, invariant, leads_to, measure, on, role, witness


class Entity(Message):
    """The entity itself, on its way to another host."""

    age: int  # how often it has moved


class Lookup(Message):
    """A search for the entity, which is passed along the chain of pointers."""

    asker: Id
    via: frozenset[Id] = ghost(frozenset())


class Found(Message):
    """The answer to a lookup, from the host that has the entity."""

    age: int
    via: frozenset[Id] = ghost(frozenset())


class Host(Node["ForwardingPointers"]):
    """A machine that the entity can visit, and that can look for it."""

    pointer: Id | None = None  # to itself while the entity is here; None until it has had news
    age: int = 0  # of the entity, when it came to where the pointer leads
    waiting: bool = False
    was_forwarded: bool = ghost(False)  # its last lookup

    @initial
    def know_birthplace(self) -> None:
        if self.id == self.spec.birthplace():
            self.pointer = self.id

    @external
    def move(self) -> None:
        """Send the entity to another host, and leave a pointer to that host behind.

        Nobody else is told, which makes a move cheap. In return every old pointer must stay, since
        this host cannot know whose chain still runs through it.
        """
        self.require(self.pointer == self.id)
        self.spec.moves.spend()
        self.pointer = self.spec.location = self.choose(self.others)
        self.age += 1
        self.send(self.pointer, Entity(self.age))

    @on
    def on_entity(self, msg: Entity) -> None:
        self.pointer, self.age = self.id, msg.age

    @external
    def look_up(self) -> None:
        self.require(not self.waiting and self.pointer != self.id)
        self.spec.lookups.spend()
        self.waiting, self.was_forwarded = True, False
        self.send(self.first_hop(), Lookup(self.id))

    def first_hop(self) -> Id:
        return self.pointer or self.spec.birthplace()

    @on
    def on_lookup(self, msg: Lookup) -> None:
        """Answer a lookup or pass it on. With no pointer, keep it until the entity arrives."""
        self.require(self.pointer)
        if self.pointer == self.id:
            self.send(msg.asker, Found(self.age, msg.via))
        else:
            self.forward(msg)

    def forward(self, msg: Lookup) -> None:
        self.send(self.first_hop(), Lookup(msg.asker, msg.via | {self.id}))

    @on
    def on_found(self, msg: Found, sender: Id) -> None:
        """Point straight at the host that answered, unless the present pointer is newer.

        The shortcut spares later lookups the chain. Every pointer must lead to a later stay of the
        entity than the host's own, or the chain could close into a cycle.
        """
        self.waiting, self.was_forwarded = False, bool(msg.via)
        if self.is_news(msg):
            self.pointer, self.age = sender, msg.age

    def is_news(self, msg: Found) -> bool:
        return msg.age > self.age

    @leads_to
    def lookups_end(self) -> tuple[bool, bool]:
        """Once the entity rests, a lookup reaches it and is answered."""
        return self.waiting, not self.waiting or self.crashed

    @witness
    def follows_a_chain(self) -> bool:
        """A lookup is forwarded, and finds the entity."""
        return self.was_forwarded


class ForwardingPointers(Spec):
    """An entity leaves a pointer behind at each move, and lookups follow the chain.

    Assumes that each message arrives once, and that no host on a chain crashes.

    An exhaustive check is still practical with --hosts 5, or with --moves 5. The safety properties
    alone also finish with --hosts 6.
    """

    hosts: Role[Host] = role(4, "Machines. The entity starts at the first.", min=2)
    moves: Budget = budget(3, "Moves of the entity.")
    lookups: Budget = budget(2, "Lookups, among all hosts.")
    location: Id | None = ghost(None)  # where the entity really is, or is on its way to

    @initial
    def place_entity(self) -> None:
        self.location = self.birthplace()

    def birthplace(self) -> Id:
        """Return the host at which the entity starts, which every host knows."""
        return self.hosts.ids[0]

    def chain_from(self, start: Host) -> list[Id]:
        """Return the hosts on the way to the entity, up to a repeated one or a missing pointer."""
        chain = [start.id]
        hop: Id | None = start.first_hop()
        while hop and chain[-1] != self.location and chain[-1] not in chain[:-1]:
            chain.append(hop)
            hop = self.hosts[hop].pointer
        return chain

    @invariant
    def no_cycle(self) -> bool:
        """No chain of pointers comes back to a host before it has reached the entity."""
        for chain in map(self.chain_from, self.hosts):
            if chain[-1] in chain[:-1]:
                return because(f"{describe(chain)} misses the entity at {self.location}.")
        return True

    @invariant
    def no_broken_link(self) -> bool:
        """Between a live host and the entity, every host on the chain is up and has a pointer."""
        for chain in (self.chain_from(host) for host in self.hosts if not host.crashed):
            if down := [host for host in chain[:-1] if self.hosts[host].crashed]:
                return because(f"{describe(chain)} breaks at {down[0]}, which is down.")
            if chain[-1] != self.location and self.hosts[chain[-1]].pointer is None:
                return because(f"{describe(chain)} breaks at {chain[-1]}, which has no pointer.")
        return True

    @measure
    def hops(self, run: RunStats) -> float | None:
        """The pointers that a lookup follows."""
        lookups = run.count("look_up")
        return run.sent(Lookup) / lookups if lookups else None


def describe(chain: list[Id]) -> str:
    return "The chain " + " -> ".join(map(str, chain))


@bug(ForwardingPointers, "broken-link", "broken assumption", crashes=1)
class BrokenLink(ForwardingPointers):
    """A host that the entity has left crashes, which breaks every chain that runs through it."""


@bug(ForwardingPointers, "stale-shortcut", hosts=3)
class StaleShortcut(Host):
    """A late answer overwrites a newer pointer, which closes a cycle."""

    def is_news(self, msg: Found) -> bool:
        return self.pointer != self.id


@bug(ForwardingPointers, "early-collection", properties=["no_broken_link"])
class CollectsPointerEarly(Host):
    """A pointer is dropped once a lookup has passed it, though other chains still need it."""

    def forward(self, msg: Lookup) -> None:
        super().forward(msg)
        if self.id != self.spec.birthplace():
            self.pointer = None
