"""The checker beside SPIN and Rumur. The peers' times include compiling their models."""

import statistics
import sys
from functools import partial

from tests.benchmarks.contenders import clock, ours, require_peers, rumur, spin, start_up_mb
from tests.benchmarks.rows import read_rows

CONTENDERS = {"checker": ours, "SPIN": spin, "Rumur": rumur}
PEERS, THREADS = ("SPIN", "Rumur"), (1, 2)


def measure(name, threads, row):
    """Seconds from the model's text to the verdict, and peak megabytes."""
    job = partial(CONTENDERS[name], row, threads)
    seconds, megabytes, states = clock(f"{row}, {name} on {threads}", job)
    if states != row.states:
        sys.exit(f"{name} found {states:,} states in {row}, not {row.states:,}.")
    return seconds, megabytes


def compare(row, repeat):
    """Each entrant's median. After the first round, a peer runs at its better thread count only."""
    runs = {(name, n): [measure(name, n, row)] for name in CONTENDERS for n in THREADS}
    for name in PEERS:
        del runs[max(((name, n) for n in THREADS), key=runs.get)]
    for _ in range(repeat - 1):  # taking turns spreads the machine's slow spells over all
        for entrant, results in runs.items():
            results.append(measure(*entrant, row))
    return {entrant: statistics.median_low(results) for entrant, results in runs.items()}


def table(repeat, size="large"):
    require_peers()
    rows, leads, base = [], [], start_up_mb()
    for row in (each for each in read_rows() if each.size == size):
        results = compare(row, repeat)
        (one, _), (two, megabytes) = results["checker", 1], results["checker", 2]
        peers = {entrant: result for entrant, result in results.items() if entrant[0] in PEERS}
        leads.append(min(peers.values())[0] / min(one, two))
        cells = [f"{seconds:.1f} s on {n}, {mb} MB" for (_, n), (seconds, mb) in peers.items()]
        each = (megabytes - base) * 2**20 / row.states
        own = f"{one:.1f} s", f"{two:.1f} s, {megabytes} MB", f"{one / two:.2f}", f"{each:.0f}"
        rows.append([str(row), f"{row.states:,}", *own, *cells, f"{leads[-1]:.2f}"])
    rows.append(["geometric mean", *[""] * 7, f"{statistics.geometric_mean(leads):.2f}"])
    own = "One thread", "Two threads", "One / two", "Bytes a state"
    return ["Model", "States", *own, *PEERS, "Faster peer / checker"], rows
