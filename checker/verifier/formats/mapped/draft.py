"""Writes the first draft of a mapping, from a survey of a log and the names in a spec.

What it is not sure of is commented out, so `verify` refuses those lines until the user has decided.
"""

import glob
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from checker.language.errors import Location, SpecError
from checker.language.system import System
from checker.verifier.conform.mid_run import real_names
from checker.verifier.conform.names import NodeNames
from checker.verifier.conform.typed_log import action_names, message_classes
from checker.verifier.conform.values import real_fields
from checker.verifier.formats.mapped.lines import read_lines
from checker.verifier.formats.mapped.survey import Survey, direction, letters
from checker.verifier.log.events import Trace
from checker.verifier.log.line import Line
from checker.verifier.log.log_map import Declared
from checker.verifier.log.sequence import natural
from checker.verifier.log.sources import InputFile
from checker.verifier.log.unread import FORMAT_EVENTS

_LONGEST_EXAMPLE, _MOST_NODES, _MOST_PATHS = 40, 30, 60
_SYNONYMS = {"resp": "reply", "response": "reply", "req": "request"}


def draft(
    files: Iterable[InputFile],
    format: str,
    regex: str | None,
    system: System | None,
    spec: str | None,
) -> str:
    """Return the source of a mapping. `spec` is the name by which it is to find the spec."""
    trace = Trace()
    lines = read_lines(format, files, Declared(regex), trace, lambda _: None)
    writer = _DraftWriter(system, lines)
    if not writer.survey.lines:
        raise SpecError("The log has no line to draft a mapping from.", Location(trace.files[0]))
    given = {"format": format if format != "trace" else None, "regex": regex}
    arguments = [f"{key}={_quoted(value)}," for key, value in given.items() if value]
    return "\n".join(writer.source([f"{_quoted(spec)},", *arguments] if spec else arguments)) + "\n"


def _quoted(text: str) -> str:
    """Return a text as a literal on one line, so that nothing from a log becomes code."""
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else ascii(text)


def _lines(count: int) -> str:
    return f"{count:,} line{'s' * (count != 1)}"


def _same(name: str, known: Iterable[str]) -> str | None:
    return next((x for x in known if letters(x) in (letters(name), "".join(_words(name)))), None)


