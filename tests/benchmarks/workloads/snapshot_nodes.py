from checker import Id, Message, Node, Role, Spec, action, initial, invariant, on, param, role


class Transfer(Message):
    amount: int


class Marker(Message): ...


class Branch(Node["Snapshot"]):
    balance: int = 0
    transfers: int = 0
    recorded: int | None = None
    recording: set[Id] = set()
    caught: dict[Id, int] = {}

    @initial
    def init(self) -> None:
        self.balance = self.spec.money
        self.caught = {other: 0 for other in self.others}

    @action
    def transfer(self) -> None:
        self.require(self.transfers < self.spec.max_transfers)
        amount = self.choose(range(1, self.balance + 1))
        self.balance -= amount
        self.transfers += 1
        self.send(self.choose(self.others), Transfer(amount))

    @action
    def start_snapshot(self) -> None:
        self.require(self.recorded is None)
        self.record()

    def record(self) -> None:
        self.recorded = self.balance
        self.recording = set(self.others)
        self.broadcast(Branch, Marker())

    @on
    def on_transfer(self, msg: Transfer, sender: Id) -> None:
        self.balance += msg.amount
        if sender in self.recording:
            self.caught[sender] += msg.amount

    @on
    def on_marker(self, msg: Marker, sender: Id) -> None:
        if self.recorded is None:
            self.record()
        self.recording.remove(sender)


class Snapshot(Spec):
    """Chandy and Lamport's snapshot of a bank whose branches send each other money."""

    branches: Role[Branch] = role(3, min=2)
    money: int = param(1, min=1)
    max_transfers: int = param(1, min=1)
    network = "fifo"

    def total(self) -> int:
        return self.money * len(self.branches)

    @invariant
    def money_is_conserved(self) -> bool:
        moving = sum(e.msg.amount for e in self.in_flight(Transfer))
        return sum(b.balance for b in self.branches) + moving == self.total()

    @invariant
    def markers_are_awaited(self) -> bool:
        for e in self.in_flight(Marker):
            receiver = self.branches[e.to]
            if receiver.recorded is not None and e.sender not in receiver.recording:
                return False
        return True

    @invariant
    def snapshot_is_consistent(self) -> bool:
        if any(b.recorded is None or b.recording for b in self.branches):
            return True
        return sum((b.recorded or 0) + sum(b.caught.values()) for b in self.branches) == self.total()
