"""Reads, writes and hashes packed states."""

from typing import Any

from checker.explorer.compiled.instructions import store_word
from checker.explorer.compiled.jit import Array, Record, i64, inlined, u64

HALF = 32
# These have their highest bit set, so the compiler takes them as numbers without a sign.
_GOLDEN, _SCRAMBLE, _WORD = 0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93, 0xFFFFFFFFFFFFFFFF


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
            store_word(target, to + word, source[u64(row + word)])


@inlined
def flip_bits(
    words: Array, row: int, bits: Array, at: int, target: Array, to: int, width: int
) -> None:
    target[u64(to)] = words[u64(row)] ^ bits[u64(at)]
    if width > 1:
        target[u64(to + 1)] = words[u64(row + 1)] ^ bits[u64(at + 1)]
        for word in range(2, width):
            store_word(target, to + word, words[u64(row + word)] ^ bits[u64(at + word)])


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
    mixed = u64(number) * _SCRAMBLE & _WORD
    return mixed ^ (mixed >> HALF)


@inlined
def place_in(table: Array, key: Any) -> Any:
    """Where a key belongs in a hash table whose size is a power of 2."""
    return u64(key) * _GOLDEN >> HALF & u64(len(table) - 1)


@inlined
def hash_state(words: Array, row: int, width: int) -> Any:
    mixed = mix(words[u64(row)])
    for word in range(1, width):
        mixed = mix(mixed ^ u64(words[u64(row + word)]))
    mixed = mixed * _GOLDEN & _WORD
    return mixed ^ (mixed >> HALF)
