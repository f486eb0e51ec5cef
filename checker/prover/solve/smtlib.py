"""Writes first-order formulas as an SMT-LIB 2 script. Z3 is given this very text."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from checker.prover.logic.build import summands
from checker.prover.logic.terms import BOOL, INT, TEXT, MapSort, Sort, Term, digits, subterms
from checker.prover.solve.first_order import Problem

_OPERATORS = {"eq": "=", "mul": "*", "before": "<"}


class SmtWriter:
    """Writes formulas, and keeps the symbols that it gives to variables and literals.

    A str is encoded as an integer, which can keep the order of the finitely many texts of a run.
    """

    def __init__(self) -> None:
        self._sorts: dict[Sort, str] = {BOOL: "Bool", INT: "Int", TEXT: "Int"}
        self._symbols: dict[object, str] = {}
        self._declarations: list[str] = []
        self.texts: list[str] = []  # the literals that have been declared, in their order

    def declarations(self) -> list[str]:
        """The lines that must precede the formulas that were written since the last call."""
        lines, self._declarations = self._declarations, []
        if lines and (texts := sorted(x for x in self._symbols if type(x) is str)) != self.texts:
            self.texts, names = texts, [self._symbols[text] for text in texts]
            lines += [f"(assert (< {a} {b}))" for a, b in itertools.pairwise(names)]
        return lines

    def constant(self, name: str, sort: Sort) -> str | None:
        """The symbol of a variable, if the script has it."""
        return self._symbols.get((name, sort))

    def literal(self, text: str) -> str:
        return self._symbols[text]

    def definition(self, name: str, parameters: Iterable[Term], body: Term) -> str:
        """The command that defines a macro."""
        head = f"{name} ({self._variables(parameters)}) {self._sort(body.sort)}"
        return f"(define-fun {head} {self.formula(body)})"

    def _variables(self, variables: Iterable[Term]) -> str:
        return " ".join(f"(x{each.data[1:]} {self._sort(each.sort)})" for each in variables)

    def _sort(self, sort: Sort) -> str:
        if sort not in self._sorts:
            assert isinstance(sort, MapSort)
            self._sorts[sort] = f"Map{len(self._sorts) - 3}"
            self._declarations.append(f"(declare-sort {self._sorts[sort]} 0)")
        return self._sorts[sort]

    def _symbol(self, key: object, name: str, args: Iterable[Sort], sort: Sort) -> str:
        if key not in self._symbols:
            readable = re.sub(r"[^A-Za-z0-9_.]+", "_", name)[:60]
            symbol = self._symbols[key] = f"${len(self._symbols)}_{readable}"
            signature = f"({' '.join(map(self._sort, args))}) {self._sort(sort)}"
            self._declarations.append(f"(declare-fun {symbol} {signature})")
        return self._symbols[key]

    def formula(self, root: Term) -> str:
        """A formula, with a let for each term that it has twice outside its quantifiers."""
        uses, order, todo = Counter([root]), [], [(root, False)]
        seen = set()
        while todo:
            term, is_done = todo.pop()
            if is_done:
                order.append(term)
            elif term not in seen:
                seen.add(term)
                inner = () if term.bound else term.args
                uses.update(inner)
                todo += [(term, True), *((arg, False) for arg in inner)]
        texts: dict[Term, str] = {}
        lets: list[str] = []
        for term in order:
            texts[term] = self._term(term, texts)
            if uses[term] > 1 and term.args and len(texts[term]) > 40:
                lets.append(f"(let ((t{len(lets)} {texts[term]})) ")
                texts[term] = f"t{len(lets) - 1}"
        return "".join(lets) + texts[root] + ")" * len(lets)

    def _term(self, term: Term, texts: dict[Term, str]) -> str:
        match term.op:
            case "var":
                return "x" + str(term.data[1:])
            case "const" if term.sort == TEXT:
                return self._symbol(term.data, f"text {term.data}", (), TEXT)
            case "const":
                return str(term.data).lower() if term.sort == BOOL else _number(term.data)
            case "exists":
                return self._quantifier(term, "exists")
            case "not" if term.args[0].op == "exists" and _are_triggers(term.args[0].args[1:]):
                return self._quantifier(term.args[0], "forall")
            case "add":
                return _sum(summands(term)[0].items(), term.data[1], texts)
            case "nonneg":
                return _comparison(term.args[0], texts)
        head = _OPERATORS.get(term.op, term.op)
        if term.op == "apply":
            sorts = [arg.sort for arg in term.args]
            head = self._symbol((term.data, *sorts, term.sort), term.data, sorts, term.sort)
        return f"({head} {' '.join(texts[arg] for arg in term.args)})" if term.args else head

    def _quantifier(self, term: Term, kind: str) -> str:
        names = self._variables(term.bound)
        body, *triggers = map(self.formula, term.args)
        if kind == "forall":
            body = f"(! (not {body}) :pattern ({' '.join(triggers)}))"
        return f"({kind} ({names}) {body})"


class SmtScript(SmtWriter):
    """The text of a whole script."""

    def __init__(self, problem: Problem, notes: Iterable[str] = ()) -> None:
        super().__init__()
        formulas = [*problem.premises, *(("an axiom", axiom) for axiom in problem.axioms)]
        body = [f"{_comment(name)}\n(assert {self.formula(term)})" for name, term in formulas]
        lines = [*map(_comment, notes), "(set-logic ALL)", *self.declarations(), *body]
        self.text = "\n".join([*lines, "(check-sat)", ""])


def _are_triggers(terms: Sequence[Term]) -> bool:
    """Whether Z3 takes these terms as a pattern. It would print a warning about an `ite`."""
    return bool(terms) and all(each.op != "ite" for each in subterms(*terms))


def _comment(text: str) -> str:
    return "; " + re.sub(r"[^ -~]", "?", text)


def _number(value: int) -> str:
    return digits(value) if value >= 0 else f"(- {digits(-value)})"


def _sum(parts: Iterable[tuple[Term, int]], constant: int, texts: dict[Term, str]) -> str:
    pieces = [
        texts[x] if factor == 1 else f"(* {_number(factor)} {texts[x]})" for x, factor in parts
    ]
    if constant or not pieces:
        pieces.append(_number(constant))
    return f"(+ {' '.join(pieces)})" if pieces[1:] else pieces[0]


def _comparison(term: Term, texts: dict[Term, str]) -> str:
    """Writes `term >= 0` with no negative coefficient, which solvers instantiate better."""
    parts, constant = summands(term)
    is_strict = constant < 0
    if is_strict:
        constant += 1
    below = [(x, -factor) for x, factor in parts.items() if factor < 0]
    above = [(x, factor) for x, factor in parts.items() if factor > 0]
    left, right = _sum(below, max(-constant, 0), texts), _sum(above, max(constant, 0), texts)
    return f"({'<' if is_strict else '<='} {left} {right})"
