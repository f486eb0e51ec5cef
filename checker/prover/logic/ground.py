"""Grounding: replaces each binder with its instances, in a term whose maps are written out.

With constants in the maps this evaluates the term. With variables it gives a formula without
quantifiers, for bounded model finding. No proof depends on this module.
"""

import itertools
from collections.abc import Iterator, Sequence

from checker.limits.interrupts import Deadline
from checker.prover.logic import build, terms
from checker.prover.logic.build import add, and_, eq, exists, ite, not_, or_
from checker.prover.logic.counting import bounds
from checker.prover.logic.terms import BOOL, FALSE, INT, TRUE, ZERO, MapSort, Term, const, fresh

Instance = tuple[Term, ...]
_MOST_INSTANCES = 200_000


class Unbounded(Exception):
    """A binder has too many instances for the limits or the time, or nothing bounds them."""


class Grounder:
    """Grounds the terms that it is called with, and remembers the results."""

    def __init__(self, width: int = 0, deadline: Deadline | None = None) -> None:
        self._deadline = deadline or Deadline(None)
        self.width = width  # the most numbers in a range whose ends are not constants
        self.limits: list[Term] = []  # what must be true for that to be enough
        self._done: dict[Term, Term] = {}
        self._instances = 0

    def __call__(self, term: Term) -> Term:
        if not term.args or term.op == "lam":
            return term
        if term not in self._done:
            self._done[term] = self._ground(term)
        return self._done[term]

    def candidates(self, over: Sequence[Term], guard: Term) -> list[Instance]:
        """Values for the variables that include every solution of the guard."""
        return list(dict.fromkeys(self._candidates(guard, list(over), tuple(over))))

    def rows(self, over: Sequence[Term], guard: Term) -> list[tuple[Instance, Term]]:
        """Distinct values for the variables, with the condition under which each is a solution."""
        found: list[tuple[Instance, Term]] = []
        for row in self.candidates(over, guard):
            holds = self._at(guard, over, row)
            if holds is not FALSE:
                plain = all(each.op == "const" for each in row)
                rivals = [r for r, _ in found if not plain or any(x.op != "const" for x in r)]
                found.append(
                    (row, and_(holds, *(not_(self(build.all_equal(row, r))) for r in rivals)))
                )
        return found

    def _ground(self, term: Term) -> Term:
        match term.op:
            case "exists":
                return self._exists(term)
            case "sum":
                over, (guard, body) = terms.unbind(term)
                rows = self.rows(over, and_(guard, _support(body)))
                return add(*(ite(holds, self._at(body, over, row), ZERO) for row, holds in rows))
            case "best":
                return self._best(term)
            case "majority":
                size, index = self(term.args[0]), fresh(INT)
                count = build.sum_(
                    [index], and_(build.in_range(index, size), build.select(term.args[1], index))
                )
                return build.lt(size, build.linear([(self(count), 2)]))
            case "acyclic":
                return self._acyclic(self(term.args[0]), term.args[1])
            case "eq" if isinstance(sort := term.args[0].sort, MapSort):
                keys = [fresh(key) for key in sort.keys]
                a, b = (build.select(self(arg), *keys) for arg in term.args)
                return not_(self(exists(keys, and_(or_(_support(a), _support(b)), not_(eq(a, b))))))
            case "pow2" if (exponent := self(term.args[0])).op != "const":
                self.limits.append(build.le(exponent, const(self.width)))
                powers = range(self.width + 1)
                return add(*(ite(eq(exponent, const(n)), const(2**n), ZERO) for n in powers))
            case "ite" if (test := self(term.args[0])).op == "const":
                return self(term.args[1 if test.data else 2])
        new = build.rebuild(term, [self(arg) for arg in term.args])
        return self(new) if term.op == "select" and new is not term else new

    def _at(self, term: Term, over: Sequence[Term], row: Instance) -> Term:
        return self(build.replace(term, dict(zip(over, row, strict=True))))

    def _exists(self, term: Term) -> Term:
        over, (body,) = terms.unbind(term)
        cases: dict[Instance, Term] = {}
        for row in self._candidates(body, over, tuple(over)):
            if row not in cases:
                cases[row] = self._at(body, over, row)
                if cases[row] is TRUE:
                    break
        return or_(*cases.values())

    def _best(self, term: Term) -> Term:
        over, (guard, *rank) = terms.unbind(term)
        at, highest = term.data
        found, winner = FALSE, build.blank(term.sort)
        record = [build.blank(each.sort) for each in rank]
        for row, holds in self.rows(over, guard):
            score = [self._at(each, over, row) for each in rank]
            is_better = build.precedes(record, score) if highest else build.precedes(score, record)
            wins = and_(holds, or_(not_(found), is_better))
            record = [ite(wins, new, old) for new, old in zip(score, record, strict=True)]
            found, winner = or_(found, holds), ite(wins, row[at], winner)
        return winner

    def _acyclic(self, size: Term, edges: Term) -> Term:
        nodes = self._numbers(ZERO, size)
        pairs = list(itertools.product(nodes, nodes))
        path = {(a, b): and_(build.lt(b, size), self(build.select(edges, a, b))) for a, b in pairs}
        for via in nodes:
            path = {(a, b): or_(path[a, b], and_(path[a, via], path[via, b])) for a, b in pairs}
        return not_(or_(*(path[a, a] for a in nodes)))

    def _numbers(self, low: Term, high: Term) -> list[Term]:
        length = build.sub(high, low)
        if length.op != "const":
            self.limits.append(build.le(length, const(self.width)))
        count = length.data if length.op == "const" else self.width
        self._spend(count)
        return [add(low, const(offset)) for offset in range(count)]

    def _spend(self, instances: int) -> None:
        self._instances += max(instances, 0)
        if self._instances > _MOST_INSTANCES or self._deadline.left <= 0:
            raise Unbounded

    def _candidates(self, formula: Term, unknowns: list[Term], row: Instance) -> Iterator[Instance]:
        """Values for the row that include every solution of the formula."""
        self._spend(1)
        if formula is FALSE:
            return
        if all(each.free.isdisjoint(unknowns) for each in row):
            yield tuple(map(self, row))
            return
        for changes, narrower, more in self._cases(formula, unknowns):
            rest = [each for each in unknowns if each not in changes] + more
            filled = tuple(build.replace(each, changes) for each in row)
            yield from self._candidates(build.replace(narrower, changes), rest, filled)

    def _cases(
        self, formula: Term, unknowns: list[Term]
    ) -> list[tuple[dict[Term, Term], Term, list[Term]]]:
        """Each case fixes some unknowns, narrows the formula, or adds unknowns."""
        if solved := build.solve(formula, unknowns):
            return [(solved, formula, [])]
        for unknown in unknowns:
            if (values := self._range(unknown, formula, unknowns)) is not None:
                return [({unknown: value}, formula, []) for value in values]
        parts = build.conjuncts(formula)
        for part in parts:
            others = [other for other in parts if other is not part]
            if _fixes(weaker := _weaken(part), unknowns):
                if weaker.op == "exists":
                    more, (body,) = terms.unbind(weaker)
                    return [({}, and_(body, *others), more)]
                cases = weaker.args if weaker.op == "or" else [weaker]
                return [({}, and_(case, *others), []) for case in cases]
        for unknown in unknowns:
            if unknown.sort == BOOL:
                return [({unknown: value}, formula, []) for value in (FALSE, TRUE)]
        raise Unbounded

    def _range(self, unknown: Term, formula: Term, unknowns: list[Term]) -> list[Term] | None:
        for part in build.conjuncts(formula):
            if part.op == "majority" and part.args[1] is unknown:
                return _subsets(self._numbers(ZERO, self(part.args[0])))
        lows, highs = (
            [self(end) for end in ends if end.free.isdisjoint(unknowns)]
            for ends in bounds(unknown, formula)
        )
        spans = sorted(itertools.product(lows, highs), key=_span_order)
        return self._numbers(*spans[0]) if spans else None


