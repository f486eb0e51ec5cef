"""The compiled search: how it visits a state, and what Python calls.

`records.py` draws the memory that it works on.
"""

from checker.explorer.compiled.expansions import (
    begin_state,
    count_uses,
    is_expansion,
    move_at,
    open_expansion,
    place_of,
    take_all,
)
from checker.explorer.compiled.instructions import (
    clear,
    compare_and_swap,
    fetch_add,
    prefetch,
    scan_lanes,
    store_word,
)
from checker.explorer.compiled.jit import Array, entry, i64, inlined, like, u64
from checker.explorer.compiled.macro_steps import count_macro_steps, take_macro_steps
from checker.explorer.compiled.records import (
    AT_END,
    BATCH,
    BRANCH,
    BROKEN,
    CHECKING,
    COUNT,
    COUNTERS,
    CURSOR,
    EDGE,
    EDGES,
    ENTRY,
    EXPANDED,
    EXPANDING,
    FAILS,
    FAIR_ACTION_SHIFT,
    HEAD,
    IN_STATE,
    IN_STEP,
    IS_BLOCKED,
    ITEM,
    LANES,
    LEADS_ON,
    MENTION,
    MISS,
    MISSING,
    MOVE,
    MOVES,
    NEXT,
    NO,
    NO_VIOLATION,
    NODE,
    NOWHERE,
    OFFER,
    ON_EDGE,
    OPERATION,
    PENDING,
    PIECE,
    PORTION,
    PROPERTY,
    REACHED,
    SLOT,
    SOURCE,
    SPAN,
    SUCCESSOR,
    USES,
    YES,
    Scratch,
    Store,
    Tables,
)
from checker.explorer.compiled.representative import sort_nodes
from checker.explorer.compiled.trees import all_true, find_entry, note_violation, walk
from checker.explorer.compiled.visited import (
    enqueue,
    export,
    flush,
    home_of,
    is_roomy,
    owner_of,
    tag_of,
)
from checker.explorer.compiled.words import copy_state, hash_state

# One state


@inlined
def _check(tables: Tables, store: Store, scratch: Scratch, state: int) -> bool:
    """Evaluate the invariants, the witnesses and the liveness properties. False after a miss."""
    group, row = len(tables.groups) - 1, state * store.width
    place = place_of(tables, store, scratch, group, store.words, row)
    is_cached = store.cursor[0].caches_properties
    if is_cached and is_expansion(
        tables, store, scratch, i64(scratch.places[place]), group, store.words, row
    ):
        return True
    is_known, first, others = True, -1, (1 << 31) - 1
    for index in range(len(tables.state_properties)):
        prop = tables.state_properties[index]
        answer = walk(tables, store, scratch, prop.root, store.words, row, -1)
        if answer == MISSING:
            is_known = False
        elif answer != BROKEN and prop.column >= 0:
            store.marks[state * store.cursor[0].columns + prop.column] = answer
        elif answer == prop.sought:
            if prop.found < 0:
                prop.found = state
        elif answer == BROKEN or (answer == NO and prop.sought < 0):
            first, others = index if first < 0 else first, others & ~(1 << 30 - index % 31)
    if first >= 0:
        note_violation(scratch, IN_STATE + (first << 31) + others)
    elif is_known and is_cached:
        scratch.counters[0].uncached += 1
        scratch.places[place] = at = open_expansion(tables, store, scratch, group, store.words, row)
        scratch.counters[0].expansions_end = at + HEAD + store.width - 1
    return is_known


@inlined
def _check_edges(tables: Tables, store: Store, scratch: Scratch, row: int, first: int) -> bool:
    """Evaluate the step properties. False after a miss."""
    is_known, spare = True, scratch.counters[0].batched * store.width
    copy_state(store.words, row, scratch.batch_words, spare, store.width)
    for group in range(len(tables.groups) - 1):
        at = i64(scratch.current[group])
        for number in range(scratch.expansions[u64(at + MOVES)]):
            outcome = scratch.expansions[u64(move_at(store, at, number) - 1)]
            if not outcome & (IS_BLOCKED | FAILS):
                to = first * store.width if outcome & LEADS_ON else spare
                answer = all_true(tables, store, scratch, tables.step_properties, row, to, ON_EDGE)
                is_known, first = is_known & (answer != MISSING), first + (outcome & LEADS_ON != 0)
    return is_known


