import shutil
import sys
from functools import partial

import pytest

from checker import check
from tests.benchmarks import beside_peers, beside_reduced_peers, beside_release, formats, large
from tests.benchmarks import probes, proofs, start_up, styles, traces
from tests.benchmarks.beside_itself import liveness_table, reference_table
from tests.benchmarks.beside_reduced_peers import PEERS, SOURCES, Case
from tests.benchmarks.beside_release import Goal
from tests.benchmarks.contenders import Outcome, Workshop, attempt, tlc_jar
from tests.benchmarks.rows import HERE, Selection, read_rows
from tests.benchmarks.styles import Cost, Workload

ROWS = [
    pytest.param(row, id=str(row), marks=[pytest.mark.slow] * (row.size == "large"))
    for row in read_rows()
]
SMALL = [  # TLC finds as many states in their twins.
    Workload("paxos_global", {"n": 2, "max_ballot": 1}, 145),
    Workload("ewd998_global", {"n": 2}, 6_876),
    Workload("lamport_global", {"n": 2, "max_clock": 6}, 1_043),
    Workload("lamport_nodes", {"procs": 2, "max_clock": 6}, 1_043),
    Workload("paxoscommit_global", {"rms": 1, "accs": 3, "ballots": 2}, 1_461),
    Workload("paxoscommit_nodes", {"managers": 1, "acceptors": 3, "ballots": 2}, 1_461),
    Workload("german_global", {"clients": 2, "values": 2}, 3_381),
    Workload("suzuki_global", {"n": 2, "max_requests": 3}, 64),
    Workload("snapshot_nodes", {"branches": 2, "money": 2, "max_transfers": 2}, 6_319),
    Workload("scholten_nodes", {"workers": 3, "max_sends": 2}, 18_258),
    Workload("bakery_global", {"n": 2, "max_ticket": 3}, 226),
    Workload("window_global", {"window": 2, "link_size": 2, "length": 4}, 18_349),
]
needs_peers = pytest.mark.skipif(
    not all(map(shutil.which, ["spin", "rumur", "cc"])), reason="needs the peers"
)


@pytest.mark.parametrize("threads", [1, None])
@pytest.mark.parametrize("row", ROWS)
def test_the_peers_counts_are_met(row, threads):
    result = check(row.spec, reduce=False, threads=threads, **row.settings)
    assert (result.verdict, result.states, result.depth) == ("holds", row.states, row.depth)


@pytest.mark.parametrize("row", [row for row in read_rows() if row.size == "small"], ids=str)
def test_depth_first_meets_them_too(row):
    result = check(row.spec, search="dfs", reduce=False, **row.settings)
    assert (result.verdict, result.states) == ("holds", row.states)


@pytest.mark.parametrize(
    ("model", "right", "wrong", "broken"),
    [
        ("twophase", "== len(self.spec.managers)", ">= 1", "consistent"),
        ("paxos", "self.value or self.ballot", "self.ballot", "agreement"),
        ("ricart", "(self.stamp, self.id) < (msg.stamp, sender)", "False", "mutual_exclusion"),
    ],
)
def test_each_models_property_catches_a_mistake(model, right, wrong, broken, tmp_path):
    source = next(row.spec for row in read_rows() if row.model == model).read_text()
    (tmp_path / "broken.py").write_text(source.replace(right, wrong))
    assert check(tmp_path / "broken.py").counterexample.property == broken


@pytest.mark.slow
@needs_peers
def test_the_benchmark_runs_all_three_checkers():
    assert [row[1] for row in beside_peers.table(1, "small")[1]] == [
        "50,816",
        "57,432",
        "37,229",
        "",
    ]


@pytest.mark.slow
@needs_peers
@pytest.mark.parametrize("name", PEERS)
@pytest.mark.parametrize("row", [row for row in read_rows() if row.states < 200_000], ids=str)
def test_the_models_for_reductions_meet_the_counts_without_them(row, name):
    job = partial(PEERS[name][0], row, 1, source=SOURCES[row.model][name], reduce=False)
    assert attempt(name, job).states == row.states


@pytest.mark.slow
@needs_peers
def test_the_peers_reductions_are_on():
    case = Case("twophase", {"N": 6}, {"SPIN": 50_816, "Rumur": 50_816})
    row, mean = beside_reduced_peers.table(1, [case])[1]
    assert (row[3], row[5], row[-1]) == ("24,615", "553", mean[-1])


@pytest.mark.slow
def test_a_job_is_stopped_at_its_limit():
    command = sys.executable, "-c", "import time; time.sleep(600)"
    assert attempt("sleep", lambda shop: shop.run(*command), 1).cells == ("", "over 1 s")


