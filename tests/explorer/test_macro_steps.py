"""The reductions for messages reach all that the reference explorer does, and say what they did."""

import pytest
from hypothesis import assume, given, settings

from checker import SpecError, check, to_json, to_text
from checker.explorer import stage
from checker.explorer.macro_cache import MacroCache
from checker.explorer.reductions import rules
from checker.explorer.reductions.rules import Rule
from checker.language.system import System
from checker.loader import load_spec
from tests.benchmarks.rows import HERE
from tests.explorer.valuations import ALL, EACH_AND_ALL, Expected, compare_generated, expected_of
from tests.specs.test_manifest import holding
from tests.support import NO_STEP, both_orders, generated, kernel_search, tempting, write_spec
from tests.support.checkpoints import in_stages, summary

RAFT = HERE / "workloads" / "raft.py"


def applied_in(seeds):
    return set().union(*(compare_generated(seed, 250, EACH_AND_ALL) or () for seed in seeds))


def test_each_rule_alone_and_all_together():
    assert len(applied_in(range(40))) >= len(Rule) - 1


@pytest.mark.soundness
@pytest.mark.slow
def test_each_rule_on_many_specs():
    assert applied_in(range(1_000, 1_350)) == {rule.value for rule in Rule}


@pytest.mark.parametrize(
    "seeds",
    [range(15), pytest.param(range(15, 135), marks=[pytest.mark.slow, pytest.mark.soundness])],
)
def test_quorums_of_symmetric_senders(seeds):
    compared = list(filter(None, (expected_of(tempting.collecting(x), 1_000) for x in seeds)))
    assert len(compared) > len(seeds) // 2
    for expected in compared:
        expected.compare(ALL)


def test_a_quorum_of_many_twins_is_collected_in_few_ways():
    assert check(HERE / "twophase.py", managers=22).verdict == "holds"


@pytest.mark.parametrize("seed", [58_269, 87_806, 88_195])
def test_a_run_may_lose_a_message_beside_pure_sends_that_it_leaves_out(seed):
    assert "pure sends" in compare_generated(seed, 200)


@settings(max_examples=15)
@given(generated.blueprints, generated.configurations)
def test_specs_that_use_every_feature(plan, configuration):
    system = System(generated.build(plan), configuration)
    assume(kernel_search(system, max_states=600)[2])
    Expected(system).compare(ALL, is_audited=True)


@pytest.mark.soundness
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "given", "states"), [row for row in holding() if row.values[2] < 2_500]
)
def test_the_library(name, given, states):
    given = {key: value for key, value in given.items() if key != "properties"}
    expected = Expected(System(load_spec(name), given))
    assert expected.size == states
    for each in EACH_AND_ALL:
        expected.compare(each, first_review=50, is_audited=True)


@pytest.mark.parametrize(
    ("spec", "given", "states"),
    [
        ("paxos", {"acceptors": 5}, 3_003),
        (RAFT, {"terms": 2}, 3_338),
        (HERE / "workloads" / "echo_broadcast.py", {}, 7_868),
    ],
)
def test_natural_specs_take_few_states(spec, given, states):
    result = check(spec, **given)
    assert (result.verdict, result.states) == ("holds", states)


def test_the_result_names_the_rules_and_the_line_that_prevents_one():
    result = check(RAFT)
    line = RAFT.read_text().splitlines().index('    network = "duplicating"') + 1
    assert {"pure sends", "dead messages", "dead fields"} <= set(result.reductions.rules)
    assert result.reductions.unused["least mail"] == f"the network is duplicating (raft.py:{line})"
    assert "Server.votes while state is FOLLOWER or LEADER" in to_text(result)
    assert "dead messages" in to_json(result)["reductions"]["rules"]


def test_no_reduce_names_nothing():
    used = check("paxos", proposers=1, reduce=False).reductions
    assert not (used.rules or used.unused or used.cleared)


SENDS = "self.require(self.x == 0)\nself.x = 1\nself.broadcast(Peer, Ping())"
IGNORES = "@on\ndef on_ping(self, msg: Ping):\n    pass"


