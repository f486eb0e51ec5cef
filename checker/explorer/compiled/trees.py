"""Walks the decision trees, and notes the entries that Python has yet to work out."""

from typing import Any

import numpy as np

from checker.explorer.compiled.instructions import i64, store_word
from checker.explorer.compiled.jit import Array, Record, inlined
from checker.explorer.compiled.records import MISSING, YES, Scratch, Store, Tables, leaf
from checker.explorer.compiled.words import GOLDEN, HALF, get_slot, u64

_answer_of = inlined(leaf)  # it is its own inverse, and keeps MISSING as it is


@inlined
def _key(branch: int, value: int) -> Any:
    return (i64(branch) << 32) | i64(value)


@inlined
def find_entry(memo: Array, key: int) -> Record:
    """The entry that has this key, or the free one that would."""
    mask = np.uint64(len(memo) - 1)
    at = (np.uint64(key) * GOLDEN) >> HALF
    while memo[at & mask].key != key and memo[at & mask].key != 0:
        at += np.uint64(1)
    return memo[at & mask]


@inlined
def _child(tables: Tables, branch: int, value: int) -> int:
    found = find_entry(tables.memo, _key(branch, value))
    child: int = ~found.child  # stored inverted, so that a free entry gives MISSING
    return child


@inlined
def note_miss(
    store: Store, scratch: Scratch, branch: int, value: int, words: Array, row: int, before: int
) -> None:
    counters, key = scratch.counters[0], _key(branch, value)
    recent = ((np.uint64(key) * GOLDEN) >> HALF) & np.uint64(len(scratch.recent) - 1)
    if scratch.recent[recent] == key or counters.missed == len(scratch.misses):
        return  # the state comes round again, and then it is either known or noted
    scratch.recent[recent] = key
    scratch.misses[counters.missed].branch, scratch.misses[counters.missed].value = branch, value
    to = 2 * counters.missed * store.width
    for word in range(store.width):
        store_word(scratch.miss_words, to + word, words[row + word], 0)
        store_word(scratch.miss_words, to + store.width + word, store.words[before + word], 0)
    counters.missed += 1


@inlined
def look_up(
    tables: Tables, store: Store, scratch: Scratch, branch: int, value: int, row: int
) -> int:
    """The answer of a tree that is only one branch. `row` is the current state."""
    child = _child(tables, branch, value)
    if child == MISSING:
        note_miss(store, scratch, branch, value, store.words, row, row)
    return _answer_of(child)


@inlined
def walk(tables: Tables, store: Store, scratch: Scratch, root: int, row: int, to: int) -> int:
    """The answer of a tree for the current state or, unless `to` is -1, for a step from it."""
    child = i64(root)
    while child >= 0:
        branch, read = child, tables.branches[u64(child)]
        if to >= 0 and not read.before:
            value = get_slot(tables.slots[read.slot], scratch.batch_words, to)
        else:
            value = get_slot(tables.slots[read.slot], store.words, row)
        if read.projection:
            value = tables.views[read.projection, u64(value)]
        child = _child(tables, branch, value)
        if child == MISSING and to >= 0:
            note_miss(store, scratch, branch, value, scratch.batch_words, to, row)
        elif child == MISSING:
            note_miss(store, scratch, branch, value, store.words, row, row)
    return _answer_of(child)


@inlined
def note_violation(scratch: Scratch, violation: int) -> None:
    scratch.counters[0].violation = min(scratch.counters[0].violation, violation)


@inlined
def all_true(
    tables: Tables, store: Store, scratch: Scratch, roots: Array, row: int, to: int, violation: int
) -> int:
    """The first answer that is not YES. Unless it is a miss, it is noted as a violation."""
    for index in range(len(roots)):
        answer = walk(tables, store, scratch, roots[index], row, to)
        if answer != YES:
            if answer != MISSING:
                note_violation(scratch, violation + index)
            return answer
    return YES