def _words(name: str) -> list[str]:
    words = map(str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", name))
    return [_SYNONYMS.get(word, word) for word in words if word not in ("msg", "message")]


def _similar(name: str, known: Collection[str]) -> str | None:
    """Return the known name whose words begin most like this one's, if any do."""
    own = {word[:3] for word in _words(name)}

    def likeness(other: str) -> float:
        theirs = {word[:3] for word in _words(other)}
        return len(own & theirs) / (len(own | theirs) or 1)

    return max(filter(likeness, known), key=likeness, default=None)


class _DraftWriter:
    """Yields the lines of a draft."""

    def __init__(self, system: System | None, lines: Iterable[Line]) -> None:
        self._system = system
        self._actions = sorted(action_names(system)) if system else []
        self._messages = message_classes(system) if system else {}
        self.survey = Survey(lines, [*self._actions, *self._messages, *FORMAT_EVENTS])

    def source(self, arguments: list[str]) -> Iterator[str]:
        yield '"""A draft of a mapping. Check its guesses, and settle what is commented out."""'
        yield from ("", "from checker import LogMap", "", *self._seen(), "", "log = LogMap(")
        yield from (f"    {each}" for each in (*arguments, *self._keys(), *self._fields()))
        yield from (f"    {each}" for each in self._names())
        yield from (")", "", *self._rules())

    def _seen(self) -> Iterator[str]:
        survey = self.survey
        yield f"# The log has {_lines(survey.lines)}, with these keys:"
        leaves = [path for path in survey.paths if type(survey.examples[path]) is not dict]
        width = max((len(_quoted(path)) for path in leaves[:_MOST_PATHS]), default=0)
        for path in leaves[:_MOST_PATHS]:
            example = json.dumps(survey.examples[path])[:_LONGEST_EXAMPLE]
            yield f"#   {_quoted(path):{width}}  {survey.paths[path]:>7,}  such as {example}"
        if more := len(leaves[_MOST_PATHS:]):
            yield f"#   and {more:,} more"
        if not leaves:
            yield "#   none. Give --regex with named groups, as (?P<node>\\S+) (?P<event>\\w+)."
        nodes = sorted(survey.nodes, key=natural)
        yield f"# It has {len(nodes):,} node{'s' * (len(nodes) != 1)}:"
        yield from (f"#   {_quoted(x)}  {_lines(survey.nodes[x])}" for x in nodes[:_MOST_NODES])

    def _keys(self) -> Iterator[str]:
        keys = self.survey.keys
        for key in ("node", "event", "id", "to", "from", "seq", "time", "clock", "lamport"):
            name = "sender" if key == "from" else key
            if keys.get(key, key) != key:
                yield f"{name}={_quoted(keys[key])},"
            elif key not in keys and key in ("node", "event"):
                yield f"# {name}=...,  # No key looks like it."
        if keys.get("message", "message") != "message" and not self._has_other_types():
            yield f"message={_quoted(keys['message'])},"

    def _has_other_types(self) -> bool:
        kinds = (kind for counts in self.survey.types.values() for kind in counts)
        return bool(self._system) and any(kind not in self._messages for kind in kinds)

    def _leaves(self, is_in_message: bool) -> dict[str, str]:
        """Return the paths that may be fields, by their last key."""
        survey, prefix = self.survey, f"{self.survey.keys.get('message')}."
        paths = (x for x in survey.paths if x.startswith(prefix) == is_in_message)
        free = [path for path in paths if path not in survey.keys.values()]
        free.sort(key=lambda path: (path.count("."), survey.paths[path]))
        return {path.rpartition(".")[2]: path for path in free}

    def _fields(self) -> Iterator[str]:
        system, leaves = self._system, self._leaves(False)
        owners = [None, *(role.ids[0] for role in system.roles if role.ids)] if system else []
        names = dict.fromkeys(name for id in owners if system for name in real_names(system, id))
        inside = [x.removeprefix("fields.") for x in self.survey.paths if x.startswith("fields.")]
        if inside and all(path.partition(".")[0] in names for path in inside):
            return  # They are where the trace format has them.
        leaves = {x: path for x, path in leaves.items() if path != "level"}  # a logger's own
        plain = [x for x in leaves if type(self.survey.examples[leaves[x]]) is not dict]
        sure = {name: key for name in names if (key := _same(name, plain))}
        left = [name for name in names if name not in sure]
        guesses = {_similar(key, left): key for key in leaves if key not in sure.values()}
        entries = [f"    {_quoted(x)}: {_quoted(leaves[key])}," for x, key in sure.items()]
        entries += [
            f"    # {_quoted(x)}: {_quoted(leaves[key])}," for x, key in guesses.items() if x
        ]
        if entries:
            yield "fields={  # If they are logged before the step, write before= in its place."
            yield from (*entries, "},")
        elif inside:
            yield "fields=None,"
        if "level" in self.survey.paths and "level" in names:
            yield 'ignore=["level"],  # if it is the level of the line, and not the field'

    def _names(self) -> Iterator[str]:
        if not (system := self._system) or not system.roles:
            return
        nodes = sorted(self.survey.nodes, key=natural)
        if all(NodeNames.is_of_spec(system, name) for name in nodes):
            return
        roles = {role.label: role.name for role in system.roles}
        if len(roles) == 1:
            yield f"names={_quoted(system.roles[0].name)},  # numbered in the order above"
            return
        yield f"names={{  # Each is one of {', '.join(roles.values())}."
        for name in nodes:
            role = _similar(name, roles)
            yield (
                f"    {_quoted(name)}: {_quoted(roles[role])},"
                if role
                else f"    # {_quoted(name)}: ...,"
            )
        yield "},"

    def _rules(self) -> Iterator[str]:
        survey = self.survey
        for event, count in survey.events.items():
            selector, way = _quoted(glob.escape(event)), direction(event)
            if action := _same(event, self._actions):
                name = "" if action == event else f", {_quoted(action)}"
                yield f"log.action({selector}{name})  # {_lines(count)}"
            elif way:
                yield from self._message_rules(event, way, count)
            elif event.lower() == "state":
                yield f"log.note({selector})  # {_lines(count)}"
            elif event.lower() in (*FORMAT_EVENTS, "enter", "exit"):
                yield f"log.action({selector})  # {_lines(count)}"
            else:
                guess = _similar(event, self._actions)
                rule = f"action({selector}, {_quoted(guess)})" if guess else f"skip({selector})"
                yield f"# log.{rule}  # {_lines(count)}"
        for line in survey.first_nameless:
            start = _quoted(glob.escape(line.text[:_LONGEST_EXAMPLE]) + "*")
            yield f"# log.skip({start})  # the first of {_lines(survey.nameless)} with no event"
        if unused := [
            name for name in self._actions if not any(_same(name, [x]) for x in survey.events)
        ]:
            yield f"# No event has the name of these actions: {', '.join(unused)}."

    def _message_rules(self, event: str, way: str, count: int) -> Iterator[str]:
        survey, selector = self.survey, _quoted(glob.escape(event))
        types: Counter[str] = survey.types[event]
        if not types or not self._has_other_types():
            kind = _same(re.sub(r"(?i)sen[dt]|receiv\w?\w?|recv", "", event), self._messages)
            rest = f", {_quoted(kind)}{self._message_keys(kind)}" if kind and not types else ""
            yield f"log.{way}({selector}{rest})  # {_lines(count)}"
            return
        for name, lines in types.items():
            keys = {survey.keys["event"]: event, survey.keys["type"]: name}
            pairs = ", ".join(f"{_quoted(x)}: {_quoted(glob.escape(y))}" for x, y in keys.items())
            sure = _same(name, self._messages)
            kind = sure or _similar(name, self._messages)
            rest = f"{_quoted(kind)}{self._message_keys(kind)}" if kind else "..."
            yield f"{'' if sure else '# '}log.{way}({{{pairs}}}, {rest})  # {_lines(lines)}"

    def _message_keys(self, kind: str) -> str:
        leaves = self._leaves("message" in self.survey.keys)
        found = ((name, _same(name, leaves)) for name in real_fields(self._messages[kind]))
        pairs = ", ".join(f"{_quoted(name)}: {_quoted(leaves[key])}" for name, key in found if key)
        return f", message={{{pairs}}}" if pairs else ""
