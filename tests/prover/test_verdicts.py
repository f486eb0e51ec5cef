"""Small specs that a careless prover would get wrong."""

import textwrap

import pytest

from checker import SpecError, prove, to_text
from checker.prover import attempt as course
from checker.prover.logic import axioms
from checker.prover.logic.build import majority, not_, select
from checker.prover.logic.terms import BOOL, FALSE, INT, MapSort, var
from checker.prover.solve.first_order import first_order
from checker.prover.solve.smtlib import SmtScript
from checker.prover.solve.solver import race
from tests.support import write_spec

GIVEN = {"infer": False}


def attempt(folder, claim="True", *, settings=None, lemmas=None, **parts):
    parts["spec"] = (
        textwrap.dedent(parts.get("spec", ""))
        + f"\n@invariant\ndef claim(self):\n    return {claim}\n"
    )
    path = write_spec(folder, **parts)
    if lemmas:
        header = "from checker import *\nfrom demo import *\n"
        (folder / "demo_lemmas.py").write_text(header + textwrap.dedent(lemmas))
    return prove(path, **(settings or {}))


def verdicts(proof):
    return {each.name: each.verdict for each in (*proof.properties, *proof.lemmas)}


def failure(proof, claim="claim"):
    return next(each.failure for each in proof.obligations if each.failure and each.claim == claim)


def test_a_bug_that_needs_more_nodes_is_found(tmp_path):
    proof = attempt(tmp_path, "sum(p.x for p in self.peers) <= 4", step="self.x = 1")
    assert proof.verdict == "violated" and proof.violation.model.roles == {"peers": 5}


def test_a_bug_that_needs_very_many_nodes_is_not_proved(tmp_path):
    claim = "all(p.x < 500 for p in self.peers)"
    assert attempt(tmp_path, claim, step="self.x = self.id.index").verdict == "inconclusive"
    proof = attempt(tmp_path, claim, step="self.x = self.id.index", settings={"peers": 500})
    assert proof and "proved with peers 500" in to_text(proof)


def test_a_bug_that_needs_fewer_nodes_is_found(tmp_path):
    proof = attempt(
        tmp_path, step="self.x = self.spec.peers.ids[1].index * 0", settings={"peers": 2}
    )
    assert proof
    with pytest.raises(SpecError, match=r"With --set peers=1: Peer\.go raised IndexError"):
        attempt(tmp_path, step="self.x = self.spec.peers.ids[1].index * 0")


@pytest.mark.parametrize(
    "parts",
    [
        {"spec": "turns: Budget = budget(2)", "step": "self.spec.turns.spend()\nself.x += 1"},
        {"node": "@constraint\ndef small(self):\n    return self.x < 2", "step": "self.x += 1"},
        {"spec": "most: int = param(2)", "step": "self.x = self.spec.most"},
        {"spec": "most: int = param(2, limit=2)", "step": "self.x = self.spec.most"},
    ],
    ids=["budget", "constraint", "parameter", "limit"],
)
def test_bounds_are_lifted(tmp_path, parts):
    assert not attempt(tmp_path, "all(p.x <= 2 for p in self.peers)", **parts)


def test_a_parameters_range_is_assumed_and_printed(tmp_path):
    parts = {"spec": "most: int = param(2, min=0, max=2)", "step": "self.x = self.spec.most"}
    proof = attempt(tmp_path, "all(0 <= p.x <= 2 for p in self.peers)", **parts)
    assert proof and "most: any value from 0 up to 2" in to_text(proof)


def test_an_initial_require_is_assumed_and_printed(tmp_path):
    spec = "@initial\ndef even(self):\n    self.require(len(self.peers) % 2 == 0)"
    proof = attempt(tmp_path, "len(self.peers) != 3", spec=spec)
    assert proof and "self.require(len(self.peers) % 2 == 0)" in to_text(proof)
    assert to_text(proof).endswith("under the assumptions above")


@pytest.mark.parametrize("condition", ["False", "len(self.peers) < 0", "self.most > 5 > self.most"])
def test_contradictory_assumptions_prove_nothing(tmp_path, condition):
    spec = f"most: int = 3\n@initial\ndef start(self):\n    self.require({condition})"
    with pytest.raises(SpecError, match="no initial state"):
        attempt(tmp_path, "False", spec=spec)