@inlined
def _check_moves(
    tables: Tables, store: Store, scratch: Scratch, row: int, first: int, kinds: int
) -> bool:
    """Looks for a step that raises or breaks a property, and for a deadlock. False after a miss."""
    if kinds & FAILS:
        note_violation(scratch, IN_STEP)
    if len(tables.step_properties) and not _check_edges(tables, store, scratch, row, first):
        return False
    if kinds == 0 and scratch.counters[0].violation == NO_VIOLATION:
        return all_true(tables, store, scratch, tables.end_properties, row, -1, AT_END) != MISSING
    return True


@inlined
def _record_edges(tables: Tables, store: Store, scratch: Scratch, state: int, first: int) -> None:
    """Stores a state's edges. A successor's number is filled in when its batch is stored.

    The first turn of the loop only counts them.
    """
    span, edge, matters = store.spans[state], 0, -1 << FAIR_ACTION_SHIFT | LEADS_ON
    for is_writing in range(2):
        for group in range(len(tables.groups) - 1):
            at = i64(scratch.current[group])
            for number in range(scratch.expansions[u64(at + MOVES)]):
                outcome = scratch.expansions[u64(move_at(store, at, number) - 1)]
                if is_writing and outcome & matters:
                    store.edges[edge].target = NOWHERE if outcome & IS_BLOCKED else state
                    store.edges[edge].fair_action = outcome >> FAIR_ACTION_SHIFT
                if is_writing and outcome & LEADS_ON:
                    scratch.batch[first].edge, first = edge, first + 1
                edge += outcome & matters != 0
        if not is_writing:
            span.first = edge = fetch_add(store.shared, EDGES, edge)
    span.stop = edge


@inlined
def _count(tables: Tables, scratch: Scratch, kinds: int) -> None:
    counters, used = scratch.counters[0], scratch.counters[0].used
    for group in range(len(tables.groups) - 1):
        at = scratch.current[group]
        if not scratch.expansions[u64(at + USES)]:
            scratch.used[u64(used)], used = at, used + 1
        scratch.expansions[u64(at + USES)] += 1
    counters.used = used
    counters.ends += kinds == 0
    counters.stalls += kinds == IS_BLOCKED


@inlined
def _expand(tables: Tables, store: Store, scratch: Scratch, state: int, is_first: bool) -> bool:
    """Batch all successors of the current state, or none. False after a miss."""
    counters, width, row = scratch.counters[0], store.width, state * store.width
    within = all_true(tables, store, scratch, tables.constraints, row, -1, AT_END)
    if within == NO:
        scratch.counts[len(scratch.counts) - 1 - (counters.violation - AT_END)] += is_first
        counters.violation, counters.constrained = NO_VIOLATION, counters.constrained + is_first
        if len(store.spans):
            store.spans[state].first = store.spans[state].stop = -1
    if within != YES:
        return within != MISSING
    first, kinds, is_reduced = counters.batched, 0, store.cursor[0].rules != 0
    if is_reduced:
        copy_state(store.words, row, scratch.batch_words, len(scratch.batch) * width, width)
        is_known = take_macro_steps(tables, store, scratch, -1)
    else:
        kinds = take_all(tables, store, scratch, row)
        is_known = kinds != MISSING and _check_moves(tables, store, scratch, row, first, kinds)
    for index in range(first, counters.batched if is_known and len(tables.role_ends) else 0):
        is_known &= sort_nodes(tables, store, scratch, index * width)
    if not is_known or counters.violation != NO_VIOLATION:
        counters.batched = first
        return is_known
    for index in range(first, counters.batched):
        enqueue(store, scratch, index, state, len(store.signs) != 0)
    if len(store.spans):
        _record_edges(tables, store, scratch, state, first)
    if is_first and is_reduced:
        count_macro_steps(scratch)
    elif is_first:
        _count(tables, scratch, kinds)
    return True


@inlined
def _keep_worst(store: Store, scratch: Scratch, state: int) -> None:
    """Keeps the violation of the lowest rank. The level goes on, but only to find a lower."""
    counters, cursor = scratch.counters[0], store.cursor[0]
    if counters.violation < counters.worst:
        counters.worst, counters.violating_state = counters.violation, state
        cursor.mode = max(cursor.mode, CHECKING if counters.violation < AT_END else EXPANDING)


