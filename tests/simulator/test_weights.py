"""The weights of steps vary from run to run, unless that would distort a measure."""

import pytest

from checker import SpecError, simulate
from tests.support import write_spec

# With equal weights, the chance that one peer takes 25 steps before the other takes any is 2^-24.
RACE = """
    @invariant
    def keeps_pace(self): return sorted(peer.x for peer in self.peers) != [0, 25]
"""
STEP = "self.require(self.x < 25)\nself.x += 1"


def test_varied_weights_find_what_equal_ones_miss(tmp_path):
    path = write_spec(tmp_path, step=STEP, spec=RACE)
    assert simulate(path).verdict == "violated"
    assert simulate(path, weights="equal").verdict == "inconclusive"


def test_a_measure_keeps_the_weights_equal(tmp_path):
    path = write_spec(tmp_path, step=STEP, spec=RACE + "    @measure\n    def one(self): return 1")
    result = simulate(path)
    assert (result.verdict, result.weights) == ("inconclusive", "equal")
    assert simulate(path, weights="varied").verdict == "violated"
    with pytest.raises(SpecError, match="--weights cannot be 'even'"):
        simulate(path, weights="even")
