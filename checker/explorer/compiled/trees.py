"""Walks the decision trees, and notes the entries that Python has yet to work out."""

from checker.explorer.compiled.instructions import store_word
from checker.explorer.compiled.jit import Array, Record, i64, inlined, u64
from checker.explorer.compiled.records import MISSING, NO, YES, Scratch, Store, Tables, leaf
from checker.explorer.compiled.words import get_slot, place_in

_answer_of = inlined(leaf)  # it is its own inverse, and keeps MISSING as it is


@inlined
def find_entry(memo: Array, key: int) -> Record:
    """The entry that has this key, or the free one that would."""
    # Values that are met together have neighbouring numbers, so four of them share a cache line.
    at = place_in(memo, key >> 2) ^ u64(key & 3)
    found = memo[at]
    while found.key != key and found.key != 0:
        at = at + u64(5) & u64(len(memo) - 1)
        found = memo[at]
    return found


@inlined
def _child(tables: Tables, branch: int, value: int) -> int:
    """The child is stored inverted, so that a free entry gives MISSING."""
    child: int = ~find_entry(tables.memo, i64(branch) << 32 | i64(value)).child
    return child


@inlined
def _is_new_miss(scratch: Scratch, branch: int, value: int) -> bool:
    """Adds a miss to the list. If it is left out, its state comes round again and misses anew."""
    counters, key = scratch.counters[0], i64(branch) << 32 | i64(value)
    recent = place_in(scratch.recent, key)
    if scratch.recent[recent] == key or counters.missed == len(scratch.misses):
        return False
    scratch.recent[recent] = key
    scratch.misses[counters.missed].branch, scratch.misses[counters.missed].value = branch, value
    counters.missed += 1
    return True


@inlined
def signal(scratch: Scratch, kind: int, value: int) -> None:
    """Tells Python, in the form of a miss, that a reduction does not fit the spec."""
    _is_new_miss(scratch, kind, value)


@inlined
def look_up(tables: Tables, scratch: Scratch, branch: int, value: int) -> int:
    """The answer of a tree that is only one branch. Python needs no state to work it out."""
    child = _child(tables, branch, value)
    if child == MISSING:
        _is_new_miss(scratch, branch, value)
    return _answer_of(child)


@inlined
def is_dead(tables: Tables, scratch: Scratch, branch: int, receiver: int) -> int:
    """Whether a message is dead at a local state: YES, NO or MISSING. Branch 0 never is."""
    return look_up(tables, scratch, branch, receiver) if branch else NO


@inlined
def first_offer(tables: Tables, scratch: Scratch, source: Record, words: Array, row: int) -> int:
    """The head of the list of what a source offers in a state, or MISSING."""
    contents = get_slot(tables.slots[source.slot], words, row)
    return look_up(tables, scratch, source.branch, contents) if contents else i64(source.idle)


@inlined
def walk(
    tables: Tables, store: Store, scratch: Scratch, root: int, words: Array, row: int, to: int
) -> int:
    """The answer of a tree for a state or, unless `to` is -1, for its step to a batched state."""
    child = i64(root)
    while child >= 0:
        branch, read = child, tables.branches[u64(child)]
        if to >= 0 and not read.before:
            value = get_slot(tables.slots[read.slot], scratch.batch_words, to)
        else:
            value = get_slot(tables.slots[read.slot], words, row)
        if read.projection:
            value = tables.views[read.projection][u64(value + read.operand)]
        else:
            value &= read.operand
        child = _child(tables, branch, value)
        if child == MISSING and _is_new_miss(scratch, branch, value):
            at = 2 * (scratch.counters[0].missed - 1) * store.width
            for word in range(store.width):
                after = scratch.batch_words[to + word] if to >= 0 else words[row + word]
                store_word(scratch.miss_words, at + word, after)
                store_word(scratch.miss_words, at + store.width + word, words[row + word])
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
        answer = walk(tables, store, scratch, roots[index], store.words, row, to)
        if answer != YES:
            if answer != MISSING:
                note_violation(scratch, violation + index)
            return answer
    return YES
