"""Locating an entity by asking everyone, as ARP does, or by asking a multicast group."""

from typing import NamedTuple

from checker import Budget, Id, Message, Node, Role, RunStats, Spec, because, budget, bug, fair
from checker import ghost, invariant, joint, leads_to, measure, on, param, role, shared, witness

NOBODY = 0  # identifiers start at 1


class Query(Message):
    """A host asks who has the entity with this identifier."""

    identifier: int


class Answer(Message):
    """The host that has the entity answers, and so reveals its address."""

    identifier: int


class Stay(NamedTuple):
    """The fact that an entity was at a host under an identifier."""

    entity: str
    identifier: int
    host: Id


class Host(Node["BroadcastLookup"]):
    """A machine that can hold one entity, and look for another."""

    identifier: int = NOBODY  # of the entity that is here
    wanted: int = NOBODY
    entity: str = ghost("")  # which entity is really here
    meant: str = ghost("")  # which one it is really looking for
    found: tuple[str, Id] | None = ghost(None)

    @joint
    def create(self) -> None:
        self.require(self.identifier == NOBODY)
        self.spec.entities.spend()
        self.take_in(self.new_identifier(), f"entity {len({x.entity for x in self.spec.stays})}")

    def new_identifier(self) -> int:
        self.spec.issued += 1
        return self.spec.issued

    @joint
    def move(self) -> None:
        self.require(self.identifier != NOBODY)
        target = self.spec.hosts[self.choose(self.others)]
        self.require(target.identifier == NOBODY)
        self.spec.moves.spend()
        target.take_in(self.identifier, self.entity)
        self.vacate()

    @joint
    def destroy(self) -> None:
        self.require(self.identifier != NOBODY)
        self.spec.destroyed.add(self.entity)
        self.vacate()

    def take_in(self, identifier: int, entity: str) -> None:
        self.identifier, self.entity = identifier, entity
        self.spec.stays.add(Stay(entity, identifier, self.id))
        self.join_group()

    def join_group(self) -> None:
        self.spec.group.add(self.id)

    def vacate(self) -> None:
        self.identifier, self.entity = NOBODY, ""
        self.spec.group.discard(self.id)

    @joint
    def look_up(self) -> None:
        """Start to look for an entity whose identifier is known, but whose address is not."""
        self.require(self.wanted == NOBODY)
        owner = self.spec.hosts[self.choose(self.others)]
        self.require(owner.identifier != NOBODY)
        self.spec.lookups.spend()
        self.wanted, self.meant = owner.identifier, owner.entity
        self.ask()

    @fair
    @joint
    def retry(self) -> None:
        """Ask again after a timeout that is long enough for any answer to come.

        Even with no loss, a query can miss an entity that moves from a host that the query has yet
        to reach to one that it has passed.
        """
        self.require(self.wanted != NOBODY)
        self.require(not self.spec.in_flight(Query, sender=self.id))
        self.require(not self.spec.in_flight(Answer, to=self.id))
        self.ask()

    def ask(self) -> None:
        if self.identifier == self.wanted:  # the entity has come here meanwhile
            self.finish(self.id)
        elif self.spec.multicast:
            self.broadcast(self.spec.group - {self.id}, Query(self.wanted))
        else:
            self.broadcast(Host, Query(self.wanted))

    @joint
    def give_up(self) -> None:
        """Stop looking. The spec assumes that a host does so only once the entity is gone."""
        self.require(self.wanted != NOBODY)
        self.require(all(host.identifier != self.wanted for host in self.spec.hosts))
        self.wanted, self.meant = NOBODY, ""

    @on
    def on_query(self, msg: Query, sender: Id) -> None:
        if msg.identifier == self.identifier:
            self.send(sender, Answer(msg.identifier))

    @on
    def on_answer(self, msg: Answer, sender: Id) -> None:
        if msg.identifier == self.wanted:
            self.finish(sender)

    def finish(self, address: Id) -> None:
        self.found = self.meant, address
        self.wanted, self.meant = NOBODY, ""

    @invariant
    def right_answer(self) -> bool:
        """A lookup ends at a host where the entity that was meant is, or has been."""
        if self.found is None or self.found in {(x.entity, x.host) for x in self.spec.stays}:
            return True
        entity, host = self.found
        return because(f"{self.id} looked for {entity} and found {host}, where it has never been.")

    @leads_to
    def lookups_end(self) -> tuple[bool, bool]:
        """A lookup is answered, unless its entity is destroyed."""
        is_waiting = self.wanted != NOBODY
        return is_waiting, not is_waiting or self.meant in self.spec.destroyed

    @witness
    def finds_an_entity(self) -> bool:
        """A host learns that an entity is at another host."""
        return self.found is not None and self.found[1] != self.id


class BroadcastLookup(Spec):
    """A host asks all the others who has an identifier, and the one that has it answers.

    Entities are created, move and are destroyed. Assumes one authority for identifiers, that
    joining a group takes effect at once, and that nobody crashes.

    An exhaustive check is still practical with --hosts 4, or with --lookups 2. The safety
    properties alone also finish with --hosts 4 --lookups 2.
    """

    hosts: Role[Host] = role(3, "Machines, each with room for one entity.", min=2)
    multicast: bool = param(False, "Ask only the group of hosts that have an entity.")
    entities: Budget = budget(2, "Entities that are created.")
    moves: Budget = budget(1, "Moves, among all entities.")
    lookups: Budget = budget(1, "Lookups, among all hosts. Retries are free.")
    issued: int = shared(0)
    group: set[Id] = shared(set())
    stays: set[Stay] = ghost(set())
    destroyed: set[str] = ghost(set())

    def namings(self) -> set[tuple[int, str]]:
        return {(stay.identifier, stay.entity) for stay in self.stays}

    @invariant
    def one_entity_each(self) -> bool:
        """An identifier names one entity, and is not reused even when that is destroyed."""
        return len(self.namings()) == len({stay.identifier for stay in self.stays})

    @invariant
    def one_identifier_each(self) -> bool:
        """An entity has one identifier, wherever it goes."""
        return len(self.namings()) == len({stay.entity for stay in self.stays})

    @measure
    def queries_per_lookup(self, run: RunStats) -> float | None:
        """The hosts that one lookup interrupts, retries included."""
        lookups = run.count("look_up")
        return run.sent(Query) / lookups if lookups else None


@bug(BroadcastLookup, "not-joined", multicast=True, entities=1, properties=["lookups_end"])
class DoesNotJoinGroup(Host):
    """A host takes in an entity but does not join the group, so no query reaches it."""

    def join_group(self) -> None:
        pass


@bug(
    BroadcastLookup, "reused-identifier", "broken assumption", moves=0, properties=["right_answer"]
)
class ReusedIdentifier(Host):
    """The identifier of a destroyed entity is issued again, so a lookup finds the wrong one."""

    def new_identifier(self) -> int:
        taken = {host.identifier for host in self.spec.hosts}
        return min(set(range(1, len(taken) + 2)) - taken)
