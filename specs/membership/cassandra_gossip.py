"""Cassandra's gossip of heartbeats, with its three-way exchange."""

from typing import Self

from checker import Budget, Id, Message, Node, Role, RunStats, Spec, action, because, budget, bug
from checker import end_of_run, eventually_always, external, fair, ghost, initial, invariant, joint
from checker import measure, on, on_recover, param, role, shared, step_property, strongly_fair
from checker import volatile, witness


class Heartbeat(Message):
    """A sign of life of one node. Heartbeats compare by generation, and then by version."""

    generation: int
    version: int
    serial: int = ghost(0)  # its true place among its node's heartbeats


View = dict[Id, Heartbeat]


class Syn(Message):
    """The first message of an exchange, which says how recent the sender's view is."""

    digests: View


class Ack(Message):
    """The answer to a `Syn`: the heartbeats that the other side lacks, and those to ask for."""

    states: View
    wanted: tuple[Id, ...]


class Ack2(Message):
    """The last message of an exchange, with the heartbeats that the `Ack` asked for."""

    states: View


def newer(view: View, than: View) -> View:
    return {id: beat for id, beat in view.items() if id not in than or beat > than[id]}


class Peer(Node["CassandraGossip"]):
    """A node of the cluster, with the newest heartbeat that it has received of each other one."""

    generation: int = 0
    version: int = volatile(0)
    view: View = volatile({})
    down: set[Id] = volatile(set())
    turn: int = volatile(0)  # which contact `gossip_in_turn` picked last
    beats: int = ghost(0)
    missed: dict[Id, int] = ghost({})  # the serial of the heartbeat after which it timed out

    @initial
    def start(self) -> None:
        self.publish()

    @on_recover
    def restart(self) -> None:
        self.generation = self.next_generation()
        self.missed = {}
        self.publish()

    def next_generation(self) -> int:
        return self.generation + 1

    @external
    def beat(self) -> None:
        self.spec.beats.spend()
        self.version += 1
        self.publish()

    def publish(self) -> None:
        self.beats += 1
        self.view[self.id] = Heartbeat(self.generation, self.version, self.beats)

    @joint
    def gossip(self) -> None:
        """Open an exchange with any live node, unreachable node or seed.

        A node cannot know who has news, so it picks at random. It tries unreachable nodes to see
        them come back, and seeds so that groups that know nothing of each other still meet.
        """
        peer = self.choose(self.contacts())
        if self.spec.nodes[peer].crashed:
            self.spec.idle_exchanges.spend()
        self.open_exchange(peer)

    @strongly_fair
    @joint
    def gossip_in_turn(self) -> None:
        """State the fairness of the random draws: each live contact is picked again and again.

        Fairness does not apply to the options of a `choose`, so this step takes them in turn. It
        sends nothing that `gossip` could not send.
        """
        live = [id for id in self.contacts() if not self.spec.nodes[id].crashed]
        self.require(live)
        self.turn = (self.turn + 1) % len(live)
        self.open_exchange(live[self.turn])

    def open_exchange(self, peer: Id) -> None:
        self.require(self.spec.open_exchanges < self.spec.exchanges)
        self.spec.open_exchanges += 1
        self.send(peer, Syn(self.view))

    def contacts(self) -> list[Id]:
        """Return the other nodes that it knows of: the seeds, and all that it has heard about."""
        return sorted({*self.view, *self.seeds()} - {self.id})

    def seeds(self) -> tuple[Id, ...]:
        return self.spec.nodes.ids[: self.spec.seeds]

    @on
    def on_syn(self, msg: Syn, sender: Id) -> None:
        wanted = tuple(sorted(self.news_in(msg.digests)))
        self.send(sender, Ack(newer(self.view, msg.digests), wanted))

    @on
    def on_ack(self, msg: Ack, sender: Id) -> None:
        self.merge(msg.states, sender)
        if states := {id: self.view[id] for id in msg.wanted if id in self.view}:
            self.send(sender, Ack2(states))

    @on
    def on_ack2(self, msg: Ack2, sender: Id) -> None:
        self.merge(msg.states, sender)

    def news_in(self, states: View) -> View:
        return {id: beat for id, beat in newer(states, self.view).items() if id != self.id}

    def merge(self, states: View, sender: Id) -> None:
        news = self.news_in(states)
        self.view |= news
        self.mark_up(set(news), sender)

    def mark_up(self, ids: set[Id], sender: Id) -> None:
        """Take a newer heartbeat as a sign of life, whichever node has passed it on."""
        self.down -= ids

    @action
    def convict(self) -> None:
        """Mark a node as down because its next heartbeat is overdue.

        A timeout cannot tell a crash from slow gossip, so this can happen at any time. That is
        why the verdict stays local, and why the next heartbeat withdraws it.
        """
        peer = self.choose(set(self.view) - self.down - {self.id})
        self.spec.convictions.spend()
        self.down.add(peer)
        self.missed[peer] = self.view[peer].serial

    @step_property
    def never_goes_back(self, before: Self) -> bool:
        """While a node is up, it replaces a heartbeat only with one that was truly made later."""
        return self.crashed or all(
            self.view[id].serial >= old.serial for id, old in before.view.items()
        )

    @invariant
    def down_is_local(self) -> bool:
        """A node has another marked down only if it timed out after that one's last heartbeat."""
        return all(
            self.missed.get(id) == self.view[id].serial
            or because(f"{self.id} has {id} marked down, yet has not timed out since it had news.")
            for id in self.down
        )

    @witness
    def a_restart_is_noticed(self) -> bool:
        """A node learns of another's new generation."""
        return any(beat.generation for id, beat in self.view.items() if id != self.id)