@inlined
def _visit(tables: Tables, store: Store, scratch: Scratch, state: int) -> bool:
    """Check a state and expand it. False if it must wait."""
    counters = scratch.counters[0]
    begin_state(tables, store, scratch)
    if not _check(tables, store, scratch, state):
        return False
    goes_on = counters.violation == NO_VIOLATION and store.cursor[0].mode != CHECKING
    if goes_on and not _expand(tables, store, scratch, state, True):
        return False
    _keep_worst(store, scratch, state)
    counters.visited += 1
    return True


# What Python calls


_SLOTS, _MEMO, _STATES = like(SLOT, ENTRY, "i8")
NO_TABLES = Tables(
    *like(SLOT, BRANCH, ("u4", 2), ENTRY, SOURCE, "i8", "i8", OFFER, MOVE, OPERATION),
    *like(PROPERTY, "i8", "i8", "i8", MENTION, "i8", "i8"),
)
_STORE = Store(
    0, *like(CURSOR, "i8", "i8", "u4", "u4", "u4", "u1", "u4", SPAN, EDGE, "u1", "u4", "u2")
)
_SCRATCH = Scratch(
    *like(
        COUNTERS, "i8", "i8", "u4", "u4", "u4", "u4", "u4", SUCCESSOR, "i8", "i8", MISS, "i8", "i8"
    ),
    *like(PIECE, NODE, "i8", "i8", "i8", PIECE, ITEM, REACHED, "u4", PENDING, "u4", "i8"),
)


@entry(NO_TABLES, _STORE, _SCRATCH, 0)
def normalize(tables: Tables, store: Store, scratch: Scratch, count: int) -> bool:
    """Normalize the states that Python has written into the batch. False after a miss."""
    is_known = True
    for index in range(count):
        is_known &= sort_nodes(tables, store, scratch, index * store.width)
    return is_known


@entry(NO_TABLES, _STORE, _SCRATCH, 0)
def trace(tables: Tables, store: Store, scratch: Scratch, last: int) -> bool:
    """Takes the macro steps of the state that Python has written after the batch, up to `last`."""
    begin_state(tables, store, scratch)
    return take_macro_steps(tables, store, scratch, last)


@entry(_STORE, _SCRATCH, _STATES, False)
def take_in(store: Store, scratch: Scratch, rows: Array, is_mixed: bool) -> int:
    """Store states, each followed by its parent, while there is room. Returns the words taken.

    If they are mixed, those of other workers are passed over.
    """
    counters, width, row = scratch.counters[0], store.width, 0
    while row < len(rows) and is_roomy(store):
        while row < len(rows) and counters.batched < BATCH:
            if not is_mixed or owner_of(store, rows, row) == store.cursor[0].shard:
                copy_state(rows, row, scratch.batch_words, counters.batched * width, width)
                enqueue(store, scratch, counters.batched, rows[u64(row + width)], False)
                counters.batched += 1
            row += width + 1
        flush(store, scratch)
    return row


@entry(NO_TABLES, _STORE, _SCRATCH, _STATES)
def visit_states(tables: Tables, store: Store, scratch: Scratch, again: Array) -> None:
    """Take portions of the job until it is done, or until Python must act. Any thread may."""
    # Each branch gets its own copy of the machine code, without the cases that it rules out.
    is_plain = not (len(store.spans) or len(store.depths) or len(store.signs))
    if is_plain and store.width == 1:  # noqa: SIM114
        _visit_portions(tables, store, scratch, again)
    elif is_plain and store.width == 2:
        _visit_portions(tables, store, scratch, again)
    else:
        _visit_portions(tables, store, scratch, again)
    _check_ahead(tables, store, scratch, len(again))


@inlined
def _check_ahead(tables: Tables, store: Store, scratch: Scratch, again: int) -> None:
    """Finds the misses of the next state's properties, if it is all that a long chain has left.

    That spares the state one call from Python. Only its own visit reports a violation.
    """
    counters, cursor = scratch.counters[0], store.cursor[0]
    is_alone = again + cursor.stop - cursor.head == 1 and store.shared[COUNT] == cursor.stop + 1
    if is_alone and not (counters.deferred or len(store.signs)) and counters.worst == NO_VIOLATION:
        begin_state(tables, store, scratch)
        _check(tables, store, scratch, cursor.stop)


