"""Opening traces in `checker explore`."""

import gzip

import pytest

from checker import SpecError, check
from checker.cli.main import commands, run
from checker.live.server import Server
from tests.live.helpers import COUNT, edit, explore, headlines, shown, take
from tests.support import write_spec

A = "peer 0 does go"


@pytest.fixture
def started(monkeypatch):
    """Runs the command up to where it would serve, and returns its session."""
    sessions = []
    monkeypatch.setattr(Server, "serve_forever", lambda self: sessions.append(self.session))

    def start(*arguments):
        assert run(commands, ["explore", "--no-browser", *map(str, arguments)]) == 0
        return sessions.pop()

    return start


def test_a_counterexample_opens_with_its_bug_and_can_be_left_at_any_step(started, tmp_path):
    trace = tmp_path / "run.jsonl"
    found = check("paxos", bug="ignore-reported-value", acceptors=2, trace=trace).counterexample
    session = started("paxos", "--from", trace, "--crashes", 1)
    assert "--bug ignore-reported-value acceptors 2" in shown(session, "about")
    assert session.at == len(found.steps)
    assert f"{found.property} invariant false" in shown(session, "properties")
    session.go(3)
    take(session, "acceptor 1 crashes")
    assert [len(each.path) for each in session.branches] == [4, len(found.steps)]
    line = next(at for at, x in enumerate(trace.read_text().splitlines(), 1) if "receive" in x)
    assert "receives Prepare" in headlines(started("paxos", "--from", f"{trace}:{line}"))[-1]


def test_a_log_opens_through_its_mapping(started, tmp_path, capsys):
    path = write_spec(tmp_path, step=COUNT)
    (log := tmp_path / "app.jsonl").write_text('{"who": "peer 1", "what": "go"}\n' * 2)
    source = 'import checker\nlog = checker.LogMap(node="who", event="what")'
    (mapping := tmp_path / "app_map.py").write_text(source)
    assert len(started(path, "--from", log, "--map", mapping).branch.path) == 2
    assert run(commands, ["explore", str(path), "--map", str(mapping)]) == 2
    assert "--map needs --from" in capsys.readouterr().err


def test_a_saved_run_opens_in_the_same_model_and_survives_a_reload(tmp_path):
    session = explore(path := write_spec(tmp_path, step=COUNT), crashes=1)
    take(session, A, "peer 0 crashes")
    saved, other = session.trace(), explore(path, crashes=1)
    other.open_uploaded({"run.jsonl.gz": gzip.compress(saved.encode())})
    assert other.trace() == saved and "up to 1 crash " in shown(other, "about")
    edit(path, "+= 1", "+= 2")
    other.reload_if_changed()
    assert headlines(other) == [A, "peer 0 crashes"]


@pytest.mark.parametrize("data", [b"\xff\x00", b'{"node": "peer 0", "event": "go"}\n' * 4])
def test_a_bad_upload_is_refused_under_its_own_name(data, tmp_path):
    session = explore(write_spec(tmp_path, step=COUNT))
    take(session, A)
    name = str(tmp_path / "mine.jsonl")
    with pytest.raises(SpecError) as refusal:
        session.open_uploaded({name: data})
    assert str(refusal.value).startswith(name) and headlines(session) == [A]
    assert not (tmp_path / "mine.jsonl").exists()


def test_a_search_that_finds_nothing_recalls_that_the_trace_left_the_state_open(tmp_path):
    node = "@action\ndef flip(self): self.x = 1 - self.x"
    session = explore(write_spec(tmp_path, step="self.x = self.choose([0, 5])", node=node), peers=1)
    session.open_uploaded({"log.jsonl": b'{"node": "peer 0", "event": "go"}\n'})
    session.find("fine", 60)
    assert "may have led to another state" in session.notice[0]
