"""No change is lost: not to an object outside the state, nor to one that the state holds twice."""

import pytest

from checker import SpecError, check
from tests.support import refusal, write_spec

IMPORTS = "import array, collections, contextvars, copy, dataclasses, enum, functools, io, queue\n"


@pytest.mark.parametrize(
    ("top", "step"),
    [
        ("import networkx\nG = networkx.path_graph(2)", "G.nodes[0]['seen'] = True"),
        ("import numpy\nA = numpy.zeros((2, 2))", "A[0][1] = 1"),
        ("import numpy\nA = numpy.zeros(2)", "a = A\na += 1"),
        ("A = array.array('i', [0])", "A[0] = 1"),
        ("A = [0]", "A[0] ^= 1"),
        ("Q = queue.Queue()", "Q.put(1)"),
        ("OUT = io.StringIO()", "print('x', file=OUT)"),
        ("V = contextvars.ContextVar('v')", "V.set(1)"),
        ("class Box:\n    __slots__ = ('n',)\nBOX = Box()", "box = BOX\nbox.n = 1"),
        ("class Box:\n    def __getstate__(self): return 0\nB = Box()", "setattr(B, 'n', 1)"),
        ("class Mode(enum.Enum):\n    A = []", "Mode.A.value.append(1)"),
        ("SEEN = []\nnote = SEEN.append", "note(1)"),
        ("def f(): pass\nf.calls = []", "f.calls.append(1)"),
        ("N = 0", "globals()['N'] = 1"),
        (
            "class One:\n    it = None\n    @classmethod\n    def get(cls):\n        cls.it = 1",
            "One.get()",
        ),
        ("@functools.cache\ndef registry(): return {}", "registry()['a'] = 1"),
        (
            "@functools.cache\ndef registry(): return {}",
            "if self.x: registry()['a'] = 1\nself.x = len(registry()) + 1",
        ),
        ("@functools.cache\ndef seen(node): return []", "seen(self).append(1)"),
        (
            "class C:\n    @functools.cached_property\n    def log(self): return []\nCONFIG = C()",
            "CONFIG.log.append(1)",
        ),
    ],
)
def test_a_change_to_any_reachable_object_is_refused(top, step, tmp_path):
    path = write_spec(tmp_path, top=IMPORTS + top, step=step)
    with pytest.raises(SpecError, match="outside the state"):
        check(path, max_states=1_000)


def test_a_file_cannot_hold_state(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "flag").write_text("0")
    spec = "@invariant\ndef unset(self): return Path('flag').read_text() != '2'"
    step = "self.x = 1\nPath('flag').write_text('2')"
    path = write_spec(tmp_path, top="from pathlib import Path", step=step, spec=spec)
    assert "both writes and reads the file flag" in refusal(path).message


def test_an_object_that_cannot_be_seen_into_is_a_doubt(tmp_path):
    top = "import hashlib\nHASH = hashlib.md5()"
    result = check(write_spec(tmp_path, top=top, step="HASH.update(b'x')\nself.x = 1"))
    assert (result.verdict, result.properties[0].verdict) == ("inconclusive", "inconclusive")
    assert "whose changes cannot be seen" in result.reason


@pytest.mark.parametrize(
    ("top", "step"),
    [
        ("class Dice:\n    RNG = random.Random(1)", "self.x = int(Dice().RNG.random() < 1e-9)"),
        ("class Dice(random.Random): ...\nD = [Dice()]", "self.x = int(D[0].random() < 1e-9)"),
        ("DRAWS = {'a': random.random}", "self.x = int(DRAWS['a']() < 1e-9)"),
        ("", "self.x = int(__import__('random').random() < 1e-9)"),
    ],
)
def test_randomness_is_found_wherever_it_is_held(top, step, tmp_path):
    assert (
        "is random" in refusal(write_spec(tmp_path, top=f"import random\n{top}", step=step)).message
    )


