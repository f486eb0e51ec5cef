"""One small spec for each rule that a trace must keep.

In each, the flags in `on` go up one at a time. A state with several of them up is reached only
after the diagram has a path for each, so Python evaluates it only if a rule says that it must.
"""

import textwrap

import pytest

from checker import SpecError, check
from tests.explorer.tracing.searches import compare

TEMPLATE = """\
import enum, functools
from typing import NamedTuple
from checker import *

class M(NamedTuple):
    kind: object
    n: object = 0

{top}

class Peer(Node):
    pass

class Flags(Spec):
    peers: Role[Peer] = role(2)
    on: list = shared([False] * {flags})
    done: bool = shared(False)
{fields}

    @action
    def raise_flag(self):
        i = self.choose(range({flags}))
        self.require(not self.done and not self.on[i])
        self.on[i] = True
{raised}

    @action
    def finish(self):
        self.require(not self.done)
        self.done = True
{step}

    def ask(self):
{ask}

    @{kind}
    def asked(self):
        return {result}
"""


@pytest.fixture
def spec(tmp_path):
    def write(step="", ask="return 1", raised="", top="", flags=3, is_invariant=False, **fields):
        """`raised` runs as the flag `i` goes up, and `step` in the step that ends a run."""
        bodies = {"step": step, "ask": ask, "raised": raised}
        path = tmp_path / "flags.py"
        text = TEMPLATE.format(
            top=textwrap.dedent(top),
            flags=flags,
            fields="\n".join(f"    {name}: object = shared({x})" for name, x in fields.items()),
            kind="invariant" if is_invariant else "leads_to",
            result="self.ask() is not None" if is_invariant else "True, bool(self.ask())",
            **{name: textwrap.indent(textwrap.dedent(x), " " * 8) for name, x in bodies.items()},
        )
        path.write_text(text)
        return path

    return write


def agrees(path, **options):
    """The search, which has found just what the reference does."""
    traced = compare(path, **options)
    assert not (traced.outcome.failure or traced.outcome.reason)
    return traced


TRACED = {
    "enumerate and zip give entries that can be changed": {
        "rows": "[[], [], []]",
        "step": """
            for i, row in enumerate(self.rows, 1):
                row.append(i * self.on[i - 1])
            for flag, row, n in zip(self.on, self.rows, range(3), strict=True):
                if flag:
                    row.append(n)
            pair = self.choose([x for x in enumerate(self.rows) if x[1][0]] or [(0, [])])
            pair[1].append(pair[0])
        """,
    },
    "a list that grows while it is enumerated": {
        "rows": "[0]",
        "step": """
            for i, x in enumerate(self.rows):
                if i < 3 and self.on[i]:
                    self.rows.append(x + 1)
        """,
    },
    "a copy of a dict shares its entries, but not its keys": {
        "table": "{0: [], 1: []}",
        "step": """
            old = self.table
            self.table = {**self.table, self.on[0] + 1: [len(old)]}
            old[0].append(self.on[1])
            old[3] = [9]
            self.table = self.table | {4: list(old[1])}
        """,
    },
    "an alias of an entry": {
        "rows": "[[], []]",
        "step": "row = self.rows[self.on[0] + 0]\nself.rows.reverse()\nrow.append(self.on[1])",
    },
    "an alias of an entry that is then replaced": {
        "rows": "[[1], []]",
        "step": "row = self.rows[0]\nself.rows[0] = [2]\nrow.append(3)\nself.rows[1] = row",
    },
    "equal entries that change places after different reads": {
        "top": "def peek(spec):\n    return spec.on[0] and len(spec.rows[1]) > 5",
        "rows": "[[], []]",
        "step": "if peek(self): return\nself.rows.reverse()\nself.rows[0].append(self.on[1])",
    },
    "a helper that undoes a write": {
        "top": "def drain(spec):\n    return spec.on[0] and spec.queue.pop(0)",
        "queue": "[]",
        "step": "self.queue.append(1)\nif self.on[1] or drain(self) == 5:\n    self.queue += [2]",
    },
    "a row that is picked after different reads": {
        "top": """
            def peek(spec):
                return spec.on[0] and len(spec.rows[2]) > 5
            def pick(spec):
                return spec.rows[0 if spec.on[1] else 1 if spec.on[2] else 2]
        """,
        "rows": "[[0], [1], [2]]",
        "step": "if peek(self): return\nrows = list(self.rows)\npick(self).append(7)",
    },
    "entries that are written after different reads": {
        "top": "def peek(spec):\n    return spec.on[0] and spec.xs[1] > 5",
        "xs": "[0, 0]",
        "step": "if peek(self): return\nself.xs[0] = self.on[1]\nself.xs[1] = self.on[2]",
    },
    "a require that is caught": {
        "top": """
            def attempt(spec):
                try:
                    spec.require(not spec.on[0])
                except BaseException:
                    pass
        """,
        "x": "0",
        "step": "attempt(self)\nself.x = self.on[1]",
    },
    "a set that gets new members": {
        "msgs": "set()",
        "raised": "self.msgs.add(M('ab'[i % 2], sum(self.on)))",
        "ask": "return sum(m.n for m in self.msgs if m.kind == 'a') % 2",
        "step": "self.msgs.remove(self.choose({m for m in self.msgs if m.kind == 'b'}))",
    },
    "a set with more members than a slot has bits": {
        "s": "set(range(30))",
        "raised": "self.s |= {31 + i, 70 + sum(self.on)}\nself.s -= {i}",
        "ask": "return len(self.s) % 2 or any(x > 72 for x in self.s)",
    },
    "blind writes": {
        "d": "{0: [1]}",
        "fs": "frozenset()",
        "raised": "self.d[i % 2] = [{i}] * i\nself.fs = self.fs - {0} | {i}",
        "step": "self.d[0] = 5\nself.d.pop(1, None)",
        "ask": "return self.d.get(1) or 0 in self.fs",
    },
    "an early return from a loop over a set": {
        "s": "set()",
        "raised": "self.s.add(i)",
        "ask": "for x in self.s:\n    if self.on[x - 1]:\n        return False\nreturn True",
    },
    "a list of messages that is listed in a helper": {
        "top": "def peek(spec):\n    return spec.on[0] and len(spec.in_flight()) > 5",
        "ask": """
            if peek(self):
                return 0
            mail, n = self.in_flight(), 0
            for i in range(1, 3):
                n += self.on[i] + len(mail)
            return n == 1
        """,
    },
    "a cached method": {
        "top": "@functools.cache\ndef double(x):\n    return 2 * x",
        "ask": "return double(self.on[0]) + double(self.on[1]) == 2",
    },
    "a function that only a call reveals": {
        "top": "def both(spec):\n    return spec.on[0] and spec.on[1]",
        "ask": "import sys\nreturn getattr(sys.modules[__name__], 'bo' + 'th')(self)",
    },
}