def test_a_goal_needs_both_its_time_and_its_states():
    outcomes = Outcome(2, 100), Outcome(3, 100), Outcome(2, 101), Outcome(2, over="2 s")
    assert [Goal("paxos", 5, 100).is_met(x, 10) for x in outcomes] == [True, False, False, False]


@pytest.mark.slow
def test_the_parts_beside_the_release_run():
    rows = beside_release.reductions_table(1, [Goal("raft.py --terms 1", 1)], "paxos")[1]
    assert (rows[0][1], rows[1][4]) == ("24,550", "T")
    assert beside_release.library_table(1, ["token-ring"])[1][0][3] == "160"
    assert "two-phase-commit" not in beside_release.shared_library()


@pytest.mark.slow
def test_the_benchmarks_other_parts_run():
    case = "token-ring", "one_token", "no_starvation", 0
    assert liveness_table(1, [case])[1][0][1:3] == ["160", "holds"]
    assert reference_table(1, {"nodes": 2, "requests": 1})[1][0][1] == "11"
    assert large.table(1, [("paxos", "--acceptors 2")])[1][0][1] == "280"
    assert len(probes.table(1, "small")[1]) == 3
    assert formats.table(1, 200)[1][-1][1] == "2,000"
    assert proofs.table(1, ["token-ring"], [1])[1][0][:2] == ["`token-ring`", "1"]
    assert [row[1] for row in traces.table(1, [2_000])[1]] == ["2,000"] * 2


@pytest.mark.parametrize("workload", SMALL, ids=lambda each: each.name)
def test_the_workloads_have_the_states_of_their_twins(workload):
    result = check(workload.spec, reduce=False, settings=workload.settings)
    assert (result.verdict, result.states - result.constrained) == ("holds", workload.states)


@pytest.mark.slow
@pytest.mark.skipif(not tlc_jar(), reason="needs TLC")
@pytest.mark.parametrize("workload", SMALL, ids=lambda each: each.name)
def test_tlc_finds_those_states_in_the_twins(workload, tmp_path):
    assert styles.search("tlc", workload, Workshop(tmp_path)) == (workload.states, True)


@pytest.mark.parametrize(
    ("name", "settings", "states"), [("many_nodes", {"nodes": 50}, 2), ("chain", {"steps": 50}, 51)]
)
def test_the_specs_of_large_size_have_few_states(name, settings, states):
    result = check(HERE / "workloads" / f"{name}.py", settings=settings)
    assert (result.verdict, result.states) == ("holds", states)


def test_a_stopped_search_is_extrapolated_and_a_finished_one_must_meet_its_count(tmp_path):
    workload, shop = Workload("spec", {}, 1_000), Workshop(tmp_path)
    shop.cpu_seconds, shop.peak_mb = 40, 90
    cell = "about 400 s, extrapolated from 100 states in 40 s and 90 MB"
    assert str(styles.cost_of(workload, 100, False, shop)) == cell
    assert str(styles.cost_of(workload, 1_000, True, shop)) == "40.0 s, 90 MB"
    with pytest.raises(SystemExit, match="had 999 states"):
        styles.cost_of(workload, 999, True, shop)


@pytest.mark.parametrize(
    ("costs", "met"),
    [
        ({"checker": Cost(1, 499), "release": Cost(1, 0), "tlc": Cost(2, 0)}, "yes"),
        ({"checker": Cost(1, 500), "tlc": Cost(2, 0)}, "no"),
        ({"checker": Cost(1, 499), "release": Cost(6, 0), "tlc": Cost(1.9, 0)}, "no"),
        ({"checker": Cost(1, 499), "release": Cost(6, 0)}, "yes"),
        ({"checker": Cost(1, 499)}, ""),
    ],
)
def test_a_goal_is_judged_by_tlc_if_it_ran_and_else_by_the_release(costs, met):
    assert styles.goal_cells(Workload("spec", {}, 1, {"tlc": 2, "release": 6}), costs)[1] == met


@pytest.mark.slow
def test_the_parts_on_styles_and_sizes_run():
    headers, rows = styles.table(1, Selection(("lamport",), ("tlc",)), SMALL)
    assert headers[2:] == ["Checker", "Release", "Release / checker"]
    assert [row[1] for row in rows] == ["1,043"] * 2
    headers, (_, row) = start_up.sizes_table(1, sizes=["chain.py --steps 9"])
    assert (len(row), row[1], row[6]) == (len(headers), "10", "10")
