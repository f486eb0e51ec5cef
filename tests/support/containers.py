"""Writes seeded specs that keep their state in containers, and use them in every way that we know.

Most of the code is sound. A little of it raises, depends on a set's order, or shares an object.
Every stored number is below 3, and most steps use up fuel, so that a spec has few states.
"""

import itertools
import random
import re
import textwrap
from typing import NamedTuple

HEADER = """\
from collections import Counter, deque
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from checker import *


class M(NamedTuple):
    kind: str
    a: int = 0
    b: int = 0


@dataclass
class Rec:
    v: int = 0
    seen: set = field(default_factory=set)


class Note(Message):
    v: int


def total(values):
    return sum(values)
"""

DEFAULTS = {
    "xs": "[0, 1, 0]",
    "rows": "[[], [1]]",
    "d": "{0: 1}",
    "sets": "{0: set(), 1: {2}}",
    "s": "{1}",
    "fs": "frozenset()",
    "msgs": "{M('a')}",
    "t": "(0, 1, 2, 0, 1)",
    "recs": "[Rec(), Rec(1)]",
    "q": "deque()",
    "c": "Counter()",
    "n": "0",
    "who": "set()",
    "by": "{}",
}

# Each of these may be done at the start or not, so that the states are a product, as in real specs.
VARIATIONS = {
    "xs": ["@xs[0] = 2", "@xs[2] = 1"],
    "rows": ["@rows[0].append(2)", "@rows[1] = [0, 2]"],
    "d": ["@d[1] = 2", "@d[2] = 0"],
    "sets": ["@sets[0].add(0)", "@sets[1].add(1)"],
    "s": ["@s.add(0)", "@s.add(2)"],
    "fs": ["@fs |= {1}", "@fs |= {2}"],
    "msgs": ["@msgs.add(M('b', 1))", "@msgs.add(M('a', 2))", "@msgs.add(M('b', 0, 1))"],
    "t": ["@t = (2, *@t[1:])"],
    "recs": ["@recs[0].v = 2", "@recs[1].seen.add(1)"],
    "q": ["@q.append(1)"],
    "c": ["@c[1] = 1"],
    "n": ["@n = 1"],
    "who": ["@who.add(self.choose(self.peers.ids))"],
    "by": ["@by[self.choose(self.peers.ids)] = 1"],
}