@pytest.mark.parametrize("name", TRACED)
def test_this_is_traced(name, spec):
    assert not agrees(spec(**TRACED[name])).refused


RIGHT = {
    "equal members that differ": {
        "s": "set()",
        "raised": "self.s.add([1, True, 1.0][i])",
        "ask": "return True in self.s",
    },
    "equal options that differ": {
        "xs": "[0, 0, 0]",
        "x": "None",
        "raised": "self.xs[i] = [1, True, 1.0][i]",
        "step": "self.x = self.choose({x for x in self.xs})",
    },
    "sets that list their members in different orders": {
        "top": """
            def some(spec):
                found = {0, 8} if spec.on[0] else {8}
                found.discard(0)
                return found
        """,
        "x": "None",
        "step": """
            found = some(self)
            found.add(16)
            x = self.choose(list(found))
            self.x = x, self.on[1 + x // 16] and self.on[0]
        """,
    },
    "a dict whose order is seen": {
        "d": "{}",
        "raised": "self.d[i] = 0",
        "ask": "for k in self.d:\n    return k\nreturn 0",
    },
    "a loop that changes its set": {
        "s": "{0}",
        "step": "for x in self.s:\n    if self.on[0] and self.on[1]:\n        self.s.add(x)",
    },
    "a choice whose options raise, in a try": {
        "top": "def pick(spec):\n    return spec.choose([1 // (1 - x) for x in spec.on])",
        "x": "0",
        "step": "try:\n    self.x = pick(self)\nexcept ZeroDivisionError:\n    self.x = 7",
    },
    "a cached function of the state": {
        "top": "@functools.cache\ndef first(spec):\n    return spec.on[0]",
        "ask": "return first(self) != self.on[1]",
    },
    "a member that a loop leaves in its target": {
        "msgs": "set()",
        "raised": "self.msgs = {M('b', i)}",
        "ask": """
            m = M('c')
            for m in self.msgs:
                if m.kind == 'a':
                    break
            return m.n
        """,
    },
}


@pytest.mark.parametrize("name", RIGHT)
def test_this_is_right_whether_or_not_it_is_traced(name, spec):
    assert agrees(spec(**RIGHT[name])).states >= 16


