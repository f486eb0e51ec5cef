"""Searches, simulations and verification on a real scheduler with worker processes."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from hypothesis import assume, given, settings

from checker import SpecError, check, simulate, to_json, to_text, verify
from checker.language.system import System
from checker.explorer import stage
from tests.benchmarks.rows import read_rows
from tests.cluster.servers import cluster, wait_until
from tests.support import COMMAND, NO_END, NO_STEP, cli, kernel_search, write_spec
from tests.support.checkpoints import STORED, in_stages, summary
from tests.support.generated import blueprints, build, configurations
from tests.verifier.formats.samples import as_edn, history

pytest.importorskip("distributed")
ROWS = read_rows()
LARGE = next(row for row in ROWS if str(row) == "paxos A=4 P=2 L=1")
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def two():
    with cluster(2) as running:
        yield running.address


@pytest.fixture(scope="module")
def four():
    with cluster(4) as running:
        yield running.address


@pytest.fixture(params=["two", pytest.param("four", marks=slow)])
def address(request):
    return request.getfixturevalue(request.param)


def test_a_search_by_parts(two, always_trace):
    result = check(STORED / "board.py", cluster=two)
    assert summary(result) == summary(check(STORED / "board.py"))
    assert result.evaluations < result.states


@pytest.mark.parametrize(
    "row", [pytest.param(x, id=str(x), marks=[slow] * (x.states > 60_000)) for x in ROWS]
)
def test_the_counts_of_the_peers(row, address):
    result = check(row.spec, reduce=False, cluster=address, **row.settings)
    assert (result.verdict, result.states, result.depth) == ("holds", row.states, row.depth)
    assert result.cluster.traffic > row.states


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("paxos", {"loss": 1}),  # which drops a symmetry on the way
        ("paxos", {"bug": "ignore-reported-value"}),
        ("paxos", {"bug": "forget-on-crash"}),  # a step property
        ("ricart-agrawala", {"bug": "node-crash", "properties": "no_deadlock"}),
        ("chord-lookup", {"bits": 2, "properties": ["right_owner", "an_answer_comes"]}),
    ],
)
def test_the_result_is_that_of_one_machine(name, options, address):
    assert summary(check(name, cluster=address, **options)) == summary(check(name, **options))


@slow
@settings(max_examples=60)
@given(blueprints, configurations)
def test_generated_specs_agree(four, plan, configuration):
    spec = build(plan)
    assume(kernel_search(System(spec, configuration), max_states=3000)[2])
    for name in "never_bad", "no_bad_step", "goal", "no_deadlock":
        options = {"properties": name, **configuration}
        assert summary(check(spec, cluster=four, **options)) == summary(check(spec, **options))


def test_limits_and_liveness_are_inconclusive(two, tmp_path):
    path = write_spec(tmp_path, step="self.require(self.x < 4)\nself.x += 1")
    assert "depth limit" in check(path, cluster=two, max_depth=7).reason
    assert "limit of 14 states" in check(path, cluster=two, max_states=14, reduce=False).reason
    assert check(path, cluster=two, max_depth=8, max_states=15)
    assert "a cluster does not check liveness" in check("token-ring", cluster=two).reason


@pytest.mark.parametrize(("turns", "why"), [(0, NO_STEP), (5, NO_END), (6, "None")])
def test_a_check_of_nothing_is_inconclusive(turns, why, two, tmp_path):
    path = write_spec(
        tmp_path,
        step="self.require(self.x < 3)\nself.spec.turns.spend()\nself.x += 1",
        node="@proper_end\ndef arrived(self):\n    return self.x == 3",
        spec=f"turns: Budget = budget({turns})",
    )
    result = check(path, cluster=two)
    assert why in str(result.reason) and summary(result) == summary(check(path))


def test_an_error_in_a_step_comes_with_its_run(two, tmp_path):
    with pytest.raises(SpecError, match="AssertionError") as caught:
        check(write_spec(tmp_path, step="self.x += 1\nassert self.x < 4"), cluster=two)
    assert len(caught.value.run.steps) == 4


def test_a_cluster_resumes_its_own_checkpoint(two, tmp_path):
    limits = [{"max_states": 2_000, "max_depth": 99}, {"max_depth": 17}, {"max_depth": 3}]
    resumed = in_stages("paxos", tmp_path, limits, cluster=two)
    whole = check("paxos", max_depth=99)
    assert resumed.checkpoint.resumed > 5_000 and summary(resumed) == summary(whole)
    with pytest.raises(SpecError, match="workers 2, not none"):
        check("paxos", checkpoint=tmp_path)


def test_a_cluster_takes_macro_steps_and_resumes_them(two, monkeypatch, tmp_path):
    monkeypatch.setattr(stage, "SMALL", stage.Effort(0, 0))
    resumed = in_stages("raft", tmp_path, [{"max_states": 2_000}], cluster=two)
    assert resumed.checkpoint.resumed and "dead messages" in resumed.reductions.rules
    assert summary(resumed)[:2] == summary(check("raft"))[:2]


def test_a_stored_checkpoint_of_format_1_resumes(two, tmp_path):
    """Its states must still belong to the workers that they were saved from."""
    shutil.copy(STORED / "cluster-1", tmp_path / "checkpoint")
    options = {"properties": "one_token", "reduce": False}
    resumed = check(STORED / "relay.py", checkpoint=tmp_path, cluster=two, **options)
    assert resumed.checkpoint.resumed
    assert summary(resumed) == summary(check(STORED / "relay.py", **options))


def test_a_simulation_takes_the_spec_along(two, tmp_path):
    (tmp_path / "helper.py").write_text("import enum\nMode = enum.Enum('Mode', 'SLOW FAST')\n")
    spec = "mode: Mode = Mode.SLOW\n@measure\ndef far(self):\n    return self.peers[0].x"
    step = "self.x += self.choose([1, self.spec.mode.value])"
    path = write_spec(tmp_path, top="from helper import Mode", spec=spec, step=step)
    options = {"runs": 30, "max_depth": 50, "sweep": {"mode": ["slow", "fast"]}}
    assert to_json(simulate(path, cluster=two, **options)) == to_json(simulate(path, **options))
    options = {"bug": "ignore-reported-value", "acceptors": 5}
    assert to_text(simulate("paxos", cluster=two, **options)) == to_text(
        simulate("paxos", **options)
    )


def test_a_spec_that_differs_on_a_worker_is_refused(two, tmp_path, monkeypatch):
    monkeypatch.setenv("STRIDE", "2")
    top = "import os\nSTRIDE = int(os.environ.get('STRIDE', 1))"
    with pytest.raises(SpecError, match=r"the value of STRIDE in Peer\.go differs"):
        simulate(write_spec(tmp_path, top=top, step="self.x += STRIDE"), cluster=two)
    (tmp_path / "mine.py").write_text(f"{top}\ndef step(state, f, value):\n    return STRIDE\n")
    (tmp_path / "a.edn").write_text(as_edn(history()))
    with pytest.raises(SpecError, match="the value of STRIDE in step differs"):
        verify(tmp_path / "a.edn", model=str(tmp_path / "mine.py"), cluster=two)


def test_a_module_from_another_folder_goes_along(two, tmp_path, tmp_path_factory, monkeypatch):
    (package := tmp_path_factory.mktemp("library") / "far_away").mkdir()
    (package / "__init__.py").write_text("")
    (package / "numbers.py").write_text("STRIDE = 2")
    monkeypatch.syspath_prepend(package.parent)
    path = write_spec(tmp_path, top="from far_away.numbers import STRIDE", step="self.x += STRIDE")
    assert simulate(path, cluster=two, runs=9, max_depth=9).complete


def test_histories_are_shared_out(two, tmp_path):
    paths = [tmp_path / f"{at}.edn" for at in range(5)]
    for at, path in enumerate(paths):
        path.write_text(as_edn(history(at == 3)))
    paths.append(tmp_path / "cut.edn.gz")
    paths[-1].write_bytes(gzip.compress(as_edn(history()).encode())[:-6])
    (tmp_path / "mine.py").write_text("def step(state, f, value):\n    return state\n")
    for flags in {}, {"model": f"{tmp_path / 'mine.py'}:step"}:
        there, here = (to_json(verify(paths, cluster=x, **flags)) for x in (two, None))
        assert there | {"seconds": 0} == here | {"seconds": 0} and len(there["parts"]) == 6
    (tmp_path / "mine.py").write_text("def step(state, f, value):\n    return 1 / 0\n")
    with pytest.raises(SpecError, match="ZeroDivisionError") as caught:
        verify(paths, cluster=two, **flags)
    assert caught.value.location == (str(tmp_path / "mine.py"), 2)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cluster": "nowhere"}, "takes local, local:N or an address"),
        ({"cluster": "tcp://127.0.0.1:99999"}, "takes local, local:N or an address"),
        ({"cluster": "local:0"}, "from 1 to 256 workers"),
        ({"cluster": "local", "search": "dfs"}, "breadth first"),
    ],
)
def test_bad_use_is_refused(options, words):
    with pytest.raises(SpecError, match=words):
        check("paxos", **options)


def test_nothing_else_needs_dask():
    code = """if True:
        import sys
        sys.modules["dask"] = sys.modules["distributed"] = None
        from checker import check, simulate
        assert check("token-ring") and simulate("rumor", runs=2).complete
        check("paxos", cluster="local")
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stderr.splitlines()[-1].endswith('pip install ".[cluster]"')


