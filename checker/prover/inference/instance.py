"""A bounded instance of a system, in one incremental solver.

Roles and collections have a few members with unknown contents, so no query has a quantifier. Each
lemma and each obligation is given to Z3 once, behind a Boolean switch, and a query names the
switches that are on. An answer takes milliseconds, but says nothing about larger sizes.
"""

import itertools
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from checker.limits.interrupts import Deadline
from checker.prover.encode import Binding
from checker.prover.finite_models import ModelFinder
from checker.prover.inference.clauses import Clause
from checker.prover.inference.expressions import Binder
from checker.prover.inference.fragments import Translator, Variables, expression_tree
from checker.prover.logic import build
from checker.prover.logic.build import and_, replace
from checker.prover.logic.ground import Grounder
from checker.prover.logic.terms import FALSE, INT, MapSort, Term, const, fresh, var
from checker.prover.obligations import breaking
from checker.prover.options import ProofOptions
from checker.prover.solve.first_order import first_order
from checker.prover.solve.smtlib import SmtWriter
from checker.prover.solve.solver import Query
from checker.prover.translate.errors import OutsideSubset
from checker.prover.translate.system.steps import SymbolicStep
from checker.prover.translate.system.transition_system import SymbolicSystem

Row = tuple[tuple[Term, Term], ...]  # a value for each variable of some binders
_MORE = 3  # by which a parameter may exceed its default, so that Python can take the steps


class _Scope(NamedTuple):
    """The translation of some binders."""

    over: tuple[Term, ...]
    guard: Term
    variables: Variables


class ClauseTranslator:
    """Translates the binders and the atoms of clauses, each only once."""

    def __init__(self, translator: Translator) -> None:
        self._translator = translator
        self.scope, self.atom = cache(self._scope), cache(self._atom)

    def literals(self, clause: Clause) -> list[tuple[Term, bool]]:
        return [(self.atom(clause.binders, x.atom.true), x.is_true) for x in clause.literals]

    def reads(self, clause: Clause) -> frozenset[Term]:
        """The variables in a clause. Raises OutsideSubset if it has no translation."""
        terms = (term for term, _ in self.literals(clause))
        return self.scope(clause.binders).guard.free.union(*(term.free for term in terms))

    def _atom(self, binders: tuple[Binder, ...], text: str) -> Term:
        return self._translator.condition(text, self.scope(binders).variables)

    def _scope(self, binders: tuple[Binder, ...]) -> _Scope:
        if not binders:
            return _Scope((), const(True), {})
        over, guard, variables = self.scope(binders[:-1])
        for name, items, condition in binders[-1].loops:
            ex, found = self._translator.interpreter(variables), []
            for part in ex.iterate(ex.evaluate(expression_tree(items))):
                # With the same names in every scope, an atom is one term in all of them.
                names = {x: var(f"bound {name} {at}", x.sort) for at, x in enumerate(part.over)}
                named = part.replace(names)
                inner = {**variables, name: named.item}
                is_in = and_(named.present, self._translator.condition(condition or "True", inner))
                if is_in is not FALSE:
                    found.append(_Scope((*over, *named.over), and_(guard, is_in), inner))
            if len(found) != 1:
                raise OutsideSubset(f"The items of {items} are not all of one kind.")
            over, guard, variables = found[0]
        return _Scope(over, guard, variables)


