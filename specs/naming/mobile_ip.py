"""Mobile IP with route optimization, after Johnson and Perkins (1995)."""

from typing import NamedTuple

from checker import Budget, Id, Message, Node, Role, RunStats, Spec, action, budget, bug
from checker import end_of_run, eventually_always, fair, ghost, initial, joint, leads_to, measure
from checker import on, role, shared, witness


class Binding(NamedTuple):
    """A care-of address of the mobile host. A higher number means a later registration."""

    number: int  # of the registration
    care_of: Id


class Register(Message):
    """The mobile host reports a new binding to its home agent."""

    binding: Binding


class Update(Message):
    """The home agent tells a correspondent the current binding."""

    binding: Binding


class Packet(Message):
    """Traffic from a correspondent to the mobile host."""

    source: Id
    detoured: bool = ghost(False)


class Tunnelled(Packet):
    """A packet that one agent passes to another."""


class Reply(Message):
    """The mobile host's answer to a packet."""

    detoured: bool = ghost(False)


class Mobile(Node["MobileIp"]):
    """The host that moves from network to network."""

    registrations: int = 0

    @joint
    def move(self) -> None:
        """It registers through the agent of the network that it comes to, even at home."""
        agent = self.choose([*self.spec.home.ids, *self.spec.foreign.ids])
        self.require(agent != self.spec.link)
        self.spec.moves.spend()
        self.spec.link = agent
        self.registrations += 1
        self.send(agent, Register(Binding(self.registrations, agent)))

    @on
    def on_packet(self, msg: Packet) -> None:
        self.send(msg.source, Reply(msg.detoured))


class ForeignAgent(Node["MobileIp"]):
    """The agent of a network that the mobile host can visit."""

    @on
    def relay(self, msg: Register) -> None:
        self.broadcast(HomeAgent, msg)

    @on
    def on_packet(self, msg: Packet) -> None:
        if self.spec.link == self.id:
            self.broadcast(Mobile, Packet(msg.source, msg.detoured))
        else:
            self.send_home(msg)

    def send_home(self, msg: Packet) -> None:
        self.broadcast(HomeAgent, Tunnelled(msg.source, detoured=True))


class HomeAgent(Node["MobileIp"]):
    """The agent of the home network, which tracks the care-of address."""

    binding: Binding
    told: set[Id] = set()  # of this binding; real agents limit the rate of updates instead

    @initial
    def start(self) -> None:
        self.binding = Binding(0, self.id)

    @on
    def on_register(self, msg: Register) -> None:
        if self.is_news(msg.binding):
            self.binding, self.told = msg.binding, set()

    def is_news(self, binding: Binding) -> bool:
        return binding.number > self.binding.number

    @on
    def on_packet(self, msg: Packet) -> None:
        """Pass a packet on to the care-of address, and tell its sender that address.

        The home address always works, but it is a detour. With the binding, the sender can go
        direct. If that binding gets out of date, the packet comes back here and renews it.
        """
        if self.binding.care_of == self.id:
            self.require(self.spec.link == self.id)  # if it has just left, wait to hear where to
            self.broadcast(Mobile, Packet(msg.source, msg.detoured))
        else:
            self.send(self.binding.care_of, Tunnelled(msg.source, detoured=True))
        if self.binding.number and msg.source not in self.told:
            self.told.add(msg.source)
            self.send(msg.source, Update(self.binding))

    @eventually_always
    def home_knows(self) -> bool:
        """Once the host rests, the home agent comes to have its care-of address."""
        return self.binding.care_of == self.spec.link


class Correspondent(Node["MobileIp"]):
    """A node that sends packets to the mobile host, and caches its binding."""

    cached: Binding
    waiting: bool = False
    detoured: bool = ghost(False)  # its last packet that arrived

    @initial
    def start(self) -> None:
        self.cached = Binding(0, self.spec.home.ids[0])

    @fair
    @action
    def send_packet(self) -> None:
        """Send one packet at a time, so that endless traffic has finitely many states."""
        self.require(not self.waiting)
        self.waiting = True
        self.send(self.cached.care_of, Packet(self.id))

    @on
    def on_reply(self, msg: Reply) -> None:
        self.waiting, self.detoured = False, msg.detoured

    @on
    def on_update(self, msg: Update) -> None:
        if self.is_news(msg.binding):
            self.cached = msg.binding

    def is_news(self, binding: Binding) -> bool:
        return binding.number > self.cached.number

    @leads_to
    def packets_arrive(self) -> tuple[bool, bool]:
        """Once the host rests, every packet reaches it and is answered."""
        return self.waiting, not self.waiting

    @eventually_always
    def packets_go_direct(self) -> bool:
        """Once the host rests, packets come to go straight to its network."""
        return not self.detoured

    @witness
    def learns_the_way(self) -> bool:
        """A packet is tunnelled to the host, and its sender learns the care-of address."""
        return self.detoured and self.cached.care_of in self.spec.foreign


class MobileIp(Spec):
    """A home agent tunnels packets to a moving host, and tells their senders where it is.

    An agent that the host has left sends its packets home. Assumes that each message arrives
    once, that nobody crashes, and that an agent knows whether the host is on its link.

    An exhaustive check is still practical with --moves 6, or with --correspondents 2.
    """

    mobile: Role[Mobile] = role(1, "The host that moves. There is one.", max=1)
    home: Role[HomeAgent] = role(1, "The agent of its home network. There is one.", max=1)
    foreign: Role[ForeignAgent] = role(2, "The agents of the networks that it can visit.")
    correspondents: Role[Correspondent] = role(1, "Nodes that send it packets, for ever.")
    moves: Budget = budget(3, "Moves of the host, after which it rests.")
    link: Id | None = shared(None)  # the agent on whose network the host really is

    @initial
    def start_at_home(self) -> None:
        self.link = self.home.ids[0]

    @end_of_run
    def enough_traffic(self, run: RunStats) -> bool:
        """The correspondents have had ten replies each, on average."""
        return run.count("on_reply") >= 10 * len(self.correspondents)

    @measure
    def tunnels_per_packet(self, run: RunStats) -> float | None:
        """How often a packet is passed from one agent to another."""
        packets = run.count("send_packet")
        return run.sent(Tunnelled) / packets if packets else None


@bug(MobileIp, "reordered-registration", moves=2, properties=["packets_arrive"])
class AcceptsStaleRegistration(HomeAgent):
    """Registrations are not numbered, so a late one sends packets to where the host was."""

    def is_news(self, binding: Binding) -> bool:
        return True


@bug(MobileIp, "reordered-update", moves=2)
class AcceptsStaleUpdate(Correspondent):
    """A late update overwrites a newer one, and every packet takes a detour."""

    def is_news(self, binding: Binding) -> bool:
        return True


@bug(MobileIp, "no-return", moves=2, properties=["packets_arrive"])
class DropsMisdirectedPackets(ForeignAgent):
    """An agent drops the packets of a host that has left."""

    def send_home(self, msg: Packet) -> None:
        pass
