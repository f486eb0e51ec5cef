"""Runs of the library's specs, written as traces, whole and damaged."""

import copy
import json
from dataclasses import fields, replace
from random import Random

import pytest

from checker import check, verify
from checker.catalog import catalog
from checker.language.declare import SAFETY
from checker.language.network import NETWORKS
from checker.language.show import in_order
from checker.language.system import System
from checker.loader import load_spec
from checker.runs.json_values import json_value
from checker.runs.run import describe_run, step_of
from checker.semantics.runner import Runner
from checker.semantics.states import initial_states, transitions
from checker.semantics.steps import Steps
from checker.specs import LIBRARY
from checker.verifier.formats.native import writer
from tests.verifier.logs import by_node, continued, interleaved, judge, random_run, save, without

BUGS = [(entry.name, bug.name) for entry in catalog() for bug in entry.bugs]
QUICK = {(entry.name, entry.bugs[0].name) for entry in catalog()}
QUICK -= {("paxos-progress", "duel"), ("voting-mutex", "resets"), ("chord-ring", "original")}
QUICK -= {("raft-refinement", "forget-vote"), ("abd", "no-write-back")}
# These have no joint step, so real programs can log them a node at a time.
DISTRIBUTED = ["paxos", "causal-multicast", "ricart-agrawala", "central-mutex", "token-ring"]
DISTRIBUTED += ["lamport-mutex", "total-order-multicast"]
GUARD = [pytest.mark.slow, pytest.mark.soundness]
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))]


@pytest.mark.parametrize(
    ("name", "bug"), [pytest.param(*x, marks=[pytest.mark.slow] * (x not in QUICK)) for x in BUGS]
)
def test_a_counterexample_is_violated_on_the_same_property(name, bug, tmp_path):
    broken = check(name, bug=bug, trace=tmp_path / "run.jsonl").counterexample.property
    verdicts = {each.name: each.verdict for each in verify(tmp_path / "run.jsonl").properties}
    assert (verdicts[broken], verdicts["conformance"]) == ("violated", "holds")


@pytest.mark.parametrize(
    ("name", "bug"), [pytest.param(*x, marks=[] if x in QUICK else GUARD) for x in BUGS]
)
def test_a_counterexample_is_violated_with_no_order_and_after_it_has_passed(name, bug, tmp_path):
    found = check(name, bug=bug).counterexample
    system = System(load_spec(name), bug=bug)
    claims = system.select([found.property])
    if claims[0].method.kind not in SAFETY:
        pytest.skip("only a safety property has a bad state that can pass")
    steps = Steps(Runner(system))
    start, path = replayed(steps, found)
    endings = (
        continued(steps, path[-1].target if path else start, Random(x), 8) for x in range(20)
    )
    ending = min(endings, key=lambda more: bool(more) and is_broken(steps, claims, path + more))
    lines = writer.lines(system, describe_run(system, start, path + ending))
    files = by_node(tmp_path, writer.header(system, name), without(lines, "order"), 0)
    verdicts = {x.name: x.verdict for x in verify(files, properties=found.property).properties}
    assert (verdicts[found.property], verdicts["conformance"]) == ("violated", "holds")


def replayed(steps, story):
    """The start and the transitions of a story that was told of another system."""
    system = steps.system
    start = next(
        x
        for x in initial_states(steps)
        if text(describe_run(system, x, []).initial) == text(story.initial)
    )
    state, path = start, []
    for step in story.steps:
        ways = (x for x in transitions(steps, state) if x.target and x.label.name == step.name)
        path.append(next(x for x in ways if text(step_of(system, state, x)) == text(step)))
        state = path[-1].target
    return start, path


def text(value):
    """The same for equal steps of two systems, whose ids are different objects."""
    return plain(
        value if isinstance(value, tuple) else replace(value, code=(), consults=(), marks=())
    )


def plain(value):
    """A value as JSON with its dicts sorted, since a search stores no order that nothing reads."""
    if isinstance(value, dict):
        value = {key: value[key] for key in in_order(value)}
    return json_value(
        value, plain, lambda x: [type(x).__name__, *(plain(getattr(x, y.name)) for y in fields(x))]
    )


