import json
import re

import pytest

from checker import check, to_html, to_json, to_text
from checker.report.steps import run_lines
from checker.runs.run import Change, Run, Step
from tests.support import ROOT, write_spec

NEVER_ONE = "@invariant\ndef untouched(self): return all(peer.x == 0 for peer in self.peers)"


def test_a_step_shows_only_what_changed():
    text = to_text(check("paxos", bug="propose-empty-value", reduce=False))
    assert (
        ' 6  acceptor 0 receives Accept(proposal=Proposal(number=1, value="")) from proposer 0\n'
        '      accepted: None -> Proposal(number=1, value="")\n'
        '      votes: {} -> {Proposal(number=1, value="")}\n'
        '      sends Accepted(proposal=Proposal(number=1, value="")) to learner 0\n'
    ) in text


def test_the_sample_trace_is_what_the_checker_prints():
    text = to_text(check("paxos", bug="ignore-reported-value", properties="agreement"))
    sample = (ROOT / "traces" / "paxos-ignore-reported-value.txt").read_text()
    assert sample.startswith("agreement fails") and text.endswith(sample.rstrip())


def test_a_pass_says_what_it_covers():
    text = " ".join(to_text(check("paxos", acceptors=2, loss=1, crashes=1, capacity=2)).split())
    assert "Nodes acceptors 2, proposers 2, learners 1" in text
    assert "Network unordered" in text
    assert "Faults up to 1 lost message, up to 1 crash with recovery" in text
    assert "Bounds retries 0, 2 messages in a channel" in text
    assert "Never fired learner.on_chosen" in text


@pytest.mark.parametrize(
    ("fault", "line"),
    [
        ("loss", "the network loses Ping(n=0) from peer 0 to peer 1"),
        ("crashes", "peer 1 crashes"),
        ("crashes", "Ping(n=0) from peer 0 cannot reach peer 1, and is dropped"),
        ("partitions", "the network splits: peer 0 | peer 1"),
    ],
)
def test_faults_are_told_as_steps(fault, line, tmp_path):
    node = """
    @initial
    def start(self):
        if self.id.index == 0: self.broadcast(Peer, Ping())
    @on
    def take(self, msg: Ping): self.require(False)
    """
    spec = "@invariant\ndef kept(self): return len(self.in_flight()) == 1"
    assert line in to_text(check(write_spec(tmp_path, node=node, spec=spec), **{fault: 1}))


def test_text_from_a_spec_cannot_drive_the_terminal(tmp_path):
    nasty = "\x1b[2J\x9b\u202e\n"
    spec = f"@invariant\ndef untouched(self):\n    {nasty + 'x'!r}\n    return self.peers[0].x == 0"
    result = check(write_spec(tmp_path, step=f"self.x = {nasty!r}", spec=spec))
    assert to_text(result).replace("\n", "").isprintable()
    assert to_json(result)["counterexample"]["steps"][0]["changes"][0]["after"] == nasty


def test_json_is_strict_whatever_the_values(tmp_path):
    step = "self.x = {(1, self.id): {float('nan')}, 2: [Ping(), b'x']}"
    data = to_json(check(write_spec(tmp_path, step=step, spec=NEVER_ONE)))
    assert json.loads(json.dumps(data, allow_nan=False)) == data
    assert data["counterexample"]["steps"][0]["changes"][0]["after"] == [
        [2, [{"type": "Ping", "fields": {"n": 0}}, "b'x'"]],
        [[1, "peer 0"], ["nan"]],
    ]


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        (set(range(20)), set(range(1, 22)), "gains 20, 21; loses 0"),
        ([*range(20)], [*range(21)], "appends 20"),
        (dict.fromkeys(range(9), 0), dict.fromkeys(range(9), 0) | {3: False}, "[3] = False"),
    ],
)
def test_a_long_collection_shows_its_difference(before, after, shown):
    step = Step("joint", "go", None, None, (), (Change(None, "log", before, after),), ())
    assert list(run_lines(Run((), (), (step,))))[1].strip() == f"shared log: {shown}"


def test_a_huge_number_does_not_hide_a_violation(tmp_path):
    result = check(write_spec(tmp_path, step="self.x = 1 << 20_000", spec=NEVER_ONE))
    assert "x: 0 -> an int of 20,001 bits" in to_text(result)
    assert hex(1 << 20_000) in json.dumps(to_json(result))


def test_terminal_states_are_told_from_states_that_a_bound_blocks():
    blocked, finished = check("paxos", acceptors=1), check("bully", nodes=2, crashes=0)
    assert blocked.stalls and "Terminal" not in to_text(blocked)
    assert re.search(rf"Blocked +{blocked.stalls} states where only a bound", to_text(blocked))
    assert finished.ends and "Blocked" not in to_text(finished)
    assert re.search(rf"Terminal +{finished.ends} states? \(not checked", to_text(finished))


def test_a_partition_is_shown_by_its_name_and_keeps_its_key(tmp_path):
    whole = "@invariant\ndef whole(self): return self.connected(*self.peers.ids[:2])"
    result = check(write_spec(tmp_path, spec=whole), partitions=1)
    assert "cut off" in result.counterexample.states[-1].shared
    for report in to_text(result), to_html(result):
        assert "partitioned nodes" in report and "cut off" not in report
