"""`check --sweep`."""

import pytest

from checker import SpecError, check, to_html, to_json, to_text, verify
from tests.support import write_spec

SUM = """
    limit: int = param(2)
    @invariant
    def small(self): return sum(peer.x for peer in self.peers) <= self.limit
"""


@pytest.fixture
def path(tmp_path):
    return write_spec(tmp_path, step="self.x = 1", spec=SUM)


def rows(result):
    return [
        (*x.settings.values(), x.result is not None and x.result.verdict) for x in result.points
    ]


def test_every_point_is_checked_smallest_first(path, tmp_path):
    trace = tmp_path / "run.jsonl"
    result = check(path, sweep={"peers": [4, 2, 3], "limit": [2, 3]}, trace=trace)
    assert rows(result) == [
        (2, 2, "holds"), (3, 2, "violated"), (2, 3, "holds"),
        (4, 2, "violated"), (3, 3, "holds"), (4, 3, "violated"),
    ]  # fmt: skip
    assert to_text(result).endswith("violated: Demo at peers=3 limit=2 breaks small")
    assert result.model.roles == {"peers": 3} and "The sweep" in to_html(result)
    assert [x["result"]["states"] > 0 for x in to_json(result)["points"]] == [True] * 6
    assert verify(trace, spec=path).settings["peers"] == 3


def test_a_property_says_at_which_point_it_fails(tmp_path):
    few = "    @invariant\n    def few(self): return len(self.peers) < 4\n"
    path = write_spec(tmp_path, step="self.x = 1", spec=SUM + few)
    result = check(path, sweep={"peers": [3, 4]}, keep_going=True)
    assert {x.name: x.note for x in result.properties if x.verdict == "violated"} == {
        "small": None,
        "few": "at peers=4",
    }


def test_it_holds_only_if_every_point_does(path):
    assert to_text(check(path, sweep={"peers": [1, 2]})).endswith("2 properties in 2 models")
    result = check(path, sweep={"peers": [1, 6]}, limit=6, max_states=3)
    assert (result.verdict, rows(result)) == ("inconclusive", [(1, "holds"), (6, "inconclusive")])
    assert {each.verdict for each in result.properties} == {"inconclusive"}


def test_points_that_the_time_does_not_reach_are_not_checked(tmp_path):
    path = write_spec(tmp_path, step="self.x += 1")
    result = check(path, sweep={"peers": [1, 2]}, timeout=0.3)
    assert (result.verdict, rows(result)) == ("inconclusive", [(1, "inconclusive"), (2, False)])
    assert "not checked" in to_text(result) and "time limit of 0.3 s" in result.reason


def test_an_error_names_its_point(tmp_path):
    path = write_spec(tmp_path, step="self.x = 1 // (len(self.others) - 1)")
    with pytest.raises(SpecError, match="The sweep was at peers=2"):
        check(path, sweep={"peers": [1, 2, 3]})
    with pytest.raises(SpecError, match="must be at least"):
        check(path, sweep={"peers": [2, -1]})
