"""Tells apart the integers and the texts of a spec by what its code does with them.

Two values have one sort if the code assigns one to the other, compares them or adds them. Only
values of one sort are compared in a candidate lemma, so none compares a count with a timestamp.
"""

import itertools
from collections.abc import Iterable, Sequence
from enum import Flag, auto

from checker.prover.logic.terms import BOOL, Term, unbind
from checker.prover.translate.system.transition_system import SymbolicSystem

_ages = itertools.count()


class Use(Flag):
    """What the code does with the values of a sort, besides testing them for equality."""

    ORDER = auto()
    ARITHMETIC = auto()
    RING = auto()  # it takes them modulo the size of a role
    MAJORITY = auto()


class InferredSort:
    """A class of values, as a node of a union-find forest. Only a root's attributes count."""

    def __init__(self, parts: Sequence["InferredSort"] = (), constant: object = None) -> None:
        self._parent, self._age = self, next(_ages)
        self.parts = parts  # of a map: the sorts of its keys, and then that of its values
        self.constants = set() if constant is None else {constant}
        self.uses = Use(0)

    @property
    def root(self) -> "InferredSort":
        found = self
        while found._parent is not found:
            found = found._parent
        self._parent = found
        return found

    def merge(self, others: Iterable["InferredSort"], use: Use | None = None) -> "InferredSort":
        """Makes one sort of this and the others. The oldest root stays the root."""
        for each in others:
            root, other = sorted((self.root, each.root), key=lambda sort: sort._age)
            if root is not other:
                other._parent = root
                root.constants |= other.constants
                root.uses |= other.uses
                for mine, theirs in zip(root.parts, other.parts, strict=False):
                    mine.merge([theirs])
                root.parts = root.parts or other.parts
        self.root.uses |= use or Use(0)
        return self.root


class Sorts:
    """Infers the sorts of a system's variables from its steps and from some formulas."""

    def __init__(self, symbolic: SymbolicSystem, formulas: Iterable[Term]) -> None:
        self._sizes = {role.size for role in symbolic.scope.roles if role.size.op == "var"}
        settings = [leaf for value in symbolic.scope.open.values() for leaf in value.leaves]
        self._bounds = {*self._sizes, *settings}
        lasting = {each: InferredSort() for each in (*symbolic.variables(), *settings)}
        for step in symbolic.start, *symbolic.steps:
            self._known = dict(lasting)  # since all steps use one name for their node or message
            self.of(step.enabled)
            for variable, value in step.after.items():
                self.of(variable).merge([self.of(value)])
        self._known = lasting
        for formula in formulas:
            self.of(formula)

    def of(self, term: Term) -> InferredSort:
        """The sort of a term. It also learns from what the term does with its parts."""
        if term.op == "const" or term in self._sizes:
            return InferredSort(constant=None if term.sort == BOOL or term.free else term.data)
        if not term.free:  # Two fields that both start empty have nothing else in common.
            return self._infer(term)
        if term not in self._known:
            self._known[term] = self._infer(term)
        return self._known[term].root

    def _infer(self, term: Term) -> InferredSort:
        over, args = unbind(term) if term.bound else ([], list(term.args))
        if term.op == "nonneg":
            sides = args[0].args if args[0].op == "add" else args
            compared = [self.of(each) for each in sides if each not in self._sizes]
            is_order = sum(each not in self._bounds for each in sides) > 1  # and no mere bound
            return InferredSort().merge(compared, Use.ORDER if is_order else None)
        parts = [self.of(each) for each in args]
        match term.op:
            case "select":
                parts[0].merge([InferredSort([*parts[1:], InferredSort()])])
                return parts[0].root.parts[-1]
            case "lam":
                return InferredSort([*map(self.of, over), *parts])
            case "eq":
                parts[0].merge(parts)
            case "ite":
                return parts[1].merge(parts[1:])
            case "add":
                return parts[0].merge(parts, Use.ARITHMETIC)
            case "mod" | "div" | "mul":
                is_ring = term.op == "mod" and args[1] in self._sizes
                return parts[0].merge((), Use.RING if is_ring else Use.ARITHMETIC)
            case "before":
                parts[0].merge(parts, Use.ORDER)
            case "sum":
                return parts[1].merge((), Use.ARITHMETIC)
            case "best":
                for rank in parts[1:]:
                    rank.merge((), Use.ORDER)
                return self.of(over[term.data[0]])
            case "majority":
                members = InferredSort().merge((), Use.MAJORITY)
                parts[1].merge([InferredSort([members, InferredSort()])])
        return InferredSort()
