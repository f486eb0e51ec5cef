"""The kernel means the same as Python and as machine code, and no run waits for the compiler."""

import json
import math
import os
import subprocess
import time
from collections import Counter
from contextlib import contextmanager

import psutil
import pytest
from hypothesis import assume, given, settings

from checker import check, to_json
from checker.explorer import driver
from checker.explorer.compiled import jit, loading
from checker.explorer.local_search import LocalSearch
from checker.explorer.store import thread_pool
from checker.language.system import System
from tests.support import COMMAND, both_orders, cli, generated, kernel_search, stored_states
from tests.support import write_spec

# Python imports this as it starts. It takes the place of the compiler, and of no other program.
STAND_IN = """\
import os, shutil, sys, time
from pathlib import Path

COMPILER = "checker.explorer.compiled.compiler"
if COMPILER in sys.orig_argv:
    from checker.explorer.compiled.loading import compile_lock

    here, path = Path(__file__).parent, Path(sys.orig_argv[sys.orig_argv.index(COMPILER) + 1])
    with compile_lock(path):
        (here / f"{os.getpid()}.pid").touch()
        deadline = time.monotonic() + 120
        while not (here / "finish").exists():
            if (here / "fail").exists() or time.monotonic() > deadline:
                os.write(2, b"the stand-in has failed")
                os._exit(1)
            time.sleep(0.02)
        shutil.copy(os.environ["COMPILED_KERNEL"], path.with_suffix(".part"))
        path.with_suffix(".part").replace(path)
    os._exit(0)
"""


@contextmanager
def python_for(calls):
    """Runs the kernel as Python for so many calls. Yields a count of those, by entry."""
    interpreted, real = Counter(), loading.machine_code

    def machine_code(name):
        if interpreted.total() >= calls:
            return real(name)
        interpreted[name] += 1
        return None

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loading, "machine_code", machine_code)
        for entry in jit.ENTRIES:
            patch.setattr(entry, "_native", None)
        yield interpreted


def comparable(value):
    """A stored value with its parts as text, since the ids of two checks are never equal."""
    if isinstance(value, tuple | frozenset):
        return (tuple if isinstance(value, tuple) else frozenset)(map(comparable, value))
    return repr(value)


def outcome(spec, **options):
    """A check's result without what depends on speed, and the states of each finished search."""
    stored, run = [], LocalSearch.run

    def run_and_keep(search, *arguments):
        run(search, *arguments)
        stored.append(Counter(map(comparable, stored_states(search))))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LocalSearch, "run", run_and_keep)
        result = to_json(check(spec, **{"threads": 1} | options))
    return {x: y for x, y in result.items() if x not in ("seconds", "memory")}, stored


def same_in_both_forms(spec, **options):
    """The result of a check, which must be the same as Python, and the entries that it calls."""
    with python_for(math.inf) as interpreted:
        result, stored = outcome(spec, **options)
    assert interpreted and (result, stored) == outcome(spec, **options)
    return result, interpreted


@settings(max_examples=10)
@given(generated.blueprints, generated.configurations)
def test_both_forms_agree_on_generated_specs(plan, configuration):
    spec = generated.build(plan)
    assume(kernel_search(System(spec, configuration), max_states=200)[2])
    for search in "bfs", "dfs":
        same_in_both_forms(spec, search=search, **configuration)


@both_orders
def test_both_forms_agree_under_symmetry(search):
    result, _ = same_in_both_forms("paxos", acceptors=2, max_depth=99, search=search)
    assert result["verdict"] == "holds" and "acceptors" in result["reductions"]["symmetric"]


def test_both_forms_agree_on_macro_steps(always_reduce):
    result, _ = same_in_both_forms("paxos", acceptors=2)
    assert (
        result["verdict"] == "holds" and "postponed silent steps" in result["reductions"]["rules"]
    )


@both_orders
def test_both_forms_give_the_same_counterexample(search):
    result, _ = same_in_both_forms("paxos", bug="small-quorum", acceptors=2, search=search)
    assert result["counterexample"]["steps"]


def test_both_forms_find_no_fair_cycle_where_there_is_none():
    result, interpreted = same_in_both_forms("token-ring")
    assert result["verdict"] == "holds" and "kernel_judge_components" in interpreted


def test_both_forms_give_the_same_fair_cycle():
    result, interpreted = same_in_both_forms(
        "voting-mutex", bug="starvation", coordinators=1, quorum=1
    )
    assert result["counterexample"]["loop"] is not None
    assert {"kernel_find_stem", "kernel_find_route"} <= interpreted.keys()