def test_contradictory_lemmas_prove_nothing(tmp_path):
    lemmas = """
        @lemma
        def odd(p: Peer): return p.x % 2 == 1
        @lemma
        def even(p: Peer): return p.x % 2 == 0
        goal(Demo, "claim", follows_from=["odd", "even"])
    """
    proof = attempt(
        tmp_path,
        "all(p.x < 10**6 for p in self.peers)",
        step="self.x = 2 * (self.id.index + 1)",
        lemmas=lemmas,
    )
    assert proof.verdict == "inconclusive"
    assert verdicts(proof) == {
        "fine": "holds",
        "claim": "inconclusive",
        "odd": "violated",
        "even": "holds",
        "no_exception": "holds",
    }


def test_inconsistent_axioms_are_noticed(tmp_path, monkeypatch):
    def translate(system, given, real=course.translate):
        symbolic = real(system, given)
        symbolic.scope.facts.append(FALSE)
        return symbolic

    monkeypatch.setattr(course, "translate", translate)
    proof = attempt(tmp_path, "all(p.x < 500 for p in self.peers)", step="self.x = self.id.index")
    assert proof.verdict == "inconclusive" and "bug in the checker" in proof.reason


def test_an_unreached_witness_leaves_it_open(tmp_path):
    proof = attempt(tmp_path, node="@witness\ndef moves(self):\n    return self.x == 1")
    assert proof.verdict == "inconclusive" and "may be vacuous" in proof.reason


def test_a_role_with_no_node_by_default_keeps_its_properties(tmp_path):
    top = "class Spare(Node):\n    @invariant\n    def broken(self):\n        return False"
    proof = attempt(tmp_path, top=top, spec="spares: Role[Spare] = role(0, min=0)")
    assert verdicts(proof)["broken"] == "violated"


def test_an_empty_role_has_no_majority(tmp_path):
    claim = "self.spares.is_majority(self.spares.ids)"
    assert not attempt(tmp_path, claim, spec="spares: Role[Peer] = role(1, min=0)")


def test_a_majority_of_another_role_is_no_quorum(tmp_path):
    claim = "self.spares.is_majority(self.peers.ids) or len(self.spares) < 5"
    assert not attempt(tmp_path, claim, spec="spares: Role[Peer] = role(1)")


def test_an_exception_that_no_run_reaches_needs_a_lemma(tmp_path):
    parts = {"node": "y: int = 1", "step": "self.x = 6 // self.y"}
    proof = attempt(tmp_path, settings=GIVEN, **parts)
    assert verdicts(proof) == {"fine": "holds", "claim": "holds", "no_exception": "inconclusive"}
    assert proof.verdict == "inconclusive"
    assert "ZeroDivisionError" in failure(proof, "no_exception").notes[0]
    positive = "@lemma\ndef positive(p: Peer): return p.y > 0"
    assert attempt(tmp_path, settings=GIVEN, lemmas=positive, **parts)


def test_a_named_property_is_proved_up_to_the_first_exception(tmp_path):
    step = "self.x = 1\nassert self.y\nself.x = 0"
    claim, settings = "all(p.x == 0 for p in self.peers)", {**GIVEN, "properties": "claim"}
    proof = attempt(tmp_path, claim, node="y: int = 1", step=step, settings=settings)
    assert proof and not proof.no_exception
    assert "for every size, in runs up to the first exception" in to_text(proof)


@pytest.mark.parametrize(
    "value",
    [
        "any(6 // n for n in self.row)",  # which stops before the 0
        "next(6 // n for n in self.row)",
        "max(self.tied, key=abs)",
    ],
)
def test_a_step_that_only_seems_to_raise_is_not_passed_over(tmp_path, value):
    step = f"self.require(self.id.index > 40)\nself.x = int({value})"
    node = "row: list[int] = [1, 0]\ntied: set[int] = {1, -1}"
    lemmas = "@lemma\ndef fixed(p: Peer): return p.row == [1, 0] and p.tied == {1, -1}"
    claim, settings = "all(p.x == 0 for p in self.peers)", {**GIVEN, "properties": "claim"}
    assert not attempt(tmp_path, claim, node=node, step=step, lemmas=lemmas, settings=settings)


