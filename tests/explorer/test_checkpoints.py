"""A search that is stopped and resumed must end as an unbroken one does."""

import errno
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from checker import SpecError, check, to_text
from checker.explorer.checkpoint import file, identity
from checker.language.system import System
from checker.limits.options import Options
from checker.loader import load_spec
from checker.specs.mutex import ricart_agrawala
from tests.benchmarks.rows import read_rows
from tests.cluster.servers import wait_until
from tests.support import COMMAND, both_orders, cli, kernel_search, write_spec
from tests.support.checkpoints import STORED, in_stages, summary
from tests.support.generated import blueprints, build, configurations

BEFORE_3_15 = pytest.mark.skipif(
    sys.version_info >= (3, 15), reason="stored by a Python whose dataclasses have other digests"
)
COUNTER = {"step": "self.require(self.x < 30)\nself.x += 1"}


@both_orders
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("paxos", {"loss": 1}),  # symmetry, and loss skipped
        ("paxos", {"bug": "ignore-reported-value"}),
        ("ricart-agrawala", {}),  # liveness and deadlock
        ("token-ring", {"bug": "token-loss", "nodes": 7}),
    ],
)
def test_a_search_resumes_after_each_limit(name, options, search, tmp_path):
    whole = check(name, search=search, **options)
    limits = [{"max_states": whole.states * share // 9} for share in (1, 4, 6)]
    resumed = in_stages(name, tmp_path, limits, search=search, **options)
    assert resumed.checkpoint.resumed > whole.states // 3
    assert summary(resumed) == summary(whole)
    assert f"resumed from {resumed.checkpoint.resumed:,} states" in to_text(resumed)


def resume_generated(plan, configuration, search, shares, folder):
    spec = build(plan)
    states, _, finished = kernel_search(System(spec, configuration), max_states=1500)
    assume(finished)
    limits = [{"max_states": 1 + len(states) * share // 10} for share in shares]
    for name in "never_bad", "no_bad_step", "goal":
        options = {"properties": name, "search": search, **configuration}
        resumed = in_stages(spec, folder / name, limits, **options)
        assert summary(resumed) == summary(check(spec, **options))


stages = (
    blueprints,
    configurations,
    st.sampled_from(["bfs", "dfs"]),
    st.lists(st.integers(0, 9), max_size=2).map(sorted),
)


@settings(max_examples=6)
@given(*stages)
def test_generated_specs_resume(tmp_path_factory, plan, configuration, search, shares):
    resume_generated(plan, configuration, search, shares, tmp_path_factory.mktemp("saved"))


@pytest.mark.slow
@settings(max_examples=300)
@given(*stages)
def test_many_generated_specs_resume(tmp_path_factory, plan, configuration, search, shares):
    resume_generated(plan, configuration, search, shares, tmp_path_factory.mktemp("saved"))


def test_a_depth_limit_may_change_either_way(tmp_path):
    path, folder = write_spec(tmp_path, **COUNTER), tmp_path / "saved"
    for depth in 20, 5, 19, 20, 59:
        assert "depth limit" in check(path, checkpoint=folder, max_depth=depth).reason
    assert summary(check(path, checkpoint=folder, max_depth=60)) == summary(check(path))


def test_every_kind_of_value_comes_back(tmp_path):
    top = """
        import collections, dataclasses, enum, typing

        class Colour(enum.Enum):
            RED = 1

        class Level(enum.IntFlag):
            LOW = 1
            HIGH = 2

        class Pair(typing.NamedTuple):
            a: float

        @dataclasses.dataclass
        class Box:
            item: object
    """
    step = """
        self.require(self.x < 9)
        self.x += 1
        self.all = [
            Colour.RED, Level(self.x % 4), Pair(float("nan")), Box({self.id: {1, "1", None}}),
            b"\\xff", "\\ud800\\n", -(7**9000), True, collections.deque([1.0], 3), Ping(),
            collections.defaultdict(list, a=[frozenset()]), collections.Counter("ab"),
        ]
    """
    path = write_spec(tmp_path, top=top, node="all: list = []", step=step)
    assert (
        cli("check", path, "--checkpoint", tmp_path / "saved", "--max-states", 40).returncode == 3
    )
    resumed = check(path, checkpoint=tmp_path / "saved")
    assert resumed.checkpoint.resumed and summary(resumed) == summary(check(path))


@pytest.fixture
def saved(tmp_path):
    top = "import os\nLIMIT = int(os.environ.get('LIMIT', 30))\nfrom helper import bump"
    (tmp_path / "helper.py").write_text("def bump(x):\n    return x + 1\n")
    path = write_spec(tmp_path, top=top, step="self.require(self.x < LIMIT)\nself.x = bump(self.x)")
    assert check(path, checkpoint=tmp_path / "saved", max_states=100).checkpoint.saved
    return path, tmp_path / "saved" / "checkpoint"


def expect_refusal(path, stored, words, **options):
    before = stored.read_bytes()
    with pytest.raises(SpecError, match=words) as caught:
        check(path, checkpoint=stored.parent, **options)
    assert caught.value.location.file == str(stored) and stored.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"peers": 3}, "--set peers=2, not 3"),
        ({"loss": 1}, "--set loss=0, not 1"),
        ({"search": "dfs"}, "--search bfs, not dfs"),
        ({"reduce": False}, "--no-reduce off, not on"),
    ],
)
def test_other_options_are_refused(saved, options, words):
    expect_refusal(*saved, words, **options)