@pytest.mark.parametrize(
    ("top", "step"),
    [
        ("import networkx\nG = networkx.path_graph(3)", "self.x = len(G.edges) + G.degree[0]"),
        (
            "import networkx as nx\nG = nx.path_graph(3)",
            "self.x = nx.shortest_path_length(G, 0, 2)",
        ),
        ("import numpy\nA = numpy.ones(2)", "self.x = int(A.sum())"),
        ("import logging\nLOG = logging.getLogger('demo')", "LOG.info('%s', {1, 2})\nself.x = 1"),
        (
            "import re, pathlib\nR, P = re.compile('a'), pathlib.Path('a')",
            "self.x = len(R.findall(str(P)))",
        ),
        ("class Bits(enum.Flag):\n    A = 1\n    B = 2", "self.x = Bits.A | ~Bits.A"),
        ("import sys", "print({1, 2}, file=sys.stderr)\nself.x = 1"),
        ("import types\nT = types.MappingProxyType({1: 2})", "self.x = T[1]"),
    ],
)
def test_reading_such_an_object_is_fine(top, step, tmp_path):
    assert check(write_spec(tmp_path, top=IMPORTS + top, step=step))


LOG = "log: list = []\n@invariant\ndef short(self): return len(self.log) < 2"


@pytest.mark.parametrize(
    "step",
    [
        "old = copy.deepcopy(self)\nself.log.append(1)\nassert len(old.log) < len(self.log)",
        "old = copy.copy(self)\nself.log = [*self.log, 1]\nold.log = []",
        "copy.copy(self).log.append(1)",
    ],
)
def test_a_copy_of_self_acts_as_in_python(step, tmp_path):
    result = check(write_spec(tmp_path, top="import copy", node=LOG, step=step))
    assert len(result.counterexample.steps) == 2


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("vars(self)['x'] = 1  # here", "Use getattr and setattr"),
        ("(lambda node: node.__dict__)(self).update(x=1)  # here", "Use getattr and setattr"),
        ("object.__setattr__(self, 'x', 1)  # here", "would be lost"),
        ("super().__setattr__('x', 1)  # here", "would be lost"),
        ("copy.deepcopy(self.spec)  # here", "A role cannot be copied"),
    ],
)
def test_a_write_that_would_be_lost_is_refused(step, cause, tmp_path):
    assert cause in refusal(write_spec(tmp_path, top="import copy", step=step)).message


FIELDS = "a: list = []\nb: list = []\nc: list = []"


def in_turn(*bodies):
    """A step that runs one of these each time."""
    return "\n".join(
        [
            *(f"if self.x == {at}: {body}" for at, body in enumerate(bodies)),
            "self.x = min(self.x + 1, 9)",
        ]
    )


@pytest.mark.parametrize(
    "bodies",
    [
        ["self.a = self.b", "self.b.append(1)"],
        ["self.a = self.b = self.c = []", "self.a = []; self.b.append(1)"],
        ["self.a = self.b = []", "self.c = self.a; self.a = []; self.b.append(1)"],
        ["self.a = self.b = []", "self.c, self.a = self.a, [1]", "self.a = []; self.b.append(1)"],
        ["self.a = [[0]] * 2", "self.a[0][0] = 1"],
        ["self.a = [dict.fromkeys('pq', set())]", "self.a[0]['p'].add(1)"],
        ["self.a = [([1],)]; self.b = list(self.a)", "self.b[0][0].clear()"],
        ["self.a = self.b = [1]", "self.c, self.b = self.b, []", "self.c.append(2)"],
        [
            "self.a.append(1); self.a.pop()",
            "self.a.append(1)",
            "self.a = self.b = []",
            "self.a += [1]",
        ],
    ],
)
def test_a_change_to_an_object_that_is_held_twice_is_refused(bodies, tmp_path):
    path = write_spec(tmp_path, node=FIELDS, step=in_turn(*bodies))
    assert "cannot hold one object twice" in refusal(path).message