@pytest.mark.parametrize("name", ["claim", "whole"])
def test_a_start_that_is_not_translated_blocks_what_has_no_base_case(tmp_path, name):
    node = """
    @initial
    def start(self):
        self.x = 2 ** (40 - self.id.index)

    @step_property
    def whole(self, before):
        return not 0 < self.x < 1
    """
    claim, advice = (
        "all(not 0 < p.x < 1 for p in self.peers)",
        'goal(Demo, "claim", follows_from=[])',
    )
    settings = {**GIVEN, "properties": name, "attempts": 1, "solver_timeout": 0.1}
    assert not attempt(tmp_path, claim, node=node, step="pass", lemmas=advice, settings=settings)


@pytest.mark.parametrize(
    ("fault", "parts"),
    [
        (
            {"crashes": 1},
            {"node": "x: int = volatile(0)\ny: int = 0", "step": "self.x = self.y = 1"},
        ),
        (
            {"partitions": 1},
            {
                "node": "y: int = 0",
                "step": "self.y += not self.spec.connected(self.id, self.spec.peers.ids[0])",
            },
        ),
    ],
)
def test_faults_are_covered_when_they_are_on(tmp_path, fault, parts):
    claim = "all(p.x == p.y for p in self.peers)"
    assert attempt(tmp_path, claim, **parts)
    assert attempt(tmp_path, claim, settings=fault, **parts).verdict == "violated"


NUMBERED = {
    "node": """
        sent: int = 0
        @on
        def hear(self, msg: Ping):
            self.x = msg.n
        @step_property
        def rises(self, before):
            return self.x >= before.x
    """,
    "spec": "turns: Budget = budget(2)",
    "step": """
        self.require(self.id.index == 0)
        self.spec.turns.spend()
        self.sent += 1
        self.broadcast(Peer, Ping(self.sent))
    """,
    "lemmas": """
        from itertools import combinations
        @lemma
        def in_order(p: Peer):
            first = p.spec.peers[0]
            mail = p.spec.in_flight(Ping, sender=first.id, to=p.id)
            return (
                p.x <= first.sent
                and all(e.sender == first.id for e in p.spec.in_flight())
                and all(p.x <= e.msg.n <= first.sent for e in mail)
                and all(a.msg.n <= b.msg.n for a, b in combinations(mail, 2))
            )
    """,
}


def test_a_proof_can_use_fifo_order(tmp_path):
    assert attempt(tmp_path, settings={"network": "fifo", "loss": 1}, **NUMBERED)
    assert attempt(tmp_path, **NUMBERED).verdict == "violated"


def test_a_loop_that_sends_twice_to_one_node_loses_the_order(tmp_path):
    node = "@on\ndef hear(self, msg: Ping): pass"
    step = """
        self.spec.turns.spend()
        for n in range(len(self.others)):
            self.send(self.id, Ping(n))
    """
    proof = attempt(
        tmp_path, node=node, step=step, spec="turns: Budget = budget(1)\nnetwork = 'fifo'"
    )
    assert proof and "taken as unordered" in proof.coverage.network


def test_a_counterexample_to_induction_is_small_and_in_the_specs_names(tmp_path):
    parts = {"node": "y: int = 0", "step": "self.x = self.y"}
    proof = attempt(tmp_path, "all(p.x == 0 for p in self.peers)", settings=GIVEN, **parts)
    found = failure(proof)
    (before,), (after,) = found.before.nodes.values(), found.after.nodes.values()
    assert found.settings == {"peers": 1} and found.step.name == "go"
    assert before["x"] == 0 and after["x"] == before["y"] and 0 < before["y"] <= 3
    assert proof.verdict == "inconclusive" and "No run need reach that state" in to_text(proof)


def test_the_largest_inductive_subset_is_kept(tmp_path):
    lemmas = """
        @lemma
        def x_is_even(p: Peer): return p.x % 2 == 0
        @lemma(uses=[])
        def y_is_even(p: Peer): return p.y % 2 == 0
        @lemma
        def y_is_small(p: Peer): return p.y < 4
        @lemma
        def x_is_small(p: Peer): return p.x < 4
    """
    step = "self.require(self.x < 9)\nself.x, self.y = self.y, self.x + 2"
    proof = attempt(tmp_path, "self.peers[0].x != 7", node="y: int = 0", step=step, lemmas=lemmas)
    assert proof and {each.name: each.note for each in proof.lemmas} == {
        "x_is_even": "proved",
        "y_is_even": "proved",
        "y_is_small": "a real run breaks it",
        "x_is_small": "a real run breaks it",
    }
    assert "with more lemmas than it names" in [each.note for each in proof.obligations]


