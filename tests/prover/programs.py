"""Hypothesis strategies for the text of expressions and statements, and a spec to put them in."""

import re

from hypothesis import strategies as st

from checker.language.values import freeze
from checker.semantics.states import initial_states

# For each kind of value, the ways to make one. A name in angle brackets is another expression.
FORMS = {
    "int": [
        "self.a", "self.b", "0", "1", "2", "-3", "len(self.spec.peers)", "self.id.index", "10**3",
        "(<int> + <int>)", "(<int> - <int>)", "(<int> * <int>)", "(<int> // <int>)",
        "(<int> % <int>)", "(<int> // -2)", "(<int> % 3)", "(<int> % -3)", "(-<int>)", "(~<int>)",
        "(2 ** (<int> % 4))", "(<int> >> 1)", "(<int> << self.b)", "(<int> ** 2)", "abs(<int>)",
        "(<bool> + <int>)", "(<int> if <bool> else <int>)", "(<int> or <int>)", "(<opt> or <int>)",
        "(<opt> + 1)", "len(<set>)", "len(<list>)", "len(<dict>)", "len(<ids>)", "len(<pairs>)",
        "sum(<set>)", "sum(<list>)", "sum(x * <int> for x in <set> if x != <int>)",
        "sum(x > <int> for x in <list>)", "min(<set>)", "max(<list>, default=<int>)",
        "max(<int>, <int>)", "min(<list>, key=lambda x: x % 2)", "max(<list>, key=abs)",
        "<list>[<int>]", "<dict>[<int>]", "<dict>.get(<int>, <int>)", "<list>.count(<int>)",
        "<list>.index(<int>)", "next((x for x in <list> if x > <int>), <int>)",
        "next(x for x in reversed(<list>) if x < <int>)", "[x for x in <list> if x][-1]",
        "Counter(<list>)[<int>]", "<pair>.left", "<pair>[<int>]", "<id>.index", "<mode>.value",
        "sum(v for k, v in <dict>.items() if k < <int>)", "len(range(<int>, <int>))",
        "sum(i * x for i, x in enumerate(<list>))", "len(list(permutations(<set>, 2)))",
        "sorted(<set>)[0]", "sorted(<list>, key=abs, reverse=True)[-1]",
        "sum(filter(lambda x: x < <int>, <list>))", "next(filter(None, <list>))",
    ],
    "bool": [
        "self.flag", "True", "False", "(<int> < <int>)", "(<int> >= <int>)", "(<int> == <int>)",
        "(<int> < <int> <= <int>)", "(<bool> == <int>)", "(not <bool>)", "(<bool> and <bool>)",
        "(<bool> or <bool>)", "(<bool> ^ <bool>)", "(<opt> is None)", "(<opt> == <opt>)",
        "(<opt> < <int>)", "(<int> in <set>)", "(<opt> in <set>)", "(<int> not in <list>)",
        "(<int> in <dict>)", "(<pair> in <pairs>)", "(<id> in <ids>)", "(<set> <= <set>)",
        "(<set> < <set>)", "(<set> == <set>)", "(<list> == <list>)", "(<dict> == <dict>)",
        "(<pair> < <pair>)", "(<pair> == (<int>, <int>))", "((<int>, <id>) <= (<int>, <id>))",
        "(<id> < <id>)", "(<mode> is <mode>)", "(<text> < <text>)", "(<text> == <text>)",
        "(len(self.row) == len(set(self.row)))", "(<dict>.keys() <= <set>)",
        "bool(<text>)", "bool(<set>)", "bool(<list>)", "(not <dict>)", "<set>.isdisjoint(<list>)",
        "all(x < <int> for x in <set>)", "any(x == <int> for x in <list>)", "all(<list>)",
        "all(x < y for x, y in pairwise(<list>))",
        "all(x <= y for x, y in combinations(<list>, 2))",
        "any(x == y for x, y in zip(<list>, <list>))", "(len(<set>) > 1)", "(len(<set>) == 2)",
        "(len(<ids>) == len(self.others))", "(len(<ids>) < len(self.spec.peers))",
        "(2 * len(<ids>) > len(self.spec.peers))", "(len(<ids>) > len(self.spec.peers) // 2)",
        "self.spec.peers.is_majority(<ids>)", "isinstance(<opt>, int)",
        "any(all(p.id in <ids> for p in q) for q in self.spec.peers.majorities())",
        "nobody_waits_in_a_cycle({i: {j for j in <ids> if j.index < <int>} for i in <ids>})",
    ],
    "set": [
        "self.some", "set()", "{<int>, <int>}", "(<set> | <set>)", "(<set> & <set>)",
        "(<set> - <set>)", "(<set> ^ <set>)", "set(<list>)", "set(<dict>)", "<set>.union(<list>)",
        "{x % 2 for x in <set>}", "{x + y for x in <set> for y in <list> if x != y}",
        "(<dict>.keys() & <set>)",
        "set(range(<int>))", "(<set> if <bool> else <set>)", "{p.right for p in <pairs>}",
    ],
    "list": [
        "self.row", "[]", "[<int>, <int>]", "(<list> + <list>)", "<list>[<int>:]", "<list>[:<int>]",
        "<list>[<int>:<int>]", "[x + <int> for x in <list>]", "([<int>] * <int>)",
        "list(reversed(<list>))", "list(range(<int>, <int>))", "[*<list>, <int>]",
        "list(map(max, <list>, <list>))", "(<list> or <list>)", "[x for x in (<int>, <int>) if x]",
    ],
    "dict": [
        "self.table", "{}", "{<int>: <int>, <int>: <int>}", "{x: x + <int> for x in <set>}",
        "{x % 2: x for x in <list>}", "dict.fromkeys(<list>, <int>)", "dict(Counter(<list>))",
        "(<dict> | <dict>)",
        "{k: v for k, v in <dict>.items() if v > <int>}",
    ],
    "opt": ["self.maybe", "None", "(<int> if <bool> else None)", "<dict>.get(<int>)"],
    "pair": ["self.pair", "Pair(<int>, <int>)", "<pair>._replace(right=<int>)", "max(<pairs>)"],
    "pairs": ["self.pairs", "{<pair>}", "{Pair(x, <int>) for x in <set>}", "(<pairs> - <pairs>)"],
    "id": ["self.id", "self.friend", "self.spec.peers.ids[<int>]", "min(<ids>)"],
    "ids": ["self.known", "set(self.others)", "(<ids> | {<id>})", "(<ids> - {<id>})"],
    "mode": ["self.mode", "Mode.OFF", "(Mode.ON if <bool> else <mode>)"],
    "text": ["self.name", "''", "'b'", "str(<int>)", "(<text> + <text>)", "f'v{self.a}'",
             "next(c for c in 'ab' if c != <text>)"],
}  # fmt: skip
STATEMENTS = [
    "self.a = <int>", "self.b += <int>", "self.a, self.b = <int>, <int>", "self.flag = <bool>",
    "self.maybe = <opt>", "self.pair = <pair>", "self.mode = <mode>", "self.friend = <id>",
    "self.some.add(<int>)", "self.some.remove(<int>)",
    "self.some -= <set>", "self.some = set(<set>)",
    "self.known.discard(<id>)", "self.pairs.add(<pair>)", "self.row.append(<int>)",
    "self.a = self.row.pop()", "self.a = self.row.pop(<int>)", "self.row.remove(<int>)",
    "self.row[<int>] = <int>", "self.row += list(<list>)", "del self.row[<int>]",
    "self.table[<int>] = <int>", "self.table[<int>] += 1", "self.b = self.table.pop(<int>, 0)",
    "self.a = self.table.setdefault(<int>, <int>)", "self.require(<bool>)", "assert <bool>",
    "self.a = self.choose(<set>)", "self.b = self.choose((<int>, <int>))", "n = <int>\nself.b = n",
    "self.send(<id>, Note(<int>))", "self.broadcast(<ids>, Note(<int>))",
    "self.broadcast(Peer, Bag(frozenset(<set>), tuple(<list>)))",
    "if <bool>:\n    return", "if <bool>:\n    <statement>",
    "if <bool>:\n    <statement>\nelse:\n    <statement>",
    "for x in <set>:\n    <statement>", "for x in (<int>, <int>):\n    <statement>",
    "for x in (<int>, <int>):\n    if x > <int>:\n        break\n    <statement>",
    "for x in <list>:\n    if x < <int>:\n        continue\n    self.b += x",
    "for x in <set>:\n    self.table[x] = self.table.get(x, 0) + x",
    "for x in <list>:\n    self.some.add(x + 1)", "for x in <list>:\n    self.send(<id>, Note(x))",
    "for x in <list>:\n    if x == <int>:\n        return",
    "seen = False\nfor x in <set>:\n    if x > <int>:\n        seen = True\nself.flag = seen",
    "mine = set(<set>)\nif <bool>:\n    mine.add(<int>)\n"
    "else:\n    mine.discard(<int>)\nself.some = mine",
    "total = 0\nfor x in <list>:\n    for y in <set>:\n        total += x - y\nself.a = total",
    "groups = {}\nk = <int>\ngroups.setdefault(k, set()).add(1)\n"
    "groups[<int>].add(2)\nself.b = len(groups[k])",
    "match <opt>:\n    case None | 1:\n        <statement>\n"
    "    case int() if <bool>:\n        self.a = 9",
    "del self.row[<int>:]", "self.row[<int>:<int>] = <list>", "self.row.insert(<int>, <int>)",
    "self.table.update(<dict>)", "self.some.update(x + 1 for x in <list>)", "print(<pair>)",
    "for x in <set>:\n    if x not in self.table:\n        self.table[x] = <int>",
    "for i in range(len(self.row)):\n    self.row[i] += i",
    "for x in sorted((<int>, <int>)):\n    <statement>",
    "old = self.some\n<statement>\nself.b = len(old)", "self.a = helper(<list>, <int>)",
    "self.a, *self.row = <list>", "*rest, self.a, self.b = tuple(<list>)\nself.row = rest",
    "self.a, *rest, self.b = (<int>, <int>, <int>)\nrest.append(1)\nself.row = rest",
    "(self.a,) = (x for x in <set> if x > <int>)", "self.pair = Pair(*<pair>)",
    "for x in <list>:\n    self.b += x\n    if x < <int>:\n        break",
    "for x in sorted(<set>):\n    if x > <int>:\n        return\n    self.send(<id>, Note(x))\n"
    "self.a = 9",
    "low = <int>\nfor x in <set>:\n    low = min(x, low)\nself.a = low",
    "for p in <pairs>:\n    self.table[p.left] = max(self.table.get(p.left, 3), p.right)",
    "while self.row:\n    self.b += self.row.pop(0)",
    "i = 0\nwhile i < len(self.row) and self.row[i] >= <int>:\n    i += 1\nself.a = i",
]  # fmt: skip

