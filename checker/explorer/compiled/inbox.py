"""Lists what a node can take in a state, and finds the senders whose mail is the same.

Two neighbours in a symmetric role are twins for a node if they have the same messages in flight to
it. A quorum of n twins can be collected in 2^n ways, but only n + 1 of them are unlike each other.
"""

from checker.explorer.compiled.jit import Record, i64, inlined, u64
from checker.explorer.compiled.records import (
    CONSUMED,
    FOLLOWS,
    MISSING,
    NO,
    TOO_MUCH_MAIL,
    YES,
    Scratch,
    Tables,
)
from checker.explorer.compiled.representative import swap_branch
from checker.explorer.compiled.trees import first_offer, look_up, signal

_MOST_MAIL = 62  # a set of messages has a bit for each, in one word


@inlined
def list_inbox(tables: Tables, scratch: Scratch, group: int, row: int) -> int:
    """Lists a group's offers in `scratch.inbox`. Returns how many there are, or MISSING."""
    count, taken, is_known = 0, 0, True
    for number in range(tables.groups[group], tables.groups[group + 1]):
        source = tables.sources[u64(number)]
        index = first_offer(tables, scratch, source, scratch.batch_words, row)
        is_known &= index != MISSING
        while index > 0:
            if count == len(scratch.inbox):
                scratch.counters[0].is_too_small = 1
                return MISSING
            offer, item = tables.offers[u64(index)], scratch.inbox[u64(count)]
            item.offer, item.slot, item.sender = index, source.slot, source.sender
            item.bit = 1 << taken if offer.traits & CONSUMED else 0
            item.needs = item.bit >> 1 if offer.traits & FOLLOWS else 0
            item.tallied = item.twin = -1
            count, taken, index = count + 1, taken + (item.bit != 0), i64(offer.next)
            if taken > _MOST_MAIL:
                signal(scratch, TOO_MUCH_MAIL, 0)
                return MISSING
    return count if is_known else MISSING


@inlined
def pair_twins(tables: Tables, scratch: Scratch, items: int, fewest: int) -> int:
    """Marks the items of each sender that is the twin of the one before it.

    Returns a bit for the first node of each such pair, or 0 if there are too few. It is 0 too if a
    message names a symmetric node, since a swap would then change more than who sent what.
    """
    inbox, pairs, count, before, start = scratch.inbox, 0, 0, 0, 0
    for last in range(items):
        if inbox[last].slot and not tables.offers[u64(inbox[last].offer)].message:
            return 0
        if tables.offers[u64(inbox[last].offer)].next:
            continue
        node, size, bits, shift = inbox[u64(before)].sender - 1, last + 1 - start, 0, 0
        is_pair = node >= 0 and inbox[last].sender == node + 2 and start - before == size
        is_pair = is_pair and tables.role_ends[u64(node)] > node + 1
        for at in range(start, last + 1 if is_pair else 0):
            own, other = inbox[u64(at)], inbox[u64(at - size)]
            is_pair &= (
                tables.offers[u64(own.offer)].message == tables.offers[u64(other.offer)].message
            )
            bits, shift = bits | own.bit, shift + (own.bit != 0)
        for at in range(start, last + 1 if is_pair else 0):
            inbox[u64(at)].twin, inbox[u64(at)].channel, inbox[u64(at)].shift = node, bits, shift
        pairs, count = pairs | (1 << node if is_pair else 0), count + is_pair
        before, start = start, last + 1
    return pairs if count >= fewest else 0


@inlined
def is_mirrored(tables: Tables, scratch: Scratch, slot: int, item: Record, state: Record) -> int:
    """Whether a reached row stays the same if the item's sender changes places with its twin."""
    if (state.taken ^ state.taken << item.shift) & item.channel:
        return NO
    image = look_up(tables, scratch, swap_branch(slot, item.twin, item.twin + 1), state.value)
    return MISSING if image == MISSING else YES if image & 0xFFFFFFFF == state.value else NO