def test_the_solver_giving_up_is_not_a_proof(tmp_path):
    claim = "all(p.x**3 + p.y**3 != p.z**3 or p.x * p.y * p.z == 0 for p in self.peers)"
    step = "self.x, self.y, self.z = self.y, self.z, self.x"
    parts = {
        "node": "y = 0\nz = 0",
        "step": "self.require(self.x > 0 < self.y)\nself.z += 1\n" + step,
    }
    proof = attempt(tmp_path, claim, settings={"solver_timeout": 0.05, "attempts": 4}, **parts)
    assert proof.verdict == "inconclusive"


def test_the_time_limit(tmp_path):
    proof = prove("paxos", timeout=0.01)
    assert proof.verdict == "inconclusive" and "time limit" in proof.reason
    assert {each.verdict for each in proof.properties} == {"inconclusive"}


@pytest.mark.parametrize(
    ("lemmas", "words"),
    [
        ("@lemma\ndef a(p): return True", "annotated with the class"),
        ("@lemma(uses=['nothing'])\ndef a(p: Peer): return True", "no lemma or invariant nothing"),
        ("@lemma(uses=[len])\ndef a(p: Peer): return True", "Name lemmas in quotes"),
        ("@lemma(uses=[], follows_from=[])\ndef a(p: Peer): return True", "not both"),
        ("@lemma\ndef a(p: Peer): return True\n@lemma\ndef a(p: Peer): return True", "twice"),
        ("@lemma(follows_from='a')\ndef a(p: Peer): return False", "circle: a -> a"),
        (
            "@lemma(follows_from='claim')\ndef a(d: Demo): return False\n"
            "goal(Demo, 'claim', follows_from='a')",
            "goes round in a circle",
        ),
        ("goal(Demo, 'claims', uses=[])", "Did you mean claim?"),
        ("@lemma\ndef claim(d: Demo): return True", "already has"),
        ("@lemma\ndef a(p: Peer) return True", "SyntaxError"),
        ("import random\n@lemma\ndef a(p: Peer): return random.random() < 2", "is random"),
    ],
)
def test_a_bad_lemma_is_an_error_with_its_line(tmp_path, lemmas, words):
    with pytest.raises(SpecError) as caught:
        attempt(tmp_path, lemmas=lemmas)
    assert words in caught.value.message
    assert caught.value.location.file.endswith("demo_lemmas.py") and caught.value.location.line


def test_a_lemma_can_be_a_method_or_in_a_file_of_any_name(tmp_path):
    parts = {"node": "y: int = 0", "step": "self.x = self.y"}
    claim = "all(p.x == 0 for p in self.peers)"
    method = parts | {"node": "y: int = 0\n@lemma\ndef still(self):\n    return self.y == 0"}
    assert attempt(tmp_path, claim, **method)
    other = tmp_path / "ideas.py"
    other.write_text("from demo import *\n@lemma\ndef still(p: Peer):\n    return p.y == 0\n")
    assert attempt(tmp_path, claim, settings={"lemma_file": other}, **parts)


def test_a_misspelt_lemma_is_an_error(tmp_path):
    with pytest.raises(SpecError, match=r"demo_lemmas.py:4: Peer has no xx. Did you mean x"):
        attempt(tmp_path, lemmas="@lemma\ndef a(p: Peer): return p.xx == 0")


@pytest.mark.parametrize("size", [1, 2, 5, 40])
def test_a_fixed_size_is_no_harder(size):
    assert prove("ricart-agrawala", nodes=size + 1, properties="mutual_exclusion")


def test_a_filtered_list_can_be_stored(tmp_path):
    step = "self.require(self.x < 4)\nself.x += 1\nself.row = [n for n in [*self.row, 7] if n > 3]"
    parts = {"node": "row: list[int] = [5, 1]", "step": step}
    assert attempt(tmp_path, "all(n > 3 for p in self.peers for n in p.row if p.x)", **parts)
    proof = attempt(tmp_path, "all(p.row[:1] != [5] for p in self.peers if p.x)", **parts)
    assert proof.verdict == "violated"


