"""The memory of the compiled search: no Python values, only small integers that stand for them.

The state vector is a row of 64-bit words, cut into slots. A slot holds the number of one local
state, of one channel's contents or of one part of a field, or what has been spent of one budget.
Slot 0 has no bits.

    words     | state 0 | state 1 | state 2 | ...   in order of discovery, so also the BFS queue
    parents   |  none   |    0    |    0    | ...   to walk a run backwards
    spans     | first:stop | ...                    for liveness, each state's range of `edges`,
    marks     | property 0, property 1, ... | ...   and whether triggers and goals are true in it
    buckets   | tag:index+1, tag:index+1, 0, ... |  open addressing, eight at a time; a match
                                                    compares whole states

What Python has worked out is in decision trees. A branch reads one slot, whole or through a view
(one field of a local state, say), and `memo` maps the branch and the value read to a child:

    root --value--> branch --value--> ... --value--> answer

A property's answer is NO, YES or BROKEN. A step's answer is a list of moves, one for each of its
effects, and a move is a list of operations. Lists are linked by `next`, and 0 ends them:

    source (a channel) --contents--> offer -> offer -> 0     what can arrive, and what then remains
                                       | root
                                       +--tree--> move -> move -> 0
                                                    | first
                                                    +--> SPEND -> SEND -> 0  a move has a SET too

A move can also be a fork, which leads to a tree of its own, such as that of one option of a choice.
Paths through a tree may join again; `explorer/tracing` says when.

The sources form transition groups, such as all of one node's. What a group's steps do depends on a
few slots. So each thread caches the group's expansion for the bits in those slots, as the bits that
each move flips, and seldom walks the trees:

    expansions   | head, bits | outcome, bits to flip | outcome, bits to flip | head, bits | ...

The properties of states are one more group, with no moves: an expansion says that none fails there.

Under the reductions for messages, a move is a macro step; `closure.py` describes those.

What `memo` lacks is a miss. The kernel notes it, defers that one state, and goes on.

Threads share the tables and the store, and each has a scratch of its own. They look successors up
without a lock, and take one only to add a batch's new states. A state is written before the bucket
that leads to it. Python changes the arrays only while no thread is in here.

On a cluster each worker stores only the states that it owns. It puts the others into an outbox:

    outbox    | state, parent | state, parent | ...   a stretch of these for each worker
    signs     | byte 0: 256 signs | byte 1 | ...      Zobrist hashing: their XOR picks the owner
    homes     |    2    |    0    | ...               the worker that has each state's parent
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from checker.explorer.compiled.jit import (
    Arguments,
    Array,
)


def _counters(*names: str) -> np.dtype[Any]:
    return np.dtype([(name, "i8") for name in names])


def _fields(*names: str) -> np.dtype[Any]:
    return np.dtype([(name, "u4") for name in names])


SLOT = np.dtype([("word", "u4"), ("shift", "u4"), ("mask", "i8")])
# A projection is a row of `views`, whose column is the slot's value plus the operand. Without one,
# a branch reads the bits of the slot that the operand has. Numba reserves the name "view".
BRANCH = np.dtype([("slot", "u4"), ("projection", "u2"), ("before", "u2"), ("operand", "u4")])
ENTRY = _counters("key", "child")  # key 0 is free; see `leaf` for the child
# A source's `idle` is its offers at value 0, and its `node` is the slot of the node that acts.
# `sender` is 1 plus its number as a symmetric node, or 0. A local group reads only node and inbox.
SOURCE = _fields("slot", "branch", "idle", "node", "sender", "is_local")
# Only macro steps use `traits`, `dead` and `arrival`. The last two are the roots of the trees that
# say whether a message is dead, and what it does when it arrives. `message` numbers the
# messages of all channels, but is 0 for one that names a symmetric node.
OFFER = _fields("root", "rest", "traits", "dead", "message", "next")
MOVE = _fields("label", "fair_action", "slot", "value", "first", "traits", "next")
OPERATION = _fields("kind", "slot", "value", "dead", "arrival", "next")
# `found` is a state in which a property has its `sought` answer. If that is -1, NO is a violation.
PROPERTY = _counters("root", "sought", "column", "found")
MENTION = _counters("node", "partner", "weight", "next")  # of a symmetric node
NO_PARTNER, RANK = -1, -2  # nodes are sorted by the weights of RANK first
PIECE = _counters("slot", "value", "nodes", "first")  # a slot with mentions; a bit for each node
NODE = _counters("sum", "rank", "signature", "refined", "origin")
# An offer in a node's inbox. Its message has a bit, and can arrive once those of `needs` have.
# If its sender has a twin, `channel` has the bits of its channel, `shift` above the twin's.
ITEM = _counters("offer", "slot", "sender", "bit", "needs", "tallied", "twin", "channel", "shift")
REACHED = _counters(  # an inner state of a macro step, an exit, or a tally
    *("kind", "value", "taken", "operations", "label"),
    *("asked", "dead"),  # the messages that were tested in its local state, and the dead ones
    *("parent", "depth", "offer", "move"),  # how it was reached
    *("bucket", "next"),  # in a hash table with chaining
)
PENDING = _fields("root", "move")  # a tree that may have pure sends, and the move that led to it
SUCCESSOR = np.dtype([("hash", "u8"), ("at", "u8"), ("parent", "i8"), ("edge", "i8")])
MISS = _counters("branch", "value")
EDGE = np.dtype([("target", "u4"), ("fair_action", "u4")])  # fair_action 0 is owed no fairness
SPAN = _counters("first", "stop")  # first is -1 outside a constraint
CURSOR = _counters(  # what Python sets, and what seldom changes
    "room",  # states that can be stored before a thread must stop, so that all batches still fit
    "edge_room",
    "limit",  # states allowed
    "is_full",  # a state was left out for that limit
    "mode",
    "first_external",  # the labels from here on
    "first_budget",  # the slots from here on are 0 where they hold nothing
    "rules",  # the reductions for messages that are in use
    "switched_off",  # a hunt blocks the steps whose labels, modulo `LABEL_BITS`, have a bit here
    "columns",  # liveness properties
    "caches_properties",
    "index_mask",  # the bits of a bucket that are not its tag
    "head",  # the job: the states to try again, and then those from here to `stop`
    "stop",
    "checked",  # these three are for a depth-first search
    "stacked",
    "max_depth",
    "shard",  # this worker's number, and how many there are; none outside a cluster
    "shards",
)
COUNT, LOCK, NEXT, EDGES = 0, 1, 16, 32  # in `shared`, on separate cache lines
COUNTERS = _counters(  # one thread's
    "visited",
    "constrained",
    "ends",  # states that only external steps can change
    "stalls",  # states that would be terminal, but for steps that were blocked
    "batched",
    "expansions_end",  # words
    "uncached",  # states whose properties had no expansion yet
    "used",  # expansions whose uses are still to be counted
    "missed",
    "deferred",
    "is_too_small",  # one state had more moves than the scratch arrays hold
    "violation",  # of the current state
    "worst",  # the lowest rank of a violation so far
    "violating_state",  # the state that has it
    "passed_mask",  # the places in `passed`, less one
    "links",  # mentions with a partner, in the slots that are summed
    "round",  # goes up whenever Python takes the misses
    "reached",  # the rows in use, of these three arrays
    "pending",
    "fired",
    "applied",  # the rules that have applied to the current state
    "exit",  # the one being taken: its group in the high half, and then its place in the expansion
)

# The operations. SEND's value is a branch, SPEND's is the whole budget, and the last two take bits.
SET, SEND, SPEND, FAIL, ADD, REMOVE = range(6)
NO, YES, BROKEN = range(3)
TRIGGER, GOAL = 4, 8  # bits of a liveness prop's answer
# The outcome of a move packs its fair action, its label, and its kind: it is blocked by a bound,
# changes the state, or raises an error.
IS_BLOCKED, LEADS_ON, FAILS, LABEL_SHIFT, FAIR_ACTION_SHIFT = 1, 2, 4, 3, 32
# The words at the head of an expansion: its group, plus 1; the number of its moves; the number up
# to the last one that changes the state; the OR of their kinds, in which an external step counts
# only if it raises; and how often it has been used since the counts were settled.
OWNER, MOVES, LEADING, KINDS, USES, HEAD = range(6)
# The reductions for messages, and what they must know of the network.
RULES = 5
IGNORED_DELIVERIES, SILENT_STEPS, LEAST_MAIL, DEAD_MESSAGES, PURE_SENDS = 1, 2, 4, 8, 16
MACRO_STEPS, HAS_CAPACITY, ONLY_AT_HEAD = 32, 64, 128
TWINS_SHIFT = 8  # above those bits is the least number of twins that are worth pairing
# The traits of an offer: its message leaves the channel, can do so only after the one before it, is
# lost, or is of a class that code lists with `in_flight`.
CONSUMED, FOLLOWS, LOST, WATCHED = 1, 2, 4, 8
IS_IDLE, IS_SILENT, IS_PURE = 1, 2, 4  # the traits of a move; an idle one changes and sends nothing
IS_FORK, MOST_FORKS = 8, 256  # such a move stands for those of the tree whose root is its value
# The kind of a reached row, which is 0 for an inner state. The first three make an exit's outcome,
# with its label and, in place of a fair action, its operations.
IS_EXIT, ONLY_SENDS, AT_ONCE, SUBSUMED, IS_TALLY = 1, 2, 4, 8, 16
# REMOVALS + an offer is a branch from a set of the offers after it to the contents without them.
REMOVALS, MOST_REMOVED = 1 << 29, 32
TOO_MUCH_MAIL, REPEATS, FAILS_ON_STUTTER = SIGNALS = range(REMOVALS - 3, REMOVALS)
# MAY_GROW - a label is a branch from a number of inner states to YES, if that step may add more.
MAY_GROW = SIGNALS[0] - 1
NOWHERE = 0xFFFFFFFF  # the target of an edge that a bound blocked
FULL = 0  # the answer to a send that does not fit; no send leaves a channel empty
MISSING = -1
DONE, INCOMPLETE, BLOCKED, FAILED = range(4)  # how operations end; the last two end their list
STORING, EXPANDING, CHECKING = range(3)  # modes: each does less with a state than the one before
# The rank of a violation depends only on where it is and on its properties, and not on its state,
# so that all threads agree on the lowest.
IN_STATE, AT_END, IN_STEP, ON_EDGE, NO_VIOLATION = (kind << 56 for kind in range(5))
STACKED, EXPANDED = 1, 2  # flags of a state in a depth-first search
NO_PARENT = 0xFFFFFFFF
LABEL_BITS = 63
BATCH = 256  # successors whose buckets are fetched from memory together
LANES = 8  # buckets that one instruction compares
PORTION = 128  # states that a thread takes from the job at once
# For symmetry, `memo` has branches that are in no tree: SWAPS + (slot, a, b). They give a value's
# slot and number once nodes a and b have changed places, or, if a and b are 0, its mentions.
SWAPS, NODE_BITS = 1 << 30, 6


@dataclass(frozen=True, eq=False)
class Tables(Arguments):
    """The transition cache, which all threads read."""

    slots: Array
    branches: Array
    views: Array  # [view, value of a slot]
    memo: Array
    sources: Array
    groups: Array  # where each one's sources start, and where the last one's end
    masks: Array  # for each group and then the properties, all the bits that they read or write
    offers: Array
    moves: Array
    operations: Array
    state_properties: Array
    step_properties: Array
    constraints: Array
    end_properties: Array
    mentions: Array
    permuted: Array  # the slots that can mention a symmetric node
    role_ends: Array  # for each symmetric node, the number after that of the last in its role


@dataclass(frozen=True, eq=False)
class Store(Arguments):
    """The visited states, which all threads share."""

    width: int  # words in a state
    cursor: Array
    shared: Array
    words: Array
    parents: Array
    buckets: Array
    depths: Array  # these three are empty in a breadth-first search
    flags: Array
    stack: Array
    spans: Array  # and these three unless liveness is checked
    edges: Array
    marks: Array
    signs: Array  # and these two outside a cluster
    homes: Array


@dataclass(frozen=True, eq=False)
class Scratch(Arguments):
    """One thread's own buffers and counters."""

    counters: Array
    # For each label, the moves that fired and then those that were blocked. From the other end,
    # the states that each constraint blocked.
    counts: Array
    expansions: Array
    places: Array  # in the expansions, by hash
    current: Array  # each group's expansion for the current state
    used: Array
    forks: Array  # a stack of the moves to go on with
    chosen: Array  # the successors that may be new
    batch: Array
    batch_words: Array
    deferred: Array
    misses: Array
    miss_words: Array  # for each miss, the state and the state before
    recent: Array  # keys of misses, so that few are reported twice
    pieces: Array
    nodes: Array
    outbox: Array
    filled: Array  # the words in each stretch of the outbox
    passed: Array  # recent successors by hash, so that few are sent twice
    summed: Array  # for each slot, the value whose mentions are in the sums of the nodes
    inbox: Array  # the rest are for macro steps
    reached: Array
    chains: Array
    pending: Array
    fired: Array  # the places in `counts` that the current state adds to
    applied: Array  # for each rule, the states in which it has applied


def leaf(answer: int) -> int:
    """The child that ends a walk with this answer. Children from 0 up are branches."""
    return -2 - answer
