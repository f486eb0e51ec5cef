"""Lowers our logic to first-order logic with integers and uninterpreted functions.

A map that is only looked into becomes a function. One that is compared or passed along becomes a
member of a sort of its own. Sums and the like become functions of their parameters, with axioms.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from checker.prover.logic import axioms, build, terms
from checker.prover.logic.build import and_, eq, exists, ite, not_, or_
from checker.prover.logic.counting import is_count, split_sums
from checker.prover.logic.terms import BOOL, INT, TEXT, ZERO, Sort, Term, fresh
from checker.prover.solve.templates import abstract, is_local

_NAMED = frozenset({"lam", "sum", "best", "majority", "acyclic"})
_MOST_PAIRS = 12  # the most sums, or texts, that are compared with each other by axioms


class Problem(NamedTuple):
    """First-order formulas. Their one new operation is `apply`, of an uninterpreted function."""

    premises: list[tuple[str, Term]]
    axioms: list[Term]


class _Axiom(NamedTuple):
    """A fact for all values of some variables, and the terms on which Z3 should instantiate it."""

    over: Sequence[Term]
    fact: Term
    triggers: Sequence[Term]


def first_order(
    premises: Sequence[tuple[str, Term]], measures: Sequence[Term] = (), exact: bool = False
) -> Problem:
    """Lowers labelled premises, and collects the axioms that they need.

    With `exact`, a remainder is left to the solver's own arithmetic, so that its models are real.
    """
    skolems: Counter[Sort] = Counter()
    prepared = [(name, split_sums(_flatten(_skolemize(term, skolems)))) for name, term in premises]
    lowering = _Lowering([term for _, term in prepared], measures, exact)
    lowered = [(name, lowering.lower(term)) for name, term in prepared]
    return Problem(lowered, lowering.axioms())


def _skolemize(term: Term, used: Counter[Sort]) -> Term:
    """Names the witnesses of the outer `exists`, so that their terms need no quantified axioms."""
    if term.op == "exists":
        names = {}
        for each in term.bound:
            used[each.sort] += 1
            names[each] = terms.var(f"witness {used[each.sort]}", each.sort)
        return _skolemize(terms.rename(term.args, names)[0], used)
    if term.op == "and":
        return and_(*(_skolemize(arg, used) for arg in term.args))
    if term.op == "or":  # only one case need be true, so they can share their witnesses
        counts = [used.copy() for _ in term.args]
        cases = list(map(_skolemize, term.args, counts))
        for count in counts:
            used |= count
        return or_(*cases)
    return term


def _flatten(term: Term) -> Term:
    """Merges nested "for all"s, so that Z3 instantiates all their variables at once."""
    if term.op in ("and", "or", "not"):
        return build.rebuild(term, [_flatten(arg) for arg in term.args])
    if term.op != "exists":
        return term
    over, (body,) = terms.unbind(term)
    for part in build.conjuncts(body):
        nested = [case for case in part.args if part.op == "or" and _has_witness(case)]
        if nested:
            rest = and_(*(other for other in build.conjuncts(body) if other is not part))
            cases = [*nested, or_(*(case for case in part.args if case not in nested))]
            return or_(*(_flatten(exists(over, and_(rest, case))) for case in cases))
    return term


def _has_witness(term: Term) -> bool:
    return term.op == "exists" or (term.op in ("and", "or") and any(map(_has_witness, term.args)))


def apply(name: str, sort: Sort, args: Sequence[Term] = ()) -> Term:
    """Applies an uninterpreted function. Ours have a space in their name, and no field has."""
    return terms.make("apply", sort, args, name)


class _Lowering:
    """Lowers the terms of one problem, and queues an axiom for each function that it introduces."""

    def __init__(self, formulas: list[Term], measures: Sequence[Term], exact: bool) -> None:
        self._exact = exact
        self._depths = _depths(formulas)
        self._measures = [each for each in measures if each in self._depths]
        self._done: dict[Term, Term] = {}
        self._names: dict[Term, str] = {}
        self._explained: set[Term] = set()
        self._todo: list[_Axiom] = []
        self._counts: list[Term] = []
        self._texts: list[Term] = []
        self._has_halves = any(map(_is_about_half, terms.subterms(*formulas)))

    def axioms(self) -> list[Term]:
        found = []
        while self._todo:
            over, fact, triggers = self._todo.pop(0)
            self._explained.update(triggers)
            body = [self.lower(each) for each in (not_(fact), *triggers)]
            found.append(not_(terms.bind("exists", BOOL, over, body) if over else body[0]))
        return found

    def lower(self, term: Term) -> Term:
        if term not in self._done:
            self._done[term] = self._lower(term)
        return self._done[term]

    def _lower(self, term: Term) -> Term:
        match term.op:
            case "var":
                return term if is_local(term) else apply(term.data, term.sort)
            case "exists":
                over, (body,) = terms.unbind(term)
                return terms.bind("exists", BOOL, over, [self.lower(body)])
            case "not" if term.args[0].op == "exists":
                return self._for_all(term.args[0])
            case "select" | "entry":
                return self._select(term)
            case "majority" if term.args[1].op == "var" and not self._is_state(term.args[1]):
                self._once("quorum", _quorums)
                if not is_local(size := term.args[0]):
                    self._once(
                        f"quorum of {size}", lambda: [_Axiom([], axioms.about_size(size), [])]
                    )
                return apply("the quorum", BOOL, [self.lower(arg) for arg in term.args])
            case "pow2":
                self._once("pow2", _powers)
                return apply("the power", INT, [self.lower(term.args[0])])
            case "div" | "mod":
                return self._divide(term)
            case "format":
                if not self._exact and axioms.keeps_numbers_apart(term):
                    self._tell_apart(term)
                return apply(f"format {term.data}", TEXT, [self.lower(arg) for arg in term.args])
            case "remainder" if self._exact:
                a, b = term.args
                return self.lower(build.sub(a, build.mul(b, terms.make("div", INT, [a, b]))))
            case "remainder":
                self._once("remainder", _remainders)
                return apply("the remainder", INT, [self.lower(arg) for arg in term.args])
        if term.op in _NAMED:
            return self._name(term)
        return terms.make(term.op, term.sort, [self.lower(arg) for arg in term.args], term.data)

    def _for_all(self, counterexample: Term) -> Term:
        """Lowers a "for all", with a trigger for each set that it looks its variables up in.

        Without the trigger, Z3 would not try a fact about a quorum on the quorum's members.
        """
        over, (body,) = terms.unbind(counterexample)
        lookups = [x for x in terms.subterms(body) if x.op == "select" and list(x.args[1:]) == over]
        members = [x for x in lookups if x.args[0] in body.free and is_local(x.args[0])]
        triggers = [[], *([self.lower(x)] for x in members if x.sort == BOOL)]
        forms = (terms.bind("exists", BOOL, over, [self.lower(body), *each]) for each in triggers)
        named = [] if is_local(counterexample) else axioms.at_named_items(over, body, not_(body))
        return and_(*map(not_, forms), *map(self.lower, named))

    def _is_state(self, term: Term) -> bool:
        return self._depths.get(term, 0) > 0

    def _select(self, term: Term) -> Term:
        root, levels = _chain(term)
        if len(levels) == self._depths.get(root):
            return apply(root.data, term.sort, [self.lower(k) for keys in levels for k in keys])
        return apply("the entry", term.sort, [self.lower(arg) for arg in term.args])

    def _divide(self, term: Term) -> Term:
        a, b = term.args
        if b.op == "const":  # SMT-LIB agrees with Python on a positive divisor
            if b.data > 0:
                return terms.make(term.op, INT, [self.lower(a), b])
            flipped = terms.make(term.op, INT, [build.neg(a), build.neg(b)])
            return self.lower(flipped if term.op == "div" else build.neg(flipped))
        if term.op == "div":
            up, down = (
                terms.make("div", INT, [self.lower(x), self.lower(y)])
                for x, y in ((a, b), (build.neg(a), build.neg(b)))
            )
            return terms.make("ite", INT, [self.lower(build.lt(ZERO, b)), up, down])
        # Ring arithmetic wraps round once at most, which keeps it linear.
        result = terms.make("remainder", INT, [a, b])
        for near in build.sub(a, b), build.add(a, b), a:
            result = ite(and_(build.nonneg(near), build.lt(near, b)), near, result)
        return self.lower(result)

    def _once(self, name: str, facts: Callable[[], list[_Axiom]]) -> None:
        if (marker := terms.var(name, BOOL)) not in self._explained:
            self._explained.add(marker)
            self._todo += facts()

    def _name(self, term: Term) -> Term:
        """Replaces a sum, a map or the like with an application of a function that has an axiom."""
        template, parameters, args = abstract(term)
        name = self._names.setdefault(template, f"{term.op} {len(self._names)}")
        if term not in self._explained and template not in self._explained:
            if is_local(term):
                self._explained.add(template)
                over = [fresh(each.sort) for each in parameters]
                (general,) = terms.rename([template], dict(zip(parameters, over, strict=True)))
                self._explain(over, general, name, over)
            else:
                self._explain([], term, name, args)
        if term.op == "sum" and not is_local(term):
            self._compare(term)
        return apply(name, term.sort, [self.lower(arg) for arg in args])

    def _explain(self, over: list[Term], term: Term, name: str, args: Sequence[Term]) -> None:
        self._explained.add(term)
        self._done[term] = apply(name, term.sort, [self.lower(arg) for arg in args])
        if term.op == "lam":
            keys, (body,) = terms.unbind(term)
            entry = terms.make("entry", body.sort, [term, *keys])
            self._todo.append(_Axiom([*over, *keys], eq(entry, body), [entry]))
            if not over and body.sort == BOOL:
                self._todo += _members(keys, entry, body)
        else:
            fact = axioms.about(term, self._measures)
            if is_count(term) and self._has_halves:
                fact = and_(fact, axioms.about_half(term))
            self._todo.append(_Axiom(over, fact, [term] if over else []))

    def _compare(self, count: Term) -> None:
        if len(self._counts) < _MOST_PAIRS:
            for other in self._counts:
                if [each.sort for each in other.bound] == [each.sort for each in count.bound]:
                    for pair in (count, other), (other, count):
                        self._todo.append(_Axiom([], axioms.about_sums(*pair), []))
            self._counts.append(count)

    def _tell_apart(self, text: Term) -> None:
        """States the axiom for pairs if it can, since a quantified one leaves Z3 no small model."""
        if is_local(text) or len(self._texts) >= _MOST_PAIRS:
            self._once(f"format {text.data}", lambda: _all_texts(text))
        else:
            alike = [other for other in self._texts if other.data == text.data]
            self._todo += [_Axiom([], axioms.about_texts(text, other), []) for other in alike]
            self._texts.append(text)


def _members(keys: Sequence[Term], entry: Term, body: Term) -> list[_Axiom]:
    """Repeats the definition of a set for its new items, and for those of the sets it came from.

    Z3 would otherwise not try them when it looks for a member of the set.
    """
    fact, cases = eq(entry, body), body.args if body.op == "or" else [body]
    parts = [x for case in cases for x in build.conjuncts(case) if set(keys) <= set(x.args)]
    lookups = [x for x in parts if all(y.op in ("select", "var") for y in terms.subterms(x))]
    return [
        *(_Axiom(keys, fact, [lookup]) for lookup in lookups),
        *(_Axiom([], each, []) for each in axioms.at_named_items(keys, body, fact)),
    ]


def _quorums() -> list[_Axiom]:
    size = fresh(INT)
    these, those = fresh(axioms.SET_OF_NUMBERS), fresh(axioms.SET_OF_NUMBERS)
    pair = build.majority(size, these), build.majority(size, those)
    return [_Axiom((size, these, those), axioms.about_majorities(*pair), pair)]


def _powers() -> list[_Axiom]:
    over = fresh(INT), fresh(INT)
    pair = build.pow2(over[0]), build.pow2(over[1])
    return [
        _Axiom(over[:1], axioms.about(pair[0]), pair[:1]),
        _Axiom(over, axioms.about_powers(*pair), pair),
    ]


def _all_texts(text: Term) -> list[_Axiom]:
    these, those = ([fresh(INT) for _ in text.args] for _ in range(2))
    pair = build.format_(text.data, these), build.format_(text.data, those)
    return [_Axiom([*these, *those], axioms.about_texts(*pair), pair)]


def _remainders() -> list[_Axiom]:
    over = fresh(INT), fresh(INT)
    exact, far = terms.make("mod", INT, over), terms.make("remainder", INT, over)
    return [_Axiom(over, build.replace(axioms.about(exact), {exact: far}), [far])]


def _is_about_half(term: Term) -> bool:
    return term.op in ("majority", "div") or (term.op == "add" and 2 in map(abs, term.data[0]))


def _chain(term: Term) -> tuple[Term, list[tuple[Term, ...]]]:
    levels: list[tuple[Term, ...]] = []
    while term.op == "select":
        term, levels = term.args[0], [term.args[1:], *levels]
    return term, levels


def _depths(formulas: list[Term]) -> dict[Term, int]:
    """For each global map, how many levels of keys it is always given."""
    uses = [(formula, 0) for formula in formulas]
    for parent in terms.subterms(*formulas):
        is_looked_into = parent.op in ("majority", "acyclic") and parent.args[1].op == "select"
        for at, arg in enumerate(parent.args):
            if at or parent.op != "select":
                uses.append((arg, int(is_looked_into and at == 1)))
    depths: dict[Term, int] = {}
    for term, more in uses:
        root, levels = _chain(term)
        if root.op == "var" and not is_local(root):
            depths[root] = min(depths.get(root, len(levels) + more), len(levels) + more)
    return depths