def test_other_properties_are_refused(tmp_path):
    check("paxos", checkpoint=tmp_path, max_states=99, properties="agreement")
    expect_refusal("paxos", tmp_path / "checkpoint", "--property agreement, not validity")


@pytest.mark.parametrize("name", ["demo.py", "helper.py"])
def test_other_source_is_refused(saved, name):
    source = saved[0].with_name(name)
    source.write_text(source.read_text() + "\n# an edit\n")
    expect_refusal(*saved, f"the file {name} has changed")


def test_another_constant_is_refused(saved, monkeypatch):
    monkeypatch.setenv("LIMIT", "31")
    expect_refusal(*saved, "the value of LIMIT in Peer.go has changed")


HIDDEN = {
    "a module passed on": "import config\ndef f(x):\n    return x < getattr(config, 'N')",
    "a nested table": "T = {'a': [lambda x: x < N]}\ndef f(x):\n    return T['a'][0](x)",
    "a namespace": "S = types.SimpleNamespace(g=lambda x: x < N)\ndef f(x):\n    return S.g(x)",
    "a partial": "f = functools.partial(operator.gt, N)",
    "a built-in": "f = functools.partial(operator.gt if N == 30 else operator.ge, 30)",
    "a method": "class A:\n    g = lambda self, x: x < self.n\na = A()\na.n = N\nf = a.g",
    "a subclass": "class D(dict): ...\nd = D(n=N)\ndef f(x):\n    return x < d['n']",
    "an attribute": "class A:\n    MAX_ = N\ndef f(x):\n    return x < A().MAX_",
    "swapped defaults": "def f(x, a=N, b=61 - N):\n    return x < a",
    "cells": "g = [(lambda n: lambda x: x < n)(n) for n in (N, 61 - N)]\nf = lambda x: g[0](x)",
    "a library's object": "D = datetime.timedelta(N)\ndef f(x):\n    return x < D.days",
    "a cache": "@functools.cache\ndef f(x):\n    return x < N",
    "a cached property": "class A:\n    @functools.cached_property\n"
    "    def n(self): return int(os.environ['N'])\na = A()\nf = lambda x: x < a.n",
    "globals()": "f = lambda x: x < globals()['N']",
    "fairness": "f = lambda x: x < 30\nif N > 30:\n    action = lambda g, a=action: fair(a(g))",
    "a declaration": "f = lambda x: x < 30\nrole = functools.partial(role, can_crash=N > 30)",
}


