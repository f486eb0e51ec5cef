"""The checker beside its release, both with default settings."""

import compileall
import runpy
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.contenders import ENVIRONMENT, attempt, compile_kernel, take_turns
from tests.benchmarks.rows import HERE

RELEASE = "86a6e84"
YARDSTICK = "paxos --acceptors 5"  # The release's time for this check is called T.
PATIENCE = 4  # A check is stopped after this many times T.


class Goal(NamedTuple):
    """A check should take at most T / `divisor`, and store at most `states` if that is given."""

    check: str
    divisor: int
    states: int | None = None

    def is_met(self, outcome, yardstick):
        is_quick = not outcome.over and outcome.seconds <= yardstick / self.divisor
        return is_quick and (self.states is None or outcome.states <= self.states)

    def __str__(self):
        time = "T" if self.divisor == 1 else f"T/{self.divisor}"
        return f"{time}, {self.states:,} states" if self.states else time


GOALS = [
    Goal("paxos --acceptors 5", 15, 6_500),
    Goal("paxos --acceptors 7", 4, 60_000),
    Goal("paxos --retries 2", 4, 420_000),
    Goal("paxos --acceptors 5 --proposers 3", 2, 650_000),
    Goal("raft.py --terms 2", 8),
    Goal("echo_broadcast.py", 8),
    Goal("raft.py --terms 2 --entries 2", 1),
    Goal("raft.py --terms 3", 1),
    Goal("abd.py --ops 3", 2),
]


class Version(NamedTuple):
    """A version of the checker, and the environment in which Python imports it."""

    name: str
    environment: dict[str, str]

    def check(self, line, limit=None):
        """The outcome of one whole process. A file that the line names is one of the workloads."""
        spec, *flags = line.split()
        spec = HERE / "workloads" / spec if spec.endswith(".py") else spec

        def job(shop):
            return shop.check(spec, *flags, environment=self.environment)["states"]

        return attempt(f"{line}, {self.name}", job, limit)

    def warm(self):
        """Fills the caches of bytecode and machine code, for the searches of states and cycles."""
        for spec in "paxos", "token-ring":
            self.check(spec)
        return self


@cache
def release_folder():
    """A temporary folder with the release's code, which lasts until the benchmark ends."""
    folder = tempfile.TemporaryDirectory()
    archive = Path(folder.name, "release.tar")
    command = ["git", "archive", f"--output={archive}", RELEASE, "checker", "specs"]
    subprocess.run(command, cwd=HERE.parents[1], check=True)
    subprocess.run(["tar", "-xf", archive], cwd=folder.name, check=True)
    compileall.compile_dir(folder.name, quiet=1)
    return folder


def cold_version(name):
    """The version that is called "checker" or "release", which may have yet to compile."""
    path = {"PYTHONPATH": release_folder().name} if name == "release" else {}
    return Version(name, ENVIRONMENT | path)


@cache
def version(name):
    """The version of this name, ready to be timed."""
    compile_kernel()
    return cold_version(name).warm()


def versions():
    return version("checker"), version("release")


def reductions_table(repeat, goals=GOALS, yardstick=YARDSTICK):
    ours, release = versions()
    [base] = take_turns(repeat, [partial(release.check, yardstick)])
    checks = [partial(ours.check, goal.check, PATIENCE * base.seconds) for goal in goals]
    rows = [[f"T: the release's `{yardstick}`", *base.cells, "1.000", "", ""]]
    for goal, outcome in zip(goals, take_turns(repeat, checks), strict=True):
        ratio = f"over {PATIENCE}" if outcome.over else f"{outcome.seconds / base.seconds:.3f}"
        met = "yes" if goal.is_met(outcome, base.seconds) else "no"
        rows.append([f"`{goal.check}`", *outcome.cells, ratio, str(goal), met])
    return ["Check", "States", "Time", "Time / T", "Goal", "Met"], rows


def shared_library():
    """The names of the library's specs that the release has too."""
    folders = HERE.parents[1], release_folder().name
    now, then = (runpy.run_path(Path(x, "specs", "__init__.py"))["LIBRARY"] for x in folders)
    return [name for name in now if name in then]


def library_table(repeat, names=None):
    rows = []
    for name in names or shared_library():
        ours, release = take_turns(repeat, [partial(each.check, name) for each in versions()])
        ratio = f"{ours.seconds / release.seconds:.2f}"
        rows.append([f"`{name}`", *ours.cells, *release.cells, ratio])
    return ["Spec", "States", "Time", "Release's states", "Release's time", "Time / release"], rows
