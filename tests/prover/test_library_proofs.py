"""What is proved of the library, and what never is."""

import pytest

from checker import check, prove
from checker.language.bugs import bugs_of
from checker.language.network import NETWORKS
from checker.loader import load_spec

PROVED = {
    "paxos": {"validity", "agreement", "learning", "P1a", "P2", "P2a", "P2b", "P2c"},
    "causal-multicast": {"causal_order", "no_duplicates"},
    "ricart-agrawala": {"mutual_exclusion", "no_waiting_cycle", "message_count"},
    "central-mutex": {"mutual_exclusion", "message_count"},
    "token-ring": {"mutual_exclusion", "one_token"},
    "chord-lookup": {"right_owner", "gets_closer", "hop_bound"},
}
# Specs with lemmas that the tests of bugs and networks below leave out.
OTHERS = ["two-phase-commit", "truetime", "rumor", "bully", "direct-mail", "anti-entropy", "raft"]
OTHERS += ["last-writer-wins", "broadcast-lookup", "master-lease"]
SLOWER = ["redis-failure", "lamport-mutex", "cassandra-gossip", "or-set", "ring-election"]
IN_PART = {
    "raft": {"properties": ["election_safety", "leader_append_only", "no_exception"]},
    "master-lease": {"lease": 3, "margin": 1, "drift": 1},
    "ring-election": {"properties": "one_leader"},
}
ONLY_LIVENESS = {"loss", "node-crash", "coordinator-crash", "newest-first", "token-loss"}
QUICK = {"defer-on-tie", "duplicates", "regenerate"}
SAFETY_BUGS = [
    pytest.param(name, bug, marks=[pytest.mark.slow] * (bug not in QUICK))
    for name in PROVED
    for bug in bugs_of(load_spec(name))
    if bug not in ONLY_LIVENESS
]
FAULTS = {"loss": 1, "crashes": 1, "partitions": 1, "recovery": True}
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))]


def proved(proof):
    return {each.name for each in proof.properties if each.note == "proved"} - {"no_exception"}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", PROVED)
def test_it_is_proved_for_every_size(name, seed):
    proof = prove(name, seed=seed, solver_timeout=30, infer=False)
    assert proof and proved(proof) == PROVED[name] and not proof.coverage.fixed
    assert {each.verdict for each in proof.lemmas} == {"holds"}
    assert {each.note for each in proof.obligations} == {None}  # so the advice is right


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "name", [*OTHERS, *(pytest.param(x, marks=pytest.mark.slow) for x in SLOWER)]
)
def test_the_other_lemma_files_need_no_inference(name, seed):
    proof = prove(name, seed=seed, solver_timeout=30, infer=False, **IN_PART.get(name, {}))
    assert proof and {each.verdict for each in proof.lemmas} == {"holds"}


def test_chord_is_proved_for_any_number_of_bits():
    covered = prove("chord-lookup", properties="lookup_ends").coverage
    assert covered.parameters["bits"] == "any value from 1 up"


@pytest.mark.parametrize(("name", "bug"), SAFETY_BUGS)
def test_a_safety_bug_is_violated(name, bug):
    proof = prove(name, bug=bug)
    assert proof.verdict == "violated"
    assert proof.violation.counterexample.property not in proved(proof)


@pytest.mark.soundness
@pytest.mark.slow
@pytest.mark.parametrize(("name", "bug"), [each.values for each in SAFETY_BUGS])
def test_nothing_that_a_bug_breaks_is_proved(name, bug):
    claims = prove(name, bug=bug, infer=False)
    every = (x for x in (*claims.properties, *claims.lemmas) if x.kind != "type")
    if names := {each.name for each in every if each.note == "proved"} - {"no_exception"}:
        found = check(name, bug=bug, lemmas=True, properties=names, max_states=30_000)
        assert found.verdict != "violated", found.counterexample.property


def test_a_liveness_bug_is_said_to_be_left_out():
    proof = prove("token-ring", bug="token-loss")
    assert proof and proof.not_covered == ("no_deadlock", "no_starvation")
    assert prove("token-ring", properties=["one_token", "no_starvation"]).verdict == "inconclusive"


@pytest.mark.slow
@pytest.mark.parametrize("network", list(NETWORKS))
@pytest.mark.parametrize("name", ["paxos", "causal-multicast"])
def test_under_every_network_and_fault(name, network):
    assert proved(prove(name, network=network, **FAULTS)) == PROVED[name]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ricart-agrawala", "central-mutex", "token-ring"])
def test_a_lock_on_fifo_and_under_faults(name):
    assert prove(name, network="fifo")
    assert proved(prove(name, infer=False, **FAULTS)) == PROVED[name] - {"message_count"}


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.slow] * (x != "token-ring")) for x in PROVED]
)
def test_check_agrees_with_the_lemmas(name):
    size = {"paxos": {"acceptors": 2}, "chord-lookup": {"bits": 2}}.get(name, {})
    result = check(name, lemmas=True, **size)
    assert result and len(result.properties) > len(check(name, **size).properties)
