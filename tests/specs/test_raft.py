import pytest

from checker import check
from checker.language.bugs import bugs_of
from checker.specs.consensus.raft import Figure8Bounds, Raft


def test_commit_old_term_is_the_run_of_figure_8():
    run = check("raft", bug="commit-old-term").counterexample
    changes = [(step.node, change) for step in run.steps for change in step.changes]
    a, b, third, fourth = (node for node, change in changes if change.field == "terms_led")
    assert a != b and (third, fourth) == (a, b)
    logs = [(node, change.after) for node, change in changes if change.field == "log"]
    assert logs[:2] == [(a, [(1, 1)]), (b, [(2, 1)])]
    commits = [(node, change.after) for node, change in changes if change.field == "applied"]
    assert commits == [(a, {(1, (1, 1), 3)})]


@pytest.mark.slow
def test_commit_old_term_goes_on_to_break_state_machine_safety():
    result = check("raft", bug="commit-old-term", properties="state_machine_safety")
    assert result.verdict == "violated"


@pytest.mark.slow
def test_the_correct_spec_holds_under_the_bounds_of_commit_old_term():
    assert check(Figure8Bounds, settings=bugs_of(Raft)["commit-old-term"].settings)


def test_a_lone_server_elects_itself_and_commits():
    assert check("raft", servers=1)
