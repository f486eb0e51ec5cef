"""One false axiom would prove anything, so each is evaluated on generated instances."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from checker.prover.logic import axioms
from checker.prover.logic.build import (
    acyclic,
    add,
    and_,
    best,
    eq,
    exists,
    forall,
    format_,
    implies,
    le,
    not_,
    in_range,
    ite,
    lam,
    majority,
    mod,
    neg,
    or_,
    pow2,
    replace,
    select,
    sum_,
)
from checker.prover.logic.ground import Grounder
from checker.prover.logic.terms import INT, ONE, TEXT, TRUE, ZERO, const, fresh, var
from checker.prover.solve.first_order import first_order
from checker.prover.solve.smtlib import SmtScript
from checker.prover.solve.solver import Query

numbers = st.integers(-2, 5)
sets = st.sets(numbers, max_size=5)
tables = st.dictionaries(numbers, numbers, max_size=6)
X, N = fresh(INT), var("n", INT)
A, B = var("a", axioms.SET_OF_NUMBERS), var("b", axioms.SET_OF_NUMBERS)


def as_set(members):
    return lam([X], or_(*(eq(X, const(each)) for each in members)))


def as_table(table):
    return lam([X], add(*(ite(eq(X, const(k)), const(v), ZERO) for k, v in table.items())))


def is_true(axiom, values):
    return Grounder()(replace(axiom, values)) is TRUE


F = var("f", as_table({}).sort)
TERMS = {
    "sum": sum_([X], select(A, X), select(F, X)),
    "count": sum_([X], and_(select(A, X), in_range(X, N))),
    "least": best([X], select(A, X), [select(F, X)], False)[0],
    "greatest": best([X], and_(select(A, X), in_range(X, N)), [select(F, X), neg(X)], True)[0],
    "majority": majority(N, A),
}


@pytest.mark.parametrize("name", TERMS)
@settings(max_examples=40)
@given(numbers, sets, tables)
def test_one_term(name, size, members, table):
    values = {N: const(size), A: as_set(members), F: as_table(table)}
    assert is_true(axioms.about(TERMS[name]), values)


@settings(max_examples=60)
@given(numbers, sets, sets)
def test_pairs(size, these, those):
    values = {N: const(size), A: as_set(these), B: as_set(those)}
    assert is_true(axioms.about_majorities(majority(N, A), majority(N, B)), values)
    for body in ONE, X:
        assert is_true(axioms.about_sums(*(sum_([X], select(s, X), body) for s in (A, B))), values)
    assert is_true(axioms.about_half(TERMS["count"]), values)


@settings(max_examples=40)
@given(st.integers(0, 4), st.sets(st.tuples(*[st.integers(0, 3)] * 2), max_size=6), tables)
def test_cycles(size, edges, table):
    y = fresh(INT)
    relation = lam([X, y], or_(*(and_(eq(X, const(a)), eq(y, const(b))) for a, b in edges)))
    edge = var("edge", relation.sort)
    values = {N: const(size), edge: relation, F: as_table(table)}
    assert is_true(axioms.about(acyclic(N, edge), [F]), values)


@pytest.mark.parametrize("size", range(-1, 4))
def test_all_of_a_role_even_if_it_is_empty(size):
    facts = and_(axioms.about(TERMS["majority"]), axioms.about_size(N))
    assert is_true(facts, {N: const(size), A: as_set(range(size))})


@pytest.mark.parametrize(("least", "answer"), [(1, "unsat"), (0, "sat")])
def test_all_of_a_role_is_a_majority_unless_it_is_empty(least, answer):
    everyone = forall([X], implies(in_range(X, N), select(A, X)))
    quorum, inside = fresh(axioms.SET_OF_NUMBERS), and_(select(A, X), in_range(X, N))
    within = forall([X], implies(and_(in_range(X, N), select(quorum, X)), inside))
    for most in majority(N, lam([X], inside)), exists([quorum], and_(majority(N, quorum), within)):
        script = SmtScript(first_order([("", and_(le(const(least), N), everyone, not_(most)))]))
        assert Query(script.text, 0).check(10) == answer


def test_powers_and_remainders():
    m = var("m", INT)
    facts = axioms.about(pow2(N)), axioms.about_powers(pow2(N), pow2(m)), axioms.about(mod(N, m))
    for a, b in itertools.product(range(-4, 8), repeat=2):
        assert is_true(and_(*facts), {N: const(a), m: const(b)})


def test_a_template_that_keeps_numbers_apart_gives_no_text_twice():
    pieces, values = ["{}", "1", "-", ".", "{{", "}}"], [-11, -1, 0, 1, 10, 11, 111]
    for template in map("".join, itertools.product([*pieces, ""], repeat=4)):
        holes = template.replace("{{", "").count("{}")
        if 0 < holes < 4 and axioms.keeps_numbers_apart(format_(template, [N] * holes)):
            rows = list(itertools.product(values, repeat=holes))
            assert len({template.format(*row) for row in rows}) == len(rows), template


@pytest.mark.parametrize("template", ["v{}.{}", "{}-{}1", "{}{}", "{}1{}"])
def test_texts(template):
    unknowns = [var(name, INT) for name in "abcd"]
    axiom = axioms.about_texts(format_(template, unknowns[:2]), format_(template, unknowns[2:]))
    for row in itertools.product([-1, 1, 11], repeat=4):
        assert is_true(axiom, dict(zip(unknowns, map(const, row), strict=True)))


@pytest.mark.parametrize(
    ("template", "sort", "answer"),
    [("v{}.{}", INT, "unsat"), ("v{}{}", INT, "sat"), ("v{}.{}", TEXT, "sat")],
)
def test_only_numbers_that_are_kept_apart_are_read_back(template, sort, answer):
    a, b, c, d = (var(name, sort) for name in "abcd")
    clash = and_(eq(format_(template, [a, b]), format_(template, [c, d])), not_(eq(a, c)))
    assert Query(SmtScript(first_order([("", clash)])).text, 0).check(10) == answer


@settings(max_examples=40)
@given(numbers, sets, sets)
def test_a_for_all_holds_of_an_item_that_it_names(item, these, those):
    is_member = or_(select(A, X), eq(X, N))
    fact = implies(is_member, select(B, X))
    (instance,) = axioms.at_named_items([X], is_member, fact)
    values = {N: const(item), A: as_set(these), B: as_set(those)}
    assert is_true(implies(forall([X], fact), instance), values)
    assert is_true(instance, values) == (item in those)


def test_an_item_that_is_named_only_in_part_gives_no_instance():
    y = fresh(INT)
    is_member = or_(select(A, y), and_(eq(X, N), select(B, y)))
    assert axioms.at_named_items([X, y], is_member, not_(is_member)) == []


def test_a_false_axiom_is_noticed():
    always_one = eq(TERMS["count"], ONE)
    assert not is_true(always_one, {N: const(3), A: as_set({0, 2})})
