"""A search that is cut short is inconclusive, and one that just fits is not."""

import gc
import threading

import pytest

from checker import Interrupted, Node, Role, Spec, action, check, invariant, role
from checker.limits import resources
from checker.limits.options import parse_size
from tests.support import both_orders


class Hopper(Node):
    at: int = 0

    @action
    def hop(self):
        self.at = min(self.at + self.choose([3, 1]), 12)


class Track(Spec):
    hoppers: Role[Hopper] = role(1)
    forbidden: int = -1

    @invariant
    def allowed(self):
        return self.hoppers[0].at != self.forbidden


@both_orders
def test_the_state_limit_is_exact(search):
    assert check(Track, search=search, max_states=13)
    result = check(Track, search=search, max_states=12)
    assert (result.verdict, result.states, result.complete) == ("inconclusive", 12, False)


@both_orders
def test_every_state_that_is_counted_was_checked(search):
    assert check(Track, search=search, max_states=2, forbidden=3).verdict == "violated"


@both_orders
def test_the_depth_limit_is_exact(search):
    assert check(Track, search=search, max_depth=5)
    assert check(Track, search=search, max_depth=4).verdict == "inconclusive"
    assert check(Track, search=search, max_depth=0).states == 1


def test_depth_first_revisits_a_state_that_it_reaches_by_a_shorter_path():
    result = check(Track, search="dfs", max_depth=4, forbidden=12)
    assert len(result.counterexample.steps) == 4


@both_orders
def test_the_time_limit(search):
    result = check("paxos", acceptors=7, proposers=3, search=search, timeout=0.5)
    assert (result.verdict, result.reason) == (
        "inconclusive",
        "the time limit of 0.5 s was reached",
    )


def test_the_time_limit_ends_a_step_that_never_returns():
    class Stuck(Node):
        @action
        def spin(self):
            while True:
                pass

    class Stall(Track):
        stuck: Role[Stuck] = role(1)

    result = check(Stall, timeout=1)
    assert result.verdict == "inconclusive" and "test_limits.py:" in result.reason
    for thread in threading.enumerate():
        if thread.name == "search":
            thread.join(30)
            assert not thread.is_alive()


def test_the_default_memory_limit_comes_from_the_machine(monkeypatch):
    monkeypatch.setattr(resources, "headroom", lambda: 40 << 20)
    result = check("paxos", acceptors=7, timeout=200, reduce=False)
    assert result.verdict == "inconclusive" and "memory" in result.reason


@pytest.mark.parametrize(
    ("line", "folder", "files"),
    [
        ("0::/a/b", "a", ("memory.max", "memory.current")),
        ("4:memory:/hidden", "memory", ("memory.limit_in_bytes", "memory.usage_in_bytes")),
    ],
)
def test_a_containers_limit_counts(line, folder, files, tmp_path):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(f"1:cpu:/\n{line}\n")
    group = tmp_path / "sys/fs/cgroup" / folder
    group.mkdir(parents=True)
    (group / files[0]).write_text("1000\n")
    (group / files[1]).write_text("700\n")
    (group / "memory.stat").write_text("inactive_file 50\ntotal_inactive_file 50\n")
    assert resources.headroom(tmp_path) == 350


def test_sizes():
    sizes = ["123", "2k", "500MB", "1.5 GiB"]
    assert [parse_size(size) for size in sizes] == [123, 2048, 500 << 20, 3 << 29]


def test_ctrl_c_reaches_the_caller_with_what_was_covered():
    def press_ctrl_c(progress):
        if progress.states:
            raise KeyboardInterrupt

    thresholds = gc.get_threshold()
    with pytest.raises(Interrupted) as caught:
        check("paxos", acceptors=7, proposers=3, progress=press_ctrl_c)
    assert caught.value.result.verdict == "inconclusive" and caught.value.result.states > 0
    assert gc.get_threshold() == thresholds
