"""Times bare probes: python -m tests.benchmarks.limit STATES STEPS WIDTH"""

import sys
import time

import numba
import numpy as np

from checker.explorer.compiled import compiler, instructions, records, words
from checker.explorer.compiled.pages import resized

# The kernel's functions are plain Python, which compiled code cannot call.
prefetch, mix = map(compiler.twins().get, (instructions.prefetch, words.mix))


@numba.njit
def probe(buckets, words, width, count):
    """A random bucket, and then the state that it names, fetched a batch at a time."""
    places, total = np.zeros(records.BATCH, np.int64), 0
    for first in range(0, count, records.BATCH):
        for at in range(records.BATCH):
            random = mix(mix(first + at)) >> np.uint64(32)
            places[at] = random * np.uint64(len(buckets)) >> np.uint64(32)
            prefetch(buckets, places[at])
        for at in range(records.BATCH):
            places[at] = buckets[places[at]] * width
            prefetch(words, places[at])
        for at in range(records.BATCH):
            total += words[places[at]]
    return total


def limit(states, steps, width):
    """Seconds for that many probes, into arrays as large as the kernel's."""
    buckets = resized(np.zeros(0, np.uint32), 2 * states)
    words = resized(np.zeros(0, np.int64), states * width)
    buckets[:], words[:] = np.random.default_rng(0).integers(0, states, len(buckets)), 1
    probe(buckets, words, width, 1)
    started = time.perf_counter()
    probe(buckets, words, width, steps)
    return time.perf_counter() - started


if __name__ == "__main__":
    print(limit(*map(int, sys.argv[1:])))
