"""No result depends on the number of threads."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from checker import check
from checker.explorer import driver
from checker.explorer.store import thread_pool
from tests.benchmarks.rows import HERE
from tests.explorer.comparison import compare
from tests.specs.manifest import entries, holding
from tests.support.generated import blueprints, configurations


@pytest.fixture(autouse=True)
def four_cores_from_the_first_state(monkeypatch):
    monkeypatch.setattr(thread_pool, "cores", lambda: 4)
    monkeypatch.setattr(driver, "SHARED_FROM", 0)
    monkeypatch.setattr(driver, "SHARED_JOB", 0)


def outcome(*spec, **options):
    result = check(*spec, **options)
    verdicts = [(each.verdict, each.run and len(each.run.steps)) for each in result.properties]
    steps = result.counterexample and len(result.counterexample.steps)
    counts = result.complete and (result.steps, result.ends, result.stalls)
    return result.states, result.depth, verdicts, steps, counts


@settings(max_examples=7)
@given(blueprints, configurations, st.integers(0, 8))
def test_generated_specs(plan, configuration, depth):
    compare(plan, configuration, depth, most=3_000)


@pytest.mark.parametrize(
    ("spec", "options"),
    [
        ("paxos", {"reduce": False}),
        pytest.param("paxos", {"crashes": 1}, marks=pytest.mark.slow),
        ("paxos", {"bug": "learn-from-any-votes"}),
        ("paxos", {"bug": "forget-on-crash", "reduce": False}),
        ("paxos", {"max_depth": 14}),
        ("central-mutex", {"bug": "newest-first"}),
        ("ricart-agrawala", {}),
        (HERE / "ricart.py", {"requests": 3}),
    ],
)
def test_threads_agree(spec, options):
    alone = outcome(spec, threads=1, **options)
    if "max_depth" in options:
        assert outcome(spec, threads=4, **options)[:4] == alone[:4]
    else:
        assert outcome(spec, threads=2, **options) == outcome(spec, threads=4, **options) == alone


@pytest.mark.slow
@pytest.mark.parametrize(("name", "bug", "row"), entries("bugs"))
def test_threads_agree_on_every_bug(name, bug, row):
    assert outcome(name, bug=bug, threads=4) == outcome(name, bug=bug, threads=1)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "given", "states"), list(holding()))
def test_threads_find_every_state_of_the_library(name, given, states):
    result = check(name, threads=4, reduce=False, **given)
    assert (result.verdict, result.states, result.threads) == ("holds", states, 4)


def test_the_state_limit_is_exact():
    assert check("paxos", reduce=False, max_states=139_298).threads == 4
    result = check("paxos", reduce=False, max_states=139_297)
    assert (result.verdict, result.states) == ("inconclusive", 139_297)


def test_a_containers_quota_counts(tmp_path, monkeypatch):
    monkeypatch.undo()
    (quota := tmp_path / "cpu.max").write_text("50000 100000\n")
    assert thread_pool.cores(quota) == 1
    quota.write_text("max 100000\n")
    assert thread_pool.cores(quota) == thread_pool.cores(tmp_path / "absent")