# In a template, `@xs` is a field, and `$name` is the same new variable throughout. `<int>` is any
# text of that kind. In `<int x=int>`, that text may use the variable `$x`, of the given kind.
# `<k>` is below 3, and `<j>` below 2. A kind that ends in `!` is something that may be changed.
GRAMMAR = {
    "k": ["<digit>", "<digit>", "<int> % 3"],
    "j": ["0", "1", "<int> % 2"],
    "digit": ["0", "1", "2"],
    "tag": ["'a'", "'b'"],
    "op": ["==", "!=", "<", ">="],
    "int": [
        *["@xs[<k>]", "@xs[-1]", "@t[<k>]", "@n", "@c[<k>]", "@d.get(<k>, 0)", "@recs[<j>].v"],
        *["len(<ints>)", "len(@msgs)", "len(@d)", "sum(<ints>)", "total(<list>)", "<msg>.a"],
        *["max(<ints>, default=0)", "max(@xs)", "min(@t)", "(<int> + <int>)", "<list>.count(1)"],
        "(<int> if <bool> else <int>)",
        "(<int> or <int>)",
        *["<counted>"] * 3,
        "sum(<int x=int> for $x in <ints> if <bool x=int>)",
        "sum(<bool m=msg> for $m in @msgs)",
        "sum($k * $v for $k, $v in @d.items())",
        "sum($i * $x for $i, $x in enumerate(<list>))",
        "max((<int m=msg> for $m in @msgs if <test m=msg>), default=0)",
        "min(<int x=int> for $x in range(2))",
        "next(($x for $x in <list> if <bool x=int>), 2)",
        "next((1 for $m in @msgs if <test m=msg>), 0)",
        "sum(len($r) for $r in @rows)",
        "(lambda $x: <int x=int>)(<int>)",
        "sum(<int p=owner> for $p in <peers>)",
        "len(<mail>)",
        "len(@who)",
        "@by.get(<id>, 0)",
        "sum(<int i=id> for $i in <ids>)",
        "sum($e.msg.v for $e in <mail>)",
    ],
    "bool": [
        *["<int> <op> <k>", "<int> <op> <int>", "<k> in <ints>", "<k> not in <set>", "<k> in @d"],
        *["(<bool> and <bool>)", "(<bool> or <bool>)", "(not <bool>)", "(not <ints>)"],
        *["any(<ints>)", "all(<list>)", "<set> <= <set>", "<list> == <list>", "0 < <int> < 3"],
        "M(<tag>, <k>) in @msgs",
        *["<held>"] * 3,
        "any(<bool x=int> for $x in <ints>)",
        "all(<bool x=int> for $x in <ints> if <bool x=int>)",
        "any(<test m=msg> and <bool m=msg> for $m in @msgs)",
        "all(not (<test m=msg>) or <bool m=msg> for $m in @msgs)",
        "any($t == 'b' and $x == <k> for $t, $x, _ in @msgs)",
        "all($m.a == $o.a for $m in @msgs for $o in @msgs if $o.kind == $m.kind)",
        "all(<bool r=list x=int> for $r in @rows for $x in $r)",
        "any(<bool k=int v=set> for $k, $v in @sets.items())",
        "all(<bool p=owner> for $p in <peers>)",
        "any(<bool p=owner> for $p in <peers>)",
        "any($e.msg.v == <k> for $e in <mail>)",
        "<id> in @who",
        "any(<bool i=id> for $i in <ids>)",
        "all(($i in @who) == ($j in @by) or <bool i=id> for $i, $j in combinations(<ids>, 2))",
    ],
    "ids": ["@who", "@by", "<everyone>", "<everyone>"],
    "test": ["<msg>.kind == <tag>", "<msg>.a <op> <plain>", "<test> and <test>"],
    "plain": ["<digit>"],
    "ints": ["<list>", "<set>", "<set>", "@d", "@d.values()", "@q", "range(<k>)"],
    "list": [
        *["@xs", "@rows[<j>]", "@rows[<j>]", "@t", "@xs[<k>:]", "@rows[<j>][:1]", "sorted(<set>)"],
        "[<int x=int> for $x in <list> if <bool x=int>]",
    ],
    "set": [
        *["@s", "@s", "@fs", "@sets[<j>]", "@recs[<j>].seen", "@sets.get(<k>, set())", "{<k>}"],
        *["(<set> | <set>)", "(<set> - <set>)", "set(<ints>)"],
        "{$m.a for $m in @msgs if <test m=msg>}",
        "{<int x=int> for $x in <ints>}",
    ],
    "row!": ["@rows[<j>]"],
    "set!": ["@s", "@sets[<j>]", "@recs[<j>].seen"],
    "small": ["{<k>}", "{<k>, <k>}", "frozenset({<k>})", "{$x % 3 for $x in <set>}"],
    "options": [
        *["range(3)", "range(2)", "<ints>", "@s", "@xs", "@d"],
        "[$x for $x in range(3) if <bool x=int>]",
        "{$m.a for $m in @msgs if <test m=msg> and <bool m=msg>}",
        "[$x + $y for $x in <set> for $y in <list>]",
        "($k for $k, $v in @d.items() if $v)",
    ],
    "write": [
        *["@xs[<k>] = <k>", "@n = <k>", "@d[<k>] = <k>", "@d.pop(<k>, None)", "@recs[<j>].v = <k>"],
        *["<set!>.add(<k>)", "<set!>.add(<k>)", "<set!>.discard(<k>)", "@s.clear()"],
        *["@d = {**@d, <k>: <k>}", "@d = @d | {<k>: <k>}", "@d |= {<k>: len(@d) % 2}"],
        *["@s |= <small>", "@s -= <small>", "@fs |= <small>", "@sets[<j>] |= <small>"],
        *["@msgs.add(M(<tag>, <k>))", "@msgs.add(M(<tag>, <k>, <j>))", "@rows[<j>] = []"],
        *["@msgs.discard(M(<tag>, <k>))", "@xs = @xs[1:] + @xs[:1]", "@sets[2] = {<k>}"],
        *["@t = (*@t[1:], <k>)", "@rows.reverse()", "@recs[<j>] = Rec(<k>)", "@c[<j>] = <k>"],
        "$o = <owner>\n<write o=owner>",
        "@s = @s - <small> | <small>",
        "@fs = @fs - <small> | <small>",
        "@xs[0], @xs[1] = @xs[1], @xs[0]",
        "@rows[0], @rows[1] = @rows[1], @rows[0]",
        "@xs[:2] = [<k>, <k>]",
        "@d = {$k: <k k=int> for $k in @d}",
        "@msgs = {$m for $m in @msgs if <bool m=msg>}",
        "$i = <k>\n@xs[$i] += 1\n@xs[$i] %= 3",
        "$r = <row!>\nif len($r) < 2:\n    $r.append(<k>)",
        "if len(@rows[0]) < 2:\n    @rows[0].append(<k>)",
        "$r = <row!>\nif $r:\n    $r.pop(0)",
        "$i = <j>\nif @rows[$i]:\n    del @rows[$i][-1]",
        "$i = <k>\nif $i in @d:\n    del @d[$i]",
        "try:\n    <set!>.remove(<k>)\nexcept KeyError:\n    <write>",
        "try:\n    <row!>.pop()\nexcept IndexError:\n    pass",
        "if len(@q) < 2:\n    @q.append(<k>)\nelse:\n    @q.popleft()",
        *["@who.add(<id>)", "@who.discard(<id>)", "@by[<id>] = <k>"],
    ],
    "statement": [
        *["<write>"] * 8,
        "$x = self.choose(<options>)\n<statement x=int>\n<write x=int>",
        "$x = self.choose(<options>)\n<write x=int>",
        "$m = self.choose({$o for $o in @msgs if <test o=msg>})\n<write m=msg>",
        "$m = self.choose(@msgs)\n@msgs.remove($m)\n<write m=msg>",
        "self.require(<bool> or <bool>)\n<write>",
        "if <bool>:\n    <statement>\nelse:\n    <statement>",
        "$r = <row!>\n<statement r=list>\n<write r=list>\nif len($r) < 2:\n    $r.append(<k>)",
        "$v = <set!>\n<statement v=set>\n$v.add(<k v=set>)",
        "$x = <int>\n<write>\n<write x=int>",
        "for $x in range(2):\n    if <bool x=int>:\n        <write x=int>",
        "for $x in sorted(<set>):\n    <write x=int>\n    if <bool x=int>:\n        break",
        "for $r in @rows:\n    if $r and <bool r=list>:\n        $r.pop()",
        "for $k in @d:\n    @d[$k] = <digit>",
        "for $x in <set>:\n    if @n == $x:\n        @d[$x % 3] = 1",
        "def $f($x):\n    <write x=int>\n<statement>\n$f(<k>)",
        "<count a=new>\n<write a=int>",
        "<procedure>",
        "$i = self.choose(<ids>)\n<statement i=id>\n<write i=id>",
        "for $i in <everyone>:\n    if <bool i=id>:\n        @who.add($i)",
    ],
    "count": [
        "$a = 0\nfor $x in <ints>:\n    if <bool x=int>:\n        $a += <int x=int>",
        "$a = 0\nfor $m in @msgs:\n    if not (<test m=msg>):\n        continue\n"
        "    $a += <int m=msg>",
        "$a = 0\nfor $m in @msgs:\n    if <test m=msg>:\n        $a = max($a, <int m=msg>)",
        "$a = 0\nfor $m in @msgs:\n    if $m.a > $a:\n        $a = $m.a",
        "$a = 0\nfor $x in <list>:\n    if <bool x=int a=int>:\n        break\n    $a = $x\n"
        "else:\n    $a += 1",
        "$a = 0\nwhile $a < 3 and <bool a=int>:\n    $a += 1",
        "$a = 0\nfor $a in <list>:\n    if <bool a=int>:\n        break",
        "$l = []\nfor $x in <list>:\n    if <bool x=int l=list>:\n        $l.append($x)\n"
        "$a = sum($l)",
        "$v = set()\nfor $m in @msgs:\n    $v.add(<int m=msg>)\n$a = len($v)",
        "$a = 0\nfor $r in @rows:\n    for $x in $r:\n        $a = $a * 2 + <int x=int r=list>",
        "try:\n    $a = @d[<k>] + <list>[1]\nexcept LookupError:\n    $a = <int>",
        "$a = 0\ndef $f($x):\n    nonlocal $a\n    $a += $x\n    return $a > 1\n"
        "$b = any($f($x) for $x in <list>)",
        "$g = iter(<list>)\n$a = next($g, 0) + (<bool> and next($g, 1)) + next($g, 2)",
        "def $g():\n    for $x in <list>:\n        if <bool x=int>:\n            yield $x\n"
        "$a = sum($g())",
        "$a = ($w if ($w := <int>) > 1 else <int>)",
        "match <list>:\n    case [$a, *_]:\n        pass\n    case _:\n        $a = <int>",
        "$a = 0\nfor $p in <peers>:\n    $a += <int p=owner>",
    ],
    "decision": [
        "return <bool>",
        "<count a=new>\nreturn <bool a=int> or $a == 1",
        "<count a=new>\nreturn $a <op> <k>",
        "$r = <list>\n$v = <set>\nreturn <bool r=list v=set>",
        "if <bool>:\n    return <bool>\n<decision>",
        "for $x in <ints>:\n    if <bool x=int>:\n        return False\n<decision>",
        "for $m in @msgs:\n    if <test m=msg>:\n        if <bool m=msg>:\n"
        "            return True\n<decision>",
        "for $i in range(2):\n    for $x in <set>:\n        if <bool i=int x=int>:\n"
        "            return because('no')\nreturn True",
        "for $p in <peers>:\n    if <bool p=owner>:\n        return False\nreturn True",
    ],
}