def test_a_local_cluster_keeps_to_loopback_and_serves_no_pages(tmp_path):
    log, guard = tmp_path / "sockets", Path(__file__).with_name("guard")
    path = os.pathsep.join([str(guard), os.environ["PYTHONPATH"]])
    environment = os.environ | {"PYTHONPATH": path, "SOCKET_LOG": str(log)}
    spec, folder = write_spec(tmp_path, step="self.x += 1"), tmp_path / "saved"
    flags = "--cluster", "local:2", "--checkpoint", folder, "--checkpoint-interval", "0.01"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    pipes |= {"start_new_session": True}
    with subprocess.Popen([*COMMAND, "check", spec, *flags], env=environment, **pipes) as running:
        wait_until((folder / "checkpoint").exists)
        family = [parent := psutil.Process(running.pid), *parent.children()]
        listening = [
            x.laddr.ip for each in family for x in each.net_connections() if x.status == "LISTEN"
        ]
        os.killpg(running.pid, signal.SIGINT)  # as a terminal does
        output = running.stdout.read()
    assert listening == ["127.0.0.1"] * 5  # a scheduler, two workers and their nannies
    assert {line.split()[1] for line in log.read_text().splitlines()} == {"127.0.0.1"}
    assert running.returncode == 3 and "Traceback" not in output and "Warning" not in output
    assert "saved" in output and "not written" not in output
    alive = psutil.wait_procs(family[1:], timeout=10)[1]
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in alive)


