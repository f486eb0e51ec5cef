"""What a user waits for when there is little to search: a first run, and models of a large size."""

import statistics
import tempfile
import time
from functools import partial

import psutil

from tests.benchmarks.beside_release import cold_version, version
from tests.benchmarks.contenders import compile_kernel, take_turns
from tests.benchmarks.rows import EVERYTHING

YARDSTICK = "paxos"
CACHE_VARIABLES = {"checker": "CHECKER_CACHE_DIR", "release": "NUMBA_CACHE_DIR"}
FIRST_RUN_GOAL, SIZE_GOAL = 3, 10  # times a warm check of the yardstick
PATIENCE = 25  # seconds after which a check of a large size is stopped
SIZES = ["ring.py", "many_nodes.py", "chain.py"]


def first_and_second_run(name):
    """The seconds of a run with an empty cache, until its kernel is compiled, and of a warm run."""
    with tempfile.TemporaryDirectory() as folder:
        cold = cold_version(name)
        cold = cold._replace(environment=cold.environment | {CACHE_VARIABLES[name]: folder})
        started = time.perf_counter()
        first = cold.check(YARDSTICK)
        if name == "checker":
            compile_kernel(cold.environment)
        compiled = time.perf_counter() - started
        wait_for_compilers(folder)
        return first.seconds, compiled, cold.check(YARDSTICK).seconds


def wait_for_compilers(folder):
    """Waits for the processes that work in this cache, which end a little after it is filled."""
    processes = psutil.process_iter(["cmdline"])
    compilers = [each for each in processes if folder in " ".join(each.info["cmdline"] or ())]
    psutil.wait_procs(compilers, timeout=5)


def first_run_table(repeat, selection=EVERYTHING):
    names, rows = selection.contenders(*CACHE_VARIABLES), []
    rounds = [[first_and_second_run(name) for name in names] for _ in range(repeat)]
    for name, runs in zip(names, zip(*rounds, strict=True), strict=True):
        first, compiled, warm = map(statistics.median_low, zip(*runs, strict=True))
        row = [name, f"{first:.2f} s", f"{warm:.2f} s", f"{first / warm:.1f}", f"{compiled:.0f} s"]
        met = "yes" if first <= FIRST_RUN_GOAL * warm else "no"
        rows.append(row + ([str(FIRST_RUN_GOAL), met] if name == "checker" else ["", ""]))
    times = "First run", "Warm run", "First / warm", "Compiled after"
    return [f"`check {YARDSTICK}`", *times, "Goal", "Met"], rows


def sizes_table(repeat, selection=EVERYTHING, sizes=SIZES):
    names = selection.contenders("checker", "release")
    [base] = take_turns(repeat, [partial(version("checker").check, YARDSTICK)])
    headers = ["Check"]
    rows = [[f"W: a warm `{YARDSTICK}`"]]
    if "checker" in names:
        headers += ["States", "Time", "Time / W", "Goal", "Met"]
        rows[0] += [*base.cells, "1.0", "", ""]
    if "release" in names:
        headers += ["Release's states", "Release's time"]
        rows[0] += ["", ""]
    for line in filter(selection.has_row, sizes):
        entrants = [partial(version(name).check, line, PATIENCE) for name in names]
        rows.append([f"`{line}`"])
        for name, outcome in zip(names, take_turns(repeat, entrants), strict=True):
            rows[-1] += [*outcome.cells, *(size_goal(outcome, base) if name == "checker" else ())]
    return headers, rows


def size_goal(outcome, base):
    """The ratio of a check's time to the yardstick's, the goal for it, and whether that is met."""
    ratio = outcome.seconds / base.seconds
    met = "yes" if ratio <= SIZE_GOAL and not outcome.over else "no"
    return "over " * bool(outcome.over) + f"{ratio:.1f}", str(SIZE_GOAL), met
