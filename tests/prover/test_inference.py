"""The lemmas that `prove` finds by itself, and what it says when it finds none."""

import itertools
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from checker import SpecError, check, prove, to_json, to_text
from checker.language.bugs import bugs_of
from checker.loader import load_spec
from checker.prover import attempt as course
from checker.prover.inference.claims import BoundedProver
from checker.prover.inference.clauses import hitting_sets
from checker.prover.inference.equations import dependencies
from checker.specs import LIBRARY
from tests.benchmarks.proofs import INFERRED
from tests.prover.test_verdicts import GIVEN, attempt, verdicts
from tests.support import cli, write_spec

PROVABLE = Path(__file__).parents[1] / "benchmarks" / "provable"
ZERO = "all(p.x == 0 for p in self.peers)"
COPIES = {"node": "y: int = 0", "step": "self.x = self.y"}
# That x is even is all that the proof lacks, and no family has remainders.
STEPS_OF_TWO = {"claim": "all(p.x != 7 for p in self.peers)", "step": "self.x = (self.x + 2) % 100"}


@pytest.fixture
def lock_server(tmp_path):
    return Path(shutil.copy(PROVABLE / "lock_server.py", tmp_path))


@given(st.lists(st.integers(0, 63), max_size=7), st.integers(0, 3))
def test_every_minimal_hitting_set_is_found(sets, size):
    hitting = {x for x in range(64) if x.bit_count() <= size and all(x & each for each in sets)}
    minimal = {x for x in hitting if not any(y != x and y & x == y for y in hitting)}
    assert minimal <= set(hitting_sets(sets, size)) <= hitting


def test_a_dependent_column_is_given_in_terms_of_earlier_ones():
    rows = [(1, a, 2 * a, b, 3 - a + 2 * b) for a, b in itertools.product(range(3), repeat=2)]
    assert list(dependencies(rows, 5)) == [(2, [0, 2]), (4, [3, -1, 0, 2])]


def test_written_lemmas_prove_the_spec_without_inference(lock_server):
    assert not prove(lock_server, infer=False, properties="mutex")
    saved = lock_server.with_name("lock_server_lemmas.py")
    inferred = prove(lock_server, write_lemmas=saved)
    assert inferred and {each.kind for each in inferred.lemmas} == {"inferred"}
    again = prove(lock_server, infer=False)
    assert again and verdicts(again) == verdicts(inferred) and again.inference is None
    assert {each.note for each in again.obligations} == {None}  # so the advice is right
    assert check(lock_server, lemmas=True)
    assert not prove(lock_server, lemmas=False, infer=False)


def test_inference_builds_on_written_lemmas_and_keeps_them(tmp_path):
    parts = {"node": "y: int = 0\nz: int = 0", "step": "self.x, self.y = self.y, self.z"}
    mine = "@lemma\ndef no_y(p: Peer):\n    return p.y * p.y == 0  # my own words\n"
    saved = tmp_path / "demo_lemmas.py"
    proof = attempt(tmp_path, ZERO, lemmas=mine, settings={"write_lemmas": saved}, **parts)
    assert proof and sorted(each.kind for each in proof.lemmas) == ["inferred", "lemma"]
    assert mine in saved.read_text() and prove(tmp_path / "demo.py", infer=False)


def test_written_lemmas_load_whatever_the_names_are(tmp_path):
    top = "from enum import Enum\nMode = Enum('a mode', ['a-b', 'class', 'c'])\nA, B, C = Mode"
    step = "if self.mode is B:\n    self.x = 1\nself.mode = C"
    spec = f"@invariant\ndef claim(self):\n    return {ZERO}"
    path = write_spec(tmp_path, top=top, node="mode: Mode = A", step=step, spec=spec)
    path = path.rename(tmp_path / "my-demo.py")
    assert prove(path, write_lemmas=tmp_path / "my-demo_lemmas.py")
    assert prove(path, infer=False)


