"""`check --from`."""

import json

import pytest

from checker import LogMap, SpecError, check, to_json, to_text, verify
from checker.check_plan import CheckPlan
from checker.limits.options import Options
from checker.loader import load_spec
from tests.support import ROOT, cli, write_spec

# A peer goes up from 0 to 3, or down to -3.
FORK = """
    @fair
    @action
    def up(self):
        self.require(0 <= self.x < 3)
        self.x += 1
    @action
    def down(self):
        self.require(-3 < self.x <= 0)
        self.x -= 1
    @invariant
    def low(self): return self.x < 3
    @witness
    def rises(self): return self.x > 0
"""


def log(folder, *events):
    path = folder / "log.jsonl"
    lines = [{"format": 1, "unlogged": []}, *({"node": "peer 0", "event": x} for x in events)]
    path.write_text("".join(json.dumps(each) + "\n" for each in lines))
    return path


def verdicts(result):
    return {each.name: each.verdict for each in result.properties}


def test_only_what_can_follow_is_covered(tmp_path):
    spec = write_spec(tmp_path, node=FORK)
    result = check(spec, from_trace=log(tmp_path, "down"), peers=1)
    assert (verdicts(result), result.states) == ({"fine": "holds", "low": "holds"}, 3)
    assert to_text(result).endswith("only the runs from there are covered")
    assert to_json(result)["start"]["steps"] == 1
    assert check(spec, from_trace=f"{log(tmp_path, 'down')}:1", peers=1).verdict == "violated"
    asked = check(spec, from_trace=log(tmp_path, "down"), peers=1, properties="rises")
    assert asked.verdict == "violated"


@pytest.mark.parametrize("search", ["bfs", "dfs", "hunt"])
def test_the_saved_counterexample_has_the_whole_run(tmp_path, search):
    spec, saved = write_spec(tmp_path, node=FORK), tmp_path / "whole.jsonl"
    result = check(spec, from_trace=log(tmp_path, "up"), peers=1, trace=saved, search=search)
    assert len(result.counterexample.steps) == 2
    assert verdicts(verify(saved, spec=spec))["low"] == "violated"


def test_liveness_remembers_the_run(tmp_path):
    live = """
    @eventually
    def passes_one(self): return self.x == -1
    @leads_to
    def comes_back(self): return self.x == -1, self.x == 0
    """
    spec, names = write_spec(tmp_path, node=FORK + live), ["passes_one", "comes_back"]
    result = check(spec, from_trace=log(tmp_path, "down", "down"), peers=1, properties=names)
    assert verdicts(result) == {"passes_one": "holds", "comes_back": "violated"}


def test_a_state_that_the_log_leaves_open_does_not_hold(tmp_path):
    node = "@action\ndef flip(self): self.x = 1 - self.x"
    spec = write_spec(tmp_path, step="self.x = self.choose([0, 5])", node=node)
    result = check(spec, from_trace=log(tmp_path, "go"), peers=1)
    assert result.complete and verdicts(result) == {"fine": "inconclusive"}
    assert result.verdict == "inconclusive"


def test_a_run_that_cannot_go_on_checks_nothing(tmp_path):
    spec = write_spec(tmp_path, node=FORK)
    result = check(spec, from_trace=log(tmp_path, *["down"] * 3), peers=1)
    assert result.reason.startswith("no step is possible there")


def test_a_log_that_does_not_fit_is_an_error(tmp_path):
    with pytest.raises(SpecError, match=r"log\.jsonl:3"):
        check(write_spec(tmp_path, node=FORK), from_trace=log(tmp_path, "up", "down"), peers=1)


def test_a_real_log_with_one_more_crash():
    folder = ROOT / "traces/samples/paxos-good"
    done = cli("check", "paxos", "--from", folder, "--sweep", "crashes=0,1", "--lemmas", "--json")
    points = [each["result"] for each in json.loads(done.stdout)["points"]]
    assert done.returncode == 0 and [each["model"]["crashes"] for each in points] == [0, 1]
    assert points[0]["states"] < points[1]["states"]


def test_a_goal_that_the_run_may_have_met_gets_a_note(tmp_path):
    node = """
    @eventually
    def was_five(self): return self.x == 5
    @initial
    def begin(self): self.x = self.choose([5, 0])
    @action
    def flip(self): self.x = 1 - min(self.x, 1)
    """
    spec = write_spec(tmp_path, step="self.x = 1", node=node)
    result = check(spec, from_trace=log(tmp_path, "go"), peers=1, properties="was_five")
    assert result.verdict == "violated"
    assert "whether was_five still waits" in result.advice[-1]


def test_a_sweep_cannot_read_standard_input(tmp_path):
    with pytest.raises(SpecError, match="standard input can be read only once"):
        check(write_spec(tmp_path, node=FORK), from_trace="-", sweep={"crashes": [0, 1]})


def test_a_run_from_no_initial_state_cannot_be_saved(tmp_path):
    spec = load_spec(str(write_spec(tmp_path, node=FORK)))
    mapping = LogMap(unlogged=[])
    mapping.start(x=1)
    file = log(tmp_path, "up")
    plan = CheckPlan(spec, None, {}, None, (), file, mapping, None, writes_trace=True)
    with pytest.raises(SpecError, match="Leave out --trace"):
        plan.check({}, Options(), None, None)