@pytest.mark.parametrize(
    "bodies",
    [
        ["self.a = self.b = [1]", "self.a = [*self.a, 2]", "self.c.append(1)"],
        ["self.a = [[0]]; self.b = list(self.a)", "self.b.append([1])"],
        ["self.a = self.b = []", "self.a = []; self.b.append(1)"],
        ["self.a = self.b = self.c = []", "self.b.append(1); self.a, self.c = [], []"],
        ["self.a = self.b; self.b = []", "self.a.append(1)"],
    ],
)
def test_sharing_is_fine_while_nothing_changes_the_object(bodies, tmp_path):
    assert check(write_spec(tmp_path, node=FIELDS, step=in_turn(*bodies)))


@pytest.mark.parametrize("default", ["[[0]] * 2", "volatile(dict.fromkeys([0, 1], [0]))"])
def test_a_default_may_hold_an_object_twice_until_it_is_changed(default, tmp_path):
    node = f"rows: object = {default}"
    assert check(write_spec(tmp_path, node=node, step="self.rows[0] = [1]"))
    path = write_spec(tmp_path, node=node, step="self.rows[0][0] = 1")
    assert "the default of Peer.rows holds that object twice" in refusal(path).message


@pytest.mark.parametrize(
    "bodies",
    [
        ["self.a = [Ping()] * 2", "assert self.a[0] is not self.a[1]"],
        ["self.a = self.b", "assert self.a is not self.b"],
        ["self.a = [NOOP]", "assert self.a[0] is not NOOP"],
    ],
)
def test_asking_whether_equal_values_are_one_object_is_refused(bodies, tmp_path):
    path = write_spec(tmp_path, node=FIELDS, step=in_turn(*bodies), bottom="NOOP = Ping()")
    assert "`is` compares two equal values" in refusal(path).message


def test_a_constant_in_a_field_is_held_twice(tmp_path):
    step = in_turn("self.a = EMPTY", "self.a.append(1)")
    assert (
        "from a constant"
        in refusal(write_spec(tmp_path, top="EMPTY = []", node=FIELDS, step=step)).message
    )


@pytest.mark.parametrize("peers", [2, 3, 4])
def test_symmetry_hides_no_shared_object(peers, tmp_path):
    step = in_turn("self.spec.once.spend(); self.a = self.b = [self.id]", "self.a.clear()")
    path = write_spec(tmp_path, node=FIELDS, step=step, spec="once: Budget = budget(1)")
    assert "twice" in refusal(path, peers=peers).message


def test_a_checkpoint_remembers_what_is_shared(tmp_path):
    step = in_turn("self.a = self.b", *["pass"] * 7, "self.b.append(1)")
    path, saved = write_spec(tmp_path, node=FIELDS, step=step), tmp_path / "saved"
    assert check(path, peers=1, checkpoint=saved, max_states=5).checkpoint.saved
    assert "twice" in refusal(path, peers=1, checkpoint=saved).message


HAUNTED = "class Haunted(Message):\n    n: int\n    past: tuple = ghost(())"
GHOSTS = """
past: list = ghost([])
held: list = []
@on
def take(self, msg: Haunted): self.held.append(msg)
"""


@pytest.mark.parametrize(
    "bodies",
    [
        ["self.past.append(1)", "self.require(self.past[-1] != 1)"],
        ["self.past.append(1)", "self.held = [self.past.pop()]"],
        ["self.past.append(1)", "self.send(self.id, Haunted(self.past[0]))"],
        ["self.held = [Haunted(0, (1,))]", "self.require(not self.held[0].past)"],
    ],
)
def test_a_ghost_that_steers_is_found_even_if_its_default_raises(bodies, tmp_path):
    path = write_spec(tmp_path, top=HAUNTED, node=GHOSTS, step=in_turn(*bodies))
    assert "depends on a ghost" in refusal(path).message


@pytest.mark.parametrize(
    "body",
    [
        "self.past.append(self.past[-1] + 1); self.held = [1]",
        "self.send(self.id, Haunted(1, past=(self.past[-1],)))",
        "assert self.past[-1] == 1; self.past.pop()",
    ],
)
def test_history_may_be_kept_in_ways_that_need_it(body, tmp_path):
    step = in_turn("self.past.append(1)", body)
    assert check(write_spec(tmp_path, top=HAUNTED, node=GHOSTS, step=step))
