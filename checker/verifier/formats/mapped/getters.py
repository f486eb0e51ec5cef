"""Turns the paths, functions and selectors of a mapping into functions of a line."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any

from checker.language.errors import Location, SpecError, explain
from checker.verifier.conform.values import written
from checker.verifier.formats.mapped.lines import groups
from checker.verifier.log.line import ABSENT, Line, find, nearest_path
from checker.verifier.log.log_map import Declared, Selector, globs_of

Getter = Callable[[Line], Any]  # returns ABSENT if the line does not have the value
_PLAIN, _TEXT = {str, int, bool, type(None)}, {str}


def blamed(error: SpecError, line: Location, rule: Location | None) -> SpecError:
    """Return an error that names both the line of the mapping and the line of the log."""
    where = rule if error.location in (None, line) else error.location
    if where is None:
        return SpecError(error.message, line)
    return SpecError(f"At {line}: {error.message}", where)


def call(function: Callable[[Line], Any], line: Line, where: Location | None) -> Any:
    """Call one of the mapping's functions."""
    try:
        return function(line)
    except (Exception, SystemExit) as error:
        raise blamed(explain(error, "The mapping", where), line.location, where) from None


def as_json(value: object) -> Any:
    """Return what a function of the mapping returned, as a trace would have it."""
    if type(value) in _PLAIN:
        return value
    if (
        type(value) is dict
        and _PLAIN.issuperset(map(type, value.values()))
        and _TEXT.issuperset(map(type, value))
    ):
        return value
    return value.isoformat() if isinstance(value, datetime) else written(value)


class Paths:
    """Makes the getters of one run, and finds the paths that lead nowhere in any line."""

    def __init__(self) -> None:
        self._tried: dict[Declared, Line] = {}  # each path with the first line that could have it
        self._found: set[Declared] = set()

    def getter(self, source: Declared, line: Line) -> Getter:
        """Return the function that reads a key from lines such as this one."""
        value, where = source
        if isinstance(value, str):
            return self._path(source, line)
        if callable(value):
            return lambda line: as_json(call(value, line, where))
        keys = {name: Declared(key, where) for name, key in value.items() if key}
        possible = (
            x for x, key in keys.items() if callable(key.value) or self.is_possible(key, line)
        )
        members = [(name, self.getter(keys[name], line)) for name in possible]
        return lambda line: {x: got for x, get in members if (got := get(line)) is not ABSENT}

    def is_possible(self, source: Declared, line: Line) -> bool:
        """Return whether a path may lead somewhere in a line with the same keys at the top."""
        self._tried.setdefault(source, line)
        if source.value in line.data:
            self._found.add(source)
        return any(f"{source.value}.".startswith(f"{key}.") for key in line.data)

    def _path(self, source: Declared, line: Line) -> Getter:
        path, steps, is_found = source.value, source.value.split("."), False
        self._tried.setdefault(source, line)

        def get(line: Line) -> Any:
            nonlocal is_found
            value: Any = line.data
            try:
                for step in steps:
                    value = value[step]
            except (KeyError, TypeError):
                value = find(line.data, path)
            if not is_found and value is not ABSENT:
                is_found = True
                self._found.add(source)
            return value

        return get

    def expect_found(self, exempt: Callable[[Declared], bool]) -> None:
        """Refuse a path that no line has, since a misspelt one would leave a value unchecked."""
        for source, line in self._tried.items():
            if source not in self._found and not exempt(source):
                hint = nearest_path(source.value, line.data)
                error = SpecError(f"Neither this line nor any other has {source.value}.{hint}")
                raise blamed(error, line.location, source.where)


def paths_in(source: Declared) -> Iterator[str]:
    """Yield the paths that a key is read from."""
    values = source.value.values() if isinstance(source.value, Mapping) else [source.value]
    return (each for each in values if isinstance(each, str))


def picks(selector: Any, name: str | None, line: Line, where: Location | None) -> bool:
    """Return whether a selector picks a line. The groups of a regex become keys of the line."""
    if isinstance(selector, re.Pattern):
        if found := selector.search(line.text):
            line.data = line.data | groups(found)
        return bool(found)
    if isinstance(selector, Mapping):
        return all(_is_like(line.get(path, ABSENT), value) for path, value in selector.items())
    if callable(selector):
        return bool(call(selector, line, where))
    return any(_is_like(line.text if name is None else name, x) for x in globs_of(selector) or ())


def _is_like(value: Any, wanted: object) -> bool:
    if isinstance(wanted, str) and type(value) in (str, int):
        return str(value) == wanted or fnmatchcase(str(value), wanted)
    return bool(value == wanted)


def describe(selector: Selector, where: Location | None) -> str:
    """Return a selector as the result lists it."""
    if isinstance(selector, re.Pattern):
        return f"/{selector.pattern}/"
    if isinstance(selector, Mapping):
        return ", ".join(f"{path}={value}" for path, value in selector.items())
    return ", ".join(globs_of(selector) or [f"by {where.short if where else 'a function'}"])
