"""The compiled search for fair strongly connected components, over the kernel's edges.

Each edge names its fair action, or 0 if its step is not fair. A state's edges with the same fair
action are next to each other. A fair action is enabled in a state that has an edge for it, even one
that a bound blocked. A run may stutter in a state for ever, so one state alone is a loop.

With `excuses_blocked`, a loop need not take a fair action that a bound blocks wherever the loop has
it enabled. Such a loop is no counterexample, but it is where a bound leaves a run.
"""

from dataclasses import dataclass

import numpy as np

from checker.explorer.compiled.jit import Arguments, Array, entry, inlined, like
from checker.explorer.compiled.records import EDGE, SPAN

FRAME = np.dtype([("state", "u4"), ("low", "u4"), ("edge", "i8")])
FAIR_ACTION = np.dtype([("is_strong", "i8"), ("enabled", "i8"), ("taken", "i8")])
TRAIL = np.dtype([("came_from", "i8"), ("edge", "i8")])  # came_from is one more, so 0 is unseen
UNSEEN, OUT = 0, 0xFFFFFFFF  # in `order`; any other number is a state's rank on the stack
START = -1


@dataclass(frozen=True, eq=False)
class Edges(Arguments):
    """The state graph, with a counter for each fair action."""

    spans: Array
    edges: Array
    fair_actions: Array
    excuses_blocked: bool


@dataclass(frozen=True, eq=False)
class Work(Arguments):
    """The arrays of Tarjan's algorithm, and its results."""

    order: Array
    stack: Array
    frames: Array
    fair: Array  # for a state on a fair loop, a number that its component shares
    again: Array  # states whose component must be split again, without some of its states


@inlined
def _weigh(graph: Edges, work: Work, bottom: int, top: int) -> None:
    """Count where in a component each fair action is enabled, and whether it is taken inside."""
    rank = work.order[work.stack[bottom]]
    for at in range(bottom, top):
        span, previous = graph.spans[work.stack[at]], 0
        for index in range(span.first, span.stop):
            edge = graph.edges[index]
            graph.fair_actions[edge.fair_action].enabled += edge.fair_action != previous
            previous = edge.fair_action
            if edge.target < len(work.order) and rank <= work.order[edge.target] != OUT:
                graph.fair_actions[edge.fair_action].taken = 1


@inlined
def _must_leave(graph: Edges, state: int, size: int) -> bool:
    """Whether no fair loop in the weighed component passes through this state."""
    span = graph.spans[state]
    for index in range(span.first, span.stop):
        edge = graph.edges[index]
        fair_action = graph.fair_actions[edge.fair_action]
        is_owed = edge.fair_action != 0 and (fair_action.is_strong or fair_action.enabled == size)
        is_excused = graph.excuses_blocked and edge.target >= len(graph.spans)
        if is_owed and not fair_action.taken and not is_excused:
            return True
    return False


@inlined
def _judge(graph: Edges, work: Work, bottom: int, top: int) -> None:
    """Mark the component on top of the stack as fair, or as what is left to try again."""
    _weigh(graph, work, bottom, top)
    is_fair = True
    for at in range(bottom, top):
        must_leave = _must_leave(graph, work.stack[at], top - bottom)
        work.again[work.stack[at]] = not must_leave
        is_fair &= not must_leave
    for at in range(bottom, top):
        state = work.stack[at]
        work.order[state] = OUT
        if is_fair:
            work.fair[state], work.again[state] = work.stack[bottom] + 1, False
        for index in range(graph.spans[state].first, graph.spans[state].stop):
            fair_action = graph.fair_actions[graph.edges[index].fair_action]
            fair_action.enabled = fair_action.taken = 0


@inlined
def _enter(graph: Edges, work: Work, state: int, depth: int, top: int) -> None:
    work.stack[top], work.order[state] = state, top + 1
    frame = work.frames[depth]
    frame.state, frame.low, frame.edge = state, top + 1, graph.spans[state].first


