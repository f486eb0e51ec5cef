from checker import Node, Role, Spec, action, invariant, param, role, shared


class Unused(Node):
    """The first release needs a role, even if all of the state is shared."""


class SlidingWindow(Spec):
    """Selective repeat over lossy FIFO links, with sequence numbers modulo twice the window."""

    unused: Role[Unused] = role(1, max=1)
    window: int = param(2, min=1)
    link_size: int = param(2, min=1)
    length: int = param(4, min=1)
    sent: list[int] = shared([])
    base: int = shared(0)
    acked: set[int] = shared(set())
    frames: list[tuple[int, int]] = shared([])
    acks: list[int] = shared([])
    buffer: dict[int, int] = shared({})
    delivered: list[int] = shared([])

    def number(self, position: int) -> int:
        return position % (2 * self.window)

    def outstanding(self) -> list[int]:
        return [i for i in range(self.base, len(self.sent)) if i not in self.acked]

    @action
    def accept(self) -> None:
        self.require(len(self.sent) < min(self.length, self.base + self.window))
        self.sent.append(self.choose([0, 1]))

    @action
    def transmit(self) -> None:
        self.require(len(self.frames) < self.link_size)
        i = self.choose(self.outstanding())
        self.frames.append((self.number(i), self.sent[i]))

    @action
    def receive_frame(self) -> None:
        self.require(len(self.frames) > 0 and len(self.acks) < self.link_size)
        number, data = self.frames.pop(0)
        if self.number(number - len(self.delivered)) < self.window:
            self.buffer[number] = data
        self.acks.append(number)
        while self.number(len(self.delivered)) in self.buffer:
            self.delivered.append(self.buffer.pop(self.number(len(self.delivered))))

    @action
    def receive_ack(self) -> None:
        self.require(len(self.acks) > 0)
        number = self.acks.pop(0)
        for i in self.outstanding():
            if self.number(i) == number:
                self.acked.add(i)

    @action
    def slide(self) -> None:
        self.require(self.base in self.acked)
        self.acked.remove(self.base)
        self.base += 1

    @action
    def lose_frame(self) -> None:
        del self.frames[self.choose(range(len(self.frames)))]

    @action
    def lose_ack(self) -> None:
        del self.acks[self.choose(range(len(self.acks)))]

    @invariant
    def type_ok(self) -> bool:
        return (
            self.base <= len(self.sent) <= self.base + self.window
            and all(self.base <= i < len(self.sent) for i in self.acked)
            and len(self.buffer) <= self.window
        )

    @invariant
    def delivers_a_prefix(self) -> bool:
        return self.delivered == self.sent[: len(self.delivered)]

    @invariant
    def acked_were_received(self) -> bool:
        return all(i < len(self.delivered) or self.number(i) in self.buffer for i in self.acked)
