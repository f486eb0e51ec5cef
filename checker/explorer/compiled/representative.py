"""Symmetry: sorts the nodes of each role by a signature that does not depend on their order."""

from checker.explorer.compiled.jit import Record, i64, inlined, u64
from checker.explorer.compiled.records import (
    MISSING,
    NODE_BITS,
    RANK,
    SWAPS,
    Scratch,
    Store,
    Tables,
)
from checker.explorer.compiled.trees import look_up
from checker.explorer.compiled.words import get_slot, mix, put_slot


@inlined
def swap_branch(slot: int, a: int, b: int) -> int:
    return SWAPS + ((slot << NODE_BITS | a) << NODE_BITS | b)


@inlined
def _add_mentions(tables: Tables, scratch: Scratch, piece: Record, sign: int) -> None:
    """Adds the mentions of a slot's value to the sums of the nodes, or takes them away."""
    index, piece.nodes = piece.first, 0
    while index > 0:
        mention = tables.mentions[u64(index)]
        node = scratch.nodes[u64(mention.node)]
        if mention.partner == RANK:
            node.rank += sign * mention.weight
        else:
            node.sum += sign * mention.weight
        scratch.counters[0].links += sign * (mention.partner >= 0)
        piece.nodes, index = piece.nodes | 1 << mention.node, mention.next


@inlined
def _compute_signatures(tables: Tables, store: Store, scratch: Scratch, to: int) -> bool:
    """Gives each node its signature, and leaves the state's slots in `summed`. False after a miss.

    The sums are those of the last state, which is much like this one, so few slots need a lookup.
    """
    cursor, is_known = store.cursor[0], True
    for slot in tables.permuted:
        value = get_slot(tables.slots[u64(slot)], scratch.batch_words, to)
        last = scratch.summed[u64(slot)]
        if value != last.value or not last.slot:
            index = 0
            if slot < cursor.first_budget or value:
                index = look_up(tables, scratch, swap_branch(slot, 0, 0), value)
            is_known &= index != MISSING
            if index != MISSING:
                _add_mentions(tables, scratch, last, -1)
                last.slot, last.value, last.first = slot, value, index
                _add_mentions(tables, scratch, last, 1)
    for node in range(len(tables.role_ends)):
        scratch.nodes[node].signature, scratch.nodes[node].origin = scratch.nodes[node].sum, node
    for _ in range(2 * (is_known and scratch.counters[0].links != 0)):
        _refine(tables, scratch)
    for node in range(len(tables.role_ends)):
        each = scratch.nodes[node]
        if each.rank:
            each.signature = each.rank << 32 | each.signature & 0xFFFFFFFF
    return is_known


@inlined
def _refine(tables: Tables, scratch: Scratch) -> None:
    """Tell nodes apart by the signatures of those that they are linked with."""
    nodes = scratch.nodes
    for node in range(len(tables.role_ends)):
        nodes[node].refined = nodes[node].signature
    for slot in tables.permuted:
        index = scratch.summed[u64(slot)].first
        while index:
            mention = tables.mentions[u64(index)]
            if mention.partner >= 0:
                linked = mix(mix(nodes[u64(mention.partner)].signature + mention.weight))
                nodes[u64(mention.node)].refined += i64(linked)
            index = mention.next
    for node in range(len(tables.role_ends)):
        nodes[node].signature = nodes[node].refined


@inlined
def _swap(tables: Tables, scratch: Scratch, count: int, a: int, b: int) -> bool:
    """Let two nodes change places in the pieces. False after a miss."""
    x, y, both, is_known = scratch.nodes[u64(a)], scratch.nodes[u64(b)], 1 << a | 1 << b, True
    x.signature, y.signature, x.origin, y.origin = y.signature, x.signature, y.origin, x.origin
    for at in range(count):
        piece = scratch.pieces[u64(at)]
        if piece.nodes & both:
            image = look_up(tables, scratch, swap_branch(piece.slot, a, b), piece.value)
            is_known &= image != MISSING
            piece.slot, piece.value = image >> 32, image & 0xFFFFFFFF
            piece.nodes ^= 0 if piece.nodes & both == both else both
    return is_known


@inlined
def twins_of_state(tables: Tables, store: Store, scratch: Scratch, to: int) -> int:
    """A bit for each node that can change places with the next and leave a batched state as it is.

    It is MISSING after a miss.
    """
    if not _compute_signatures(tables, store, scratch, to):
        return MISSING
    twins = 0
    for a in range(len(tables.role_ends) - 1):
        is_twin = tables.role_ends[a] > a + 1
        is_twin &= scratch.nodes[a].signature == scratch.nodes[a + 1].signature
        for at in range(len(tables.permuted) if is_twin else 0):
            piece = scratch.summed[u64(tables.permuted[at])]
            if is_twin and piece.nodes >> a & 3:
                image = look_up(tables, scratch, swap_branch(piece.slot, a, a + 1), piece.value)
                if image == MISSING:
                    twins, is_twin = MISSING, False
                else:
                    value = get_slot(tables.slots[u64(image >> 32)], scratch.batch_words, to)
                    is_twin = value == image & 0xFFFFFFFF
        twins |= 1 << a if is_twin else 0
    return twins


@inlined
def sort_nodes(tables: Tables, store: Store, scratch: Scratch, to: int) -> bool:
    """Permute a batched state into the one that stands for it. False after a miss."""
    if not _compute_signatures(tables, store, scratch, to):
        return False
    count = moved = 0  # the pieces that are out of the state, and the nodes that they are about
    for a in range(len(tables.role_ends)):
        least, own = a, scratch.nodes[a].signature
        for b in range(a + 1, tables.role_ends[a]):
            signature = scratch.nodes[u64(b)].signature
            if signature < own and signature <= scratch.nodes[u64(least)].signature:
                least = b
        if least != a:
            more = (1 << a | 1 << least) & ~moved
            for at in range(len(tables.permuted) if more else 0):
                slot = tables.permuted[at]
                last = scratch.summed[u64(slot)]
                if last.nodes & more and not last.nodes & moved:
                    piece, count = scratch.pieces[u64(count)], count + 1
                    piece.slot, piece.value, piece.nodes = slot, last.value, last.nodes
                    put_slot(tables.slots[u64(slot)], scratch.batch_words, to, 0)
            moved |= more
            if not _swap(tables, scratch, count, a, least):
                return False
    for at in range(count):
        piece = scratch.pieces[at]
        put_slot(tables.slots[u64(piece.slot)], scratch.batch_words, to, piece.value)
    return True
