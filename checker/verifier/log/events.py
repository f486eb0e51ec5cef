"""A trace in memory: each node's events, in its own order."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from checker.language.errors import Location, SpecError
from checker.runs.results import Verdict
from checker.verifier.log.log_map import LogMap, Names
from checker.verifier.log.spelling import meant
from checker.verifier.log.timestamps import Timestamps
from checker.verifier.result import Finding, Link, Unread

SYSTEM = ""  # the node of a line that has none
IGNORED = "(ignored)"  # an event that the user has called irrelevant. `text` has its name
MAY_BE_INCOMPLETE = "The log may be incomplete: number each node's lines with seq to rule that out."
MAX_NODES = 10_000
HEADER_TYPES: dict[str, Any] = {"spec": str, "bug": str, "property": str, "settings": dict}
HEADER_TYPES |= {"checks": list, "unlogged": list, "ignore": list, "events": int}
HEADER_KEYS = ("format", *HEADER_TYPES)
STEP_KEYS = ("choices", "sides")  # the keys in `Event.extra` that a spec reads; rules read the rest
_LONGEST_TEXT = 200


class EventSource(NamedTuple):
    """What a mapping made an event from: the log's own name for it, and the rule that read it."""

    name: str | None
    rule: Location | None


class Event(msgspec.Struct, gc=False, eq=False):
    """One line of a log. A value that may be large stays as JSON until it is needed."""

    name: str
    node: str
    file: str
    line: int
    id: str | None = None
    sender: str | None = None
    to: tuple[str, ...] = ()
    message: bytes = b""
    fields: bytes = b""
    clock: bytes = b""
    lamport: int | None = None
    seq: int | None = None
    order: int | Fraction | None = None  # a fraction for a later event of one line
    extra: dict[str, Any] | None = None  # the keys that only a rule or a spec reads
    time: int | None = None  # in nanoseconds, and only if it is to be used for order
    process: int = 0  # the index of its node in `Trace.processes`
    at: int = 0  # its index among that node's events
    cause: "Event | None" = None  # the send of what it receives, delivers or loses
    origin: "Event | None" = None  # for a later line of one multicast, its first
    text: str = ""  # what a log in another format says, which is all that is known of it
    before: bytes = b""  # like `fields`, but from before the step
    source: EventSource | None = None

    @property
    def location(self) -> Location:
        return Location(self.file, self.line)

    def key(self, name: str, kinds: tuple[type, ...], wanted: str) -> Any:
        """Return the value of a key that this kind of event must have, or raise SpecError."""
        value = (self.extra or {}).get(name)
        value = int(value) if type(value) is float and value.is_integer() else value
        if type(value) not in kinds:
            raise SpecError(f"A {self.name} line needs {name}, as {wanted}.", self.location)
        return value

    def __str__(self) -> str:
        """Describe the event in words, for a finding."""
        logged = self.source and self.source.name
        is_renamed = logged and logged.lower() != self.name.lower()
        return f"{self._words()} (logged as {logged})" if is_renamed else self._words()

    def _words(self) -> str:
        if self.text:
            return f"{self.node}: {self.text[:_LONGEST_TEXT]}"
        who, sender = self.node or "the system", self.cause.node if self.cause else self.sender
        if self.name == "send":
            receivers = f" to {', '.join(self.to)}" if self.to else ""
            return f"{who} sends {show_message(self)}{receivers}"
        if self.name in ("receive", "deliver", "lose") and (self.message or self.id is not None):
            return f"{who} {self.name}s {show_message(self)}" + (
                f" from {sender}" if sender else ""
            )
        keys = (
            f"{key}={brief(x)}" for key, x in (self.extra or {}).items() if key not in STEP_KEYS
        )
        return f"{who}: {self.name} {', '.join(keys)}".rstrip()

    def link(self) -> Link:
        return Link(self.file, self.line, str(self))


def parse(text: bytes) -> Any:
    return msgspec.json.decode(text) if text else None


def message_of(event: Event) -> dict[str, Any]:
    """Return the type and fields of an event's message, from its own line or else from its send."""
    return _message(event.message or (event.cause.message if event.cause else b""))


@lru_cache(maxsize=50_000)
def _message(text: bytes) -> dict[str, Any]:
    found = parse(text)
    if isinstance(found, dict):
        return found
    return {} if found is None else {"type": found}


def brief(value: Any) -> str:
    """Return a value as JSON on one line, shortened if it is long."""
    text = msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "..."


def show_message(event: Event) -> str:
    fields = dict(message_of(event))
    kind = fields.pop("type", None)
    if not isinstance(kind, str):
        return brief(fields) if fields else f"message {brief(event.id)}"
    return f"{kind}({', '.join(f'{name}={brief(value)}' for name, value in fields.items())})"