class Instance:
    """One size of a system. Its methods raise Unbounded for a formula that is too large for it."""

    def __init__(
        self,
        symbolic: SymbolicSystem,
        clauses: ClauseTranslator,
        size: tuple[int, int],
        options: ProofOptions,
        symmetric: Mapping[Term, int],
    ) -> None:
        """`symmetric` has the highest index that the nodes of a step need to be tried with."""
        self._clauses, self._options = clauses, options
        self._finder = ModelFinder(*size)
        self._state = self._finder.state(symbolic)
        facts = [*symbolic.scope.facts, *symbolic.well_formed]
        self._state |= self._finder.others(facts, self._state)
        self._binding = dict(self._state)
        self._writer, self._query = SmtWriter(), Query("", options.seed, options.max_memory)
        self._query.tune_for_small_numbers()
        self._lines: list[str] = []
        self._numbers = itertools.count()
        self._bound, self._symbol = cache(self._bind), cache(self._define)
        self._after, self._rows = cache(self._define_after), cache(self._list_rows)
        self._at, self._macro = cache(self._apply), cache(self._define_macro)
        values = symbolic.vocabulary.system.values
        facts += [*self._finder.limits, *(build.le(x, const(n)) for x, n in symmetric.items())]
        for name, value in symbolic.scope.open.items():
            if value.term.sort == INT and type(default := values[name]) is int:
                facts.append(build.le(value.term, const(max(default + _MORE, size[0]))))
        self._lines += [f"(assert {self._symbol(self._bound(fact))})" for fact in facts]
        self._preference = cache(self.switch)
        self._preferences = self._finder.ranked(self._binding)

    def switch(self, formula: Term) -> str:
        """The switch of a formula about the state, and about a step's node and choices."""
        return self._switch(self._symbol(self._bound(formula)))

    def assumption(self, clause: Clause) -> str:
        """The switch of the claim that a clause is true in the state."""
        literals, cases = self._clauses.literals(clause), []
        for chosen in itertools.product(*map(self._rows, clause.binders)):
            row = tuple(pair for values, _ in chosen for pair in values)
            parts = [f"(not {guard})" for _, guard in chosen]
            parts += [_signed(self._at(term, row), sign) for term, sign in literals]
            cases.append(f"(or false {' '.join(parts)})")
        return self._switch(f"(and true {' '.join(cases)})")

    def violation(self, clause: Clause, step: SymbolicStep, is_initial: bool) -> str | None:
        """The switch of the claim that a step breaks a clause, or None if it plainly cannot."""
        happens, is_unknown = breaking(step, may_raise=True)
        if not is_initial and self._clauses.reads(clause).isdisjoint(step.after):
            return None if is_unknown is FALSE else self.switch(is_unknown)
        changes = tuple(step.after.items())
        guard = self._after(self._clauses.scope(clause.binders).guard, changes)
        parts = [_signed(self._after(x, changes), not s) for x, s in self._clauses.literals(clause)]
        taken, otherwise = (self._symbol(self._bound(x)) for x in (happens, is_unknown))
        return self._switch(f"(or {otherwise} (and {taken} {guard} {' '.join(parts)}))")

    def check(self, switches: Sequence[str]) -> str:
        """Returns "sat", "unsat" or "unknown"."""
        if self._lines:
            self._query.add([*self._writer.declarations(), *self._lines])
            self._lines.clear()
        return self._query.check(self._seconds(), switches)

    def core(self) -> set[str]:
        return set(self._query.core())

    def model(self) -> Binding:
        """The settings and the state, after "sat"."""
        values = self._finder.values(self._query, self._writer)
        return self._finder.read(self._writer, values, self._state)

    def simplest_model(self, switches: Sequence[str]) -> Binding:
        """The model of these switches that is the easiest to read. They must have one."""
        preferences = [self._preference(each) for each in self._preferences]
        self.check(switches)
        values = self._finder.most_preferred(self._query, self._writer, preferences, switches)
        return self._finder.read(self._writer, values, self._state)

    def _seconds(self) -> float:
        return self._options.allow(self._options.solver_timeout)

    def _switch(self, text: str) -> str:
        name = f"s{next(self._numbers)}"
        self._lines.append(f"(declare-const {name} Bool) (assert (=> {name} {text}))")
        return name

    def _bind(self, term: Term) -> Term:
        self._binding |= {each: each for each in term.free.intersection(self._finder.unknowns)}
        self._binding |= self._finder.others([term], self._binding)
        return replace(term, {each: self._binding[each] for each in term.free})

    def _define(self, term: Term, parameters: Sequence[Term] = ()) -> str:
        """Grounds a term over the unknowns and some parameters, and names it in the solver."""
        ground = self._grounder()
        grounded = ground(term)
        limits = (each for each in ground.limits if each.free.isdisjoint(parameters))
        problem = first_order([("", each) for each in (grounded, *limits)], exact=True)
        body, *facts = (each for _, each in problem.premises)
        name = f"d{next(self._numbers)}"
        self._lines.append(self._writer.definition(name, parameters, body))
        self._lines += [f"(assert {self._writer.formula(each)})" for each in facts]
        return name

    def _grounder(self) -> Grounder:
        return Grounder(self._finder.width, Deadline(self._seconds()))

    def _define_after(self, term: Term, changes: tuple[tuple[Term, Term], ...]) -> str:
        return self._symbol(self._bound(replace(term, dict(changes))))

    def _apply(self, term: Term, row: Row) -> str:
        """A formula with these values for its variables. Z3 substitutes much faster than we do."""
        used = {name: value for name, value in row if name in term.free}
        maps = {name: value for name, value in used.items() if isinstance(name.sort, MapSort)}
        over = tuple(name for name in used if name not in maps)
        macro = self._macro(replace(term, maps) if maps else term, over)
        return f"({macro} {' '.join(self._symbol(used[x]) for x in over)})" if over else macro

    def _define_macro(self, term: Term, over: tuple[Term, ...]) -> str:
        parameters = {each: fresh(each.sort) for each in over}
        return self._define(self._in_state(replace(term, parameters)), [*parameters.values()])

    def _in_state(self, term: Term) -> Term:
        return replace(term, {each: self._state[each] for each in term.free if each in self._state})

    def _list_rows(self, binder: Binder) -> list[tuple[Row, str]]:
        """Each way to bind a binder, with the name of the condition that it is one."""
        over, guard, _ = self._clauses.scope((binder,))
        rows = self._grounder().candidates(over, self._in_state(guard))
        named = [tuple(zip(over, row, strict=True)) for row in rows]
        return [(row, self._at(guard, row)) for row in named]


def _signed(symbol: str, is_true: bool) -> str:
    return symbol if is_true else f"(not {symbol})"
