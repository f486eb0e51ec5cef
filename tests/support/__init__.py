"""Helpers that tests share."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from checker import SpecError, check
from checker.audit.caching import CachingRunner
from checker.explorer import reference
from checker.explorer.backend import SearchTask
from checker.explorer.local_search import LocalSearch
from checker.explorer.reductions.select import Reductions
from checker.language.system import System
from checker.language.values import thaw
from checker.limits.interrupts import Stopped
from checker.limits.options import Options
from checker.limits.watchdog import Watchdog
from checker.semantics.steps import FAULTS, Steps

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "checker"]
NO_STEP, NO_END = "no step of the spec is ever taken", "a bound blocks every run that ends"
both_orders = pytest.mark.parametrize("search", ["bfs", "dfs"])

TEMPLATE = """\
from checker import *
{top}

class Ping(Message):
    n: int = 0

class Peer(Node["Demo"]):
    x: int = 0
{node}

class Demo(Spec):
    peers: Role[Peer] = role(2)
{spec}

    @invariant
    def fine(self):
        return True
{bottom}
"""


def write_spec(folder, *, top="", node="", spec="", bottom="", step=None):
    """A two-node spec with some code put in. `step` is the body of an action."""
    node = textwrap.dedent(node)
    if step is not None:
        node += "\n@action\ndef go(self):\n" + textwrap.indent(textwrap.dedent(step), "    ")
    path = folder / "demo.py"
    path.write_text(
        TEMPLATE.format(
            top=textwrap.dedent(top),
            node=textwrap.indent(node, "    "),
            spec=textwrap.indent(textwrap.dedent(spec), "    "),
            bottom=textwrap.dedent(bottom),
        )
    )
    return path


def refusal(path, **options):
    """The error for a spec, which must point at the line that ends in `# here`."""
    with pytest.raises(SpecError) as caught:
        check(path, max_states=10_000, **options)
    lines = path.read_text().splitlines()
    marked = [number for number, line in enumerate(lines, 1) if line.endswith("# here")]
    assert Path(caught.value.location.file) == path, caught.value
    if marked:
        assert caught.value.location.line in marked, caught.value
    return caught.value


def cli(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def kernel_search(system, **options):
    """The kernel's states and coverage, with no property in the way. And whether it finished."""
    watchdog = Watchdog(Options(**options))
    steps = Steps(CachingRunner(system))
    task = SearchTask(steps, [], Options(**options), watchdog, Reductions(system))
    search, finished = LocalSearch(task), True
    try:
        search.run()
    except Stopped:
        finished = False
    return stored_states(search), watchdog.statistics, finished


def stored_states(search):
    return search.driver.decode(range(search.count()))


def is_idle(graph):
    """Whether the reference explorer took no step but faults."""
    return all(label.kind in FAULTS for label in graph.fired)


def safety_verdict(graph, name):
    """What the reference explorer's graph says of a property, in a spec that declares steps."""
    if name in graph.violations:
        return "violated"
    has_no_end = name == "no_deadlock" and not graph.ends and (graph.stalls or graph.constrained)
    return "inconclusive" if is_idle(graph) or has_no_end else "holds"


def reachable(spec, field, **settings):
    """Every value that a field of the last node takes, on which both explorers must agree."""
    system = System(spec, settings)
    states = reference.explore(system).depths
    assert set(kernel_search(system)[0]) == set(states)
    place = len(system.ids) - 1
    index = [each.name for each in system.fields(place)].index(field)
    return {thaw(state.field(place, index)) for state in states}
