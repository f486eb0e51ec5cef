"""Runs of generated specs conform, and their verdicts over all orders are those of brute force."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from checker import Role, ghost, invariant, on_send, role, step_property, verify
from checker.language.system import System
from checker.runs.run import describe_run, states_along
from checker.semantics.call import Call
from checker.semantics.proxies import Proxies
from checker.verifier.formats.native import writer
from tests.support.generated import blueprints, build, configurations, observe
from tests.verifier.every_order import EveryOrder
from tests.verifier.logs import by_node, random_path, save, without

SIZES = [40, pytest.param(400, marks=[pytest.mark.slow, pytest.mark.soundness])]
OBSERVED = ["kept", "kept", "lost", "noted", "crashed", "clock", "reds", "inbox", "apart", "last"]


def see(spec, what, index):
    return spec.last if what == "last" else observe(spec, what, index)


def watched(base, has_history, terms):
    """The spec with more properties, each false where some `terms` hold. They are filled in later.

    With `has_history`, a ghost of the spec notes who sent last, so it depends on the order.
    """

    class Peer(System(base).roles[0].cls):
        @on_send
        def note(self, msg, to):
            if has_history:
                self.spec.last = self.id.index

        @step_property
        def own_step(self, before):
            return (before.kept, self.kept, self.lost) != terms["own"]

    def holds(spec, name):
        return all(see(spec, what, index) == value for what, index, value in terms[name])

    class Watched(base):
        peers: Role[Peer] = role(2)
        last: int = ghost(0)

        @invariant
        def first(self):
            return not holds(self, 0)

        @invariant
        def second(self):
            return not holds(self, 1)

        @invariant
        def third(self):
            return not holds(self, 2)

        @step_property
        def forth(self, before):
            return not (holds(before, 3) and holds(self, 4))

        @step_property
        def back(self, before):
            return not (holds(self, 5) and holds(before, 6))

    return Watched


def plausible_terms(system, states, chance):
    """Each value is one that the run has at some time, so that often only some orders have all."""
    live, method = Proxies(system), system.properties[0].method
    specs = [Call(live, state, method, None).spec() for state in states]
    atoms = [(what, index) for what in OBSERVED for index in range(len(system.ids))]
    values = {atom: sorted({see(spec, *atom) for spec in specs}) for atom in atoms}
    atoms = [atom for atom in atoms if values[atom][1:]] or atoms

    def some(count):
        return [(*x, chance.choice(values[x])) for x in chance.choices(atoms, k=count)]

    own = tuple(chance.choices(range(3), k=3))
    return {"own": own} | {at: some(chance.choice((2, 3)) if at < 3 else 2) for at in range(7)}


def broken(result):
    verdicts = {each.name: each.verdict for each in result.properties}
    assert verdicts.pop("conformance") == "holds", result.findings
    return {name: verdict for name, verdict in verdicts.items() if verdict != "holds"}


@pytest.mark.parametrize("examples", SIZES)
@pytest.mark.parametrize("is_joint", [False, True])
def test_the_verdict_is_that_of_brute_force(examples, is_joint, tmp_path):
    compare_with_brute_force(examples, is_joint, {}, tmp_path)


@pytest.mark.parametrize("is_joint", [False, True])
def test_a_new_network_needs_nothing_of_the_verifier(is_joint, fourth_network, tmp_path):
    compare_with_brute_force(40, is_joint, fourth_network, tmp_path)


def compare_with_brute_force(examples, is_joint, network, tmp_path):
    differences = []

    @settings(max_examples=examples)
    @given(blueprints, configurations, st.booleans(), st.integers(0, 1 << 30))
    def compare(plan, sizes, has_history, seed):
        terms = {}
        spec = watched(build(plan, is_joint=is_joint), has_history, terms)
        system = System(spec, sizes | {"turns": 3} | network)
        start, path = random_path(system, seed, 9)
        if not path:
            return
        terms |= plausible_terms(system, states_along(start, path), random.Random(seed))
        header = writer.header(system, "Watched")
        lines = list(writer.lines(system, describe_run(system, start, path)))
        in_order = broken(verify(save(tmp_path, [header, *lines]), spec=spec))
        found = broken(verify(by_node(tmp_path, header, without(lines, "order"), seed), spec=spec))
        assert found == dict.fromkeys(EveryOrder(system, start, path).broken(), "violated")
        assert in_order.items() <= found.items()
        differences.append(in_order != found)

    compare()
    assert any(differences)
