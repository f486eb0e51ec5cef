"""The successors of a state under the reductions for messages.

Each is an exit that `closure.py` has found, and then every pure send that it makes possible.
"""

from checker.explorer.compiled.closure import macro_steps_of
from checker.explorer.compiled.expansions import (
    apply_operation,
    apply_operations,
    is_switched_off,
    move_at,
)
from checker.explorer.compiled.jit import i64, inlined, outlined, u64
from checker.explorer.compiled.records import (
    AT_ONCE,
    BLOCKED,
    DEAD_MESSAGES,
    DONE,
    FAILED,
    FAILS_ON_STUTTER,
    FAIR_ACTION_SHIFT,
    HAS_CAPACITY,
    IN_STEP,
    INCOMPLETE,
    IS_EXIT,
    IS_PURE,
    KINDS,
    LABEL_SHIFT,
    MISSING,
    MOVES,
    NO,
    ON_EDGE,
    ONLY_AT_HEAD,
    ONLY_SENDS,
    PURE_SENDS,
    RULES,
    YES,
    Scratch,
    Store,
    Tables,
)
from checker.explorer.compiled.trees import first_offer, is_dead, note_violation, signal, walk
from checker.explorer.compiled.words import copy_state, flip_bits, get_slot, same_state


@inlined
def _is_within_constraints(tables: Tables, store: Store, scratch: Scratch, to: int) -> int:
    for root in tables.constraints:
        answer = walk(tables, store, scratch, root, scratch.batch_words, to, -1)
        if answer != YES:
            return answer
    return YES


@inlined
def _send_at_once(
    tables: Tables, store: Store, scratch: Scratch, first: int, stop: int, to: int
) -> bool:
    """Takes pure sends in a batched state until they add no mail. False after a miss.

    It tries the steps of the groups from `first` to `stop`, and the arrival of each new message.
    """
    counters, is_known, at = scratch.counters[0], True, 0
    within = _is_within_constraints(tables, store, scratch, to)
    if within != YES:
        return within != MISSING
    for number in range(tables.groups[first], tables.groups[stop]):
        source = tables.sources[u64(number)]
        index = first_offer(tables, scratch, source, scratch.batch_words, to)
        is_known &= index != MISSING
        while index > 0:
            _add_pending(scratch, tables.offers[u64(index)].root, 0)
            index = i64(tables.offers[u64(index)].next)
    while at < counters.pending:
        index = walk(
            tables, store, scratch, scratch.pending[u64(at)].root, scratch.batch_words, to, -1
        )
        is_known &= index != MISSING
        while index > 0:
            move, known = tables.moves[u64(index)], counters.pending
            if move.traits & IS_PURE:
                status = _apply(tables, store, scratch, move.first, index, to)
                is_known &= status != INCOMPLETE
                counters.applied |= PURE_SENDS if counters.pending > known else 0
            index = move.next
        at += 1
    return is_known and not counters.is_too_small


@inlined
def _apply(tables: Tables, store: Store, scratch: Scratch, first: int, move: int, to: int) -> int:
    """Carries out operations on a batched state, and leaves out the messages that are dead."""
    words, status = scratch.batch_words, DONE
    while first:
        operation = tables.operations[u64(first)]
        slot, answer = tables.slots[operation.slot], NO
        old = get_slot(slot, words, to)
        if operation.dead and not (old and store.cursor[0].rules & ONLY_AT_HEAD):
            receiver = get_slot(tables.slots[tables.branches[operation.dead].slot], words, to)
            answer = is_dead(tables, scratch, operation.dead, receiver)
        scratch.counters[0].applied |= DEAD_MESSAGES if answer == YES else 0
        done = INCOMPLETE if answer == MISSING else DONE
        if answer == NO:
            done = apply_operation(tables, scratch, operation, words, to)
            if operation.arrival and get_slot(slot, words, to) != old:
                _add_pending(scratch, operation.arrival, move)
        if done >= BLOCKED:
            return done if status == DONE else status
        status, first = max(status, done), operation.next
    return status


@inlined
def _add_pending(scratch: Scratch, root: int, move: int) -> None:
    counters = scratch.counters[0]
    if counters.pending == len(scratch.pending):
        counters.is_too_small = 1
    else:
        pending = scratch.pending[u64(counters.pending)]
        pending.root, pending.move, counters.pending = root, move, counters.pending + 1


