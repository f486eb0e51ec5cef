"""The part of a false property that a report names, and the values that it shows."""

import json
import textwrap
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from checker import check, prove, simulate, to_html, to_json, to_text, verify
from checker.language.system import System
from checker.loader import load_spec
from checker.semantics import instrument
from checker.semantics.conjuncts import diagnose, statements
from checker.semantics.runner import Runner
from checker.semantics.states import initial_states
from checker.semantics.steps import Steps
from tests.support import write_spec

FIELDS = """
a: int = 1
b: int = 2
log: list[int] = [3, 4, 5]
def is_small(self, n): return n >= 0 and n < 4
def __is_big(self, n): return n >= 0 and n > 9
@property
def is_sorted(self): return all(x > y for x, y in zip(self.log, self.log[1:]))
"""
TOP = """
ORDER = []
def seen(n): ORDER.append(n); return n
def below(x, limit=3): return x >= 0 and x < limit
positive = lambda x: x != 0 and x > 0
def wrapped(method):
    def wrapper(*arguments): return method(*arguments)
    return wrapper
"""
TYPED = """
y: int = 0
@action
def up(self) -> None:
    self.require(self.x < 4)
    self.x += 1
    self.y += 3
@invariant
def typed(self) -> bool:
    return (self.x >= 0
        and self.y >= 0
        and all(k + k != self.x for k in range(1, 5)))
"""


def loaded(folder, body, decorator=""):
    body = textwrap.indent(textwrap.dedent(body), "    ")
    node = f"{FIELDS}@invariant\n{decorator}\ndef claim(self):\n{body}"
    system = System(load_spec(write_spec(folder, top=TOP, node=node)), {})
    runner = Runner(system)
    return runner, system.select(["claim"])[0], next(initial_states(Steps(runner))), None


def said(*arguments):
    """What a report says, without the places."""
    found = statements(diagnose(*arguments).conjuncts)
    return [">" * each.depth + str(each).partition(": ")[2] for each in found]