def test_votes_that_are_counted_in_a_number(tmp_path):
    node = """
        choice: Id | None = None
        @joint
        def vote(self):
            self.require(self.choice is None)
            self.choice = self.choose(self.spec.peers.ids)
            self.spec.peers[self.choice].x += 1
    """
    lemmas = """
        @lemma
        def counted(p: Peer): return p.x <= sum(q.choice == p.id for q in p.spec.peers)
        goal(Demo, "claim", follows_from="counted")
    """
    winners = "sum(p.x {} len(self.peers) // 2 for p in self.peers) <= 1"
    assert attempt(tmp_path, winners.format(">"), node=node, lemmas=lemmas)
    assert attempt(tmp_path, winners.format(">="), node=node, lemmas=lemmas).verdict == "violated"


@pytest.mark.parametrize("name", ["quorum", "entry"])
def test_a_field_is_not_taken_for_one_of_the_solvers_functions(name):
    field = var(name, MapSort((INT, axioms.SET_OF_NUMBERS), BOOL))
    size, members = var("n", INT), var("members", axioms.SET_OF_NUMBERS)
    facts = [("", select(field, size, members)), ("", not_(majority(size, members)))]
    assert race(SmtScript(first_order(facts)).text, 0, 1, 2, None) != "unsat"


def test_text_from_collections_is_not_all_the_same(tmp_path):
    claim = "len({str([p.x]) for p in self.peers}) <= 1"
    assert not attempt(tmp_path, claim, step="self.x = self.id.index // 9")


def test_a_nodes_own_equality_is_not_ignored(tmp_path):
    node = "def __eq__(self, other):\n    return True\ndef __hash__(self):\n    return 0"
    assert "Peer defines __eq__" in attempt(tmp_path, node=node).reason


def test_a_refusal_that_python_skips_is_not_assumed(tmp_path):
    spec = """
        def fits(self, n):
            if n > 8:
                raise SpecError("too many")
            return True
        @initial
        def start(self):
            assert any(self.fits(n) for n in range(len(self.peers)))
    """
    assert not attempt(tmp_path, "len(self.peers) < 20", spec=spec)


def test_the_nodes_additions_to_a_shared_field_at_the_start_all_count(tmp_path):
    node = "@initial\ndef start(self):\n    if self.id.index > 40:\n        self.spec.total += 1"
    assert not attempt(tmp_path, "self.total <= 1", node=node, spec="total: int = shared(0)")


def test_a_size_cannot_follow_from_a_lifted_budget(tmp_path):
    spec = "turns: Budget = budget(2)\nspares: Role[Peer] = role(lambda spec: spec.turns)"
    assert "lifts budgets" in attempt(tmp_path, "len(self.spares) == 2", spec=spec).reason


def test_an_open_exception_is_named(tmp_path):
    step = "self.x = max(self.some, key=abs)"
    proof = attempt(
        tmp_path,
        node="some = {1, 2}",
        step=step,
        lemmas="@lemma\ndef a(p: Peer): return bool(p.some)",
        settings=GIVEN,
    )
    (note,) = {each.note for each in proof.obligations} - {None}
    assert "demo.py:" in note and "in an order that a proof does not know" in note


def test_a_lemma_cannot_take_a_propertys_place(tmp_path):
    bottom = "class Child(Demo):\n    @lemma\n    def fine(self):\n        return False"
    with pytest.raises(SpecError, match="already has something named fine"):
        prove(f"{write_spec(tmp_path, bottom=bottom)}:Child")


def test_roles_whose_names_and_classes_cross(tmp_path):
    top = "class Spare(Node):\n    @invariant\n    def few(self):\n        return self.id.index < 3"
    spec = "one: Role[Spare] = role(2)\nspare: Role[Peer] = role(1, max=1)"
    assert verdicts(attempt(tmp_path, top=top, spec=spec))["few"] == "violated"


def test_the_max_of_a_derived_size_is_enforced_as_well_as_assumed(tmp_path):
    spec = "k: int = 1\nspares: Role[Peer] = role(lambda spec: 2 * spec.k, max=4)"
    assert "up to 4" in attempt(tmp_path, "self.k <= 2", spec=spec).coverage.roles["spares"]
    with pytest.raises(SpecError, match="from 1 to 4, not 6"):
        attempt(tmp_path, spec=spec, settings={"k": 3})
