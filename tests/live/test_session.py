"""Steps, branches, properties and searches in `checker explore`, without a server."""

import threading

import pytest

from checker import SpecError, verify
from checker.live import model
from tests.live.helpers import COUNT, explore, headlines, shown, take
from tests.support import write_spec

A, B = "peer 0 does go", "peer 1 does go"
PROPERTIES = """
@invariant
def small(self): return all(p.x < 2 for p in self.peers) or because("One has 2.")
@step_property
def first_rests(self, before): return self.peers[0].x == before.peers[0].x
@witness
def both(self): return all(p.x for p in self.peers)
@witness
def never(self): return any(p.x > 3 for p in self.peers)
@leads_to
def follows(self): return self.peers[0].x > 0, self.peers[1].x > 0
@proper_end
def done(self): return False
"""


@pytest.fixture
def counters(tmp_path):
    return explore(write_spec(tmp_path, step=COUNT, spec=PROPERTIES))


def test_later_steps_stay_until_another_is_taken_and_then_are_a_branch(counters):
    take(counters, A, A, B)
    counters.go(1)
    take(counters, A)
    assert (headlines(counters), counters.at, len(counters.branches)) == ([A, A, B], 2, 1)
    take(counters, A)
    assert headlines(counters) == [A, A, A]
    assert f"3 steps; step 3 is: {B}" in shown(counters, "branches")
    counters.switch(1)
    assert (headlines(counters), counters.at, len(counters.branches)) == ([A, A, B], 3, 2)


def test_each_kind_of_property_has_its_value_in_the_state_looked_at(counters):
    take(counters, A, A, B, A, B, B)
    expected = {
        0: ["small invariant true", "step property no step yet", "follows leads to not waiting"],
        1: ["first_rests step property false", "follows leads to waiting", "the run can go on"],
        2: ["small invariant false", "One has 2.", "What small read", "both witness not reached"],
        3: ["first_rests step property true", "both witness reached", "leads to not waiting"],
        6: ["no_deadlock proper end deadlock"],
    }
    for at, texts in expected.items():
        counters.go(at)
        page = shown(counters, "properties")
        assert [text for text in texts if text not in page] == [], page
    assert shown(counters, "run").count("small fails here") == 1
    assert shown(counters, "steps") == "No step is enabled."


@pytest.mark.parametrize(
    ("step", "spec", "settings", "bound"),
    [
        ("self.spec.tries.spend()", "tries: Budget = budget(1)", {}, "the budget tries 1"),
        ("self.broadcast(Peer, Ping())", "", {"capacity": 1}, "a channel's capacity of 1"),
        ("self.x += 1", "@constraint\ndef low(self): return not self.peers[0].x", {}, "low is not"),
    ],
)
def test_a_blocked_step_names_its_bound_and_cannot_be_taken(step, spec, settings, bound, tmp_path):
    path = write_spec(tmp_path, node="@on\ndef got(self, msg: Ping): pass", step=step, spec=spec)
    session = explore(path, **settings)
    take(session, A)
    assert bound in shown(session, "steps").partition("Blocked by a bound")[2]
    with pytest.raises(SpecError, match="That step is blocked"):
        take(session, A)


def test_the_filter_reaches_any_of_hundreds_of_steps(tmp_path):
    session = explore(write_spec(tmp_path, step="self.x = self.choose(range(1, 301))"), crashes=1)
    page = shown(session, "steps")
    assert "peer 0 (300)" in page and "the other 100" in page and "Faults peer 0 crashes" in page
    assert shown(session, "steps", "GO 299").count("x: 0 -> 299") == 2
    assert shown(session, "steps", "peer 1 199").count("x: 0 -> 199") == 1


def test_an_initial_state_is_chosen_saved_and_searched_from(tmp_path):
    node = "@initial\ndef pick(self): self.x = self.choose([0, 2])"
    session = explore(path := write_spec(tmp_path, node=node, step=COUNT, spec=PROPERTIES))
    assert "initial state 3 peer 0: x = 2 peer 1: x = 0" in shown(session, "steps")
    take(session, A)
    session.start(2)
    session.find("both", 30)
    assert headlines(session) == [B] and "from another initial state" in shown(session, "branches")
    (trace := tmp_path / "run.jsonl").write_text(session.trace())
    assert "small" in [each.rule for each in verify(trace, spec=path).findings]


