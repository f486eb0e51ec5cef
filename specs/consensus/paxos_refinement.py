"""Paxos implements consensus, as in Lamport's TLA+ modules Consensus, Voting and Paxos."""

from checker import Node, Role, Spec, action, bug, refines, role, shared
from checker.specs.consensus.paxos import Paxos
from checker.specs.consensus.paxos_bugs import AcceptDoesNotRaisePromise, CountsDuplicatePromises
from checker.specs.consensus.paxos_bugs import IgnoresReportedValue, PromiseNotOnDisk
from checker.specs.consensus.paxos_bugs import ProposesEmptyValue, SmallQuorum


class Consensus(Spec):
    """One of the proposers' values is chosen, once and for all."""

    proposers: Role[Node] = role(2)
    chosen: set[str] = shared(set())

    @action
    def decide(self) -> None:
        self.require(not self.chosen)
        self.chosen = {f"v{self.choose(self.proposers.ids).index}"}


class PaxosRefinement(Paxos):
    """Paxos, with the claim that it refines a spec of consensus.

    Assumes what `paxos` does.

    An exhaustive check is still practical with --crashes 1, --acceptors 5 or --retries 1.
    """

    @refines
    def consensus(self, abstract: Consensus) -> None:
        """The values that a majority has accepted under one number behave as in Consensus."""
        abstract.chosen = {proposal.value for proposal in self.chosen()}


# A learner's mistake is not among these, since the mapping does not look at learners.
for name, variant, needs in (
    ("ignore-reported-value", IgnoresReportedValue, {}),
    ("small-quorum", SmallQuorum, {}),
    ("forget-on-crash", PromiseNotOnDisk, {"crashes": 1}),
    ("count-duplicates", CountsDuplicatePromises, {"network": "duplicating"}),
    ("accept-keeps-promise", AcceptDoesNotRaisePromise, {"retries": 1}),
    ("propose-empty-value", ProposesEmptyValue, {}),
):
    bug(PaxosRefinement, name, properties="consensus", settings=needs)(variant)