@both_orders
def test_both_forms_agree_on_states_of_several_words(search, tmp_path, monkeypatch):
    widths, run = [], LocalSearch.run

    def run_and_measure(self, *arguments):
        run(self, *arguments)
        widths.append(self.storage.layout.width)

    monkeypatch.setattr(LocalSearch, "run", run_and_measure)
    fields = [f"f{number}" for number in range(50)]
    body = "self.require(self.x < 7); self.x += 1; " + " = ".join(f"self.{x}" for x in fields)
    path = write_spec(
        tmp_path,
        node="@joint\ndef go(self):\n    " + body.replace("self.f", "self.spec.f") + " = self.x",
        spec="\n".join(f"{name}: int = shared(0)" for name in fields),
    )
    result, _ = same_in_both_forms(path, reduce=False, search=search)
    assert result["verdict"] == "holds" and min(widths) > 2


def test_two_threads_store_each_state_once_as_python_and_across_a_switch(monkeypatch):
    monkeypatch.setattr(thread_pool, "cores", lambda: 2)
    monkeypatch.setattr(driver, "SHARED_FROM", 0)
    monkeypatch.setattr(driver, "SHARED_JOB", 0)
    options = {"acceptors": 2, "reduce": False}
    _, expected = outcome("paxos", **options)
    calls = math.inf
    for _ in range(2):
        with python_for(calls) as interpreted:
            result, stored = outcome("paxos", threads=2, **options)
        assert (result["threads"], stored) == (2, expected)
        calls = interpreted.total() // 2


@pytest.mark.parametrize(
    ("spec", "options"),
    [
        ("token-ring", {}),
        ("paxos", {"acceptors": 2, "reduce": False, "search": "dfs"}),
        ("paxos", {"acceptors": 2, "bug": "small-quorum"}),
    ],
)
def test_a_search_can_switch_to_machine_code_at_any_call(spec, options):
    with python_for(math.inf) as all_calls:
        expected = outcome(spec, **options)
    for quarters in 1, 2, 3:
        with python_for(all_calls.total() * quarters // 4) as interpreted:
            assert outcome(spec, **options) == expected
            assert interpreted and any(entry._native for entry in jit.ENTRIES)


class Compilers:
    """The stand-ins for the compiler. Each holds the lock until it is told to finish or to fail."""

    def __init__(self, folder):
        self.folder = folder
        self.path = folder / "cache" / loading.file_name()

    def tell(self, order):
        (self.folder / order).touch()

    def started(self):
        return [int(each.stem) for each in self.folder.glob("*.pid")]

    def at_work(self):
        """The process of the only compiler, once that has taken the lock."""
        wait_until(self.started)
        [pid] = self.started()
        return psutil.Process(pid)

    def running(self):
        """The stand-ins that are alive, including any that has yet to take the lock."""
        processes = psutil.process_iter(["cmdline"])
        return [
            x for x in processes if f"{self.folder}{os.sep}" in " ".join(x.info["cmdline"] or ())
        ]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def compilers(tmp_path, monkeypatch):
    """Gives new kernels and commands an empty cache, and a compiler that only copies the code."""
    made = Compilers(tmp_path)
    (tmp_path / "sitecustomize.py").write_text(STAND_IN)
    monkeypatch.setenv("COMPILED_KERNEL", str(loading.kernel().path))
    monkeypatch.setenv(loading.CACHE_VARIABLE, str(made.path.parent))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    yield made
    made.tell("fail")
    wait_until(lambda: not made.running())


def test_a_cache_that_was_restored_needs_no_compiler(compilers):
    compilers.path.parent.mkdir()
    compilers.path.write_bytes(loading.kernel().path.read_bytes())
    assert loading.Kernel().is_ready()
    assert list(compilers.path.parent.iterdir()) == [compilers.path]


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: loading.sealed(b""),
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole[:-1] + bytes([whole[-1] ^ 1]),
    ],
    ids=["empty", "no code", "cut short", "one bit"],
)
def test_a_damaged_file_is_not_loaded_but_replaced(damage, compilers):
    whole = loading.kernel().path.read_bytes()
    compilers.path.parent.mkdir()
    compilers.path.write_bytes(damage(whole))
    kernel = loading.Kernel()
    assert not kernel.is_ready()
    compilers.tell("finish")
    assert kernel.wait(60) and compilers.path.read_bytes() == whole


def test_a_second_run_leaves_the_work_to_the_compiler_of_the_first(compilers):
    first, second = loading.Kernel(), loading.Kernel()
    assert not first.is_ready()
    compiler = compilers.at_work()
    assert not second.is_ready() and compilers.running() == [compiler]
    compilers.tell("finish")
    assert first.wait(60) and second.wait(60) and compilers.started() == [compiler.pid]


