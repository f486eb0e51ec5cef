"""`--keep-going` must give each property the verdict that a check of it alone gives."""

import pytest
from hypothesis import assume, given, settings

from checker import SpecError, check, to_html, to_json, to_text
from checker.explorer import reference
from checker.explorer.kernel_search import KernelSearch
from checker.language.system import System
from tests.support import both_orders, kernel_search, safety_verdict, write_spec
from tests.support.generated import blueprints, build, configurations

SAFETY = "never_bad", "no_bad_step", "no_deadlock"
COUNTER = """
    @action
    def up(self):
        self.require(self.x < 6)
        self.x += 1
    @invariant
    def below_2(self): return self.x < 2
    @invariant
    def below_4(self): return self.x < 4
"""


def verdicts(result):
    return {each.name: each.verdict for each in result.properties}


def lengths(result):
    return {each.property: len(each.steps) for each in result.counterexamples}


def compare(plan, configuration, is_shortest):
    spec = build(plan)
    system = System(spec, configuration)
    assume(kernel_search(system, max_states=800)[2])
    graph = reference.explore(system)
    for search in "bfs", "dfs":
        result = check(spec, properties=SAFETY, search=search, keep_going=True, **configuration)
        assert verdicts(result) == {name: safety_verdict(graph, name) for name in SAFETY}
        assert lengths(result).keys() == graph.violations.keys()
        assert lengths(result) == graph.violations or not (is_shortest and search == "bfs")


@settings(max_examples=15)
@given(blueprints, configurations)
def test_generated_specs(plan, configuration):
    compare(plan, configuration, is_shortest=True)


@settings(max_examples=12)
@given(blueprints, configurations)
def test_generated_specs_with_every_reduction(always_reduce, plan, configuration):
    compare(plan, configuration, is_shortest=False)


def test_paxos_loses_agreement_and_keeps_validity():
    result = check("paxos", bug="ignore-reported-value", keep_going=True)
    assert (verdicts(result)["agreement"], verdicts(result)["validity"]) == ("violated", "holds")
    broken = {name for name, verdict in verdicts(result).items() if verdict == "violated"}
    assert {each["property"] for each in to_json(result)["counterexamples"]} == broken
    for report in to_text(result), to_html(result):
        assert all(f"{name} fails after" in report for name in broken)


@both_orders
def test_false_invariants_take_one_search(tmp_path, monkeypatch, search):
    searches, run = [], KernelSearch.run
    monkeypatch.setattr(KernelSearch, "run", lambda *given: searches.append(run(*given)))
    result = check(write_spec(tmp_path, node=COUNTER), keep_going=True, search=search, reduce=False)
    assert (lengths(result), len(searches)) == ({"below_2": 2, "below_4": 4}, 1)
    assert (verdicts(result)["fine"], result.states) == ("holds", 49)


def test_an_endless_model_ends_once_every_property_is_decided(tmp_path):
    far = "    @witness\n    def far(self): return self.x == 9\n"
    path = write_spec(tmp_path, node=COUNTER.replace("self.x < 6", "True") + far)
    result = check(path, keep_going=True, properties=["below_2", "below_4", "far"])
    assert (lengths(result), verdicts(result)["far"]) == ({"below_2": 2, "below_4": 4}, "holds")
    result = check(path, keep_going=True, max_states=200)
    assert (result.verdict, verdicts(result)["fine"]) == ("violated", "inconclusive")
    assert "limit of 200 states" in to_text(result)


def test_an_error_beyond_a_violation_leaves_the_rest_undecided(tmp_path):
    path = write_spec(tmp_path, node=COUNTER.replace("self.x < 6", "1 / (3 - self.x) > 0"))
    result = check(path, keep_going=True)
    assert verdicts(result) == {
        "fine": "inconclusive",
        "below_2": "violated",
        "below_4": "inconclusive",
    }
    assert "ZeroDivisionError" in result.advice[0]


def test_a_false_invariant_may_raise_later(tmp_path):
    path = write_spec(tmp_path, node=COUNTER.replace("self.x < 2", "[True, True, False][self.x]"))
    result = check(path, keep_going=True)
    assert verdicts(result) == {"fine": "holds", "below_2": "violated", "below_4": "violated"}


def test_liveness_is_judged_beside_a_false_invariant(tmp_path):
    live = "    @eventually\n    def moves(self): return self.x > 0\n"
    result = check(write_spec(tmp_path, node=COUNTER + live), keep_going=True)
    assert lengths(result) == {"below_2": 2, "below_4": 4, "moves": 0}
    assert verdicts(result)["fine"] == "holds"


def test_a_checkpoint_is_refused(tmp_path):
    with pytest.raises(SpecError, match="Leave out --keep-going, or --checkpoint"):
        check("paxos", keep_going=True, checkpoint=tmp_path / "saved")


ABSTRACT = """
class Counter(Spec):
    total: int = shared(0)
    @action
    def add(self): self.total += 1
"""


@pytest.mark.parametrize("step", [1, 2])
def test_a_refinement_that_fails_at_the_start(tmp_path, step):
    """Its name is that of a step property and of an invariant."""
    mapping = """
        @refines
        def counts(self, abstract: Counter): abstract.total = 1 + sum(p.x for p in self.peers)
    """
    path = write_spec(tmp_path, top=ABSTRACT, step=f"self.x = {step}", spec=mapping)
    assert lengths(check(f"{path}:Demo", keep_going=True)) == {"counts": 0}
