"""Simulations with known answers, and the cost of a step as the nodes grow."""

import json
import statistics
import sys

from tests.benchmarks.contenders import clock

MODES = "--sweep nodes=10,100,1000 --sweep mode=push,pull,push-pull"
CASES = [
    ("rumor --nodes 1000 --k 1", "residue"),
    ("rumor --nodes 1000 --k 2", "residue"),
    ("chord-lookup --bits 11 --sweep nodes=8,32,128,512,1024 --runs 1000", "hops"),
    ("chord-lookup --bits 11 --sweep nodes=8,32,128,512,1024 --runs 50 --no-fingers", "hops"),
    ("swim --sweep members=10,100,1000 --runs 2", "messages_per_member_and_period"),
    (f"anti-entropy {MODES} --loss 0 --runs 10", "time_to_converge"),
    ("paxos --acceptors 9 --bug ignore-reported-value --weights equal", None),
]


def simulated(flags, repeat):
    command = [sys.executable, "-m", "checker", "simulate", *flags.split(), "--json"]
    status = 1 if "--bug" in flags else 3
    runs = [clock(flags, lambda shop: shop.run(*command, status=status)) for _ in range(repeat)]
    return statistics.median(seconds for seconds, _, _ in runs), json.loads(runs[0][2])


def table(repeat):
    rows = []
    for flags, name in CASES:
        seconds, result = simulated(flags, repeat)
        measures = (x for point in result["points"] for x in point["measures"] if x["name"] == name)
        means = ", ".join(f"{each['mean']:.3g}" for each in measures)
        found = f"`{name}` {means}" if name else f"violated in run {result['runs']}"
        rows.append([f"`{flags}`", found, f"{seconds:.1f} s"])
    return ["Simulation", "Means", "Time"], rows


def steps_table(repeat, sizes=(100, 1_000, 10_000)):
    rows, least = [], None
    for size in sizes:
        flags = f"rumor --nodes {size} --k 2 --runs {30_000 // size} --threads 1"
        seconds, result = simulated(flags, repeat)
        steps = sum(step["fired"] for step in result["steps"])
        least = least or seconds / steps
        each = f"{seconds / steps * 1e6:.0f} µs", f"{seconds / steps / least:.2f}"
        rows.append([f"{size:,}", f"{steps:,}", *each])
    return ["Nodes", "Steps", "A step", "Beside the smallest"], rows
