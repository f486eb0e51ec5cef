import random
import textwrap

import pytest

from checker import LogMap, check, prove, simulate, to_text, verify
from checker.explorer import reference
from checker.language.system import System
from checker.loader import load_spec
from tests.support import refusal, write_spec

COUNTER = """
class Counter(Spec):
    total: int = shared(0)
    @action
    def add(self):
        self.total += 1
"""
LOCK = """
class Holder(Node):
    has: bool = False

class Lock(Spec):
    peers: Role[Holder] = role(5)
    @action
    def take(self):
        self.require(not any(each.has for each in self.peers))
        self.peers[{who}].has = True
"""
OWNER = """
class Owner(Spec):
    peers: Role[Node] = role(5)
    owner: Id | None = shared(None)
    @action
    def take(self):
        self.require(self.owner is None)
        self.owner = {who}
"""
TAKE = "self.require(not self.spec.taken)\nself.spec.taken = True\nself.x = 1"
TOTAL = "abstract.total = sum(peer.x for peer in self.peers)"


def refining(folder, top, mapping, step="self.require(self.x < 2)\nself.x += 1", spec="", **parts):
    name = top.rpartition("class ")[2].partition("(")[0]
    body = textwrap.indent(textwrap.dedent(mapping), "    ")
    spec += f"\ntaken: bool = shared(False)\n@refines\ndef mapped(self, abstract: {name}):\n{body}"
    return write_spec(folder, top=top, spec=spec, step=step, **parts)


def test_steps_and_stuttering_refine(tmp_path):
    assert check(refining(tmp_path, COUNTER, TOTAL))
    assert check(refining(tmp_path, COUNTER, "abstract.total = min(p.x for p in self.peers)"))


def test_a_step_that_is_not_allowed_shows_both_states_and_the_allowed_steps(tmp_path):
    found = check(refining(tmp_path, COUNTER, TOTAL, "self.require(not self.x)\nself.x += 2"))
    assert (found.counterexample.property, len(found.counterexample.steps)) == ("mapped", 1)
    for text in "Before: total = 0.", "After: total = 2.", "Allowed: add, which gives total = 1.":
        assert text in found.counterexample.notes
    assert "x before = 0" in to_text(found)


def test_each_initial_state_must_map_to_one(tmp_path):
    node = "@initial\ndef start(self):\n    self.x = self.choose([0, 1])"
    found = check(refining(tmp_path, COUNTER, TOTAL, node=node)).counterexample
    assert not found.steps and "Counter can start with total = 0." in found.notes
    spec = "@initial_condition\ndef zero(self):\n    return not any(p.x for p in self.peers)"
    assert check(refining(tmp_path, COUNTER, TOTAL, node=node, spec=spec))


def test_a_crash_is_a_step_like_any_other(tmp_path):
    path = refining(tmp_path, COUNTER, TOTAL, node="x: int = volatile(0)")
    path.write_text(path.read_text().replace("    x: int = 0\n", ""))
    assert check(path) and check(path, crashes=1).counterexample.steps[-1].kind == "crash"


@pytest.mark.parametrize("reduce", [True, False])
@pytest.mark.parametrize(
    ("who", "verdict"),
    [
        ("self.choose(self.peers.ids)", "holds"),
        ("self.peers.ids[0]", "violated"),
        ("self.peers.ids[-1]", "violated"),
        ("min(self.peers.ids)", "violated"),
        ("max(self.peers.ids)", "violated"),
    ],
)
@pytest.mark.parametrize(
    ("top", "mapping"),
    [
        (LOCK, "for peer in self.peers:\n    abstract.peers[peer.id].has = peer.x == 1"),
        (
            OWNER,
            "held = {p.id for p in self.peers if p.x}\n"
            "abstract.owner = held.pop() if held else None",
        ),
    ],
    ids=["nodes", "ids"],
)
def test_symmetry_needs_a_symmetric_abstract_spec(top, mapping, who, verdict, reduce, tmp_path):
    result = check(refining(tmp_path, top.format(who=who), mapping, TAKE), reduce=reduce)
    assert result.verdict == verdict
    assert top is LOCK or bool(result.reductions.symmetric) == (reduce and verdict == "holds")