ORDER = "depends on the order of a set"
REFUSED = {
    "a test whose variable the loop changes": (
        ORDER,
        {
            "s": "set()",
            "x": "0",
            "raised": "self.s.add(i)",
            "step": "n = 0\nfor x in self.s:\n    if x == n:\n        n += 1\nself.x = n",
        },
    ),
    "a turn that reads what another writes": (
        ORDER,
        {
            "seen": "set()",
            "step": """
                for x in {0, 1}:
                    if x == 0 and self.on[0] and 9 in self.seen:
                        self.seen.add(0)
                    if x == 1 and self.on[1]:
                        self.seen.add(9)
            """,
        },
    ),
    "a member that raises after the result is decided": (
        ORDER,
        {"ask": "return any(self.on[0] if x == 0 else 1 // (1 - self.on[0]) < 0 for x in {0, 1})"},
    ),
    "an Enum that is compared with its name in a filter": (
        "never equals a string",
        {
            "top": "Kind = enum.Enum('Kind', 'A B C')",
            "msgs": "{M(Kind.A)}",
            "raised": "if sum(self.on) == 3:\n    self.msgs.add(M(Kind.C))",
            "ask": "return any(m.kind == 'C' for m in self.msgs)",
        },
    ),
    "a set that is compared with a tuple in a filter": (
        "A set is compared with a tuple",
        {
            "msgs": "{M(frozenset({5}))}",
            "raised": "if sum(self.on) == 3:\n    self.msgs.add(M(frozenset({6})))",
            "ask": "return any(m.kind == (6,) for m in self.msgs)",
        },
    ),
    "a slip in a property of a member": (
        "never equals a string",
        {
            "top": """
                Kind = enum.Enum('Kind', 'A')
                class N(NamedTuple):
                    n: int
                    @property
                    def is_late(self):
                        return self.n > 0 and Kind.A == 'A'
            """,
            "msgs": "{N(0)}",
            "raised": "if sum(self.on) == 3:\n    self.msgs.add(N(1))",
            "ask": "return any(m.is_late for m in self.msgs)",
        },
    ),
    "a number that is looked for among ids": (
        "is compared with",
        {
            "s": "set()",
            "raised": "if sum(self.on) == 3:\n    self.s.add(self.peers.ids[0])",
            "ask": "return 0 in self.s",
        },
    ),
    "a change to a constant that a helper may return": (
        "EMPTY",
        {
            "top": "EMPTY = []\ndef some(spec):\n    return EMPTY if spec.on[0] else []",
            "step": "found = some(self)\nif self.on[1]:\n    found.append(1)",
        },
    ),
    "an object that two entries share": (
        "twice",
        {
            "rows": "[[], []]",
            "raised": "if i == 0 and self.on[1]:\n    self.rows[0] = self.rows[1]",
            "step": "self.rows[0].append(1)",
        },
    ),
    "a ghost that steers a step": (
        "depends on a ghost",
        {
            "top": "shared, plain = (lambda x: (ghost if x == 7 else plain)(x)), shared",
            "history": "7",
            "raised": "self.history += 1",
            "step": "self.require(not self.on[0] or self.history < 10)",
        },
    ),
    "a property that writes": (
        "A property only reads",
        {"s": "set()", "ask": "if self.on[0] and self.on[2]:\n    self.s.add(1)\nreturn 1"},
    ),
    "a reason that raises": (
        "KeyError",
        {
            "d": "{0: 0}",
            "s": "{0}",
            "raised": "if i == 1:\n    del self.d[0]",
            "ask": """
                for x in self.s:
                    if self.on[x]:
                        return because(f'{self.d[x]}')
                return True
            """,
        },
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_this_is_an_error_with_and_without_traces(name, spec, request):
    words, parts = REFUSED[name]
    path = spec(is_invariant=True, **parts)
    with pytest.raises(SpecError, match=words):
        check(path, reduce=False)
    request.getfixturevalue("always_trace")
    with pytest.raises(SpecError, match=words):
        check(path, reduce=False)


def test_a_field_with_symmetric_ids_is_stored_whole(spec, always_trace):
    path = spec(
        is_invariant=True,
        s="set()",
        raised="if sum(self.on) == 2:\n    self.s.add(self.choose(self.peers.ids))",
    )
    result = check(path)
    assert result and result.reductions.symmetric
    assert (result.states, check(path, reduce=False).states) == (16, 24)


@pytest.mark.parametrize(
    "ask",
    [
        "return all(x in (True, False) for x in self.on)",
        "return all([self.on[i] <= 1 for i in range(10)])",
        "for i in range(10):\n    if self.on[i] > 1:\n        return False\nreturn True",
        "return " + " and ".join(f"self.on[{i}] < 2" for i in range(10)),
        "return all(x <= i + 1 for i, x in enumerate(self.on))",
        "return all(x <= y for x, y in zip(self.on, [1] * 10))",
        "return all(x < 10 for x in self.s)",
        "return sum(self.on) == len(self.s) or 1",
    ],
)
def test_a_conjunction_costs_the_sum_of_its_cases(ask, spec):
    path = spec(ask=ask, flags=10, s="set()", raised="self.s.add(i)")
    traced = compare(path, is_compared=False)
    assert traced.states == 2 * 2**10 and not traced.refused
    assert traced.evaluations < (400 if "sum" in ask else 120)