@pytest.mark.parametrize("way", HIDDEN)
def test_a_constant_is_found_wherever_it_hides(way, tmp_path, monkeypatch):
    start = "import datetime, functools, operator, os, types\nN = int(os.environ['N'])\n"
    (tmp_path / "config.py").write_text(start)
    path = write_spec(
        tmp_path, top=start + HIDDEN[way], step="self.require(f(self.x))\nself.x += 1"
    )
    monkeypatch.setenv("N", "30")
    for limit in 50, 60:
        stopped = check(path, checkpoint=tmp_path / "saved", max_states=limit)
    assert stopped.checkpoint.resumed
    monkeypatch.setenv("N", "31")
    expect_refusal(path, tmp_path / "saved" / "checkpoint", "the value of")


def test_a_script_with_another_hash_seed_is_the_same_spec(tmp_path):
    top = "WEIGHTS = {key: len(key) for key in {'a', 'bb', 'ccc', 'dddd', 'e'}}"
    step = "self.require(self.x < 30)\nself.x += WEIGHTS['a']\nself.last = Ping()"
    bottom = "if __name__ == '__main__':\n    check(Demo, checkpoint='saved', max_states=50)"
    path = write_spec(tmp_path, top=top, node="last: object = None", step=step, bottom=bottom)
    first, second = (os.environ | {"PYTHONHASHSEED": seed} for seed in "12")
    subprocess.run([sys.executable, path], cwd=tmp_path, env=first, check=True)
    done = cli("check", path, "--checkpoint", "saved", cwd=tmp_path, env=second)
    assert done.returncode == 0 and "resumed from" in done.stdout


def test_a_moved_folder_and_other_line_endings_are_no_change(saved, tmp_path_factory):
    moved = shutil.copytree(saved[0].parent, tmp_path_factory.mktemp("other") / "moved")
    (moved / "demo.py").write_bytes(saved[0].read_bytes().replace(b"\n", b"\r\n"))
    assert check(moved / "demo.py", checkpoint=moved / "saved").checkpoint.resumed


def test_damage_anywhere_is_refused(saved):
    path, stored = saved
    data, dice = stored.read_bytes(), random.Random(0)
    places = [0, len(data) - 1, *dice.sample(range(31, len(data)), 10)]
    flips = [data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :] for at in places]
    for damaged in *flips, *(data[:at] for at in places), data + b"\0":
        stored.write_bytes(damaged)
        expect_refusal(path, stored, "It is damaged")
    stored.write_bytes(data.replace(b"checkpoint 4", b"checkpoint 5"))
    expect_refusal(path, stored, "format 5, and this release reads 1 to 4")


@pytest.mark.parametrize("search", ["bfs", "dfs"])
def test_a_stored_checkpoint_of_format_1_resumes(search, tmp_path):
    shutil.copy(STORED / f"{search}-1", tmp_path / "checkpoint")
    options = {"search": search, "properties": "served" if search == "bfs" else "one_token"}
    resumed = check(STORED / "relay.py", checkpoint=tmp_path, **options)
    assert resumed.checkpoint.resumed and resumed.verdict == "holds"
    assert summary(resumed) == summary(check(STORED / "relay.py", **options))


@BEFORE_3_15
@pytest.mark.parametrize("phase", ["safety", "rest"])
def test_a_stored_checkpoint_of_format_3_resumes(phase, tmp_path):
    shutil.copy(STORED / f"{phase}-3", tmp_path / "checkpoint")
    resumed = check(STORED / "quorum.py", checkpoint=tmp_path)
    assert resumed.checkpoint.resumed and resumed.safety.reductions.cleared
    assert "dead messages" in resumed.safety.reductions.rules
    assert summary(resumed)[:3] == summary(check(STORED / "quorum.py"))[:3]


def test_a_stored_checkpoint_of_format_2_resumes(tmp_path, monkeypatch):
    stored = shutil.copy(STORED / "bfs-2", tmp_path / "checkpoint")
    resumed = check(STORED / "tally.py", checkpoint=tmp_path)
    assert resumed.checkpoint.resumed and resumed.verdict == "holds"
    assert summary(resumed) == summary(check(STORED / "tally.py"))
    monkeypatch.setenv("TALLY_KEYS", "abc")
    expect_refusal(STORED / "tally.py", stored, "the environment variable TALLY_KEYS has changed")