def large(address, *flags):
    return [
        *COMMAND,
        "check",
        LARGE.spec,
        *LARGE.flags,
        "--no-reduce",
        "--cluster",
        address,
        "--json",
        *flags,
    ]


def outcome(command, **options):
    return json.loads(subprocess.run(command, capture_output=True, timeout=600, **options).stdout)


@slow
def test_four_workers_finish_what_one_has_no_memory_for():
    for workers, verdict in (1, "inconclusive"), (4, "holds"):
        with cluster(workers, memory="420MiB") as running:
            result = outcome(large(running.address))
        assert result["verdict"] == verdict
        assert result["states"] == LARGE.states or "memory limit" in result["reason"]


@slow
@pytest.mark.parametrize("victim", ["worker", "frozen worker", "scheduler"])
def test_a_lost_process_leaves_no_false_verdict_and_the_search_resumes(victim, tmp_path):
    flags = "--checkpoint", tmp_path, "--checkpoint-interval", "1"
    environment = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "12s"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": environment}
    with cluster(2) as running, subprocess.Popen(large(running.address, *flags), **pipes) as client:
        wait_until((tmp_path / "checkpoint").exists)
        process = running.scheduler if victim == "scheduler" else running.workers[1]
        process.send_signal(signal.SIGSTOP if victim == "frozen worker" else signal.SIGKILL)
        output, errors = client.communicate(timeout=60)
    result = json.loads(output)
    assert (client.returncode, result["verdict"]) == (3, "inconclusive")
    assert "worker" in result["reason"] and b"Traceback" not in errors
    result = outcome(large("local:2", "--checkpoint", tmp_path))
    assert result["checkpoint"]["resumed"] and result["states"] == LARGE.states


@slow
def test_workers_free_their_states_when_the_client_is_killed():
    with cluster(2) as running:
        worker = psutil.Process(running.workers[0].pid)
        with subprocess.Popen(large(running.address, "--loss", "2")) as client:
            wait_until(lambda: worker.memory_info().rss > 450 << 20)
            client.kill()
        wait_until(lambda: worker.memory_info().rss < 350 << 20, 30)
        assert check("paxos", cluster=running.address)


@slow
def test_a_lost_worker_leaves_a_simulation_inconclusive():
    command = [*COMMAND, "simulate", "rumor", "--nodes", "300", "--runs", "99999", "--cluster"]
    with cluster(2) as running:
        with subprocess.Popen([*command, running.address], stdout=subprocess.PIPE) as client:
            time.sleep(10)
            running.workers[0].kill()
            assert b"was lost" in client.communicate(timeout=60)[0]
        assert client.returncode == 3


@slow
def test_a_scheduler_with_no_workers_or_none_at_all_is_an_error():
    with cluster(0) as running:
        assert "has no workers" in cli("check", "paxos", "--cluster", running.address).stderr
    done = cli("check", "paxos", "--cluster", running.address)
    assert done.returncode == 2 and done.stderr.startswith("error: Cannot reach a Dask scheduler")
