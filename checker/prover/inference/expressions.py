"""The variables that a candidate lemma can quantify, and the expressions that each one offers.

A variable stands for a node, a message in flight, or a member of a collection. The nodes that a
message or a member names need no variable of their own, and nor does the node of a role of one.
"""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from operator import or_
from typing import Any, NamedTuple

from checker.language.declare import FieldKind, kind_of
from checker.language.lemmas import advice_of
from checker.language.schema import own_classes
from checker.prover.inference.fragments import (
    Names,
    Translator,
    expression_tree,
    snake_case,
    unused,
)
from checker.prover.inference.sorts import InferredSort, Sorts, Use
from checker.prover.logic.terms import INT, ONE, ZERO, fresh
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.symbolic import network, shapes
from checker.prover.translate.symbolic.shapes import NOTHING, SymbolicRole, ValueShape
from checker.prover.translate.symbolic.state import SIDE, Route, SymbolicState
from checker.prover.translate.symbolic.values import Value
from checker.prover.translate.system.transition_system import SymbolicSystem

_PREFIXES = ("", "other_", "third_")
_DEEPEST = 3  # levels of a nested value whose parts are expressions


@dataclass(frozen=True)
class Type:
    """A shape without None, with the sorts of its parts. Values of one type can be compared."""

    family: Any  # the shape of a plain value, or the class of a record or a collection
    form: type  # the class of the shape
    sort: InferredSort | None = None
    parts: tuple["Member", ...] = ()  # its items, its element and length, or its key and value

    @property
    def role(self) -> SymbolicRole | None:
        """The role of an id."""
        return self.family.role if self.form is shapes.IdOf else None

    def has(self, use: Use) -> bool:
        return bool(self.sort and self.sort.root.uses & use)


class Member(NamedTuple):
    """The type of a field or of a part of a value."""

    type: Type
    is_optional: bool = False


class Expression(NamedTuple):
    """Source for a value. It raises nothing where its guards are true."""

    text: str
    type: Type
    is_optional: bool = False
    guards: tuple[str, ...] = ()
    owner: "Expression | None" = None  # the id of the node that has the value, or that sent it

    @property
    def present(self) -> "Expression":
        """The same expression, guarded against None."""
        guards = (*self.guards, f"{self.text} is not None") if self.is_optional else self.guards
        return self._replace(is_optional=False, guards=guards)

    def inner(self, text: str, member: Member) -> "Expression":
        return Expression(text, *member, self.present.guards, self.owner)


class Loop(NamedTuple):
    """One `for` of a comprehension, with its `if`."""

    name: str
    items: str
    condition: str = ""


@dataclass(frozen=True, eq=False)
class Binder:
    """A quantified variable. A member of a node's collection has a loop over the nodes too."""

    loops: tuple[Loop, ...]
    expressions: tuple[Expression, ...]
    shortcuts: tuple[str, ...] = ()  # the nodes that it names, which are worth looking up once
    route: Route | None = None


