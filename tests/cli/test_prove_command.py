import json
import shutil
import signal
import subprocess
import sys
import time

import pytest
import z3

from tests.support import COMMAND, cli, write_spec


def test_json():
    done = cli("prove", "token-ring", "--json", "--nodes", 7, "--loss", 1)
    data = json.loads(done.stdout)
    assert (done.returncode, data["verdict"], data["format"]) == (0, "holds", 1)
    assert [(each["name"], each["verdict"]) for each in data["properties"]] == [
        ("mutual_exclusion", "holds"),
        ("one_token", "holds"),
        ("enters", "holds"),
        ("no_exception", "holds"),
    ]
    assert data["coverage"]["roles"] == {"nodes": "7"}
    assert data["coverage"]["faults"] == ["any number of lost messages"]
    assert {each["status"] for each in data["obligations"]} == {"proved"}


def test_a_violation_has_the_run_and_the_counterexample_to_induction():
    done = cli("prove", "token-ring", "--bug", "regenerate", "--json")
    data = json.loads(done.stdout)
    assert (done.returncode, data["verdict"]) == (1, "violated")
    assert (data["counterexample"]["property"], len(data["counterexample"]["steps"])) == (
        "one_token",
        2,
    )
    failure = next(
        each["failure"]
        for each in data["obligations"]
        if each["claim"] == "one_token" and each["failure"]
    )
    assert failure["step"]["name"] == "time_out"
    assert failure["before"]["nodes"] != failure["after"]["nodes"]


def test_outside_the_subset_is_status_3(tmp_path):
    done = cli("prove", write_spec(tmp_path, step="with self.x:\n    pass"))
    assert done.returncode == 3 and "demo.py:12: A proof cannot use `with`" in done.stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--seed", "-1"], "--seed must be"),
        (["--attempts", "0"], "--attempts must be"),
        (["--solver-timeout", "nan"], "--solver-timeout must be"),
        (["--lemma-file", "missing.py"], "missing.py: Cannot read it"),
        (["--smtlib", __file__], "Cannot write there"),
        (["--property", "one-token"], "Did you mean one_token?"),
    ],
)
def test_bad_usage(flags, words):
    done = cli("prove", "token-ring", *flags)
    assert done.returncode == 2 and words in done.stderr and "Traceback" not in done.stderr


def test_smtlib_files_stand_alone_and_replace_only_ours(tmp_path):
    (tmp_path / "1-notes.smt2").write_text("(check-sat)\n")
    for name in "central-mutex", "token-ring":
        data = json.loads(cli("prove", name, "--smtlib", tmp_path, "--json").stdout)
    files = sorted(set(tmp_path.iterdir()) - {tmp_path / "1-notes.smt2"})
    assert len(files) == sum(each["attempts"] > 0 for each in data["obligations"]) > 5
    assert (tmp_path / "1-notes.smt2").exists()
    for file in files:
        solver = z3.Solver()
        solver.from_file(str(file))
        assert solver.check() == z3.unsat, file.name


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cvc5"), reason="needs cvc5")
@pytest.mark.parametrize("name", ["paxos", "ricart-agrawala", "causal-multicast"])
def test_another_solver_reads_them(tmp_path, name):
    cli("prove", name, "--smtlib", tmp_path)
    command = ["cvc5", "--full-saturate-quant", "--tlimit-per=5000"]
    answers = [
        subprocess.run([*command, file], capture_output=True, text=True).stdout.strip()
        for file in tmp_path.iterdir()
    ]
    assert "unsat" in answers and set(answers) <= {"unsat", "unknown"}


def test_ctrl_c_is_inconclusive(tmp_path):
    claim = "self.x**3 + self.y**3 != self.z**3 + 33"
    node = f"y = 0\nz = 0\n@invariant\ndef hard(self):\n    return {claim}"
    spec = write_spec(
        tmp_path,
        top="print('loaded', flush=True)",
        node=node,
        step="self.require(self.z)\nself.z += 1",
    )
    command = [*COMMAND, "prove", spec, "--json", "--solver-timeout", "100"]
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert child.stderr.readline() == "loaded\n"
    time.sleep(1)
    child.send_signal(signal.SIGINT)
    assert json.loads(child.communicate(timeout=60)[0])["verdict"] == "inconclusive"
    assert child.returncode == 3


def test_z3_loads_only_for_a_proof():
    code = "import sys, checker.cli.main; assert 'z3' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