@inlined
def _visit_portions(tables: Tables, store: Store, scratch: Scratch, again: Array) -> None:
    counters, cursor = scratch.counters[0], store.cursor[0]
    size, has_room = len(again) + cursor.stop - cursor.head, is_roomy(store)
    while has_room and counters.missed < len(scratch.misses) and not counters.is_too_small:
        first = fetch_add(store.shared, NEXT, PORTION)
        last = min(first + PORTION, size) - 1
        for at in range(first, last + 1):
            state = again[at] if at < len(again) else cursor.head + at - len(again)
            if not (has_room and _visit(tables, store, scratch, state)):
                scratch.deferred[counters.deferred] = state
                counters.deferred += 1
            is_due = counters.batched >= BATCH or at == last
            if is_due and len(store.signs):
                export(store, scratch)
            if is_due:
                flush(store, scratch)
            if is_due or len(store.spans):
                has_room = has_room and is_roomy(store)
        if last + 1 >= size or counters.deferred + PORTION > len(scratch.deferred):
            break
    count_uses(store, scratch)


@entry(_STORE, _SCRATCH)
def settle_counts(store: Store, scratch: Scratch) -> None:
    count_uses(store, scratch)


@entry(NO_TABLES, _STORE, _SCRATCH, 0)
def descend(tables: Tables, store: Store, scratch: Scratch, turns: int) -> bool:
    """Search depth first, for this many states or until Python must act. True once all is done."""
    counters, cursor = scratch.counters[0], store.cursor[0]
    for _ in range(turns):
        is_new = cursor.checked < store.shared[COUNT]
        if not is_new and (cursor.stacked == 0 or cursor.is_full):
            return True
        state = cursor.checked if is_new else i64(store.stack[cursor.stacked - 1])
        begin_state(tables, store, scratch)
        if is_new and _check(tables, store, scratch, state):
            cursor.checked += 1
        elif is_new or not is_roomy(store):
            return False
        elif _expand(tables, store, scratch, state, not store.flags[state] & EXPANDED):
            cursor.stacked, counters.visited = cursor.stacked - 1, counters.visited + 1
            store.flags[state] = EXPANDED
            flush(store, scratch)
        else:
            return False
        _keep_worst(store, scratch, state)
        if counters.worst != NO_VIOLATION:
            return False
    return False


@entry(_STORE, 0, 0)
def rehash(store: Store, start: int, stop: int) -> None:
    """Enter these states into buckets that do not have them. Threads may enter others meanwhile."""
    width = store.width
    for state in range(start, stop):
        if state + 32 < stop:
            ahead = home_of(store, hash_state(store.words, (state + 32) * width, width))
            prefetch(store.buckets, ahead)
        hashed = hash_state(store.words, state * width, width)
        at, bucket = home_of(store, hashed), tag_of(store, hashed) | (state + 1)
        while True:
            offset = scan_lanes(store.buckets, at, 0, 0)
            if offset == LANES:
                at = at + u64(LANES) if i64(at) + LANES < len(store.buckets) else u64(0)
            elif compare_and_swap(store.buckets, at + offset, 0, bucket):
                break


@entry(_STATES, _SLOTS, 0, _SLOTS, *like(("i8", 2)), 0, 0)
def repack(
    words: Array, old: Array, old_width: int, new: Array, block: Array, start: int, stop: int
) -> None:
    """Rewrite these states in a new layout, through a block of [word, state].

    Going backwards lets it work in place, and a slot at a time lets it use vectors.
    """
    width, size = len(block), len(block[0])
    for end in range(stop, start, -size):
        first = max(end - size, start)
        for word in range(width):
            clear(block[word], 0)
        for index in range(len(new)):
            source, target = old[index], new[index]
            word = first * old_width + source.word
            shift, mask, to = source.shift, source.mask, target.shift
            row = block[target.word]
            for state in range(end - first):
                row[state] |= (words[u64(word + state * old_width)] >> shift & mask) << to
        for state in range(end - first):
            for word in range(width):
                store_word(words, (first + state) * width + word, block[word][state])


@entry(_MEMO, _MEMO)
def memorize(memo: Array, entries: Array) -> None:
    """Enters these entries into the hash table `memo`."""
    for index in range(len(entries)):
        if entries[index].key:
            found = find_entry(memo, entries[index].key)
            found.key, found.child = entries[index].key, entries[index].child