def test_a_variable_does_not_hide_a_class_in_lower_case(tmp_path):
    node = "@on\ndef hear(self, msg: note):\n    self.x = msg.n"
    parts = {"top": "class note(Message):\n    n: int", "spec": "turns: Budget = budget(1)"}
    step = "self.spec.turns.spend()\nself.send(self.id, note(0))"
    saved = {"write_lemmas": tmp_path / "demo_lemmas.py"}
    assert attempt(tmp_path, ZERO, node=node, step=step, settings=saved, **parts)
    assert prove(tmp_path / "demo.py", infer=False)


def test_written_lemmas_leave_the_meaning_of_the_users_code(tmp_path):
    saved = tmp_path / "demo_lemmas.py"
    saved.write_bytes(
        b"# coding: latin-1\nfrom checker import lemma\nfrom demo import Peer; E = (\n'\xe9')\n"
        b"def peer_y(p): return E == '\\xe9'\n@lemma\ndef mine(p: Peer): return peer_y(p)\n"
    )
    assert attempt(tmp_path, ZERO, settings={"write_lemmas": saved}, **COPIES)
    again = prove(tmp_path / "demo.py", infer=False)
    assert again and verdicts(again)["mine"] == "holds"


def test_lemmas_that_would_not_load_are_not_written(tmp_path):
    saved = tmp_path / "demo_lemmas.py"
    with pytest.raises(SpecError, match="use the name Demo, which means something else"):
        attempt(tmp_path, ZERO, lemmas="Demo = 1\n", settings={"write_lemmas": saved}, **COPIES)
    assert saved.read_text().endswith("Demo = 1\n")


def test_writing_lemmas_overwrites_no_other_code(tmp_path):
    other = tmp_path / "other.py"
    other.write_text("work = 1\n")
    for target in other, tmp_path / "demo.py":
        with pytest.raises(SpecError, match="Python source, which is never replaced"):
            attempt(tmp_path, ZERO, settings={"write_lemmas": target}, **COPIES)
    assert other.read_text() == "work = 1\n"


def test_a_counter_gets_an_equation():
    proof = prove("central-mutex", lemmas=False)
    assert proof and "return spec.excess == " in " ".join(proof.inference.source.split()).replace(
        "( ", ""
    )


def test_houdini_has_the_last_word(tmp_path, monkeypatch):
    monkeypatch.setattr(BoundedProver, "ask", lambda *_: "unsat")
    proof = attempt(tmp_path, "all(p.x < 500 for p in self.peers)", step="self.x = self.id.index")
    assert verdicts(proof)["claim"] == "inconclusive" and proof.inference.ending == "Z3 gave up"


def test_no_proof_shows_what_was_proved_and_one_counterexample(tmp_path):
    spec = "@invariant\ndef no_z(self):\n    return all(p.z == 0 for p in self.peers)"
    node = "y: int = 0\nz: int = 0\n@action\ndef copy(self):\n    self.z = self.y"
    proof = attempt(tmp_path, spec=spec, node=node, **STEPS_OF_TWO)
    assert (verdicts(proof)["no_z"], verdicts(proof)["claim"]) == ("holds", "inconclusive")
    assert proof.reason == "claim is not proved; inference: no proof in these families"
    text = to_text(proof)
    assert text.count("Counterexample to induction") == 1 and "no candidate lemma excludes" in text
    assert "The lemmas that were inferred and proved" in text and "peer.y" in text
    data = to_json(proof)["inference"]
    assert data["counterexample"]["failure"]["step"]["name"] == "go"


def test_out_of_time_is_told_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(course, "_INFERENCE_SECONDS", 1e-9)
    proof = attempt(tmp_path, ZERO, **COPIES)
    assert proof.reason == "claim is not proved; inference: out of time"
    assert "Give it more with --timeout" in to_text(proof)


def test_a_false_property_gets_the_explorers_run_and_no_inference(lock_server):
    proof = prove(lock_server, bug="stays-free")
    assert proof.verdict == "violated" and proof.inference is None


def test_progress_is_reported(lock_server):
    tasks = []
    assert prove(lock_server, progress=lambda progress: tasks.append(progress.task))
    assert tasks and all(tasks)