def is_broken(steps, claims, path):
    """Whether the run still breaks a claim at its end."""
    before = path[-2].target if path[1:] else None
    return any(
        steps.runner.evaluate(claim, path[-1].target, before) is not True for claim in claims
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", LIBRARY)
def test_a_run_holds_however_its_lines_are_arranged(name, seed, tmp_path):
    header, lines = random_run(name, seed)
    assert judge(tmp_path, [header, *interleaved(lines, seed)])
    bare = without(lines, "order", "seq")
    assert verify(by_node(tmp_path, header, bare, seed))
    assert judge(tmp_path, [header, *interleaved(bare, seed)])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("network", list(NETWORKS))
def test_a_run_with_faults_holds(network, seed, tmp_path):
    faults = {"loss": 2, "crashes": 2, "retries": 2, "partitions": seed % 2}
    header, lines = random_run("paxos", seed, 50, network=network, **faults)
    assert judge(tmp_path, [header, *lines])
    if not faults["partitions"]:  # a loss is never seen, nor is a budget
        seen = [line for line in without(lines, "order", "seq") if line["event"] != "lose"]
        assert judge(tmp_path, seen, spec="paxos", network=network, acceptors=3, proposers=2)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", DISTRIBUTED)
def test_a_run_holds_with_little_logged(name, seed, tmp_path):
    header, lines = random_run(name, seed)
    del header["unlogged"]
    mail = without([x for x in lines if x["event"] in ("send", "receive")], "order", "seq")
    assert judge(tmp_path, [header, *without(mail, "fields", "choices")])
    assert judge(tmp_path, [header, *without(mail, "id")])
    types = [x | {"message": x["message"]["type"]} for x in mail]
    assert judge(tmp_path, [header, *types])


def test_messages_that_are_never_logged_are_inferred(tmp_path):
    _, lines = random_run("paxos", 3, 60)
    kept = [x for x in lines if x.get("message", {}).get("type") not in ("Prepare", "Promise")]
    result = judge(tmp_path, without(kept, "order", "seq", "fields"), spec="paxos", proposers=2)
    assert result and result.unlogged["on_promise"] >= 2


def changed(value):
    if isinstance(value, bool):
        return not value
    return value + 100 if isinstance(value, int) else None


def damages(lines):
    """The number of a line, and the lines with one number or truth changed in that one."""
    for at, line in enumerate(lines):
        for key in "fields", "message":
            for name, value in line.get(key, {}).items():
                if changed(value) is not None:
                    damaged = copy.deepcopy(lines)
                    damaged[at][key][name] = changed(value)
                    yield at, damaged


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ["paxos", "ricart-agrawala", "token-ring", "chord-lookup"])
def test_a_changed_value_is_caught_at_its_line(name, seed, tmp_path):
    header, lines = random_run(name, seed)
    cases = list(damages(without(lines, "order")))
    assert cases
    for at, damaged in cases:
        result = judge(tmp_path, [header, *damaged])
        assert (result.verdict, result.findings[0].line) == ("violated", at + 2), damaged[at]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ["paxos", "ricart-agrawala", "central-mutex", "causal-multicast"])
def test_a_dropped_line_is_not_blamed_on_the_program(name, seed, tmp_path):
    header, lines = random_run(name, seed, 20)
    for at in range(len(lines)):
        left = without(lines[:at] + lines[at + 1 :], "order")
        assert judge(tmp_path, [header, *left]).verdict != "violated", lines[at]
        result = judge(tmp_path, [header, *without(left, "seq")])
        assert result.verdict != "violated", lines[at]
        assert result or "incomplete" in json.dumps(
            [(x.message, x.details) for x in result.findings]
        )


def test_a_trace_cannot_choose_code_to_run(tmp_path):
    spec = tmp_path / "mine.py"
    spec.write_text("raise SystemExit('it ran')")
    with pytest.raises(Exception, match="Name its file with --spec"):
        verify(save(tmp_path, [{"format": 1, "spec": str(spec)}]))
