"""Safety gets the reductions and a verdict of its own, beside deadlock and liveness."""

from unittest import mock

import pytest

from checker import check, to_text
from checker.explorer import engine
from tests.support import write_spec
from tests.support.checkpoints import summary

# Four peers count in private, and so have 6^4 states that no safety property can tell apart.
COUNTS = {"step": "self.require(self.x < 5)\nself.x += 1"}
LIVE = "@eventually\ndef ends(self):\n    return self.x == 5\n"
ENDS = "@proper_end\ndef ended(self):\n    return self.x == 5\n"
REACHES = "y: int = 0\n@action\ndef rise(self):\n    self.require(self.x == 5)\n    self.y = 1\n"
REACHES += "@witness\ndef risen(self):\n    return self.y == 1\n"


def verdicts(result):
    return {each.name: each.verdict.value for each in result.properties}


@pytest.mark.parametrize(("node", "name"), [(LIVE, "ends"), (ENDS, "no_deadlock")])
def test_safety_holds_though_the_other_search_does_not_finish(node, name, tmp_path):
    result = check(write_spec(tmp_path, node=node + REACHES, **COUNTS), peers=4, max_states=100)
    assert result.verdict == "inconclusive" and result.safety.states < 100
    assert verdicts(result) == {"fine": "holds", "risen": "holds", name: "inconclusive"}
    assert "the safety properties hold; for the rest, no violation" in to_text(result)
    assert "in a search of its own" in to_text(result) and "postponed silent" in to_text(result)


@pytest.mark.parametrize("node", [LIVE, ENDS, LIVE.replace("5", "6"), ENDS.replace("5", "6")])
def test_two_searches_give_the_verdicts_of_one(node, tmp_path, request):
    path = write_spec(tmp_path, node=node + REACHES, **COUNTS)
    one = check(path, peers=3)
    request.getfixturevalue("always_reduce")
    two = check(path, peers=3)
    assert not one.safety and (two.safety or "proper_end" in node)
    assert (two.verdict, two.states) == (one.verdict, one.states)
    assert verdicts(two).items() >= {x for x in verdicts(one).items() if x[1] != "inconclusive"}


def test_the_search_for_safety_reports_its_violation(always_reduce, tmp_path):
    node = LIVE + REACHES + "@invariant\ndef flat(self):\n    return self.y == 0"
    result = check(write_spec(tmp_path, node=node, **COUNTS), peers=3)
    assert result.counterexample.property == "flat" and len(result.counterexample.steps) == 6
    assert verdicts(result)["ends"] == "inconclusive"


def test_an_endless_search_for_safety_hides_no_deadlock(always_reduce, tmp_path):
    step = "self.require(self.x >= 0)\nself.x = self.choose([self.x + 1, -1][: 1 + self.x // 9])"
    node = ENDS + "@invariant\ndef seen(self):\n    return self.x > -2"
    assert check(write_spec(tmp_path, node=node, step=step)).counterexample.is_deadlock


def test_a_checkpoint_remembers_that_safety_needs_no_search_of_its_own(always_reduce, tmp_path):
    node = LIVE + "@step_property\ndef moves(self, before):\n    return self.x != before.x"
    path = write_spec(tmp_path, node=node, step="self.require(self.x < 90)\nself.x += 1")
    options = {"peers": 1, "checkpoint": tmp_path / "saved"}
    assert check(path, max_states=60, **options).checkpoint.saved > 50
    seen = []
    with mock.patch.object(engine._Check, "_check_safety", seen.append):
        assert check(path, **options).checkpoint.resumed > 50 and not seen


def test_a_checkpoint_is_of_one_search_and_keeps_the_verdicts_before_it(always_reduce, tmp_path):
    path = write_spec(tmp_path, node=LIVE + REACHES, **COUNTS)
    options = {"peers": 4, "checkpoint": tmp_path / "saved"}
    assert not check(path, max_states=3, **options).safety
    second = check(path, max_states=100, **options)
    assert second.checkpoint.resumed <= 3 and second.safety
    third = check(path, max_states=200, **options)
    assert third.checkpoint.resumed > 50 and third.safety == second.safety
    assert verdicts(third) == {"fine": "holds", "risen": "holds", "ends": "inconclusive"}
    assert summary(check(path, **options)) == summary(check(path, peers=4))
