"""Where each slot sits in the words of a packed state."""

import hashlib
import heapq
from collections.abc import Iterable, Sequence

import numpy as np

from checker.explorer.compiled.jit import Array
from checker.explorer.compiled.records import SLOT
from checker.explorer.tables.interning import InterningTables

_WORD = 64
_WIDEST = 32
# A state with many slots would be repacked for each of them. So once that has happened a few times,
# it gets spare bits for each slot, and spare slots.
_MANY_SLOTS, _FEW_REPACKS, _SPARE_BITS = 200, 4, 2


class Layout:
    """The position and width of each slot in the state vector."""

    def __init__(self, width: int, places: Iterable[Sequence[int]]) -> None:
        """The words in a state, and each slot's word, shift and mask."""
        self.width = width
        self.places = [(word, shift, mask) for word, shift, mask in places]
        self.slots: Array = np.array(self.places, SLOT)
        self.bits = [mask.bit_length() for _, _, mask in self.places]
        self.repacks = 0  # that have led to it since it had many slots
        self._columns = [self.slots[name].astype(np.int64) for name in ("word", "shift", "mask")]

    def signs(self) -> Array:
        """For each byte of a state and each of its values, the XOR of a number for each set bit.

        The numbers go by slot and bit, so that a state keeps its owner when the layout changes.
        A cluster's checkpoint depends on them.
        """
        numbers = np.zeros((self.width, _WORD), np.uint32)
        for slot, (word, shift, mask) in enumerate(self.places):
            digest = hashlib.shake_128(b"%d" % slot).digest(4 * mask.bit_length())
            numbers[word, shift : shift + mask.bit_length()] = np.frombuffer(digest, "<u4")
        is_set = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.uint32)
        signs: Array = np.bitwise_xor.reduce(numbers.reshape(-1, 1, 8) * is_set, axis=2)
        return signs.ravel()

    def mask(self, slots: Iterable[int]) -> Array:
        """A state in which these slots have all their bits set."""
        words = [0] * self.width
        for word, shift, mask in map(self.places.__getitem__, slots):
            words[word] |= mask << shift
        return np.array(words, np.uint64).view(np.int64)

    def pack(self, rows: Sequence[Sequence[int]]) -> Array:
        packed = [[0] * self.width for _ in rows]
        for words, values in zip(packed, rows, strict=True):
            for value, (word, shift, _) in zip(values, self.places, strict=False):
                words[word] |= value << shift
        return np.array(packed, np.uint64).view(np.int64).ravel()

    def unpack(self, words: Array) -> list[list[int]]:
        rows: list[list[int]] = self.columns(words).tolist()
        return rows

    def columns(self, words: Array) -> Array:
        """Packed states as an array of [state, slot]."""
        word, shift, mask = self._columns
        values: Array = words.reshape(-1, self.width).take(word, 1) >> shift & mask
        return values


def arrange(needs: Sequence[int], can_grow: Sequence[bool], at_least: int = 1) -> Layout:
    """Gives each slot the bits that it needs, and shares out the rest so that repacks are rare."""
    width = max(at_least, -(-sum(needs) // _WORD))
    while (words := _share_words(needs, width)) is None:
        width += 1 + width // 16
    bits, places = list(needs), [(0, 0, 0)] * len(needs)
    for word, members in enumerate(words):
        _share_spare(bits, members, [slot for slot in members if can_grow[slot]])
        shift = 0
        for slot in members:
            places[slot] = word, shift % _WORD, (1 << bits[slot]) - 1
            shift += bits[slot]
    return Layout(width, places)


def fitted(codes: InterningTables, old: Layout) -> Layout:
    """The old layout, unless some slot has outgrown it."""
    is_short = len(codes.slots) > len(old.bits)
    if not (is_short or codes.grown):
        return old
    grown, codes.grown = codes.grown, set()
    if not is_short and all(codes.slots[slot].bits <= old.bits[slot] for slot in grown):
        return old
    return layout_for(codes, old.width, old.repacks + (len(codes.slots) > _MANY_SLOTS))


def layout_for(codes: InterningTables, at_least: int, repacks: int = 0) -> Layout:
    needs = [slot.bits for slot in codes.slots]
    can_grow = [slot.can_grow and bool(slot.values) for slot in codes.slots]
    if repacks > _FEW_REPACKS:
        more = len(needs) // 4
        needs, can_grow = needs + [0] * more, can_grow + [True] * more
        needs = [min(x + _SPARE_BITS * y, _WIDEST) for x, y in zip(needs, can_grow, strict=True)]
    layout = arrange(needs, can_grow, at_least)
    layout.repacks = repacks
    return layout


def _share_spare(bits: list[int], members: list[int], growing: list[int]) -> None:
    spare = _WORD - sum(bits[slot] for slot in members)
    # The more bits a slot has needed so far, the likelier it is to need more.
    growing = heapq.nlargest(spare, growing, key=lambda slot: (bits[slot], slot))
    bids = [((bits[x] + 4) / turn, x) for x in growing for turn in range(1, _WIDEST)]
    for _, slot in heapq.nlargest(spare, bids):
        bits[slot] = min(bits[slot] + 1, _WIDEST)


def _share_words(needs: Sequence[int], width: int) -> list[list[int]] | None:
    """Puts the slots into words, the widest first, each into the emptiest, or returns None."""
    words: list[list[int]] = [[] for _ in range(width)]
    used = [(0, 0, word) for word in range(width)]
    for slot in sorted(range(len(needs)), key=lambda slot: -needs[slot]):
        bits, members, word = used[0]
        if bits + needs[slot] > _WORD:
            return None
        words[word].append(slot)
        heapq.heapreplace(used, (bits + needs[slot], members + 1, word))
    return words
