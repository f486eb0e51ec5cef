"""Actions with parameters, initial conditions, and a node's own steps that write shared fields."""

import json

import pytest

from checker import check, prove, simulate, verify
from checker.explorer import reference
from checker.language.system import System
from checker.loader import load_spec
from tests.support import reachable, reference_liveness, refusal, write_spec

FLIP = """
bits: list[int] = shared([0, 0])
@{fairness}
@action
{flip}
    self.bits[p] = 1 - self.bits[p]
@eventually
def done(self):
    return self.bits[1] == 1
"""
FOR_EACH = "@for_each(range(2))\ndef flip(self, p):"
STORE = """
won: bool = False
@action
def ask(self):
    self.require(self.x == 0)
    self.x = 1
    self.send(self.id, Ping())
@on
def take(self, msg: Ping):
    if {test}:
        self.spec.owner, self.won = self.id, True
"""
ONE_WINS = """
owner: Id | None = shared(None)
@invariant
def one(self):
    return all(a.id == b.id or not (a.won and b.won) for a in self.peers for b in self.peers)
"""
PICK = "@initial\ndef start(self):\n    self.x = self.choose([0, 1])"
ONE_TOKEN = """
@initial_condition
def one_token(self):
    return sum(peer.x for peer in self.peers) == 1
"""


@pytest.mark.usefixtures("always_trace")
@pytest.mark.parametrize("fairness", ["fair", "strongly_fair"])
@pytest.mark.parametrize(
    ("flip", "verdict"),
    [
        (FOR_EACH, "holds"),
        ("@for_each([0, 1, 0])\ndef flip(self, p):", "holds"),
        ("@for_each(lambda self: range(len(self.bits)), 'ab')\ndef flip(self, p, q):", "holds"),
        ("def flip(self):\n    p = self.choose(range(2))", "violated"),
    ],
)
def test_an_action_is_fair_for_each_argument(flip, verdict, fairness, tmp_path):
    path = write_spec(tmp_path, spec=FLIP.format(flip=flip, fairness=fairness))
    system = System(load_spec(path))
    assert reference_liveness.verdicts(system, reference.explore(system)) == {"done": verdict}
    assert check(path).verdict == verdict
    assert verdict == "violated" or simulate(path, runs=30).verdict != "violated"


def test_two_arguments_with_one_effect_are_both_served_by_it(tmp_path):
    spec = FLIP.format(flip=FOR_EACH + "\n    p = 0", fairness="fair")
    found = check(write_spec(tmp_path, spec=spec)).counterexample
    assert {step.choices for step in found.steps[found.loop :]} == {(0,), (1,)}


def test_the_fairness_of_arguments_survives_a_checkpoint(tmp_path):
    path = write_spec(tmp_path, spec=FLIP.format(flip=FOR_EACH, fairness="fair"))
    assert not check(path, max_states=3, checkpoint=tmp_path / "saved")
    assert check(path, checkpoint=tmp_path / "saved")


def test_arguments_can_be_nodes_and_keep_symmetry(tmp_path):
    node = """
        friend: Id | None = None
        @action
        @for_each(lambda self: self.others, Mood)
        def greet(self, other, mood):
            self.friend, self.x = other, mood.value
        @invariant
        def not_itself(self):
            return self.friend != self.id
    """
    path = write_spec(tmp_path, top="import enum\nMood = enum.Enum('Mood', 'A B')", node=node)
    assert reachable(load_spec(path), "x") == {0, 1, 2}
    assert check(path, peers=3).reductions.symmetric == ("peers",)
    assert prove(path, infer=False)
    path.write_text(path.read_text().replace("self.others", "self.spec.peers.ids"))
    assert prove(path, infer=False).verdict == "violated"


@pytest.mark.parametrize(
    "domain", ["{1, 2}", "BOTH", "sorted(BOTH)", "range(1, 3)", "Literal[1, 2]"]
)
def test_any_collection_gives_the_arguments(domain, tmp_path):
    node = f"@action\n@for_each({domain})\ndef go(self, n):\n    self.x = n"
    spec = "@invariant\ndef small(self):\n    return all(peer.x < 3 for peer in self.peers)"
    path = write_spec(
        tmp_path, top="from typing import Literal\nBOTH = {1, 2}", node=node, spec=spec
    )
    result = check(path, peers=1)
    assert result and result.states == 3 and prove(path, infer=False)


