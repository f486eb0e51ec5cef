"""Works out the moves of each transition group, and caches them as expansions."""

from typing import Any

from checker.explorer.compiled.instructions import clear, store_word
from checker.explorer.compiled.jit import Array, Record, i64, inlined, u64
from checker.explorer.compiled.records import (
    ADD,
    BLOCKED,
    DONE,
    FAIL,
    FAILED,
    FAILS,
    FAIR_ACTION_SHIFT,
    FULL,
    HEAD,
    INCOMPLETE,
    IS_BLOCKED,
    IS_FORK,
    KINDS,
    LABEL_BITS,
    LABEL_SHIFT,
    LEADING,
    LEADS_ON,
    MISSING,
    MOVES,
    NO_VIOLATION,
    OWNER,
    SEND,
    SET,
    SPEND,
    USES,
    Scratch,
    Store,
    Tables,
)
from checker.explorer.compiled.trees import first_offer, look_up, walk
from checker.explorer.compiled.words import (
    copy_state,
    flip_bits,
    get_slot,
    mix,
    place_in,
    put_slot,
    same_state,
)

_GROUP_SALT = 0x2545F4914F6CDD1D


@inlined
def _bits(tables: Tables, store: Store, group: int, words: Array, row: int, word: int) -> int:
    bits: int = words[u64(row + word)] & tables.masks[u64(group * store.width + word)]
    return bits


@inlined
def place_of(
    tables: Tables, store: Store, scratch: Scratch, group: int, words: Array, row: int
) -> Any:
    mixed = mix(_bits(tables, store, group, words, row, 0) + group * _GROUP_SALT)
    if store.width > 1:
        mixed = mix(i64(mixed) ^ _bits(tables, store, group, words, row, 1))
        for word in range(2, store.width):
            mixed = mix(i64(mixed) ^ _bits(tables, store, group, words, row, word))
    return place_in(scratch.places, mixed)


@inlined
def is_expansion(
    tables: Tables, store: Store, scratch: Scratch, at: int, group: int, words: Array, row: int
) -> bool:
    """Whether this is the group's expansion for the current state. Place 0 has no owner."""
    expansions = scratch.expansions
    difference = expansions[u64(at + OWNER)] ^ group + 1
    difference |= expansions[u64(at + HEAD)] ^ _bits(tables, store, group, words, row, 0)
    if store.width > 1:
        difference |= expansions[u64(at + HEAD + 1)] ^ _bits(tables, store, group, words, row, 1)
        word = 2
        while word < store.width and not difference:
            difference = expansions[u64(at + HEAD + word)] ^ _bits(
                tables, store, group, words, row, word
            )
            word += 1
    return bool(difference == 0)


@inlined
def open_expansion(
    tables: Tables, store: Store, scratch: Scratch, group: int, words: Array, row: int
) -> int:
    """Begins an expansion, and returns its place. It is kept once `expansions_end` passes it."""
    at: int = max(scratch.counters[0].expansions_end + 1, HEAD)
    for word in range(HEAD):
        scratch.expansions[u64(at + word)] = group + 1 if word == OWNER else 0
    for word in range(store.width):
        store_word(
            scratch.expansions, at + HEAD + word, _bits(tables, store, group, words, row, word)
        )
    return at


@inlined
def count_uses(store: Store, scratch: Scratch) -> None:
    """Counts each move of an expansion as often as the expansion was used."""
    expansions = scratch.expansions
    for index in range(scratch.counters[0].used):
        at = i64(scratch.used[index])
        for number in range(expansions[u64(at + MOVES)]):
            outcome = expansions[u64(move_at(store, at, number) - 1)]
            label = (outcome & 0xFFFFFFFF) >> LABEL_SHIFT
            scratch.counts[u64(2 * label + (outcome & IS_BLOCKED))] += expansions[u64(at + USES)]
        expansions[u64(at + USES)] = 0
    scratch.counters[0].used = 0


@inlined
def begin_state(tables: Tables, store: Store, scratch: Scratch) -> None:
    """Drops all expansions if a state's own might not fit, so that none goes while it is in use."""
    counters = scratch.counters[0]
    counters.violation = NO_VIOLATION
    most = (2 * len(scratch.batch) + 2 * len(tables.groups)) * (store.width + HEAD)
    if counters.expansions_end + most > len(scratch.expansions):
        count_uses(store, scratch)
        clear(scratch.places, 0)
        counters.expansions_end = 0


@inlined
def apply_operation(
    tables: Tables, scratch: Scratch, operation: Record, words: Array, to: int
) -> int:
    """Carries out one operation on the state at `to`, and returns its status."""
    slot, value = tables.slots[operation.slot], i64(operation.value)
    if operation.kind == SEND:
        value = look_up(tables, scratch, value, get_slot(slot, words, to))
        if value <= FULL:
            return INCOMPLETE if value == MISSING else BLOCKED
    elif operation.kind == SPEND:
        if get_slot(slot, words, to) == value:
            return BLOCKED
        value = get_slot(slot, words, to) + 1
    elif operation.kind == FAIL:
        return FAILED
    elif operation.kind != SET:
        value = get_slot(slot, words, to) & ~value | (value if operation.kind == ADD else 0)
    put_slot(slot, words, to, value)
    return DONE


