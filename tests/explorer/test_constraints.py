"""What each constraint blocked."""

from checker import check, to_json, to_text
from tests.support import both_orders, write_spec

CONSTRAINTS = """
    @constraint
    def each_small(self): return all(peer.x < 3 for peer in self.peers)
    @constraint
    def sum_small(self): return sum(peer.x for peer in self.peers) < 4
    @constraint
    def idle(self): return True
"""


@both_orders
def test_each_constraint_has_its_count_and_an_example(tmp_path, search):
    path = write_spec(tmp_path, step="self.x += 1", spec=CONSTRAINTS)
    result = check(path, search=search, reduce=False)
    counts = {each["name"]: each["states"] for each in to_json(result)["blocked"]}
    # The pairs (3, 0) and (3, 1) either way round, and (2, 2).
    assert (counts, result.constrained) == ({"each_small": 4, "sum_small": 1, "idle": 0}, 5)
    text = to_text(result)
    assert "each_small: 4 states blocked, such as where" in text and "peer.x = 3" in text
    assert "peer 1: x = 2" in text and "idle: 0 states blocked\n" in text
