import pytest

from checker import check, prove, simulate, to_text
from checker.loader import load_spec
from tests.support import ROOT, reachable, refusal, write_spec

LEASE = ROOT / "docs" / "examples" / "renewed_lease.py"
ONCE = "self.require(not self.x)\nself.x = 1\n"


def values(path, field, **settings):
    return reachable(load_spec(path), field, **settings)


def test_a_lease_that_is_renewed_for_ever_has_finitely_many_states():
    assert check(LEASE, max_states=10_000)
    assert simulate(LEASE, bug="count-from-grant", runs=500).verdict == "violated"
    assert "A proof cannot take the timer" in to_text(prove(LEASE))


def test_all_timers_count_down_together_and_stop_at_0(tmp_path):
    node = """
        left: int = timer(3)
        @invariant
        def together(self):
            return self.spec.rest == {"a": [max(self.left - 1, 0), None]}
    """
    path = write_spec(tmp_path, node=node, spec='rest: dict = timer({"a": [2, None]})')
    result = check(path)
    assert result and (result.states, result.ends) == (4, 1)


@pytest.mark.parametrize(("urgent", "found"), [(False, {0, 1, 2, 3}), (True, {0, 1})])
def test_an_urgent_timer_stops_time_at_0(urgent, found, tmp_path):
    node = f"left: int | None = timer(2, urgent={urgent})\nwatch: int = timer(5)"
    step = "self.require(self.left == 0)\nself.left = None\nself.x = min(4 - self.watch, 3)"
    assert values(write_spec(tmp_path, node=node, step=step), "x", peers=1) == found


def test_time_passes_for_a_crashed_node_even_if_its_timer_is_urgent(tmp_path):
    node = """
        left: int = timer(1, urgent=True)
        watch: int = timer(3)
        short: int = volatile(timer(0))
    """
    path = write_spec(tmp_path, node=node)
    assert values(path, "watch", peers=1) == {2, 3}
    assert values(path, "watch", peers=1, crashes=1) == {0, 1, 2, 3}


def test_time_is_fair_and_a_process_can_wait_for_a_timer(tmp_path):
    node = """
        left: int = timer(0)
        @fair
        @process
        async def run(self):
            self.left = 2
            await until(self.left == 0)
            self.x = 1
        @eventually
        def wakes(self):
            return self.x == 1
    """
    assert check(write_spec(tmp_path, node=node))


def test_a_timer_for_each_node_keeps_symmetry(tmp_path):
    step = ONCE + "self.left[self.choose(self.others)] = 2"
    result = check(write_spec(tmp_path, node="left: dict = timer({})", step=step), peers=3)
    assert result and result.reductions.symmetric == ("peers",)


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"node": "left = timer(-1)  # here"}, "The timer left holds -1"),
        ({"node": "left = timer(0)  # here", "step": "self.left = 1.5"}, "holds 1.5"),
        ({"node": "left = timer(0)", "spec": "@action  # here\ndef tick(self): ..."}, "Rename it"),
        ({"node": "left = ghost(timer(0))  # here"}, "a timer"),
    ],
)
def test_a_mistake_with_a_timer_is_refused(parts, words, tmp_path):
    assert words in refusal(write_spec(tmp_path, **parts)).message
