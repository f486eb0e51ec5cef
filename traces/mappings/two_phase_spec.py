"""Two-phase commit in the global style, after Gray and Lamport (2006), with their names."""

from typing import NamedTuple

from checker import Spec, action, initial, invariant, param, shared


class Sent(NamedTuple):
    """A message that has been sent. Only `Prepared` names a resource manager."""

    kind: str
    rm: str | None = None


class TwoPhase(Spec):
    """A transaction manager commits once every resource manager has prepared."""

    managers: int = param(4, "Resource managers.", min=1)
    rmState: dict[str, str] = shared({})
    tmState: str = shared("init")
    tmPrepared: set[str] = shared(set())
    msgs: set[Sent] = shared(set())

    @initial
    def start(self) -> None:
        self.rmState = {f"rm-{number}": "working" for number in range(self.managers)}

    def some_rm(self) -> str:
        return self.choose(sorted(self.rmState))

    @action
    def RMPrepare(self) -> None:
        rm = self.some_rm()
        self.require(self.rmState[rm] == "working")
        self.rmState[rm] = "prepared"
        self.msgs.add(Sent("Prepared", rm))

    @action
    def RMChooseToAbort(self) -> None:
        rm = self.some_rm()
        self.require(self.rmState[rm] == "working")
        self.rmState[rm] = "aborted"

    @action
    def TMRcvPrepared(self) -> None:
        rm = self.some_rm()
        self.require(self.tmState == "init" and Sent("Prepared", rm) in self.msgs)
        self.tmPrepared.add(rm)

    @action
    def TMCommit(self) -> None:
        self.require(self.tmState == "init" and self.tmPrepared == set(self.rmState))
        self.tmState = "done"
        self.msgs.add(Sent("Commit"))

    @action
    def TMAbort(self) -> None:
        self.require(self.tmState == "init")
        self.tmState = "done"
        self.msgs.add(Sent("Abort"))

    @action
    def RMRcvCommitMsg(self) -> None:
        self.require(Sent("Commit") in self.msgs)
        self.rmState[self.some_rm()] = "committed"

    @action
    def RMRcvAbortMsg(self) -> None:
        self.require(Sent("Abort") in self.msgs)
        self.rmState[self.some_rm()] = "aborted"

    @invariant
    def consistent(self) -> bool:
        """No resource manager commits while another aborts."""
        return not {"committed", "aborted"} <= set(self.rmState.values())
