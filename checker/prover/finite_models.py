"""Bounded model finding: asks Z3 for the simplest small state that satisfies some formulas.

Every map is written out as a few entries with unknown contents, so the query has no quantifiers and
Z3 answers it at once. The models explain failures and guide inference, and no proof rests on one.
"""

import bisect
import itertools
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from operator import itemgetter

from checker.language.schema import UNSET
from checker.language.values import thaw
from checker.limits.interrupts import Deadline
from checker.prover.encode import Binding, bind_field, bind_route
from checker.prover.logic import build
from checker.prover.logic.build import all_equal, eq, implies, ite, not_
from checker.prover.logic.ground import Grounder
from checker.prover.logic.terms import BOOL, INT, TEXT, ZERO, MapSort, Sort, Term, const, fresh, var
from checker.prover.solve.first_order import first_order
from checker.prover.solve.smtlib import SmtScript, SmtWriter
from checker.prover.solve.solver import Query
from checker.prover.translate.python.indexing import with_entry
from checker.prover.translate.python.methods import empty_dict
from checker.prover.translate.symbolic import shapes
from checker.prover.translate.symbolic.constants import lift
from checker.prover.translate.symbolic.network import SymbolicEnvelope
from checker.prover.translate.symbolic.state import Route
from checker.prover.translate.symbolic.values import Value, either, merge, record, sequence, set_of
from checker.prover.translate.system.transition_system import SymbolicSystem

_SMALL = 3
_PREFERENCE_SECONDS = 0.3


class _Rank(IntEnum):
    """What makes a model easy to read, from the most to the least important."""

    FEW_NODES, FEW_ITEMS, DEFAULTS, SMALL_NUMBERS, FIRST_CHOICES = range(5)


