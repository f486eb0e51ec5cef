"""The audits need source. They find it in a notebook, and without it nothing holds."""

import ast
import linecache
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

from checker import SpecError, check, prove
from checker.loader import load_spec
from tests.support import refusal, write_spec

PAIRS = """
@invariant
def near(self): return all(a.x + b.x < 3 for a, b in itertools.product(self.peers, self.peers))
"""


def in_notebook(path, monkeypatch):
    """IPython registers a cell's text, and compiles each of its statements alone."""
    text, name, module = path.read_text(), f"<cell {path}>", types.ModuleType("notebook")
    monkeypatch.setitem(linecache.cache, name, (len(text), None, text.splitlines(True), name))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for statement in ast.parse(text).body:
        exec(compile(ast.Module([statement], []), name, "exec"), vars(module))
    return module.Demo


def test_a_notebook_gets_symmetry_and_proofs(tmp_path, monkeypatch):
    path = write_spec(tmp_path, top="import itertools", step="self.x = 1", spec=PAIRS)
    spec = in_notebook(path, monkeypatch)
    assert check(spec, peers=4).states == 5
    assert "source" not in (prove(spec).reason or "")


def test_a_notebook_gets_the_audit_of_sets(tmp_path, monkeypatch):
    step = "self.x = next(itertools.chain({1, 2, 3}))"
    with pytest.raises(SpecError, match="order of a set"):
        check(in_notebook(write_spec(tmp_path, top="import itertools", step=step), monkeypatch))


def test_a_constant_from_another_cell_is_audited(tmp_path, monkeypatch):
    spec = in_notebook(write_spec(tmp_path, step="self.x = PICK"), monkeypatch)
    scope = vars(sys.modules["notebook"])
    scope["_ih"] = []

    def run(cell):
        scope["_ih"].append(cell)
        exec(cell, scope)

    run("PICK = list({'a', 'b'})")
    with pytest.raises(SpecError, match="order of a set"):
        check(spec)
    run("PICK = sorted({'a', 'b'})")
    assert check(spec)


@pytest.mark.parametrize("file", ["<string>", "<stdin>", "gone.py"])
def test_without_source_nothing_holds_but_a_violation_is_shown(file, tmp_path):
    def verdict(spec):
        scope = {}
        text = write_spec(tmp_path, step="self.x = 1", spec=spec).read_text()
        exec(compile(text, file, "exec"), scope)
        return check(scope["Demo"])

    assert verdict("").verdict == "inconclusive" and "source is missing" in verdict("").reason
    assert verdict("@invariant\ndef still(self): return not self.peers[0].x").verdict == "violated"


def test_a_file_that_was_edited_after_loading_is_no_source(tmp_path):
    spec = load_spec(write_spec(tmp_path, step="self.x = 1"))
    write_spec(tmp_path, step="self.x = 22")
    assert check(spec).verdict == "inconclusive"


def test_code_from_text_is_a_doubt(tmp_path):
    assert "uses eval" in check(write_spec(tmp_path, step="self.x = eval('1')")).reason


def test_a_function_that_only_a_call_reveals_is_audited(tmp_path):
    (tmp_path / "far.py").write_text("def pick(): return {'a', 'b'}.pop()")
    top = "import sys, far\ndel far"
    path = write_spec(tmp_path, top=top, step="self.x = sys.modules['far'].pick()")
    with pytest.raises(SpecError, match="order of a set"):
        check(path)


def test_checks_in_threads_do_not_disturb_each_other(tmp_path):
    bad = write_spec(tmp_path, step="self.x = {'a', 'b'}.pop()")
    with ThreadPoolExecutor(4) as pool:
        results = [pool.submit(check, "paxos", threads=1, max_memory="8GB") for _ in range(3)]
        errors = list(pool.map(refusal, [bad] * 6))
    assert {(x.result().verdict, x.result().states) for x in results} == {("holds", 393)}
    assert all("order of a set" in each.message for each in errors)
