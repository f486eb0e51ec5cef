"""Why commit wait gives external consistency, for any number of leaders and any uncertainty."""

from checker import lemma
from checker.specs.clocks.truetime import TrueTime


@lemma
def commits_are_past(clocks: TrueTime) -> bool:
    return all(stamp < clocks.now for stamp in clocks.committed)
