"""The set of visited states: a hash table that threads share, and the outbox of a worker."""

from typing import Any

from checker.explorer.compiled.instructions import acquire, lock, prefetch, publish, scan_lanes
from checker.explorer.compiled.jit import Array, Record, i64, inlined, u64
from checker.explorer.compiled.records import (
    CHECKING,
    COUNT,
    EDGES,
    LANES,
    LOCK,
    MISSING,
    NO_PARENT,
    STACKED,
    STORING,
    Scratch,
    Store,
)
from checker.explorer.compiled.words import HALF, copy_state, hash_state, mix, same_state


@inlined
def home_of(store: Store, hashed: Any) -> Any:
    groups = u64(len(store.buckets) // LANES)
    return ((hashed >> HALF) * groups >> HALF) * u64(LANES)


@inlined
def tag_of(store: Store, hashed: Any) -> Any:
    return i64(hashed) & ~store.cursor[0].index_mask & 0xFFFFFFFF


@inlined
def _probe(store: Store, at: Any, tag: Any) -> Any:
    """The first bucket, from the start of this group on, that is free or has the tag."""
    while True:
        offset = scan_lanes(store.buckets, at, tag, store.cursor[0].index_mask)
        at += offset
        if offset < LANES:
            return at
        at = at if at < u64(len(store.buckets)) else u64(0)


@inlined
def _state_in(store: Store, at: Any) -> int:
    """The state that a bucket leads to, or -1 if it is free."""
    state: int = (acquire(store.buckets, at) & store.cursor[0].index_mask) - 1
    return state


@inlined
def _intern(store: Store, scratch: Scratch, index: int, count: int) -> int:
    """Under the lock: a batched state's number, which is `count` if it is new, or MISSING."""
    successor, width, mask = scratch.batch[u64(index)], store.width, store.cursor[0].index_mask
    at, tag = successor.at, tag_of(store, successor.hash)
    while store.buckets[at]:
        if store.buckets[at] ^ tag <= mask:
            state = _state_in(store, at)
            if same_state(store.words, state * width, scratch.batch_words, index * width, width):
                return state
        at = at + u64(1) if at + u64(1) < u64(len(store.buckets)) else u64(0)
    if count >= store.cursor[0].limit:
        return MISSING
    copy_state(scratch.batch_words, index * width, store.words, count * width, width)
    store.parents[u64(count)] = successor.parent
    publish(store.buckets, at, tag | (count + 1))
    return count


@inlined
def _push(store: Store, state: int, parent: int, is_new: bool) -> None:
    """Stack a new state, or under a depth limit one that a shorter path has reached."""
    cursor = store.cursor[0]
    depth = 0 if parent == NO_PARENT else store.depths[parent] + 1
    if is_new or (cursor.max_depth >= 0 and depth < store.depths[state]):
        store.depths[state], store.parents[state] = depth, parent
        if depth != cursor.max_depth and not store.flags[state] & STACKED:
            store.flags[state] |= STACKED
            store.stack[cursor.stacked] = state
            cursor.stacked += 1


@inlined
def _arrive(store: Store, successor: Record, state: int, is_new: bool) -> None:
    if len(store.spans) and successor.parent != NO_PARENT:
        store.edges[successor.edge].target = state
    if len(store.depths):
        _push(store, state, successor.parent, is_new)


@inlined
def _drop_known(store: Store, scratch: Scratch, batched: int) -> int:
    """Choose the successors that may be new. Likely matches are asked for first, all together."""
    width, chosen = store.width, 0
    for index in range(batched):
        successor = scratch.batch[index]
        successor.at = _probe(store, successor.at, tag_of(store, successor.hash))
        prefetch(store.words, _state_in(store, successor.at) * width)
    for index in range(batched):
        state = _state_in(store, scratch.batch[index].at)
        is_same = same_state(
            store.words, max(state, 0) * width, scratch.batch_words, index * width, width
        )
        is_old = is_same & (state >= 0)
        scratch.chosen[u64(chosen)] = index
        chosen += not is_old
        if len(store.spans) + len(store.depths) and is_old:
            _arrive(store, scratch.batch[index], state, False)
    return chosen


@inlined
def flush(store: Store, scratch: Scratch) -> None:
    """Stores the new states of the batch."""
    counters, cursor = scratch.counters[0], store.cursor[0]
    chosen = _drop_known(store, scratch, counters.batched if cursor.mode == STORING else 0)
    counters.batched = 0
    if not chosen:
        return
    lock(store.shared)
    count = store.shared[COUNT]
    for at in range(chosen):
        index = i64(scratch.chosen[at])
        state = _intern(store, scratch, index, count)
        if state == MISSING:
            cursor.is_full, cursor.mode = 1, CHECKING
            break
        _arrive(store, scratch.batch[index], state, state == count)
        count += state == count
    store.shared[COUNT] = count
    publish(store.shared, LOCK, 0)


@inlined
def owner_of(store: Store, words: Array, row: int) -> int:
    sign = 0
    for word in range(store.width):
        bits = words[u64(row + word)]
        for byte in range(8):
            sign ^= store.signs[u64((8 * word + byte << 8) + (bits >> 8 * byte & 255))]
    owner: int = i64(mix(sign) >> HALF) * store.cursor[0].shards >> 32
    return owner


@inlined
def _passed_at(store: Store, scratch: Scratch, successor: Record) -> int:
    at: int = (i64(successor.hash) & scratch.counters[0].passed_mask) * store.width
    return at


@inlined
def _drop_repeats(store: Store, scratch: Scratch, batched: int) -> int:
    """Choose the successors that have not been seen lately."""
    words, width, chosen = scratch.batch_words, store.width, 0
    for index in range(batched):
        at = _passed_at(store, scratch, scratch.batch[u64(index)])
        is_repeat = same_state(scratch.passed, at, words, index * width, width)
        copy_state(words, index * width, scratch.passed, at, width)
        scratch.chosen[u64(chosen)] = index
        chosen += 1 - (is_repeat & (at != 0))  # a blank could match at 0 only
    return chosen


@inlined
def export(store: Store, scratch: Scratch) -> None:
    """Moves other workers' successors to the outbox, with no branch, which would mispredict."""
    cursor, words, width, kept = store.cursor[0], scratch.batch_words, store.width, 0
    stretch, batched = len(scratch.outbox) // cursor.shards, scratch.counters[0].batched
    for at in range(_drop_repeats(store, scratch, batched if cursor.mode == STORING else 0)):
        index = i64(scratch.chosen[u64(at)])
        successor, own, row = scratch.batch[u64(index)], scratch.batch[u64(kept)], index * width
        owner = owner_of(store, words, row)
        to = owner * stretch + scratch.filled[u64(owner)]
        copy_state(words, row, scratch.outbox, to, width)
        scratch.outbox[u64(to + width)] = successor.parent
        scratch.filled[u64(owner)] += (width + 1) * (owner != cursor.shard)
        if 2 * scratch.filled[u64(owner)] > stretch:  # the other half holds any one batch
            cursor.room = -1
        copy_state(words, row, words, kept * width, width)
        own.hash, own.at, own.parent = successor.hash, successor.at, successor.parent
        kept += owner == cursor.shard
    for index in range(kept):
        prefetch(store.buckets, scratch.batch[u64(index)].at)
    scratch.counters[0].batched = kept


@inlined
def is_roomy(store: Store) -> bool:
    cursor = store.cursor[0]
    if len(store.spans) and acquire(store.shared, EDGES) > cursor.edge_room:
        return False
    fits: bool = acquire(store.shared, COUNT) <= cursor.room
    return fits


@inlined
def enqueue(store: Store, scratch: Scratch, index: int, parent: int, may_export: bool) -> None:
    """Hashes a batched state, and prefetches its buckets while other successors are made."""
    successor = scratch.batch[u64(index)]
    successor.parent = parent
    successor.hash = hash_state(scratch.batch_words, index * store.width, store.width)
    successor.at = home_of(store, successor.hash)
    if may_export:
        prefetch(scratch.passed, _passed_at(store, scratch, successor))
    else:
        prefetch(store.buckets, successor.at)