def finding(
    rule: str,
    event: Event,
    message: str,
    chain: Iterable[Event] = (),
    verdict: Verdict = Verdict.VIOLATED,
    details: Iterable[str] = (),
) -> Finding:
    """Return a finding at an event. `chain` are the events that lead to it."""
    links = tuple(each.link() for each in chain)
    return Finding(rule, verdict, event.file, event.line, message, tuple(details), links)


def doubt(rule: str, event: Event, message: str, chain: Iterable[Event] = ()) -> Finding:
    """Return an inconclusive finding at an event."""
    return finding(rule, event, message, chain, Verdict.INCONCLUSIVE)


@dataclass
class LineShape:
    """A group of lines with the same event and the same keys, which are checked only once."""

    keys: tuple[str, ...]
    first: Event
    count: int = 0
    unread: tuple[str, ...] = ()  # the paths in such a line that a mapping does not read


@dataclass
class Trace:
    """The events of one run, by node, and what was noticed about the log while reading it."""

    files: list[str] = field(default_factory=list)
    header: dict[str, Any] = field(default_factory=dict)
    processes: dict[str, list[Event]] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)  # the names of its events
    omissions: list[Finding] = field(default_factory=list)  # the signs that lines are missing
    gaps: dict[str, Event] = field(default_factory=dict)  # each node's first line after a gap
    is_numbered: bool = False  # every line has seq
    is_guessed: bool = False  # some message was matched with its send by its content alone
    resent: set[Event] = field(default_factory=set)  # sends that a later line repeats
    restarts: set[Event] = field(default_factory=set)  # the lines at which seq starts again
    shapes: dict[tuple[str, ...], LineShape] = field(default_factory=dict)
    unknown_header_keys: list[tuple[str, Location]] = field(default_factory=list)
    ignored: set[str] = field(default_factory=set)  # the names given to --ignore
    timestamps: Timestamps | None = None  # set if times are to order events
    notes: list[str] = field(default_factory=list)
    # The rest is set only by the reader of other programs' logs.
    is_mapped: bool = False
    mapping: LogMap | None = None  # None if flags stand for it
    naming: Names | None = None  # what the log's nodes are in the spec
    is_untyped: bool = False  # its format does not tell the text "1" from the number 1
    skipped: list[Unread] = field(default_factory=list)
    predecessors: dict[Event, list[Event]] = field(default_factory=dict)  # as clocks show them
    resumable: set[Event] | None = None  # the lines that the mapping's `resume` picks, if it does

    def __len__(self) -> int:
        return sum(map(len, self.processes.values()))

    def __iter__(self) -> Iterator[Event]:
        return itertools.chain.from_iterable(self.processes.values())

    def renumber(self) -> None:
        """Drop the nodes that have no event, and set each event's `process` and `at`."""
        self.processes = {node: process for node, process in self.processes.items() if process}
        for number, process in enumerate(self.processes.values()):
            for at, event in enumerate(process):
                event.process, event.at = number, at

    @property
    def is_complete(self) -> bool:
        """Whether the mapping says that no line is missing, and nothing in the log denies it."""
        return bool(self.mapping and self.mapping.is_complete and not self.omissions)

    @property
    def is_mid_run(self) -> bool:
        """Whether the mapping says that the log begins in mid-run."""
        start = self.mapping.beginning if self.mapping else None
        return bool(start and start.is_mid_run)

    @property
    def beginning(self) -> Location:
        """The location for a finding about the initial state."""
        firsts = (process[0].location for process in self.processes.values())
        return next(firsts, None) or self.header.get("where") or Location(self.files[0], 1)

    @property
    def omission_hint(self) -> str:
        """The sentence that says why a finding in an incomplete log does not blame the program."""
        where = Location(self.omissions[0].file, self.omissions[0].line)
        return f"The log is incomplete, at {where}, which may be why."

    def events(self, *names: str) -> list[Event]:
        if self.names.isdisjoint(names):
            return []
        return [event for event in self if event.name in names]

    def lacks_node(self, event: Event) -> SpecError:
        """Return the error for a line that should have named its node."""
        shapes = (shape for shape in self.shapes.values() if "node" not in shape.keys)
        other = next((key for shape in shapes for key in shape.keys if meant(key, ["node"])), None)
        hint = f' Did you mean that by "{other}"?' if other else ""
        return SpecError(f'A {event.name} line needs "node".{hint}', event.location)

    def accuse(self, rule: str, event: Event, message: str, chain: Iterable[Event]) -> Finding:
        """Return a violation that is certain, provided that the messages are matched rightly."""
        return (self.blame if self.is_guessed else finding)(rule, event, message, chain)

    def blame(self, rule: str, event: Event, message: str, chain: Iterable[Event] = ()) -> Finding:
        """Return a violation that a missing line could explain. It is a doubt if any is missing."""
        if self.omissions:
            return finding(rule, event, message, chain, Verdict.INCONCLUSIVE, [self.omission_hint])
        details = [] if self.is_numbered else [MAY_BE_INCOMPLETE]
        return finding(rule, event, message, chain, details=details)
