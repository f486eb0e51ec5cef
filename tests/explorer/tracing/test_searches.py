"""Every kind of search works with parts and traces, and they save evaluations on real specs."""

import shutil

import pytest

from checker import Message, Node, Role, Spec, action, check, invariant, joint, on, role
from checker.explorer import driver, reference
from checker.explorer.store import thread_pool
from checker.explorer.tables import interning
from checker.explorer.tracing import plan
from checker.language.system import System
from tests.explorer.tracing.searches import compare, search
from tests.support import ROOT, both_orders
from tests.support.checkpoints import STORED, in_stages, summary

WORKLOADS = ROOT / "tests" / "benchmarks" / "workloads"
BOARD = STORED / "board.py"


@pytest.mark.parametrize(
    ("name", "settings", "states", "saving"),
    [
        ("ewd998_global", {"n": 2}, 9_116, 10),
        ("lamport_global", {"max_clock": 3}, 19_267, 20),
        ("lamport_nodes", {"max_clock": 3}, 19_267, 5),
        ("paxoscommit_global", {"accs": 2}, 10_821, 10),
        ("paxoscommit_nodes", {"acceptors": 2}, 10_821, 3),
    ],
)
def test_a_real_spec_needs_fewer_evaluations_than_states(
    name, settings, states, saving, monkeypatch
):
    monkeypatch.setattr(plan, "HAS_TRIALS", False)  # which go by the clock
    result = check(WORKLOADS / f"{name}.py", reduce=False, threads=1, **settings)
    assert (result.verdict, result.states) == ("holds", states)
    assert result.evaluations * saving < result.states


def test_paxos_with_its_inductive_invariant_needs_fewer_evaluations_with_traces(monkeypatch):
    """Its properties collect all the votes, so they still cost several evaluations a state."""
    monkeypatch.setattr(plan, "HAS_TRIALS", False)
    traced = check(WORKLOADS / "paxos_global.py", n=2, reduce=False)
    monkeypatch.setattr(plan, "TRACE_FROM", 10**9)
    plain = check(WORKLOADS / "paxos_global.py", n=2, reduce=False)
    assert summary(traced) == summary(plain)
    assert traced.evaluations < 0.7 * plain.evaluations


@both_orders
def test_either_order_finds_the_states_of_the_reference(search):
    traced = compare(BOARD, search=search)
    assert traced.states > traced.evaluations and not traced.refused


def test_two_threads_find_the_states_of_the_reference(monkeypatch):
    monkeypatch.setattr(thread_pool, "cores", lambda: 2)
    monkeypatch.setattr(driver, "SHARED_FROM", 0)
    monkeypatch.setattr(driver, "SHARED_JOB", 0)
    traced = compare(BOARD, threads=2)
    assert traced.statistics.threads == 2 and not traced.refused


@both_orders
def test_a_search_by_parts_resumes(search, always_trace, tmp_path):
    whole = check(BOARD, search=search)
    limits = [{"max_states": whole.states * share // 9} for share in (1, 4, 6)]
    resumed = in_stages(BOARD, tmp_path, limits, search=search)
    assert resumed.checkpoint.resumed > whole.states // 3
    assert summary(resumed) == summary(whole)
    assert resumed.evaluations < whole.states


def test_a_stored_checkpoint_of_format_4_resumes(tmp_path):
    shutil.copy(STORED / "parts-4", tmp_path / "checkpoint")
    resumed = check(BOARD, checkpoint=tmp_path)
    assert resumed.checkpoint.resumed and resumed.verdict == "holds"
    assert summary(resumed) == summary(check(BOARD))


class Counters(Node):
    counts: list[int] = [0] * 5

    @action
    def count(self):
        at = self.choose(range(5))
        self.require(self.counts[at] < 4)
        self.counts[at] += 1


class OneLargeNode(Spec):
    nodes: Role[Counters] = role(1)

    @invariant
    def small(self):
        return all(each < 5 for node in self.nodes for each in node.counts)


def test_a_node_with_a_new_local_state_in_most_states_is_split(monkeypatch):
    monkeypatch.setattr(interning, "_SAMPLE", 100)
    monkeypatch.setattr(plan, "TRACE_FROM", 50)
    monkeypatch.setattr(plan, "HAS_TRIALS", False)
    result = check(OneLargeNode, reduce=False)
    assert (result.verdict, result.states) == ("holds", 5**5)
    assert result.evaluations < result.states / 4


class Ping(Message):
    n: int


class Pinger(Node):
    sent: int = 0

    @action
    def ping(self):
        self.require(self.sent < 2)
        self.sent += 1
        self.send(self.choose(self.others), Ping(self.sent))

    @on
    def pinged(self, msg: Ping):
        pass


class Pings(Spec):
    peers: Role[Pinger] = role(3)

    @invariant
    def few(self):
        return len(self.in_flight()) <= 6 and all(each.msg.n < 3 for each in self.in_flight(Ping))


def test_the_messages_in_flight_are_read_one_channel_at_a_time():
    system = System(Pings, None)
    traced = search(system, list(system.properties))
    assert traced.states == len(reference.explore(system).depths) and not traced.refused
    assert traced.evaluations < traced.states / 4


class Marker(Node):
    marks: set[int] = set()

    @joint
    def mark(self):
        self.marks.add(self.choose(range(2)))
        self.spec.markers[0].marks.discard(0)


class Marks(Spec):
    markers: Role[Marker] = role(2)


def test_a_joint_step_does_not_change_a_crashed_node_that_is_split():
    system = System(Marks, {"crashes": 1})
    traced, graph = search(system, []), reference.explore(system)
    assert traced.states == len(graph.depths) and not traced.refused
    assert traced.statistics.fired == tuple(graph.fired[x] for x in traced.stage.steps.labels)