@BEFORE_3_15
def test_a_checkpoint_resumes_after_its_library_spec_was_reworded(tmp_path, monkeypatch):
    stored = shutil.copy(STORED / "library-1", tmp_path / "checkpoint")
    with monkeypatch.context() as patch:
        patch.setattr(ricart_agrawala.Peer, "wins", ricart_agrawala.NoTieBreak.wins)
        expect_refusal("ricart-agrawala", stored, "It was made from another spec")
    with pytest.raises(SpecError, match="It was made with --set nodes=3, not 2"):
        check("ricart-agrawala", nodes=2, checkpoint=tmp_path)
    resumed = check("ricart-agrawala", checkpoint=tmp_path)
    assert resumed.checkpoint.resumed and resumed.verdict == "holds"
    assert summary(resumed) == summary(check("ricart-agrawala"))


def test_no_reworded_spec_has_been_edited_since():
    """If one has, docs/internals/architecture.md says what to do."""
    edited = {}
    for name, pairs in json.loads(identity.REWORDED.read_bytes()).items():
        spec, _, bug = name.partition(" ")
        system = System(load_spec(spec), None, bug or None)
        digest = identity.spec_digest(identity.identity(system, [], Options(), 0, ()))
        if digest not in pairs.values():
            edited[name] = digest
    assert not edited


@BEFORE_3_15
def test_a_stored_checkpoint_whose_states_hold_envelopes_resumes(tmp_path):
    shutil.copy(STORED / "envelopes-1", tmp_path / "checkpoint")
    resumed = check(STORED / "envelopes.py", checkpoint=tmp_path)
    assert resumed.checkpoint.resumed
    assert summary(resumed) == summary(check(STORED / "envelopes.py"))


def test_a_full_disk_leaves_the_last_checkpoint(saved, monkeypatch):
    path, stored = saved
    before = stored.read_bytes()

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(file.os, "fsync", full)
        stopped = check(path, checkpoint=stored.parent, max_states=300, checkpoint_interval=1e-9)
    assert "not written: No space left" in to_text(stopped) and stopped.checkpoint.saved is None
    assert stored.read_bytes() == before and not stored.with_suffix(".partial").exists()
    assert summary(check(path, checkpoint=stored.parent)) == summary(check(path))


def test_a_write_that_fails_halfway_does_not_stop_the_search(saved):
    resource = pytest.importorskip("resource")
    path, stored = saved
    before = stored.read_bytes()

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2,) * 2)

    flags = "--checkpoint", stored.parent, "--checkpoint-interval", 1e-9
    done = cli("check", path, *flags, preexec_fn=limit)
    assert (
        done.returncode == 0 and "File too large" in done.stdout and stored.read_bytes() == before
    )


