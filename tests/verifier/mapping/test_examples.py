"""The mappings in traces/mappings, on their public logs, and with errors planted in those."""

import copy
import json
import os
import random
from pathlib import Path

import pytest

from checker import check, verify
from tests.support import ROOT
from tests.verifier.logs import save

LOGS = Path(os.environ.get("CHECKER_CORPUS", "absent")) / "implementations"
MAPPINGS = ROOT / "traces" / "mappings"
needs_corpus = pytest.mark.skipif(not LOGS.is_dir(), reason="set CHECKER_CORPUS to the corpus")


def lines_of(name):
    return [json.loads(line) for line in (LOGS / name).read_text().splitlines()]


@needs_corpus
def test_etcd_holds_with_all_of_rafts_safety_properties():
    result = verify(LOGS / "etcd-raft.ndjson", map=MAPPINGS / "etcd_raft.py")
    assert result.verdict == "holds" and not result.unlogged
    assert {each.name for each in result.properties if each.note == "on every order"} == {
        *("election_safety", "log_matching", "leader_completeness"),
        *("state_machine_safety", "leader_append_only"),
    }


def acknowledges_what_it_lacks(event, chance):
    msg = event.get("msg", {})
    if event["name"] == "SendAppendEntriesResponse" and event["role"] == "StateFollower":
        index = max(msg["index"], event["log"] + chance.randint(1, 3))
        is_reply = msg["type"] == "MsgAppResp"
        return is_reply and [event | {"msg": msg | {"reject": False, "index": index}}]
    return None


def commits_without_a_majority(event, chance):
    if event["name"] == "Commit" and event["state"]["commit"] < event["log"]:
        event["state"]["commit"] = chance.randint(event["state"]["commit"] + 1, event["log"])
        return [event]
    return None


def leads_without_a_quorum(event, chance):
    """A follower stands for election as it should, and takes office on its own vote alone."""
    node, voters = event["nid"], event["conf"][0]
    if not (event["name"] == "Ready" and event["role"] == "StateFollower" and event["log"] > 5):
        return None
    term = event["state"]["term"] + 1
    event |= {"role": "StateCandidate", "state": event["state"] | {"term": term, "vote": node}}
    msg = {"term": term, "from": node, "entries": 0, "commit": 0, "reject": False}
    ask = msg | {"type": "MsgVote", "index": event["log"], "logTerm": 2}
    vote = msg | {"type": "MsgVoteResp", "index": 0, "logTerm": 0, "to": node}
    others = [each for each in voters if each != node]
    return node in voters and [
        event | {"name": "BecomeCandidate"},
        *(event | {"name": "SendRequestVoteRequest", "msg": ask | {"to": x}} for x in others),
        event | {"name": "SendRequestVoteResponse", "msg": vote},
        event | {"name": "ReceiveRequestVoteResponse", "msg": vote},
        event | {"name": "BecomeLeader", "role": "StateLeader"},
    ]


def has_a_wrong_commit_index(event, chance):
    if event["name"] == "BecomeFollower" or event["state"]["term"] < 2:
        return None  # Of the lines in the middle of a step, the mapping reads only the term.
    in_message = event["name"] == "SendAppendEntriesRequest" and chance.random() < 0.5
    event["msg" if in_message else "state"]["commit"] += chance.choice([-2, -1, 1, 2])
    return [event]


ERRORS = [
    acknowledges_what_it_lacks,
    commits_without_a_majority,
    leads_without_a_quorum,
    has_a_wrong_commit_index,
]


def expect_found_where_planted(folder, error, lines, places):
    chance = random.Random(error.__name__)
    planted = [(at, error(copy.deepcopy(x["event"]), chance)) for at, x in enumerate(lines)]
    for at, events in chance.sample([each for each in planted if each[1]], places):
        changed = [*lines[:at], *(lines[at] | {"event": x} for x in events), *lines[at + 1 :]]
        result = verify(save(folder, changed), map=MAPPINGS / "etcd_raft.py")
        first = result.findings[0]
        assert (result.verdict, first.rule) == ("violated", "conformance"), first
        assert first.line == at + len(events), first
        assert events[-1]["name"] in first.chain[-1].text


@needs_corpus
@pytest.mark.parametrize("error", ERRORS)
def test_an_error_in_etcds_log_is_violated_at_its_own_line(tmp_path, error):
    expect_found_where_planted(tmp_path, error, lines_of("etcd-raft.ndjson")[:1_000], 8)


@needs_corpus
@pytest.mark.slow
@pytest.mark.parametrize("error", ERRORS)
def test_an_error_anywhere_in_etcds_log_is_violated_at_its_own_line(tmp_path, error):
    expect_found_where_planted(tmp_path, error, lines_of("etcd-raft.ndjson"), 25)


@needs_corpus
def test_ewd998_holds_and_a_wrong_sum_in_its_token_does_not(tmp_path):
    assert verify(LOGS / "ewd998.ndjson", map=MAPPINGS / "ewd998.py")
    lines = lines_of("ewd998.ndjson")
    sends = (at for at, x in enumerate(lines) if x.get("event") == ">" and "q" in x["pkt"]["msg"])
    lines[at := next(sends)]["pkt"]["msg"]["q"] += 100
    result = verify(save(tmp_path, lines), map=MAPPINGS / "ewd998.py")
    assert (result.verdict, result.findings[0].line) == ("violated", at + 1)


@needs_corpus
@pytest.mark.parametrize(("name", "line"), [("4RM.VEA", None), ("8RM.E", None), ("BUG-4RM.VEA", 8)])
def test_two_phase_commit_conforms_but_for_its_bug(name, line):
    result = verify(LOGS / f"two-phase-{name}.ndjson", map=MAPPINGS / "two_phase.py")
    assert result.verdict == ("violated" if line else "holds")
    assert [each.line for each in result.findings] == [line] * bool(line)


@pytest.mark.parametrize(
    ("spec", "right", "wrong", "broken"),
    [
        ("two_phase", " and self.tmPrepared == set(self.rmState)", "", "consistent"),
        ("ewd998", 'True, "black", self', "True, self.color, self", "end_is_real"),
    ],
)
def test_the_property_of_an_example_catches_a_mistake(tmp_path, spec, right, wrong, broken):
    source = (MAPPINGS / f"{spec}_spec.py").read_text()
    (path := tmp_path / "spec.py").write_text(source.replace(right, wrong))
    result = check(path, max_depth=16)
    assert result.counterexample.property == broken
