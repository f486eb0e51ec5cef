"""Machine instructions that Python has no name for, and a lock that is made of them.

Each function here says what its instruction does. `intrinsics.py` has the instructions themselves.
"""

import ctypes
from typing import Any

from checker.explorer.compiled.jit import (
    Array,
    inlined,
)
from checker.explorer.compiled.records import LANES, LOCK


def prefetch(array: Array, at: int) -> None:
    """Asks for an item from memory ahead of its use. The index may be out of bounds."""


def scan_lanes(buckets: Array, at: int, tag: int, index_mask: int) -> int:
    """The first place in a group that is free or has the tag, or else LANES."""
    for lane in range(LANES):
        if not buckets[at + lane] or buckets[at + lane] ^ tag <= index_mask:
            return lane
    return LANES


def publish(array: Array, at: int, value: int) -> None:
    """Stores an item, after all that this thread has stored before."""
    array[at] = value


def store_word(array: Array, at: int, value: int) -> None:
    """Stores an item, in a way that keeps a short loop scalar."""
    array[at] = value


def acquire(array: Array, at: int) -> Any:
    """Loads an item, and with it all that was stored before it was published."""
    return array[at]


def compare_and_swap(array: Array, at: int, old: int, new: int) -> bool:
    """Replaces an item if it is still the old one, and says whether it was."""
    if array[at] != old:
        return False
    array[at] = new
    return True


def fetch_add(array: Array, at: int, amount: int) -> Any:
    """Adds to an item, and returns what it was."""
    array[at] += amount
    return array[at] - amount


def clear(array: Any, at: int) -> None:
    """Sets the items from this one on to 0."""
    size = ctypes.sizeof(array._type_)
    ctypes.memset(ctypes.addressof(array) + at * size, 0, (len(array) - at) * size)


def give_way(array: Array, at: int) -> None:
    """Lets another thread have this core, while this one waits for an item to change."""


@inlined
def lock(shared: Array) -> None:
    spins = 0
    while acquire(shared, LOCK) or not compare_and_swap(shared, LOCK, 0, 1):
        spins += 1
        if spins > 20_000:  # its holder has lost its core
            give_way(shared, LOCK)