class ModelFinder:
    """One search for a model, with bounds on the sizes of roles and collections."""

    def __init__(self, width: int, members: int) -> None:
        self.width = width  # the most nodes in a role, and items in a sequence
        self.members = members  # the most in a set, a dict or a route
        self.limits: list[Term] = []  # hard constraints, which keep a model within those sizes
        self.preferences: list[tuple[_Rank, Term]] = []  # soft constraints
        self.unknowns: list[Term] = []

    def state(self, symbolic: SymbolicSystem) -> Binding:
        """Binds the settings and the state's variables to bounded values made of unknowns."""
        vocabulary = symbolic.vocabulary
        binding: Binding = {}
        for value in symbolic.scope.open.values():
            binding |= {leaf: self.table(leaf.sort) for leaf in value.leaves}
        for role in symbolic.scope.roles:
            self.limits.append(build.le(role.size, const(self.width)))
            self._prefer_small(_Rank.FEW_NODES, role.size, 1)
        for field, default in vocabulary.defaults.items():
            if field not in vocabulary.unusable:
                shape = vocabulary.shape(field)
                values = [self.value(shape) for _ in range(self.width if field.role else 1)]
                binding |= bind_field(symbolic, field, values)
                is_flat = not any(isinstance(x, MapSort) for x in shapes.sorts(shape))
                if default is not UNSET and is_flat:
                    plain = lift(thaw(default)).convert(shape)
                    self._prefer(_Rank.DEFAULTS, *(all_equal(x.leaves, plain) for x in values))
        for route in vocabulary.routes:
            envelopes = [
                (self._flag(), self._envelope(symbolic, route)) for _ in range(self.members)
            ]
            binding |= bind_route(symbolic, route, envelopes)
        return binding

    def _envelope(self, symbolic: SymbolicSystem, route: Route) -> SymbolicEnvelope:
        time = self.scalar(INT) if symbolic.vocabulary.keeps_order else None
        message = self.value(symbolic.vocabulary.shape(route))
        return SymbolicEnvelope(route, self.scalar(INT), self.scalar(INT), message, time)

    def scalar(self, sort: Sort) -> Term:
        self.unknowns.append(var(f"unknown {len(self.unknowns)}", sort))
        return self.unknowns[-1]

    def _prefer(self, rank: _Rank, *facts: Term) -> None:
        self.preferences += [(rank, fact) for fact in facts]

    def _prefer_small(self, rank: _Rank, size: Term, least: int) -> None:
        for most in range(self.width - 1, least - 1, -1):
            self._prefer(rank, build.le(size, const(most)))

    def _flag(self) -> Term:
        flag = self.scalar(BOOL)
        self._prefer(_Rank.FEW_ITEMS, not_(flag))
        return flag

    def value(self, shape: shapes.ValueShape) -> Value:
        """A bounded value of this shape that consists of unknowns."""
        match shape:
            case shapes.RecordOf(cls, parts):
                value = record(cls, [self.value(part) for part in parts])
            case shapes.UnionOf(parts):
                value = either([(self._flag(), self.value(part)) for part in parts])
            case shapes.SetOf(cls, element):
                value = set_of(cls, [((), self._flag(), each) for each in self._keys(element)])
            case shapes.SeqOf(cls, element):
                value = self._sequence(cls, element)
            case shapes.DictOf(cls, key, entry):
                value = empty_dict(cls)
                for new_key in self._keys(key):
                    is_there, new_entry = self._flag(), self.value(entry)
                    value = merge(is_there, with_entry(value, new_key, new_entry), value)
            case _:
                value = Value(shape, tuple(map(self.scalar, shapes.sorts(shape))))
                if shape == shapes.NUMBER:
                    self._prefer(_Rank.SMALL_NUMBERS, build.in_range(value.term, const(_SMALL + 1)))
        return value.widen(shape)

    def _keys(self, shape: shapes.ValueShape) -> list[Value]:
        """What a set or a dict may hold. Ids are constants, which leaves Z3 much less to try."""
        if isinstance(shape, shapes.IdOf):
            return [Value(shape, (const(at),)) for at in range(self.width)]
        return [] if shape == shapes.NEVER else [self.value(shape) for _ in range(self.members)]

    def _sequence(self, cls: type, element: shapes.ValueShape) -> Value:
        length, index = self.scalar(INT), fresh(INT)
        self.limits.append(build.in_range(length, const(self.width + 1)))
        self._prefer_small(_Rank.FEW_ITEMS, length, 0)
        items = [(eq(index, const(at)), self.value(element)) for at in range(self.width)]
        return sequence(cls, length, index, either(items))

    def table(self, sort: Sort) -> Term:
        """A bounded term of this sort, for a choice or a parameter, whose shape is not known."""
        if not isinstance(sort, MapSort):
            return self.scalar(sort)
        keys, body = [fresh(key) for key in sort.keys], build.blank(sort.value)
        for _ in range(max(self.width, self.members)):
            is_here = all_equal(keys, [self.table(key) for key in sort.keys])
            body = ite(is_here, self.table(sort.value), body)
        return build.lam(keys, body)

    def others(self, formulas: Iterable[Term], binding: Binding) -> Binding:
        """Binds the variables that the binding leaves free, such as the choices of a step."""
        used = frozenset().union(*(each.free for each in formulas))
        free = sorted(used - binding.keys(), key=hash)
        found = {each: self.table(each.sort) for each in free}
        self._prefer(_Rank.FIRST_CHOICES, *(eq(each, ZERO) for each in free if each.sort == INT))
        return found

    def ranked(self, binding: Binding) -> list[Term]:
        """The preferences, the most important first."""
        return [build.replace(x, binding) for _, x in sorted(self.preferences, key=itemgetter(0))]

    def solve(
        self, formulas: Sequence[Term], binding: Binding, seconds: float, seed: int = 0
    ) -> Binding | None:
        """Constants for the binding and the formulas' other variables, or None if Z3 finds none."""
        binding = binding | self.others(formulas, binding)
        ground = Grounder(self.width, Deadline(seconds))
        facts = [ground(build.replace(each, binding)) for each in (*formulas, *self.limits)]
        ranked = self.ranked(binding)
        switches = [var(f"preference {at}", BOOL) for at in range(len(ranked))]
        facts += [*ground.limits, *map(implies, switches, ranked)]
        script = SmtScript(first_order([("", each) for each in facts], exact=True))
        query = Query(script.text, seed)
        if query.check(seconds) != "sat":
            return None
        symbols = [script.constant(switch.data, BOOL) for switch in switches]
        values = self.most_preferred(query, script, filter(None, symbols))
        return self.read(script, values, binding)

    def values(self, query: Query, script: SmtWriter) -> dict[str, int | bool]:
        """What Z3's model gives to the symbols of the unknowns and of the literal texts."""
        named = [(script.constant(each.data, each.sort), each.sort) for each in self.unknowns]
        numbers = [name for name, sort in named if name and sort != BOOL]
        truths = [name for name, sort in named if name and sort == BOOL]
        return query.values([*numbers, *map(script.literal, script.texts)], truths)

    def most_preferred(
        self,
        query: Query,
        script: SmtWriter,
        preferences: Iterable[str],
        assumed: Sequence[str] = (),
    ) -> dict[str, int | bool]:
        """The values of a model that meets each preference, unless earlier ones forbid it."""
        values, todo, satisfied = self.values(query, script), [list(preferences)], list(assumed)
        while todo:
            batch = todo.pop()
            answer = query.check(_PREFERENCE_SECONDS, satisfied + batch)
            if answer == "sat":
                values, satisfied = self.values(query, script), satisfied + batch
            elif answer == "unknown":
                break
            elif len(batch) > 1:
                todo += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
        return values

    def read(
        self, script: SmtWriter, values: Mapping[str, int | bool], binding: Binding
    ) -> Binding:
        """The binding with the constants of Z3's model in place of its unknowns."""
        found = {
            each: values.get(script.constant(each.data, each.sort) or "", 0)
            for each in self.unknowns
        }
        literals = {values[script.literal(text)]: text for text in script.texts}
        texts = _texts(literals, {value for each, value in found.items() if each.sort == TEXT})
        kinds = {BOOL: bool, INT: int, TEXT: texts.__getitem__}
        model = {each: const(kinds[each.sort](value)) for each, value in found.items()}  # type: ignore[index,operator]
        return {name: build.replace(term, model) for name, term in binding.items()}


def _texts(literals: Mapping[int, str], codes: set[int]) -> dict[int, str]:
    """Invents a text for each of Z3's codes, in the same order among the literals where it can."""
    known, texts = sorted(literals), dict(literals)
    for below, run in itertools.groupby(
        sorted(codes - texts.keys()), lambda x: bisect.bisect(known, x)
    ):
        stem = literals[known[below - 1]] if below else ""
        texts |= {code: stem + chr(ord("a") + at) for at, code in enumerate(run)}
    return texts
