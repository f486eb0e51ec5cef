"""Two-phase commit with logs, timeouts and recovery, after Gray (1978)."""

from enum import Enum
from typing import Self

from checker import Id, Message, Node, Role, Spec, action, because, bug, eventually_always, fair
from checker import ghost, invariant, on, on_recover, role, step_property, volatile, witness


class Outcome(Enum):
    """How the transaction ends."""

    COMMIT = "commit"
    ABORT = "abort"


class Prepare(Message):
    """The coordinator asks whether a participant can commit."""


class Vote(Message):
    """A participant's answer. After a yes, it may no longer abort on its own."""

    yes: bool


class Decision(Message):
    """The coordinator tells a participant the outcome."""

    outcome: Outcome


class Inquiry(Message):
    """A participant that may have missed the decision asks for it."""


class Site(Node["TwoPhaseCommit"]):
    """A node that writes the outcome to its log, where it survives a crash."""

    outcome: Outcome | None = None

    @step_property
    def decision_is_final(self, before: Self) -> bool:
        """No node changes or forgets its outcome."""
        return before.outcome in (None, self.outcome)


class Participant(Site):
    """A node that holds a part of the transaction."""

    is_prepared: bool = False  # logged before the yes is sent

    @on
    def on_prepare(self, msg: Prepare, sender: Id) -> None:
        """Vote, or repeat the vote that the log holds.

        A yes is a promise to commit if asked, and the others may commit on the strength of it. So
        it goes to the log before it is sent. A no rules out a commit, so its sender aborts at once.
        """
        if self.outcome is None and not self.is_prepared:
            if self.choose([False, True]):
                self.is_prepared = True
                self.spec.yes_voters.add(self.id)
            else:
                self.outcome = Outcome.ABORT
        self.send(sender, Vote(self.is_prepared))

    @on
    def on_decision(self, msg: Decision) -> None:
        """Log the outcome. After a yes, nothing else can end the wait."""
        self.outcome = msg.outcome

    @fair
    @action
    def time_out(self) -> None:
        """Abort alone, which is safe only before a yes, since nobody can have committed yet."""
        self.require(self.outcome is None and not self.is_prepared)
        self.outcome = Outcome.ABORT

    @on_recover
    def inquire(self) -> None:
        """Ask for the outcome, which may have been announced while this node was down."""
        if self.is_prepared and self.outcome is None:
            self.broadcast(Coordinator, Inquiry())


class Coordinator(Site):
    """The node that collects the votes and decides."""

    has_begun: bool = False
    yes_votes: set[Id] = volatile(set())

    @fair
    @action
    def begin(self) -> None:
        """Ask for the votes. The start is logged, so that a restart knows what to finish."""
        self.require(not self.has_begun)
        self.has_begun = True
        self.broadcast(Participant, Prepare())

    @on
    def on_vote(self, msg: Vote, sender: Id) -> None:
        """Count a vote, and decide on the first no or the last yes.

        Only a participant that voted yes has given up its right to abort, so a commit needs them
        all. A late yes gets the decision, which its sender may have missed.
        """
        if self.outcome is not None:
            if msg.yes:
                self.send(sender, Decision(self.outcome))
        elif not msg.yes:
            self.decide(Outcome.ABORT)
        else:
            self.yes_votes.add(sender)
            if len(self.yes_votes) == len(self.spec.participants):
                self.decide(Outcome.COMMIT)

    @on
    def on_inquiry(self, msg: Inquiry, sender: Id) -> None:
        """Repeat the decision. If there is none yet, its broadcast will be the answer."""
        if self.outcome is not None:
            self.send(sender, Decision(self.outcome))

    @fair
    @action
    def time_out(self) -> None:
        """Stop waiting for the votes. A missing one may be a no, so only an abort is safe."""
        self.require(self.has_begun and self.outcome is None)
        self.decide(self.outcome_on_timeout())

    def outcome_on_timeout(self) -> Outcome:
        return Outcome.ABORT

    @on_recover
    def finish(self) -> None:
        """Repeat a logged decision, since inquiries were missed meanwhile. With none, abort."""
        if self.has_begun:
            self.decide(self.outcome or Outcome.ABORT)

    def decide(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self.broadcast(Participant, Decision(outcome))


class TwoPhaseCommit(Spec):
    """A coordinator has one transaction committed at every participant, or at none.

    Assumes that what is not volatile is on disk. A timeout may fire at any time. Termination also
    assumes that a message is lost only if its receiver is down.

    An exhaustive check is still practical with --participants 5 or with --crashes 3. The safety
    properties alone also finish with --participants 6.
    """

    participants: Role[Participant] = role(3, "Nodes that vote.")
    coordinator: Role[Coordinator] = role(1, "There is one.", max=1)
    yes_voters: set[Id] = ghost(set())
    crashes = 1

    def outcomes(self) -> set[Outcome | None]:
        return {each.outcome for each in (*self.coordinator, *self.participants)}

    def live_participants_know(self) -> bool:
        return all(
            each.crashed or each.outcome is not None or because(f"{each.id} waits for the outcome.")
            for each in self.participants
        )

    @invariant
    def agreement(self) -> bool:
        """No node commits while another aborts."""
        return not self.outcomes() >= {Outcome.COMMIT, Outcome.ABORT}

    @invariant
    def validity(self) -> bool:
        """A node commits only after every participant has voted yes."""
        is_unanimous = len(self.yes_voters) == len(self.participants)
        return is_unanimous or Outcome.COMMIT not in self.outcomes()

    @eventually_always
    def termination(self) -> bool:
        """Unless the coordinator stays down, every live participant comes to know the outcome."""
        return self.coordinator[0].crashed or self.live_participants_know()

    @witness
    def all_commit(self) -> bool:
        """Every node commits."""
        return self.outcomes() == {Outcome.COMMIT}


@bug(TwoPhaseCommit, "commit-on-timeout")
class CommitsOnTimeout(Coordinator):
    """The coordinator takes a missing vote for a yes."""

    def outcome_on_timeout(self) -> Outcome:
        return Outcome.COMMIT


@bug(TwoPhaseCommit, "forget-vote")
class VoteNotOnDisk(Participant):
    """A yes is not logged, so after a restart the participant aborts what the others commit."""

    is_prepared: bool = volatile(False)


@bug(TwoPhaseCommit, "coordinator-crash", "false claim", properties=["non_blocking"])
class ClaimsNonBlocking(TwoPhaseCommit):
    """The false claim that participants never block. After a yes, they need the coordinator."""

    @eventually_always
    def non_blocking(self) -> bool:
        """Every live participant comes to know the outcome, whoever is down."""
        return self.live_participants_know()
