"""The time to find a bug in a model that is too large to finish."""

import json
import statistics

from checker.catalog import catalog
from checker.language.declare import FieldKind
from checker.language.errors import SpecError
from checker.language.settings import as_typed
from checker.language.system import System
from checker.loader import load_spec
from tests.benchmarks.beside_release import YARDSTICK, version
from tests.benchmarks.contenders import CHECKER, clock
from tests.benchmarks.rows import EVERYTHING, HERE

LIMIT = 3  # seconds
SEARCHES = {
    "hunt": ["check", "--search", "hunt"],
    "bfs": ["check"],
    "simulate": ["simulate", "--runs", "10000000", "--weights", "varied"],
}


def doubled(name, bug):
    """The flags that double each role of a bug's model, as far as the spec allows that."""
    spec = load_spec(name)
    usual, sizes = System(spec, {}, bug), {}
    for setting in usual.settings.values():
        for size in range(2 * usual.values[setting.name], 0, -1) if _is_role(setting) else ():
            try:
                System(spec, sizes | {setting.name: size}, bug)
            except SpecError:
                continue
            sizes[setting.name] = size
            break
    return [word for role, size in sizes.items() for word in ("--set", f"{role}={as_typed(size)}")]


def _is_role(setting):
    return setting.kind is FieldKind.ROLE


def seconds_to_find(search, model, limit=LIMIT):
    """The time of the whole command, or else why it shows no failing run."""
    command = [*CHECKER, *SEARCHES[search], *model, "--timeout", str(limit), "--json"]

    def job(shop):
        return json.loads(shop.run(*command, status=None))

    seconds, _, result = clock(" ".join([search, *model]), job)
    if result["verdict"] != "violated":
        return result["verdict"]
    kinds = {each["name"]: each["kind"] for each in result["properties"]}
    return "no witness" if kinds[result["counterexample"]["property"]] == "witness" else seconds


def _cell(outcome):
    return outcome if isinstance(outcome, str) else f"{outcome:.1f} s"


def table(repeat, selection=EVERYTHING):
    """Each library bug once, and a summary. A bug that is not found counts as twice the limit."""
    bugs = [(entry.name, bug.name) for entry in catalog() for bug in entry.bugs]
    found = {
        f"{name} {bug}": [
            seconds_to_find(search, [name, "--bug", bug, *doubled(name, bug)])
            for search in SEARCHES
        ]
        for name, bug in bugs
        if selection.has_row(f"{name} {bug}")
    }
    rows = [[f"`{title}`", *map(_cell, outcomes)] for title, outcomes in found.items()]
    columns = list(zip(*found.values(), strict=True))
    times = [[2 * LIMIT if isinstance(x, str) else x for x in column] for column in columns]
    rows.append(["Found", *(sum(not isinstance(x, str) for x in each) for each in columns)])
    rows.append(["Geometric mean", *(_cell(statistics.geometric_mean(each)) for each in times)])
    return ["Bug", *SEARCHES], rows


def figure8_table(repeat, seeds=range(5), limit=60):
    """The goal is the time that the release takes for its yardstick."""
    model = [str(HERE / "workloads" / "raft.py"), "--bug", "figure8"]
    rows = []
    for search in "hunt", "simulate":
        times = (seconds_to_find(search, [*model, "--seed", str(x)], limit) for x in seeds)
        rows.append([search, *map(_cell, times)])
    goal = version("release").check(YARDSTICK).seconds
    rows.append([f"the release on `{YARDSTICK}`", _cell(goal)])
    return ["Search", *(f"Seed {seed}" for seed in seeds)], rows
