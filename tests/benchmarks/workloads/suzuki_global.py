from dataclasses import dataclass, replace

from checker import Node, Role, Spec, action, constraint, initial, invariant, param, role, shared


@dataclass(frozen=True)
class Request:
    src: int
    dst: int
    number: int


@dataclass(frozen=True)
class Token:
    served: tuple[int, ...]
    queue: tuple[int, ...] = ()


@dataclass(frozen=True)
class Privilege:
    dst: int
    token: Token


def updated(values: tuple[int, ...], at: int, value: int) -> tuple[int, ...]:
    return values[:at] + (value,) + values[at + 1 :]


class Unused(Node):
    """The first release needs a role, even if all of the state is shared."""


class SuzukiKasami(Spec):
    """Suzuki and Kasami's lock, in which a token goes to those who broadcast a numbered request."""

    unused: Role[Unused] = role(1, max=1)
    n: int = param(3, min=2)
    max_requests: int = param(2, min=1)
    pc: dict[int, str] = shared({})
    heard: dict[int, tuple[int, ...]] = shared({})
    token: dict[int, Token | None] = shared({})
    msgs: frozenset[Request | Privilege] = shared(frozenset())

    @property
    def procs(self) -> range:
        return range(self.n)

    @initial
    def init(self) -> None:
        zeros = (0,) * self.n
        self.pc = {p: "idle" for p in self.procs}
        self.heard = {p: zeros for p in self.procs}
        self.token = {p: Token(zeros) if p == 0 else None for p in self.procs}

    @action
    def request(self) -> None:
        p = self.choose(self.procs)
        self.require(self.pc[p] == "idle")
        if self.token[p] is not None:
            self.pc = {**self.pc, p: "critical"}
            return
        number = self.heard[p][p] + 1
        self.pc = {**self.pc, p: "waiting"}
        self.heard = {**self.heard, p: updated(self.heard[p], p, number)}
        self.msgs = self.msgs | {Request(p, q, number) for q in self.procs if q != p}

    @action
    def receive_request(self) -> None:
        m = self.choose({m for m in self.msgs if isinstance(m, Request)})
        p, token = m.dst, self.token[m.dst]
        number = max(self.heard[p][m.src], m.number)
        self.heard = {**self.heard, p: updated(self.heard[p], m.src, number)}
        self.msgs = self.msgs - {m}
        if token is not None and self.pc[p] == "idle" and number == token.served[m.src] + 1:
            self.token = {**self.token, p: None}
            self.msgs = self.msgs | {Privilege(m.src, token)}

    @action
    def receive_privilege(self) -> None:
        m = self.choose({m for m in self.msgs if isinstance(m, Privilege)})
        self.msgs = self.msgs - {m}
        self.token = {**self.token, m.dst: m.token}
        self.pc = {**self.pc, m.dst: "critical"}

    @action
    def leave(self) -> None:
        p = self.choose([p for p in self.procs if self.pc[p] == "critical"])
        token = self.token[p]
        assert token is not None
        served = updated(token.served, p, self.heard[p][p])
        queue = token.queue + tuple(q for q in self.procs if q not in token.queue and self.heard[p][q] == served[q] + 1)
        self.pc = {**self.pc, p: "idle"}
        if queue:
            self.token = {**self.token, p: None}
            self.msgs = self.msgs | {Privilege(queue[0], Token(served, queue[1:]))}
        else:
            self.token = {**self.token, p: replace(token, served=served)}

    @constraint
    def few_requests(self) -> bool:
        return all(self.heard[p][p] <= self.max_requests for p in self.procs)

    @invariant
    def type_ok(self) -> bool:
        return (
            all(self.pc[p] in {"idle", "waiting", "critical"} for p in self.procs)
            and all(number >= 0 for p in self.procs for number in self.heard[p])
            and all(m.dst in self.procs for m in self.msgs)
        )

    @invariant
    def mutex(self) -> bool:
        return len([p for p in self.procs if self.pc[p] == "critical"]) <= 1

    @invariant
    def one_token(self) -> bool:
        held = sum(self.token[p] is not None for p in self.procs)
        return held + sum(isinstance(m, Privilege) for m in self.msgs) == 1

    @invariant
    def token_goes_to_a_waiter(self) -> bool:
        return all(self.pc[m.dst] == "waiting" for m in self.msgs if isinstance(m, Privilege))