@inlined
def _take_exit(tables: Tables, store: Store, scratch: Scratch, at: int, row: int, to: int) -> int:
    """Writes the state after the exit whose bits are at `at` into the batch. Returns its status."""
    words, first = scratch.batch_words, scratch.expansions[u64(at - 1)] >> FAIR_ACTION_SHIFT
    scratch.counters[0].pending = 0
    if store.cursor[0].rules & HAS_CAPACITY:  # a message needs room even if it is dead
        flip_bits(words, row, scratch.expansions, at, words, to, store.width)
        status = apply_operations(tables, scratch, first, words, to)
        if status != DONE:
            return status
    flip_bits(words, row, scratch.expansions, at, words, to, store.width)
    return _apply(tables, store, scratch, first, 0, to)


@inlined
def _expect_stutter_allowed(tables: Tables, store: Store, scratch: Scratch, row: int) -> bool:
    """Whether each step property holds on a step that it cannot see, as the skipped ones are."""
    words, is_known = scratch.batch_words, True
    for index in range(len(tables.step_properties)):
        answer = walk(tables, store, scratch, tables.step_properties[index], words, row, row)
        if answer != YES and answer != MISSING:
            signal(scratch, FAILS_ON_STUTTER, index)
        is_known &= answer == YES
    return is_known


@outlined
def take_macro_steps(tables: Tables, store: Store, scratch: Scratch, last: int) -> bool:
    """Batches the successors of the state that follows the batch. False after a miss.

    It stops at a violation, which it notes, or at the exit numbered `last`. The scratch then shows
    the steps that lead there. A successor's `edge` has the number of its exit.
    """
    counters, words, width = scratch.counters[0], scratch.batch_words, store.width
    row, groups, first = len(scratch.batch) * width, len(tables.groups) - 1, counters.batched
    is_known, applied = _expect_stutter_allowed(tables, store, scratch, row), 0
    counters.fired = 0
    for group in range(groups):
        at = macro_steps_of(tables, store, scratch, group, row)
        is_known &= at != 0
        counters.applied = applied | scratch.expansions[u64(at + KINDS)]
        for number in range(scratch.expansions[u64(at + MOVES)]):
            if max(counters.batched + 1, counters.fired) >= len(scratch.batch):
                counters.is_too_small = 1
                return False
            bits, to = move_at(store, at, number), counters.batched * width
            outcome, status = scratch.expansions[u64(bits - 1)], DONE
            counters.exit = group << 32 | number
            label = (outcome & 0xFFFFFFFF) >> LABEL_SHIFT
            if store.cursor[0].switched_off and is_switched_off(store, label):
                status = BLOCKED
            elif outcome & IS_EXIT:
                status = _take_exit(tables, store, scratch, bits, row, to)
            if status == FAILED:
                note_violation(scratch, IN_STEP)
                return is_known
            is_known &= status != INCOMPLETE
            scratch.fired[u64(counters.fired)] = 2 * label + (status == BLOCKED)
            counters.fired += 1
            # Where a pure send adds no mail, it leads to an inner state, which need not be stored.
            if not outcome & IS_EXIT or status or (outcome & ONLY_SENDS and not counters.pending):
                continue
            is_alone = outcome & AT_ONCE != 0  # this successor can do all that the state can
            if store.cursor[0].rules & PURE_SENDS:
                start, stop = (0, groups) if is_alone else (group, group + 1)
                if not _send_at_once(tables, store, scratch, start, stop, to):
                    if is_alone:
                        return False
                    is_known = False
                    continue
            for index in range(len(tables.step_properties)):
                answer = walk(tables, store, scratch, tables.step_properties[index], words, row, to)
                is_known &= answer != MISSING
                if answer != YES and answer != MISSING:
                    note_violation(scratch, ON_EDGE + index)
                    return is_known
            if is_alone:
                copy_state(words, to, words, first * width, width)
                counters.batched, counters.applied = first, counters.applied | PURE_SENDS
            scratch.batch[u64(counters.batched)].edge = counters.exit
            counters.batched += not same_state(words, row, words, to, width)
            if is_alone or counters.exit == last:
                return is_known and not counters.is_too_small
        applied = counters.applied
    counters.applied = applied
    return is_known and not counters.is_too_small


@inlined
def count_macro_steps(scratch: Scratch) -> None:
    """Counts the steps of the state that was just expanded, and the rules that applied there."""
    counters = scratch.counters[0]
    for index in range(counters.fired):
        scratch.counts[scratch.fired[index]] += 1
    for rule in range(RULES):
        scratch.applied[rule] += counters.applied >> rule & 1
