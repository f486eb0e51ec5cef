"""The atoms of candidate lemmas: the facts about a few expressions that a clause can state or deny.

They follow from the types of the expressions and from what the spec's code does with those types.
The rich atoms, which have an offset or a quantifier of their own, are used if the plain ones fail.
"""

import itertools
import json
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from checker.prover.inference.expressions import (
    Binder,
    Expression,
    Expressions,
    Type,
    is_collection,
    with_parts,
)
from checker.prover.inference.sorts import Use
from checker.prover.translate.symbolic import shapes
from checker.prover.translate.symbolic.shapes import NUMBER, STRING, TRUTH, SymbolicRole

_MOST_CONSTANTS = 8
_MOST_TUPLES = 40
_OPPOSITES = {"==": "!=", "<": ">=", "<=": ">", ">": "<=", "is": "is not", "in": "not in"}


class Atom(NamedTuple):
    """Source for a bool and for its negation. Either can be an operand of `or` and of `and`."""

    true: str
    false: str


def fact(text: str, *about: Expression, opposite: str = "") -> Atom:
    """An atom that is false where a guard of one of the expressions is."""
    if guards := dict.fromkeys(guard for each in about for guard in each.guards):
        whole = f"({' and '.join([*guards, text])})"
        return Atom(whole, f"not {whole}")
    return Atom(text, opposite or f"not {text}")


def _relation(a: Expression, operator: str, b: Expression | str) -> Atom:
    other, about = (b, [a]) if isinstance(b, str) else (b.text, [a, b])
    opposite = f"{a.text} {_OPPOSITES[operator]} {other}"
    return fact(f"{a.text} {operator} {other}", *about, opposite=opposite)


class Atoms:
    """Lists the atoms of any binders."""

    def __init__(self, expressions: Expressions) -> None:
        self._expressions, self._is_rich = expressions, expressions.is_rich
        self._name_of, self._member = expressions.names.of, expressions.names.member

    def of(self, binders: Sequence[Binder]) -> list[Atom]:
        """The atoms over these binders, and over the expressions that need none."""
        plain = [*self._expressions.fixed, *(x for each in binders for x in each.expressions)]
        known = [*plain, *_entries(plain)]
        found = [atom for each in known for atom in self._unary(each)]
        for a, b in itertools.combinations(known, 2):
            found += self._binary(a, b)
        found += self._tuples(known)
        found += _cyclic_orders(known)
        for each in binders:
            if each.route and not self._expressions.symbolic.vocabulary.keeps_copies:
                name, messages, _ = each.loops[0]
                copies = f"sum(each == {name} for each in {messages})"
                found.append(Atom(f"{copies} > 1", f"{copies} == 1"))
        if self._is_rich:
            found += self._in_flight(plain)
            found += [x for role in self._expressions.roles for x in self._quantified(role, plain)]
        return list(dict.fromkeys(found))

    def _unary(self, each: Expression) -> Iterator[Atom]:
        type, value = each.type, each.present
        if each.is_optional:
            yield _relation(each, "is", "None")
        if type.family == TRUTH:
            if each.is_optional:
                yield from (_relation(each, "is", text) for text in ("True", "False"))
            else:
                yield fact(each.text, each)
        elif type.form is shapes.Atom and issubclass(cls := type.family.cls, Enum):
            yield from (_relation(each, "is", self._member(x)) for x in cls)
        elif type.family in (NUMBER, STRING):
            assert type.sort
            constants = sorted(type.sort.root.constants, key=repr)
            if not type.has(Use.ARITHMETIC) and len(constants) <= _MOST_CONSTANTS:
                yield from (_relation(each, "==", literal(x)) for x in constants)
            if type.family == NUMBER and type.has(Use.ARITHMETIC | Use.ORDER):
                yield from (_relation(value, operator, "0") for operator in "<>")
        elif is_collection(type):
            yield fact(f"bool({each.text})", value, opposite=f"not {each.text}")
            element = type.parts[0]
            if element.type.role and element.type.has(Use.MAJORITY) and not element.is_optional:
                yield fact(_is_majority(element.type.role, each.text), value)
            if type.form is shapes.SeqOf and element.type.form in (shapes.IdOf, shapes.Atom):
                pairs = f"for i, a in enumerate({each.text}) for j, b in enumerate({each.text})"
                yield fact(f"all(i == j or a != b {pairs})", value)
        elif type.role and type.has(Use.ORDER) and self._is_rich:
            yield _relation(value._replace(text=f"{each.text}.index"), "==", "0")

    def _binary(self, a: Expression, b: Expression) -> Iterator[Atom]:
        for item, collection in (a, b), (b, a):
            if is_collection(collection.type) and collection.type.parts[0].type == item.type:
                yield _relation(item, "in", collection.present)
        if _are_sets(a.type, b.type):
            a, b = a.present, b.present
            yield from (fact(f"{x.text}.issubset({y.text})", x, y) for x, y in ((a, b), (b, a)))
            yield fact(f"{a.text}.isdisjoint({b.text})", a, b)
        elif a.type == b.type and a.type.family != TRUTH and a.type.form is not shapes.UnionOf:
            yield _relation(a, "==", b)
            if _is_ordered(a.type):
                yield from self._orders(a.present, b.present)
                yield from self._orders(b.present, a.present)

    def _orders(self, a: Expression, b: Expression) -> Iterator[Atom]:
        yield _relation(a, "<", b)
        if a.type.family != NUMBER:
            return
        x, y = a.owner, b.owner
        if x and y and x != y and x.type == y.type and x.type.has(Use.ORDER):  # Ids break ties.
            first = a._replace(text=f"({a.text}, {x.text})")
            yield _relation(first, "<", b._replace(text=f"({b.text}, {y.text})"))
        if self._is_rich and a.type.has(Use.ARITHMETIC):
            yield _relation(a._replace(text=f"{a.text} + 1"), "<", b)

    def _tuples(self, known: Sequence[Expression]) -> Iterator[Atom]:
        """Yields the tests of whether a collection has a tuple or a record made of expressions."""
        for collection in (each for each in known if is_collection(each.type)):
            record = collection.type.parts[0].type
            if record.form is not shapes.RecordOf or len(record.parts) < 2:
                continue
            choices = [[x.present for x in known if x.type == part.type] for part in record.parts]
            cls = "" if record.family is tuple else self._name_of(record.family)
            for items in itertools.islice(itertools.product(*choices), _MOST_TUPLES):
                text = f"{cls}({', '.join(each.text for each in items)})"
                guards = tuple(guard for each in items for guard in each.guards)
                yield _relation(Expression(text, record, guards=guards), "in", collection.present)

    def _in_flight(self, known: Sequence[Expression]) -> Iterator[Atom]:
        """Yields the tests of whether some message is on its way, from or to the nodes at hand."""
        nodes = [x for x in known if x.type.role and not (x.owner or x.guards or x.is_optional)]
        for route in self._expressions.symbolic.vocabulary.routes:
            senders, receivers = (
                ["", *(f", {keyword}={x.text}" for x in nodes if x.type.role is role)]
                for keyword, role in zip(("sender", "to"), route.ends, strict=True)
            )
            for sender, to in itertools.product(senders, receivers):
                messages = f"spec.in_flight({self._name_of(route.cls)}{sender}{to})"
                yield Atom(f"bool({messages})", f"not {messages}")

    def _quantified(self, role: SymbolicRole, known: Sequence[Expression]) -> Iterator[Atom]:
        """Yields the atoms that say something of some node of a role, or of a majority."""
        _, *own = self._expressions.of_node(role, "each")
        nodes = f"for each in spec.{role.info.name}"
        has_majorities = self._expressions.id_type(role).has(Use.MAJORITY)
        states = [atom.true for each in own for atom in self._unary(each)]
        quorums = [text for text in states if "is_majority" in text]
        links = [
            atom.false if " < " in atom.true else atom.true
            for a, b in itertools.product(own, known)
            if not _are_sets(a.type, b.type) and not (a.type == b.type and is_collection(a.type))
            for atom in self._binary(a, b)
            if "+ 1" not in atom.true
        ]
        for text in (*states, *links):
            if " >= " not in text:
                yield fact(f"any({text} {nodes})")
            if has_majorities and text not in quorums:
                yield fact(_is_majority(role, f"each.id {nodes} if {text}"))
        for quorum, link in itertools.product(quorums, links):
            if " == " in link:
                yield fact(f"any({quorum} and {link} {nodes})")