class CassandraGossip(Spec):
    """Nodes that know only the seeds swap heartbeats, their own and others', until all agree.

    Assumes that the generation is on disk, that the rest is not, and that the heartbeats pause.
    The cluster has at most --exchanges exchanges open at once, which keeps the channels finite.

    An exhaustive check is still practical with --loss 1, --seeds 2, or --exchanges 2 --beats 0
    --convictions 0. The safety properties alone also finish with --nodes 4 --beats 0
    --convictions 0.
    """

    nodes: Role[Peer] = role(3, "Nodes.", min=2)
    seeds: int = param(1, "How many of the first nodes are seeds.", min=1)
    exchanges: int = param(1, "The most exchanges that are open at once.", min=1)
    beats: Budget = budget(1, "New versions, among all nodes.")
    convictions: Budget = budget(1, "Times that a node marks another as down.")
    idle_exchanges: Budget = budget(0, "Exchanges with a node that has crashed.")
    open_exchanges: int = shared(0)
    crashes = 1

    @fair
    @action
    def close_exchange(self) -> None:
        """Make room for another exchange. Each one that is still open has a message in flight."""
        live = [node.id for node in self.nodes if not node.crashed]
        self.require(sum(len(self.in_flight(to=id)) for id in live) < self.open_exchanges)
        self.open_exchanges -= 1

    @eventually_always
    def views_converge(self) -> bool:
        """If a seed stays up, each live node comes to hold each live one's latest heartbeat."""
        seeds = self.nodes.ids[: self.seeds]
        return all(self.nodes[id].crashed for id in seeds) or self.have_converged()

    @end_of_run
    def have_converged(self) -> bool:
        """Every live node has the latest heartbeat of every other. The gossip never stops."""
        live = [node for node in self.nodes if not node.crashed]
        return all(
            a.view.get(b.id) == b.view[b.id] or because(f"{a.id} is wrong about {b.id}.")
            for a in live
            for b in live
        )

    @measure
    def exchanges_per_node(self, run: RunStats) -> float:
        """The exchanges that each node opens until the views agree."""
        return run.sent(Syn) / len(self.nodes)


@bug(CassandraGossip, "no-generation", convictions=0, properties=["views_converge"])
class NoGeneration(Peer):
    """The version starts again after a restart, so the others take the new heartbeat for old."""

    def next_generation(self) -> int:
        return self.generation


@bug(
    CassandraGossip,
    "no-seeds",
    nodes=4,
    seeds=2,
    crashes=0,
    beats=0,
    convictions=0,
    properties=["views_converge"],
)
class SeedsOnlyToJoin(Peer):
    """A node that knows a peer no longer gossips to seeds, so each seed can have its own island."""

    def seeds(self) -> tuple[Id, ...]:
        return super().seeds() if len(self.view) == 1 else ()


@bug(CassandraGossip, "first-hand-only")
class MarksUpOnlyFirstHand(Peer):
    """A heartbeat that a third node passes on is stored, but does not mark its node as up."""

    def mark_up(self, ids: set[Id], sender: Id) -> None:
        super().mark_up(ids & {sender}, sender)
