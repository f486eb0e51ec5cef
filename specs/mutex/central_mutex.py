"""A lock that one coordinator hands out in the order of the requests."""

from checker import Id, Message, Node, Role, Spec
from checker import action, because, bug, external, fair, ghost, invariant, on, on_send, role
from checker.specs.mutex.lock import Mode, Patient, are_idle, has_one_holder_at_most


class Request(Message):
    """A client asks for the lock."""


class Grant(Message):
    """The coordinator gives a client the lock."""


class Release(Message):
    """A client gives the lock back."""


class Sender(Node["CentralMutex"]):
    """A node whose messages are counted."""

    @on_send
    def count(self, msg: Message, to: Id) -> None:
        self.spec.excess += 1


class Client(Patient["CentralMutex"], Sender):
    """A node that asks for the lock again and again."""

    @external
    def ask(self) -> None:
        self.require(self.mode is Mode.IDLE)
        self.mode = Mode.WAITING
        self.broadcast(Coordinator, Request())

    @on
    def on_grant(self, msg: Grant) -> None:
        self.mode = Mode.HOLDING
        self.spec.excess -= 3

    @fair
    @action
    def release(self) -> None:
        self.require(self.mode is Mode.HOLDING)
        self.mode = Mode.IDLE
        self.broadcast(Coordinator, Release())


class Coordinator(Sender):
    """The node that knows who holds the lock, and queues the other requests."""

    holder: Id | None = None
    queue: list[Id] = []

    @on
    def on_request(self, msg: Request, sender: Id) -> None:
        self.queue.append(sender)
        self.grant_next()

    @on
    def on_release(self, msg: Release) -> None:
        self.holder = None
        self.grant_next()

    def grant_next(self) -> None:
        """Give a free lock to the client that has waited longest.

        A client that cannot have the lock yet gets no answer, and so needs no retry. Serving the
        queue in order is what keeps a client from starving.
        """
        if self.holder is None and self.queue:
            self.holder = self.take_next()
            self.send(self.holder, Grant())

    def take_next(self) -> Id:
        return self.queue.pop(0)


class CentralMutex(Spec):
    """One coordinator hands one lock to clients in turn, for ever.

    Assumes that each message arrives once, that nobody crashes, and that a holder lets go.

    An exhaustive check is still practical with --clients 6. The safety properties alone also finish
    with --clients 14.
    """

    clients: Role[Client] = role(3, "Nodes that want the lock.", can_crash=False)
    coordinator: Role[Coordinator] = role(1, "There is one.", max=1)
    # Messages sent, less 3 for each entry. Unlike two counts, this stays finite in endless runs.
    excess: int = ghost(0)

    @invariant
    def mutual_exclusion(self) -> bool:
        """At most one client holds the lock."""
        return has_one_holder_at_most(self.clients)

    @invariant
    def message_count(self) -> bool:
        """An entry costs 3 messages."""
        is_exact = not self.excess or not are_idle(self.clients) or bool(self.in_flight())
        return is_exact or because(f"The count is off by {self.excess:+}.")


@bug(CentralMutex, "coordinator-crash", "broken assumption", crashes=1)
class CoordinatorCrash(CentralMutex):
    """The coordinator crashes, and clients wait for ever."""


@bug(CentralMutex, "duplicates", "broken assumption", network="duplicating")
class DuplicatingNetwork(CentralMutex):
    """The network duplicates, and an old grant or release is taken for a new one."""


@bug(CentralMutex, "newest-first")
class NewestFirst(Coordinator):
    """The newest request is served first, so two busy clients can starve a third."""

    def take_next(self) -> Id:
        return self.queue.pop()
