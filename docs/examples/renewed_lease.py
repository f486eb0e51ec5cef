"""A lease that its holder can renew for ever. Timers count down, so the states are finite."""

from checker import Id, Message, Node, Role, Spec, ask, bug, invariant, on, param, process, role
from checker import timer, witness


class Request(Message): ...


class Answer(Message):
    is_granted: bool


class Server(Node["Lease"]):
    holder: Id | None = None
    left: int = timer(0)

    @on
    def on_request(self, msg: Request, sender: Id) -> None:
        is_granted = self.left == 0 or self.holder == sender
        if is_granted:
            self.holder, self.left = sender, self.spec.term
        self.send(sender, Answer(is_granted))


class Client(Node["Lease"]):
    left: int = timer(0)  # of the lease that it holds
    asked: int = timer(0)  # of the lease that it has asked for

    @process
    async def renew(self) -> None:
        while True:
            self.asked = self.spec.term
            answer = await ask(self.spec.servers.ids[0], Request(), Answer)
            if answer.is_granted:
                self.left = self.granted()

    def granted(self) -> int:
        """The server began to count no earlier than the request was sent."""
        return self.asked


class Lease(Spec):
    servers: Role[Server] = role(1, max=1)
    clients: Role[Client] = role(2)
    term: int = param(3, "Ticks for which a lease lasts.", min=1)

    @invariant
    def one_holder(self) -> bool:
        """At most one client thinks that it holds the lease."""
        return sum(client.left > 0 for client in self.clients) <= 1

    @witness
    def is_held(self) -> bool:
        return any(client.left > 0 for client in self.clients)


@bug(Lease, "count-from-grant")
class CountsFromGrant(Client):
    """The client counts from the answer, which may have been on its way for some time."""

    def granted(self) -> int:
        return self.spec.term
