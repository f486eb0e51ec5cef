"""`LogMap`, with which a user says how to read another program's log as a trace.

It only records what it is told, and where. `formats.mapped` applies it to lines, and `conform` to
the spec's nodes and states.
"""

import inspect
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict, TypeVar, Unpack, get_args

from checker.files import AnyPath
from checker.language.errors import Location, SpecError, caller, suggest_or_list
from checker.language.spec import Message, Node, Spec
from checker.verifier.log.line import Line

T = TypeVar("T")
Key: TypeAlias = str | Callable[[Line], object] | None  # a path, a function, or "not logged"
Keys: TypeAlias = Key | Mapping[str, Key]  # one object, or each of its members
Selector: TypeAlias = (
    str | Sequence[str] | Mapping[str, object] | re.Pattern[str] | Callable[[Line], object]
)
Names: TypeAlias = str | Mapping[str, str] | Callable[[str], str]
Ordering: TypeAlias = Literal["messages", "lines", "clocks"]
HOW_TO_BEGIN = "`checker map LOG --spec SPEC` drafts a mapping for verify's --map."


class LineKeys(TypedDict, total=False):
    """Where a line has each key of the trace format."""

    node: Key
    message: Keys
    id: Key
    to: Key
    sender: Key
    fields: Keys
    before: Keys
    choices: Key
    seq: Key
    order: Key
    time: Key
    clock: Key
    lamport: Key
    others: Mapping[str, Key]  # the keys that a built-in check reads, such as `lock`


class LogEvent(TypedDict, total=False):
    """One event that a generator makes of a line. Its keys are those of the trace format."""

    event: str
    node: str | int | None
    message: object
    id: str | int | None
    to: str | int | Sequence[str | int]
    sender: str | int
    fields: Mapping[str, object]
    before: Mapping[str, object]
    choices: Sequence[object]
    others: Mapping[str, object]


Generator: TypeAlias = Callable[[Line], Iterable[LogEvent]]
G = TypeVar("G", bound=Generator)


class Declared(NamedTuple):
    """A path, a function or a value from a mapping, and the line of the mapping that gave it."""

    value: Any
    where: Location | None = None


class MapRule(NamedTuple):
    """What the lines that a selector picks are."""

    kind: Literal["action", "send", "receive", "note", "skip", "events"]
    selector: Selector
    where: Location | None
    name: str | None = None  # of the action or of the message's class
    keys: Mapping[str, Declared] = {}
    generator: Generator | None = None

    @property
    def actions(self) -> list[str]:
        """The names or patterns of the actions that the rule is known to give."""
        if self.kind != "action":
            return []
        return [self.name] if self.name else globs_of(self.selector) or []


class Start(NamedTuple):
    """The state in which a log begins, if that is not the spec's initial state."""

    values: Mapping[str, object]
    where: Location | None
    is_mid_run: bool = False
    selector: Selector | None = None


