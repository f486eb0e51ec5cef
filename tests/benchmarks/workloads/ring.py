from checker import Message, Node, Role, Spec, action, initial, invariant, on, role


class Token(Message): ...


class Station(Node["Ring"]):
    has_token: bool = False

    @initial
    def start(self) -> None:
        self.has_token = self.id.index == 0

    @action
    def pass_on(self) -> None:
        self.require(self.has_token)
        self.has_token = False
        ring = self.spec.nodes.ids
        self.send(ring[(self.id.index + 1) % len(ring)], Token())

    @on
    def take(self, msg: Token) -> None:
        self.has_token = True


class Ring(Spec):
    """One token goes round a ring, so there are two states for each node."""

    nodes: Role[Station] = role(1000)

    @invariant
    def one_holder(self) -> bool:
        return sum(node.has_token for node in self.nodes) <= 1
