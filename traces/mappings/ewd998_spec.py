"""Safra's detection of termination on a ring, after Dijkstra's note EWD998 (1987)."""

from typing import Literal

from checker import Message, Node, Role, Spec, action, initial, invariant, on, role

Color = Literal["white", "black"]


class Work(Message):
    """A message of the computation, which makes its receiver active."""


class Token(Message):
    """The probe. `q` is the sum of the counters that it has passed."""

    q: int
    color: Color


class Terminated(Message):
    """Node 0 announces the end."""


class Machine(Node["Safra"]):
    """A node that computes until it goes passive, and passes the token on only while it is."""

    active: bool = True
    color: Color = "white"  # It turns black on a message, which the probe may have missed.
    counter: int = 0  # the messages that it has sent, less those that it has received
    token: Token | None = None
    knows_of_end: bool = False

    @initial
    def start(self) -> None:
        if self.id.index == 0:
            self.token = Token(0, "black")  # so that the first thing to do is a probe

    @action
    def send_work(self) -> None:
        self.require(self.active)
        self.counter += 1
        self.send(self.choose(self.others), Work())

    @on
    def on_work(self, msg: Work) -> None:
        self.active, self.color, self.counter = True, "black", self.counter - 1

    @action
    def deactivate(self) -> None:
        self.require(self.active)
        self.active = False

    @on
    def on_token(self, msg: Token) -> None:
        self.token = msg

    @action
    def pass_token(self) -> None:
        """Pass the token to the next lower node. Node 0 starts a new probe if this one failed."""
        self.require(self.token is not None)
        assert self.token
        if self.id.index == 0:
            self.require(not self.probe_is_clean())
            token = Token(0, "white")
        else:
            self.require(not self.active)
            color = "black" if self.color == "black" else self.token.color
            token = Token(self.token.q + self.counter, color)
        self.send(self.spec.machines.ids[self.id.index - 1], token)
        self.token, self.color = None, "white"

    def probe_is_clean(self) -> bool:
        return self.token == Token(-self.counter, "white") and self.color == "white"

    @action
    def announce(self) -> None:
        self.require(self.id.index == 0 and self.probe_is_clean() and not self.active)
        self.token = None
        for machine in self.spec.machines.ids:
            self.send(machine, Terminated())

    @on
    def on_terminated(self, msg: Terminated) -> None:
        self.knows_of_end = True


class Safra(Spec):
    """A token goes round until it shows that all nodes are passive and no work is in flight."""

    machines: Role[Machine] = role(3, "Nodes on the ring.", min=2)

    @invariant
    def end_is_real(self) -> bool:
        """A node learns of the end only once all are passive, with no work in flight."""
        if not any(machine.knows_of_end for machine in self.machines):
            return True
        return not (any(machine.active for machine in self.machines) or self.in_flight(Work))