def test_an_exception_ends_the_run_and_names_its_line(tmp_path):
    path = write_spec(tmp_path, step="self.x += 1\nself.x //= 2 - self.x")
    line = path.read_text().splitlines().index("        self.x //= 2 - self.x") + 1
    session = explore(path)
    session.find(None, 30)
    assert "met an error" in session.notice[0] and len(session.branch.path) == 2
    for at in 1, 2:
        session.go(at)
        assert f"demo.py:{line}: Peer.go raised ZeroDivisionError" in shown(session, "steps")
    with pytest.raises(SpecError, match="Go back a step"):
        session.take(0)


def test_a_property_that_raises_and_a_step_that_hangs_are_shown(tmp_path, monkeypatch):
    spec = "@invariant\ndef odd(self): return [][0]"
    session = explore(write_spec(tmp_path, step="while True: pass", spec=spec))
    with monkeypatch.context() as patch:
        patch.setattr(model, "_PATIENCE", 0.05)
        session.model.enabled(session.branch.start)
    assert "while the spec was running" in shown(session, "steps")
    assert "Demo.odd raised IndexError" in shown(session, "properties")


def test_a_search_goes_on_from_the_state_looked_at(counters):
    take(counters, B, A, A)
    counters.go(1)
    counters.find("small", 30)
    assert counters.notice == ("small fails at step 2. The search added 1 step.", "violated")
    assert headlines(counters) == [B, B] and len(counters.branches) == 2
    counters.find("never", 30)
    assert counters.notice[0].startswith("No run from here reaches never, within the model's")
    assert headlines(counters) == [B, B]


def test_a_lasso_is_drawn_and_saved_with_its_loop(tmp_path):
    spec = "@eventually\ndef high(self): return self.peers[0].x > 5"
    path = write_spec(
        tmp_path, node="@fair\n@action\ndef go(self): self.x = self.x % 2 + 1", spec=spec
    )
    session = explore(path, peers=1)
    take(session, A, A)
    session.find("high", 30)
    assert f"Then back to step {session.branch.loop + 1}." in session.notice[0]
    assert session.branch.loop >= 2 and "the steps repeat for ever" in shown(session, "run")
    (trace := tmp_path / "run.jsonl").write_text(session.trace())
    assert [each.rule for each in verify(trace, spec=path).findings] == ["high"]


def test_a_search_that_is_cut_short_does_not_say_that_there_is_no_way(tmp_path):
    session = explore(write_spec(tmp_path, step="self.x += 1"))
    session.find(None, 0.1)
    assert "gave up" in session.notice[0] and "time limit of 0.1 s" in session.notice[0]
    threading.Timer(0.1, session.stop.set).start()
    session.find(None, 60)
    assert "interrupted" in session.notice[0] and session.notice[1] == "inconclusive"


def test_only_the_named_properties_are_shown_and_searched(tmp_path):
    path = write_spec(tmp_path, step=COUNT, spec=PROPERTIES)
    session = explore(path, properties=["both"])
    assert shown(session, "properties") == "both witness not reached Reach"
    with pytest.raises(SpecError, match="no property that a run could break"):
        session.find(None, 1)


def test_the_losses_of_equal_messages_in_a_queue_are_told_apart(tmp_path):
    step = "self.require(not self.x)\nself.x = 1\nfor n in 1, 2, 1, 3: self.send(self.id, Ping(n))"
    node = """
        got: list[int] = []
        @on
        def ping(self, msg: Ping): self.got.append(msg.n)
        @invariant
        def unsorted(self): return self.got != [1, 2, 3]
    """
    session = explore(write_spec(tmp_path, step=step, node=node), peers=1, network="fifo", loss=1)
    take(session, "peer 0 does go")
    session.find("unsorted", 60)
    assert any(each.endswith("number 3 in its channel") for each in headlines(session))
