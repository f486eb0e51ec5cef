"""Clients that each add 1 to a stored number, by a conditional write that they retry."""

from checker import Id, Message, Node, Role, Spec, ask, bug, invariant, on, process, role, witness


class Get(Message): ...


class Value(Message):
    value: int


class Put(Message):
    expected: int
    value: int


class Outcome(Message):
    is_written: bool


class Store(Node["Increments"]):
    value: int = 0

    @on
    def on_get(self, msg: Get, sender: Id) -> None:
        self.send(sender, Value(self.value))

    @on
    def on_put(self, msg: Put, sender: Id) -> None:
        is_written = self.value == msg.expected
        if is_written:
            self.value = msg.value
        self.send(sender, Outcome(is_written))


class Client(Node["Increments"]):
    is_done: bool = False

    @process
    async def increment(self) -> None:
        while True:
            old = await ask(self.store(), Get(), Value)
            if await self.put(old.value, old.value + 1):
                break
        self.is_done = True

    async def put(self, expected: int, value: int) -> bool:
        outcome = await ask(self.store(), Put(expected, value), Outcome)
        return outcome.is_written

    def store(self) -> Id:
        return self.spec.stores.ids[0]


class Increments(Spec):
    stores: Role[Store] = role(1, max=1)
    clients: Role[Client] = role(3)

    @invariant
    def counts_each_once(self) -> bool:
        """Once all clients are done, the number is that of the clients."""
        return not self.all_done() or self.stores[0].value == len(self.clients)

    @witness
    def all_done(self) -> bool:
        return all(client.is_done for client in self.clients)


@bug(Increments, "retry-on-timeout", clients=1)
class RetriesOnTimeout(Client):
    """A client takes a timeout for a refusal, though its write may have happened."""

    async def put(self, expected: int, value: int) -> bool:
        outcome = await ask(self.store(), Put(expected, value), Outcome, timeout=True)
        return outcome is not None and outcome.is_written
