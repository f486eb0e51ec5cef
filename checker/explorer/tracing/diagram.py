"""Enters the traces of one step or property into the kernel's tables, as a decision diagram.

A *position* is a place between two events. After a read it is the edge that was taken. After a join
it is named by the scope and its outcome, so every path with that outcome leads to the same node:

    read x -+- 0 -+-> (x < 2 is true)  -> read y -> ...
            +- 1 -+
            +- 2 ---> (x < 2 is false) -> answer
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Protocol

from checker.explorer.compiled import records
from checker.explorer.tables.packed_view import NOTHING, PackedView, SlotRead
from checker.explorer.tracing.trace import Fork, Join, Read, Untraceable

_UNSTEADY = "did not read the same in two runs that should be alike"


class Tables(Protocol):
    """The tables that a diagram is entered into."""

    def add_node(self, read: SlotRead) -> int: ...

    def add_edge(self, node: int, value: int, child: int) -> None: ...

    def add_fork(self, roots: Sequence[int]) -> int: ...


class Diagram:
    """A node is a branch of the kernel. A child is a node, or else a leaf as in `records.leaf`."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._reads: dict[int, SlotRead] = {}  # of each node
        self._forks: dict[int, list[int]] = {}  # the roots of the branches, for each such leaf
        self._children: dict[int, int] = {}  # at each position; those after joins are negative
        self._options: dict[int, Hashable] = {}  # that the root of each branch stands for
        self._joins: dict[Hashable, int] = {}
        self.root = self._node(NOTHING)
        self.merges = 0  # how often a new path has led into an old one

    def missing(self, value_of: Callable[[SlotRead], int]) -> Iterator[list[int]]:
        """The script of each branch that has no answer in a state. The caller then adds it."""
        pending: list[tuple[int, list[int]]] = [(self.root, [])]
        children, reads = self._children, self._reads
        while pending:
            child, script = pending.pop()
            while child >= 0:
                edge = child << 32 | value_of(reads[child])
                if edge not in children:
                    yield script
                child = children.get(edge, records.MISSING)  # as it still is if it has expired
            roots = self._forks.get(child, ())
            pending += [(root, [*script, at]) for at, root in enumerate(roots)][::-1]

    def lacks(self, views: Sequence[PackedView]) -> bool:
        """Whether some branch has no answer in a state, which is given with the one before it."""
        return next(self.missing(lambda read: views[read[2]].value(read)), None) is not None

    def add(self, events: Sequence[Read | Fork | Join], answer: int) -> None:
        """Adds the path of a trace. Raises Untraceable if it contradicts an earlier one."""
        children, positions = self._children, []
        position = edge = self.root << 32
        for event in events:
            positions.append(position)
            if type(event) is Read:
                if position not in children:
                    self._begin(edge, position, self._node(event.read))
                node = self._follow(edge, position)
                self._expect(self._reads.get(node) == event.read)
                position = edge = node << 32 | event.value
            elif type(event) is Join:
                key = positions[event.start], event.scope, event.outcome
                position = self._joins.setdefault(key, ~len(self._joins))
            else:
                assert type(event) is Fork
                if position not in children:
                    roots = [self._node(NOTHING) for _ in range(event.width)]
                    leaf = records.leaf(self._tables.add_fork(roots))
                    self._forks[leaf] = roots
                    self._begin(edge, position, leaf)
                roots = self._forks.get(self._follow(edge, position), [])
                self._expect(len(roots) == event.width)
                root = roots[event.taken]
                self._expect(self._options.setdefault(root, event.option) == event.option)
                position = edge = root << 32
        if position not in children:
            self._begin(edge, position, records.leaf(answer))
        self._expect(self._follow(edge, position) == records.leaf(answer))

    def _node(self, read: SlotRead) -> int:
        self._reads[node := self._tables.add_node(read)] = read
        return node

    def _begin(self, edge: int, position: int, child: int) -> None:
        """Puts a new child at a position, which an edge leads to."""
        self._expect(edge not in self._children)
        self._children[position] = self._children[edge] = child
        self._tables.add_edge(edge >> 32, edge & 0xFFFFFFFF, child)

    def _follow(self, edge: int, position: int) -> int:
        """The child at a position. The edge is made to lead there, if it is new."""
        child = self._children[position]
        if edge not in self._children:
            self._begin(edge, position, child)
            self.merges += child >= 0
        self._expect(self._children[edge] == child)
        return child

    def _expect(self, is_consistent: bool) -> None:
        if not is_consistent:
            raise Untraceable(_UNSTEADY, voids_results=True)