CASES = {
    "return self.a > 0 and self.b > 2 and 1 / 0": ["self.b > 2 is false, with self.b = 2."],
    "return 0 <= self.a < 1 < self.b": ["self.a < 1 is false, with self.a = 1."],
    "return all(all(i + j < 7 for j in self.log) for i, _ in [(1, 0), (3, 0), (4, 0)])": [
        "i + j < 7 is false, with i = 3, j = 4, i + j = 7."
    ],
    "return all([n != 4 for n in self.log])": ["n != 4 is false, with n = 4."],
    "return all([self.a > 0, self.a > 1, self.b > 5])": ["self.a > 1 is false, with self.a = 1."],
    "return not any(n > 3 for n in self.log)": ["n > 3 is true, with n = 4."],
    "return self.a and any(n == self.b for n in self.log)": [
        "any(n == self.b for n in self.log) is false, with self.b = 2, self.log = [3, 4, 5]."
    ],
    "return all(any(n == self.a for n in ns) for ns in ([1], []))": [
        "any(n == self.a for n in ns) is false, with ns = []."
    ],
    "all = lambda items: sum(items) > 9\nreturn all(n > 3 for n in self.log)": [
        "all(n > 3 for n in self.log) is false, with self.log = [3, 4, 5].",
        ">sum(items) > 9 is false, with sum(items) = 2.",
    ],
    "return all(p.a > 1 or because('no') for p in self.spec.peers)": [
        "p.a > 1 is false, with p = peer 0, p.a = 1."
    ],
    "return self.a != 1 or all(n < 5 for n in self.log)": [
        "self.a != 1 or all(n < 5 for n in self.log) is false, with self.a = 1.",
        ">n < 5 is false, with n = 5.",
    ],
    "return self.a > 1 if self.b else self.b > 1": ["self.a > 1 is false, with self.a = 1."],
    "return (n := self.a + 1) > 0 and n > 2": ["n > 2 is false, with n = 2."],
    "return all(self.is_small(n) for n in self.log)": [
        "self.is_small(n) is false, with n = 4.",
        ">n < 4 is false.",
    ],
    "return self.__is_big(1)": ["self.__is_big(1) is false.", ">n > 9 is false, with n = 1."],
    "return self.is_sorted": ["self.is_sorted is false.", ">x > y is false, with x = 3, y = 4."],
    "return below(7)": ["below(7) is false.", ">x < limit is false, with x = 7, limit = 3."],
    "return positive(-1)": ["positive(-1) is false.", ">x > 0 is false, with x = -1."],
    "def ok(n): return n and n < self.a\nreturn ok(2)": [
        "ok(2) is false.",
        ">n < self.a is false, with n = 2, self.a = 1.",
    ],
    "for n in self.log:\n if n < 4: continue\n if n % 2: return False\nreturn True": [
        "n % 2 is true, with n = 5, n % 2 = 1."
    ],
    "if self.a > 1: return True\nif self.b > 2: return True\nreturn False": [
        "self.a > 1 is false, with self.a = 1.",
        "self.b > 2 is false, with self.b = 2.",
    ],
    "for n in self.log:\n if n > 9: return True\nreturn False": ["return False is reached."],
    "try: return self.log[7] > 0\nexcept IndexError: return self.a > 1": [
        "self.a > 1 is false, with self.a = 1."
    ],
    "ns = [1]\nok = len(ns) > 1\nns.append(2)\nreturn ok": [
        "len(ns) > 1 is false, with len(ns) = 1, ns = [1]."
    ],
    "ok = True\nfor n in self.log: ok = ok and n != 4\nreturn ok": ["ok is false."],
    "return bool(self.a and self.b > 2)": ["self.b > 2 is false, with self.b = 2."],
    "return (self.a > 1\n or self.b > 2)": [
        "self.a > 1 or self.b > 2 is false, with self.a = 1, self.b = 2."
    ],
    "return (self.a > 1  # or\n or self.b > 2)": [
        "self.a > 1 or self.b > 2 is false, with self.a = 1, self.b = 2."
    ],
    "return self.a > 1": [],
    "'Its docstring.'\nreturn not self.log or because('It is not empty.')": [],
    "return False": [],
}


@pytest.mark.parametrize("body", CASES)
def test_the_part_that_failed(tmp_path, body):
    assert said(*loaded(tmp_path, body)) == CASES[body]


def test_the_wrapper_of_a_decorator_is_left_out(tmp_path):
    arguments = loaded(tmp_path, "return self.a > 0 and self.b > 2", "@wrapped")
    assert said(*arguments) == ["self.b > 2 is false, with self.b = 2."]


formulas = st.recursive(
    st.builds("seen({}) < seen({}) <= seen(self.b)".format, st.integers(0, 2), st.integers(1, 3)),
    lambda inner: st.one_of(
        st.builds(form.format, inner, inner, inner)
        for form in [
            "(not {})",
            "({} and {})",
            "({} or {})",
            "({} if {} else {})",
            "all(seen(n) > 3 or {} for n in self.log)",
            "any([seen(n) > 3 and {} for n in self.log])",
        ]
    ),
    max_leaves=6,
)


@settings(max_examples=25)
@given(formulas)
def test_each_part_has_the_value_that_is_said_and_runs_in_python_s_order(tmp_path_factory, formula):
    body = f"assert self.a\nreturn ({formula}) and not ({formula})"
    runner, prop, state, _ = arguments = loaded(tmp_path_factory.mktemp("spec"), body)
    scope = prop.method.function.__globals__
    runner.evaluate(prop, state)
    once = list(scope["ORDER"])
    parts = [(each, {}) for each in diagnose(*arguments).conjuncts]
    assert parts and scope["ORDER"] == once * 3
    node = type("Node", (), {"b": 2, "log": [3, 4, 5]})
    for each, outer in parts:
        names = scope | {"self": node} | (bound := outer | each["bound"])
        assert bool(eval(each["source"], names)) is each["value"]
        assert all(eval(text, names) == value for text, value in each["operands"].items())
        parts += [(part, bound) for part in each["parts"]]