def _span_order(span: tuple[Term, Term]) -> tuple[bool, int]:
    length = build.sub(span[1], span[0])
    return (False, length.data) if length.op == "const" else (True, span[0] is not ZERO)


def _subsets(members: list[Term]) -> list[Term]:
    index = fresh(INT)
    picks = itertools.product((False, True), repeat=len(members))
    chosen = (itertools.compress(members, pick) for pick in picks)
    return [build.lam([index], or_(*(eq(index, member) for member in each))) for each in chosen]


def _support(term: Term) -> Term:
    """A condition that is true wherever the term is not blank."""
    if term.sort == BOOL:
        return term
    match term.op:
        case "ite":
            return ite(term.args[0], _support(term.args[1]), _support(term.args[2]))
        case "add" if not term.data[1]:
            return or_(*map(_support, term.args))
        case "sum":
            over, (guard, body) = terms.unbind(term)
            return exists(over, and_(guard, _support(body)))
    return const(term is not build.blank(term.sort))


def _weaken(fact: Term) -> Term:
    """A consequence of a fact about a count or a difference that shows where the entries are."""
    if fact.op == "nonneg" and (pair := build.summands(fact.args[0]))[1] < 0:
        return _support(build.linear(pair[0].items()))
    if fact.op == "not" and fact.args[0].op == "eq":
        return or_(*map(_support, fact.args[0].args))
    return fact


def _fixes(formula: Term, unknowns: list[Term]) -> bool:
    """Whether each case of the formula leaves few values for some unknown."""
    if formula.free.isdisjoint(unknowns):
        return formula is FALSE
    if formula.op == "or":
        return all(_fixes(case, unknowns) for case in formula.args)
    if formula.op == "exists":
        more, (body,) = terms.unbind(formula)
        return _fixes(body, unknowns + more)
    if build.solve(formula, unknowns) or any(all(bounds(each, formula)) for each in unknowns):
        return True
    weaker = [_weaken(part) for part in build.conjuncts(formula)]
    return any(part is not formula and _fixes(part, unknowns) for part in weaker)
