"""Reads, writes and hashes packed states."""

from typing import Any

import numpy as np

from checker.explorer.compiled.instructions import i64, store_word
from checker.explorer.compiled.jit import Array, Record, inlined

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_SCRAMBLE = np.uint64(0xD6E8FEB86659FD93)
HALF = np.uint64(32)


@inlined
def u64(index: Any) -> Any:
    """An index as an unsigned number, which spares the test for a negative one."""
    return np.uint64(index)


@inlined
def get_slot(slot: Record, words: Array, row: int) -> int:
    value: int = (words[u64(row + slot.word)] >> slot.shift) & slot.mask
    return value


@inlined
def put_slot(slot: Record, words: Array, row: int, value: int) -> None:
    at = u64(row + slot.word)
    words[at] = (words[at] & ~(slot.mask << slot.shift)) | (i64(value) << slot.shift)


@inlined
def copy_state(source: Array, row: int, target: Array, to: int, width: int) -> None:
    # Most states are one or two words, for which a vectorised loop is all overhead.
    target[u64(to)] = source[u64(row)]
    if width > 1:
        target[u64(to + 1)] = source[u64(row + 1)]
        for word in range(2, width):
            store_word(target, to + word, source[u64(row + word)], 0)


@inlined
def flip_bits(
    words: Array, row: int, bits: Array, at: int, target: Array, to: int, width: int
) -> None:
    target[u64(to)] = words[u64(row)] ^ bits[u64(at)]
    if width > 1:
        target[u64(to + 1)] = words[u64(row + 1)] ^ bits[u64(at + 1)]
        for word in range(2, width):
            store_word(target, to + word, words[u64(row + word)] ^ bits[u64(at + word)], 0)


@inlined
def same_state(words: Array, row: int, others: Array, other: int, width: int) -> bool:
    difference = words[u64(row)] ^ others[u64(other)]
    if width > 1:
        difference |= words[u64(row + 1)] ^ others[u64(other + 1)]
        word = 2
        while word < width and not difference:
            difference = words[u64(row + word)] ^ others[u64(other + word)]
            word += 1
    return bool(difference == 0)


@inlined
def mix(number: Any) -> Any:
    mixed = np.uint64(number) * _SCRAMBLE
    return mixed ^ (mixed >> HALF)


@inlined
def hash_state(words: Array, row: int, width: int) -> Any:
    mixed = mix(words[u64(row)])
    for word in range(1, width):
        mixed = mix(mixed ^ np.uint64(words[u64(row + word)]))
    mixed *= GOLDEN
    return mixed ^ (mixed >> HALF)