@pytest.mark.parametrize(
    ("node", "step", "claim"),
    [
        (
            "best: int | None = None\nis_set: bool = False\nlast: int = 0",
            "self.best, self.is_set = 1, True\nself.last = self.best if self.x else 0",
            "all(p.last is not None for p in self.peers)",
        ),
        (
            "mode: Literal['on', 'off'] = 'off'\nother: Literal['on', 'off'] = 'on'",
            "self.mode, self.other = self.other, self.mode\n"
            "self.x = self.mode != 'on' and self.mode != 'off'",
            "not any(p.x for p in self.peers)",
        ),
        (
            "spare: int | None = None\nrow: list[int] = [0]",
            "self.x = self.row[0] + 1 if self.row else 0\nif self.spare in self.row:\n"
            "    self.row = [self.spare]",
            "True",
        ),
    ],
)
def test_declared_types_are_facts_once_proved(tmp_path, node, step, claim):
    top = "from typing import Literal"
    assert attempt(tmp_path, claim, top=top, node=node, step=step, settings=GIVEN)


def test_a_declared_type_that_is_wrong_is_no_fact(tmp_path):
    step = "self.x = None if self.id.index > 40 else 1"
    proof = attempt(tmp_path, "all(p.x is not None for p in self.peers)", step=step, settings=GIVEN)
    assert verdicts(proof)["claim"] == "inconclusive" and not proof.lemmas


def test_a_named_property_shows_only_what_blocks_it(tmp_path):
    lemmas = """
        @lemma
        def beside(p: Peer): return p.w == 0
        @lemma
        def no_y(p: Peer): return p.y == 0
    """
    node = "y: int = 0\nz: int = 0\nw: int = 0\nv: int = 0"
    step = "self.x, self.y, self.w = self.y, self.z, self.v"
    settings = {**GIVEN, "properties": "claim"}
    proof = attempt(tmp_path, ZERO, node=node, step=step, lemmas=lemmas, settings=settings)
    assert proof.blocking == ("claim", "no_y")
    assert "breaks no_y" in to_text(proof) and "breaks beside" not in to_text(proof)


def test_every_refusal_is_shown(tmp_path):
    node = "@action\ndef halve(self):\n    self.x = int(self.x / 2)"
    proof = attempt(tmp_path, node=node, step="with open('f'):\n    pass")
    assert len(proof.refusals) == 2 and all(each in to_text(proof) for each in proof.refusals)


def test_the_flags(lock_server):
    flags = "--seed=7", "--threads=1", "--max-memory=8GB", "--no-lemmas", "--json"
    data = json.loads(cli("prove", lock_server, *flags).stdout)
    assert (data["verdict"], data["seed"], data["inference"]["ending"]) == ("holds", 7, "proved")
    assert prove(lock_server, max_memory="1MB").reason == "the memory limit of 1 MB was reached"
    with pytest.raises(SpecError, match="not both"):
        prove(lock_server, lemmas=False, lemma_file="x.py")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", INFERRED)
def test_it_is_proved_without_lemmas(name, seed):
    spec, properties = INFERRED[name]
    assert prove(spec, properties=properties, lemmas=False, seed=seed, timeout=300)


@pytest.mark.slow
@pytest.mark.soundness
@pytest.mark.parametrize("path", sorted(PROVABLE.glob("*.py")), ids=lambda path: path.stem)
def test_inference_alone_proves_no_bug(path, monkeypatch):
    """Without the explorer and the random runs, only Houdini is left to refuse a false property."""
    for name in "violation", "elsewhere":
        monkeypatch.setattr(course.RunFinder, name, lambda *_: None)
    monkeypatch.setattr(course.Proposer, "_check_runs", lambda _: None)
    monkeypatch.setattr(course, "_INFERENCE_SECONDS", 2)
    (bug,) = bugs_of(load_spec(path))
    proof = prove(path, bug=bug, attempts=1, solver_timeout=1)
    assert proof.verdict == "inconclusive" and " not proved" in proof.reason


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "bug"), [(name, bug) for name in LIBRARY for bug in bugs_of(load_spec(name))]
)
def test_no_property_that_a_library_bug_breaks_is_proved(name, bug):
    found = check(name, bug=bug, timeout=60)
    broken = {each.name for each in found.properties if each.verdict == "violated"}
    proof = prove(name, bug=bug, timeout=15)
    assert not [x.name for x in proof.properties if x.name in broken and x.verdict == "holds"]
