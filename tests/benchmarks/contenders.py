"""Checks one row with one checker, and returns the states that it found.

Each peer gets the flags that were fastest for it, and a table sized for the row in advance.
"""

import json
import math
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.rows import HERE

PEERS, TLA = HERE / "peers", HERE / "tla"
CC = ["cc", "-O3", "-march=native", "-w"]
SPIN_GB = 8
# An installed package has its bytecode.
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
# Commands run in a scratch folder, where Python could otherwise find another clone's checker.
ENVIRONMENT["PYTHONPATH"] = str(HERE.parents[1])
CHECKER = sys.executable, "-m", "checker"


class OverLimit(Exception):
    """A job was stopped at a limit. The message is the limit, such as "60 s"."""


class Workshop:
    """A scratch folder in which commands run. It keeps their CPU time and their peak memory.

    If there is a limit, the commands have that many seconds together.
    """

    def __init__(self, folder, limit=None):
        self.folder = Path(folder)
        self.limit = limit
        self.opened = time.perf_counter()
        self.peak_mb = self.cpu_seconds = 0

    @property
    def seconds(self):
        return time.perf_counter() - self.opened

    def run(self, *command, status=0, or_status=None, environment=ENVIRONMENT):
        with tempfile.TemporaryFile("w+") as output:
            child = subprocess.Popen(command, cwd=self.folder, stdout=output, env=environment)
            with self._stopping_at_limit(child):
                _, ending, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(ending)
            output.seek(0)
            text = output.read()
        if self.limit and self.seconds >= self.limit:
            raise OverLimit(f"{self.limit:.0f} s")
        if status is not None and child.returncode not in (status, or_status):
            sys.exit(f"{text[-2000:]}\n{command[0]} ended with status {child.returncode}")
        self.cpu_seconds += usage.ru_utime + usage.ru_stime
        self.peak_mb = max(
            self.peak_mb, usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)
        )
        return text

    def check(self, *arguments, **options):
        return json.loads(self.run(*CHECKER, "check", *arguments, "--json", **options))

    @contextmanager
    def _stopping_at_limit(self, child):
        def stop():  # Popen.kill could reap the child, and its memory use would then be lost.
            with suppress(ProcessLookupError):
                os.kill(child.pid, signal.SIGKILL)

        timer = threading.Timer((self.limit or 0) - self.seconds, stop)
        if self.limit:
            timer.start()
        try:
            yield
        finally:
            timer.cancel()


class Outcome(NamedTuple):
    """The time and states of a search, or else the limit that stopped it."""

    seconds: float
    states: int | None = None
    over: str | None = None

    @property
    def cells(self):
        """The states and the time, as a table shows them."""
        if self.over:
            return "", f"over {self.over}"
        return f"{self.states:,}", f"{self.seconds:.1f} s"


def clock(title, job, limit=None):
    """The seconds and peak megabytes that a job takes in a new workshop, and what it returns."""
    with tempfile.TemporaryDirectory() as folder:
        shop = Workshop(folder, limit)
        returned = job(shop)
        seconds = shop.seconds
    print(f"{title}: {seconds:.1f} s", file=sys.stderr)
    return seconds, shop.peak_mb, returned


def attempt(title, job, limit=None):
    """The outcome of a job that returns its states. One that is stopped counts the whole limit."""
    try:
        seconds, _, states = clock(title, job, limit)
    except OverLimit as error:
        print(f"{title}: over {error}", file=sys.stderr)
        return Outcome(limit, over=str(error))
    return Outcome(seconds, states)


