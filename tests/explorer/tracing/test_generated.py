"""Traced searches of generated specs find what the reference explorer does."""

import pytest

from tests.explorer.tracing.searches import compare_generated
from tests.support.containers import generate


def compare_all(seeds, folder):
    searches = {seed: compare_generated(seed, folder) for seed in seeds}
    finished = {seed: each for seed, each in searches.items() if each}
    # A method that is refused is evaluated whole, so refusals could hide any fault of the traces.
    assert sum(each.merges > 0 and not each.refused for each in finished.values()) > len(seeds) / 2
    for seed, each in finished.items():
        if not generate(seed).is_doubtful:
            assert all("may see an order" in why for why in each.refused.values()), seed


def test_generated_specs(tmp_path):
    compare_all(range(6), tmp_path)


@pytest.mark.slow
@pytest.mark.soundness
def test_many_generated_specs(tmp_path):
    compare_all(range(100, 136), tmp_path)
