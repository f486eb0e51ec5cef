"""Why no site goes back to an old value, provided that messages carry only real entries."""

from checker import goal, lemma
from checker.specs.gossip.database import Database, Entry, Replica


def is_real(database: Database, entry: Entry) -> bool:
    """Whether the update with this stamp has happened, and left this value."""
    return 0 <= entry.stamp <= database.now and database.history[entry.stamp] == entry.value


@lemma(uses=[])
def history_has_every_update(database: Database) -> bool:
    return len(database.history) == database.now + 1


# It names no lemmas, because it rests on one about messages, which each protocol has to supply.
@lemma
def entry_is_real_and_newest(site: Replica[Database]) -> bool:
    return is_real(site.spec, site.entry) and site.entry.stamp == site.newest


goal(Database, "never_goes_back", follows_from=["entry_is_real_and_newest"])
