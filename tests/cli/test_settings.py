"""A setting can have any name, and no option of ours is taken for it, or it for an option."""

import inspect
import json
import shlex

import pytest
from hypothesis import find

from checker import SpecError, check, prove, simulate, state_graph, verify
from checker.cli import main
from checker.testing import (
    assert_fixed,
    assert_holds,
    assert_implements,
    assert_replays,
    assert_violated,
    runs,
)
from tests.support import refusal, write_spec

OPTIONS = [*main.CHECK_OPTIONS, *main.PROVE_OPTIONS, *main.SIMULATE_OPTIONS]
FLAGS = {x for each in [*OPTIONS, *main.verify_command.params] for x in each.opts if "--" in x}
CALLS = check, prove, simulate, verify, state_graph, runs, assert_implements, assert_fixed
NO_NAMES = "--invariant", "--from"  # a decorator, and a keyword
NAMES = sorted(
    {each[2:].replace("-", "_") for each in FLAGS if each not in NO_NAMES}
    | {name for call in CALLS for name in inspect.signature(call).parameters}
    | {"help", "N", "n", "no_recovery", "context", "words", "as_json", "_spec", "setting_0"}
)
STEP = "self.require(self.x < 2)\nself.x += 1"
SMALL = "@invariant\ndef small(self):\n    return self.x < self.spec.{}"


def spec_with(folder, settings, **parts):
    return write_spec(folder, spec="\n".join(settings), step=STEP, **parts)


@pytest.fixture
def crowded(tmp_path):
    """It has a setting for every name that we use. `small` holds if `timeout` is above 2."""
    return spec_with(tmp_path, [f"{x}: int = 3" for x in NAMES], node=SMALL.format("timeout"))


@pytest.fixture
def run(capsys):
    def run(*arguments):
        words = [word for each in arguments for word in shlex.split(str(each))]
        return main.run(main.commands, words), *capsys.readouterr()

    return run


def parameters(outcome):
    return json.loads(outcome[1])["model"]["parameters"]


def test_every_command_sets_every_name(crowded, run, tmp_path):
    values = {name: at + 4 for at, name in enumerate(NAMES)} | {"timeout": 2}
    sets, trace = [f"--set {x}={y}" for x, y in values.items()], tmp_path / "run.jsonl"
    checked = run("check", crowded, *sets, "--json --trace", trace, "--dot", tmp_path / "a.dot")
    assert (checked[0], parameters(checked), checked[2]) == (1, values, "")
    assert values.items() <= json.loads(trace.read_text().splitlines()[0])["settings"].items()
    status, out, _ = run("simulate", crowded, *sets, "--json --runs 2 --seed 1")
    assert (status, json.loads(out)["points"][0]["model"]["parameters"]) == (1, values)
    assert run("prove", crowded, *sets, "--seed 1")[0] == 1
    assert run("prove", crowded, "--set timeout=3 --seed 1 --unset seed")[0] == 0
    assert run("verify", trace, "--spec", crowded)[0] == 1
    assert run("verify", trace, "--spec", crowded, *(f"--set {x}=7" for x in NAMES))[0] == 0


def test_every_call_sets_every_name(crowded, tmp_path):
    low, trace = dict.fromkeys(NAMES, 2), tmp_path / "run.jsonl"
    assert check(crowded) and check(crowded, settings=low, trace=trace).verdict == "violated"
    assert simulate(crowded, settings=low, runs=2).verdict == "violated"
    assert prove(crowded, settings=low).verdict == "violated"
    assert any(x for _, x in state_graph(crowded, settings=low).nodes(data="broken"))
    assert verify(trace, spec=crowded, settings={"timeout": 3})
    assert low.items() <= find(runs(crowded, settings=low), bool).settings.items()
    assert_holds(crowded, settings={"timeout": 4})
    assert_violated(crowded, "small", settings=low)
    assert_replays(trace, crowded)
    assert_fixed(trace, crowded, settings={"timeout": 3})
    with pytest.raises(AssertionError, match="still breaks"):
        assert_fixed(trace, crowded)


