"""What a simulation draws, finds and refuses."""

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from checker import SpecError, check, simulate, to_html, to_json, to_text, verify
from checker.language.ids import Id
from checker.language.system import System
from checker.language.values import freeze
from checker.loader import load_spec
from checker.simulator.context import SharedContext
from checker.simulator.others import Others
from checker.simulator.sampler import Sampler
from checker.testing import assert_holds, assert_violated
from tests.support import COMMAND, cli, write_spec

ONCE = "self.require(self.x == 0)\n"
FIRST = "@measure\ndef first(self):\n    return self.peers[0].x\n"


def values(result, name="first"):
    return [run.values.get(name) for run in result.points[-1].samples]


def test_finding_nothing_is_inconclusive():
    done = cli("simulate", "paxos", "--runs", 5, "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["verdict"], found["runs"]) == (3, "inconclusive", 5)
    assert {x["verdict"] for x in found["properties"] if x["kind"] != "witness"} == {"inconclusive"}


@pytest.mark.parametrize(
    ("name", "bug", "settings", "broken", "steps"),
    [
        ("paxos", "ignore-reported-value", {"acceptors": 9}, "P2b", 27),
        ("paxos", "forget-on-crash", {"properties": "agreement", "seed": 1}, "agreement", 16),
        ("ricart-agrawala", "node-crash", {}, "no_deadlock", 5),
        ("causal-multicast", "loss", {}, "all_delivered", 4),
        ("paxos-progress", "no-majority", {}, "value_chosen", 20),
        ("rumor", "reaches-everyone", {"nodes": 300}, "reaches_everyone", 9),
    ],
)
def test_a_violation_is_shrunk_and_replays(name, bug, settings, broken, steps, tmp_path):
    result = simulate(name, bug=bug, trace=tmp_path / "run.jsonl", threads=1, **settings)
    found = result.counterexample
    assert (result.verdict, found.property, len(found.steps)) == ("violated", broken, steps)
    assert found.shrunk_from > steps and f"breaks {broken}" in to_text(result).replace(
        ",", " breaks"
    )
    assert broken in to_html(result) and to_json(result)["counterexample"]["property"] == broken
    verdicts = {each.name: each.verdict for each in verify(tmp_path / "run.jsonl").properties}
    assert (verdicts[broken], verdicts["conformance"]) == ("violated", "holds")


def test_weights_steer_a_simulation_and_not_a_check(tmp_path):
    step = ONCE + "self.x = self.choose([1, 2, 3], weights=[3, 1, 0])"
    spec = FIRST + "@witness\ndef three(self):\n    return self.peers[0].x == 3"
    path = write_spec(tmp_path, step=step, spec=spec)
    drawn = values(simulate(path, runs=800))
    assert set(drawn) == {1, 2} and drawn.count(1) == pytest.approx(600, abs=40)
    assert check(path)


def test_an_option_that_is_disabled_gives_way_to_the_others(tmp_path):
    step = ONCE + "self.x = self.choose(range(50)) + self.choose([0, 100], weights=[1, 0])\n"
    path = write_spec(tmp_path, step=step + "self.require(self.x in (7, 109))", spec=FIRST)
    assert set(values(simulate(path, runs=30))) == {7, 109}


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("[1, 2], weights=[1]", "a list of 2 weights"),
        ("[1, 2], weights=[1, -1]", "numbers from 0 up"),
        ("[1, 2], weights=[1, float('nan')]", "numbers from 0 up"),
        ("[1, 2], weights=[1, 10**400]", "up to 1e300"),
        ("[1, 2], weights=[0, 0]", "some weight above 0"),
        ("{1, 2}, weights=[1, 1]", "has no order"),
    ],
)
def test_bad_weights_are_an_error(tmp_path, call, words):
    with pytest.raises(SpecError, match=words) as caught:
        simulate(path := write_spec(tmp_path, step=f"self.choose({call})"))
    assert "choose" in path.read_text().splitlines()[caught.value.location.line - 1]