# Code that an audit may refuse, or that may raise.
DOUBTFUL = {
    "int": ["@d[<k>]", "<list>[1]", "next(iter(<set>), 0)", "[*<set>, 0][0]", "[*@d, 0][0]"],
    "bool": ["any(1 // $x for $x in <set>)", "True in <set>"],
    "write": ["@rows[0] = @rows[1]", "<set!>.add(True)", "@xs[<k>] = <bool>"],
    "statement": [
        "for $x in <set>:\n    if <bool x=int>:\n        <write x=int>",
        "for $i in <ids>:\n    if <bool i=id>:\n        <write i=id>",
    ],
    "count": [
        "$a = 0\nfor $m in @msgs:\n    if $m.a == $a:\n        $a += 1",
        "$m = M('b')\nfor $m in @msgs:\n    if $m.kind == 'b':\n        break\n$a = $m.a",
    ],
}
_HOLE = re.compile(r"<([a-z!]+)((?: \w+=\w+)*)>|@([a-z]+)")
_DEPTH = 3


class Generated(NamedTuple):
    """The text of a spec, and the settings to check it with."""

    source: str
    settings: dict
    is_doubtful: bool  # it may have code that an audit refuses, or that raises


class _DeadEnd(Exception):
    """A template needs something that the spec or the method does not have."""