@pytest.mark.parametrize(
    ("call", "keyword"),
    [
        (check, {"timeout": 2}),
        (check, {"reduce": True}),
        (check, {"settings": None}),
        (simulate, {"seed": 0}),  # its default
        (prove, {"attempts": 2}),
        (state_graph, {"max_states": 50}),
        (runs, {"max_steps": 5}),
        (assert_holds, {"threads": 1}),
        (lambda spec, **more: assert_implements(spec, None, **more), {"examples": 5}),
    ],
)
def test_a_keyword_that_is_also_a_setting_is_refused(call, keyword, crowded):
    with pytest.raises(SpecError, match=rf'write settings={{"{next(iter(keyword))}": VALUE}}'):
        call(crowded, **keyword)


def test_a_keyword_is_ours_once_the_setting_is_named(crowded):
    assert "limit of 2 states" in check(crowded, max_states=2, settings={"max_states": ...}).reason
    swept = simulate(crowded, runs=2, sweep={"runs": [5, 6]}, settings={"sweep": ...})
    assert [(x.settings, len(x.samples)) for x in swept.points] == [
        ({"runs": 5}, 2),
        ({"runs": 6}, 2),
    ]
    assert prove(crowded, settings={"timeout": ...}).verdict != "holds"  # it stays open


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"loss": 1, "settings": {"loss": 1}}, "loss is given twice"),
        ({"settings": 3}, "settings takes a dict"),
        ({"settings": {1: 2}}, "settings takes a dict"),
        ({"settings": {"timeout": 2}}, "There is no setting timeout"),
    ],
)
def test_bad_settings_in_a_call(keywords, words):
    with pytest.raises(SpecError, match=words):
        check("paxos", **keywords)


@pytest.mark.parametrize(
    ("command", "flags", "words"),
    [
        ("check", "--checkpoint 2", "write --set checkpoint=N. For the option, add --unset"),
        ("simulate", "--seed 0", "write --set seed=N"),
        ("prove", "--verbose", "write --set verbose=N"),
        ("prove", "--search 2", "option of other commands. Write --set search=N"),
        ("check", "--no-recovery", "Write --set no_recovery=N or --set recovery=off"),
        ("check", "--set 2", "--set takes NAME=VALUE"),
        ("check", "--set timeout=x", "The setting timeout must be a whole number"),
        ("check", "--set timeuot=2", "Did you mean timeout?"),
        ("check", "--runs 1 --set runs=1", "runs is given twice"),
        ("check", "--set seed=1 --set seed=2", "seed is given twice"),
        ("check", "--runs 1 --unset runs", "runs is given twice"),
        ("simulate", "--sweep timeout=1,2 --set timeout=1 --unset sweep", "both given and swept"),
        ("verify run.jsonl --spec", "--format 2", "write --set format=N"),
        ("verify run.jsonl --spec", "--threads 2", "Write --set threads=N"),
        ("verify run.jsonl --spec", "--orders one", "write --set orders=N"),
        ("verify run.jsonl --spec", "--seed 1 --set seed=1", "seed is given twice"),
        ("verify run.jsonl --spec", "--model 1 --set model=1", "model is given twice"),
    ],
)
def test_a_flag_in_doubt_is_refused(command, flags, words, crowded, run, monkeypatch):
    monkeypatch.chdir(crowded.parent)
    crowded.with_name("run.jsonl").write_text('{"node": "peer 0", "event": "go"}\n')
    status, _, err = run(command, crowded, flags)
    assert status == 2 and words in err


def test_a_fixed_flag_keeps_its_meaning_and_says_so(crowded, run):
    outcome = run("check", crowded, "--timeout 600 --json --unset json")
    assert (outcome[0], parameters(outcome)["timeout"]) == (0, 3)
    (note,) = outcome[2].splitlines()
    assert "leaves the spec's setting timeout as it is" in note and "--set timeout=N" in note


