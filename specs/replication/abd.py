"""A register, after Attiya, Bar-Noy and Dolev's "Sharing Memory Robustly in Message-Passing
Systems" (1995), in the form for several writers by Lynch and Shvartsman (1997).
"""

from typing import NamedTuple

from checker import Budget, History, Id, Message, Node, Role, Spec, ask_quorum, budget, bug
from checker import linearizable, on, on_recover, pause, process, role


class Version(NamedTuple):
    """A value with its tag. Versions compare by the counter, and then by who wrote them."""

    counter: int
    writer: int
    value: str | None


class Query(Message):
    """A client asks a replica for its version. The number tells the client's requests apart."""

    number: int


class Report(Message):
    """A replica answers a query."""

    number: int
    version: Version


class Store(Message):
    """A client asks a replica to keep a version, unless it has a later one."""

    number: int
    version: Version


class Stored(Message):
    """A replica says that it now has that version or a later one."""

    number: int


class Replica(Node["Abd"]):
    """A node that keeps the latest version that it has seen."""

    version: Version = Version(0, 0, None)

    @on
    def on_query(self, msg: Query, sender: Id) -> None:
        self.send(sender, Report(msg.number, self.version))

    @on
    def on_store(self, msg: Store, sender: Id) -> None:
        self.version = max(self.version, msg.version)
        self.send(sender, Stored(msg.number))


class Client(Node["Abd"]):
    """A node that reads and writes the register, one operation at a time."""

    number: int = 0  # of its operation, so that a late reply to an earlier one does not count

    @process
    async def run(self) -> None:
        while True:
            self.spec.operations.spend()
            self.number += 1
            if self.choose(["read", "write"]) == "read":
                self.spec.register.call(self.id, "read")
                self.spec.register.returns(self.id, await self.read())
            else:
                value = f"v{self.id.index}.{self.number}"
                self.spec.register.call(self.id, "write", value)
                await self.write(value)
                self.spec.register.returns(self.id)
            await pause()

    async def write(self, value: str) -> None:
        """Store the value under a tag above those of all operations that have ended.

        Each of them left its version on a majority, and any two majorities share a replica.
        """
        latest = await self.query()
        await self.store(Version(latest.counter + 1, self.id.index, value))

    async def read(self) -> str | None:
        """Find the latest version, and write it back before returning its value.

        Its write may still be under way, and on only one replica. Unless a majority has it, a read
        that begins after this one ends could miss it, and return an older value.
        """
        latest = await self.query()
        await self.store(latest)
        return latest.value

    async def query(self) -> Version:
        reports = await ask_quorum(Replica, Query(self.number), Report, where=self.is_current)
        return max(report.version for report in reports.values())

    async def store(self, version: Version) -> None:
        await ask_quorum(Replica, Store(self.number, version), Stored, where=self.is_current)

    def is_current(self, reply: Report | Stored) -> bool:
        return reply.number == self.number

    @on_recover
    def forget_operation(self) -> None:
        self.spec.register.abandon(self.id)


class Abd(Spec):
    """ABD: clients read and write a register through majorities of replicas, with no leader.

    Assumes that messages are not forged, and that versions and operation numbers are on disk.

    An exhaustive check is still practical with --crashes 1.
    """

    replicas: Role[Replica] = role(3, "Nodes that each keep a version.")
    clients: Role[Client] = role(2, "Nodes that read and write.")
    operations: Budget = budget(3, "Reads and writes, among all clients.")
    register: History = linearizable("cas-register")


@bug(Abd, "no-write-back")
class NoWriteBack(Client):
    """A read returns the latest value that it finds at once, so a later read can miss it."""

    async def read(self) -> str | None:
        return (await self.query()).value
