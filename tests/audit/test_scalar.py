"""A call has no audit only where none could fail."""

import textwrap

import pytest

from checker import SpecError, check
from checker.audit.reordering import OrderAudit

TEMPLATE = """\
import enum, random
from typing import Literal
from checker import *

LIMIT = 2

class Mode(enum.Enum):
    ON = "on"
    OFF = "off"

class Ping(Message):
    n: int

{top}

class Peer(Node):
    n: int = 0
    mode: Mode = Mode.OFF
    other: Id | None = None
    {field}

    @action
    def step(self):
        "A step that is described."
        self.require(self.n < LIMIT if self.spec.is_short else self.n != LIMIT)
        self.n += 1
{body}

    @on
    def hear(self, msg: Ping, sender: Id):
        self.other = sender if msg.n == 1 else None

    @invariant
    def is_small(self):
        return self.n != 7

class Peers(Spec):
    peers: Role[Peer] = role(2)
    is_short: bool = param(False)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Checks a spec. Returns the result, and the names of the methods that were audited."""
    audited, compare = set(), OrderAudit.compare

    def noting(self, target):
        audited.add(target.code.name)
        return compare(self, target)

    def run(body="", field="", top="", **options):
        path = tmp_path / "peers.py"
        body = textwrap.indent(body, " " * 8)
        path.write_text(TEMPLATE.format(body=body, field=field, top=top))
        return check(path, **options), audited

    monkeypatch.setattr(OrderAudit, "compare", noting)
    return run


def test_numbers_ids_and_enum_members_need_no_audit(run):
    body = "if self.mode is Mode.OFF and self.other is None:\n    self.mode = Mode.ON\n"
    result, audited = run(body + "self.send(self.id, Ping(n=self.n * 2 - 1))", reduce=False)
    assert result.verdict.value == "holds" and not audited


def test_a_comparison_that_may_be_of_ids_is_audited_under_symmetry(run):
    body = (
        "self.send(self.id, Ping(1))\nif self.other is not None and self.other < self.id:\n    pass"
    )
    assert run(body)[1] == {"step"}


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"body": "if self.mode == 'off':\n    self.n = 2"}, "never equals a string"),
        (
            {"body": "if self.mode == self.text:\n    pass", "field": "text: str = 'off'"},
            "a string",
        ),
        ({"body": "if self.is_small:\n    self.n = 2"}, "truth value"),
        ({"body": "self.is_small"}, "not called|no effect"),
        ({"body": "self.level = 3", "field": "level: Literal[1, 2] = 1"}, "allows only"),
        ({"body": "self.loss = 3", "field": "loss: Literal[1, 2] = 1"}, "allows only"),
        ({"body": "self.b = self.a", "field": "a: list = []; b: list = []"}, ""),
        ({"body": "self.n = LIMIT", "field": "def __bool__(self): return True"}, ""),
        ({"body": "self.n = random.randint(2, 2)"}, "random"),
    ],
)
def test_any_other_call_is_audited(run, parts, words):
    if words == "":
        assert "step" in run(**parts, reduce=False)[1]
    else:
        with pytest.raises(SpecError, match=words):
            run(**parts, reduce=False)


ONE_OF_TWO = """
import enum
from checker import *

class Text(enum.StrEnum):
    FORMAT = "%s"
    FIRST = "peer 0"

def stamp(self):
    object.__setattr__(self, "rank", self.to.index)

class Note(Message):
    to: Id
    rank: int
    {member}

class Base(Node):
    x: int = 0

    @action
    def wake(self):
        self.require(self.x == 0)
        self.x = 1

    @action
    def lead(self):
        self.require(self.x == 1)
        self.x = 2
        {line}

    @on
    def hear(self, msg: Note):
        self.x = 3 + msg.rank

class Client(Base):
    rank: int = 5

class Peer(Base):
    @property
    def rank(self):
        return self.id.index

class Peers(Spec):
    clients: Role[Client] = role(1)
    peers: Role[Peer] = role(2)

    @invariant
    def anything(self):
        return True
"""


@pytest.mark.parametrize(
    ("line", "member", "is_symmetric"),
    [
        ("self.send(self.id, Note(self.id, 0))", "", True),
        ("self.require(self.rank == 1)", "", False),  # a field in one role, and code in the other
        ("self.send(self.id, Note(self.id, 0))", "__post_init__ = stamp", False),
        ("self.require(Text.FORMAT % self.id == Text.FIRST)", "", False),
    ],
)
def test_code_that_the_syntax_does_not_show_is_audited(tmp_path, line, member, is_symmetric):
    (path := tmp_path / "peers.py").write_text(ONE_OF_TWO.format(line=line, member=member))
    assert check(path).reductions.symmetric == ("peers",) * is_symmetric


def test_a_dict_display_copies_a_part_before_the_next_changes_it(run):
    body = "self.d = {**self.d, 'b': self.d.pop('a', 0)}"
    assert run(body, "d: dict = {'a': 1}")[0].verdict.value == "holds"
