"""What anti-entropy adds to the lemmas of the database, for any number of sites and updates."""

from checker import lemma
from checker.specs.gossip.anti_entropy import AntiEntropy, Call, Reply
from checker.specs.gossip.database_lemmas import is_real


@lemma(uses=["history_has_every_update", "entry_is_real_and_newest"])
def pushed_are_real(database: AntiEntropy) -> bool:
    entries = [each.msg.pushed for each in database.in_flight(Call)]
    return all(entry is None or is_real(database, entry) for entry in entries)


@lemma(uses=["history_has_every_update", "entry_is_real_and_newest", "pushed_are_real"])
def pulled_are_real(database: AntiEntropy) -> bool:
    entries = [each.msg.pulled for each in database.in_flight(Reply)]
    return all(entry is None or is_real(database, entry) for entry in entries)
