"""A model that does not finish says why."""

import re

import pytest

from checker import Interrupted, check, to_text
from checker.explorer import growth
from tests.support import write_spec

TAKE = "@on\ndef take(self, msg: Ping): pass"


@pytest.mark.parametrize(
    ("node", "step", "words"),
    [
        ("", "self.x += 1", "peer.x keeps growing.*budget"),
        ("log: list[int] = []", "self.log.append(0)", "peer.log keeps growing"),
        (TAKE, "self.broadcast(Peer, Ping())", "channel from peer to peer keeps.*--capacity"),
    ],
)
def test_what_grows_is_named(node, step, words, tmp_path):
    result = check(write_spec(tmp_path, node=node, step=step), max_states=5_000)
    assert result.verdict == "inconclusive" and re.search(words, result.advice[0])
    assert "keeps growing" in to_text(result)


def test_a_model_that_is_only_large_names_its_largest_node():
    advice = check("paxos", acceptors=5, max_states=300_000, reduce=False).advice
    assert "has the most states of its own" in advice[0] and "No value is seen" in advice[-1]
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
    assert "keeps growing" in hints[0]
