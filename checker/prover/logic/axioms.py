"""The axioms that Z3 is given about the terms which first-order logic cannot define.

Every proof trusts these. Each is a formula of our own logic that is true whatever its variables
are, so the tests can evaluate it. Together they are not complete, but that can only make a proof
fail.
"""

import itertools
import string
from collections.abc import Iterator, Sequence

from checker.prover.logic.build import (
    add,
    all_equal,
    and_,
    best,
    eq,
    exists,
    forall,
    implies,
    in_range,
    ite,
    lam,
    le,
    linear,
    lt,
    majority,
    neg,
    nonneg,
    not_,
    or_,
    precedes,
    replace,
    select,
    solve,
    sub,
)
from checker.prover.logic.counting import bounds, is_count, sizes_of
from checker.prover.logic.terms import (
    BOOL,
    INT,
    ONE,
    TRUE,
    ZERO,
    MapSort,
    Term,
    fresh,
    rename,
    unbind,
)

SET_OF_NUMBERS = MapSort((INT,), BOOL)


def about(term: Term, measures: Sequence[Term] = ()) -> Term:
    """The axiom about one term. `measures` are maps from nodes to numbers, for ordering a graph."""
    match term.op:
        case "sum":
            return _sum(term)
        case "best":
            return _best(term)
        case "majority":
            return _majority(term)
        case "acyclic":
            return _acyclic(term, measures)
        case "pow2":
            (exponent,) = term.args
            at_zero = implies(eq(exponent, ZERO), eq(term, ONE))
            return and_(at_zero, implies(nonneg(exponent), lt(exponent, term)))
    assert term.op == "mod", term
    divisor = term.args[1]
    above, below = and_(nonneg(term), lt(term, divisor)), and_(le(term, ZERO), lt(divisor, term))
    return and_(implies(lt(ZERO, divisor), above), implies(lt(divisor, ZERO), below))


def about_powers(a: Term, b: Term) -> Term:
    (low,), (high,) = a.args, b.args
    twice = linear([(a, 2)])
    grows = and_(le(twice, b), implies(eq(add(low, ONE), high), eq(twice, b)))
    return implies(and_(nonneg(low), lt(low, high)), grows)


def about_majorities(a: Term, b: Term) -> Term:
    """Two majorities of the same nodes have one in common."""
    (size, these), (_, those), index = a.args, b.args, fresh(INT)
    common = and_(in_range(index, size), select(these, index), select(those, index))
    return implies(and_(a, b, nonneg(size)), exists([index], common))


def about_size(size: Term) -> Term:
    """Any nodes have a majority, such as all of them, unless there are none."""
    quorum = fresh(SET_OF_NUMBERS)
    return implies(lt(ZERO, size), exists([quorum], majority(size, quorum)))


def about_sums(a: Term, b: Term) -> Term:
    """If no term is larger, the sum is no larger. If one is also smaller, so is the sum."""
    over, (guard, body) = unbind(a)
    other_guard, other = rename(b.args, dict(zip(b.bound, over, strict=True)))
    this, that = ite(guard, body, ZERO), ite(other_guard, other, ZERO)
    is_below = and_(le(a, b), implies(exists(over, lt(this, that)), lt(a, b)))
    return implies(forall(over, le(this, that)), is_below)


def about_half(count: Term) -> Term:
    """A count of nodes says whether they are a majority."""
    over, (guard, _) = unbind(count)
    facts = (
        implies(nonneg(size), eq(majority(size, lam(over, guard)), lt(size, linear([(count, 2)]))))
        for size in sizes_of(over, guard)
    )
    return and_(*facts)


def at_named_items(over: Sequence[Term], formula: Term, fact: Term) -> list[Term]:
    """Instances of a fact about all values, at each value that one case of the formula spells out.

    An item that a step adds to a set appears only in equations, on which Z3 instantiates nothing.
    """
    found = []
    for case in _cases(formula):
        rest, instance = case, fact
        while point := solve(rest, over):
            rest, instance = replace(rest, point), replace(instance, point)
        if instance.free.isdisjoint(over):
            found.append(instance)
    return found


def _cases(formula: Term) -> Iterator[Term]:
    if formula.op == "or":
        yield from formula.args
    if formula.op in ("and", "or"):
        for part in formula.args:
            yield from _cases(part)