def test_an_exception_comes_with_a_shrunk_run(tmp_path):
    path = write_spec(tmp_path, step="self.x += 1\nassert self.x < 4")
    with pytest.raises(SpecError, match="AssertionError") as caught:
        simulate(path, peers=20)
    assert [step.failed for step in caught.value.run.steps] == [False] * 3 + [True]


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"top": "import random", "step": "self.x = random.randrange(3)"}, "random"),
        ({"step": ONCE + "self.x = next(iter(set(self.others))).index + 1"}, "order of a set"),
        ({"node": "g: int = ghost(0)", "step": "self.g += 1\nself.x = self.g"}, "ghost"),
        ({"spec": "@measure\ndef m(self):\n    return 'a'"}, "finite number or None"),
        ({"spec": "@measure\ndef m(self):\n    self.peers[0].x = 1"}, "only reads"),
        ({"spec": "@measure\ndef m(self, run):\n    return run.count('og')"}, "no step og"),
        ({"spec": "@measure\ndef m(self, run):\n    return run.sent('Ping')"}, "subclass of"),
        ({"node": "@measure\ndef m(self):\n    return 1"}, "belongs in the Spec"),
        ({"spec": "@initial\ndef no(self):\n    self.require(False)"}, "ruled out every start"),
    ],
)
def test_a_bad_spec_is_an_error(tmp_path, parts, words):
    with pytest.raises(SpecError, match=words):
        simulate(write_spec(tmp_path, **parts), peers=4, runs=3)


def test_a_step_property_sees_steps_that_leave_its_fields_alone(tmp_path):
    node = "@step_property\ndef moves(self, before):\n    return self.x != before.x or not self.x"
    path = write_spec(tmp_path, node=node, step="self.x += 1")
    assert len(simulate(path).counterexample.steps) == 2


def test_faults_are_spread_over_the_run(tmp_path):
    spec = "@measure\ndef when(self, run):\n    return run.first('crash') / run.time"
    path = write_spec(tmp_path, step="self.require(self.x < 10)\nself.x += 1", spec=spec)
    summary = simulate(path, crashes=1, peers=10, runs=100).measures["when"]
    assert (
        summary.count == 100 and summary.percentiles["p5"] < 0.1 < 0.5 < summary.percentiles["p95"]
    )


def test_milestones_counts_and_ends(tmp_path):
    spec = """
        @milestone
        def third(self, run):
            return run.count("go") if self.peers[0].x >= 3 else None

        @milestone
        def never(self):
            return None

        @measure
        def pace(self, run):
            return run.steps / run.time

        @end_of_run
        def enough(self, run):
            return run.sent(Ping) == 8
    """
    node = "@on\ndef take(self, msg: Ping):\n    self.require(False)"
    step = "self.x += 1\nself.send(self.id, Ping())"
    result = simulate(write_spec(tmp_path, spec=spec, node=node, step=step), peers=1, runs=4)
    assert values(result, "third") == [3] * 4 and result.measures["never"].count == 0
    assert result.points[0].endings == {"end_of_run": 4}
    assert result.measures["pace"].mean == pytest.approx(1, abs=0.4)


@pytest.mark.parametrize("size", [10, 3_000])
def test_a_step_calls_as_much_python_at_any_size(tmp_path, size):
    """Calls are counted, since a time would depend on the machine."""
    node = """
        @on
        def take(self, msg: Ping):
            self.x += 1

        @invariant
        def counts_up(self):
            return self.x >= 0
    """
    path = write_spec(tmp_path, node=node, step="self.send(self.choose(self.others), Ping())")
    sampler = Sampler(
        SharedContext(System(load_spec(path), {"peers": size}), (), lambda: None), 0, 500
    )
    sampler.sample(0)
    calls, outer = [], sys.getprofile()
    sys.setprofile(lambda *_: calls.append(None))
    steps = sampler.sample(1).steps
    sys.setprofile(outer)
    assert steps == 500 and len(calls) < 550 * steps


