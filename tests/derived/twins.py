"""The examples of processes, with a program counter that is coded by hand."""

from checker import Id, Node, Role, Spec, action, invariant, on, role, shared
from docs.examples.conditional_write import Get, Increments, Outcome, Put, Value


class Thread(Node["Peterson"]):
    pc: str = "raise flag"

    @action
    def step(self) -> None:
        me, spec = self.id.index, self.spec
        if self.pc == "raise flag":
            spec.flag[me], self.pc = True, "give way"
        elif self.pc == "give way":
            spec.turn, self.pc = 1 - me, "wait"
        elif self.pc == "wait":
            self.require(not spec.flag[1 - me] or spec.turn == me)
            self.pc = "critical"
        else:
            spec.flag[me], self.pc = False, "raise flag"


class Peterson(Spec):
    threads: Role[Thread] = role(2)
    flag: list[bool] = shared([False, False])
    turn: int = shared(0)

    @invariant
    def mutual_exclusion(self) -> bool:
        return sum(thread.pc == "critical" for thread in self.threads) <= 1


class Client(Node[Increments]):
    pc: str = "start"
    is_done: bool = False

    @action
    def start(self) -> None:
        self.require(self.pc == "start")
        self.get()

    def get(self) -> None:
        self.pc = "getting"
        self.send(self.spec.stores.ids[0], Get())

    @on
    def on_value(self, msg: Value, sender: Id) -> None:
        self.pc = "putting"
        self.send(sender, Put(msg.value, msg.value + 1))

    @on
    def on_outcome(self, msg: Outcome) -> None:
        if msg.is_written:
            self.pc, self.is_done = "done", True
        else:
            self.get()


class CountedIncrements(Increments):
    clients: Role[Client] = role(3)