class _Writer:
    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        self.has_nodes, self.doubt = seed % 3 == 2, dice.choice([0, 0, 0, 0.08])
        self.fields = dice.sample(sorted(DEFAULTS), dice.randint(4, 8))
        self._numbers = itertools.count()

    def text(self, kind, known, depth=_DEPTH):
        """Some text of a kind. `known` has more templates by kind, such as the variables."""
        dice, own = self.dice, known.get(kind, [])
        for _ in range(30):
            templates = [*GRAMMAR.get(kind, []), *own]
            if own and dice.random() < 0.45:
                templates = own
            elif kind in DOUBTFUL and dice.random() < self.doubt:
                templates = DOUBTFUL[kind]
            if depth <= 0:
                templates = [x for x in templates if not re.search("<(?!k>|j>|op>|tag>)[a-z]", x)]
            if depth < -1 or not templates:
                break
            try:
                return self.expand(dice.choice(templates), known, depth)
            except _DeadEnd:
                continue
        if kind in ("int", "k", "j"):
            return dice.choice("01")
        if kind == "bool":
            return f"{self.text('int', known, 0)} == {dice.choice('01')}"
        raise _DeadEnd

    def expand(self, template, known, depth):
        names, owners = dict(known.get("names", {})), {}
        known = {**known, "names": {}}

        def name(short):
            return names.setdefault(short, f"{short}{next(self._numbers)}")

        def fill(hole):
            kind, bindings, field = hole.groups()
            if field:
                if field not in self.fields:
                    raise _DeadEnd
                return f"{owners.setdefault(field, self.dice.choice(known['owner']))}.{field}"
            inner = dict(known)
            for short, its_kind in (each.split("=") for each in bindings.split()):
                if its_kind == "new":
                    inner["names"] = {short: name(short)}
                else:
                    inner[its_kind] = [*inner.get(its_kind, []), name(short)]
                    if its_kind == "int":
                        inner["plain"] = inner["int"][-1:]
            is_free = kind in ("op", "tag", "digit", "plain", "msg", "owner", "peers", "mail")
            is_free |= kind in ("id", "ids", "everyone")
            made = self.text(kind, inner, max(depth, 1) if is_free else depth - 1)
            line = hole.string[: hole.start()].rpartition("\n")[2]
            return made.replace("\n", "\n" + " " * (len(line) - len(line.lstrip())))

        return _HOLE.sub(fill, re.sub(r"\$(\w)", lambda found: name(found[1]), template))

    def method(self, decorators, signature, *bodies):
        lines = [*(f"@{each}" for each in decorators.split()), f"def {signature}:"]
        return "\n".join([*lines, textwrap.indent("\n".join(bodies), "    ")])

    def step(self, decorators, signature, known, *first):
        fuel = "self.require(self.fuel > 0)\nself.fuel -= 1"
        is_free = "on" in decorators.split() or self.dice.random() < 0.1
        body = [self.text("statement", known, _DEPTH + 1) for _ in range(self.dice.randint(1, 2))]
        return self.method(decorators, signature, *([] if is_free else [fuel]), *first, *body)

    def helpers(self, known):
        """Some methods, and `known` with their calls."""
        with_x = {**known, "int": ["x"], "plain": ["x"]}
        methods = [
            self.method("", "holds(self, x)", self.text("decision", with_x)),
            self.method(
                "", "count(self, x)", self.expand("<count a=new>\nreturn $a", with_x, _DEPTH + 1)
            ),
            self.method("", "change(self, x)", self.text("write", with_x)),
        ]
        calls = {"held": ["self.holds(<k>)"], "counted": ["self.count(<k>)"]}
        return methods, {**known, **calls, "procedure": ["self.change(<k>)"]}

    def variations(self):
        changes = [each for name in self.fields for each in VARIATIONS[name]]
        count = min(len(changes), self.dice.choice([0, 1] if self.has_nodes else [3, 4, 5, 6]))
        for change in self.dice.sample(changes, count):
            yield f"if self.choose([False, True]):\n    {change.replace('@', 'self.')}"

    def declarations(self, wrap):
        fields = {**{name: DEFAULTS[name] for name in self.fields}, "fuel": "0"}
        return "\n".join(f"{name}: object = {wrap.format(x)}" for name, x in fields.items())

    def node(self):
        sends = ["self.send(self.choose(self.others), Note(<k>))", "self.broadcast(Peer, Note(1))"]
        helpers, known = self.helpers(
            {"owner": ["self"], "id": ["self.id"], "everyone": ["self.others"]}
        )
        joint = {
            **known,
            "owner": ["self", "self.spec", "other"],
            "mail": ["self.spec.in_flight()"],
        }
        other = "other = self.choose(self.spec.peers)"
        return [
            self.declarations("{}"),
            self.method("initial", "start(self)", "self.fuel = min(self.spec.tank, 2)"),
            *helpers,
            self.step("fair action", "work(self)", known),
            self.method(
                "action",
                "tell(self)",
                "self.require(self.fuel > 0)\nself.fuel -= 1",
                self.expand(self.dice.choice(sends), known, _DEPTH),
            ),
            self.step("on", "hear(self, msg: Note)", {**known, "int": ["msg.v"]}),
            self.step("joint", "meet(self)", joint, other),
        ]

    def spec(self):
        known = {"owner": ["self"], "everyone": ["self.peers.ids"]}
        if self.has_nodes:
            mail = ["self.in_flight()", "self.in_flight(Note)"]
            known |= {"peers": ["self.peers"], "mail": mail}
        helpers, known = self.helpers(known)
        dice, reader = self.dice, {x: y for x, y in known.items() if x != "procedure"}
        steps = [
            self.step(dice.choice(["action", "fair action"]), f"step{at}(self)", known)
            for at in range(1 if self.has_nodes else 4)
        ]
        questions = [
            self.method("", f"ask{at}(self)", self.text("decision", reader, _DEPTH + 1))
            for at in range(4)
        ]
        change = self.text("bool", {**reader, "owner": ["self", "before"]})
        bound = self.text("bool", reader) if dice.random() < 0.2 else "True"
        return [
            "peers: Role[Peer] = role(2)\ntank: int = param(3)",
            self.declarations("shared({})"),
            self.method("initial", "start(self)", "self.fuel = self.tank", *self.variations()),
            *helpers,
            *steps,
            *questions,
            self.method("leads_to", "first(self)", "return self.ask0(), self.ask1()"),
            self.method("leads_to", "second(self)", "return self.ask2(), self.ask3()"),
            self.method("invariant", "safe(self)", "return self.ask0() or self.ask2()"),
            self.method("invariant", "asked(self)", "return self.ask0() + self.ask3() < 3"),
            self.method("witness", "goal(self)", "return self.ask1() and not self.ask3()"),
            self.method("step_property", "moves(self, before)", f"return {change} or self.ask1()"),
            self.method("constraint", "bound(self)", f"return self.fuel == self.tank or {bound}"),
        ]

    def settings(self):
        if not self.has_nodes:
            return {}
        network = self.dice.choice(["unordered", "fifo", "duplicating"])
        return {"network": network, **self.dice.choice([{}, {}, {"crashes": 1}, {"loss": 1}])}


def generate(seed):
    """One spec in three has nodes and messages. The others have only shared fields."""
    writer = _Writer(seed)
    while True:
        try:
            classes = {
                "Peer(Node)": writer.node() if writer.has_nodes else ["pass"],
                "Generated(Spec)": writer.spec(),
            }
        except _DeadEnd:
            continue
        texts = [
            f"class {name}:\n" + textwrap.indent("\n\n".join(members), "    ")
            for name, members in classes.items()
        ]
        return Generated("\n\n".join([HEADER, *texts]) + "\n", writer.settings(), writer.doubt > 0)
