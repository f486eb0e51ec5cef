"""The contract of the commands, in real processes."""

import json
import os
import signal
import subprocess
import sys

import pytest

from checker import check, to_json
from checker.cli import main
from tests.support import COMMAND, cli, write_spec

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and a pseudo-terminal")


@pytest.mark.parametrize(
    ("flags", "verdict", "status"),
    [
        ("--acceptors 3", "holds", 0),
        ("--bug small-quorum", "violated", 1),
        ("--max-states 100", "inconclusive", 3),
        ("--max-depth 3 --search dfs", "inconclusive", 3),
        ("--acceptors 7 --proposers 3 --timeout 0.2", "inconclusive", 3),
    ],
)
def test_text_json_and_status_agree(flags, verdict, status):
    text, data = (
        cli("check", "paxos", *flags.split()),
        cli("check", "paxos", *flags.split(), "--json"),
    )
    assert (text.returncode, data.returncode) == (status, status)
    assert text.stdout.splitlines()[-1].startswith(f"{verdict}: paxos")
    result = json.loads(data.stdout)
    assert result["verdict"] == verdict and isinstance(result["states"], int)
    assert all({"name", "verdict"} <= each.keys() for each in result["properties"])
    assert ("counterexample" in result) == (verdict == "violated")


def test_python_returns_the_same_result():
    printed = json.loads(cli("check", "paxos", "--bug=forget-on-crash", "--json").stdout)
    returned = to_json(check("paxos", bug="forget-on-crash"))
    for key in "verdict", "properties", "counterexample", "model":
        assert printed[key] == returned[key]
    assert printed["counterexample"]["property"] == "P1a"


def run_here(capsys, *arguments):
    status = main.run(main.commands, [str(each) for each in arguments])
    return status, *capsys.readouterr()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("check paxso", "Did you mean paxos?"),
        ("check paxos --aceptors 3", "--acceptors"),
        ("check paxos --acceptors 0", "at least 1"),
        ("check paxos --acceptors three", "whole number"),
        ("check paxos --acceptors", "--acceptors"),
        ("check paxos --loss -1", "at least 0"),
        ("check paxos --network fiffo", "Did you mean fifo?"),
        ("check paxos --bug nothing", "Choose from: ignore-reported-value"),
        ("check paxos --threads 0", "--threads"),
        ("check paxos extra", "extra"),
        ("check --loss 1", "Name a spec"),
        ("chek paxos", "chek"),
    ],
)
def test_bad_usage_exits_2(arguments, words, capsys):
    command, *rest = arguments.split()
    status, out, err = run_here(capsys, command, "--json", *rest)
    assert (status, json.loads(out)["verdict"]) == (2, "error")
    assert words in err and words in json.loads(out)["error"]["message"]


def test_an_error_in_a_spec_names_its_line_and_shows_the_run(tmp_path):
    path = write_spec(tmp_path, step="self.x += 1\nassert self.x < 2")
    line = path.read_text().splitlines().index("        assert self.x < 2") + 1
    done = cli("check", "demo.py", cwd=tmp_path)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert "and fails here" in done.stderr
    assert done.stderr.endswith(f"error: demo.py:{line}: Peer.go raised AssertionError.\n")


