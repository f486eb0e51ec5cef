"""The kernel's tables, as Python adds to them."""

from bisect import bisect
from collections.abc import Sequence
from typing import Any

import numpy as np

from checker.explorer.compiled import kernel, records
from checker.explorer.compiled.jit import Array
from checker.explorer.compiled.pages import zeros

# Entries for each key, so that a lookup rarely takes a second probe: more while that costs little.
_SPARSE, _DENSE, _SMALL = 16, 3, 1 << 18


class Rows:
    """An array that grows at the end. Row 0 is a dummy, so that 0 can end a list."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._array: Array = np.zeros(64, dtype)
        self._pending: list[tuple[int, ...]] = []
        self.count = 1
        self._heads: list[int] = []
        self._origins: list[Any] = []

    def add(self, *row: int) -> int:
        self._pending.append(row)
        self.count += 1
        return self.count - 1

    def link(self, rows: Sequence[tuple[int, ...]], origin: Any = None) -> int:
        """Add rows as a list, through a last field `next`, and return its head."""
        first = self.count
        if origin and rows:
            self._heads.append(first)
            self._origins.append(origin)
        self._pending += [(*row, after) for after, row in enumerate(rows[:-1], first + 1)]
        self._pending += [(*row, 0) for row in rows[-1:]]
        self.count += len(rows)
        return first if rows else 0

    def origin(self, row: int) -> tuple[Any, int]:
        """What the list that has this row was made from, and the position of the row in it."""
        at = bisect(self._heads, row) - 1
        return self._origins[at], row - self._heads[at]

    def array(self) -> Array:
        """The rows, and some spare ones. It stays the same array for as long as they last."""
        if self.count > len(self._array):
            old, self._array = self._array, zeros(2 * self.count, self._array.dtype)
            self._array[: len(old)] = old
        if self._pending:
            self._array[self.count - len(self._pending) : self.count] = self._pending
            self._pending = []
        return self._array


class Memo:
    """The hash table that holds the edges of all decision trees.

    Python can read back only the recent entries. Those are all that the kernel may have missed
    though they exist, since it can run while Python adds more.
    """

    def __init__(self) -> None:
        self._array: Array = np.zeros(256, records.ENTRY)
        self._fresh: dict[int, int] = {}
        self._older: dict[int, int] = {}
        self._count = 0
        self.journal: list[Array] | None = None

    def fresh(self, branch: int, value: int) -> int | None:
        key = branch << 32 | value
        return self._fresh.get(key, self._older.get(key))

    def add(self, branch: int, value: int, child: int) -> None:
        self._fresh[branch << 32 | value] = child

    def start_journal(self) -> list[Array]:
        """A list that has the entries so far, and gets all later ones."""
        self.journal = [self._array[self._array["key"] != 0]]
        return self.journal

    def array(self) -> Array:
        if not self._fresh:
            return self._array
        self._older, self._fresh = self._fresh, {}
        words = [word for key, child in self._older.items() for word in (key, ~child)]
        return self.enter(np.array(words, np.int64).view(records.ENTRY))

    def enter(self, entries: Array) -> Array:
        self._count += len(entries)
        wanted = max(min(self._count * _SPARSE, _SMALL), self._count * _DENSE)
        if wanted > len(self._array):
            old, self._array = self._array, zeros(1 << (wanted - 1).bit_length(), records.ENTRY)
            kernel.memorize(self._array, old)
        kernel.memorize(self._array, entries)
        if self.journal is not None:
            self.journal.append(entries)
        return self._array
