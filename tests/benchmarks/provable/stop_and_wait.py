"""A sender repeats each numbered item until it is acknowledged, on a network that duplicates."""

from checker import Budget, Id, Message, Node, Role, Spec, action, budget, bug, invariant, on
from checker import role, witness


class Item(Message):
    number: int


class Ack(Message):
    number: int


class Sender(Node["StopAndWait"]):
    number: int = 1  # of the item that is being sent
    acked: set[Id] = set()

    @action
    def transmit(self) -> None:
        self.send(self.choose(self.spec.receivers.ids), Item(self.number))

    def is_current(self, msg: Ack) -> bool:
        return msg.number == self.number

    @on
    def on_ack(self, msg: Ack, sender: Id) -> None:
        if self.is_current(msg):
            self.acked.add(sender)
            if len(self.acked) == len(self.spec.receivers):
                self.spec.items.spend()
                self.number, self.acked = self.number + 1, set()


class Receiver(Node["StopAndWait"]):
    delivered: int = 0
    has_skipped: bool = False

    @on
    def on_item(self, msg: Item, sender: Id) -> None:
        if msg.number > self.delivered:
            self.has_skipped |= msg.number != self.delivered + 1
            self.delivered = msg.number
        self.send(sender, Ack(msg.number))


class StopAndWait(Spec):
    sender: Role[Sender] = role(1, max=1)
    receivers: Role[Receiver] = role(2)
    items: Budget = budget(2)
    network = "duplicating"

    @invariant
    def no_gap(self) -> bool:
        return not any(receiver.has_skipped for receiver in self.receivers)

    @witness
    def delivers_two(self) -> bool:
        return any(receiver.delivered == 2 for receiver in self.receivers)


@bug(StopAndWait, "any-ack")
class TakesAnyAck(Sender):
    """An old acknowledgement counts for the current item."""

    def is_current(self, msg: Ack) -> bool:
        return True
