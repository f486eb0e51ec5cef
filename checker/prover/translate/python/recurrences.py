"""Solves the recurrences of a `while` loop: what each variable holds after k iterations.

Counters, totals, sets that only grow or shrink, and lists that gain or lose one item at an end have
closed forms. Anything else takes an arbitrary value in each iteration, which covers the real one.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from checker.prover.logic import build
from checker.prover.logic.build import (
    add,
    and_,
    eq,
    in_range,
    ite,
    lam,
    lt,
    not_,
    or_,
    replace,
    sub,
)
from checker.prover.logic.terms import BOOL, FALSE, INT, ONE, TRUE, ZERO, MapSort, Term, fresh
from checker.prover.translate.symbolic.shapes import SeqOf
from checker.prover.translate.symbolic.values import Value


class Recurrence(NamedTuple):
    """One leaf of a variable that a loop changes. Its terms depend on the iteration's number."""

    unknown: Term  # stands for the leaf at the start of the iteration
    start: Term
    total: Term | None  # the start with the changes so far, which may use unknowns
    bounded: Callable[[Term], Term]  # makes an arbitrary value one that the leaf could have


class Solution(NamedTuple):
    """The value of each unknown after some iterations."""

    during: dict[Term, Term]
    after: dict[Term, Term]  # the same values, in the form that says most at the loop's end
    guessed: set[Term]  # the unknowns that have no closed form


def recurrences(k: Term, start: Value, old: Value, new: Value) -> Iterator[Recurrence]:
    """The recurrences of a value that iteration k changes from `old`, all unknowns, to `new`."""
    leaves = zip(start.leaves, old.leaves, new.leaves, strict=True)
    for at, (first, this, that) in enumerate(leaves):
        if that is this:
            yield Recurrence(this, first, first, _itself)
        elif not _needs(that, frozenset([this])):
            last = ite(eq(k, ZERO), first, replace(that, {k: sub(k, ONE)}))
            yield Recurrence(this, first, last, _itself)
        elif at and isinstance(old.shape, SeqOf):
            yield _column(k, first, this, that, (start.term, old.term, new.term))
        elif this.sort == INT:
            yield _number(k, first, this, that)
        else:
            yield _membership(k, first, this, that)


def solve(k: Term, system: Sequence[Recurrence], pick: Callable[[Term], Term]) -> Solution:
    """Solves in the order of dependence. `pick` gives an arbitrary value in place of an unknown."""
    todo, during, guessed = list(system), dict[Term, Term](), set[Term]()
    while todo:
        unsolved = frozenset(each.unknown for each in todo)
        ready = next((x for x in todo if x.total and not _needs(x.total, unsolved)), None)
        if ready and ready.total:
            during[ready.unknown] = _filled(ready.total, during)
        else:
            hopeless = (x for x in todo if not x.total or _needs(x.total, frozenset([x.unknown])))
            ready = next(hopeless, todo[0])
            arbitrary = ready.bounded(pick(ready.unknown))
            during[ready.unknown] = ite(eq(k, ZERO), ready.start, arbitrary)
            guessed.add(ready.unknown)
        todo.remove(ready)
    totals = {x.unknown: _filled(x.total, during) for x in system if x.total}
    return Solution(during, during | totals, guessed)


def fillings(values: dict[Term, Term]) -> dict[Term, Term]:
    """The substitution that gives each unknown its value, in whichever iteration it is read."""
    return {(x.args[0] if x.args else x): lam(x.args[1:], value) for x, value in values.items()}


def _filled(term: Term, values: dict[Term, Term]) -> Term:
    return replace(term, fillings(values))


def _needs(term: Term, unknowns: frozenset[Term]) -> bool:
    return any(each.args[0] in term.free for each in unknowns)


def _itself(term: Term) -> Term:
    return term


def _number(k: Term, start: Term, old: Term, new: Term) -> Recurrence:
    step, j = _growth(old, new), fresh(INT)
    if k in step.free:
        total = build.sum_([j], in_range(j, k), replace(step, {k: j}))
    else:
        total = build.mul(step, k)

    def bounded(arbitrary: Term) -> Term:
        if build.nonneg(step) is TRUE:
            return build.maximum(start, arbitrary)
        return build.minimum(start, arbitrary) if build.le(step, ZERO) is TRUE else arbitrary

    is_a_change = not _needs(_without_tests(step), frozenset([old]))
    return Recurrence(old, start, add(start, total) if is_a_change else None, bounded)


def _growth(old: Term, new: Term) -> Term:
    if new.op == "ite":
        return ite(new.args[0], _growth(old, new.args[1]), _growth(old, new.args[2]))
    return sub(new, old)


def _without_tests(term: Term) -> Term:
    """A term that has the variables of the branches, but not those that only select among them."""
    if term.op != "ite":
        return term
    return ite(fresh(BOOL), _without_tests(term.args[1]), _without_tests(term.args[2]))


def _membership(k: Term, start: Term, old: Term, new: Term) -> Recurrence:
    """The recurrence of a flag or a set. It has a total if it changes in only one direction."""
    keys = [fresh(key) for key in old.sort.keys] if isinstance(old.sort, MapSort) else []
    first, cell, changed = (build.select(each, *keys) for each in (start, old, new))
    if cell.sort != BOOL:
        return Recurrence(old, start, None, _itself)
    added, kept, j = replace(changed, {cell: FALSE}), replace(changed, {cell: TRUE}), fresh(INT)

    def ever(change: Term) -> Term:
        return build.exists([j], and_(in_range(j, k), replace(change, {k: j})))

    if kept is TRUE:
        total = lam(keys, or_(first, ever(added)))
        return Recurrence(
            old, start, total, lambda x: lam(keys, or_(first, build.select(x, *keys)))
        )
    if added is FALSE:
        total = lam(keys, and_(first, not_(ever(not_(kept)))))
        return Recurrence(
            old, start, total, lambda x: lam(keys, and_(first, build.select(x, *keys)))
        )
    return Recurrence(old, start, None, _itself)


def _column(k: Term, start: Term, old: Term, new: Term, lengths: Sequence[Term]) -> Recurrence:
    """The recurrence of one leaf of a list's items. `lengths` go with the three columns."""
    (first, before, after), at = lengths, fresh(INT)
    step, item = _growth(before, after), build.select(new, at)

    def column(size: Term, entry: Term) -> Term:
        return lam([at], ite(in_range(at, size), entry, build.blank(entry.sort)))

    def comes_from(place: Term) -> bool:
        """Whether each item of the new list that has this place in the old one is that item."""
        inside = in_range(at, after), in_range(place, before), lt(at, add(before, ONE))
        return build.assuming(and_(*inside, not_(eq(at, before))), item) is build.select(old, place)

    def extended(more: Term) -> Term:
        return ite(lt(at, first), build.select(start, at), more)

    if step is build.neg(ONE):
        for moved, shift in (ZERO, ZERO), (ONE, k):
            if comes_from(add(at, moved)):
                total = column(sub(first, k), build.select(start, add(at, shift)))
                return Recurrence(old, start, total, _itself)
    if build.nonneg(step) is not TRUE or not comes_from(at):
        return Recurrence(old, start, None, _itself)
    appended = None
    if step is ONE:
        last = build.assuming(in_range(before, after), build.select(new, before))
        appended = column(add(first, k), extended(replace(last, {k: sub(at, first)})))
    return Recurrence(old, start, appended, lambda x: lam([at], extended(build.select(x, at))))
