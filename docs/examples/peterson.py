"""Peterson's lock for two threads (1981), with a step for each write of shared memory."""

from checker import Node, Role, Spec, bug, fair, invariant, leads_to, pause, process, role, shared
from checker import until


class Thread(Node["Peterson"]):
    is_critical: bool = False

    @fair
    @process
    async def run(self) -> None:
        me = self.id.index
        other = 1 - me
        while True:
            self.spec.flag[me] = True
            await pause()
            self.spec.turn = other
            await until(not self.spec.flag[other] or self.spec.turn == me)
            self.is_critical = True
            await pause()
            self.is_critical = False
            self.spec.flag[me] = False
            await pause()

    @leads_to
    def enters(self) -> tuple[bool, bool]:
        """A thread that wants the lock gets it."""
        return self.spec.flag[self.id.index], self.is_critical


class Peterson(Spec):
    threads: Role[Thread] = role(2, min=2, max=2)
    flag: list[bool] = shared([False, False])
    turn: int = shared(0)

    @invariant
    def mutual_exclusion(self) -> bool:
        """At most one thread is in its critical section."""
        return sum(thread.is_critical for thread in self.threads) <= 1


@bug(Peterson, "turn-first")
class TurnFirst(Thread):
    """The two writes are in the other order."""

    async def run(self) -> None:
        me = self.id.index
        other = 1 - me
        while True:
            self.spec.turn = other
            await pause()
            self.spec.flag[me] = True
            await until(not self.spec.flag[other] or self.spec.turn == me)
            self.is_critical = True
            await pause()
            self.is_critical = False
            self.spec.flag[me] = False
            await pause()


@bug(Peterson, "no-turn", properties="enters")
class NoTurn(Thread):
    """With flags alone, two threads can wait for each other."""

    async def run(self) -> None:
        self.spec.flag[self.id.index] = True
        await until(not self.spec.flag[1 - self.id.index])
        self.is_critical = True
