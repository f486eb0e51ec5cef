"""Single-decree Paxos, after Leslie Lamport's "Paxos Made Simple" (2001)."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, Self

from checker import Budget, Id, Message, Node, Role, Spec, action, because, budget
from checker import ghost, initial, invariant, on, param, role, step_property, volatile, witness


class Proposal(NamedTuple):
    """A value with the number under which it is proposed. Proposals compare by number."""

    number: int
    value: str


class Prepare(Message):
    """Phase 1a: a proposer asks the acceptors to promise a number."""

    number: int


class Promise(Message):
    """Phase 1b: an acceptor promises the number, and reports the last proposal that it accepted."""

    number: int
    accepted: Proposal | None


class Accept(Message):
    """Phase 2a: a proposer asks the acceptors to accept a proposal."""

    proposal: Proposal


class Accepted(Message):
    """Phase 2b: an acceptor tells the learners that it has accepted a proposal."""

    proposal: Proposal


class Chosen(Message):
    """The distinguished learner tells the other learners which value was chosen."""

    value: str


class Proposer(Node["Paxos"]):
    """A node that tries to get a value chosen. Its own value is `wish`."""

    wish: str
    number: int = 0
    preparing: bool = volatile(False)
    promises: set[Id] = volatile(set())
    highest: Proposal | None = volatile(None)
    issued: set[Proposal] = ghost(set())

    @initial
    def pick_wish(self) -> None:
        self.wish = f"v{self.id.index}"

    @action
    def prepare(self) -> None:
        """Phase 1a: take a new proposal number, and ask every acceptor to promise it.

        A proposal must not contradict any value that is chosen under a lower number, now or later.
        The proposer can ask what was accepted so far, but it cannot foresee what will be. So it
        also asks the acceptors to accept nothing lower from now on.

        No number may be used twice, so proposer i of n owns i + 1, i + 1 + n, and so on.
        """
        if self.number:
            self.spec.retries.spend()
            self.number += len(self.spec.proposers)
        else:
            self.number = self.id.index + 1
        self.preparing, self.promises, self.highest = True, set(), None
        self.broadcast(Acceptor, Prepare(self.number))

    @on
    def on_promise(self, msg: Promise, sender: Id) -> None:
        """Phase 2a: once a majority has promised, issue a proposal.

        Any two majorities share an acceptor. So if a value was chosen under a lower number, some
        promise reports it, and by induction every later proposal had that value too. The proposer
        therefore takes the value of the highest reported proposal. It is free to propose its own
        value only if no promise reports one.
        """
        if not self.preparing or msg.number != self.number:
            return
        self.promises.add(sender)
        if msg.accepted and (self.highest is None or msg.accepted > self.highest):
            self.highest = msg.accepted
        if self.has_quorum():
            proposal = Proposal(self.number, self.pick_value())
            self.issued.add(proposal)
            self.preparing, self.promises, self.highest = False, set(), None
            self.broadcast(Acceptor, Accept(proposal))

    def has_quorum(self) -> bool:
        return self.spec.acceptors.is_majority(self.promises)

    def pick_value(self) -> str:
        return self.highest.value if self.highest else self.wish


class Acceptor(Node["Paxos"]):
    """A node that votes. A proposal is chosen once a majority of acceptors has accepted it."""

    promised: int = 0
    accepted: Proposal | None = None
    answered: int = ghost(0)  # the highest prepare that it ever answered
    votes: set[Proposal] = ghost(set())  # all that it ever accepted

    @on
    def on_prepare(self, msg: Prepare, sender: Id) -> None:
        """Phase 1b: promise to accept nothing lower, and report what was accepted last.

        The promise keeps the report true, since no lower proposal can be added to it afterwards.
        Both must survive a crash. To ignore a request is always safe, so an outdated one gets no
        answer.
        """
        if msg.number > self.promised:
            self.promised = msg.number
            self.answered = max(self.answered, msg.number)
            self.send(sender, Promise(msg.number, self.accepted))

    @on
    def on_accept(self, msg: Accept) -> None:
        """Phase 2b: accept a proposal, unless that would break a promise.

        An acceptor must be able to accept several proposals, or a split vote would block the
        protocol for ever. Accepting also raises the promise. Otherwise a late, lower proposal could
        replace this one, and later promises would report the wrong value.
        """
        if msg.proposal.number >= self.promised:
            self.promised = msg.proposal.number
            self.accept(msg.proposal)

    def accept(self, proposal: Proposal) -> None:
        self.accepted = proposal
        self.votes.add(proposal)
        learners = self.spec.learners.ids
        self.broadcast(learners[:1] if self.spec.distinguished else learners, Accepted(proposal))

    @step_property
    def P1a(self, before: Self) -> bool:
        """An acceptor accepts n only if it has not answered a prepare above n."""
        return all(new.number >= before.answered for new in self.votes - before.votes)


class Learner(Node["Paxos"]):
    """A node that finds out which value was chosen."""

    heard: set[tuple[Proposal, Id]] = volatile(set())
    learned: str | None = None

    @on
    def on_accepted(self, msg: Accepted, sender: Id) -> None:
        """Learn a value once a majority has accepted the same proposal.

        Votes for different numbers do not add up, even for one value, because a proposal with a
        number between them can still get another value chosen.
        """
        if self.learned is not None:
            return
        self.heard.add((msg.proposal, sender))
        if self.is_chosen(msg.proposal):
            self.learned, self.heard = msg.proposal.value, set()
            if self.spec.distinguished:
                self.broadcast(Learner, Chosen(msg.proposal.value))

    @on
    def on_chosen(self, msg: Chosen) -> None:
        self.learned = msg.value

    def is_chosen(self, proposal: Proposal) -> bool:
        return self.spec.acceptors.is_majority(who for p, who in self.heard if p == proposal)


class Paxos(Spec):
    """Single-decree Paxos: acceptors choose one of the values that proposers put forward.

    Assumes that messages are not forged, and that what is not volatile is on disk.

    An exhaustive check is still practical with any --loss, with --crashes 1, --acceptors 7 or
    --retries 2, or with --acceptors 5 --proposers 3.
    """

    acceptors: Role[Acceptor] = role(3, "Nodes that vote.")
    proposers: Role[Proposer] = role(2, "Nodes that each want a value of their own.")
    learners: Role[Learner] = role(1, "Nodes that find out what was chosen.")
    retries: Budget = budget(0, "Fresh starts with a higher number, among all proposers.")
    distinguished: bool = param(False, "Acceptors tell one learner, which tells the rest.")

    def issued(self) -> set[Proposal]:
        return {p for proposer in self.proposers for p in proposer.issued}

    def accepted(self) -> set[Proposal]:
        return {p for acceptor in self.acceptors for p in acceptor.votes}

    def chosen(self) -> set[Proposal]:
        votes = Counter(p for acceptor in self.acceptors for p in acceptor.votes)
        return {p for p, count in votes.items() if 2 * count > len(self.acceptors)}

    def follow_the_chosen(self, proposals: set[Proposal]) -> bool:
        return all(follows(p, c) for c in self.chosen() for p in proposals if p.number > c.number)

    @invariant
    def validity(self) -> bool:
        """Only a value that was proposed is chosen."""
        proposed = {proposer.wish for proposer in self.proposers if proposer.issued}
        return all(p.value in proposed for p in self.chosen())

    @invariant
    def agreement(self) -> bool:
        """At most one value is chosen."""
        values = {p.value for p in self.chosen()}
        return len(values) <= 1 or because(f"{' and '.join(sorted(values))} are both chosen.")

    @invariant
    def learning(self) -> bool:
        """Nobody learns a value that was not chosen."""
        values = {p.value for p in self.chosen()}
        return all(each.learned is None or each.learned in values for each in self.learners)

    @invariant
    def P2(self) -> bool:
        """Once v is chosen, every higher proposal that is chosen has value v."""
        return self.follow_the_chosen(self.chosen())

    @invariant
    def P2a(self) -> bool:
        """Once v is chosen, every higher proposal that is accepted has value v."""
        return self.follow_the_chosen(self.accepted())

    @invariant
    def P2b(self) -> bool:
        """Once v is chosen, every higher proposal that is issued has value v."""
        return self.follow_the_chosen(self.issued())

    @invariant
    def P2c(self) -> bool:
        """For each issued (n, v), some majority accepted nothing below n, or v the highest."""
        majorities = self.acceptors.majorities()
        return all(any(is_safe(p, majority) for majority in majorities) for p in self.issued())

    @witness
    def all_learn(self) -> bool:
        """Every learner learns a value."""
        return all(learner.learned is not None for learner in self.learners)


def follows(later: Proposal, chosen: Proposal) -> bool:
    return later.value == chosen.value or because(
        f"A majority accepted proposal {chosen.number}, so its value {chosen.value} was chosen. "
        f"Yet proposal {later.number} has the value {later.value}."
    )


def is_safe(proposal: Proposal, majority: Iterable[Acceptor]) -> bool:
    below = [p for acceptor in majority for p in acceptor.votes if p.number < proposal.number]
    return not below or max(below).value == proposal.value
