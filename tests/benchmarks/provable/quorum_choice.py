"""Voters each back one proposer, and a proposer with a majority announces its value."""

from checker import Id, Message, Node, Role, Spec, action, bug, invariant, on, param, role, witness


class Canvass(Message): ...


class Back(Message): ...


class Announce(Message):
    value: int


class Proposer(Node["QuorumChoice"]):
    value: int | None = None
    backers: set[Id] = set()

    @action
    def propose(self) -> None:
        self.require(self.value is None)
        self.value = self.choose(range(self.spec.values))
        self.broadcast(Voter, Canvass())

    @on
    def on_back(self, msg: Back, sender: Id) -> None:
        self.backers.add(sender)
        if self.value is not None and self.spec.voters.is_majority(self.backers):
            self.broadcast(Voter, Announce(self.value))


class Voter(Node["QuorumChoice"]):
    backs: Id | None = None
    decided: int | None = None

    @on
    def on_canvass(self, msg: Canvass, sender: Id) -> None:
        if self.backs is None:
            self.backs = sender
            self.send(sender, Back())

    @on
    def on_announce(self, msg: Announce) -> None:
        self.decided = msg.value


class QuorumChoice(Spec):
    proposers: Role[Proposer] = role(2)
    voters: Role[Voter] = role(3)
    values: int = param(2, min=1)

    @invariant
    def agreement(self) -> bool:
        decided = [voter.decided for voter in self.voters if voter.decided is not None]
        return all(a == b for a in decided for b in decided)

    @witness
    def someone_decides(self) -> bool:
        return any(voter.decided is not None for voter in self.voters)


@bug(QuorumChoice, "backs-all")
class BacksAll(Voter):
    """A voter backs every proposer that asks."""

    def on_canvass(self, msg: Canvass, sender: Id) -> None:
        self.send(sender, Back())
