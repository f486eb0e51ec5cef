"""The time to a verdict beside SPIN and Rumur, when each tool uses its own reductions.

The sizes are the most managers, acceptors and requests with which the better peer finishes within
the limit. With five acceptors, it does so only if no message is lost. The peers' times include
compiling their models.

Rumur has the managers of twophase and the acceptors of paxos as scalarsets. Ricart is not
symmetric, because the order of the nodes' ids breaks ties between stamps.

SPIN reduces only where every step that a process could take next is local, or uses a channel
that is ready and that has one reader and one writer. Twophase is laid out for that. In the other
two a node listens on several channels at once. With a process for each node, SPIN saved no states
of paxos A=4 P=2 L=0 and 0.4% of ricart N=3 K=4, and its states were many times as large. So those
two keep their packed models.
"""

import statistics
from functools import partial
from typing import NamedTuple

from tests.benchmarks.contenders import attempt, require_peers, rumur, sorted_by_time, spin
from tests.benchmarks.contenders import take_turns
from tests.benchmarks.rows import Row

LIMIT = 60
TOO_MANY = 60_000_000  # This sizes the table of a peer that cannot finish.
PEERS = {"SPIN": (spin, 1), "Rumur": (rumur, 2)}  # These are its search and its threads.
SOURCES = {
    "twophase": {"SPIN": "twophase-processes.pml", "Rumur": "twophase-scalarset.m"},
    "paxos": {"SPIN": "paxos.pml", "Rumur": "paxos-scalarset.m"},
    "ricart": {"SPIN": "ricart.pml", "Rumur": "ricart.m"},
}


class Case(NamedTuple):
    """A model at one size, with the states for which each peer's table is sized."""

    model: str
    constants: dict[str, int]
    states: dict[str, int]

    def row(self, name=None):
        return Row(self.model, self.constants, self.states.get(name, TOO_MANY))


CASES = [
    Case("twophase", {"N": 36}, {"Rumur": 758_574}),
    Case("paxos", {"A": 5, "P": 2, "L": 0}, {"Rumur": 6_319_231}),
    Case("ricart", {"N": 3, "K": 14}, {"SPIN": 77_240_073, "Rumur": 77_240_073}),
]


def ours(case):
    row = case.row()
    return attempt(f"{row}, checker", lambda shop: shop.check(row.spec, *row.flags)["states"])


def peer(name, case, limit):
    (search, threads), row = PEERS[name], case.row(name)
    job = partial(search, row, threads, source=SOURCES[case.model][name], reduce=True)
    return attempt(f"{row}, {name}", job, limit)


def table(repeat, cases=CASES, limit=LIMIT):
    """Where no peer finishes, the limit stands for its time, and the ratio is a lower bound."""
    require_peers()
    rows, leads, is_any_bound = [], [], False
    for case in cases:
        entrants = [partial(ours, case), *(partial(peer, name, case, limit) for name in PEERS)]
        own, *peers = take_turns(repeat, entrants)
        best = sorted_by_time(peers)[0]
        leads.append(best.seconds / own.seconds)
        is_any_bound |= bool(best.over)
        cells = [cell for outcome in (own, *peers) for cell in outcome.cells]
        rows.append([str(case.row()), *cells, _ratio(leads[-1], best.over)])
    headers = [cell for name in ("Checker", *PEERS) for cell in (f"{name}'s states", name)]
    mean = _ratio(statistics.geometric_mean(leads), is_any_bound)
    rows.append(["geometric mean", *[""] * len(headers), mean])
    return ["Model", *headers, "Faster peer / checker"], rows


def _ratio(value, is_bound):
    return f"over {value:.1f}" if is_bound else f"{value:.1f}"
