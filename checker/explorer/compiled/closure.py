"""Works out the macro steps of one node: some silent steps, and then one that is not silent.

The states in between, the inner states, are never stored. Each is a local state of the node and
the set of messages that it has taken from its inbox. A breadth-first search over them collects the
exits, which are the steps that are not silent. Both are rows of `scratch.reached`:

    start <- inner state <- inner state <- exit      each points to the one that it came from

The result depends only on the slots that the node's steps read. So it is cached as an expansion,
with the bits that each exit flips in the node's local state and inbox, and its other operations.

Where an inner state cannot tell twins apart, only the first one's messages are tried. That loses no
exit if each is the same with the twins swapped. Otherwise it is done again, with only those twins
that the whole state cannot tell apart, so that each exit that is lost has a symmetric one.
"""

from checker.explorer.compiled.expansions import is_expansion, move_at, open_expansion, place_of
from checker.explorer.compiled.inbox import is_mirrored, list_inbox, pair_twins
from checker.explorer.compiled.jit import Record, i64, inlined, u64
from checker.explorer.compiled.records import (
    AT_ONCE,
    DEAD_MESSAGES,
    FAIR_ACTION_SHIFT,
    IGNORED_DELIVERIES,
    IS_EXIT,
    IS_IDLE,
    IS_PURE,
    IS_SILENT,
    IS_TALLY,
    KINDS,
    LABEL_SHIFT,
    LEADING,
    LEAST_MAIL,
    LOST,
    MAY_GROW,
    MISSING,
    MOST_REMOVED,
    MOVES,
    NO,
    ONLY_AT_HEAD,
    ONLY_SENDS,
    REMOVALS,
    REPEATS,
    SILENT_STEPS,
    SUBSUMED,
    TWINS_SHIFT,
    USES,
    WATCHED,
    YES,
    Scratch,
    Store,
    Tables,
)
from checker.explorer.compiled.representative import twins_of_state
from checker.explorer.compiled.trees import is_dead, look_up, signal, walk
from checker.explorer.compiled.words import (
    HALF,
    copy_state,
    flip_bits,
    get_slot,
    mix,
    place_in,
    put_slot,
)

_OF_THE_STATE = 1 << 62  # beside the twins of the whole state, in the key of an expansion
_FEW = 1024  # inner states
_LONGEST = 8  # silent steps in a row, beside one for each message of the inbox
# Rows are compared by local state, operations and label. These stand in for the last two.
_TALLY, _INNER, _LOSSES = -1, -1, 1 << 29


@inlined
def _is_alike(old: Record, new: Record) -> bool:
    return bool(
        old.value == new.value and old.label == new.label and old.operations == new.operations
    )


@inlined
def _take_dead_mail(tables: Tables, scratch: Scratch, items: int, new: Record) -> bool:
    """Counts the dead messages that an exit leaves as taken too. False after a miss.

    Rows that are alike share the answers. Nothing is asked of a message that the exit has taken,
    since every answer that says dead must be tested again, and may make the search start over.
    """
    other, is_known = new.next, True
    while other and not _is_alike(scratch.reached[u64(other - 1)], new):
        other = scratch.reached[u64(other - 1)].next
    known = scratch.reached[u64(other - 1)] if other else new
    for at in range(items):
        item = scratch.inbox[at]
        if item.bit & ~new.taken & ~known.asked:
            answer = is_dead(tables, scratch, tables.offers[u64(item.offer)].dead, new.value)
            known.asked |= 0 if answer == MISSING else item.bit
            known.dead |= item.bit if answer == YES else 0
            is_known &= answer != MISSING
    scratch.counters[0].applied |= DEAD_MESSAGES if known.dead & ~new.taken else 0
    new.asked, new.dead, new.taken = known.asked, known.dead, new.taken | known.dead
    return is_known


