"""Liveness verdicts against NetworkX, and both against trying every set of states as a loop."""

import random
from itertools import combinations

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from checker import (
    Budget,
    Node,
    Role,
    Spec,
    action,
    budget,
    check,
    constraint,
    eventually,
    eventually_always,
    fair,
    initial,
    leads_to,
    role,
    strongly_fair,
)
from checker.explorer import reference
from checker.language.declare import LIVENESS, Fairness, MethodKind
from checker.language.system import System
from checker.semantics.runner import Runner
from tests.support import is_idle, kernel_search, reference_liveness
from tests.support.generated import blueprints, build, configurations, conjunctions, matches

MOST_FOR_BRUTE_FORCE = 10  # states that reach each other
fairnesses = st.sampled_from([lambda step: step, fair, fair, strongly_fair])


def reach(graph, starts, within):
    found, todo = set(starts), list(starts)
    while todo:
        after = {each.target for each in graph.leaving.get(todo.pop(), ())} & within - found
        found |= after
        todo += after
    return found


def fair_loops(graph, excuses_cuts=False):
    """Every set of states that a fair run can visit again and again. None if there are too many."""
    inside = set(graph.leaving)
    loops = [{state} for state in graph.depths if excuses_cuts and state not in inside]
    reaches = {state: reach(graph, [state], inside) for state in inside}
    for component in {frozenset(b for b in reaches[a] if a in reaches[b]) for a in inside}:
        if len(component) > MOST_FOR_BRUTE_FORCE:
            return None
        sets = (set(c) for n in range(len(component)) for c in combinations(component, n + 1))
        loops += [states for states in sets if is_fair_loop(graph, states, excuses_cuts)]
    return loops


def is_fair_loop(graph, states, excuses_cuts):
    if any(reach(graph, [state], states) != states for state in states):
        return False
    steps = [each for state in states for each in graph.leaving[state] if each.fair_action]
    for fair_action in {each.fair_action for each in steps} - {
        each.fair_action for each in steps if each.target in states
    }:
        if excuses_cuts and not any(
            each.target for each in steps if each.fair_action == fair_action
        ):
            continue
        enabled = [
            any(each.fair_action == fair_action for each in graph.leaving[state])
            for state in states
        ]
        if all(enabled) or fair_action.label.fairness is Fairness.STRONG:
            return False
    return True


def brute_force(system, graph, loops, excused, claim):
    runner, everything = Runner(system), set(graph.depths)
    answers = {state: runner.evaluate(claim, state) for state in everything}
    if claim.method.kind is not MethodKind.LEADS_TO:
        answers = {state: (graph.depths[state] == 0, goal) for state, goal in answers.items()}
    triggers = {state for state in everything if answers[state][0]}
    unmet = {state for state in everything if not answers[state][1]}
    waiting = reach(graph, triggers & unmet, unmet)
    is_always = claim.method.kind is MethodKind.EVENTUALLY_ALWAYS
    if any(loop & unmet if is_always else loop <= waiting for loop in loops):
        return "violated"
    settled = set().union(*loops) - unmet
    if any(not loop <= settled if is_always else loop <= waiting for loop in excused):
        return "inconclusive"
    assert all(reach(graph, [state], everything) - unmet for state in waiting), "no way to the goal"
    after = reach(graph, (unmet if is_always else triggers & unmet) or triggers, everything)
    return "holds" if any(loop & after for loop in loops) else "inconclusive"


def compare(spec, configuration, search):
    system = System(spec, configuration)
    graph = reference.explore(system)
    expected = reference_liveness.verdicts(system, graph)
    if (loops := fair_loops(graph)) is not None:
        excused = fair_loops(graph, excuses_cuts=True)
        claims = [claim for claim in system.properties if claim.method.kind in LIVENESS]
        assert {
            claim.name: brute_force(system, graph, loops, excused, claim) for claim in claims
        } == expected
    if is_idle(graph):
        expected = {name: x if x == "violated" else "inconclusive" for name, x in expected.items()}
    result = check(spec, properties=list(expected), search=search, **configuration)
    assert {each.name: each.verdict for each in result.properties} == expected
    assert result.ends == graph.ends


def random_machine(seed):
    """Drawn evenly, since Hypothesis's taste for simple values rarely makes nested loops."""
    draw, places = random.Random(seed), range(5)

    def some(chance):
        return frozenset(place for place in places if draw.random() < chance)

    def step(chance, fairness):
        return tuple(
            (at, to) for at in some(chance) for to in draw.sample(places, 2)[: 1 + at % 2]
        ), fairness

    kinds = [lambda step: step, fair, strongly_fair]
    steps = (
        step(0.9, draw.choice(kinds[:2])),
        step(0.4, draw.choice(kinds[1:])),
        step(0.4, draw.choice(kinds)),
    )
    return steps, some(0.4), some(0.25), some(0.05), some(0.1)


def machine(steps, trigger, goal, outside, costly):
    def follow(node, index):
        if index == 0 and node.at in costly:
            node.spec.turns.spend()
        node.at = node.choose(to for at, to in steps[index][0] if at == node.at)

    class Token(Node):
        at: int = 0

        @initial
        def start(self):
            self.at = self.choose([0, 1])

        @steps[0][1]
        @action
        def first(self):
            follow(self, 0)

        @steps[1][1]
        @action
        def second(self):
            follow(self, 1)

        @steps[2][1]
        @action
        def third(self):
            follow(self, 2)

        @constraint
        def inside(self):
            return self.at not in outside

        @eventually
        def arrives(self):
            return self.at in goal

        @eventually_always
        def stays(self):
            return self.at in goal

        @leads_to
        def answers(self):
            return self.at in trigger, self.at in goal

    class Machine(Spec):
        tokens: Role[Token] = role(1)
        turns: Budget = budget(1)

    return Machine


@settings(max_examples=100)
@given(st.integers(0, 2**32).map(random_machine), st.sampled_from(["bfs", "dfs"]))
def test_any_small_graph(parts, search):
    compare(machine(*parts), {}, search)


def compare_protocol(plan, configuration, trigger, goal, fairness, search):
    class Live(build(plan, fairness)):
        @eventually
        def arrives(self):
            return matches(self, goal)

        @eventually_always
        def stays(self):
            return not matches(self, goal)

        @leads_to
        def answers(self):
            return matches(self, trigger), not matches(self, goal)

    assume(kernel_search(System(Live, configuration), max_states=400)[2])
    compare(Live, configuration, search)


protocols = given(
    blueprints,
    configurations,
    conjunctions,
    conjunctions,
    st.tuples(fairnesses, fairnesses, fairnesses),
    st.sampled_from(["bfs", "dfs"]),
)


@settings(max_examples=6)
@protocols
def test_generated_protocols(plan, configuration, trigger, goal, fairness, search):
    compare_protocol(plan, configuration, trigger, goal, fairness, search)


@pytest.mark.soundness
@pytest.mark.slow
@settings(max_examples=120)
@protocols
def test_many_generated_protocols(plan, configuration, trigger, goal, fairness, search):
    compare_protocol(plan, configuration, trigger, goal, fairness, search)
