"""Keeps the workers' copies of the kernel's tables equal to the owner's, by sending the changes."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from checker.explorer.compiled import kernel, records
from checker.explorer.compiled.jit import Array
from checker.explorer.compiled.pages import zeros
from checker.explorer.tables.arrays import Memo

_ONLY_GROW = ("offers", "moves", "operations", "mentions")
_SENT_ONCE = ("state_properties",)  # since each worker notes its own witnesses there
_WORD = np.dtype(np.uint32)
_NOTHING = np.zeros(0, _WORD)


class Patch(NamedTuple):
    """The changes to one table, which is seen as a row of 32-bit words."""

    shape: tuple[int, ...]
    tail: Array  # its last words
    places: Array  # and those before them that have changed
    words: Array


class TableUpdate(NamedTuple):
    """The changes to all tables since the last round."""

    patches: dict[str, Patch]
    entries: Array  # that are new to the memo
    voids_expansions: bool


class TableSender:
    """Remembers what the workers have, and makes the updates."""

    def __init__(self, memo: Memo) -> None:
        self._journal = memo.start_journal()
        self._sent: dict[str, tuple[tuple[int, ...], Array]] = {}
        self._tables: records.Tables | None = None

    def update(self, tables: records.Tables) -> TableUpdate | None:
        patches = {name: self._patch(name, table) for name, table in tables.members().items()}
        entries = np.concatenate([np.zeros(0, records.ENTRY), *self._journal])
        self._journal.clear()
        old, self._tables = self._tables, tables
        changed = {name: patch for name, patch in patches.items() if patch}
        voids_expansions = old is None or old.masks is not tables.masks
        if changed or len(entries) or voids_expansions:
            return TableUpdate(changed, entries.view(np.int64), voids_expansions)
        return None

    def _patch(self, name: str, table: Array) -> Patch | None:
        if name == "memo" or (name in _SENT_ONCE and name in self._sent):
            return None
        new, (shape, old) = table.ravel().view(_WORD), self._sent.get(name, (None, _NOTHING))
        if shape is None or shape[1:] != table.shape[1:] or len(old) > len(new):
            old = _NOTHING
        places = _NOTHING if name in _ONLY_GROW else np.flatnonzero(old != new[: len(old)])
        if shape == table.shape and not len(places):
            return None
        self._sent[name] = table.shape, new if name in _ONLY_GROW else new.copy()
        return Patch(table.shape, new[len(old) :], places, new[places])


class TableReplica:
    """A worker's copy of the tables."""

    def __init__(self) -> None:
        self.tables = kernel.NO_TABLES
        self._memo = Memo()
        self._words = dict.fromkeys(self.tables.members(), _NOTHING)

    def apply(self, update: TableUpdate) -> None:
        tables: dict[str, Any] = {
            name: self._patched(name, x) for name, x in update.patches.items()
        }
        memo = self._memo.enter(np.array(update.entries).view(records.ENTRY))
        self.tables = replace(self.tables, memo=memo, **tables)

    def _patched(self, name: str, patch: Patch) -> Array:
        kind = getattr(self.tables, name).dtype
        size, words = int(np.prod(patch.shape)) * kind.itemsize // _WORD.itemsize, self._words[name]
        if size > len(words):
            self._words[name] = zeros(2 * size, _WORD)
            self._words[name][: len(words)] = words
        words = self._words[name][:size]
        words[size - len(patch.tail) :] = patch.tail
        words[patch.places] = patch.words
        table: Array = words.view(kind).reshape(patch.shape)
        return table