@pytest.mark.parametrize("gap", [0, 3, 5])
def test_others_acts_as_the_tuple_that_it_stands_for(gap):
    ids = tuple(Id("a", at, 3 + at) for at in range(6))
    lazy, real = Others(ids, gap), ids[:gap] + ids[gap + 1 :]
    for use in (
        list, len, hash, repr, freeze, sorted, lambda x: isinstance(x, tuple),
        lambda x: [x[at] for at in range(-5, 5)],
        lambda x: (x[1:4], x[::-2], x + real, real + x, 2 * x, x == real, real < x),
        lambda x: [id in x for id in (*ids, Id("b", 0, 0), None)],
        lambda x: [*map(x.index, real)],
    ):  # fmt: skip
        assert use(lazy) == use(real)


def test_a_seed_gives_the_same_output_on_any_number_of_cores():
    command = "simulate", "rumor", "--nodes", 100, "--runs", 60, "--json"
    outputs = [
        cli(*command, *flags, env=os.environ | {"PYTHONHASHSEED": str(at)}).stdout
        for at, flags in enumerate([["--threads", 1], [], ["--seed", 1]])
    ]
    assert outputs[0] == outputs[1] and json.loads(outputs[0])["runs"] == 60
    assert json.loads(outputs[0])["points"] != json.loads(outputs[2])["points"]


def test_a_time_limit_stops_a_step_that_never_ends(tmp_path):
    result = simulate(write_spec(tmp_path, step="while True:\n    pass"), timeout=0.2)
    assert not result.complete and "time limit" in result.reason


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["worker", "command"])
def test_no_process_outlives_a_kill(victim):
    command = [*COMMAND, "simulate", "rumor", "--nodes", "200", "--runs", "100000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as running:
        time.sleep(3)
        if not (workers := psutil.Process(running.pid).children()):
            running.kill()
            pytest.skip("needs Linux and two cores")
        os.kill(workers[0].pid if victim == "worker" else running.pid, signal.SIGKILL)
        output = running.communicate(timeout=20)[0]
    assert victim == "command" or (running.returncode == 3 and "worker process died" in output)
    alive = psutil.wait_procs(workers, timeout=3)[1]
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in alive)


def test_time_stops_with_the_last_step(tmp_path):
    spec = "@measure\ndef when(self, run):\n    return run.time"
    path = write_spec(tmp_path, step=ONCE + "self.x = 1", spec=spec)
    assert simulate(path, peers=1, runs=900).measures["when"].mean == pytest.approx(1, abs=0.1)


def test_crashes_do_not_cluster(tmp_path):
    spec = """
        @measure
        def pairs(self):
            down = [peer.crashed for peer in self.peers]
            return sum(a and b for a, b in zip(down, down[1:] + down[:1]))
    """
    result = simulate(write_spec(tmp_path, spec=spec), peers=40, crashes=20, runs=150)
    assert result.measures["pairs"].mean == pytest.approx(20 * 19 / 39, abs=0.4)


STUCK = "@proper_end\ndef done(self):\n    return self.x == 9\n"
WIDE = (
    "@external\ndef poke(self):\n    self.x = self.choose(range(999)) * self.choose(range(999))\n"
)


@pytest.mark.parametrize(
    "parts",
    [
        {"node": STUCK, "step": "self.choose(self.others)"},
        {"node": STUCK + WIDE},
        {"node": STUCK.replace("proper_end", "eventually") + WIDE.replace("external", "action")},
        {
            "node": STUCK,
            "step": ONCE + "self.x = 1",
            "spec": "@end_of_run\ndef over(self):\n    return all(p.x for p in self.peers)",
        },
    ],
)
def test_a_run_at_rest_is_noticed_and_confirmed_without_listing_every_branch(tmp_path, parts):
    found = simulate(write_spec(tmp_path, **parts), peers=30, runs=1).counterexample
    assert len(found.waiting) == 12 and len(found.steps) == (30 if "spec" in parts else 0)
    assert found.notes == ("It is the same for 18 more.",)


def test_the_failing_run_is_counted():
    result = simulate("rumor", bug="reaches-everyone", nodes=50)
    assert sum(step.fired for step in result.steps) >= result.counterexample.shrunk_from


def test_the_assertions_take_a_simulation():
    assert_violated(simulate("paxos", bug="propose-empty-value"), "validity")
    with pytest.raises(AssertionError, match="inconclusive"):
        assert_holds(simulate("paxos", runs=2))