def literal(value: object) -> str:
    """The source of a constant, with double quotes round a plain text."""
    is_plain = isinstance(value, str) and value.isascii() and value.isprintable()
    return json.dumps(value) if is_plain else ascii(value)


def _is_majority(role: SymbolicRole, ids: str) -> str:
    return f"spec.{role.info.name}.is_majority({ids})"


def _are_sets(a: Type, b: Type) -> bool:
    return a.form is b.form is shapes.SetOf and a.parts == b.parts


def _is_ordered(type: Type) -> bool:
    if type.form is shapes.RecordOf and issubclass(type.family, tuple):
        are_plain = all(x.type.sort and not x.is_optional for x in type.parts)
        return are_plain and any(x.type.has(Use.ORDER) for x in type.parts[:1])
    return type.has(Use.ORDER) if type.family != NUMBER else type.has(Use.ORDER | Use.ARITHMETIC)


def _entries(known: Sequence[Expression]) -> Iterator[Expression]:
    """Yields what each dict holds at each expression that could be its key."""
    for table, key in itertools.product(known, known):
        if table.type.form is shapes.DictOf and table.type.parts[1:]:
            key_type, (entry, is_optional) = table.type.parts[0].type, table.type.parts[1]
            if key.type == key_type:
                guards = (*table.present.guards, *key.present.guards)
                is_count = entry.family == NUMBER and not is_optional
                text = f"{table.text}.get({key.text}, 0)"
                if not is_count:
                    text = f"{table.text}[{key.text}]"
                    guards += (f"{key.text} in {table.text}",)
                yield from with_parts(Expression(text, entry, is_optional, guards, table.owner))


def _cyclic_orders(known: Sequence[Expression]) -> Iterator[Atom]:
    """Yields the tests of whether a node comes between two others, on the way round a ring."""
    nodes = [x for x in known if x.type.role and x.type.has(Use.RING) and not x.owner]
    for a, b, c in itertools.permutations(nodes, 3):
        if a.type == b.type == c.type:
            x, y, z = a.text, b.text, c.text
            text = f"({x} < {y} < {z} or {z} <= {x} < {y} or {y} < {z} <= {x})"
            yield fact(text, a.present, b.present, c.present)
