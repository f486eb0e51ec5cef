"""Nothing has a declared range: slots, words, tables and batches all grow."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from checker import Node, Role, Spec, action, check, initial, invariant, joint, param, role
from checker.explorer.tables.layout import arrange
from tests.support import both_orders


class Walker(Node):
    at: int = 0
    has_baton: bool = False

    @initial
    def start(self):
        self.has_baton = self.id.index == 0

    @action
    def walk(self):
        self.require(self.has_baton and self.at < self.spec.length)
        self.at += 1

    @joint
    def hand_on(self):
        self.require(self.has_baton and self.at == self.spec.length)
        self.has_baton = False
        self.spec.walkers[(self.id.index + 1) % len(self.spec.walkers)].has_baton = True


class Relay(Spec):
    walkers: Role[Walker] = role(1)
    length: int = param(1)

    @invariant
    def one_baton(self):
        return sum(walker.has_baton for walker in self.walkers) == 1


@both_orders
def test_a_state_grows_to_several_words_and_old_states_are_still_recognised(search):
    result = check(Relay, walkers=40, length=9, search=search)
    assert (result.verdict, result.states) == ("holds", 40 * 10 + 39)


@both_orders
def test_a_long_run_is_followed_to_its_end(search):
    result = check(Relay, length=3_000, search=search)
    assert (result.states, result.depth) == (3_001, 3_000)


@both_orders
def test_one_state_can_have_thousands_of_successors(search):
    class Jumper(Node):
        at: int = 0

        @action
        def jump(self):
            self.require(self.at == 0)
            self.at = 2**70 + self.choose(range(5_000))

    class Jump(Spec):
        jumpers: Role[Jumper] = role(1)

    result = check(Jump, search=search, reduce=False)
    assert (result.states, result.transitions) == (5_001, 5_000)
    assert check(Jump, search=search).states == 1  # no property can see a jump


def test_python_runs_once_for_each_local_state_not_for_each_state():
    result = check("paxos", reduce=False)
    assert result.evaluations * 50 < result.states


@given(st.lists(st.tuples(st.integers(0, 32), st.booleans()), min_size=1, max_size=40))
def test_slots_never_overlap(slots):
    needs, can_grow = zip(*slots, strict=True)
    layout = arrange(needs, can_grow)
    assert all(need <= bits for need, bits in zip(needs, layout.bits, strict=True))
    rows = np.diag(layout.slots["mask"]).tolist()
    assert layout.unpack(layout.pack(rows)) == rows