@pytest.mark.soundness
def test_symmetry_needs_abstract_nodes_that_start_alike(tmp_path):
    top = """
        class First(Node):
            @initial
            def start(self):
                self.spec.owner = self.spec.owner or self.id
        class Owner(Spec):
            peers: Role[First] = role(2)
            owner: Id | None = shared(None)
    """
    node = "@initial\ndef start(self):\n    self.x = self.choose({})"
    spec = "@initial_condition\ndef one(self):\n    return sum(p.x for p in self.peers) == 1"
    mapping = "(abstract.owner,) = {p.id for p in self.peers if p.x}"
    for options in "[0, 1]", "[1, 0]":
        path = refining(tmp_path, top, mapping, "pass", spec, node=node.format(options))
        assert check(path).verdict == "violated"


def test_a_start_that_a_log_gives_must_map_to_an_initial_state(tmp_path):
    (log := tmp_path / "log.jsonl").write_text('{"node": "peer 0", "event": "go"}')
    for x, verdict in (0, "holds"), (1, "violated"):
        mapping = LogMap(spec=refining(tmp_path, COUNTER, TOTAL))
        mapping.start(x=x)
        assert verify(log, map=mapping).verdict == verdict


def test_settings_of_the_same_name_are_passed_on_and_bounds_are_lifted(tmp_path):
    top = """
        class Counter(Spec):
            most: int = 0
            adds: Budget = budget(0)
            total: int = shared(0)
            history: list[int] = ghost([])
            @action
            def add(self):
                self.adds.spend()
                self.require(self.total < self.most)
                self.total += 1
                self.history.append(self.total)
    """
    path = refining(tmp_path, top, TOTAL, spec="most: int = 4")
    assert check(path) and check(path, most=3).verdict == "violated"


def test_a_mapping_puts_messages_in_flight_by_sending(tmp_path):
    top = """
        class Note(Message): ...
        class Echo(Node):
            sent: bool = False
            @action
            def post(self):
                self.require(not self.sent)
                self.sent = True
                self.send(self.id, Note())
            @on
            def take(self, msg: Note): ...
        class Post(Spec):
            peers: Role[Echo] = role(1)
    """
    mapping = """
        for peer in self.peers:
            abstract.peers[peer.id].sent = peer.x > 0
            if peer.x == {}:
                abstract.peers[peer.id].send(peer.id, Note())
    """
    assert check(refining(tmp_path, top, mapping.format(1)))
    found = check(refining(tmp_path, top, mapping.format(2))).counterexample
    assert any("in flight = Note()" in each for each in found.notes)


def test_the_order_of_a_dict_does_not_count(tmp_path):
    top = """
        class Table(Spec):
            rows: dict[int, int] = shared({})
            @action
            def put(self):
                self.rows[self.choose([0, 1])] = self.choose([1, 2])
    """
    assert check(
        refining(tmp_path, top, "abstract.rows = {p.id.index: p.x for p in self.peers if p.x}")
    )


@pytest.mark.parametrize(
    ("top", "mapping", "words"),
    [
        (COUNTER, "pass", "must set every field of Counter, but leaves out total"),
        (COUNTER, "abstract.totl = 0  # here", "Did you mean total?"),
        (COUNTER, "abstract.total = 0.0", "gives total the value 0.0, where Counter has 0"),
        (COUNTER, "return 0", "a mapping returns nothing"),
        (COUNTER, "abstract.total = abstract.choose([0, 1])  # here", "exactly one state"),
        (COUNTER, "abstract.total = 0\nself.taken = True", "A property only reads"),
        (COUNTER, "abstract.total = 1 // self.peers[0].x  # here", "ZeroDivisionError"),
        (COUNTER.replace("+= 1", "//= 0  # here"), TOTAL, "Counter.add raised ZeroDivisionError"),
        (COUNTER.replace("1", "next(iter({1, 2}))  # here"), TOTAL, "order of a set"),
        (
            COUNTER.replace("+= 1", "+= next(iter(self.rows))")
            + "    rows: dict = shared({1: 0, 2: 0})",
            TOTAL + "\nabstract.rows = {1: 0, 2: 0}",
            "uses the order of a dict in rows",
        ),
        ("class Plain(int): ...", "pass", "must say which spec it refines"),
    ],
)
def test_a_mistake_in_a_refinement_is_refused(top, mapping, words, tmp_path):
    assert words in refusal(refining(tmp_path, top, mapping)).message


