"""`--search hunt`: what it finds is a real run, and it never adds to a verdict of holds."""

import multiprocessing
from random import Random

import pytest
from hypothesis import assume, given, settings

from checker import SpecError, check, to_json, to_text, verify
from checker.explorer import reference
from checker.explorer.hunt import scheduler
from checker.explorer.hunt.hunter import Hunter
from checker.language.system import System
from checker.limits.options import Options
from checker.limits.watchdog import Watchdog
from checker.loader import load_spec
from tests.benchmarks.rows import HERE
from tests.support import kernel_search, write_spec
from tests.support.generated import blueprints, build, configurations

# A breadth-first search drowns in the noise long before a counter gets to 40.
NOISY = """
    noise: int = 0
    @action
    def stir(self): self.noise = (self.noise + 1) % 5
    @fair
    @action
    def climb(self):
        self.require(self.x < 40)
        self.x += 1
"""
LOW = "    @invariant\n    def low(self): return self.x < 40\n"


@pytest.fixture(autouse=True)
def hunts_at_once(monkeypatch):
    monkeypatch.setattr(scheduler, "HEAD_START", 0)


def hunter_of(system, names, forgets):
    return Hunter(system, names, forgets, Options(threads=1), Watchdog(Options()))


@pytest.mark.parametrize("threads", [1, 2])
def test_a_deep_bug_is_found_shrunk_and_saved(tmp_path, threads):
    path, trace = write_spec(tmp_path, node=NOISY + LOW), tmp_path / "run.jsonl"
    result = check(path, search="hunt", threads=threads, peers=6, trace=trace, timeout=120)
    assert [step.name for step in result.counterexample.steps] == ["climb"] * 40
    assert result.depth < 40 and not result.counterexample.is_shortest
    assert to_json(result)["hunt"]["searches"] > 0 and "partial search" in to_text(result)
    assert not multiprocessing.active_children()
    verdicts = {each.name: each.verdict for each in verify(trace, spec=path).properties}
    assert (verdicts["conformance"], verdicts["low"]) == ("holds", "violated")


def test_a_worker_alone_can_find_it(tmp_path, monkeypatch):
    monkeypatch.setattr(scheduler, "_SHARE", 0)
    monkeypatch.setattr(scheduler.resources, "cores", lambda: 2)
    result = check(write_spec(tmp_path, node=NOISY + LOW), search="hunt", peers=6, timeout=120)
    assert len(result.counterexample.steps) == 40


def test_a_deep_error_comes_with_its_run(tmp_path):
    path = write_spec(tmp_path, node=NOISY.replace("self.x < 40", "1 / (12 - self.x) > 0") + LOW)
    with pytest.raises(SpecError, match="ZeroDivisionError") as caught:
        check(path, search="hunt", peers=6, timeout=120)
    assert caught.value.run.steps[-1].failed


def test_a_fair_loop_is_found_in_part_of_the_graph(tmp_path):
    live = """
    @fair
    @action
    def fall(self):
        self.require(self.x == 11)
        self.x = 10
    @eventually
    def arrives(self): return self.x == 12
    """
    path = write_spec(tmp_path, node=NOISY.replace("40", "12") + live)
    system, rng = System(load_spec(path), {"peers": 3}), Random(0)
    hunter = hunter_of(system, ["arrives"], forgets=False)
    found = next(filter(None, (hunter.hunt(rng, lambda: None) for _ in range(100))))
    assert found.confirm(system, ["arrives"])[1].counterexample.loop is not None
    assert hunter.states < (5 * 13) ** 3 // 10


def test_holds_needs_the_full_search(tmp_path):
    path = write_spec(tmp_path, node=NOISY)
    stopped = check(path, search="hunt", peers=6, max_states=3_000)
    assert stopped.verdict == "inconclusive" and stopped.hunt.searches
    assert "--search hunt" not in to_text(stopped)
    assert "add --search hunt" in to_text(check(path, peers=6, max_states=3_000))
    finished, plain = check(path, search="hunt", peers=1), check(path, peers=1)
    assert (finished.verdict, finished.states) == ("holds", plain.states)


def test_a_run_of_the_tighter_network_must_also_be_one_of_the_given(tmp_path):
    step = """
        self.require(self.x < 2)
        self.x += 1
        self.send(self.id, Ping(self.x))
    """
    node = "taken: int = 0\n@on\ndef ping(self, msg: Ping): self.taken += 1"
    spec = """
        @invariant
        def conserved(self):
            return sum(p.x - p.taken for p in self.peers) == len(self.in_flight(Ping))
    """
    path = write_spec(tmp_path, step=step, node=node, spec=spec)
    hunter, rng = hunter_of(System(load_spec(path)), ["conserved"], forgets=True), Random(0)
    with pytest.raises(SpecError, match="does not replay"):
        for _ in range(10):
            assert hunter.hunt(rng, lambda: None) is None
    assert check(path, search="hunt").verdict == "holds"


def test_a_constraint_on_the_network_binds_the_tighter_network_too(tmp_path):
    step = "self.x += 1\nself.send(self.id, Ping(self.x))"
    node = "@on\ndef ping(self, msg: Ping): self.require(False)"
    spec = """
        @constraint
        def few(self): return len(self.in_flight(Ping)) <= 3
        @invariant
        def low(self): return all(peer.x < 5 for peer in self.peers)
    """
    path = write_spec(tmp_path, step=step, node=node, spec=spec)
    with pytest.raises(SpecError, match="a constraint blocks"):
        hunter_of(System(load_spec(path)), ["low"], forgets=True).hunt(Random(0), lambda: None)
    assert check(path, search="hunt", threads=1).verdict == "holds"


def test_with_keep_going_a_property_is_reported_once_and_then_left_alone(tmp_path):
    more = """
    @invariant
    def early(self): return [True, False][self.x // 2]
    @eventually
    def stirs(self): return self.noise > 0
    """
    path = write_spec(tmp_path, node=NOISY.replace("40", "6") + more)
    result = check(path, search="hunt", keep_going=True, threads=1)
    assert sorted(each.property for each in result.counterexamples) == ["early", "stirs"]
    assert result.properties[0].verdict == "holds"


def test_with_keep_going_each_property_is_hunted(tmp_path):
    lower = "    @invariant\n    def lower(self): return self.x < 20\n"
    path, names = write_spec(tmp_path, node=NOISY + LOW + lower), ["low", "lower"]
    result = check(path, search="hunt", keep_going=True, properties=names, peers=6, timeout=120)
    assert {x.property: len(x.steps) for x in result.counterexamples} == {"low": 40, "lower": 20}


@settings(max_examples=12)
@given(blueprints, configurations)
def test_a_partial_search_finds_only_real_violations(plan, configuration):
    system, rng = System(build(plan), configuration), Random(0)
    assume(kernel_search(system, max_states=800)[2])
    broken, names = (
        reference.explore(system).violations,
        ["never_bad", "no_bad_step", "no_deadlock"],
    )
    hunter = hunter_of(system, names, forgets=False)
    found = next(filter(None, (hunter.hunt(rng, lambda: None) for _ in range(12))), None)
    assert (found and found.name) in (broken or [None])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_figure_8_of_raft(seed):
    result = check(HERE / "workloads" / "raft.py", bug="figure8", search="hunt", seed=seed)
    assert result.counterexample.property == "leader_completeness"
