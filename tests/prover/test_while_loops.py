"""The formulas of a while loop must cover what CPython does, and say enough for a proof."""

import textwrap

import pytest

from checker import prove
from checker.prover import obligations
from checker.prover.solve.solver import Query
from tests.prover.programs import state_with, write
from tests.prover.test_generated import BARE, FULL
from tests.support import write_spec
from tests.support.mirror import Mirror

# These have closed forms, so their successors and exceptions are exactly those of CPython.
EXACT = [
    """
    while self.row and self.row[-1] != 0:
        n = self.row.pop()
        self.send(self.friend, Note(n))
        self.some.discard(n)
        self.b = n
    """,
    """
    while self.a in self.table:
        self.row.append(self.table[self.a])
        self.a -= 1
    """,
    """
    rest = list(self.row)
    while rest:
        first, *rest = rest
        if first == 0:
            continue
        if first < 0:
            break
        self.some.add(first + 5)
    else:
        self.flag = False
    self.row = rest
    """,
    """
    i = 0
    while i < 3:
        if self.row[i] < 0:
            return
        i += 1
        self.b += i
    self.a = 9
    """,
    """
    if self.flag:
        i = 0
        while i < self.a:
            for x in self.some:
                self.b += x
            i += 1
            self.require(i != self.maybe)
    """,
    """
    while self.a < 4:
        self.a += 1
        assert self.a != self.b
    """,
]
# These take choices that stand for their iterations, or for the positions in a list.
COVERED = [
    pytest.param(
        "while self.some and (least := min(self.some)) < 2:\n    self.some.remove(least)",
        marks=pytest.mark.slow,
    ),
    """
    while self.a < 4:
        self.a += 1
        self.b = 2 * self.b + 1
    """,
    """
    while self.some:
        self.b += self.some.pop()
    """,
    """
    i = 0
    while i < 3:
        self.row.pop()
        self.row[0] = i
        i += 1
    """,
    "self.row = [*sorted(self.some, reverse=True), self.a]",
    "self.a, *self.row = (x for x in self.row if x)",
    "self.out = self.choose(permutations(self.row[:2]))",
]


def mirror_of(folder, body):
    return Mirror(write(folder, textwrap.dedent(body).strip()))


@pytest.mark.parametrize("body", EXACT)
def test_a_closed_form_is_exact(tmp_path, body):
    mirror = mirror_of(tmp_path, body)
    for contents in BARE, FULL:
        mirror.compare(state_with(mirror, contents))


@pytest.mark.parametrize("body", COVERED)
def test_choices_cover_what_python_does(tmp_path, body):
    mirror = mirror_of(tmp_path, body)
    for contents in BARE, FULL:
        mirror.covers(state_with(mirror, contents))


SCAN = """
def scan(row):
    i = 0
    while i < len(row) and row[i]:
        i += 1
    return i
"""


def test_a_property_can_scan(tmp_path):
    path = write(tmp_path, claim="scan(self.row) == 1")
    path.write_text(path.read_text() + SCAN)
    mirror = Mirror(path)
    for contents in BARE, FULL:
        state = state_with(mirror, contents | {"row": [1, *contents["row"][1:]]})
        mirror.compare_properties(state, state)


QUEUES = """
waiting: set[int] = set()
row: list[int] = []
done: set[int] = set()

@action
def put(self):
    self.require(self.x < 2)
    self.x += 1
    self.waiting.add(self.x)
    self.row.append(self.x)

@invariant
def positive(self):
    return self.x >= 0 and all(n > 0 for n in (*self.waiting, *self.row, *self.done))

@step_property
def nothing_is_lost(self, before):
    return before.waiting <= self.waiting | self.done
"""


@pytest.mark.parametrize(
    "step",
    [
        "while self.row:\n    self.done.add(self.row.pop(0))",
        "while self.waiting:\n    self.done.add(self.waiting.pop())",
        "while self.waiting:\n    n = min(self.waiting)\n    self.waiting.remove(n)\n"
        "    self.done.add(n)",
    ],
)
def test_a_drain_is_proved(tmp_path, step):
    proof = prove(write_spec(tmp_path, node=QUEUES, step=step))
    assert proof, proof.reason


def test_a_loop_that_only_a_large_system_runs_is_not_overlooked(tmp_path):
    step = "while self.waiting and self.id.index == 500:\n    self.waiting.pop()"
    symbolic = (mirror := Mirror(write_spec(tmp_path, node=QUEUES, step=step))).symbolic
    (lost,) = (each for each in mirror.conjectures if each.name == "nothing_is_lost")
    *_, vc = obligations.conditions(symbolic, lost, mirror.formulas[lost.name], may_raise=False)
    script = obligations.script(symbolic, obligations.premises(symbolic, vc, {}))
    assert vc.step_name == "peer.go" and Query(script.text, 0).check(0.3) != "unsat"
