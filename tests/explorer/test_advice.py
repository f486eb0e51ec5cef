"""A model that does not finish says why."""

import math
import re

import pytest

from checker import Interrupted, check, to_text
from checker.explorer import growth, pumping
from tests.support import write_spec

TAKE = "@on\ndef take(self, msg: Ping): pass"
BOUNCE = """
@on
def take(self, msg: Ping, sender: Id):
    self.send(sender, Ping(msg.n + 1))
"""
ONCE = "self.require(not self.x); self.x = 1; self.broadcast(Peer, Ping())"


@pytest.fixture(autouse=True)
def no_hurry(monkeypatch):
    """Leaves it to the count of its steps to end a climb."""
    monkeypatch.setattr(growth, "_SECONDS", 60)
    monkeypatch.setattr(growth, "_IN_ALL", 60)
    monkeypatch.setattr(growth, "_MOMENT", 60)


def advice_on(folder, max_states=1_000, **code):
    return " ".join(check(write_spec(folder, **code), max_states=max_states).advice)


@pytest.mark.parametrize(
    ("node", "step", "words"),
    [
        ("", "self.x += 1", "peer.x keeps growing.*budget"),
        ("log: list[int] = []", "self.log.append(0)", "peer.log keeps growing"),
        (TAKE, "self.broadcast(Peer, Ping())", "channel from peer to peer keeps.*--capacity"),
        (BOUNCE, ONCE, "a value in the message Ping keeps growing"),
    ],
)
def test_what_grows_is_named(node, step, words, tmp_path):
    result = check(write_spec(tmp_path, node=node, step=step), max_states=5_000)
    assert result.verdict == "inconclusive" and re.search(words, result.advice[0])
    assert "keeps growing" in to_text(result)


@pytest.mark.parametrize(
    ("step", "code"),
    [
        ("self.x = (self.x * 1103515245 + 12345) % 4096", {}),
        ("self.x = (self.x + 1) % 700", {}),
        ("self.require(self.x < 10**9); self.x += 1", {}),
        ("self.require(self.x < MOST); self.x += 1", {"top": "MOST = 700"}),
        ("self.require(self.x < self.spec.n**4); self.x += 1", {"spec": "n: int = param(5)"}),
        ("self.x += 1", {"node": "@constraint\ndef small(self): return self.x < 700"}),
        ("self.spec.ticks.spend(); self.x += 1", {"spec": "ticks: Budget = budget(100)"}),
    ],
)
def test_what_has_a_bound_beyond_the_search_is_not_said_to_grow(step, code, tmp_path, monkeypatch):
    monkeypatch.setattr(pumping, "_EFFORT", 3_000)
    advice = advice_on(tmp_path, step=step, **code)
    assert "keeps growing" not in advice
    assert re.search("peer.x is large|chiefly by its x", advice)


def test_a_set_of_nodes_is_not_said_to_grow(tmp_path):
    step = "self.seen.update([x for x in self.spec.others.ids if x not in self.seen][:1])"
    spec = "others: Role[Other] = role(42)"
    top = "class Other(Node): pass"
    path = write_spec(tmp_path, top=top, node="seen: set[Id] = set()", step=step, spec=spec)
    advice = check(path, max_states=100, search="dfs", reduce=False).advice
    assert advice[0].startswith("peer.seen is large")


def test_a_number_in_a_property_is_no_bound(tmp_path):
    node = "@invariant\ndef fits(self): return self.x < 10**9"
    assert "peer.x keeps growing" in advice_on(tmp_path, node=node, step="self.x += 1")


def test_a_value_that_explodes_is_named_and_not_followed_far(tmp_path):
    assert "peer.x keeps growing" in advice_on(tmp_path, 30, step="self.x = self.x**2 + 2")


@pytest.mark.parametrize(
    ("field", "step"),
    [
        ("list[int] = shared([0, 0])", "self.data[self.choose([0, 1])] += 1"),
        ("list[int] = shared([])", "self.data.append(0)"),
        ("set[int] = shared(set())", "self.data.add(len(self.data))"),
        ("dict[int, bool] = shared({})", "self.data[len(self.data)] = True"),
    ],
)
def test_what_grows_in_a_field_stored_by_parts_is_named(
    field, step, tmp_path, always_trace, monkeypatch
):
    def suspects(self, least):
        assert self._codes.split
        return usual(self, least)

    usual = growth.Growth._suspects
    monkeypatch.setattr(growth.Growth, "_suspects", suspects)
    monkeypatch.setattr(growth, "_PATIENCE", math.inf)
    spec = f"data: {field}\n@action\ndef grow(self): {step}"
    assert "shared.data keeps growing" in advice_on(tmp_path, 40, spec=spec)


@pytest.mark.parametrize("beyond", ["while True: pass", "1 / 0", "self.grow()"])
def test_a_fault_beyond_the_search_does_not_change_its_result(beyond, tmp_path, monkeypatch):
    monkeypatch.setattr(growth, "_SECONDS", 0.1)
    node = f"def grow(self):\n    {beyond}"
    step = "self.x += 1\nif self.x > 15: self.grow()"
    assert "No value is seen" in advice_on(tmp_path, 50, node=node, step=step)


def test_a_model_that_is_only_large_names_its_largest_node():
    advice = check("paxos", acceptors=5, max_states=300_000, reduce=False).advice
    assert "has the most states of its own" in advice[0] and "No value is seen" in advice[-2]
    assert not check("paxos", acceptors=2).advice


def test_a_counter_is_pointed_out_while_the_search_runs(monkeypatch):
    def stop_at_a_hint(progress):
        if progress.hint:
            hints.append(progress.hint)
            raise KeyboardInterrupt

    hints = []
    monkeypatch.setattr(growth, "_PATIENCE", 0.2)
    with pytest.raises(Interrupted):
        check("paxos", retries=1_000_000, progress=stop_at_a_hint, max_states=30_000_000)
    assert "keeps growing for as long as the budget retries lasts" in hints[0]