def test_a_second_run_takes_over_from_a_compiler_that_has_died(compilers):
    first, second = loading.Kernel(), loading.Kernel()
    assert not first.is_ready()
    compiler = compilers.at_work()
    assert not second.is_ready()
    compiler.kill()
    assert not first.wait(60) and first.failure
    compilers.tell("finish")
    assert second.wait(60) and len(compilers.started()) == 2


def test_of_two_compilers_only_the_first_compiles(tmp_path, monkeypatch):
    from checker.explorer.compiled import compiler

    path, codes = tmp_path / loading.file_name(), iter([b"first", b"second"])
    monkeypatch.setattr(compiler, "machine_code", lambda: next(codes))
    compiler.main(path)
    compiler.main(path)
    assert (loading.stored_code(path), next(codes)) == (b"first", b"second")


@pytest.fixture
def no_cache(compilers, monkeypatch):
    """Puts the cache under a file, where not even root can make a folder."""
    (compilers.folder / "file").touch()
    monkeypatch.setenv(loading.CACHE_VARIABLE, str(compilers.folder / "file" / "cache"))
    monkeypatch.setenv("TMPDIR", str(compilers.folder))


def test_with_no_cache_to_write_a_run_compiles_for_itself(compilers, no_cache):
    compilers.tell("finish")
    done = cli("--compile")
    assert done.returncode == 0 and len(compilers.started()) == 1


def test_with_no_cache_to_write_a_small_check_still_answers(compilers, no_cache):
    done = cli("check", "token-ring")
    assert done.returncode == 0 and "holds: token-ring" in done.stdout


def test_a_compiler_that_fails_gives_the_right_result_and_a_warning(compilers):
    compilers.tell("fail")
    # Loading the spec waits for the failure, which the search could otherwise finish before.
    top = "from checker.explorer.compiled.loading import kernel; kernel().wait()"
    path = write_spec(compilers.folder, top=top, step="self.x = min(self.x + 1, 69)")
    done = cli("check", path, "--no-reduce", "--json")
    result, log = json.loads(done.stdout), compilers.path.with_suffix(".log")
    assert (done.returncode, result["verdict"], result["states"]) == (0, "holds", 70 * 70)
    assert "the search is slow" in done.stderr and str(log) in done.stderr
    assert log.read_text() == "the stand-in has failed"


def test_a_search_that_stops_after_the_compiler_failed_says_so_in_its_result(compilers):
    compilers.tell("fail")
    top = "from checker.explorer.compiled.loading import kernel; kernel().wait()"
    path = write_spec(compilers.folder, top=top, step="self.x = min(self.x + 1, 69)")
    done = cli("check", path, "--no-reduce", "--max-states=20", "--json")
    assert done.returncode == 3 and "did not compile" in json.loads(done.stdout)["advice"][0]


def test_the_command_ends_and_closes_its_pipes_while_the_compile_goes_on(compilers):
    done = cli("check", "token-ring")  # This returns only when both pipes have been closed.
    assert done.returncode == 0 and "holds: token-ring" in done.stdout
    compiler = compilers.at_work()
    if os.name == "posix":  # Ctrl-C and a closed terminal reach only the command's own session.
        assert os.getsid(compiler.pid) == compiler.pid
    assert not compilers.path.exists()
    compilers.tell("finish")
    wait_until(lambda: loading.stored_code(compilers.path))


def test_a_compile_survives_the_time_limit_and_the_result_says_why_it_was_slow(compilers):
    done = cli("check", "paxos", "--acceptors=7", "--no-reduce", "--timeout=0.5", "--json")
    assert done.returncode == 3
    assert "still being compiled" in json.loads(done.stdout)["advice"][0]
    compiler = compilers.at_work()
    compilers.tell("finish")
    assert loading.Kernel().wait(60) and compilers.started() == [compiler.pid]


def test_the_compile_option_waits_for_the_kernel_and_names_its_file(compilers):
    with subprocess.Popen([*COMMAND, "--compile"], stdout=subprocess.PIPE, text=True) as command:
        try:
            compilers.at_work()
            assert command.poll() is None
        finally:
            compilers.tell("finish")
        said = command.communicate()[0]
    assert command.returncode == 0 and str(compilers.path) in said
    assert loading.stored_code(compilers.path)


def test_the_compile_option_fails_if_the_compiler_does(compilers):
    compilers.tell("fail")
    done = cli("--compile")
    assert done.returncode == 2 and str(compilers.path.with_suffix(".log")) in done.stderr
