from checker import Node, Role, Spec, action, invariant, param, role


class Counter(Node["Chain"]):
    count: int = 0

    @action
    def tick(self) -> None:
        self.require(self.count < self.spec.steps)
        self.count += 1

    @invariant
    def in_range(self) -> bool:
        return 0 <= self.count <= self.spec.steps


class Chain(Spec):
    """One long run with no branches, so that each level of the search has a single state."""

    counters: Role[Counter] = role(1, max=1)
    steps: int = param(100_000, min=1)
