"""Values that look alike but behave differently, which a trace must never take for one another.

In each spec, the first flag decides what `pick` gives, and only the second makes `ok` look at it.
So the state with both flags up fails, and Python sees it only if the two paths have not joined.
"""

import textwrap

import pytest

from tests.explorer.tracing.searches import verdict

TEMPLATE = """\
import enum
from dataclasses import dataclass
from typing import NamedTuple
from checker import *

{top}

class Peer(Node):
    v: int = 0

class Flags(Spec):
    peers: Role[Peer] = role(2)
    on: list = shared([False, False])
    d: object = shared({start})

    @initial
    def init(self):
        self.choose(self.peers).v = 1

    @action
    def raise_flag(self):
        self.on[self.choose([0, 1])] = True

    @action
    def work(self):
{work}

    def pick(self):
{pick}

    @invariant
    def ok(self):
        x = self.pick()
        return not self.on[1] or {test}
"""
SLOTS = "@dataclass(frozen=True, slots=True)\nclass Base:\n    n: int\n"
MARKERS = "@dataclass(frozen=True{})\nclass Marker: ...\nEMPTY, DELETED = Marker(), Marker()"
LATE = "self.require(all(self.on))\nself.d.add({})"


def either(first, second, test, **parts):
    """A spec whose test fails on `second`, which it gets once the first flag is up."""
    return {"pick": f"return {second} if self.on[0] else {first}", "test": test, **parts}


def filtered(first, late, test, **parts):
    """A spec in which only a late member of a set makes a filter's test go wrong."""
    pick = f"return any({test} for m in self.d)"
    return {
        "start": f"{{{first}}}",
        "work": LATE.format(late),
        "pick": pick,
        "test": "not x",
        **parts,
    }


CASES = {
    "a list from a set": either("[1, 2]", "list({1, 2})", "x[0] == 1"),
    "a tuple from a set": either("(1, 2)", "tuple({1, 2})", "x[0] == 1"),
    "a tuple from a set, in a list": either("[(1, 2)]", "[tuple({1, 2})]", "x[0][0] == 1"),
    "a dict from a set": either("{1: 0, 2: 0}", "dict.fromkeys({1, 2}, 0)", "[*x][0] == 1"),
    "a list from a dict": either("[1, 2]", "list(self.d)", "x[0] == 1", start="{2: 0, 1: 0}"),
    "a list from a role": either("[0, 1]", "[p.v for p in self.peers]", "x[0] == 0"),
    "a set in an inner clause": {
        "pick": "return [y for _ in 'a' for y in ({1, 2} if self.on[0] else [1, 2])]",
        "test": "x[0] == 1",
    },
    "a set in an inner clause of a dict": {
        "pick": "return {y: 0 for _ in 'a' for y in ({1, 2} if self.on[0] else [1, 2])}",
        "test": "[*x][0] == 1",
    },
    "a sort that moves nothing": {
        "pick": """
            xs = list({1, 2})
            for _ in "a":
                if not self.on[0]:
                    xs.sort()
            return xs
        """,
        "test": "x[0] == 1",
    },
    "a dict that is filled again": {
        "pick": """
            d = {1: 0, 2: 0}
            for _ in "a":
                if self.on[0]:
                    d.clear()
                    d.update(dict.fromkeys({1, 2}, 0))
            return d
        """,
        "test": "[*x][0] == 1",
    },
    "two functions from one factory": either(
        "F", "G", "x == F", top="def make():\n    return lambda: 0\nF, G = make(), make()"
    ),
    "a field in the slots of a base": either(
        "Vote(0)", "Vote(1)", "x.n == 0", top=f"{SLOTS}class Vote(Base): ..."
    ),
    "a dataclass that is a list": {
        "top": "@dataclass\nclass Log(list): ...\ndef log(*xs):\n    (x := Log()).extend(xs)\n"
        "    return x",
        **either("log()", "log(1)", "len(x) == 0"),
    },
    "equal markers": either("EMPTY", "DELETED", "x is EMPTY", top=MARKERS.format("")),
    "markers that equal only themselves": either(
        "EMPTY", "DELETED", "x == EMPTY", top=MARKERS.format(", eq=False")
    ),
    "a copy of a constant": {
        "top": "class Entry(NamedTuple):\n    n: int\nEMPTY = Entry(0)",
        **either("EMPTY", "self.d", "x is EMPTY", start="EMPTY"),
    },
    "closures that share a variable": {
        "top": """
            def counter():
                n = 0
                def bump():
                    nonlocal n
                    n += 1
                return bump, lambda: n
            def pair(is_apart):
                one, two = counter(), counter()
                return one[0], (two if is_apart else one)[1]
        """,
        **either("pair(False)", "pair(True)", "(x[0]() or x[1]() == 1)"),
    },
    "a default that changes the collection": {
        "pick": "xs = [1, 2]\nreturn next((x for x in xs if self.on), xs.pop(0)) if self.on[0] "
        "else 1",
        "test": "x == 1",
    },
    "NaN in a set": either("True", "NAN in self.d", "x", top="NAN = float('nan')", start="{NAN}"),
    "the order in which keys were added": {
        "start": "{}",
        "work": """
            self.require(1 not in self.d)
            self.d[2] = 0
            self.d[1] = 0
            x = (lambda: list(self.d)[0] if self.on[0] else 1)() == 1
            assert x or not self.on[1]
            self.d.clear()
        """,
    },
    "a slip in the user's __eq__": filtered(
        "M(0)",
        "M(1)",
        "m == WANTED",
        top="""
            Kind = enum.Enum("Kind", "A")
            @dataclass(frozen=True)
            class M:
                n: int
                def __eq__(self, other):
                    return self.n == other.n or (self.n + other.n == 10 and Kind.A == "A")
                def __hash__(self):
                    return self.n
            WANTED = M(9)
        """,
    ),
    "an order in the user's __lt__": filtered(
        "M(frozenset({1}))",
        "M(frozenset({1, 2}))",
        "m < 2",
        top="""
            @dataclass(frozen=True)
            class M:
                ns: frozenset
                def __lt__(self, other):
                    return next(iter(self.ns)) == other
        """,
    ),
    "a number where a tag has ids": {
        **filtered("('a', 0)", "('b', 0)", "m in allowed"),
        "pick": "allowed = frozenset({('b', self.peers.ids[0])})\n"
        "return any(m in allowed for m in self.d)",
    },
}


@pytest.mark.parametrize("name", CASES)
def test_tracing_misses_no_failure(name, tmp_path):
    parts = {"top": "", "start": "0", "work": "pass", "pick": "pass", "test": "True"} | CASES[name]
    parts = {key: textwrap.dedent(text) for key, text in parts.items()}
    parts |= {key: textwrap.indent(parts[key], " " * 8) for key in ("work", "pick")}
    path = tmp_path / "flags.py"
    path.write_text(TEMPLATE.format(**parts))
    options = {"properties": "ok", "reduce": "role" in name}
    plain = verdict(path, False, **options)
    assert plain[0] != "holds" and verdict(path, True, **options) == plain
