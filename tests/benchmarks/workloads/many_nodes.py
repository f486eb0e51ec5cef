from checker import Node, Role, Spec, action, invariant, role


class Lamp(Node["ManyNodes"]):
    lit: bool = False

    @action
    def light(self) -> None:
        self.require(self.id.index == 0 and not self.lit)
        self.lit = True

    @invariant
    def only_the_first_is_lit(self) -> bool:
        return not self.lit or self.id.index == 0


class ManyNodes(Spec):
    """Two states, however many nodes there are, since only the first node ever takes a step."""

    nodes: Role[Lamp] = role(10_000)