@inlined
def _components_from(graph: Edges, work: Work, root: int) -> None:
    """Tarjan's algorithm, with a state's place on the stack as its number."""
    _enter(graph, work, root, 0, 0)
    depth, top = 0, 1
    while depth >= 0:
        frame = work.frames[depth]
        if frame.edge < graph.spans[frame.state].stop:
            target = graph.edges[frame.edge].target
            frame.edge += 1
            rank = work.order[target] if target < len(work.order) else OUT
            if rank == UNSEEN:
                _enter(graph, work, target, depth + 1, top)
                depth, top = depth + 1, top + 1
            elif rank < frame.low:
                frame.low = rank
            continue
        depth -= 1
        if frame.low == work.order[frame.state]:
            _judge(graph, work, frame.low - 1, top)
            top = frame.low - 1
        elif frame.low < work.frames[depth].low:
            work.frames[depth].low = frame.low


_EDGES = Edges(*like(SPAN, EDGE, FAIR_ACTION), False)  # type: ignore[call-arg, arg-type]
_WORK = Work(*like("u4", "u4", FRAME, "u4", "?"))
_MASK, _FAIR, _TRAIL, _QUEUE = like("?", "u4", TRAIL, "i8")


@entry(_EDGES, _WORK, _MASK)
def judge_components(graph: Edges, work: Work, roots: Array) -> None:
    """Judge every component of the states that are not OUT and that a root reaches."""
    for root in range(len(roots) - 1, -1, -1):  # later states first keeps the search shallow
        if roots[root] and work.order[root] == UNSEEN:
            _components_from(graph, work, root)


@inlined
def _visit(trail: Array, queue: Array, size: int, node: int, came_from: int, edge: int) -> int:
    if trail[node].came_from:
        return size
    trail[node].came_from, trail[node].edge = came_from + 1, edge
    queue[size] = node
    return size + 1


@entry(_EDGES, 0, _MASK, _MASK, _FAIR, _TRAIL, _QUEUE)
def find_stem(
    graph: Edges, initial: int, trigger: Array, goal: Array, fair: Array, trail: Array, queue: Array
) -> int:
    """The nearest state on a fair loop at which a trigger still waits for the goal, or -1.

    The search is over nodes: twice a state, plus one while something waits.
    """
    head = size = 0
    for state in range(initial):
        node = 2 * state + (trigger[state] and not goal[state])
        size = _visit(trail, queue, size, node, node, START)
    while head < size:
        node, head = queue[head], head + 1
        state, waits = node >> 1, node & 1 == 1
        if waits and fair[state]:
            return int(node)
        for index in range(graph.spans[state].first, graph.spans[state].stop):
            target = graph.edges[index].target
            if target < len(fair):
                after = 2 * target + ((waits or trigger[target]) and not goal[target])
                size = _visit(trail, queue, size, after, node, index)
    return -1


@inlined
def _settles(graph: Edges, fair: Array, state: int, fair_action: int) -> bool:
    """Whether a loop can satisfy a fair action here: it is taken, or it is weak and disabled."""
    is_enabled = False
    for index in range(graph.spans[state].first, graph.spans[state].stop):
        edge = graph.edges[index]
        if edge.fair_action == fair_action:
            is_enabled = True
            if edge.target < len(fair) and fair[edge.target] == fair[state]:
                return True
    return not is_enabled and not graph.fair_actions[fair_action].is_strong


@entry(_EDGES, _FAIR, 0, 0, 0, _TRAIL, _QUEUE)
def find_route(
    graph: Edges, fair: Array, start: int, fair_action: int, end: int, trail: Array, queue: Array
) -> int:
    """The nearest state in the component that satisfies the fair action or, for 0, is `end`."""
    head, size = 0, _visit(trail, queue, 0, start, start, START)
    while head < size:
        state, head = queue[head], head + 1
        if _settles(graph, fair, state, fair_action) if fair_action else state == end:
            return int(state)
        for index in range(graph.spans[state].first, graph.spans[state].stop):
            target = graph.edges[index].target
            if target < len(fair) and fair[target] == fair[start]:
                size = _visit(trail, queue, size, target, state, index)
    return -1