@pytest.mark.soundness
def test_a_log_must_fit_starts_that_a_shared_field_ties_together(tmp_path):
    node = "@initial\ndef start(self):\n    self.x = self.choose(self.spec.left)\n"
    node += "    self.spec.left.remove(self.x)"
    path = write_spec(tmp_path, node=node, spec="left: set = shared({1, 2})", step="pass")
    for second, verdict in (2, "holds"), (1, "violated"):
        lines = [
            {"node": f"peer {at}", "event": "go", "fields": {"x": x}}
            for at, x in enumerate([1, second])
        ]
        (log := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
        assert verify(log, spec=path).verdict == verdict


def test_an_override_keeps_the_parameters(tmp_path):
    node = "@action\n@for_each([1, 2])\ndef go(self, n):\n    self.x = n"
    bottom = "@bug(Demo, 'twice')\nclass Twice(Peer):\n    def go(self, n):\n        self.x = 2 * n"
    states = reference.explore(
        System(load_spec(write_spec(tmp_path, node=node, bottom=bottom)), bug="twice")
    ).depths
    assert {state.field(0, 1) for state in states} == {0, 2, 4}


@pytest.mark.usefixtures("always_reduce", "always_trace")
@pytest.mark.parametrize(
    ("test", "verdict"), [("self.spec.owner is None", "holds"), ("True", "violated")]
)
def test_a_handler_writes_a_shared_field(test, verdict, tmp_path):
    path = write_spec(tmp_path, node=STORE.format(test=test), spec=ONE_WINS)
    assert check(path, peers=3).verdict == check(path, reduce=False).verdict == verdict
    assert prove(path).verdict == verdict
    assert (simulate(path, runs=10).verdict == "violated") == (verdict == "violated")


@pytest.mark.soundness
@pytest.mark.parametrize(
    ("won", "verdict"),
    [
        ((True, False), "holds"),
        ((False, True), "holds"),
        ((True, True), "violated"),
        ((False, False), "violated"),
    ],
)
def test_a_log_must_fit_the_writes_of_all_nodes(won, verdict, tmp_path):
    path = write_spec(tmp_path, node=STORE.format(test="self.spec.owner is None"), spec=ONE_WINS)
    lines = []
    for at, has_won in enumerate(won):
        node, mail = f"peer {at}", {"message": {"type": "Ping"}, "id": at}
        lines += [
            {"node": node, "event": "ask"},
            {"node": node, "event": "send", "to": node, **mail},
            {"node": node, "event": "receive", "from": node, "fields": {"won": has_won}, **mail},
        ]
    (log := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    result = verify(log, spec=path)
    assert result.verdict == verdict and {x.rule for x in result.findings} <= {"conformance"}


@pytest.mark.parametrize(("reduce", "states"), [(False, 4), (True, 1)])
def test_an_initial_condition_sees_what_every_node_chose(reduce, states, tmp_path):
    path = write_spec(tmp_path, node=PICK, spec=ONE_TOKEN, step="pass")
    assert check(path, peers=4, reduce=reduce).states == states


def test_the_other_commands_keep_to_an_initial_condition(tmp_path):
    claim = "@invariant\ndef some(self):\n    return sum(peer.x for peer in self.peers) == {}"
    path = write_spec(tmp_path, node=PICK, spec=ONE_TOKEN + claim.format(1), step="pass")
    assert prove(path, infer=False) and simulate(path, runs=20, max_depth=2).verdict != "violated"
    for second, verdict in (0, "holds"), (1, "violated"):
        lines = [
            {"node": f"peer {at}", "event": "go", "fields": {"x": x}}
            for at, x in enumerate([1, second])
        ]
        (log := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
        assert verify(log, spec=path, properties="fine").verdict == verdict
    path = write_spec(tmp_path, node=PICK, spec=ONE_TOKEN + claim.format(0), step="pass")
    assert prove(path, infer=False).verdict == "violated"


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"node": "@action  # here\ndef go(self, n): ..."}, "add @for_each"),
        ({"node": "@action  # here\n@for_each([1])\ndef go(self): ..."}, "a parameter for each"),
        ({"node": "@for_each([1])  # here\ndef go(self, n): ..."}, "is not @action"),
        (
            {"node": "@action\n@for_each(3)  # here\ndef go(self, n): ..."},
            "values of each parameter",
        ),
        ({"node": "@action\n@for_each  # here\ndef go(self, n): ..."}, "values of each parameter"),
        (
            {"node": "@action\n@for_each(lambda self: 1 // self.x)  # here\ndef go(self, n): ..."},
            "ZeroDivision",
        ),
        (
            {"spec": "@initial_condition  # here\ndef no(self):\n    return False"},
            "Demo.no rules them all out",
        ),
        (
            {"spec": "@initial_condition  # here\ndef no(self):\n    return 1"},
            "must return True or False",
        ),
        (
            {"spec": "@initial_condition\ndef no(self):\n    self.peers[0].x = 1\n    return True"},
            "only reads",
        ),
        ({"node": "@initial_condition  # here\ndef no(self): ..."}, "belongs in the Spec"),
    ],
)
def test_a_mistake_is_refused(parts, words, tmp_path):
    assert words in refusal(write_spec(tmp_path, **parts)).message