@inlined
def _keep(tables: Tables, store: Store, scratch: Scratch, items: int, exact: int) -> bool:
    """Keeps the row after the last, unless one that is alike takes less mail. False after a miss.

    Rows that differ in the messages of `exact` are not compared.
    """
    counters, rows = scratch.counters[0], scratch.reached
    new = rows[u64(counters.reached)]
    key = mix(mix(new.value | i64(new.label) << 32) ^ u64(new.operations))
    new.bucket, new.asked, new.dead = place_in(scratch.chains, key), 0, 0
    new.next = other = scratch.chains[u64(new.bucket)]
    is_compared = new.kind & IS_EXIT and store.cursor[0].rules & LEAST_MAIL
    if is_compared and not _take_dead_mail(tables, scratch, items, new):
        return False
    while other:
        old = rows[u64(other - 1)]
        more, less = new.taken & ~old.taken, old.taken & ~new.taken
        if _is_alike(old, new) and not (more | less) & exact:
            counters.applied |= LEAST_MAIL if (more != 0) != (less != 0) else 0
            if not less:
                old.kind |= new.kind
                return True
            old.kind |= SUBSUMED if old.kind and not more else 0
        other = old.next
    counters.reached += 1
    scratch.chains[u64(new.bucket)] = counters.reached
    return True


@inlined
def _follow(
    tables: Tables, store: Store, scratch: Scratch, inner: int, item: Record, index: int
) -> int:
    """Writes the row that a move leads to from an inner state. Returns the rule that it is under.

    That is SILENT_STEPS for an inner state, IGNORED_DELIVERIES if the move needs no row, or else 0.
    """
    offer, move = tables.offers[u64(item.offer)], tables.moves[u64(index)]
    old, new = scratch.reached[u64(inner)], scratch.reached[u64(scratch.counters[0].reached)]
    new.value = move.value if move.slot else old.value
    new.taken, new.operations, new.label = old.taken | item.bit, move.first, move.label
    new.parent, new.depth, new.offer, new.move = inner, old.depth + 1, item.offer, index
    new.kind = IS_EXIT
    if move.traits & IS_PURE:
        new.kind |= ONLY_SENDS if inner else ONLY_SENDS | AT_ONCE
    if item.bit and offer.traits & WATCHED:
        return 0
    if move.traits & IS_IDLE and (not item.bit or store.cursor[0].rules & IGNORED_DELIVERIES):
        return IGNORED_DELIVERIES
    return SILENT_STEPS if move.traits & IS_SILENT else 0


@inlined
def _tally(tables: Tables, store: Store, scratch: Scratch, item: Record, label: int) -> None:
    """Adds a row which says that a step can be taken, though no exit ends in it."""
    if item.tallied != label:
        new = scratch.reached[u64(scratch.counters[0].reached)]
        new.value, new.taken, new.operations, new.label, new.kind = 0, 0, _TALLY, label, IS_TALLY
        item.tallied = label
        _keep(tables, store, scratch, 0, 0)


@inlined
def _may_grow(tables: Tables, scratch: Scratch, label: int, size: int, depth: int) -> bool:
    """Whether silent steps may go on, as Python is asked each time their inner states double."""
    if depth > _LONGEST:
        signal(scratch, REPEATS, label)
        return False
    is_due = size >= _FEW and not size & size - 1
    return not is_due or look_up(tables, scratch, MAY_GROW - label, size) == YES


