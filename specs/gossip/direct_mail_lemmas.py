"""What direct mail adds to the lemmas of the database, for any number of sites and updates."""

from checker import lemma
from checker.specs.gossip.database_lemmas import is_real
from checker.specs.gossip.direct_mail import DirectMail, Mail


@lemma(uses=["history_has_every_update"])
def mail_is_real(database: DirectMail) -> bool:
    return all(is_real(database, each.msg.entry) for each in database.in_flight(Mail))