def take_turns(repeat, entrants):
    """The median outcome of each entrant, which is a function that makes one attempt."""
    rounds = [[entrant() for entrant in entrants] for _ in range(repeat)]
    return [sorted_by_time(runs)[(repeat - 1) // 2] for runs in zip(*rounds, strict=True)]


def sorted_by_time(outcomes):
    return sorted(outcomes, key=lambda outcome: outcome.seconds)


def compile_kernel(environment=ENVIRONMENT):
    """Waits until the kernel is compiled, so that no compiler competes with what is timed next."""
    subprocess.run([*CHECKER, "--compile"], env=environment, stdout=subprocess.DEVNULL, check=True)


def require_peers():
    if missing := [tool for tool in ("spin", "rumur", "cc") if not shutil.which(tool)]:
        sys.exit(f"Not found: {', '.join(missing)}. On Debian: apt-get install spin rumur gcc")


def start_up_mb():
    return clock("start-up", lambda shop: shop.check("token-ring", "--property=one_token"))[1]


def ours(row, threads, shop):
    return shop.check(row.spec, *row.flags, "--no-reduce", f"--threads={threads}")["states"]


def spin(row, threads, shop, source=None, reduce=False):
    source = source or f"{row.model}.pml"
    for name in source, "each.h":
        shutil.copy(PEERS / name, shop.folder)
    shop.run("spin", *(f"-D{k}={v}" for k, v in row.constants.items()), "-a", source)
    flags = ["-DSAFETY", "-DNOFAIR", "-DNOBOUNDCHECK", f"-DMEMLIM={SPIN_GB * 1000}"]
    flags += [] if reduce else ["-DNOREDUCE"]
    search = ["./pan", "-E", "-n", f"-w{_bits(2 * row.states)}"]
    if threads == 1:
        flags += ["-DNOCOMP"]
    else:  # without NO_HC it would keep only hashes
        flags += ["-DBFS_PAR", "-DNO_HC", "-DVECTORSZ=128"]
        search += [f"-u{threads}"]
    shop.run(*CC, *flags, "-o", "pan", "pan.c")
    output = shop.run(*search)
    if "reached -DMEMLIM bound" in output:
        raise OverLimit(f"{SPIN_GB} GB")
    # A search that was cut short also reports no errors.
    complete = r"\A(?!.*(?:not completed|too small))"
    return _count(complete + r".*errors: 0\s+(\d+) states, stored", output)


def rumur(row, threads, shop, source=None, reduce=False):
    source = source or f"{row.model}.m"
    constants = "".join(f"const {name}: {value};\n" for name, value in row.constants.items())
    (shop.folder / "model.m").write_text(constants + (PEERS / source).read_text())
    unwanted = ["deadlock-detection", "counterexample-trace", "scalarset-schedules", "colour"]
    generate = ["rumur", f"--threads={threads}", "--value-type=int32_t", "-o", "model.c", "model.m"]
    generate += [f"--{feature}=off" for feature in unwanted]
    # On these models the heuristic stores as few states as trying every permutation does.
    generate += [f"--symmetry-reduction={'heuristic' if reduce else 'off'}"]
    # Its capacity is in bytes and depends on the size of a state, which a first pass reveals.
    shop.run(*generate)
    bits = _count(r"STATE_SIZE_BITS = (\d+)", (shop.folder / "model.c").read_text())
    slots = 1 << _bits(row.states / 0.74)  # it would grow at 75% full
    shop.run(*generate, f"--set-capacity={slots * 8 * math.ceil(bits / 8)}")
    # Inlining its field accessors makes the search up to three times as fast.
    flags = ["-std=c11", "-flto", "-fwhole-program", "-finline-limit=100000"]
    flags += ["--param=inline-unit-growth=10000", "--param=large-function-growth=10000"]
    flags += ["--param=max-completely-peeled-insns=100000"]
    flags += ["-mcx16"] if platform.machine() == "x86_64" else []
    shop.run(*CC, *flags, "-o", "model", "model.c", "-lpthread", "-latomic")
    return _count(r"No error found.*?(\d+) states, \d+ rules fired", shop.run("./model"))


def tlc_jar():
    """The jar that the environment variable TLA2TOOLS names, if it is set."""
    jar = os.environ.get("TLA2TOOLS")
    return Path(jar).absolute() if jar else None


def tlc(module, constants, shop):
    shutil.copy(TLA / f"{module}.tla", shop.folder)
    values = "".join(f"CONSTANT {name} = {value}\n" for name, value in constants.items())
    (shop.folder / f"{module}.cfg").write_text((TLA / f"{module}.cfg").read_text() + values)
    # With a small young generation, Java does not spend a quarter of its CPU time on page faults.
    java = "java", "-XX:+UseSerialGC", "-Xmn64m", "-cp", tlc_jar(), "tlc2.TLC"
    # Like the checker, it ignores deadlock here and searches for fair cycles once, at the end.
    output = shop.run(*java, "-workers", "1", "-deadlock", "-lncheck", "final", module)
    return _count(r"No error has been found.*?(\d+) distinct states found", output)


def _bits(slots):
    return max(16, math.ceil(math.log2(slots)))


def _count(pattern, output):
    found = re.search(pattern, output, re.DOTALL)
    return int(found[1]) if found else sys.exit(f"{output[-2000:]}\nThe search did not finish.")