def line_of(path, text):
    return f"demo.py:{next(n for n, x in enumerate(path.read_text().splitlines(), 1) if text in x)}"


def test_code_that_lists_messages_keeps_them(always_reduce, tmp_path):
    spec = "@invariant\ndef few(self):\n    return len({}) < 9"
    path = write_spec(tmp_path, step=SENDS, node=IGNORES, spec=spec.format("self.peers"))
    assert check(path).reductions.rules
    path = write_spec(tmp_path, step=SENDS, node=IGNORES, spec=spec.format("self.in_flight(Ping)"))
    used, reason = check(path).reductions, f"{line_of(path, '< 9')} reads Ping with in_flight"
    assert not used.rules and used.unused["dead messages"] == reason


def test_a_visible_field_keeps_a_step_from_being_silent(always_reduce, tmp_path):
    node = "@invariant\ndef small(self):\n    return self.x < 9"
    path = write_spec(tmp_path, step="self.require(self.x < 3)\nself.x += 1", node=node)
    reason = check(path).reductions.unused["postponed silent steps"]
    assert reason == f"{line_of(path, 'x < 9')} reads Peer.x, which peer.go changes"


def test_a_step_property_sees_the_steps_that_would_be_skipped(always_reduce, tmp_path):
    spec = (
        "@step_property\ndef moves(self, before):\n    return self.peers[0].x != before.peers[0].x"
    )
    node = IGNORES + "\n@initial\ndef start(self):\n    self.send(self.id, Ping())"
    result = check(write_spec(tmp_path, node=node, spec=spec), peers=1)
    assert result.verdict == "violated" and result.counterexample.is_shortest
    assert "moves fails on a step that changes nothing" in result.reductions.unused["least mail"]


BREAKS_LATE = """
y: int = 0
@action
def climb(self):
    self.y += 1
@invariant
def low(self):
    return self.y < 5
"""
ECHOES = "@on\ndef on_ping(self, msg: Ping):\n    self.send(self.id, Ping(msg.n + 1))"


@pytest.mark.parametrize(
    ("step", "node", "network"),
    [
        ("self.x += 1", "", "unordered"),
        ("self.send(self.id, Ping())", ECHOES, "duplicating"),
        ("for _ in range(40): self.send(self.id, Ping())", IGNORES, "unordered"),
    ],
    ids=["silent steps", "pure sends", "mail"],
)
def test_what_never_ends_hides_no_bug(step, node, network, always_reduce, tmp_path):
    path = write_spec(tmp_path, step=step, node=BREAKS_LATE + node)
    assert len(check(path, peers=1, network=network).counterexample.steps) == 5


@both_orders
@pytest.mark.parametrize(
    ("name", "bug"), [("paxos", "learn-from-any-votes"), ("raft", "forget-vote")]
)
def test_a_run_is_called_shortest_only_if_a_search_showed_it(name, bug, search, monkeypatch):
    shortest = check(name, bug=bug).counterexample
    monkeypatch.setattr(stage, "SHORTEST", stage.Effort(0, 0))
    monkeypatch.setattr(stage, "SMALL", stage.Effort(0, 0))
    result = check(name, bug=bug, search=search, properties=shortest.property)
    assert shortest.is_shortest and result.reductions.rules
    assert not result.counterexample.is_shortest and "no shorter run" not in to_text(result)
    assert len(shortest.steps) <= len(result.counterexample.steps) <= 2 * len(shortest.steps)


def test_an_error_after_silent_steps_comes_with_its_run(always_reduce, monkeypatch, tmp_path):
    monkeypatch.setattr(stage, "SHORTEST", stage.Effort(0, 0))
    with pytest.raises(SpecError, match="AssertionError") as caught:
        check(write_spec(tmp_path, step="self.x += 1\nassert self.x < 4"))
    assert len(caught.value.run.steps) == 4