def test_nothing_is_said_of_a_file_that_has_changed_or_is_gone(tmp_path):
    arguments = loaded(tmp_path, "return self.a > 0 and self.b > 2")
    path = Path(arguments[1].method.location.file)
    assert said(*arguments)
    path.write_text(path.read_text().replace("self.b > 2", "self.b > 22"))
    assert not said(*arguments)
    path.unlink()
    assert not said(*arguments)


def test_nothing_is_said_of_an_evaluation_that_is_too_long(tmp_path, monkeypatch):
    monkeypatch.setattr(instrument, "_MOST_RECORDS", 100)
    assert not said(*loaded(tmp_path, "return all(n < 99 for n in range(100))"))


def test_every_form_of_report_names_the_conjunct(tmp_path):
    path = write_spec(tmp_path, node=TYPED)
    line = next(n for n, text in enumerate(path.read_text().splitlines(), 1) if "k + k" in text)
    result = check(path)
    text = f"demo.py:{line}: k + k != self.x is false\n    k = 1\n    k + k = 2\n    self.x = 2\n"
    assert text in to_text(result) and text in to_text(simulate(path, runs=1))
    assert "k + k != self.x" in to_html(result).partition("The part that failed")[2][:400]
    assert json.loads(json.dumps(to_json(result)))["counterexample"]["conjuncts"] == [
        {
            "file": str(path),
            "line": line,
            "source": "k + k != self.x",
            "value": False,
            "bound": {"k": 1},
            "operands": {"k + k": 2, "self.x": 2},
            "parts": [],
        }
    ]


def test_a_counterexample_to_induction_names_the_conjunct_of_a_lemma(tmp_path):
    node = """
    @action
    def go(self): self.x = 3 if self.x == 1 else 0
    @lemma
    def odd(self): return self.x >= 0 and self.x != 3
    """
    proof = prove(write_spec(tmp_path, node=node), properties="odd", infer=False)
    assert "self.x != 3 is false\n    self.x = 3\n" in to_text(proof)


def test_a_finding_in_a_log_names_the_conjunct(tmp_path):
    path, trace = write_spec(tmp_path, node=TYPED), tmp_path / "run.jsonl"
    assert not check(path, trace=trace)
    (found,) = verify(trace, spec=path).findings
    assert found.details[0].endswith("k + k != self.x is false, with k = 1, k + k = 2, self.x = 2.")


def test_a_step_property_and_a_proper_end_name_their_conjuncts(tmp_path):
    node = """
    @step_property
    def falls(self, before): return self.x >= 0 and self.x <= before.x
    @proper_end
    def is_done(self): return self.x >= 0 and self.x == 2
    """
    path = write_spec(tmp_path, node=node, step="self.require(not self.x); self.x = 1")
    for name, operands in ("falls", {"self.x": 1, "before.x": 0}), ("no_deadlock", {"self.x": 1}):
        (found,) = check(path, properties=name).counterexample.conjuncts
        assert found["operands"] == operands


def test_what_the_conjunct_used_comes_first_and_huge_values_keep_what_matters(tmp_path):
    spec = """
    old: list[int] = shared(list(range(3000)))
    new: list[int] = shared(list(range(3000)))
    @action
    def spoil(self): self.new[1234] = -1
    @invariant
    def same(self): return all(p.x == 0 for p in self.peers) and self.old == self.new
    """
    text = to_text(check(write_spec(tmp_path, spec=spec), peers=25))
    part, _, reads = " ".join(text.split()).partition("What same read: ")
    assert reads.startswith("shared old = [0, 1,") and "and 7 more" in reads
    assert part.count("..., -1, ...") == 2 and "..., -1, ..." in reads and "..., 1234, ..." in reads
    assert len(text) < 5_000 and max(map(len, text.partition("failed:")[2].splitlines())) <= 100