def test_short_flags_work_wherever_they_are_free(crowded, run):
    short = {"N": 4, "n": 5, "runs": 6, "settings": 7, "properties": 8, "model": 9, "checks": 10}
    flags = [f"--{x} {y}" for x, y in short.items()]
    assert short.items() <= parameters(run("check", crowded, *flags, "--json")).items()


@pytest.mark.parametrize("name", ["N", "seed", "settings", "properties", "model", "files", "short"])
def test_verify_takes_short_flags_too(name, run, tmp_path):
    path = spec_with(tmp_path, [f"{name}: int = 1"], node=SMALL.format(name))
    run("check", path, "--trace", trace := tmp_path / "run.jsonl")
    statuses = [run("verify", trace, "--spec", path, f"--{name} {x}")[0] for x in (1, 3)]
    assert statuses == [1, 0]


@pytest.mark.parametrize(
    ("flags", "changed"),
    [
        ("", {}),
        ("--x", {"x": True}),
        ("--no-no-x", {"no_x": False}),
        ("--set x=on --set no-x=False", {"x": True, "no_x": False}),
        ("--reduce", {"reduce": True}),
        ("--no-reduce --no-json", {"json": False}),
    ],
)
def test_switches_keep_the_half_that_is_free(flags, changed, run, tmp_path):
    defaults = {"x": False, "no_x": True, "reduce": False, "json": True}
    path = spec_with(tmp_path, [f"{x}: bool = {y}" for x, y in defaults.items()])
    assert parameters(run("check", path, flags, "--json")) == defaults | changed
    for command in "check", "verify - --spec":
        assert "Write --set x=off or --set no_x=on" in run(command, path, "--no-x")[2]


def test_help_and_list_show_the_form_that_works(crowded, run, monkeypatch):
    status, out, _ = run("check", crowded, "--help")
    assert status == 0 and "--runs N" in out and "--timeout SECONDS" in out
    assert all(f"--set {name}=N" in out for name in ("timeout", "help", "set", "json", "bug"))
    assert "--set seed=N" in run("simulate", crowded, "--help")[1]
    monkeypatch.setattr("checker.catalog.LIBRARY", [str(crowded)])
    out = run("list")[1]
    assert "--set seed=" in out and "--set format=" in out and "--peers" in out


def test_a_bug_takes_both_forms(tmp_path):
    def spec(keywords):
        bottom = f'@bug(Demo, "low", {keywords})  # here\nclass Low(Peer): ...'
        parts = {"node": SMALL.format("properties"), "bottom": bottom}
        return spec_with(tmp_path, ["properties: int = 3"], **parts)

    result = check(spec('properties="small", settings={"properties": 1}, loss=1'), bug="low")
    assert [(x.name, x.verdict) for x in result.properties] == [("small", "violated")]
    assert "a setting properties too" in refusal(spec('properties="small"')).message
    assert "given twice" in refusal(spec('loss=1, settings={"loss": 1}')).message


@pytest.mark.parametrize("name", ["bug", "property", "search", "max_depth", "no_reduce", "timeout"])
def test_a_checkpoint_is_bound_to_a_setting_named_like_an_option(name, crowded, tmp_path):
    settings, folder = {"checkpoint": ..., "max_states": ...}, tmp_path / "saved"
    check(crowded, checkpoint=folder, max_states=2, settings=settings)
    with pytest.raises(SpecError, match=f"made with --set {name}=3, not 4"):
        check(crowded, checkpoint=folder, settings=settings | {name: 4})
    assert check(crowded, checkpoint=folder, settings=settings).checkpoint.resumed


def test_the_flags_that_a_proof_reports_give_its_run(run, tmp_path):
    path = spec_with(tmp_path, ["timeout: int = 3"], node=SMALL.format("timeout"))
    proof = prove(path)
    assert (
        proof.verdict == "violated"
        and run("check", path, proof.searched[-1].partition(" (")[0])[0] == 1
    )
