from dataclasses import dataclass, field

from checker import Node, Role, Spec, action, initial, invariant, param, role, shared


@dataclass
class Process:
    pc: str = "idle"
    unread: set[int] = field(default_factory=set)
    highest: int = 0
    waiting_for: int | None = None


class Unused(Node):
    """The first release needs a role, even if all of the state is shared."""


class Bakery(Spec):
    """Lamport's bakery lock, in which each read or write of a register is a step of its own."""

    unused: Role[Unused] = role(1, max=1)
    n: int = param(3, min=1)
    max_ticket: int = param(3, min=1)
    choosing: list[bool] = shared([])
    ticket: list[int] = shared([])
    procs: list[Process] = shared([])

    @initial
    def init(self) -> None:
        self.choosing = [False] * self.n
        self.ticket = [0] * self.n
        self.procs = [Process() for _ in range(self.n)]

    def one_at(self, pc: str) -> tuple[int, Process]:
        i = self.choose(range(self.n))
        self.require(self.procs[i].pc == pc)
        return i, self.procs[i]

    def others(self, i: int) -> set[int]:
        return set(range(self.n)) - {i}

    def goes_before(self, i: int, j: int) -> bool:
        return self.ticket[j] == 0 or (self.ticket[i], i) < (self.ticket[j], j)

    @action
    def arrive(self) -> None:
        i, p = self.one_at("idle")
        self.choosing[i] = True
        p.unread = self.others(i)
        p.pc = "reading"

    @action
    def read_ticket(self) -> None:
        _, p = self.one_at("reading")
        j = self.choose(p.unread)
        p.unread.remove(j)
        p.highest = max(p.highest, self.ticket[j])

    @action
    def take_ticket(self) -> None:
        i, p = self.one_at("reading")
        self.require(not p.unread and p.highest < self.max_ticket)
        self.ticket[i] = p.highest + 1
        p.highest = 0
        p.pc = "chosen"

    @action
    def leave_doorway(self) -> None:
        i, p = self.one_at("chosen")
        self.choosing[i] = False
        p.unread = self.others(i)
        p.pc = "waiting"

    @action
    def see_chosen(self) -> None:
        _, p = self.one_at("waiting")
        self.require(p.waiting_for is None)
        p.waiting_for = self.choose([j for j in sorted(p.unread) if not self.choosing[j]])

    @action
    def overtake(self) -> None:
        i, p = self.one_at("waiting")
        j = p.waiting_for
        self.require(j is not None and self.goes_before(i, j))
        p.unread.discard(j)
        p.waiting_for = None

    @action
    def enter(self) -> None:
        _, p = self.one_at("waiting")
        self.require(not p.unread)
        p.pc = "critical"

    @action
    def leave(self) -> None:
        i, p = self.one_at("critical")
        self.ticket[i] = 0
        p.pc = "idle"

    @invariant
    def type_ok(self) -> bool:
        return all(
            0 <= self.ticket[i] <= self.max_ticket
            and 0 <= p.highest <= self.max_ticket
            and p.unread <= self.others(i)
            and (p.waiting_for is None or p.waiting_for in p.unread)
            for i, p in enumerate(self.procs)
        )

    @invariant
    def mutual_exclusion(self) -> bool:
        return sum(p.pc == "critical" for p in self.procs) <= 1

    @invariant
    def served_in_order(self) -> bool:
        return all(
            self.goes_before(i, j)
            for i, p in enumerate(self.procs)
            if p.pc == "critical"
            for j in self.others(i)
        )