@inlined
def _search(
    tables: Tables, store: Store, scratch: Scratch, node: int, items: int, twins: int, row: int
) -> bool:
    """Fills `scratch.reached` from the state at `row`, which it overwrites. False after a miss."""
    counters, rows, own, exact = scratch.counters[0], scratch.reached, tables.slots[node], -1
    if store.cursor[0].rules & LEAST_MAIL:
        exact = 0
        for at in range(items):
            item = scratch.inbox[at]
            exact |= item.bit if tables.offers[u64(item.offer)].traits & WATCHED else 0
    start, inner, size = rows[0], 0, 1
    start.value, start.taken, start.depth = get_slot(own, scratch.batch_words, row), 0, 0
    start.operations, start.label, start.kind = 0, _INNER, 0
    is_known = _keep(tables, store, scratch, items, exact)
    while inner < counters.reached:
        old = rows[u64(inner)]
        put_slot(own, scratch.batch_words, row, old.value)
        for at in range(0 if old.kind else items):
            item = scratch.inbox[at]
            offer = tables.offers[u64(item.offer)]
            # A loss commutes with silent steps, so it is tried from the start alone.
            if old.taken & (item.bit | item.needs) != item.needs or (inner and offer.traits & LOST):
                continue
            if item.twin >= 0 and twins >> item.twin & 1 and not offer.traits & LOST:
                answer = is_mirrored(tables, scratch, node, item, old)
                is_known &= answer != MISSING
                if answer != NO:
                    continue
            index = walk(tables, store, scratch, offer.root, scratch.batch_words, row, -1)
            is_known &= index != MISSING
            while index > 0:
                if counters.reached + 2 > len(rows):
                    counters.is_too_small = 1
                    return False
                move, new = tables.moves[u64(index)], rows[u64(counters.reached)]
                rule = _follow(tables, store, scratch, inner, item, index)
                if rule == SILENT_STEPS:
                    new.label, new.kind = _INNER, 0
                elif offer.traits & LOST:
                    new.label = _LOSSES + at  # each leaves its own contents in its channel
                known = counters.reached
                if rule != IGNORED_DELIVERIES:
                    is_known &= _keep(tables, store, scratch, items, exact)
                if known < counters.reached and not new.kind:
                    size += 1
                    if not _may_grow(tables, scratch, move.label, size, new.depth - items):
                        return False
                if rule:
                    counters.applied |= rule if item.bit or rule == SILENT_STEPS else 0
                    _tally(tables, store, scratch, item, move.label)
                index = move.next
        inner += 1
    return is_known


@inlined
def _remove_mail(
    tables: Tables, store: Store, scratch: Scratch, items: int, step: Record, to: int
) -> bool:
    """Takes out of the inbox what an exit took, and what is dead after it. False after a miss."""
    first, positions, is_at_head, is_known = 0, 0, True, True
    for at in range(items):
        item = scratch.inbox[at]
        offer, goes = tables.offers[u64(item.offer)], step.taken & item.bit != 0
        if not goes and (is_at_head or not store.cursor[0].rules & ONLY_AT_HEAD):
            answer = is_dead(tables, scratch, offer.dead, step.value)
            goes, is_known = answer == YES, is_known & (answer != MISSING)
            scratch.counters[0].applied |= DEAD_MESSAGES if goes else 0
        is_at_head &= goes
        first = item.offer if goes and not first else first
        # Dead messages beyond one lookup's reach stay until the node's next step.
        positions |= 1 << item.offer - first if goes and item.offer - first < MOST_REMOVED else 0
        if not offer.next:
            if first and is_known:
                rest = look_up(tables, scratch, REMOVALS + first, positions)
                put_slot(tables.slots[u64(item.slot)], scratch.expansions, to, max(rest, 0))
                is_known = rest != MISSING
            first, positions, is_at_head = 0, 0, True
    return is_known


@inlined
def _write_exits(
    tables: Tables, store: Store, scratch: Scratch, own: Record, items: int, at: int, row: int
) -> bool:
    """Writes the exits and tallies into the expansion at `at`. False after a miss."""
    words, width, is_known = scratch.expansions, store.width, True
    last, last_to = scratch.reached[0], 0
    for index in range(scratch.counters[0].reached):
        step = scratch.reached[index]
        if not step.kind or step.kind & SUBSUMED:
            continue
        if words[u64(at + MOVES)] == len(scratch.batch):
            scratch.counters[0].is_too_small = 1
            return False
        to = move_at(store, at, words[u64(at + MOVES)])
        words[u64(at + MOVES)] += 1
        if step.kind == IS_TALLY:
            words[u64(to - 1)] = step.label << LABEL_SHIFT
            continue
        label = i64(tables.moves[u64(step.move)].label)
        words[u64(to - 1)] = step.operations << FAIR_ACTION_SHIFT | label << LABEL_SHIFT | step.kind
        is_loss = step.label >= _LOSSES
        if last_to and not is_loss and step.value == last.value and step.taken == last.taken:
            copy_state(words, last_to, words, to, width)
            continue
        copy_state(scratch.batch_words, row, words, to, width)
        if is_loss:
            item = scratch.inbox[u64(step.label - _LOSSES)]
            put_slot(tables.slots[u64(item.slot)], words, to, tables.offers[u64(item.offer)].rest)
        else:
            put_slot(own, words, to, step.value)
            is_known &= _remove_mail(tables, store, scratch, items, step, to)
            last, last_to = step, to
        flip_bits(scratch.batch_words, row, words, to, words, to, width)
    return is_known


