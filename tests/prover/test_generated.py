"""Generated code must mean in logic what it does in CPython, in any state."""

import ast
import itertools
import random
import re
import textwrap

import pytest
from hypothesis import given, note, reject, settings
from hypothesis import strategies as st

from checker.language.network import NETWORKS
from checker.prover.logic.build import replace
from checker.prover.logic.ground import Unbounded
from checker.prover.logic.terms import INT, ONE, var
from checker.prover.translate.errors import OutsideSubset
from tests.prover.programs import (
    FORMS,
    HOLE,
    STATEMENTS,
    chances,
    contents,
    generate,
    state_with,
    write,
)
from tests.prover.traps import COMPARED, TRAPS
from tests.support.mirror import Mirror

states = st.lists(contents, min_size=4, max_size=4)
networks = st.sampled_from(list(NETWORKS))
FULL = {
    **{"a": 2, "b": 1, "flag": True, "maybe": 3, "name": "a", "mode": 7, "pair": (1, 2)},
    **{"some": {1, 2, -1}, "row": [2, 0, -1, 2], "table": {1: 3, 2: 0, 0: 1}, "friend": 2},
    "pairs": {(1, 2), (0, 3)},
    "known": {0, 2},
}
BARE = FULL | {
    "a": -1,
    "b": 0,
    "maybe": None,
    "some": set(),
    "row": [],
    "table": {},
    "known": set(),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("programs")


def compare_step(folder, body, drawn, **options):
    mirror = Mirror(write(folder, body), **options)
    if mirror.symbolic.vocabulary.has_unordered_sends:
        mirror = Mirror(write(folder, body))
    # What Python would skip in a loop that ends early may still count as raising.
    is_exact = not re.search(r"\bfor\b|helper", body)
    for each in drawn:
        ways = mirror.compare(state_with(mirror, each), is_exact)
    if ways and not ways[-1].effect.error:
        mirror.compare(ways[-1].target, exact=False)


def compare_unless_refused(*arguments, **options):
    try:
        compare_step(*arguments, **options)
    except (OutsideSubset, Unbounded):  # or the successors cannot be listed
        reject()


@pytest.mark.parametrize("kind", FORMS)
def test_every_form_of_expression(folder, kind):
    for form in FORMS[kind]:
        compare_step(folder, f"self.out = {plainly(form)}", [BARE, FULL])


def test_every_form_of_statement(folder):
    for form in STATEMENTS:
        compare_step(folder, plainly(form), [BARE, FULL])


@pytest.mark.parametrize("body", [body for body in TRAPS if TRAPS[body] is COMPARED])
def test_a_trap_that_is_taken_means_what_it_does_in_python(folder, body):
    compare_step(folder, textwrap.dedent(body).strip(), [BARE, FULL])


@pytest.mark.parametrize("body", [body for body in TRAPS if TRAPS[body] is not COMPARED])
def test_any_other_trap_is_refused_for_its_own_cause(folder, body):
    with pytest.raises(OutsideSubset, match=TRAPS[body]):
        Mirror(write(folder, textwrap.dedent(body).strip()))


@pytest.mark.parametrize(
    "body",
    [
        "self.out = self.row[self.maybe :] + self.row[:None]",
        "self.row[None : self.maybe] = [5]",
        "del self.row[self.maybe :]",
        "self.row.insert(self.maybe, 5)",
        "self.b = len(Counter(None if self.maybe is None else self.row)) + 1",
        "self.flag = not 2**self.a < 1",
        "self.flag = not any(x == y for x, y in zip((1, 2), (1,), strict=True))",
        "later = (y for _ in (1,))\ny = 5\nself.b = sum(later)",
        "self.b = 5 + sum(1 for _ in map(lambda n: next(x for x in (1,) if x > n), (3, 0)))",
    ],
)
def test_a_step_that_python_completes_is_not_passed_over_as_raising(folder, body):
    mirror = Mirror(write(folder, body))
    for each in BARE, FULL:
        mirror.compare(state_with(mirror, each), exact=False)


def test_every_generated_statement_parses():
    chance = random.Random(0)
    for _ in range(2_000):
        assert ast.parse(generate(chance, "statement", 2)).body


def plainly(form):
    """With fields in its holes, so that nothing is a constant."""
    numbers = itertools.cycle(["self.a", "self.pair.left"])
    others = {kind: forms[0] for kind, forms in FORMS.items()} | {"statement": "self.b += 1"}
    return HOLE.sub(lambda hole: next(numbers) if hole[1] == "int" else others[hole[1]], form)


def sizes(quick, slow):
    """Hypothesis's plugin marks only the tests that have @given on the outside."""
    generated = pytest.mark.hypothesis
    counts = [
        pytest.param(quick, marks=generated),
        pytest.param(slow, marks=[generated, pytest.mark.slow]),
    ]
    return pytest.mark.parametrize("examples", counts)


@sizes(30, 1_500)
def test_expressions(folder, examples):
    @settings(max_examples=examples)
    @given(chances, states)
    def compare(chance, drawn):
        expression = generate(chance, chance.choice([*FORMS, *["int", "bool"] * 4]), 3)
        note(expression)
        compare_unless_refused(folder, f"self.out = {expression}", drawn)

    compare()


@sizes(25, 1_000)
def test_steps(folder, examples):
    @settings(max_examples=examples)
    @given(chances, states, networks)
    def compare(chance, drawn, network):
        body = "\n".join(generate(chance, "statement", 2) for _ in range(chance.randint(1, 3)))
        note(body)
        compare_unless_refused(folder, body, drawn, network=network)

    compare()


@sizes(25, 600)
def test_the_solver_never_rules_out_a_real_state(folder, examples):
    """This covers the lowering, the axioms and the SMT-LIB, which evaluation does not use."""

    @settings(max_examples=examples)
    @given(chances, contents)
    def compare(chance, drawn):
        claim = generate(chance, "bool", 2)
        note(claim)
        try:
            mirror = Mirror(write(folder, "self.some.add(self.a)\nself.row.append(self.b)", claim))
        except OutsideSubset:
            reject()
        (move,) = mirror.symbolic.steps
        after = replace(replace(mirror.formulas["claim"], move.after), {var("the node", INT): ONE})
        mirror.compare_solver(state_with(mirror, drawn), after)

    compare()