def about_texts(a: Term, b: Term) -> Term:
    """Equal texts from one template have equal numbers, if the template keeps them apart."""
    if a.data != b.data or not (keeps_numbers_apart(a) and keeps_numbers_apart(b)):
        return TRUE
    return implies(eq(a, b), all_equal(a.args, b.args))


def keeps_numbers_apart(text: Term) -> bool:
    """Whether a template takes only numbers, and what follows each but the last is no digit.

    Then each number ends where its digits end. In "{}{}" and "{}1{}", it could end elsewhere.
    """
    # With a 0 for each number, a number that follows another at once counts as a digit.
    after: list[str] = []
    for literal, field, _, _ in string.Formatter().parse(text.data):
        if after:
            after[-1] += literal + ("" if field is None else "0")
        if field is not None:
            after.append("")
    are_numbers = all(arg.sort == INT for arg in text.args)
    return are_numbers and not any(each[0].isdigit() for each in after[:-1])


def _sum(term: Term) -> Term:
    (one, (guard, body)), (two, (other_guard, other)) = unbind(term), unbind(term)
    second = and_(other_guard, not_(all_equal(one, two)))
    rest = implies(not_(eq(term, body)), exists(two, and_(second, not_(eq(other, ZERO)))))
    witnesses = implies(not_(eq(term, ZERO)), exists(one, and_(guard, not_(eq(body, ZERO)), rest)))
    lower_bounds = and_(
        nonneg(term),
        forall(one, implies(guard, le(body, term))),
        forall([*one, *two], implies(and_(guard, second), le(add(body, other), term))),
    )
    sizes = list(sizes_of(one, guard)) if is_count(term) else []
    return and_(
        witnesses,
        implies(forall(one, implies(guard, nonneg(body))), lower_bounds),
        *(implies(nonneg(size), le(term, size)) for size in sizes),
        *(implies(le(n, term), forall(one, implies(in_range(one[0], n), guard))) for n in sizes),
    )


def _best(term: Term) -> Term:
    over, (guard, *rank) = unbind(term)
    highest = term.data[1]
    winner = best(over, guard, rank, highest)
    at_winner = dict(zip(over, winner, strict=True))
    record = [replace(each, at_winner) for each in rank]
    unbeaten = implies(guard, not_(precedes(record, rank) if highest else precedes(rank, record)))
    # No term suggests the winner's neighbours, so a solver would not try them by itself.
    is_position = len(over) == 1 and all(bounds(over[0], guard))
    neighbours = [add(winner[0], ONE), sub(winner[0], ONE)] if is_position else []
    nearby = (replace(unbeaten, {over[0]: each}) for each in neighbours)
    wins = and_(replace(guard, at_winner), forall(over, unbeaten), *nearby)
    return implies(exists(over, guard), wins)


def _majority(term: Term) -> Term:
    """A majority is exactly some quorum, and whatever includes a quorum is a majority.

    So are all the nodes, if there is one.
    """
    size, members = term.args
    quorum, index = fresh(SET_OF_NUMBERS), fresh(INT)
    is_node, is_quorum = in_range(index, size), majority(size, quorum)
    inside, is_member = select(quorum, index), select(members, index)
    same = forall([index], implies(is_node, eq(inside, is_member)))
    within = forall([index], implies(and_(is_node, inside), is_member))
    return and_(
        implies(term, exists([quorum], and_(is_quorum, same))),
        implies(exists([quorum], and_(is_quorum, within)), term),
        implies(and_(lt(ZERO, size), forall([index], implies(is_node, is_member))), term),
    )


def _acyclic(term: Term, measures: Sequence[Term]) -> Term:
    """By any measure, a cycle has a lowest node, and both its neighbours are no lower."""
    size, edges = term.args
    nodes = before, lowest, after = fresh(INT), fresh(INT), fresh(INT)
    inside = and_(*(in_range(node, size) for node in nodes))
    path = and_(inside, select(edges, before, lowest), select(edges, lowest, after))
    bottoms = [
        exists(nodes, and_(path, not_(or_(precedes(a, low), precedes(b, low)))))
        for a, low, b in _rankings(nodes, measures)
    ]
    return and_(
        implies(not_(term), and_(*bottoms)),
        implies(term, not_(exists(nodes, and_(path, eq(before, after))))),
    )


def _rankings(nodes: Sequence[Term], measures: Sequence[Term]) -> Iterator[list[list[Term]]]:
    yield [[node] for node in nodes]
    for measure, is_rising in itertools.product(measures, (True, False)):
        yield [[select(measure, node), node if is_rising else neg(node)] for node in nodes]
