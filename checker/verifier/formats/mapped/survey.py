"""Counts the keys, events and nodes of a log, and guesses which key is which."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from checker.verifier.log.line import ABSENT, Line, find
from checker.verifier.log.spelling import meant

_SAMPLED = 10_000  # lines from which the keys are guessed
_MOST_NAMES = 500  # of one kind that are counted, as a key may turn out to hold free text
_ALSO = {  # beyond the synonyms that are sure enough for an error
    "node": "nid service container instance",
    "event": "msg message operation",
    "to": "rcv peer",
    "from": "snd peer",
    "id": "requestid",
}
_SENDING = re.compile(r"sen[dt]|^tx\b|^>$", re.I)
_RECEIVING = re.compile(r"receiv|recv|rcv|^rx\b|^got\b|^<$", re.I)


def letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def direction(event: str) -> str | None:
    """Return `send` or `receive` if an event's name suggests one."""
    return "receive" if _RECEIVING.search(event) else "send" if _SENDING.search(event) else None


def _paths(data: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield every path with its value, also those of objects."""
    for key, value in data.items():
        yield prefix + key, value
        if type(value) is dict:
            yield from _paths(value, f"{prefix}{key}.")


def _count(counts: Counter[str], name: object) -> None:
    if type(name) in (str, int) and (len(counts) < _MOST_NAMES or str(name) in counts):
        counts[str(name)] += 1


class Survey:
    """What a log has. `keys` gives the path that probably holds each key of the trace format."""

    def __init__(self, lines: Iterable[Line], known_names: Collection[str]) -> None:
        """Read the lines. `known_names` are those of the spec's steps and messages."""
        lines = iter(lines)
        sample = list(islice(lines, _SAMPLED))
        self._known = {letters(name) for name in known_names}
        self._values = defaultdict[str, list[Any]](list)
        for path, value in (each for line in sample for each in _paths(line.data)):
            self._values[path].append(value)
        self.keys: dict[str, str] = {}
        self._guess_keys()
        self.lines, self.paths, self.examples = 0, Counter[str](), dict[str, Any]()
        self.events, self.nodes = Counter[str](), Counter[str]()
        self.types = defaultdict[str, Counter[str]](Counter)  # of the messages of each event
        self.nameless, self.first_nameless = 0, sample[:0]
        for line in chain(sample, lines):
            self._add(line)

    def _add(self, line: Line) -> None:
        self.lines += 1
        for path, value in _paths(line.data):
            _count(self.paths, path)
            if path in self.paths:
                self.examples.setdefault(path, value)
        event, node, kind = (self._value(line, key) for key in ("event", "node", "type"))
        if type(event) in (str, int):
            _count(self.events, event)
            _count(self.nodes, node)
            if str(event) in self.events:
                _count(self.types[str(event)], kind)
        elif "format" not in line.data:
            self.nameless += 1
            self.first_nameless = self.first_nameless or [line]

    def _value(self, line: Line, key: str) -> Any:
        return find(line.data, self.keys[key]) if key in self.keys else ABSENT

    def _guess_keys(self) -> None:
        names: tuple[type, ...] = (str, int)
        self._guess("event", (str,), self._as_event)
        self._guess("message", (dict, str), self._as_message)
        self._guess("clock", (dict,))
        for key in "node", "id", "from":
            self._guess(key, names)
        self._guess("to", (*names, list))
        for key in "seq", "lamport":
            self._guess(key, (int,))
        self._guess("time", (str, int, float))
        if message := self.keys.get("message"):
            inner = (f"{message}.{name}" for name in ("type", "kind", "name"))
            self.keys["type"] = next(filter(self._values.__contains__, inner), message)

    def _as_event(self, values: list[Any]) -> float:
        named = sum(bool(letters(x) in self._known or direction(x)) for x in values)
        return 1 + 2 * named / len(values) + (len(set(values)) > 1)

    def _as_message(self, values: list[Any]) -> float:
        return float(any(type(x) is dict or letters(x) in self._known for x in values))

    def _guess(
        self, key: str, types: tuple[type, ...], fit: Callable[[list[Any]], float] = lambda _: 1
    ) -> None:
        """Pick the path that is named like a key, and has the most values that suit it."""
        scores = {}
        for path, values in self._values.items():
            name = path.rpartition(".")[2]
            is_alike = meant(name, [key]) or letters(name) in _ALSO.get(key, "").split()
            is_free = path not in self.keys.values() or (key, name) == ("to", "peer")
            if is_alike and is_free and (suited := [x for x in values if type(x) in types]):
                scores[path] = len(suited) * fit(suited), name == key, -path.count(".")
        if scores and scores[best := max(scores, key=scores.__getitem__)][0]:
            self.keys[key] = best
