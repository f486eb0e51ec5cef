"""Raft implements one log, to which entries are only ever appended."""

from checker import Role, Spec, action, bug, refines, role, shared
from checker.specs.consensus.raft import AlwaysTruncates, CommitsAnyTerm, Entry, Figure8Bounds
from checker.specs.consensus.raft import Raft, VoteNotOnDisk


class AppendOnlyLog(Spec):
    """A log that grows by some entries at a time. The settings are those of `raft`."""

    terms: int = 2
    entries: int = 1
    log: list[Entry] = shared([])

    @action
    def append(self) -> None:
        for _ in range(self.choose(range(1, self.entries - len(self.log) + 1))):
            term = self.choose(range(self.log[-1].term if self.log else 1, self.terms + 1))
            self.log.append(Entry(term, self.choose(range(1, self.entries + 1))))


class RaftRefinement(Raft):
    """Raft, with the claim that it refines an append-only log.

    Assumes what `raft` does.

    An exhaustive check is still practical with --terms 3, --entries 2 or --crashes 1.
    """

    @refines
    def append_only_log(self, abstract: AppendOnlyLog) -> None:
        """What has been committed, as the servers that have applied it hold it now, only grows."""
        held = [
            server.log[: max(record.log_index for record in server.applied)]
            for server in self.servers
            if server.applied
        ]
        abstract.log = max(held, key=lambda log: (len(log), log), default=[])


ONLY = "append_only_log"


@bug(RaftRefinement, "forget-vote", properties=ONLY, terms=1, entries=2, crashes=1)
class RivalLeaders(VoteNotOnDisk):
    """The vote is not on disk, so two leaders of one term commit different commands."""

    def client_request(self) -> None:
        """Take either of two commands. In `raft`, rival leaders would make equal entries."""
        super().client_request()
        self.log[-1] = Entry(self.current_term, self.choose([1, 2]))


bug(RaftRefinement, "truncate-on-late-append", properties=ONLY)(AlwaysTruncates)
FIGURE_8 = {"terms": 4, "entries": 2, "network": "fifo", "capacity": 1}


@bug(RaftRefinement, "commit-old-term", properties=ONLY, settings=FIGURE_8)
class OverwritesCommitted(Figure8Bounds, RaftRefinement):
    """A leader commits an entry of an earlier term because a majority has it, as in Figure 8."""

    servers: Role[CommitsAnyTerm] = role(3, "Nodes that each keep a copy of the log.")
