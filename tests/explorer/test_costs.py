"""A slow check names what took its time, and says why."""

import json

import pytest

from checker import Interrupted, check, to_html, to_json, to_text
from checker.explorer import costs
from checker.limits.options import Options
from checker.limits.watchdog import Watchdog
from tests.support import write_spec

COUNT = "self.x = (self.x + 1) % 8"
SUM = "@invariant\ndef total(self): return sum(each.x for each in self.peers) >= 0"


@pytest.fixture
def always_slow(never_slow, monkeypatch):
    """Gives every check the costs of all its methods, and leaves time out of their causes."""
    for name, value in {"SLOW": 0, "_IN_ALL": 0, "_EACH": 0, "_SLOW_CALL": 1e9}.items():
        monkeypatch.setattr(costs, name, value)


def cost_of(name, folder, **code):
    return next(each for each in check(write_spec(folder, **code)).costs if each.name == name)


def test_a_cost_is_in_every_form_of_the_result(tmp_path, always_slow):
    result = check(path := write_spec(tmp_path, step=COUNT, spec=SUM))
    cost = next(each for each in result.costs if each.name == "Demo.total")
    assert path.read_text().splitlines()[cost.line - 1].strip() == "@invariant"
    assert (cost.file, cost.kind, cost.causes) == (str(path), "invariant", ("combinations",))
    assert 36 <= cost.evaluations <= 64 and "chiefly peer.x." in cost.why and cost.share < 1
    assert f"in {cost.evaluations} evaluations" in " ".join(to_text(result).split())
    assert "Demo.total took" in to_html(result)
    data = json.loads(json.dumps(to_json(result)))["costs"][result.costs.index(cost)]
    assert data == vars(cost) | {"causes": ["combinations"]}


def test_a_violated_result_has_costs_too(tmp_path, always_slow):
    result = check(write_spec(tmp_path, step=COUNT, spec=SUM.replace(">= 0", "< 9")))
    assert result.counterexample and result.costs


@pytest.mark.parametrize("threshold", ["SLOW", "_IN_ALL"])
def test_nothing_is_named_if_the_check_or_its_python_is_fast(
    threshold, tmp_path, always_slow, monkeypatch
):
    monkeypatch.setattr(costs, threshold, 1e9)
    result = check(write_spec(tmp_path, step=COUNT))
    assert to_json(result)["costs"] == [] and "Slow" not in to_text(result)


def test_many_branches(tmp_path, always_slow):
    cost = cost_of("Peer.go", tmp_path, step="self.x = self.choose(range(200)) % 2")
    assert cost.causes == ("branches",) and "200 branches" in cost.why


def test_many_orders(tmp_path, always_slow):
    step = "for each in self.some:\n    self.x = (self.x + each) % 2"
    cost = cost_of("Peer.go", tmp_path, node="some: set[int] = {1, 2, 3, 5}", step=step)
    assert cost.causes == ("orders",)


def test_a_slow_call(tmp_path, always_slow, monkeypatch):
    monkeypatch.setattr(costs, "_SLOW_CALL", 0)
    assert cost_of("Peer.go", tmp_path, step=COUNT).causes == ("slow_call",)


def test_the_message_of_a_handler_is_an_input(tmp_path, always_slow):
    step = "self.require(not self.x); self.x = 1\nself.send(self.id, Ping(self.choose(range(40))))"
    cost = cost_of("Peer.take", tmp_path, node="@on\ndef take(self, msg: Ping): pass", step=step)
    assert "chiefly the message Ping" in cost.why


def test_a_method_that_cannot_be_traced(tmp_path, always_slow, always_trace):
    spec = "n: int = shared(0)\nold: int = ghost(0)\n@action\ndef tick(self):\n"
    spec += "    self.old = self.n\n    self.n = (self.n + 1) % 9"
    cost = cost_of("Demo.tick", tmp_path, spec=spec)
    assert "untraced" in cost.causes and "uses a ghost field" in cost.why


def test_a_long_check_names_its_costliest_method_as_it_runs(tmp_path, always_slow, monkeypatch):
    def stop_at_the_hint(progress):
        if "of the time" in (progress.hint or ""):
            raise KeyboardInterrupt

    monkeypatch.setattr(costs, "LONG", 0)
    with pytest.raises(Interrupted):
        check(write_spec(tmp_path, step="self.x += 1"), progress=stop_at_the_hint, timeout=60)


def test_no_hint_hides_another():
    def note(progress):
        seen.append(progress.hint)

    def work():
        watchdog.advise("first")
        watchdog.advise("second")
        while "second" not in seen:
            watchdog.poll()

    seen, watchdog = [], Watchdog(Options(timeout=60))
    assert watchdog.run_within_limits(work, note) is None and "first" in seen