class Expressions:
    """The expressions and the binders of one system."""

    def __init__(self, symbolic: SymbolicSystem, sorts: Sorts, names: Names, is_rich: bool) -> None:
        self.symbolic, self.names, self._sorts = symbolic, names, sorts
        self.is_rich = is_rich  # it includes what the spec's helper methods return
        self.translator = Translator(symbolic.vocabulary, names)
        self.roles = [role for role in symbolic.scope.roles if role.size not in (ZERO, ONE)]
        self._indexes = {role: fresh(INT) for role in symbolic.scope.roles}
        values = {role: dict(self._values(role)) for role in (None, *symbolic.scope.roles)}
        self._envelopes = {
            route: network.any_envelope(symbolic.vocabulary, route)
            for route in symbolic.vocabulary.routes
        }
        for value in (x for each in values.values() for x in each.values()):
            self._member(value)  # which merges sorts, so the types are made afterwards
        for route, envelope in self._envelopes.items():
            sorts.of(network.amount(symbolic.vocabulary, envelope))
            self._member(envelope.message)
            for role, end in zip(route.ends, envelope.keys, strict=False):
                sorts.of(self._indexes[role]).merge([sorts.of(end)])
        self._members = {
            role: {name: self._member(value) for name, value in each.items()}
            for role, each in values.items()
        }
        self.fixed = list(self._fixed())
        self.binders = cache(self._binders)

    def scope(self, kinds: Sequence[int]) -> tuple[Binder, ...]:
        """The binders at these positions in the list of all, with names that differ."""
        found: list[Binder] = []
        for kind in kinds:
            taken = {loop.name for each in found for loop in each.loops}
            options = (self.binders(at)[kind] for at in range(len(_PREFIXES)))
            found.append(next(x for x in options if taken.isdisjoint(y.name for y in x.loops)))
        return tuple(found)

    @property
    def uses_of_ids(self) -> Use:
        return reduce(or_, (self._sorts.of(each).uses for each in self._indexes.values()), Use(0))

    def id_type(self, role: SymbolicRole) -> Type:
        return Type(shapes.IdOf(role), shapes.IdOf, self._sorts.of(self._indexes[role]))

    def of_node(self, role: SymbolicRole, node: str, id: str = "") -> list[Expression]:
        """The id and the fields of a node."""
        owner = Expression(id or f"{node}.id", self.id_type(role))
        members = self._members[role].items()
        fields = [Expression(f"{node}.{name}", *member, owner=owner) for name, member in members]
        return [owner, *(part for field in fields for part in with_parts(field))]

    def _fixed(self) -> Iterator[Expression]:
        for name, member in self._members[None].items():
            yield from with_parts(Expression(f"spec.{name}", *member))
        for role in self.symbolic.scope.roles:
            if role.size is ONE:
                yield from self.of_node(role, f"spec.{role.info.name}[0]")[1:]

    def _binders(self, position: int) -> list[Binder]:
        """Every kind of binder, with its first, second or third choice of names."""
        prefix, found = _PREFIXES[position], []
        labels = {role: unused(prefix + snake_case(role.info.label), ()) for role in self.roles}
        for role, name in labels.items():
            loop, own = Loop(name, f"spec.{role.info.name}"), self.of_node(role, name)
            found.append(Binder((loop,), tuple(own)))
            found += self._member_binders(prefix, own, own, [loop])
        found += self._member_binders(prefix, self.fixed, [], [])
        for route in self._envelopes:
            name = unused(prefix + snake_case(route.cls.__name__), labels.values())
            found.append(self._message_binder(route, name))
        return found

    def _message_binder(self, route: Route, name: str) -> Binder:
        kin = [each for each in self._envelopes if issubclass(each.cls, route.cls)]
        ends = {f"{name}.sender": route.sender, f"{name}.to": route.to}
        tests = [
            f"{end} in spec.{role.info.name}"
            for at, (end, role) in enumerate(ends.items())
            if any(each.ends[at] is not role for each in kin)
        ]
        subclasses = dict.fromkeys(each.cls for each in kin if each.cls is not route.cls)
        tests += [f"not isinstance({name}.msg, {self.names.of(cls)})" for cls in subclasses]
        loop = Loop(name, f"spec.in_flight({self.names.of(route.cls)})", " and ".join(tests))
        ids = [Expression(end, self.id_type(role)) for end, role in ends.items()]
        message = self._member(self._envelopes[route].message)
        _, *fields = with_parts(Expression(f"{name}.msg", *message, owner=ids[0]))
        nodes, named = self._named_by(ids)
        return Binder((loop,), (*fields, *named), nodes, route)

    def _member_binders(
        self, prefix: str, among: Sequence[Expression], own: Sequence[Expression], loops: list[Loop]
    ) -> Iterator[Binder]:
        """A binder for each collection. A set of ids needs none, since nodes have binders."""
        for each in among:
            if is_collection(each.type) and not (each.guards or each.is_optional):
                member = each.type.parts[0]
                if member.type.role or member.type.family == shapes.NEVER:
                    continue
                name = prefix + ("key" if each.type.form is shapes.DictOf else "item")
                name = unused(name, [loop.name for loop in loops])
                parts = list(with_parts(Expression(name, *member, owner=each.owner)))
                ids = [x for x in parts if x.type.role and not (x.guards or x.is_optional)]
                nodes, named = self._named_by(ids)
                rest = [x for x in parts if x not in ids]
                yield Binder((*loops, Loop(name, each.text)), (*own, *rest, *named), nodes)

    def _named_by(self, ids: Sequence[Expression]) -> tuple[tuple[str, ...], list[Expression]]:
        nodes, found = [], []
        for id in ids:
            if (role := id.type.role) in self.roles:
                assert role
                nodes.append(f"spec.{role.info.name}[{id.text}]")
                found += self.of_node(role, nodes[-1], id.text)
        return tuple(nodes), found

    def _values(self, role: SymbolicRole | None) -> Iterator[tuple[str, Value]]:
        """The fields and the helper methods of a role's node, or those of the spec."""
        vocabulary = self.symbolic.vocabulary
        index = self._indexes[role] if role else None
        for field in vocabulary.usable:
            if field.role is role and field.name != SIDE:
                yield field.name, SymbolicState(vocabulary).read(field, index)
        for name, value in self.symbolic.scope.open.items():
            if not role and vocabulary.system.settings[name].kind is FieldKind.PARAMETER:
                yield name, value
        if not self.is_rich:
            return
        subject = {"node": Value(shapes.NodeOf(role), (index,))} if role and index else {}
        for name in _helpers(role.info.cls if role else vocabulary.system.spec):
            ex = self.translator.interpreter(subject)
            try:
                result = ex.evaluate(expression_tree(f"{'node' if role else 'spec'}.{name}"))
            except (OutsideSubset, RecursionError):
                continue
            if isinstance(result, Value) and not ex.exceptions and _is_data(result):
                yield name, result

    def _member(self, value: Value) -> Member:
        cases = [case for _, case in value.cases() if case.shape != NOTHING]
        if len(cases) != 1:
            return Member(Type(value.shape, shapes.UnionOf))
        is_optional = NOTHING in shapes.options(value.shape)
        return Member(self._type(cases[0]), is_optional)

    def _type(self, value: Value) -> Type:
        shape, inner = value.shape, []
        match shape:
            case shapes.IdOf(role):
                self._sorts.of(self._indexes[role]).merge([self._sorts.of(value.term)])
                return self.id_type(role)
            case shapes.NUMBER | shapes.STRING:
                return Type(shape, shapes.Atom, self._sorts.of(value.term))
            case shapes.RecordOf():
                inner = value.items()
            case shapes.SeqOf():
                inner = [value.element_at(fresh(INT)), Value(shapes.NUMBER, (value.term,))]
            case shapes.SetOf() | shapes.DictOf():
                member, has = value.any_member()
                self._sorts.of(has)
                is_dict = isinstance(shape, shapes.DictOf) and member.shape != shapes.NEVER
                inner = [member, value.value_at(member.leaves)] if is_dict else [member]
        return Type(shapes.family(shape), type(shape), None, tuple(map(self._member, inner)))


