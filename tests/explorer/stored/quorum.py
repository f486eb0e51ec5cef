"""The spec of the stored checkpoints `safety-3` and `rest-3`. Any edit makes them unusable."""

from checker import Id, Message, Node, Role, Spec, action, eventually, invariant, on, role, witness


class Ask(Message):
    round: int


class Answer(Message):
    round: int


class Voter(Node):
    @on
    def on_ask(self, msg: Ask, sender: Id) -> None:
        self.send(sender, Answer(msg.round))


class Leader(Node["Quorum"]):
    round: int = 0
    is_asking: bool = False
    answers: set[Id] = set()

    @action
    def ask(self) -> None:
        self.require(not self.is_asking and self.round < 3)
        self.round, self.is_asking, self.answers = self.round + 1, True, set()
        self.broadcast(Voter, Ask(self.round))

    @on
    def on_answer(self, msg: Answer, sender: Id) -> None:
        if self.is_asking and msg.round == self.round:
            self.answers.add(sender)
            self.is_asking = not self.spec.voters.is_majority(self.answers)

    @invariant
    def asks_in_a_round(self) -> bool:
        return self.round > 0 or not self.is_asking

    @witness
    def wins_a_round(self) -> bool:
        return self.round == 1 and not self.is_asking

    @eventually
    def ends(self) -> bool:
        return self.round == 3 and not self.is_asking


class Quorum(Spec):
    leader: Role[Leader] = role(1)
    voters: Role[Voter] = role(3)