@inlined
def apply_operations(tables: Tables, scratch: Scratch, first: int, words: Array, to: int) -> int:
    """Carries out a list of operations. It goes on after a miss, to note the other sends too."""
    status = DONE
    while first:
        done = apply_operation(tables, scratch, tables.operations[first], words, to)
        if done >= BLOCKED:
            return done if status == DONE else status
        status, first = max(status, done), tables.operations[first].next
    return status


@inlined
def is_switched_off(store: Store, label: int) -> bool:
    return bool(store.cursor[0].switched_off >> i64(label) % LABEL_BITS & 1)


@inlined
def move_at(store: Store, at: int, number: int) -> int:
    """Where an expansion has the bits of this move. Its outcome is just before them."""
    return at + HEAD + (number + 1) * (store.width + 1)


@inlined
def _is_repeated(store: Store, words: Array, at: int, first: int) -> bool:
    """Whether the move after the last of an expansion is like one of those from `first` on."""
    new = move_at(store, at, words[u64(at + MOVES)])
    for number in range(first, words[u64(at + MOVES)]):
        old = move_at(store, at, number)
        if words[u64(old - 1)] == words[u64(new - 1)] and same_state(
            words, old, words, new, store.width
        ):
            return True
    return False


@inlined
def _expand_offer(
    tables: Tables, store: Store, scratch: Scratch, slot: Record, offer: Record, at: int, row: int
) -> bool:
    """Add an offer's moves to the expansion at `at`. False after a miss."""
    words, width, is_known = scratch.expansions, store.width, True
    root, index, depth, first = i64(offer.root), 0, 0, words[u64(at + MOVES)]
    while root or index > 0 or depth:
        if root:
            root, index = 0, walk(tables, store, scratch, root, store.words, row, -1)
            is_known &= index != MISSING
        if index <= 0:
            index, depth = i64(scratch.forks[u64(depth - 1)]) if depth else 0, max(depth - 1, 0)
            continue
        move, to = tables.moves[u64(index)], move_at(store, at, words[u64(at + MOVES)])
        index = i64(move.next)
        if move.traits & IS_FORK:
            scratch.forks[u64(depth)], depth, root = index, depth + 1, i64(move.value)
            continue
        if words[u64(at + MOVES)] == len(scratch.batch):
            scratch.counters[0].is_too_small = 1
            return False
        copy_state(store.words, row, words, to, width)
        put_slot(slot, words, to, offer.rest)
        put_slot(tables.slots[move.slot], words, to, move.value)
        status = BLOCKED
        if not is_switched_off(store, move.label):
            status = apply_operations(tables, scratch, move.first, words, to)
        is_known &= status != INCOMPLETE
        kind = IS_BLOCKED if status == BLOCKED else FAILS if status == FAILED else LEADS_ON
        kind &= ~LEADS_ON if same_state(store.words, row, words, to, width) else -1
        flip_bits(store.words, row, words, to, words, to, width)
        words[u64(to - 1)] = (
            i64(move.fair_action) << FAIR_ACTION_SHIFT | move.label << LABEL_SHIFT | kind
        )
        if depth and _is_repeated(store, words, at, first):  # Python has left out the other repeats
            continue
        words[u64(at + KINDS)] |= (
            kind if move.label < store.cursor[0].first_external else kind & FAILS
        )
        words[u64(at + MOVES)] += 1
        if kind == LEADS_ON:
            words[u64(at + LEADING)] = words[u64(at + MOVES)]
    return is_known


@inlined
def _expand_group(tables: Tables, store: Store, scratch: Scratch, group: int, row: int) -> int:
    """Walk a group's trees. Returns the place of the expansion, or 0 after a miss.

    It goes on after a miss, so that Python hears of all that this state needs at once.
    """
    at, is_known = open_expansion(tables, store, scratch, group, store.words, row), True
    for number in range(tables.groups[group], tables.groups[group + 1]):
        source = tables.sources[u64(number)]
        slot = tables.slots[source.slot]
        index = first_offer(tables, scratch, source, store.words, row)
        is_known &= index != MISSING
        while index > 0:
            offer = tables.offers[u64(index)]
            is_known &= _expand_offer(tables, store, scratch, slot, offer, at, row)
            index = offer.next
    if is_known:
        scratch.counters[0].expansions_end = (
            move_at(store, at, scratch.expansions[u64(at + MOVES)]) - 2
        )
    return at if is_known else 0


@inlined
def take_all(tables: Tables, store: Store, scratch: Scratch, row: int) -> int:
    """Put every successor into the batch. Returns the kinds of the moves, or MISSING."""
    counters, expansions, width = scratch.counters[0], scratch.expansions, store.width
    batched, moves, kinds = counters.batched, 0, 0
    for group in range(len(tables.groups) - 1):
        place = place_of(tables, store, scratch, group, store.words, row)
        at = i64(scratch.places[place])
        if not is_expansion(tables, store, scratch, at, group, store.words, row):
            scratch.places[place] = at = _expand_group(tables, store, scratch, group, row)
            kinds |= 0 if at else MISSING  # and place 0 has no moves
        scratch.current[group], moves = at, moves + expansions[u64(at + MOVES)]
        if counters.batched + moves >= len(scratch.batch):
            counters.is_too_small = 1
            return MISSING
        kinds, to = kinds | expansions[u64(at + KINDS)], move_at(store, at, 0)
        for _ in range(expansions[u64(at + LEADING)]):
            flip_bits(store.words, row, expansions, to, scratch.batch_words, batched * width, width)
            batched, to = batched + (expansions[u64(to - 1)] & LEADS_ON != 0), to + width + 1
    counters.batched = batched
    return int(kinds)
