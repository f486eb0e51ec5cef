"""Why a site goes through its stages in order, for any number of sites."""

from checker import lemma
from checker.specs.gossip.rumor import Reply, Rumor, Tell


@lemma
def callers_have_heard(rumor: Rumor) -> bool:
    tellers = all(rumor.nodes[each.sender].has_heard() for each in rumor.in_flight(Tell))
    return tellers and all(rumor.nodes[each.to].has_heard() for each in rumor.in_flight(Reply))