def test_a_nearer_violation_comes_before_an_error(always_reduce, tmp_path):
    step = "self.x += 1\nassert self.x < 7"
    assert (
        len(check(write_spec(tmp_path, step=step, node=BREAKS_LATE), peers=1).counterexample.steps)
        == 5
    )


def test_one_state_with_very_many_inner_states_hides_no_bug(always_reduce, monkeypatch, tmp_path):
    monkeypatch.setattr(rules, "_INNER_STATES", 0)
    node = """
        log: tuple = ()
        @action
        def commit(self):
            self.require(self.log == (4, 3))
            self.x = 1
        @invariant
        def open(self):
            return not self.x
    """
    path = write_spec(tmp_path, step="self.log += (self.choose(range(9)),)", node=node)
    assert len(check(path, peers=1).counterexample.steps) == 3


@pytest.mark.parametrize(
    "read",
    [
        "if self.first is None: self.first = self.x",
        "self.first = any(k == 0 or k == self.x for k in self.keys)",
    ],
)
def test_an_audit_that_reads_a_cleared_field_refuses_nothing(
    read, always_reduce, monkeypatch, tmp_path
):
    monkeypatch.setattr(rules, "FIRST_REVIEW", 8)
    node = f"""
        clock: int = 0
        keys: frozenset = frozenset({{0, 1}})
        first: int | None = ghost(None)
        @action
        def tick(self):
            self.require(self.phase and self.clock < 20)
            {read}
            self.phase, self.clock = 2, self.clock + 1
        @invariant
        def seen(self):
            return self.clock >= 0 and self.first != 7
        phase: int = 0
    """
    step = "self.require(not self.phase)\nself.x, self.phase = self.choose([2, 4]), 1"
    assert check(write_spec(tmp_path, step=step, node=node), peers=1).verdict == "holds"


@pytest.mark.parametrize("use", ["while self.x != msg.n: self.x += 1", "self.gap(msg.n)"])
def test_a_situation_that_no_run_reaches_does_no_harm(use, always_reduce, tmp_path):
    """In every run the message's number equals x, but the graph of local states has other pairs."""
    node = f"""
        @functools.cache
        def gap(self, n):
            return n - self.x
        @on
        def on_ping(self, msg: Ping):
            self.require(self.x)
            {use}
        @on
        def on_start(self, msg: Start):
            self.x = msg.n
    """
    step = """
        self.spec.once.spend()
        n = self.choose([1, 5])
        self.send(self.id, Start(n))
        self.send(self.id, Ping(n))
    """
    top = "import functools\nclass Start(Message):\n    n: int"
    path = write_spec(tmp_path, top=top, step=step, node=node, spec="once: Budget = budget(1)")
    assert check(path, peers=1, timeout=60).verdict == "holds"


@pytest.mark.parametrize(
    ("use", "error"),
    [
        ("self.epoch()", "is cached"),
        ("importlib.import_module('late_helper').unlucky()", "uses random"),
    ],
)
def test_a_dead_message_hides_no_error_of_an_audit(
    use, error, always_reduce, monkeypatch, tmp_path
):
    (tmp_path / "late_helper.py").write_text(
        "import random\ndef unlucky():\n    return random.random() > 2"
    )
    monkeypatch.syspath_prepend(tmp_path)
    node = f"""
        @functools.cache
        def epoch(self):
            return self.x
        @initial
        def start(self):
            self.send(self.id, Ping())
        @on
        def on_ping(self, msg: Ping):
            if self.x >= 28 and {use} == 99:
                self.x = 0
        @invariant
        def seen(self):
            return self.x >= 0
    """
    step = "self.require(self.x < 30)\nself.x += 1"
    path = write_spec(tmp_path, top="import functools, importlib", step=step, node=node)
    with pytest.raises(SpecError, match=error):
        check(path, peers=1)


def test_a_step_that_is_named_like_a_fault_is_not_taken_for_it(always_reduce, tmp_path):
    path = write_spec(tmp_path, spec="@action\ndef crash(self):\n    self.require(False)")
    assert NO_STEP in check(path, peers=4, crashes=3).reason