def is_collection(type: Type) -> bool:
    return type.form in (shapes.SetOf, shapes.SeqOf, shapes.DictOf)


def with_parts(whole: Expression, depth: int = _DEEPEST) -> Iterator[Expression]:
    """Yields an expression, the items of a record, and the length of a sequence."""
    yield whole
    if whole.type.form is shapes.RecordOf and depth:
        names = shapes.field_names(whole.type.family)
        for at, member in enumerate(whole.type.parts):
            text = f"{whole.text}.{names[at]}" if names else f"{whole.text}[{at}]"
            yield from with_parts(whole.inner(text, member), depth - 1)
    elif whole.type.form is shapes.SeqOf:
        yield whole.inner(f"len({whole.text})", whole.type.parts[1])


def _helpers(cls: type) -> Iterator[str]:
    """Yields the source that reads each plain method without parameters, and each property."""
    members = {name: each for base in own_classes(cls) for name, each in vars(base).items()}
    for name, member in members.items():
        if isinstance(member, property):
            yield name
        elif inspect.isfunction(member) and member.__code__.co_argcount == 1:
            is_marked = any(kind_of(vars(base).get(name)) for base in own_classes(cls))
            if not (is_marked or advice_of(member) or name.startswith("__")):
                yield f"{name}()"


def _is_data(value: Value) -> bool:
    """Whether a value depends on the state, and is one that a field could hold."""
    parts: list[ValueShape] = [each for each in shapes.walk(value.shape) if each != NOTHING]
    is_plain = not any(isinstance(each, shapes.NodeOf | shapes.Fixed) for each in parts)
    return is_plain and any(leaf.free for leaf in value.leaves)