def test_a_fault_of_ours_is_an_error_and_not_a_violation(monkeypatch, capsys):
    monkeypatch.setattr("checker.cli.check.check", lambda *_, **__: 1 // 0)
    status, _, err = run_here(capsys, "check", "paxos")
    assert status == 2 and "The checker itself failed" in err


PARAMETERS = """
N: int = 1
drift: float = param(0.5, "How far clocks part.")
eager: bool = True
ring: tuple[int, ...] = (1, 2)
style: Literal["push", "pull"] = "push"
side: Side = Side.FAR_LEFT
"""
TOP = "import enum\nfrom typing import Literal\nSide = enum.Enum('Side', 'FAR_LEFT FAR_RIGHT')"


def test_parameters_are_flags_before_or_after_the_spec(tmp_path, capsys):
    path = write_spec(tmp_path, top=TOP + "\nprint('noise')", spec=PARAMETERS, step="print('more')")
    before, after = ["--style", "pull", "--no-eager"], ["--N=4", "--ring", "3,4,5", "--drift", "2"]
    status, out, _ = run_here(
        capsys, "check", *before, path, *after, "--side", "far-right", "--json"
    )
    assert (status, json.loads(out)["model"]["parameters"]) == (
        0,
        {
            "N": 4,
            "drift": 2.0,
            "eager": False,
            "ring": [3, 4, 5],
            "style": "pull",
            "side": "FAR_RIGHT",
        },
    )


def test_help_shows_a_specs_parameters(tmp_path, capsys):
    status, out, _ = run_here(
        capsys, "check", write_spec(tmp_path, top=TOP, spec=PARAMETERS), "--help"
    )
    assert status == 0 and "--drift X" in out and "How far clocks part." in out
    assert "--max-states" in run_here(capsys, "check", "--help")[1]


def test_list(capsys):
    specs = json.loads(run_here(capsys, "list", "--json")[1])["specs"]
    assert "small-quorum" in next(each["bugs"] for each in specs if each["name"] == "paxos")
    status, out, _ = run_here(capsys, "list")
    assert status == 0 and all(word in out for word in ("--acceptors", "P2c", "forget-on-crash"))


def test_list_says_what_a_spec_assumes_and_which_sizes_are_practical(capsys):
    out = run_here(capsys, "list", "bully")[1]
    assert "Assumes that" in out and "still practical with" in out and "paxos" not in out
    assert "Did you mean bully?" in run_here(capsys, "list", "buly")[2]


def test_heavy_libraries_load_only_for_a_search():
    code = "import sys, checker.cli.main as m; m.run(m.commands, ['list']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "checker.api" in loaded and not {"numba", "numpy", "rich", "networkx"} & set(loaded)
    assert not {"msgspec", "checker.verifier.engine"} & set(loaded)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux kills a process that grows")
def test_one_built_in_call_cannot_take_all_memory(tmp_path):
    path = write_spec(tmp_path, step="self.x = len(bytes(3 << 30))")
    code = (
        "from checker.limits import resources; resources.headroom = lambda: 1 << 30\n"
        "from checker.cli.main import check; check()"
    )
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
    assert done.returncode == 3 and "the system refused more memory" in done.stdout


def test_the_memory_limit_is_kept():
    done = cli("check", "paxos", "--acceptors=7", "--no-reduce", "--max-memory=220MB", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["reason"]) == (3, "the memory limit of 220 MB was reached")
    assert result["memory"] < 230 << 20


@posix_only
@pytest.mark.parametrize(("arguments", "status"), [("list", 0), ("check paxso --json", 2)])
def test_a_closed_pipe_does_not_change_the_status(arguments, status):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, *arguments.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.returncode == status and b"Traceback" not in done.stderr


@posix_only
def test_a_terminal_gets_progress_and_ctrl_c_reports_what_was_covered():
    ours, theirs = os.openpty()
    command = [
        *COMMAND,
        "check",
        "paxos",
        "--acceptors=7",
        "--proposers=3",
        "--timeout=120",
        "--json",
    ]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=theirs,
        env={**os.environ, "TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as child:
        os.close(theirs)
        shown = b""
        while b"waiting" not in shown:
            shown += os.read(ours, 4096)
        child.send_signal(signal.SIGINT)
        result = json.loads(child.communicate()[0])
    os.close(ours)
    assert (child.returncode, result["reason"]) == (3, "it was interrupted")
    assert result["states"] > 0


@pytest.mark.slow
def test_the_first_run_answers_before_the_compile_ends_and_later_runs_use_its_work(tmp_path):
    environment = {**os.environ, "CHECKER_CACHE_DIR": str(tmp_path)}
    first = cli("check", "paxos", "--json", env=environment)
    compiled_at_first = list(tmp_path.glob("*.bin"))
    waited = cli("--compile", env=environment)
    [path] = tmp_path.glob("*.bin")
    written = path.stat().st_mtime_ns
    second = cli("check", "paxos", "--json", env=environment)
    assert not compiled_at_first and str(path) in waited.stdout
    assert (first.returncode, waited.returncode, second.returncode, second.stderr) == (0, 0, 0, "")
    assert json.loads(first.stdout)["states"] == json.loads(second.stdout)["states"]
    assert path.stat().st_mtime_ns == written