class LogMap:
    """Says how to read another program's log: where its keys are, and what its lines mean.

    A line is read by the first rule that picks it. A line that no rule picks must name an event of
    the trace format or an action of the spec.
    """

    def __init__(
        self,
        spec: type[Spec] | AnyPath | None = None,
        *,
        settings: Mapping[str, object] = {},
        format: str | None = None,
        regex: str | None = None,
        event: Key = "event",
        names: Names | None = None,
        ordering: Ordering | None = None,
        is_complete: bool = False,
        unlogged: Collection[str] | None = None,
        checks: Collection[str] = (),
        ignore: Collection[str] = (),
        **keys: Unpack[LineKeys],
    ) -> None:
        self.where = caller()
        if ordering and ordering not in (known := get_args(Ordering)):
            hint = suggest_or_list(str(ordering), known)
            raise SpecError(f"ordering cannot be {ordering!r}.{hint}", self.where)
        if not (names is None or isinstance(names, str | Mapping) or callable(names)):
            raise SpecError("names takes a role, a dict or a function.", self.where)
        if not isinstance(regex, str | None):
            raise SpecError(
                "regex takes the text of a pattern, and not a compiled one.", self.where
            )
        if isinstance(spec, str | os.PathLike) and ".py" in (spec := os.fspath(spec)).lower():
            spec = os.path.join(os.path.dirname(self.where.file) if self.where else "", spec)
        self.spec, self.settings, self.format, self.regex = spec, dict(settings), format, regex
        self.names, self.ordering, self.is_complete = names, ordering, is_complete
        self.unlogged = None if unlogged is None else _listed(unlogged)
        self.checks, self.ignore = _listed(checks), _listed(ignore)
        self.keys = _declared(keys, self.where, "LogMap")
        if event != "event":
            self.keys["event"] = _key("event", event, self.where)
        self.rules: list[MapRule] = []
        self.derived: dict[str, dict[str, Declared]] = {}  # by the name of the class
        self.beginning: Start | None = None

    def action(self, lines: Selector, name: str | None = None, /, **keys: Unpack[LineKeys]) -> None:
        """Say that these lines are the action `name`. By default it has their event's name."""
        self._add("action", lines, name, keys)

    def send(
        self, lines: Selector, kind: type[Message] | str | None = None, /, **keys: Unpack[LineKeys]
    ) -> None:
        """Say that these lines send a message. `kind` is its class, if the log has another name."""
        self._add("send", lines, kind, keys)

    def receive(
        self, lines: Selector, kind: type[Message] | str | None = None, /, **keys: Unpack[LineKeys]
    ) -> None:
        """Say that these lines receive a message, with `kind` as for `send`."""
        self._add("receive", lines, kind, keys)

    def note(self, lines: Selector, /, **keys: Unpack[LineKeys]) -> None:
        """Say that these lines are no step, but have fields that are to be checked."""
        self._add("note", lines, None, keys)

    def skip(self, *lines: Selector) -> None:
        """Pass over these lines. The result counts them."""
        for each in lines:
            self._add("skip", each, None, {})

    def events(self, lines: Selector, /) -> Callable[[G], G]:
        """Decorate a generator that yields the events of each of these lines, if it has any."""
        where = caller()
        _expect_selector(lines, where)

        def register(generator: G) -> G:
            self.rules.append(MapRule("events", lines, where, generator=generator))
            return generator

        return register

    def derive(self, owner: type[T], /, **values: Callable[[T], object]) -> None:
        """Name values that lines log, and that follow from a node, a message or the whole spec."""
        where = caller()
        if not (isinstance(owner, type) and issubclass(owner, Node | Message | Spec)):
            message = f"derive takes the class of a node, a message or the spec, not {owner!r}."
            raise SpecError(message, where)
        for name, function in values.items():
            if not callable(function):
                raise SpecError(f"{name} must be a function of a {owner.__name__}.", where)
            self.derived.setdefault(owner.__name__, {})[name] = Declared(function, where)

    def start(self, **fields: object) -> None:
        """Begin in the spec's initial state, but with these fields changed.

        Each is a value, or a function of the log's name for a node.
        """
        self._begin(Start(fields, caller()))

    def resume(self, lines: Selector | None = None, /, **fields: object) -> None:
        """Begin in mid-run, in the first state that each node logs, at or after one of these lines.

        `fields` gives what the log leaves out, as for `start`.
        """
        if lines is not None:
            _expect_selector(lines, caller())
        self._begin(Start(fields, caller(), True, lines))

    def _begin(self, start: Start) -> None:
        if self.beginning:
            raise SpecError("A mapping can call start or resume only once.", start.where)
        self.beginning = start

    def _add(self, kind: Any, lines: Selector, name: object, keys: Mapping[str, Any]) -> None:
        where = caller()
        _expect_selector(lines, where)
        name = getattr(name, "__name__", name)
        if not isinstance(name, str | None):
            raise SpecError(f"{kind} takes a name after its lines, not {name!r}.", where)
        self.rules.append(MapRule(kind, lines, where, name, _declared(keys, where, kind)))


def globs_of(selector: Selector) -> list[str] | None:
    """Return the names that a selector consists of, or None if it looks at more of a line."""
    if isinstance(selector, str):
        return [selector]
    return list(selector) if isinstance(selector, list | tuple) else None


def is_action_like(action: str, pattern: str) -> bool:
    """Return whether one of a rule's `actions` names this one. Letter case does not count."""
    return fnmatchcase(action.lower(), pattern.lower())


def _listed(names: Collection[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _expect_selector(lines: object, where: Location | None) -> None:
    is_names = isinstance(lines, Sequence) and all(isinstance(each, str) for each in lines)
    is_function = callable(lines) and not isinstance(lines, type)
    if not (is_names or is_function or isinstance(lines, Mapping | re.Pattern)):
        kinds = "an event's name, a list of names, a dict, a compiled regex or a function"
        raise SpecError(f"Lines are picked by {kinds}, not by {lines!r}.", where)
    if inspect.isgeneratorfunction(lines):
        message = 'A generator cannot pick lines. Say which it reads, as in @log.events("Send").'
        raise SpecError(message, where)
    if isinstance(lines, Mapping) and not (lines and all(type(x) is str for x in lines)):
        raise SpecError(
            f"A dict that picks lines needs paths as its keys, unlike {lines!r}.", where
        )
    if isinstance(lines, re.Pattern) and not isinstance(lines.pattern, str):
        raise SpecError("A regex that picks lines must be of text, and not of bytes.", where)


def _declared(keys: Mapping[str, Any], where: Location | None, who: str) -> dict[str, Declared]:
    """Return the keys under their names in the trace format."""
    for name in (each for each in keys if each not in LineKeys.__annotations__):
        hint = suggest_or_list(name, LineKeys.__annotations__)
        raise SpecError(f"{who} takes no {name}.{hint}", where)
    return {name: _key(name, value, where) for name, value in in_trace_format(keys).items()}


def in_trace_format(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Return keys as the trace format has them. In Python, `from` cannot be a keyword's name."""
    flat = {name: value for name, value in keys.items() if name != "others"}
    if "sender" in flat:
        flat["from"] = flat.pop("sender")
    return {**keys.get("others", {}), **flat}


def _key(name: str, value: object, where: Location | None) -> Declared:
    is_object = isinstance(value, Mapping) and name in ("message", "fields", "before")
    for each in value.values() if isinstance(value, Mapping) and is_object else [value]:
        if not (each is None or isinstance(each, str) or callable(each)):
            message = f"{name} takes a path such as 'state.term', or a function of the line"
            raise SpecError(f"{message}, not {each!r}.", where)
    return Declared(value, where)
