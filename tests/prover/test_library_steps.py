"""The formulas of the library's steps and lemmas must say just what the explorer finds."""

import pytest

from checker.language.bugs import bugs_of
from checker.language.network import NETWORKS
from checker.loader import load_spec
from checker.semantics.states import initial_states
from tests.support.mirror import Mirror

FAULTS = {"loss": 1, "crashes": 1, "recovery": True, "partitions": 1}
SIZES = {
    "paxos": {"acceptors": 2, "learners": 2, "distinguished": True},
    "causal-multicast": {},
    "ricart-agrawala": {},
    "central-mutex": {},
    "token-ring": {"nodes": 3},
    "chord-lookup": {"bits": 2, "ring": (0, 1, 3)},
}
BUGS = [(name, bug) for name in SIZES for bug in bugs_of(load_spec(name))]


@pytest.mark.soundness
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name == "paxos")) for name in SIZES]
)
def test_every_step_of_a_spec(name):
    mirror = Mirror(name, lemmas=True, **SIZES[name])
    length = {"causal-multicast": 10, "chord-lookup": 12, "paxos": 40}.get(name, 25)
    seen = mirror.walk(length, restart=4 if name == "chord-lookup" else length)
    assert len(seen) >= len(mirror.steps.labels) - 2 * (name == "paxos")


@pytest.mark.parametrize(
    "name", ["cassandra-gossip", "master-lease", "ring-election", "total-order-multicast"]
)
def test_a_spec_without_lemmas_is_translated(name):
    mirror = Mirror(name)
    start = next(initial_states(mirror.steps))
    mirror.compare_properties(start, start)


@pytest.mark.slow
def test_a_spec_with_sets_of_messages_that_have_ghost_fields():
    assert Mirror("dynamo-cart", servers=2).walk(25)


@pytest.mark.parametrize("network", list(NETWORKS))
def test_every_fault(network):
    seen = Mirror("ricart-agrawala", network=network, nodes=2, **FAULTS).walk(40, restart=20)
    assert seen >= {"loss", "crash", "recover", "partition", "heal"}
    assert ("drop" in seen) == (network != "duplicating")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "bug"), BUGS)
def test_every_bug(name, bug):
    mirror = Mirror(name, bug, lemmas=True, **SIZES[name])
    assert mirror.walk(40, restart=4 if name == "chord-lookup" else 12)


@pytest.mark.soundness
@pytest.mark.slow
@pytest.mark.parametrize("network", list(NETWORKS))
def test_paxos_with_every_fault(network):
    assert Mirror("paxos", lemmas=True, network=network, acceptors=2, **FAULTS).walk(60, 30)


def test_a_wrong_formula_is_noticed():
    mirror = Mirror("ricart-agrawala")
    mirror.symbolic = Mirror("ricart-agrawala", "defer-on-tie").symbolic
    with pytest.raises(AssertionError):
        mirror.walk(60)
