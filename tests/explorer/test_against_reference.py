"""The kernel must find exactly what the plain explorer finds."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from checker.explorer import reference
from checker.language.network import NETWORKS
from checker.language.system import System
from tests.explorer.comparison import compare, compare_states
from tests.support.generated import blueprints, configurations


@settings(max_examples=5)
@given(blueprints, configurations, st.integers(0, 8))
def test_generated_specs(plan, configuration, depth):
    compare(plan, configuration, depth, most=1_200)


@settings(max_examples=8)
@given(blueprints, configurations, st.integers(0, 8))
def test_a_new_network_needs_nothing_of_the_explorer(fourth_network, plan, configuration, depth):
    compare(plan, configuration | fourth_network, depth, most=1_200)


@pytest.mark.soundness
@pytest.mark.slow
@settings(max_examples=70)
@given(blueprints, configurations, st.integers(0, 12))
def test_many_generated_specs(plan, configuration, depth):
    compare(plan, configuration, depth, most=5_000)


@pytest.mark.parametrize("network", list(NETWORKS))
@pytest.mark.parametrize("fault", ["loss", "crashes", "partitions"])
def test_paxos_on_each_network_with_each_fault(network, fault):
    from checker.specs.consensus import Paxos

    system = System(Paxos, {"acceptors": 2, "proposers": 1, "network": network, fault: 1})
    graph = reference.explore(system)
    assert not graph.violations
    compare_states(system, graph, "bfs")
