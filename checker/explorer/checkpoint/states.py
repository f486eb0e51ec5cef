"""The part of a checkpoint that is one store of states, with the frontier of the search."""

import json
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from checker.explorer.compiled import records
from checker.explorer.compiled.jit import Array
from checker.explorer.store.buffers import ThreadBuffers, Totals
from checker.explorer.store.storage import Storage
from checker.explorer.tables.layout import Layout


class Frontier(NamedTuple):
    """What is left of one level: these states, and those from `head` up to `stop`."""

    depth: int
    head: int
    stop: int
    waiting: Array


@dataclass
class ResumePoint:
    """A moment of a search at which every successor found so far had been stored.

    States are only ever added, so a checkpoint can be written from it after any later stop.
    """

    storage: Storage
    frontier: Frontier
    count: int
    edges: int
    totals: Totals
    checked: int
    stacked: int

    def describe(self) -> str:
        layout, store = self.storage.layout, self.storage.store
        lengths = self.storage.lengths(self.count) | {"edges": self.edges, "stack": self.stacked}
        return json.dumps(
            {
                "width": layout.width,
                "slots": layout.places,
                **self.frontier._asdict(),
                "waiting": self.frontier.waiting.tolist(),
                **{name: getattr(self, name) for name in ("count", "edges", "checked", "stacked")},
                "totals": self.totals._asdict(),
                "bytes": {x: y * getattr(store, x).itemsize for x, y in lengths.items() if y},
            }
        )

    def read(self, name: str, start: int, stop: int) -> bytes:
        return _bytes(self.storage, name)[start:stop].tobytes()


class CheckpointedStore:
    """Takes resume points of this process's store of states, and fills it from a checkpoint."""

    def __init__(self, storage: Storage, buffers: ThreadBuffers) -> None:
        self._storage, self._buffers = storage, buffers
        self.frontier = Frontier(0, 0, 0, np.zeros(0, np.int64))  # once it has been filled

    def resume_point(self, frontier: Frontier) -> ResumePoint:
        storage, totals = self._storage, self._buffers.totals()
        stack = int(storage.cursor["checked"]), int(storage.cursor["stacked"])
        return ResumePoint(storage, frontier, storage.count, storage.edge_count, totals, *stack)

    def make_room(self, description: str) -> None:
        about, storage = json.loads(description), self._storage
        storage.make_room(Layout(about["width"], about["slots"]), about["count"], about["edges"])
        storage.cursor["checked"], storage.cursor["stacked"] = about["checked"], about["stacked"]
        self._buffers.fit(storage.layout)
        self._buffers.start_from(Totals(**about["totals"]))
        waiting = np.array(about["waiting"], np.int64)
        self.frontier = Frontier(about["depth"], about["head"], about["stop"], waiting)

    def fill(self, name: str, start: int, data: bytes) -> None:
        _bytes(self._storage, name)[start : start + len(data)] = np.frombuffer(data, np.uint8)

    def finish(self) -> None:
        store, cursor = self._storage.store, self._storage.cursor
        if not self._storage.shape.depth_first:
            return
        for state in self.frontier.waiting:
            if not store.flags[state] & records.STACKED:
                store.flags[state] |= records.STACKED
                store.stack[cursor["stacked"]] = state
                cursor["stacked"] += 1


def _bytes(storage: Storage, name: str) -> Array:
    array: Array = getattr(storage.store, name)
    return array.view(np.uint8)