SPEC = """\
from collections import Counter
from enum import Enum
from itertools import combinations, pairwise, permutations
from typing import NamedTuple
from checker import *

class Mode(Enum):
    OFF = 4
    ON = 7

class Pair(NamedTuple):
    left: int
    right: int

class Entry(NamedTuple):
    term: int
    index: int

    def count(self, n):
        return 40

class Note(Message):
    n: int

class Tagged(Message):
    n: int
    tag: int = ghost(0)

class Bag(Message):
    members: frozenset
    row: tuple

def helper(row, least):
    for x in row:
        if x >= least:
            return x
    return -1

class Peer(Node):
    a = 0
    b = 0
    flag = False
    maybe = None
    name = ""
    mode = Mode.OFF
    pair = Pair(0, 0)
    some = {{0}}
    row = [0]
    table = {{0: 0}}
    pairs = {{Pair(0, 0)}}
    known = set()
    friend: Id
    out = None

    @initial
    def start(self):
        self.friend, self.maybe = self.id, 0
        self.known.add(self.id)

    @action
    def go(self):
        self.require(self.id.index == 1)
{body}

    @on
    def hear(self, msg: Note | Bag):
        pass

    @invariant
    def claim(self):
        return {claim}

class Demo(Spec):
    peers: Role[Peer] = role(3)
"""


