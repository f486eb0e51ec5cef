"""Why two-phase commit is safe for any number of participants and crashes."""

from checker import lemma
from checker.specs.consensus.two_phase_commit import Decision, Participant, TwoPhaseCommit, Vote


@lemma(uses=[])
def yes_voters_are_prepared(site: Participant) -> bool:
    return site.is_prepared == (site.id in site.spec.yes_voters)


@lemma(uses=["yes_voters_are_prepared"])
def yes_votes_are_real(commit: TwoPhaseCommit) -> bool:
    sent = all(each.sender in commit.yes_voters for each in commit.in_flight(Vote) if each.msg.yes)
    return sent and commit.coordinator[0].yes_votes <= commit.yes_voters


@lemma(uses=[])
def decisions_are_logged(commit: TwoPhaseCommit) -> bool:
    outcome = commit.coordinator[0].outcome
    return all(each.msg.outcome == outcome for each in commit.in_flight(Decision))


@lemma(uses=["decisions_are_logged"])
def prepared_sites_follow(site: Participant) -> bool:
    """After a yes, the only outcome that a participant can have is the coordinator's."""
    return not site.is_prepared or site.outcome in (None, site.spec.coordinator[0].outcome)
