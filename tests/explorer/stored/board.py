"""The spec of the checkpoint of format 4. That is bound to this text, so it must never change."""

from checker import Node, Role, Spec, action, invariant, role, shared


class Unused(Node):
    """A spec must have a role."""


class Board(Spec):
    unused: Role[Unused] = role(1)
    queues: list[list[int]] = shared([[], []])
    served: dict[int, frozenset[int]] = shared({})
    notes: set[tuple[str, int]] = shared({("old", each) for each in range(40)})

    @action
    def post(self) -> None:
        desk, job = self.choose(range(2)), self.choose(range(4))
        self.require(("posted", job) not in self.notes)
        self.notes.add(("posted", job))
        self.queues[desk].append(job)

    @action
    def serve(self) -> None:
        desk = self.choose([at for at in range(2) if self.queues[at]])
        self.served[desk] = self.served.get(desk, frozenset()) | {self.queues[desk].pop(0)}

    @invariant
    def was_posted(self) -> bool:
        return all(("posted", job) in self.notes for jobs in self.served.values() for job in jobs)
