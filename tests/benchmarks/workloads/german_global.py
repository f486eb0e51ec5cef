from dataclasses import dataclass
from enum import Enum

from checker import Node, Role, Spec, action, initial, invariant, param, role, shared


class State(Enum):
    INVALID = "I"
    SHARED = "S"
    EXCLUSIVE = "E"


@dataclass
class Line:
    state: State = State.INVALID
    data: int | None = None


@dataclass
class Msg:
    cmd: str
    data: int | None = None


class Unused(Node):
    """The first release needs a role, even if all of the state is shared."""


class German(Spec):
    """German's directory protocol for cache coherence, with three one-slot channels per client."""

    unused: Role[Unused] = role(1, max=1)
    clients: int = param(3, min=1)
    values: int = param(2, min=1)
    cache: dict[int, Line] = shared({})
    requests: dict[int, Msg] = shared({})
    grants: dict[int, Msg] = shared({})
    acks: dict[int, Msg] = shared({})
    sharers: set[int] = shared(set())
    to_invalidate: set[int] = shared(set())
    exclusive: bool = shared(False)
    command: str | None = shared(None)
    client: int | None = shared(None)
    memory: int = shared(0)
    latest: int = shared(0)

    @initial
    def init(self) -> None:
        for i in range(self.clients):
            self.cache[i] = Line()

    @action
    def send_request(self) -> None:
        i = self.choose(range(self.clients))
        self.require(i not in self.requests)
        if self.choose([False, True]):
            self.require(self.cache[i].state != State.EXCLUSIVE)
            self.requests[i] = Msg("ReqE")
        else:
            self.require(self.cache[i].state == State.INVALID)
            self.requests[i] = Msg("ReqS")

    @action
    def receive_request(self) -> None:
        self.require(self.command is None)
        i = self.choose(sorted(self.requests))
        self.command = self.requests.pop(i).cmd
        self.client = i
        self.to_invalidate = set(self.sharers)

    @action
    def send_invalidate(self) -> None:
        self.require(self.command == "ReqE" or (self.command == "ReqS" and self.exclusive))
        i = self.choose(self.to_invalidate)
        self.require(i not in self.grants)
        self.grants[i] = Msg("Inv")
        self.to_invalidate.remove(i)

    @action
    def acknowledge(self) -> None:
        i = self.choose(sorted(self.grants))
        self.require(self.grants[i].cmd == "Inv" and i not in self.acks)
        line = self.cache[i]
        del self.grants[i]
        self.acks[i] = Msg("InvAck", line.data if line.state == State.EXCLUSIVE else None)
        line.state = State.INVALID
        line.data = None

    @action
    def receive_ack(self) -> None:
        self.require(self.command is not None)
        i = self.choose(sorted(self.acks))
        ack = self.acks.pop(i)
        self.sharers.discard(i)
        if self.exclusive:
            assert ack.data is not None
            self.exclusive = False
            self.memory = ack.data

    @action
    def grant(self) -> None:
        self.require(self.command is not None and not self.exclusive)
        i = self.client
        assert i is not None
        self.require(i not in self.grants)
        if self.command == "ReqE":
            self.require(not self.sharers)
            self.exclusive = True
        self.grants[i] = Msg("GntE" if self.exclusive else "GntS", self.memory)
        self.sharers.add(i)
        self.command = self.client = None

    @action
    def receive_grant(self) -> None:
        i = self.choose(sorted(self.grants))
        msg = self.grants.pop(i)
        self.require(msg.cmd != "Inv")
        self.cache[i] = Line(State.EXCLUSIVE if msg.cmd == "GntE" else State.SHARED, msg.data)

    @action
    def store(self) -> None:
        i = self.choose(range(self.clients))
        self.require(self.cache[i].state == State.EXCLUSIVE)
        self.cache[i].data = self.latest = self.choose(range(self.values))

    @invariant
    def type_ok(self) -> bool:
        clients, data = set(range(self.clients)), {None, *range(self.values)}
        return (
            all(self.cache[i].data in data for i in clients)
            and all(m.cmd in ("ReqS", "ReqE") and m.data is None for m in self.requests.values())
            and all(m.cmd in ("Inv", "GntS", "GntE") and m.data in data for m in self.grants.values())
            and all(m.cmd == "InvAck" and m.data in data for m in self.acks.values())
            and self.sharers <= clients
            and self.to_invalidate <= clients
            and self.memory in range(self.values)
        )

    @invariant
    def coherent(self) -> bool:
        for i in range(self.clients):
            for j in range(self.clients):
                if i != j and self.cache[i].state == State.EXCLUSIVE and self.cache[j].state != State.INVALID:
                    return False
        return True

    @invariant
    def data_is_fresh(self) -> bool:
        if not self.exclusive and self.memory != self.latest:
            return False
        return all(line.state == State.INVALID or line.data == self.latest for line in self.cache.values())