def test_the_other_commands_take_a_refinement(tmp_path):
    path, trace = refining(tmp_path, COUNTER, TOTAL, "self.x = 2"), tmp_path / "run.jsonl"
    assert simulate(path, runs=5).counterexample.property == "mapped"
    assert not check(path, trace=trace)
    assert [each.rule for each in verify(trace, spec=path).findings] == ["mapped"]
    assert "A proof cannot take the refinement Demo.mapped" in to_text(prove(path, infer=False))
    assert prove(path, properties="fine")


GENERATED = """
from checker import *

class Abstract(Spec):
    at: int = shared(0)
    @initial
    def start(self):
        self.at = self.choose({starts})
    @action
    def move(self):
        self.at = self.choose([b for a, b in {allowed} if a == self.at])

class Ping(Message): ...

class Peer(Node["Demo"]):
    x: int = 0
    hidden: int = 0
    @initial
    def start(self):
        self.x = self.choose({firsts})
    @action
    def think(self):
        self.hidden = 1 - self.hidden
    @action
    def move(self):
        self.require(self.hidden)
        self.x = self.choose([b for a, b in {moves} if a == self.x])

class Demo(Spec):
    peers: Role[Peer] = role(2)
    @refines
    def mapped(self, abstract: Abstract):
        abstract.at = {table}[{number}]
"""
NUMBERS = {
    "sum(peer.x for peer in self.peers)": lambda a, b: a + b,
    "max(peer.x for peer in self.peers)": max,
    "self.peers[1].x": lambda _, b: b,
    "next(peer.x for peer in self.peers)": lambda a, _: a,
}


@pytest.mark.soundness
@pytest.mark.usefixtures("always_reduce", "always_trace")
@pytest.mark.parametrize("seed", range(20))
def test_a_generated_refinement_has_the_verdict_of_the_definition(seed, tmp_path):
    rng = random.Random(seed)
    pairs = [(a, b) for a in range(3) for b in range(3) if a != b]
    firsts, moves = rng.choice([[0], [0, 1]]), [(0, 1), *rng.sample(pairs, 2)]
    table, number = [rng.randrange(3) for _ in range(5)], rng.choice(list(NUMBERS))

    def image(state):
        return table[NUMBERS[number](*state)]

    states = [(a, b) for a in firsts for b in firsts]
    needed = {("start", image(each)) for each in states}
    for a, b in states:
        for after in [(y, b) for x, y in moves if x == a] + [(a, y) for x, y in moves if x == b]:
            states += [after] * (after not in states)
            needed.add((image((a, b)), image(after)))
    needed = sorted((each for each in needed if each[0] != each[1]), key=str)
    given = [*(("start", at) for at in range(3)), *pairs]
    given.remove(rng.choice(rng.choice([given, needed])))
    starts, allowed = ([x for x in given if (x[0] == "start") is first] for first in (True, False))
    values = {"firsts": firsts, "moves": moves, "table": table, "number": number}
    path = tmp_path / "demo.py"
    path.write_text(GENERATED.format(starts=[x[1] for x in starts], allowed=allowed, **values))
    holds = set(needed) <= set(given)
    assert (not reference.explore(System(load_spec(path))).violations) == holds
    for reduce in True, False:
        assert check(path, reduce=reduce).verdict == ("holds" if holds else "violated")