def test_a_message_that_is_always_taken_is_never_thought_dead(always_reduce, monkeypatch):
    """Each such thought that proves wrong costs a search."""
    revived = []
    monkeypatch.setattr(MacroCache, "expect_sound", lambda cache: revived.extend(cache.saved()[1]))
    assert check(HERE / "ricart.py", requests=2).reductions.rules and not revived


def test_a_depth_limit_counts_real_steps():
    result = check("paxos", bug="ignore-reported-value", max_depth=11)
    assert result.verdict == "inconclusive" and not result.reductions.rules


def test_rules_that_save_nothing_are_withdrawn():
    result = check(
        "anti-entropy", properties=safety_of("anti-entropy"), nodes=4, max_states=600_000
    )
    assert "saved too little" in result.reductions.unused["dead messages"]


def safety_of(name):
    return {
        x.name for x in System(load_spec(name)).properties if x.method.kind.value == "invariant"
    }


@both_orders
def test_a_checkpoint_keeps_what_the_rules_assume(search, monkeypatch, tmp_path):
    monkeypatch.setattr(stage, "SMALL", stage.Effort(0, 0))
    options = {"search": search, "terms": 2}
    whole = check(RAFT, **options)
    limits = [{"max_states": whole.states * share // 9} for share in (4, 8)]
    resumed = in_stages(RAFT, tmp_path, limits, **options)
    assert resumed.checkpoint.resumed > whole.states // 3
    assert (resumed.verdict, resumed.states) == ("holds", whole.states)
    with pytest.raises(SpecError, match="--max-depth"):
        check(RAFT, checkpoint=tmp_path, max_depth=9, **options)


def test_a_message_dropped_before_a_checkpoint_can_come_alive_after_it(always_reduce, tmp_path):
    node = """
        seen: int = 0
        @initial
        def start(self):
            self.send(self.id, Ping(0))
        @on
        def on_ping(self, msg: Ping):
            if msg.n and self.x == 30:
                self.seen = 1
        @invariant
        def unseen(self):
            return self.x >= 0 and not self.seen
    """
    step = "self.require(self.x < 30)\nself.x += 1\nif self.x == 9: self.send(self.id, Ping(1))"
    path, folder = write_spec(tmp_path, step=step, node=node), tmp_path / "saved"
    assert check(path, peers=1, checkpoint=folder, max_states=20).checkpoint.saved
    resumed = check(path, peers=1, checkpoint=folder)
    assert resumed.checkpoint.resumed and resumed.verdict == "violated"


def test_threads_reach_the_same_states():
    one, two = (check("master-lease", threads=threads) for threads in (1, 2))
    assert one.states > 50_000 and summary(one)[:3] == summary(two)[:3]


def test_a_later_initial_step_of_the_spec_may_change_any_node(tmp_path):
    spec = """
        flag: int = shared(0)
        @initial
        def first(self):
            self.flag = self.choose([0, 1])
        @initial
        def second(self):
            self.peers[0].x = self.flag
        @invariant
        def zero(self):
            return self.peers[0].x == 0
    """
    assert check(write_spec(tmp_path, spec=spec)).verdict == "violated"


@pytest.mark.parametrize("index", [0, 1])
def test_an_initial_step_that_tells_nodes_apart_loses_no_state(index, tmp_path):
    spec = f"""
        @initial
        def first(self):
            self.choose(list(self.peers)).x = 1
        @initial
        def second(self):
            self.require(self.peers[{index}].x)
    """
    assert check(write_spec(tmp_path, spec=spec)).states == 1


def test_symmetry_applies_to_initial_states_as_they_are_made(tmp_path):
    node = "@initial\ndef start(self):\n    self.x = self.choose([0, 1])"
    spec = "@invariant\ndef mixed(self):\n    return sum(p.x for p in self.peers) != {}"
    assert check(write_spec(tmp_path, node=node, spec=spec.format(41)), peers=40).states == 41
    assert check(write_spec(tmp_path, node=node, spec=spec.format(23)), peers=40).counterexample
