"""One line of another program's log, as a mapping sees it, and the paths to its values."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from checker.language.errors import Location, SpecError, suggest_or_list

ABSENT: Any = object()  # what a path leads to in a line that lacks it
_MOST_LISTED = 30


@dataclass(slots=True)
class SharedByLines:
    """What all the lines of one verification have in common."""

    memory: dict[Any, Any] = field(default_factory=dict)
    # Where `Line.get` records its paths. The reader sets it for each kind of line.
    paths_read: set[str] = field(default_factory=set)


@dataclass(slots=True)
class Line:
    """One line of a log. `line["state.term"]` is the value at a path of keys and list indexes."""

    file: str
    number: int
    text: str
    data: dict[str, Any]  # its keys, as they were parsed
    _shared: SharedByLines

    @property
    def memory(self) -> dict[Any, Any]:
        """A dict in which a mapping can keep what it needs of earlier lines. It starts empty."""
        return self._shared.memory

    @property
    def location(self) -> Location:
        return Location(self.file, self.number)

    def get(self, path: str, default: Any = None) -> Any:
        """Return the value at a path, or `default` if the line lacks it."""
        self._shared.paths_read.add(path)
        value = find(self.data, path)
        return default if value is ABSENT else value

    def __getitem__(self, path: str) -> Any:
        if (value := self.get(path, ABSENT)) is ABSENT:
            raise SpecError(f"The line has no key {path}.{nearest_path(path, self.data)}")
        return value

    def __contains__(self, path: str) -> bool:
        return find(self.data, path) is not ABSENT


def find(value: Any, path: str) -> Any:
    """Return the value at a path, or ABSENT. A key may itself have dots, as in `service.name`."""
    if (found := _item(value, path)) is not ABSENT:
        return found
    dot = path.find(".")
    while dot >= 0 and found is ABSENT:
        if (inner := _item(value, path[:dot])) is not ABSENT:
            found = find(inner, path[dot + 1 :])
        dot = path.find(".", dot + 1)
    return found


def _item(value: Any, key: str) -> Any:
    if type(value) is dict:
        return value.get(key, ABSENT)
    is_index = type(value) is list and key.isdecimal() and int(key) < len(value)
    return value[int(key)] if is_index else ABSENT


def leaves(data: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the path and the value of each key that has no keys inside it."""
    for key, value in data.items():
        if type(value) is dict and value:
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def nearest_path(path: str, data: dict[str, Any]) -> str:
    """Return a sentence that offers the path that was probably meant, with a space before it."""
    return suggest_or_list(path, [each for each, _ in leaves(data)][:_MOST_LISTED])