@inlined
def _are_exits_mirrored(tables: Tables, scratch: Scratch, node: int, items: int) -> int:
    """Whether no exit can tell any twins apart. One that sends or writes elsewhere might."""
    for index in range(scratch.counters[0].reached):
        step = scratch.reached[index]
        if step.kind & IS_EXIT and not step.kind & SUBSUMED and step.label < _LOSSES:
            if step.operations:
                return NO
            for at in range(items):
                item = scratch.inbox[at]
                answer = is_mirrored(tables, scratch, node, item, step) if item.twin >= 0 else YES
                if answer != YES:
                    return answer
    return YES


@inlined
def _work_out(
    tables: Tables, store: Store, scratch: Scratch, group: int, key: int, at: int, row: int
) -> bool:
    """Fills the expansion at `at`, or marks it as one that needs a key. False after a miss."""
    counters, rows, work = scratch.counters[0], scratch.batch_words, row + store.width
    source = tables.sources[u64(tables.groups[group])]
    node = i64(source.node)
    for index in range(counters.reached):
        scratch.chains[u64(scratch.reached[index].bucket)] = 0
    counters.reached = counters.applied = 0
    copy_state(rows, row, rows, work, store.width)
    items = list_inbox(tables, scratch, group, row)
    if items == MISSING:
        return False
    twins = pair_twins(tables, scratch, items, store.cursor[0].rules >> TWINS_SHIFT)
    twins &= key if key else -1
    answer = YES if key or not twins or source.is_local else NO
    if answer == YES and not _search(tables, store, scratch, node, items, twins, work):
        return False
    if answer == YES and twins and not key:
        answer = _are_exits_mirrored(tables, scratch, node, items)
    if answer != YES:
        counters.applied = _OF_THE_STATE
        return answer != MISSING
    return _write_exits(tables, store, scratch, tables.slots[node], items, at, row)


@inlined
def macro_steps_of(tables: Tables, store: Store, scratch: Scratch, group: int, row: int) -> int:
    """The place of a group's expansion for the batched state at `row`, or 0 after a miss.

    It uses the row after that one too.
    """
    counters, words, rows, key = scratch.counters[0], scratch.expansions, scratch.batch_words, 0
    while True:
        place = place_of(tables, store, scratch, group, rows, row)
        place ^= mix(key) >> HALF & u64(len(scratch.places) - 1)
        at: int = i64(scratch.places[place])
        is_cached = is_expansion(tables, store, scratch, at, group, rows, row)
        # One that met a miss is kept too, until Python has taken the misses.
        is_cached &= words[u64(at + USES)] == 0 or words[u64(at + USES)] == counters.round
        if not is_cached or words[u64(at + LEADING)] != key:
            scratch.places[place] = at = open_expansion(tables, store, scratch, group, rows, row)
            if not _work_out(tables, store, scratch, group, key, at, row):
                words[u64(at + MOVES)], words[u64(at + USES)] = 0, counters.round
            words[u64(at + LEADING)], words[u64(at + KINDS)] = key, counters.applied
            counters.expansions_end = move_at(store, at, words[u64(at + MOVES)]) - 2
        if words[u64(at + USES)]:
            return 0
        if words[u64(at + KINDS)] != _OF_THE_STATE:
            return at
        key = twins_of_state(tables, store, scratch, row) | _OF_THE_STATE
        if key == MISSING:
            return 0
