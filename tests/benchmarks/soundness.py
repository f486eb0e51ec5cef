"""Compares the reduced search with the reference explorer on very many generated specs."""

import itertools
import sys
from collections import Counter

from checker import SpecError
from tests.explorer.valuations import compare_generated

SPECS, MOST_STATES = 100_000, 200


def table(repeat, specs=SPECS):
    """It takes about an hour, so it runs once. A spec with too many states does not count."""
    counts, failed = Counter(), []
    seeds = itertools.count()
    while counts["compared"] < specs:
        seed = next(seeds)
        try:
            applied = compare_generated(seed, MOST_STATES)
        except (AssertionError, SpecError):
            applied, failed = (), [*failed, seed]
            print(f"seed {seed} differs", file=sys.stderr)
        counts.update(["too large"] if applied is None else ["compared", *applied])
        if seed % 5_000 == 0:
            print(f"seed {seed:,}: {dict(counts)}", file=sys.stderr)
    rows = [[name, f"{count:,}"] for name, count in counts.most_common()]
    return ["Specs", "Count"], [*rows, ["differed", ", ".join(map(str, failed)) or "0"]]
