"""A call that does not end is named, and the time of all work on a method is charged to it."""

import sys

import pytest

from checker import Interrupted, check, simulate, verify
from checker.audit.runner import AuditedRunner
from checker.explorer.tracing.diagram import Diagram
from checker.language.system import System
from checker.limits import profiler
from checker.loader import load_spec
from checker.semantics.states import blank_state
from checker.simulator import pool
from tests.support import write_spec

SPIN = "\n    while self.x < 1: pass  # here"


def first_hint(command, path, **options):
    def stop_at_a_hint(progress):
        if progress.hint:
            hints.append(progress.hint)
            raise KeyboardInterrupt

    hints = []
    with pytest.raises(Interrupted):
        command(path, progress=stop_at_a_hint, timeout=60, **options)
    return hints[0]


def marked_line(path):
    return next(at for at, x in enumerate(path.read_text().splitlines(), 1) if x.endswith("# here"))


@pytest.mark.parametrize(
    ("command", "node"),
    [
        (check, "@action\ndef spin(self):" + SPIN),
        (check, "@initial\ndef spin(self):" + SPIN),
        (check, "@invariant\ndef spin(self): return self.wait()\ndef wait(self):" + SPIN),
        (simulate, "@action\ndef spin(self):" + SPIN),
        (simulate, "@initial\ndef spin(self):" + SPIN),
    ],
)
def test_a_call_that_does_not_end_is_named(command, node, tmp_path, monkeypatch):
    monkeypatch.setattr(profiler, "ENDLESS", 0.01)
    path = write_spec(tmp_path, node=node)
    assert f"demo.py:{marked_line(path)}: one call of Peer.spin " in first_hint(command, path)


def test_a_call_that_does_not_end_is_named_as_a_log_is_verified(tmp_path, monkeypatch):
    monkeypatch.setattr(profiler, "ENDLESS", 0.01)
    spec, log = write_spec(tmp_path, node="@action\ndef spin(self):" + SPIN), tmp_path / "log.jsonl"
    log.write_text('{"node": "peer 0", "seq": 1, "event": "step", "fields": {"x": 1}}\n')
    assert "Peer.spin" in first_hint(verify, log, spec=spec)


def test_a_call_that_does_not_end_in_a_worker_is_named(tmp_path, monkeypatch):
    def at_once(*arguments):
        return usual(*arguments, patience=0)

    usual = pool.Workers
    monkeypatch.setattr(pool, "Workers", at_once)
    monkeypatch.setattr(pool, "_OVERDUE", 0.1)
    monkeypatch.setattr(profiler, "ENDLESS", 0.01)
    node = "@initial\ndef spin(self):\n    self.x = self.choose(range(200))" + SPIN
    assert "Peer.spin" in first_hint(
        simulate, write_spec(tmp_path, node=node), threads=2, runs=9999
    )


def sampled_in_each_call(folder, calls):
    """The notes from samples that a step takes of itself, so many in each of its calls."""
    sampler, notes = profiler.Profiler(), []
    system = System(load_spec(write_spec(folder, step="self.x = len(self.others)")))
    runner = AuditedRunner(system)

    def others(_):
        notes.extend(sampler.sample(sys._getframe(2)) for _ in range(calls))
        return ()

    system.others = others
    for _ in range(3):
        runner.effects(blank_state(system), system.roles[0].methods[0], system.ids[0])
    assert [method.title for method in sampler.seconds] == ["Peer.go"]
    return list(filter(None, notes))


@pytest.mark.parametrize(("samples", "notes"), [(1, 0), (5, 1)])
def test_only_a_call_that_lasts_is_named_and_only_once(samples, notes, tmp_path, monkeypatch):
    monkeypatch.setattr(profiler, "ENDLESS", 1e-12)
    assert len(sampled_in_each_call(tmp_path, samples)) == notes


def test_traces_are_charged_to_their_method(tmp_path, always_trace, monkeypatch):
    def add(*arguments):
        sampler.sample(sys._getframe())
        return usual(*arguments)

    sampler, usual = profiler.Profiler(), Diagram.add
    monkeypatch.setattr(Diagram, "add", add)
    spec = "n: int = shared(0)\n@action\ndef tick(self): self.n = (self.n + 1) % 9"
    assert check(write_spec(tmp_path, spec=spec))
    assert {method.name for method in sampler.seconds} == {"tick", "fine"}
