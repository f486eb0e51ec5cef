"""A lock that its holder hands on with a rising epoch, on a network that duplicates."""

from checker import Budget, Message, Node, Role, Spec, action, budget, bug, ghost, initial
from checker import invariant, on, role, witness


class Transfer(Message):
    epoch: int


class Host(Node["EpochLock"]):
    is_held: bool = False
    epoch: int = 0
    epochs_held: set[int] = ghost(set())

    @initial
    def start(self) -> None:
        if self.id.index == 0:
            self.take(1)

    def take(self, epoch: int) -> None:
        self.is_held, self.epoch = True, epoch
        self.epochs_held.add(epoch)

    @action
    def hand_on(self) -> None:
        self.require(self.is_held)
        self.spec.transfers.spend()
        self.is_held = False
        self.send(self.choose(self.others), Transfer(self.epoch + 1))

    @on
    def on_transfer(self, msg: Transfer) -> None:
        if msg.epoch > self.epoch:
            self.take(msg.epoch)


class EpochLock(Spec):
    hosts: Role[Host] = role(3, min=2)
    transfers: Budget = budget(4)
    network = "duplicating"

    @invariant
    def one_host_per_epoch(self) -> bool:
        pairs = [(a, b) for a in self.hosts for b in self.hosts if a.id != b.id]
        return all(a.epochs_held.isdisjoint(b.epochs_held) for a, b in pairs)

    @witness
    def lock_moves(self) -> bool:
        return any(host.epoch > 1 for host in self.hosts)


@bug(EpochLock, "takes-repeat")
class TakesRepeat(Host):
    """A second copy of a transfer gives the lock again."""

    def on_transfer(self, msg: Transfer) -> None:
        if msg.epoch >= self.epoch:
            self.take(msg.epoch)
