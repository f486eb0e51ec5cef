"""How to search, and when to give up."""

import re
from dataclasses import dataclass
from typing import Literal, get_args

from checker.language.errors import SpecError, suggest_or_list
from checker.language.settings import flag

_SIZE = re.compile(r"(\d+\.?\d*)\s*(?:([kmgt])(?:i?b)?|b?)", re.IGNORECASE)
_LARGEST = 2**62
SearchName = Literal["bfs", "dfs", "hunt"]


@dataclass(frozen=True)
class Options:
    """The limits of a search, its order, and whether it may use reductions."""

    search: SearchName = "bfs"
    max_states: int | None = None
    max_depth: int | None = None
    max_memory: int | None = None
    timeout: float | None = None
    threads: int | None = None
    reduce: bool = True
    keep_going: bool = False
    seed: int = 0  # of a hunt

    def __post_init__(self) -> None:
        if self.search not in get_args(SearchName):
            hint = suggest_or_list(str(self.search), get_args(SearchName))
            raise SpecError(f"--search cannot be {self.search!r}.{hint}")
        for name, least in ("max_states", 1), ("max_depth", 0), ("max_memory", 1), ("threads", 1):
            value = getattr(self, name)
            if value is not None and not (type(value) is int and least <= value <= _LARGEST):
                raise SpecError(
                    f"{flag(name)} must be a whole number from {least} to 2^62, not {value!r}."
                )
        if self.timeout is not None:
            expect_seconds("timeout", self.timeout)
        if type(self.seed) is not int:
            raise SpecError(f"--seed must be a whole number, not {self.seed!r}.")


def expect_seconds(name: str, value: float) -> None:
    if not (type(value) in (int, float) and value > 0):
        raise SpecError(f"{flag(name)} must be a number of seconds above 0, not {value!r}.")


def parse_size(size: int | str | None) -> int | None:
    """A number of bytes, from text such as 500M, 2GB or 1.5GiB. Every unit is a power of 1,024."""
    if not isinstance(size, str):
        return size
    match = _SIZE.fullmatch(size.strip())
    if not match:
        raise SpecError(f"--max-memory must be a size such as 500MB or 2GB, not {size!r}.")
    power = "kmgt".index(match[2].lower()) + 1 if match[2] else 0
    return int(min(float(match[1]) * 1024**power, _LARGEST))


def show_size(size: int) -> str:
    for unit, power in ("GB", 30), ("MB", 20), ("KB", 10):
        if size >= 1 << power:
            return f"{size / (1 << power):,.1f}".removesuffix(".0") + f" {unit}"
    return f"{size} bytes"
