"""Specs in the global style and in the style of nodes, beside the release and TLC.

Each figure is the CPU time of a whole process, on one thread and with no reduction.
"""

import math
import sys
import tempfile
from functools import partial
from typing import NamedTuple

from tests.benchmarks.beside_release import version
from tests.benchmarks.contenders import Workshop, take_turns, tlc, tlc_jar
from tests.benchmarks.rows import EVERYTHING, HERE

MOST_MB = 500  # the goal for the checker's peak memory
PATIENCE = 300  # seconds after which the checker is stopped
TITLES = {"checker": "Checker", "release": "Release", "tlc": "TLC"}
CONSTANTS = {"procs": "n", "managers": "rms", "acceptors": "accs"}  # where a twin's name differs
# The release tells dicts apart by the order of their keys, so it stores more states of these.
LARGER_IN_RELEASE = {"german_global", "window_global"}


class Workload(NamedTuple):
    """A spec at one size, with the number of its states that are within the constraint.

    `goals` says how many times as fast as each rival the checker should be, and the first rival
    that has run decides. The release is stopped after `patience` seconds.
    """

    name: str
    settings: dict[str, int]
    states: int
    goals: dict[str, int] = {}
    patience: int = 40

    @property
    def spec(self):
        return HERE / "workloads" / f"{self.name}.py"

    @property
    def twin(self):
        """The TLA+ module with the same states. A protocol that is in both styles has only one."""
        protocol = self.name.rpartition("_")[0]
        return protocol if protocol in ("lamport", "paxoscommit") else self.name


TUNED = [
    Workload("paxos_global", {"n": 3, "max_ballot": 1}, 3_921, {"tlc": 2, "release": 6}),
    # Its search for fair cycles comes last, so its time cannot be told from its first states.
    Workload("ewd998_global", {"n": 3}, 1_520_618, {"tlc": 2, "release": 3}, PATIENCE),
    Workload("lamport_global", {"n": 3, "max_clock": 6}, 724_274, {"tlc": 2, "release": 35}),
    Workload(
        "paxoscommit_global",
        {"rms": 2, "accs": 3, "ballots": 2},
        1_321_761,
        {"tlc": 1, "release": 30},
    ),
    Workload("lamport_nodes", {"procs": 3, "max_clock": 6}, 724_274, {"release": 5}, PATIENCE),
    Workload(
        "paxoscommit_nodes",
        {"managers": 2, "acceptors": 3, "ballots": 2},
        1_321_761,
        {"release": 3},
        PATIENCE,
    ),
    Workload("suzuki_global", {"n": 4, "max_requests": 1}, 189_510, {"tlc": 1, "release": 1}),
    Workload("bakery_global", {"n": 3, "max_ticket": 7}, 139_608, {"tlc": 1, "release": 1}),
]
# These were written from the docs alone. They are worth timing only while nobody tunes to them.
UNTUNED = [
    Workload("german_global", {"clients": 3, "values": 7}, 257_067),
    Workload("snapshot_nodes", {"branches": 3, "money": 2, "max_transfers": 1}, 584_370),
    Workload("scholten_nodes", {"workers": 3, "max_sends": 3}, 579_868),
    Workload("window_global", {"window": 3, "link_size": 2, "length": 6}, 717_005),
]


class Cost(NamedTuple):
    """The CPU time and peak memory of a search. If it was stopped, the time is extrapolated."""

    seconds: float
    megabytes: int
    stopped: str | None = None
    has_more_states: bool = False

    @property
    def qualifier(self):
        """The word that goes before a figure that was not measured."""
        if not self.stopped:
            return ""
        return "over " if self.has_more_states else "about "

    def __str__(self):
        if self.stopped:
            return f"{self.qualifier}{self.seconds:,.0f} s, extrapolated from {self.stopped}"
        return f"{self.seconds:.1f} s, {self.megabytes} MB"


def cost_of(workload, states, is_complete, shop, has_more_states=False):
    """The cost of a whole search, from one that found so many states within the constraint."""
    if is_complete:
        if states < workload.states or (states > workload.states and not has_more_states):
            sys.exit(f"{workload.name} had {states:,} states, and not {workload.states:,}.")
        return Cost(shop.cpu_seconds, shop.peak_mb)
    seconds = shop.cpu_seconds * max(1, workload.states / states) if states else math.inf
    stopped = f"{states:,} states in {shop.cpu_seconds:.0f} s and {shop.peak_mb} MB"
    return Cost(seconds, shop.peak_mb, stopped, has_more_states)


def search(name, workload, shop):
    """The states within the constraint that a contender finds, and whether it has finished."""
    if name == "tlc":
        constants = {CONSTANTS.get(key, key): value for key, value in workload.settings.items()}
        return tlc(workload.twin, constants, shop), True
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in workload.settings.items()]
    patience = workload.patience if name == "release" else PATIENCE
    flags += ["--no-reduce", "--threads=1", f"--timeout={patience}"]
    environment = version(name).environment
    result = shop.check(workload.spec, *flags, environment=environment, or_status=3)
    # A bound can leave liveness inconclusive, so the verdict does not tell who was stopped.
    return result["states"] - result["constrained"], result["complete"]


def measure(name, workload):
    with tempfile.TemporaryDirectory() as folder:
        shop = Workshop(folder)
        has_more_states = name == "release" and workload.name in LARGER_IN_RELEASE
        cost = cost_of(workload, *search(name, workload, shop), shop, has_more_states)
    print(f"{workload.name}, {name}: {cost}", file=sys.stderr)
    return cost


def lead(costs, rival):
    """How many times as fast as a rival the checker was, as a table shows it."""
    ours, theirs = costs["checker"], costs[rival]
    return f"{ours.qualifier or theirs.qualifier}{theirs.seconds / ours.seconds:.2f}"


def goal_cells(workload, costs):
    """The goal, and whether it is met. The second is empty if a run that it needs is missing."""
    rival = next((name for name in workload.goals if name in costs), "release")
    times = workload.goals[rival]
    goal = f"{TITLES[rival]} / checker {times}, {MOST_MB} MB"
    if not costs.keys() >= {"checker", rival}:
        return goal, ""
    ours = costs["checker"]
    is_quick = not ours.stopped and ours.seconds * times <= costs[rival].seconds
    return goal, "yes" if is_quick and ours.megabytes < MOST_MB else "no"


def table(repeat, selection=EVERYTHING, workloads=TUNED):
    names = selection.contenders("checker", "release", *["tlc"] * bool(tlc_jar()))
    rivals = names[1:] if "checker" in names else []
    has_goals, rows = all(each.goals for each in workloads), []
    for workload in (each for each in workloads if selection.has_row(each.name)):
        entrants = [partial(measure, name, workload) for name in names]
        costs = dict(zip(names, take_turns(repeat, entrants), strict=True))
        row = [f"`{workload.name}`", f"{workload.states:,}", *map(str, costs.values())]
        row += [lead(costs, rival) for rival in rivals]
        rows.append([*row, *goal_cells(workload, costs)] if has_goals else row)
    headers = ["Spec", "States", *map(TITLES.get, names)]
    headers += [f"{TITLES[rival]} / checker" for rival in rivals]
    return headers + ["Goal", "Met"] * has_goals, rows


def untuned_table(repeat, selection=EVERYTHING):
    return table(repeat, selection, UNTUNED)
