"""Causes, the fates of messages, and shrinking."""

import random
from collections import Counter

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from checker import check, to_text
from checker.explorer.confirmation import Confirmer
from checker.language.system import System
from checker.runs.lifetimes import lifetimes
from checker.runs.run import describe_run_in_full, states_along
from checker.runs.shrink import nearest
from checker.runs.slicing import backward_slice, footprints
from checker.semantics.runner import Runner
from checker.semantics.states import initial_states, transitions
from checker.semantics.steps import Steps
from checker.testing import assert_replays
from tests.support import write_spec
from tests.support.generated import blueprints, build, configurations


def walk(plan, configuration, seed):
    system, chance = System(build(plan), {**configuration, "turns": 5}), random.Random(seed)
    steps, path = Steps(Runner(system)), []
    state = start = next(initial_states(steps))
    while len(path) < 20 and (ways := [x for x in transitions(steps, state) if x.target]):
        path.append(chance.choice(ways))
        state = path[-1].target
    return system, steps, start, path


@settings(max_examples=150)
@given(blueprints, configurations, st.integers(0, 99))
def test_the_causes_of_a_value_are_a_run_that_gives_it(plan, configuration, seed):
    system, steps, start, path = walk(plan, configuration, seed)
    assume(path)
    fields = [(0, index) for index in range(len(system.fields(0)))]
    reads = describe_run_in_full(system, start, path)[1]
    causes = backward_slice(system, footprints(system, start, path, reads), fields, ())
    state = start
    for old in (path[at] for at in sorted(causes)):
        ways = [x for x in transitions(steps, state) if x[:3] == old[:3] and x.target]
        state = nearest(ways, old).target
    assert state.local_states[0] == path[-1].target.local_states[0]


@settings(max_examples=100)
@given(blueprints, configurations, st.integers(0, 99))
def test_the_messages_that_are_drawn_in_flight_are_in_the_network(plan, configuration, seed):
    system, _, start, path = walk(plan, configuration, seed)
    followed = lifetimes(system, start, path)
    shape = list if system.network.keeps_order else set if system.network.is_set else Counter
    for at, state in enumerate(states_along(start, path)):
        drawn = [x.envelope for x in followed if x.sent <= at and (x.gone is None or at < x.gone)]
        drawn.sort(key=lambda send: send[:2])
        assert shape(drawn) == shape(state.messages(object, None, None))


def test_steps_that_have_no_part_in_a_wait_are_no_causes(tmp_path):
    node = """
    @fair
    @action
    def go(self):
        self.require(self.id.index == 1 and self.x < 2)
        self.x += 1
    @action
    def ask(self):
        self.require(self.id.index == 0 and self.x == 0)
        self.x = 1
    @leads_to
    def served(self): return self.id.index == 0 and self.x == 1, False
    """
    result = check(write_spec(tmp_path, node=node))
    found = result.counterexample
    assert len(found.steps) == 3 and [found.steps[at].name for at in found.causes] == ["ask"]
    assert to_text(result).count("[go]") == 2


@pytest.mark.parametrize(
    ("name", "bug", "broken", "steps"),
    [
        ("paxos", "ignore-reported-value", "P2b", 12),
        ("paxos", "forget-on-crash", "P1a", 10),
        ("ricart-agrawala", "no-tie-break", "mutual_exclusion", 10),
        ("ricart-agrawala", "defer-on-tie", "no_waiting_cycle", 4),
        ("ricart-agrawala", "defer-on-tie", "no_deadlock", 8),
    ],
)
def test_a_deep_run_shrinks_to_the_shortest_and_replays(name, bug, broken, steps, tmp_path):
    saved = tmp_path / "run.jsonl"
    result = check(name, bug=bug, properties=broken, search="dfs", trace=saved, reduce=False)
    found = result.counterexample
    assert (found.property, len(found.steps)) == (broken, steps) and found.shrunk_from > steps
    assert f"(shrunk from {found.shrunk_from})" in to_text(result)
    assert_replays(saved)


COUNTER = """
@action
def go(self):
    self.require(self.id.index == 0 and self.x < 400)
    self.x += self.choose({})
"""
BELOW = "@invariant\ndef below(self): return self.peers[0].x < 400"


@pytest.mark.parametrize("order", ["[1, 100]", "[100, 1]"])
def test_short_cuts_are_taken(order, tmp_path):
    result = check(write_spec(tmp_path, node=COUNTER.format(order), spec=BELOW), search="dfs")
    assert len(result.counterexample.steps) == 4


def test_shrinking_keeps_to_the_constraints(tmp_path):
    spec = BELOW + "\n@constraint\ndef fence(self): return self.peers[0].x != 100"
    for order in "[1, 100]", "[100, 1]":
        result = check(write_spec(tmp_path, node=COUNTER.format(order), spec=spec), search="dfs")
        assert 100 not in [step.changes[0].after for step in result.counterexample.steps]


def test_a_limit_while_shrinking_keeps_the_violation(monkeypatch):
    monkeypatch.setattr(Confirmer, "_may_go_on", lambda self: False)
    result = check("ricart-agrawala", bug="no-tie-break", search="dfs")
    assert result.verdict == "violated" and len(result.counterexample.steps) > 10
