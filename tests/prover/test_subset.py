"""Code outside the subset is inconclusive, with its line and a way to rewrite it."""

import pytest

from checker import prove
from checker.language.system import System
from checker.loader import load_spec
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.system.transition_system import translate
from tests.support import write_spec

FIELDS = """
some: set[int] = set()
other: set[int] = set()
row: list[int] = [0]
nest: dict[int, set[int]] = {}

def grow(self, members):
    members.add(1)  # there

def forever(self):
    return self.forever()  # there
"""
REFUSED = {
    "while self.x < 3:\n    self.x += 1\n    last = 0\nself.x = last  # here": "Set it before",
    "try:  # here\n    self.x = 1\nexcept Exception:\n    pass": "Test for the case",
    "self.x = int(self.x / 2)  # here": "Use //",
    "self.x = self.x & 1  # here": "use a set",
    "text = '%s' % None  # here": "cannot apply %",
    "kind = int | None  # here": "cannot apply |",
    "self.x = int(1.5)  # here": "whole numbers",
    "self.x = divmod(self.x, 2)[0]  # here": "cannot call divmod",
    "self.forever()": "recursion",
    "self.row = list(self.some | {1})  # here": "Use a set",
    "self.x = self.nest.popitem()[0]  # here": ".popitem",
    "self.x = max(*self.row)  # here": "a tuple of a fixed length",
    # Two names for one collection
    "old = self.some\nself.some.add(1)\nself.x = len(old)  # here": "Take a copy",
    "alias = self.some\nalias.add(1)  # here": "take a copy",
    "self.grow(self.some)": "take a copy",
    "self.other = self.some\nself.other.add(1)  # here": "take a copy",
    "self.some = self.other = set()  # here": "Make one for each",
    "s = set()\nself.nest[0] = s\nself.nest[1] = s\nself.nest[0].add(1)  # here": "take a copy",
    "rows = [set()] * 2  # here": "Use a comprehension",
    "self.nest = dict.fromkeys((0, 1), set())  # here": "Use a dict comprehension",
    # Iterators
    "g = (n for n in self.row)\nself.x = sum(g) + sum(g)  # here": "Make a list",
    "g = (n + self.x for n in self.row)\nself.x = 1\nself.x = sum(g)  # here": "Make a list",
    "[self.some.add(n) for n in self.row]  # here": "Use a for loop",
    # Loops whose turns depend on each other
    "for n in self.row:\n    self.x = 2 * self.x + n  # here": "carries over",
    "for n in self.row:  # here\n    if self.x < 1:\n        self.x += 1": "carries over",
    "for n in self.some | {1}:  # here\n    if n:\n        break\n    self.x += n": "an order",
    "for n in self.row:\n    last = n\nself.x = last  # here": "comes from an iteration",
    "for n in self.row:  # here\n    self.some.add(n)\n    self.some.discard(n + 1)": "carries",
}


@pytest.mark.parametrize("step", REFUSED)
def test_a_step(tmp_path, step):
    path = write_spec(tmp_path, node=FIELDS, step=step)
    proof, lines = prove(path), path.read_text().splitlines()
    assert proof.verdict == "inconclusive"
    file, line, message = proof.reason.split(":", 2)
    assert file == str(path) and REFUSED[step] in message
    assert lines[int(line) - 1].endswith("# here" if "# here" in step else "# there")


MANY = """
@initial
def start(self):
    self.x = int(0.5)  # here

def twice(self):
    self.x = self.x & 1  # here

def tree(self):
    self.tree()  # here
    self.tree()  # here

@action
def first(self):
    half = self.x / 2  # here
    self.x = half + 1
    self.twice()
    if divmod(self.x, 2):  # here
        self.x = round(self.x)  # here
    else:
        self.x = self.x ^ 1  # here
    self.send(self.id, Note())

@action
def second(self):
    self.twice()
    self.tree()
    for n in reversed(self.x):  # here
        self.x = n
        try:  # here
            break
        except KeyError:
            return hash(self.x)  # here

@on
def hear(self, msg: Note):
    self.x = self.x | 1  # here

@invariant
def claim(self):
    return self.x / 2 < 1  # here
"""


def test_every_refusal_is_reported_once(tmp_path):
    path = write_spec(tmp_path, top="class Note(Message): ...", node=MANY)
    with pytest.raises(OutsideSubset, match="whole numbers") as caught:
        translate(System(load_spec(path), {}), ())
    found = [each.location for each in (caught.value, *caught.value.others)]
    lines = enumerate(path.read_text().splitlines(), 1)
    marked = [(str(path), number) for number, line in lines if line.endswith("# here")]
    assert sorted((each.file, each.line) for each in found) == marked


@pytest.mark.parametrize(
    ("claim", "is_proved"),
    [
        ("self.x == 0 or because(f'{self.x / 3:.1%} of {sorted([self.x])[0]}'.title())", True),
        ("self.x == 0 or because('%d, %r' % (self.x, self.id) + '-'.join('{}'.format(1)))", True),
        ("self.id.index < 500 or not because(f'{self.id}')", True),
        ("self.id.index < 500 or not because(f'{1 // self.x}')", False),
        ("self.id.index < 500 or not because(f'{1 / self.x}')", False),
    ],
)
def test_a_reason_is_any_text_but_may_raise(tmp_path, claim, is_proved):
    proof = prove(write_spec(tmp_path, node=f"@invariant\ndef claim(self):\n    return {claim}"))
    assert bool(proof) == is_proved


def test_a_property_leaves_the_others_proved(tmp_path):
    spec = "@invariant\ndef average(self):\n    return self.peers[0].x / 2 < 1"
    proof = prove(write_spec(tmp_path, spec=spec))
    assert {each.name: each.verdict for each in proof.properties} == {
        "average": "inconclusive",
        "fine": "holds",
        "no_exception": "holds",
    }
    assert proof.verdict == "inconclusive" and "/ gives a float" in proof.reason


def test_a_class_with_its_own_equality(tmp_path):
    top = "class Odd(Message):\n    def __lt__(self, other):\n        return True"
    proof = prove(write_spec(tmp_path, top=top, step="self.x = int(Odd() < Odd())"))
    assert "Odd defines __lt__" in proof.reason


def test_a_file_that_changed_since_it_was_loaded(tmp_path):
    node = "@invariant\ndef small(self):\n    return self.x < 10**9"
    spec = load_spec(write_spec(tmp_path, node=node, step="self.x += 1"))
    write_spec(tmp_path, node=node, step="self.x = 0")
    assert "not the code that was loaded" in prove(spec).reason


def test_a_network_that_has_no_encoding(tmp_path, fourth_network):
    path = write_spec(tmp_path)
    assert prove(path)
    proof = prove(path, **fourth_network)
    assert proof.verdict == "inconclusive" and "no encoding for the network" in proof.reason
    assert {each.verdict for each in proof.properties} == {"inconclusive"}
    assert not proof.obligations
