"""Models that take much memory, or that only a reduction brings within reach."""

import statistics

from tests.benchmarks.contenders import clock, start_up_mb
from tests.benchmarks.rows import HERE

CASES = [
    (HERE / "paxos.py", "--acceptors 3 --proposers 3 --no-reduce"),
    ("paxos", "--acceptors 5 --max-depth 99"),  # a depth limit leaves only symmetry
    ("paxos", "--acceptors 7 --proposers 3"),
    (HERE / "workloads" / "raft.py", "--terms 3 --entries 2"),
]


def measure(spec, flags):
    seconds, megabytes, result = clock(flags, lambda shop: shop.check(spec, *flags.split()))
    return seconds, megabytes, result["states"]


def table(repeat, cases=CASES):
    rows, base = [], start_up_mb()
    for spec, flags in cases:
        seconds, megabytes, states = statistics.median_low(
            measure(spec, flags) for _ in range(repeat)
        )
        each = f"{(megabytes - base) * 2**20 / states:.0f}" if states > 10**6 else ""
        name = getattr(spec, "name", spec)
        rows.append(
            [f"`{name} {flags}`", f"{states:,}", f"{seconds:.1f} s", f"{megabytes} MB", each]
        )
    return ["Spec", "States", "Time", "Peak", "Bytes a state"], rows