HOLE = re.compile(r"<(\w+)>")


def fill(chance, form, depth):
    """Each hole gets an expression of its own."""

    def inner(hole):
        line = form[: hole.start()].rpartition("\n")[2]
        indent = line.removesuffix(line.lstrip())
        return generate(chance, hole[1], depth - 1).replace("\n", "\n" + indent)

    return HOLE.sub(inner, form)


def generate(chance, kind, depth):
    if kind == "statement":
        forms = [form for form in STATEMENTS if depth > 1 or "<statement>" not in form]
    else:
        forms = [form for form in FORMS[kind] if depth > 0 or not HOLE.search(form)]
    return fill(chance, chance.choice(forms), depth)


# Hypothesis's own choices would favour the first forms, which are the plainest.
chances = st.randoms(use_true_random=True)
small = st.integers(-2, 4)
contents = st.fixed_dictionaries(
    {
        "a": small,
        "b": small,
        "flag": st.booleans(),
        "maybe": st.none() | small,
        "name": st.sampled_from(["", "a", "v1", "c"]),
        "mode": st.sampled_from([4, 7]),
        "pair": st.tuples(small, small),
        "some": st.sets(small, max_size=3),
        "row": st.lists(small, max_size=4),
        "table": st.dictionaries(small, small, max_size=3),
        "pairs": st.sets(st.tuples(small, small), max_size=2),
        "known": st.sets(st.integers(0, 2)),
        "friend": st.integers(0, 2),
    }
)


def write(folder, body="pass", claim="True"):
    path = folder / "program.py"
    path.write_text(SPEC.format(body=8 * " " + body.replace("\n", "\n" + 8 * " "), claim=claim))
    return path


def state_with(mirror, drawn):
    """The initial state, with these contents in the node that acts."""
    system, scope = mirror.system, mirror.system.roles[0].methods[0].function.__globals__
    pair, ids = scope["Pair"], system.ids
    values = drawn | {
        "mode": scope["Mode"](drawn["mode"]),
        "pair": pair(*drawn["pair"]),
        "pairs": {pair(*each) for each in drawn["pairs"]},
        "known": {ids[each] for each in drawn["known"]},
        "friend": ids[drawn["friend"]],
    }
    start = next(initial_states(mirror.steps))
    fields = zip(system.fields(1), start.local_states[1], strict=True)
    record = tuple(freeze(values[f.name]) if f.name in values else old for f, old in fields)
    return start._replace(local_states=(start.local_states[0], record, *start.local_states[2:]))