def test_a_bad_folder_is_refused_before_the_search(tmp_path):
    (tmp_path / "file").touch()
    for options, words in [
        ({"checkpoint": tmp_path / "file"}, "this is a file"),
        ({"checkpoint": tmp_path / "file" / "below"}, "Cannot write there"),
        ({"checkpoint": ""}, "name of a folder"),
        ({"checkpoint_interval": 1}, "needs --checkpoint"),
        ({"checkpoint": tmp_path, "checkpoint_interval": 0}, "above 0"),
    ]:
        with pytest.raises(SpecError, match=words):
            check("paxos", **options)


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "sigterm"])
def test_a_signal_saves_even_from_a_step_that_never_ends(sign, tmp_path):
    (tmp_path / "gate.py").write_text("")
    step = f"""
        self.require(self.x < 30)
        self.x += 1
        while self.x == 20 and os.path.exists({str(tmp_path / "gate.py")!r}):
            open({str(tmp_path / "waiting")!r}, "w").close()
    """
    path, folder = write_spec(tmp_path, top="import os", step=step), tmp_path / "saved"
    command = [*COMMAND, "check", path, "--checkpoint", folder, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as running:
        wait_until((tmp_path / "waiting").exists)
        with pytest.raises(SpecError, match="Another check is using"):
            check(path, checkpoint=folder)
        running.send_signal(sign)
        stopped = json.load(running.stdout)
    (tmp_path / "gate.py").unlink()
    resumed = check(path, checkpoint=folder)
    assert (running.returncode, resumed.checkpoint.resumed) == (3, stopped["checkpoint"]["saved"])
    assert resumed.checkpoint.resumed > 50 and summary(resumed) == summary(check(path))


def test_a_second_tap_does_not_break_off_the_saving():
    code = """if True:
        import signal
        from checker.limits.interrupts import stopping_gently
        with stopping_gently():
            try:
                signal.raise_signal(signal.SIGTERM)
            except KeyboardInterrupt:
                signal.raise_signal(signal.SIGINT)
                print("saved")
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "saved\n"


@pytest.mark.slow
@both_orders
def test_twenty_kills_change_nothing(search, tmp_path):
    row = next(each for each in read_rows() if str(each) == "paxos A=4 P=2 L=1")
    flags = [*row.flags, "--no-reduce", "--search", search, "--checkpoint", tmp_path, "--json"]
    command = [*COMMAND, "check", row.spec, *flags]
    dice, stored, draft = random.Random(1), tmp_path / "checkpoint", tmp_path / "checkpoint.partial"
    torn = 0
    for kill in range(20):
        last = stored.exists() and stored.stat().st_mtime_ns
        with subprocess.Popen([*command, "--checkpoint-interval", "0.1"]) as running:
            wait_until(lambda last=last: stored.exists() and stored.stat().st_mtime_ns != last)
            if kill % 2:
                wait_until(lambda: draft.exists() or running.poll() is not None)
            else:
                time.sleep(dice.uniform(0, 0.3))
            running.kill()
        assert running.returncode == -signal.SIGKILL
        torn += draft.exists()
    result = json.loads(subprocess.run(command, capture_output=True).stdout)
    assert torn and result["checkpoint"]["resumed"] > 20_000
    assert (result["verdict"], result["states"]) == ("holds", row.states)


@pytest.mark.slow
def test_a_memory_limit_saves(tmp_path):
    row = next(each for each in read_rows() if str(each) == "paxos A=4 P=2 L=1")
    flags = "check", row.spec, *row.flags, "--no-reduce", "--checkpoint", tmp_path, "--json"
    for _ in range(2):  # the second may not even have room to load it
        assert "memory limit" in json.loads(cli(*flags, "--max-memory", "320MB").stdout)["reason"]
    result = json.loads(cli(*flags).stdout)
    assert result["checkpoint"]["resumed"] > 10**6 and result["states"] == row.states


READERS = {
    "a variable": "int(os.environ['N'])",
    "a variable, by getenv": "int(os.getenv('N'))",
    "a file": "int(pathlib.Path('n').read_text())",
    "a file, once": "cached()",
    "a folder": "int(os.listdir('all')[0])",
    "whether a file exists": "30 + os.path.exists('all/31')",
    "the order of a dict": "next(iter(ORDER))",
}
READING = """
import functools, os, pathlib
ORDER = dict.fromkeys([int(os.environ['N']), 30, 31])
@functools.cache
def cached():
    with open('n') as file: return int(file.read())
"""


@pytest.mark.parametrize("way", READERS)
def test_what_steps_read_from_outside_must_stay_the_same(way, tmp_path, monkeypatch):
    def set_up(n):
        shutil.rmtree("all", ignore_errors=True)
        Path("all").mkdir()
        for name in "n", f"all/{n}":
            Path(name).write_text(n)
        monkeypatch.setenv("N", n)

    monkeypatch.chdir(tmp_path)
    path = write_spec(
        tmp_path, top=READING, step=f"self.require(self.x < {READERS[way]})\nself.x += 1"
    )
    set_up("30")
    for limit in 50, 60:
        monkeypatch.setenv("UNRELATED", str(limit))
        stopped = check(path, checkpoint="saved", max_states=limit)
    assert stopped.checkpoint.resumed
    set_up("31")
    expect_refusal(path, tmp_path / "saved" / "checkpoint", "has changed")
